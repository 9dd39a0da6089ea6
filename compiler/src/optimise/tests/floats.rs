//! Float rules keep every bit of strict arithmetic, and the value of loose arithmetic.

use super::interpreter::{input, interpret, output};
use super::program::Random;
use crate::build::{Builder, fold};
use crate::ir::Alu::*;
use crate::ir::{Alu, Flags, Info, Type, Value};

const TY: Type = Type::B32;
const INPUTS: usize = 3;
const STEPS: usize = 7;
const ORDINARY: [f64; 9] = [0.0, 1.0, -1.0, 2.0, 0.5, -0.25, 3.0, -2.0, 1.5];
const SPECIAL: [f64; 7] = [
    -0.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
    1e30,
    1e-30,
    0.1,
];
/// On the ordinary numbers, none of these rounds.
const UNROUNDED: [Alu; 13] = [
    FAdd, FAdd, FSub, FMul, FMul, FFma, FNeg, FAbs, FMin, FMax, FSaturate, FFloor, Select,
];
const ROUNDED: [Alu; 5] = [FRcp, FSqrt, FExp2, FLog2, FFract];

/// Builds random arithmetic, and works out beside it what each step gives. Returns what the last
/// step should give, and what the function does.
fn experiment(
    random: &mut Random,
    flags: Flags,
    numbers: &[f64],
    alus: &[Alu],
) -> Option<[f64; 2]> {
    let mut b = Builder::new(Info::default(), 0);
    b.float_flags = flags;
    let evaluate = |alu, ty, bits| fold(alu, ty, TY, bits, &Default::default());
    let inputs = [(); INPUTS].map(|()| TY.float_bits(random.among(numbers)));
    let numbered = (0..).zip(inputs);
    let mut values: Vec<_> = numbered
        .map(|(at, bits)| (input(&mut b, TY, at), bits))
        .collect();
    for _ in 0..STEPS {
        let [x, y, z] = [0, 1, 2].map(|position| match random.below(4) {
            0 if position == 0 => random.among(&values),
            _ if position == 0 => values[values.len() - 1],
            0 | 1 => {
                let bits = TY.float_bits(random.among(numbers));
                (b.constant(TY, bits), bits)
            }
            _ => random.among(&values),
        });
        let alu = random.among(alus);
        let mut bits = [x.1, y.1, z.1];
        let value = match alu {
            Select => {
                let comparison = random.among(&[FLt, FGe, FEq, FNe]);
                let condition = b.binary(comparison, x.0, y.0);
                bits[0] = evaluate(comparison, Type::BOOL, bits)?;
                b.select(condition, y.0, z.0)
            }
            FFma => b.ffma(x.0, y.0, z.0),
            FAdd | FSub | FMul | FMin | FMax => b.binary(alu, x.0, y.0),
            _ => b.ternary(alu, x.0, Value::NONE, Value::NONE),
        };
        // Either zero is the least and the greatest of the two.
        let is_open =
            matches!(alu, FMin | FMax) && x.1 ^ y.1 == TY.sign_bit() && TY.float(x.1) == 0.0;
        values.push((value, evaluate(alu, TY, bits).filter(|_| !is_open)?));
    }
    let (last, expected) = values.pop()?;
    output(&mut b, last);
    Some([expected, interpret(&b.finish(), &inputs)[0]].map(|bits| TY.float(bits)))
}

#[test]
fn strict_arithmetic_keeps_every_bit() {
    let strict = Flags::EXACT | Flags::KEEP_NAN | Flags::KEEP_SIGNED_ZERO;
    let (numbers, alus) = (
        [&ORDINARY[..], &SPECIAL].concat(),
        [&UNROUNDED[..], &ROUNDED].concat(),
    );
    for seed in 0..30_000 {
        if let Some([expected, got]) = experiment(&mut Random::new(seed), strict, &numbers, &alus) {
            let is_same =
                expected.to_bits() == got.to_bits() || (expected.is_nan() && got.is_nan());
            assert!(is_same, "seed {seed}: {got} for {expected}");
        }
    }
}

#[test]
fn loose_arithmetic_keeps_its_value() {
    for seed in 0..30_000 {
        let random = &mut Random::new(seed);
        if let Some([expected, got]) = experiment(random, Flags::empty(), &ORDINARY, &UNROUNDED) {
            assert!(
                (expected - got).abs() <= 1e-6 * expected.abs(),
                "seed {seed}: {got} for {expected}"
            );
        }
    }
}
