//! Pairs of operations that one instruction does.

use raddle_isa::Opcode::{self, *};

use crate::ir::{Alu, Flags, Value};
use crate::mir::{Op, Operand};
use crate::select::Selector;
use crate::select::emit::{Source, emit};

/// What a minimum or maximum fuses to.
struct Extremes {
    opposite: Alu,
    of_three: Opcode,
    median: Opcode,
    /// From GFX11: this operation after its opposite.
    after_opposite: Option<Opcode>,
}

fn extremes(alu: Alu, bits: u8) -> Option<Extremes> {
    let (opposite, of_three, median, after_opposite) = match (alu, bits) {
        (Alu::FMin, 32) => (Alu::FMax, VMin3F32, VMed3F32, Some(VMaxminF32)),
        (Alu::FMax, 32) => (Alu::FMin, VMax3F32, VMed3F32, Some(VMinmaxF32)),
        (Alu::FMin, 16) => (Alu::FMax, VMin3F16, VMed3F16, Some(VMaxminF16)),
        (Alu::FMax, 16) => (Alu::FMin, VMax3F16, VMed3F16, Some(VMinmaxF16)),
        (Alu::UMin, 32) => (Alu::UMax, VMin3U32, VMed3U32, Some(VMaxminU32)),
        (Alu::UMax, 32) => (Alu::UMin, VMax3U32, VMed3U32, Some(VMinmaxU32)),
        (Alu::SMin, 32) => (Alu::SMax, VMin3I32, VMed3I32, Some(VMaxminI32)),
        (Alu::SMax, 32) => (Alu::SMin, VMax3I32, VMed3I32, Some(VMinmaxI32)),
        (Alu::UMin, 16) => (Alu::UMax, VMin3U16, VMed3U16, None),
        (Alu::UMax, 16) => (Alu::UMin, VMax3U16, VMed3U16, None),
        (Alu::SMin, 16) => (Alu::SMax, VMin3I16, VMed3I16, None),
        (Alu::SMax, 16) => (Alu::SMin, VMax3I16, VMed3I16, None),
        _ => return None,
    };
    Some(Extremes {
        opposite,
        of_three,
        median,
        after_opposite,
    })
}

impl Selector<'_> {
    /// Whether one vector instruction can read all three with no copy.
    pub(super) fn fit_together(&self, values: [Value; 3]) -> bool {
        let words = values.map(|value| self.word(value, 0));
        let is_literal = |word: &&Operand| matches!(word, Operand::Literal(_));
        let on_bus = |word: &&Operand| !word.is_vector() && !matches!(word, Operand::Inline(_));
        words.iter().filter(is_literal).count() <= 1
            && words.iter().filter(on_bus).count() <= self.generation.constant_bus_limit()
    }

    /// `(inner a, inner b, other)` where either argument is a fusible `inner`.
    fn either(&self, inner: Alu, a: Value, b: Value) -> Option<[Value; 3]> {
        [(a, b), (b, a)].into_iter().find_map(|(nested, other)| {
            let [x, y, _] = self.fusible(nested, inner)?;
            Some([x, y, other]).filter(|&all| self.fit_together(all))
        })
    }

    fn three(&mut self, opcode: Opcode, values: [Value; 3]) -> Option<Operand> {
        Some(self.alu(opcode, &values.map(Source::from)))
    }

    pub(super) fn fuse_integer(&mut self, alu: Alu, [a, b, _]: [Value; 3]) -> Option<Operand> {
        use Alu::*;
        if alu == Not {
            let [x, y, _] = self.fusible(a, Xor)?;
            return Some(emit!(
                self,
                if self.is_vector(a) {
                    VXnorB32
                } else {
                    SXnorB32
                },
                x,
                y
            ));
        }
        if !self.is_vector(a) && !self.is_vector(b) {
            return self.fuse_scalar(alu, a, b);
        }
        if alu == Or
            && let Some(word) = self.funnel_shift(a, b).or_else(|| self.funnel_shift(b, a))
        {
            return Some(word);
        }
        let patterns: &[(Alu, Opcode)] = match alu {
            IAdd => &[
                (Shl, VLshlAddU32),
                (UMul24, VMadU32U24),
                (IAdd, VAdd3U32),
                (Xor, VXadU32),
            ],
            Or => &[(Shl, VLshlOrB32), (And, VAndOrB32), (Or, VOr3B32)],
            Xor => &[(Xor, VXor3B32)],
            UMin | UMax | SMin | SMax => return self.fuse_extremes(alu, a, b),
            _ => &[],
        };
        if let (IAdd, Some(all @ [x, y, _])) = (alu, self.either(IMul, a, b))
            && self.fit_24_bits(x, y)
        {
            return self.three(VMadU32U24, all);
        }
        // Before GFX9 a small shift and a sum can still be one multiply-add.
        if alu == IAdd
            && !self.has(VLshlAddU32)
            && let Some([word, count, other]) = self.either(Shl, a, b)
            && let Some(count @ ..=6) = self.function.constant(count)
            && self.fit_24_bits(word, word)
        {
            return Some(emit!(self, VMadU32U24, word, 1u32 << count, other));
        }
        for &(inner, opcode) in patterns {
            if self.has(opcode)
                && let Some(all) = self.either(inner, a, b)
            {
                return self.three(opcode, all);
            }
        }
        match alu {
            IAdd => self.add_count(a, b).or_else(|| self.add_count(b, a)),
            Shl if self.has(VAddLshlU32) => {
                let [x, y, _] = self.fusible(a, IAdd)?;
                self.fit_together([x, y, b])
                    .then(|| emit!(self, VAddLshlU32, x, y, b))
            }
            And => {
                let (inverted, other) = self.with_not(a, b)?;
                Some(emit!(self, VBfiB32, inverted, 0, other))
            }
            _ => None,
        }
    }

    /// The argument of a fusible `Not` on either side, and the other side.
    fn with_not(&self, a: Value, b: Value) -> Option<(Value, Value)> {
        [(a, b), (b, a)]
            .into_iter()
            .find_map(|(not, other)| Some((self.fusible(not, Alu::Not)?[0], other)))
    }

    /// Adds a boolean or a count of bits.
    fn add_count(&mut self, count: Value, other: Value) -> Option<Operand> {
        if let Some([word, ..]) = self.fusible(count, Alu::BitCount) {
            return (self.function[word].ty.bits == 32)
                .then(|| emit!(self, VBcntU32B32, word, other));
        }
        let [condition, yes, no] = self.fusible(count, Alu::Select)?;
        let opcode = match (
            self.function.constant(yes)? as i32,
            self.function.constant(no)?,
        ) {
            (1, 0) => VAddCoCiU32,
            (-1, 0) => VSubrevCoCiU32,
            _ => return None,
        };
        self.is_vector(count)
            .then(|| emit!(self, opcode, 0, other, self.mask(condition)))
    }

    fn fuse_scalar(&mut self, alu: Alu, a: Value, b: Value) -> Option<Operand> {
        match alu {
            Alu::IAdd if self.has(SLshl1AddU32) => {
                let [word, count, other] = self.either(Alu::Shl, a, b)?;
                let opcodes = [SLshl1AddU32, SLshl2AddU32, SLshl3AddU32, SLshl4AddU32];
                let opcode =
                    *opcodes.get(self.function.constant(count)?.checked_sub(1)? as usize)?;
                Some(emit!(self, opcode, word, other))
            }
            Alu::And | Alu::Or => {
                let (inverted, other) = self.with_not(a, b)?;
                Some(emit!(
                    self,
                    if alu == Alu::And {
                        SAndNot1B32
                    } else {
                        SOrNot1B32
                    },
                    other,
                    inverted
                ))
            }
            _ => None,
        }
    }

    /// A binary operation that takes one operand from another lane itself.
    pub(super) fn fuse_lane_move(
        &mut self,
        opcode: Opcode,
        [a, b, c]: [Value; 3],
    ) -> Option<Operand> {
        let is_binary =
            opcode.operands().len() == 2 && c.is_none() && opcode.has_short_form(self.generation);
        let orders = [
            Some((a, b)),
            (opcode.commuted() == Some(opcode)).then_some((b, a)),
        ];
        let (position, other) = orders
            .into_iter()
            .flatten()
            .filter(|_| is_binary)
            .find_map(|(moved, other)| {
                let (position, VMovB32) = self.sole_producer(moved)? else {
                    return None;
                };
                (self.is_under_this_exec(position) && self.is_vector(other))
                    .then_some((position, other))
            })?;
        let lane_move = self.program.instructions[position];
        let word = self.program.uses(&lane_move)[0];
        Some(self.alu_with(
            opcode,
            &[word.into(), other.into()],
            lane_move.modifiers.valu(),
        ))
    }

    /// Whether an instruction is near, and no marker lies between.
    fn is_under_this_exec(&self, position: usize) -> bool {
        const REACH: usize = 32;
        let since = &self.program.instructions[position..];
        since.len() <= REACH && since.iter().all(|instruction| instruction.op != Op::Leave)
    }

    /// `(a << 32 - n) | (b >> n)`.
    fn funnel_shift(&mut self, left: Value, right: Value) -> Option<Operand> {
        let ([high, up, _], [low, down, _]) = (
            self.fusible(left, Alu::Shl)?,
            self.fusible(right, Alu::UShr)?,
        );
        let [up, down] = [self.function.constant(up)?, self.function.constant(down)?];
        (up % 32 + down % 32 == 32).then(|| emit!(self, VAlignbitB32, high, low, down as u32 % 32))
    }

    /// `max(min(x, y), min(max(x, y), z))`, or its dual. The instruction treats NaNs otherwise.
    fn median(&self, outer: Alu, opposite: Alu, a: Value, b: Value) -> Option<[Value; 3]> {
        let operands = |value, alu| {
            let [x, y, _] = self.function.match_alu(value, alu)?;
            self.flow.in_this_loop(value).then_some([x, y])
        };
        let sides = [operands(a, opposite)?, operands(b, opposite)?];
        if self.function[self.current].flags.contains(Flags::KEEP_NAN) {
            return None;
        }
        [sides, [sides[1], sides[0]]]
            .into_iter()
            .find_map(|[[x, y], [first, second]]| {
                let is_of_both =
                    |value| operands(value, outer).is_some_and(|it| it == [x, y] || it == [y, x]);
                match [first, second].map(is_of_both) {
                    [true, _] => Some([x, y, second]),
                    [_, true] => Some([x, y, first]),
                    _ => None,
                }
            })
    }

    /// Minimums, maximums and medians of three, and clamps.
    pub(super) fn fuse_extremes(&mut self, alu: Alu, a: Value, b: Value) -> Option<Operand> {
        let extremes = extremes(alu, self.function[a].ty.bits).filter(|it| self.has(it.median))?;
        let is_float = matches!(alu, Alu::FMin | Alu::FMax);
        let (opcode, all) = match self.either(alu, a, b) {
            Some(all) => (extremes.of_three, all),
            None if let Some(all) = self.median(alu, extremes.opposite, a, b) => {
                (extremes.median, all)
            }
            None => match self.either(extremes.opposite, a, b)? {
                all if self.is_gfx11()
                    && let Some(opcode) = extremes.after_opposite =>
                {
                    (opcode, all)
                }
                all @ [_, inner, outer] if self.is_clamp(alu, inner, outer) => {
                    (extremes.median, all)
                }
                _ => return None,
            },
        };
        let sources = all.map(|each| {
            if is_float {
                self.float(each)
            } else {
                each.into()
            }
        });
        Some(self.alu(opcode, &sources))
    }

    /// Whether the bounds are in order. The median of NaN is the lower bound.
    fn is_clamp(&self, outer_op: Alu, inner: Value, outer: Value) -> bool {
        let ty = self.function[inner].ty;
        let (Some(inner), Some(outer)) =
            (self.function.constant(inner), self.function.constant(outer))
        else {
            return false;
        };
        let keeps_nan = self.function[self.current].flags.contains(Flags::KEEP_NAN);
        match outer_op {
            Alu::FMin => ty.float(inner) < ty.float(outer),
            Alu::FMax => ty.float(outer) < ty.float(inner) && !keeps_nan,
            Alu::UMin => inner <= outer,
            Alu::UMax => outer <= inner,
            Alu::SMin => ty.signed(inner) <= ty.signed(outer),
            _ => ty.signed(outer) <= ty.signed(inner),
        }
    }
}
