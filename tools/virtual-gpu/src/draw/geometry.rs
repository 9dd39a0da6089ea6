//! The NGG stage: gathers primitives into subgroups, launches the merged vertex and geometry
//! shader on each, and holds it to its protocol.

use raddle_emulator::{Export, Wave};

use super::GARBAGE;
use super::assembly::RECTANGLE_LIST;
use super::setup::{Kind, Primitive, Setup, Vertex};
use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, Statistic};
use crate::registers::*;
use crate::survey::Survey;

/// The four input VGPRs of a vertex or evaluation shader.
pub type VertexInputs = [u32; 4];

const FIRST_VERTEX_VGPR: usize = 5;
const GS_ALLOC_REQ: u16 = 9;
const POSITION_TARGET: u8 = 12;
const PRIMITIVE_TARGET: u8 = 20;
const PARAMETER_TARGET: u8 = 32;
/// In an exported primitive: discard it.
const NULL_PRIMITIVE: u32 = 31;

/// Where a subgroup's attributes go in the ring. Not zero, so that ignoring it shows.
const RING_OFFSET_UNITS: u32 = 3;
const RING_UNIT_BYTES: u64 = 512;
/// The ring holds each attribute of this many threads together.
const RING_INTERLEAVE: usize = 32;
const ATTRIBUTE_BYTES: usize = 16;

/// One invocation of the geometry shader, or one primitive where there is none.
#[derive(Clone, Copy, Default)]
struct Invocation {
    /// The threads of its vertices.
    corners: [u32; 6],
    id: u32,
    instance: u32,
}

pub struct Geometry {
    program: Program,
    kind: Kind,
    most_vertices: usize,
    most_invocations: usize,
    instances: u32,
    vertices: Vec<VertexInputs>,
    invocations: Vec<Invocation>,
    setup: Setup,
}

/// How many attributes each thread has room for.
fn attribute_count(registers: &Registers) -> usize {
    if registers.flag(spi_vs_out_config::NO_PC_EXPORT) {
        return 0;
    }
    let per_vertex = registers.get(spi_vs_out_config::VS_EXPORT_COUNT) + 1;
    (per_vertex + registers.get(spi_vs_out_config::PRIM_EXPORT_COUNT)) as usize
}

fn ring_address(registers: &Registers) -> u64 {
    (u64::from(registers.get(SPI_ATTRIBUTE_RING_BASE)) << 16)
        + u64::from(RING_OFFSET_UNITS) * RING_UNIT_BYTES
}

/// The lanes of an export with their threads' numbers in the subgroup.
fn threads(export: &Export, first: usize, lanes: usize) -> impl Iterator<Item = (usize, usize)> {
    let active = (0..lanes).filter(|lane| export.exec >> lane & 1 != 0);
    active.map(move |lane| (lane, first + lane))
}

fn channels(export: &Export, lane: usize) -> [u32; 4] {
    std::array::from_fn(|channel| {
        let defined = export.enabled >> channel & 1 != 0 && export.poison[channel] >> lane & 1 == 0;
        if defined {
            export.values[channel][lane]
        } else {
            GARBAGE
        }
    })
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
        Ok(Geometry {
            program,
            kind,
            most_vertices: registers.get(vertices) as usize,
            most_invocations: if one_by_one {
                1
            } else {
                (registers.get(primitives) * instances) as usize
            },
            instances,
            vertices: Vec::new(),
            invocations: Vec::new(),
            setup: Setup::new(machine)?,
        })
    }

    pub fn push(&mut self, machine: &mut Machine, corners: &[VertexInputs], id: u32) -> Result {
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
            return Ok(());
        }
        let registers = &machine.registers;
        let amplifies = registers.flag(vgt_shader_stages_en::GS_EN);
        let threads = self
            .vertices
            .len()
            .max(self.amplified(registers).unwrap_or(self.invocations.len()));
        let attribute_count = attribute_count(registers);
        let mut attributes = vec![[GARBAGE; 4]; threads * attribute_count];
        let shaded = match registers.flag(vgt_shader_stages_en::HS_EN) {
            true => Statistic::EvaluationInvocations,
            false => Statistic::VertexInvocations,
        };
        machine.count(shaded, self.vertices.len());
        machine.count(
            Statistic::GeometryInvocations,
            usize::from(amplifies) * self.invocations.len(),
        );

        let count = threads.div_ceil(self.program.lanes());
        let mut waves: Vec<_> = (0..count)
            .map(|index| self.launch(machine, index, count))
            .collect();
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
        machine.run(&self.program, &mut waves)?;
        if uses_ring {
            for (index, attribute) in attributes.iter_mut().enumerate() {
                let (thread, slot) = (index / attribute_count, index % attribute_count);
                let row = thread / RING_INTERLEAVE * attribute_count + slot;
                let place = (row * RING_INTERLEAVE + thread % RING_INTERLEAVE) * ATTRIBUTE_BYTES;
                *attribute = machine.memory.read(ring + place as u64)?;
            }
        }

        let (vertex_count, primitive_count) = self.allocation(machine.registers, &waves)?;
        let mut outputs = Outputs {
            positions: vec![[None; 4]; vertex_count],
            primitives: vec![None; primitive_count],
            attributes,
            attribute_count,
        };
        for (index, wave) in waves.iter().enumerate() {
            outputs.collect(&self.program, wave, index * self.program.lanes())?;
        }
        machine.emulator.recycle(waves);
        self.vertices.clear();
        self.invocations.clear();
        self.assemble(machine, &outputs)
    }

    /// The most vertices that a geometry shader can emit in this subgroup.
    fn amplified(&self, registers: &Registers) -> Option<usize> {
        let factor = registers.get(ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR).max(1) as usize;
        registers
            .flag(vgt_shader_stages_en::GS_EN)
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
        wave.set_sgpr(2, (most[0] << 12 | most[1] << 22) as u32);
        wave.set_sgpr(
            3,
            (share(vertices) | share(invocations) << 8 | index << 24 | count << 28) as u32,
        );
        wave.set_sgpr(4, super::tessellation::OFFCHIP_OFFSET);
        wave.set_sgpr(5, machine.either(0, RING_OFFSET_UNITS));
        // The hardware does not set EXEC for merged stages.
        wave.set_exec(0);

        let passthrough = registers.flag(vgt_shader_stages_en::PRIMGEN_PASSTHRU_EN);
        let item_size = registers.get(vgt_esgs_ring_itemsize::ITEMSIZE).max(1);
        let primitive_vgprs = match registers.get(spi_shader_pgm_rsrc1_gs::GS_VGPR_COMP_CNT) {
            3 => FIRST_VERTEX_VGPR,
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
        for input in 0..=registers.get(spi_shader_pgm_rsrc2_gs::ES_VGPR_COMP_CNT) as usize {
            let value = |lane| {
                self.vertices
                    .get(first + lane)
                    .map_or(GARBAGE, |inputs: &VertexInputs| inputs[input])
            };
            program.set_vgpr(&mut wave, FIRST_VERTEX_VGPR + input, value);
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

    fn assemble(&mut self, machine: &mut Machine, outputs: &Outputs) -> Result {
        let registers = &machine.registers;
        let exported = (0..4)
            .filter(|&index| registers.flag(spi_shader_pos_format::POS0_EXPORT_FORMAT.nth(index)))
            .count();
        let amplifies = registers.flag(vgt_shader_stages_en::GS_EN);
        let mut vertices = Vec::with_capacity(outputs.positions.len());
        for (thread, positions) in outputs.positions.iter().enumerate() {
            if let Some(index) =
                (0..4).find(|&index| positions[index].is_some() != (index < exported))
            {
                let what = format!(
                    "vertex {thread} must export {exported} positions, and is wrong about number {index}"
                );
                return self.program.breach(what);
            }
            vertices.push(Vertex::new(
                registers,
                positions.iter().flatten(),
                outputs.attributes_of(thread),
            ));
        }
        // The driver's own draws are of rectangles, and stay where they are.
        if let Some(survey) = &mut machine.survey
            && matches!(self.kind, Kind::Triangle)
        {
            for (index, vertex) in vertices.iter_mut().enumerate() {
                survey
                    .positions
                    .extend(vertex.move_to(Survey::place(index)));
            }
        }
        for (thread, &packed) in outputs.primitives.iter().enumerate() {
            let Some(packed) = packed else {
                return self.program.breach(format!(
                    "primitive {thread} is allocated and never exported"
                ));
            };
            if bit(packed, NULL_PRIMITIVE) {
                continue;
            }
            let corner = |index: usize| {
                let low = 10 * index.min(self.kind.corners() - 1) as u32;
                vertices.get(bits(packed, low, low + 8) as usize)
            };
            let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(corner) else {
                return self.program.breach(format!(
                    "primitive {packed:#x} names a vertex that is not allocated"
                ));
            };
            machine.count(Statistic::GeometryPrimitives, amplifies.into());
            let primitive = Primitive {
                kind: self.kind,
                corners: [a, b, c],
                attributes: outputs.attributes_of(thread),
            };
            self.setup.push(machine, &primitive)?;
        }
        Ok(())
    }
}

/// What a subgroup exported, by thread.
struct Outputs {
    positions: Vec<[Option<[u32; 4]>; 4]>,
    primitives: Vec<Option<u32>>,
    attributes: Vec<[u32; 4]>,
    attribute_count: usize,
}

impl Outputs {
    fn attributes_of(&self, thread: usize) -> &[[u32; 4]] {
        let range = thread * self.attribute_count..(thread + 1) * self.attribute_count;
        self.attributes.get(range).unwrap_or_default()
    }

    fn collect(&mut self, program: &Program, wave: &Wave, first: usize) -> Result {
        let is_position =
            |export: &&Export| (POSITION_TARGET..PRIMITIVE_TARGET).contains(&export.target);
        if wave
            .exports
            .iter()
            .rfind(is_position)
            .is_some_and(|last| !last.done)
        {
            return program.breach("the last position export is not marked done");
        }
        for export in &wave.exports {
            for (lane, thread) in threads(export, first, program.lanes()) {
                let value = channels(export, lane);
                let stored = match export.target {
                    PRIMITIVE_TARGET if export.poison[0] >> lane & 1 != 0 || !export.done => {
                        return program.breach(format!(
                            "primitive {thread} is undefined, or not marked done"
                        ));
                    }
                    PRIMITIVE_TARGET => self
                        .primitives
                        .get_mut(thread)
                        .map(|place| *place = Some(value[0])),
                    POSITION_TARGET..PRIMITIVE_TARGET => (self.positions.get_mut(thread))
                        .and_then(|positions| {
                            positions.get_mut(usize::from(export.target - POSITION_TARGET))
                        })
                        .map(|place| *place = Some(value)),
                    PARAMETER_TARGET.. => Some(usize::from(export.target - PARAMETER_TARGET))
                        .filter(|&slot| slot < self.attribute_count)
                        .and_then(|slot| {
                            self.attributes
                                .get_mut(thread * self.attribute_count + slot)
                        })
                        .map(|place| *place = value),
                    _ => None,
                };
                if stored.is_none() {
                    return program.breach(format!(
                        "thread {thread} exports to target {}, which is not allocated",
                        export.target
                    ));
                }
            }
        }
        Ok(())
    }
}
