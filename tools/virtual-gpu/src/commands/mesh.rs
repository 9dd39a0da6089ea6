//! Mesh draws, and the gang of two queues that runs task shaders.
//!
//! A compute queue runs the task workgroups. Each leaves a grid in the next entry of a ring, and
//! the graphics queue draws it. Here the two take turns, one workgroup at a time.

use std::mem::swap;

use super::packets::*;
use super::stream::{Buffer, Packet, Stream};
use super::{Halt, Processor};
use crate::compute;
use crate::draw::{draw_meshes, workgroups};
use crate::fault::{Fault, Result, unsupported};
use crate::registers::*;

const RING_ENTRY_BYTES: u64 = 16;

/// One or several grids of workgroups.
struct Grids {
    sizes: Vec<[u32; 3]>,
    /// The registers that take each one's size and number, if any do.
    size_register: Option<u32>,
    number_register: Option<u32>,
}

impl Processor<'_> {
    /// Executes the buffers of a graphics queue, and of the compute queue that follows it.
    pub fn execute_gang(&mut self, leader: &[Buffer], follower: &[Buffer]) -> Result {
        let (mut leader, mut follower) = (Stream::new(leader), Stream::new(follower));
        let mut others = self.machine.registers.clone();
        loop {
            let packets = self.packets;
            let first = self.resume(&mut leader)?;
            let second = self.as_follower(&mut others, |this| this.resume(&mut follower))?;
            match (first, second) {
                (Halt::Ended, Halt::Ended) => return Ok(()),
                (Halt::Meets(meshes), Halt::Meets(tasks)) => {
                    self.run_tasks(&tasks, &meshes, &mut others)?;
                    leader.pass(&meshes);
                    follower.pass(&tasks);
                }
                _ if self.packets != packets => {}
                (Halt::Ended, stuck) | (stuck, _) => return stuck.outcome(),
            }
        }
    }

    /// A compute queue has registers of its own, and ignores predication.
    fn as_follower<T>(&mut self, others: &mut Registers, work: impl FnOnce(&mut Self) -> T) -> T {
        swap(self.machine.registers, others);
        let predicated_off = std::mem::take(&mut self.predicated_off);
        let result = work(self);
        self.predicated_off = predicated_off;
        swap(self.machine.registers, others);
        result
    }

    /// `DISPATCH_MESH_INDIRECT_MULTI`.
    pub(super) fn draw_meshes_indirect(&mut self, body: &[u32]) -> Result {
        let &[offset, registers, control, count, low, high, stride, _] = body else {
            return unsupported("a mesh draw of this length");
        };
        let counter = bit(control, 30).then_some(join(low, high));
        let address = self.indirect_base + u64::from(offset);
        let has_size = self.machine.either(true, bit(control, 28));
        let grids = Grids {
            sizes: self.read_grids(address, stride, count, counter)?,
            size_register: has_size.then_some(registers),
            number_register: bit(control, 31).then_some(registers >> 16),
        };
        for (number, &size) in (0..).zip(&grids.sizes) {
            self.announce(&grids, number, size);
            draw_meshes(&mut self.machine, size)?;
        }
        Ok(())
    }

    fn read_grids(
        &mut self,
        address: u64,
        stride: u32,
        mut count: u32,
        counter: Option<u64>,
    ) -> Result<Vec<[u32; 3]>> {
        let memory = &mut self.machine.memory;
        if let Some(counter) = counter {
            count = count.min(memory.read::<1>(counter)?[0]);
        }
        let places = (0..count).map(|index| address + u64::from(index) * u64::from(stride));
        places.map(|place| memory.read(place)).collect()
    }

    fn announce(&mut self, grids: &Grids, number: u32, size: [u32; 3]) {
        if let Some(register) = grids.size_register {
            self.set(SH_BASE, register, &size);
        }
        if let Some(register) = grids.number_register {
            self.set(SH_BASE, register, &[number]);
        }
    }

    /// A task packet's grids, its register for the ring entry, and its dispatch initiator.
    fn task_grids(&mut self, tasks: &Packet) -> Result<(Grids, u32, u32)> {
        match (tasks.opcode, &tasks.body[..]) {
            (DISPATCH_TASKMESH_DIRECT_ACE, &[x, y, z, initiator, entry]) => {
                let grids = Grids {
                    sizes: vec![[x, y, z]],
                    size_register: None,
                    number_register: None,
                };
                Ok((grids, entry, initiator))
            }
            (
                DISPATCH_TASKMESH_INDIRECT_MULTI_ACE,
                &[low, high, entry, control, size, count, ref rest @ ..],
            ) if rest.len() == 4 => {
                let counter = bit(control, 1).then_some(join(rest[0], rest[1]));
                let (stride, initiator) = (rest[2], rest[3]);
                let grids = Grids {
                    sizes: self.read_grids(join(low, high), stride, count, counter)?,
                    size_register: bit(control, 3).then_some(size),
                    number_register: bit(control, 2).then_some(control >> 16),
                };
                Ok((grids, entry, initiator))
            }
            _ => unsupported("a task dispatch of this length"),
        }
    }

    fn run_tasks(&mut self, tasks: &Packet, meshes: &Packet, others: &mut Registers) -> Result {
        let (grids, entry_register, initiator) = self.task_grids(tasks)?;
        for (number, &size) in (0..).zip(&grids.sizes) {
            // The control buffer starts with the count of entries ever written.
            let [first] = self.machine.memory.read(self.task_control)?;
            let mut entry = first;
            for id in workgroups(size) {
                self.as_follower(others, |this| {
                    this.announce(&grids, number, size);
                    this.set(SH_BASE, entry_register, &[first]);
                    compute::run_task(&mut this.machine, id, initiator)
                })?;
                self.draw_entry(entry, &meshes.body)?;
                entry = entry.wrapping_add(1);
            }
            (self.machine.memory).write(self.task_control, &entry.to_le_bytes())?;
        }
        Ok(())
    }

    /// `DISPATCH_TASKMESH_GFX`, for what one task workgroup has left in the ring.
    fn draw_entry(&mut self, entry: u32, body: &[u32]) -> Result {
        let &[registers, control, _] = body else {
            return unsupported("a mesh draw of this length");
        };
        let memory = &mut self.machine.memory;
        let [.., entries, low, high]: [u32; 9] = memory.read(self.task_control)?;
        let place = u64::from(entry % entries.max(1)) * RING_ENTRY_BYTES;
        let [x, y, z, flags] = memory.read(join(low, high) + place)?;
        // What means ready flips with each turn of the ring.
        if flags & 1 != (entry / entries.max(1)) & 1 {
            let what = format!("the queue waits for ever for task ring entry {entry}");
            return Err(Fault::Commands(what));
        }
        if bit(control, 28) && x != 0 && [y, z] != [1, 1] {
            let what = format!("a grid of {x} by {y} by {z} was promised to be linear");
            return Err(Fault::Commands(what));
        }
        if self.machine.either(true, bit(control, 30)) {
            self.set(SH_BASE, registers, &[x, y, z]);
        }
        self.set(SH_BASE, registers >> 16, &[entry]);
        draw_meshes(&mut self.machine, [x, y, z])
    }
}
