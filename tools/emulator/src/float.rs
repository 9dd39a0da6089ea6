//! Floating point under the hardware's rounding and denormal modes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
}

/// The low byte of the `MODE` register. Halves share their settings with doubles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode(pub u8);

impl Mode {
    pub const TOWARD_ZERO: Self = Self(0xff);

    pub fn rounding(self, bits: u32) -> Rounding {
        use Rounding::*;
        [Nearest, Up, Down, Zero][usize::from(self.0 >> if bits == 32 { 0 } else { 2 } & 3)]
    }

    pub fn keeps_input_denormals(self, bits: u32) -> bool {
        self.0 >> if bits == 32 { 4 } else { 6 } & 1 != 0
    }

    pub fn keeps_output_denormals(self, bits: u32) -> bool {
        self.0 >> if bits == 32 { 5 } else { 7 } & 1 != 0
    }

    #[inline]
    pub fn to_half(self, value: f64) -> u16 {
        let nearest = nearest_half(value);
        match self.rounding(16) {
            Rounding::Nearest => nearest,
            rounding => {
                let wide = f64::from(from_half(nearest.into()));
                nearest.wrapping_add_signed(rounding.step(wide, value - wide).into())
            }
        }
    }

    #[inline]
    pub fn to_single(self, value: f64) -> f32 {
        let nearest = value as f32;
        let step = self
            .rounding(32)
            .step(nearest.into(), value - f64::from(nearest));
        f32::from_bits(nearest.to_bits().wrapping_add_signed(step.into()))
    }

    #[inline]
    pub fn add(self, a: f32, b: f32) -> f32 {
        if self.rounding(32) == Rounding::Nearest {
            a + b
        } else {
            self.directed_fma(a, 1.0, b)
        }
    }

    #[inline]
    pub fn mul(self, a: f32, b: f32) -> f32 {
        match self.rounding(32) {
            Rounding::Nearest => a * b,
            _ => self.to_single(f64::from(a) * f64::from(b)),
        }
    }

    #[inline]
    pub fn fma(self, a: f32, b: f32, c: f32) -> f32 {
        match self.rounding(32) {
            Rounding::Nearest => a.mul_add(b, c),
            _ => self.directed_fma(a, b, c),
        }
    }

    #[cold]
    fn directed_fma(self, a: f32, b: f32, c: f32) -> f32 {
        self.to_single(sum_to_odd(f64::from(a) * f64::from(b), c.into()))
    }

    pub fn fma_double(self, a: f64, b: f64, c: f64) -> f64 {
        let nearest = a.mul_add(b, c);
        if self.rounding(64) == Rounding::Nearest || ![a, b, c].iter().all(|x| x.is_finite()) {
            return nearest;
        }
        // Boldo and Muller's exact error of a fused multiply-add.
        let product = a * b;
        let (small, smallest) = two_sum(c, a.mul_add(b, -product));
        let (large, rest) = two_sum(product, small);
        let error = if nearest.is_finite() {
            (large - nearest) + rest + smallest
        } else {
            -nearest
        };
        f64::from_bits(
            nearest
                .to_bits()
                .wrapping_add_signed(self.rounding(64).step(nearest, error).into()),
        )
    }
}

impl Rounding {
    /// What to add to the bits of `nearest`, when the exact result is `nearest + error`.
    fn step(self, nearest: f64, error: f64) -> i8 {
        let outwards = if nearest.is_sign_negative() { -1 } else { 1 };
        match self {
            Self::Up if error > 0.0 => outwards,
            Self::Down if error < 0.0 => -outwards,
            Self::Zero if error * f64::from(outwards) < 0.0 => -1,
            _ => 0,
        }
    }
}

fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// `a + b`, with a sticky last bit, so that narrowing it gives the correctly rounded sum.
pub fn sum_to_odd(a: f64, b: f64) -> f64 {
    let (sum, error) = two_sum(a, b);
    if error == 0.0 || !sum.is_finite() {
        return sum;
    }
    f64::from_bits(
        sum.to_bits()
            .wrapping_add_signed(Rounding::Zero.step(sum, error).into())
            | 1,
    )
}

/// Rounds toward zero. Most pixels go through this, so it has no calls or branches to speak of.
#[inline]
pub fn truncate_to_half(value: f32) -> u16 {
    const SMALLEST_NORMAL: u32 = 0x3880_0000;
    const LARGEST: u32 = 0x477f_e000;
    const REBIAS: u32 = (127 - 15) << 23;
    const INFINITY: u32 = 0x7f80_0000;
    let magnitude = match value.abs().to_bits() {
        ..SMALLEST_NORMAL => (value.abs() * 16_777_216.0) as u32,
        bits @ ..INFINITY => (bits.min(LARGEST) - REBIAS) >> 13,
        INFINITY => 0x7c00,
        _ => 0x7e00,
    };
    (value.to_bits() >> 16 & 0x8000 | magnitude) as u16
}

/// The `half` crate picks an instruction at each call, which keeps loops over lanes from being
/// vectorised. So this and [`from_half`] are spelt out, and tested against it.
#[inline]
fn nearest_half(value: f64) -> u16 {
    const DROPPED: u32 = 52 - 10;
    const REBIAS: u64 = (1023 - 15) << 10;
    /// Its last place is that of a denormal half.
    const DENORMAL_GRID: f64 = (1 << 28) as f64;
    let bits = value.abs().to_bits();
    let magnitude = if value.abs() < 1.0 / 16384.0 {
        (value.abs() + DENORMAL_GRID).to_bits() - DENORMAL_GRID.to_bits()
    } else if value.is_nan() {
        0x7e00
    } else {
        let rounded = bits + (1 << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1);
        ((rounded >> DROPPED) - REBIAS).min(0x7c00)
    };
    (value.to_bits() >> 48 & 0x8000 | magnitude) as u16
}

/// The half in the low bits.
#[inline]
pub fn from_half(bits: u32) -> f32 {
    let magnitude = match bits & 0x7fff {
        denormal @ ..0x400 => (denormal as f32 / 16_777_216.0).to_bits(),
        finite @ ..0x7c00 => (finite << 13) + ((127 - 15) << 23),
        other => other << 13 | 0x7f80_0000,
    };
    f32::from_bits((bits & 0x8000) << 16 | magnitude)
}

/// A denormal becomes a zero of the same sign.
pub fn flush(value: f32) -> f32 {
    if value.is_subnormal() {
        0f32.copysign(value)
    } else {
        value
    }
}

/// `v_min`: a NaN loses, and -0 is below +0.
pub fn min(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) {
        a
    } else {
        b
    }
}

pub fn max(a: f64, b: f64) -> f64 {
    if b.is_nan() || a > b || (a == b && a.is_sign_positive()) {
        a
    } else {
        b
    }
}

/// The mantissa in [0.5, 1) and the exponent. Zero, infinity and NaN keep their value.
pub fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    if value.is_subnormal() {
        let (mantissa, exponent) = frexp(value * power_of_two(64));
        return (mantissa, exponent - 64);
    }
    const EXPONENT: u64 = 0x7ff << 52;
    let exponent = ((value.to_bits() & EXPONENT) >> 52) as i32 - 1022;
    (
        f64::from_bits(value.to_bits() & !EXPONENT | 0.5f64.to_bits()),
        exponent,
    )
}

pub fn ldexp(value: f64, exponent: i32) -> f64 {
    let (mantissa, own) = frexp(value);
    let total = own.saturating_add(exponent).clamp(-2000, 2000);
    mantissa * power_of_two(total / 2) * power_of_two(total - total / 2)
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn halves_convert_as_the_library_does() {
        for half in (0..=u16::MAX)
            .map(f16::from_bits)
            .filter(|half| !half.is_nan())
        {
            assert_eq!(
                from_half(half.to_bits().into()).to_bits(),
                half.to_f32().to_bits()
            );
        }
        let singles = (0..=u32::MAX)
            .step_by(4096)
            .flat_map(|bits| [bits, bits + 1])
            .map(f32::from_bits);
        for value in singles.filter(|value| !value.is_nan()) {
            assert_eq!(
                nearest_half(value.into()),
                f16::from_f32(value).to_bits(),
                "{value:e}"
            );
        }
    }

    #[test]
    fn toward_zero_never_grows_or_overflows() {
        let mode = Mode::TOWARD_ZERO;
        assert_eq!(mode.add(1.0, -1e-30), 1f32.next_down());
        assert_eq!(mode.mul(f32::MAX, -2.0), f32::MIN);
        assert_eq!(mode.fma_double(1.0, 1.0, -1e-300), 1f64.next_down());
        assert_eq!(mode.to_half(1e9), f16::MAX.to_bits());
        assert_eq!(mode.to_half(f64::INFINITY), f16::INFINITY.to_bits());
    }

    #[test]
    fn the_quick_truncation_is_the_general_one() {
        for value in (0..=u32::MAX)
            .step_by(4099)
            .map(f32::from_bits)
            .filter(|value| !value.is_nan())
        {
            assert_eq!(
                truncate_to_half(value),
                Mode::TOWARD_ZERO.to_half(value.into()),
                "{value:e}"
            );
        }
    }

    #[test]
    fn halves_are_rounded_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(Mode(0).to_half(tie), 0x3c00);
        assert_eq!(Mode(0).to_half(tie.next_up()), 0x3c01);
    }

    #[test]
    fn ldexp_reaches_denormals() {
        assert_eq!(ldexp(1.0, -1074), f64::from_bits(1));
        assert_eq!(frexp(f64::from_bits(1)), (0.5, -1073));
    }
}
