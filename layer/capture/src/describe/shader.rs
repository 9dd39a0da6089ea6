//! Stages and shader objects.

use std::ffi::CString;

use ash::vk;

use super::{Chain, Module, PushConstantRange, SetLayout};
use crate::Ref;
use crate::member::structs;

#[derive(Clone, Debug, Default)]
pub struct Bytes(pub Vec<u8>);

structs! {
    Stage = vk::PipelineShaderStageCreateInfo<'static> {
        p_next: Chain,
        flags: vk::PipelineShaderStageCreateFlags,
        stage: vk::ShaderStageFlags,
        /// Also holds inline SPIR-V. Null if the program gave only an identifier or a binary.
        module: Ref<Module>,
        name: CString = p_name,
        specialization_info: Option<Specialization> = p_specialization_info,
    };

    Specialization = vk::SpecializationInfo<'static> {
        map_entries: Vec<MapEntry> = p_map_entries[map_entry_count],
        data_size: usize,
        data: Bytes = p_data[data_size],
    };

    MapEntry = vk::SpecializationMapEntry {
        constant_id: u32 as "constantID",
        offset: u32,
        size: usize,
    };

    ShaderObject = vk::ShaderCreateInfoEXT<'static> {
        p_next: Chain,
        flags: vk::ShaderCreateFlagsEXT,
        stage: vk::ShaderStageFlags,
        next_stage: vk::ShaderStageFlags,
        name: CString = p_name,
        set_layouts: Vec<Ref<SetLayout>> = p_set_layouts[set_layout_count],
        push_constant_ranges: Vec<PushConstantRange> =
            p_push_constant_ranges[push_constant_range_count],
        specialization_info: Option<Specialization> = p_specialization_info,
    } + { module: Ref<Module>, };

    /// One shader object, or all those that one call links.
    ShaderObjects {
        shaders: Vec<ShaderObject>,
    };
}

impl Stage {
    /// A stage that enters `words` at `main`.
    pub fn new(stage: vk::ShaderStageFlags, words: Vec<u32>) -> Self {
        Self {
            stage,
            module: Ref::new(Module { words }),
            name: c"main".to_owned(),
            ..Self::default()
        }
    }
}

impl Specialization {
    /// Each constant's id and value, zero-extended. Entries outside the data are left out.
    pub fn values(&self) -> impl Iterator<Item = (u32, u64)> {
        self.map_entries.iter().filter_map(|entry| {
            let bytes = self
                .data
                .0
                .get(entry.offset as usize..)?
                .get(..entry.size)?;
            let mut value = [0; 8];
            value.get_mut(..bytes.len())?.copy_from_slice(bytes);
            Some((entry.constant_id, u64::from_le_bytes(value)))
        })
    }
}
