//! Reductions and scans. They run in all lanes, with the identity in those that were inactive.

use raddle_isa::Opcode::{self, *};
use raddle_isa::{Swizzle, Type as OperandType, Valu};

use crate::ir::{Alu, Scan, Type, Value};
use crate::mir::{Bank, Operand};
use crate::select::Selector;
use crate::select::alu::{float_opcode, is_signed, word_opcodes};
use crate::select::emit::{ALL_LANES, MaskOp, emit};
use crate::select::values::{Words, halves};

const SAME_LANE: u16 = 0b11_10_01_00;
/// DPP row masks.
pub(super) const ALL_ROWS: u8 = 0b1111;
pub(super) const ODD_ROWS: u8 = 0b1010;
pub(super) const UPPER_ROWS: u8 = 0b1100;

/// An operation at 32 or 64 bits, or at 16 if it is on floats.
#[derive(Clone, Copy)]
pub(super) struct Combiner {
    op: Alu,
    ty: Type,
    /// The width before it was extended, whose identity an exclusive scan must give.
    narrow: Type,
}

impl Combiner {
    pub(super) fn identity(self) -> Words {
        let ty = self.ty;
        let bits = match self.op {
            Alu::IMul => 1,
            Alu::And | Alu::UMin => ty.mask(),
            Alu::SMin => self.narrow.mask() >> 1,
            Alu::SMax => self.narrow.signed(self.narrow.sign_bit()) as u64,
            Alu::FAdd => ty.sign_bit(),
            Alu::FMul => ty.float_bits(1.0),
            Alu::FMin => ty.float_bits(f64::INFINITY),
            Alu::FMax => ty.float_bits(f64::NEG_INFINITY),
            _ => 0,
        };
        let words = [bits as u32, (bits >> 32) as u32].map(Operand::b32);
        Words::from_slice(&words[..=usize::from(ty.bits / 64)])
    }

    fn opcode(self) -> Option<Opcode> {
        let integer = word_opcodes(self.op).filter(|_| self.ty == Type::B32);
        float_opcode(self.op, self.ty.bits).or(integer.map(|(_, vector)| vector))
    }
}

/// DPP that leaves alone the lanes with no source, and those outside `row_mask`.
pub(super) fn partial(control: u16, row_mask: u8) -> Valu {
    let swizzle = Swizzle::Dpp16 {
        control,
        row_mask,
        bank_mask: 0xf,
        bound_control: false,
        fetch_inactive: false,
    };
    Valu {
        swizzle,
        ..Valu::default()
    }
}

impl Selector<'_> {
    pub(super) fn reduce(&mut self, value: Value, data: Value, op: Alu, scan: Scan, cluster: u8) {
        let lanes = self.options.wave.lanes();
        let cluster = u32::from(cluster).min(lanes);
        let mut combiner = Combiner {
            op,
            ty: self.function[data].ty,
            narrow: self.function[data].ty,
        };
        let mut words = self.lane_words(data);
        if float_opcode(op, 32).is_none() && combiner.ty.bits < 32 {
            if combiner.ty != Type::BOOL {
                words[0] = self.extended(data, is_signed(op));
            }
            combiner.ty = Type::B32;
        }
        if scan != Scan::Total && cluster < lanes {
            return self.unsupported();
        }
        if self.analysis.is_uniform(data)
            && cluster == lanes
            && let Some(words) = self.reduce_uniform(combiner, &words, scan)
        {
            return self.define_from_lanes(value, &words);
        }

        // The first instruction under the full mask may still read an ordinary register.
        for (index, word) in words.iter_mut().enumerate() {
            *word = if index == 0 {
                self.gather(Bank::Vgpr, &[*word])
            } else {
                self.for_all_lanes(*word)
            };
        }
        let mut words = self.with_all_lanes(|selector, active| {
            if active != ALL_LANES {
                for (word, identity) in words.iter_mut().zip(combiner.identity()) {
                    *word = emit!(selector, VCndmaskB32, identity, *word, active);
                }
            }
            match scan {
                Scan::Total if selector.is_gfx7() => {
                    selector.swizzled_total(combiner, words, cluster)
                }
                _ if selector.is_gfx7() => selector.swizzled_prefixes(combiner, words, scan),
                Scan::Total if selector.is_gcn() => {
                    selector.mirrored_total(combiner, words, cluster)
                }
                Scan::Total => selector.total(combiner, words, cluster),
                Scan::Inclusive => selector.prefixes(combiner, words),
                Scan::Exclusive => {
                    let shifted = selector.shift_up(combiner, &words);
                    selector.prefixes(combiner, shifted)
                }
            }
        });
        for word in words.iter_mut().filter(|word| {
            word.class()
                .is_some_and(|class| class.bank == Bank::WholeWave)
        }) {
            *word = self.collect(self.vector_class(1), &[*word]);
        }
        self.define_from_lanes(value, &words);
    }

    /// A value that is the same in all lanes needs only their count.
    fn reduce_uniform(
        &mut self,
        combiner: Combiner,
        words: &[Operand],
        scan: Scan,
    ) -> Option<Words> {
        use Alu::*;
        let scalar = |selector: &mut Self, word: Operand| match word.is_vector() {
            true => emit!(selector, VReadfirstlaneB32, word),
            false => word,
        };
        let count = match (combiner.op, scan) {
            (And | Or | UMin | UMax | SMin | SMax | FMin | FMax, Scan::Total | Scan::Inclusive) => {
                return Some(words.iter().map(|&word| scalar(self, word)).collect());
            }
            _ if words.len() > 1 => return None,
            (IAdd, Scan::Total) => emit!(self, self.mask_opcode(MaskOp::COUNT), self.exec()),
            (IAdd, _) => {
                let below = self.count_below(self.mask_words(self.exec()));
                self.word_op_with(IAdd, below, (scan == Scan::Inclusive).into())
            }
            _ => return None,
        };
        let sum = match scalar(self, words[0]) {
            word if word == Operand::b32(1) => count,
            word => self.word_op(IMul, count, word),
        };
        Some(Words::from_slice(&[sum]))
    }

    pub(super) fn combine(&mut self, combiner: Combiner, a: &[Operand], b: &[Operand]) -> Words {
        match (combiner.opcode(), a, b) {
            (Some(opcode), &[a0, a1], &[b0, b1]) => {
                let [a, b] = [[a0, a1], [b0, b1]].map(|words| self.pair(words, OperandType::F64));
                Words::from_slice(&halves(emit!(self, opcode, a, b)))
            }
            (None, &[a0, a1], &[b0, b1]) => {
                Words::from_slice(&self.wide_op(combiner.op, [a0, a1], [b0, b1]))
            }
            (Some(opcode), ..) => Words::from_slice(&[emit!(self, opcode, a[0], b[0])]),
            (None, ..) => Words::from_slice(&[self.word_op(combiner.op, a[0], b[0])]),
        }
    }

    /// Emits a DPP instruction whose untouched lanes keep `old`.
    fn dpp_onto(
        &mut self,
        opcode: Opcode,
        sources: &[Operand],
        old: Operand,
        valu: Valu,
    ) -> Operand {
        let uses: Words = sources.iter().copied().chain([old]).collect();
        let result = self.temp(self.vector_class(1));
        let instruction = self.push(opcode, &[result], &uses);
        (instruction.modifiers, instruction.tied) = (valu.into(), Some(sources.len() as u8));
        result
    }

    /// `words` as `valu` moves them, and the identity where it does not.
    fn moved(&mut self, combiner: Combiner, words: &[Operand], valu: Valu) -> Words {
        let each = words.iter().zip(combiner.identity());
        each.map(|(&word, identity)| self.dpp_onto(VMovB32, &[word], identity, valu))
            .collect()
    }

    /// Combines `sums` with `other` as `valu` moves it.
    pub(super) fn step(
        &mut self,
        combiner: Combiner,
        sums: &[Operand],
        other: &[Operand],
        valu: Valu,
    ) -> Words {
        match combiner
            .opcode()
            .filter(|opcode| sums.len() == 1 && opcode.has_short_form(self.generation))
        {
            Some(opcode) => {
                Words::from_slice(&[self.dpp_onto(opcode, &[other[0], sums[0]], sums[0], valu)])
            }
            None => {
                let moved = self.moved(combiner, other, valu);
                self.combine(combiner, &moved, sums)
            }
        }
    }

    pub(super) fn lane_of(&mut self, words: &[Operand], lane: u32) -> Words {
        words
            .iter()
            .map(|&word| emit!(self, VReadlaneB32, word, lane))
            .collect()
    }

    /// Each step joins a cluster with the one next to it. A whole wave's total ends in SGPRs.
    fn total(&mut self, combiner: Combiner, mut sums: Words, cluster: u32) -> Words {
        for distance in [1, 2, 4, 8]
            .into_iter()
            .filter(|&distance| u32::from(distance) < cluster)
        {
            sums = self.step(
                combiner,
                &sums,
                &sums,
                partial(Swizzle::ROW_XMASK + distance, ALL_ROWS),
            );
        }
        if cluster >= 32 {
            let other: Words = sums
                .iter()
                .map(|&word| self.permute_rows(word, true, |_| 0))
                .collect();
            sums = self.combine(combiner, &other, &sums);
        }
        if cluster == 64 {
            let upper = self.lane_of(&sums, 32);
            sums = self.combine(combiner, &upper, &sums);
        }
        if cluster == self.options.wave.lanes() {
            self.lane_of(&sums, 0)
        } else {
            sums
        }
    }

    fn prefixes(&mut self, combiner: Combiner, mut sums: Words) -> Words {
        for distance in [1, 2, 4, 8] {
            sums = self.step(
                combiner,
                &sums,
                &sums,
                partial(Swizzle::ROW_SHR + distance, ALL_ROWS),
            );
        }
        if self.is_gcn() {
            return self.carry_across_rows(combiner, sums);
        }
        let row_before: Words = sums
            .iter()
            .map(|&word| self.permute_rows(word, true, |_| 15))
            .collect();
        sums = self.step(combiner, &sums, &row_before, partial(SAME_LANE, ODD_ROWS));
        if self.is_wave64() {
            let mut lower_half = self.lane_of(&sums, 31);
            for word in &mut lower_half {
                *word = self.collect(self.vector_class(1), &[*word]);
            }
            sums = self.step(combiner, &sums, &lower_half, partial(SAME_LANE, UPPER_ROWS));
        }
        sums
    }

    /// Each lane gets the words of the lane before, and the first the identity.
    fn shift_up(&mut self, combiner: Combiner, words: &[Operand]) -> Words {
        if self.is_gcn() {
            return self.moved(combiner, words, partial(Swizzle::WAVE_SHR, ALL_ROWS));
        }
        let mut shifted = self.moved(combiner, words, partial(Swizzle::ROW_SHR + 1, ALL_ROWS));
        for first in (16..self.options.wave.lanes()).step_by(16) {
            let carried = self.lane_of(words, first - 1);
            for (word, carried) in shifted.iter_mut().zip(carried) {
                *word = emit!(self, VWritelaneB32, carried, first, *word);
            }
        }
        shifted
    }
}
