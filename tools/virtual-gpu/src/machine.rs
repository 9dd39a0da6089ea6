//! The state of the chip, and what all shader stages share: reading a program from its
//! registers, and running its waves.

use std::collections::HashSet;
use std::fmt;

use raddle_emulator::{Emulator, Generation, Memory, Shader, Wave};

use crate::fault::{Fault, Result};
use crate::memory::AddressSpace;
use crate::registers::*;
use crate::survey::Survey;

/// What the DRM shim says of the chip.
#[derive(Clone, Copy)]
pub struct Chip {
    pub generation: Generation,
    /// A bit for each render back end.
    pub back_ends: u32,
    pub clock_kilohertz: u32,
}

/// The hardware's shader stages. Vertex and evaluation shaders run merged into the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute,
    Hull,
    Geometry,
    /// The last stage before the rasteriser, where that is not NGG.
    Vertex,
    Fragment,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Stage::Compute => "compute",
            Stage::Hull => "hull",
            Stage::Geometry | Stage::Vertex => "vertex",
            Stage::Fragment => "fragment",
        })
    }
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
    pub uses_scratch: bool,
    sgprs: Vec<(usize, u32)>,
}

impl Program {
    /// The first SGPR after the user data.
    pub fn next_sgpr(&self) -> usize {
        self.sgprs.last().map_or(0, |(index, _)| index + 1)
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
        let (code, lds_size, user_data, ring_table) = match stage {
            Stage::Vertex => (
                [SPI_SHADER_PGM_LO_VS, SPI_SHADER_PGM_HI_VS],
                spi_shader_pgm_rsrc2_vs::NO_LDS,
                SPI_SHADER_USER_DATA_VS_0,
                None,
            ),
            Stage::Compute => (
                [COMPUTE_PGM_LO, COMPUTE_PGM_HI],
                compute_pgm_rsrc2::LDS_SIZE,
                COMPUTE_USER_DATA_0,
                None,
            ),
            Stage::Fragment => (
                [SPI_SHADER_PGM_LO_PS, SPI_SHADER_PGM_HI_PS],
                spi_shader_pgm_rsrc2_ps::EXTRA_LDS_SIZE,
                SPI_SHADER_USER_DATA_PS_0,
                None,
            ),
            Stage::Hull => (
                [SPI_SHADER_PGM_LO_LS, SPI_SHADER_PGM_HI_LS],
                spi_shader_pgm_rsrc2_hs::LDS_SIZE,
                SPI_SHADER_USER_DATA_HS_0,
                Some(self.either(SPI_SHADER_USER_DATA_ADDR_LO_HS, SPI_SHADER_PGM_LO_HS)),
            ),
            Stage::Geometry => (
                [SPI_SHADER_PGM_LO_ES, SPI_SHADER_PGM_HI_ES],
                spi_shader_pgm_rsrc2_gs::LDS_SIZE,
                SPI_SHADER_USER_DATA_GS_0,
                Some(self.either(SPI_SHADER_USER_DATA_ADDR_LO_GS, SPI_SHADER_PGM_LO_GS)),
            ),
        };
        let (scratch_size, border_colours) = match stage {
            Stage::Compute => (compute_tmpring_size::WAVESIZE, TA_CS_BC_BASE_ADDR),
            _ => (spi_tmpring_size::WAVESIZE, TA_BC_BASE_ADDR),
        };
        // The low fields of RSRC1 and RSRC2 are alike in all stages.
        let registers = &self.registers;
        let [rsrc1, rsrc2] = [4, 0].map(|back| registers.word(registers.locate(lds_size) - back));
        let (vgpr_granules, float_mode) = (bits(rsrc1, 0, 5) + 1, bits(rsrc1, 12, 19));
        let uses_scratch = bit(rsrc2, 0);
        let user_sgprs =
            bits(rsrc2, 1, 5) + 32 * u32::from(stage != Stage::Compute && bit(rsrc2, 27));

        let shared_granules = match stage {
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
            float_mode: float_mode as u8,
            lds_bytes: registers.get(lds_size) * lds_granule,
            scratch_bytes: u32::from(uses_scratch) * wave_scratch / wave_size,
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
            uses_scratch,
            sgprs: sgprs.collect(),
        }
    }

    pub fn wave(&mut self, program: &Program) -> Wave {
        let mut wave = self.emulator.wave(&program.shader);
        for &(index, value) in &program.sgprs {
            wave.set_sgpr(index, value);
        }
        wave
    }

    /// Runs one workgroup.
    pub fn run(&mut self, program: &Program, waves: &mut [Wave]) -> Result {
        self.trace(program);
        let result = self.emulator.run(waves, self.memory);
        result.map_err(|fault| Fault::Shader {
            stage: program.stage,
            fault: Box::new(fault),
        })
    }

    /// Prints a hash of the code, by which tests tell whose it is.
    fn trace(&mut self, program: &Program) {
        const S_CODE_END: [u8; 4] = 0xbf9f_0000_u32.to_le_bytes();
        let Some(traced) = &mut self.traced else {
            return;
        };
        let address = program.shader.address;
        if traced.insert(address) {
            let (words, _) = self.memory.mapping(address).unwrap_or_default().as_chunks();
            let code = words
                .split(|&word| word == S_CODE_END)
                .next()
                .unwrap_or_default();
            let hash = xxhash_rust::xxh3::xxh3_64(code.as_flattened());
            eprintln!("virtual GPU: launched {} {hash:016x}", program.stage);
        }
    }
}
