//! Shader modules.

use std::ffi::{CStr, CString};
use std::path::Path;
use std::{fmt, fs, io};

use ash::vk::ShaderStageFlags as Stages;
use serde_json::{Value, json};

use super::Bytes;
use crate::foz::{MAX_ENTRY_BYTES, Tag, varint};
use crate::member::{Decoder, Encoder, Invalid, Json, members_of};
use crate::{Id, Object, Stored};

const HEADER_WORDS: usize = 5;
const OP_STRING: u32 = 7;
const OP_ENTRY_POINT: u32 = 15;
const OP_FUNCTION: u32 = 54;

#[derive(Clone, Default)]
pub struct Module {
    pub words: Vec<u32>,
}

impl Module {
    pub const MAGIC: u32 = 0x0723_0203;

    /// Bytes past the last whole word are dropped.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        Self {
            words: words.collect(),
        }
    }

    /// Reads a `.spv` file in either byte order.
    pub fn read_file(path: &Path) -> io::Result<Self> {
        let refuse = |why: String| Err(io::Error::new(io::ErrorKind::InvalidData, why));
        if path.metadata()?.len() > MAX_ENTRY_BYTES.into() {
            return refuse(format!(
                "larger than the limit of {} MiB",
                MAX_ENTRY_BYTES >> 20
            ));
        }
        let bytes = fs::read(path)?;
        let mut module = Self::from_bytes(&bytes);
        if module.words.first() == Some(&Self::MAGIC.swap_bytes()) {
            module.words.iter_mut().for_each(|w| *w = w.swap_bytes());
        }
        if module.words.first() != Some(&Self::MAGIC) {
            return refuse("not a SPIR-V module".into());
        }
        if bytes.len() != module.bytes().len() {
            return refuse("not a whole number of words: cut off, or saved as text".into());
        }
        Ok(module)
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    /// The operands of each instruction with this opcode, up to the first function.
    fn declarations(&self, wanted: u32) -> impl Iterator<Item = &[u32]> {
        let mut rest = self.words.get(HEADER_WORDS..).unwrap_or_default();
        let instructions = std::iter::from_fn(move || {
            let (opcode, length) = (rest.first()? & 0xffff, rest[0] >> 16);
            let operands = rest.split_off(..length as usize)?.get(1..)?;
            (opcode != OP_FUNCTION).then_some((opcode, operands))
        });
        instructions.filter_map(move |(opcode, operands)| (opcode == wanted).then_some(operands))
    }

    pub fn entry_points(&self) -> Vec<(Stages, CString)> {
        let entry_point = |operands: &[u32]| {
            let name = string(operands.get(2..)?)?;
            Some((stage_of_model(operands[0]), name.to_owned()))
        };
        Vec::from_iter(self.declarations(OP_ENTRY_POINT).filter_map(entry_point))
    }

    /// The first `OpString`, where DXVK and vkd3d put the name of the game's shader, and
    /// compilers the name of the source file.
    pub fn embedded_name(&self) -> Option<String> {
        const MAX_BYTES: usize = 256;
        let name = string(self.declarations(OP_STRING).next()?.get(1..)?)?;
        let fits = (1..=MAX_BYTES).contains(&name.count_bytes());
        fits.then(|| name.to_string_lossy().into_owned())
    }
}

fn string(words: &[u32]) -> Option<&CStr> {
    CStr::from_bytes_until_nul(bytemuck::cast_slice(words)).ok()
}

fn stage_of_model(execution_model: u32) -> Stages {
    match execution_model {
        // Vertex to GLCompute are numbered like Vulkan's bits.
        0..=5 => Stages::from_raw(1 << execution_model),
        5267 | 5364 => Stages::TASK_EXT,
        5268 | 5365 => Stages::MESH_EXT,
        5313 => Stages::RAYGEN_KHR,
        5314 => Stages::INTERSECTION_KHR,
        5315 => Stages::ANY_HIT_KHR,
        5316 => Stages::CLOSEST_HIT_KHR,
        5317 => Stages::MISS_KHR,
        5318 => Stages::CALLABLE_KHR,
        _ => Stages::empty(),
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

    fn fingerprint_object(module: &Object<Self>, bytes: &mut Vec<u8>) {
        module.content().0.fingerprint(bytes);
    }

    fn hash_content(&self) -> Id {
        Id::of_bytes(self.bytes())
    }
}
