//! What a function has besides its instructions.

use super::vulkan::Slot;
use super::{Type, Value};
use crate::abi::{Interlock, Stage};

/// What a shader demands of floats of one width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub keep_denormals: bool,
    pub flush_denormals: bool,
    pub round_toward_zero: bool,
    pub round_to_nearest: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatControls {
    pub half: FloatMode,
    pub single: FloatMode,
    pub double: FloatMode,
}

impl FloatMode {
    fn with(self, other: Self) -> Self {
        Self {
            keep_denormals: self.keep_denormals || other.keep_denormals,
            flush_denormals: self.flush_denormals || other.flush_denormals,
            round_toward_zero: self.round_toward_zero || other.round_toward_zero,
            round_to_nearest: self.round_to_nearest || other.round_to_nearest,
        }
    }

    fn is_possible(self) -> bool {
        !(self.keep_denormals && self.flush_denormals
            || self.round_toward_zero && self.round_to_nearest)
    }
}

impl FloatControls {
    /// What meets the demands of both. Halves and doubles share one mode in the hardware.
    pub fn and(self, other: Self) -> Option<Self> {
        let both = Self {
            half: self.half.with(other.half),
            single: self.single.with(other.single),
            double: self.double.with(other.double),
        };
        let is_possible = both.single.is_possible() && both.half.with(both.double).is_possible();
        (is_possible || both == self || both == other).then_some(both)
    }

    pub fn of(&self, ty: Type) -> FloatMode {
        match ty.bits {
            16 => self.half,
            64 => self.double,
            _ => self.single,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub name: Option<String>,
}

impl Binding {
    pub fn describe(&self) -> String {
        let place = format!("set {}, binding {}", self.set, self.binding);
        match &self.name {
            Some(name) if !name.is_empty() => format!("{name} ({place})"),
            _ => place,
        }
    }
}

/// A lane's private array that is indexed at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalArray {
    pub element: Type,
    pub length: u32,
}

/// One 32-bit output that transform feedback writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Captured {
    pub slot: Slot,
    pub stream: u8,
    pub buffer: u8,
    /// In bytes, as is `stride`.
    pub offset: u32,
    pub stride: u32,
}

/// What listings say beside an instruction. It never affects the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Note(u32);

impl Note {
    pub const NONE: Note = Note(0);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NoteText {
    /// `file` indexes [`Info::source_files`].
    Line { file: u32, line: u32 },
    /// Names a binding, an input or an output.
    Name(String),
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Info {
    pub stage: Stage,
    /// Linking made it up, for a stage that the real ones cannot do without.
    pub is_stand_in: bool,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u32,
    pub scratch_bytes: u32,
    pub float_controls: FloatControls,
    /// The entry point's execution modes, with id operands resolved to their values.
    pub modes: Vec<(spirv::ExecutionMode, [u32; 3])>,
    /// A fragment shader uses something that makes it run once per sample.
    pub sample_shading: bool,
    /// The declared lengths of the clip and cull arrays that a fragment shader reads, or that any
    /// other writes.
    pub clip_distances: u8,
    pub cull_distances: u8,
    pub transform_feedback: Vec<Captured>,
    pub bindings: Vec<Binding>,
    pub arrays: Vec<LocalArray>,
    pub constant_data: Vec<u8>,
    /// `robustBufferAccess2`: past the end of a storage buffer, stores are lost and loads give zero.
    pub checks_exact_bounds: bool,
    /// See [`crate::Options::index_trap`].
    pub zeroes_undefined: bool,
    /// Until it is optimised: the products that are tested for equality with a variable.
    pub compared_products: Vec<Value>,
    /// Whether notes are wanted, for listings.
    pub is_annotated: bool,
    pub source_files: Vec<String>,
    pub notes: Vec<NoteText>,
}

impl Info {
    /// The operands of an execution mode, if the shader has it.
    pub fn mode(&self, wanted: spirv::ExecutionMode) -> Option<[u32; 3]> {
        let found = self.modes.iter().find(|(mode, _)| *mode == wanted);
        found.map(|(_, operands)| *operands)
    }

    /// What an ordered section is exclusive for, if the shader has one.
    pub fn interlock(&self) -> Option<Interlock> {
        use spirv::ExecutionMode::*;
        let mut modes = self.modes.iter().filter(|_| self.stage == Stage::Fragment);
        modes.find_map(|(mode, _)| match mode {
            PixelInterlockOrderedEXT | PixelInterlockUnorderedEXT => Some(Interlock::Pixel),
            SampleInterlockOrderedEXT | SampleInterlockUnorderedEXT => Some(Interlock::Sample),
            _ => None,
        })
    }

    /// Appends constant data with elements of so many bytes, and gives where it starts.
    pub fn add_table(&mut self, elements: &[u64], bytes: u32) -> u32 {
        const ALIGNMENT: usize = 16;
        let data = &mut self.constant_data;
        let offset = data.len().next_multiple_of(ALIGNMENT);
        data.resize(offset, 0);
        for element in elements {
            data.extend_from_slice(&element.to_le_bytes()[..bytes as usize]);
        }
        offset as u32
    }

    pub fn add_note(&mut self, text: NoteText) -> Note {
        self.notes.push(text);
        Note(self.notes.len() as u32)
    }

    /// A note as one line of text.
    pub fn describe(&self, note: Note) -> Option<String> {
        let text = match self.notes.get((note.0 as usize).checked_sub(1)?)? {
            NoteText::Name(name) => name.clone(),
            NoteText::Line { file, line } => match self.source_files.get(*file as usize) {
                Some(file) if !file.is_empty() => format!("{file}:{line}"),
                _ => format!("line {line}"),
            },
        };
        Some(text.replace(char::is_control, " "))
    }
}
