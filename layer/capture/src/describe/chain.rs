//! `pNext` chains.

use std::ffi::c_void;
use std::ptr;

use ash::prelude::VkResult;
use ash::vk::{self, TaggedStructure};
use serde_json::Value;

use super::*;
use crate::live::{Builder, Reader, chain_links};
use crate::member::{Decoder, Encoder, Invalid, Json, Members, Native, members_of};

/// Our own member beside `pNext`. Fossilize skips an object whose chain has a struct it does
/// not know, but ignores an unknown member.
const UNKNOWN_MEMBER: &str = "unknownStructs";

/// Structs that say nothing about the object, or that are read as part of their owner.
const LEFT_OUT: [vk::StructureType; 5] = [
    vk::StructureType::PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
    vk::StructureType::SHADER_MODULE_CREATE_INFO,
    vk::StructureType::SHADER_MODULE_VALIDATION_CACHE_CREATE_INFO_EXT,
    vk::StructureType::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT,
    vk::StructureType::DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
];

#[derive(Clone, Debug, Default)]
pub struct Chain {
    pub known: Vec<Extension>,
    /// Structs that were stepped over. A description that has any is incomplete.
    pub unknown: Vec<vk::StructureType>,
}

/// A struct that can be in a [`Chain`].
pub trait Link: Into<Extension> {
    fn within(extension: &Extension) -> Option<&Self>;
}

impl Chain {
    pub fn get<T: Link>(&self) -> Option<&T> {
        self.known.iter().find_map(T::within)
    }

    pub fn remove<T: Link>(&mut self) {
        self.known.retain(|link| T::within(link).is_none());
    }

    /// Adds a struct, in place of any other of its type.
    pub fn set<T: Link>(&mut self, link: T) {
        self.remove::<T>();
        self.known.push(link.into());
    }

    /// # Safety
    /// As [`Native::read`].
    pub(crate) unsafe fn read(first: *const c_void, reader: &Reader) -> Self {
        let mut chain = Self::default();
        // SAFETY: the caller's promise. Each link is the struct that its type names.
        unsafe {
            for (kind, link) in chain_links(first) {
                if LEFT_OUT.contains(&kind) || reader.ignores_struct(kind) {
                    continue;
                }
                match Extension::read(kind, link, reader) {
                    Some(extension) => chain.known.push(extension),
                    None => chain.unknown.push(kind),
                }
            }
        }
        chain
    }

    pub fn write(&self, builder: &mut Builder) -> VkResult<*const c_void> {
        builder.is_lossy |= !self.unknown.is_empty();
        let mut links = self.known.iter().rev();
        links.try_fold(ptr::null(), |next, link| link.write(next, builder))
    }
}

impl Json for Chain {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        self.unknown.fingerprint(bytes);
        self.known.len().fingerprint(bytes);
        self.known.iter().for_each(|link| link.fingerprint(bytes));
    }

    // The order of a chain means nothing, so it must not reach the content hash.
    fn encode(&self, encoder: &mut Encoder) -> Value {
        let mut links: Vec<_> = self.known.iter().map(|link| link.encode(encoder)).collect();
        links.sort_by_key(|link| link["sType"].as_i64());
        (!links.is_empty()).then_some(links).into()
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        let mut chain = Self::default();
        let links = value.as_array().ok_or_else(|| Invalid::expected("a list"));
        for link in links? {
            let kind = Json::member("sType", members_of(link)?, decoder)?;
            match Extension::decode(kind, link, decoder)? {
                Some(extension) => chain.known.push(extension),
                None => chain.unknown.push(kind),
            }
        }
        Ok(chain)
    }

    fn put(&self, name: &str, members: &mut Members, encoder: &mut Encoder) {
        if !self.known.is_empty() {
            members.insert(name.to_owned(), self.encode(encoder));
        }
        if !self.unknown.is_empty() {
            encoder.unknown.extend(&self.unknown);
            self.unknown.put(UNKNOWN_MEMBER, members, encoder);
        }
    }

    fn member(name: &str, members: &Members, decoder: &Decoder) -> Result<Self, Invalid> {
        let mut chain = Option::<Self>::member(name, members, decoder)?.unwrap_or_default();
        let recorded: Vec<vk::StructureType> = Json::member(UNKNOWN_MEMBER, members, decoder)?;
        chain.unknown.extend(recorded);
        Ok(chain)
    }
}

/// Fossilize stores a YCbCr conversion as its create info, where Vulkan has its handle.
fn stored_type(kind: vk::StructureType) -> vk::StructureType {
    match kind {
        vk::StructureType::SAMPLER_YCBCR_CONVERSION_INFO => {
            vk::StructureType::SAMPLER_YCBCR_CONVERSION_CREATE_INFO
        }
        _ => kind,
    }
}

pub(super) const fn type_of<T: Native<Raw: TaggedStructure>>() -> vk::StructureType {
    T::Raw::STRUCTURE_TYPE
}

macro_rules! extensions {
    ($($name:ident)*) => {
        #[derive(Clone, Debug)]
        pub enum Extension {
            $($name($name),)*
        }

        impl Extension {
            unsafe fn read(
                kind: vk::StructureType,
                link: *const c_void,
                reader: &Reader,
            ) -> Option<Self> {
                $(if kind == type_of::<$name>() {
                    // SAFETY: the caller's promise.
                    return Some(Self::$name(unsafe { Native::read(&*link.cast(), reader) }));
                })*
                None
            }

            fn write(&self, next: *const c_void, builder: &mut Builder) -> VkResult<*const c_void> {
                match self {$(
                    Self::$name(link) => {
                        let mut raw = link.write(builder)?;
                        raw.p_next = next.cast_mut();
                        Ok(builder.keep(vec![raw]).cast())
                    }
                )*}
            }

            fn fingerprint(&self, bytes: &mut Vec<u8>) {
                match self {$(
                    Self::$name(link) => {
                        type_of::<$name>().fingerprint(bytes);
                        link.fingerprint(bytes);
                    }
                )*}
            }

            fn encode(&self, encoder: &mut Encoder) -> Value {
                let (kind, mut value) = match self {
                    $(Self::$name(link) => (type_of::<$name>(), link.encode(encoder)),)*
                };
                value["sType"] = stored_type(kind).as_raw().into();
                value
            }

            fn decode(
                kind: vk::StructureType,
                value: &Value,
                decoder: &Decoder,
            ) -> Result<Option<Self>, Invalid> {
                $(if kind == stored_type(type_of::<$name>()) {
                    return Ok(Some(Self::$name(Json::decode(value, decoder)?)));
                })*
                Ok(None)
            }
        }

        $(
            impl From<$name> for Extension {
                fn from(link: $name) -> Self {
                    Self::$name(link)
                }
            }

            impl Link for $name {
                fn within(extension: &Extension) -> Option<&Self> {
                    match extension {
                        Extension::$name(link) => Some(link),
                        _ => None,
                    }
                }
            }
        )*
    };
}

extensions! {
    Rendering Flags2 LibraryParts Libraries Robustness RequiredSubgroupSize ShadingRateState
    AttachmentLocations InputAttachmentIndices DiscardRectangles VertexDivisors DomainOrigin
    DepthClipControl DepthClip RasterizationStream Conservative LineState ProvokingVertex
    DepthBiasRepresentation SampleLocationsState AdvancedBlend ColorWrite

    BindingFlags MutableTypes ReductionMode CustomBorderColor BorderColorMapping YcbcrConversion

    Multiview InputAttachmentAspects DepthStencilResolve ShadingRateAttachment
    AttachmentStencilLayouts ReferenceStencilLayout MemoryBarrier

    Robustness2Features ImageRobustnessFeatures PipelineRobustnessFeatures ShadingRateFeatures
    MeshShaderFeatures DescriptorBufferFeatures ShaderObjectFeatures PrimitivesQueryFeatures
    Image2dViewFeatures
}
