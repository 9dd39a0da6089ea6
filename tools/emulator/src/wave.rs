//! The state of one wave, and what it hands to the fixed-function hardware.

use raddle_isa::{Register, WaveSize};

use crate::float::Mode;
use crate::memory::Tracked;
use crate::registers::{Lanes, Registers};
use crate::waits::Outstanding;

/// What the program registers (`PGM_LO`, `RSRC1`, `RSRC2`, `TMPRING_SIZE`) declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shader {
    pub address: u64,
    /// 32 or 64.
    pub wave_size: u32,
    /// Allocated vector registers: a count, not the encoded granules.
    pub vgprs: u32,
    /// GFX10 wave64: registers after those, whose two halves are the same (`RSRC3` counts eights).
    pub shared_vgprs: u32,
    /// Before GFX10: allocated scalar registers, of which the last are VCC and the scratch address.
    pub sgprs: Option<u32>,
    /// `RSRC1.FLOAT_MODE`.
    pub float_mode: u8,
    /// LDS for the whole workgroup.
    pub lds_bytes: u32,
    /// Scratch for each lane. It is private to the wave, so the ring is never touched.
    pub scratch_bytes: u32,
    /// Before GFX10: where the driver put the ring, which the shader must address correctly.
    pub scratch_ring: u64,
    /// `TA_BC_BASE_ADDR`, in bytes: the table of custom border colours.
    pub border_colors: u64,
    /// Whether buffer stores may be of undefined values. Hull shaders write their off-chip ring
    /// in whole groups of lanes, used or not.
    pub stores_padding: bool,
}

impl Shader {
    /// Where each wave is told that its part of the scratch ring is. Not zero, so that ignoring it
    /// shows.
    pub const SCRATCH_OFFSET: u32 = 0x400;

    pub(crate) fn scratch_address(&self) -> u64 {
        self.scratch_ring + u64::from(Self::SCRATCH_OFFSET)
    }

    pub(crate) fn wave(&self) -> WaveSize {
        WaveSize::from_lanes(self.wave_size).unwrap_or(WaveSize::Wave64)
    }
}

/// What a fragment wave interpolates.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// How many attributes each primitive has in `values`.
    pub attributes: usize,
    /// At `primitive * attributes + attribute`, for each channel, the bits of `[P0, P10, P20]`:
    /// vertex 0 and the differences to vertices 1 and 2, as the hardware leaves them in LDS.
    pub values: Vec<[[u32; 3]; 4]>,
    /// The primitive that each group of four lanes belongs to.
    pub primitive_of_quad: [u8; 16],
}

impl Parameters {
    /// `[P0, P10, P20]`, unless the primitive has no such attribute.
    pub(crate) fn get(&self, quad: usize, attribute: u8, channel: u8) -> Option<[u32; 3]> {
        let first = usize::from(self.primitive_of_quad[quad]) * self.attributes;
        let channels = self
            .values
            .get(first..first + self.attributes)?
            .get(usize::from(attribute))?;
        Some(channels[usize::from(channel)])
    }
}

/// One `exp` instruction.
#[derive(Clone, Debug)]
pub struct Export {
    /// 0-7 colour, 8 depth, 9 null, 12-16 position, 20 primitive, 21-22 dual source, 32-63 parameter.
    pub target: u8,
    /// The instruction's `EN` field.
    pub enabled: u8,
    /// GFX10's `COMPR`: `values[0]` and `values[1]` hold two 16-bit channels each.
    pub compressed: bool,
    pub done: bool,
    /// GFX10's `VM`: `exec` says which pixels survive.
    pub valid_mask: bool,
    /// From GFX11, a mesh shader says which wave's worth of vertices or primitives it exports.
    pub row: Option<u32>,
    pub exec: u64,
    /// By channel, then lane.
    pub values: [Lanes; 4],
    /// For each channel, the lanes whose value is undefined.
    pub poison: [u64; 4],
}

/// One `s_sendmsg` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The immediate; `GS_ALLOC_REQ` is 9.
    pub id: u16,
    pub m0: u32,
    /// The lanes that a legacy geometry shader emits or cuts for.
    pub exec: u64,
}

/// What a fragment wave sees of the waves before it, for an ordered section before GFX11.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ordering {
    /// What the wave wrote to `POPS_PACKER`. Until then, it cannot read `exiting`.
    pub packer: Option<u32>,
    /// The wave that is next to leave its section. One leaves each time that this wave sleeps.
    pub exiting: u32,
}

impl Ordering {
    pub const WAVE_IDS: u32 = 1024;
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Status {
    #[default]
    Running,
    AtBarrier,
    Ended,
}

/// One wave. Registers that are not set hold poison.
#[derive(Default)]
pub struct Wave {
    pub parameters: Parameters,
    pub exports: Vec<Export>,
    pub messages: Vec<Message>,
    pub ordering: Ordering,
    pub(crate) shader: Shader,
    pub(crate) registers: Box<Registers>,
    /// Each lane's bytes in turn.
    pub(crate) scratch: Tracked,
    pub(crate) outstanding: Outstanding,
    pub(crate) mode: Mode,
    pub(crate) finite_only: bool,
    /// Before GFX11, a shader must set `FLAT_SCRATCH` itself.
    pub(crate) has_scratch_address: bool,
    pub(crate) status: Status,
    /// The next instruction: the address of its program, and its index there.
    pub(crate) entry: u64,
    pub(crate) index: usize,
    pub(crate) executed: u64,
    /// The time at launch.
    pub(crate) started: u64,
}

impl Wave {
    pub(crate) fn restart(&mut self, shader: &Shader, poisoned: bool) {
        self.parameters.attributes = 0;
        self.parameters.values.clear();
        self.parameters.primitive_of_quad = [0; 16];
        self.exports.clear();
        self.messages.clear();
        self.ordering = Ordering::default();
        self.shader = *shader;
        self.registers
            .reset(shader.wave(), shader.vgprs + shader.shared_vgprs, poisoned);
        self.scratch
            .reset((shader.scratch_bytes * shader.wave_size) as usize, poisoned);
        self.outstanding.clear();
        self.has_scratch_address = false;
        self.mode = Mode(shader.float_mode);
        self.status = Status::Running;
        (self.entry, self.index) = (shader.address, 0);
        self.executed = 0;
    }

    /// Lets so many earlier waves leave their ordered sections.
    pub(crate) fn pass_waves(&mut self, count: u32) {
        let Ordering { packer, exiting } = &mut self.ordering;
        if packer.is_some() {
            *exiting = (*exiting + count) % Ordering::WAVE_IDS;
            self.registers
                .set_scalar(Register::EXITING_WAVE, (*exiting).into(), 0);
        }
    }

    pub(crate) fn clock(&self) -> u64 {
        self.started + self.executed
    }

    pub fn set_sgpr(&mut self, index: usize, value: u32) {
        self.registers
            .set_scalar(Register::sgpr(index as u16, 1), value.into(), 0);
    }

    /// Sets every lane of a register to `value(lane)`.
    pub fn set_vgpr(&mut self, index: usize, mut value: impl FnMut(usize) -> u32) {
        for lane in 0..self.shader.wave().lanes() as usize {
            self.registers.vgprs[index][lane] = value(lane);
        }
        self.registers.vgpr_poison[index] = 0;
    }

    /// The default is all lanes.
    pub fn set_exec(&mut self, mask: u64) {
        self.registers
            .set_scalar(Register::exec(self.shader.wave()), mask, 0);
    }

    /// The address of the code that the wave last jumped to, or else started in.
    pub fn last_program(&self) -> u64 {
        self.entry
    }

    pub fn shader(&self) -> &Shader {
        &self.shader
    }
}
