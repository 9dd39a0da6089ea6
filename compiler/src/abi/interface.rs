//! What linked shaders need of the driver. A carrier shader that does the same makes RADV fill in
//! a header that suits them.

use std::ops::Range;

use bitflags::bitflags;

use super::{
    DescriptorKind, MAX_COLOR_TARGETS, MAX_FEEDBACK_BUFFERS, MAX_STREAMS, MAX_VERTEX_ATTRIBUTES,
    ShaderAbi, Stage, Topology,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interface {
    /// In pipeline order.
    pub stages: Vec<StageInterface>,
}

impl Interface {
    pub fn stage(&self, stage: Stage) -> Option<&StageInterface> {
        self.stages.iter().find(|entry| entry.stage == stage)
    }

    /// The positions of a hardware shader's stages. In a merged one, a control or geometry shader
    /// runs in the same waves as the stage before it.
    pub fn range_of(&self, shader: &ShaderAbi) -> Range<usize> {
        let end = (self.stages).partition_point(|each| each.stage <= shader.stage);
        let takes_previous = shader.hardware.is_merged()
            && matches!(shader.stage, Stage::TessellationControl | Stage::Geometry);
        end.saturating_sub(1 + usize::from(takes_previous))..end
    }

    pub fn stages_of(&self, shader: &ShaderAbi) -> &[StageInterface] {
        &self.stages[self.range_of(shader)]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StageInterface {
    pub stage: Stage,
    /// Kept apart because it changes only the user SGPRs, which we are free to choose.
    pub resources: Resources,
    pub built_ins: BuiltIns,
    /// Varyings read and written, after linking has packed them, sorted.
    pub inputs: Vec<VaryingSlot>,
    pub outputs: Vec<VaryingSlot>,
    pub built_in_outputs: BuiltInOutputs,
    /// Array lengths: written before the rasteriser, read after it.
    pub clip_distances: u8,
    pub cull_distances: u8,
    /// Stores or atomics reach a buffer or an image.
    pub writes_memory: bool,
    /// The result can depend on the wave size.
    pub uses_subgroups: bool,
    /// The size that the application required, or that the API promised it.
    pub required_wave_size: Option<u8>,
    /// The components read of each vertex attribute location, as bits in XYZW order.
    pub attributes: [u8; MAX_VERTEX_ATTRIBUTES],
    pub fragment: FragmentInterface,
    /// Also of task and mesh shaders.
    pub compute: ComputeInterface,
    pub geometry: GeometryInterface,
    /// The same in both tessellation stages.
    pub tessellation: TessellationInterface,
    pub mesh: MeshInterface,
    pub feedback: FeedbackInterface,
}

/// What transform feedback captures of the last stage before the rasteriser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FeedbackInterface {
    pub buffers: [Option<FeedbackBuffer>; MAX_FEEDBACK_BUFFERS],
    /// For each stream, the words that are captured and are no output besides.
    pub private_words: [u8; MAX_STREAMS],
}

impl FeedbackInterface {
    pub fn is_active(&self) -> bool {
        self.buffers.iter().any(Option::is_some)
    }

    /// The buffers in use, with their numbers.
    pub fn used(&self) -> impl Iterator<Item = (usize, FeedbackBuffer)> + use<> {
        let numbered = self.buffers.into_iter().enumerate();
        numbered.filter_map(|(number, buffer)| Some((number, buffer?)))
    }

    pub fn of_stream(&self, stream: u8) -> impl Iterator<Item = (usize, FeedbackBuffer)> + use<> {
        self.used()
            .filter(move |(_, buffer)| buffer.stream == stream)
    }

    pub fn captures(&self, stream: u8) -> bool {
        self.of_stream(stream).next().is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FeedbackBuffer {
    pub stream: u8,
    /// Bytes from one vertex to the next.
    pub stride: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    /// Every binding in use, sorted.
    pub bindings: Vec<UsedBinding>,
    /// A bit for each set whose memory is read. Dynamic buffers do not live there.
    pub sets: u32,
    pub dynamic_buffers: bool,
    /// A bit for each of the first 64 push-constant dwords that is read at a constant offset.
    pub push_dwords: u64,
    /// Some push constant is read that `push_dwords` does not name.
    pub push_indexed: bool,
    /// The end of the last push constant that may be read.
    pub push_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UsedBinding {
    pub set: u32,
    pub binding: u32,
    /// From the layout, or as the shader uses it if the layout is not known.
    pub kind: DescriptorKind,
}

bitflags! {
    /// Values that the hardware or the driver gives to a shader.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct BuiltIns: u64 {
        const VIEW_INDEX = 1 << 0;
        const PRIMITIVE_ID = 1 << 1;
        const INVOCATION_ID = 1 << 2;

        const INSTANCE_INDEX = 1 << 4;
        /// Also set by `InstanceIndex` and by attributes of instance rate.
        const BASE_INSTANCE = 1 << 5;
        const DRAW_INDEX = 1 << 6;

        const WORKGROUP_ID_X = 1 << 8;
        const WORKGROUP_ID_Y = 1 << 9;
        const WORKGROUP_ID_Z = 1 << 10;
        const LOCAL_ID_X = 1 << 11;
        const LOCAL_ID_Y = 1 << 12;
        const LOCAL_ID_Z = 1 << 13;
        const NUM_WORKGROUPS = 1 << 14;
        /// The wave's number within its workgroup: RSRC2's `TG_SIZE_EN`.
        const SUBGROUP_ID = 1 << 15;

        const FRAG_COORD_X = 1 << 16;
        const FRAG_COORD_Y = 1 << 17;
        const FRAG_COORD_Z = 1 << 18;
        const FRAG_COORD_W = 1 << 19;
        const FRONT_FACING = 1 << 20;
        const SAMPLE_ID = 1 << 21;
        const SAMPLE_POSITION = 1 << 22;
        const SAMPLE_MASK = 1 << 23;
        const LAYER = 1 << 24;
        const VIEWPORT_INDEX = 1 << 25;
        const POINT_COORD = 1 << 26;
        const SHADING_RATE = 1 << 27;
        const FULLY_COVERED = 1 << 28;
        /// `InterpolateAtSample`, which reads the driver's table of sample positions.
        const SAMPLE_POSITION_TABLE = 1 << 29;
        /// The sample coverage, for smooth lines alone. RADV adds this to a carrier by itself.
        const LINE_COVERAGE = 1 << 30;
        /// `FragCoord.z` with coarse shading, which some chips must correct by the shading rate.
        const COARSE_DEPTH = 1 << 31;

        const PERSPECTIVE_SAMPLE = 1 << 32;
        const PERSPECTIVE_CENTER = 1 << 33;
        const PERSPECTIVE_CENTROID = 1 << 34;
        const LINEAR_SAMPLE = 1 << 35;
        const LINEAR_CENTER = 1 << 36;
        const LINEAR_CENTROID = 1 << 37;
        /// The weights themselves, which need the provoking vertex and the kind of primitive.
        const BARYCENTRICS = 1 << 38;
        const PULL_MODEL = 1 << 39;
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct BuiltInOutputs: u16 {
        const POSITION = 1 << 0;
        const POINT_SIZE = 1 << 1;
        const LAYER = 1 << 2;
        const VIEWPORT_INDEX = 1 << 3;
        const SHADING_RATE = 1 << 4;
        const PRIMITIVE_ID = 1 << 5;
        const DEPTH = 1 << 8;
        const STENCIL = 1 << 9;
        const SAMPLE_MASK = 1 << 10;
        /// Those that share the second position export.
        const MISC_VECTOR = Self::POINT_SIZE.bits()
            | Self::LAYER.bits()
            | Self::VIEWPORT_INDEX.bits()
            | Self::SHADING_RATE.bits();
    }
}

/// A location of four 32-bit components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VaryingSlot {
    pub location: u8,
    /// Bits in XYZW order.
    pub components: u8,
    /// Meaningful only for a fragment shader's inputs, and for what is per primitive.
    pub shading: Shading,
}

/// What the rasteriser must do with a slot. Perspective, centroid and sample are the shader's
/// choice of barycentrics, so they may share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Shading {
    #[default]
    Interpolated,
    Flat,
    /// `PerVertexKHR`.
    PerVertex,
    /// `PerPrimitiveEXT`.
    PerPrimitive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FragmentInterface {
    /// The channels written of each location, as bits in RGBA order. The second source of
    /// dual-source blending is location 1.
    pub colors: [u8; MAX_COLOR_TARGETS],
    /// Location 1 was declared as location 0, index 1.
    pub dual_source: bool,
    pub discards: bool,
    pub early_fragment_tests: bool,
    pub post_depth_coverage: bool,
    pub depth_layout: DepthLayout,
    /// The shader asks to run per sample, even if nothing is left of what asked.
    pub sample_shading: bool,
    /// Derivatives or quad operations need helper lanes, so coarse flat shading must stay off.
    pub needs_quads: bool,
    pub reads_input_attachments: bool,
    pub interlock: Option<Interlock>,
    /// With [`BuiltIns::BARYCENTRICS`]: the primitives that reach the rasteriser, if known.
    pub primitives: Option<Topology>,
}

/// What two fragments must share for their ordered sections to exclude each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interlock {
    Pixel,
    Sample,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DepthLayout {
    #[default]
    Any,
    Greater,
    Less,
    Unchanged,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ComputeInterface {
    pub workgroup_size: [u32; 3],
    pub shared_bytes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GeometryInterface {
    pub input: Option<Topology>,
    pub output: Option<Topology>,
    pub max_vertices: u32,
    pub invocations: u32,
}

/// Of a task or a mesh shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MeshInterface {
    pub output: Option<Topology>,
    pub max_vertices: u32,
    pub max_primitives: u32,
    pub reads_payload: bool,
    /// A task shader launches this mesh shader.
    pub has_task: bool,
    /// This task shader launches only grids of one row.
    pub has_linear_grids: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TessellationInterface {
    pub domain: Option<Domain>,
    pub spacing: Spacing,
    pub counter_clockwise: bool,
    pub point_mode: bool,
    pub output_vertices: u32,
    /// The control shader's outputs. It keeps these, its levels and its inputs in LDS.
    pub kept: PatchSize,
    /// The first of those, which the evaluation shader reads.
    pub passed: PatchSize,
    pub passes_levels: bool,
}

impl TessellationInterface {
    /// The slots that a carrier must keep in LDS for each output vertex. With only one, Mesa 26.1
    /// holds the patch's varyings and levels in registers, so the vertex makes room for ours.
    pub fn lds_slots_per_vertex(&self) -> u32 {
        const LEVEL_SLOTS: u32 = 2;
        let slots = self.kept.vertex_words.div_ceil(4);
        if self.output_vertices == 1 {
            slots + self.kept.patch_words.div_ceil(4) + LEVEL_SLOTS
        } else {
            slots
        }
    }
}

/// Words that are packed from location 0 on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PatchSize {
    pub vertex_words: u32,
    pub patch_words: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Isolines,
    Triangles,
    Quads,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Spacing {
    #[default]
    Equal,
    FractionalEven,
    FractionalOdd,
}
