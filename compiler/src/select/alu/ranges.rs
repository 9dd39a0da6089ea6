//! Several comparisons with one bound, joined by `And` or `Or`, as one comparison of an extreme.

use raddle_isa::Opcode::{self, *};
use smallvec::SmallVec;

use super::boolean::vector_comparison;
use crate::ir::{Alu, Flags, Type, Value};
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::{MaskOp, Source, emit};

const MOST_TERMS: usize = 8;
type Terms = SmallVec<[Value; MOST_TERMS]>;

/// The opcodes that fold two and three compared values into the one that decides.
fn folds(join: Alu, comparison: Alu, bound_is_second: bool) -> Option<[Opcode; 2]> {
    let [least, greatest] = match (comparison, join) {
        (Alu::FLt | Alu::FGe, _) => [[VMinF32, VMin3F32], [VMaxF32, VMax3F32]],
        (Alu::ULt | Alu::UGe, _) => [[VMinU32, VMin3U32], [VMaxU32, VMax3U32]],
        (Alu::SLt | Alu::SGe, _) => [[VMinI32, VMin3I32], [VMaxI32, VMax3I32]],
        (Alu::IEq, Alu::And) | (Alu::INe, Alu::Or) => return Some([VOrB32, VOr3B32]),
        _ => return None,
    };
    let holds_when_low = matches!(comparison, Alu::FLt | Alu::ULt | Alu::SLt) == bound_is_second;
    Some(if holds_when_low == (join == Alu::Or) {
        least
    } else {
        greatest
    })
}

impl Selector<'_> {
    /// A comparison that may be merged. A minimum drops NaNs, which only `Or` does too.
    fn mergeable(&self, join: Alu, term: Value) -> Option<(Alu, [Value; 2])> {
        let (alu, _) = self.function[term]
            .alu()
            .filter(|(alu, _)| alu.is_comparison())?;
        let [a, b, _] = self.fusible(term, alu)?;
        let keeps_nan = matches!(alu, Alu::FLt | Alu::FGe)
            && self.function[term]
                .flags
                .intersects(Flags::KEEP_NAN | Flags::EXACT);
        let is_free =
            self.function[a].ty == Type::B32 && self.has_place(term) && self.is_recent(term);
        let is_zero_test = self.function.constant(b) == Some(0);
        let can_fold = is_zero_test || !matches!(alu, Alu::IEq | Alu::INe);
        (is_free && can_fold && !(keeps_nan && join == Alu::And)).then_some((alu, [a, b]))
    }

    /// Takes out of `terms` those that can merge with the one at `first`, and selects them.
    fn merge_group(&mut self, join: Alu, terms: &mut Terms, first: usize) -> Option<Operand> {
        let (alu, arguments) = self.mergeable(join, terms[first])?;
        let (side, opcodes, group) = [1, 0].into_iter().find_map(|side| {
            let matches = |&term: &Value| {
                self.mergeable(join, term)
                    .is_some_and(|(other, own)| other == alu && own[side] == arguments[side])
            };
            let group: Terms = terms[first..].iter().copied().filter(matches).collect();
            let folds_bits = matches!(alu, Alu::IEq | Alu::INe);
            (group.len() > 1 && (side == 1 || !folds_bits)).then_some((
                side,
                folds(join, alu, side == 1)?,
                group,
            ))
        })?;
        terms.retain(|term| !group.contains(term));

        let source = |value| {
            if matches!(alu, Alu::FLt | Alu::FGe) {
                self.float(value)
            } else {
                Source::from(value)
            }
        };
        let mut compared = arguments.map(source);
        let others = group[1..]
            .iter()
            .map(|&term| source(self.function.argument(term, 1 - side)));
        for more in others.collect::<SmallVec<[Source; MOST_TERMS]>>().chunks(2) {
            let sources = [compared[1 - side], more[0], more[more.len() - 1]];
            compared[1 - side] = self
                .alu(opcodes[more.len() - 1], &sources[..=more.len()])
                .into();
        }
        Some(emit!(
            self,
            vector_comparison(alu, 32),
            compared[0],
            compared[1]
        ))
    }

    /// Gives whether it selected `value`, which is `a join b`.
    pub(super) fn merge_comparisons(
        &mut self,
        value: Value,
        join: Alu,
        a: Value,
        b: Value,
    ) -> bool {
        let mut terms = Terms::from_slice(&[a, b]);
        let mut at = 0;
        while at < terms.len() && terms.len() < MOST_TERMS {
            match self.fusible(terms[at], join) {
                Some([first, second, _]) => {
                    terms[at] = first;
                    terms.push(second);
                }
                None => at += 1,
            }
        }
        let mut masks = SmallVec::<[Operand; MOST_TERMS]>::new();
        at = 0;
        while at < terms.len() {
            match self.merge_group(join, &mut terms, at) {
                Some(mask) => masks.push(mask),
                None => at += 1,
            }
        }
        if masks.is_empty() {
            return false;
        }
        let within_exec = join == Alu::And || terms.iter().all(|&term| self.is_within_exec(term));
        masks.extend(terms.into_iter().map(|term| self.mask(term)));
        let op = if join == Alu::And {
            MaskOp::AND
        } else {
            MaskOp::OR
        };
        let mask = masks[1..]
            .iter()
            .fold(masks[0], |all, &mask| self.mask_op(op, &[all, mask]));
        self.define_mask(value, mask, within_exec);
        true
    }
}
