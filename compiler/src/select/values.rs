//! Where each IR value is, and copies of it in the other bank or in one tuple.
//!
//! A value is a list of dwords, each a constant or one register of some temporary. Tuples and
//! 64-bit values are collected only for the instructions that need them whole.

use raddle_isa::{Opcode, Type as OperandType};
use smallvec::SmallVec;

use super::Selector;
use super::analysis::Marks;
use super::emit::{Place, emit};
use crate::ir::{self, Alu, Value};
use crate::mir::{Bank, Class, Op, Operand};

/// A VGPR copy that is older than this many instructions is made anew, to free its register.
const COPY_LIFETIME: u32 = 48;

pub type Words = SmallVec<[Operand; 16]>;

/// Where an instruction was emitted, which tells whether it dominates a later one.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub position: u32,
    pub depth: u32,
}

#[derive(Clone, Copy, Default)]
struct Location {
    /// Into `words`. Zero is a run of zeros, for what has no place.
    first_word: u32,
    /// One more than an index into `copies`.
    copy: u32,
    /// For a lane mask: the exec epoch outside whose lanes it is zero, or zero.
    epoch: u32,
}

/// A step that the IR does not name, and that neighbouring instructions may have in common.
#[derive(Clone, Copy, PartialEq)]
pub enum Recipe {
    Offset(Operand, u32),
    QuadLanes(Operand, [u16; 4]),
    /// Where a shuffle reads, by its lane number.
    ShuffleAddress(Operand),
    OwnSlot,
}

const RECENT: usize = 8;

pub struct Locations {
    values: Vec<Location>,
    words: Vec<Operand>,
    copies: Vec<(Operand, Stamp)>,
    recent: [Option<(Recipe, Operand, Stamp)>; RECENT],
    next_recent: usize,
}

impl Locations {
    const MOST_WORDS: usize = 32;

    pub fn new(count: usize) -> Self {
        let mut words = Vec::with_capacity(count * 3 / 2 + Self::MOST_WORDS);
        words.resize(Self::MOST_WORDS, Operand::ZERO);
        Locations {
            values: vec![Location::default(); count],
            words,
            copies: Vec::new(),
            recent: [None; RECENT],
            next_recent: 0,
        }
    }
}

pub fn dwords_of(ty: ir::Type) -> u8 {
    ty.bytes().div_ceil(4) as u8
}

/// The bits of a 32-bit constant operand.
pub fn constant_bits(operand: Operand) -> Option<u32> {
    match operand {
        Operand::Inline(inline) => Some(inline.bits(OperandType::B32) as u32),
        Operand::Literal(bits) => Some(bits),
        _ => None,
    }
}

pub fn halves(pair: Operand) -> [Operand; 2] {
    [pair.part(0, 1), pair.part(1, 1)]
}

/// The slice that `words` already are, if they lie in order in one temporary.
fn as_slice(words: &[Operand]) -> Option<Operand> {
    let &[first @ Operand::Temp(slice), ..] = words else {
        return None;
    };
    let count = words.len() as u8;
    let alignment = raddle_isa::Register::sgpr_alignment(count) as u8;
    let aligned = first.is_vector() || slice.first % alignment == 0;
    let in_order = words
        .iter()
        .zip(0..)
        .all(|(&word, at)| word == first.part(at, 1));
    (aligned && in_order).then(|| first.part(0, count))
}

impl Selector<'_> {
    #[inline]
    pub(super) fn word(&self, value: Value, index: usize) -> Operand {
        self.locations.words[self.locations.values[value.index()].first_word as usize + index]
    }

    fn word_range(&self, value: Value) -> std::ops::Range<usize> {
        let first = self.locations.values[value.index()].first_word as usize;
        first..first + usize::from(dwords_of(self.function[value].ty))
    }

    pub(super) fn words(&self, value: Value) -> Words {
        Words::from_slice(&self.locations.words[self.word_range(value)])
    }

    pub(super) fn wide_words(&self, value: Value) -> [Operand; 2] {
        [self.word(value, 0), self.word(value, 1)]
    }

    #[inline]
    pub(super) fn has_place(&self, value: Value) -> bool {
        self.locations.values[value.index()].first_word != 0
    }

    /// Whether any of a scalar's words is in a VGPR.
    #[inline]
    pub(super) fn is_vector(&self, value: Value) -> bool {
        self.word(value, 0).is_vector()
            || self.function[value].ty.bits == 64 && self.word(value, 1).is_vector()
    }

    #[inline]
    pub(super) fn define_word(&mut self, value: Value, word: Operand) {
        self.locations.values[value.index()].first_word = self.locations.words.len() as u32;
        self.locations.words.push(word);
    }

    pub(super) fn define_words(&mut self, value: Value, words: &[Operand]) {
        self.locations.values[value.index()].first_word = self.locations.words.len() as u32;
        words
            .iter()
            .for_each(|&word| self.locations.words.push(word));
    }

    /// From one register or a tuple.
    #[inline]
    pub(super) fn define(&mut self, value: Value, result: Operand) {
        self.locations.values[value.index()].first_word = self.locations.words.len() as u32;
        self.locations
            .words
            .extend((0..result.dwords()).map(|at| result.part(at, 1)));
    }

    pub(super) fn define_constant(&mut self, value: Value) {
        let instruction = &self.function[value];
        let bits = instruction.constant().unwrap_or(0);
        match instruction.ty.bits {
            1 => self.define_word(value, Operand::b32((bits as u32).wrapping_neg())),
            64 => self.define_words(value, &[bits as u32, (bits >> 32) as u32].map(Operand::b32)),
            _ => self.define_word(value, Operand::b32(bits as u32)),
        }
    }

    /// `value` is the words of `source` from `first` on.
    pub(super) fn alias(&mut self, value: Value, source: Value, first: u32) {
        let source = self.locations.values[source.index()].first_word;
        self.locations.values[value.index()].first_word = source + first;
    }

    pub(super) fn epoch_of(&self, mask: Value) -> u32 {
        self.locations.values[mask.index()].epoch
    }

    pub(super) fn set_epoch(&mut self, mask: Value, epoch: u32) {
        self.locations.values[mask.index()].epoch = epoch;
    }

    /// Appends the dwords of a tuple that an instruction made for `value`. Unless that is used
    /// whole, it is split, so that each component's register is free after its own last use.
    pub(super) fn append_result(&mut self, value: Value, tuple: Operand, words: &mut Words) {
        let Some(class) = tuple.class() else {
            return words.push(tuple);
        };
        let ty = self.function[value].ty;
        let step = dwords_of(ty.component()).max(1);
        let whole = ty.count == 1 || self.analysis.has(value, Marks::USED_WHOLE);
        if whole || class.dwords <= step || class.dwords % step != 0 {
            return words.extend((0..class.dwords).map(|at| tuple.part(at, 1)));
        }
        let part = Class {
            dwords: step,
            ..class
        };
        let mut parts = Words::new();
        for _ in 0..class.dwords / step {
            let part = self.temp(part);
            parts.push(part);
            (0..step).for_each(|at| words.push(part.part(at, 1)));
        }
        self.pseudo(Op::Split, &parts, &[tuple]);
    }

    pub(super) fn define_result(&mut self, value: Value, tuple: Operand) {
        let mut words = Words::new();
        self.append_result(value, tuple, &mut words);
        self.define_words(value, &words);
    }

    pub(super) fn select_extract(&mut self, value: Value, index: u8) {
        let tuple = self.function.argument(value, 0);
        let byte = u32::from(index) * self.function[value].ty.bytes();
        if byte.is_multiple_of(4) {
            return self.alias(value, tuple, byte / 4);
        }
        let shifted =
            self.word_op_with(Alu::UShr, self.word(tuple, byte as usize / 4), byte % 4 * 8);
        self.define_word(value, shifted);
    }

    pub(super) fn select_tuple(&mut self, value: Value) {
        let function = self.function;
        let components = function.arguments(value);
        let mut words = Words::new();
        match function[value].ty.bits {
            16 => words.extend(components.chunks(2).map(|pair| match *pair {
                [low, high] => self.pack_halves(low, high),
                _ => self.word(pair[0], 0),
            })),
            8 => {
                for group in components.chunks(4) {
                    let parts: SmallVec<[_; 4]> =
                        group.iter().map(|&each| self.word(each, 0)).collect();
                    words.push(self.pack_word(&parts, 8));
                }
            }
            64 => words.extend(components.iter().flat_map(|&each| self.wide_words(each))),
            _ => words.extend(components.iter().map(|&each| self.word(each, 0))),
        }
        self.define_words(value, &words);
    }

    pub(super) fn stamp(&self) -> Stamp {
        Stamp {
            position: self.position() - 1,
            depth: self.flow.depth() as u32,
        }
    }

    /// An earlier copy of `value` in this bank that is still worth using.
    pub(super) fn remembered(&self, value: Value, bank: Bank) -> Option<Operand> {
        let index = self.locations.values[value.index()].copy.checked_sub(1)?;
        let (copy, stamp) = self.locations.copies[index as usize];
        let fresh = bank == Bank::Sgpr || self.position() - stamp.position <= COPY_LIFETIME;
        (copy.class()?.bank == bank && fresh && self.flow.dominates(stamp)).then_some(copy)
    }

    /// Notes the result of the last instruction as a copy of `value`.
    pub(super) fn remember(&mut self, value: Value, copy: Operand) -> Operand {
        let stamp = self.stamp();
        self.locations.copies.push((copy, stamp));
        self.locations.values[value.index()].copy = self.locations.copies.len() as u32;
        copy
    }

    /// The result of `make`, or of the same recipe a moment ago.
    pub(super) fn shared(
        &mut self,
        recipe: Recipe,
        make: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let mut recent = self.locations.recent.iter().flatten();
        let usable = |stamp: Stamp| {
            self.position() - stamp.position <= COPY_LIFETIME && self.flow.dominates(stamp)
        };
        if let Some(&(_, result, _)) =
            recent.find(|&&(other, _, stamp)| other == recipe && usable(stamp))
        {
            return result;
        }
        let before = self.position();
        let result = make(self);
        if self.position() != before {
            self.locations.recent[self.locations.next_recent % RECENT] =
                Some((recipe, result, self.stamp()));
            self.locations.next_recent += 1;
        }
        result
    }

    /// `words` as one operand of this bank.
    pub(super) fn gather(&mut self, bank: Bank, words: &[Operand]) -> Operand {
        let in_sgprs = bank == Bank::Sgpr;
        if let Some(slice) = as_slice(words).filter(|slice| slice.is_vector() != in_sgprs) {
            return slice;
        }
        let mut parts = Words::from_slice(words);
        for part in parts.iter_mut().filter(|part| in_sgprs && part.is_vector()) {
            *part = emit!(self, Opcode::VReadfirstlaneB32, *part);
        }
        match parts[..] {
            [word @ Operand::Temp(_)] if in_sgprs => word,
            _ => self.collect(
                Class {
                    bank,
                    dwords: words.len() as u8,
                },
                &parts,
            ),
        }
    }

    /// All of `value` as one operand of this bank. For SGPRs, it must be uniform.
    pub(super) fn in_bank(&mut self, bank: Bank, value: Value) -> Operand {
        if let Some(copy) = self.remembered(value, bank) {
            return copy;
        }
        let words = self.word_range(value);
        if let Some(slice) = as_slice(&self.locations.words[words])
            .filter(|slice| slice.is_vector() == (bank != Bank::Sgpr))
        {
            return slice;
        }
        let before = self.position();
        let words = self.words(value);
        let operand = self.gather(
            bank,
            if words.is_empty() {
                &[Operand::ZERO]
            } else {
                &words
            },
        );
        if self.position() == before {
            operand
        } else {
            self.remember(value, operand)
        }
    }

    #[inline]
    pub(super) fn vector(&mut self, value: Value) -> Operand {
        match self.word(value, 0) {
            word if word.is_vector() && self.function[value].ty.bytes() <= 4 => word,
            _ => self.in_bank(Bank::Vgpr, value),
        }
    }

    /// A uniform 32-bit value as an SGPR or a constant.
    pub(super) fn scalar(&mut self, value: Value) -> Operand {
        match self.word(value, 0) {
            word if word.is_vector() => self.in_bank(Bank::Sgpr, value).part(0, 1),
            word => word,
        }
    }

    /// Two words as one operand: a constant if it can be, else a pair in the bank that they are in.
    pub(super) fn pair(&mut self, words: [Operand; 2], ty: OperandType) -> Operand {
        if let [Some(low), Some(high)] = words.map(constant_bits) {
            return self.constant(u64::from(high) << 32 | u64::from(low), ty);
        }
        let is_vector = words.iter().any(|word| word.is_vector());
        self.gather(
            if is_vector {
                self.vector_bank
            } else {
                Bank::Sgpr
            },
            &words,
        )
    }

    pub(super) fn wide_operand(&mut self, value: Value, ty: OperandType) -> Operand {
        match self.wide_words(value) {
            words @ [low, high] if low.is_constant() && high.is_constant() => self.pair(words, ty),
            _ if self.is_vector(value) => self.in_bank(Bank::Vgpr, value),
            _ => self.in_bank(Bank::Sgpr, value),
        }
    }

    /// The IR value whose whole is `operand`, so that a copy of one is a copy of the other.
    fn whole_value(&self, place: Place, operand: Operand) -> Option<Value> {
        match place {
            Place::Value(value) if dwords_of(self.function[value].ty) == operand.dwords() => {
                Some(value)
            }
            _ => None,
        }
    }

    pub(super) fn copy_to_scalar(&mut self, place: Place, operand: Operand) -> Operand {
        match self.whole_value(place, operand) {
            Some(value) => self.in_bank(Bank::Sgpr, value),
            None => self.gather(
                Bank::Sgpr,
                &halves(operand)[..usize::from(operand.dwords())],
            ),
        }
    }

    /// `operand` is what `place` resolved to for an operand of type `ty`.
    pub(super) fn copy_to_vector(
        &mut self,
        place: Place,
        operand: Operand,
        ty: OperandType,
    ) -> Operand {
        let bits = match (self.whole_value(place, operand), operand) {
            (Some(value), _) => return self.in_bank(Bank::Vgpr, value),
            (_, Operand::Inline(inline)) => inline.bits(ty),
            (_, Operand::Literal(bits)) if ty == OperandType::F64 => u64::from(bits) << 32,
            (_, Operand::Literal(bits)) => bits.into(),
            _ => return self.collect(self.vector_class(operand.dwords()), &[operand]),
        };
        let words = [bits as u32, (bits >> 32) as u32].map(Operand::b32);
        self.gather(
            self.vector_bank,
            &words[..usize::from(ty.dwords(self.options.wave))],
        )
    }
}
