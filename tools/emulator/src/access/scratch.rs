//! Scratch memory. It is private to the wave here, but a shader must still find its place in the
//! driver's ring, each generation in its own way.

use raddle_isa::{Instruction, Operand, Register, Type};

use super::buffer::Descriptor;
use super::flat::Local;
use super::transfer::Transfer;
use crate::bits::all_if;
use crate::fault::Trap;
use crate::memory::ADDRESS_MASK;
use crate::program::{Binding, executor};
use crate::registers::vgprs_of;
use crate::{FaultKind, Generation, Shader, Wave};

/// GFX9 keeps the wave's address in these.
const FLAT_SCRATCH: Register = Register::sgpr(102, 2);
const WRONG_ADDRESS: FaultKind = FaultKind::Poison("the scratch address");

pub fn bind(instruction: &Instruction) -> Binding {
    let transfer = Transfer::new(instruction, [instruction.operand(2), Operand::Off])?;
    let (vector, scalar, offset) = (
        instruction.operand(0),
        instruction.operand(1),
        instruction.modifiers.memory().offset,
    );
    executor(move |context| {
        let wave = &mut *context.wave;
        let has_address = match context.generation {
            Generation::Gfx9 => {
                let (address, poison) = wave.registers.scalar(FLAT_SCRATCH);
                poison == 0 && address & ADDRESS_MASK == wave.shader.scratch_address()
            }
            Generation::Gfx10 | Generation::Gfx10_3 => wave.has_scratch_address,
            _ => true,
        };
        if !has_address {
            return Err(WRONG_ADDRESS.into());
        }
        let (base, unknown) = wave.registers.uniform(scalar, Type::B32);
        let base = (base as u32).wrapping_add_signed(offset);
        run(wave, &transfer, vector, base, unknown != 0)
    })
}

/// Whether a buffer is the scratch ring, or the wave's part of it.
pub fn is_ring(descriptor: &Descriptor, shader: &Shader) -> bool {
    let end = shader.scratch_address() + u64::from(shader.scratch_bytes * shader.wave_size);
    descriptor.is_private() && (shader.scratch_ring..end).contains(&descriptor.base)
}

/// Before GFX9, scratch is a buffer that holds the same dword of all lanes together.
pub fn through_buffer(
    wave: &mut Wave,
    instruction: &Instruction,
    transfer: &Transfer,
    descriptor: &Descriptor,
) -> Result<(), Trap> {
    let (scalar, unknown) = wave.registers.uniform(instruction.operand(2), Type::B32);
    let lanes = wave.shader.wave_size;
    let start = (descriptor.base + scalar).checked_sub(wave.shader.scratch_address());
    let start = start
        .filter(|start| unknown == 0 && start.is_multiple_of(4 * u64::from(lanes)))
        .filter(|_| descriptor.swizzle == Some((4, lanes)))
        .ok_or(WRONG_ADDRESS)?;
    let base = (start as u32 / lanes).wrapping_add_signed(instruction.modifiers.memory().offset);
    run(wave, transfer, instruction.operand(1), base, false)
}

fn run(
    wave: &mut Wave,
    transfer: &Transfer,
    vector: Operand,
    base: u32,
    unknown_base: bool,
) -> Result<(), Trap> {
    let unknown = wave.registers.poison_of(vector) | all_if(unknown_base);
    let own = vgprs_of(vector)
        .next()
        .map_or([0; 64], |index| wave.registers.vgprs[index]);
    let bytes = wave.shader.scratch_bytes;
    let mut scratch = Local {
        name: "scratch",
        storage: &mut wave.scratch,
        bytes,
        lane_stride: bytes as usize,
        addresses: own.map(|address| address.wrapping_add(base)),
    };
    transfer.run(&mut wave.registers, &mut scratch, unknown)
}
