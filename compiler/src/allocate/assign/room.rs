//! Makes room for an instruction by moving other values.

use raddle_isa::Register;
use smallvec::SmallVec;

use super::file::{Registers, VCC, alignment, lowest_run, span};
use super::{Assigner, Failure, Result};
use crate::allocate::pressure::Pressure;
use crate::allocate::values::{Value, each, tracked};
use crate::mir::{Bank, Class, Instruction, Operand, Slice};

/// What moving a dword of a tuple costs beside a lone one: it will have to come back.
const TUPLE_COST: u32 = 3;

/// What is settled so far for the instruction at hand.
pub struct Room<'a> {
    pub instruction: &'a Instruction,
    /// The registers of the operands that die here already count as free.
    pub has_released: bool,
    /// Operands that are read from a copy made for this instruction.
    pub stand_ins: SmallVec<[(usize, Register); 2]>,
    pub defined: SmallVec<[Register; 2]>,
}

impl<'a> Room<'a> {
    #[inline]
    pub fn new(instruction: &'a Instruction) -> Self {
        Self {
            instruction,
            has_released: false,
            stand_ins: SmallVec::new(),
            defined: SmallVec::new(),
        }
    }
}

/// What may not be disturbed while room is made.
#[derive(Default)]
struct Obstacles {
    /// These stay where they are.
    pinned: Registers,
    /// These count as free, but the instruction has yet to read them.
    dying: Registers,
}

impl Assigner<'_> {
    /// Whether an operand is a tuple that the hardware cannot name where it is.
    #[inline]
    pub(super) fn is_scattered(&self, operand: Operand) -> bool {
        let Operand::Temp(
            slice @ Slice {
                class: Class { dwords: 2.., .. },
                ..
            },
        ) = operand
        else {
            return false;
        };
        let locations =
            &self.file.location[self.value(slice) as usize..][..slice.class.dwords.into()];
        let first = locations[0];
        let straddles = first < VCC && first + u16::from(slice.class.dwords) > VCC;
        straddles
            || first & (alignment(slice.class) - 1) != 0
            || locations
                .iter()
                .zip(first..)
                .any(|(&location, index)| location != index)
    }

    fn obstacles(&self, room: &Room) -> Obstacles {
        let mut obstacles = Obstacles::default();
        let instruction = room.instruction;
        for (index, operand) in instruction.uses().enumerate() {
            let Some(slice) = tracked(self.program.operands[operand]) else {
                continue;
            };
            let is_whole = slice.class.dwords > 1 && !self.is_scattered(Operand::Temp(slice));
            if is_whole
                || instruction.tied == Some(index as u8) && self.dies(operand) && room.has_released
            {
                obstacles
                    .pinned
                    .insert_run(self.location(slice, 0), slice.class.dwords);
            }
            for dword in each(self.liveness.ends[operand]).filter(|_| room.has_released) {
                obstacles.dying.insert(self.location(slice, dword));
            }
        }
        for register in room
            .stand_ins
            .iter()
            .map(|(_, register)| register)
            .chain(&room.defined)
        {
            obstacles
                .pinned
                .insert_run(register.index(), register.dwords());
        }
        obstacles
    }

    /// Puts each tuple operand in one piece.
    #[cold]
    pub(super) fn gather(&mut self, room: &mut Room) -> Result {
        let uses = self.program.uses(room.instruction);
        let mut order: SmallVec<[usize; 8]> = (0..uses.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(uses[index].dwords()));
        for index in order {
            let (Operand::Temp(slice), true) = (uses[index], self.is_scattered(uses[index])) else {
                continue;
            };
            let pinned = self.obstacles(room).pinned;
            if (0..slice.class.dwords).any(|dword| pinned.contains(self.location(slice, dword))) {
                // It shares dwords with another operand, which needs them where they are.
                self.stand_in(room, index, slice.class)?;
                continue;
            }
            let value = self.value(slice);
            let cost = |this: &Self, index: u16, dword: u16| match this.file.free.contains(index) {
                _ if pinned.contains(index) => None,
                true => Some(1),
                false if this.file.holder[usize::from(index)] == value + Value::from(dword) => {
                    Some(0)
                }
                false => Some(1 + this.cost_of_moving(index)),
            };
            let first = loop {
                match self.cheapest_run(
                    slice.class,
                    |index, dword| cost(self, index, dword),
                    |_| true,
                ) {
                    Some(first) => break first,
                    None => self.grow(slice.class.bank)?,
                }
            };
            for dword in 0..slice.class.dwords {
                let (from, to) = (self.location(slice, dword), first + u16::from(dword));
                if self.file.free.contains(to) {
                    self.file.evict(from, to);
                } else if from != to {
                    self.file.exchange(from, to);
                }
            }
        }
        Ok(())
    }

    /// Has an operand read from a copy of it, and returns where that is.
    fn stand_in(&mut self, room: &mut Room, index: usize, class: Class) -> Result<u16> {
        let first = match self.any_free(class) {
            Some(first) => first,
            None => self.clear(class, &self.obstacles(room))?,
        };
        self.stand_in_at(room, index, class, first);
        Ok(first)
    }

    fn stand_in_at(&mut self, room: &mut Room, index: usize, class: Class, first: u16) {
        let operand = self.program.uses(room.instruction)[index];
        let dwords = operand.class().map_or(class.dwords, |class| class.dwords);
        self.copy(first, dwords, operand);
        for index in first..first + u16::from(class.dwords) {
            self.file.free.remove(index);
            self.file.touched.insert(index);
        }
        room.stand_ins.push((index, Register::new(first, dwords)));
    }

    /// Brings a tied operand to where the result can be, and returns that place.
    pub(super) fn tie(&mut self, room: &mut Room, index: usize) -> Result<Option<u16>> {
        let instruction = room.instruction;
        let old = self.program.uses(instruction)[index];
        let (Some(&Operand::Temp(result)), false) = (
            self.program.definitions(instruction).first(),
            matches!(old, Operand::Undefined | Operand::Off),
        ) else {
            return Ok(None);
        };
        if result.class.bank == Bank::WholeWave {
            self.copy(self.location(result, 0), result.class.dwords, old);
            return Ok(None);
        }
        if let Some(&(_, copy)) = room.stand_ins.iter().find(|&&(other, _)| other == index) {
            return Ok(Some(copy.index()));
        }
        let fits = |old: &Slice| {
            old.class.bank == result.class.bank && old.class.dwords >= result.class.dwords
        };
        if let Some(old) = tracked(old).filter(fits)
            && self.dies(instruction.uses().start + index)
        {
            return Ok(Some(self.location(old, 0)));
        }
        let class = Class {
            dwords: result.class.dwords.max(old.dwords()),
            ..result.class
        };
        if class == result.class
            && let Some(first) = self.choose(None, result)
        {
            self.stand_in_at(room, index, class, first);
            return Ok(Some(first));
        }
        self.stand_in(room, index, class).map(Some)
    }

    /// Finds or makes a free run for a result.
    #[inline]
    pub(super) fn place(&mut self, room: &mut Room, slice: Slice) -> Result<u16> {
        match self.choose(Some(room.instruction), slice) {
            Some(first) => Ok(first),
            None => self.clear(slice.class, &self.obstacles(room)),
        }
    }

    #[inline]
    pub(super) fn define_at(&mut self, room: &mut Room, slice: Slice, first: u16) -> Register {
        self.occupy(slice, first);
        let register = Register::new(first, slice.class.dwords);
        room.defined.push(register);
        register
    }

    /// As [`Self::place`], for a result that is made by copies, along with any other moves.
    pub(super) fn place_copied(&mut self, slice: Slice) -> Result<u16> {
        match self.choose(None, slice) {
            Some(first) => Ok(first),
            None => self.clear(slice.class, &Obstacles::default()),
        }
    }

    pub(super) fn place_collected(
        &mut self,
        instruction: &Instruction,
        slice: Slice,
    ) -> Result<u16> {
        let Some(first) = self.choose_around_parts(instruction, slice) else {
            return self.place_copied(slice);
        };
        self.plan_around(slice.temp, first);
        Ok(first)
    }

    fn cost_of_moving(&self, index: u16) -> u32 {
        let owners = self
            .owners
            .get_or_init(|| self.liveness.values.owners(self.program));
        let owner = owners[self.file.holder[usize::from(index)] as usize];
        if self.program.class(owner).dwords > 1 {
            TUPLE_COST
        } else {
            1
        }
    }

    /// `cost` takes a register and its place in the run, and forbids the run with `None`.
    fn cheapest_run(
        &self,
        class: Class,
        cost: impl Fn(u16, u16) -> Option<u32>,
        is_feasible: impl Fn(u16) -> bool,
    ) -> Option<u16> {
        let (span, dwords) = (span(class.bank, self.limits.roomy), u16::from(class.dwords));
        let starts =
            (span.start..(span.end + 1).saturating_sub(dwords)).step_by(alignment(class).into());
        let costs = starts.filter_map(|first| {
            let total: Option<u32> = (0..dwords).map(|dword| cost(first + dword, dword)).sum();
            total
                .filter(|_| is_feasible(first))
                .map(|total| (total, first))
        });
        costs.min().map(|(_, first)| first)
    }

    /// Empties the run that is cheapest to empty.
    #[cold]
    fn clear(&mut self, class: Class, obstacles: &Obstacles) -> Result<u16> {
        let Obstacles { pinned, dying } = obstacles;
        let dwords = u16::from(class.dwords);
        loop {
            let span = span(class.bank, self.limits.roomy);
            let free = self.file.free;
            let refuges = free & !*pinned;
            let total = refuges.count_in(span.clone());
            let cost = |index, _| match free.contains(index) {
                true => Some(0),
                false => (!pinned.contains(index)).then(|| self.cost_of_moving(index)),
            };
            let is_feasible = |first| {
                let run = first..first + dwords;
                total - refuges.count_in(run.clone()) + free.count_in(run) >= dwords.into()
            };
            let Some(first) = self.cheapest_run(class, cost, is_feasible) else {
                self.grow(class.bank)?;
                continue;
            };
            let mut outside = refuges;
            (first..first + dwords).for_each(|index| outside.remove(index));
            for index in (first..first + dwords).filter(|&index| !free.contains(index)) {
                let single = Class { dwords: 1, ..class };
                let empty = lowest_run(single, span.clone(), |word| outside[word] & !dying[word]);
                let refuge =
                    empty.or_else(|| lowest_run(single, span.clone(), |word| outside[word]));
                let refuge = refuge.ok_or(Failure::Crowded(class.bank))?;
                outside.remove(refuge);
                match empty {
                    Some(_) => self.file.evict(index, refuge),
                    // An operand that dies here may as well be read from under the result.
                    None => self.file.exchange(index, refuge),
                }
            }
            return Ok(first);
        }
    }

    /// Takes one more register, at the price of occupancy.
    pub(super) fn grow(&mut self, bank: Bank) -> Result {
        if self.limits.roomy[bank] >= self.limits.most[bank] {
            return Err(Failure::Crowded(bank));
        }
        self.limits.roomy += Pressure::of(bank, 1);
        Ok(())
    }
}
