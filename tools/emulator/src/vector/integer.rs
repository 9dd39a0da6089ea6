//! What each integer and bitwise vector opcode computes.

use super::kernel::{Exact, Kernel, Lane, exact, kernel};
use crate::bits::{field, signed_field};

#[rustfmt::skip]
pub fn find(name: &str) -> Option<Kernel> {
    Some(match name {
        "mov_b32" => kernel(|a: u32| a),
        "mov_b16" => kernel(|a: u16| a),
        "cndmask_b32" => kernel(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "cndmask_b16" => kernel(|a: u16, b: u16, second: bool| if second { b } else { a }),

        "not_b32" => kernel(|a: u32| !a),
        "not_b16" => kernel(|a: u16| !a),
        "and_b32" => kernel(|a: u32, b: u32| a & b),
        "and_b16" => kernel(|a: u16, b: u16| a & b),
        "or_b32" => kernel(|a: u32, b: u32| a | b),
        "or_b16" => kernel(|a: u16, b: u16| a | b),
        "xor_b32" => kernel(|a: u32, b: u32| a ^ b),
        "xor_b16" => kernel(|a: u16, b: u16| a ^ b),
        "xnor_b32" => kernel(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => kernel(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => kernel(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => kernel(|a: u32, b: u32, c: u32| a & b | c),
        "bfi_b32" => kernel(|mask: u32, a: u32, b: u32| mask & a | !mask & b),

        "lshlrev_b16" => kernel(|n: u16, a: u16| a.wrapping_shl(n.into())),
        "lshrrev_b16" => kernel(|n: u16, a: u16| a.wrapping_shr(n.into())),
        "ashrrev_i16" => kernel(|n: u16, a: i16| a.wrapping_shr(n.into())),
        "lshlrev_b32" => kernel(|n: u32, a: u32| a.wrapping_shl(n)),
        "lshrrev_b32" => kernel(|n: u32, a: u32| a.wrapping_shr(n)),
        "ashrrev_i32" => kernel(|n: u32, a: i32| a.wrapping_shr(n)),
        "lshlrev_b64" => kernel(|n: u32, a: u64| a.wrapping_shl(n)),
        "lshrrev_b64" => kernel(|n: u32, a: u64| a.wrapping_shr(n)),
        "ashrrev_i64" => kernel(|n: u32, a: i64| a.wrapping_shr(n)),
        "lshl_b64" => kernel(|a: u64, n: u32| a.wrapping_shl(n)),
        "lshr_b64" => kernel(|a: u64, n: u32| a.wrapping_shr(n)),
        "ashr_i64" => kernel(|a: i64, n: u32| a.wrapping_shr(n)),
        "lshl_or_b32" => kernel(|a: u32, n: u32, c: u32| a.wrapping_shl(n) | c),
        "lshl_add_u32" => kernel(|a: u32, n: u32, c: u32| a.wrapping_shl(n).wrapping_add(c)),
        "add_lshl_u32" => kernel(|a: u32, b: u32, n: u32| a.wrapping_add(b).wrapping_shl(n)),
        "alignbit_b32" => kernel(|high: u32, low: u32, n: u32| (join(high, low) >> (n % 32)) as u32),
        "alignbyte_b32" => kernel(|high: u32, low: u32, n: u32| (join(high, low) >> (n % 4 * 8)) as u32),
        "perm_b32" => kernel(permute),

        "bfe_u32" => kernel(|a: u32, first: u32, width: u32| field(a, first % 32, width % 32)),
        "bfe_i32" => kernel(|a: i32, first: u32, width: u32| signed_field(a.wrapping_shr(first) as u32, 0, width % 32)),
        "bfm_b32" => kernel(|width: u32, first: u32| (1u32.wrapping_shl(width) - 1).wrapping_shl(first)),
        "bfrev_b32" => kernel(u32::reverse_bits),
        "bcnt_u32_b32" => kernel(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "clz_i32_u32" => kernel(|a: u32| if a == 0 { u32::MAX } else { a.leading_zeros() }),
        "ctz_i32_b32" => kernel(|a: u32| if a == 0 { u32::MAX } else { a.trailing_zeros() }),
        "cls_i32" => kernel(|a: i32| if a == a >> 31 { u32::MAX } else { (a ^ a >> 31).leading_zeros() }),
        "mbcnt_lo_u32_b32" => kernel(|a: u32, b: u32, lane: Lane| count_below(join(0, a), lane).wrapping_add(b)),
        "mbcnt_hi_u32_b32" => kernel(|a: u32, b: u32, lane: Lane| count_below(join(a, 0), lane).wrapping_add(b)),

        "add_nc_u16" => kernel(|a: u16, b: u16| exact::<u16>(long(a) + long(b))),
        "add_nc_i16" => kernel(|a: i16, b: i16| exact::<i16>(long(a) + long(b))),
        "add_nc_u32" => kernel(|a: u32, b: u32| exact::<u32>(long(a) + long(b))),
        "add_nc_i32" => kernel(|a: i32, b: i32| exact::<i32>(long(a) + long(b))),
        "sub_nc_u16" => kernel(|a: u16, b: u16| exact::<u16>(long(a) - long(b))),
        "sub_nc_i16" => kernel(|a: i16, b: i16| exact::<i16>(long(a) - long(b))),
        "sub_nc_u32" => kernel(|a: u32, b: u32| exact::<u32>(long(a) - long(b))),
        "sub_nc_i32" => kernel(|a: i32, b: i32| exact::<i32>(long(a) - long(b))),
        "subrev_u16" => kernel(|a: u16, b: u16| exact::<u16>(long(b) - long(a))),
        "subrev_nc_u32" => kernel(|a: u32, b: u32| exact::<u32>(long(b) - long(a))),
        "add_co_u32" => kernel(|a: u32, b: u32| carry(long(a) + long(b))),
        "sub_co_u32" => kernel(|a: u32, b: u32| carry(long(a) - long(b))),
        "subrev_co_u32" => kernel(|a: u32, b: u32| carry(long(b) - long(a))),
        "add_co_ci_u32" => kernel(|a: u32, b: u32, c: bool| carry(long(a) + long(b) + long(c))),
        "sub_co_ci_u32" => kernel(|a: u32, b: u32, c: bool| carry(long(a) - long(b) - long(c))),
        "subrev_co_ci_u32" => kernel(|a: u32, b: u32, c: bool| carry(long(b) - long(a) - long(c))),
        "add3_u32" => kernel(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => kernel(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),

        "mul_lo_u16" => kernel(|a: u16, b: u16| exact::<u16>(long(a) * long(b))),
        "mul_lo_u32" => kernel(u32::wrapping_mul),
        "mul_hi_u32" => kernel(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => kernel(|a: i32, b: i32| ((long(a) * long(b)) >> 32) as i32),
        "mul_u32_u24" => kernel(|a: u32, b: u32| exact::<u32>(u24(a) * u24(b))),
        "mul_i32_i24" => kernel(|a: u32, b: u32| exact::<i32>(i24(a) * i24(b))),
        "mul_hi_u32_u24" => kernel(|a: u32, b: u32| ((u24(a) * u24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => kernel(|a: u32, b: u32| ((i24(a) * i24(b)) >> 32) as i32),
        "mad_u16" => kernel(|a: u16, b: u16, c: u16| exact::<u16>(long(a) * long(b) + long(c))),
        "mad_i16" => kernel(|a: i16, b: i16, c: i16| exact::<i16>(long(a) * long(b) + long(c))),
        "mad_u32_u16" => kernel(|a: u16, b: u16, c: u32| exact::<u32>(long(a) * long(b) + long(c))),
        "mad_i32_i16" => kernel(|a: i16, b: i16, c: i32| exact::<i32>(long(a) * long(b) + long(c))),
        "mad_u32_u24" => kernel(|a: u32, b: u32, c: u32| exact::<u32>(u24(a) * u24(b) + long(c))),
        "mad_i32_i24" => kernel(|a: u32, b: u32, c: i32| exact::<i32>(i24(a) * i24(b) + long(c))),
        "mad_u64_u32" => kernel(|a: u32, b: u32, c: u64| wide_carry::<u64>(i128::from(a) * i128::from(b) + i128::from(c))),
        "mad_i64_i32" => kernel(|a: i32, b: i32, c: i64| wide_carry::<i64>(i128::from(a) * i128::from(b) + i128::from(c))),

        "sad_u32" => kernel(|a: u32, b: u32, c: u32| exact::<u32>(long(a.abs_diff(b)) + long(c))),
        "sad_u16" => kernel(|a: u32, b: u32, c: u32| exact::<u32>(sum(16, a, b, distance) + long(c))),
        "sad_u8" => kernel(|a: u32, b: u32, c: u32| exact::<u32>(sum(8, a, b, distance) + long(c))),
        "sad_hi_u8" => kernel(|a: u32, b: u32, c: u32| exact::<u32>((sum(8, a, b, distance) << 16) + long(c))),
        "msad_u8" => kernel(|a: u32, b: u32, c: u32| exact::<u32>(sum(8, a, b, |a, b| distance(a, b) * long(b != 0)) + long(c))),
        "lerp_u8" => kernel(|a: u32, b: u32, c: u32| bytes(|at| (field(a, at, 8) + field(b, at, 8) + field(c, at, 1)) >> 1)),

        "cvt_u32_u16" => kernel(|a: u16| u32::from(a)),
        "cvt_i32_i16" => kernel(|a: i16| i32::from(a)),
        "cvt_pk_u16_u32" => kernel(|a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        "cvt_pk_i16_i32" => kernel(|a: i32, b: i32| pack(a.clamp(-0x8000, 0x7fff) as u16, b.clamp(-0x8000, 0x7fff) as u16)),
        "sat_pk_u8_i16" => kernel(|a: i32| (a as i16).clamp(0, 255) | ((a >> 16) as i16).clamp(0, 255) << 8),

        _ => return name.rsplit_once('_').and_then(|(operation, suffix)| match suffix {
            "u16" => ordering::<u16>(operation),
            "i16" => ordering::<i16>(operation),
            "u32" => ordering::<u32>(operation),
            "i32" => ordering::<i32>(operation),
            _ => None,
        }),
    })
}

fn ordering<T>(operation: &str) -> Option<Kernel>
where
    T: super::kernel::Input + super::kernel::Output + Ord + Copy,
{
    Some(match operation {
        "min" => kernel(|a: T, b: T| a.min(b)),
        "max" => kernel(|a: T, b: T| a.max(b)),
        "min3" => kernel(|a: T, b: T, c: T| a.min(b).min(c)),
        "max3" => kernel(|a: T, b: T, c: T| a.max(b).max(c)),
        "med3" => kernel(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))),
        "minmax" => kernel(|a: T, b: T, c: T| a.min(b).max(c)),
        "maxmin" => kernel(|a: T, b: T, c: T| a.max(b).min(c)),
        _ => return None,
    })
}

/// The sum of products of `width`-bit fields, plus the third source.
pub fn dot(width: u32, signed: [bool; 2], signed_sum: bool) -> Kernel {
    let products = move |a, b| {
        let value = |bits, signed| {
            if signed {
                long(signed_field(bits, 0, width))
            } else {
                long(bits)
            }
        };
        sum(width, a, b, |a, b| {
            value(a, signed[0]) * value(b, signed[1])
        })
    };
    if signed_sum {
        kernel(move |a: u32, b: u32, c: i32| exact::<i32>(products(a, b) + long(c)))
    } else {
        kernel(move |a: u32, b: u32, c: u32| exact::<u32>(products(a, b) + long(c)))
    }
}

pub fn pack(low: u16, high: u16) -> u32 {
    u32::from(high) << 16 | u32::from(low)
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn long(value: impl Into<i64>) -> i64 {
    value.into()
}

fn u24(bits: u32) -> i64 {
    field(bits, 0, 24).into()
}

fn i24(bits: u32) -> i64 {
    signed_field(bits, 0, 24).into()
}

fn carry(value: i64) -> (Exact<u32>, bool) {
    (exact(value), value >> 32 != 0)
}

fn wide_carry<T>(value: i128) -> (Exact<T>, bool) {
    (exact(value), value >> 64 & 1 != 0)
}

fn count_below(mask: u64, lane: Lane) -> u32 {
    (mask & ((1 << lane.0) - 1)).count_ones()
}

fn distance(a: u32, b: u32) -> i64 {
    a.abs_diff(b).into()
}

fn sum(width: u32, a: u32, b: u32, term: impl Fn(u32, u32) -> i64) -> i64 {
    (0..32 / width)
        .map(|i| term(field(a, i * width, width), field(b, i * width, width)))
        .sum()
}

/// A word made of `byte(position of its first bit)`.
fn bytes(byte: impl Fn(u32) -> u32) -> u32 {
    u32::from_le_bytes([0, 8, 16, 24].map(|at| byte(at) as u8))
}

fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let data = join(high, low);
    bytes(|at| match field(selectors, at, 8) {
        byte @ 0..=7 => (data >> (8 * byte)) as u32,
        sign @ 8..=11 => (data >> (16 * (sign - 8) + 15) & 1) as u32 * 0xff,
        12 => 0,
        _ => 0xff,
    })
}
