//! Operations in the hardware's terms, which lowering makes and selection reads.
//!
//! Descriptors are tuples of 32-bit words, and hold the same value in every active lane: lowering
//! has already put a loop around each non-uniform access. An optional argument that is left out is
//! [`super::Value::NONE`].

use super::{AtomicOp, Coherence, Effect};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HardwareOp {
    /// What a wave starts with in scalar registers, from `register` on.
    ScalarArgument { register: u8 },
    /// What a wave starts with in vector registers, from `register` on.
    VectorArgument { register: u8 },
    /// One of the `ttmp` registers, where GFX12 leaves a compute shader's ids.
    TrapRegister { register: u8 },
    /// As `VectorArgument`, but a vertex prolog's load into it may still be in flight.
    PrologArgument { register: u8 },
    /// `(uniform count)`: whether this lane's number is below the count's low seven bits.
    LaneBelow,

    /// `(descriptor, index, uniform offset)`: a tuple of up to four, and the residency code.
    IndexedLoad(IndexedAccess),
    /// `(descriptor, index, uniform offset, data)`.
    IndexedStore(IndexedAccess),
    /// `(descriptor, index, uniform offset, data)`, then `(expected)` for a compare-exchange.
    IndexedAtomic(IndexedAccess, AtomicOp),
    /// `(image, sampler, data, address words…)`, the words in the hardware's order, or
    /// pairs of 16-bit numbers in their place. The result has
    /// a component for each bit of `channels` (a gather has four), then the residency code. A
    /// compare-exchange's data is the tuple of the new and the expected contents.
    Image(ImageInstruction),

    /// `(i, j, primitive mask)`. The mask goes to `m0`.
    Interpolate { attribute: u8, component: u8 },
    /// `(primitive mask)`: an attribute's value at a vertex. A flat one is at vertex 0.
    LoadParameter {
        attribute: u8,
        component: u8,
        vertex: u8,
    },
    /// `(value)`, outside all control flow: a copy that stays intact in every lane of the quad
    /// until its last use, so that a sample or derivative in divergent code can read it.
    WholeQuad,

    /// Part of the protocol of a fragment shader's ordered section.
    Ordering(Ordering),

    /// `(x, y, z, w)`, each optional: those present are enabled. From GFX11 a mesh shader adds
    /// `(uniform row)`: which wave's worth of its vertices or primitives these are.
    Export(Export),
    /// `(first x, y, z, w, second x, y, z, w)`: the last export of a fragment shader with
    /// dual-source blending from GFX11, where neighbouring lanes must trade their colours.
    ExportDualSource,
    /// `(payload)`: `GS_ALLOC_REQ`. The payload goes to `m0`.
    AllocateExports,
    /// `(data)`: adds to a word of GDS, whose size in `m0` is 256 bytes.
    GdsAdd { offset: u8 },
    /// `(descriptor, optional offset, uniform base, word)`: a store to a ring whose descriptor
    /// interleaves the lanes' words. The offsets are within the lane's share, and the base is not.
    RingStore { offset: u16 },
    /// `(the wave's number)`: a message from a geometry shader without NGG.
    GeometryMessage(GeometryMessage),
    /// `(the workgroup's number)`, GFX11: waits until the workgroups before this one have passed
    /// their turn on, or passes it on.
    OrderedTurn { ends: bool },
    /// `(bytes)`, GFX11: changes how much a transform feedback buffer holds, and gives the old count.
    FeedbackCounter { buffer: u8, subtracts: bool },
    /// `(64-bit address, v0, v1, …)`, the values optional. It ends the shader, with `exec` set to
    /// the live lanes.
    JumpToEpilog,
}

impl HardwareOp {
    pub fn effect(&self) -> Effect {
        use HardwareOp::*;
        match self {
            ScalarArgument { .. } | VectorArgument { .. } | PrologArgument { .. } => Effect::Pure,
            TrapRegister { .. } | LaneBelow | Interpolate { .. } | LoadParameter { .. } => {
                Effect::Pure
            }
            WholeQuad => Effect::ReadsLanes,
            Ordering(_) => Effect::Writes,
            IndexedLoad(access) => access.coherence.load_effect(),
            Image(image) => image.effect(),
            IndexedStore(_) | IndexedAtomic(..) | GdsAdd { .. } => Effect::Writes,
            RingStore { .. } | GeometryMessage(_) => Effect::Writes,
            OrderedTurn { .. } | FeedbackCounter { .. } => Effect::Writes,
            Export(_) | ExportDualSource | AllocateExports | JumpToEpilog => Effect::Writes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GeometryMessage {
    Emit { stream: u8 },
    Cut { stream: u8 },
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    /// From GFX11: waits until the overlapped waves have made their last exports.
    AwaitExport,
    /// `(uniform word)`: writes `POPS_PACKER`, or on GFX9 the packers' bits of `MODE`.
    ChoosePacker,
    /// The id of the packer's next wave to leave its section.
    ExitingWave,
    /// Until a wave leaves its section.
    Sleep,
    /// Once, outside all control flow: completes this wave's accesses, and lets others in.
    Leave,
}

/// A buffer access by element index (`idxen`): vertices, texel buffers and the attribute ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IndexedAccess {
    pub format: BufferFormat,
    /// Bytes into the element. It fits the instruction's offset field.
    pub offset: u16,
    pub coherence: Coherence,
    pub sparse: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BufferFormat {
    /// Words as they are: `buffer_load_b32` and its kin.
    Raw,
    /// Converted as the descriptor says: `buffer_load_format_x`.
    Descriptor,
    /// Converted from this format, in the target's numbering: `tbuffer_load_format_x`.
    Typed(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageInstruction {
    pub action: ImageOpcode,
    /// The `dim` field: 1D, 2D, 3D, cube, 1D array, 2D array, 2D MSAA, 2D MSAA array.
    pub dimension: u8,
    /// The `dmask` field.
    pub channels: u8,
    pub variant: ImageVariant,
    pub coherence: Coherence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOpcode {
    Sample,
    Gather,
    GetLod,
    Load,
    /// One channel of four samples, from the one in the address on.
    LoadSamples,
    Store,
    Atomic(AtomicOp),
}

bitflags::bitflags! {
    /// The suffixes of an image opcode, and its `tfe` bit.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ImageVariant: u8 {
        /// `_c`.
        const COMPARE = 1 << 0;
        /// `_b`.
        const BIAS = 1 << 1;
        /// `_l`, or `_mip` of a load or store.
        const LEVEL = 1 << 2;
        /// `_lz`.
        const LEVEL_ZERO = 1 << 3;
        /// `_d`.
        const GRADIENTS = 1 << 4;
        /// `_cl`.
        const CLAMP = 1 << 5;
        /// `_o`.
        const OFFSET = 1 << 6;
        const SPARSE = 1 << 7;
    }
}

impl ImageInstruction {
    /// Whether the hardware reads the addresses of the other lanes of the quad.
    pub fn needs_derivatives(&self) -> bool {
        let explicit = ImageVariant::LEVEL | ImageVariant::LEVEL_ZERO | ImageVariant::GRADIENTS;
        match self.action {
            ImageOpcode::Sample | ImageOpcode::Gather => !self.variant.intersects(explicit),
            action => action == ImageOpcode::GetLod,
        }
    }

    fn effect(&self) -> Effect {
        match self.action {
            _ if self.needs_derivatives() => Effect::ReadsLanes,
            ImageOpcode::Store | ImageOpcode::Atomic(_) => Effect::Writes,
            _ => self.coherence.load_effect(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Export {
    /// The `target` field.
    pub target: u8,
    /// Before GFX11: `x` and `y` each hold two 16-bit channels, and each enables two bits.
    pub compressed: bool,
    /// `done`; in a fragment shader before GFX11, `vm` too.
    pub last: bool,
}

impl Export {
    pub const COLOR: u8 = 0;
    pub const DEPTH: u8 = 8;
    /// Before GFX11.
    pub const NULL: u8 = 9;
    pub const POSITION: u8 = 12;
    pub const PRIMITIVE: u8 = 20;
    pub const PARAMETER: u8 = 32;
}
