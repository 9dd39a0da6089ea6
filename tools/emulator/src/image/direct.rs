//! Image instructions with no sampler: loads, stores, atomics and queries.

use raddle_isa::{Dim, Opcode};

use super::Access;
use super::descriptor::{Image, Mip};
use crate::access::atomic::Atomic;
use crate::bits::{bit, lanes};
use crate::fault::{Trap, require_defined};
use crate::program::{Context, unsupported};
use crate::registers::{Registers, vgprs_of};
use crate::texel::{Format, Layout, Number};

/// Finds each lane's texel.
struct Locator<'a> {
    access: &'a Access,
    image: &'a Image,
    /// The level that the last lane used.
    last: Option<(u32, Mip)>,
}

struct Location {
    mip: Mip,
    at: [u32; 3],
    sample: u32,
}

impl<'a> Locator<'a> {
    fn new(access: &'a Access, image: &'a Image) -> Self {
        Self {
            access,
            image,
            last: None,
        }
    }

    /// `None` is outside the image.
    fn locate(&mut self, registers: &Registers, lane: usize) -> Option<Location> {
        let address = &self.access.address;
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| {
            address
                .coordinates
                .get(index)
                .map_or(0, |slot| slot.integer(registers, lane))
        });
        let (at, sample) = match self.access.fields.dim {
            Dim::D1Array => ([a, 0, b], 0),
            Dim::D2Msaa => ([a, b, 0], c),
            _ => ([a, b, c], d),
        };
        let level = address
            .level
            .map_or(0, |slot| slot.integer(registers, lane));
        if level >= self.image.levels || sample >= self.image.samples() {
            return None;
        }
        let mip = match self.last {
            Some((last, mip)) if last == level => mip,
            _ => self.last.insert((level, self.image.mip(level))).1,
        };
        (0..3)
            .all(|axis| at[axis] < mip.size[axis])
            .then_some(Location { mip, at, sample })
    }
}

pub fn load(access: &Access, image: &Image, context: &mut Context) -> Result<(), Trap> {
    let registers = &mut context.wave.registers;
    let (mut locator, unknown) = (
        Locator::new(access, image),
        access.address.poison(registers),
    );
    for lane in lanes(registers.exec()) {
        let location = locator
            .locate(registers, lane)
            .filter(|_| !bit(unknown, lane));
        let mut read = |sample: Option<u32>| {
            let stored = match &location {
                Some(found)
                    if sample
                        .is_none_or(|sample| found.sample / 4 * 4 + sample < image.samples()) =>
                {
                    let sample =
                        sample.map_or(found.sample, |sample| found.sample / 4 * 4 + sample);
                    image
                        .read(context.memory, &found.mip, found.at, sample)
                        .map_err(|kind| kind.in_lane(lane))?
                }
                _ => [0; 4],
            };
            Ok::<_, Trap>(image.swizzle.load(stored, image.format.one()))
        };
        let texel = if access.instruction.opcode == Opcode::ImageMsaaLoad {
            // One channel of four samples.
            let channel = access.fields.dmask.trailing_zeros() as usize % 4;
            [
                read(Some(0))?,
                read(Some(1))?,
                read(Some(2))?,
                read(Some(3))?,
            ]
            .map(|texel| texel[channel])
        } else {
            read(None)?
        };
        access.deliver(
            registers,
            context.memory,
            lane,
            texel,
            image,
            bit(unknown, lane),
        );
    }
    Ok(())
}

pub fn store(access: &Access, image: &Image, context: &mut Context) -> Result<(), Trap> {
    let registers = &context.wave.registers;
    require_defined(
        access.address.poison(registers) & registers.exec(),
        "an address",
    )?;
    let mut locator = Locator::new(access, image);
    for lane in lanes(registers.exec()) {
        if let Some(Location { mip, at, sample }) = locator.locate(registers, lane) {
            let texel = access.channels.stored(
                registers,
                lane,
                image.format,
                image.swizzle,
                context.generation,
            )?;
            let bytes = image
                .element(context.memory, &mip, at, sample)
                .map_err(|kind| kind.in_lane(lane))?;
            image.format.encode(texel, bytes);
        }
    }
    Ok(())
}

pub fn atomic(access: &Access, image: &Image, context: &mut Context) -> Result<(), Trap> {
    let (instruction, registers) = (&access.instruction, &mut context.wave.registers);
    let name = instruction
        .opcode
        .name()
        .trim_start_matches("image_atomic_");
    let (operation, kind) = match name {
        "smin" | "smax" => (&name[1..], 'i'),
        "umin" | "umax" => (&name[1..], 'u'),
        "fmin" | "fmax" | "fcmpswap" => (&name[1..], 'f'),
        _ if name.ends_with("_flt") => (&name[..3], 'f'),
        _ => (name, 'u'),
    };
    let bytes = 4 * access.channels.registers() / if operation == "cmpswap" { 2 } else { 1 };
    let atomic = Atomic::find(operation, kind, bytes)
        .filter(|_| bytes == image.format.bytes() && matches!(bytes, 4 | 8));
    let atomic =
        atomic.ok_or_else(|| unsupported("an atomic of another size than its image's texels"))?;
    require_defined(
        access.address.poison(registers) & registers.exec(),
        "an address",
    )?;
    require_defined(
        registers.poison_of(instruction.operand(2)) & registers.exec(),
        "a store",
    )?;
    let mut locator = Locator::new(access, image);
    for lane in lanes(registers.exec()) {
        let (mut data, mut old) = ([0; 4], [0; 2]);
        for (word, index) in data.iter_mut().zip(vgprs_of(instruction.operand(2))) {
            *word = registers.vgprs[index][lane];
        }
        if let Some(Location { mip, at, sample }) = locator.locate(registers, lane) {
            old = atomic.apply(
                image
                    .element(context.memory, &mip, at, sample)
                    .map_err(|kind| kind.in_lane(lane))?,
                data,
            );
        }
        if !instruction.definitions().is_empty() {
            (0..bytes / 4).for_each(|word| {
                registers.set_lane(access.channels.first + word, lane, old[word], false)
            });
        }
    }
    Ok(())
}

/// `image_get_resinfo`: the size of a level, and the number of levels.
pub fn query(access: &Access, image: &Image, context: &mut Context) -> Result<(), Trap> {
    let registers = &mut context.wave.registers;
    let unknown = access.address.poison(registers);
    let integers = Format {
        layout: Layout::Channels([32; 4]),
        number: Number::Uint,
    };
    for lane in lanes(registers.exec()) {
        let [width, height, slices] = image.size(
            access
                .address
                .level
                .map_or(0, |slot| slot.integer(registers, lane)),
        );
        let sizes = match access.fields.dim {
            Dim::D1Array => [width, slices, slices, image.levels],
            Dim::Cube => [width, height, slices / 6, image.levels],
            _ => [width, height, slices, image.levels],
        };
        access
            .channels
            .write(registers, lane, sizes, Some(integers), bit(unknown, lane));
    }
    Ok(())
}
