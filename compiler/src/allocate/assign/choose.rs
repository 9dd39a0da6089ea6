//! Chooses among the free registers.

use raddle_isa::Opcode;

use super::Assigner;
use super::file::{VCC, alignment, lowest_run, span};
use crate::allocate::affinity::accumulator;
use crate::allocate::values::tracked;
use crate::mir::{Bank, Class, Instruction, Op, Slice, Temp};

/// How many phis and tuples ahead a definition looks for one that has a place.
const LOOKAHEAD: usize = 4;

fn may_pair(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Hardware(opcode) if opcode.dual_number().is_some() || opcode == Opcode::VFmaF32)
}

impl Assigner<'_> {
    /// Whether the hardware takes a tuple of this class at this index.
    #[inline]
    pub(super) fn is_valid(&self, class: Class, first: u16) -> bool {
        let span = span(class.bank, self.limits.roomy);
        let within = first >= span.start && first + u16::from(class.dwords) <= span.end;
        within && first & (alignment(class) - 1) == 0
            || first == VCC && class.bank == Bank::Sgpr && class.dwords <= 2
    }

    #[inline]
    pub(super) fn is_open(&self, class: Class, first: u16) -> bool {
        self.is_valid(class, first) && self.file.free.contains_run(first, class.dwords)
    }

    /// The free run that suits a result best, if there is any.
    #[inline(always)]
    pub(super) fn choose(
        &mut self,
        instruction: Option<&Instruction>,
        slice: Slice,
    ) -> Option<u16> {
        let affinity = self.affinities[slice.temp.index()];
        if affinity.leader().is_some() || self.plans[slice.temp.index()].is_some() {
            let fallback = instruction.and_then(|it| self.in_place(it, slice.class));
            return self.choose_for_leader(slice, fallback);
        }
        if affinity.wants_vcc && self.is_open(slice.class, VCC) {
            return Some(VCC);
        }
        let in_place = instruction.and_then(|it| self.in_place(it, slice.class));
        if self.issues_pairs && instruction.is_some_and(may_pair) {
            self.last_half = in_place
                .or_else(|| self.beside_last_half())
                .or_else(|| self.any_free(slice.class))?;
            return Some(self.last_half);
        }
        in_place.or_else(|| self.any_free(slice.class))
    }

    /// The halves of a pair write an even and an odd VGPR, and read from different banks of four.
    /// So results that follow each other go round the banks.
    fn beside_last_half(&self) -> Option<u16> {
        const FIRST_BANK: u64 = 0x1111_1111_1111_1111;
        let in_bank = |step: u16| {
            let bank = FIRST_BANK << ((self.last_half + step) % 4);
            lowest_run(Class::vgpr(1), span(Bank::Vgpr, self.limits.snug), |word| {
                self.unwanted(word) & bank
            })
        };
        in_bank(1).or_else(|| in_bank(3))
    }

    /// One word of the free registers that nothing is waiting for.
    #[inline]
    fn unwanted(&self, word: usize) -> u64 {
        self.file.free[word] & !(self.planned.registers[word] | self.awaited.registers[word])
    }

    /// The register of a multiply-add's addend, if that has just died.
    #[inline]
    fn in_place(&self, instruction: &Instruction, class: Class) -> Option<u16> {
        let addend = tracked(self.program.uses(instruction)[accumulator(instruction)?])?;
        let first = self.location(addend, 0);
        (self.is_open(class, first) && !self.awaited.registers.contains(first)).then_some(first)
    }

    #[inline]
    pub(super) fn any_free(&self, class: Class) -> Option<u16> {
        let free = &self.file.free;
        let unwanted = |word| self.unwanted(word);
        let snug = span(class.bank, self.limits.snug);
        lowest_run(class, snug.clone(), unwanted)
            .or_else(|| {
                lowest_run(class, span(class.bank, self.limits.roomy), unwanted)
                    .filter(|_| class.dwords > 1)
            })
            .or_else(|| {
                lowest_run(class, span(class.bank, self.limits.roomy), |word| {
                    free[word]
                })
            })
    }

    /// A temporary and those that it flows into, each with the offset at which it lies in them.
    fn leaders(&self, temp: Temp) -> impl Iterator<Item = (Temp, i16)> {
        let next = |&(temp, offset): &(Temp, i16)| {
            let (leader, further) = self.affinities[temp.index()].leader()?;
            Some((leader, offset + i16::from(further)))
        };
        std::iter::successors(Some((temp, 0)), next).take(LOOKAHEAD)
    }

    /// Where a temporary belongs if one of its leaders has a place.
    pub(super) fn planned_place(&self, temp: Temp) -> Option<u16> {
        self.leaders(temp)
            .find_map(|(leader, offset)| self.plans[leader.index()]?.checked_add_signed(offset))
    }

    fn choose_for_leader(&mut self, slice: Slice, fallback: Option<u16>) -> Option<u16> {
        if let Some(first) = self.planned_place(slice.temp) {
            let open = self.is_open(slice.class, first).then_some(first);
            return open.or(fallback).or_else(|| self.any_free(slice.class));
        }
        // It is the first of its family, so it finds room for the largest of them.
        let size = |&(leader, _): &(Temp, i16)| self.program.class(leader).dwords;
        let (largest, offset) = self
            .leaders(slice.temp)
            .min_by_key(|it| std::cmp::Reverse(size(it)))?;
        let class = self.program.class(largest);
        let around = |first: u16| {
            first
                .checked_add_signed(-offset)
                .filter(|&start| self.is_open(class, start))
        };
        let start = fallback.and_then(around).or_else(|| self.any_free(class));
        let first = start.and_then(|start| start.checked_add_signed(offset));
        let first = first.filter(|&first| self.is_open(slice.class, first));
        let first = first.or(fallback).or_else(|| self.any_free(slice.class))?;
        self.plan_around(slice.temp, first);
        Some(first)
    }

    /// Gives places to the leaders of a temporary that has just got its own.
    pub(super) fn plan_around(&mut self, temp: Temp, first: u16) {
        let leaders: smallvec::SmallVec<[_; LOOKAHEAD]> = self.leaders(temp).skip(1).collect();
        for (leader, offset) in leaders {
            let class = self.program.class(leader);
            let start = first
                .checked_add_signed(-offset)
                .filter(|&start| self.is_valid(class, start));
            let (Some(start), None) = (start, self.plans[leader.index()]) else {
                return;
            };
            self.plans[leader.index()] = Some(start);
            if class.dwords > self.program.class(temp).dwords {
                self.planned.reserve(
                    start,
                    class.dwords,
                    self.affinities[leader.index()].position + 1,
                );
            }
        }
    }

    /// The free run for a `Collect` in which most of its parts already are.
    pub(super) fn choose_around_parts(
        &self,
        instruction: &Instruction,
        result: Slice,
    ) -> Option<u16> {
        let mut offset = 0;
        let mut starts = smallvec::SmallVec::<[(u16, u8); 8]>::new();
        for &part in self.program.uses(instruction) {
            let start = tracked(part).and_then(|slice| self.location(slice, 0).checked_sub(offset));
            if let Some(start) = start.filter(|&start| self.is_open(result.class, start)) {
                match starts.iter_mut().find(|(other, _)| *other == start) {
                    Some((_, in_place)) => *in_place += part.dwords(),
                    None => starts.push((start, part.dwords())),
                }
            }
            offset += u16::from(part.dwords());
        }
        starts
            .into_iter()
            .max_by_key(|&(_, in_place)| in_place)
            .map(|(start, _)| start)
    }
}
