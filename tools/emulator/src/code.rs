//! Machine code as a list of instructions, for both the interpreter and the checker.

use raddle_isa::{Flags, Format, Instruction, Isa, Opcode, Register, WaveSize};

use crate::Generation;
use crate::registers::{RegisterSet, vgprs_of};

/// `s_code_end`. It is no instruction before GFX10, but drivers pad with it there too.
pub const CODE_END: u32 = 0xbf9f_0000;

/// An instruction, where it is, and the registers that it touches.
pub struct Located {
    pub instruction: Instruction,
    /// In bytes from the start of the code.
    pub offset: usize,
    pub end: usize,
    pub reads: RegisterSet,
    pub writes: RegisterSet,
    /// One more than the highest vector register that it names.
    pub vgprs: u32,
}

pub struct Code {
    pub generation: Generation,
    pub wave: WaveSize,
    pub instructions: Vec<Located>,
    /// Why the word after the last instruction is none, unless it is padding or there is no word.
    pub invalid: Option<String>,
}

impl Code {
    /// Reads up to the first `s_code_end`, or the first word that is no instruction.
    pub fn decode(bytes: &[u8], generation: Generation, wave: WaveSize) -> Self {
        const LONGEST: usize = 5;
        let mut code = Self {
            generation,
            wave,
            instructions: Vec::new(),
            invalid: None,
        };
        let mut rest = bytes.as_chunks::<4>().0;
        while !rest.is_empty() {
            let words: [u32; LONGEST] = std::array::from_fn(|index| {
                rest.get(index).map_or(0, |word| u32::from_le_bytes(*word))
            });
            if words[0] == CODE_END {
                break;
            }
            match code.isa().decode(&words[..rest.len().min(LONGEST)]) {
                Ok((instruction, length)) => {
                    code.instructions.push(Located::new(
                        instruction,
                        code.bytes(),
                        4 * length,
                        wave,
                    ));
                    rest = &rest[length..];
                }
                Err(error) => {
                    code.invalid = Some(error.to_string());
                    break;
                }
            }
        }
        code
    }

    fn isa(&self) -> Isa {
        Isa::new(self.generation.chip(), self.wave)
    }

    pub fn bytes(&self) -> usize {
        self.instructions.last().map_or(0, |last| last.end)
    }

    /// The SGPRs that a wave must be given, before GFX10. The special ones that it uses follow the
    /// numbered ones: VCC, on GFX8 and GFX9 the XNACK mask, then the scratch address.
    pub fn sgprs(&self) -> u32 {
        let (numbered, with_scratch) = match self.generation {
            Generation::Gfx7 => (104, 4),
            _ => (102, 6),
        };
        let named = self.instructions.iter().flat_map(|located| {
            let instruction = &located.instruction;
            instruction
                .reads(self.wave)
                .chain(instruction.writes(self.wave))
        });
        let (mut highest, mut special) = (0, 0);
        for register in named {
            match register.index() {
                index if index < numbered => highest = highest.max(register.indices().end),
                _ if register.is_sgpr() => special = with_scratch,
                _ if register.overlaps(Register::vcc(self.wave)) => special = special.max(2),
                _ => {}
            }
        }
        highest as u32 + special
    }

    /// The end of the code, for an index beyond it.
    pub fn offset_of(&self, index: usize) -> usize {
        self.instructions
            .get(index)
            .map_or(self.bytes(), |located| located.offset)
    }

    /// The index of the instruction that starts at `offset`.
    pub fn index_at(&self, offset: i64) -> Option<usize> {
        self.instructions
            .binary_search_by_key(&offset, |located| located.offset as i64)
            .ok()
    }

    /// For each instruction, whether it is the first of a basic block.
    pub fn block_starts(&self) -> Vec<bool> {
        let mut starts = vec![false; self.instructions.len()];
        let mut after_jump = true;
        for (index, located) in self.instructions.iter().enumerate() {
            starts[index] |= after_jump;
            after_jump = located.target().is_some() || !located.falls_through();
            if let Some(target) = located.target().and_then(|offset| self.index_at(offset)) {
                starts[target] = true;
            }
        }
        starts
    }

    pub fn text(&self, index: usize) -> String {
        self.instructions
            .get(index)
            .map_or_else(String::new, |located| {
                self.isa().display(&located.instruction).to_string()
            })
    }
}

impl Located {
    fn new(instruction: Instruction, offset: usize, bytes: usize, wave: WaveSize) -> Self {
        let opcode = instruction.opcode;
        // A load that fills part of a register leaves the rest alone: it does not read it.
        let kept = opcode.has(Flags::LOAD).then(|| match opcode.format() {
            Format::Mimg => Some(2),
            _ => opcode
                .has(Flags::TIED)
                .then(|| instruction.operand_count() - 1),
        });
        let mut reader = instruction;
        if let Some(index) = kept.flatten() {
            reader.set_operand(index, raddle_isa::Operand::Off);
        }
        // Only the upper eight stream-out registers have a second word to return.
        let mut instruction = instruction;
        if matches!(opcode, Opcode::DsAddGsRegRtn | Opcode::DsSubGsRegRtn)
            && instruction.modifiers.ds().offset0 < 32
        {
            instruction
                .definitions_mut()
                .iter_mut()
                .for_each(|result| *result = result.resized(1));
        }
        let named = instruction.reads(wave).chain(instruction.writes(wave));
        Self {
            instruction,
            offset,
            end: offset + bytes,
            reads: reader.reads(wave).collect(),
            writes: instruction.writes(wave).collect(),
            vgprs: named
                .map(|register| vgprs_of(register).end as u32)
                .max()
                .unwrap_or(0),
        }
    }

    /// The offset that a branch goes to.
    pub fn target(&self) -> Option<i64> {
        let opcode = self.instruction.opcode;
        let words = self.instruction.modifiers.immediate() as i16;
        (opcode.has(Flags::BRANCH) && opcode.format() == Format::Sopp)
            .then(|| self.end as i64 + 4 * i64::from(words))
    }

    pub fn falls_through(&self) -> bool {
        use Opcode::{SBranch, SEndpgm, SEndpgmOrderedPsDone, SSetpcB64};
        !matches!(
            self.instruction.opcode,
            SBranch | SEndpgm | SEndpgmOrderedPsDone | SSetpcB64
        )
    }
}
