//! Opening a loop, which needs to know beforehand what the loop may write.

use std::ops::Range;

use spirv::{LoopControl, Op};

use super::control::{Arrival, Kind, Step};
use crate::build::Variable;
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Id, Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::storage::locals::Extent;
use crate::spirv::translate::storage::pointer::Place;
use crate::spirv::translate::values::Meaning;

/// How many access chains are followed to narrow a write down to part of its variable.
const CHAIN_DEPTH: usize = 4;

impl<'a> Translator<'a> {
    pub fn open_loop(&mut self, header: Id, arrival: Arrival) -> Result<Step> {
        let merge_instruction = self.loop_merge(header)?;
        let [merge, continue_target, control] = [0, 1, 2].map(|at| merge_instruction.operand(at));
        let control = LoopControl::from_bits_retain(control);
        let hinted = control.intersects(LoopControl::UNROLL | LoopControl::DONT_UNROLL);
        let unroll = hinted.then_some(control.contains(LoopControl::UNROLL));

        let mut written = self.written_in_loop(header)?;
        let results = self.carried_for(merge)?;
        let phis = self.carried_for(header)?;
        written.extend((phis.0..self.b.next_variable().0).map(Variable));
        self.carry(header, arrival, phis)?;

        let label = self.b.begin_loop(&written, unroll);
        self.push(Kind::Loop, label, merge, results)?;
        let latch = self.b.begin_block();
        self.push(Kind::Latch, latch, header, phis)?;
        if continue_target != header {
            self.open_block(continue_target)?;
        }
        self.enter_block(header, Arrival::Merged(phis))
    }

    fn loop_merge(&mut self, header: Id) -> Result<Instruction<'a>> {
        let mut instruction = self.module.expect(header, Op::Label)?;
        while instruction.op != Some(Op::LoopMerge) {
            self.spend(1)?;
            instruction = self.module.instruction(instruction.end())?;
        }
        if instruction.operand(0) == header {
            return invalid!("loop %{header} is its own merge block");
        }
        Ok(instruction)
    }

    /// The variables whose values may pass from one iteration of a loop to the next.
    fn written_in_loop(&mut self, header: Id) -> Result<Vec<Variable>> {
        let (module, function) = (self.module, self.flow.function());
        let ordered = !module.marks(function).contains(Marks::UNORDERED);
        let words = module.extent(if ordered { header } else { function });
        let mut extents: Vec<Extent> = Vec::new();
        let mut callees: Vec<Id> = Vec::new();
        let mut pending: Vec<(Range<u32>, bool)> = vec![(words.clone(), true)];
        while let Some((range, is_own)) = pending.pop() {
            let writes = module.writes(range.clone());
            self.spend(writes.len() + callees.len())?;
            for write in writes.iter().filter(|write| write.previous <= range.start) {
                if write.is_call {
                    if let Err(position) = callees.binary_search(&write.target) {
                        callees.insert(position, write.target);
                        pending.push((module.extent(write.target), false));
                    }
                } else if let Some(usage) = module.usage(write.target) {
                    let is_global = module.marks(usage.variable).contains(Marks::GLOBAL);
                    let is_fresh = || self.birth(usage.variable) > words.start;
                    if is_global || (is_own && !is_fresh()) {
                        extents.extend(self.static_extent(write.target, usage.variable)?);
                    }
                }
            }
        }
        self.variables_of(extents)
    }

    /// The scalars that a write through `pointer` may change, told before the pointer is made.
    fn static_extent(&mut self, pointer: Id, root: Id) -> Result<Option<Extent>> {
        // A variable is declared in its function's first block, so one that is not yet is unused.
        let is_global = self.module.marks(root).contains(Marks::GLOBAL);
        if !is_global && matches!(self.values.get(root), Meaning::Unknown) {
            return Ok(None);
        }
        let Meaning::Pointer(index) = self.meaning(root)? else {
            return Ok(None);
        };
        let root_pointer = self.values.pointers[index as usize];
        let Place::Flat(place) = root_pointer.place else {
            return Ok(None);
        };
        if !place.index.is_none() || place.arrayed {
            return Ok(Some(self.whole_extent(place.variable)));
        }
        let mut chains = smallvec::SmallVec::<[&[Id]; CHAIN_DEPTH]>::new();
        let mut link = pointer;
        while link != root && chains.len() < CHAIN_DEPTH {
            let chain = self.module.definition(link)?;
            chains.push(chain.rest(3));
            link = chain.argument(0);
        }
        let (mut ty, mut first) = (root_pointer.pointee, place.first);
        for &index in chains.iter().rev().copied().flatten() {
            if link != root || !self.module.marks(index).contains(Marks::CONSTANT) {
                break;
            }
            let Ok(index) = self.literal(index) else {
                break;
            };
            let Ok((part, before)) = self.types.part(ty, index) else {
                break;
            };
            (ty, first) = (part, first + before);
        }
        Ok(Some(Extent {
            variable: place.variable,
            first,
            end: first + self.types[ty].scalars,
        }))
    }
}
