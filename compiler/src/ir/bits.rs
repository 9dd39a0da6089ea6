//! What can be told about an integer from the few instructions that make it.

use spirv::BuiltIn;

use super::vulkan::Slot;
use super::{Alu, Function, Op, SubgroupOp, Type, Value, VulkanOp};

/// How many instructions deep a question looks.
const REACH: u32 = 5;
const MOST_LANES: u64 = 64;

/// An unsigned bound, and how many low bits are zero.
#[derive(Clone, Copy)]
struct Known {
    most: u64,
    zeros: u32,
}

impl Known {
    fn at_most(most: u64) -> Known {
        Known { most, zeros: 0 }
    }

    fn possible(self) -> u64 {
        let up_to_highest = u64::MAX.checked_shr(self.most.leading_zeros());
        up_to_highest.unwrap_or(0) & u64::MAX.checked_shl(self.zeros).unwrap_or(0)
    }
}

impl Function {
    /// An unsigned number that `value` never exceeds.
    pub fn upper_bound(&self, value: Value) -> u64 {
        self.known(value, REACH).most
    }

    /// The bits of `value` that may be set.
    pub fn possible_bits(&self, value: Value) -> u64 {
        self.known(value, REACH).possible()
    }

    fn known(&self, value: Value, reach: u32) -> Known {
        let instruction = &self[value];
        let anything = Known::at_most(instruction.ty.mask());
        if let Some(bits) = instruction.constant() {
            return Known {
                most: bits,
                zeros: bits.trailing_zeros(),
            };
        }
        match (instruction.alu(), instruction.op) {
            (Some((alu, arguments)), _) if reach > 0 => {
                let known = self.known_alu(alu, instruction.ty, arguments, reach - 1);
                known.map_or(anything, |known| Known {
                    most: known.most.min(anything.most),
                    ..known
                })
            }
            (_, Op::Subgroup(SubgroupOp::CountBelow)) => Known::at_most(MOST_LANES - 1),
            (_, Op::Vulkan(VulkanOp::LoadInput { slot, .. })) => {
                self.built_in_bound(slot).map_or(anything, Known::at_most)
            }
            _ => anything,
        }
    }

    /// A bound above the type's mask means that the result may have wrapped.
    fn known_alu(&self, alu: Alu, ty: Type, [a, b, c]: [Value; 3], reach: u32) -> Option<Known> {
        let of = |value| self.known(value, reach);
        let count = || Some(self.constant(b)? as u32 % u32::from(ty.bits));
        let both = |a, b, most: fn(Known, Known) -> u64, zeros: fn(u32, u32) -> u32| {
            let (a, b) = (of(a), of(b));
            Known {
                most: most(a, b),
                zeros: zeros(a.zeros, b.zeros),
            }
        };
        Some(match alu {
            Alu::And => both(a, b, |a, b| a.most.min(b.most), u32::max),
            Alu::Or | Alu::Xor => both(a, b, |a, b| a.possible() | b.possible(), u32::min),
            Alu::IAdd => both(a, b, |a, b| a.most.saturating_add(b.most), u32::min),
            Alu::IMul | Alu::UMul24 => {
                both(a, b, |a, b| a.most.saturating_mul(b.most), |a, b| a + b)
            }
            Alu::UMin => both(a, b, |a, b| a.most.min(b.most), u32::min),
            Alu::UMax => both(a, b, |a, b| a.most.max(b.most), u32::min),
            Alu::Select => both(b, c, |a, b| a.most.max(b.most), u32::min),
            Alu::Shl => {
                let (count, shifted) = (count()?, of(a));
                Known {
                    most: shifted.most.saturating_mul(1 << count),
                    zeros: shifted.zeros + count,
                }
            }
            Alu::UShr => Known::at_most(of(a).most >> count().unwrap_or(0)),
            Alu::UMulHigh if ty == Type::B32 => Known::at_most((of(a).most * of(b).most) >> 32),
            Alu::UBitField => Known::at_most((1 << (self.constant(c)? % 32)) - 1),
            Alu::ZeroExtend | Alu::Truncate => of(a),
            Alu::BitCount => Known::at_most(u64::from(self[a].ty.bits)),
            _ => return None,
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
