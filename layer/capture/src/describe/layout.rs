//! Pipeline layouts, descriptor set layouts and samplers.

use ash::prelude::VkResult;
use ash::vk;
use serde_json::Value;

use super::Chain;
use crate::foz::Tag;
use crate::live::{Builder, Reader};
use crate::member::{Array, Decoder, Encoder, Invalid, Json, Native, structs};
use crate::{Ref, Stored};

structs! {
    PipelineLayout = vk::PipelineLayoutCreateInfo<'static> {
        p_next: Chain,
        flags: vk::PipelineLayoutCreateFlags,
        /// A library's layout has null in place of the sets that it does not use.
        set_layouts: Vec<Ref<SetLayout>> = p_set_layouts[set_layout_count],
        push_constant_ranges: Vec<PushConstantRange> =
            p_push_constant_ranges[push_constant_range_count],
    };

    PushConstantRange = vk::PushConstantRange {
        stage_flags: vk::ShaderStageFlags,
        offset: u32,
        size: u32,
    };

    SetLayout = vk::DescriptorSetLayoutCreateInfo<'static> {
        p_next: Chain,
        flags: vk::DescriptorSetLayoutCreateFlags,
        bindings: Vec<Binding> = p_bindings[binding_count],
    };

    Binding = vk::DescriptorSetLayoutBinding<'static> {
        binding: u32,
        descriptor_type: vk::DescriptorType,
        descriptor_count: u32,
        stage_flags: vk::ShaderStageFlags,
        immutable_samplers: Vec<Ref<Sampler>> = p_immutable_samplers[descriptor_count]
            if |raw, _| matches!(
                raw.descriptor_type,
                vk::DescriptorType::SAMPLER | vk::DescriptorType::COMBINED_IMAGE_SAMPLER
            ),
    };

    /// Indexed like the layout's bindings.
    BindingFlags = vk::DescriptorSetLayoutBindingFlagsCreateInfo<'static> {
        binding_flags: Vec<vk::DescriptorBindingFlags> = p_binding_flags[binding_count],
    };

    /// Indexed like the layout's bindings.
    MutableTypes = vk::MutableDescriptorTypeCreateInfoEXT<'static> {
        mutable_descriptor_type_lists: Vec<MutableTypeList> =
            p_mutable_descriptor_type_lists[mutable_descriptor_type_list_count],
    };

    Sampler = vk::SamplerCreateInfo<'static> {
        p_next: Chain,
        flags: vk::SamplerCreateFlags,
        mag_filter: vk::Filter,
        min_filter: vk::Filter,
        mipmap_mode: vk::SamplerMipmapMode,
        address_mode_u: vk::SamplerAddressMode,
        address_mode_v: vk::SamplerAddressMode,
        address_mode_w: vk::SamplerAddressMode,
        mip_lod_bias: f32,
        anisotropy_enable: bool,
        max_anisotropy: f32,
        compare_enable: bool,
        compare_op: vk::CompareOp,
        min_lod: f32,
        max_lod: f32,
        border_color: vk::BorderColor,
        unnormalized_coordinates: bool,
    };

    ReductionMode = vk::SamplerReductionModeCreateInfo<'static> {
        reduction_mode: vk::SamplerReductionMode,
    };

    CustomBorderColor = vk::SamplerCustomBorderColorCreateInfoEXT<'static> {
        custom_border_color: [u32; 4],
        format: vk::Format,
    };

    BorderColorMapping = vk::SamplerBorderColorComponentMappingCreateInfoEXT<'static> {
        components: Components,
        srgb: bool,
    };

    Components = vk::ComponentMapping {
        r: vk::ComponentSwizzle,
        g: vk::ComponentSwizzle,
        b: vk::ComponentSwizzle,
        a: vk::ComponentSwizzle,
    };

    Ycbcr = vk::SamplerYcbcrConversionCreateInfo<'static> {
        format: vk::Format,
        ycbcr_model: vk::SamplerYcbcrModelConversion,
        ycbcr_range: vk::SamplerYcbcrRange,
        components: [vk::ComponentSwizzle; 4],
        x_chroma_offset: vk::ChromaLocation,
        y_chroma_offset: vk::ChromaLocation,
        chroma_filter: vk::Filter,
        force_explicit_reconstruction: bool,
    };
}

impl Stored for PipelineLayout {
    const TAG: Tag = Tag::PIPELINE_LAYOUT;

    fn section(&self) -> (Tag, &'static str) {
        (Self::TAG, "pipelineLayouts")
    }
}

impl Stored for SetLayout {
    const TAG: Tag = Tag::SET_LAYOUT;

    fn section(&self) -> (Tag, &'static str) {
        (Self::TAG, "setLayouts")
    }
}

impl Stored for Sampler {
    const TAG: Tag = Tag::SAMPLER;

    fn section(&self) -> (Tag, &'static str) {
        (Self::TAG, "samplers")
    }
}

/// Declares a struct whose JSON is that of its only member.
macro_rules! transparent {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        pub struct $name(pub $inner);

        impl Json for $name {
            fn fingerprint(&self, bytes: &mut Vec<u8>) {
                self.0.fingerprint(bytes);
            }

            fn encode(&self, encoder: &mut Encoder) -> Value {
                self.0.encode(encoder)
            }

            fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
                Json::decode(value, decoder).map(Self)
            }
        }
    };
}

transparent!(MutableTypeList(Vec<vk::DescriptorType>));
transparent!(
    /// The conversion that a sampler refers to.
    YcbcrConversion(Ycbcr)
);
transparent!(
    /// Empty if all samples are on.
    SampleMask(Vec<u32>)
);

impl Native for MutableTypeList {
    type Raw = vk::MutableDescriptorTypeListEXT<'static>;

    unsafe fn read(raw: &Self::Raw, reader: &Reader) -> Self {
        let count = raw.descriptor_type_count as usize;
        // SAFETY: the caller's promise.
        Self(unsafe { Array::read(raw.p_descriptor_types, count, reader) })
    }

    fn write(&self, builder: &mut Builder) -> VkResult<Self::Raw> {
        let (p_descriptor_types, count) = self.0.write(builder)?;
        Ok(Self::Raw {
            descriptor_type_count: count as u32,
            p_descriptor_types,
            ..Default::default()
        })
    }
}

impl Native for YcbcrConversion {
    type Raw = vk::SamplerYcbcrConversionInfo<'static>;

    unsafe fn read(raw: &Self::Raw, reader: &Reader) -> Self {
        Self(reader.conversion(raw.conversion))
    }

    fn write(&self, builder: &mut Builder) -> VkResult<Self::Raw> {
        Ok(Self::Raw::default().conversion(builder.conversion(&self.0)?))
    }
}

/// The pointer has a word per 32 samples, and no AMD chip has more than 16.
impl Native for SampleMask {
    type Raw = *const u32;

    unsafe fn read(raw: &Self::Raw, reader: &Reader) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Array::read(*raw, 1, reader) })
    }

    fn write(&self, builder: &mut Builder) -> VkResult<Self::Raw> {
        let mut words = self.0.clone();
        if !words.is_empty() {
            words.resize(2, u32::MAX);
        }
        Ok(builder.keep(words))
    }
}

impl Native for [u32; 4] {
    type Raw = vk::ClearColorValue;

    unsafe fn read(raw: &Self::Raw, _: &Reader) -> Self {
        // SAFETY: every member of the union is four plain words.
        unsafe { raw.uint32 }
    }

    fn write(&self, _: &mut Builder) -> VkResult<Self::Raw> {
        Ok(Self::Raw { uint32: *self })
    }
}

impl Native for [vk::ComponentSwizzle; 4] {
    type Raw = vk::ComponentMapping;

    unsafe fn read(raw: &Self::Raw, _: &Reader) -> Self {
        [raw.r, raw.g, raw.b, raw.a]
    }

    fn write(&self, _: &mut Builder) -> VkResult<Self::Raw> {
        let [r, g, b, a] = *self;
        Ok(Self::Raw { r, g, b, a })
    }
}
