//! What each floating-point vector opcode computes.

use std::f64::consts::TAU;

use super::integer::pack;
use super::kernel::{Half, HalfBits, Input, Kernel, Output, Single, kernel};
use crate::bits::{field, signed_field};
use crate::float::{Mode, flush, frexp, from_half, ldexp, max, min, sum_to_odd, truncate_to_half};
use crate::image::cube::project;

#[rustfmt::skip]
pub fn find(name: &str) -> Option<Kernel> {
    Some(match name {
        "add_f32" => kernel(|a: f32, b: f32, mode: Mode| mode.add(a, b)),
        "sub_f32" => kernel(|a: f32, b: f32, mode: Mode| mode.add(a, -b)),
        "subrev_f32" => kernel(|a: f32, b: f32, mode: Mode| mode.add(b, -a)),
        "mul_f32" => kernel(|a: f32, b: f32, mode: Mode| mode.mul(a, b)),
        "fma_f32" => kernel(|a: f32, b: f32, c: f32, mode: Mode| mode.fma(a, b, c)),
        "mul_dx9_zero_f32" => kernel(|a: f32, b: f32, mode: Mode| if a == 0.0 || b == 0.0 { 0.0 } else { mode.mul(a, b) }),
        "fma_dx9_zero_f32" => kernel(|a: f32, b: f32, c: f32, mode: Mode| if a == 0.0 || b == 0.0 { c } else { mode.fma(a, b, c) }),

        // Up to GFX10, multiply-adds round twice, and flush denormals whatever the mode.
        "mad_f32" => kernel(|a: f32, b: f32, c: f32, mode: Mode| flush(mode.add(flush(mode.mul(flush(a), flush(b))), flush(c)))),
        "mad_legacy_f32" => kernel(|a: f32, b: f32, c: f32, mode: Mode| if flush(a) == 0.0 || flush(b) == 0.0 { flush(c) + 0.0 } else { flush(mode.add(flush(mode.mul(a, b)), flush(c))) }),

        // A double holds every sum and product of halves exactly.
        "add_f16" => kernel(|a: Half, b: Half| Half(a.0 + b.0)),
        "sub_f16" => kernel(|a: Half, b: Half| Half(a.0 - b.0)),
        "subrev_f16" => kernel(|a: Half, b: Half| Half(b.0 - a.0)),
        "mul_f16" => kernel(|a: Half, b: Half| Half(a.0 * b.0)),
        "fma_f16" => kernel(|a: Half, b: Half, c: Half| Half(sum_to_odd(a.0 * b.0, c.0))),
        "mad_f16" => kernel(|a: Half, b: Half, c: Half, mode: Mode| Half(flush_half(flush_half(flush_half(a.0, mode) * flush_half(b.0, mode), mode) + flush_half(c.0, mode), mode))),
        "fma_mix_f16" => kernel(|a: Single, b: Single, c: Single| Half(sum_to_odd(a.0 * b.0, c.0))),

        "add_f64" => kernel(|a: f64, b: f64, mode: Mode| mode.fma_double(a, 1.0, b)),
        "mul_f64" => kernel(|a: f64, b: f64, mode: Mode| mode.fma_double(a, b, -0.0)),
        "fma_f64" => kernel(|a: f64, b: f64, c: f64, mode: Mode| mode.fma_double(a, b, c)),

        "ldexp_f16" => kernel(|a: Half, n: i16| Half(ldexp(a.0, i32::from(n).clamp(-99, 99)))),
        "ldexp_f32" => kernel(|a: Single, n: i32| Single(ldexp(a.0, n.clamp(-400, 400)))),
        "ldexp_f64" => kernel(ldexp),
        "frexp_exp_i16_f16" => kernel(|a: Half| frexp(a.0).1 as i16),
        "frexp_exp_i32_f32" => kernel(|a: Single| frexp(a.0).1),
        "frexp_exp_i32_f64" => kernel(|a: f64| frexp(a).1),

        // These flush denormals whatever the mode.
        "rcp_f32" | "rcp_iflag_f32" => kernel(|a: f32| flush(1.0 / flush(a))),
        "rsq_f32" => kernel(|a: f32| f64::from(flush(a)).sqrt().recip() as f32),
        "sqrt_f32" => kernel(|a: f32| flush(a).sqrt()),
        "exp_f32" => kernel(|a: f32| flush(a.exp2())),
        "log_f32" => kernel(|a: f32| flush(a).log2()),

        // Before GFX9 these give up beyond 256 turns.
        "bounded_sin_f32" => kernel(|a: Single| Single(sine_of_turns(within_256_turns(a.0)))),
        "bounded_cos_f32" => kernel(|a: Single| Single(sine_of_turns(0.25 - within_256_turns(a.0).fract()))),

        "cubeid_f32" => kernel(|x: f32, y: f32, z: f32| project([x, y, z]).face as f32),
        "cubesc_f32" => kernel(|x: f32, y: f32, z: f32| project([x, y, z]).s),
        "cubetc_f32" => kernel(|x: f32, y: f32, z: f32| project([x, y, z]).t),
        "cubema_f32" => kernel(|x: f32, y: f32, z: f32| 2.0 * project([x, y, z]).major),

        "cvt_f16_f32" => kernel(|a: Single| Half(a.0)),
        "cvt_f16_u16" => kernel(|a: u16| Half(a.into())),
        "cvt_f16_i16" => kernel(|a: i16| Half(a.into())),
        "cvt_f32_f16" => kernel(|a: Half| a.0 as f32),
        "cvt_f32_f64" => kernel(|a: f64| Single(a)),
        "cvt_f32_u32" => kernel(|a: u32| Single(a.into())),
        "cvt_f32_i32" => kernel(|a: i32| Single(a.into())),
        "cvt_f32_ubyte0" => byte_to_float(0),
        "cvt_f32_ubyte1" => byte_to_float(1),
        "cvt_f32_ubyte2" => byte_to_float(2),
        "cvt_f32_ubyte3" => byte_to_float(3),
        "cvt_off_f32_i4" => kernel(|a: u32| signed_field(a, 0, 4) as f32 / 16.0),
        "cvt_f64_f32" => kernel(|a: Single| a.0),
        "cvt_f64_u32" => kernel(|a: u32| f64::from(a)),
        "cvt_f64_i32" => kernel(|a: i32| f64::from(a)),

        // Like Rust's casts, these truncate, saturate and turn NaN into 0.
        "cvt_u16_f16" => kernel(|a: Half| a.0 as u16),
        "cvt_i16_f16" => kernel(|a: Half| a.0 as i16),
        "cvt_u32_f32" => kernel(|a: f32| a as u32),
        "cvt_i32_f32" => kernel(|a: f32| a as i32),
        "cvt_u32_f64" => kernel(|a: f64| a as u32),
        "cvt_i32_f64" => kernel(|a: f64| a as i32),
        "cvt_floor_i32_f32" => kernel(|a: f32| a.floor() as i32),
        "cvt_nearest_i32_f32" => kernel(|a: Single| (a.0 + 0.5).floor() as i32),
        "cvt_pk_u16_f32" => kernel(|a: f32, b: f32| pack(a as u16, b as u16)),
        "cvt_pk_i16_f32" => kernel(|a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16)),
        "cvt_pk_u8_f32" => kernel(|a: f32, byte: u32, word: u32| word & !(0xff << (byte % 4 * 8)) | u32::from(a.round_ties_even() as u8) << (byte % 4 * 8)),

        "cvt_norm_u16_f16" => kernel(|a: Half| unorm(a.0)),
        "cvt_norm_i16_f16" => kernel(|a: Half| snorm(a.0)),
        "cvt_pk_norm_u16_f16" => kernel(|a: Half, b: Half| pack(unorm(a.0), unorm(b.0))),
        "cvt_pk_norm_i16_f16" => kernel(|a: Half, b: Half| pack(snorm(a.0), snorm(b.0))),
        "cvt_pk_norm_u16_f32" => kernel(|a: Single, b: Single| pack(unorm(a.0), unorm(b.0))),
        "cvt_pk_norm_i16_f32" => kernel(|a: Single, b: Single| pack(snorm(a.0), snorm(b.0))),
        "cvt_pk_rtz_f16_f32" => kernel(|a: f32, b: f32, mode: Mode| pack(truncate(a, mode), truncate(b, mode))),
        "pack_b32_f16" => kernel(|a: HalfBits, b: HalfBits| pack(a.0, b.0)),

        "dot2_f32_f16" => kernel(|a: u32, b: u32, c: Single| Single(dot(a, b, from_half) + c.0)),
        "dot2_f16_f16" => kernel(|a: u32, b: u32, c: Half| Half(dot(a, b, from_half) + c.0)),
        "dot2_f32_bf16" => kernel(|a: u32, b: u32, c: Single| Single(dot(a, b, |bits| f32::from_bits(bits << 16)) + c.0)),

        _ => return name.rsplit_once('_').and_then(|(operation, suffix)| match suffix {
            "f16" => any_width::<Half>(operation),
            "f32" => any_width::<Single>(operation),
            "f64" => any_width::<f64>(operation),
            _ => None,
        }),
    })
}

/// A float of any width, computed as a double.
trait Real: Input + Output + Copy + 'static {
    const BELOW_ONE: f64;
    fn new(value: f64) -> Self;
    fn get(self) -> f64;
}

impl Real for Half {
    const BELOW_ONE: f64 = 1.0 - 1.0 / 2048.0;
    fn new(value: f64) -> Self {
        Self(value)
    }
    fn get(self) -> f64 {
        self.0
    }
}

impl Real for Single {
    const BELOW_ONE: f64 = 1f32.next_down() as f64;
    fn new(value: f64) -> Self {
        Self(value)
    }
    fn get(self) -> f64 {
        self.0
    }
}

impl Real for f64 {
    const BELOW_ONE: f64 = 1f64.next_down();
    fn new(value: f64) -> Self {
        value
    }
    fn get(self) -> f64 {
        self
    }
}

fn any_width<T: Real>(operation: &str) -> Option<Kernel> {
    let unary = |f: fn(f64) -> f64| kernel(move |a: T| T::new(f(a.get())));
    let ternary = |f: fn(f64, f64, f64) -> f64| {
        kernel(move |a: T, b: T, c: T| T::new(f(a.get(), b.get(), c.get())))
    };
    Some(match operation {
        "floor" => unary(f64::floor),
        "ceil" => unary(f64::ceil),
        "trunc" => unary(f64::trunc),
        "rndne" => unary(f64::round_ties_even),
        "fract" => unary(|a| (a - a.floor()).clamp(0.0, T::BELOW_ONE)),
        "frexp_mant" => unary(|a| frexp(a).0),
        "rcp" => unary(f64::recip),
        "rsq" => unary(|a| a.sqrt().recip()),
        "sqrt" => unary(f64::sqrt),
        "exp" => unary(f64::exp2),
        "log" => unary(f64::log2),
        "sin" => unary(sine_of_turns),
        "cos" => unary(|a| sine_of_turns(0.25 - a.fract())),
        "min" => kernel(|a: T, b: T| T::new(min(a.get(), b.get()))),
        "max" => kernel(|a: T, b: T| T::new(max(a.get(), b.get()))),
        "min3" => ternary(|a, b, c| min(min(a, b), c)),
        "max3" => ternary(|a, b, c| max(max(a, b), c)),
        "minmax" => ternary(|a, b, c| max(min(a, b), c)),
        "maxmin" => ternary(|a, b, c| min(max(a, b), c)),
        "med3" => ternary(median),
        "minimum" => kernel(|a: T, b: T| T::new(minimum(a.get(), b.get()))),
        "maximum" => kernel(|a: T, b: T| T::new(maximum(a.get(), b.get()))),
        "minimum3" => ternary(|a, b, c| minimum(minimum(a, b), c)),
        "maximum3" => ternary(|a, b, c| maximum(maximum(a, b), c)),
        "minimummaximum" => ternary(|a, b, c| maximum(minimum(a, b), c)),
        "maximumminimum" => ternary(|a, b, c| minimum(maximum(a, b), c)),
        "div_fixup" => ternary(fix_quotient),
        _ => return None,
    })
}

/// Unlike `min` and `max`, these two pass a NaN on.
fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        min(a, b)
    }
}

fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

fn median(a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// Gives a computed quotient the sign, and the special cases, of a true division.
fn fix_quotient(quotient: f64, divisor: f64, dividend: f64) -> f64 {
    let special = [divisor, dividend]
        .iter()
        .any(|&value| value == 0.0 || !value.is_finite());
    let exact = dividend / divisor;
    if special || !exact.is_normal() {
        exact
    } else {
        quotient.copysign(exact)
    }
}

/// Exact at every quarter turn.
fn sine_of_turns(turns: f64) -> f64 {
    let angle = if turns.abs() < 0.5 {
        turns
    } else {
        turns - turns.round()
    };
    let mirrored = if angle.abs() > 0.25 {
        0.5f64.copysign(angle) - angle
    } else {
        angle
    };
    (mirrored * TAU).sin()
}

fn within_256_turns(turns: f64) -> f64 {
    if turns.is_finite() && turns.abs() > 256.0 {
        0.0
    } else {
        turns
    }
}

/// Rounds to a half, and turns a denormal into zero.
fn flush_half(value: f64, mode: Mode) -> f64 {
    let half = mode.to_half(value);
    let kept = if half & 0x7c00 == 0 { 0x8000 } else { 0xffff };
    from_half((half & kept).into()).into()
}

fn byte_to_float(byte: u32) -> Kernel {
    kernel(move |a: u32| field(a, 8 * byte, 8) as f32)
}

fn unorm(value: f64) -> u16 {
    (value * 65535.0).round_ties_even() as u16
}

fn snorm(value: f64) -> u16 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn truncate(value: f32, mode: Mode) -> u16 {
    let half = truncate_to_half(value);
    if half & 0x7c00 == 0 && !mode.keeps_output_denormals(16) {
        half & 0x8000
    } else {
        half
    }
}

fn dot(a: u32, b: u32, widen: fn(u32) -> f32) -> f64 {
    let product = |shift: u32| f64::from(widen(a >> shift)) * f64::from(widen(b >> shift));
    product(0) + product(16)
}
