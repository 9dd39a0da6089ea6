//! The register files: which dword is where, and what is free.

use std::ops::{BitAnd, BitOr, Not, Range};

use raddle_isa::Register;

use crate::allocate::liveness::Pressure;
use crate::mir::{Bank, Class};

/// One dword of a temporary.
pub type Value = u32;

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

    #[inline]
    pub fn contains_run(&self, first: u16, count: u8) -> bool {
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
}

impl File {
    pub fn new(values: usize) -> Self {
        Self {
            location: vec![0; values],
            holder: [0; Register::SPACE],
            free: !Registers::default(),
            touched: Registers::default(),
            moved: Vec::new(),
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
    pub fn release(&mut self, value: Value) {
        self.free.insert(self.location[value as usize]);
    }

    /// Notes that a value goes elsewhere, without changing what is free.
    pub fn relocate(&mut self, value: Value, to: u16) {
        if self.moved.iter().all(|&(other, _)| other != value) {
            self.moved.push((value, self.location[value as usize]));
        }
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
