//! From instructions to dwords. What the hardware would misread is refused.

mod memory;
mod vector;

pub(crate) use vector::{Form, is_legal_pair};

use crate::layout::{Bits, code, recode, salu};
use crate::{Flags, Format, Generation, Instruction, Isa, Opcode, Operand, Register, Type};

/// Why an instruction cannot be encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Illegal {
    #[error("the chip does not have it")]
    Opcode,
    #[error("it has the wrong number of definitions or operands")]
    Count,
    #[error("a register has the wrong size")]
    Size,
    #[error("an operand or definition is of the wrong kind")]
    Kind,
    #[error("a register is misaligned or past the end of its file")]
    Register,
    #[error("it cannot take these literals")]
    Literal,
    #[error("it reads too many scalar values")]
    ConstantBus,
    #[error("its definition is not in the register of the operand that it is tied to")]
    Tie,
    #[error("it cannot take these modifiers")]
    Modifier,
    #[error("an offset or modifier does not fit its field")]
    Range,
    #[error("its halves cannot issue together")]
    Pair,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot encode `{instruction:?}`: {reason}")]
pub struct EncodeError {
    pub instruction: Box<Instruction>,
    pub reason: Illegal,
}

type Result<T = ()> = std::result::Result<T, Illegal>;

#[inline]
fn require(condition: bool, otherwise: Illegal) -> Result {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// The dwords of one instruction.
#[derive(Default)]
struct Words {
    dwords: [u32; 5],
    len: usize,
}

impl Words {
    #[inline]
    fn push(&mut self, dword: u32) {
        self.dwords[self.len] = dword;
        self.len += 1;
    }

    #[inline]
    fn push_bits(&mut self, bits: Bits, dwords: usize) -> Result {
        bits.dwords[..dwords]
            .iter()
            .for_each(|&dword| self.push(dword));
        require(!bits.overflow, Illegal::Range)
    }

    #[inline]
    fn push_literal(&mut self, instruction: &Instruction) {
        if let Some(literal) = instruction.literal() {
            self.push(literal);
        }
    }
}

impl Isa {
    /// Appends the shortest encoding of an instruction.
    #[inline]
    pub fn encode(
        self,
        instruction: &Instruction,
        out: &mut Vec<u32>,
    ) -> std::result::Result<(), EncodeError> {
        let mut words = Words::default();
        match self.encode_words(instruction, &mut words) {
            Ok(()) => {
                // A copy of fixed size is much quicker than one of `len` dwords.
                let end = out.len() + words.len;
                out.extend_from_slice(&words.dwords);
                out.truncate(end);
                Ok(())
            }
            Err(reason) => Err(EncodeError {
                instruction: Box::new(*instruction),
                reason,
            }),
        }
    }

    /// The dwords that an instruction takes, or why it is illegal.
    pub fn size(self, instruction: &Instruction) -> Result<usize> {
        let mut words = Words::default();
        self.encode_words(instruction, &mut words)?;
        Ok(words.len)
    }

    fn encode_words(self, instruction: &Instruction, out: &mut Words) -> Result {
        let opcode = instruction.opcode;
        let number = opcode.number(self.generation()).ok_or(Illegal::Opcode)?;
        require(!instruction.overfull, Illegal::Literal)?;
        if let Some(halves) = instruction.halves() {
            return self.encode_pair(instruction, &halves, out);
        }
        self.check_signature(instruction)?;
        match opcode.format() {
            Format::Valu => self.encode_valu(instruction, number, out),
            Format::Vop3p => self.encode_packed(instruction, number, out),
            Format::Vinterp => self.encode_vinterp(instruction, number, out),
            Format::Vintrp => self.encode_vintrp(instruction, number, out),
            Format::Ldsdir => self.encode_ldsdir(instruction, number, out),
            Format::Smem => self.encode_smem(instruction, number, out),
            Format::Ds => self.encode_ds(instruction, number, out),
            Format::Mubuf | Format::Mtbuf => self.encode_buffer(instruction, number, out),
            Format::Mimg => self.encode_image(instruction, number, out),
            Format::Flat | Format::Global | Format::Scratch => {
                self.encode_flat(instruction, number, out)
            }
            Format::Exp => self.encode_export(instruction, out),
            _ => self.encode_salu(instruction, number, out),
        }
    }

    /// Checks the number, size and alignment of the registers against the table.
    #[inline]
    fn check_signature(self, instruction: &Instruction) -> Result {
        let opcode = instruction.opcode;
        let (definitions, operands) = (opcode.definitions(), opcode.operands());
        // Vector memory has optional definitions, and sizes that depend on the modifiers.
        let is_vmem = opcode.format().is_vmem();
        if !is_vmem {
            let old_cmpx = self.generation() < Generation::Gfx10 && opcode.has(Flags::WRITES_EXEC);
            let defined = instruction.definitions().len() == definitions.len() || old_cmpx;
            require(
                defined && instruction.operand_count() == operands.len(),
                Illegal::Count,
            )?;
        }
        let check = |register: Register, ty: Option<&Type>| {
            // Nearly all are single registers where one is due, which are never misaligned.
            if register.dwords() == 1 && !register.is_null() && ty.is_some_and(|ty| ty.is_single())
            {
                return Ok(());
            }
            let dwords = ty.filter(|_| !is_vmem).map_or(0, |ty| ty.dwords(self.wave));
            let sized = dwords == 0 || dwords == register.dwords() || register.is_null();
            require(sized, Illegal::Size)?;
            self.check_register(register)
        };
        for (index, &register) in instruction.definitions().iter().enumerate() {
            check(register, definitions.get(index))?;
        }
        for (index, operand) in instruction.operands().enumerate() {
            if let Operand::Register(register) = operand {
                check(register, operands.get(index))?;
            }
        }
        if opcode.has(Flags::TIED) {
            let old = instruction.operand(operands.len() - definitions.len());
            let in_place = old.register() == instruction.definitions().first().copied();
            require(
                in_place || old == Operand::Off || opcode.is_swap(),
                Illegal::Tie,
            )?;
        }
        Ok(())
    }

    #[inline]
    fn check_register(self, register: Register) -> Result {
        let (first, dwords) = (register.index(), register.dwords());
        let end = first + u16::from(dwords);
        let valid = if register.is_vgpr() {
            usize::from(end) <= Register::SPACE
        } else if register.is_null() {
            self.generation() >= Generation::Gfx10
        } else {
            let in_file = !register.is_sgpr() || end <= Register::VCC_LO.index();
            in_file && (first % Register::sgpr_alignment(dwords) == 0 || first > 127)
        };
        require(valid, Illegal::Register)
    }

    /// The value of a nine-bit source field.
    #[inline]
    fn source(self, operand: Operand) -> Result<u32> {
        match operand {
            Operand::Register(register) => Ok(recode(register.index(), self.generation()).into()),
            Operand::Inline(inline) if inline.exists_on(self.generation()) => {
                Ok(inline.code().into())
            }
            Operand::Literal(_) => Ok(code::LITERAL),
            _ => Err(Illegal::Kind),
        }
    }

    /// The value of a field that takes anything but a VGPR.
    #[inline]
    fn scalar(self, operand: impl Into<Operand>) -> Result<u32> {
        let operand = operand.into();
        require(!operand.is_vgpr(), Illegal::Kind)?;
        self.source(operand)
    }

    fn encode_salu(self, instruction: &Instruction, number: u16, out: &mut Words) -> Result {
        let opcode = instruction.opcode;
        let (prefix, opcode_field) = salu::header(opcode.format());
        let mut bits = Bits::new(prefix);
        bits.put(opcode_field, number);
        if let [definition] = *instruction.definitions() {
            bits.put(salu::DEFINITION, self.scalar(definition)?);
        }
        if matches!(opcode.format(), Format::Sopk | Format::Sopp) {
            bits.put(salu::IMMEDIATE, instruction.modifiers.immediate());
            if instruction.definitions().is_empty() && opcode.format() == Format::Sopk {
                match instruction.operand(0) {
                    Operand::Literal(_) if opcode == Opcode::SSetregImm32B32 => {}
                    Operand::Register(register) if opcode != Opcode::SSetregImm32B32 => {
                        bits.put(salu::DEFINITION, self.scalar(register)?)
                    }
                    _ => return Err(Illegal::Kind),
                }
            }
        } else if opcode.is_returning_message() {
            bits.put(salu::SOURCES[0], instruction.modifiers.immediate());
        } else {
            check_fixed_literal(instruction)?;
            let needs_register = matches!(
                opcode,
                Opcode::SMovrelsB32
                    | Opcode::SMovrelsB64
                    | Opcode::SMovrelsd2B32
                    | Opcode::SSetpcB64
            );
            require(
                !needs_register || instruction.operand(0).register().is_some(),
                Illegal::Kind,
            )?;
            for (field, index) in salu::SOURCES.into_iter().zip(opcode.encoded_operands()) {
                bits.put(field, self.scalar(instruction.operand(index))?);
            }
        }
        out.push_bits(bits, 1)?;
        out.push_literal(instruction);
        Ok(())
    }
}

/// The value of a field that takes only a VGPR.
#[inline]
fn vgpr(operand: impl Into<Operand>) -> Result<u32> {
    match operand.into() {
        Operand::Register(register) if register.is_vgpr() => Ok(register.number().into()),
        _ => Err(Illegal::Kind),
    }
}

#[inline]
fn check_fixed_literal(instruction: &Instruction) -> Result {
    let is_literal = |index| matches!(instruction.operand(index), Operand::Literal(_));
    require(
        instruction.opcode.fixed_literal().is_none_or(is_literal),
        Illegal::Literal,
    )
}
