//! Decodes vector ALU instructions, interpolation and dual issue.

use super::{Reader, Result};
use crate::Generation::*;
use crate::encode::Form;
use crate::layout::{Bits, Field, code, dpp, dual, ldsdir, long, sdwa, short, vintrp};
use crate::opcode::ShortForm;
use crate::{
    Flags, Format, Instruction, Interpolate, Omod, Opcode, Register, Sdwa, Select, Swizzle, Type,
    Valu,
};

const VGPRS: u32 = Register::FIRST_VGPR as u32;

fn omod(field: u32) -> Omod {
    [Omod::None, Omod::Times2, Omod::Times4, Omod::Half][field as usize % 4]
}

fn select(field: u32) -> Select {
    use Select::*;
    *[Byte0, Byte1, Byte2, Byte3, Word0, Word1]
        .get(field as usize)
        .unwrap_or(&Dword)
}

fn two_bits(bits: &Bits, [first, second]: [Field; 2]) -> u8 {
    bits.byte(first) | bits.byte(second) << 1
}

impl Reader<'_> {
    fn definition(&self, code: u32, ty: Type) -> Register {
        let is_scalar = matches!(ty, Type::Mask | Type::Sgpr);
        self.register(
            if is_scalar { code } else { VGPRS + code },
            ty.dwords(self.isa.wave),
        )
    }

    /// The table's, and before GFX10 the mask that `v_cmpx` writes besides EXEC.
    fn definition_types(&self, opcode: Opcode) -> &'static [Type] {
        match self.isa.generation() < Gfx10 && opcode.has(Flags::WRITES_EXEC) {
            true => &[Type::Mask],
            false => opcode.definitions(),
        }
    }

    /// Reads the DPP dword if the first source's code calls for one, and gives the real code.
    fn dpp(&mut self, source: u32, valu: &mut Valu) -> u32 {
        if ![code::DPP16, code::DPP8, code::DPP8_FETCH_INACTIVE].contains(&source) {
            return source;
        }
        let bits = Bits::new(self.extension());
        valu.swizzle = if source == code::DPP16 {
            if self.fixed == 1 {
                (valu.neg, valu.abs) = (two_bits(&bits, dpp::NEG), two_bits(&bits, dpp::ABS));
            }
            Swizzle::Dpp16 {
                control: bits.get(dpp::CONTROL) as u16,
                row_mask: bits.byte(dpp::ROW_MASK),
                bank_mask: bits.byte(dpp::BANK_MASK),
                bound_control: bits.flag(dpp::BOUND_CONTROL),
                fetch_inactive: bits.flag(dpp::FETCH_INACTIVE),
            }
        } else {
            let [low, middle, high, _] = bits.get(dpp::LANES).to_le_bytes();
            Swizzle::Dpp8 {
                lanes: [low, middle, high],
                fetch_inactive: source != code::DPP8,
            }
        };
        VGPRS + bits.get(dpp::SOURCE)
    }

    /// Reads the SDWA dword, which completes the sources and may name a comparison's mask.
    fn sdwa(&mut self, opcode: Opcode, sources: &mut [u32; 2], mask: &mut u32) -> Valu {
        let bits = Bits::new(self.extension());
        let mut valu = Valu::default();
        let mut parts = Sdwa::default();
        sources[0] = VGPRS + bits.get(sdwa::SOURCE);
        for index in opcode.encoded_operands().take(2) {
            sources[index] -= VGPRS * bits.get(sdwa::SCALAR[index]);
            parts.operands[index] = (
                select(bits.get(sdwa::SELECT[index])),
                bits.flag(sdwa::SIGNED[index]),
            );
        }
        (valu.neg, valu.abs) = (two_bits(&bits, sdwa::NEG), two_bits(&bits, sdwa::ABS));
        if !opcode.is_vector_comparison() {
            parts.definition = select(bits.get(sdwa::DEFINITION_SELECT));
            parts.unused = bits.byte(sdwa::UNUSED);
            (valu.clamp, valu.omod) = (bits.flag(sdwa::CLAMP), omod(bits.get(sdwa::OMOD)));
        } else if bits.flag(sdwa::HAS_MASK) {
            *mask = bits.get(sdwa::MASK);
        }
        Valu {
            swizzle: Swizzle::Sdwa(parts),
            ..valu
        }
    }

    pub(super) fn short(&mut self) -> Result {
        let (bits, generation) = (self.bits, self.isa.generation());
        let prefix =
            |prefix: u32| bits.get(short::VOP2_OPCODE) == Bits::new(prefix).get(short::VOP2_OPCODE);
        let number = if prefix(short::VOP1) {
            u32::from(ShortForm::vop1_base(generation)) + bits.get(short::VOP1_OPCODE)
        } else if prefix(short::VOPC) {
            bits.get(short::VOPC_OPCODE)
        } else {
            u32::from(ShortForm::VOP2_BASE) + bits.get(short::VOP2_OPCODE)
        };
        let mut instruction = self.start(Format::Valu, number, 1)?;
        let opcode = instruction.opcode;
        if !opcode.has_short_form(generation) {
            return Err(self.unknown());
        }

        let mut valu = Valu::default();
        let mut mask = Register::VCC_LO.index().into();
        let second_file = if opcode.has(Flags::IGNORES_EXEC) {
            0
        } else {
            VGPRS
        };
        let mut sources = [
            bits.get(short::SOURCE0),
            second_file + bits.get(short::SOURCE1),
        ];
        if sources[0] == code::SDWA && opcode.takes_sdwa(generation) {
            valu = self.sdwa(opcode, &mut sources, &mut mask);
        } else {
            sources[0] = self.dpp(sources[0], &mut valu);
        }
        let mut take_half = |code: u32, ty: Type, is_vgpr: bool, bit: usize| {
            let is_high =
                generation >= Gfx11 && ty.is_16_bit() && is_vgpr && code & short::HIGH_HALF != 0;
            valu.opsel |= u8::from(is_high) << bit;
            if is_high {
                code - short::HIGH_HALF
            } else {
                code
            }
        };
        for (source, index) in sources.iter_mut().zip(opcode.encoded_operands()) {
            *source = take_half(*source, opcode.operands()[index], *source >= VGPRS, index);
        }
        for (index, &ty) in self.definition_types(opcode).iter().enumerate() {
            let code = match ty {
                Type::Mask => mask,
                // A swap writes its source too.
                _ if index == 1 => sources[0] % VGPRS,
                _ => take_half(bits.get(short::DEFINITION), ty, true, 3),
            };
            instruction.push_definition(self.definition(code, ty));
        }
        self.operands(&mut instruction, sources);
        Ok(instruction.with(valu))
    }

    pub(super) fn long(&mut self) -> Result {
        let (bits, generation) = (self.bits, self.isa.generation());
        let number = bits.get(long::opcode(generation));
        let Ok(instruction) = self.start(Format::Valu, number, 2) else {
            return self.half_interpolation(number);
        };
        let opcode = instruction.opcode;
        if opcode.has(Flags::NO_VOP3) {
            return Err(self.unknown());
        }
        let mut valu = Valu {
            omod: omod(bits.get(long::OMOD)),
            ..Valu::default()
        };
        let has_mask = opcode.definitions().len() == 2;
        valu.clamp = bits.flag(long::clamp(generation)) && (!has_mask || generation > Gfx7);
        if !has_mask {
            valu.abs = bits.byte(long::ABS);
            valu.opsel = if generation >= Gfx9 {
                bits.byte(long::OPSEL)
            } else {
                0
            };
        }
        let mut instruction = self.finish_long(instruction, valu);
        instruction.wide = self.isa.form(&instruction) != Form::Long;
        Ok(instruction)
    }

    pub(super) fn packed(&mut self) -> Result {
        let bits = self.bits;
        let instruction = self.start(Format::Vop3p, bits.get(long::PACKED_OPCODE), 2)?;
        let valu = Valu {
            abs: bits.byte(long::ABS),
            opsel: bits.byte(long::PACKED_OPSEL),
            opsel_hi: bits.byte(long::OPSEL_HI[0]) | bits.byte(long::OPSEL_HI[1]) << 2,
            clamp: bits.flag(long::clamp(self.isa.generation())),
            ..Valu::default()
        };
        Ok(self.finish_long(instruction, valu))
    }

    pub(super) fn vinterp(&mut self) -> Result {
        let bits = self.bits;
        let instruction = self.start(Format::Vinterp, bits.get(long::PACKED_OPCODE), 2)?;
        let valu = Valu {
            wait_exp: bits.byte(long::WAIT_EXP),
            opsel: bits.byte(long::OPSEL),
            clamp: bits.flag(long::clamp(self.isa.generation())),
            ..Valu::default()
        };
        Ok(self.finish_long(instruction, valu))
    }

    fn finish_long(&mut self, mut instruction: Instruction, mut valu: Valu) -> Instruction {
        let bits = self.bits;
        valu.neg = bits.byte(long::NEG);
        let fields = [long::DEFINITION, long::MASK_DEFINITION];
        for (&ty, field) in self.definition_types(instruction.opcode).iter().zip(fields) {
            instruction.push_definition(self.definition(bits.get(field), ty));
        }
        let mut sources = long::SOURCES.map(|field| bits.get(field));
        sources[0] = self.dpp(sources[0], &mut valu);
        self.operands(&mut instruction, sources);
        instruction.with(valu)
    }

    fn half_interpolation(&mut self, number: u32) -> Result {
        let bits = self.bits;
        let mut instruction = self.start(Format::Vintrp, number, 2)?;
        instruction.push_definition(self.vgpr(long::DEFINITION, 1));
        self.operands(
            &mut instruction,
            long::SOURCES[1..].iter().map(|&field| bits.get(field)),
        );
        Ok(instruction.with(Interpolate {
            attribute: bits.byte(long::ATTRIBUTE),
            channel: bits.byte(long::CHANNEL),
            high: bits.flag(long::HIGH),
            ..Interpolate::default()
        }))
    }

    fn attribute(&self) -> Interpolate {
        Interpolate {
            attribute: self.bits.byte(vintrp::ATTRIBUTE),
            channel: self.bits.byte(vintrp::CHANNEL),
            ..Interpolate::default()
        }
    }

    pub(super) fn vintrp(&mut self) -> Result {
        let bits = self.bits;
        let mut instruction = self.start(Format::Vintrp, bits.get(vintrp::OPCODE), 1)?;
        instruction.push_definition(self.vgpr(vintrp::DEFINITION, 1));
        self.operands(&mut instruction, [VGPRS + bits.get(vintrp::SOURCE)]);
        let is_move = instruction.opcode == Opcode::VInterpMovF32;
        let parameter = if is_move {
            bits.byte(vintrp::SOURCE)
        } else {
            0
        };
        Ok(instruction.with(Interpolate {
            parameter,
            ..self.attribute()
        }))
    }

    pub(super) fn ldsdir(&mut self) -> Result {
        let bits = self.bits;
        let mut instruction = self.start(Format::Ldsdir, bits.get(ldsdir::OPCODE), 1)?;
        instruction.push_definition(self.vgpr(ldsdir::DEFINITION, 1));
        Ok(instruction.with(Interpolate {
            wait_vdst: bits.byte(ldsdir::WAIT_VDST),
            skip_vmem_wait: bits.flag(ldsdir::SKIP_VMEM_WAIT),
            ..self.attribute()
        }))
    }

    pub(super) fn pair(&mut self) -> Result {
        static OPCODES: std::sync::LazyLock<Vec<Opcode>> = std::sync::LazyLock::new(|| {
            Opcode::ALL
                .iter()
                .copied()
                .filter(|opcode| opcode.dual_number().is_some())
                .collect()
        });
        let bits = self.bits;
        (self.fixed, self.len) = (2, 2);
        let first = bits.get(dual::DEFINITION[0]);
        let definitions = [first, bits.get(dual::DEFINITION[1]) << 1 | !first & 1];
        let mut half = |side: usize| {
            let number = Some(bits.byte(dual::OPCODE[side]));
            let opcode = OPCODES.iter().find(|opcode| opcode.dual_number() == number);
            let definition = Register::vgpr(definitions[side] as u16, 1);
            let mut half = Instruction::new(*opcode.ok_or(self.unknown())?, &[definition], &[]);
            let sources = [
                bits.get(dual::SOURCE0[side]),
                VGPRS + bits.get(dual::SOURCE1[side]),
            ];
            self.operands(&mut half, sources);
            Ok(half)
        };
        Ok(Instruction::join(&half(0)?, &half(1)?))
    }
}
