//! The one way to make IR. The builder folds constants, applies algebraic [`rules`] and reuses
//! equal instructions as they are asked for, so most are never created.
//!
//! It also turns mutable [`Variable`]s into SSA: write one anywhere, and each construct's `End`
//! gets the phis that it needs. Whatever is asked for after a terminator is dropped.

mod arithmetic;
mod control;
mod flatten;
mod memory;
mod numbering;
mod rules;
mod variables;

use rustc_hash::FxHashMap;

use crate::ir::{Alu, Effect, Flags, Function, Info, Note, NoteText, Op, Type, Value};
use control::Construct;
use memory::{Contents, Memory};
use numbering::{Key, Numbering};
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
    memory: Memory,
    /// Where the active lanes last may have changed.
    lanes_change: Value,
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
            memory: Memory::default(),
            lanes_change: Value::NONE,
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
        let next = self.function.next_value();
        // An equal instruction is as good as this one if it comes after this point.
        let since = match op.effect() {
            Effect::Pure | Effect::ReadsConstant => Some(Value::NONE),
            // An earlier one had all of these lanes, and without its neighbours this is undefined.
            Effect::ReadsLanes if op.takes_derivatives() => Some(Value::NONE),
            Effect::ReadsLanes => Some(self.lanes_change),
            Effect::ReadsMemory => match self.memory.read(&self.function, op, ty, arguments) {
                Contents::Known(data) => return data,
                Contents::Since(write) => Some(write),
            },
            Effect::Writes if matches!(op, Op::Demote | Op::Terminate) => {
                self.note_lanes_change(next);
                None
            }
            Effect::Writes => {
                self.memory.note_write(&mut self.function, op, arguments);
                None
            }
            Effect::Unique | Effect::Control => {
                self.memory.note_seen(next);
                None
            }
        };
        let key = since.map(|since| Key::new(&op, ty, flags, arguments, since));
        let equal = key.and_then(|key| self.numbering.find_or_add(&self.function, key));
        equal.unwrap_or_else(|| self.function.push(op, ty, flags, self.note, arguments))
    }

    fn note_lanes_change(&mut self, at: Value) {
        self.lanes_change = at;
        self.memory.note_seen(at);
    }

    /// The instructions from `first` on do not dominate what follows.
    fn forget_from(&mut self, first: Value) {
        self.numbering.forget_from(first);
        self.memory.note_paths_join(first);
    }
}
