//! The buffers and images that the self-test's shaders work on, and one run of a pipeline.

use anyhow::Context;
use ash::prelude::VkResult;
use ash::vk::{self, ImageLayout};

use super::bindings::Bindings;
use crate::gpu::Gpu;

/// The side of the square render target, whose pixels are a run's results.
pub const SIDE: u32 = 32;
pub const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;
pub const PUSH_BYTES: u32 = 128;
pub const VERTEX_STRIDE: u32 = 12;

/// One buffer holds regions of this size: arbitrary bits, vertices, descriptors and results.
pub const REGION: u64 = (4 * SIDE * SIDE) as u64;
const VERTICES: u64 = REGION;
pub const DESCRIPTORS: u64 = 2 * REGION;
pub const RESULTS: u64 = 3 * REGION;
const TEXTURE_SIDE: u32 = 4;
const TEXTURE_LAYERS: u32 = 3;
/// A triangle of each winding.
const CORNERS: [[f32; 2]; 6] = [
    [-0.9, -0.8],
    [0.8, -0.9],
    [-0.7, 0.9],
    [0.9, 0.95],
    [0.95, -0.5],
    [-0.4, 0.85],
];
/// A shader that never ends is a failure, and not a wait for ever.
const TIMEOUT_NANOSECONDS: u64 = 20_000_000_000;

pub struct Scene<'a> {
    pub gpu: &'a Gpu,
    pub buffer: vk::Buffer,
    pub mapped: *mut u8,
    pub sampler: vk::Sampler,
    memories: Vec<vk::DeviceMemory>,
    /// The texture, then the render target.
    images: Vec<(vk::Image, vk::ImageView)>,
    commands: vk::CommandPool,
    fence: vk::Fence,
}

impl<'a> Scene<'a> {
    pub fn new(gpu: &'a Gpu) -> anyhow::Result<Self> {
        let mut scene = Self {
            gpu,
            memories: Vec::new(),
            images: Vec::new(),
            buffer: vk::Buffer::null(),
            mapped: std::ptr::null_mut(),
            sampler: vk::Sampler::null(),
            commands: vk::CommandPool::null(),
            fence: vk::Fence::null(),
        };
        // SAFETY: each step uses only what the ones before it made, on one device.
        unsafe {
            scene.add_buffer()?;
            scene.add_image(TEXTURE_SIDE, TEXTURE_LAYERS, vk::ImageUsageFlags::SAMPLED)?;
            scene.add_image(SIDE, 1, vk::ImageUsageFlags::COLOR_ATTACHMENT)?;
            scene.sampler = gpu.device.create_sampler(&Default::default(), None)?;
            scene.commands = gpu.device.create_command_pool(&Default::default(), None)?;
            scene.fence = gpu.device.create_fence(&Default::default(), None)?;
        }
        Ok(scene)
    }

    pub fn texture(&self) -> vk::ImageView {
        self.images[0].1
    }

    /// Dispatches or draws with a pipeline, and returns its results.
    ///
    /// # Safety
    /// The pipeline is of this kind, and has the layout of `bindings`.
    pub unsafe fn run(
        &self,
        pipeline: vk::Pipeline,
        kind: vk::PipelineBindPoint,
        bindings: &Bindings,
    ) -> VkResult<Vec<u8>> {
        let device = &self.gpu.device;
        let allocate = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.commands)
            .command_buffer_count(1);
        // SAFETY: the caller's promise, and the GPU is idle whenever we touch the mapping.
        unsafe {
            self.mapped
                .add(RESULTS as usize)
                .write_bytes(0, REGION as usize);
            let commands = device.allocate_command_buffers(&allocate)?[0];
            device.begin_command_buffer(commands, &Default::default())?;
            self.record(commands, pipeline, kind, bindings);
            device.end_command_buffer(commands)?;
            let submit = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
            device.queue_submit(device.get_device_queue(0, 0), &[submit], self.fence)?;
            device.wait_for_fences(&[self.fence], true, TIMEOUT_NANOSECONDS)?;
            device.reset_fences(&[self.fence])?;
            Ok(
                std::slice::from_raw_parts(self.mapped.add(RESULTS as usize), REGION as usize)
                    .to_vec(),
            )
        }
    }

    unsafe fn record(
        &self,
        commands: vk::CommandBuffer,
        pipeline: vk::Pipeline,
        kind: vk::PipelineBindPoint,
        bindings: &Bindings,
    ) {
        let device = &self.gpu.device;
        let (texture, (target, view)) = (self.images[0].0, self.images[1]);
        let attachment = [vk::RenderingAttachmentInfo::default()
            .image_view(view)
            .image_layout(ImageLayout::GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)];
        let area = vk::Extent2D::default().width(SIDE).height(SIDE);
        let rendering = vk::RenderingInfo::default()
            .render_area(area.into())
            .layer_count(1)
            .color_attachments(&attachment);
        let pushed: Vec<_> = arbitrary_bytes().rev().take(PUSH_BYTES as usize).collect();
        // SAFETY: the caller's promise.
        unsafe {
            self.barrier(commands, ImageLayout::UNDEFINED);
            let upload = region(0, TEXTURE_SIDE, TEXTURE_LAYERS);
            device.cmd_copy_buffer_to_image(
                commands,
                self.buffer,
                texture,
                ImageLayout::GENERAL,
                &[upload],
            );
            self.barrier(commands, ImageLayout::GENERAL);
            device.cmd_bind_pipeline(commands, kind, pipeline);
            bindings.bind(commands, kind);
            device.cmd_push_constants(
                commands,
                bindings.layout,
                vk::ShaderStageFlags::ALL,
                0,
                &pushed,
            );
            if kind == vk::PipelineBindPoint::COMPUTE {
                device.cmd_dispatch(commands, 2, 2, 1);
            } else {
                device.cmd_bind_vertex_buffers(commands, 0, &[self.buffer], &[VERTICES]);
                device.cmd_begin_rendering(commands, &rendering);
                device.cmd_draw(commands, CORNERS.len() as u32, 2, 0, 1);
                device.cmd_end_rendering(commands);
                self.barrier(commands, ImageLayout::GENERAL);
                let download = region(RESULTS, SIDE, 1);
                device.cmd_copy_image_to_buffer(
                    commands,
                    target,
                    ImageLayout::GENERAL,
                    self.buffer,
                    &[download],
                );
            }
            self.barrier(commands, ImageLayout::GENERAL);
        }
    }

    /// Orders everything, and leaves the images in the general layout.
    unsafe fn barrier(&self, commands: vk::CommandBuffer, from: ImageLayout) {
        let (write, stages) = (
            vk::AccessFlags::MEMORY_WRITE,
            vk::PipelineStageFlags::ALL_COMMANDS,
        );
        let any = write | vk::AccessFlags::MEMORY_READ;
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(write)
            .dst_access_mask(any | vk::AccessFlags::HOST_READ);
        let images = self.images.iter().map(|&(image, _)| {
            vk::ImageMemoryBarrier::default()
                .image(image)
                .subresource_range(whole_image())
                .src_access_mask(write)
                .dst_access_mask(any)
                .old_layout(from)
                .new_layout(ImageLayout::GENERAL)
        });
        let (images, after) = (
            Vec::from_iter(images),
            stages | vk::PipelineStageFlags::HOST,
        );
        // SAFETY: the command buffer is recording.
        unsafe {
            (self.gpu.device).cmd_pipeline_barrier(
                commands,
                stages,
                after,
                Default::default(),
                &[memory],
                &[],
                &images,
            )
        };
    }

    unsafe fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> anyhow::Result<vk::DeviceMemory> {
        let adapter = &self.gpu.adapter;
        // SAFETY: the physical device is the instance's own.
        let offered = unsafe {
            adapter
                .instance
                .get_physical_device_memory_properties(adapter.physical)
        };
        let suits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 != 0
                && offered.memory_types[index as usize]
                    .property_flags
                    .contains(flags)
        };
        let index = (0..offered.memory_type_count)
            .find(suits)
            .context("the device has no suitable memory")?;
        let mut addressable =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .push_next(&mut addressable)
            .allocation_size(needs.size)
            .memory_type_index(index);
        // SAFETY: the info is valid.
        let memory = unsafe { self.gpu.device.allocate_memory(&info, None) }?;
        self.memories.push(memory);
        Ok(memory)
    }

    unsafe fn add_buffer(&mut self) -> anyhow::Result<()> {
        use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Memory};
        let mut contents: Vec<_> = arbitrary_bytes().collect();
        for (corner, tint) in CORNERS.iter().zip(contents.clone().chunks(4)) {
            contents.extend(corner.iter().flat_map(|axis| axis.to_le_bytes()));
            contents.extend(tint);
        }
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::SHADER_DEVICE_ADDRESS
            | Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT
            | Usage::SAMPLER_DESCRIPTOR_BUFFER_EXT;
        let info = vk::BufferCreateInfo::default()
            .size(RESULTS + REGION)
            .usage(usage);
        let device = &self.gpu.device;
        // SAFETY: the mapping is as long as the buffer, which is longer than the contents.
        unsafe {
            self.buffer = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(self.buffer);
            let memory = self.allocate(needs, Memory::HOST_VISIBLE | Memory::HOST_COHERENT)?;
            device.bind_buffer_memory(self.buffer, memory, 0)?;
            self.mapped = device
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
                .cast();
            self.mapped.copy_from(contents.as_ptr(), contents.len());
        }
        Ok(())
    }

    unsafe fn add_image(
        &mut self,
        side: u32,
        layers: u32,
        usage: vk::ImageUsageFlags,
    ) -> anyhow::Result<()> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(FORMAT)
            .extent(region(0, side, layers).image_extent)
            .mip_levels(1)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        let view = vk::ImageViewCreateInfo::default()
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(FORMAT)
            .subresource_range(whole_image());
        let device = &self.gpu.device;
        // SAFETY: the infos are valid.
        unsafe {
            let image = device.create_image(&info, None)?;
            let memory = self.allocate(
                device.get_image_memory_requirements(image),
                Default::default(),
            )?;
            device.bind_image_memory(image, memory, 0)?;
            self.images
                .push((image, device.create_image_view(&view.image(image), None)?));
        }
        Ok(())
    }
}

impl Drop for Scene<'_> {
    fn drop(&mut self) {
        let device = &self.gpu.device;
        // SAFETY: each handle is ours or null, and every run has been waited for.
        unsafe {
            device.destroy_fence(self.fence, None);
            device.destroy_command_pool(self.commands, None);
            device.destroy_sampler(self.sampler, None);
            device.destroy_buffer(self.buffer, None);
            for &(image, view) in &self.images {
                device.destroy_image_view(view, None);
                device.destroy_image(image, None);
            }
            self.memories
                .iter()
                .for_each(|&memory| device.free_memory(memory, None));
        }
    }
}

fn arbitrary_bytes() -> impl DoubleEndedIterator<Item = u8> {
    (1..=REGION as u32).map(|index| (index.wrapping_pow(3).wrapping_mul(0x9e37_79b9) >> 24) as u8)
}

fn whole_image() -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(vk::REMAINING_ARRAY_LAYERS)
}

fn region(offset: u64, side: u32, layers: u32) -> vk::BufferImageCopy {
    let layers = vk::ImageSubresourceLayers::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .layer_count(layers);
    let extent = vk::Extent3D::default().width(side).height(side).depth(1);
    vk::BufferImageCopy::default()
        .buffer_offset(offset)
        .image_subresource(layers)
        .image_extent(extent)
}
