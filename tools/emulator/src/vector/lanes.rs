//! Instructions that move values between lanes, between register files, or in and out of a wave.

use raddle_isa::{Inline, Instruction, Opcode, Operand, Register, Type};

use super::source::Shuffle;
use crate::bits::{all_if, bit, lanes, whole_quads};
use crate::program::{Binding, Context, executor, unsupported};
use crate::registers::{Registers, vgprs_of};
use crate::{Export, FaultKind};

pub fn bind(instruction: &Instruction) -> Option<Binding> {
    use Opcode::*;
    let (opcode, opsel) = (instruction.opcode, instruction.modifiers.valu().opsel);
    let [a, b, c] = [0, 1, 2].map(|index| instruction.operand(index));
    let result = *instruction.definitions().first()?;
    let (from, to) = (vgprs_of(a).start, usize::from(result.number()));
    Some(match opcode {
        VReadlaneB32 | VReadfirstlaneB32 => executor(move |context| {
            let registers = &mut context.wave.registers;
            let (lane, unknown) = match opcode {
                VReadlaneB32 => registers.uniform(b, Type::B32),
                _ => (registers.exec().trailing_zeros().into(), 0),
            };
            let lane = (lane % u64::from(registers.wave.lanes())) as usize;
            let poison = all_if(unknown != 0 || bit(registers.vgpr_poison[from], lane));
            registers.set_scalar(result, registers.vgprs[from][lane].into(), poison);
            Ok(())
        }),
        VWritelaneB32 => executor(move |context| {
            let registers = &mut context.wave.registers;
            let lane = registers.defined(b, "a lane index")? % u64::from(registers.wave.lanes());
            let (value, poison) = registers.uniform(a, Type::B32);
            registers.set_lane(to, lane as usize, value as u32, poison as u32 == u32::MAX);
            Ok(())
        }),
        VPermlane16B32 | VPermlanex16B32 => executor(move |context| {
            let [low, high] =
                [b, c].map(|operand| context.wave.registers.defined(operand, "a lane index"));
            let (selects, other_row) = (
                high? << 32 | low?,
                if opcode == VPermlanex16B32 { 16 } else { 0 },
            );
            let source = |lane: u32| {
                Some((lane & !15 ^ other_row) | (selects >> (lane % 16 * 4)) as u32 & 15)
            };
            shuffle(
                context,
                &Shuffle::new(source, bit(opsel, 1), bit(opsel, 0)),
                from,
                to,
            );
            Ok(())
        }),
        VPermlane16VarB32 | VPermlanex16VarB32 => executor(move |context| {
            let selects = context.wave.registers.vgprs[vgprs_of(b).start];
            let other_row = if opcode == VPermlanex16VarB32 { 16 } else { 0 };
            let source = |lane: u32| Some((lane & !15 ^ other_row) | selects[lane as usize] & 15);
            shuffle(
                context,
                &Shuffle::new(source, bit(opsel, 1), bit(opsel, 0)),
                from,
                to,
            );
            Ok(())
        }),
        VPermlane64B32 => executor(move |context| {
            if context.wave.shader.wave_size == 64 {
                shuffle(
                    context,
                    &Shuffle::new(|lane| Some(lane ^ 32), true, true),
                    from,
                    to,
                );
            }
            Ok(())
        }),
        // Compilers copy two unrelated registers so, of which one may be undefined.
        VLshrrevB64 if a == Operand::Inline(Inline::ZERO) => {
            let pair = b.register().filter(|pair| pair.dwords() == 2)?;
            executor(move |context| {
                let registers = &mut context.wave.registers;
                let words = [0, 1].map(|dword| in_each_lane(registers, pair.part(dword, 1).into()));
                for (to, (values, poison)) in (to..).zip(words) {
                    registers.set_vgpr(to, registers.exec(), &values, poison);
                }
                Ok(())
            })
        }
        VSwapB32 | VSwapB16 => executor(move |context| {
            let registers = &mut context.wave.registers;
            let exec = registers.exec();
            let sides = [(from, bit(opsel, 0)), (to, bit(opsel, 3))];
            let before =
                sides.map(|(index, _)| (registers.vgprs[index], registers.vgpr_poison[index]));
            for (own, other) in [(0, 1), (1, 0)] {
                let ((index, high), (values, poison)) = (sides[own], before[other]);
                if opcode == VSwapB32 {
                    registers.set_vgpr(index, exec, &values, poison);
                } else {
                    let values =
                        values.map(|bits| bits.rotate_left(16 * u32::from(high != sides[other].1)));
                    registers.merge_vgpr(
                        index,
                        exec,
                        0xffff << (16 * u32::from(high)),
                        &values,
                        poison,
                    );
                }
            }
            Ok(())
        }),
        VMovrelsB32 | VMovreldB32 | VMovrelsdB32 => executor(move |context| {
            let (registers, declared) = (&mut context.wave.registers, context.wave.shader.vgprs);
            let step = registers.defined(Register::M0.into(), "a register index")? as u32;
            let indexed = |first: usize, moves: bool| match (first as u32)
                .wrapping_add(step * u32::from(moves))
            {
                register if register < declared => Ok(register as usize),
                register => Err(FaultKind::RegisterBeyondCount { register, declared }),
            };
            let (values, poison) = if a.is_vgpr() {
                let from = indexed(from, opcode != VMovreldB32)?;
                (registers.vgprs[from], registers.vgpr_poison[from])
            } else {
                in_each_lane(registers, a)
            };
            registers.set_vgpr(
                indexed(to, opcode != VMovrelsB32)?,
                registers.exec(),
                &values,
                poison,
            );
            Ok(())
        }),
        _ => return None,
    })
}

/// A word, and the lanes in which it is poison.
fn in_each_lane(registers: &Registers, word: Operand) -> ([u32; 64], u64) {
    if word.is_vgpr() {
        let index = vgprs_of(word).start;
        return (registers.vgprs[index], registers.vgpr_poison[index]);
    }
    let (value, poison) = registers.uniform(word, Type::B32);
    ([value as u32; 64], all_if(poison != 0))
}

pub fn shuffle(context: &mut Context, shuffle: &Shuffle, from: usize, to: usize) {
    let registers = &mut context.wave.registers;
    let (mut values, mut poison) = (registers.vgprs[from], registers.vgpr_poison[from]);
    let written = shuffle.apply(registers, &mut values, &mut poison);
    registers.set_vgpr(to, written, &values, poison);
}

/// `lds_param_load` writes every quad that has an active lane.
pub fn bind_parameter_load(instruction: &Instruction) -> Binding {
    let (Opcode::LdsParamLoad, &[result]) = (instruction.opcode, instruction.definitions()) else {
        return Err(unsupported(instruction.opcode.name()));
    };
    let fields = instruction.modifiers.interpolate();
    executor(move |context| {
        let wave = &mut *context.wave;
        wave.registers
            .defined(Register::M0.into(), "a parameter load")?;
        let written = whole_quads(wave.registers.exec());
        let (mut values, mut poison) = ([0; 64], 0x8888_8888_8888_8888);
        for first in lanes(written & 0x1111_1111_1111_1111) {
            match wave
                .parameters
                .get(first / 4, fields.attribute, fields.channel)
            {
                Some(parameters) => values[first..first + 3].copy_from_slice(&parameters),
                None => poison |= 0xf << first,
            }
        }
        wave.registers
            .set_vgpr(result.number().into(), written, &values, poison);
        Ok(())
    })
}

pub fn bind_export(instruction: &Instruction) -> Binding {
    let fields = instruction.modifiers.export();
    let sources = [0, 1, 2, 3]
        .map(|index| Some(instruction.operand(index)).filter(|operand| operand.is_vgpr()));
    executor(move |context| {
        let registers = &context.wave.registers;
        let index = |operand: Operand| vgprs_of(operand).start;
        let row = || registers.defined(Register::M0.into(), "an export's row");
        let row = fields.row.then(row).transpose()?;
        context.wave.exports.push(Export {
            row: row.map(|row| row as u32),
            target: fields.target,
            enabled: fields.enable,
            compressed: fields.compressed,
            done: fields.done,
            valid_mask: fields.valid_mask,
            exec: registers.exec(),
            values: sources
                .map(|source| source.map_or([0; 64], |operand| registers.vgprs[index(operand)])),
            poison: sources
                .map(|source| source.map_or(u64::MAX, |operand| registers.poison_of(operand))),
        });
        Ok(())
    })
}
