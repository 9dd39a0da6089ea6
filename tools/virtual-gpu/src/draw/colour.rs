//! The colour block: render targets, and writing, blending and resolving into them.

use std::array::from_fn;

use raddle_emulator::texel::{Format, Number, Texel};

use super::attachments::{Attachment, INFO_STRIDES};
use super::blend::{self, Equation, Operands};
use super::exports::Exports;
use super::fragment::Pixel;
use super::raster::samples;
use crate::fault::{Result, unsupported};
use crate::machine::Machine;
use crate::registers::*;

const TARGETS: u32 = 8;

/// Modes. The others tidy up compression, of which there is none here.
const NORMAL: u32 = 1;
const RESOLVE_GFX10: u32 = 3;
const ROP_COPY: u32 = 0xcc;

/// Which of red, green, blue and alpha each stored channel is, by their number and `COMP_SWAP`.
const SWAPS: [[&[usize]; 4]; 4] = [
    [&[0], &[1], &[2], &[3]],
    [&[0, 1], &[0, 3], &[1, 0], &[3, 0]],
    [&[0, 1, 2], &[0, 1, 3], &[2, 1, 0], &[3, 1, 0]],
    [&[0, 1, 2, 3], &[2, 1, 0, 3], &[3, 2, 1, 0], &[3, 0, 1, 2]],
];

struct Target {
    attachment: Attachment,
    format: Format,
    order: &'static [usize],
    /// The shader's exports leave no gaps for unused targets.
    export: usize,
    write_mask: u32,
    /// For colour and for alpha.
    blend: Option<[Equation; 2]>,
    /// A truth table, by source and destination bit.
    logic: Option<u32>,
}

impl Target {
    fn new(machine: &Machine, index: u32, export: usize) -> Result<Option<Target>> {
        let registers = &machine.registers;
        let info = |field: Field| registers.get(field.element(index, INFO_STRIDES));
        let own = |field: Field| registers.get(field.after(index));
        let code = info(machine.either(cb_color0_info::FORMAT_GFX10, cb_color0_info::FORMAT_GFX11));
        let format = match Format::from_color_target(code, info(cb_color0_info::NUMBER_TYPE)) {
            Some(format) => format,
            None if code == 0 => return Ok(None),
            None => return unsupported(format!("colour format {code}")),
        };
        let alpha = match own(cb_blend0_control::SEPARATE_ALPHA_BLEND) {
            0 => cb_blend0_control::COLOR,
            _ => cb_blend0_control::ALPHA,
        };
        let blend = [cb_blend0_control::COLOR, alpha]
            .map(|half| Equation::new(machine.chip.generation, own(half)));
        let logic = registers.get(cb_color_control::ROP3);
        let has_logic = logic != ROP_COPY
            && own(cb_blend0_control::DISABLE_ROP3) == 0
            && !matches!(format.number, Number::Float | Number::Srgb);
        Ok(Some(Target {
            attachment: Attachment::colour(machine, index, format.bytes() as u32),
            format,
            order: SWAPS[format.channels() - 1][info(cb_color0_info::COMP_SWAP) as usize],
            export,
            write_mask: registers.get(cb_target_mask::TARGET0_ENABLE.nth(index))
                & registers.get(cb_shader_mask::OUTPUT0_ENABLE.nth(index)),
            blend: Some(blend)
                .filter(|_| own(cb_blend0_control::ENABLE) != 0 && !format.is_integer()),
            logic: has_logic.then_some(logic),
        }))
    }

    fn load(&self, bytes: &[u8]) -> Texel {
        let mut colour = [0, 0, 0, self.format.one()];
        for (&channel, value) in self.order.iter().zip(self.format.decode(bytes)) {
            colour[channel] = value;
        }
        colour
    }

    fn store(&self, colour: Texel, bytes: &mut [u8]) {
        let stored = from_fn(|place| self.order.get(place).map_or(0, |&channel| colour[channel]));
        self.format.encode(stored, bytes);
    }

    /// A normalised target's range also limits what is blended into it.
    fn operand(&self, colour: Texel) -> blend::Colour {
        colour
            .map(f32::from_bits)
            .map(|value| match self.format.number {
                Number::Unorm | Number::Srgb | Number::Snorm if value.is_nan() => 0.0,
                Number::Unorm | Number::Srgb => value.clamp(0.0, 1.0),
                Number::Snorm => value.clamp(-1.0, 1.0),
                _ => value,
            })
    }

    /// Whether what was there makes no difference.
    fn replaces(&self) -> bool {
        let whole = self
            .order
            .iter()
            .all(|&channel| bit(self.write_mask, channel as u32));
        whole && self.blend.is_none() && self.logic.is_none()
    }

    fn combine(&self, bytes: &mut [u8], mut colour: Texel, second: Texel, constant: Texel) {
        let old = self.load(bytes);
        if let Some(table) = self.logic {
            let mut new = bytes.to_vec();
            self.store(colour, &mut new);
            for (source, &destination) in new.iter_mut().zip(&*bytes) {
                let cases = [
                    !*source & !destination,
                    !*source & destination,
                    *source & !destination,
                    *source & destination,
                ];
                *source = (0..)
                    .zip(cases)
                    .filter(|&(case, _)| bit(table, case))
                    .map(|(_, bits)| bits)
                    .sum();
            }
            colour = self.load(&new);
        } else if let Some(equations) = &self.blend {
            let [source, second, destination, constant] =
                [colour, second, old, constant].map(|colour| self.operand(colour));
            let operands = Operands {
                source,
                second,
                destination,
                constant,
            };
            colour = from_fn(|channel| equations[channel / 3].apply(&operands, channel).to_bits());
        }
        self.store(
            from_fn(|channel| {
                if bit(self.write_mask, channel as u32) {
                    colour[channel]
                } else {
                    old[channel]
                }
            }),
            bytes,
        );
    }
}

pub struct Colour {
    targets: Vec<Target>,
    /// The first target is averaged into the second, with no shader.
    resolves: bool,
    constant: Texel,
}

impl Colour {
    pub fn new(machine: &Machine) -> Result<Colour> {
        let registers = &machine.registers;
        let mode = registers.get(cb_color_control::MODE);
        let resolves = mode == RESOLVE_GFX10 && !machine.is_gfx11();
        let used = |&index: &u32| match mode {
            NORMAL => registers.flag(cb_shader_mask::OUTPUT0_ENABLE.nth(index)),
            _ => resolves && index < 2,
        };
        let mut targets = Vec::new();
        for (export, index) in (0..TARGETS).filter(used).enumerate() {
            if resolves || registers.flag(cb_target_mask::TARGET0_ENABLE.nth(index)) {
                targets.extend(Target::new(machine, index, export)?);
            }
        }
        let constant = from_fn(|channel| registers.get(CB_BLEND_RED.after(channel as u32)));
        Ok(Colour {
            targets,
            resolves,
            constant,
        })
    }

    /// Whether any colour that the shader exports is used.
    pub fn shades(&self) -> bool {
        !self.resolves && !self.targets.is_empty()
    }

    /// Shrinks a scissor to the targets.
    pub fn confine(&self, scissor: [i32; 4]) -> [i32; 4] {
        let attachments = self.targets.iter().map(|target| &target.attachment);
        attachments.fold(scissor, |scissor, attachment| attachment.confine(scissor))
    }

    /// Writes what each lane of a wave exported.
    pub fn write(&self, machine: &mut Machine, pixels: &[Pixel], exports: &Exports) -> Result {
        if self.resolves {
            return pixels
                .iter()
                .try_for_each(|pixel| self.resolve(machine, pixel));
        }
        for target in &self.targets {
            let replaces = target.replaces();
            // Neighbours often have one colour, and converting it is most of the work.
            let (mut last, mut encoded) = (None, [0; 16]);
            for pixel in pixels.iter().filter(|pixel| pixel.mask != 0) {
                let exported = exports.packed(target.export, pixel.lane);
                if replaces && last.replace(exported) != Some(exported) {
                    target.store(exported.unpack(), &mut encoded);
                }
                for sample in samples(pixel.mask)
                    .take_while(|&sample| sample < target.attachment.samples as usize)
                {
                    let bytes = target.attachment.bytes(machine, pixel, sample as u32)?;
                    match bytes.len() {
                        // The usual size, with no call.
                        4 if replaces => bytes.copy_from_slice(&encoded[..4]),
                        size if replaces => bytes.copy_from_slice(&encoded[..size]),
                        _ => target.combine(
                            bytes,
                            exported.unpack(),
                            exports.packed(1, pixel.lane).unpack(),
                            self.constant,
                        ),
                    }
                }
            }
        }
        Ok(())
    }

    pub fn resolve(&self, machine: &mut Machine, pixel: &Pixel) -> Result {
        let ([source, destination], true) = (&self.targets[..], self.resolves && pixel.mask != 0)
        else {
            return Ok(());
        };
        let mut sum = [0.0; 4];
        for sample in 0..source.attachment.samples {
            let colour = source.load(source.attachment.bytes(machine, pixel, sample)?);
            sum = from_fn(|channel| sum[channel] + f32::from_bits(colour[channel]));
        }
        let mean = sum.map(|total: f32| (total / source.attachment.samples as f32).to_bits());
        destination.store(mean, destination.attachment.bytes(machine, pixel, 0)?);
        Ok(())
    }
}
