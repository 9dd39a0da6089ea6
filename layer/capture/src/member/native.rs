//! Members as Vulkan has them.

use std::ffi::{CStr, CString, c_char, c_void};

use ash::prelude::VkResult;
use ash::vk;
use serde_json::Value;

use super::{Decoder, Encoder, Invalid, Json};
use crate::describe::Bytes;
use crate::live::{Builder, Reader};

pub trait Native: Sized {
    type Raw: 'static;

    /// Makes an owned copy.
    ///
    /// # Safety
    /// Every pointer under `raw` that Vulkan does not ignore is valid.
    unsafe fn read(raw: &Self::Raw, reader: &Reader) -> Self;

    /// The pointers in the result live as long as `builder`.
    fn write(&self, builder: &mut Builder) -> VkResult<Self::Raw>;
}

/// A member that Vulkan gives as a pointer and a count.
pub trait Array {
    type Element;

    /// # Safety
    /// As [`Native::read`], and `pointer` is null or points to `count` elements.
    unsafe fn read(pointer: *const Self::Element, count: usize, reader: &Reader) -> Self;

    fn write(&self, builder: &mut Builder) -> VkResult<(*const Self::Element, usize)>;
}

/// # Safety
/// `pointer` is null or points to `count` elements. It is garbage at will if `count` is zero.
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: usize) -> &'a [T] {
    if pointer.is_null() || count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(pointer, count) }
}

/// The count for arrays that share one: an empty array is a null pointer and has no say, and
/// the driver must never read past the shortest of the others.
pub(crate) fn join_counts(one: usize, other: usize) -> usize {
    if one == 0 || other == 0 {
        one.max(other)
    } else {
        one.min(other)
    }
}

macro_rules! plain {
    ($($type:ty),* $(,)?) => {$(
        impl Native for $type {
            type Raw = Self;

            unsafe fn read(raw: &Self, _: &Reader) -> Self {
                *raw
            }

            fn write(&self, _: &mut Builder) -> VkResult<Self> {
                Ok(*self)
            }
        }
    )*};
}

plain!(u16, i32, u32, u64, usize, f32, [f32; 4]);
plain!([vk::FragmentShadingRateCombinerOpKHR; 2]);

macro_rules! numbered {
    ($($name:ident)*) => {$(
        plain!(vk::$name);

        impl Json for vk::$name {
            fn fingerprint(&self, bytes: &mut Vec<u8>) {
                self.as_raw().fingerprint(bytes);
            }

            fn encode(&self, _: &mut Encoder) -> Value {
                self.as_raw().into()
            }

            fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
                Json::decode(value, decoder).map(Self::from_raw)
            }
        }
    )*};
}

numbered! {
    AccessFlags AccessFlags2 AttachmentDescriptionFlags AttachmentLoadOp AttachmentStoreOp
    BlendFactor BlendOp BlendOverlapEXT BorderColor ChromaLocation ColorComponentFlags CompareOp
    ComponentSwizzle ConservativeRasterizationModeEXT CullModeFlags DependencyFlags
    DepthBiasRepresentationEXT DescriptorBindingFlags DescriptorSetLayoutCreateFlags
    DescriptorType DiscardRectangleModeEXT DynamicState Filter Format
    FragmentShadingRateCombinerOpKHR FrontFace GraphicsPipelineLibraryFlagsEXT ImageAspectFlags
    ImageLayout LineRasterizationModeKHR LogicOp PipelineBindPoint
    PipelineColorBlendStateCreateFlags PipelineCreateFlags PipelineCreateFlags2KHR
    PipelineDepthStencilStateCreateFlags PipelineLayoutCreateFlags
    PipelineRobustnessBufferBehaviorEXT PipelineRobustnessImageBehaviorEXT
    PipelineShaderStageCreateFlags PipelineStageFlags PipelineStageFlags2 PolygonMode
    PrimitiveTopology ProvokingVertexModeEXT RenderPassCreateFlags ResolveModeFlags
    SampleCountFlags SamplerAddressMode SamplerCreateFlags SamplerMipmapMode SamplerReductionMode
    SamplerYcbcrModelConversion SamplerYcbcrRange ShaderCreateFlagsEXT ShaderStageFlags StencilOp
    StructureType SubpassDescriptionFlags TessellationDomainOrigin VertexInputRate
}

impl Native for bool {
    type Raw = vk::Bool32;

    unsafe fn read(raw: &vk::Bool32, _: &Reader) -> Self {
        *raw != vk::FALSE
    }

    fn write(&self, _: &mut Builder) -> VkResult<vk::Bool32> {
        Ok((*self).into())
    }
}

impl Native for CString {
    type Raw = *const c_char;

    unsafe fn read(raw: &Self::Raw, _: &Reader) -> Self {
        if raw.is_null() {
            return Self::default();
        }
        // SAFETY: a valid string pointer ends in NUL.
        unsafe { CStr::from_ptr(*raw) }.to_owned()
    }

    fn write(&self, builder: &mut Builder) -> VkResult<Self::Raw> {
        Ok(builder.keep(self.as_bytes_with_nul().to_vec()).cast())
    }
}

impl<T: Native> Native for Option<T> {
    type Raw = *const T::Raw;

    unsafe fn read(raw: &Self::Raw, reader: &Reader) -> Self {
        // SAFETY: the caller's promise.
        unsafe { raw.as_ref().map(|raw| T::read(raw, reader)) }
    }

    fn write(&self, builder: &mut Builder) -> VkResult<Self::Raw> {
        let raw = self.iter().map(|value| value.write(builder));
        let raw = raw.collect::<VkResult<_>>()?;
        Ok(builder.keep(raw))
    }
}

impl<T: Native> Array for Vec<T> {
    type Element = T::Raw;

    unsafe fn read(pointer: *const T::Raw, count: usize, reader: &Reader) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let raw = slice(pointer, count);
            raw.iter().map(|raw| T::read(raw, reader)).collect()
        }
    }

    fn write(&self, builder: &mut Builder) -> VkResult<(*const T::Raw, usize)> {
        let raw = self.iter().map(|item| item.write(builder));
        let raw = raw.collect::<VkResult<_>>()?;
        Ok((builder.keep(raw), self.len()))
    }
}

impl Array for Bytes {
    type Element = c_void;

    unsafe fn read(pointer: *const c_void, count: usize, _: &Reader) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { slice(pointer.cast(), count) }.to_vec())
    }

    fn write(&self, builder: &mut Builder) -> VkResult<(*const c_void, usize)> {
        Ok((builder.keep(self.0.clone()).cast(), self.0.len()))
    }
}
