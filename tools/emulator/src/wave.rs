//! The state of one wave, and what it hands to the fixed-function hardware.

/// A value for each lane. A wave32 uses the first half.
pub(crate) type Lanes<T = u32> = [T; 64];

/// What the program registers (`PGM_LO`, `RSRC1`, `RSRC2`, `TMPRING_SIZE`) declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shader {
    pub address: u64,
    /// 32 or 64.
    pub wave_size: u32,
    /// Allocated vector registers: a count, not the encoded granules.
    pub vgprs: u32,
    /// `RSRC1.FLOAT_MODE`.
    pub float_mode: u8,
    /// LDS for the whole workgroup.
    pub lds_bytes: u32,
    /// Scratch for each lane. It is private to the wave, so the ring is never touched.
    pub scratch_bytes: u32,
    /// `TA_BC_BASE_ADDR`, in bytes: the table of custom border colours.
    pub border_colors: u64,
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
}

/// One wave. Registers that are not set hold poison.
#[derive(Default)]
pub struct Wave {
    pub parameters: Parameters,
    pub exports: Vec<Export>,
    pub messages: Vec<Message>,
    pub(crate) shader: Shader,
    pub(crate) sgprs: Vec<u32>,
    pub(crate) vgprs: Vec<Lanes>,
    pub(crate) exec: u64,
}

impl Wave {
    pub fn set_sgpr(&mut self, index: usize, value: u32) {
        self.sgprs[index] = value;
    }

    /// Sets every lane of a register to `value(lane)`.
    pub fn set_vgpr(&mut self, index: usize, value: impl FnMut(usize) -> u32) {
        self.vgprs[index] = std::array::from_fn(value);
    }

    /// The default is all lanes.
    pub fn set_exec(&mut self, mask: u64) {
        self.exec = mask;
    }

    pub fn shader(&self) -> &Shader {
        &self.shader
    }
}
