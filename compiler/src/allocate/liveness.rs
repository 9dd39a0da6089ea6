//! Which dwords are live where: SGPRs along linear edges, VGPRs along logical ones.
//!
//! One walk goes backwards through the blocks. Before it enters a loop, a first walk through that
//! loop, blind to back edges, finds what the loop needs from before it.

use std::ops::Range;

use super::flow::{Edge, Flow, final_uses, positions};
use super::pressure::Pressure;
use super::values::{
    BANKS, Dwords, Value, ValueSet, Values, all_of, each, pressure_of, side, tracked,
};
use crate::mir::{Bank, BlockId, Flags, Instruction, Op, Operand, Program, Slice};
use crate::{Error, Result};

/// The values of one bank that are live between two blocks: a part of [`Liveness::words`].
/// Blocks that change nothing share one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Snapshot {
    start: u32,
    end: u32,
    count: i32,
}

/// A word of a set that is not zero, and its position.
pub type Word = (u32, u64);

pub struct Liveness {
    pub values: Values,
    pub flow: Flow,
    /// Per block and bank. The results of its phis are not live into a block.
    pub live_in: Vec<[Snapshot; 2]>,
    pub live_out: Vec<[Snapshot; 2]>,
    words: Vec<Word>,
    /// Per operand: the dwords that die at a use, or that a definition leaves unused. For the
    /// operand of a phi it is all of them, if it can give its registers to the phi, or none.
    pub ends: Vec<Dwords>,
    /// Per instruction: the registers in use while it runs.
    pub pressure: Vec<Pressure>,
    /// Per block: the registers in use at its end, with the copies for its first edges.
    pub exit_pressure: Vec<Pressure>,
    pub peak: Pressure,
}

/// The live values at one point of a backward walk.
pub struct LiveSet {
    pub values: ValueSet,
    pub pressure: Pressure,
    /// Per bank: what it was last equal to.
    snapshots: [Snapshot; 2],
    /// Per bank: the words of crossing values that have changed since.
    changed: [Vec<u32>; 2],
    crossing_words: u32,
}

impl LiveSet {
    pub fn new(values: &Values) -> Self {
        Self {
            values: ValueSet::new(values),
            pressure: Pressure::default(),
            snapshots: Default::default(),
            changed: Default::default(),
            crossing_words: values.crossing[1].end as u32,
        }
    }

    #[inline]
    fn note_change(&mut self, bank: Bank, first: Value) {
        let word = first / u64::BITS;
        if word < self.crossing_words && self.changed[side(bank)].last() != Some(&word) {
            self.changed[side(bank)].push(word);
        }
    }

    /// Returns the dwords of the slice that die at this use.
    #[inline(always)]
    fn read(&mut self, values: &Values, slice: Slice) -> Dwords {
        let first = values.of(slice);
        let dying = self.values.insert(first, all_of(slice));
        if dying != 0 {
            self.pressure += pressure_of(slice, dying);
            self.note_change(slice.class.bank, first);
        }
        dying
    }

    /// Returns the dwords that nothing reads.
    #[inline(always)]
    fn define(&mut self, values: &Values, slice: Slice) -> Dwords {
        let first = values.of(slice);
        let used = self.values.remove(first, all_of(slice));
        self.pressure -= pressure_of(slice, used);
        self.note_change(slice.class.bank, first);
        all_of(slice) & !used
    }
}

impl Liveness {
    pub fn of(program: &mut Program) -> Result<Self> {
        let blocks = program.blocks.len();
        let mut liveness = Self {
            values: Values::number(program)?,
            flow: Flow::of(program),
            live_in: vec![Default::default(); blocks],
            live_out: vec![Default::default(); blocks],
            words: Vec::with_capacity(4 * blocks),
            ends: vec![0; program.operands.len()],
            pressure: vec![Pressure::default(); program.instructions.len()],
            exit_pressure: vec![Pressure::default(); blocks],
            peak: Pressure::default(),
        };
        let mut set = LiveSet::new(&liveness.values);
        liveness.walk(&mut set, program);
        for &(temp, _) in &program.arguments {
            set.define(
                &liveness.values,
                Slice {
                    temp,
                    first: 0,
                    class: program.class(temp),
                },
            );
        }
        if set.pressure != Pressure::default() {
            return Err(Error::internal(
                "a temporary is used where it is not defined",
            ));
        }
        Ok(liveness)
    }

    #[inline]
    pub fn words(&self, snapshot: Snapshot) -> &[Word] {
        &self.words[snapshot.start as usize..snapshot.end as usize]
    }

    pub fn members(&self, snapshot: Snapshot) -> impl Iterator<Item = Value> {
        let words = self.words(snapshot).iter();
        words.flat_map(|&(word, bits)| {
            each(bits).map(move |bit| word * u64::BITS + Value::from(bit))
        })
    }

    /// Finds the values that the blocks of a loop need, but for those that go round it.
    fn survey_loop(&mut self, set: &mut LiveSet, program: &Program, blocks: Range<usize>) {
        for index in blocks.rev() {
            self.start_block(set, program, BlockId(index as u32));
            for instruction in program.instructions_of(&program.blocks[index]).iter().rev() {
                let crossing =
                    |&operand: &Operand| tracked(operand).filter(|it| self.values.crosses(it.temp));
                for slice in program.definitions(instruction).iter().filter_map(crossing) {
                    set.define(&self.values, slice);
                }
                if instruction.op != Op::Phi {
                    for slice in program.uses(instruction).iter().filter_map(crossing) {
                        set.read(&self.values, slice);
                    }
                }
            }
            self.live_in[index] = BANKS.map(|bank| self.save(set, bank));
        }
    }

    /// What an outer loop needs stays live all through an inner one.
    fn nest(&mut self, set: &mut LiveSet, inner: BlockId, outer: BlockId) {
        for bank in BANKS {
            self.restore(set, bank, self.live_in[outer.index()][side(bank)]);
            self.unite(set, bank, self.live_in[inner.index()][side(bank)]);
            self.live_in[inner.index()][side(bank)] = self.save(set, bank);
        }
    }

    fn walk(&mut self, set: &mut LiveSet, program: &Program) {
        let mut open_loops: Vec<BlockId> = Vec::new();
        for index in (0..program.blocks.len()).rev() {
            let (id, block) = (BlockId(index as u32), &program.blocks[index]);
            let back_edge = self
                .flow
                .edges(id, Bank::Sgpr)
                .iter()
                .find(|edge| edge.target <= id);
            let header = back_edge.map(|edge| edge.target);
            if let Some(header) = header {
                match open_loops.last() {
                    None => self.survey_loop(set, program, header.index()..index + 1),
                    Some(&outer) => self.nest(set, header, outer),
                }
                open_loops.push(header);
            }

            let copies = self.start_block(set, program, id);
            self.live_out[index] = BANKS.map(|bank| self.save(set, bank));
            self.read_terminator(set, program, id);
            self.exit_pressure[index] = set.pressure + copies;
            let mut peak = self.peak.max(self.exit_pressure[index]);
            for position in positions(block).rev() {
                let pressure = self.step(set, program, &program.instructions[position]);
                self.pressure[position] = pressure;
                peak = peak.max(pressure);
            }
            self.peak = peak;
            self.live_in[index] = BANKS.map(|bank| self.save(set, bank));
            open_loops.pop_if(|header| *header == id);
        }
    }

    /// A snapshot of one bank of the set, which must have only crossing values.
    #[inline]
    fn save(&mut self, set: &mut LiveSet, bank: Bank) -> Snapshot {
        let (old, changed) = (set.snapshots[side(bank)], &mut set.changed[side(bank)]);
        if changed.is_empty() {
            return old;
        }
        if changed.len() > 1 {
            changed.sort_unstable();
            changed.dedup();
        }
        let start = self.words.len() as u32;
        self.words
            .reserve((old.end - old.start) as usize + changed.len());
        let mut kept = old.start as usize;
        for &word in changed.iter() {
            while kept < old.end as usize && self.words[kept].0 <= word {
                if self.words[kept].0 < word {
                    self.words.push(self.words[kept]);
                }
                kept += 1;
            }
            if set.values.0[word as usize] != 0 {
                self.words.push((word, set.values.0[word as usize]));
            }
        }
        self.words.extend_from_within(kept..old.end as usize);
        changed.clear();
        let new = Snapshot {
            start,
            end: self.words.len() as u32,
            count: set.pressure[bank],
        };
        set.snapshots[side(bank)] = new;
        new
    }

    /// Makes one bank of the set equal to a snapshot.
    #[inline]
    fn restore(&self, set: &mut LiveSet, bank: Bank, snapshot: Snapshot) {
        let old = std::mem::replace(&mut set.snapshots[side(bank)], snapshot);
        let changed = &mut set.changed[side(bank)];
        if old != snapshot || !changed.is_empty() {
            changed
                .drain(..)
                .for_each(|word| set.values.0[word as usize] = 0);
            self.words(old)
                .iter()
                .for_each(|&(word, _)| set.values.0[word as usize] = 0);
            self.words(snapshot)
                .iter()
                .for_each(|&(word, bits)| set.values.0[word as usize] = bits);
            set.pressure += Pressure::of(bank, snapshot.count - set.pressure[bank]);
        }
    }

    fn unite(&self, set: &mut LiveSet, bank: Bank, snapshot: Snapshot) {
        for &(word, bits) in self.words(snapshot) {
            let live = &mut set.values.0[word as usize];
            if bits & !*live != 0 {
                set.pressure += Pressure::of(bank, (bits & !*live).count_ones() as i32);
                *live |= bits;
                set.changed[side(bank)].push(word);
            }
        }
    }

    /// Makes the set what was found to be live at the end of a block.
    pub fn resume(&self, set: &mut LiveSet, program: &Program, id: BlockId) {
        for bank in BANKS {
            self.restore(set, bank, self.live_out[id.index()][side(bank)]);
        }
        self.read_terminator(set, program, id);
    }

    /// Makes the set what is live at the end of a block. Returns the
    /// registers of the phis that cannot take over their first operand's.
    #[inline]
    fn start_block(&mut self, set: &mut LiveSet, program: &Program, id: BlockId) -> Pressure {
        let mut copies = Pressure::default();
        for bank in BANKS {
            let live_in = |block: BlockId| self.live_in[block.index()][side(bank)];
            let Some((first, others)) = self.flow.edges(id, bank).split_first() else {
                self.restore(set, bank, Snapshot::default());
                continue;
            };
            self.restore(set, bank, live_in(first.target));
            for block in others.iter().map(|edge| edge.target) {
                if live_in(block) != set.snapshots[side(bank)] {
                    self.unite(set, bank, live_in(block));
                }
            }
        }
        for index in 0..self.flow.all_edges(id).len() {
            let edge = self.flow.all_edges(id)[index];
            if !self.flow.fed_by(edge).is_empty() {
                copies += self.feed_phis(set, program, edge);
            }
        }
        for slice in final_uses(program, program.block(id)).filter_map(tracked) {
            if self.values.crosses(slice.temp) {
                set.read(&self.values, slice);
            }
        }
        copies
    }

    /// Adds the terminator's operand, which no snapshot has if it is local to the block.
    #[inline]
    fn read_terminator(&self, set: &mut LiveSet, program: &Program, id: BlockId) {
        if let Some(slice) = program.block(id).terminator.operand().and_then(tracked) {
            set.read(&self.values, slice);
        }
    }

    fn feed_phis(&mut self, set: &mut LiveSet, program: &Program, edge: Edge) -> Pressure {
        let mut copies = Pressure::default();
        let needed = self.live_in[edge.target.index()][side(edge.bank)];
        let mut given = smallvec::SmallVec::<[(Value, u8); 16]>::new();
        for phi in self.flow.fed_by(edge) {
            let operand = tracked(program.operands[phi.operand(edge)]);
            let gives = operand.is_some_and(|slice| {
                let (first, dwords) = (self.values.of(slice), slice.class.dwords);
                let is_otherwise_dead = set.read(&self.values, slice) == all_of(slice);
                // If it is live already, that may be for another edge only.
                let overlaps = |&(other, size): &(Value, u8)| {
                    first < other + Value::from(size) && other < first + Value::from(dwords)
                };
                let gives = slice.class == phi.result.class
                    && (is_otherwise_dead
                        || !self.includes_any(needed, first, all_of(slice))
                            && !given.iter().any(overlaps));
                if gives {
                    given.push((first, dwords));
                }
                gives
            });
            self.ends[phi.operand(edge)] = if gives { all_of(phi.result) } else { 0 };
            if !gives && edge.index == 0 && !edge.defers(program, *phi) {
                copies += pressure_of(phi.result, all_of(phi.result));
            }
        }
        copies
    }

    fn includes_any(&self, snapshot: Snapshot, first: Value, dwords: Dwords) -> bool {
        let words = self.words(snapshot);
        let found = words.binary_search_by_key(&(first / u64::BITS), |&(word, _)| word);
        found.is_ok_and(|index| (words[index].1 >> (first % u64::BITS)) as Dwords & dwords != 0)
    }

    /// Moves the set to before an instruction, and returns the registers in use while it runs.
    #[inline(always)]
    pub fn step(
        &mut self,
        set: &mut LiveSet,
        program: &Program,
        instruction: &Instruction,
    ) -> Pressure {
        let range = instruction.first_operand as usize..instruction.uses().end;
        if range.is_empty() {
            return set.pressure;
        }
        let split = usize::from(instruction.definition_count);
        let (definitions, uses) = program.operands[range.clone()].split_at(split);
        let (unused, dying) = self.ends[range].split_at_mut(split);
        let mut defined = Pressure::default();
        for (unused, &definition) in unused.iter_mut().zip(definitions) {
            if let Some(slice) = tracked(definition) {
                *unused = set.define(&self.values, slice);
                defined += Pressure::of(slice.class.bank, slice.class.dwords.into());
            }
        }
        let after = set.pressure + defined;
        if instruction.op == Op::Phi {
            return after;
        }
        let is_in_place = mark_deaths(
            instruction,
            uses,
            dying,
            #[inline(always)]
            |slice| set.read(&self.values, slice),
        );
        if is_in_place && !instruction.flags.contains(Flags::EARLY_CLOBBER) {
            after.max(set.pressure)
        } else {
            set.pressure + defined
        }
    }
}

/// Notes what dies at each use, which `read` tells. A tied operand is read first, so that it is
/// the one to die if it is repeated. Returns whether that needs no copy.
#[inline(always)]
pub fn mark_deaths(
    instruction: &Instruction,
    uses: &[Operand],
    dying: &mut [Dwords],
    mut read: impl FnMut(Slice) -> Dwords,
) -> bool {
    let tied = instruction
        .tied
        .map(usize::from)
        .map(|tied| (tied, tracked(uses[tied]).map(|it| (read(it), all_of(it)))));
    for (dying, &operand) in dying.iter_mut().zip(uses) {
        *dying = tracked(operand).map_or(0, &mut read);
    }
    match tied {
        Some((index, Some((dwords, all)))) => {
            dying[index] = dwords;
            dwords == all
        }
        tied => tied.is_none(),
    }
}
