//! Integer, bitwise and logical operations.

use spirv::Op;

use crate::build::Builder;
use crate::ir::{Alu, Flags, Type, Value};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::storage::memory::widen;
use crate::spirv::translate::values::{Class, Scalars, Vector};

/// The operations that are one IR instruction, and whether that swaps their operands.
fn direct(op: Op) -> Option<(Alu, Class, bool)> {
    use Class::{Boolean, Integer};
    Some(match op {
        Op::IAdd => (Alu::IAdd, Integer, false),
        Op::ISub => (Alu::ISub, Integer, false),
        Op::IMul => (Alu::IMul, Integer, false),
        Op::UDiv => (Alu::UDiv, Integer, false),
        Op::SDiv => (Alu::SDiv, Integer, false),
        Op::UMod => (Alu::URem, Integer, false),
        Op::SRem => (Alu::SRem, Integer, false),
        Op::BitwiseAnd => (Alu::And, Integer, false),
        Op::BitwiseOr => (Alu::Or, Integer, false),
        Op::BitwiseXor => (Alu::Xor, Integer, false),
        Op::LogicalAnd => (Alu::And, Boolean, false),
        Op::LogicalOr => (Alu::Or, Boolean, false),
        Op::LogicalNotEqual => (Alu::Xor, Boolean, false),
        Op::IEqual => (Alu::IEq, Integer, false),
        Op::INotEqual => (Alu::INe, Integer, false),
        Op::ULessThan => (Alu::ULt, Integer, false),
        Op::SLessThan => (Alu::SLt, Integer, false),
        Op::UGreaterThan => (Alu::ULt, Integer, true),
        Op::SGreaterThan => (Alu::SLt, Integer, true),
        Op::UGreaterThanEqual => (Alu::UGe, Integer, false),
        Op::SGreaterThanEqual => (Alu::SGe, Integer, false),
        Op::ULessThanEqual => (Alu::UGe, Integer, true),
        Op::SLessThanEqual => (Alu::SGe, Integer, true),
        _ => return None,
    })
}

/// A remainder with the sign of the divisor.
fn modulo(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let divisor = b.constant_of(y).map(|bits| ty.signed(bits));
    if let Some(divisor @ 1..) = divisor
        && divisor.count_ones() == 1
    {
        return b.with_constant(Alu::And, x, divisor as u64 - 1);
    }
    let remainder = b.binary(Alu::SRem, x, y);
    let has_wrong_sign = if let Some(1..) = divisor {
        b.with_constant(Alu::SLt, remainder, 0)
    } else {
        let signs = b.xor(remainder, y);
        let signs_differ = b.with_constant(Alu::SLt, signs, 0);
        let is_inexact = b.with_constant(Alu::INe, remainder, 0);
        b.and(signs_differ, is_inexact)
    };
    let moved = b.iadd(remainder, y);
    b.select(has_wrong_sign, moved, remainder)
}

/// Whether a field of `count` bits is all of a value of `ty`, which shifts cannot express.
fn is_whole(b: &mut Builder, ty: Type, count: Value) -> Value {
    b.with_constant(Alu::UGe, count, ty.bits.into())
}

fn extract_field(b: &mut Builder, x: Value, offset: Value, count: Value, signed: bool) -> Value {
    let ty = b.ty(x);
    if ty != Type::B64 {
        let alu = if signed {
            Alu::SBitField
        } else {
            Alu::UBitField
        };
        let word = b.resize(Type::B32, x, false);
        let field = b.ternary(alu, word, offset, count);
        let is_whole = is_whole(b, Type::B32, count);
        let field = b.select(is_whole, word, field);
        return b.resize(ty, field, false);
    }
    let width = b.word(ty.bits.into());
    let unwanted = b.isub(width, count);
    let above = b.isub(unwanted, offset);
    let at_top = b.shl(x, above);
    let field = b.binary(if signed { Alu::SShr } else { Alu::UShr }, at_top, unwanted);
    let (is_empty, zero) = (b.with_constant(Alu::IEq, count, 0), b.constant(ty, 0));
    b.select(is_empty, zero, field)
}

fn insert_field(b: &mut Builder, x: Value, field: Value, offset: Value, count: Value) -> Value {
    let ty = b.ty(x);
    let one = b.constant(ty, 1);
    let past = b.shl(one, count);
    let ones = b.isub(past, one);
    let (mask, shifted) = (b.shl(ones, offset), b.shl(field, offset));
    let inserted = b.ternary(Alu::BitSelect, mask, shifted, x);
    let is_whole = is_whole(b, ty, count);
    b.select(is_whole, field, inserted)
}

impl Translator<'_> {
    pub fn integer(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let ids = instruction.arguments();
        if op == Op::IAdd
            && self
                .module
                .marks(instruction.result())
                .contains(Marks::NO_UNSIGNED_WRAP)
        {
            return self.componentwise(instruction, ids, Class::Integer, |b, [x, y]| {
                b.alu_with(Alu::IAdd, b.ty(x), Flags::NO_WRAP, [x, y, Value::NONE])
            });
        }
        if let Some((alu, class, swapped)) = direct(op) {
            return self.componentwise(instruction, ids, class, |b, [x, y]| {
                if swapped {
                    b.binary(alu, y, x)
                } else {
                    b.binary(alu, x, y)
                }
            });
        }
        macro_rules! each {
            ($class:ident, $component:expr) => {
                self.componentwise(instruction, ids, Class::$class, $component)
            };
        }
        match op {
            Op::Not | Op::LogicalNot => each!(Any, |b, [x]| b.not(x)),
            Op::LogicalEqual => each!(Boolean, |b, [x, y]| {
                let differ = b.xor(x, y);
                b.not(differ)
            }),
            Op::SNegate => each!(Integer, |b, [x]| {
                let zero = b.constant(b.ty(x), 0);
                b.isub(zero, x)
            }),
            Op::SMod => each!(Integer, |b, [x, y]| modulo(b, x, y)),
            Op::BitReverse => each!(Integer, |b, [x]| b.unary(Alu::BitReverse, x)),
            Op::BitCount => self.count_bits(Alu::BitCount, ids, instruction),
            Op::ShiftLeftLogical => self.with_exponent(Alu::Shl, ids, instruction),
            Op::ShiftRightLogical => self.with_exponent(Alu::UShr, ids, instruction),
            Op::ShiftRightArithmetic => self.with_exponent(Alu::SShr, ids, instruction),
            Op::BitFieldUExtract | Op::BitFieldSExtract => {
                let (offset, count) = (
                    self.word(instruction.argument(1))?,
                    self.word(instruction.argument(2))?,
                );
                each!(Integer, |b, [x]| extract_field(
                    b,
                    x,
                    offset,
                    count,
                    op == Op::BitFieldSExtract
                ))
            }
            Op::BitFieldInsert => {
                let (offset, count) = (
                    self.word(instruction.argument(2))?,
                    self.word(instruction.argument(3))?,
                );
                each!(Integer, |b, [x, field]| insert_field(
                    b, x, field, offset, count
                ))
            }
            Op::Any | Op::All => {
                let truths = self.vector(instruction.argument(0), Class::Boolean)?;
                let alu = if op == Op::Any { Alu::Or } else { Alu::And };
                let truth = truths[1..]
                    .iter()
                    .fold(truths[0], |x, &y| self.b.binary(alu, x, y));
                self.define(instruction, &[truth])
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.extended_arithmetic(op, instruction)
            }
            _ => self.intel_integer(op, instruction),
        }
    }

    /// A bit count or search, whose result may have any width.
    pub fn count_bits(&mut self, alu: Alu, ids: &[u32], instruction: Instruction) -> Result<()> {
        let ty = self.result_component(instruction, Class::Integer)?;
        self.componentwise(instruction, ids, Class::Integer, |b, [x]| {
            let count = b.unary(alu, x);
            b.resize(ty, count, true)
        })
    }

    /// A shift or `ldexp`, whose second operand may have any width.
    pub fn with_exponent(&mut self, alu: Alu, ids: &[u32], instruction: Instruction) -> Result<()> {
        let is_float = alu == Alu::FLdexp;
        let [values] = self.alike(
            ids,
            if is_float {
                Class::Float
            } else {
                Class::Integer
            },
        )?;
        let [exponents] = self.alike(&ids[1..], Class::Integer)?;
        if values.len() != exponents.len() {
            return invalid!("the operands differ in length");
        }
        let result = values.zip(exponents, |value, mut exponent| {
            // Beyond these bounds, any float overflows or vanishes.
            if is_float && self.b.ty(exponent) == Type::B64 {
                exponent = self.b.with_constant(Alu::SMax, exponent, i16::MIN as u64);
                exponent = self.b.with_constant(Alu::SMin, exponent, i16::MAX as u64);
            }
            let exponent = self.as_word(exponent, is_float);
            self.b.binary(alu, value, exponent)
        });
        self.define(instruction, &result)
    }

    /// The operations that give a structure of a low and a high half.
    fn extended_arithmetic(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let [x, y] = self.alike(instruction.arguments(), Class::Integer)?;
        let b = &mut self.b;
        let alu = match op {
            Op::IAddCarry => Alu::IAdd,
            Op::ISubBorrow => Alu::ISub,
            _ => Alu::IMul,
        };
        let low = x.zip(y, |x, y| b.binary(alu, x, y));
        let high = Vector::from_fn(x.len(), |index| {
            let (x, y) = (x[index], y[index]);
            let overflowed = match op {
                Op::IAddCarry => b.ult(low[index], x),
                Op::ISubBorrow => b.ult(x, y),
                Op::UMulExtended => return b.binary(Alu::UMulHigh, x, y),
                _ => return b.binary(Alu::SMulHigh, x, y),
            };
            widen(b, overflowed, b.ty(x))
        });
        self.define(
            instruction,
            &Scalars::from_iter(low.iter().chain(&*high).copied()),
        )
    }

    pub fn integer_dot(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let ty = self.result_component(instruction, Class::Integer)?;
        let signs = match op {
            Op::UDot | Op::UDotAccSat => [false, false],
            Op::SDot | Op::SDotAccSat => [true, true],
            _ => [true, false],
        };
        let accumulator = match op {
            Op::UDot | Op::SDot | Op::SUDot => None,
            _ => Some(self.scalar(instruction.argument(2), Class::Integer)?),
        };
        accumulator.map_or(Ok(()), |accumulator| self.require_type(accumulator, ty))?;
        let [x, y] = self.alike(instruction.arguments(), Class::Integer)?;
        // A scalar operand is four packed bytes.
        let native = match (self.b.ty(x[0]).bits, x.len(), signs) {
            (32, 1, [false, false]) | (8, 4, [false, false]) => Some(Alu::Dot4U8),
            (32, 1, [true, true]) | (8, 4, [true, true]) => Some(Alu::Dot4S8),
            (32, 1, _) | (8, 4, _) => Some(Alu::Dot4SU8),
            (16, 2, [false, false]) if ty == Type::B32 => Some(Alu::Dot2U16),
            (16, 2, [true, true]) if ty == Type::B32 => Some(Alu::Dot2S16),
            _ => None,
        };
        let sum = if let Some(alu) = native {
            let x = self.regroup(Scalars::from_slice(&x), Type::B32)?[0];
            let y = self.regroup(Scalars::from_slice(&y), Type::B32)?[0];
            if let (Some(accumulator), Type::B32) = (accumulator, ty) {
                let sum = self
                    .b
                    .alu_with(alu, ty, Flags::SATURATE, [x, y, accumulator]);
                return self.define(instruction, &[sum]);
            }
            let zero = self.b.word(0);
            let sum = self.b.ternary(alu, x, y, zero);
            self.b.resize(ty, sum, signs[0])
        } else {
            let b = &mut self.b;
            let products = x.zip(y, |x, y| {
                let (x, y) = (b.resize(ty, x, signs[0]), b.resize(ty, y, signs[1]));
                b.imul(x, y)
            });
            products[1..]
                .iter()
                .fold(products[0], |sum, &product| b.iadd(sum, product))
        };
        let saturating = if signs[0] { Alu::SAddSat } else { Alu::UAddSat };
        let sum = accumulator.map_or(sum, |accumulator| {
            self.b.binary(saturating, sum, accumulator)
        });
        self.define(instruction, &[sum])
    }
}
