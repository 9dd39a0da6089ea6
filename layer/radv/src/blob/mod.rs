//! RADV's serialised shader: a header, statistics, and code.

mod geometry;
mod layout;
mod mesh;
mod patch;
mod read;

use raddle_compiler::abi::Stage;

use crate::Refusal;
use crate::model::Series;
use layout::{Field, Layout};

/// One hardware shader, as `vkGetPipelineBinaryDataKHR` gives it.
#[derive(Clone, Debug)]
pub struct Blob {
    layout: &'static Layout,
    bytes: Vec<u8>,
}

/// The size words that end the header.
#[derive(Clone, Copy)]
enum Size {
    Code,
    Executable,
    Ir,
    Disassembly,
    Statistics,
    DebugInfo,
}

const SIZE_WORDS: usize = 6;

impl Blob {
    /// Fails unless the sizes in the header account for every byte, which they do not if the
    /// header has another layout.
    pub fn parse(series: Series, bytes: Vec<u8>) -> Result<Self, Refusal> {
        let layout = Layout::of(series);
        if bytes.len() < layout.length {
            return Err(Refusal::Header("length"));
        }
        let blob = Self { layout, bytes };
        let size = |size| u64::from(blob.get(blob.size(size)));
        let total = layout.length as u64 + size(Size::Statistics) + size(Size::Code);
        let adds_up = blob.bytes[..4] == [0; 4]
            && total == blob.bytes.len() as u64
            && total == u64::from(blob.get(layout.total_size))
            && size(Size::Executable) <= size(Size::Code)
            && size(Size::Ir) + size(Size::Disassembly) + size(Size::DebugInfo) == 0;
        expect(adds_up, "sizes")?;
        Ok(blob)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The machine code, with its padding and constant data.
    pub fn code(&self) -> &[u8] {
        &self.bytes[self.bytes.len() - self.get(self.size(Size::Code)) as usize..]
    }

    /// The instructions alone.
    pub fn executable_words(&self) -> Vec<u32> {
        let bytes = &self.code()[..self.get(self.size(Size::Executable)) as usize];
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect()
    }

    /// The stage, if it is one that we substitute.
    pub fn stage(&self) -> Option<Stage> {
        match self.get(self.layout.stage) {
            0 => Some(Stage::Vertex),
            1 => Some(Stage::TessellationControl),
            2 => Some(Stage::TessellationEvaluation),
            3 => Some(Stage::Geometry),
            4 => Some(Stage::Fragment),
            5 => Some(Stage::Compute),
            6 => Some(Stage::Task),
            7 => Some(Stage::Mesh),
            _ => None,
        }
    }

    /// The same header before other code, with no statistics.
    fn with_code(&self, code: &[u8], executable_bytes: u32) -> Self {
        let mut blob = Self {
            layout: self.layout,
            bytes: [&self.bytes[..self.layout.length], code].concat(),
        };
        blob.set(self.size(Size::Statistics), 0);
        blob.set(self.size(Size::Code), code.len() as u32);
        blob.set(self.size(Size::Executable), executable_bytes);
        blob.set(self.layout.total_size, blob.bytes.len() as u32);
        blob
    }

    fn size(&self, size: Size) -> Field {
        Field {
            offset: self.layout.length - 4 * (SIZE_WORDS - size as usize),
            shift: 0,
            bits: 32,
        }
    }

    fn get_wide(&self, field: Field) -> u64 {
        let mut word = [0; 8];
        let span = span(field);
        word[..span.len()].copy_from_slice(&self.bytes[span]);
        (u64::from_le_bytes(word) & mask(field)) >> field.shift
    }

    fn get(&self, field: Field) -> u32 {
        self.get_wide(field) as u32
    }

    fn flag(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    fn set(&mut self, field: Field, value: u32) {
        let value = (u64::from(value) << field.shift).to_le_bytes();
        let mask = mask(field).to_le_bytes();
        for (index, byte) in self.bytes[span(field)].iter_mut().enumerate() {
            *byte = *byte & !mask[index] | value[index] & mask[index];
        }
    }
}

/// The machine code in a blob of any Mesa release, for reading only. The header is found by how
/// it ends: the blob's length, padding, then sizes that account for the rest.
pub fn code_of_any_blob(bytes: &[u8]) -> Option<&[u8]> {
    let words = bytes.as_chunks().0;
    let word = |index: usize| Some(u32::from_le_bytes(*words.get(index)?) as usize);
    let mut totals = (0..words.len()).filter(|&index| word(index) == Some(bytes.len()));
    totals.find_map(|total| {
        let sizes = (total + 1).next_multiple_of(2);
        let code = word(sizes + Size::Code as usize)?;
        let statistics = word(sizes + Size::Statistics as usize)?;
        let start = (4 * (sizes + SIZE_WORDS)).checked_add(statistics)?;
        bytes.get(start..).filter(|rest| rest.len() == code)
    })
}

fn span(field: Field) -> std::ops::Range<usize> {
    field.offset..field.offset + (field.shift + field.bits).div_ceil(8) as usize
}

fn mask(field: Field) -> u64 {
    u64::MAX >> (64 - field.bits) << field.shift
}

/// Refuses a header in which `what` is not as the carrier should have made it.
pub fn expect(holds: bool, what: &'static str) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(Refusal::Header(what))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty(series: Series) -> Blob {
        let layout = Layout::of(series);
        let bytes = vec![0; layout.length];
        Blob { layout, bytes }
    }

    #[test]
    fn a_rebuilt_blob_parses_only_as_its_own_series() {
        let code = [7; 2000];
        let old = empty(Series::Mesa25_0).with_code(&code, 1980).bytes;
        let new = empty(Series::Mesa26_1).with_code(&code, 1980).bytes;
        let parse = |series, bytes: &[u8]| Blob::parse(series, bytes.to_vec());
        assert_eq!(parse(Series::Mesa25_0, &old).unwrap().code(), code);
        assert_eq!(parse(Series::Mesa26_1, &new).unwrap().code(), code);
        assert!(parse(Series::Mesa25_0, &new).is_err());
        assert!(parse(Series::Mesa26_1, &old).is_err());
        assert!(parse(Series::Mesa26_1, &new[..new.len() - 4]).is_err());
        assert!(parse(Series::Mesa26_1, &[]).is_err());
    }

    #[test]
    fn writing_a_field_leaves_its_neighbours() {
        let mut blob = empty(Series::Mesa26_1);
        let register = blob.layout.config.rsrc1;
        blob.set(register, u32::MAX);
        blob.set(register.part(12, 8), 0x1_5a);
        assert_eq!(blob.get(register), 0xfff5_afff);
        assert_eq!(blob.get(register.part(12, 8)), 0x5a);
    }
}
