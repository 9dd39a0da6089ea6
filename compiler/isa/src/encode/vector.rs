//! Encodes vector ALU instructions, interpolation and dual issue.

use super::{Illegal, Result, Words, check_fixed_literal, require, vgpr};
use crate::Generation::*;
use crate::layout::{Bits, code, dpp, dual, ldsdir, long, sdwa, short, vintrp};
use crate::opcode::ShortForm;
use crate::{
    Flags, Instruction, Isa, Modifiers, Omod, Opcode, Operand, Register, Sdwa, Swizzle, Type, Valu,
    WaveSize,
};

/// The encoding that a [`Format::Valu`](crate::Format::Valu) instruction gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Short(ShortForm),
    Long,
}

impl Isa {
    #[inline]
    pub(crate) fn form(self, instruction: &Instruction) -> Form {
        match instruction.opcode.short_form(self.generation()) {
            Some(form) if instruction.opcode.has(Flags::NO_VOP3 | Flags::IGNORES_EXEC) => {
                Form::Short(form)
            }
            Some(form) if !instruction.wide && self.fits_short(instruction, form) => {
                Form::Short(form)
            }
            _ => Form::Long,
        }
    }

    #[inline]
    fn fits_short(self, instruction: &Instruction, form: ShortForm) -> bool {
        let opcode = instruction.opcode;
        let vcc = Register::vcc(self.wave);
        let valu = instruction.modifiers.valu();
        let is_sdwa = matches!(valu.swizzle, Swizzle::Sdwa(_));
        let masks_fit = match (form, instruction.definitions()) {
            (ShortForm::Vopc(_), []) => self.generation() >= Gfx10,
            (ShortForm::Vopc(_), &[mask]) => mask == vcc || is_sdwa && self.generation() >= Gfx9,
            (ShortForm::Vop2(_), &[_, carry]) => carry == vcc,
            _ => true,
        } && (opcode.operands().get(2) != Some(&Type::Mask)
            || instruction.operand(2) == vcc.into());
        if is_sdwa {
            return masks_fit;
        }
        let takes_signs = matches!(valu.swizzle, Swizzle::Dpp16 { .. });
        masks_fit
            && (matches!(form, ShortForm::Vop1(_)) || instruction.operand(1).is_vgpr())
            && (valu.neg | valu.abs == 0 || takes_signs)
            && !valu.clamp
            && valu.omod == Omod::None
            && self.halves_fit_short(instruction, valu.opsel)
    }

    /// From GFX11 a short form names either half of the first 128 VGPRs; before, low halves only.
    #[inline]
    fn halves_fit_short(self, instruction: &Instruction, opsel: u8) -> bool {
        if self.generation() < Gfx11 || !instruction.opcode.has(Flags::HALVES) {
            return opsel == 0;
        }
        let fits = |operand: Operand, ty: &Type, high: bool| match operand.register() {
            Some(register) if register.is_vgpr() && ty.is_16_bit() => {
                u32::from(register.number()) < short::HIGH_HALF
            }
            _ => !high,
        };
        let opcode = instruction.opcode;
        let mut definition = instruction.definitions().iter().zip(opcode.definitions());
        let mut operands = instruction.operands().zip(opcode.operands()).enumerate();
        definition.all(|(&register, ty)| fits(register.into(), ty, valu_bit(opsel, 3)))
            && operands.all(|(index, (operand, ty))| fits(operand, ty, valu_bit(opsel, index)))
    }

    /// Checks the kinds of the operands, and what they take of the constant bus.
    #[inline]
    fn check_sources(self, instruction: &Instruction) -> Result {
        let opcode = instruction.opcode;
        let mut scalars = Scalars::default();
        for (operand, ty) in instruction.operands().zip(opcode.operands()) {
            match ty {
                _ if ty.is_single() && operand.is_vgpr() => continue,
                Type::Vgpr => require(operand.is_vgpr(), Illegal::Kind)?,
                Type::Sgpr => require(!operand.is_vgpr(), Illegal::Kind)?,
                Type::Mask => {
                    let is_register = operand.register().is_some();
                    require(is_register && !operand.is_vgpr(), Illegal::Kind)?;
                }
                _ if ty.dwords(self.wave) > 2 || opcode.definitions() == [Type::Tile] => {
                    require(
                        operand.is_vgpr()
                            || *ty == Type::Tile && matches!(operand, Operand::Inline(_)),
                        Illegal::Kind,
                    )?;
                }
                _ => {}
            }
            // One literal that is read at two widths takes the bus twice.
            scalars.add(match operand {
                Operand::Literal(value) if ty.is_64_bit() => Operand::Literal(!value),
                other => other,
            });
        }
        if opcode.has(Flags::READS_M0) {
            scalars.add(Register::M0.into());
        }
        if opcode.has(Flags::READS_VCC) {
            scalars.add(Register::vcc(self.wave).into());
        }
        let limit = opcode.constant_bus_limit(self.generation());
        let selects_lane = matches!(opcode, Opcode::VReadlaneB32 | Opcode::VWritelaneB32);
        require(
            !selects_lane || !matches!(instruction.operand(1), Operand::Literal(_)),
            Illegal::Literal,
        )?;
        let selects_by_m0 =
            opcode == Opcode::VWritelaneB32 && instruction.operand(1) == Register::M0.into();
        require(
            scalars.count <= limit || selects_by_m0,
            Illegal::ConstantBus,
        )
    }

    fn check_modifiers(self, instruction: &Instruction, valu: &Valu) -> Result {
        let (opcode, generation) = (instruction.opcode, self.generation());
        let signs = valu.neg | valu.abs;
        let gives_float = opcode.definitions().first().is_some_and(|ty| ty.is_float());
        // The assembler has no way to write a 64-bit literal with a sign modifier.
        let takes_signs = |index: usize| {
            opcode.takes_float_modifiers(index)
                && !matches!(
                    (instruction.operand(index), opcode.operands()[index]),
                    (Operand::Literal(_), Type::F64)
                )
        };
        let signed = (0..3).all(|index| !valu_bit(signs, index) || takes_signs(index));

        let swizzled = match valu.swizzle {
            Swizzle::None => true,
            Swizzle::Dpp16 { .. } => opcode.takes_dpp(generation),
            Swizzle::Dpp8 { .. } => generation >= Gfx10 && opcode.takes_dpp(generation),
            Swizzle::Sdwa(_) => {
                opcode.takes_sdwa(generation)
                    && !(valu.clamp && opcode.is_vector_comparison())
                    && (valu.omod == Omod::None || generation > Gfx8 && gives_float)
            }
        };
        let legal = signed
            && swizzled
            && (opcode != Opcode::VCndmaskB16
                || (0..2).all(|index| {
                    !valu_bit(valu.opsel, index) || instruction.operand(index).is_vgpr()
                }))
            && (!valu.clamp || opcode.has(Flags::CLAMP) && (generation > Gfx7 || gives_float))
            && (valu.omod == Omod::None || opcode.has(Flags::OMOD))
            && (valu.opsel == 0 || opcode.takes_opsel(self.generation()));
        require(legal, Illegal::Modifier)
    }

    #[inline]
    pub(super) fn encode_valu(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        self.check_sources(instruction)?;
        let valu = instruction.modifiers.valu();
        if instruction.modifiers != Modifiers::None {
            self.check_modifiers(instruction, &valu)?;
        }
        match self.form(instruction) {
            Form::Short(form) => self.encode_short(instruction, form, &valu, out),
            Form::Long => self.encode_long(instruction, number, &valu, out),
        }
    }

    fn encode_short(
        self,
        instruction: &Instruction,
        form: ShortForm,
        valu: &Valu,
        out: &mut Words,
    ) -> Result {
        let opcode = instruction.opcode;
        if opcode.has(Flags::NO_VOP3) {
            check_fixed_literal(instruction)?;
            require(
                self.halves_fit_short(instruction, valu.opsel),
                Illegal::Modifier,
            )?;
            require(
                !opcode.is_swap() || instruction.operand(0).is_vgpr(),
                Illegal::Kind,
            )?;
        }
        let half = |index| {
            if valu_bit(valu.opsel, index) {
                short::HIGH_HALF
            } else {
                0
            }
        };
        let (prefix, opcode_field, number) = match form {
            ShortForm::Vop1(number) => (short::VOP1, short::VOP1_OPCODE, number),
            ShortForm::Vop2(number) => (0, short::VOP2_OPCODE, number),
            ShortForm::Vopc(number) => (short::VOPC, short::VOPC_OPCODE, number),
        };
        let mut bits = Bits::new(prefix);
        bits.put(opcode_field, number);
        if !matches!(form, ShortForm::Vopc(_)) {
            bits.put(
                short::DEFINITION,
                self.first_definition(instruction)? | half(3),
            );
        }
        let mut indices = opcode.encoded_operands();
        let first = indices.next().map(|index| instruction.operand(index));
        if !matches!(form, ShortForm::Vop1(_)) {
            let index = indices.next().ok_or(Illegal::Count)?;
            let second = instruction.operand(index);
            let any_kind =
                matches!(valu.swizzle, Swizzle::Sdwa(_)) || opcode.has(Flags::IGNORES_EXEC);
            let code = if any_kind {
                self.source(second)? & 0xff
            } else {
                vgpr(second)?
            };
            bits.put(short::SOURCE1, code | half(index));
        }
        let first = first.map_or(Ok(0), |operand| self.source(operand))? | half(0);
        let (code, extension) = match valu.swizzle {
            Swizzle::None => (first, instruction.literal()),
            Swizzle::Sdwa(select) => (
                code::SDWA,
                Some(self.sdwa(instruction, valu, select, form)?),
            ),
            _ => dpp(instruction, first, valu.swizzle, [valu.neg, valu.abs])?,
        };
        bits.put(short::SOURCE0, code);
        out.push_bits(bits, 1)?;
        extension.into_iter().for_each(|dword| out.push(dword));
        Ok(())
    }

    /// The value of the main destination field.
    #[inline]
    fn first_definition(self, instruction: &Instruction) -> Result<u32> {
        match (
            instruction.definitions().first(),
            instruction.opcode.definitions().first(),
        ) {
            (Some(&register), Some(Type::Mask | Type::Sgpr) | None) => self.scalar(register),
            (Some(&register), _) => vgpr(register),
            (None, _) if instruction.opcode.has(Flags::WRITES_EXEC) => {
                self.scalar(Register::EXEC_LO)
            }
            (None, _) => Ok(0),
        }
    }

    fn sdwa(
        self,
        instruction: &Instruction,
        valu: &Valu,
        select: Sdwa,
        form: ShortForm,
    ) -> Result<u32> {
        require(instruction.literal().is_none(), Illegal::Literal)?;
        let mut bits = Bits::new(0);
        bits.put(sdwa::SOURCE, self.source(instruction.operand(0))? & 0xff);
        match (form, instruction.definitions()) {
            (ShortForm::Vopc(_), &[mask]) if mask != Register::vcc(self.wave) => {
                bits.put(sdwa::MASK, self.scalar(mask)?);
                bits.put(sdwa::HAS_MASK, true);
            }
            (ShortForm::Vopc(_), _) => {}
            _ => {
                bits.put(sdwa::DEFINITION_SELECT, select.definition as u8);
                bits.put(sdwa::UNUSED, select.unused);
                bits.put(sdwa::CLAMP, valu.clamp);
                bits.put(sdwa::OMOD, valu.omod as u8);
            }
        }
        for index in instruction.opcode.encoded_operands().take(2) {
            let is_scalar = !instruction.operand(index).is_vgpr();
            require(!is_scalar || self.generation() >= Gfx9, Illegal::Kind)?;
            let (part, signed) = select.operands[index];
            bits.put(sdwa::SELECT[index], part as u8);
            bits.put(sdwa::SIGNED[index], signed);
            bits.put(sdwa::NEG[index], valu_bit(valu.neg, index));
            bits.put(sdwa::ABS[index], valu_bit(valu.abs, index));
            bits.put(sdwa::SCALAR[index], is_scalar);
        }
        require(!bits.overflow, Illegal::Range)?;
        Ok(bits.dwords[0])
    }

    fn encode_long(
        self,
        instruction: &Instruction,
        number: u16,
        valu: &Valu,
        out: &mut Words,
    ) -> Result {
        let generation = self.generation();
        let mut bits = Bits::new(long::prefix(generation));
        bits.put(long::opcode(generation), number);
        if let [_, mask] = *instruction.definitions() {
            let clamps = valu.clamp && generation == Gfx7;
            require(valu.abs | valu.opsel == 0 && !clamps, Illegal::Modifier)?;
            bits.put(long::MASK_DEFINITION, self.scalar(mask)?);
        }
        bits.put(long::ABS, valu.abs);
        bits.put(long::OPSEL, valu.opsel & !instruction.opcode.tied_bit());
        bits.put(long::clamp(generation), valu.clamp);
        bits.put(long::OMOD, valu.omod as u8);
        self.finish_long(instruction, bits, valu, out)
    }

    pub(super) fn encode_packed(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        self.check_sources(instruction)?;
        let valu = instruction.modifiers.valu();
        let swizzles =
            valu.swizzle == Swizzle::None || instruction.opcode.takes_dpp(self.generation());
        require(valu.omod == Omod::None && swizzles, Illegal::Modifier)?;
        let opsel_hi = instruction.opcode.encoded_opsel_hi(valu.opsel_hi);
        let mut bits = Bits::new(long::packed_prefix(self.generation()));
        bits.put(long::PACKED_OPCODE, number);
        bits.put(long::ABS, valu.abs);
        bits.put(long::PACKED_OPSEL, valu.opsel);
        bits.put(long::OPSEL_HI[0], opsel_hi & 0b11);
        bits.put(long::OPSEL_HI[1], opsel_hi >> 2);
        bits.put(long::clamp(self.generation()), valu.clamp);
        self.finish_long(instruction, bits, &valu, out)
    }

    pub(super) fn encode_vinterp(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        require(instruction.operands().all(Operand::is_vgpr), Illegal::Kind)?;
        let valu = instruction.modifiers.valu();
        let plain = valu.abs == 0 && valu.omod == Omod::None && valu.swizzle == Swizzle::None;
        require(plain, Illegal::Modifier)?;
        let mut bits = Bits::new(long::VINTERP);
        bits.put(long::PACKED_OPCODE, number);
        bits.put(long::WAIT_EXP, valu.wait_exp);
        bits.put(long::OPSEL, valu.opsel);
        bits.put(long::clamp(self.generation()), valu.clamp);
        self.finish_long(instruction, bits, &valu, out)
    }

    /// Adds what the 64-bit vector encodings share: definition, sources, signs, DPP and literal.
    #[inline]
    fn finish_long(
        self,
        instruction: &Instruction,
        mut bits: Bits,
        valu: &Valu,
        out: &mut Words,
    ) -> Result {
        let generation = self.generation();
        bits.put(long::DEFINITION, self.first_definition(instruction)?);
        bits.put(long::NEG, valu.neg);
        let mut extension = instruction.literal();
        require(extension.is_none() || generation >= Gfx10, Illegal::Literal)?;
        for (field, index) in long::SOURCES
            .into_iter()
            .zip(instruction.opcode.encoded_operands())
        {
            let mut code = self.source(instruction.operand(index))?;
            if index == 0 && valu.swizzle != Swizzle::None {
                require(generation >= Gfx11, Illegal::Modifier)?;
                let second = instruction.operand(1);
                let second_fits = second.is_vgpr()
                    || second == Operand::Off
                    || generation > Gfx11 && !instruction.opcode.is_mixed_precision();
                require(second_fits, Illegal::Kind)?;
                (code, extension) = dpp(instruction, code, valu.swizzle, [0, 0])?;
            }
            bits.put(field, code);
        }
        out.push_bits(bits, 2)?;
        extension.into_iter().for_each(|dword| out.push(dword));
        Ok(())
    }

    pub(super) fn encode_vintrp(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        let generation = self.generation();
        let interpolate = instruction.modifiers.interpolate();
        let definition = self.first_definition(instruction)?;
        if instruction.opcode.has(Flags::NO_VOP3) {
            let mut bits = Bits::new(vintrp::prefix(generation));
            bits.put(vintrp::OPCODE, number);
            bits.put(vintrp::DEFINITION, definition);
            bits.put(vintrp::ATTRIBUTE, interpolate.attribute);
            bits.put(vintrp::CHANNEL, interpolate.channel);
            match instruction.opcode {
                Opcode::VInterpMovF32 => bits.put(vintrp::SOURCE, interpolate.parameter),
                _ => bits.put(vintrp::SOURCE, vgpr(instruction.operand(0))?),
            }
            return out.push_bits(bits, 1);
        }
        require(instruction.operands().all(Operand::is_vgpr), Illegal::Kind)?;
        let mut bits = Bits::new(long::prefix(generation));
        bits.put(long::opcode(generation), number);
        bits.put(long::DEFINITION, definition);
        bits.put(long::ATTRIBUTE, interpolate.attribute);
        bits.put(long::CHANNEL, interpolate.channel);
        bits.put(long::HIGH, interpolate.high);
        for (&field, operand) in long::SOURCES[1..].iter().zip(instruction.operands()) {
            bits.put(field, self.source(operand)?);
        }
        out.push_bits(bits, 2)
    }

    pub(super) fn encode_ldsdir(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        let interpolate = instruction.modifiers.interpolate();
        let mut bits = Bits::new(ldsdir::PREFIX);
        bits.put(ldsdir::OPCODE, number);
        bits.put(ldsdir::DEFINITION, self.first_definition(instruction)?);
        bits.put(vintrp::ATTRIBUTE, interpolate.attribute);
        bits.put(vintrp::CHANNEL, interpolate.channel);
        bits.put(ldsdir::WAIT_VDST, interpolate.wait_vdst);
        bits.put(
            ldsdir::SKIP_VMEM_WAIT,
            interpolate.skip_vmem_wait && self.generation() >= Gfx12,
        );
        out.push_bits(bits, 1)
    }

    pub(super) fn encode_pair(
        self,
        instruction: &Instruction,
        halves: &[Instruction; 2],
        out: &mut Words,
    ) -> Result {
        require(
            self.generation() >= Gfx11 && self.wave == WaveSize::Wave32,
            Illegal::Opcode,
        )?;
        let [x, y] = halves;
        require(
            is_legal_pair(x, y, self.generation() >= Gfx12),
            Illegal::Pair,
        )?;
        let mut bits = Bits::new(dual::PREFIX);
        for (side, half) in halves.iter().enumerate() {
            require(half.opcode.exists_on(self.generation()), Illegal::Opcode)?;
            self.check_signature(half)?;
            check_fixed_literal(half)?;
            bits.put(
                dual::OPCODE[side],
                half.opcode.dual_number().ok_or(Illegal::Pair)?,
            );
            bits.put(dual::DEFINITION[side], self.first_definition(half)? >> side);
            bits.put(dual::SOURCE0[side], self.source(half.operand(0))?);
            if let Some(index) = half.opcode.encoded_operands().nth(1) {
                bits.put(dual::SOURCE1[side], vgpr(half.operand(index))?);
            }
        }
        out.push_bits(bits, 2)?;
        out.push_literal(instruction);
        Ok(())
    }
}

#[inline]
fn valu_bit(mask: u8, index: usize) -> bool {
    mask >> index & 1 != 0
}

/// The code that stands in for the first source, and the dword that follows.
fn dpp(
    instruction: &Instruction,
    source: u32,
    swizzle: Swizzle,
    [neg, abs]: [u8; 2],
) -> Result<(u32, Option<u32>)> {
    require(instruction.literal().is_none(), Illegal::Literal)?;
    require(instruction.operand(0).is_vgpr(), Illegal::Kind)?;

    let mut bits = Bits::new(0);
    bits.put(dpp::SOURCE, source & 0xff);
    let code = match swizzle {
        Swizzle::Dpp16 {
            control,
            row_mask,
            bank_mask,
            bound_control,
            fetch_inactive,
        } => {
            bits.put(dpp::CONTROL, control);
            bits.put(dpp::ROW_MASK, row_mask);
            bits.put(dpp::BANK_MASK, bank_mask);
            bits.put(dpp::BOUND_CONTROL, bound_control);
            bits.put(dpp::FETCH_INACTIVE, fetch_inactive);
            for index in 0..2 {
                bits.put(dpp::NEG[index], valu_bit(neg, index));
                bits.put(dpp::ABS[index], valu_bit(abs, index));
            }
            code::DPP16
        }
        Swizzle::Dpp8 {
            lanes: [low, middle, high],
            fetch_inactive,
        } => {
            bits.put(dpp::LANES, u32::from_le_bytes([low, middle, high, 0]));
            if fetch_inactive {
                code::DPP8_FETCH_INACTIVE
            } else {
                code::DPP8
            }
        }
        _ => return Err(Illegal::Modifier),
    };
    require(!bits.overflow, Illegal::Range)?;
    Ok((code, Some(bits.dwords[0])))
}

/// The different SGPRs and literals that an instruction reads.
#[derive(Default)]
struct Scalars {
    seen: [Option<Operand>; 3],
    count: usize,
}

impl Scalars {
    #[inline]
    fn add(&mut self, operand: Operand) {
        let counts = match operand {
            Operand::Register(register) => !register.is_vgpr() && !register.is_null(),
            Operand::Literal(_) => true,
            _ => false,
        };
        if counts && !self.seen.contains(&Some(operand)) {
            self.seen[self.count.min(2)] = Some(operand);
            self.count += 1;
        }
    }
}

/// Whether two wave32 instructions can be the halves of a VOPD instruction, in this order.
/// With `shared_banks` (GFX12), two moves may read the same bank.
pub(crate) fn is_legal_pair(x: &Instruction, y: &Instruction, shared_banks: bool) -> bool {
    const SECOND_HALF_ONLY: u8 = 16;
    let (Some(..SECOND_HALF_ONLY), Some(_)) = (x.opcode.dual_number(), y.opcode.dual_number())
    else {
        return false;
    };
    let (&[first], &[second]) = (x.definitions(), y.definitions()) else {
        return false;
    };
    let fits = |half: &Instruction| {
        let second = half.opcode.encoded_operands().nth(1);
        half.modifiers.valu() == Valu::default()
            && second.is_none_or(|index| half.operand(index).is_vgpr())
            && (half.opcode != Opcode::VCndmaskB32 || half.operand(2) == Register::VCC_LO.into())
    };
    // Each operand position has its own read port: four banks for two of them, two for the third.
    let conflicts = |(index, banks): (usize, u16)| match (x.operand(index), y.operand(index)) {
        (Operand::Register(a), Operand::Register(b)) if a.is_vgpr() && b.is_vgpr() => {
            a.number() % banks == b.number() % banks
        }
        _ => false,
    };
    let both_move = x.opcode == Opcode::VMovB32 && y.opcode == Opcode::VMovB32;
    let one_literal = x.literal().zip(y.literal()).is_none_or(|(a, b)| a == b);
    let mut scalars = Scalars::default();
    (first.number() ^ second.number()) & 1 == 1
        && fits(x)
        && fits(y)
        && (shared_banks && both_move || ![(0, 4), (1, 4), (2, 2)].into_iter().any(conflicts))
        && one_literal
        && {
            x.operands()
                .chain(y.operands())
                .for_each(|operand| scalars.add(operand));
            scalars.count <= 2
        }
}
