//! A script that runs a captured pipeline's shaders on resources of our own making.
//!
//! The shaders, their specialisation and their wave sizes are the capture's. Layouts, formats and
//! fixed-function state are not: each binding gets the plainest resource that suits its type.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, DescriptorType as Kind};
use raddle_capture::describe::{self, RequiredSubgroupSize};
use spirv::{Decoration, Dim, ImageFormat, StorageClass};

use super::fill::{self, Cell, Content};
use super::reflect::{Image, Module, Scalar, Type, Variable};
use crate::amber::layout::Layout;
use crate::amber::script::*;

const SIDE: u32 = 16;
const TARGET_SIDE: u32 = 12;
const VERTICES: u32 = 12;
/// The descriptors given to an array with no length, or a very long one.
const MOST_DESCRIPTORS: usize = 48;
const VERTEX_INDEX: u32 = spirv::BuiltIn::VertexIndex as u32;
const FIRST_SPARE_BINDING: u32 = 200;
/// Different resources in an array of descriptors; the rest repeat them.
const DISTINCT_DESCRIPTORS: usize = 2;

/// What goes into one of the script's buffers before each trial.
#[derive(Default)]
pub struct Contents {
    pub cells: Vec<Cell>,
    /// Whether shaders may write it.
    pub is_output: bool,
    /// Which stage's types its pointers name.
    pub stage: usize,
}

pub struct Scene {
    pub script: Script,
    pub command: Command,
    /// One for each of the script's buffers.
    pub contents: Vec<Contents>,
    /// The buffer that pointers to a type of a stage point to.
    pub pointees: HashMap<(usize, u32), usize>,
    pub has_arcsine: bool,
    mipmaps: bool,
}

impl Scene {
    /// `stages` are a compute shader, or a vertex and a fragment shader.
    pub fn new(stages: &[describe::Stage], mipmaps: bool) -> Result<Scene> {
        let mut shaders = stages.iter().map(shader).collect::<Result<Vec<_>>>()?;
        let command = match shaders[..] {
            [_] => Command::Dispatch(0, [2, 1, 1]),
            _ => Command::Draw(Draw {
                pipeline: 0,
                topology: vk::PrimitiveTopology::TRIANGLE_LIST,
                positions: None,
                indexed: false,
                first: 0,
                count: VERTICES,
                first_instance: 0,
                instances: 1,
            }),
        };
        let mut scene = Scene {
            script: Script::default(),
            command,
            contents: Vec::new(),
            pointees: HashMap::new(),
            has_arcsine: false,
            mipmaps,
        };
        // Wild indices must give the same results whoever compiles the shader.
        scene.script.features.push("robustBufferAccess".into());
        scene.script.samplers = vec![
            sampler(vk::SamplerAddressMode::MIRRORED_REPEAT),
            sampler(vk::SamplerAddressMode::CLAMP_TO_EDGE),
        ];
        let mut pipeline = Pipeline {
            size: [TARGET_SIDE; 2],
            ..Pipeline::default()
        };
        pipeline.rasterization.depth_clamp_enable = vk::TRUE;
        for (stage, shader) in shaders.iter_mut().enumerate() {
            let module = Module::read(&shader.spirv, &shader.specialization);
            scene.has_arcsine |= module.has_arcsine;
            let mut builder = Builder {
                scene: &mut scene,
                pipeline: &mut pipeline,
                module: &module,
                spirv: &mut shader.spirv,
                stage,
            };
            module
                .variables
                .iter()
                .try_for_each(|variable| builder.variable(variable, shader.stage))?;
        }
        pipeline.shaders = shaders;
        scene.script.pipelines.push(pipeline);
        Ok(scene)
    }

    pub fn indexes_descriptors(&self) -> bool {
        self.script.pipelines[0]
            .bindings
            .iter()
            .any(|binding| binding.elements.len() > 1)
    }
}

fn shader(stage: &describe::Stage) -> Result<Shader> {
    let module = stage.module.get().context("a stage has no code")?;
    let constants = stage
        .specialization_info
        .iter()
        .flat_map(|given| given.values());
    let size = stage.p_next.get::<RequiredSubgroupSize>();
    Ok(Shader {
        entry_point: stage.name.to_string_lossy().into(),
        specialization: constants.map(|(id, value)| (id, value as u32)).collect(),
        flags: stage.flags,
        subgroup_size: size.map(|size| SubgroupSize::Exactly(size.required_subgroup_size)),
        ..Shader::new(stage.stage, module.words.to_vec())
    })
}

fn sampler(wrap: vk::SamplerAddressMode) -> vk::SamplerCreateInfo<'static> {
    vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
        .address_mode_u(wrap)
        .address_mode_v(wrap)
        .address_mode_w(wrap)
        .compare_enable(true)
        .compare_op(vk::CompareOp::LESS)
        .max_lod(vk::LOD_CLAMP_NONE)
}

fn texel_layout(scalar: Scalar, channels: &str) -> Result<Layout> {
    let number = match scalar {
        Scalar::Float => "SFLOAT",
        Scalar::Signed => "SINT",
        Scalar::Unsigned => "UINT",
    };
    Layout::format(&format!("{channels}_{number}"))
}

const FOUR_WORDS: &str = "R32G32B32A32";

/// Adds what one stage needs.
struct Builder<'a> {
    scene: &'a mut Scene,
    pipeline: &'a mut Pipeline,
    module: &'a Module,
    spirv: &'a mut [u32],
    stage: usize,
}

impl Builder<'_> {
    fn variable(&mut self, variable: &Variable, stage: vk::ShaderStageFlags) -> Result<()> {
        let module = self.module;
        let first = module.decoration(variable.id, Decoration::Location);
        let locations = first
            .into_iter()
            .flat_map(|first| first..first + module.locations(variable.ty) as u32);
        let scalar = module.scalar(variable.ty);
        // The vertex index often picks a corner from a short table.
        if let (Some(VERTEX_INDEX), Command::Draw(draw)) = (
            module.decoration(variable.id, Decoration::BuiltIn),
            &mut self.scene.command,
        ) {
            draw.count = 3;
        }
        match (variable.class, stage) {
            (StorageClass::Input, vk::ShaderStageFlags::VERTEX) => locations
                .into_iter()
                .try_for_each(|location| self.attribute(location, scalar)),
            (StorageClass::Output, vk::ShaderStageFlags::FRAGMENT) => {
                // The second source of dual-source blending is left unused.
                let blended = module.decoration(variable.id, Decoration::Index) == Some(1);
                locations
                    .filter(|_| !blended)
                    .try_for_each(|location| self.target(location as usize, scalar))
            }
            (StorageClass::PushConstant, _) => {
                self.pipeline.push_constants =
                    Some(self.block(variable.ty, self.pipeline.push_constants, false)?);
                Ok(())
            }
            (
                StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant,
                _,
            ) => self.binding(variable),
            _ => Ok(()),
        }
    }

    fn add(&mut self, mut buffer: Buffer, cells: Vec<Cell>, is_output: bool) -> usize {
        buffer.grow(end_of(&cells));
        self.scene.contents.push(Contents {
            cells,
            is_output,
            stage: self.stage,
        });
        self.scene.script.add_buffer(buffer)
    }

    fn attribute(&mut self, location: u32, scalar: Scalar) -> Result<()> {
        if self
            .pipeline
            .attributes
            .iter()
            .all(|other| other.location != location)
        {
            let layout = texel_layout(scalar, FOUR_WORDS)?;
            let format = layout.format;
            let buffer = self.add(
                Buffer::new(layout),
                fill::words(scalar, 4 * VERTICES as usize),
                false,
            );
            let rate = vk::VertexInputRate::VERTEX;
            self.pipeline.attributes.push(Attribute {
                buffer,
                location,
                format,
                offset: 0,
                stride: 16,
                rate,
            });
        }
        Ok(())
    }

    fn target(&mut self, location: usize, scalar: Scalar) -> Result<()> {
        let buffer = Buffer {
            extent: [TARGET_SIDE, TARGET_SIDE, 1],
            ..Buffer::new(texel_layout(scalar, FOUR_WORDS)?)
        };
        let buffer = self.add(
            buffer,
            fill::words(scalar, (4 * TARGET_SIDE * TARGET_SIDE) as usize),
            true,
        );
        let colours = &mut self.pipeline.colours;
        colours.resize(colours.len().max(location + 1), None);
        colours[location] = Some(View::of(buffer));
        Ok(())
    }

    /// A buffer for a block. Where `shared` is one that the block aliases, that grows to hold it.
    fn block(&mut self, ty: u32, shared: Option<usize>, is_output: bool) -> Result<usize> {
        let index = match shared {
            Some(index) => index,
            None => self.add(
                Buffer::new(texel_layout(Scalar::Unsigned, "R32")?),
                Vec::new(),
                is_output,
            ),
        };
        self.grow_block(index, ty)?;
        Ok(index)
    }

    fn grow_block(&mut self, index: usize, ty: u32) -> Result<()> {
        let cells = fill::cells(self.module, ty);
        self.scene.script.buffers[index].grow(end_of(&cells));
        for cell in &cells {
            if let Content::Pointer(pointee) = cell.content
                && !self.scene.pointees.contains_key(&(self.stage, pointee))
            {
                // Pointers are indexed beyond their type, and not range-checked.
                let padding = fill::words(Scalar::Float, 1 << 12);
                let buffer = self.add(
                    Buffer::new(texel_layout(Scalar::Unsigned, "R32")?),
                    padding,
                    true,
                );
                self.scene.pointees.insert((self.stage, pointee), buffer);
                self.grow_block(buffer, pointee)?;
            }
        }
        let contents = &mut self.scene.contents[index];
        contents.cells.extend(cells);
        contents.stage = self.stage;
        Ok(())
    }

    fn image(&mut self, image: Image) -> Result<usize> {
        use vk::ImageViewType as View;
        ensure!(!image.multisampled, "a multisampled image");
        // Compilers may drop the channels that the declared format lacks.
        let declared = format!("{:?}", image.format);
        let (layout, scalar) = match image.format {
            ImageFormat::R11fG11fB10f => {
                (Layout::format("B10G11R11_UFLOAT_PACK32")?, Scalar::Unsigned)
            }
            _ if declared.starts_with("Rgb") || !declared.starts_with('R') => {
                (texel_layout(image.scalar, FOUR_WORDS)?, image.scalar)
            }
            _ if declared.starts_with("Rg") => {
                (texel_layout(image.scalar, "R32G32")?, image.scalar)
            }
            _ => (texel_layout(image.scalar, "R32")?, image.scalar),
        };
        let mut buffer = Buffer::new(layout);
        let layers = if image.arrayed { 2 } else { 1 };
        let (view, extent, layers) = match (image.dim, image.arrayed) {
            (Dim::DimBuffer, _) => (None, [1024, 1, 1], 1),
            (Dim::Dim1D, false) => (None, [SIDE, 1, 1], 1),
            (Dim::Dim1D, true) => (Some(View::TYPE_1D_ARRAY), [SIDE, 1, 1], layers),
            (Dim::Dim2D, false) => (None, [SIDE, SIDE, 1], 1),
            (Dim::Dim2D, true) => (Some(View::TYPE_2D_ARRAY), [SIDE, SIDE, 1], layers),
            (Dim::Dim3D, _) => (None, [SIDE / 2; 3], 1),
            (Dim::DimCube, false) => (Some(View::CUBE), [SIDE / 4, SIDE / 4, 1], 6),
            (Dim::DimCube, true) => (Some(View::CUBE_ARRAY), [SIDE / 4, SIDE / 4, 1], 6 * layers),
            (dim, _) => bail!("an image of shape {dim:?}"),
        };
        buffer.dimensions = match image.dim {
            Dim::Dim1D => vk::ImageType::TYPE_1D,
            Dim::Dim3D => vk::ImageType::TYPE_3D,
            _ => vk::ImageType::TYPE_2D,
        };
        (buffer.extent, buffer.layers, buffer.view_type) = (extent, layers, view);
        buffer.levels = if !self.scene.mipmaps || image.storage || image.dim == Dim::DimBuffer {
            1
        } else {
            3
        };
        let texels: u32 = (0..buffer.levels).map(|level| buffer.texels(level)).sum();
        let cells = fill::words(scalar, texels as usize * buffer.layout.stride / 4);
        Ok(self.add(buffer, cells, image.storage))
    }

    fn binding(&mut self, variable: &Variable) -> Result<()> {
        let module = self.module;
        let [set, mut binding] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|kind| module.decoration(variable.id, kind).unwrap_or(0));
        let (ty, count) = match *module.ty(variable.ty) {
            Type::Array { element, length } => (
                element,
                length.unwrap_or(MOST_DESCRIPTORS).min(MOST_DESCRIPTORS),
            ),
            _ => (variable.ty, 1),
        };
        let (combined, resource) = match *module.ty(ty) {
            Type::Combined(image) => (true, module.ty(image)),
            ref other => (false, other),
        };
        let writable = variable.class == StorageClass::StorageBuffer
            || module.decoration(ty, Decoration::BufferBlock).is_some();
        let kind = match resource {
            Type::Struct(_) if writable => Kind::STORAGE_BUFFER,
            Type::Struct(_) => Kind::UNIFORM_BUFFER,
            Type::Sampler => Kind::SAMPLER,
            Type::Image(Image {
                dim: Dim::DimBuffer,
                storage: true,
                ..
            }) => Kind::STORAGE_TEXEL_BUFFER,
            Type::Image(Image {
                dim: Dim::DimBuffer,
                ..
            }) => Kind::UNIFORM_TEXEL_BUFFER,
            Type::Image(Image { storage: true, .. }) => Kind::STORAGE_IMAGE,
            Type::Image(_) if combined => Kind::COMBINED_IMAGE_SAMPLER,
            Type::Image(_) => Kind::SAMPLED_IMAGE,
            _ => bail!("a descriptor of an unknown type"),
        };

        let existing = self
            .pipeline
            .bindings
            .iter()
            .find(|other| (other.set, other.binding) == (set, binding))
            .cloned();
        if existing
            .as_ref()
            .is_some_and(|other| other.kind != kind || !matches!(resource, Type::Struct(_)))
        {
            // One binding with several types would need mutable descriptors, so this one moves out.
            binding = FIRST_SPARE_BINDING + self.pipeline.bindings.len() as u32;
            self.spirv[module.binding_words[&variable.id]] = binding;
        } else if let Some(existing) = existing {
            let mut blocks = existing
                .elements
                .iter()
                .take(DISTINCT_DESCRIPTORS)
                .filter_map(|element| element.view);

            return blocks.try_for_each(|view| self.grow_block(view.buffer, ty));
        }
        let distinct = (0..count.min(DISTINCT_DESCRIPTORS)).map(|index| {
            let buffer = match *resource {
                Type::Struct(_) => Some(self.block(ty, None, writable)?),
                Type::Image(image) => Some(self.image(image)?),
                _ => None,
            };
            let sampler = (combined || buffer.is_none()).then_some((index + binding as usize) % 2);
            Ok(Descriptor {
                view: buffer.map(View::of),
                sampler,
                ..Descriptor::default()
            })
        });
        let distinct = distinct.collect::<Result<Vec<_>>>()?;
        let elements = distinct.into_iter().cycle().take(count).collect();
        self.pipeline.bind(Binding {
            set,
            binding,
            kind,
            elements,
        });
        Ok(())
    }
}

fn end_of(cells: &[Cell]) -> usize {
    cells
        .iter()
        .map(|cell| cell.offset + cell.bytes)
        .max()
        .unwrap_or(0)
        .next_multiple_of(16)
}
