//! What a pipeline's create info says that can change its code.
//!
//! State that is dynamic, or that belongs to a library part which is absent, is `None`.

use super::{Format, Packing, Ycbcr};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PipelineState {
    pub layout: Layout,
    pub robustness: Robustness,
    /// Ignored for compute.
    pub graphics: GraphicsState,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// By set number. A null set layout is an empty one.
    pub sets: Vec<SetLayout>,
    /// The end of the last push-constant range.
    pub push_constant_bytes: u32,
    /// `VK_PIPELINE_LAYOUT_CREATE_INDEPENDENT_SETS_BIT_EXT`.
    pub independent_sets: bool,
}

impl Layout {
    /// A layout with no sets at all stands for one that is not known, as for a lone module.
    pub fn binding(&self, set: u32, binding: u32) -> Option<&Binding> {
        let bindings = &self.sets.get(set as usize)?.bindings;
        let index = bindings.binary_search_by_key(&binding, |entry| entry.binding);
        Some(&bindings[index.ok()?])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SetLayout {
    /// Sorted by binding number.
    pub bindings: Vec<Binding>,
    pub push_descriptors: bool,
    pub descriptor_buffer: bool,
    pub embedded_samplers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    pub binding: u32,
    pub kind: DescriptorKind,
    /// Array elements, or bytes of an inline block.
    pub count: u32,
    /// `VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT`.
    pub variable_count: bool,
    /// The conversion of each immutable sampler. Empty if none has one.
    pub conversions: Vec<Option<Ycbcr>>,
    /// What a mutable descriptor may hold.
    pub mutable_kinds: Vec<DescriptorKind>,
}

impl Binding {
    pub fn new(binding: u32, kind: DescriptorKind, count: u32) -> Self {
        Self {
            binding,
            kind,
            count,
            variable_count: false,
            conversions: Vec::new(),
            mutable_kinds: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DescriptorKind {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    DynamicUniformBuffer,
    DynamicStorageBuffer,
    InputAttachment,
    InlineUniformBlock,
    AccelerationStructure,
    Mutable,
}

impl DescriptorKind {
    /// The kind with this `VkDescriptorType` number.
    pub fn from_vulkan(number: u32) -> Option<Self> {
        Some(match number {
            0 => Self::Sampler,
            1 => Self::CombinedImageSampler,
            2 => Self::SampledImage,
            3 => Self::StorageImage,
            4 => Self::UniformTexelBuffer,
            5 => Self::StorageTexelBuffer,
            6 => Self::UniformBuffer,
            7 => Self::StorageBuffer,
            8 => Self::DynamicUniformBuffer,
            9 => Self::DynamicStorageBuffer,
            10 => Self::InputAttachment,
            1_000_138_000 => Self::InlineUniformBlock,
            1_000_150_000 => Self::AccelerationStructure,
            1_000_351_000 => Self::Mutable,
            _ => return None,
        })
    }

    pub fn is_dynamic(self) -> bool {
        matches!(
            self,
            Self::DynamicUniformBuffer | Self::DynamicStorageBuffer
        )
    }
}

/// The device's features, overridden by `VkPipelineRobustnessCreateInfo`. Where stages differ,
/// give the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Robustness {
    pub storage_buffers: BufferRobustness,
    pub uniform_buffers: BufferRobustness,
    pub vertex_inputs: BufferRobustness,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BufferRobustness {
    #[default]
    Disabled,
    /// `robustBufferAccess`.
    Robust,
    /// `robustBufferAccess2`.
    Robust2,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GraphicsState {
    /// The pipeline is a library. Stages that it lacks may be linked to it later; a complete
    /// pipeline without a fragment shader has none.
    pub library: bool,
    /// `None` also with dynamic vertex input: a prolog then fetches the attributes.
    pub vertex_input: Option<VertexInput>,
    /// With dynamic topology, give the class unless `dynamicPrimitiveTopologyUnrestricted` holds.
    pub topology: Option<Topology>,
    /// The polygon mode is known not to be `POINT`.
    pub no_polygon_points: bool,
    /// The polygon mode is known to be `FILL`.
    pub fills_polygons: bool,
    pub patch_control_points: Option<u8>,
    pub provoking_vertex_last: Option<bool>,
    /// Smooth lines may be on, statically or through dynamic line rasterisation mode.
    pub smooth_lines: bool,
    /// The device has queries of generated primitives, which the shader may have to count.
    pub counts_primitives: bool,
    /// The fragment shading rate is dynamic, or is not 1x1 with both combiners `KEEP`.
    pub coarse_shading: bool,
    pub multisample: Multisample,
    /// `None` also if blend enable, blend equation, write mask or alpha-to-coverage is dynamic:
    /// an epilog then exports the colours.
    pub color_output: Option<ColorOutput>,
    pub view_mask: u32,
    /// `VK_PIPELINE_CREATE_VIEW_INDEX_FROM_DEVICE_INDEX_BIT`.
    pub view_index_from_device_index: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VertexInput {
    pub attributes: Vec<VertexAttribute>,
}

impl VertexInput {
    /// The attribute that feeds a location. One of more than 128 bits feeds two.
    pub fn covering(&self, location: u8) -> Option<&VertexAttribute> {
        self.attributes.iter().find(|attribute| {
            let format = attribute.format;
            let is_double = format.packing == Packing::Array(64) && format.channels > 2;
            u32::from(location).wrapping_sub(attribute.location) <= is_double.into()
        })
    }
}

/// An attribute, with the facts of its binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexAttribute {
    pub location: u32,
    pub binding: u32,
    pub format: Format,
    pub offset: u32,
    /// `None` if dynamic.
    pub stride: Option<u32>,
    pub rate: InputRate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputRate {
    Vertex,
    Instance { divisor: u32 },
}

/// The class of a primitive topology: lists, strips and fans are alike to a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topology {
    Points,
    Lines,
    Triangles,
    LinesWithAdjacency,
    TrianglesWithAdjacency,
    Patches,
}

impl Topology {
    /// The vertices of one primitive. A patch counts as one.
    pub fn vertices(self) -> u32 {
        match self {
            Self::Points | Self::Patches => 1,
            Self::Lines => 2,
            Self::Triangles => 3,
            Self::LinesWithAdjacency => 4,
            Self::TrianglesWithAdjacency => 6,
        }
    }

    /// The class of this `VkPrimitiveTopology` number.
    pub fn from_vulkan(number: u32) -> Option<Self> {
        Some(match number {
            0 => Self::Points,
            1 | 2 => Self::Lines,
            3..=5 => Self::Triangles,
            6 | 7 => Self::LinesWithAdjacency,
            8 | 9 => Self::TrianglesWithAdjacency,
            10 => Self::Patches,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Multisample {
    pub samples: Option<u8>,
    pub sample_shading: bool,
    /// As in [`ColorOutput`], but known also beside an epilog.
    pub alpha_to_coverage: Option<bool>,
    pub alpha_to_one: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ColorOutput {
    /// `None` where there is no attachment.
    pub targets: Vec<Option<ColorTarget>>,
    /// The output location of each target. Empty if each has its own number.
    pub locations: Vec<u32>,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
    /// Target 0 blends with a `SRC1` factor.
    pub dual_source: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColorTarget {
    pub format: Format,
    /// Bits in RGBA order.
    pub write_mask: u8,
    pub blend: bool,
    /// Blending is on, and a colour factor is `SRC_ALPHA`, its complement or `SRC_ALPHA_SATURATE`.
    pub blend_reads_source_alpha: bool,
}
