//! Instructions, and the list that holds them.

use std::ops::{Index, IndexMut};

use super::{Alu, Flags, Info, Note, Op, Type, Value};

const INLINE_ARGUMENTS: usize = 3;
/// As an argument count: the slots hold a start and a length in the function's pool.
const POOLED: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Instruction {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub note: Note,
    count: u8,
    slots: [Value; INLINE_ARGUMENTS],
}

impl Instruction {
    const NOP: Instruction = Instruction {
        op: Op::Nop,
        ty: Type::VOID,
        flags: Flags::empty(),
        note: Note::NONE,
        count: 0,
        slots: [Value::NONE; INLINE_ARGUMENTS],
    };

    /// A constant's bits, zero-extended.
    #[inline]
    pub fn constant(&self) -> Option<u64> {
        let [low, high, _] = self.slots;
        matches!(self.op, Op::Constant).then(|| u64::from(high.0) << 32 | u64::from(low.0))
    }

    /// An arithmetic operation and its arguments, padded with [`Value::NONE`].
    #[inline]
    pub fn alu(&self) -> Option<(Alu, [Value; 3])> {
        match self.op {
            Op::Alu(alu) => Some((alu, self.slots)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Function {
    pub info: Info,
    instructions: Vec<Instruction>,
    pool: Vec<Value>,
}

impl Function {
    pub fn with_capacity(info: Info, capacity: usize) -> Function {
        let mut instructions = Vec::with_capacity(capacity);
        instructions.push(Instruction::NOP);
        Function {
            info,
            instructions,
            pool: Vec::new(),
        }
    }

    /// The length that a side table indexed by [`Value::index`] needs.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.instructions.len()
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.instructions)
            + size_of_val(&*self.pool)
            + size_of_val(&*self.info.notes)
            + self.info.constant_data.len()
    }

    /// The value that the next instruction will get.
    #[inline]
    pub fn next_value(&self) -> Value {
        Value(self.instructions.len() as u32)
    }

    /// Every instruction, in order.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (1..self.next_value().0).map(Value)
    }

    #[inline]
    pub fn arguments(&self, value: Value) -> &[Value] {
        let instruction = &self[value];
        match instruction.slots.get(..usize::from(instruction.count)) {
            Some(inline) => inline,
            None => &self.pool[instruction.slots[0].index()..][..instruction.slots[1].index()],
        }
    }

    #[inline]
    pub fn arguments_mut(&mut self, value: Value) -> &mut [Value] {
        let instruction = &mut self.instructions[value.index()];
        let [start, length, _] = instruction.slots;
        match instruction.slots.get_mut(..usize::from(instruction.count)) {
            Some(inline) => inline,
            None => &mut self.pool[start.index()..][..length.index()],
        }
    }

    /// An argument, or [`Value::NONE`] past the last.
    #[inline]
    pub fn argument(&self, value: Value, position: usize) -> Value {
        let argument = self.arguments(value).get(position);
        argument.copied().unwrap_or(Value::NONE)
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        self[value].constant()
    }

    /// The arguments of `value`, if it is the operation `wanted`.
    #[inline]
    pub fn match_alu(&self, value: Value, wanted: Alu) -> Option<[Value; 3]> {
        match self[value].alu() {
            Some((alu, arguments)) if alu == wanted => Some(arguments),
            _ => None,
        }
    }

    /// The `End` of the construct that `label` opens.
    pub fn end_of(&self, label: Value) -> Value {
        match self[label].op {
            Op::If { end, .. } | Op::Block { end } | Op::Loop { end, .. } => end,
            _ => label,
        }
    }

    pub(crate) fn set_end(&mut self, label: Value, marker: Value) {
        if let Op::If { end, .. } | Op::Block { end } | Op::Loop { end, .. } = &mut self[label].op {
            *end = marker;
        }
    }

    /// The last instruction before `value` that belongs to an arm.
    pub fn before(&self, value: Value) -> Value {
        let mut earlier = (1..value.0).rev().map(Value);
        let found = earlier.find(|&at| !self[at].op.floats());
        found.unwrap_or(Value::NONE)
    }

    /// The terminator of the arm that an `Else` or `End` closes.
    pub fn terminator(&self, closing: Value) -> Op {
        self[self.before(closing)].op
    }

    /// Whether a loop has a back edge.
    pub fn repeats(&self, label: Value) -> bool {
        matches!(self.terminator(self.end_of(label)), Op::Repeat { .. })
    }

    /// The phis that follow an `End` or a `Loop`.
    pub fn phis(&self, marker: Value) -> impl Iterator<Item = Value> + '_ {
        let following = (marker.0 + 1..self.next_value().0).map(Value);
        following.take_while(|&value| matches!(self[value].op, Op::Phi | Op::LoopPhi))
    }

    /// Appends an instruction as it is. Passes use [`crate::build::Builder`] instead.
    #[inline]
    pub(crate) fn push(
        &mut self,
        op: Op,
        ty: Type,
        flags: Flags,
        note: Note,
        arguments: &[Value],
    ) -> Value {
        let none = Value::NONE;
        let (count, slots) = match *arguments {
            [] => (0, [none; INLINE_ARGUMENTS]),
            [a] => (1, [a, none, none]),
            [a, b] => (2, [a, b, none]),
            [a, b, c] => (3, [a, b, c]),
            _ => {
                let start = Value(self.pool.len() as u32);
                self.pool.extend_from_slice(arguments);
                (POOLED, [start, Value(arguments.len() as u32), none])
            }
        };
        let value = self.next_value();
        self.instructions.push(Instruction {
            op,
            ty,
            flags,
            note,
            count,
            slots,
        });
        value
    }

    pub(crate) fn push_constant(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.next_value();
        self.instructions.push(Instruction {
            op: Op::Constant,
            ty,
            slots: [Value(bits as u32), Value((bits >> 32) as u32), Value::NONE],
            ..Instruction::NOP
        });
        value
    }

    /// Turns an instruction into a constant of its type.
    pub fn replace_with_constant(&mut self, value: Value, bits: u64) {
        let ty = self[value].ty;
        let bits = bits & ty.mask();
        self[value] = Instruction {
            op: Op::Constant,
            ty,
            slots: [Value(bits as u32), Value((bits >> 32) as u32), Value::NONE],
            ..Instruction::NOP
        };
    }

    /// Turns an instruction that nothing uses into a `Nop`.
    pub fn remove(&mut self, value: Value) {
        self[value] = Instruction::NOP;
    }
}

impl Index<Value> for Function {
    type Output = Instruction;

    #[inline]
    fn index(&self, value: Value) -> &Instruction {
        &self.instructions[value.index()]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        &mut self.instructions[value.index()]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn instructions_stay_small() {
        assert!(size_of::<super::Instruction>() <= 36);
    }
}
