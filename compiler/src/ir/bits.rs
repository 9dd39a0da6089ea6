//! What can be told about an integer from the few instructions that make it.

use spirv::BuiltIn;

use super::vulkan::Slot;
use super::{Alu, Function, Op, SubgroupOp, Type, Value, VulkanOp};

/// How many instructions deep a question looks.
const REACH: u32 = 5;
const MOST_LANES: u64 = 64;

/// Unsigned bounds, and how many low bits are zero.
#[derive(Clone, Copy)]
pub struct Known {
    pub least: u64,
    pub most: u64,
    zeros: u32,
}

impl Known {
    #[inline]
    pub fn exactly(bits: u64) -> Known {
        Known {
            least: bits,
            most: bits,
            zeros: bits.trailing_zeros(),
        }
    }

    #[inline]
    fn at_most(most: u64) -> Known {
        Known {
            least: 0,
            most,
            zeros: 0,
        }
    }

    pub fn constant(self) -> Option<u64> {
        (self.least == self.most).then_some(self.most)
    }

    fn possible(self) -> u64 {
        let up_to_highest = u64::MAX.checked_shr(self.most.leading_zeros());
        up_to_highest.unwrap_or(0) & u64::MAX.checked_shl(self.zeros).unwrap_or(0)
    }

    /// The result of comparing two integers of type `ty`, if their bounds settle it.
    pub fn compare(self, alu: Alu, ty: Type, other: Known) -> Option<bool> {
        let is_negative = |known: Known| match known.least >= ty.sign_bit() {
            true => Some(true),
            false => (known.most < ty.sign_bit()).then_some(false),
        };
        let (is_below, is_above) = (self.most < other.least, self.least > other.most);
        let is_less = match alu {
            Alu::IEq | Alu::INe => return (is_below || is_above).then_some(alu == Alu::INe),
            Alu::SLt | Alu::SGe if is_negative(self)? != is_negative(other)? => is_negative(self)?,
            _ if is_below || self.least >= other.most => is_below,
            _ => return None,
        };
        Some(is_less == matches!(alu, Alu::ULt | Alu::SLt))
    }
}

impl Function {
    #[inline]
    pub fn known(&self, value: Value) -> Known {
        self.known_within(value, REACH)
    }

    /// An unsigned number that `value` never exceeds.
    pub fn upper_bound(&self, value: Value) -> u64 {
        self.known(value).most
    }

    /// The bits of `value` that may be set.
    pub fn possible_bits(&self, value: Value) -> u64 {
        self.known(value).possible()
    }

    fn known_within(&self, value: Value, reach: u32) -> Known {
        let instruction = &self[value];
        if let Some(bits) = instruction.constant() {
            return Known::exactly(bits);
        }
        let anything = Known::at_most(instruction.ty.mask());
        match instruction.op {
            Op::Alu(_) if reach > 0 => {
                let of = |argument| Some(self.known_within(argument, reach - 1));
                self.known_from(value, of).unwrap_or(anything)
            }
            Op::Subgroup(SubgroupOp::CountBelow) => Known::at_most(MOST_LANES - 1),
            Op::Vulkan(VulkanOp::LoadInput { slot, .. }) => {
                self.built_in_bound(slot).map_or(anything, Known::at_most)
            }
            _ => anything,
        }
    }

    /// What follows for an arithmetic instruction from what is known `of` its arguments.
    #[inline]
    pub fn known_from(&self, value: Value, of: impl Fn(Value) -> Option<Known>) -> Option<Known> {
        let (ty, (alu, [a, b, c])) = (self[value].ty, self[value].alu()?);
        let count = || Some(self.constant(b)? as u32 % u32::from(ty.bits));
        let rising =
            |a: Known, b: Known, bound: fn(u64, u64) -> u64, zeros: fn(u32, u32) -> u32| Known {
                least: bound(a.least, b.least),
                most: bound(a.most, b.most),
                zeros: zeros(a.zeros, b.zeros),
            };
        let product = |a, b| rising(a, b, u64::saturating_mul, |a, b| a + b);
        let known = match alu {
            Alu::And => Known {
                least: 0,
                ..rising(of(a)?, of(b)?, u64::min, u32::max)
            },
            Alu::Or | Alu::Xor => {
                let (a, b) = (of(a)?, of(b)?);
                Known {
                    zeros: a.zeros.min(b.zeros),
                    ..Known::at_most(a.possible() | b.possible())
                }
            }
            Alu::IAdd => rising(of(a)?, of(b)?, u64::saturating_add, u32::min),
            Alu::IMul => product(of(a)?, of(b)?),
            Alu::UMul24 => Known {
                least: 0,
                ..product(of(a)?, of(b)?)
            },
            Alu::UMin => rising(of(a)?, of(b)?, u64::min, u32::min),
            Alu::UMax => rising(of(a)?, of(b)?, u64::max, u32::min),
            Alu::Select => {
                let (a, b) = (of(b)?, of(c)?);
                Known {
                    least: a.least.min(b.least),
                    ..rising(a, b, u64::max, u32::min)
                }
            }
            Alu::Shl => product(Known::exactly(1 << count()?), of(a)?),
            Alu::UShr => Known::at_most(of(a)?.most >> count().unwrap_or(0)),
            Alu::UMulHigh if ty == Type::B32 => Known::at_most((of(a)?.most * of(b)?.most) >> 32),
            Alu::UBitField => Known::at_most((1 << (self.constant(c)? % 32)) - 1),
            Alu::ZeroExtend | Alu::Truncate => of(a)?,
            Alu::BitCount => Known::at_most(u64::from(self[a].ty.bits)),
            _ => return None,
        };
        // A result that may have wrapped keeps only its low zeros.
        Some(match known.most < ty.mask() {
            true => known,
            false => Known {
                zeros: known.zeros,
                ..Known::at_most(ty.mask())
            },
        })
    }

    fn built_in_bound(&self, slot: Slot) -> Option<u64> {
        let Slot::BuiltIn { name, component } = slot else {
            return None;
        };
        let size = self.info.workgroup_size.map(u64::from);
        let lanes = || size.into_iter().try_fold(1, u64::checked_mul);
        match name {
            BuiltIn::LocalInvocationId => size.get(usize::from(component))?.checked_sub(1),
            BuiltIn::LocalInvocationIndex => lanes()?.checked_sub(1),
            BuiltIn::SubgroupLocalInvocationId => Some(MOST_LANES - 1),
            BuiltIn::SubgroupSize => Some(MOST_LANES),
            _ => None,
        }
    }
}
