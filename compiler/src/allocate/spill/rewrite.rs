//! Adds the stores and loads of the values that are spilled.

use raddle_isa::{Generation, Memory, Opcode};

use super::recipes::Recipe;
use super::{Reload, Spiller};
use crate::allocate::flow::{Edge, Flow, Phi, positions, terminator_operand};
use crate::allocate::intervals::{Interval, intervals, pack};
use crate::allocate::pressure::Pressure;
use crate::allocate::values::{BANKS, tracked};
use crate::mir::{
    Bank, BlockId, Class, Flags, Instruction, Op, Operand, Program, SCRATCH_DESCRIPTOR, Slice,
    Temp, Terminator,
};

/// An instruction of the block being built, and what it reloads, if any.
type Item = (Instruction, Option<Slice>);

struct Rewriter<'a> {
    program: &'a mut Program,
    flow: &'a Flow,
    generation: Generation,
    bank: Bank,
    victims: &'a [bool],
    recipes: &'a [Option<Recipe>],
    /// Per temporary: where its dwords start in `slots`.
    first_slot: Vec<u32>,
    slots: Vec<u32>,
    /// Slots in use, with those that hold a loop's old values while its new ones are stored.
    slot_count: u32,
    first_staging_slot: u32,
    scratch_base: u32,
    /// The whole-wave VGPRs whose lanes are the slots of SGPRs.
    lanes: Vec<Operand>,
    block: Vec<Item>,
}

impl Spiller {
    pub(super) fn rewrite(
        &mut self,
        program: &mut Program,
        flow: &Flow,
        bank: Bank,
        victims: &[bool],
        recipes: &[Option<Recipe>],
    ) -> Vec<Reload> {
        let generation = self.chip.generation();
        let mut first_slot = Vec::with_capacity(victims.len());
        let mut dwords: Vec<Interval> = Vec::new();
        let mut intervals = intervals(program, flow);
        // What a load reads is needed for as long as the load may be repeated.
        for instruction in program.instructions.iter().rev() {
            let result = program
                .definitions(instruction)
                .first()
                .and_then(|it| it.temp());
            if let Some(result) =
                result.filter(|it| victims[it.index()] && recipes[it.index()].is_some())
            {
                for operand in program.uses(instruction).iter().filter_map(|it| it.temp()) {
                    intervals[operand.index()].end = intervals[operand.index()]
                        .end
                        .max(intervals[result.index()].end);
                }
            }
        }
        for (index, interval) in intervals.into_iter().enumerate() {
            first_slot.push(dwords.len() as u32);
            if victims[index] && recipes[index].is_none() {
                dwords.extend((0..program.temps[index].dwords).map(|_| interval));
            }
        }

        self.spilled += Pressure::of(bank, dwords.len() as i32);
        let (slots, slot_count) = pack(&dwords);
        let scratch_base = self.scratch_bytes.next_multiple_of(4);
        let mut rewriter = Rewriter {
            program,
            flow,
            generation,
            bank,
            victims,
            recipes,
            first_slot,
            slots,
            slot_count,
            first_staging_slot: slot_count,
            scratch_base,
            lanes: Vec::new(),
            block: Vec::new(),
        };
        let reloads = rewriter.run();
        if bank == Bank::Vgpr && rewriter.slot_count > 0 {
            self.scratch_bytes = scratch_base + 4 * rewriter.slot_count;
        }
        reloads
    }
}

impl Rewriter<'_> {
    fn is_victim(&self, operand: Operand) -> Option<Slice> {
        tracked(operand).filter(|slice| self.victims.get(slice.temp.index()) == Some(&true))
    }

    fn run(&mut self) -> Vec<Reload> {
        let mut instructions = Vec::with_capacity(2 * self.program.instructions.len());
        let (mut ranges, mut reloads) = (Vec::new(), Vec::new());
        for index in 0..self.program.blocks.len() {
            self.rewrite_block(BlockId(index as u32));
            let start = instructions.len() as u32;
            for (instruction, reload) in self.block.drain(..) {
                let position = instructions.len() as u32;
                reloads.extend(reload.map(|part| Reload { position, part }));
                instructions.push(instruction);
            }
            ranges.push(start..instructions.len() as u32);
        }
        // The lanes are written piecemeal, so they are held from the start.
        let prologue: Vec<_> = (self.lanes.iter())
            .map(|&lanes| {
                self.program
                    .instruction(Op::Collect, &[lanes], &[Operand::Undefined])
            })
            .collect();
        let shift = prologue.len() as u32;
        instructions.splice(0..0, prologue);
        reloads
            .iter_mut()
            .for_each(|reload| reload.position += shift);
        for (index, (block, range)) in self.program.blocks.iter_mut().zip(ranges).enumerate() {
            block.instructions =
                if index == 0 { 0 } else { range.start + shift }..range.end + shift;
        }
        self.program.instructions = instructions;
        reloads
    }

    fn rewrite_block(&mut self, id: BlockId) {
        let is_vector = self.bank == Bank::Vgpr;
        // Values to store, and where exec last held the block's lanes unless it still does.
        let mut unstored: Vec<Slice> = Vec::new();
        let (mut is_inside, mut left_at) = (false, None);
        if id.0 == 0 {
            let arguments = self.program.arguments.iter();
            let wholes = arguments.map(|&(temp, _)| Operand::whole(temp, self.program.class(temp)));
            unstored.extend(wholes.filter_map(|whole| self.is_victim(whole)));
        }
        for position in positions(self.program.block(id)) {
            let instruction = self.program.instructions[position];
            if is_inside || !is_vector {
                unstored
                    .drain(..)
                    .for_each(|slice| self.store_value(slice.temp, Operand::Temp(slice)));
            }
            let definitions = self.program.definitions(&instruction).iter();
            let results: Vec<_> = definitions.filter_map(|&it| self.is_victim(it)).collect();
            let has_recipe = |slice: &Slice| self.recipes[slice.temp.index()].is_some();
            if results
                .first()
                .is_some_and(|it| instruction.op == Op::Phi || has_recipe(it))
            {
                continue;
            }
            match instruction.op {
                Op::Phi => {}
                Op::Enter => (is_inside, left_at) = (true, None),
                Op::Leave => (is_inside, left_at) = (false, Some(self.block.len())),
                _ => {
                    let at = left_at.as_mut().filter(|_| is_vector);
                    self.before(at, |this| {
                        instruction
                            .uses()
                            .for_each(|index| this.reload_operand(index))
                    });
                }
            }
            self.block.push((instruction, None));
            unstored.extend(results);
        }
        unstored
            .into_iter()
            .for_each(|slice| self.store_value(slice.temp, Operand::Temp(slice)));

        for bank in BANKS.into_iter().rev() {
            let edges = self.flow.edges(id, bank);
            self.before(left_at.as_mut().filter(|_| bank == Bank::Vgpr), |this| {
                edges
                    .iter()
                    .for_each(|&edge| this.feed_phis(edge, edge.target <= id));
            });
        }
        self.reload_final_uses(id, left_at.filter(|_| is_vector));
    }

    /// Adds code at a position of the block, which then moves along; or else at the end.
    fn before(&mut self, position: Option<&mut usize>, add: impl FnOnce(&mut Self)) {
        let Some(position) = position else {
            return add(self);
        };
        let tail = self.block.split_off(*position);
        add(self);
        *position = self.block.len();
        self.block.extend(tail);
    }

    fn reload_final_uses(&mut self, id: BlockId, mut left_at: Option<usize>) {
        let mut terminator = self.program.block(id).terminator;
        if let Some(operand) = terminator_operand(&mut terminator) {
            *operand = self.reloaded(*operand);
        }
        self.program.blocks[id.index()].terminator = terminator;
        if matches!(terminator, Terminator::Jump(_)) {
            self.before(left_at.as_mut(), |this| {
                for index in 0..this.program.handed_over.len() {
                    this.program.handed_over[index].0 =
                        this.reloaded(this.program.handed_over[index].0);
                }
            });
        }
    }

    /// Gives the phis of one edge their operands, all of which are read before any is stored.
    fn feed_phis(&mut self, edge: Edge, is_back_edge: bool) {
        let (in_memory, in_registers): (Vec<Phi>, Vec<Phi>) = self
            .flow
            .fed_by(edge)
            .iter()
            .partition(|phi| self.victims[phi.result.temp.index()]);
        in_registers
            .iter()
            .for_each(|phi| self.reload_operand(phi.operand(edge)));
        let mut results: Vec<_> = in_memory.iter().map(|phi| phi.result.temp).collect();
        results.sort_unstable();

        let mut staged = Vec::new();
        let mut staging = self.first_staging_slot;
        let mut plain = Vec::new();
        for phi in in_memory {
            let operand = self.program.operands[phi.operand(edge)];
            match operand.temp() {
                _ if operand == Operand::Undefined || operand == Operand::Temp(phi.result) => {}
                Some(temp) if is_back_edge && results.binary_search(&temp).is_ok() => {
                    let value = self.reloaded(operand);
                    for dword in 0..phi.result.class.dwords {
                        self.store(staging, value.part(dword, 1));
                        staged.push((self.slot(phi.result.temp, dword), staging));
                        staging += 1;
                    }
                }
                _ => plain.push((phi.result, operand)),
            }
        }
        self.slot_count = self.slot_count.max(staging);
        for (result, operand) in plain {
            let mut value = self.reloaded(operand);
            if value.class() != Some(result.class) {
                value = self.define(Op::Collect, result.class, &[value]);
            }
            self.store_value(result.temp, value);
        }
        for (slot, staging) in staged {
            let value = self.load(staging);
            self.store(slot, value);
        }
    }

    fn slot(&self, temp: Temp, dword: u8) -> u32 {
        self.slots[(self.first_slot[temp.index()] + u32::from(dword)) as usize]
    }

    fn store_value(&mut self, temp: Temp, value: Operand) {
        for dword in 0..value.dwords() {
            self.store(self.slot(temp, dword), value.part(dword, 1));
        }
    }

    fn reload_operand(&mut self, index: usize) {
        self.program.operands[index] = self.reloaded(self.program.operands[index]);
    }

    /// The operand itself, or if it is spilled a fresh copy.
    fn reloaded(&mut self, operand: Operand) -> Operand {
        let Some(slice) = self.is_victim(operand) else {
            return operand;
        };
        let mut parts = Vec::new();
        match self.recipes[slice.temp.index()] {
            Some(Recipe::Load {
                original, sizes, ..
            }) => return self.load_again(slice, original, sizes),
            Some(Recipe::Constant(constant)) => {
                parts.push(self.define(Op::Collect, slice.class, &[constant]));
                self.mark_reload(operand);
            }
            None => {
                for dword in 0..slice.class.dwords {
                    parts.push(self.load(self.slot(slice.temp, slice.first + dword)));
                    self.mark_reload(operand.part(dword, 1));
                }
            }
        }
        match parts[..] {
            [only] => only,
            _ => self.define(Op::Collect, slice.class, &parts),
        }
    }

    /// Repeats as much of a scalar load as covers a slice and its neighbours.
    fn load_again(&mut self, slice: Slice, original: Instruction, sizes: &[Opcode; 5]) -> Operand {
        const FEWEST_DWORDS: u8 = 4;
        let whole = self.program.class(slice.temp);
        let mut dwords = whole.dwords.min(FEWEST_DWORDS);
        while slice.first % dwords + slice.class.dwords > dwords {
            dwords *= 2;
        }
        let first = slice.first - slice.first % dwords;
        let uses: Vec<_> = original
            .uses()
            .map(|index| self.reloaded(self.program.operands[index]))
            .collect();
        let result = self.fresh(Class::sgpr(dwords));
        let mut memory = original.modifiers.memory();
        memory.offset += 4 * i32::from(first);
        self.push(
            Op::Hardware(sizes[dwords.ilog2() as usize]),
            &[result],
            &uses,
        )
        .modifiers = memory.into();
        self.mark_reload(Operand::whole(slice.temp, whole).part(first, dwords));
        result.part(slice.first - first, slice.class.dwords)
    }

    fn mark_reload(&mut self, part: Operand) {
        if let Some((_, reload)) = self.block.last_mut() {
            *reload = tracked(part);
        }
    }

    fn push(&mut self, op: Op, definitions: &[Operand], uses: &[Operand]) -> &mut Instruction {
        let index = self.block.len();
        self.block
            .push((self.program.instruction(op, definitions, uses), None));
        &mut self.block[index].0
    }

    fn fresh(&mut self, class: Class) -> Operand {
        Operand::whole(self.program.new_temp(class), class)
    }

    fn define(&mut self, op: Op, class: Class, uses: &[Operand]) -> Operand {
        let result = self.fresh(class);
        self.push(op, &[result], uses);
        result
    }

    /// The VGPR and the lane that are an SGPR's slot.
    fn lane(&mut self, slot: u32) -> (Operand, Operand) {
        let lanes = self.program.wave.lanes();
        while self.lanes.len() <= (slot / lanes) as usize {
            let register = self.fresh(Class::whole_wave(1));
            self.lanes.push(register);
        }
        (
            self.lanes[(slot / lanes) as usize],
            Operand::b32(slot % lanes),
        )
    }

    /// The scalar address and the offset of a VGPR's slot.
    fn address(&mut self, slot: u32) -> (Operand, Memory) {
        let offset = self.scratch_base + 4 * slot;
        if self.generation >= Generation::Gfx10_3
            && self.generation.flat_offsets().contains(&(offset as i32))
        {
            return (
                Operand::Off,
                Memory {
                    offset: offset as i32,
                    ..Memory::default()
                },
            );
        }
        (
            self.define(Op::Collect, Class::sgpr(1), &[Operand::b32(offset)]),
            Memory::default(),
        )
    }

    /// The same before GFX9, with the descriptor first. The SGPR counts the bytes of all lanes.
    fn buffer_address(&mut self, slot: u32) -> ([Operand; 3], Memory) {
        let offset = self.scratch_base + 4 * slot;
        let near = offset & self.generation.max_buffer_offset() as u32;
        let far = match (offset - near) * self.program.wave.lanes() {
            0 => Operand::ZERO,
            bytes => self.define(Op::Collect, Class::sgpr(1), &[Operand::b32(bytes)]),
        };
        let memory = Memory {
            offset: near as i32,
            ..Memory::default()
        };
        (
            [Operand::Fixed(SCRATCH_DESCRIPTOR), Operand::Off, far],
            memory,
        )
    }

    fn store(&mut self, slot: u32, value: Operand) {
        if self.bank == Bank::Sgpr {
            let (register, lane) = self.lane(slot);
            let store = self.push(
                Op::Hardware(Opcode::VWritelaneB32),
                &[register],
                &[value, lane, register],
            );
            (store.flags, store.tied) = (Flags::EFFECT, Some(2));
        } else if self.generation < Generation::Gfx9 {
            let ([descriptor, off, far], memory) = self.buffer_address(slot);
            let store = self.push(
                Op::Hardware(Opcode::BufferStoreB32),
                &[],
                &[descriptor, off, far, value],
            );
            (store.flags, store.modifiers) = (Flags::EFFECT, memory.into());
        } else {
            let (base, memory) = self.address(slot);
            let store = self.push(
                Op::Hardware(Opcode::ScratchStoreB32),
                &[],
                &[Operand::Off, base, value],
            );
            (store.flags, store.modifiers) = (Flags::EFFECT, memory.into());
        }
    }

    fn load(&mut self, slot: u32) -> Operand {
        let result = self.fresh(Class {
            bank: self.bank,
            dwords: 1,
        });
        let (opcode, uses, memory) = if self.bank == Bank::Sgpr {
            let (register, lane) = self.lane(slot);
            (
                Opcode::VReadlaneB32,
                vec![register, lane],
                Memory::default(),
            )
        } else if self.generation < Generation::Gfx9 {
            let (uses, memory) = self.buffer_address(slot);
            (Opcode::BufferLoadB32, uses.to_vec(), memory)
        } else {
            let (base, memory) = self.address(slot);
            (Opcode::ScratchLoadB32, vec![Operand::Off, base], memory)
        };
        let load = self.push(Op::Hardware(opcode), &[result], &uses);
        (load.flags, load.modifiers) = (Flags::READS_WRITABLE, memory.into());
        result
    }
}
