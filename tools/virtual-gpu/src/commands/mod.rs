//! The command processor: walks PM4 packets. Work finishes before the next packet starts, so
//! cache flushes and barriers do nothing.

mod mesh;
mod packets;
mod stream;
mod transfers;

use self::packets::*;
use self::stream::{Buffer, Packet, Stream};
use crate::compute;
use crate::draw::{self, Indices};
use crate::fault::{Fault, Result, unsupported};
use crate::machine::Machine;
use crate::registers::*;

pub struct Processor<'a> {
    machine: Machine<'a>,
    indirect_base: u64,
    index_base: u64,
    index_capacity: u32,
    /// Whether packets that ask for it are left out.
    predicated_off: bool,
    /// The address of the task rings' control buffer.
    task_control: u64,
    /// How many have been executed.
    packets: u64,
}

/// What the processor does after a packet.
enum Next {
    Skip(usize),
    Call(Buffer),
    Chain(Buffer),
}

/// Why a queue goes no further.
enum Halt {
    Ended,
    Waits(Fault),
    /// At its half of a task dispatch.
    Meets(Packet),
}

impl Halt {
    /// The outcome, given that no other queue will do any more.
    fn outcome(self) -> Result {
        match self {
            Halt::Ended => Ok(()),
            Halt::Waits(fault) => Err(fault),
            Halt::Meets(_) => Err(Fault::Commands(
                "a task dispatch lacks its other half".into(),
            )),
        }
    }
}

impl<'a> Processor<'a> {
    pub fn new(machine: Machine<'a>) -> Processor<'a> {
        Processor {
            machine,
            indirect_base: 0,
            index_base: 0,
            index_capacity: 0,
            predicated_off: false,
            task_control: 0,
            packets: 0,
        }
    }

    /// Executes an indirect buffer, and those that it chains to.
    pub fn execute(&mut self, buffer: Buffer) -> Result {
        self.resume(&mut Stream::new(&[buffer]))?.outcome()
    }

    /// Executes packets for as long as no other queue is needed.
    fn resume(&mut self, stream: &mut Stream) -> Result<Halt> {
        while let Some(packet) = stream.peek(self.machine.memory)? {
            let next = match packet.opcode {
                _ if packet.predicated && self.predicated_off => Next::Skip(0),
                DISPATCH_TASKMESH_GFX
                | DISPATCH_TASKMESH_DIRECT_ACE
                | DISPATCH_TASKMESH_INDIRECT_MULTI_ACE => return Ok(Halt::Meets(packet)),
                opcode => match self.packet(opcode, &packet.body) {
                    Err(fault @ Fault::Wait(..)) => return Ok(Halt::Waits(fault)),
                    next => next?,
                },
            };
            stream.pass(&packet);
            self.packets += 1;
            match next {
                Next::Skip(dwords) => stream.skip(dwords),
                Next::Call(buffer) => stream.call(self.machine.memory, buffer)?,
                Next::Chain(buffer) => stream.chain(self.machine.memory, buffer)?,
            }
        }
        Ok(Halt::Ended)
    }

    fn packet(&mut self, opcode: u32, body: &[u32]) -> Result<Next> {
        let machine = &mut self.machine;
        match (opcode, body) {
            (
                NOP
                | CONTEXT_CONTROL
                | PFP_SYNC_ME
                | SURFACE_SYNC
                | ACQUIRE_MEM
                | UPDATE_DB_SUMMARIZER_TIMEOUT,
                _,
            ) => {}
            (CLEAR_STATE, _) => machine.registers.clear_context(),
            (INDIRECT_BUFFER, &[low, high, control]) => {
                let (buffer, chains) = ((join(low, high), bits(control, 0, 19)), bit(control, 20));
                return Ok(if chains {
                    Next::Chain(buffer)
                } else {
                    Next::Call(buffer)
                });
            }
            (COND_EXEC, &[low, high, _, count]) => {
                if machine.memory.read(join(low, high))? == [0] {
                    return Ok(Next::Skip(bits(count, 0, 13) as usize));
                }
            }
            (SET_PREDICATION, &[low, control]) => {
                self.predicate(control, join(low, bits(control, 0, 7)))?
            }
            (SET_PREDICATION, &[control, low, high]) => self.predicate(control, join(low, high))?,

            (SET_CONFIG_REG, [first, values @ ..]) => self.set(CONFIG_BASE, *first, values),
            (SET_CONTEXT_REG, [first, values @ ..]) => self.set(CONTEXT_BASE, *first, values),
            (SET_SH_REG | SET_SH_REG_INDEX, [first, values @ ..]) => {
                self.set(SH_BASE, *first, values)
            }
            (SET_UCONFIG_REG | SET_UCONFIG_REG_INDEX, [first, values @ ..]) => {
                self.set(UCONFIG_BASE, *first, values)
            }
            (SET_CONTEXT_REG_PAIRS, _) => self.set_pairs(CONTEXT_BASE, body),
            (SET_UCONFIG_REG_PAIRS, _) => self.set_pairs(UCONFIG_BASE, body),
            (SET_SH_REG_PAIRS, _) => self.set_pairs(SH_BASE, body),
            (SET_CONTEXT_REG_PAIRS_PACKED, [_, rest @ ..]) => self.set_packed(CONTEXT_BASE, rest),
            (SET_SH_REG_PAIRS_PACKED | SET_SH_REG_PAIRS_PACKED_N, [_, rest @ ..]) => {
                self.set_packed(SH_BASE, rest)
            }
            (CONTEXT_REG_RMW, &[index, mask, value]) => {
                let old = machine
                    .registers
                    .word(CONTEXT_BASE + 4 * bits(index, 0, 15));
                self.set(CONTEXT_BASE, index, &[old & !mask | value & mask]);
            }
            (LOAD_CONTEXT_REG_INDEX | LOAD_SH_REG_INDEX, &[low, high, first, count]) => {
                let values = machine
                    .memory
                    .read_words(join(low & !3, high), count as usize)?;
                let base = if opcode == LOAD_SH_REG_INDEX {
                    SH_BASE
                } else {
                    CONTEXT_BASE
                };
                self.set(base, first, &values);
            }
            (SET_BASE, &[_, low, high]) => self.indirect_base = join(low, high),
            (INDEX_BASE, &[low, high]) => self.index_base = join(low, high),
            (INDEX_BUFFER_SIZE, &[capacity]) => self.index_capacity = capacity,
            (INDEX_TYPE, &[kind]) => machine.registers.put(vgt_index_type::INDEX_TYPE, kind),
            (NUM_INSTANCES, &[count]) => machine.registers.put(VGT_NUM_INSTANCES, count),

            (DISPATCH_DIRECT, &[x, y, z, initiator]) => {
                compute::dispatch(machine, [x, y, z], initiator)?
            }
            (DISPATCH_INDIRECT, &[ref place @ .., initiator]) => {
                let address = match *place {
                    [low, high] => join(low, high),
                    _ => self.indirect_base + u64::from(body[0]),
                };
                let groups = machine.memory.read(address)?;
                compute::dispatch(machine, groups, initiator)?;
            }
            (DISPATCH_TASK_STATE_INIT, &[low, high]) => self.task_control = join(low, high),
            (DISPATCH_MESH_DIRECT, &[x, y, z, _]) => draw::draw_meshes(machine, [x, y, z])?,
            (DISPATCH_MESH_INDIRECT_MULTI, _) => self.draw_meshes_indirect(body)?,
            (DRAW_INDEX_AUTO, &[mut count, initiator]) => {
                const USE_OPAQUE: u32 = 6;
                if bit(initiator, USE_OPAQUE) {
                    let get = |field| machine.registers.get(field);
                    let bytes = get(VGT_STRMOUT_DRAW_OPAQUE_BUFFER_FILLED_SIZE)
                        .saturating_sub(get(VGT_STRMOUT_DRAW_OPAQUE_OFFSET));
                    count = bytes / get(VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE).max(1);
                }
                draw::draw(machine, count, None)?;
            }
            (DRAW_INDEX_2, &[capacity, low, high, count, _]) => {
                let indices = Indices {
                    address: join(low, high),
                    first: 0,
                    capacity,
                };
                draw::draw(machine, count, Some(indices))?;
            }
            (DRAW_INDEX_OFFSET_2, &[capacity, first, count, _]) => {
                let indices = Indices {
                    address: self.index_base,
                    first,
                    capacity,
                };
                draw::draw(machine, count, Some(indices))?;
            }
            (DRAW_INDIRECT | DRAW_INDEX_INDIRECT, &[offset, vertex, instance, _]) => {
                self.draw_indirect(
                    opcode == DRAW_INDEX_INDIRECT,
                    offset.into(),
                    [vertex, instance],
                )?;
            }
            (
                DRAW_INDIRECT_MULTI | DRAW_INDEX_INDIRECT_MULTI,
                &[
                    offset,
                    vertex,
                    instance,
                    control,
                    mut count,
                    low,
                    high,
                    stride,
                    _,
                ],
            ) => {
                let (counted, numbered) = (bit(control, 30), bit(control, 31));
                if counted {
                    count = count.min(machine.memory.read::<1>(join(low, high))?[0]);
                }
                for index in 0..count {
                    if numbered {
                        self.set(SH_BASE, control, &[index]);
                    }
                    let offset = u64::from(offset) + u64::from(index) * u64::from(stride);
                    self.draw_indirect(
                        opcode == DRAW_INDEX_INDIRECT_MULTI,
                        offset,
                        [vertex, instance],
                    )?;
                }
            }
            _ => transfers::packet(machine, opcode, body)?,
        }
        Ok(Next::Skip(0))
    }

    /// The upper half of `first` selects how the firmware treats the register.
    fn set(&mut self, base: u32, first: u32, values: &[u32]) {
        for (index, &value) in (bits(first, 0, 15)..).zip(values) {
            self.machine.write_register(base + 4 * index, value);
        }
    }

    fn set_pairs(&mut self, base: u32, pairs: &[u32]) {
        for &[index, value] in pairs.as_chunks().0 {
            self.set(base, index, &[value]);
        }
    }

    fn set_packed(&mut self, base: u32, triples: &[u32]) {
        for &[indices, first, second] in triples.as_chunks().0 {
            self.set(base, indices, &[first]);
            self.set(base, indices >> 16, &[second]);
        }
    }

    fn predicate(&mut self, control: u32, address: u64) -> Result {
        let (operation, draw_if_set) = (bits(control, 16, 18), bit(control, 8));
        let memory = &mut self.machine.memory;
        self.predicated_off = match operation {
            0 => false,
            3 => (memory.read(address)? != [0; 2]) != draw_if_set,
            4 => (memory.read(address)? != [0]) != draw_if_set,
            _ => return unsupported(format!("predication of kind {operation}")),
        };
        Ok(())
    }

    /// `sgprs` are the registers for the base vertex and base instance, or 0 for none.
    fn draw_indirect(&mut self, indexed: bool, offset: u64, sgprs: [u32; 2]) -> Result {
        let address = self.indirect_base + offset;
        let [count, instances, first] = self.machine.memory.read(address)?;
        let bases: [u32; 2] = self
            .machine
            .memory
            .read(address + if indexed { 12 } else { 8 })?;
        for (sgpr, base) in sgprs.into_iter().zip(bases).filter(|&(sgpr, _)| sgpr != 0) {
            self.set(SH_BASE, sgpr, &[base]);
        }
        self.machine.registers.put(VGT_NUM_INSTANCES, instances);
        let indices = Indices {
            address: self.index_base,
            first,
            capacity: self.index_capacity,
        };
        draw::draw(&mut self.machine, count, indexed.then_some(indices))
    }
}
