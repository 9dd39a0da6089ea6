//! What goes into the compiler, and what comes out.

use raddle_isa::Chip;

use crate::Timings;
use crate::abi::{HardwareStage, Interface, PipelineState, Stage};
use crate::link::Linked;

/// One stage of a pipeline, as the program gave it.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Source<'a> {
    pub stage: Stage,
    pub spirv: &'a [u32],
    pub entry_point: &'a str,
    /// Each `SpecId` and its value, zero-extended.
    pub specialisation: &'a [(u32, u64)],
    pub required_wave_size: Option<u8>,
    pub allows_varying_wave_size: bool,
    pub requires_full_waves: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub chip: Chip,
    pub options: Options,
}

/// Only `skip` and `most_vgprs` change the code.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Options {
    /// Fills in [`Shader::listings`].
    pub listings: bool,
    /// Checks the IR after each pass, and the register assignment.
    pub verify: bool,
    /// Fills in the [`Timings`].
    pub timings: bool,
    pub skip: Skip,
    /// A register budget below the hardware's, to force spills in tests.
    pub most_vgprs: Option<u16>,
    /// For tests: an index past the end of a local array or a vector stores to this address,
    /// and undefined values are zero.
    pub index_trap: Option<u32>,
}

bitflags::bitflags! {
    /// The optional passes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Skip: u8 {
        const UNROLL = 1 << 0;
        const SCHEDULE = 1 << 1;
        const DUAL_ISSUE = 1 << 2;
        const CLAUSES = 1 << 3;
        const DELAY_HINTS = 1 << 4;
        /// Taking a shader's IR or code from an earlier pipeline of this process.
        const REUSE = 1 << 5;
    }
}

/// A pipeline's optimised and linked shaders, which do not yet depend on the driver's ABI.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub(crate) target: Target,
    pub(crate) state: PipelineState,
    pub(crate) stages: Vec<Linked>,
    pub(crate) interface: Interface,
    pub(crate) timings: Timings,
}

impl Prepared {
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    pub fn state(&self) -> &PipelineState {
        &self.state
    }
}

/// A pipeline's binaries.
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    /// In the order of [`crate::abi::Abi::shaders`].
    pub shaders: Vec<Shader>,
    /// Of both halves of the compile.
    pub timings: Timings,
}

/// One hardware shader.
#[derive(Clone, Debug, Default)]
pub struct Shader {
    /// Several, where the hardware merges stages.
    pub stages: Vec<Stage>,
    pub hardware: HardwareStage,
    pub wave_size: u8,
    /// The instructions, padding for the prefetcher, then constant data.
    pub code: Vec<u32>,
    /// The length of the instructions alone.
    pub executable_bytes: u32,
    pub instructions: u32,
    /// The highest register used plus one, before rounding to the allocation granule.
    pub vgprs: u16,
    pub sgprs: u16,
    pub spilled_vgprs: u32,
    pub spilled_sgprs: u32,
    /// Per lane.
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    /// A mesh shader keeps outputs in the driver's ring, as they do not fit in LDS.
    pub uses_mesh_ring: bool,
    /// RSRC1's `FLOAT_MODE`.
    pub float_mode: u8,
    pub waves_per_simd: u8,
    pub listings: Option<Listings>,
}

impl Shader {
    /// The name of the shader that follows a geometry shader without NGG.
    pub const COPY_NAME: &str = "geometry-copy";

    /// The name used in dumps, such as `vertex+geometry`.
    pub fn name(&self) -> String {
        if self.hardware == HardwareStage::Copy {
            return Self::COPY_NAME.to_owned();
        }
        let names: Vec<_> = self.stages.iter().map(|stage| stage.name()).collect();
        names.join("+")
    }

    /// Roughly the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        let texts = self.listings.iter();
        let texts = texts.flat_map(|all| [&all.ir, &all.mir, &all.assembly]);
        size_of_val(&*self.code) + texts.map(String::len).sum::<usize>()
    }
}

/// A shader as text, at three points of its compile.
#[derive(Clone, Debug, Default)]
pub struct Listings {
    /// Optimised and lowered.
    pub ir: String,
    /// Before register allocation.
    pub mir: String,
    /// `llvm-mc` assembles it to exactly [`Shader::code`].
    pub assembly: String,
}
