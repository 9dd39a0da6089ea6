//! The memory model: cache policies and barriers.

use raddle_isa::{Cache, Opcode, Register, Waitcnt};

use crate::abi::Stage;
use crate::ir::{Barrier, Coherence, Scope, StorageClasses};
use crate::mir::Operand;
use crate::select::Selector;

/// Temporal hints of GFX12.
const ATOMIC_NON_TEMPORAL: Cache = Cache::from_bits_retain(2);
const NEAR_NON_TEMPORAL: Cache = Cache::from_bits_retain(4);
/// The number of the workgroup's barrier.
const WORKGROUP: i16 = -1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Load,
    Store,
    Atomic,
}

impl Selector<'_> {
    /// Atomics always work in L2, and from GFX11 stores do too.
    pub(super) fn cache_policy(&self, coherence: Coherence, direction: Direction) -> Cache {
        let is_coherent = coherence.intersects(Coherence::COHERENT | Coherence::VOLATILE);
        if self.is_gfx12() {
            let is_atomic = direction == Direction::Atomic;
            let mut cache = if coherence.contains(Coherence::VOLATILE) {
                Cache::SCOPE_SYSTEM
            } else if is_coherent || is_atomic {
                Cache::SCOPE_DEVICE
            } else {
                Cache::empty()
            };
            if coherence.contains(Coherence::NON_TEMPORAL) {
                cache |= if is_atomic {
                    ATOMIC_NON_TEMPORAL
                } else {
                    NEAR_NON_TEMPORAL
                };
            }
            return cache;
        }
        let mut cache = match (direction, self.is_gfx11()) {
            _ if !is_coherent => Cache::empty(),
            (Direction::Load, _) if self.is_gcn() => Cache::GLC,
            (Direction::Load, false) => Cache::GLC | Cache::DLC,
            (Direction::Load, true) | (Direction::Store, false) => Cache::GLC,
            _ => Cache::empty(),
        };
        cache.set(Cache::SLC, coherence.contains(Coherence::NON_TEMPORAL));
        cache
    }

    /// A workgroup that is one wave keeps its own order.
    fn is_one_wave(&self) -> bool {
        let info = &self.function.info;
        let invocations = info.workgroup_size.into_iter().fold(1, u32::saturating_mul);
        matches!(info.stage, Stage::Compute | Stage::Task)
            && invocations <= self.options.wave.lanes()
    }

    /// Waits for this wave's accesses, and then for the other waves. No cache is invalidated, as
    /// every access that others may see is coherent, and goes past the nearer caches.
    pub(in crate::select) fn barrier(&mut self, barrier: Barrier) {
        let reaches_others = |scope| {
            scope
                > if self.is_one_wave() {
                    Scope::Workgroup
                } else {
                    Scope::Subgroup
                }
        };
        let (synchronises, orders) = (
            reaches_others(barrier.execution),
            reaches_others(barrier.memory),
        );
        let orders = orders && (barrier.acquire || barrier.release);
        let in_lds = orders && barrier.storage.contains(StorageClasses::WORKGROUP);
        let in_caches = orders && barrier.storage.intersects(!StorageClasses::WORKGROUP);

        // Even when it waits for nothing, it keeps the scheduler from moving accesses across.
        let mut wait = Waitcnt::none(self.generation);
        if in_lds {
            wait.lgkm = 0;
        }
        // Outputs are only ever stored, and from RDNA stores have a counter of their own.
        if in_caches && (barrier.storage != StorageClasses::OUTPUT || self.is_gcn()) {
            wait.vm = 0;
        }
        self.push_immediate(Opcode::SWaitcnt, &[], wait.pack(self.generation));
        if in_caches && !self.is_gcn() {
            self.push_immediate(Opcode::SWaitcntVscnt, &[Operand::Fixed(Register::NULL)], 0);
        }
        if synchronises && self.is_gfx12() {
            self.push(
                Opcode::SBarrierSignal,
                &[],
                &[Operand::b32(WORKGROUP as u32)],
            );
            self.push_immediate(Opcode::SBarrierWait, &[], WORKGROUP as u16);
        } else if synchronises {
            self.push_immediate(Opcode::SBarrier, &[], 0);
        }
    }
}
