//! Values and their types.

use std::fmt;

/// An instruction of a function, and the result that it defines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Value(pub u32);

impl Value {
    /// An optional argument that is left out. Every function starts with it, as a `Nop`.
    pub const NONE: Value = Value(0);

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn is_none(self) -> bool {
        self.0 == Self::NONE.0
    }

    /// `None` for [`Value::NONE`].
    pub fn present(self) -> Option<Value> {
        (!self.is_none()).then_some(self)
    }

    /// The instruction after this one.
    pub const fn next(self) -> Value {
        Value(self.0 + 1)
    }

    /// The instruction before this one.
    pub const fn previous(self) -> Value {
        Value(self.0 - 1)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.present() {
            Some(value) => write!(out, "%{}", value.0),
            None => out.write_str("_"),
        }
    }
}

/// `count` components of `bits` each. A boolean has one bit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Type {
    pub bits: u8,
    pub count: u8,
}

impl Type {
    pub const VOID: Type = Type { bits: 0, count: 0 };
    pub const BOOL: Type = Type::scalar(1);
    pub const B8: Type = Type::scalar(8);
    pub const B16: Type = Type::scalar(16);
    pub const B32: Type = Type::scalar(32);
    pub const B64: Type = Type::scalar(64);
    /// A Vulkan-level resource, which has no bits until lowering makes it a descriptor.
    pub const HANDLE: Type = Type { bits: 0, count: 1 };

    pub const fn scalar(bits: u8) -> Type {
        Type { bits, count: 1 }
    }

    /// A tuple of at most 16 components of this width.
    pub const fn times(self, count: u8) -> Type {
        Type {
            bits: self.bits,
            count,
        }
    }

    pub const fn component(self) -> Type {
        Type::scalar(self.bits)
    }

    pub const fn bytes(self) -> u32 {
        (self.bits as u32).div_ceil(8) * self.count as u32
    }

    /// All the bits of one component.
    pub const fn mask(self) -> u64 {
        match self.bits {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        }
    }

    /// The highest bit of one component.
    pub const fn sign_bit(self) -> u64 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// `bits`, read as a signed integer of this width.
    pub const fn signed(self, bits: u64) -> i64 {
        ((bits & self.mask()) ^ self.sign_bit()).wrapping_sub(self.sign_bit()) as i64
    }

    /// `bits`, read as a float of this width.
    pub fn float(self, bits: u64) -> f64 {
        match self.bits {
            16 => half::f16::from_bits(bits as u16).to_f64(),
            32 => f64::from(f32::from_bits(bits as u32)),
            _ => f64::from_bits(bits),
        }
    }

    /// The float of this width that is nearest to `number`.
    pub fn float_bits(self, number: f64) -> u64 {
        match self.bits {
            16 => u64::from(half::f16::from_f64(number).to_bits()),
            32 => u64::from((number as f32).to_bits()),
            _ => number.to_bits(),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Type::VOID => out.write_str("void"),
            Type::HANDLE => out.write_str("handle"),
            Type::BOOL => out.write_str("bool"),
            Type { bits, count: 1 } => write!(out, "b{bits}"),
            Type { bits, count } => write!(out, "b{bits}x{count}"),
        }
    }
}
