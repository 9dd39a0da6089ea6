//! Image instructions with a sampler: what each lane asks the filter for.

use raddle_isa::{Dim, Flags, Opcode};

use super::descriptor::{Image, Sampler};
use super::filter::{Filter, Lookup};
use super::{Access, cube};
use crate::Generation;
use crate::bits::{bit, lanes, signed_field, whole_quads};
use crate::fault::Trap;
use crate::program::Context;
use crate::registers::Registers;

pub fn sample(access: &Access, image: &Image, context: &mut Context) -> Result<(), Trap> {
    let (opcode, address) = (access.instruction.opcode, &access.address);
    let registers = &mut context.wave.registers;
    let mut sampler = Sampler::decode(
        context.generation,
        registers.descriptor(access.instruction.operand(1))?,
    );
    sampler.unnormalised |= access.fields.unorm;
    let border = sampler.border(
        image.format,
        context.memory,
        context.wave.shader.border_colors,
    )?;
    let mut filter = Filter {
        image,
        sampler: &sampler,
        memory: context.memory,
        axes: access.fields.dim.gradients().into(),
        cube: access.fields.dim == Dim::Cube,
        gathers_from_nearest: context.generation < Generation::Gfx9 && image.format.is_integer(),
        border: image.border_texel(border),
        mips: [None; 16],
    };

    // Results may overwrite coordinates that a neighbour's derivatives need, so these come first.
    let (exec, mut unknown) = (registers.exec(), address.poison(registers));
    let mut quad_lods = [0.0; 16];
    // With one level and one filter, neighbours do not matter, and shaders rely on that.
    let lod_matters = image.levels > 1
        || sampler.minify_linear != sampler.magnify_linear
        || opcode == Opcode::ImageGetLod;
    if opcode.has(Flags::DERIVATIVES) && lod_matters {
        let spatial = &address.coordinates[..filter.axes];
        unknown |= whole_quads(
            spatial
                .iter()
                .fold(0, |poison, slot| poison | slot.poison(registers))
                & 0x7777_7777_7777_7777,
        );
        for first in lanes(whole_quads(exec) & 0x1111_1111_1111_1111) {
            quad_lods[first / 4] = filter.lod(quad_gradients(access, registers, first));
        }
    }

    for lane in lanes(exec) {
        let float = |slot: super::address::Slot| slot.float(registers, lane);
        let base = match address.level {
            Some(slot) => float(slot),
            None if opcode.has(Flags::GRADIENTS) => {
                filter.lod(address.gradients.each_ref().map(|slots| {
                    std::array::from_fn(|axis| slots.get(axis).copied().map_or(0.0, float))
                }))
            }
            None => quad_lods[lane / 4],
        };
        let biased = base + sampler.lod_bias + address.bias.map_or(0.0, float);
        let lookup = Lookup {
            offset: address.offset.map_or([0; 3], |slot| {
                [0, 8, 16].map(|first| signed_field(slot.integer(registers, lane), first, 6))
            }),
            lod: filter.clamp_lod(
                address
                    .min_level
                    .map_or(biased, |slot| biased.max(float(slot))),
            ),
            reference: address.reference.map(float),
            ..position(access, registers, lane)
        };
        let texel = match opcode {
            _ if bit(unknown, lane) => Ok([0; 4]),
            Opcode::ImageGetLod => Ok([
                filter.level(lookup.lod),
                biased.clamp(-32.0, 32.0),
                0.0,
                0.0,
            ]
            .map(f32::to_bits)),
            _ if opcode.has(Flags::GATHER) => {
                filter.gather(&lookup, access.fields.dmask.trailing_zeros() as usize % 4)
            }
            _ => filter.sample(&lookup),
        };
        access.deliver(
            registers,
            filter.memory,
            lane,
            texel.map_err(|kind| kind.in_lane(lane))?,
            image,
            bit(unknown, lane),
        );
    }
    Ok(())
}

fn position(access: &Access, registers: &Registers, lane: usize) -> Lookup {
    let coordinate = |index: usize| {
        access
            .address
            .coordinates
            .get(index)
            .map_or(0.0, |slot| slot.float(registers, lane))
    };
    let whole = |index| coordinate(index).round_ties_even() as u32;
    let position = [0, 1, 2].map(coordinate);
    match access.fields.dim {
        // A face spans 1 to 2, and each layer takes eight face numbers.
        Dim::Cube => Lookup {
            position: position.map(|value| value - 1.0),
            face: (whole(2) % 8).min(5),
            layer: whole(2) / 8,
            ..Lookup::default()
        },
        Dim::D1Array => Lookup {
            position,
            layer: whole(1),
            ..Lookup::default()
        },
        Dim::D2Array => Lookup {
            position,
            layer: whole(2),
            ..Lookup::default()
        },
        _ => Lookup {
            position,
            ..Lookup::default()
        },
    }
}

/// The change of position across a quad, whichever of its lanes are active.
fn quad_gradients(access: &Access, registers: &Registers, first: usize) -> [[f32; 3]; 2] {
    let origin = position(access, registers, first);
    [1, 2].map(|step| {
        let Lookup {
            position: mut other,
            face,
            ..
        } = position(access, registers, first + step);
        if face != origin.face {
            let direction = cube::direction(face, [other[0], other[1]]);
            other[..2].copy_from_slice(&cube::project_onto(origin.face, direction).position());
        }
        [0, 1, 2].map(|axis| other[axis] - origin.position[axis])
    })
}
