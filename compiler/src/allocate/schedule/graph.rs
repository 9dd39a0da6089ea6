//! What must come before what, within a run of instructions.

use std::ops::Range;

use raddle_isa::{self as isa, Format, Rate, Register};

use crate::allocate::flow::positions;
use crate::allocate::liveness::Liveness;
use crate::allocate::pressure::Pressure;
use crate::allocate::values::{ValueSet, all_of, pressure_of, tracked};
use crate::mir::{Bank, Condition, Flags, Instruction, Op, Operand, Program, Temp, Terminator};

/// Whole-wave registers are outside the budget, so only so many are loaded at once.
pub const WHOLE_WAVE_LOADS: u32 = 4;

/// A position within the region.
pub type Index = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Makes no code, as a rule.
    Free,
    Scalar,
    Vector,
    Transcendental,
    Effect,
    /// This and the next are near loads.
    ScalarLoad,
    SharedLoad,
    /// Through the vector memory pipeline.
    FarLoad,
}

impl Kind {
    #[inline]
    pub fn of(instruction: &Instruction) -> Self {
        let Op::Hardware(opcode) = instruction.op else {
            return if instruction.op == Op::ConstantData {
                Self::Scalar
            } else {
                Self::Free
            };
        };
        match opcode.format() {
            _ if instruction.flags.contains(Flags::EFFECT) => Self::Effect,
            format if format.is_valu() && opcode.rate() == Rate::Transcendental => {
                Self::Transcendental
            }
            format if format.is_valu() => Self::Vector,
            Format::Smem => Self::ScalarLoad,
            Format::Ds | Format::Ldsdir => Self::SharedLoad,
            format if format.is_vmem() => Self::FarLoad,
            _ => Self::Scalar,
        }
    }

    #[inline]
    pub fn is_load(self) -> bool {
        matches!(self, Self::ScalarLoad | Self::SharedLoad | Self::FarLoad)
    }
}

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    predecessors: Range<u32>,
    reads: Range<u32>,
    /// The registers of its results that are used.
    pub defines: Pressure,
    /// The last far load or effect that it depends on, however indirectly.
    pub blocker: Option<Index>,
    /// The last of its predecessors, or itself if it has none.
    pub latest: Index,
    /// When the loads of earlier regions that it reads are there, by this region's clock.
    pub earliest: u32,
}

/// Something implicit that instructions read and write.
#[derive(Default)]
struct Resource {
    writer: Option<Index>,
    /// Since the last write.
    readers: Vec<Index>,
    /// Since the last read: writes that nothing reads, which keep no order among themselves.
    clobbers: Vec<Index>,
}

impl Resource {
    fn clear(&mut self) {
        self.writer = None;
        self.readers.clear();
        self.clobbers.clear();
    }

    fn read(&mut self, node: Index, edges: &mut Vec<Index>) {
        edges.extend(self.writer);
        self.readers.push(node);
    }

    fn write(&mut self, node: Index, edges: &mut Vec<Index>) {
        edges.extend(self.writer.replace(node));
        edges.extend(
            self.readers
                .drain(..)
                .chain(self.clobbers.drain(..))
                .filter(|&it| it != node),
        );
    }

    fn clobber(&mut self, node: Index, edges: &mut Vec<Index>) {
        // With many readers, one clobber that follows them all stands for them from then on.
        if self.readers.len() > 1 || self.readers.last() == Some(&node) {
            return self.write(node, edges);
        }
        edges.extend(self.readers.last().or(self.writer.as_ref()));
        self.clobbers.push(node);
    }
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub loads: Vec<Index>,
    /// The values that die in the region.
    pub dying: ValueSet,
    edges: Vec<Index>,
    /// Each use of a temporary, and what dies there in the original order.
    reads: Vec<(Temp, Pressure)>,
    /// Per temporary: the position in the program of its definition, once that has been seen.
    defined_at: Vec<u32>,
    /// The time at the start of the region, taking the code to run straight through.
    epoch: u32,
    /// Per temporary: when it is there, if a load of an earlier region defines it.
    arrivals: Vec<u32>,
    /// Per temporary: the uses in the region that are not yet placed.
    unplaced_uses: Vec<u32>,
    /// Per node: whether the SCC that it writes is read.
    scc_is_read: Vec<bool>,
    scc: Resource,
    m0: Resource,
    memory: Resource,
    whole_wave: Resource,
    whole_wave_loads: u32,
}

#[inline]
fn implicit(instruction: &Instruction) -> isa::Flags {
    match instruction.op {
        Op::Hardware(opcode) => opcode.flags(),
        Op::ConstantData => isa::Flags::WRITES_SCC,
        _ => isa::Flags::empty(),
    }
}

impl Graph {
    pub fn new(program: &Program, liveness: &Liveness) -> Self {
        let temps = program.temps.len();
        Self {
            defined_at: vec![u32::MAX; temps],
            arrivals: vec![0; temps],
            unplaced_uses: vec![0; temps],
            dying: ValueSet::new(&liveness.values),
            ..Self::default()
        }
    }

    #[inline]
    pub fn predecessors(&self, node: Index) -> &[Index] {
        let range = &self.nodes[node as usize].predecessors;
        &self.edges[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn kind(&self, node: Index) -> Kind {
        self.nodes[node as usize].kind
    }

    /// Counts a node as placed, and returns at most how much that adds to the pressure.
    #[inline]
    pub fn place(&mut self, node: Index) -> Pressure {
        let Node { reads, defines, .. } = &self.nodes[node as usize];
        let mut growth = *defines;
        for &(temp, ends) in &self.reads[reads.start as usize..reads.end as usize] {
            let uses = &mut self.unplaced_uses[temp.index()];
            *uses -= 1;
            if *uses == 0 {
                growth -= ends;
            }
        }
        growth
    }

    pub fn unplace(&mut self, node: Index) {
        let reads = &self.nodes[node as usize].reads;
        for &(temp, _) in &self.reads[reads.start as usize..reads.end as usize] {
            self.unplaced_uses[temp.index()] += 1;
        }
    }

    pub fn build(
        &mut self,
        program: &Program,
        liveness: &Liveness,
        block: usize,
        region: Range<usize>,
    ) {
        self.nodes.clear();
        self.loads.clear();
        self.edges.clear();
        self.reads.clear();
        self.whole_wave_loads = 0;
        [
            &mut self.scc,
            &mut self.m0,
            &mut self.memory,
            &mut self.whole_wave,
        ]
        .into_iter()
        .for_each(Resource::clear);
        self.find_scc_readers(program, block, region.clone());
        for (node, instruction) in (0..).zip(&program.instructions[region.clone()]) {
            self.add(program, liveness, region.start as u32, node, instruction);
        }
    }

    /// Ends a region that took so long, and whose nodes were `ready` at these times.
    pub fn conclude(&mut self, program: &Program, start: usize, ready: &[u32], duration: u32) {
        for &load in &self.loads {
            let results = program.definitions(&program.instructions[start + load as usize]);
            for temp in results.iter().filter_map(|it| it.temp()) {
                self.arrivals[temp.index()] = self.epoch + ready[load as usize];
            }
        }
        self.epoch += duration;
    }

    fn find_scc_readers(&mut self, program: &Program, block: usize, region: Range<usize>) {
        const SCC: isa::Flags = isa::Flags::READS_SCC.union(isa::Flags::WRITES_SCC);
        let block = &program.blocks[block];
        let branches = matches!(
            block.terminator,
            Terminator::Branch {
                condition: Condition::Scc,
                ..
            }
        );
        let mut after = program.instructions[region.end..positions(block).end]
            .iter()
            .map(implicit);
        let mut is_read = after
            .find(|flags| flags.intersects(SCC))
            .map_or(branches, |it| it.contains(isa::Flags::READS_SCC));
        self.scc_is_read.resize(region.len(), false);
        for (slot, instruction) in self
            .scc_is_read
            .iter_mut()
            .zip(&program.instructions[region])
            .rev()
        {
            *slot = is_read;
            let flags = implicit(instruction);
            if flags.intersects(SCC) {
                is_read = flags.contains(isa::Flags::READS_SCC);
            }
        }
    }

    #[inline]
    fn add(
        &mut self,
        program: &Program,
        liveness: &Liveness,
        start: u32,
        node: Index,
        instruction: &Instruction,
    ) {
        let (first_edge, first_read) = (self.edges.len(), self.reads.len());
        let flags = implicit(instruction);
        let (mut names_whole_wave, mut arrival) = (false, self.epoch);
        let mut reads_m0 = flags.contains(isa::Flags::READS_M0);
        for index in instruction.uses() {
            match program.operands[index] {
                Operand::Temp(slice) => {
                    let producer = self.defined_at[slice.temp.index()].wrapping_sub(start);
                    if producer < node {
                        self.edges.push(producer);
                    } else {
                        arrival = arrival.max(self.arrivals[slice.temp.index()]);
                    }
                    self.unplaced_uses[slice.temp.index()] += 1;
                    let ends = liveness.ends[index];
                    self.reads.push((slice.temp, pressure_of(slice, ends)));
                    if ends != 0 {
                        self.dying.insert(liveness.values.of(slice), ends);
                    }
                    names_whole_wave |= slice.class.bank == Bank::WholeWave;
                }
                Operand::Fixed(register) => reads_m0 |= register == Register::M0,
                _ => {}
            }
        }
        let kind = Kind::of(instruction);
        // Where M0 only sometimes matters, it is for an effect or for LDS.
        if reads_m0
            || kind == Kind::Effect
            || matches!(instruction.op, Op::Hardware(it) if it.format() == Format::Ds)
        {
            self.m0.read(node, &mut self.edges);
        }
        let mut defines = Pressure::default();
        for index in instruction.definitions() {
            let definition = program.operands[index];
            if let Some(temp) = definition.temp() {
                self.defined_at[temp.index()] = start + node;
            } else if definition == Operand::Fixed(Register::M0) {
                self.m0.write(node, &mut self.edges);
            }
            if let Some(slice) = tracked(definition) {
                defines += pressure_of(slice, all_of(slice) & !liveness.ends[index]);
            } else if definition.is_vector() && kind.is_load() {
                self.whole_wave_loads += 1;
                names_whole_wave = self.whole_wave_loads % WHOLE_WAVE_LOADS != 1;
                if !names_whole_wave {
                    self.whole_wave.write(node, &mut self.edges);
                }
            }
        }
        if names_whole_wave {
            self.whole_wave.read(node, &mut self.edges);
        }
        if flags.contains(isa::Flags::READS_SCC) {
            self.scc.read(node, &mut self.edges);
        }
        match (
            flags.contains(isa::Flags::WRITES_SCC),
            self.scc_is_read[node as usize],
        ) {
            (true, true) => self.scc.write(node, &mut self.edges),
            (true, false) => self.scc.clobber(node, &mut self.edges),
            _ => {}
        }
        if kind == Kind::Effect {
            self.memory.write(node, &mut self.edges);
        } else if instruction.flags.contains(Flags::READS_WRITABLE) {
            self.memory.read(node, &mut self.edges);
        }

        let blocker = |&before: &Index| match &self.nodes[before as usize] {
            Node {
                kind: Kind::FarLoad | Kind::Effect,
                ..
            } => Some(before),
            other => other.blocker,
        };
        let blocker = self.edges[first_edge..].iter().map(blocker).max().flatten();
        if kind.is_load() {
            self.loads.push(node);
        }
        self.nodes.push(Node {
            kind,
            predecessors: first_edge as u32..self.edges.len() as u32,
            reads: first_read as u32..self.reads.len() as u32,
            defines,
            blocker,
            earliest: arrival - self.epoch,
            latest: self.edges[first_edge..]
                .iter()
                .copied()
                .max()
                .unwrap_or(node),
        });
    }
}
