//! Operations in Vulkan's terms, which lowering replaces.

use super::{AtomicOp, Coherence, Effect};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VulkanOp {
    /// `(array index)`: a handle to one of [`super::Info::bindings`].
    Resource {
        binding: u32,
        kind: ResourceKind,
    },
    /// `(handle)`: a storage buffer's size in bytes.
    BufferSize,
    /// `(handle)`: the 64-bit address of a storage buffer's start, for variable pointers.
    BufferAddress,
    /// Its arguments are at the positions of [`ImageArgument`].
    Image(ImageOp),
    /// `(vertex, at, at)`, each optional: the vertex of an arrayed input, and the sample index or
    /// the offset's x and y that `interpolation` asks for. At most 32 bits.
    LoadInput {
        slot: Slot,
        numeric: Numeric,
        interpolation: Interpolation,
    },
    /// `(data)`, at most 32 bits. Vertex, evaluation and fragment shaders store each output once,
    /// outside all control flow, at their end. Geometry shaders store them before `EmitVertex`.
    /// Control and mesh shaders store where the program does, with `(data, vertex or primitive)`
    /// if the output is arrayed.
    StoreOutput {
        slot: Slot,
        numeric: Numeric,
    },
    /// `(optional vertex)`: a control shader reads its own outputs.
    LoadOutput {
        slot: Slot,
    },
    /// Waits until earlier fragments at the same place have left their ordered sections.
    BeginInterlock,
    /// `(vertices, primitives)`.
    SetMeshOutputs,
    /// `(x, y, z)`, once, at the end of a task shader.
    EmitMeshTasks,
    EmitVertex {
        stream: u8,
    },
    EndPrimitive {
        stream: u8,
    },
}

impl VulkanOp {
    pub fn effect(&self) -> Effect {
        match self {
            VulkanOp::Resource { .. } => Effect::Pure,
            VulkanOp::BufferSize | VulkanOp::BufferAddress => Effect::ReadsConstant,
            VulkanOp::LoadOutput { .. } => Effect::Unique,
            VulkanOp::Image(image) => image.effect(),
            VulkanOp::LoadInput { interpolation, .. } => match interpolation.position {
                Position::AtSample | Position::AtOffset => Effect::ReadsLanes,
                _ => Effect::Pure,
            },
            VulkanOp::StoreOutput { .. }
            | VulkanOp::BeginInterlock
            | VulkanOp::SetMeshOutputs
            | VulkanOp::EmitMeshTasks
            | VulkanOp::EmitVertex { .. }
            | VulkanOp::EndPrimitive { .. } => Effect::Writes,
        }
    }
}

/// Which descriptor of a binding is meant. A combined image sampler has two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceKind {
    UniformBuffer,
    StorageBuffer,
    TexelBuffer,
    SampledImage,
    StorageImage,
    Sampler,
}

/// One 32-bit component of a stage's inputs or outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Location {
        location: u8,
        component: u8,
    },
    /// A tessellation patch's.
    Patch {
        location: u8,
        component: u8,
    },
    /// A mesh primitive's.
    Primitive {
        location: u8,
        component: u8,
    },
    /// An output that only transform feedback reads, by its place in
    /// [`super::Info::transform_feedback`].
    Captured {
        component: u8,
    },
    /// The second colour of dual-source blending.
    SecondSource {
        component: u8,
    },
    /// `component` also indexes built-in arrays.
    BuiltIn {
        name: spirv::BuiltIn,
        component: u8,
    },
}

impl Slot {
    /// Whether it is one of a patch's tessellation levels.
    pub fn is_level(self) -> bool {
        use spirv::BuiltIn::{TessLevelInner, TessLevelOuter};
        matches!(
            self,
            Slot::BuiltIn {
                name: TessLevelOuter | TessLevelInner,
                ..
            }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Float,
    Signed,
    Unsigned,
}

/// How a fragment shader reads an input. Other stages use the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interpolation {
    pub mode: InterpolationMode,
    pub position: Position,
}

impl Interpolation {
    /// How the weights in a built-in are found, if it holds any. `given` is that of its load.
    pub fn of_barycentrics(name: spirv::BuiltIn, given: Interpolation) -> Option<Interpolation> {
        use {self::Position::*, InterpolationMode::*, spirv::BuiltIn::*};
        let (mode, position) = match name {
            BaryCoordKHR => (Perspective, given.position),
            BaryCoordNoPerspKHR => (Linear, given.position),
            BaryCoordSmoothAMD => (Perspective, Center),
            BaryCoordSmoothCentroidAMD => (Perspective, Centroid),
            BaryCoordSmoothSampleAMD => (Perspective, Sample),
            BaryCoordNoPerspAMD => (Linear, Center),
            BaryCoordNoPerspCentroidAMD => (Linear, Centroid),
            BaryCoordNoPerspSampleAMD => (Linear, Sample),
            _ => return None,
        };
        Some(Interpolation { mode, position })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum InterpolationMode {
    #[default]
    Flat,
    Perspective,
    Linear,
    /// The value at the vertex that the argument names.
    PerVertex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Position {
    #[default]
    Center,
    Centroid,
    Sample,
    AtSample,
    AtOffset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    Buffer,
    /// An input attachment. Its coordinate is an offset from the fragment.
    Subpass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageAction {
    /// The level of detail comes from the quad's derivatives.
    SampleImplicit,
    /// Has a `Lod`, or both gradients.
    SampleExplicit,
    Gather {
        component: u8,
    },
    /// Reads a texel of a sampled or storage image.
    Load,
    /// A word with a nibble for each sample: which of the pixel's stored colours it has.
    FragmentMask,
    /// Reads one of those colours, whose number is the `Sample` argument.
    LoadFragment,
    Store,
    Atomic(AtomicOp),
    /// Gives the size in each dimension, then the number of layers.
    QuerySize,
    QueryLevels,
    QuerySamples,
    QueryLod,
}

/// Reading texels gives a tuple of four, or five with the residency code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageOp {
    pub action: ImageAction,
    pub dimension: Dimension,
    pub arrayed: bool,
    pub multisampled: bool,
    pub sparse: bool,
    pub numeric: Numeric,
    /// Sampled images are `READ_ONLY`.
    pub coherence: Coherence,
}

impl ImageOp {
    fn effect(&self) -> Effect {
        use ImageAction::*;
        match self.action {
            SampleImplicit | QueryLod => Effect::ReadsLanes,
            SampleExplicit | Gather { .. } => Effect::ReadsConstant,
            QuerySize | QueryLevels | QuerySamples => Effect::ReadsConstant,
            Load | FragmentMask | LoadFragment => self.coherence.load_effect(),
            Store | Atomic(_) => Effect::Writes,
        }
    }
}

/// Positions in an image operation's arguments. Those it lacks are [`super::Value::NONE`].
/// Vectors are tuples. Projection is already divided out, and an array layer is not yet rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageArgument {
    Image,
    Sampler,
    Coordinate,
    Lod,
    Bias,
    /// The depth to compare with, or the contents that a compare-exchange expects.
    Reference,
    GradientX,
    GradientY,
    Offset,
    MinLod,
    Sample,
    Data,
}

impl ImageArgument {
    pub const COUNT: usize = ImageArgument::Data as usize + 1;
}
