//! The register files: which dword is where, and what is free.

use std::ops::{BitAnd, BitOr, Not, Range};

use raddle_isa::Register;

use crate::allocate::pressure::Pressure;
use crate::allocate::values::Value;
use crate::mir::{Bank, Class};

const WORDS: usize = Register::SPACE / 64;
pub const VCC: u16 = Register::VCC_LO.index();

/// A set of register indices. The extra word lets any run be read as two words.
#[derive(Clone, Copy, Default)]
pub struct Registers([u64; WORDS + 1]);

impl Registers {
    #[inline]
    fn split(first: u16, count: u8) -> (usize, u64, u64) {
        let bits = ((1u128 << count) - 1) << (first % 64);
        (
            usize::from(first / 64) % WORDS,
            bits as u64,
            (bits >> 64) as u64,
        )
    }

    #[inline]
    pub fn insert(&mut self, index: u16) {
        self.0[usize::from(index / 64) % WORDS] |= 1 << (index % 64);
    }

    #[inline]
    pub fn remove(&mut self, index: u16) {
        self.0[usize::from(index / 64) % WORDS] &= !(1 << (index % 64));
    }

    #[inline]
    pub fn contains(&self, index: u16) -> bool {
        self.0[usize::from(index / 64) % WORDS] >> (index % 64) & 1 != 0
    }

    #[inline]
    pub fn insert_run(&mut self, first: u16, count: u8) {
        let (word, low, high) = Self::split(first, count);
        self.0[word] |= low;
        self.0[word + 1] |= high;
    }

    /// Adds some of the registers from `first`.
    #[inline]
    pub fn insert_some(&mut self, first: u16, dwords: u32) {
        let word = usize::from(first / 64) % WORDS;
        self.0[word] |= u64::from(dwords) << (first % 64);
        if dwords > 1 {
            self.0[word + 1] |= u64::from(dwords) >> 1 >> (63 - first % 64);
        }
    }

    #[inline]
    pub fn contains_run(&self, first: u16, count: u8) -> bool {
        if count == 1 {
            return self.contains(first);
        }
        let (word, low, high) = Self::split(first, count);
        self.0[word] & low == low && self.0[word + 1] & high == high
    }

    pub fn count_in(&self, range: Range<u16>) -> usize {
        range.filter(|&index| self.contains(index)).count()
    }

    fn highest_in(&self, range: Range<u16>) -> Option<u16> {
        let words = usize::from(range.start / 64)..usize::from(range.end.div_ceil(64));
        words.rev().find_map(|word| {
            let below_end = u64::MAX >> (64 * (word as u16 + 1)).saturating_sub(range.end);
            (self.0[word] & below_end)
                .checked_ilog2()
                .map(|bit| 64 * word as u16 + bit as u16)
        })
    }
}

/// The lowest aligned run of this class within a range, where `word` gives the set's words.
#[inline]
pub fn lowest_run(class: Class, range: Range<u16>, word: impl Fn(usize) -> u64) -> Option<u16> {
    let aligned = match alignment(class) {
        1 => u64::MAX,
        2 => 0x5555_5555_5555_5555,
        _ => 0x1111_1111_1111_1111,
    };
    let mut from_start = u64::MAX << (range.start % 64);
    for index in usize::from(range.start / 64)..usize::from(range.end.div_ceil(64)) {
        let mut starts = word(index);
        if class.dwords > 1 {
            let mut runs = u128::from(starts) | u128::from(word(index + 1)) << 64;
            let mut length = 1;
            while length < class.dwords {
                let step = length.min(class.dwords - length);
                runs &= runs >> step;
                length += step;
            }
            starts = runs as u64 & aligned;
        }
        starts &= std::mem::replace(&mut from_start, u64::MAX);
        if starts != 0 {
            let first = 64 * index as u16 + starts.trailing_zeros() as u16;
            return (first + u16::from(class.dwords) <= range.end).then_some(first);
        }
    }
    None
}

#[inline]
pub fn alignment(class: Class) -> u16 {
    if class.bank == Bank::Sgpr {
        Register::sgpr_alignment(class.dwords)
    } else {
        1
    }
}

/// The first so many registers of a bank.
#[inline]
pub fn span(bank: Bank, counts: Pressure) -> Range<u16> {
    let start = if bank == Bank::Sgpr {
        0
    } else {
        Register::FIRST_VGPR
    };
    start..start + counts[bank].max(0) as u16
}

impl std::ops::Index<usize> for Registers {
    type Output = u64;

    #[inline]
    fn index(&self, word: usize) -> &u64 {
        &self.0[word]
    }
}

impl BitAnd for Registers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Registers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for Registers {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

/// Registers that are better left alone for a while.
#[derive(Default)]
pub struct Reservations {
    pub registers: Registers,
    /// Each run, and the position in the program up to which it is wanted.
    runs: Vec<(u16, u8, u32)>,
    soonest: u32,
}

impl Reservations {
    #[inline]
    pub fn reserve(&mut self, first: u16, dwords: u8, until: u32) {
        self.registers.insert_run(first, dwords);
        self.runs.push((first, dwords, until));
        self.soonest = self.soonest.min(until);
    }

    #[inline]
    pub fn expire(&mut self, position: u32) {
        if position >= self.soonest {
            (self.registers, self.soonest) = (Registers::default(), u32::MAX);
            self.runs.retain(|&(_, _, until)| until > position);
            for &(first, dwords, until) in &self.runs {
                self.registers.insert_run(first, dwords);
                self.soonest = self.soonest.min(until);
            }
        }
    }
}

/// A point in the history of the moves: how many had been made.
pub type Moment = u32;

pub struct File {
    /// Per value. It stays valid for a value that has died, until the instruction is emitted.
    pub location: Vec<u16>,
    /// Per register: the value that it holds, or last held.
    pub holder: [Value; Register::SPACE],
    /// Whatever the limits are.
    pub free: Registers,
    /// Every register that the code has named.
    pub touched: Registers,
    /// The values moved since the last instruction was emitted, and where they were then.
    pub moved: Vec<(Value, u16)>,
    /// Each move: where the value was, and the moment after its move before that.
    history: Vec<(u16, Moment)>,
    /// Per value: the moment after its last move. Empty until there is one.
    last_moved: Vec<Moment>,
}

impl File {
    pub fn new(values: usize) -> Self {
        Self {
            location: vec![0; values],
            holder: [0; Register::SPACE],
            free: !Registers::default(),
            touched: Registers::default(),
            moved: Vec::new(),
            history: Vec::new(),
            last_moved: Vec::new(),
        }
    }

    #[inline]
    pub fn occupy(&mut self, index: u16, value: Value) {
        self.location[value as usize] = index;
        self.holder[usize::from(index) % Register::SPACE] = value;
        self.free.remove(index);
        self.touched.insert(index);
    }

    #[inline]
    pub fn location(&self, value: Value) -> u16 {
        self.location[value as usize]
    }

    #[inline]
    pub fn now(&self) -> Moment {
        self.history.len() as Moment
    }

    pub fn location_at(&self, value: Value, moment: Moment) -> u16 {
        let (mut location, mut moved) = (
            self.location(value),
            self.last_moved.get(value as usize).copied().unwrap_or(0),
        );
        while moved > moment {
            (location, moved) = self.history[moved as usize - 1];
        }
        location
    }

    /// Puts a value back where it was, in a file that is being filled again.
    pub fn rewind(&mut self, value: Value, moment: Moment) {
        let index = self.location_at(value, moment);
        if index != self.location(value) {
            self.remember(value);
        }
        self.occupy(index, value);
    }

    fn remember(&mut self, value: Value) {
        self.last_moved.resize(self.location.len(), 0);
        self.history
            .push((self.location(value), self.last_moved[value as usize]));
        self.last_moved[value as usize] = self.now();
    }

    pub fn empty(&mut self, bank: Bank) {
        let first = span(bank, Pressure::default()).start;
        self.free.0[usize::from(first / 64)..][..WORDS / 2].fill(u64::MAX);
    }

    #[inline]
    pub fn release(&mut self, value: Value) {
        self.free.insert(self.location[value as usize]);
    }

    /// Notes that a value goes elsewhere, without changing what is free.
    pub fn relocate(&mut self, value: Value, to: u16) {
        if self.moved.iter().all(|&(other, _)| other != value) {
            self.moved.push((value, self.location[value as usize]));
        }
        self.remember(value);
        self.location[value as usize] = to;
        self.holder[usize::from(to)] = value;
        self.touched.insert(to);
    }

    /// Moves the live value of a register to a free one.
    pub fn evict(&mut self, from: u16, to: u16) {
        self.relocate(self.holder[usize::from(from)], to);
        self.free.remove(to);
        self.free.insert(from);
    }

    /// Exchanges the values of two registers, and whether they count as free.
    pub fn exchange(&mut self, a: u16, b: u16) {
        let (in_a, in_b) = (self.holder[usize::from(a)], self.holder[usize::from(b)]);
        self.relocate(in_a, b);
        self.relocate(in_b, a);
        for (index, is_free) in [(a, self.free.contains(b)), (b, self.free.contains(a))] {
            if is_free {
                self.free.insert(index)
            } else {
                self.free.remove(index)
            }
        }
    }

    /// One more than the highest register named in each file, within these limits.
    pub fn used(&self, most: Pressure) -> Pressure {
        let count = |bank| {
            let span = span(bank, most);
            self.touched
                .highest_in(span.clone())
                .map_or(0, |highest| i32::from(highest + 1 - span.start))
        };
        Pressure {
            sgprs: count(Bank::Sgpr),
            vgprs: count(Bank::Vgpr),
        }
    }
}
