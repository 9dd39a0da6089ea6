//! Arithmetic on constants.

use std::f64::consts::TAU;

use crate::ir::{Alu, FloatControls, FloatMode, Type};

/// The bits of `alu` on constants whose first has the type `source`, or `None` to leave it to
/// the hardware.
pub fn fold(
    alu: Alu,
    ty: Type,
    source: Type,
    arguments: [u64; 3],
    controls: &FloatControls,
) -> Option<u64> {
    let folded = integer(alu, source, arguments);
    let folded = folded.or_else(|| float(alu, ty, source, arguments, controls))?;
    Some(folded & ty.mask())
}

fn integer(alu: Alu, source: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    use Alu::*;
    const LOW_24: u64 = (1 << 24) - 1;
    let width = u32::from(source.bits).max(1);
    let (signed_a, signed_b) = (source.signed(a), source.signed(b));
    let count = b as u32 % width;
    let highest = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
    Some(match alu {
        Select if a != 0 => b,
        Select => c,
        IAdd => a.wrapping_add(b),
        ISub => a.wrapping_sub(b),
        IMul => a.wrapping_mul(b),
        UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        UMul24 => (a & LOW_24) * (b & LOW_24),
        UDiv => a.checked_div(b).unwrap_or(u64::MAX),
        URem => a.checked_rem(b).unwrap_or(u64::MAX),
        SDiv | SRem if b == 0 => u64::MAX,
        SDiv => signed_a.wrapping_div(signed_b) as u64,
        SRem => signed_a.wrapping_rem(signed_b) as u64,
        IAbs => signed_a.unsigned_abs(),
        UMin => a.min(b),
        UMax => a.max(b),
        SMin => signed_a.min(signed_b) as u64,
        SMax => signed_a.max(signed_b) as u64,
        UAddSat => a.saturating_add(b).min(source.mask()),
        USubSat => a.saturating_sub(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Shl => a << count,
        UShr => a >> count,
        SShr => (signed_a >> count) as u64,
        UBitField => (a >> count) & Type::scalar(c as u8 % 32).mask(),
        SBitField => Type::scalar(c as u8 % 32).signed((signed_a >> count) as u64) as u64,
        BitSelect => (a & b) | (!a & c),
        BitReverse => a.reverse_bits() >> (64 - width),
        BitCount => u64::from(a.count_ones()),
        FindLsb => highest(a & a.wrapping_neg()),
        UFindMsb => highest(a),
        SFindMsb => highest((signed_a ^ (signed_a >> 63)) as u64),
        IEq => u64::from(a == b),
        INe => u64::from(a != b),
        ULt => u64::from(a < b),
        UGe => u64::from(a >= b),
        SLt => u64::from(signed_a < signed_b),
        SGe => u64::from(signed_a >= signed_b),
        FNeg => a ^ source.sign_bit(),
        FAbs => a & !source.sign_bit(),
        ZeroExtend | Truncate => a,
        SignExtend => signed_a as u64,
        High => a >> (width / 2),
        Pack => a | b.checked_shl(width)?,
        _ => return None,
    })
}

fn float(
    alu: Alu,
    ty: Type,
    source: Type,
    arguments: [u64; 3],
    controls: &FloatControls,
) -> Option<u64> {
    use Alu::*;
    let [a, b, c] = arguments.map(|bits| source.float(flush(bits, source, controls.of(source))));
    let integer = arguments[0];
    let exact = match alu {
        FEq => return Some(u64::from(a == b)),
        FNe => {
            return Some(u64::from(
                a.partial_cmp(&b).is_some_and(|order| order.is_ne()),
            ));
        }
        FLt => return Some(u64::from(a < b)),
        FGe => return Some(u64::from(a >= b)),
        FToU => return Some((a as u64).min(ty.mask())),
        FToS => {
            let most = (ty.mask() >> 1) as i64;
            return Some((a as i64).clamp(!most, most) as u64);
        }
        PackHalfTowardZero => return Some(exact_half(a)? | exact_half(b)? << 16),
        FMin if a == b => f64::from_bits(a.to_bits() | b.to_bits()),
        FMax if a == b => f64::from_bits(a.to_bits() & b.to_bits()),
        FMin => a.min(b),
        FMax => a.max(b),
        FSaturate if a > 0.0 => a.min(1.0),
        FSaturate => 0.0,
        FFloor => a.floor(),
        FCeil => a.ceil(),
        FTrunc => a.trunc(),
        FRoundEven => a.round_ties_even(),
        FCanonicalize => a,
        FConvertTowardZero if ty.float(ty.float_bits(a)) == a => a,
        // The host rounds to the nearest, so what follows must want that.
        _ if controls.of(ty).round_toward_zero => return None,
        FAdd => a + b,
        FSub => a - b,
        FMulLegacy if a == 0.0 || b == 0.0 => 0.0,
        FMul | FMulLegacy => a * b,
        FFmaLegacy if a == 0.0 || b == 0.0 => 0.0 + c,
        FFma | FFmaLegacy if ty == Type::B32 => f64::from((a as f32).mul_add(b as f32, c as f32)),
        FFma if ty == Type::B64 => a.mul_add(b, c),
        FRcp => a.recip(),
        FRsq => a.sqrt().recip(),
        FSqrt => a.sqrt(),
        FExp2 => a.exp2(),
        FLog2 => a.log2(),
        FSinTurns => (a * TAU).sin(),
        FCosTurns => (a * TAU).cos(),
        FFract if a >= 0.0 => a - a.floor(),
        // Going by way of another width would round twice.
        FConvert | FConvertToNearest if source.bits <= 2 * ty.bits => a,
        UToF if integer >> f64::MANTISSA_DIGITS == 0 => integer as f64,
        SToF if source.signed(integer).unsigned_abs() >> f64::MANTISSA_DIGITS == 0 => {
            source.signed(integer) as f64
        }
        _ => return None,
    };
    // Hosts differ in the sign of the NaNs that they make.
    let exact = if exact.is_nan() { f64::NAN } else { exact };
    Some(flush(ty.float_bits(exact), ty, controls.of(ty)))
}

fn exact_half(number: f64) -> Option<u64> {
    let bits = Type::B16.float_bits(number);
    (Type::B16.float(bits) == number).then_some(bits)
}

fn flush(bits: u64, ty: Type, mode: FloatMode) -> u64 {
    if mode.flush_denormals && bits & ty.float_bits(f64::INFINITY) == 0 {
        bits & ty.sign_bit()
    } else {
        bits
    }
}
