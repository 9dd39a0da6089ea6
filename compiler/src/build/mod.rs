//! The one way to make IR. The builder folds constants, applies algebraic [`rules`] and reuses
//! equal instructions as they are asked for, so most are never created.
//!
//! It also turns mutable [`Variable`]s into SSA: write one anywhere, and each construct's `End`
//! gets the phis that it needs. Whatever is asked for after a terminator is dropped.

mod arithmetic;
mod control;
mod flatten;
mod numbering;
mod rules;
mod stores;
mod variables;

use rustc_hash::FxHashMap;

use crate::ir::{Alu, Effect, Flags, Function, Info, Note, NoteText, Op, Type, Value};
use control::Construct;
use numbering::Numbering;
pub use rules::{choose, fold};
pub use variables::Variable;
use variables::Variables;

pub struct Builder {
    pub function: Function,
    /// What the listings will say beside the instructions made from now on.
    pub note: Note,
    /// The flags of the float arithmetic made from now on.
    pub float_flags: Flags,
    /// Whether no divisor can still become constant, so that divisions are expanded.
    pub expands_division: bool,
    /// `None` stands for `Undef`.
    constants: FxHashMap<(Type, Option<u64>), Value>,
    /// The commonest constants, which need no hashing.
    small_words: [Value; 65],
    numbering: Numbering,
    variables: Variables,
    open: Vec<Construct>,
    /// What ended the current arm, if anything has.
    terminator: Option<Value>,
}

impl Builder {
    /// `expected` is a guess at the number of instructions.
    pub fn new(info: Info, expected: usize) -> Builder {
        Builder {
            function: Function::with_capacity(info, expected),
            note: Note::NONE,
            float_flags: Flags::empty(),
            expands_division: false,
            constants: FxHashMap::with_capacity_and_hasher(64, Default::default()),
            small_words: [Value::NONE; 65],
            numbering: Numbering::new(expected),
            variables: Variables::default(),
            open: Vec::new(),
            terminator: None,
        }
    }

    pub fn finish(mut self) -> Function {
        while !self.open.is_empty() {
            self.end();
        }
        // The function has no terminator of its own.
        if let Some(terminator) = self.terminator {
            self.function.remove(terminator);
        }
        self.function
    }

    /// Makes `text` the note, if notes are wanted.
    pub fn annotate(&mut self, text: impl FnOnce(&Info) -> Option<String>) {
        let info = &mut self.function.info;
        if info.is_annotated {
            self.note = text(info).map_or(Note::NONE, |text| info.add_note(NoteText::Name(text)));
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    #[inline]
    pub fn constant_of(&self, value: Value) -> Option<u64> {
        self.function.constant(value)
    }

    /// Bits beyond the type's width are dropped.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        if ty == Type::B32
            && let Some(small) = self.small_words.get_mut(bits as usize)
        {
            if small.is_none() {
                *small = self.function.push_constant(ty, bits);
            }
            return *small;
        }
        let entry = self.constants.entry((ty, Some(bits)));
        *entry.or_insert_with(|| self.function.push_constant(ty, bits))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        if self.function.info.zeroes_undefined && ty.count == 1 && ty.bits > 0 {
            return self.constant(ty, 0);
        }
        let function = &mut self.function;
        let entry = self.constants.entry((ty, None));
        *entry.or_insert_with(|| function.push(Op::Undef, ty, Flags::empty(), Note::NONE, &[]))
    }

    /// Any instruction that is neither a constant nor control flow.
    #[inline]
    pub fn emit(&mut self, op: Op, ty: Type, arguments: &[Value]) -> Value {
        self.emit_with(op, ty, Flags::empty(), arguments)
    }

    pub fn emit_with(&mut self, op: Op, ty: Type, flags: Flags, arguments: &[Value]) -> Value {
        if let Op::Alu(alu) = op {
            let padded = [0, 1, 2].map(|at| arguments.get(at).copied().unwrap_or_default());
            return self.alu_with(alu, ty, flags, padded);
        }
        match rules::simplify_other(self, op, ty, flags, arguments) {
            Some(simpler) => simpler,
            None => self.place(op, ty, flags, arguments),
        }
    }

    /// Arithmetic. Unused arguments are [`Value::NONE`].
    pub fn alu_with(
        &mut self,
        alu: Alu,
        ty: Type,
        flags: Flags,
        mut arguments: [Value; 3],
    ) -> Value {
        let is_constant = |value| self.constant_of(value).is_some();
        if is_constant(arguments[0]) && alu.is_commutative() && !is_constant(arguments[1]) {
            arguments.swap(0, 1);
        }
        if let Some(simpler) = rules::simplify(self, alu, ty, flags, arguments) {
            return simpler;
        }
        let count = 1 + usize::from(!arguments[1].is_none()) + usize::from(!arguments[2].is_none());
        self.place(Op::Alu(alu), ty, flags, &arguments[..count])
    }

    /// Finds an equal instruction that is still valid here, or appends this one.
    #[inline]
    fn place(&mut self, op: Op, ty: Type, flags: Flags, arguments: &[Value]) -> Value {
        if !self.is_reachable() {
            return self.undef(ty);
        }
        let (effect, next) = (op.effect(), self.function.next_value());
        let stores = &mut self.numbering.stores;
        match effect {
            Effect::Writes => {
                stores.note_write(&mut self.function, op, arguments);
                self.numbering.note_write(&op, next);
            }
            Effect::Unique | Effect::Control => stores.note_seen(next),
            _ => {
                if effect == Effect::ReadsMemory {
                    if let Some(data) = stores.recall(&self.function, op, ty, arguments) {
                        return data;
                    }
                    stores.note_seen(next);
                }
                let key = self.numbering.key(&op, effect, ty, flags, arguments);
                if let Some(equal) = self.numbering.find_or_add(&self.function, key) {
                    return equal;
                }
            }
        }
        self.function.push(op, ty, flags, self.note, arguments)
    }
}
