//! Scalar loads.

use raddle_isa::{Instruction, Opcode, Register, Type};

use super::buffer::Descriptor;
use crate::bits::{all_if, field, signed_field};
use crate::program::{Binding, executor, unsupported};

pub fn bind(instruction: &Instruction) -> Binding {
    let (opcode, base, offset) = (
        instruction.opcode,
        instruction.operand(0),
        instruction.operand(1),
    );
    let immediate = i64::from(instruction.modifiers.memory().offset);
    let &[result] = instruction.definitions() else {
        return Err(unsupported(opcode.name()));
    };
    if matches!(opcode, Opcode::SMemtime | Opcode::SMemrealtime) {
        return executor(move |context| {
            context
                .wave
                .registers
                .set_scalar(result, context.wave.clock(), 0);
            Ok(())
        });
    }
    let from_buffer = opcode.name().starts_with("s_buffer");
    // GFX12 can load a byte or a half, and extend it.
    let (letter, bits) = opcode.name().rsplit('_').next().unwrap_or("b").split_at(1);
    let (signed, narrow) = (
        letter == "i",
        bits.parse::<u32>().ok().filter(|&bits| bits < 32),
    );
    executor(move |context| {
        let registers = &mut context.wave.registers;
        let (start, size, (offset, poison)) = if from_buffer {
            let buffer = Descriptor::decode(context.generation, registers.descriptor(base)?);
            let size = u64::from(buffer.stride.max(1)) * u64::from(buffer.records);
            (
                buffer.base,
                Some(size),
                registers.uniform(offset, Type::B32),
            )
        } else {
            (
                registers.defined(base, "an address")?,
                None,
                (registers.defined(offset, "an address")?, 0),
            )
        };
        let exact = offset.wrapping_add_signed(immediate);
        let (offset, first_bit) = match narrow {
            Some(bits) => {
                let byte = start.wrapping_add(exact) % 4;
                ((exact + start % 4) & !3, (8 * byte as u32) & !(bits - 1))
            }
            None => (exact & !3, 0),
        };
        let count = usize::from(result.dwords());
        let in_range = match size {
            _ if poison != 0 => 0,
            Some(size) => size.saturating_sub(offset).div_ceil(4).min(count as u64) as usize,
            None => count,
        };
        let mut words = [[0; 4]; 16];
        if in_range > 0 {
            let bytes = context
                .memory
                .bytes((start & !3).wrapping_add(offset), 4 * in_range)?;
            words[..in_range].copy_from_slice(bytes.as_chunks().0);
        }
        for (index, word) in result.indices().zip(words.map(u32::from_le_bytes)) {
            let word = match narrow {
                Some(bits) if signed => signed_field(word, first_bit, bits) as u32,
                Some(bits) => field(word, first_bit, bits),
                None => word,
            };
            registers.set_scalar(
                Register::new(index as u16, 1),
                word.into(),
                all_if(poison != 0),
            );
        }
        Ok(())
    })
}
