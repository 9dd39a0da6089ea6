//! From dwords to instructions.

mod memory;
mod vector;

use crate::Generation::*;
use crate::layout::{Bits, Field, Layout, SEGMENTS, VSAMPLE, code, recode, salu};
use crate::layout::{ds, dual, export, ldsdir, long, vintrp};
use crate::{Flags, Format, Inline, Instruction, Isa, Modifiers, Opcode, Operand, Register, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("{0:#010x} starts no known instruction")]
    Unknown(u32),
}

type Result<T = Instruction> = std::result::Result<T, DecodeError>;

/// An instruction being read.
struct Reader<'a> {
    isa: Isa,
    code: &'a [u32],
    bits: Bits,
    /// Dwords before the literal, and with it.
    fixed: usize,
    len: usize,
}

impl Isa {
    /// The instruction at the start of the code, and the dwords that it takes.
    pub fn decode(self, code: &[u32]) -> Result<(Instruction, usize)> {
        let mut bits = Bits::new(0);
        bits.dwords
            .iter_mut()
            .zip(code)
            .for_each(|(slot, &dword)| *slot = dword);
        let mut reader = Reader {
            isa: self,
            code,
            bits,
            fixed: 1,
            len: 1,
        };
        let instruction = reader.instruction();
        if reader.len > code.len() {
            return Err(DecodeError::Truncated);
        }
        Ok((instruction?, reader.len))
    }

    /// Each instruction with its position in dwords. One that is unknown is one dword long.
    pub fn instructions(self, code: &[u32]) -> impl Iterator<Item = (usize, Result)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let position = next;
            let decoded = self.decode(code.get(position..).filter(|rest| !rest.is_empty())?);
            next += decoded.as_ref().map_or(1, |&(_, len)| len);
            Some((position, decoded.map(|(instruction, _)| instruction)))
        })
    }
}

impl Reader<'_> {
    fn instruction(&mut self) -> Result {
        let generation = self.isa.generation();
        let first = self.bits.dwords[0];
        let starts = |prefix: u32, bits: u32| (first ^ prefix) >> (32 - bits) == 0;
        let layout = |format| Layout::of(format, generation);
        let is = |format| starts(layout(format).prefix, 6);
        match first >> 30 {
            0 | 1 => self.short(),
            2 if starts(salu::SOP1, 9) => self.salu(Format::Sop1),
            2 if starts(salu::SOPC, 9) => self.salu(Format::Sopc),
            2 if starts(salu::SOPP, 9) => self.salu(Format::Sopp),
            2 if starts(salu::SOPK, 4) => self.salu(Format::Sopk),
            2 => self.salu(Format::Sop2),
            _ if generation >= Gfx9 && starts(long::packed_prefix(generation), 9) => self.packed(),
            _ if starts(long::prefix(generation), 6) => self.long(),
            _ if generation >= Gfx11 && starts(dual::PREFIX, 6) => self.pair(),
            _ if generation >= Gfx11 && starts(long::VINTERP, 8) => self.vinterp(),
            _ if generation >= Gfx11 && starts(ldsdir::PREFIX, 8) => self.ldsdir(),
            _ if starts(vintrp::prefix(generation), 6) => self.vintrp(),
            _ if starts(ds::PREFIX, 6) => self.ds(),
            _ if starts(export::prefix(generation), 6) => Ok(self.export()),
            _ if is(Format::Smem)
                || generation == Gfx7 && starts(layout(Format::Smem).prefix, 5) =>
            {
                self.smem()
            }
            _ if is(Format::Mimg) => self.image(layout(Format::Mimg)),
            _ if generation >= Gfx12 && starts(VSAMPLE.prefix, 6) => self.image(&VSAMPLE),
            // On GFX12 one further bit of the prefix tells typed buffers from untyped ones.
            _ if is(Format::Mtbuf) && !first & layout(Format::Mtbuf).prefix == 0 => {
                self.buffer(Format::Mtbuf)
            }
            _ if is(Format::Mubuf) => self.buffer(Format::Mubuf),
            _ if is(Format::Flat) => {
                let segment = self.bits.get(layout(Format::Flat).segment) as usize;
                self.flat(*SEGMENTS.get(segment).ok_or(self.unknown())?)
            }
            _ => Err(self.unknown()),
        }
    }

    fn unknown(&self) -> DecodeError {
        DecodeError::Unknown(self.bits.dwords[0])
    }

    /// Starts an instruction of so many dwords.
    fn start(&mut self, format: Format, number: u32, dwords: usize) -> Result {
        (self.fixed, self.len) = (dwords, dwords);
        let opcode = Opcode::from_number(format, number as u16, self.isa.generation());
        Ok(Instruction::new(opcode.ok_or(self.unknown())?, &[], &[]))
    }

    /// The dword that follows the instruction proper.
    fn extension(&mut self) -> u32 {
        self.len = self.fixed + 1;
        self.code.get(self.fixed).copied().unwrap_or(0)
    }

    fn register(&self, code: u32, dwords: u8) -> Register {
        Register::new(recode(code as u16, self.isa.generation()), dwords)
    }

    fn scalar(&self, field: Field, ty: Type) -> Register {
        self.register(self.bits.get(field), ty.dwords(self.isa.wave))
    }

    fn vgpr(&self, field: Field, dwords: u8) -> Register {
        Register::vgpr(self.bits.get(field) as u16, dwords)
    }

    fn source(&mut self, code: u32, ty: Type) -> Operand {
        match Inline::from_code(code as u16) {
            Some(inline) => Operand::Inline(inline),
            None if code == code::LITERAL => Operand::Literal(self.extension()),
            None => self.register(code, ty.dwords(self.isa.wave)).into(),
        }
    }

    /// Adds the operands: those with a field from `codes`, in order, then the implied ones.
    fn operands(&mut self, instruction: &mut Instruction, codes: impl IntoIterator<Item = u32>) {
        let opcode = instruction.opcode;
        let mut codes = codes.into_iter();
        for (index, &ty) in opcode.operands().iter().enumerate() {
            let operand = if opcode.fixed_literal() == Some(index) {
                Operand::Literal(self.extension())
            } else if opcode.has(Flags::TIED) && index + 1 == opcode.operands().len() {
                instruction.definitions().first().copied().into()
            } else {
                // Only a lane mask can lack a field, and then it is VCC.
                self.source(codes.next().unwrap_or(Register::VCC_LO.index().into()), ty)
            };
            instruction.push_operand(operand);
        }
    }

    fn salu(&mut self, format: Format) -> Result {
        let bits = self.bits;
        let mut instruction = self.start(format, bits.get(salu::header(format).1), 1)?;
        let opcode = instruction.opcode;
        if let [ty] = *opcode.definitions() {
            instruction.push_definition(self.scalar(salu::DEFINITION, ty));
        }
        if matches!(format, Format::Sopk | Format::Sopp) {
            instruction.modifiers = Modifiers::Immediate(bits.get(salu::IMMEDIATE) as u16);
            let is_literal = opcode == Opcode::SSetregImm32B32;
            let code = if is_literal {
                code::LITERAL
            } else {
                bits.get(salu::DEFINITION)
            };
            self.operands(&mut instruction, [code]);
        } else if opcode.is_returning_message() {
            instruction.modifiers = Modifiers::Immediate(bits.get(salu::SOURCES[0]) as u16);
        } else {
            self.operands(&mut instruction, salu::SOURCES.map(|field| bits.get(field)));
        }
        Ok(instruction)
    }
}
