//! `SPV_INTEL_shader_integer_functions2`.

use spirv::Op::{self, *};

use crate::build::Builder;
use crate::ir::{Alu, Type, Value};
use crate::spirv::error::{Result, unsupported};
use crate::spirv::module::Instruction;
use crate::spirv::translate::Translator;
use crate::spirv::translate::values::Class;

fn count_zeros(b: &mut Builder, x: Value, leading: bool) -> Value {
    let ty = b.ty(x);
    let count = if leading {
        let (top, highest) = (b.word(u32::from(ty.bits) - 1), b.unary(Alu::UFindMsb, x));
        b.isub(top, highest)
    } else {
        let lowest = b.unary(Alu::FindLsb, x);
        b.with_constant(Alu::UMin, lowest, ty.bits.into())
    };
    b.resize(ty, count, false)
}

fn distance(b: &mut Builder, [max, min]: [Alu; 2], x: Value, y: Value) -> Value {
    let (greater, lesser) = (b.binary(max, x, y), b.binary(min, x, y));
    b.isub(greater, lesser)
}

/// The bits that both have, and half of those that one has, which cannot overflow.
fn average(b: &mut Builder, shift: Alu, rounds_up: bool, x: Value, y: Value) -> Value {
    let (differing, one) = (b.xor(x, y), b.word(1));
    let half = b.binary(shift, differing, one);
    let [combine, adjust] = if rounds_up {
        [Alu::Or, Alu::ISub]
    } else {
        [Alu::And, Alu::IAdd]
    };
    let common = b.binary(combine, x, y);
    b.binary(adjust, common, half)
}

fn times_short(b: &mut Builder, signed: bool, x: Value, y: Value) -> Value {
    let short = b.resize(Type::B16, y, false);
    let y = b.resize(b.ty(x), short, signed);
    b.imul(x, y)
}

impl Translator<'_> {
    pub fn intel_integer(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let ids = instruction.arguments();
        let each: fn(&mut Builder, [Value; 2]) -> Value = match op {
            UCountLeadingZerosINTEL | UCountTrailingZerosINTEL => {
                return self.componentwise(instruction, ids, Class::Integer, |b, [x]| {
                    count_zeros(b, x, op == UCountLeadingZerosINTEL)
                });
            }
            AbsISubINTEL => |b, [x, y]| distance(b, [Alu::SMax, Alu::SMin], x, y),
            AbsUSubINTEL => |b, [x, y]| distance(b, [Alu::UMax, Alu::UMin], x, y),
            IAddSatINTEL => |b, [x, y]| b.binary(Alu::SAddSat, x, y),
            UAddSatINTEL => |b, [x, y]| b.binary(Alu::UAddSat, x, y),
            ISubSatINTEL => |b, [x, y]| b.binary(Alu::SSubSat, x, y),
            USubSatINTEL => |b, [x, y]| b.binary(Alu::USubSat, x, y),
            IAverageINTEL => |b, [x, y]| average(b, Alu::SShr, false, x, y),
            UAverageINTEL => |b, [x, y]| average(b, Alu::UShr, false, x, y),
            IAverageRoundedINTEL => |b, [x, y]| average(b, Alu::SShr, true, x, y),
            UAverageRoundedINTEL => |b, [x, y]| average(b, Alu::UShr, true, x, y),
            IMul32x16INTEL => |b, [x, y]| times_short(b, true, x, y),
            UMul32x16INTEL => |b, [x, y]| times_short(b, false, x, y),
            _ => return unsupported!("Op{op:?}"),
        };
        self.componentwise(instruction, ids, Class::Integer, each)
    }
}
