//! The hull stage: launches the vertex and control shaders on groups of patches, and feeds
//! their tessellations to the next stage.

use raddle_emulator::{Generation, Shader, Wave};

use super::GARBAGE;
use super::geometry::{Geometry, VertexInputs};
use super::tessellator::Tessellator;
use super::unmerged;
use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, Statistic};
use crate::registers::*;

/// Where a group's outputs and factors go in their rings. Not zero, so that ignoring them shows.
pub const OFFCHIP_OFFSET: u32 = 0x8000;
pub const FACTOR_OFFSET: u32 = 0x100;
/// Before GFX9, this word must come ahead of a group's factors.
const CONTROL_WORD: u32 = 1 << 31;

/// GFX11's message that all of a group's factors are 0, or all 1, and are not in the ring.
const HS_TESSFACTOR: u16 = 2;
const FIRST_VERTEX_VGPR: usize = 2;

pub struct Tessellation {
    program: Program,
    tessellator: Tessellator,
    vertices: Vec<VertexInputs>,
    ids: Vec<u32>,
}

fn factor_ring(machine: &Machine) -> u64 {
    let registers = &machine.registers;
    match machine.chip.generation {
        Generation::Gfx7 | Generation::Gfx8 => u64::from(registers.get(VGT_TF_MEMORY_BASE)) << 8,
        Generation::Gfx9 => registers.address(VGT_TF_MEMORY_BASE, VGT_TF_MEMORY_BASE.after(1)),
        _ => registers.address(VGT_TF_MEMORY_BASE, VGT_TF_MEMORY_BASE_HI),
    }
}

impl Tessellation {
    pub fn new(machine: &mut Machine) -> Tessellation {
        let wave32 = machine.registers.flag(vgt_shader_stages_en::HS_W32_EN);
        Tessellation {
            program: machine.program(Stage::Hull, wave32),
            tessellator: Tessellator::new(machine.registers),
            vertices: Vec::new(),
            ids: Vec::new(),
        }
    }

    pub fn push(
        &mut self,
        machine: &mut Machine,
        geometry: &mut Geometry,
        corners: &[VertexInputs],
        id: u32,
    ) -> Result {
        self.vertices.extend(corners);
        self.ids.push(id);
        if self.ids.len() >= machine.registers.get(vgt_ls_hs_config::NUM_PATCHES) as usize {
            self.flush(machine, geometry)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, machine: &mut Machine, geometry: &mut Geometry) -> Result {
        if self.ids.is_empty() {
            return Ok(());
        }
        machine.count(Statistic::VertexInvocations, self.vertices.len());
        machine.count(Statistic::HullPatches, self.ids.len());
        let control_points = machine
            .registers
            .get(vgt_ls_hs_config::HS_NUM_OUTPUT_CP)
            .max(1) as usize;
        let ring = factor_ring(machine) + u64::from(FACTOR_OFFSET);
        let per_patch = self.tessellator.factor_count();
        let (header, total) = (
            usize::from(machine.is_unmerged()),
            self.ids.len() * per_patch,
        );
        let (words, _) = machine
            .memory
            .bytes(ring, 4 * (header + total))?
            .as_chunks_mut();
        words.fill(GARBAGE.to_le_bytes());

        let factors = match self.run(machine, control_points)? {
            Some(factor) => vec![factor; total],
            None => {
                let words = machine.memory.read_words(ring, header + total)?;
                if words[..header].iter().any(|&word| word != CONTROL_WORD) {
                    return self
                        .program
                        .breach("the factors do not follow their control word");
                }
                words[header..]
                    .iter()
                    .copied()
                    .map(f32::from_bits)
                    .collect()
            }
        };
        self.vertices.clear();
        for ((patch, id), factors) in (0..).zip(self.ids.drain(..)).zip(factors.chunks(per_patch)) {
            let points = self.tessellator.tessellate(factors);
            let corners: Vec<_> = points
                .iter()
                .map(|[u, v]| [u.to_bits(), v.to_bits(), patch, id])
                .collect();
            for primitive in corners.chunks(self.tessellator.corners()) {
                geometry.push(machine, primitive, id)?;
            }
        }
        // The next group writes the same part of the off-chip ring.
        geometry.flush(machine)
    }

    /// Runs the group. Returns the factor that it gave all its patches by message, if it did.
    fn run(&self, machine: &mut Machine, control_points: usize) -> Result<Option<f32>> {
        if machine.is_unmerged() {
            unmerged::run_hull(
                machine,
                &self.program,
                &self.vertices,
                &self.ids,
                control_points,
            )?;
            return Ok(None);
        }
        let threads = self.vertices.len().max(self.ids.len() * control_points);
        let count = threads.div_ceil(self.program.lanes());
        let mut waves: Vec<_> = (0..count)
            .map(|index| self.launch(machine, index, count, control_points))
            .collect();
        machine.run(&self.program, &mut waves)?;
        let mut messages = waves.iter().flat_map(|wave| &wave.messages);
        let message = messages.find(|message| message.id == HS_TESSFACTOR);
        let factor = message.map(|message| bits(message.m0, 0, 0) as f32);
        machine.emulator.recycle(waves);
        Ok(factor)
    }

    fn launch(
        &self,
        machine: &mut Machine,
        index: usize,
        count: usize,
        control_points: usize,
    ) -> Wave {
        let (program, first) = (&self.program, index * self.program.lanes());
        let mut wave = machine.wave(program);
        let share = |total: usize| total.saturating_sub(first).min(program.lanes());
        let shares = share(self.vertices.len()) | share(self.ids.len() * control_points) << 8;
        wave.set_sgpr(2, OFFCHIP_OFFSET);
        wave.set_sgpr(3, (shares | index << 24 | count << 28) as u32);
        wave.set_sgpr(4, FACTOR_OFFSET);
        wave.set_sgpr(5, machine.either(Shader::SCRATCH_OFFSET, index as u32));
        // The hardware does not set EXEC for merged stages.
        wave.set_exec(0);

        let patch = |lane| (first + lane) / control_points;
        wave.set_vgpr(0, |lane| {
            self.ids.get(patch(lane)).copied().unwrap_or(GARBAGE)
        });
        wave.set_vgpr(1, |lane| {
            (patch(lane) | ((first + lane) % control_points) << 8) as u32
        });
        let vertex = |lane, input: usize| {
            self.vertices
                .get(first + lane)
                .map_or(GARBAGE, |inputs: &VertexInputs| inputs[input])
        };
        let shifted =
            machine.chip.shifts_vertex_inputs && share(self.ids.len() * control_points) == 0;
        let first_vgpr = if shifted { 0 } else { FIRST_VERTEX_VGPR };
        for input in 0..=machine
            .registers
            .get(spi_shader_pgm_rsrc1_hs::LS_VGPR_COMP_CNT) as usize
        {
            program.set_vgpr(&mut wave, first_vgpr + input, |lane| match input {
                1 if !machine.is_gfx11() => (first + lane) as u32,
                2 if machine.is_gcn() => vertex(lane, 3),
                _ => vertex(lane, input),
            });
        }
        wave
    }
}
