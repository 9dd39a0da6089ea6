//! The fragment stage: packs quads into waves, runs them, and tests and writes what survives.
//! Quads are retired in the order they came, so primitives keep theirs.

use std::array::from_fn;

use raddle_emulator::{Parameters, Wave};

use super::colour::Colour;
use super::depth::DepthStencil;
use super::exports::{Exports, Outputs};
use super::interpolation::{self, Inputs, Quad};
use super::ordering::Turn;
use super::raster::{MOST_SAMPLES, SamplePattern, Shape, pixel_of, samples};
use super::setup::{Facts, Primitive};
use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, Statistic};
use crate::registers::*;

/// One lane's pixel. A helper lane has no samples.
pub struct Pixel {
    pub at: [u32; 2],
    pub layer: u32,
    pub front: bool,
    pub depth_range: [f32; 2],
    pub mask: u8,
    pub depths: [f32; MOST_SAMPLES],
}

pub struct Fragments {
    /// None if the shader can have no effect, in which case the hardware does not run it.
    program: Option<Program>,
    /// Whether depth and stencil are tested before the shader.
    early: bool,
    /// Shader invocations for each pixel.
    iterations: usize,
    pattern: SamplePattern,
    inputs: Inputs,
    depth: DepthStencil,
    colour: Colour,
    pixels: Vec<Pixel>,
    parameters: Parameters,
    /// The provoking corner of each primitive in the wave, two bits each.
    provoking: u32,
    primitives: u8,
    turn: Turn,
}

impl Fragments {
    pub fn new(machine: &mut Machine) -> Result<Fragments> {
        use db_shader_control::*;
        let wave32 = machine.registers.flag(spi_ps_in_control::PS_W32_EN);
        let program = machine.program(Stage::Fragment, wave32);
        let (registers, colour) = (&machine.registers, Colour::new(machine)?);
        let any = |fields: &[Field]| fields.iter().any(|&field| registers.flag(field));
        let decides = any(&[
            Z_EXPORT_ENABLE,
            STENCIL_TEST_VAL_EXPORT_ENABLE,
            KILL_ENABLE,
            MASK_EXPORT_ENABLE,
        ]) || Exports::alpha_to_mask(registers);
        let runs = decides || colour.shades() || any(&[EXEC_ON_NOOP, EXEC_ON_HIER_FAIL]);
        let pattern = SamplePattern::new(registers);
        Ok(Fragments {
            program: runs.then_some(program),
            early: any(&[DEPTH_BEFORE_SHADER]) || !(decides || any(&[EXEC_ON_HIER_FAIL])),
            iterations: pattern
                .count
                .min(1 << registers.get(db_eqaa::PS_ITER_SAMPLES)),
            pattern,
            inputs: Inputs::new(registers),
            depth: DepthStencil::new(machine),
            colour,
            pixels: Vec::new(),
            parameters: Parameters {
                attributes: interpolation::attribute_count(registers) as usize,
                ..Parameters::default()
            },
            provoking: 0,
            primitives: 0,
            turn: Turn::first(machine.is_gcn()),
        })
    }

    pub fn rasterise(
        &mut self,
        machine: &mut Machine,
        primitive: &Primitive,
        facts: &Facts,
        shape: &Shape,
    ) -> Result {
        let mut in_wave = false;
        let quads: Vec<_> = shape
            .quads(
                self.colour.confine(self.depth.confine(facts.scissor)),
                &self.pattern,
            )
            .collect();
        for (quad, mut coverage) in quads {
            let mut pixels: [Pixel; 4] =
                from_fn(|place| self.pixel(shape, facts, quad, place, coverage[place]));
            if self.early {
                for pixel in &mut pixels {
                    self.depth.test(machine, pixel, None)?;
                }
            }
            if (machine.registers).flag(db_shader_control::PRE_SHADER_DEPTH_COVERAGE_ENABLE) {
                coverage = pixels.each_ref().map(|pixel| pixel.mask);
            }
            let Some(lanes) = self.program.as_ref().map(Program::lanes) else {
                pixels
                    .iter()
                    .try_for_each(|pixel| self.colour.resolve(machine, pixel))?;
                continue;
            };
            for sample in 0..self.iterations {
                // An invocation shades every `iterations`th sample.
                let share = [0xff, 0x55, 0x11, 0x01][self.iterations.ilog2() as usize] << sample;
                if pixels.iter().all(|pixel| pixel.mask & share == 0) {
                    continue;
                }
                if !std::mem::replace(&mut in_wave, true) {
                    self.add_primitive(machine.registers, primitive, shape.sprite);
                }
                self.parameters.primitive_of_quad[self.pixels.len() / 4] = self.primitives - 1;
                let (pattern, top_left) = (&self.pattern, quad);
                self.inputs.set(
                    self.pixels.len(),
                    &Quad {
                        shape,
                        facts,
                        pattern,
                        top_left,
                        coverage,
                        sample,
                    },
                );
                self.pixels.extend(pixels.iter().map(|pixel| Pixel {
                    mask: pixel.mask & share,
                    ..*pixel
                }));
                if self.pixels.len() == lanes {
                    self.flush(machine)?;
                    in_wave = false;
                }
            }
        }
        Ok(())
    }

    fn pixel(&self, shape: &Shape, facts: &Facts, quad: [i32; 2], place: usize, mask: u8) -> Pixel {
        let at = pixel_of(quad, place);
        let mut depths = [0.0; MOST_SAMPLES];
        for sample in samples(mask).filter(|_| self.depth.has_depth()) {
            let offset = self.pattern.position(place, sample);
            depths[sample] =
                shape.values([0, 1].map(|axis| f64::from(at[axis]) + offset[axis]))[0] as f32;
        }
        Pixel {
            at: at.map(|x| x as u32),
            layer: facts.layer,
            front: facts.front,
            depth_range: facts.depth_range,
            mask,
            depths,
        }
    }

    fn add_primitive(&mut self, registers: &Registers, primitive: &Primitive, sprite: bool) {
        let attribute = |index| interpolation::attribute(registers, primitive, sprite, index);
        self.parameters
            .values
            .extend((0..self.parameters.attributes as u32).map(attribute));
        self.provoking |= (primitive.provoking(registers) as u32) << (2 * self.primitives);
        self.primitives += 1;
    }

    /// Runs the wave gathered so far.
    pub fn flush(&mut self, machine: &mut Machine) -> Result {
        let Some(program) = self.program.as_ref().filter(|_| !self.pixels.is_empty()) else {
            return Ok(());
        };
        let mut waves = [self.launch(machine, program)];
        std::mem::swap(&mut waves[0].parameters, &mut self.parameters);
        machine.run(program, &mut waves)?;
        std::mem::swap(&mut waves[0].parameters, &mut self.parameters);

        if let Some(violation) = self.turn.violation(&waves[0]) {
            return program.breach(violation);
        }
        self.turn.advance();

        let exports = Exports::new(machine, program, &waves[0].exports)?;
        for (lane, pixel) in self
            .pixels
            .iter_mut()
            .enumerate()
            .filter(|(_, pixel)| pixel.mask != 0)
        {
            machine.count(Statistic::FragmentInvocations, 1);
            let Some(outputs) = exports.outputs(lane, self.pattern.count) else {
                pixel.mask = 0;
                continue;
            };
            let Outputs {
                depth,
                stencil,
                mask,
            } = outputs;
            pixel.mask &= mask;
            if !self.early {
                pixel.depths = depth.map_or(pixel.depths, |depth| [depth; MOST_SAMPLES]);
                self.depth.test(machine, pixel, stencil)?;
            }
        }
        self.colour.write(machine, &self.pixels, &exports)?;
        machine.emulator.recycle(waves);
        self.pixels.clear();
        self.parameters.values.clear();
        (self.provoking, self.primitives) = (0, 0);
        Ok(())
    }

    fn launch(&self, machine: &mut Machine, program: &Program) -> Wave {
        let mut wave = machine.wave(program);
        let registers = &machine.registers;
        // From bit 16: which quads after the first start a new primitive. Last, whether all are whole.
        let of_quad = &self.parameters.primitive_of_quad[..self.pixels.len() / 4];
        let starts = of_quad
            .windows(2)
            .rfold(0, |mask, pair| mask << 1 | u32::from(pair[0] != pair[1]));
        let system = [
            Some(starts << 16 | u32::from(self.inputs.is_covered) << 31),
            registers
                .flag(spi_shader_pgm_rsrc2_ps::LOAD_COLLISION_WAVEID)
                .then(|| self.turn.begin(&mut wave)),
            registers
                .flag(spi_shader_pgm_rsrc1_ps::LOAD_PROVOKING_VTX)
                .then_some(self.provoking),
        ];
        program.set_system_sgprs(&mut wave, system.into_iter().flatten());
        for (vgpr, lanes) in self.inputs.vgprs() {
            program.set_vgpr(&mut wave, vgpr, |lane| lanes[lane]);
        }
        wave.set_exec(
            self.pixels
                .iter()
                .rfold(0, |mask, pixel| mask << 1 | u64::from(pixel.mask != 0)),
        );
        wave
    }
}
