//! A task shader is a compute shader that leaves a payload and a grid in the next entries of two
//! rings. The command processor then launches that grid of mesh workgroups.

use super::arguments::{load_table, ring_table};
use super::primitive::await_stores;
use super::{Context, Lowering};
use crate::Result;
use crate::abi::{Stage, UserData};
use crate::build::Builder;
use crate::ir::{
    Access, Alu, Barrier, Coherence, Op, Scope, Space, StorageClasses, SubgroupOp, Type, Value,
};

/// Three counts, and a word whose lowest bit says that they are ready.
const GRID_BYTES: u32 = 16;
const READY_OFFSET: u32 = 12;
/// The word of a buffer descriptor that holds its size.
const SIZE_WORD: u8 = 2;

/// The descriptor of what follows the first `bytes` of a ring.
pub fn advance(b: &mut Builder, ring: Value, bytes: Value) -> Value {
    let [low, high, size, format] = [0, 1, 2, 3].map(|word| b.extract(ring, word));
    let (start, wide) = (
        b.binary(Alu::Pack, low, high),
        b.resize(Type::B64, bytes, false),
    );
    let start = b.iadd(start, wide);
    let (low, high) = (b.resize(Type::B32, start, false), b.unary(Alu::High, start));
    let size = b.isub(size, bytes);
    b.tuple(&[low, high, size, format])
}

/// A workgroup's place in the rings, which have a power of two of entries.
struct Entry {
    grids: Value,
    index: Value,
    /// The logarithm of the number of entries.
    bits: Value,
    /// How often the rings have been filled before.
    turn: Value,
}

impl Context<'_> {
    fn task_ring(self, b: &mut Builder, entry: u32) -> Result<Value> {
        let table = if self.shader.stage == Stage::Task {
            let low = self.user_word(b, UserData::TaskRings, 0)?;
            let high = self.user_word(b, UserData::TaskRings, 1)?;
            b.binary(Alu::Pack, low, high)
        } else {
            ring_table(b)
        };
        Ok(load_table(b, table, Value::NONE, entry, 4))
    }

    fn task_entry(self, b: &mut Builder) -> Result<Entry> {
        let mut number = self.user(b, UserData::TaskRingEntry)?;
        // A mesh workgroup is given its own entry, and a task workgroup the first of its dispatch.
        if self.shader.stage == Stage::Task {
            let mut earlier = self.workgroup_id(b, 2)?;
            for axis in [1, 0] {
                let count = self.workgroup_count(b, axis)?;
                let (whole, id) = (b.imul(earlier, count), self.workgroup_id(b, axis.into())?);
                earlier = b.iadd(whole, id);
            }
            number = b.iadd(number, earlier);
        }
        let grids = self.task_ring(b, self.abi.device.task_grid_ring_entry)?;
        let bytes = b.extract(grids, SIZE_WORD);
        let entries = b.with_constant(Alu::UDiv, bytes, GRID_BYTES.into());
        let (last, bits) = (
            b.with_constant(Alu::ISub, entries, 1),
            b.unary(Alu::FindLsb, entries),
        );
        Ok(Entry {
            grids,
            index: b.and(number, last),
            bits,
            turn: b.ushr(number, bits),
        })
    }

    /// The descriptor of the workgroup's payload.
    pub(super) fn payload(self, b: &mut Builder) -> Result<Value> {
        let entry = self.task_entry(b)?;
        let ring = self.task_ring(b, self.abi.device.task_payload_ring_entry)?;
        let bytes = b.extract(ring, SIZE_WORD);
        let stride = b.ushr(bytes, entry.bits);
        let before = b.imul(entry.index, stride);
        Ok(advance(b, ring, before))
    }
}

impl Lowering<'_> {
    /// A task shader's outputs are its payload.
    pub(super) fn task_barrier(&self, b: &mut Builder, mut barrier: Barrier) -> Value {
        if barrier.storage.contains(StorageClasses::OUTPUT) {
            barrier.storage =
                (barrier.storage - StorageClasses::OUTPUT) | StorageClasses::WORKGROUP;
            if self.interface.mesh.reads_payload {
                barrier.storage |= StorageClasses::BUFFER;
            }
        }
        b.emit(Op::Barrier(barrier), Type::VOID, &[])
    }

    /// The first invocation hands over its grid, once all that the workgroup wrote is in memory.
    pub(super) fn emit_mesh_tasks(&self, b: &mut Builder, grid: [Value; 3]) -> Result<Value> {
        let context = self.context;
        let barrier = Barrier {
            execution: Scope::Workgroup,
            memory: Scope::Device,
            storage: StorageClasses::BUFFER | StorageClasses::IMAGE,
            acquire: false,
            release: true,
        };
        b.emit(Op::Barrier(barrier), Type::VOID, &[]);
        let entry = context.task_entry(b)?;
        let wave = self.subgroup_id(b)?;
        let is_first_wave = b.with_constant(Alu::IEq, wave, 0);
        let is_first_lane = b.emit(Op::Subgroup(SubgroupOp::Elect), Type::BOOL, &[]);
        let is_first = b.and(is_first_wave, is_first_lane);
        b.begin_if(is_first);

        // GFX12's command processor reads past the caches.
        let mut coherence = Coherence::COHERENT;
        coherence.set(Coherence::VOLATILE, context.is_gfx12());
        let place = b.with_constant(Alu::IMul, entry.index, GRID_BYTES.into());
        let store = |b: &mut Builder, offset, data| {
            let access = Access {
                space: Space::Buffer,
                coherence,
                align: GRID_BYTES as u8,
                offset,
            };
            b.emit(Op::Store(access), Type::VOID, &[entry.grids, place, data]);
        };
        // The command processor is quickest to skip a grid with no columns.
        let [x, y, z] = grid;
        let (least, zero) = (b.binary(Alu::UMin, y, z), b.word(0));
        let is_empty = b.ieq(least, zero);
        let x = b.select(is_empty, zero, x);
        let grid = b.tuple(&[x, y, z]);
        store(b, 0, grid);
        await_stores(b, StorageClasses::OUTPUT);
        let ready = b.with_constant(Alu::And, entry.turn, 1);
        let ready = b.resize(Type::B8, ready, false);
        store(b, READY_OFFSET, ready);
        b.end();
        Ok(Value::NONE)
    }
}
