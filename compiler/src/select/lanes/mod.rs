//! Operations across lanes: votes, broadcasts, shuffles and derivatives.

mod reduce;
mod reduce_gcn;
mod shuffle;

use raddle_isa::Opcode::{self, *};
use raddle_isa::{Swizzle, Valu};

use super::Selector;
use super::emit::{MaskOp, emit};
use super::values::{Recipe, Words, constant_bits, halves};
use crate::ir::{Axis, SubgroupOp, Type, Value};
use crate::mir::{Bank, Operand};

/// The same DPP control, reading inactive lanes too.
pub(super) fn from_any_lane(mut swizzle: Swizzle) -> Swizzle {
    if let Swizzle::Dpp16 { fetch_inactive, .. } = &mut swizzle {
        *fetch_inactive = true;
    }
    swizzle
}

impl Selector<'_> {
    /// On GFX7, which has no DPP, `swizzle` must stay within quads.
    pub(super) fn move_lanes(&mut self, word: Operand, swizzle: Swizzle) -> Operand {
        /// The bit of `ds_swizzle`'s pattern that makes the rest a permutation of quads.
        const WITHIN_QUADS: u16 = 1 << 15;
        if let (true, Swizzle::Dpp16 { control, .. }) = (self.is_gfx7(), swizzle) {
            return self.lds_swizzle(word, WITHIN_QUADS | control);
        }
        self.alu_with(
            VMovB32,
            &[word.into()],
            Valu {
                swizzle,
                ..Valu::default()
            },
        )
    }

    /// The active lanes where a boolean has this value. SCC tells whether there are any.
    fn vote(&mut self, condition: Value, wanted: bool) -> Operand {
        let (inner, inverted) = self.without_not(condition);
        let op = if inverted == wanted {
            MaskOp::AND_NOT
        } else {
            MaskOp::AND
        };
        let mask = self.mask(inner);
        self.mask_op(op, &[self.exec(), mask])
    }

    /// A mask as the two words of a 64-bit value.
    fn mask_words(&self, mask: Operand) -> [Operand; 2] {
        if self.is_wave64() {
            halves(mask)
        } else {
            [mask, Operand::ZERO]
        }
    }

    /// The words that carry `data` between lanes. A boolean travels as zero or all ones.
    fn lane_words(&mut self, data: Value) -> Words {
        match self.function[data].ty {
            Type::BOOL => {
                Words::from_slice(&[emit!(self, VCndmaskB32, 0, u32::MAX, self.mask(data))])
            }
            _ => self.words(data),
        }
    }

    fn define_from_lanes(&mut self, value: Value, words: &[Operand]) {
        if self.function[value].ty != Type::BOOL {
            self.define_words(value, words);
        } else if words[0].is_vector() {
            let mask = emit!(self, VCmpNeU32, 0, words[0]);
            self.define_mask(value, mask, true);
        } else {
            emit!(self, SCmpLgU32, words[0], 0);
            self.define_from_scc(value, false);
        }
    }

    /// Defines `value` by moving each word of `data`. A word in an SGPR is the same in all lanes.
    fn move_words(
        &mut self,
        value: Value,
        data: Value,
        mut each: impl FnMut(&mut Self, Operand) -> Operand,
    ) {
        let mut words = self.lane_words(data);
        for word in words.iter_mut().filter(|word| word.is_vector()) {
            *word = each(self, *word);
        }
        self.define_from_lanes(value, &words);
    }

    /// A uniform lane number, where an instruction takes no literal.
    fn lane_number(&mut self, lane: Value) -> Operand {
        let word = self.scalar(lane);
        constant_bits(word).map_or(word, |lane| Operand::b32(lane % self.options.wave.lanes()))
    }

    fn read_lane(&mut self, value: Value, data: Value, lane: Value) {
        let lane = self.lane_number(lane);
        if self.function[data].ty == Type::BOOL {
            emit!(
                self,
                self.mask_opcode(MaskOp::TEST_BIT),
                self.mask(data),
                lane
            );
            return self.define_from_scc(value, false);
        }
        self.move_words(value, data, |selector, word| {
            emit!(selector, VReadlaneB32, word, lane)
        });
    }

    /// How many bits of a mask lie below each lane.
    fn count_below(&mut self, [low, high]: [Operand; 2]) -> Operand {
        let count = emit!(self, VMbcntLoU32B32, low, 0);
        if self.is_wave64() {
            emit!(self, VMbcntHiU32B32, high, count)
        } else {
            count
        }
    }

    pub(super) fn select_subgroup(&mut self, value: Value, op: SubgroupOp) {
        use SubgroupOp::*;
        let [a, b, c] = self.arguments(value);
        match op {
            Elect if self.flow.has_all_lanes() => self.define_mask(value, Operand::b32(1), true),
            Elect => {
                let first = emit!(self, self.mask_opcode(MaskOp::FIRST), self.exec());
                let mask = self.mask_op(MaskOp::SHIFT_LEFT, &[Operand::b32(1), first]);
                self.define_word(value, mask);
            }
            Any | All => {
                self.vote(a, op == Any);
                self.define_from_scc(value, op == All);
            }
            QuadAny | QuadAll => {
                let votes = self.vote(a, op == QuadAny);
                let quads = self.mask_op(MaskOp::WHOLE_QUADS, &[votes]);
                let mask = if op == QuadAny {
                    quads
                } else {
                    self.mask_op(MaskOp::NOT, &[quads])
                };
                self.define_word(value, mask);
            }
            Ballot => {
                let mask = match self.word(a, 0) {
                    mask @ Operand::Temp(_) if self.is_within_exec(a) => mask,
                    _ => self.vote(a, true),
                };
                self.define_words(value, &self.mask_words(mask));
            }
            InverseBallot => {
                let words = self.wide_words(a);
                let mask =
                    self.gather(Bank::Sgpr, &words[..self.options.wave.mask_dwords().into()]);
                self.define_word(value, mask);
            }
            CountBelow => {
                let count = self.count_below(self.wide_words(a));
                self.define_word(value, count);
            }
            ReadFirst => self.move_words(value, a, |selector, word| {
                emit!(selector, VReadfirstlaneB32, word)
            }),
            ReadLane => self.read_lane(value, a, b),
            WriteLane => {
                let lane = self.lane_number(c);
                let (mut words, replacements) = (self.lane_words(a), self.lane_words(b));
                for (word, replacement) in words.iter_mut().zip(replacements) {
                    // Before RDNA the instruction cannot read two SGPRs.
                    *word = if self.is_gcn() && !lane.is_constant() {
                        let only = self.mask_op(MaskOp::SHIFT_LEFT, &[Operand::b32(1), lane]);
                        emit!(self, VCndmaskB32, *word, replacement, only)
                    } else {
                        emit!(self, VWritelaneB32, replacement, lane, *word)
                    };
                }
                self.define_from_lanes(value, &words);
            }
            Shuffle if self.analysis.is_uniform(b) => self.read_lane(value, a, b),
            Shuffle | Swizzle { .. } | QuadPermute(_) if self.analysis.is_uniform(a) => {
                self.move_words(value, a, |_, word| word);
            }
            Shuffle => self.shuffle(value, a, b),
            Swizzle { and, or, xor } => {
                self.move_words(value, a, |selector, word| {
                    selector.swizzle(word, and & !or, xor ^ or)
                });
            }
            QuadPermute(lanes) => {
                let swizzle = from_any_lane(raddle_isa::Swizzle::dpp16(lanes.into()));
                self.move_words(value, a, |selector, word| {
                    selector.move_lanes(word, swizzle)
                });
            }
            Reduce { op, scan, cluster } => self.reduce(value, a, op, scan, cluster),
            // Direct3D 11 defines this one even where the rest of the quad is not running.
            Derivative { .. } if self.analysis.is_uniform(a) => {
                let zero = emit!(self, VMovB32, Operand::ZERO);
                self.define_word(value, zero);
            }
            Derivative { axis, fine } => self.derivative(value, a, axis, fine),
        }
    }

    /// The lanes of a quad are top left, top right, bottom left and bottom right.
    fn derivative(&mut self, value: Value, float: Value, axis: Axis, fine: bool) {
        let (from, to) = match (axis, fine) {
            (Axis::X, true) => ([0, 0, 2, 2], [1, 1, 3, 3]),
            (Axis::Y, true) => ([0, 1, 0, 1], [2, 3, 2, 3]),
            (Axis::X, false) => ([0; 4], [1; 4]),
            (Axis::Y, false) => ([0; 4], [2; 4]),
        };
        let opcode = match self.function[float].ty.bits {
            16 => VSubF16,
            32 => VSubF32,
            _ => return self.unsupported(),
        };
        let word = self.vector(float);
        let is_kept = word
            .class()
            .is_some_and(|class| class.bank == Bank::WholeWave);
        // Before RDNA an instruction cannot read an inactive lane, though its word is intact.
        let difference = if is_kept && self.is_gcn() {
            let whole =
                self.with_all_lanes(|selector, _| selector.across_quad(opcode, word, from, to));
            self.collect(self.vector_class(1), &[whole])
        } else {
            self.across_quad(opcode, word, from, to)
        };
        self.define_word(value, difference);
    }

    fn across_quad(
        &mut self,
        subtract: Opcode,
        word: Operand,
        from: [u16; 4],
        to: [u16; 4],
    ) -> Operand {
        let start = self.shared(Recipe::QuadLanes(word, from), |selector| {
            selector.move_lanes(word, from_any_lane(Swizzle::quad(from)))
        });
        if self.is_gfx7() {
            let end = self.move_lanes(word, Swizzle::quad(to));
            return emit!(self, subtract, end, start);
        }
        let valu = Valu {
            swizzle: from_any_lane(Swizzle::quad(to)),
            ..Valu::default()
        };
        self.alu_with(subtract, &[word.into(), start.into()], valu)
    }
}
