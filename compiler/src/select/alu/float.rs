//! Float arithmetic, and the modifiers that do some of it for nothing.

use raddle_isa::Opcode::{self, *};
use raddle_isa::{self as isa, Generation, Omod, Valu};

use super::integer::CLAMPED;
use crate::ir::{Alu, Flags, Type, Value};
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::{Place, Source, emit};
use crate::select::values::halves;

/// `v_cmp_class` bits for all but zeros, infinities and NaNs.
const FINITE_AND_NOT_ZERO: u32 = 0b01_1001_1000;

/// The opcode of an operation that is one instruction at this width.
#[inline]
pub(in crate::select) fn float_opcode(alu: Alu, bits: u8) -> Option<Opcode> {
    let opcodes: &[Opcode] = match alu {
        Alu::FAdd => &[VAddF32, VAddF16, VAddF64],
        Alu::FSub => &[VSubF32, VSubF16],
        Alu::FMul => &[VMulF32, VMulF16, VMulF64],
        Alu::FMulLegacy => &[VMulDx9ZeroF32],
        Alu::FFma => &[VFmaF32, VFmaF16, VFmaF64],
        Alu::FFmaLegacy => &[VFmaDx9ZeroF32],
        Alu::FMin => &[VMinF32, VMinF16, VMinF64],
        Alu::FMax => &[VMaxF32, VMaxF16, VMaxF64],
        Alu::FRcp => &[VRcpF32, VRcpF16],
        Alu::FRsq => &[VRsqF32, VRsqF16],
        Alu::FSqrt => &[VSqrtF32, VSqrtF16],
        Alu::FExp2 => &[VExpF32, VExpF16],
        Alu::FLog2 => &[VLogF32, VLogF16],
        Alu::FSinTurns => &[VSinF32, VSinF16],
        Alu::FCosTurns => &[VCosF32, VCosF16],
        Alu::FFloor => &[VFloorF32, VFloorF16, VFloorF64],
        Alu::FCeil => &[VCeilF32, VCeilF16, VCeilF64],
        Alu::FTrunc => &[VTruncF32, VTruncF16, VTruncF64],
        Alu::FRoundEven => &[VRndneF32, VRndneF16, VRndneF64],
        Alu::FFract => &[VFractF32, VFractF16, VFractF64],
        Alu::FLdexp => &[VLdexpF32, VLdexpF16, VLdexpF64],
        Alu::FFrexpMantissa => &[VFrexpMantF32, VFrexpMantF16, VFrexpMantF64],
        Alu::FFrexpExponent => &[VFrexpExpI32F32, VFrexpExpI16F16, VFrexpExpI32F64],
        Alu::CubeFace => &[VCubeidF32],
        Alu::CubeS => &[VCubescF32],
        Alu::CubeT => &[VCubetcF32],
        Alu::CubeMajor => &[VCubemaF32],
        _ => &[],
    };
    let column = match bits {
        32 => 0,
        16 => 1,
        _ => 2,
    };
    opcodes.get(column).copied()
}

impl Selector<'_> {
    /// What is under the negations and absolute values around `value`, then `neg` and `abs`.
    #[inline(always)]
    pub(in crate::select) fn without_signs(&self, mut value: Value) -> (Value, bool, bool) {
        let (mut neg, mut abs) = (false, false);
        loop {
            match self.function[value].alu() {
                Some((Alu::FNeg, [inner, ..])) => (value, neg) = (inner, neg ^ !abs),
                Some((Alu::FAbs, [inner, ..])) => (value, abs) = (inner, true),
                _ => return (value, neg, abs),
            }
        }
    }

    /// `value` as an operand that takes `neg` and `abs`.
    #[inline]
    pub(in crate::select) fn float(&self, value: Value) -> Source {
        let (value, neg, abs) = self.without_signs(value);
        Source {
            neg,
            abs,
            ..value.into()
        }
    }

    #[inline]
    pub(super) fn select_float(
        &mut self,
        value: Value,
        alu: Alu,
        arguments @ [a, b, _]: [Value; 3],
    ) {
        let ty = self.function[a].ty;
        let special = match alu {
            Alu::FNeg | Alu::FAbs => return self.change_sign(value, alu, a),
            Alu::FMin | Alu::FMax => self.fuse_extremes(alu, a, b),
            Alu::FMul => self
                .scale_result(value, a, b)
                .or_else(|| self.mixed_precision(alu, arguments)),
            Alu::FAdd | Alu::FSub | Alu::FFma | Alu::FFmaLegacy
                if self.is_gcn()
                    && let Some(result) = self.unfused(value, alu, arguments) =>
            {
                Some(result)
            }
            Alu::FAdd | Alu::FSub | Alu::FFma => self.mixed_precision(alu, arguments),
            // Before GFX9 these take at most 256 turns.
            Alu::FSinTurns | Alu::FCosTurns if self.generation < Generation::Gfx9 => {
                let opcodes = float_opcode(Alu::FFract, ty.bits).zip(float_opcode(alu, ty.bits));
                opcodes.map(|(fract, circular)| {
                    emit!(self, circular, emit!(self, fract, self.float(a)))
                })
            }
            Alu::FFmaLegacy if !VFmaDx9ZeroF32.exists_on(self.generation) => {
                let product = emit!(self, VMulDx9ZeroF32, self.float(a), self.float(b));
                Some(emit!(self, VAddF32, product, self.float(arguments[2])))
            }
            Alu::FSaturate => Some(self.saturate(value, a)),
            Alu::FCanonicalize => Some(self.canonical(self.float(a), ty, Valu::default())),
            Alu::FRcp | Alu::FRsq | Alu::FSqrt | Alu::FLog2 => self.careful_transcendental(alu, a),
            Alu::FLdexp if ty == Type::B16 => {
                let exponent = emit!(self, VMed3I32, b, -64i32 as u32, 64);
                Some(emit!(self, VLdexpF16, self.float(a), exponent))
            }
            Alu::FFrexpExponent if ty == Type::B16 => {
                let exponent = emit!(self, VFrexpExpI16F16, self.float(a));
                Some(self.field(exponent, 0, 16, true))
            }
            _ => None,
        };
        let result = match (special, float_opcode(alu, ty.bits)) {
            (Some(result), _) => result,
            (_, Some(opcode))
                if self.analysis.moves_lanes
                    && let Some(result) = self.fuse_lane_move(opcode, arguments) =>
            {
                result
            }
            (_, Some(opcode)) if alu == Alu::FLdexp => emit!(self, opcode, self.float(a), b),
            (_, Some(opcode))
                if ty == Type::B32
                    && let Some(result) = self.plain_float(opcode, arguments) =>
            {
                return self.define_word(value, result);
            }
            (_, Some(opcode)) => {
                let sources = arguments.map(|each| self.float(each));
                self.alu(opcode, &sources[..opcode.operands().len()])
            }
            _ if alu == Alu::FSub => emit!(self, VAddF64, self.float(a), self.float(b).negated()),
            _ => return self.unsupported(),
        };
        let flushes = || self.function.info.float_controls.of(ty).flush_denormals;
        if self.generation < Generation::Gfx9 && matches!(alu, Alu::FMin | Alu::FMax) && flushes() {
            let flushed = self.canonical(result.into(), ty, Valu::default());
            return self.define(value, flushed);
        }
        self.define(value, result);
    }

    /// An operation that only applies the float mode. Before GFX9 a maximum ignores that.
    fn canonical(&mut self, float: Source, ty: Type, valu: Valu) -> Operand {
        let (alu, other) = match self.generation < Generation::Gfx9 {
            true => (Alu::FMul, Place::Constant(ty.float_bits(1.0)).into()),
            false => (Alu::FMax, float),
        };
        let opcode = float_opcode(alu, ty.bits).unwrap_or(VMaxF32);
        self.alu_with(opcode, &[other, float], valu)
    }

    /// For the users that take no modifiers.
    fn change_sign(&mut self, value: Value, alu: Alu, argument: Value) {
        let ty = self.function[value].ty;
        let top = usize::from(ty.bits / 64);
        let sign = (ty.sign_bit() >> (32 * top)) as u32;
        let mut words = [self.word(argument, 0), self.word(argument, top)];
        words[top] = match alu {
            Alu::FNeg => self.word_op_with(Alu::Xor, words[top], sign),
            _ => self.word_op_with(Alu::And, words[top], sign - 1),
        };
        self.define_words(value, &words[..=top]);
    }

    /// Changes the modifiers of the instruction that makes `inner`, so that it makes `value`.
    fn modify_result(
        &mut self,
        value: Value,
        inner: Value,
        needs: isa::Flags,
        change: impl Fn(Valu) -> Option<Valu>,
    ) -> Option<Operand> {
        let (position, opcode) = self.sole_producer(inner)?;
        let result_type = *opcode.definitions().first()?;
        if self.is_gcn() && !self.can_grow(position) {
            return None;
        }
        let instruction = &mut self.program.instructions[position];
        let is_whole = result_type.is_float()
            && result_type != isa::Type::F16x2
            && self.function[inner].ty.bits <= 32;
        if !is_whole || !opcode.has(needs) || instruction.modifiers.valu().swizzle.is_dpp() {
            return None;
        }
        instruction.modifiers = change(instruction.modifiers.valu())?.into();
        instruction.origin = value.0;
        Some(self.word(inner, 0))
    }

    fn saturate(&mut self, value: Value, argument: Value) -> Operand {
        let clamp = |valu| {
            Some(Valu {
                clamp: true,
                ..valu
            })
        };
        self.modify_result(value, argument, isa::Flags::CLAMP, clamp)
            .unwrap_or_else(|| {
                self.canonical(self.float(argument), self.function[value].ty, CLAMPED)
            })
    }

    /// The output modifier works only while denormals are flushed, and loses the sign of zero.
    fn scale_result(&mut self, value: Value, inner: Value, factor: Value) -> Option<Operand> {
        let omod = match f32::from_bits(self.function.constant(factor)? as u32) {
            2.0 => Omod::Times2,
            4.0 => Omod::Times4,
            0.5 => Omod::Half,
            _ => return None,
        };
        let instruction = &self.function[value];
        if instruction.ty != Type::B32
            || instruction
                .flags
                .intersects(Flags::KEEP_SIGNED_ZERO | Flags::EXACT)
            || self.function.info.float_controls.single.keep_denormals
        {
            return None;
        }
        let scale =
            |valu: Valu| (!valu.clamp && valu.omod == Omod::None).then_some(Valu { omod, ..valu });
        self.modify_result(value, inner, isa::Flags::OMOD, scale)
    }

    /// The hardware's estimates have single precision at best, and treat 32-bit denormals as zero.
    fn careful_transcendental(&mut self, alu: Alu, argument: Value) -> Option<Operand> {
        let x = self.float(argument);
        match self.function[argument].ty.bits {
            64 if alu == Alu::FRcp => Some(self.double_reciprocal(x)),
            64 if alu != Alu::FLog2 => Some(self.double_root(alu, x)),
            32 if self.function.info.float_controls.single.keep_denormals => {
                self.scaled_transcendental(alu, x)
            }
            _ => None,
        }
    }

    fn scaled_transcendental(&mut self, alu: Alu, x: Source) -> Option<Operand> {
        const SCALE: i32 = 24;
        let is_denormal = emit!(self, VCmpLtF32, x.absolute(), f32::MIN_POSITIVE.to_bits());
        let if_denormal =
            |selector: &mut Self, bits: u32| emit!(selector, VCndmaskB32, 0, bits, is_denormal);
        let scaled = emit!(self, VLdexpF32, x, if_denormal(self, SCALE as u32));
        let result = emit!(self, float_opcode(alu, 32)?, scaled);
        let exponent = match alu {
            Alu::FLog2 => {
                return Some(emit!(
                    self,
                    VSubF32,
                    result,
                    if_denormal(self, (SCALE as f32).to_bits())
                ));
            }
            Alu::FRcp => SCALE,
            Alu::FRsq => SCALE / 2,
            _ => -SCALE / 2,
        };
        Some(emit!(
            self,
            VLdexpF32,
            result,
            if_denormal(self, exponent as u32)
        ))
    }

    /// Two Newton steps.
    fn double_reciprocal(&mut self, x: Source) -> Operand {
        let estimate = emit!(self, VRcpF64, x);
        let mut refined = estimate;
        for _ in 0..2 {
            let error = emit!(self, VFmaF64, x.negated(), refined, 1.0);
            refined = emit!(self, VFmaF64, refined, error, refined);
        }
        self.refined_if_ordinary(estimate, refined, estimate)
    }

    /// Refining an estimate that is zero or infinite gives NaN.
    fn refined_if_ordinary(
        &mut self,
        estimate: Operand,
        refined: Operand,
        unrefined: Operand,
    ) -> Operand {
        let is_ordinary = emit!(self, VCmpClassF64, estimate, FINITE_AND_NOT_ZERO);
        let words = self.choose_pair(is_ordinary, halves(refined), halves(unrefined));
        self.pair(words, isa::Type::F64)
    }

    /// Goldschmidt's iteration refines the root and half its reciprocal together.
    fn double_root(&mut self, alu: Alu, x: Source) -> Operand {
        let estimate = emit!(self, VRsqF64, x);
        let mut root = emit!(self, VMulF64, x, estimate);
        let mut half = emit!(self, VMulF64, estimate, 0.5);
        for _ in 0..2 {
            let error = emit!(self, VFmaF64, Source::from(half).negated(), root, 0.5);
            root = emit!(self, VFmaF64, root, error, root);
            half = emit!(self, VFmaF64, half, error, half);
        }
        let (refined, unrefined) = if alu == Alu::FSqrt {
            let residue = emit!(self, VFmaF64, Source::from(root).negated(), root, x);
            (
                emit!(self, VFmaF64, residue, half, root),
                emit!(self, VSqrtF64, x),
            )
        } else {
            (emit!(self, VAddF64, half, half), estimate)
        };
        self.refined_if_ordinary(estimate, refined, unrefined)
    }
}
