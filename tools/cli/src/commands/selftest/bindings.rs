//! The ways to give the self-test's shaders the resources of `resources.glsl`.

use anyhow::Context;
use ash::ext::descriptor_buffer;
use ash::khr::push_descriptor;
use ash::vk::{self, DescriptorSetLayoutCreateFlags as SetFlags, DescriptorType as Type};
use raddle_capture::Ref;
use raddle_capture::describe::*;
use raddle_capture::live::Factory;

use super::scene::{DESCRIPTORS, PUSH_BYTES, REGION, RESULTS, Scene};

/// Where the uniform block is in the scene's buffer, and its size.
const CONSTANTS: u32 = 256;
const CONSTANT_BYTES: u32 = 256;
/// Of the buffer at each binding that has one.
const OFFSETS: [u64; 5] = [0, 0, CONSTANTS as u64, RESULTS, 0];

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    /// Sets from a pool, with a dynamic uniform buffer and an immutable sampler.
    Dynamic,
    /// The same with an inline uniform block and a mutable descriptor.
    Inline,
    Push,
    /// A descriptor buffer and an embedded sampler.
    Buffer,
}

impl Scheme {
    /// Of set 0, by binding.
    fn types(self) -> [Type; 5] {
        let uniform = match self {
            Scheme::Dynamic => Type::UNIFORM_BUFFER_DYNAMIC,
            Scheme::Inline => Type::INLINE_UNIFORM_BLOCK,
            Scheme::Push | Scheme::Buffer => Type::UNIFORM_BUFFER,
        };
        [
            Type::STORAGE_BUFFER,
            Type::COMBINED_IMAGE_SAMPLER,
            uniform,
            Type::STORAGE_BUFFER,
            Type::SAMPLED_IMAGE,
        ]
    }

    pub fn layout(self) -> Ref<PipelineLayout> {
        let binding = |(binding, descriptor_type)| Binding {
            binding,
            descriptor_type,
            descriptor_count: if descriptor_type == Type::INLINE_UNIFORM_BLOCK {
                CONSTANT_BYTES
            } else {
                1
            },
            stage_flags: vk::ShaderStageFlags::ALL,
            ..Binding::default()
        };
        let mut resources = SetLayout {
            bindings: (0..).zip(self.types()).map(binding).collect(),
            ..SetLayout::default()
        };
        let mirror = Sampler {
            address_mode_u: vk::SamplerAddressMode::MIRRORED_REPEAT,
            ..Sampler::default()
        };
        let mut samplers = SetLayout {
            bindings: vec![Binding {
                immutable_samplers: vec![Ref::new(mirror)],
                ..binding((0, Type::SAMPLER))
            }],
            ..SetLayout::default()
        };
        match self {
            Scheme::Dynamic => {}
            Scheme::Inline => {
                resources.bindings[0].descriptor_type = Type::MUTABLE_EXT;
                let mut lists = vec![MutableTypeList::default(); resources.bindings.len()];
                lists[0].0 = vec![Type::STORAGE_BUFFER, Type::SAMPLED_IMAGE];
                resources.p_next.set(MutableTypes {
                    mutable_descriptor_type_lists: lists,
                });
            }
            Scheme::Push => resources.flags = SetFlags::PUSH_DESCRIPTOR_KHR,
            Scheme::Buffer => {
                resources.flags = SetFlags::DESCRIPTOR_BUFFER_EXT;
                samplers.flags = resources.flags | SetFlags::EMBEDDED_IMMUTABLE_SAMPLERS_EXT;
            }
        }
        Ref::new(PipelineLayout {
            set_layouts: vec![Ref::new(resources), Ref::new(samplers)],
            push_constant_ranges: vec![PushConstantRange {
                stage_flags: vk::ShaderStageFlags::ALL,
                offset: 0,
                size: PUSH_BYTES,
            }],
            ..PipelineLayout::default()
        })
    }
}

pub struct Bindings<'a> {
    scene: &'a Scene<'a>,
    scheme: Scheme,
    pub layout: vk::PipelineLayout,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    pool: vk::DescriptorPool,
    /// The last of the layout's sets: those that come from the pool.
    sets: Vec<vk::DescriptorSet>,
}

impl<'a> Bindings<'a> {
    pub fn new(scene: &'a Scene<'a>, scheme: Scheme, factory: &'a Factory) -> anyhow::Result<Self> {
        let (layout, mut builder) = (scheme.layout(), factory.builder());
        let layout = layout.get().context("no layout")?;
        let set_layouts = layout
            .set_layouts
            .iter()
            .flat_map(Ref::get)
            .map(|set| builder.handle(set));
        let mut bindings = Self {
            set_layouts: set_layouts.collect::<Result<_, _>>()?,
            layout: builder.handle(layout)?,
            pool: vk::DescriptorPool::null(),
            sets: Vec::new(),
            scene,
            scheme,
        };
        let pooled = match scheme {
            Scheme::Dynamic | Scheme::Inline => &bindings.set_layouts[..],
            Scheme::Push => &bindings.set_layouts[1..],
            Scheme::Buffer => return Ok(bindings),
        };
        let types = scheme
            .types()
            .into_iter()
            .chain([Type::SAMPLER, Type::MUTABLE_EXT]);
        let descriptor_count = CONSTANT_BYTES;
        let sizes = Vec::from_iter(types.map(|ty| vk::DescriptorPoolSize {
            ty,
            descriptor_count,
        }));
        let mut inline = vk::DescriptorPoolInlineUniformBlockCreateInfo::default()
            .max_inline_uniform_block_bindings(1);
        let pool = vk::DescriptorPoolCreateInfo::default()
            .max_sets(2)
            .pool_sizes(&sizes)
            .push_next(&mut inline);
        let device = &scene.gpu.device;
        // SAFETY: the infos borrow all that they point to, and the layouts are the device's.
        unsafe {
            bindings.pool = device.create_descriptor_pool(&pool, None)?;
            let allocate = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(bindings.pool)
                .set_layouts(pooled);
            bindings.sets = device.allocate_descriptor_sets(&allocate)?;
        }
        Ok(bindings)
    }

    /// # Safety
    /// `commands` is recording, and no run is in progress.
    pub unsafe fn bind(&self, commands: vk::CommandBuffer, point: vk::PipelineBindPoint) {
        let (gpu, layout) = (self.scene.gpu, self.layout);
        // SAFETY: the caller's promise. The mapping holds the constants.
        unsafe {
            if self.scheme == Scheme::Buffer {
                return self.bind_buffer(commands, point);
            }
            let constants = self.scene.mapped.add(CONSTANTS as usize);
            let constants = std::slice::from_raw_parts(constants, CONSTANT_BYTES as usize);
            for ((binding, kind), offset) in (0..).zip(self.scheme.types()).zip(OFFSETS) {
                let is_dynamic = kind == Type::UNIFORM_BUFFER_DYNAMIC;
                let buffer = vk::DescriptorBufferInfo::default()
                    .buffer(self.scene.buffer)
                    .range(REGION);
                let (buffer, image) = (
                    [buffer.offset(if is_dynamic { 0 } else { offset })],
                    [self.image()],
                );
                let mut inline =
                    vk::WriteDescriptorSetInlineUniformBlock::default().data(constants);
                // A write reads only the array that its type calls for.
                let write = vk::WriteDescriptorSet::default()
                    .dst_binding(binding)
                    .descriptor_type(kind);
                let mut write = write.buffer_info(&buffer).image_info(&image);
                if kind == Type::INLINE_UNIFORM_BLOCK {
                    write = write
                        .descriptor_count(CONSTANT_BYTES)
                        .push_next(&mut inline);
                }
                match self.scheme {
                    Scheme::Push => {
                        push_descriptor::Device::new(&gpu.adapter.instance, &gpu.device)
                            .cmd_push_descriptor_set(commands, point, layout, 0, &[write])
                    }
                    _ => gpu
                        .device
                        .update_descriptor_sets(&[write.dst_set(self.sets[0])], &[]),
                }
            }
            let first = (self.set_layouts.len() - self.sets.len()) as u32;
            let dynamic = (self.scheme == Scheme::Dynamic).then_some(CONSTANTS);
            gpu.device.cmd_bind_descriptor_sets(
                commands,
                point,
                layout,
                first,
                &self.sets,
                dynamic.as_slice(),
            );
        }
    }

    unsafe fn bind_buffer(&self, commands: vk::CommandBuffer, point: vk::PipelineBindPoint) {
        let Scene {
            gpu,
            buffer,
            mapped,
            ..
        } = *self.scene;
        let functions = descriptor_buffer::Device::new(&gpu.adapter.instance, &gpu.device);
        let mut sizes = vk::PhysicalDeviceDescriptorBufferPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut sizes);
        // SAFETY: the caller's promise. The set fits its region of the mapping many times over.
        unsafe {
            gpu.adapter
                .instance
                .get_physical_device_properties2(gpu.adapter.physical, &mut properties);
            let address = gpu
                .device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            for ((binding, kind), offset) in (0..).zip(self.scheme.types()).zip(OFFSETS) {
                let range = vk::DescriptorAddressInfoEXT::default()
                    .address(address + offset)
                    .range(REGION);
                let image = self.image();
                let of_image = vk::DescriptorDataEXT {
                    p_sampled_image: &image,
                };
                let of_buffer = vk::DescriptorDataEXT {
                    p_storage_buffer: &range,
                };
                let (data, size) = match kind {
                    Type::COMBINED_IMAGE_SAMPLER => {
                        (of_image, sizes.combined_image_sampler_descriptor_size)
                    }
                    Type::SAMPLED_IMAGE => (of_image, sizes.sampled_image_descriptor_size),
                    Type::UNIFORM_BUFFER => (of_buffer, sizes.uniform_buffer_descriptor_size),
                    _ => (of_buffer, sizes.storage_buffer_descriptor_size),
                };
                let place = DESCRIPTORS
                    + functions
                        .get_descriptor_set_layout_binding_offset(self.set_layouts[0], binding);
                let place = std::slice::from_raw_parts_mut(mapped.add(place as usize), size);
                functions.get_descriptor(
                    &vk::DescriptorGetInfoEXT::default().ty(kind).data(data),
                    place,
                );
            }
            let usage = vk::BufferUsageFlags::RESOURCE_DESCRIPTOR_BUFFER_EXT
                | vk::BufferUsageFlags::SAMPLER_DESCRIPTOR_BUFFER_EXT;
            let bound = vk::DescriptorBufferBindingInfoEXT::default()
                .address(address)
                .usage(usage);
            functions.cmd_bind_descriptor_buffers(commands, &[bound]);
            functions.cmd_set_descriptor_buffer_offsets(
                commands,
                point,
                self.layout,
                0,
                &[0],
                &[DESCRIPTORS],
            );
            functions.cmd_bind_descriptor_buffer_embedded_samplers(commands, point, self.layout, 1);
        }
    }

    fn image(&self) -> vk::DescriptorImageInfo {
        vk::DescriptorImageInfo {
            sampler: self.scene.sampler,
            image_view: self.scene.texture(),
            image_layout: vk::ImageLayout::GENERAL,
        }
    }
}

impl Drop for Bindings<'_> {
    fn drop(&mut self) {
        // SAFETY: the pool is ours or null, and every run has been waited for.
        unsafe {
            self.scene
                .gpu
                .device
                .destroy_descriptor_pool(self.pool, None)
        };
    }
}
