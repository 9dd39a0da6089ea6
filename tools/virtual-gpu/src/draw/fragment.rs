//! The fragment stage: packs quads into waves, runs them, and tests and writes what survives.
//! Quads are retired in the order they came, so primitives keep theirs.

use raddle_emulator::{Parameters, Wave};

use super::colour::Colour;
use super::depth::DepthStencil;
use super::exports::{Exports, Outputs};
use super::interpolation::{self, Inputs, Quad};
use super::ordering::Turn;
use super::raster::{MOST_SAMPLES, SamplePattern, Shape, pixel_of, samples};
use super::rate::Rate;
use super::setup::{Facts, Primitive};
use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, Statistic};
use crate::registers::*;

/// A pixel's covered samples, and the lane that shades them.
pub struct Pixel {
    pub lane: usize,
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
    /// Whether the shader sees only the samples that passed them.
    late_coverage: bool,
    /// Whether each pixel must have its own invocations.
    stays_fine: bool,
    /// Shader invocations for each pixel.
    iterations: usize,
    pattern: SamplePattern,
    inputs: Inputs,
    depth: DepthStencil,
    colour: Colour,
    /// Those of the wave being gathered, and how many lanes it has so far.
    pixels: Vec<Pixel>,
    lanes: usize,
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
        let iterations = (pattern.count).min(1 << registers.get(db_eqaa::PS_ITER_SAMPLES));
        Ok(Fragments {
            program: runs.then_some(program),
            early: any(&[DEPTH_BEFORE_SHADER]) || !(decides || any(&[EXEC_ON_HIER_FAIL])),
            late_coverage: any(&[PRE_SHADER_DEPTH_COVERAGE_ENABLE]),
            stays_fine: iterations > 1 || any(&[MASK_EXPORT_ENABLE]),
            iterations,
            pattern,
            inputs: Inputs::new(machine),
            depth: DepthStencil::new(machine),
            colour,
            pixels: Vec::new(),
            lanes: 0,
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
        let scissor = self.colour.confine(self.depth.confine(facts.scissor));
        let mut quads: Vec<_> = shape.quads(scissor, &self.pattern).collect();
        let rate = facts.rate;
        if rate != Rate::FINE {
            quads.sort_by_key(|&(at, _)| rate.quad_of(at));
        }
        let (mut in_wave, mut pixels) = (false, Vec::new());
        for group in quads.chunk_by(|a, b| rate.quad_of(a.0) == rate.quad_of(b.0)) {
            let mut quad = Quad {
                shape,
                facts,
                top_left: rate.quad_of(group[0].0),
                coverage: [0; 4],
                sample: 0,
            };
            pixels.clear();
            for &(at, masks) in group {
                for (place, mask) in masks.into_iter().enumerate().filter(|&(_, mask)| mask != 0) {
                    let mut pixel = self.pixel(shape, facts, at, place, mask);
                    if self.early {
                        self.depth.test(machine, &mut pixel, None)?;
                    }
                    quad.coverage[pixel.lane] |= if self.late_coverage { pixel.mask } else { mask };
                    pixels.push(pixel);
                }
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
                self.add_quad(&Quad { sample, ..quad }, &pixels, share);
                if self.lanes == lanes {
                    self.flush(machine)?;
                    in_wave = false;
                }
            }
        }
        Ok(())
    }

    /// The rate that the hardware shades at, when it is asked for this one.
    pub fn allow(&self, rate: Rate) -> Rate {
        if self.stays_fine { Rate::FINE } else { rate }
    }

    /// Gives the next four lanes to a share of the samples of these pixels.
    fn add_quad(&mut self, quad: &Quad, pixels: &[Pixel], share: u8) {
        self.parameters.primitive_of_quad[self.lanes / 4] = self.primitives - 1;
        self.inputs.set(self.lanes, quad);
        let shaded = pixels.iter().filter(|pixel| pixel.mask & share != 0);
        self.pixels.extend(shaded.map(|pixel| Pixel {
            lane: self.lanes + pixel.lane,
            mask: pixel.mask & share,
            ..*pixel
        }));
        self.lanes += 4;
    }

    /// The lanes that are no helpers.
    fn live_lanes(&self) -> u64 {
        let lanes = self.pixels.iter().map(|pixel| 1 << pixel.lane);
        lanes.fold(0, |mask, lane| mask | lane)
    }

    fn pixel(&self, shape: &Shape, facts: &Facts, quad: [i32; 2], place: usize, mask: u8) -> Pixel {
        let at = pixel_of(quad, place);
        let mut depths = [0.0; MOST_SAMPLES];
        for sample in samples(mask).filter(|_| self.depth.has_depth()) {
            let offset = self.pattern.position(place, sample);
            depths[sample] =
                shape.values([0, 1].map(|axis| f64::from(at[axis]) + offset[axis]))[0] as f32;
        }
        let at = at.map(|x| x as u32);
        Pixel {
            lane: facts.rate.place_of(at),
            at,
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
        let invocations = self.live_lanes().count_ones() as usize;
        machine.count(Statistic::FragmentInvocations, invocations);
        for pixel in &mut self.pixels {
            let Some(outputs) = exports.outputs(pixel.lane, self.pattern.count) else {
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
        (self.lanes, self.provoking, self.primitives) = (0, 0, 0);
        Ok(())
    }

    fn launch(&self, machine: &mut Machine, program: &Program) -> Wave {
        let mut wave = machine.wave(program);
        let registers = &machine.registers;
        // From bit 16: which quads after the first start a new primitive. Last, whether all are whole.
        let of_quad = &self.parameters.primitive_of_quad[..self.lanes / 4];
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
        wave.set_exec(self.live_lanes());
        wave
    }
}
