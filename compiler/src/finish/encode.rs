//! Spells the code out as words, and fills in the distances that only then are known.

use raddle_isa::{Generation, Instruction, Modifiers, Opcode, Operand};

use super::code::{Code, Line};
use super::prelude::Fillers;
use crate::{Error, ErrorKind, Result};

/// `s_code_end`. Before RDNA it is no instruction, but tools look for it all the same.
pub(super) const CODE_END: u32 = 0xbf9f_0000;
/// `s_code_end`s that tell a reader where the instructions stop.
const PADDING: usize = 5;
/// Enough of them that the distance to constant data is never an inline constant, which an
/// assembler would encode more briefly.
const PADDING_BEFORE_DATA: usize = 16;

/// GFX10 cannot branch by this many dwords.
const FAULTY_DISTANCE: usize = 0x3f;

pub struct Binary {
    pub words: Vec<u32>,
    /// The words before the padding.
    pub executable: usize,
    /// Where the constant data starts.
    pub data: usize,
    pub instructions: u32,
    /// What the words spell, for the listing.
    pub(super) code: Code,
}

pub fn encode(mut code: Code, constant_data: &[u8]) -> Result<Binary> {
    let isa = code.isa;
    let mut words = Vec::with_capacity(2 * code.instructions.len() + PADDING);
    let mut starts = Vec::with_capacity(code.blocks.len());
    let mut branches = Vec::new();
    // For each `s_getpc_b64`: the address that it gives, and the addition after it.
    let mut addresses: Vec<(usize, usize)> = Vec::new();
    let mut literals = Vec::new();
    let (mut instructions, mut refused) = (0, None);
    code.each_line(|line| {
        let instruction = match line {
            Line::Block(_) => return starts.push(words.len()),
            Line::Plain(instruction, _) => instruction,
            Line::Branch(instruction, index, target) => {
                branches.push((words.len(), index, target));
                instruction
            }
        };
        instructions += 1;
        if let Err(error) = isa.encode(instruction, &mut words) {
            refused.get_or_insert(error);
        }
        match (instruction.opcode, line) {
            (Opcode::SGetpcB64, Line::Plain(_, at)) => addresses.push((words.len(), at + 1)),
            (Opcode::SAddU32, _) if literals.len() < addresses.len() => {
                literals.push(words.len() - 1)
            }
            _ => {}
        }
    });
    if let Some(error) = refused {
        return Err(Error::internal(error));
    }

    let mut spelled = Vec::new();
    for (at, index, target) in branches {
        if isa.generation() == Generation::Gfx10 && starts[target] == at + 1 + FAULTY_DISTANCE {
            code.preludes[index + 1].fillers |= Fillers::SPACER;
            return encode(code, constant_data);
        }
        let opcode = code.instructions[index].opcode;
        let branch = Instruction::new(opcode, &[], &[]).with(distance(at + 1, starts[target])?);
        isa.encode(&branch, &mut spelled).map_err(Error::internal)?;
        words[at] = spelled.pop().unwrap_or_default();
    }

    let executable = words.len();
    let padding = if constant_data.is_empty() {
        PADDING
    } else {
        PADDING_BEFORE_DATA
    };
    words.extend(std::iter::repeat_n(CODE_END, padding));
    let data = words.len();
    for ((address, addition), literal) in addresses.into_iter().zip(literals) {
        words[literal] = 4 * (data - address) as u32;
        code.instructions[addition].set_operand(1, Operand::Literal(words[literal]));
    }
    let word = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u32::from(byte))
    };
    words.extend(constant_data.chunks(4).map(word));
    Ok(Binary {
        words,
        executable,
        data,
        instructions,
        code,
    })
}

fn distance(from: usize, to: usize) -> Result<Modifiers> {
    let too_far = ErrorKind::OverLimit {
        what: "bytes of code under one branch",
        most: 4 * i16::MAX as usize,
    };
    let words = i16::try_from(to as isize - from as isize).map_err(|_| too_far)?;
    Ok(Modifiers::Immediate(words as u16))
}
