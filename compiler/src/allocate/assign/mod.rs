//! Assigns registers in one walk over the blocks, and emits the code as it goes.
//!
//! A value may move at any instruction. A block starts with the assignment that its first
//! predecessor ended with, and its other edges copy whatever differs.

mod choose;
mod edges;
mod exits;
mod file;
mod room;

use std::cell::OnceCell;

use raddle_isa::{self as isa, Chip, Generation, Inline, Opcode, Register};

use super::affinity::{Affinity, affinities};
use super::budget::Limits;
use super::copies::{Copies, Move};
use super::flow::positions;
use super::intervals::WholeWave;
use super::liveness::{Liveness, Snapshot};
use super::pressure::Pressure;
use super::values::{Value, all_of, each, tracked};
use crate::finish;
use crate::mir::{Bank, BlockId, Class, Flags, Instruction, Op, Operand, Program, Slice, Temp};
use edges::Entry;
use file::{File, Registers, Reservations, VCC, lowest_run, span};

pub struct Assigned {
    pub code: finish::Program,
    /// Per instruction of the code: the position that it came from, or [`COPY`].
    pub sources: Vec<u32>,
    /// Only on request.
    pub claims: Option<Claims>,
    /// Without the whole-wave VGPRs.
    pub used: Pressure,
}

/// Per block and bank: where each value is as it starts.
pub type Claims = Vec<[Vec<(Value, u16)>; 2]>;

/// The source of the instructions that the assignment itself adds.
pub const COPY: u32 = u32::MAX;

pub enum Failure {
    /// The tuples of an instruction do not fit between each other.
    Crowded(Bank),
    Malformed(&'static str),
}

type Result<T = ()> = std::result::Result<T, Failure>;

/// Whether exec lets ordinary VGPRs be moved.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lanes {
    Own,
    /// It did before this instruction of the code.
    LeftAt(usize),
    Unknown,
}

struct Assigner<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    generation: Generation,
    limits: Limits,
    affinities: Vec<Affinity>,

    /// Per temporary: where a phi or tuple is, or is meant to be.
    plans: Vec<Option<u16>>,
    /// Per value: its temporary. Made when a value first has to give way.
    owners: OnceCell<Vec<Temp>>,
    file: File,
    /// For the tuples that are being filled.
    planned: Reservations,
    /// For the phis that edges ahead will write.
    awaited: Reservations,
    /// Per bank: the crossing values that the file holds between two blocks.
    held: [Snapshot; 2],
    /// The position in the program that has been reached.
    position: u32,
    /// Whether instructions may issue in pairs, and the result of the last that may.
    issues_pairs: bool,
    last_half: u16,
    copies: Copies,
    lanes: Lanes,
    entries: Vec<[Option<Entry>; 2]>,
    phi_registers: Vec<u16>,
    claims: Option<Claims>,
    code: finish::Program,
    sources: Vec<u32>,
}

pub fn assign(
    program: &Program,
    liveness: &Liveness,
    whole_wave: &WholeWave,
    limits: Limits,
    chip: Chip,
    makes_claims: bool,
) -> Result<Assigned> {
    let capacity = program.instructions.len() + program.instructions.len() / 8;
    let mut assigner = Assigner {
        program,
        liveness,
        generation: chip.generation(),
        limits,
        affinities: affinities(program, liveness),
        plans: vec![None; program.temps.len()],
        file: File::new(liveness.values.count),
        owners: OnceCell::new(),
        planned: Reservations::default(),
        held: Default::default(),
        position: 0,
        issues_pairs: chip.generation() >= Generation::Gfx11
            && program.wave == isa::WaveSize::Wave32,
        last_half: 0,
        phi_registers: Vec::new(),
        awaited: Reservations::default(),
        copies: Copies::new(chip.generation()),
        lanes: Lanes::Unknown,
        entries: vec![[None; 2]; program.blocks.len()],
        claims: makes_claims.then(|| vec![Default::default(); program.blocks.len()]),
        code: finish::Program {
            blocks: Vec::with_capacity(program.blocks.len()),
            instructions: Vec::with_capacity(capacity),
            origins: Vec::new(),
        },
        sources: Vec::with_capacity(capacity),
    };
    for (temp, first) in whole_wave.registers() {
        assigner.locate(temp, first);
    }
    assigner.receive_arguments()?;
    for index in 0..program.blocks.len() {
        assigner.block(BlockId(index as u32))?;
    }
    let Assigner {
        code,
        sources,
        claims,
        file,
        ..
    } = assigner;
    Ok(Assigned {
        code,
        sources,
        claims,
        used: file.used(limits.most),
    })
}

impl Assigner<'_> {
    #[inline]
    fn value(&self, slice: Slice) -> Value {
        self.liveness.values.of(slice)
    }

    /// Where one dword of a slice is.
    #[inline]
    fn location(&self, slice: Slice, dword: u8) -> u16 {
        self.file.location[(self.value(slice) + Value::from(dword)) as usize]
    }

    /// Says where a temporary is, without taking the registers.
    fn locate(&mut self, temp: Temp, first: u16) {
        let start = self.liveness.values.first(temp) as usize;
        let locations = &mut self.file.location[start..][..self.program.class(temp).dwords.into()];
        locations
            .iter_mut()
            .zip(first..)
            .for_each(|(location, index)| *location = index);
    }

    #[inline]
    fn occupy(&mut self, slice: Slice, first: u16) {
        let value = self.value(slice);
        for dword in 0..slice.class.dwords {
            self.file
                .occupy(first + u16::from(dword), value + Value::from(dword));
            self.planned.registers.remove(first + u16::from(dword));
        }
    }

    /// Frees what dies at an operand.
    #[inline]
    fn release(&mut self, operand: usize) {
        let ends = self.liveness.ends[operand];
        if let (1.., Some(slice)) = (ends, tracked(self.program.operands[operand])) {
            let value = self.value(slice);
            each(ends).for_each(|dword| self.file.release(value + Value::from(dword)));
        }
    }

    fn block(&mut self, id: BlockId) -> Result {
        let program = self.program;
        let block = program.block(id);
        let start = self.code.instructions.len() as u32;
        self.enter_block(id);
        let is_marker =
            |position: &usize| matches!(program.instructions[*position].op, Op::Enter | Op::Leave);
        let last_leave = positions(block)
            .rfind(is_marker)
            .filter(|&at| program.instructions[at].op == Op::Leave);
        for position in positions(block) {
            let instruction = &program.instructions[position];
            self.position = position as u32;
            match instruction.op {
                Op::Hardware(opcode) if self.simple(instruction, opcode) => {}
                Op::Hardware(opcode) => self.hardware(position, opcode)?,
                Op::Collect => self.collect(instruction)?,
                Op::ConstantData => self.constant_data(position)?,
                Op::Enter => self.lanes = Lanes::Own,
                Op::Leave if last_leave == Some(position) => {
                    let adapts = self.prepare_edges(id, Bank::Vgpr)?;
                    self.lanes = if adapts {
                        Lanes::Unknown
                    } else {
                        Lanes::LeftAt(self.sources.len())
                    };
                }
                Op::Leave => self.lanes = Lanes::LeftAt(self.sources.len()),
                Op::Phi | Op::Split => {}
            }
        }
        if last_leave.is_none() {
            self.prepare_edges(id, Bank::Vgpr)?;
        }
        let terminator = self.leave_block(id)?;
        let instructions = start..self.code.instructions.len() as u32;
        self.code.blocks.push(finish::Block {
            instructions,
            terminator,
        });
        Ok(())
    }

    #[inline]
    fn emit(&mut self, instruction: isa::Instruction, source: u32) {
        self.code.instructions.push(instruction);
        self.sources.push(source);
    }

    /// An operand as the hardware sees it. A tuple must be in one piece.
    #[inline]
    fn physical(&self, operand: Operand) -> isa::Operand {
        match operand {
            Operand::Temp(slice) => {
                Register::new(self.location(slice, 0), slice.class.dwords).into()
            }
            Operand::Fixed(register) => register.into(),
            Operand::Inline(inline) => isa::Operand::Inline(inline),
            Operand::Literal(bits) => isa::Operand::Literal(bits),
            Operand::Undefined | Operand::Off => isa::Operand::Off,
        }
    }

    /// Emits an instruction that needs no copy, as nearly all do. Otherwise it does nothing.
    #[inline(always)]
    fn simple(&mut self, instruction: &Instruction, opcode: Opcode) -> bool {
        let range = instruction.first_operand as usize..instruction.uses().end;
        let split = usize::from(instruction.definition_count);
        let (definitions, uses) = self.program.operands[range.clone()].split_at(split);
        let (unused, dying) = self.liveness.ends[range].split_at(split);
        if split > 1
            || instruction.tied.is_some()
            || instruction.flags.contains(Flags::EARLY_CLOBBER)
        {
            return false;
        }
        if self.file.now() > 0 && uses.iter().any(|&operand| self.is_scattered(operand)) {
            return false;
        }
        let mut physical = isa::Instruction::new(opcode, &[], &[]).with(instruction.modifiers);
        for (&operand, &dying) in uses.iter().zip(dying) {
            let Operand::Temp(slice) = operand else {
                physical.push_operand(self.physical(operand));
                continue;
            };
            let first = self.location(slice, 0);
            physical.push_operand(Register::new(first, slice.class.dwords).into());
            self.file.free.insert_some(first, dying);
        }
        match definitions
            .first()
            .map(|&definition| (definition, tracked(definition)))
        {
            Some((_, Some(slice))) => {
                let Some(first) = self.choose(Some(instruction), slice) else {
                    self.reclaim(uses, dying);
                    return false;
                };
                self.occupy(slice, first);
                physical.push_definition(Register::new(first, slice.class.dwords));
                if unused[0] != 0 {
                    self.release_unused(instruction.first_operand as usize, opcode);
                }
            }
            Some((definition, None)) => self
                .physical(definition)
                .register()
                .into_iter()
                .for_each(|it| physical.push_definition(it)),
            None => {}
        }
        self.emit(physical, self.position);
        true
    }

    /// Takes back the registers of operands that were freed too soon.
    #[cold]
    fn reclaim(&mut self, uses: &[Operand], dying: &[u32]) {
        for (slice, &dying) in uses
            .iter()
            .zip(dying)
            .filter_map(|(&it, dying)| Some((tracked(it)?, dying)))
        {
            each(dying).for_each(|dword| self.file.free.remove(self.location(slice, dword)));
        }
    }

    fn release_unused(&mut self, definition: usize, opcode: Opcode) {
        self.release(definition);
        // Whatever took the unused part of a load would have to wait for it.
        if let (true, Some(slice)) = (
            opcode.has(isa::Flags::LOAD),
            tracked(self.program.operands[definition]),
        ) {
            for dword in each(self.liveness.ends[definition]) {
                self.planned
                    .reserve(self.location(slice, dword), 1, self.position + 1);
            }
        }
    }

    #[inline(never)]
    fn hardware(&mut self, position: usize, opcode: Opcode) -> Result {
        let program = self.program;
        let instruction = &program.instructions[position];
        let uses = program.uses(instruction);
        let mut room = room::Room::new(instruction);
        if uses.iter().any(|&operand| self.is_scattered(operand)) {
            self.gather(&mut room)?;
        }
        let tied = match instruction.tied {
            Some(tied) => self.tie(&mut room, tied.into())?,
            None => None,
        };
        if !instruction.flags.contains(Flags::EARLY_CLOBBER) {
            instruction.uses().for_each(|operand| self.release(operand));
            room.has_released = true;
        }

        let mut physical = isa::Instruction::new(opcode, &[], &[]).with(instruction.modifiers);
        for (index, &definition) in program.definitions(instruction).iter().enumerate() {
            let register = match (definition, tied) {
                (Operand::Temp(slice), _) if slice.class.bank == Bank::WholeWave => {
                    Register::new(self.location(slice, 0), slice.class.dwords)
                }
                (Operand::Temp(slice), Some(first)) if index == 0 => {
                    self.define_at(&mut room, slice, first)
                }
                (Operand::Temp(slice), _) => {
                    let first = self.place(&mut room, slice)?;
                    self.define_at(&mut room, slice, first)
                }
                (Operand::Fixed(register), _) => register,
                _ => return Err(Failure::Malformed("an instruction defines a constant")),
            };
            physical.push_definition(register);
        }
        // A tied operand that the encoding does not name is left out.
        let named = if opcode.format().is_vmem() {
            uses.len()
        } else {
            opcode.operands().len()
        };
        for &operand in uses.iter().take(named) {
            physical.push_operand(self.physical(operand));
        }
        if let (Some(index), Some(&result)) = (
            instruction.tied.map(usize::from),
            physical.definitions().first(),
        ) && index < named
        {
            let dwords = uses[index]
                .class()
                .map_or(result.dwords(), |class| class.dwords);
            physical.set_operand(index, result.resized(dwords).into());
        }
        for &(index, register) in room.stand_ins.iter().filter(|(index, _)| *index < named) {
            physical.set_operand(index, register.into());
        }
        if self.has_copies() {
            // The operands that die here count as free already.
            let mut taken = Registers::default();
            physical
                .operand_registers()
                .for_each(|it| taken.insert_run(it.index(), it.dwords()));
            self.flush_around(taken)?;
        }
        self.emit(physical, position as u32);
        self.tidy(&room, opcode);
        Ok(())
    }

    /// Frees what was needed only while an instruction ran.
    #[inline]
    fn tidy(&mut self, room: &room::Room, opcode: Opcode) {
        let instruction = room.instruction;
        if !room.has_released || !room.stand_ins.is_empty() {
            if !room.has_released {
                instruction.uses().for_each(|operand| self.release(operand));
            }
            let stand_ins = room
                .stand_ins
                .iter()
                .flat_map(|(_, register)| register.indices());
            stand_ins.for_each(|index| self.file.free.insert(index as u16));
            let defined = room.defined.iter().flat_map(|register| register.indices());
            defined.for_each(|index| self.file.free.remove(index as u16));
        }
        instruction
            .definitions()
            .for_each(|operand| self.release_unused(operand, opcode));
    }

    /// Asks for the copy of an operand into so many registers from `to`.
    fn copy(&mut self, to: u16, dwords: u8, from: Operand) {
        for dword in 0..dwords {
            if let Some(from) = self.dword_of(from, dword) {
                self.copies.moves.push(Move {
                    to: to + u16::from(dword),
                    from,
                });
            }
        }
    }

    /// One dword of an operand, where it was when the last instruction was emitted.
    fn dword_of(&self, operand: Operand, dword: u8) -> Option<isa::Operand> {
        Some(match operand {
            Operand::Temp(slice) => {
                let value = self.value(slice) + Value::from(dword);
                let moved = self.file.moved.iter().find(|&&(other, _)| other == value);
                Register::new(
                    moved.map_or(self.location(slice, dword), |&(_, from)| from),
                    1,
                )
                .into()
            }
            Operand::Fixed(register) => register.part(dword, 1).into(),
            Operand::Inline(_) | Operand::Literal(_) if dword == 0 => self.physical(operand),
            Operand::Inline(inline) => {
                isa::Operand::Inline(Inline::integer((inline.as_integer()? >> 31).into())?)
            }
            Operand::Literal(_) => isa::Operand::ZERO,
            Operand::Undefined | Operand::Off => return None,
        })
    }

    fn collect(&mut self, instruction: &Instruction) -> Result {
        let program = self.program;
        let (&[definition], uses) = (program.definitions(instruction), program.uses(instruction))
        else {
            return Err(Failure::Malformed("a collect has no single result"));
        };
        instruction.uses().for_each(|operand| self.release(operand));
        let first = match (tracked(definition), self.physical(definition)) {
            (Some(slice), _) => {
                let first = self.place_collected(instruction, slice)?;
                self.plans[slice.temp.index()] = Some(first);
                first
            }
            (None, isa::Operand::Register(register)) => register.index(),
            _ => return Err(Failure::Malformed("a collect defines a constant")),
        };
        let mut to = first;
        for &part in uses {
            let dwords = if uses.len() == 1 {
                definition.dwords()
            } else {
                part.dwords()
            };
            self.copy(to, dwords, part);
            to += u16::from(dwords);
        }
        if let Some(slice) = tracked(definition) {
            self.occupy(slice, first);
        }
        // These copies are what the program asked for, whatever exec holds.
        let lanes = std::mem::replace(&mut self.lanes, Lanes::Own);
        if lanes != Lanes::Own
            && self
                .file
                .moved
                .iter()
                .any(|&(_, from)| from >= Register::FIRST_VGPR)
        {
            return Err(Failure::Crowded(Bank::Vgpr));
        }
        self.flush()?;
        self.lanes = lanes;
        self.release(instruction.first_operand as usize);
        Ok(())
    }

    fn constant_data(&mut self, position: usize) -> Result {
        let instruction = &self.program.instructions[position];
        let result = self
            .program
            .definitions(instruction)
            .first()
            .copied()
            .and_then(tracked);
        let slice = result.ok_or(Failure::Malformed("an address has no result"))?;
        let mut room = room::Room::new(instruction);
        let first = self.place(&mut room, slice)?;
        let address = self.define_at(&mut room, slice, first);
        self.flush()?;
        let (low, high) = (address.part(0, 1), address.part(1, 1));
        let new = isa::Instruction::new;
        for step in [
            new(Opcode::SGetpcB64, &[address], &[]),
            new(
                Opcode::SAddU32,
                &[low],
                &[low.into(), isa::Operand::Literal(0)],
            ),
            new(
                Opcode::SAddcU32,
                &[high],
                &[high.into(), isa::Operand::ZERO],
            ),
        ] {
            self.emit(step, position as u32);
        }
        if self.generation >= Generation::Gfx12 {
            // There the program counter comes without its sign extension.
            self.emit(
                new(Opcode::SSextI32I16, &[high], &[high.into()]),
                position as u32,
            );
        }
        self.release(instruction.first_operand as usize);
        Ok(())
    }

    /// Emits the copies that were asked for, and those of the values that have moved.
    #[inline]
    fn flush(&mut self) -> Result {
        if self.has_copies() {
            self.flush_around(Registers::default())
        } else {
            Ok(())
        }
    }

    #[inline]
    fn has_copies(&self) -> bool {
        !self.file.moved.is_empty() || !self.copies.moves.is_empty()
    }

    /// `taken` has registers that are in use although they count as free.
    fn flush_around(&mut self, mut taken: Registers) -> Result {
        let moved = self.file.moved.drain(..);
        let location = &self.file.location;
        self.copies
            .moves
            .extend(moved.map(|(value, from)| Move::between(location[value as usize], from)));
        self.copies.moves.iter().for_each(|it| taken.insert(it.to));

        let whole_wave = span(Bank::Vgpr, self.limits.most).end;
        let is_ordinary = |it: &Move| {
            it.is_vector() && it.to < whole_wave && it.from != Register::new(it.to, 1).into()
        };
        if self.lanes != Lanes::Own && self.copies.moves.iter().any(is_ordinary) {
            let (early, late): (Vec<_>, _) = self.copies.moves.drain(..).partition(is_ordinary);
            let reads_sgpr = early
                .iter()
                .any(|it| it.from.register().is_some_and(|from| !from.is_vgpr()));
            let (Lanes::LeftAt(position), false) = (self.lanes, reads_sgpr) else {
                return Err(Failure::Malformed(
                    "a VGPR must move where exec does not allow it",
                ));
            };
            let tail = self.code.instructions.split_off(position);
            let sources = self.sources.split_off(position);
            self.copies.moves = early;
            self.emit_copies(taken)?;
            self.lanes = Lanes::LeftAt(self.sources.len());
            self.code.instructions.extend(tail);
            self.sources.extend(sources);
            self.copies.moves = late;
        }
        self.emit_copies(taken)
    }

    fn emit_copies(&mut self, taken: Registers) -> Result {
        let (file, limits) = (&mut self.file, self.limits);
        let spare = || {
            let word = |word| file.free[word] & !taken[word];
            let find = |range| lowest_run(Class::sgpr(1), range, word);
            let spare = find(span(Bank::Sgpr, limits.roomy)).or_else(|| find(VCC..VCC + 2))?;
            file.touched.insert(spare);
            Some(spare)
        };
        self.copies
            .emit(&mut self.code.instructions, spare)
            .ok_or(Failure::Crowded(Bank::Sgpr))?;
        self.sources.resize(self.code.instructions.len(), COPY);
        Ok(())
    }

    fn expire_reservations(&mut self, id: BlockId) {
        let position = self.program.block(id).instructions.start;
        self.planned.expire(position);
        self.awaited.expire(position);
    }

    /// Whether all of an operand dies at this use.
    fn dies(&self, operand: usize) -> bool {
        tracked(self.program.operands[operand])
            .is_some_and(|it| self.liveness.ends[operand] == all_of(it))
    }
}
