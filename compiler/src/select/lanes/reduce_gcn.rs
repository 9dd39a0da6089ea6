//! The steps of reductions and scans before RDNA: the first DPP, and on GFX7 `ds_swizzle`.

use raddle_isa::Opcode::VCndmaskB32;
use raddle_isa::Swizzle;

use super::reduce::{ALL_ROWS, Combiner, ODD_ROWS, UPPER_ROWS, partial};
use crate::ir::Scan;
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::emit;
use crate::select::values::Words;

const LANES: u32 = 64;
const HALF: u32 = 32;
/// DPP controls that pair each cluster of 1, 2, 4 and 8 lanes with the one next to it.
const NEIGHBOURS: [u16; 4] = [
    0b10_11_00_01,
    0b01_00_11_10,
    Swizzle::ROW_HALF_MIRROR,
    Swizzle::ROW_MIRROR,
];

impl Selector<'_> {
    fn swizzled(&mut self, words: &[Operand], and: u32, xor: u32) -> Words {
        let each = words.iter();
        each.map(|&word| self.swizzle(word, and as u8, xor as u8))
            .collect()
    }

    /// Adds the last lane of each row to all the rows after it.
    pub(super) fn carry_across_rows(&mut self, combiner: Combiner, sums: Words) -> Words {
        let pairs = partial(Swizzle::ROW_BROADCAST_15, ODD_ROWS);
        let sums = self.step(combiner, &sums, &sums, pairs);
        let halves = partial(Swizzle::ROW_BROADCAST_31, UPPER_ROWS);
        self.step(combiner, &sums, &sums, halves)
    }

    pub(super) fn mirrored_total(
        &mut self,
        combiner: Combiner,
        mut sums: Words,
        cluster: u32,
    ) -> Words {
        for control in NEIGHBOURS.into_iter().take(cluster.ilog2() as usize) {
            sums = self.step(combiner, &sums, &sums, partial(control, ALL_ROWS));
        }
        match cluster {
            HALF => {
                let other = self.swizzled(&sums, u32::MAX, HALF / 2);
                self.combine(combiner, &other, &sums)
            }
            LANES => {
                let sums = self.carry_across_rows(combiner, sums);
                self.lane_of(&sums, LANES - 1)
            }
            _ => sums,
        }
    }

    pub(super) fn swizzled_total(
        &mut self,
        combiner: Combiner,
        mut sums: Words,
        cluster: u32,
    ) -> Words {
        for level in 0..cluster.min(HALF).ilog2() {
            let other = self.swizzled(&sums, u32::MAX, 1 << level);
            sums = self.combine(combiner, &other, &sums);
        }
        if cluster < LANES {
            return sums;
        }
        let upper = self.lane_of(&sums, HALF);
        let sums = self.combine(combiner, &upper, &sums);
        self.lane_of(&sums, 0)
    }

    /// At each level, the upper half of a cluster takes in the total of its lower half.
    pub(super) fn swizzled_prefixes(
        &mut self,
        combiner: Combiner,
        mut sums: Words,
        scan: Scan,
    ) -> Words {
        let mut before: Option<Words> = None;
        for half in (0..LANES.ilog2()).map(|level| 1 << level) {
            let mut lower = match half {
                HALF => self.lane_of(&sums, HALF - 1),
                _ => self.swizzled(&sums, !(2 * half - 1), half - 1),
            };
            let upper = (0..LANES).filter(|lane| lane & half != 0);
            let upper = upper.fold(0u64, |mask, lane| mask | 1 << lane);
            let upper = [upper as u32, (upper >> HALF) as u32].map(Operand::b32);
            let upper = self.collect(self.mask_class(), &upper);
            for (word, identity) in lower.iter_mut().zip(combiner.identity()) {
                *word = emit!(self, VCndmaskB32, identity, *word, upper);
            }
            sums = self.combine(combiner, &lower, &sums);
            if scan == Scan::Exclusive {
                before = Some(match before {
                    Some(before) => self.combine(combiner, &lower, &before),
                    None => lower,
                });
            }
        }
        before.unwrap_or(sums)
    }
}
