//! The global data share, which drivers use for counters that outlive a wave.

use raddle_isa::{Flags, Instruction, Opcode, Register};

use super::flat::Local;
use super::transfer::Transfer;
use crate::bits::field;
use crate::fault::require_defined;
use crate::memory::Tracked;
use crate::program::{Binding, executor, unsupported};
use crate::registers::vgprs_of;

const BYTES: usize = 4096;

/// What all waves of the GPU share, and the command processor can reach.
pub struct Gds {
    memory: Tracked,
    /// GFX11's stream-out counters. The first eight have 32 bits.
    pub registers: [u64; 16],
}

impl Default for Gds {
    fn default() -> Self {
        let mut memory = Tracked::default();
        memory.reset(BYTES, false);
        Self {
            memory,
            registers: [0; 16],
        }
    }
}

impl Gds {
    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.memory.bytes
    }
}

pub fn bind(instruction: &Instruction) -> Binding {
    let (opcode, offset) = (
        instruction.opcode,
        u32::from(instruction.modifiers.ds().offset0),
    );
    let [address, first, second] = [0, 1, 2].map(|index| instruction.operand(index));
    let result = vgprs_of(instruction.definitions().first().copied());
    match opcode {
        // GFX11 uses it only to put waves in order, and here they already are.
        Opcode::DsOrderedCount => executor(move |context| {
            let registers = &mut context.wave.registers;
            registers.set_poison(result.start, registers.exec(), u64::MAX);
            Ok(())
        }),
        Opcode::DsAddGsRegRtn | Opcode::DsSubGsRegRtn => executor(move |context| {
            let (registers, index) = (&mut context.wave.registers, field(offset, 2, 4) as usize);
            let exec = registers.exec();
            let lane = exec.trailing_zeros() as usize % 64;
            require_defined(registers.poison_of(address) & exec & 1 << lane, "a store")?;
            let amount = if exec == 0 {
                0
            } else {
                u64::from(registers.vgprs[vgprs_of(address).start][lane])
            };
            let (old, words) = (context.gds.registers[index], if index < 8 { 1 } else { 2 });
            let new = if opcode == Opcode::DsAddGsRegRtn {
                old.wrapping_add(amount)
            } else {
                old.wrapping_sub(amount)
            };
            context.gds.registers[index] = new & u64::MAX >> (64 - 32 * words);
            (0..words).for_each(|word| {
                registers.set_vgpr(
                    result.start + word,
                    exec,
                    &[(old >> (32 * word)) as u32; 64],
                    0,
                )
            });
            Ok(())
        }),
        _ if opcode.has(Flags::TWO_OFFSETS | Flags::NO_ADDRESS) => {
            Err(unsupported("this form on GDS"))
        }
        _ => {
            let transfer = Transfer::new(instruction, [first, second])?;
            executor(move |context| {
                let registers = &mut context.wave.registers;
                // M0 holds the base and the size of the shader's window.
                let window = registers.defined(Register::M0.into(), "an address")? as u32;
                let (base, size) = (field(window, 16, 16), field(window, 0, 16));
                let addresses = registers.vgprs[vgprs_of(address).start]
                    .map(|address| address.wrapping_add(base + offset));
                let bytes = (base + size).min(BYTES as u32);
                let mut space = Local {
                    name: "GDS",
                    storage: &mut context.gds.memory,
                    bytes,
                    lane_stride: 0,
                    addresses,
                };
                let unknown = registers.poison_of(address);
                transfer.run(registers, &mut space, unknown)
            })
        }
    }
}
