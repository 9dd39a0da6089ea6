//! The geometry stage: gathers primitives into subgroups, launches the merged vertex and
//! geometry shader on each, and holds it to the NGG protocol.

use raddle_emulator::{Shader, Wave};

use super::GARBAGE;
use super::assembly::RECTANGLE_LIST;
use super::legacy::{self, VertexStage};
use super::outputs::{Outputs, attribute_count};
use super::setup::{Kind, Setup};
use super::unmerged;
use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, Statistic};
use crate::registers::*;

/// The four input VGPRs of a vertex or evaluation shader.
pub type VertexInputs = [u32; 4];

/// The VGPRs of the primitive come first: this many, or fewer on GFX12.
pub const PRIMITIVE_VGPRS: usize = 5;
const PRIMITIVE_VGPRS_GFX12: usize = 3;
const GS_ALLOC_REQ: u16 = 9;
/// Where a subgroup's attributes go in the ring. Not zero, so that ignoring it shows.
pub const RING_OFFSET_UNITS: u32 = 3;
const RING_UNIT_BYTES: u64 = 512;
/// The ring holds each attribute of this many threads together.
const RING_INTERLEAVE: usize = 32;
const ATTRIBUTE_BYTES: usize = 16;

/// One invocation of the geometry shader, or one primitive where there is none.
#[derive(Clone, Copy, Default)]
pub struct Invocation {
    /// The threads of its vertices.
    pub corners: [u32; 6],
    pub id: u32,
    pub instance: u32,
}

pub struct Geometry {
    program: Program,
    kind: Kind,
    most_vertices: usize,
    most_invocations: usize,
    instances: u32,
    /// Of each primitive that comes in.
    corners: usize,
    vertices: Vec<VertexInputs>,
    invocations: Vec<Invocation>,
    /// Where the pipeline is not NGG.
    legacy: Option<VertexStage>,
    setup: Setup,
}

fn ring_address(registers: &Registers) -> u64 {
    (u64::from(registers.get(SPI_ATTRIBUTE_RING_BASE)) << 16)
        + u64::from(RING_OFFSET_UNITS) * RING_UNIT_BYTES
}

impl Geometry {
    pub fn new(machine: &mut Machine) -> Result<Geometry> {
        let wave32 = machine.registers.flag(vgt_shader_stages_en::GS_W32_EN);
        let program = machine.program(Stage::Geometry, wave32);
        let registers = &machine.registers;
        let output = machine.either(
            vgt_gs_out_prim_type_gfx10::OUTPRIM_TYPE,
            vgt_gs_out_prim_type_gfx11::OUTPRIM_TYPE,
        );
        let kind = match registers.get(output) {
            _ if registers.get(vgt_primitive_type::PRIM_TYPE) == RECTANGLE_LIST => Kind::Rectangle,
            0 => Kind::Point,
            1 => Kind::Line,
            _ => Kind::Triangle,
        };
        let vertices = machine.either(
            vgt_gs_onchip_cntl::ES_VERTS_PER_SUBGRP,
            ge_cntl::VERTS_PER_SUBGRP,
        );
        let primitives = machine.either(
            vgt_gs_onchip_cntl::GS_PRIMS_PER_SUBGRP,
            ge_cntl::PRIMS_PER_SUBGRP,
        );
        let instanced = registers.flag(vgt_shader_stages_en::GS_EN)
            && registers.flag(vgt_gs_instance_cnt::ENABLE);
        let instances = if instanced {
            registers.get(vgt_gs_instance_cnt::CNT).max(1)
        } else {
            1
        };
        let one_by_one =
            instanced && registers.flag(vgt_gs_instance_cnt::EN_MAX_VERT_OUT_PER_GS_INSTANCE);
        // Unmerged stages have no subgroups. Two waves of each are gathered, so that offsets matter.
        let [vertices, primitives] = match machine.is_unmerged() {
            true => [
                2 * unmerged::LANES as u32,
                (2 * unmerged::LANES as u32 / instances).max(1),
            ],
            false => [vertices, primitives].map(|field| registers.get(field)),
        };
        Ok(Geometry {
            program,
            kind,
            most_vertices: vertices as usize,
            most_invocations: if one_by_one {
                1
            } else {
                (primitives * instances) as usize
            },
            instances,
            corners: 0,
            vertices: Vec::new(),
            invocations: Vec::new(),
            legacy: (!machine.is_gfx11() && !registers.flag(vgt_shader_stages_en::PRIMGEN_EN))
                .then(|| VertexStage::new(machine, kind)),
            setup: Setup::new(machine)?,
        })
    }

    pub fn push(&mut self, machine: &mut Machine, corners: &[VertexInputs], id: u32) -> Result {
        if let Some(legacy) = &mut self.legacy
            && !machine.registers.flag(vgt_shader_stages_en::GS_EN)
        {
            return legacy.push(machine, &mut self.setup, corners, id);
        }
        self.corners = corners.len();
        // A vertex that carries its primitive's id cannot be shared.
        let reuse = !machine
            .registers
            .flag(vgt_primitiveid_en::NGG_DISABLE_PROVOK_REUSE);
        for instance in 0..self.instances {
            let full = self.invocations.len() >= self.most_invocations
                || (instance == 0 && self.vertices.len() + corners.len() > self.most_vertices);
            if full {
                self.flush(machine)?;
            }
            let mut invocation = Invocation {
                id,
                instance,
                ..Invocation::default()
            };
            for (thread, corner) in invocation.corners.iter_mut().zip(corners) {
                let known = self
                    .vertices
                    .iter()
                    .rposition(|vertex| reuse && vertex == corner);
                *thread = known.unwrap_or(self.vertices.len()) as u32;
                self.vertices.extend(known.is_none().then_some(corner));
            }
            self.invocations.push(invocation);
        }
        Ok(())
    }

    pub fn finish(mut self, machine: &mut Machine) -> Result {
        self.flush(machine)?;
        self.setup.finish(machine)
    }

    /// Runs the subgroup gathered so far, and passes its primitives on.
    pub fn flush(&mut self, machine: &mut Machine) -> Result {
        if self.invocations.is_empty() {
            return self
                .legacy
                .as_mut()
                .map_or(Ok(()), |legacy| legacy.flush(machine, &mut self.setup));
        }
        let registers = &machine.registers;
        let amplifies = registers.flag(vgt_shader_stages_en::GS_EN);
        let threads = self
            .vertices
            .len()
            .max(self.amplified(registers).unwrap_or(self.invocations.len()));
        machine.count(
            Statistic::for_vertices(machine.registers),
            self.vertices.len(),
        );
        machine.count(
            Statistic::GeometryInvocations,
            usize::from(amplifies) * self.invocations.len(),
        );

        let count = threads.div_ceil(self.program.lanes());
        let mut waves = match machine.is_unmerged() {
            true => unmerged::launch_geometry(
                machine,
                &self.program,
                &self.vertices,
                &self.invocations,
            )?,
            false => (0..count)
                .map(|index| self.launch(machine, index, count))
                .collect(),
        };
        // Subgroups are numbered, so that their transform feedback can take turns.
        if machine.registers.flag(vgt_shader_stages_en::NGG_WAVE_ID_EN) {
            let next = machine.registers.get(ge_gs_ordered_id_base::BASE) + 1;
            machine.registers.put(ge_gs_ordered_id_base::BASE, next);
        }
        match &mut self.legacy {
            Some(legacy) => {
                machine.run(&self.program, &mut waves)?;
                legacy::check_messages(&self.program, &waves)?;
                legacy.copy(machine, &mut self.setup, &waves)?;
            }
            None => {
                let outputs = self.run(machine, &mut waves, threads)?;
                self.pass_on(machine, &outputs)?;
            }
        }
        machine.emulator.recycle(waves);
        self.vertices.clear();
        self.invocations.clear();
        Ok(())
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn pass_on(&mut self, machine: &mut Machine, outputs: &Outputs) -> Result {
        outputs.assemble(machine, &self.program, self.kind, &mut self.setup)
    }

    /// Runs an NGG subgroup that has room for so many vertices and primitives.
    pub fn run(
        &self,
        machine: &mut Machine,
        waves: &mut [Wave],
        threads: usize,
    ) -> Result<Outputs> {
        let attribute_count = attribute_count(machine.registers);
        let mut attributes = vec![[GARBAGE; 4]; threads * attribute_count];
        let ring = ring_address(machine.registers);
        let ring_bytes =
            threads.next_multiple_of(RING_INTERLEAVE) * attribute_count * ATTRIBUTE_BYTES;
        let uses_ring = machine.is_gfx11() && ring_bytes != 0;
        if uses_ring {
            machine
                .memory
                .bytes(ring, ring_bytes)?
                .as_chunks_mut()
                .0
                .fill(GARBAGE.to_le_bytes());
        }
        machine.run(&self.program, waves)?;
        if uses_ring {
            for (index, attribute) in attributes.iter_mut().enumerate() {
                let (thread, slot) = (index / attribute_count, index % attribute_count);
                let row = thread / RING_INTERLEAVE * attribute_count + slot;
                let place = (row * RING_INTERLEAVE + thread % RING_INTERLEAVE) * ATTRIBUTE_BYTES;
                *attribute = machine.memory.read(ring + place as u64)?;
            }
        }

        let (vertex_count, primitive_count) = self.allocation(machine.registers, waves)?;
        let mut outputs =
            Outputs::new(machine.registers, vertex_count, primitive_count, attributes);
        outputs.collect(&self.program, waves)?;
        Ok(outputs)
    }

    /// The most vertices that a geometry shader can emit in this subgroup.
    fn amplified(&self, registers: &Registers) -> Option<usize> {
        let factor = registers.get(ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR).max(1) as usize;
        (registers.flag(vgt_shader_stages_en::GS_EN) && self.legacy.is_none())
            .then_some(self.invocations.len() * factor)
    }

    fn launch(&self, machine: &mut Machine, index: usize, count: usize) -> Wave {
        let (program, first) = (&self.program, index * self.program.lanes());
        let mut wave = machine.wave(program);
        let registers = &machine.registers;
        let share = |total: usize| total.saturating_sub(first).min(program.lanes());
        let (vertices, invocations) = (self.vertices.len(), self.invocations.len());
        // The subgroup's counts are of what it can export, and the wave's of what it is given.
        let most = self
            .amplified(registers)
            .map_or([vertices, invocations], |most| [most; 2]);
        wave.set_sgpr(
            2,
            match self.legacy {
                Some(_) => VertexStage::ring_offset(registers, index),
                None => {
                    (most[0] << 12 | most[1] << 22) as u32
                        | registers.get(ge_gs_ordered_id_base::BASE)
                }
            },
        );
        let id = self.legacy.as_ref().map_or(0, |_| legacy::wave_id(index));
        wave.set_sgpr(
            3,
            (share(vertices) | share(invocations) << 8 | index << 24 | count << 28) as u32
                | id << 16,
        );
        wave.set_sgpr(4, super::tessellation::OFFCHIP_OFFSET);
        wave.set_sgpr(5, machine.either(Shader::SCRATCH_OFFSET, RING_OFFSET_UNITS));
        // The hardware does not set EXEC for merged stages.
        wave.set_exec(0);

        let passthrough = registers.flag(vgt_shader_stages_en::PRIMGEN_PASSTHRU_EN);
        let item_size = registers.get(vgt_esgs_ring_itemsize::ITEMSIZE).max(1);
        let primitive_vgprs = match registers.get(spi_shader_pgm_rsrc1_gs::GS_VGPR_COMP_CNT) {
            3 => PRIMITIVE_VGPRS,
            _ if self.legacy.is_some() && self.corners > 4 => PRIMITIVE_VGPRS,
            last => last as usize + 1,
        };
        for vgpr in 0..primitive_vgprs {
            program.set_vgpr(&mut wave, vgpr, |lane| {
                let Some(&Invocation {
                    corners,
                    id,
                    instance,
                }) = self.invocations.get(first + lane)
                else {
                    return GARBAGE;
                };
                let triple = |at: usize| corners[at] | corners[at + 1] << 9 | corners[at + 2] << 18;
                if registers.is_gfx12() {
                    return [triple(0) | instance << 27, id, triple(3)][vgpr.min(2)];
                }
                let pair = |at: usize| (corners[at] | corners[at + 1] << 16) * item_size;
                match vgpr {
                    0 if passthrough => corners[0] | corners[1] << 10 | corners[2] << 20,
                    0 | 1 => pair(2 * vgpr),
                    2 => id,
                    3 => instance,
                    _ => pair(4),
                }
            });
        }
        let first_vgpr = if registers.is_gfx12() {
            PRIMITIVE_VGPRS_GFX12
        } else {
            PRIMITIVE_VGPRS
        };
        for input in 0..=registers.get(spi_shader_pgm_rsrc2_gs::ES_VGPR_COMP_CNT) as usize {
            let value = |lane| {
                self.vertices
                    .get(first + lane)
                    .map_or(GARBAGE, |inputs: &VertexInputs| inputs[input])
            };
            program.set_vgpr(&mut wave, first_vgpr + input, value);
        }
        wave
    }

    /// How many vertices and primitives the shader said that it would export.
    fn allocation(&self, registers: &Registers, waves: &[Wave]) -> Result<(usize, usize)> {
        let requests = |wave: &Wave| -> Vec<u32> {
            let requests = wave
                .messages
                .iter()
                .filter(|message| message.id == GS_ALLOC_REQ);
            requests.map(|message| message.m0).collect()
        };
        if waves[1..].iter().any(|wave| !requests(wave).is_empty()) {
            return self
                .program
                .breach("a wave other than the first sends GS_ALLOC_REQ");
        }
        let most = registers.get(ge_max_output_per_subgroup::MAX_VERTS_PER_SUBGROUP);
        match (
            &requests(&waves[0])[..],
            registers.flag(vgt_shader_stages_en::PRIMGEN_PASSTHRU_NO_MSG),
        ) {
            ([], true) => Ok((self.vertices.len(), self.invocations.len())),
            (&[m0], false) if bits(m0, 0, 10) <= most.max(self.vertices.len() as u32) => {
                Ok((bits(m0, 0, 10) as usize, bits(m0, 12, 22) as usize))
            }
            (&[m0], false) => self.program.breach(format!(
                "GS_ALLOC_REQ {m0:#x} asks for over {most} vertices"
            )),
            (requests, _) => self
                .program
                .breach(format!("it sends GS_ALLOC_REQ {} times", requests.len())),
        }
    }
}
