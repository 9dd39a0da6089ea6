//! Shader modules, stages and shader objects.

use std::ffi::CString;
use std::fmt;

use ash::vk;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{Chain, PushConstantRange, SetLayout};
use crate::foz::{Tag, varint};
use crate::member::{Decoder, Encoder, Invalid, Json, members_of, structs};
use crate::{Id, Ref, Stored};

#[derive(Clone, Debug, Default)]
pub struct Bytes(pub Vec<u8>);

#[derive(Clone, Default)]
pub struct Module {
    pub words: Vec<u32>,
}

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

impl Module {
    /// Bytes past the last whole word are dropped.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        Self {
            words: words.collect(),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Module({} words)", self.words.len())
    }
}

impl Json for Module {
    fn encode(&self, _: &mut Encoder) -> Value {
        json!({
            "flags": 0,
            "codeSize": self.bytes().len(),
            "varintOffset": 0,
            "varintSize": varint::encoded_size(&self.words),
        })
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        let members = members_of(value)?;
        if let Some(code) = Option::<Bytes>::member("code", members, decoder)? {
            return Ok(Self::from_bytes(&code.0));
        }
        let count = usize::member("codeSize", members, decoder)? / size_of::<u32>();
        let offset = usize::member("varintOffset", members, decoder)?;
        let size = usize::member("varintSize", members, decoder)?;
        let bytes = decoder
            .binary
            .get(offset..)
            .and_then(|rest| rest.get(..size));
        match bytes.and_then(|bytes| varint::decode(bytes, count)) {
            Some(words) => Ok(Self { words }),
            None => Err(Invalid("the SPIR-V does not have its stated size".into())),
        }
    }
}

impl Stored for Module {
    const TAG: Tag = Tag::MODULE;

    fn section(&self) -> (Tag, &'static str) {
        (Self::TAG, "shaderModules")
    }

    fn append_binary(&self, payload: &mut Vec<u8>) {
        payload.push(0);
        varint::encode(&self.words, payload);
    }

    fn hash_content(&self) -> Id {
        Id::from_hash(xxh3_64(self.bytes()))
    }
}
