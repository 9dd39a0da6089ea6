//! GLSL's functions that pack several numbers into a word, and back.

use spirv::GlslStd450Op::{self, *};

use super::elementary::{clamp, with};
use crate::build::Builder;
use crate::ir::{Alu, Type, Value};
use crate::spirv::error::{Result, unsupported};
use crate::spirv::module::Instruction;
use crate::spirv::translate::Translator;
use crate::spirv::translate::values::{Class, Scalars, Vector};

const BYTE: u32 = 8;
const HALF: u32 = 16;

/// The integer that stands for 1 in a normalised field.
fn unit(bits: u32, signed: bool) -> f64 {
    f64::from((1u32 << (bits - u32::from(signed))) - 1)
}

fn pack_bytes(b: &mut Builder, components: [Value; 4], signed: bool) -> Value {
    let zero = b.word(0);
    (0..)
        .step_by(BYTE as usize)
        .zip(components)
        .fold(zero, |word, (shift, x)| {
            let x = clamp(b, x, if signed { -1.0 } else { 0.0 }, 1.0);
            let scaled = with(b, Alu::FMul, x, unit(BYTE, signed));
            let rounded = b.unary(Alu::FRoundEven, scaled);
            let mut field = b.convert(
                if signed { Alu::FToS } else { Alu::FToU },
                Type::B32,
                rounded,
            );
            if signed {
                field = b.with_constant(Alu::And, field, u8::MAX.into());
            }
            let placed = b.with_constant(Alu::Shl, field, shift);
            b.or(word, placed)
        })
}

fn unpack_normalised(b: &mut Builder, word: Value, bits: u32, signed: bool) -> Vector {
    Vector::from_fn((32 / bits) as usize, |index| {
        let offset = index as u32 * bits;
        let (field, conversion) = if signed {
            let (offset, count) = (b.word(offset), b.word(bits));
            (b.ternary(Alu::SBitField, word, offset, count), Alu::SToF)
        } else {
            (b.bit_field(word, offset, bits), Alu::UToF)
        };
        let number = b.convert(conversion, Type::B32, field);
        let scaled = with(b, Alu::FMul, number, 1.0 / unit(bits, signed));
        if signed {
            with(b, Alu::FMax, scaled, -1.0)
        } else {
            scaled
        }
    })
}

/// Unless the shader says how to round, this is one instruction that rounds toward zero.
fn pack_halves(b: &mut Builder, [x, y]: [Value; 2]) -> Value {
    if !b.function.info.float_controls.half.round_to_nearest {
        return b.binary(Alu::PackHalfTowardZero, x, y);
    }
    let [x, y] = [x, y].map(|each| b.convert(Alu::FConvertToNearest, Type::B16, each));
    b.binary(Alu::Pack, x, y)
}

impl Translator<'_> {
    pub fn packing(&mut self, function: GlslStd450Op, instruction: Instruction) -> Result<()> {
        let operand = self.vector(instruction.argument(2), Class::Float)?;
        if let PackDouble2x32 | UnpackDouble2x32 = function {
            let ty = self.result_component(instruction, Class::Integer)?;
            let regrouped = self.regroup(Scalars::from_slice(&operand), ty)?;
            return self.define(instruction, &regrouped);
        }
        self.require_type(operand[0], Type::B32)?;
        let b = &mut self.b;
        let word = |word| Vector::of(&[word]);
        let result = match function {
            PackUnorm4x8 | PackSnorm4x8 => {
                word(pack_bytes(b, operand.exactly()?, function == PackSnorm4x8))
            }
            PackUnorm2x16 | PackSnorm2x16 => {
                let [x, y] = operand.exactly()?;
                let alu = if function == PackSnorm2x16 {
                    Alu::PackSnorm16
                } else {
                    Alu::PackUnorm16
                };
                word(b.binary(alu, x, y))
            }
            PackHalf2x16 => word(pack_halves(b, operand.exactly()?)),
            UnpackUnorm4x8 | UnpackSnorm4x8 => {
                unpack_normalised(b, operand[0], BYTE, function == UnpackSnorm4x8)
            }
            UnpackUnorm2x16 | UnpackSnorm2x16 => {
                unpack_normalised(b, operand[0], HALF, function == UnpackSnorm2x16)
            }
            UnpackHalf2x16 => {
                let halves = [
                    b.resize(Type::B16, operand[0], false),
                    b.unary(Alu::High, operand[0]),
                ];
                Vector::of(&halves).map(|half| b.convert(Alu::FConvert, Type::B32, half))
            }
            _ => return unsupported!("GLSL.std.450's {function:?}"),
        };
        self.define(instruction, &result)
    }
}
