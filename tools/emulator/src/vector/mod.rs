//! The vector ALU.
//!
//! `integer`, `real` and `compare` say what each opcode computes on one lane. `modifiers` turns an
//! instruction into one or two [`Alu`] operations around such a kernel. `lanes` has the
//! instructions that only move values between lanes or out of the wave.

mod alu;
pub mod compare;
mod integer;
mod kernel;
mod lanes;
mod matrix;
mod modifiers;
mod real;
pub mod source;

use raddle_isa::{Instruction, Opcode, Register, WaveSize};

use crate::Generation;
use crate::bits::all_if;
use crate::program::{Binding, executor};
use alu::Alu;
use kernel::{Results, Sources};
pub use lanes::{bind_export, bind_parameter_load, shuffle};

/// Room for operands, kept between instructions.
#[derive(Default)]
pub struct Workspace {
    sources: Sources,
    results: [Results; 2],
}

pub fn bind(instruction: &Instruction, generation: Generation, wave: WaveSize) -> Binding {
    if let Some(binding) = lanes::bind(instruction) {
        return binding;
    }
    if instruction.opcode.name().starts_with("v_wmma") {
        return matrix::bind(instruction);
    }
    if let Some([x, y]) = instruction.halves() {
        return pair([
            modifiers::single(&x, generation, wave)?,
            modifiers::single(&y, generation, wave)?,
        ]);
    }
    if instruction.opcode.name().starts_with("v_pk_") {
        return pair([
            modifiers::packed(instruction, generation, false)?,
            modifiers::packed(instruction, generation, true)?,
        ]);
    }
    let alu = modifiers::single(instruction, generation, wave)?;
    executor(move |context| {
        let Workspace {
            sources,
            results: [results, _],
        } = context.workspace;
        let computed = alu.compute(context.wave, sources, results);
        alu.write(&mut context.wave.registers, results, computed);
        Ok(())
    })
}

/// The scalar float instructions of GFX11.5 and GFX12: vector kernels, on one lane.
pub fn bind_uniform(instruction: &Instruction, generation: Generation, wave: WaveSize) -> Binding {
    let mut alu = modifiers::single(instruction, generation, wave)?;
    alu.uniform = true;
    if instruction.opcode == Opcode::SCvtHiF32F16 {
        alu.sources[0].part = source::Part::half(true);
    }
    executor(move |context| {
        let Workspace {
            sources,
            results: [results, _],
        } = context.workspace;
        let poison = all_if(alu.compute(context.wave, sources, results).poison & 1 != 0);
        let (register, value) = alu
            .result
            .map_or((Register::SCC, results.mask & 1), |result| {
                (result, results.value[0][0].into())
            });
        context.wave.registers.set_scalar(register, value, poison);
        Ok(())
    })
}

/// Dual issue, or the halves of a packed instruction: both read before either writes.
fn pair(alus: [Alu; 2]) -> Binding {
    executor(move |context| {
        let Workspace { sources, results } = context.workspace;
        let computed =
            [0, 1].map(|index| alus[index].compute(context.wave, sources, &mut results[index]));
        for index in 0..2 {
            alus[index].write(
                &mut context.wave.registers,
                &mut results[index],
                computed[index],
            );
        }
        Ok(())
    })
}
