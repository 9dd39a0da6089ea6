//! What the atomic operations compute, in any kind of memory.

use crate::float::{max, min};

#[derive(Clone, Copy)]
pub struct Atomic {
    /// The new value from the old one, the data and the second data. 32-bit values are widened.
    function: fn(u64, u64, u64) -> u64,
    number: Number,
    /// Whether the new value is independent of the old one.
    pub overwrites: bool,
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Unsigned,
    Signed,
    Float,
}

impl Atomic {
    /// `operation` and `kind` are as in the opcode's name: `min` and `i`, say.
    #[rustfmt::skip]
    pub fn find(operation: &str, kind: char, bytes: usize) -> Option<Self> {
        use f64 as F;
        let number = match kind { 'f' => Number::Float, 'i' => Number::Signed, _ => Number::Unsigned };
        let function: fn(u64, u64, u64) -> u64 = match (operation, number) {
            ("add", Number::Float) => |old, a, _| (F::from_bits(old) + F::from_bits(a)).to_bits(),
            ("min", Number::Float) => |old, a, _| min(F::from_bits(old), F::from_bits(a)).to_bits(),
            ("max", Number::Float) => |old, a, _| max(F::from_bits(old), F::from_bits(a)).to_bits(),
            ("cmpswap" | "cmpstore", Number::Float) => |old, new, expected| if F::from_bits(old) == F::from_bits(expected) { new } else { old },
            ("min", Number::Signed) => |old, a, _| (old as i64).min(a as i64) as u64,
            ("max", Number::Signed) => |old, a, _| (old as i64).max(a as i64) as u64,
            ("min", _) => |old, a, _| old.min(a),
            ("max", _) => |old, a, _| old.max(a),
            ("swap" | "storexchg", _) => |_, a, _| a,
            ("cmpswap" | "cmpstore", _) => |old, new, expected| if old == expected { new } else { old },
            ("add", _) => |old, a, _| old.wrapping_add(a),
            ("sub", _) => |old, a, _| old.wrapping_sub(a),
            ("rsub", _) => |old, a, _| a.wrapping_sub(old),
            ("csub", _) => |old, a, _| old.saturating_sub(a),
            ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
            ("dec", _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
            ("and", _) => |old, a, _| old & a,
            ("or", _) => |old, a, _| old | a,
            ("xor", _) => |old, a, _| old ^ a,
            ("mskor", _) => |old, clear, set| old & !clear | set,
            ("ordered", _) => ordered_add,
            _ => return None,
        };
        Some(Self { function, number, overwrites: matches!(operation, "swap" | "storexchg"), bytes })
    }

    /// Updates `bytes`, and returns what they held. `data` is the words of both data operands.
    pub fn apply(&self, bytes: &mut [u8], data: [u32; 4]) -> [u32; 2] {
        let mut old = [0; 8];
        old[..self.bytes].copy_from_slice(bytes);
        let old = u64::from_le_bytes(old);
        let new = if self.bytes == 8 {
            let [a, b] = [0, 2].map(|low| u64::from(data[low + 1]) << 32 | u64::from(data[low]));
            (self.function)(old, a, b)
        } else {
            let [old, a, b] = [old as u32, data[0], data[1]].map(|bits| match self.number {
                Number::Unsigned => bits.into(),
                Number::Signed => bits as i32 as u64,
                Number::Float => f64::from(f32::from_bits(bits)).to_bits(),
            });
            let new = (self.function)(old, a, b);
            if self.number == Number::Float {
                (f64::from_bits(new) as f32).to_bits().into()
            } else {
                new
            }
        };
        bytes.copy_from_slice(&new.to_le_bytes()[..self.bytes]);
        [old as u32, (old >> 32) as u32]
    }
}

/// The low words are turns. If it is the wave's turn, it adds the high words and passes the turn on.
fn ordered_add(old: u64, data: u64, _: u64) -> u64 {
    const TURNS: u64 = 1 << 12;
    let turn = u64::from(old as u32);
    match turn == u64::from(data as u32) {
        true => ((old >> 32) + (data >> 32)) << 32 | ((turn + 1) % TURNS),
        false => old,
    }
}
