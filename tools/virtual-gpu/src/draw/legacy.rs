//! The vertex stage of chips without NGG, which GFX10 keeps for transform feedback. It runs a
//! vertex or evaluation shader, or one that copies what a geometry shader left in its ring.

use raddle_emulator::{Message, Wave};

use super::GARBAGE;
use super::geometry::VertexInputs;
use super::outputs::{Outputs, attribute_count};
use super::setup::{Kind, Setup};
use super::tessellation::OFFCHIP_OFFSET;
use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, Statistic, first_lanes};
use crate::registers::*;

const STREAMS: u32 = 4;
/// The dwords from one feedback buffer's registers to the next one's.
const BUFFER_STRIDE: u32 = 4;

/// A geometry shader's message, with bits for what it does.
const MSG_GS: u32 = 2;
const MSG_GS_DONE: u32 = 3;
const CUT: u32 = 4;
const EMIT: u32 = 5;
/// Legacy geometry shaders are always wave64.
const GEOMETRY_LANES: u32 = 64;
/// The ring holds each dword of this many threads together.
const RING_INTERLEAVE: u32 = 16;

/// Vertices are not shared, so each thread's place in a feedback buffer follows from its lane.
pub struct VertexStage {
    program: Program,
    kind: Kind,
    stream: u32,
    vertices: Vec<VertexInputs>,
}

/// The dwords that one geometry thread can emit to a stream.
fn thread_dwords(registers: &Registers, stream: u32) -> u32 {
    registers.get(VGT_GS_VERT_ITEMSIZE.after(stream)) * registers.get(VGT_GS_MAX_VERT_OUT)
}

/// The number by which a geometry wave's messages say whose they are.
pub fn wave_id(wave: usize) -> u32 {
    wave as u32 + 5
}

/// The hardware waits for each wave to say that it is done.
pub fn check_messages(program: &Program, waves: &[Wave]) -> Result {
    for (index, wave) in waves.iter().enumerate() {
        let is_done = |message: &Message| bits(message.id.into(), 0, 3) == MSG_GS_DONE;
        if wave.messages.iter().position(is_done).map(|done| done + 1) != Some(wave.messages.len())
        {
            return program.breach("its last message, and no other, must be GS_DONE");
        }
        if (wave.messages.iter()).any(|message| bits(message.m0, 0, 7) != wave_id(index)) {
            return program.breach("a message does not have the wave's id in M0");
        }
    }
    Ok(())
}

impl VertexStage {
    pub fn new(machine: &Machine, kind: Kind) -> VertexStage {
        let wave32 = machine.registers.flag(vgt_shader_stages_en::VS_W32_EN);
        VertexStage {
            program: machine.program(Stage::Vertex, wave32),
            kind,
            stream: 0,
            vertices: Vec::new(),
        }
    }

    /// Where a geometry wave's part of the ring starts, in bytes. Never zero, so that ignoring it shows.
    pub fn ring_offset(registers: &Registers, wave: usize) -> u32 {
        let dwords: u32 = (0..STREAMS)
            .map(|stream| thread_dwords(registers, stream))
            .sum();
        4 * dwords * GEOMETRY_LANES * (wave as u32 + 1)
    }

    pub fn push(
        &mut self,
        machine: &mut Machine,
        setup: &mut Setup,
        corners: &[VertexInputs],
        id: u32,
    ) -> Result {
        if self.vertices.len() + corners.len() > self.program.lanes() {
            self.flush(machine, setup)?;
        }
        let tessellated = machine.registers.flag(vgt_shader_stages_en::HS_EN);
        let inputs = |&corner @ [vertex, second, _, instance]: &VertexInputs| {
            if tessellated {
                corner
            } else {
                [vertex, second, id, instance]
            }
        };
        self.vertices.extend(corners.iter().map(inputs));
        Ok(())
    }

    /// Makes primitives of the strips that geometry waves emitted, and shades them.
    pub fn copy(&mut self, machine: &mut Machine, setup: &mut Setup, waves: &[Wave]) -> Result {
        let mut stream_start = 0;
        for stream in 0..STREAMS {
            self.stream = stream;
            let dwords = thread_dwords(machine.registers, stream);
            for (index, wave) in waves.iter().enumerate() {
                let start = VertexStage::ring_offset(machine.registers, index) / 4 + stream_start;
                for lane in 0..GEOMETRY_LANES {
                    let first = start
                        + lane / RING_INTERLEAVE * RING_INTERLEAVE * dwords
                        + lane % RING_INTERLEAVE;
                    self.copy_thread(machine, setup, wave, lane, first)?;
                }
            }
            self.flush(machine, setup)?;
            stream_start += dwords * GEOMETRY_LANES;
        }
        Ok(())
    }

    fn copy_thread(
        &mut self,
        machine: &mut Machine,
        setup: &mut Setup,
        wave: &Wave,
        lane: u32,
        mut place: u32,
    ) -> Result {
        let last_provokes = machine
            .registers
            .flag(pa_su_sc_mode_cntl::PROVOKING_VTX_LAST);
        let mut strip = Vec::new();
        for message in wave
            .messages
            .iter()
            .filter(|message| message.exec >> lane & 1 != 0)
        {
            let id = u32::from(message.id);
            if bits(id, 0, 3) != MSG_GS || bits(id, 8, 9) != self.stream {
                continue;
            }
            if bit(id, EMIT) {
                strip.push([place, 0, 0, 0]);
                place += RING_INTERLEAVE;
                if let Some(first) = strip.len().checked_sub(self.kind.corners()) {
                    let mut corners = strip[first..].to_vec();
                    // Every other triangle is turned over, about its provoking vertex.
                    if self.kind == Kind::Triangle && first % 2 == 1 {
                        corners.swap(1, if last_provokes { 0 } else { 2 });
                    }
                    self.push(machine, setup, &corners, 0)?;
                }
            }
            if bit(id, CUT) {
                strip.clear();
            }
        }
        Ok(())
    }

    pub fn flush(&mut self, machine: &mut Machine, setup: &mut Setup) -> Result {
        if self.vertices.is_empty() {
            return Ok(());
        }
        let (count, corners) = (self.vertices.len(), self.kind.corners());
        if !machine.registers.flag(vgt_shader_stages_en::GS_EN) {
            machine.count(Statistic::for_vertices(machine.registers), count);
        }
        let mut waves = [self.launch(machine)];
        machine.run(&self.program, &mut waves)?;
        self.vertices.clear();
        if self.stream == machine.registers.get(vgt_strmout_config::RAST_STREAM) {
            let attributes = vec![[GARBAGE; 4]; count * attribute_count(machine.registers)];
            let mut outputs = Outputs::new(machine.registers, count, 0, attributes);
            outputs.collect(&self.program, &waves)?;
            let packed = |first: u32| Some(first | (first + 1) << 10 | (first + 2) << 20);
            outputs.primitives = (0..count as u32).step_by(corners).map(packed).collect();
            outputs.assemble(machine, &self.program, self.kind, setup)?;
        }
        machine.emulator.recycle(waves);
        Ok(())
    }

    fn launch(&self, machine: &mut Machine) -> Wave {
        use spi_shader_pgm_rsrc2_vs::*;
        let offsets = machine.counters.feedback_bytes.map(|bytes| bytes / 4);
        let written = self.reserve_feedback(machine);
        let (mut wave, registers) = (machine.wave(&self.program), &machine.registers);
        let mut system = Vec::new();
        if registers.flag(SO_EN) {
            // The configuration, and the index of the first vertex from the offsets.
            system.extend([written << 16 | self.stream << 24, 0]);
        } else if registers.flag(OC_LDS_EN) {
            system.push(0);
        }
        let buffers = (0..)
            .zip(offsets)
            .filter(|&(buffer, _)| registers.flag(SO_BASE0_EN.nth(buffer)));
        system.extend(buffers.map(|(_, offset)| offset));
        system.extend(registers.flag(OC_LDS_EN).then_some(OFFCHIP_OFFSET));
        self.program.set_system_sgprs(&mut wave, system);
        for input in 0..=registers.get(spi_shader_pgm_rsrc1_vs::VGPR_COMP_CNT) as usize {
            wave.set_vgpr(input, |lane| {
                self.vertices
                    .get(lane)
                    .map_or(GARBAGE, |inputs| inputs[input])
            });
        }
        wave.set_exec(first_lanes(self.vertices.len()));
        wave
    }

    /// Takes room in the feedback buffers for as many whole primitives as fit in all of them.
    /// Returns the number of their vertices.
    fn reserve_feedback(&self, machine: &mut Machine) -> u32 {
        let (registers, counters) = (&machine.registers, &mut machine.counters);
        if !registers.flag(vgt_strmout_config::STREAMOUT_0_EN.nth(self.stream)) {
            return 0;
        }
        let enabled = registers.get(vgt_strmout_buffer_config::STREAM_0_BUFFER_EN.nth(self.stream));
        let buffers = (0..4).filter(|&buffer| bit(enabled, buffer));
        let bytes = |field: Field, buffer| 4 * registers.get(field.after(BUFFER_STRIDE * buffer));
        let corners = self.kind.corners() as u32;
        let needed = self.vertices.len() as u32 / corners;
        let room = |buffer| {
            let free = bytes(VGT_STRMOUT_BUFFER_SIZE_0, buffer)
                .saturating_sub(counters.feedback_bytes[buffer as usize]);
            free / (corners * bytes(VGT_STRMOUT_VTX_STRIDE_0, buffer)).max(1)
        };
        let written = buffers.clone().map(room).min().unwrap_or(0).min(needed);
        for buffer in buffers {
            counters.feedback_bytes[buffer as usize] +=
                written * corners * bytes(VGT_STRMOUT_VTX_STRIDE_0, buffer);
        }
        let totals = &mut counters.feedback_primitives[self.stream as usize];
        *totals = [
            totals[0] + u64::from(needed),
            totals[1] + u64::from(written),
        ];
        written * corners
    }
}
