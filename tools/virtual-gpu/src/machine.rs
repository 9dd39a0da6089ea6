//! The state of the chip, and what all shader stages share: reading a program from its
//! registers, and running its waves.

use std::collections::HashSet;

use raddle_emulator::{Emulator, Generation, Memory, Peculiarities, Shader, Wave};

use crate::fault::{Fault, Result};
use crate::memory::AddressSpace;
use crate::registers::*;
use crate::stage::ProgramRegisters;
pub use crate::stage::Stage;
use crate::survey::Survey;

/// What the DRM shim says of the chip.
#[derive(Clone, Copy)]
pub struct Chip {
    pub generation: Generation,
    pub peculiarities: Peculiarities,
    /// In a merged wave with no hull shader threads, the vertex inputs start at the first VGPR.
    pub shifts_vertex_inputs: bool,
    /// A wide fragment's depth is taken a sixteenth of its width early.
    pub takes_depth_early: bool,
    /// A bit for each render back end.
    pub back_ends: u32,
    pub clock_kilohertz: u32,
}

/// The pipeline statistics, in the order that the hardware writes them.
#[derive(Clone, Copy)]
pub enum Statistic {
    FragmentInvocations,
    ClippedPrimitives,
    ClipperInvocations,
    VertexInvocations,
    GeometryInvocations,
    GeometryPrimitives,
    AssembledPrimitives,
    AssembledVertices,
    HullPatches,
    EvaluationInvocations,
    ComputeInvocations,
}

impl Statistic {
    /// What the shader ahead of the geometry stage counts as.
    pub fn for_vertices(registers: &Registers) -> Statistic {
        match registers.flag(vgt_shader_stages_en::HS_EN) {
            true => Statistic::EvaluationInvocations,
            false => Statistic::VertexInvocations,
        }
    }
}

pub struct Machine<'a> {
    pub chip: Chip,
    pub registers: &'a mut Registers,
    pub memory: &'a mut AddressSpace,
    pub emulator: &'a mut Emulator,
    pub counters: &'a mut Counters,
    pub survey: Option<&'a mut Survey>,
    /// The shaders that this submission has reported launching, if it is to report them.
    pub traced: Option<HashSet<u64>>,
}

#[derive(Default)]
pub struct Counters {
    pub samples_passed: u64,
    /// How full each legacy transform feedback buffer is.
    pub feedback_bytes: [u32; 4],
    /// For each stream, the primitives that wanted room and those that got it.
    pub feedback_primitives: [[u64; 2]; 4],
    pub statistics: [u64; Statistic::ComputeInvocations as usize + 1],
}

/// A stage's code, and the SGPRs that all its waves start with.
pub struct Program {
    pub stage: Stage,
    pub shader: Shader,
    /// Whether a wave is told where its scratch is, in an SGPR after all others.
    has_scratch_offset: bool,
    sgprs: Vec<(usize, u32)>,
}

impl Program {
    /// Sets the SGPRs that follow the user data of a stage that is not merged.
    pub fn set_system_sgprs(&self, wave: &mut Wave, values: impl IntoIterator<Item = u32>) {
        let first = self.sgprs.last().map_or(0, |(index, _)| index + 1);
        let scratch = self.has_scratch_offset.then_some(Shader::SCRATCH_OFFSET);
        for (sgpr, value) in (first..).zip(values.into_iter().chain(scratch)) {
            wave.set_sgpr(sgpr, value);
        }
    }

    pub fn lanes(&self) -> usize {
        self.shader.wave_size as usize
    }

    pub fn breach<T>(&self, what: impl Into<String>) -> Result<T> {
        Err(Fault::Protocol(
            self.stage,
            self.shader.address,
            what.into(),
        ))
    }

    /// Sets an input register, unless the shader has declared too few to hold it.
    pub fn set_vgpr(&self, wave: &mut Wave, index: usize, value: impl FnMut(usize) -> u32) {
        if index < self.shader.vgprs as usize {
            wave.set_vgpr(index, value);
        }
    }
}

/// A mask of the first `count` lanes.
pub fn first_lanes(count: usize) -> u64 {
    u64::MAX.checked_shr(64 - count.min(64) as u32).unwrap_or(0)
}

/// Merged stages have eight system SGPRs ahead of their user data.
const MERGED_SYSTEM_SGPRS: usize = 8;

impl Machine<'_> {
    pub fn is_gfx11(&self) -> bool {
        self.chip.generation >= Generation::Gfx11
    }

    /// Before GFX10.
    pub fn is_gcn(&self) -> bool {
        self.chip.generation < Generation::Gfx10
    }

    /// Whether the stages ahead of hull and geometry shaders run in waves of their own.
    pub fn is_unmerged(&self) -> bool {
        self.chip.generation < Generation::Gfx9
    }

    /// One of two things, by generation.
    pub fn either<T>(&self, gfx10: T, gfx11: T) -> T {
        if self.is_gfx11() { gfx11 } else { gfx10 }
    }

    /// GFX11's transform feedback counters are registers to the command processor, and live in GDS.
    fn feedback_counter(&mut self, address: u32) -> Option<&mut u64> {
        let index = address.checked_sub(self.registers.locate(GDS_STRMOUT_DWORDS_WRITTEN_0))? / 4;
        self.emulator.gds.registers[..4].get_mut(index as usize)
    }

    pub fn read_register(&mut self, address: u32) -> u32 {
        let counter = self
            .feedback_counter(address)
            .map(|counter| *counter as u32);
        counter.unwrap_or(self.registers.word(address))
    }

    pub fn write_register(&mut self, address: u32, value: u32) {
        match self.feedback_counter(address) {
            Some(counter) => *counter = value.into(),
            None => self.registers.set(address, value),
        }
    }

    pub fn count(&mut self, statistic: Statistic, amount: usize) {
        self.counters.statistics[statistic as usize] += amount as u64;
    }

    pub fn program(&self, stage: Stage, wave32: bool) -> Program {
        let generation = self.chip.generation;
        let ProgramRegisters {
            code,
            lds_size,
            user_data,
            ring_table,
        } = stage.registers(generation);
        let (scratch_size, border_colours) = match stage {
            Stage::Compute => (compute_tmpring_size::WAVESIZE, TA_CS_BC_BASE_ADDR),
            _ => (spi_tmpring_size::WAVESIZE, TA_BC_BASE_ADDR),
        };
        // The low fields of RSRC1 and RSRC2 are alike in all stages.
        let registers = &self.registers;
        let [rsrc1, rsrc2] = [4, 0].map(|back| registers.word(registers.locate(lds_size) - back));
        let (vgpr_granules, float_mode) = (bits(rsrc1, 0, 5) + 1, bits(rsrc1, 12, 19));
        let uses_scratch = bit(rsrc2, 0);
        let many_user_sgprs = match generation {
            _ if stage == Stage::Compute => false,
            Generation::Gfx7 | Generation::Gfx8 => false,
            Generation::Gfx9 => bit(rsrc2, 28),
            _ => bit(rsrc2, 27),
        };
        let user_sgprs = bits(rsrc2, 1, 5) + 32 * u32::from(many_user_sgprs);
        let sgpr_granule = if generation == Generation::Gfx7 {
            8
        } else {
            16
        };
        let sgprs = (8 * (bits(rsrc1, 6, 9) + 1)).next_multiple_of(sgpr_granule);

        let shared_granules = match stage {
            _ if self.is_gcn() => 0,
            Stage::Compute => registers.get(compute_pgm_rsrc3::SHARED_VGPR_CNT),
            _ => bits(rsrc2, 28, 31),
        };
        let (wave_size, vgpr_granule) = if wave32 { (32, 8) } else { (64, 4) };
        let lds_granule = if stage == Stage::Fragment {
            self.either(512, 1024)
        } else {
            512
        };
        let wave_scratch = registers.get(scratch_size) * self.either(1024, 256);
        let shader = Shader {
            address: registers.address(code[0], code[1]),
            wave_size,
            vgprs: vgpr_granules * vgpr_granule,
            shared_vgprs: self.either(8, 0) * u32::from(!wave32) * shared_granules,
            sgprs: self.is_gcn().then_some(sgprs),
            float_mode: float_mode as u8,
            lds_bytes: registers.get(lds_size) * lds_granule,
            scratch_bytes: u32::from(uses_scratch) * wave_scratch / wave_size,
            scratch_ring: 0,
            stores_padding: stage == Stage::Hull,
            border_colors: registers.address(border_colours, border_colours.after(1)),
        };
        let pointer = ring_table
            .into_iter()
            .flat_map(|low| [(0, low), (1, low.after(1))]);
        let first = ring_table.map_or(0, |_| MERGED_SYSTEM_SGPRS);
        let user = (first..).zip((0..user_sgprs).map(|index| user_data.after(index)));
        let sgprs = pointer
            .chain(user)
            .map(|(index, field)| (index, registers.get(field)));
        Program {
            stage,
            shader,
            has_scratch_offset: uses_scratch && !self.is_gfx11(),
            sgprs: sgprs.collect(),
        }
    }

    /// The first two SGPRs are the ring's address in a dispatch, and point to it in a draw.
    fn scratch_ring(&mut self, program: &Program) -> Option<u64> {
        let &[(_, low), (_, high)] = program.sgprs.first_chunk()?;
        let [low, high] = match program.stage {
            Stage::Compute => [low, high],
            _ => self.memory.read(join(low, high)).ok()?,
        };
        Some(join(low, bits(high, 0, 15)))
    }

    pub fn wave(&mut self, program: &Program) -> Wave {
        let mut shader = program.shader;
        if program.has_scratch_offset {
            shader.scratch_ring = self.scratch_ring(program).unwrap_or_default();
        }
        let mut wave = self.emulator.wave(&shader);
        for &(index, value) in &program.sgprs {
            wave.set_sgpr(index, value);
        }
        wave
    }

    /// Runs one workgroup.
    pub fn run(&mut self, program: &Program, waves: &mut [Wave]) -> Result {
        self.trace(program.stage, program.shader.address);
        let result = match program.stage {
            Stage::Hull if self.is_unmerged() => self.emulator.run_on_same_lds(waves, self.memory),
            _ => self.emulator.run(waves, self.memory),
        };
        // What was launched may have been a prolog.
        if let Some(wave) = waves.first() {
            self.trace(program.stage, wave.last_program());
        }
        result.map_err(|fault| Fault::Shader {
            stage: program.stage,
            fault: Box::new(fault),
        })
    }

    /// Prints a hash of the code, by which tests tell whose it is.
    fn trace(&mut self, stage: Stage, address: u64) {
        const S_CODE_END: [u8; 4] = 0xbf9f_0000_u32.to_le_bytes();
        let Some(traced) = &mut self.traced else {
            return;
        };
        if traced.insert(address) {
            let (words, _) = self.memory.mapping(address).unwrap_or_default().as_chunks();
            let code = words
                .split(|&word| word == S_CODE_END)
                .next()
                .unwrap_or_default();
            let hash = xxhash_rust::xxh3::xxh3_64(code.as_flattened());
            eprintln!("virtual GPU: launched {stage} {hash:016x}");
        }
    }
}
