//! Which dwords are live where: SGPRs along linear edges, VGPRs along logical ones.
//!
//! Whole-wave VGPRs take no part: see [`super::intervals`].

use std::ops::{Add, AddAssign, Index, Range, Sub, SubAssign};

use smallvec::SmallVec;

use crate::mir::{
    Bank, Block, BlockId, Flags, Instruction, Op, Operand, Program, Slice, Temp, Terminator,
};
use crate::{Error, Result};

/// One bit for each dword of a temporary or slice.
pub type Dwords = u32;

/// The banks that are allocated dword by dword.
pub const BANKS: [Bank; 2] = [Bank::Sgpr, Bank::Vgpr];

/// A number of registers in each file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    pub sgprs: i32,
    pub vgprs: i32,
}

impl Pressure {
    #[inline]
    pub fn of(bank: Bank, count: i32) -> Self {
        Self {
            sgprs: if bank == Bank::Sgpr { count } else { 0 },
            vgprs: if bank == Bank::Vgpr { count } else { 0 },
        }
    }

    #[inline]
    pub fn of_dwords(bank: Bank, dwords: Dwords) -> Self {
        Self::of(
            bank,
            if dwords < 2 {
                dwords
            } else {
                dwords.count_ones()
            } as i32,
        )
    }

    #[inline]
    pub fn max(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
        }
    }

    #[inline]
    pub fn min(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs.min(other.sgprs),
            vgprs: self.vgprs.min(other.vgprs),
        }
    }

    /// A bank that is over the limit; SGPRs first, as spilling them takes VGPRs.
    #[inline]
    pub fn excess(self, limit: Self) -> Option<Bank> {
        BANKS.into_iter().find(|&bank| self[bank] > limit[bank])
    }
}

impl Index<Bank> for Pressure {
    type Output = i32;

    #[inline]
    fn index(&self, bank: Bank) -> &i32 {
        if bank == Bank::Sgpr {
            &self.sgprs
        } else {
            &self.vgprs
        }
    }
}

impl Add for Pressure {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs + other.sgprs,
            vgprs: self.vgprs + other.vgprs,
        }
    }
}

impl Sub for Pressure {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs - other.sgprs,
            vgprs: self.vgprs - other.vgprs,
        }
    }
}

impl AddAssign for Pressure {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Pressure {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// All dwords of a slice, counted from its first.
#[inline]
pub fn all_of(slice: Slice) -> Dwords {
    ((1u64 << slice.class.dwords) - 1) as Dwords
}

/// The positions of the bits that are set.
#[inline]
pub fn each(mut dwords: Dwords) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (dwords != 0).then(|| dwords.trailing_zeros() as u8)?;
        dwords &= dwords - 1;
        Some(lowest)
    })
}

/// The slice that an operand is, if it is in one of [`BANKS`].
#[inline]
pub fn tracked(operand: Operand) -> Option<Slice> {
    match operand {
        Operand::Temp(slice) if slice.class.bank != Bank::WholeWave => Some(slice),
        _ => None,
    }
}

pub fn positions(block: &Block) -> Range<usize> {
    block.instructions.start as usize..block.instructions.end as usize
}

pub fn predecessors(block: &Block, bank: Bank) -> &[BlockId] {
    match bank {
        Bank::Vgpr => &block.logical_predecessors,
        _ => &block.linear_predecessors,
    }
}

/// An edge of the graph that a bank lives in.
#[derive(Clone, Copy)]
pub struct Edge {
    pub bank: Bank,
    pub target: BlockId,
    /// Its place among the target's predecessors.
    pub index: usize,
}

/// A phi as one edge sees it. The numbers index [`Program::operands`].
#[derive(Clone, Copy)]
pub struct Incoming {
    pub result: Slice,
    pub definition: usize,
    pub operand: usize,
}

impl Edge {
    pub fn leaving(program: &Program, from: BlockId, bank: Bank) -> SmallVec<[Self; 2]> {
        let edge = |target: BlockId| {
            let index = predecessors(program.block(target), bank)
                .binary_search(&from)
                .ok()?;
            Some(Self {
                bank,
                target,
                index,
            })
        };
        let block = program.block(from);
        match bank {
            Bank::Vgpr => block
                .logical_successors
                .iter()
                .copied()
                .filter_map(edge)
                .collect(),
            _ => block.terminator.successors().filter_map(edge).collect(),
        }
    }

    pub fn phis(self, program: &Program) -> impl Iterator<Item = Incoming> {
        let instructions = program.instructions_of(program.block(self.target)).iter();
        instructions
            .take_while(|it| it.op == Op::Phi)
            .filter_map(move |phi| {
                let definition = phi.first_operand as usize;
                let result = tracked(program.operands[definition])?;
                let operand = definition + 1 + self.index;
                (result.class.bank == self.bank).then_some(Incoming {
                    result,
                    definition,
                    operand,
                })
            })
    }
}

/// What a block's terminator reads.
pub fn final_uses<'a>(
    program: &'a Program,
    block: &Block,
) -> impl Iterator<Item = Operand> + use<'a> {
    let jumps = matches!(block.terminator, Terminator::Jump(_));
    let handed_over = if jumps {
        program.handed_over.as_slice()
    } else {
        &[]
    };
    block
        .terminator
        .operand()
        .into_iter()
        .chain(handed_over.iter().map(|&(value, _)| value))
}

/// Makes each use of a `Split`'s result a slice of what was split, and leaves the `Split` empty.
pub fn resolve_splits(program: &mut Program) -> Result<()> {
    if program
        .temps
        .iter()
        .any(|class| u32::from(class.dwords) > Dwords::BITS)
    {
        return Err(Error::internal("a temporary is too large"));
    }
    let mut wholes: Vec<Option<Operand>> = Vec::new();
    let resolve = |wholes: &[Option<Operand>], operand: Operand| match operand {
        Operand::Temp(slice) => wholes[slice.temp.index()]
            .map_or(operand, |whole| whole.part(slice.first, slice.class.dwords)),
        _ => operand,
    };
    for instruction in program
        .instructions
        .iter_mut()
        .filter(|it| it.op == Op::Split)
    {
        wholes.resize(program.temps.len(), None);
        let Some(&whole) = program.operands[instruction.uses()].first() else {
            continue;
        };
        let whole = resolve(&wholes, whole);
        let mut first = 0;
        for part in &program.operands[instruction.definitions()] {
            if let Some(temp) = part.temp() {
                wholes[temp.index()] = Some(whole.part(first, part.dwords()));
            }
            first += part.dwords();
        }
        (instruction.definition_count, instruction.use_count) = (0, 0);
    }
    if !wholes.is_empty() {
        for_each_use(program, |operand| *operand = resolve(&wholes, *operand));
    }
    Ok(())
}

/// Visits every operand of the program, definitions included.
fn for_each_use(program: &mut Program, mut visit: impl FnMut(&mut Operand)) {
    program.operands.iter_mut().for_each(&mut visit);
    program
        .handed_over
        .iter_mut()
        .for_each(|(value, _)| visit(value));
    let terminators = program.blocks.iter_mut().map(|block| &mut block.terminator);
    terminators.filter_map(terminator_operand).for_each(visit);
}

pub fn terminator_operand(terminator: &mut Terminator) -> Option<&mut Operand> {
    match terminator {
        Terminator::Jump(operand)
        | Terminator::Branch {
            condition: crate::mir::Condition::AnyLane(operand),
            ..
        } => Some(operand),
        _ => None,
    }
}

#[derive(Default)]
pub struct Liveness {
    /// Per block and bank: its part of `entries`.
    live_in: Vec<[Range<u32>; 2]>,
    entries: Vec<(Temp, Dwords)>,
    /// Per operand: the dwords that die at a use, or that a definition leaves unused. For the
    /// operand of a phi it is all of them, if it can give its registers to the phi, or none.
    pub ends: Vec<Dwords>,
    /// Per instruction: the registers in use while it runs.
    pub pressure: Vec<Pressure>,
    /// Per block: the registers in use at its end, with the copies for its first edges.
    pub exit_pressure: Vec<Pressure>,
    pub peak: Pressure,
    set: LiveSet,
    /// Scratch: what one successor needs of each temporary.
    needed: Vec<Dwords>,
}

/// The live dwords at one point of a backward walk.
#[derive(Default)]
pub struct LiveSet {
    pub dwords: Vec<Dwords>,
    /// Per bank: every live temporary, and some that no longer are.
    pub members: [Vec<Temp>; 2],
    pub pressure: Pressure,
}

impl LiveSet {
    /// Returns the dwords that were not live yet.
    #[inline]
    fn insert(&mut self, temp: Temp, bank: Bank, dwords: Dwords) -> Dwords {
        let live = &mut self.dwords[temp.index()];
        let new = dwords & !*live;
        if *live == 0 {
            self.members[usize::from(bank == Bank::Vgpr)].push(temp);
        }
        *live |= dwords;
        self.pressure += Pressure::of_dwords(bank, new);
        new
    }

    /// Returns the dwords of the slice that die at this use.
    #[inline]
    pub fn read(&mut self, slice: Slice) -> Dwords {
        self.insert(slice.temp, slice.class.bank, all_of(slice) << slice.first) >> slice.first
    }

    /// Returns the dwords that nothing reads.
    #[inline]
    pub fn define(&mut self, slice: Slice) -> Dwords {
        let live = std::mem::take(&mut self.dwords[slice.temp.index()]);
        self.pressure -= Pressure::of_dwords(slice.class.bank, live);
        all_of(slice) & !live
    }

    /// Empties a bank.
    pub fn drain(&mut self, bank: Bank) -> impl Iterator<Item = (Temp, Dwords)> {
        self.pressure -= Pressure::of(bank, self.pressure[bank]);
        let members = self.members[usize::from(bank == Bank::Vgpr)].drain(..);
        let entries = members.map(|temp| (temp, std::mem::take(&mut self.dwords[temp.index()])));
        entries.filter(|&(_, dwords)| dwords != 0)
    }
}

impl Liveness {
    pub fn of(program: &Program) -> Result<Self> {
        let mut liveness = Self::default();
        liveness
            .live_in
            .resize(program.blocks.len(), Default::default());
        liveness.recompute(program)?;
        Ok(liveness)
    }

    /// After any change to the instructions.
    pub fn recompute(&mut self, program: &Program) -> Result<()> {
        self.live_in.fill(Default::default());
        self.entries.clear();
        // A first walk, blind to back edges, finds what each loop needs from before it.
        if let Some(header) = program
            .blocks
            .iter()
            .position(|block| block.loop_end.is_some())
        {
            self.walk(program, header, false);
        }
        self.update(program)
    }

    /// After instructions have moved within their blocks.
    pub fn update(&mut self, program: &Program) -> Result<()> {
        self.walk(program, 0, true);
        let is_argument = |temp| {
            program
                .arguments
                .iter()
                .any(|&(argument, _)| argument == temp)
        };
        let mut at_start = BANKS
            .iter()
            .flat_map(|&bank| self.live_in(BlockId(0), bank));
        match at_start.find(|&&(temp, _)| !is_argument(temp)) {
            Some((temp, _)) => Err(Error::internal(format!(
                "%{} is used where it is not defined",
                temp.0
            ))),
            None => Ok(()),
        }
    }

    /// Without the results of the block's phis.
    pub fn live_in(&self, block: BlockId, bank: Bank) -> &[(Temp, Dwords)] {
        &self.entries[self.live_range(block, bank)]
    }

    fn live_range(&self, block: BlockId, bank: Bank) -> Range<usize> {
        let range = &self.live_in[block.index()][usize::from(bank == Bank::Vgpr)];
        range.start as usize..range.end as usize
    }

    fn walk(&mut self, program: &Program, first_block: usize, follows_back_edges: bool) {
        let mut set = std::mem::take(&mut self.set);
        set.dwords.resize(program.temps.len(), 0);
        self.needed.resize(program.temps.len(), 0);
        self.ends.resize(program.operands.len(), 0);
        self.pressure
            .resize(program.instructions.len(), Pressure::default());
        self.exit_pressure
            .resize(program.blocks.len(), Pressure::default());
        self.peak = Pressure::default();
        let mut open_loops: Vec<BlockId> = Vec::new();
        for (index, block) in program.blocks.iter().enumerate().skip(first_block).rev() {
            let id = BlockId(index as u32);
            let header = block.terminator.successors().find(|&target| target <= id);
            if let (Some(header), true) = (header, follows_back_edges) {
                // What an outer loop needs stays live all through an inner one.
                open_loops.push(header);
                for bank in BANKS
                    .into_iter()
                    .filter(|&bank| !Edge::leaving(program, id, bank).is_empty())
                {
                    for &outer in &open_loops {
                        self.insert_live_in(&mut set, outer, bank);
                    }
                }
            }
            let copies = self.insert_live_out(&mut set, program, id);
            self.exit_pressure[index] = set.pressure + copies;
            self.peak = self.peak.max(self.exit_pressure[index]);
            for position in positions(block).rev() {
                let pressure = self.step(&mut set, program, &program.instructions[position]);
                self.pressure[position] = pressure;
                self.peak = self.peak.max(pressure);
            }
            self.live_in[index] = BANKS.map(|bank| {
                let start = self.entries.len() as u32;
                self.entries.extend(set.drain(bank));
                start..self.entries.len() as u32
            });
            open_loops.pop_if(|header| *header == id);
        }
        self.set = set;
    }

    fn insert_live_in(&self, set: &mut LiveSet, block: BlockId, bank: Bank) {
        for &(temp, dwords) in self.live_in(block, bank) {
            set.insert(temp, bank, dwords);
        }
    }

    /// Adds what is live at the end of a block. Returns the registers of the phis that cannot
    /// take over their first operand's.
    pub fn insert_live_out(
        &mut self,
        set: &mut LiveSet,
        program: &Program,
        from: BlockId,
    ) -> Pressure {
        let mut copies = Pressure::default();
        for edge in BANKS
            .into_iter()
            .flat_map(|bank| Edge::leaving(program, from, bank))
        {
            self.insert_live_in(set, edge.target, edge.bank);
            if edge.phis(program).next().is_some() {
                copies += self.insert_phi_operands(set, program, edge);
            }
        }
        for slice in final_uses(program, program.block(from)).filter_map(tracked) {
            set.read(slice);
        }
        copies
    }

    fn insert_phi_operands(
        &mut self,
        set: &mut LiveSet,
        program: &Program,
        edge: Edge,
    ) -> Pressure {
        let mut copies = Pressure::default();
        let live_in = &self.entries[self.live_range(edge.target, edge.bank)];
        live_in
            .iter()
            .for_each(|&(temp, dwords)| self.needed[temp.index()] = dwords);
        for phi in edge.phis(program) {
            let mut given = 0;
            if let Some(slice) = tracked(program.operands[phi.operand]) {
                set.read(slice);
                let (needed, dwords) = (
                    &mut self.needed[slice.temp.index()],
                    all_of(slice) << slice.first,
                );
                if slice.class == phi.result.class && *needed & dwords == 0 {
                    given = all_of(slice);
                }
                *needed |= dwords;
            }
            self.ends[phi.operand] = given;
            if given == 0 && edge.index == 0 {
                copies += Pressure::of(edge.bank, phi.result.class.dwords.into());
            }
        }
        let operands = edge
            .phis(program)
            .filter_map(|phi| program.operands[phi.operand].temp());
        for temp in operands.chain(live_in.iter().map(|entry| entry.0)) {
            self.needed[temp.index()] = 0;
        }
        copies
    }

    /// Moves the set to before an instruction, and returns the registers in use while it runs.
    #[inline]
    pub fn step(
        &mut self,
        set: &mut LiveSet,
        program: &Program,
        instruction: &Instruction,
    ) -> Pressure {
        let mut defined = Pressure::default();
        for index in instruction.definitions() {
            if let Some(slice) = tracked(program.operands[index]) {
                self.ends[index] = set.define(slice);
                defined += Pressure::of(slice.class.bank, slice.class.dwords.into());
            }
        }
        let after = set.pressure + defined;
        if instruction.op == Op::Phi {
            return after;
        }
        let uses = instruction.uses();
        // A tied operand is looked at first, so that it is the one to die if it is repeated.
        let tied = instruction.tied.map(|tied| uses.start + usize::from(tied));
        let tied_ends = tied
            .and_then(|index| tracked(program.operands[index]))
            .map(|it| set.read(it));
        for (end, &operand) in self.ends[uses.clone()]
            .iter_mut()
            .zip(&program.operands[uses])
        {
            *end = tracked(operand).map_or(0, |slice| set.read(slice));
        }
        let mut apart = instruction.flags.contains(Flags::EARLY_CLOBBER);
        if let Some(index) = tied {
            self.ends[index] = tied_ends.unwrap_or(0);
            apart |=
                tied_ends != tracked(program.operands[index]).map(all_of) || tied_ends.is_none();
        }
        if apart {
            set.pressure + defined
        } else {
            after.max(set.pressure)
        }
    }
}
