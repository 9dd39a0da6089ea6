//! Loads, stores and atomics on plain bytes.

use raddle_isa::{Flags, Instruction, Operand};

use super::atomic::Atomic;
use crate::FaultKind;
use crate::bits::{bit, lanes, signed_field};
use crate::fault::{Trap, require_defined};
use crate::program::unsupported;
use crate::registers::{Registers, vgprs_of};

/// Stands for poison where memory cannot remember it: a NaN that is easy to spot.
const POISON_PATTERN: u32 = 0x7fc0_dead;

/// Where some of a lane's bytes are.
pub enum Place<'a> {
    Memory(&'a mut [u8]),
    /// LDS or scratch, with each byte's poison.
    Tracked(&'a mut [u8], &'a mut [bool]),
    /// Reads zeros and drops stores. Each dword of a longer access is then tried on its own.
    OutOfRange,
    /// Beyond an allocation: reads poison, as compilers load speculatively, and a store faults.
    Beyond(FaultKind),
}

pub trait Space {
    /// The `length` bytes at `offset` from the address of `lane`.
    fn place(&mut self, lane: usize, offset: u32, length: usize) -> Result<Place<'_>, FaultKind>;

    /// Whether it is no fault to store poison here.
    fn takes_poison(&self) -> bool;
}

#[derive(Clone, Copy)]
enum Kind {
    Load,
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Copy)]
pub struct Transfer {
    kind: Kind,
    pub bytes: usize,
    signed: bool,
    /// A `d16` instruction uses only the half of its register that starts at this bit.
    half: Option<u32>,
    /// The first register of the result.
    pub result: Option<usize>,
    pub data: [Operand; 2],
}

impl Transfer {
    /// The meaning is in the name, as in `buffer_load_d16_hi_u8` or `ds_min_rtn_i32`.
    pub fn new(instruction: &Instruction, data: [Operand; 2]) -> Result<Self, FaultKind> {
        let opcode = instruction.opcode;
        // These two have no newer name.
        let name = (opcode.name().replace("fmin_x2", "min_f64")).replace("fmax_x2", "max_f64");
        let words: Vec<_> = name.split('_').filter(|&word| word != "atomic").collect();
        let unknown = || unsupported(opcode.name());
        let typed = words.iter().find_map(|word| {
            let letter = word
                .chars()
                .next()
                .filter(|letter| "biuf".contains(*letter))?;
            Some((letter, word[1..].parse::<usize>().ok()? / 8))
        });
        let (letter, bytes) = typed.ok_or_else(unknown)?;
        let kind = match words[1] {
            "load" => Kind::Load,
            "store" => Kind::Store,
            "sub" if words.contains(&"clamp") => {
                Kind::Atomic(Atomic::find("csub", letter, bytes).ok_or_else(unknown)?)
            }
            operation if opcode.has(Flags::ATOMIC) => {
                Kind::Atomic(Atomic::find(operation, letter, bytes).ok_or_else(unknown)?)
            }
            _ => return Err(unknown()),
        };
        Ok(Self {
            kind,
            bytes,
            signed: letter == 'i',
            half: words
                .contains(&"d16")
                .then_some(if words.contains(&"hi") { 16 } else { 0 }),
            result: instruction
                .definitions()
                .first()
                .map(|register| register.number().into()),
            data,
        })
    }

    /// A load from a lane of `unknown_address` gives poison; anything else there faults.
    pub fn run(
        &self,
        registers: &mut Registers,
        space: &mut impl Space,
        unknown_address: u64,
    ) -> Result<(), Trap> {
        let exec = registers.exec();
        if !matches!(self.kind, Kind::Load) {
            require_defined(unknown_address & exec, "an address")?;
            if !space.takes_poison() || matches!(self.kind, Kind::Atomic(_)) {
                require_defined(
                    self.data
                        .iter()
                        .fold(0, |poison, &data| poison | registers.poison_of(data))
                        & exec,
                    "a store",
                )?;
            }
        }
        for lane in lanes(exec) {
            match self.kind {
                Kind::Load => self.load(registers, space, lane, bit(unknown_address, lane)),
                Kind::Store => self.store(registers, space, lane),
                Kind::Atomic(atomic) => self.atomic(atomic, registers, space, lane),
            }
            .map_err(|kind| kind.in_lane(lane))?;
        }
        Ok(())
    }

    fn load(
        &self,
        registers: &mut Registers,
        space: &mut impl Space,
        lane: usize,
        unknown: bool,
    ) -> Result<(), FaultKind> {
        let (mut bytes, mut poison) = ([0; 16], [unknown; 16]);
        if !unknown {
            visit(space, lane, self.bytes, |place, range| {
                match place {
                    Place::Memory(memory) => copy(&mut bytes[range], memory),
                    Place::Tracked(memory, flags) => {
                        copy(&mut bytes[range.clone()], memory);
                        copy(&mut poison[range], flags);
                    }
                    Place::Beyond(_) => poison[range].fill(true),
                    Place::OutOfRange => {}
                }
                Ok(())
            })?;
        }
        let first = self.result.unwrap_or(0);
        for word in 0..self.bytes.div_ceil(4) {
            let mut value = u32::from_le_bytes(bytes.as_chunks().0[word]);
            // A word that is partly defined is taken to be a narrow value and its padding.
            let mut poison = poison[4 * word..][..self.bytes.min(4)]
                .iter()
                .all(|&flag| flag);
            if self.signed {
                value = signed_field(value, 0, 8 * self.bytes as u32) as u32;
            }
            if let Some(shift) = self.half {
                value =
                    registers.vgprs[first][lane] & !(0xffff << shift) | (value & 0xffff) << shift;
                poison &= bit(registers.vgpr_poison[first], lane);
            }
            registers.set_lane(first + word, lane, value, poison);
        }
        Ok(())
    }

    fn store(
        &self,
        registers: &Registers,
        space: &mut impl Space,
        lane: usize,
    ) -> Result<(), FaultKind> {
        let (mut bytes, mut poison) = ([[0; 4]; 4], [[false; 4]; 4]);
        for (word, index) in vgprs_of(self.data[0]).take(4).enumerate() {
            poison[word] = [bit(registers.vgpr_poison[index], lane); 4];
            let value = if poison[word][0] {
                POISON_PATTERN
            } else {
                registers.vgprs[index][lane]
            };
            bytes[word] = (value >> self.half.unwrap_or(0)).to_le_bytes();
        }
        visit(space, lane, self.bytes, |place, range| {
            match place {
                Place::Memory(memory) => copy(memory, &bytes.as_flattened()[range]),
                Place::Tracked(memory, flags) => {
                    copy(memory, &bytes.as_flattened()[range.clone()]);
                    copy(flags, &poison.as_flattened()[range]);
                }
                Place::Beyond(fault) => return Err(fault),
                Place::OutOfRange => {}
            }
            Ok(())
        })
    }

    fn atomic(
        &self,
        atomic: Atomic,
        registers: &mut Registers,
        space: &mut impl Space,
        lane: usize,
    ) -> Result<(), FaultKind> {
        let mut data = [0; 4];
        for (word, index) in data
            .iter_mut()
            .zip(self.data.into_iter().flat_map(vgprs_of))
        {
            *word = registers.vgprs[index][lane];
        }
        let (old, poison) = match space.place(lane, 0, self.bytes)? {
            Place::Memory(memory) => (atomic.apply(memory, data), false),
            Place::Tracked(memory, flags) => {
                let poison = flags.contains(&true);
                if atomic.overwrites {
                    flags.fill(false);
                }
                (atomic.apply(memory, data), poison)
            }
            Place::Beyond(fault) => return Err(fault),
            Place::OutOfRange => ([0; 2], false),
        };
        if let Some(first) = self.result {
            (0..self.bytes / 4)
                .for_each(|word| registers.set_lane(first + word, lane, old[word], poison));
        }
        Ok(())
    }
}

/// Calls `action` on the whole access or, if that is out of range or in two mappings, on each of its dwords.
#[inline]
fn visit(
    space: &mut impl Space,
    lane: usize,
    length: usize,
    mut action: impl FnMut(Place, std::ops::Range<usize>) -> Result<(), FaultKind>,
) -> Result<(), FaultKind> {
    match space.place(lane, 0, length) {
        Ok(Place::OutOfRange | Place::Beyond(_)) | Err(_) if length > 4 => {}
        place => return action(place?, 0..length),
    }
    (0..length)
        .step_by(4)
        .try_for_each(|at| action(space.place(lane, at as u32, 4)?, at..at + 4))
}

/// With the usual length known, there is no call to `memcpy`.
#[inline]
fn copy<T: Copy>(to: &mut [T], from: &[T]) {
    match to.len() {
        4 => to[..4].copy_from_slice(&from[..4]),
        _ => to.copy_from_slice(from),
    }
}
