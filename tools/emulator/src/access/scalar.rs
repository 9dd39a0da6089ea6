//! Scalar loads.

use raddle_isa::{Instruction, Opcode, Register, Type};

use super::buffer::Descriptor;
use crate::bits::all_if;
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
                .set_scalar(result, context.wave.executed, 0);
            Ok(())
        });
    }
    let from_buffer = opcode.name().starts_with("s_buffer");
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
        let offset = offset.wrapping_add_signed(immediate) & !3;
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
        for (index, word) in result.indices().zip(words) {
            registers.set_scalar(
                Register::new(index as u16, 1),
                u32::from_le_bytes(word).into(),
                all_if(poison != 0),
            );
        }
        Ok(())
    })
}
