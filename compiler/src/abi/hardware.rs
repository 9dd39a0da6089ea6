//! Where the driver puts what a shader needs, and what it expects back. Read from a carrier's
//! header or predicted by a model; differences between Mesa series are data here.

use bitflags::bitflags;

use super::{MAX_COLOR_TARGETS, MAX_STREAMS, Stage};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Abi {
    pub device: DeviceAbi,
    /// By set number.
    pub sets: Vec<SetAbi>,
    /// One for each hardware shader, in pipeline order, except that a copy shader is last.
    pub shaders: Vec<ShaderAbi>,
}

impl Abi {
    pub fn binding(&self, set: u32, binding: u32) -> Option<&BindingAbi> {
        let bindings = &self.sets.get(set as usize)?.bindings;
        let index = bindings.binary_search_by_key(&binding, |entry| entry.binding);
        Some(&bindings[index.ok()?])
    }
}

/// What holds for every pipeline of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceAbi {
    /// The upper half of every 32-bit pointer.
    pub address_high: u32,
    /// Multisampled images have an FMASK descriptor after their own.
    pub fmask: bool,
    /// Byte offsets into the ring table behind `s[0:1]`.
    pub attribute_ring_entry: u32,
    pub sample_positions_entry: u32,
    pub factor_ring_entry: u32,
    pub off_chip_ring_entry: u32,
    pub task_grid_ring_entry: u32,
    pub task_payload_ring_entry: u32,
    pub mesh_ring_entry: u32,
    /// The rings into and out of a geometry shader without NGG.
    pub geometry_input_ring: RingEntries,
    pub geometry_output_ring: RingEntries,
    /// Fields of [`UserData::TessellationLayout`]: the input control points less one, and the
    /// patches of a workgroup less the bias.
    pub layout_control_points: BitField,
    pub layout_patches: BitField,
    pub layout_patches_bias: u8,
    /// Where the counters of emulated queries start, in GDS or [`UserData::NggQueryBuffer`].
    pub query_counters: u32,
    /// Fields of [`UserData::FragmentState`].
    pub state_samples: BitField,
    pub state_line_mode: BitField,
    pub state_iteration_mask: BitField,
    /// 0 for points, 1 for lines and 2 for triangles.
    pub state_primitive: BitField,
    pub workarounds: Workarounds,
}

/// A ring that is written through a descriptor which interleaves the lanes, and read flat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RingEntries {
    pub writer: u32,
    pub reader: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BitField {
    pub shift: u8,
    pub bits: u8,
}

bitflags! {
    /// Fixes that the driver makes in shader code, for a chip or for an application.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Workarounds: u8 {
        /// Storage image loads must clear the descriptor's `WRITE_COMPRESS_ENABLE`.
        const IMAGE_LOAD_DCC = 1 << 0;
        /// Gathers must clear the sampler's `TRUNC_COORD`.
        const GATHER_TRUNCATION = 1 << 1;
        /// The shader, not the sampler, must round array layers to the nearest.
        const ROUND_ARRAY_LAYER = 1 << 2;
        /// Attribute ring stores must complete before the position is exported.
        const ATTRIBUTE_RING_WAIT = 1 << 3;
        /// Integer colours of fewer than 16 bits must be clamped to their attachment's range.
        const CLAMP_INTEGER_COLORS = 1 << 7;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SetAbi {
    /// Sorted by binding number.
    pub bindings: Vec<BindingAbi>,
    /// How many dynamic buffers the sets before this one have.
    pub dynamic_start: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BindingAbi {
    pub binding: u32,
    /// Bytes into the set; for a dynamic buffer, bytes into the set's dynamic descriptors.
    pub offset: u32,
    /// Bytes from one array element to the next.
    pub stride: u32,
    /// Bytes from the start of an element to its sampler.
    pub sampler_offset: u32,
    /// Bytes from one plane of a YCbCr image to the next. A third plane that would run into the
    /// sampler has only its first half, and shares the second plane's other half.
    pub plane_stride: u32,
    /// The descriptors of embedded samplers, which are in no memory.
    pub embedded_samplers: Vec<[u32; 4]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShaderAbi {
    /// The last of the stages that are merged into this shader.
    pub stage: Stage,
    pub hardware: HardwareStage,
    pub wave_size: u8,
    pub user_sgprs: UserSgprs,
    /// Each `Some` if the shader has such a part.
    pub compute: Option<ComputeAbi>,
    pub vertex: Option<VertexAbi>,
    pub primitive: Option<PrimitiveAbi>,
    pub fragment: Option<FragmentAbi>,
    /// A control shader's `num_tess_patches`, unless the number of control points is dynamic.
    pub patches: Option<u32>,
    pub rings: Option<RingAbi>,
}

/// Where a shader runs, which decides the registers that it starts with and where its outputs go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum HardwareStage {
    /// LS, before GFX9: a vertex shader that feeds a control shader through LDS.
    Local,
    /// HS, before GFX9: a control shader.
    Hull,
    /// Those two in one wave.
    MergedHull,
    /// ES, before GFX9: the stage that feeds a geometry shader through a ring.
    Export,
    /// GS, before GFX9: a geometry shader that emits to a ring.
    Geometry,
    /// Those two in one wave, with LDS between them.
    MergedGeometry,
    /// VS: the last stage before the rasteriser, without NGG.
    Vertex,
    /// VS again, which exports what a geometry shader left in its ring.
    Copy,
    /// NGG, with or without a geometry shader.
    Primitive,
    Pixel,
    #[default]
    Compute,
}

impl HardwareStage {
    /// Its system SGPRs come before the user SGPRs, and it must turn on its own lanes.
    pub fn is_merged(self) -> bool {
        matches!(
            self,
            Self::MergedHull | Self::MergedGeometry | Self::Primitive
        )
    }

    /// It exports vertices.
    pub fn feeds_rasteriser(self) -> bool {
        matches!(self, Self::Vertex | Self::Copy | Self::Primitive)
    }
}

/// The room that a geometry shader without NGG has in its rings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RingAbi {
    /// The most vertices that a merged workgroup reads.
    pub input_vertices: u32,
    /// The words of a vertex that is emitted to each stream (`VGT_GS_VERT_ITEMSIZE`).
    pub stream_words: [u8; MAX_STREAMS],
}

/// A value that the driver writes to user SGPRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UserData {
    Set(u8),
    /// A table of 32-bit set pointers, in place of all `Set`s.
    SetTable,
    PushConstants,
    /// The first of the dwords in [`UserSgprs::inline_push_mask`].
    InlinePushConstants,
    /// From Mesa 26. Before, see [`UserSgprs::dynamic_buffers_offset`].
    DynamicBuffers,
    /// A table that replaces [`SetAbi::dynamic_start`], for independent sets.
    DynamicStarts,
    /// The descriptors of the transform feedback buffers.
    FeedbackBuffers,
    /// GFX12 counts the bytes in those buffers in memory.
    FeedbackCounters,
    ViewIndex,
    /// Three SGPRs; before GFX10.3, two with their address.
    NumWorkgroups,
    /// Two SGPRs.
    PrologInputs,
    VertexBuffers,
    /// These three are consecutive, less any that is absent, and share a header entry.
    BaseVertex,
    DrawIndex,
    BaseInstance,
    /// Two SGPRs: a task shader's ring table, as `s[0:1]` is its scratch descriptor.
    TaskRings,
    /// How many entries of the task rings were filled before this dispatch or mesh grid.
    TaskRingEntry,
    TessellationLayout,
    NggState,
    NggLdsLayout,
    /// Which faces to cull, and whether to cull small triangles.
    CullingSettings,
    /// Four SGPRs: the viewport's scale in x and y, then its centre, in samples.
    CullingViewport,
    NggQueryBuffer,
    EpilogAddress,
    FragmentState,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct UserSgprs {
    /// Each value and its index among the user SGPRs, as in the header. Index 0 is `s0`, or `s8`
    /// in a merged or NGG shader.
    pub locations: Vec<(UserData, u8)>,
    /// RSRC2's `USER_SGPR`. Outside merged shaders it includes the ring table in `s[0:1]`.
    pub count: u8,
    pub inline_push_mask: u64,
    /// Without [`UserData::DynamicBuffers`]: bytes from the push constants to the dynamic buffers.
    pub dynamic_buffers_offset: u32,
}

impl UserSgprs {
    pub fn find(&self, data: UserData) -> Option<u8> {
        let entry = self.locations.iter().find(|entry| entry.0 == data);
        entry.map(|entry| entry.1)
    }
}

/// The system SGPRs that RSRC2 enables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ComputeAbi {
    pub workgroup_id: [bool; 3],
    pub workgroup_info: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VertexAbi {
    /// The shader fetches through a table with a descriptor for each bit of `descriptors`
    /// (`vb_desc_usage_mask`): attribute locations if `per_attribute`, else bindings.
    Fetch {
        descriptors: u32,
        per_attribute: bool,
    },
    /// A prolog has begun to load four VGPRs for each location up to the last one in use.
    Prolog,
}

/// What the shader before the rasteriser exports, and with NGG, how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PrimitiveAbi {
    /// `v0` holds the primitive as it is exported.
    pub passthrough: bool,
    /// `has_ngg_culling`: a vertex or evaluation shader is told at each draw what to cull.
    pub culls: bool,
    /// The shader must send `GS_ALLOC_REQ` itself.
    pub allocates: bool,
    /// The parameter that each varying is exported to (`vs_output_param_offset`). One at or past
    /// `parameter_count` is per primitive, as a vertex shader's implicit primitive id is.
    pub parameters: Vec<(Varying, u8)>,
    /// `param_exports`: how many are per vertex.
    pub parameter_count: u8,
    /// The second position export exists, whether or not the shader writes any of it.
    pub misc_vector: bool,
    /// `has_prim_query`: the shader counts its primitives while [`UserData::NggState`] says so.
    pub counts_primitives: bool,
    /// The lanes of a workgroup.
    pub workgroup_size: u32,
    /// With a geometry shader, the most vertices that a workgroup reads (`hw_max_esverts`, or all
    /// those of `max_gsprims` if that is less) and emits (`max_out_verts`).
    pub input_vertices: u32,
    pub output_vertices: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Varying {
    Location(u8),
    /// Clip distances and then cull distances, four in each of two slots.
    Distances(u8),
    PrimitiveId,
    Layer,
    ViewportIndex,
    PointCoord,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FragmentAbi {
    /// `SPI_PS_INPUT_ENA`: what is loaded.
    pub inputs_enabled: PixelInputs,
    /// `SPI_PS_INPUT_ADDR`: what takes up VGPRs.
    pub inputs_addressed: PixelInputs,
    /// The varyings in the order of `SPI_PS_INPUT_CNTL_n`.
    pub attributes: Vec<Varying>,
    pub colors: ColorAbi,
    /// The depth export also carries target 0's alpha, for alpha-to-coverage.
    pub alpha_in_depth_export: bool,
    /// RSRC1's `LOAD_PROVOKING_VTX`: an SGPR after the primitive mask has two bits for each quad.
    pub provoking_vertices: bool,
    /// Primitive ordered shading. Before GFX11, an SGPR before that one names overlapped waves.
    pub ordered: bool,
}

bitflags! {
    /// The bits of `SPI_PS_INPUT_ENA`, in VGPR order.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct PixelInputs: u32 {
        const PERSPECTIVE_SAMPLE = 1 << 0;
        const PERSPECTIVE_CENTER = 1 << 1;
        const PERSPECTIVE_CENTROID = 1 << 2;
        const PULL_MODEL = 1 << 3;
        const LINEAR_SAMPLE = 1 << 4;
        const LINEAR_CENTER = 1 << 5;
        const LINEAR_CENTROID = 1 << 6;
        const LINE_STIPPLE = 1 << 7;
        const POSITION_X = 1 << 8;
        const POSITION_Y = 1 << 9;
        const POSITION_Z = 1 << 10;
        const POSITION_W = 1 << 11;
        const FRONT_FACE = 1 << 12;
        const ANCILLARY = 1 << 13;
        const SAMPLE_COVERAGE = 1 << 14;
        const FIXED_POSITION = 1 << 15;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColorAbi {
    /// By location. Exports are numbered without the gaps that `Zero` leaves.
    Export([ExportFormat; MAX_COLOR_TARGETS]),
    /// The shader jumps to an epilog, which may export depth, stencil and sample mask too.
    Epilog { exports_depth: bool },
}

impl Default for ColorAbi {
    fn default() -> Self {
        Self::Export(Default::default())
    }
}

/// A field of `SPI_SHADER_COL_FORMAT`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ExportFormat {
    #[default]
    Zero = 0,
    R32 = 1,
    Gr32 = 2,
    Ar32 = 3,
    Float16 = 4,
    Unorm16 = 5,
    Snorm16 = 6,
    Uint16 = 7,
    Sint16 = 8,
    Abgr32 = 9,
}

impl ExportFormat {
    pub fn from_field(field: u32) -> Option<Self> {
        use ExportFormat::*;
        let all = [
            Zero, R32, Gr32, Ar32, Float16, Unorm16, Snorm16, Uint16, Sint16, Abgr32,
        ];
        all.get(field as usize).copied()
    }
}
