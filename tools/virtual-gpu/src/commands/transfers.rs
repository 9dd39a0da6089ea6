//! Packets that write or wait on memory: copies, fences and queries.

use raddle_emulator::Generation;

use super::packets::*;
use crate::fault::{Fault, Result, unsupported};
use crate::machine::Machine;
use crate::preload::clock;
use crate::registers::{bit, bits, join};

/// Events that write counters.
const ZPASS_DONE: u32 = 0x15;
const SAMPLE_PIPELINESTAT: u32 = 0x1e;
/// For the first stream. Those of the others are their numbers.
const SAMPLE_STREAMOUTSTATS: u32 = 0x20;
const PIXEL_PIPE_STAT_CONTROL: u32 = 0x38;
const PIXEL_PIPE_STAT_DUMP: u32 = 0x39;

/// Marks a counter in memory as written.
const WRITTEN: u64 = 1 << 63;

/// Sources and destinations of `WRITE_DATA` and `COPY_DATA`.
const REGISTER: u32 = 0;
const MEMORY: [u32; 3] = [1, 2, 5];
const GDS: u32 = 3;
const IMMEDIATE: u32 = 5;
const TIMESTAMP: u32 = 9;

pub fn packet(machine: &mut Machine, opcode: u32, body: &[u32]) -> Result {
    match (opcode, body) {
        (WRITE_DATA, &[control, low, high, ref values @ ..]) => {
            store(machine, bits(control, 8, 11), join(low, high), values)
        }
        (COPY_DATA, &[control, low, high, to_low, to_high]) => {
            let count = 1 + bits(control, 16, 16) as usize;
            let values = match bits(control, 0, 3) {
                REGISTER => [0, 4]
                    .map(|next| machine.read_register((low << 2) + next))
                    .to_vec(),
                GDS => {
                    let (words, _) = machine.emulator.gds.bytes().as_chunks();
                    let word = |index: u32| {
                        words
                            .get(index as usize)
                            .copied()
                            .map_or(0, u32::from_le_bytes)
                    };
                    vec![word(low / 4), word(low / 4 + 1)]
                }
                IMMEDIATE => vec![low, high],
                TIMESTAMP => now(machine).to_vec(),
                source if MEMORY.contains(&source) => {
                    machine.memory.read_words(join(low, high), count)?
                }
                source => return unsupported(format!("COPY_DATA from source {source}")),
            };
            store(
                machine,
                bits(control, 8, 11),
                join(to_low, to_high),
                &values[..count],
            )
        }
        (RELEASE_MEM, &[_, control, low, high, data_low, data_high, ..]) => {
            release(machine, control, join(low, high), [data_low, data_high])
        }
        (EVENT_WRITE_EOP, &[_, low, control, data_low, data_high]) => release(
            machine,
            control,
            join(low, bits(control, 0, 15)),
            [data_low, data_high],
        ),
        (EVENT_WRITE_EOS, &[_, low, control, value]) => store(
            machine,
            MEMORY[0],
            join(low, bits(control, 0, 15)),
            &[value],
        ),
        (DMA_DATA, &[control, low, high, to_low, to_high, command]) => {
            let size = match machine.chip.generation {
                Generation::Gfx7 | Generation::Gfx8 => bits(command, 0, 20),
                _ => bits(command, 0, 25),
            };
            dma(
                machine,
                control,
                join(low, high),
                join(to_low, to_high),
                size as usize,
            )
        }
        (WAIT_REG_MEM, &[control, low, high, reference, mask, _]) => {
            wait(machine, control, join(low, high), reference, mask)
        }
        (STRMOUT_BUFFER_UPDATE, &[control, to_low, to_high, low, high]) => {
            let filled = &mut machine.counters.feedback_bytes[bits(control, 8, 9) as usize];
            if bit(control, 0) {
                machine
                    .memory
                    .write(join(to_low, to_high), &filled.to_le_bytes())?;
            }
            match bits(control, 1, 2) {
                0 => *filled = low,
                2 => [*filled] = machine.memory.read(join(low, high))?,
                _ => {}
            }
            Ok(())
        }
        (EVENT_WRITE, [_]) => Ok(()),
        (EVENT_WRITE, &[event, low, high]) => match bits(event, 0, 5) {
            ZPASS_DONE | PIXEL_PIPE_STAT_DUMP => dump_samples(machine, join(low, high)),
            SAMPLE_PIPELINESTAT => {
                let bytes = machine.counters.statistics.map(u64::to_le_bytes);
                machine.memory.write(join(low, high), bytes.as_flattened())
            }
            event @ (SAMPLE_STREAMOUTSTATS | 1..=3) => {
                let counts = machine.counters.feedback_primitives[event as usize % 4];
                let bytes = counts.map(|count| (count | WRITTEN).to_le_bytes());
                machine.memory.write(join(low, high), bytes.as_flattened())
            }
            PIXEL_PIPE_STAT_CONTROL => Ok(()),
            event => unsupported(format!("event {event:#x}")),
        },
        (EVENT_WRITE_ZPASS, &[low, high]) => dump_samples(machine, join(low, high)),
        _ => unsupported(format!("packet {opcode:#04x} of {} dwords", body.len())),
    }
}

fn now(machine: &Machine) -> [u32; 2] {
    let ticks = clock(machine.chip.clock_kilohertz);
    [ticks as u32, (ticks >> 32) as u32]
}

/// Writes a fence or a timestamp.
fn release(machine: &mut Machine, control: u32, address: u64, data: [u32; 2]) -> Result {
    let values = match bits(control, 29, 31) {
        0 => return Ok(()),
        1 => &data[..1],
        2 => &data,
        3 => &now(machine),
        source => return unsupported(format!("a fence of kind {source}")),
    };
    store(machine, MEMORY[0], address, values)
}

fn store(machine: &mut Machine, destination: u32, address: u64, values: &[u32]) -> Result {
    if destination == REGISTER {
        for (index, &value) in (address as u32..).zip(values) {
            machine.write_register(index << 2, value);
        }
        return Ok(());
    }
    if !MEMORY.contains(&destination) {
        return unsupported(format!("writing to destination {destination}"));
    }
    let bytes: Vec<_> = values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    machine.memory.write(address, &bytes)
}

fn dma(machine: &mut Machine, control: u32, source: u64, destination: u64, size: usize) -> Result {
    const GDS: u32 = 1;
    const DATA: u32 = 2;
    const NOWHERE: u32 = 2;
    match (bits(control, 29, 30), bits(control, 20, 21)) {
        // A prefetch, or a wait for earlier transfers.
        (_, to) if to == NOWHERE || size == 0 => {}
        (GDS, _) | (_, GDS) => return unsupported("the global data share"),
        (DATA, _) => {
            let (words, _) = machine.memory.bytes(destination, size)?.as_chunks_mut();
            words.fill((source as u32).to_le_bytes());
        }
        // A prefetch before GFX9.
        _ if source == destination => {}
        _ => {
            let bytes = machine.memory.bytes(source, size)?.to_vec();
            machine.memory.write(destination, &bytes)?;
        }
    }
    Ok(())
}

/// All earlier work is done, so nothing in this queue can still meet the condition.
fn wait(machine: &mut Machine, control: u32, address: u64, reference: u32, mask: u32) -> Result {
    let in_memory = bit(control, 4);
    if !in_memory {
        return Ok(());
    }
    let value = machine.memory.read::<1>(address)?[0] & mask;
    let holds = match bits(control, 0, 2) {
        1 => value < reference,
        2 => value <= reference,
        3 => value == reference,
        4 => value != reference,
        5 => value >= reference,
        6 => value > reference,
        _ => true,
    };
    holds.then_some(()).ok_or(Fault::Wait(address, value))
}

/// Each back end has a slot of 16 bytes. Our samples are all in the first.
fn dump_samples(machine: &mut Machine, address: u64) -> Result {
    let mut count = machine.counters.samples_passed;
    for index in (0..32).filter(|&index| bit(machine.chip.back_ends, index)) {
        let value = WRITTEN | std::mem::take(&mut count);
        machine
            .memory
            .write(address + 16 * u64::from(index), &value.to_le_bytes())?;
    }
    Ok(())
}
