//! Short names for the common operations. Float ones take [`Builder::float_flags`].

use super::Builder;
use crate::ir::{Alu, Flags, Op, Type, Value};

const NONE: Value = Value::NONE;

macro_rules! shorthands {
    ($arity:ident $arguments:tt: $($name:ident = $alu:ident),*) => {
        $(shorthands!(@one $arity $arguments $name $alu);)*
    };
    (@one $arity:ident ($($argument:ident),*) $name:ident $alu:ident) => {
        #[inline]
        pub fn $name(&mut self, $($argument: Value),*) -> Value {
            self.$arity(Alu::$alu, $($argument),*)
        }
    };
}

impl Builder {
    shorthands!(unary (a): not = Not, fneg = FNeg, fabs = FAbs, frcp = FRcp);
    shorthands!(binary (a, b): iadd = IAdd, isub = ISub, imul = IMul, and = And, or = Or, xor = Xor);
    shorthands!(binary (a, b): shl = Shl, ushr = UShr, sshr = SShr);
    shorthands!(binary (a, b): ieq = IEq, ine = INe, ult = ULt, uge = UGe, slt = SLt, sge = SGe);
    shorthands!(binary (a, b): fadd = FAdd, fsub = FSub, fmul = FMul, fmin = FMin, fmax = FMax);
    shorthands!(binary (a, b): feq = FEq, flt = FLt, fge = FGe);
    shorthands!(ternary (a, b, c): ffma = FFma, select = Select);

    pub fn word(&mut self, bits: u32) -> Value {
        self.constant(Type::B32, u64::from(bits))
    }

    pub fn boolean(&mut self, truth: bool) -> Value {
        self.constant(Type::BOOL, u64::from(truth))
    }

    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, ty.float_bits(number))
    }

    #[inline]
    pub fn unary(&mut self, alu: Alu, a: Value) -> Value {
        self.ternary(alu, a, NONE, NONE)
    }

    #[inline]
    pub fn binary(&mut self, alu: Alu, a: Value, b: Value) -> Value {
        self.ternary(alu, a, b, NONE)
    }

    /// `a` and a constant of the width that `alu` wants.
    pub fn with_constant(&mut self, alu: Alu, a: Value, bits: u64) -> Value {
        let ty = match alu {
            Alu::Shl | Alu::UShr | Alu::SShr | Alu::FLdexp => Type::B32,
            _ => self.ty(a),
        };
        let b = self.constant(ty, bits);
        self.binary(alu, a, b)
    }

    /// Any arithmetic whose result type follows from its arguments.
    pub fn ternary(&mut self, alu: Alu, a: Value, b: Value, c: Value) -> Value {
        let ty = match alu {
            Alu::Select => self.ty(b),
            Alu::BitCount | Alu::FindLsb | Alu::UFindMsb | Alu::SFindMsb => Type::B32,
            Alu::FFrexpExponent => Type::B32,
            Alu::High => Type::scalar(self.ty(a).bits / 2),
            Alu::Pack => Type::scalar(self.ty(a).bits.saturating_mul(2)),
            _ if alu.is_comparison() => Type::BOOL,
            _ => self.ty(a),
        };
        self.alu_with(alu, ty, self.flags_for(alu), [a, b, c])
    }

    /// A conversion to `ty`. One between integers or floats of the same width gives `a`.
    pub fn convert(&mut self, alu: Alu, ty: Type, a: Value) -> Value {
        self.alu_with(alu, ty, self.flags_for(alu), [a, NONE, NONE])
    }

    /// Extends or truncates an integer.
    pub fn resize(&mut self, ty: Type, a: Value, signed: bool) -> Value {
        let alu = match (ty.bits < self.ty(a).bits, signed) {
            (true, _) => Alu::Truncate,
            (false, true) => Alu::SignExtend,
            (false, false) => Alu::ZeroExtend,
        };
        self.convert(alu, ty, a)
    }

    /// `count` bits of a 32-bit word, from `offset` up.
    pub fn bit_field(&mut self, word: Value, offset: u32, count: u32) -> Value {
        if offset + count >= 32 {
            return self.with_constant(Alu::UShr, word, u64::from(offset));
        }
        let (offset, count) = (self.word(offset), self.word(count));
        self.ternary(Alu::UBitField, word, offset, count)
    }

    /// A tuple of one is its component.
    pub fn tuple(&mut self, components: &[Value]) -> Value {
        let first = components.first().copied().unwrap_or_default();
        let ty = self.ty(first).times(components.len() as u8);
        self.emit(Op::Tuple, ty, components)
    }

    pub fn extract(&mut self, tuple: Value, component: u8) -> Value {
        self.emit(Op::Extract(component), self.ty(tuple).component(), &[tuple])
    }

    fn flags_for(&self, alu: Alu) -> Flags {
        if alu.heeds_float_flags() {
            self.float_flags
        } else {
            Flags::empty()
        }
    }
}
