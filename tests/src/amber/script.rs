//! What a script says, in whichever language it was written. Objects refer to each other by
//! index.

use std::collections::HashMap;

use ash::vk;

use super::layout::{Layout, Number};

#[derive(Default)]
pub struct Script {
    pub features: Vec<String>,
    pub extensions: Vec<String>,
    pub buffers: Vec<Buffer>,
    pub samplers: Vec<vk::SamplerCreateInfo<'static>>,
    /// By sampler.
    pub conversions: HashMap<usize, vk::SamplerYcbcrConversionCreateInfo<'static>>,
    pub pipelines: Vec<Pipeline>,
    /// Each with its line number.
    pub commands: Vec<(usize, Command)>,
}

impl Script {
    pub fn add_buffer(&mut self, buffer: Buffer) -> usize {
        self.buffers.push(buffer);
        self.buffers.len() - 1
    }

    /// Gives a graphics pipeline a colour attachment if it has none, and its attachments their size.
    pub fn size_attachments(&mut self, pipeline: &mut Pipeline) {
        if pipeline.colours.is_empty() {
            let buffer = self.add_buffer(Buffer::new(Layout::default_framebuffer()));
            pipeline.colours.push(Some(View::of(buffer)));
        }
        for view in pipeline.attachments() {
            let buffer = &mut self.buffers[view.buffer];
            let [width, height] = pipeline.size.map(|side| side << view.level);
            buffer.extent = [width, height, 1];
            buffer.grow(buffer.texels(0) as usize * buffer.layout.stride);
        }
    }
}

/// Bytes that pipelines use as a buffer, as an image, or as both.
pub struct Buffer {
    pub layout: Layout,
    pub bytes: Vec<u8>,
    pub dimensions: vk::ImageType,
    pub extent: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    /// For arrays and cubes.
    pub view_type: Option<vk::ImageViewType>,
    pub samples: u32,
    /// If it is sparse: which of its pages, or of its first level's tiles, have memory.
    pub resident: Vec<bool>,
    /// Under a YCbCr conversion: the buffers with its other planes.
    pub planes: Vec<usize>,
}

impl Buffer {
    pub fn new(layout: Layout) -> Buffer {
        Buffer {
            layout,
            bytes: Vec::new(),
            dimensions: vk::ImageType::TYPE_2D,
            extent: [1; 3],
            levels: 1,
            layers: 1,
            view_type: None,
            samples: 1,
            resident: Vec::new(),
            planes: Vec::new(),
        }
    }

    pub fn with(layout: Layout, values: &[Number]) -> Buffer {
        Buffer {
            bytes: layout.encode(values),
            ..Buffer::new(layout)
        }
    }

    pub fn grow(&mut self, size: usize) {
        self.bytes.resize(size.max(self.bytes.len()), 0);
    }

    pub fn level_extent(&self, level: u32) -> [u32; 3] {
        self.extent.map(|side| (side >> level).max(1))
    }

    /// In all layers of a level.
    pub fn texels(&self, level: u32) -> u32 {
        self.level_extent(level).iter().product::<u32>() * self.layers
    }

    pub fn elements(&self) -> u32 {
        (self.bytes.len() / self.layout.stride) as u32
    }
}

#[derive(Clone)]
pub struct Shader {
    pub stage: vk::ShaderStageFlags,
    pub spirv: Vec<u32>,
    pub entry_point: String,
    /// Ids and 32-bit values.
    pub specialization: Vec<(u32, u32)>,
    pub flags: vk::PipelineShaderStageCreateFlags,
    pub subgroup_size: Option<SubgroupSize>,
}

impl Shader {
    pub fn new(stage: vk::ShaderStageFlags, spirv: Vec<u32>) -> Shader {
        Shader {
            stage,
            spirv,
            entry_point: "main".into(),
            specialization: Vec::new(),
            flags: Default::default(),
            subgroup_size: None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum SubgroupSize {
    Min,
    Max,
    Exactly(u32),
}

/// A buffer as an image, from one of its mip levels on.
#[derive(Clone, Copy)]
pub struct View {
    pub buffer: usize,
    pub level: u32,
}

impl View {
    pub fn of(buffer: usize) -> View {
        View { buffer, level: 0 }
    }
}

#[derive(Clone)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub kind: vk::DescriptorType,
    pub elements: Vec<Descriptor>,
}

#[derive(Clone, Default)]
pub struct Descriptor {
    pub view: Option<View>,
    pub sampler: Option<usize>,
    pub offset: u64,
    pub range: Option<u64>,
    pub dynamic_offset: u32,
}

#[derive(Clone, Copy)]
pub struct Attribute {
    pub buffer: usize,
    pub location: u32,
    pub format: vk::Format,
    pub offset: u32,
    pub stride: u32,
    pub rate: vk::VertexInputRate,
}

/// The buffers of a pipeline's transform feedback.
#[derive(Clone, Copy, Default)]
pub struct Feedback {
    pub targets: [Option<usize>; 4],
    /// A word for each target: where a draw goes on, and then where it stopped.
    pub counters: Option<usize>,
    /// Two words for each stream: the primitives that a draw wrote, and all that it had.
    pub queries: Option<usize>,
}

#[derive(Clone)]
pub struct Pipeline {
    pub shaders: Vec<Shader>,
    pub bindings: Vec<Binding>,
    pub push_constants: Option<usize>,
    /// By location.
    pub colours: Vec<Option<View>>,
    pub depth_stencil: Option<View>,
    pub resolves: Vec<View>,
    pub size: [u32; 2],
    pub viewports: Vec<vk::Viewport>,
    pub view_mask: u32,
    /// The output location of each colour attachment, where that is not its own number.
    pub output_locations: Vec<u32>,
    /// If it is linked from libraries, the flags of the link.
    pub link: Option<vk::PipelineCreateFlags>,
    pub attributes: Vec<Attribute>,
    pub indices: Option<usize>,
    pub feedback: Feedback,
    pub patch_size: u32,
    pub rasterization: vk::PipelineRasterizationStateCreateInfo<'static>,
    pub conservative: Option<vk::PipelineRasterizationConservativeStateCreateInfoEXT<'static>>,
    pub shading_rate: Option<vk::PipelineFragmentShadingRateStateCreateInfoKHR<'static>>,
    pub depth: vk::PipelineDepthStencilStateCreateInfo<'static>,
    pub blend: vk::PipelineColorBlendAttachmentState,
    pub logic_op: Option<vk::LogicOp>,
}

impl Default for Pipeline {
    fn default() -> Pipeline {
        let stencil = vk::StencilOpState::default().compare_op(vk::CompareOp::ALWAYS);
        Pipeline {
            shaders: Vec::new(),
            bindings: Vec::new(),
            push_constants: None,
            colours: Vec::new(),
            depth_stencil: None,
            resolves: Vec::new(),
            size: [250; 2],
            viewports: Vec::new(),
            view_mask: 0,
            output_locations: Vec::new(),
            link: None,
            attributes: Vec::new(),
            indices: None,
            feedback: Feedback::default(),
            patch_size: 3,
            rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            conservative: None,
            shading_rate: None,
            depth: vk::PipelineDepthStencilStateCreateInfo::default()
                .depth_compare_op(vk::CompareOp::ALWAYS)
                .front(stencil)
                .back(stencil),
            blend: vk::PipelineColorBlendAttachmentState::default()
                .src_color_blend_factor(vk::BlendFactor::ONE)
                .src_alpha_blend_factor(vk::BlendFactor::ONE)
                .color_write_mask(vk::ColorComponentFlags::RGBA),
            logic_op: None,
        }
    }
}

impl Pipeline {
    /// Colours, then depth and stencil, then resolve targets.
    pub fn attachments(&self) -> impl Iterator<Item = View> {
        let colours = self.colours.iter().flatten();
        colours
            .chain(&self.depth_stencil)
            .chain(&self.resolves)
            .copied()
    }

    /// Input attachments, which are numbered in the order of their bindings.
    pub fn inputs(&self) -> impl Iterator<Item = View> {
        let is_input = |binding: &&Binding| binding.kind == vk::DescriptorType::INPUT_ATTACHMENT;
        let bindings = self.bindings.iter().filter(is_input);
        bindings.flat_map(|binding| binding.elements.iter().filter_map(|element| element.view))
    }

    pub fn bind(&mut self, new: Binding) {
        let place = |binding: &Binding| (binding.set, binding.binding);
        self.bindings.retain(|old| place(old) != place(&new));
        self.bindings.push(new);
        // Dynamic offsets go to Vulkan in this order.
        self.bindings.sort_by_key(place);
    }
}

#[derive(Clone, Copy)]
pub struct ClearValues {
    pub colour: [f32; 4],
    pub depth: f32,
    pub stencil: u32,
}

impl Default for ClearValues {
    fn default() -> ClearValues {
        ClearValues {
            colour: [0.0; 4],
            depth: 1.0,
            stencil: 0,
        }
    }
}

/// How many task or mesh workgroups a draw has.
#[derive(Clone, Copy)]
pub enum MeshGrid {
    Direct([u32; 3]),
    /// A buffer with a grid for each draw, and perhaps one with their number.
    Indirect {
        grids: usize,
        count: Option<usize>,
    },
}

#[derive(Clone, Default)]
pub struct Draw {
    pub pipeline: usize,
    pub topology: vk::PrimitiveTopology,
    /// Positions that stand in for the pipeline's vertex data.
    pub positions: Option<Attribute>,
    pub indexed: bool,
    pub first: u32,
    pub count: u32,
    pub first_instance: u32,
    pub instances: u32,
}

#[derive(Clone, Copy)]
pub enum Tolerance {
    Absolute(f64),
    Percent(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone)]
pub enum Expectation {
    Values {
        layout: Layout,
        offset: usize,
        comparison: Comparison,
        tolerance: Option<Tolerance>,
        values: Vec<Number>,
    },
    Pixels {
        /// X, y, width and height.
        rectangle: [u32; 4],
        /// Red, green, blue and perhaps alpha.
        colour: Vec<f64>,
        tolerances: Vec<Tolerance>,
    },
    SameAs(usize),
    /// The root of the mean squared difference from another buffer is within a bound.
    CloseTo(usize, f64),
}

#[derive(Clone)]
pub enum Command {
    Dispatch(usize, [u32; 3]),
    Draw(Draw),
    DrawMesh(usize, MeshGrid),
    Clear(usize, ClearValues),
    Copy {
        from: usize,
        to: usize,
    },
    /// Our addition: fills a buffer with the device addresses of others.
    Addresses {
        of: Vec<usize>,
        to: usize,
    },
    Write {
        buffer: usize,
        offset: usize,
        bytes: Vec<u8>,
    },
    Expect(usize, Expectation),
}
