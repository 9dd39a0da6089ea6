//! Prints vector ALU instructions, interpolation and dual issue.

use std::fmt::{self, Display};

use super::{Line, operand_text, write_list};
use crate::Generation::*;
use crate::encode::Form;
use crate::{Flags, Instruction, Omod, Opcode, Register, Sdwa, Swizzle, Type, Valu};

impl Line<'_, '_> {
    pub(super) fn valu(&mut self) -> fmt::Result {
        let opcode = self.instruction.opcode;
        let valu = self.instruction.modifiers.valu();
        let is_long = self.isa.form(self.instruction) == Form::Long;
        let has_both_forms = opcode.has_short_form(self.generation())
            && !opcode.has(Flags::NO_VOP3 | Flags::IGNORES_EXEC);
        self.out.write_str(match valu.swizzle {
            Swizzle::Sdwa(_) if self.generation() == Gfx8 && opcode.is_vector_comparison() => "",
            Swizzle::Sdwa(_) => "_sdwa",
            Swizzle::None if !has_both_forms => "",
            Swizzle::None if is_long => "_e64",
            Swizzle::None if opcode == Opcode::VNop => "",
            Swizzle::None => "_e32",
            _ if is_long => "_e64_dpp",
            _ if opcode.is_vector_comparison() => "",
            _ => "_dpp",
        })?;
        if self.generation() < Gfx10
            && self.instruction.definitions().is_empty()
            && opcode.is_vector_comparison()
        {
            self.item(Register::exec(self.isa.wave))?;
        }
        self.registers(&valu)?;
        if is_long && valu.opsel != 0 && opcode != Opcode::VCndmaskB16 {
            let sources = opcode.operands().len().min(3);
            let bit = |index| u32::from(valu.opsel >> index & 1);
            // An accumulator is in the same half as the result.
            let source = |index| {
                if opcode.tied_bit() >> index & 1 != 0 {
                    bit(3)
                } else {
                    bit(index)
                }
            };
            let omits_result = opcode.definitions().is_empty()
                || opcode.is_vector_comparison() && valu.swizzle.is_dpp();
            let result = (!omits_result).then(|| bit(3));
            match opcode.is_permlane16() {
                true => write_list(self.out, "op_sel", (0..2).map(bit))?,
                false => write_list(self.out, "op_sel", (0..sources).map(source).chain(result))?,
            }
        }
        self.output_modifiers(&valu)?;
        self.swizzle(valu.swizzle)
    }

    /// The definitions and the operands, with their signs and halves.
    fn registers(&mut self, valu: &Valu) -> fmt::Result {
        let (instruction, generation) = (self.instruction, self.generation());
        let opcode = instruction.opcode;
        let half = |is_vgpr: bool, ty: Option<&Type>, bit: usize| match generation >= Gfx11
            && is_vgpr
            && ty.is_some_and(|ty| ty.is_16_bit())
        {
            true if valu.opsel >> bit & 1 != 0 => ".h",
            true => ".l",
            false => "",
        };
        let written = if opcode.is_swap() { 1 } else { 2 };
        for (index, register) in instruction.definitions().iter().enumerate().take(written) {
            let half = half(register.is_vgpr(), opcode.definitions().get(index), 3);
            self.item(format_args!("{register}{half}"))?;
        }
        for index in opcode.written_operands() {
            let operand = instruction.operand(index);
            let half = half(operand.is_vgpr(), opcode.operands().get(index), index);
            let extends = match valu.swizzle {
                Swizzle::Sdwa(sdwa) => sdwa.operands.get(index).is_some_and(|part| part.1),
                _ => false,
            };
            let (before, after) = match (valu.neg >> index & 1 != 0, valu.abs >> index & 1 != 0) {
                _ if extends => ("sext(", ")"),
                (true, true) => ("-|", "|"),
                (false, true) => ("|", "|"),
                (true, false) if operand.register().is_some() => ("-", ""),
                (true, false) => ("neg(", ")"),
                (false, false) => ("", ""),
            };
            let text = operand_text(instruction, index, generation);
            self.item(format_args!("{before}{text}{half}{after}"))?;
        }
        Ok(())
    }

    fn output_modifiers(&mut self, valu: &Valu) -> fmt::Result {
        self.flag("clamp", valu.clamp)?;
        self.out.write_str(match valu.omod {
            Omod::None => "",
            Omod::Times2 => " mul:2",
            Omod::Times4 => " mul:4",
            Omod::Half => " div:2",
        })
    }

    fn swizzle(&mut self, swizzle: Swizzle) -> fmt::Result {
        match swizzle {
            Swizzle::None => Ok(()),
            Swizzle::Sdwa(sdwa) => self.sdwa(sdwa),
            Swizzle::Dpp8 {
                lanes: [low, middle, high],
                fetch_inactive,
            } => {
                let lanes = u32::from_le_bytes([low, middle, high, 0]);
                write_list(self.out, "dpp8", (0..8).map(|lane| lanes >> (3 * lane) & 7))?;
                self.setting("fi", fetch_inactive)
            }
            Swizzle::Dpp16 {
                control,
                row_mask,
                bank_mask,
                bound_control,
                fetch_inactive,
            } => {
                self.dpp_control(control)?;
                write!(self.out, " row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
                self.setting("bound_ctrl", bound_control)?;
                self.setting("fi", fetch_inactive)
            }
        }
    }

    fn dpp_control(&mut self, control: u16) -> fmt::Result {
        let (name, value) = match (control, control & !0xf) {
            (..Swizzle::ROW_SHL, _) => {
                let lanes = (0..4).map(|lane| u32::from(control) >> (2 * lane) & 3);
                return write_list(self.out, "quad_perm", lanes);
            }
            (Swizzle::ROW_MIRROR, _) => return self.flag("row_mirror", true),
            (Swizzle::ROW_HALF_MIRROR, _) => return self.flag("row_half_mirror", true),
            (Swizzle::WAVE_SHL, _) => ("wave_shl", 1),
            (Swizzle::WAVE_ROL, _) => ("wave_rol", 1),
            (Swizzle::WAVE_SHR, _) => ("wave_shr", 1),
            (Swizzle::WAVE_ROR, _) => ("wave_ror", 1),
            (Swizzle::ROW_BROADCAST_15, _) => ("row_bcast", 15),
            (Swizzle::ROW_BROADCAST_31, _) => ("row_bcast", 31),
            (_, Swizzle::ROW_SHL) => ("row_shl", control & 0xf),
            (_, Swizzle::ROW_SHR) => ("row_shr", control & 0xf),
            (_, Swizzle::ROW_ROR) => ("row_ror", control & 0xf),
            (_, Swizzle::ROW_SHARE) => ("row_share", control & 0xf),
            (_, Swizzle::ROW_XMASK) => ("row_xmask", control & 0xf),
            _ => ("dpp_ctrl", control),
        };
        write!(self.out, " {name}:{value}")
    }

    fn sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        const PARTS: [&str; 7] = [
            "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
        ];
        let opcode = self.instruction.opcode;
        if !opcode.is_vector_comparison() {
            let unused = ["PAD", "SEXT", "PRESERVE"][usize::from(sdwa.unused).min(2)];
            let part = PARTS[sdwa.definition as usize];
            write!(self.out, " dst_sel:{part} dst_unused:UNUSED_{unused}")?;
        }
        opcode.encoded_operands().take(2).try_for_each(|index| {
            write!(
                self.out,
                " src{index}_sel:{}",
                PARTS[sdwa.operands[index].0 as usize]
            )
        })
    }

    pub(super) fn packed(&mut self) -> fmt::Result {
        let opcode = self.instruction.opcode;
        let valu = self.instruction.modifiers.valu();
        if valu.swizzle.is_dpp() {
            self.out.write_str("_e64_dpp")?;
        }
        let count = opcode.encoded_operands().count();
        let all = (1 << count) - 1;
        let opsel_hi = opcode.encoded_opsel_hi(valu.opsel_hi);
        let masks: &[_] = if opcode.is_mixed_precision() {
            self.registers(&valu)?;
            &[("op_sel", valu.opsel, 0), ("op_sel_hi", opsel_hi, 0)]
        } else {
            self.registers(&Valu::default())?;
            &[
                ("op_sel", valu.opsel, 0),
                ("op_sel_hi", opsel_hi, all),
                ("neg_lo", valu.neg, 0),
                ("neg_hi", valu.abs, 0),
            ]
        };
        for &(name, mask, default) in masks {
            if mask & all != default {
                write_list(
                    self.out,
                    name,
                    (0..count).map(|index| u32::from(mask >> index & 1)),
                )?;
            }
        }
        self.output_modifiers(&valu)?;
        self.swizzle(valu.swizzle)
    }

    pub(super) fn vinterp(&mut self) -> fmt::Result {
        let valu = self.instruction.modifiers.valu();
        self.registers(&valu)?;
        self.output_modifiers(&valu)?;
        write!(self.out, " wait_exp:{}", valu.wait_exp)
    }

    fn attribute(&self) -> impl Display + use<> {
        let interpolate = self.instruction.modifiers.interpolate();
        let channel = ['x', 'y', 'z', 'w'][usize::from(interpolate.channel % 4)];
        fmt::from_fn(move |out| write!(out, "attr{}.{channel}", interpolate.attribute))
    }

    pub(super) fn vintrp(&mut self) -> fmt::Result {
        let opcode = self.instruction.opcode;
        let interpolate = self.instruction.modifiers.interpolate();
        if opcode.has(Flags::NO_VOP3) && self.generation() > Gfx7 {
            self.out.write_str("_e32")?;
        }
        self.definitions()?;
        match opcode {
            Opcode::VInterpMovF32 => {
                self.item(["p10", "p20", "p0"][usize::from(interpolate.parameter).min(2)])?;
            }
            _ => self.operand(0)?,
        }
        self.item(self.attribute())?;
        opcode
            .written_operands()
            .skip(1)
            .try_for_each(|index| self.operand(index))?;
        self.flag("high", interpolate.high)
    }

    pub(super) fn ldsdir(&mut self) -> fmt::Result {
        let interpolate = self.instruction.modifiers.interpolate();
        self.definitions()?;
        if self.instruction.opcode == Opcode::LdsParamLoad {
            self.item(self.attribute())?;
        }
        let (wait, skip) = (interpolate.wait_vdst, u8::from(interpolate.skip_vmem_wait));
        match self.generation() >= Gfx12 {
            true => write!(self.out, " wait_va_vdst:{wait} wait_vm_vsrc:{skip}"),
            false => write!(self.out, " wait_vdst:{wait}"),
        }
    }

    pub(super) fn pair(&mut self, halves: &[Instruction; 2]) -> fmt::Result {
        for (instruction, start) in halves.iter().zip(["v_dual", " :: v_dual"]) {
            let name = instruction.opcode.spelling(self.generation());
            write!(self.out, "{start}{}", name.trim_start_matches('v'))?;
            let mut half = Line {
                isa: self.isa,
                instruction,
                out: self.out,
                separator: " ",
            };
            half.definitions()?;
            let types = instruction.opcode.operands();
            let written = instruction.opcode.written_operands();
            written
                .filter(|&index| types[index] != Type::Mask)
                .try_for_each(|index| half.operand(index))?;
        }
        Ok(())
    }
}
