//! How merged stages hand their data to each other through LDS.

use super::Lowering;
use super::address::aligned;
use super::arguments::{merged, sgpr};
use super::primitive::begin_lanes_below;
use crate::Result;
use crate::abi::VaryingSlot;
use crate::build::Builder;
use crate::ir::{
    Access, Alu, AtomicOp, Barrier, Coherence, Op, Scope, Space, StorageClasses, Type, Value,
};

fn access(b: &Builder, address: Value, offset: u32) -> Access {
    Access {
        space: Space::Workgroup,
        coherence: Coherence::empty(),
        align: aligned(16, b.function.possible_bits(address) as u32).max(4) as u8,
        offset,
    }
}

pub fn load(b: &mut Builder, address: Value, offset: u32, count: u32) -> Vec<Value> {
    let word = |at: u32| {
        let first = at - at % 4;
        let ty = Type::B32.times((count - first).min(4) as u8);
        let four = b.emit(
            Op::Load(access(b, address, offset + 4 * first)),
            ty,
            &[Value::NONE, address],
        );
        b.extract(four, (at % 4) as u8)
    };
    (0..count).map(word).collect()
}

/// Absent words are stored as undefined.
pub fn store(b: &mut Builder, address: Value, offset: u32, words: &[Value]) {
    let undef = b.undef(Type::B32);
    for (four, offset) in words.chunks(4).zip((offset..).step_by(16)) {
        let four: Vec<Value> = four
            .iter()
            .map(|it| it.present().unwrap_or(undef))
            .collect();
        let arguments = [Value::NONE, address, b.tuple(&four)];
        b.emit(
            Op::Store(access(b, address, offset)),
            Type::VOID,
            &arguments,
        );
    }
}

/// Adds to a counter, and gives what it held.
pub fn add(b: &mut Builder, counter: u32, amount: Value) -> Value {
    let zero = b.word(0);
    let op = Op::Atomic(access(b, zero, counter), AtomicOp::Add);
    b.emit(op, Type::B32, &[Value::NONE, zero, amount])
}

/// A word of what [`Lowering::pass_vertices`] left. It is loaded along with its neighbour.
pub fn input(b: &mut Builder, vertex: Value, stride: u32, location: u8, component: u8) -> Value {
    let address = b.with_constant(Alu::IMul, vertex, stride.into());
    let offset = 16 * u32::from(location) + 4 * u32::from(component & !1);
    // Nothing writes it any more, so equal loads may merge across other stores.
    let access = Access {
        coherence: Coherence::READ_ONLY,
        ..access(b, address, offset)
    };
    let ty = Type::B32.times(if offset + 8 <= stride { 2 } else { 1 });
    let pair = b.emit(Op::Load(access), ty, &[Value::NONE, address]);
    b.extract(pair, component & 1)
}

pub fn barrier(b: &mut Builder) {
    let barrier = Barrier {
        execution: Scope::Workgroup,
        memory: Scope::Workgroup,
        storage: StorageClasses::WORKGROUP,
        acquire: true,
        release: true,
    };
    b.emit(Op::Barrier(barrier), Type::VOID, &[]);
}

/// The words that linking has packed into these slots.
pub fn packed_words(slots: &[VaryingSlot]) -> u32 {
    let end = |last: &VaryingSlot| 4 * u32::from(last.location) + last.components.ilog2() + 1;
    slots.last().map_or(0, end)
}

/// In bytes. An odd number of words keeps neighbouring lanes in different banks.
pub fn stride(words: u32) -> u32 {
    if words == 0 { 0 } else { 4 * (words | 1) }
}

impl Lowering<'_> {
    /// Runs the stage, and leaves each lane's outputs at the start of LDS.
    pub(super) fn leave_vertex(&mut self, b: &mut Builder, thread: Value) -> Result<()> {
        let words = packed_words(&self.interface.outputs);
        self.body(b)?;
        let address = b.with_constant(Alu::IMul, thread, stride(words).into());
        store(b, address, 0, &self.outputs.words[..words as usize]);
        Ok(())
    }

    /// The same for the first of two merged stages.
    pub(super) fn pass_vertices(&mut self, b: &mut Builder, thread: Value) -> Result<()> {
        let vertices = sgpr(b, merged::WAVE_INFO);
        begin_lanes_below(b, vertices);
        self.leave_vertex(b, thread)?;
        b.end();
        barrier(b);
        Ok(())
    }
}
