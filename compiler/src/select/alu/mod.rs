//! Arithmetic. An operation runs on the scalar unit if that can do it and its operands are there.

mod boolean;
mod convert;
mod float;
mod fuse;
mod halves;
mod integer;
mod parts;
mod ranges;
mod unfused;
mod wide;

pub(super) use float::float_opcode;
pub(super) use integer::{is_signed, word_opcodes};

use super::Selector;
use crate::ir::{Alu, Type, Value};

impl Selector<'_> {
    #[inline]
    pub(super) fn select_alu(&mut self, value: Value, alu: Alu) {
        use Alu::*;
        let instruction = &self.function[value];
        let arguments = instruction
            .alu()
            .map_or([Value::NONE; 3], |(_, arguments)| arguments);
        if let Some(high) = self.pairs.partner(value) {
            return self.select_pair(value, high, alu);
        }
        match alu {
            _ if alu.is_comparison() => self.select_comparison(value, alu, arguments),
            _ if instruction.ty == Type::BOOL => self.select_logic(value, alu, arguments),
            Select => self.select_choice(value, arguments),
            FAdd | FSub | FMul | FMulLegacy | FFma | FFmaLegacy | FNeg | FAbs | FMin | FMax
            | FSaturate | FRcp | FRsq | FSqrt | FExp2 | FLog2 | FSinTurns | FCosTurns | FFloor
            | FCeil | FTrunc | FRoundEven | FFract | FLdexp | FFrexpMantissa | FFrexpExponent
            | FCanonicalize | CubeFace | CubeS | CubeT | CubeMajor => {
                self.select_float(value, alu, arguments);
            }
            ZeroExtend | SignExtend | Truncate | High | Pack | UToF | SToF | FToU | FToS
            | FConvert | FConvertTowardZero | FConvertToNearest | PackHalfTowardZero
            | PackUnorm16 | PackSnorm16 | PackUint16 | PackSint16 => {
                self.select_conversion(value, alu, arguments);
            }
            _ if self.function[arguments[0]].ty.bits == 64 => {
                self.select_wide(value, alu, arguments)
            }
            _ => self.select_integer(value, alu, arguments),
        }
    }

    /// Whether computing `value` again here would keep its operands only a little longer.
    fn is_recent(&self, value: Value) -> bool {
        const REACH: u32 = 48;
        self.current.0 - value.0 <= REACH
    }

    /// Whether a product became the output modifier of its argument, which is then gone.
    fn is_modifier(&self, product: Value) -> bool {
        self.word(product, 0) == self.word(self.function.argument(product, 0), 0)
    }

    /// The arguments of `value` if it is `wanted`, and fusing it into its one user frees it.
    #[inline]
    fn fusible(&self, value: Value, wanted: Alu) -> Option<[Value; 3]> {
        let arguments = self.function.match_alu(value, wanted)?;
        let is_free = self.analysis.uses(value) == 1 && !self.pairs.contains(value);
        (is_free && self.flow.in_this_loop(value)).then_some(arguments)
    }
}
