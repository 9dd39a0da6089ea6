//! A script's buffers. Each is a mapped Vulkan buffer, and gains an image once it is used as
//! one. The contents move between the two on demand.

use anyhow::{Context, Result};
use ash::{Device, vk};

use super::Session;
use crate::amber::script::{Buffer, View};

pub struct Resource {
    buffer: vk::Buffer,
    /// What shaders see of a sparse buffer.
    sparse: Option<vk::Buffer>,
    mapping: *mut u8,
    image: Option<vk::Image>,
    image_is_current: bool,
    buffer_is_current: bool,
}

impl Resource {
    /// Saves copying into an image that is about to be overwritten.
    pub fn discard_contents(&mut self) {
        self.image_is_current = true;
    }
}

pub fn aspects(buffer: &Buffer) -> vk::ImageAspectFlags {
    use vk::{Format, ImageAspectFlags as Aspects};
    match buffer.layout.format {
        Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => Aspects::DEPTH,
        Format::S8_UINT => Aspects::STENCIL,
        Format::D16_UNORM_S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
            Aspects::DEPTH | Aspects::STENCIL
        }
        _ => Aspects::COLOR,
    }
}

/// Each aspect of the first level, and of as many more as the bytes hold. Stencil values follow all
/// the depth values.
pub fn copies(buffer: &Buffer) -> Vec<vk::BufferImageCopy> {
    use vk::ImageAspectFlags as Aspects;
    let all = aspects(buffer);
    let texels_before = |level| (0..level).map(|level| buffer.texels(level)).sum::<u32>();
    let held = |&level: &u32| level == 0 || texels_before(level + 1) <= buffer.elements();
    let copy = |(aspect, level)| {
        let [width, height, depth] = buffer.level_extent(level);
        let start = u64::from(texels_before(level)) * buffer.layout.stride as u64;
        let after_depth = aspect == Aspects::STENCIL && all.contains(Aspects::DEPTH);
        let depth_bytes = buffer.layout.channels[0].bits.next_power_of_two() as u32 / 8;
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(aspect)
            .mip_level(level)
            .layer_count(buffer.layers);
        vk::BufferImageCopy::default()
            .buffer_offset(start + u64::from(after_depth) * u64::from(width * height * depth_bytes))
            .image_subresource(layers)
            .image_extent(vk::Extent3D {
                width,
                height,
                depth,
            })
    };
    let present = [Aspects::COLOR, Aspects::DEPTH, Aspects::STENCIL].into_iter();
    present
        .filter(|&aspect| all.contains(aspect))
        .flat_map(|aspect| {
            (0..buffer.levels)
                .filter(held)
                .map(move |level| (aspect, level))
        })
        .map(copy)
        .collect()
}

pub fn image_info(buffer: &Buffer) -> vk::ImageCreateInfo<'static> {
    use vk::ImageCreateFlags as Flags;
    let [width, height, depth] = buffer.extent;
    let flags = match buffer.view_type {
        _ if !buffer.resident.is_empty() => Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY,
        Some(vk::ImageViewType::CUBE | vk::ImageViewType::CUBE_ARRAY) => Flags::CUBE_COMPATIBLE,
        _ => Flags::empty(),
    };
    vk::ImageCreateInfo::default()
        .image_type(buffer.dimensions)
        .format(buffer.layout.format)
        .extent(vk::Extent3D {
            width,
            height,
            depth,
        })
        .mip_levels(buffer.levels)
        .array_layers(buffer.layers)
        .flags(flags)
        .samples(vk::SampleCountFlags::from_raw(buffer.samples))
}

impl Session<'_> {
    pub(super) fn allocate(
        &mut self,
        requirements: vk::MemoryRequirements,
        properties: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        let mut types = (0..).zip(self.gpu.memory.memory_types_as_slice());
        let suitable = types.find(|(index, kind)| {
            requirements.memory_type_bits >> index & 1 != 0
                && kind.property_flags.contains(properties)
        });
        let mut addressed =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .push_next(&mut addressed)
            .allocation_size(requirements.size)
            .memory_type_index(suitable.context("no suitable memory")?.0);
        // SAFETY: see the parent module.
        let memory = unsafe { self.gpu.device.allocate_memory(&info, None) }?;
        Ok(self.own(memory, Device::free_memory))
    }

    pub(super) fn create_buffer(&mut self, buffer: &Buffer) -> Result<Resource> {
        // Transfers, texel, uniform and storage buffers, indices, vertices and commands.
        const ALL_USES: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(0x1ff);
        use vk::MemoryPropertyFlags as Properties;
        let (device, bytes, resident) = (&self.gpu.device, &buffer.bytes, &buffer.resident);
        let is_sparse = !resident.is_empty() && buffer.extent == [1; 3];
        let info = vk::BufferCreateInfo::default()
            .size(bytes.len().max(1) as u64)
            .usage(ALL_USES | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS | self.feedback_usage());
        // SAFETY: see the parent module. The mapping is at least as long as `bytes`.
        unsafe {
            let buffer = self.own(device.create_buffer(&info, None)?, Device::destroy_buffer);
            let requirements = device.get_buffer_memory_requirements(buffer);
            let mappable = Properties::HOST_VISIBLE | Properties::HOST_COHERENT;
            let memory = self.allocate(requirements, mappable)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            let mapping = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?;
            let mapping = mapping.cast::<u8>();
            mapping.copy_from(bytes.as_ptr(), bytes.len());
            Ok(Resource {
                buffer,
                sparse: is_sparse
                    .then(|| self.sparse_alias(info, memory, resident))
                    .transpose()?,
                mapping,
                image: None,
                image_is_current: false,
                buffer_is_current: true,
            })
        }
    }

    fn image_usage(&self, index: usize) -> vk::ImageUsageFlags {
        use vk::{DescriptorType as Type, ImageUsageFlags as Usage};
        let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let is_this = |view: View| view.buffer == index;
        for pipeline in &self.script.pipelines {
            if pipeline.depth_stencil.is_some_and(is_this) {
                usage |= Usage::DEPTH_STENCIL_ATTACHMENT;
            } else if pipeline.attachments().any(is_this) {
                usage |= Usage::COLOR_ATTACHMENT;
            }
            for binding in &pipeline.bindings {
                if binding
                    .elements
                    .iter()
                    .any(|element| element.view.is_some_and(is_this))
                {
                    usage |= match binding.kind {
                        Type::STORAGE_IMAGE => Usage::STORAGE,
                        Type::INPUT_ATTACHMENT => Usage::INPUT_ATTACHMENT,
                        _ => Usage::SAMPLED,
                    };
                }
            }
        }
        usage
    }

    pub(super) fn create_image(
        &mut self,
        index: usize,
        info: &vk::ImageCreateInfo,
    ) -> Result<vk::Image> {
        let (device, buffer) = (&self.gpu.device, &self.script.buffers[index]);
        // SAFETY: see the parent module.
        unsafe {
            let image = self.own(device.create_image(info, None)?, Device::destroy_image);
            if buffer.resident.is_empty() {
                let requirements = device.get_image_memory_requirements(image);
                let memory = self.allocate(requirements, Default::default())?;
                device.bind_image_memory(image, memory, 0)?;
            } else {
                self.bind_tiles(image, index)?;
            }
            let barrier = vk::ImageMemoryBarrier::default()
                .image(image)
                .new_layout(vk::ImageLayout::GENERAL)
                .subresource_range(range(aspects(buffer), 0, buffer.levels));
            let (stages, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, Default::default());
            self.gpu.submit(|device, commands| {
                device.cmd_pipeline_barrier(commands, stages, stages, flags, &[], &[], &[barrier]);
            })?;
            Ok(image)
        }
    }

    /// Brings the image up to date, for a command that may write it.
    pub(super) fn as_image(&mut self, index: usize) -> Result<vk::Image> {
        let image = match self.resources[index].image {
            Some(image) => image,
            None => {
                let info = image_info(&self.script.buffers[index]);
                self.create_image(index, &info.usage(self.image_usage(index)))?
            }
        };
        let (resource, buffer) = (&mut self.resources[index], &self.script.buffers[index]);
        resource.image = Some(image);
        // Multisampled images cannot be copied to or from buffers.
        if buffer.samples == 1 {
            if !resource.image_is_current {
                let (source, layout) = (resource.buffer, vk::ImageLayout::GENERAL);
                // SAFETY: see the parent module.
                self.gpu.submit(|device, commands| unsafe {
                    device.cmd_copy_buffer_to_image(
                        commands,
                        source,
                        image,
                        layout,
                        &copies(buffer),
                    );
                })?;
            }
            (resource.image_is_current, resource.buffer_is_current) = (true, false);
        }
        Ok(image)
    }

    /// Brings the buffer up to date, for a command that may write it.
    pub(super) fn as_buffer(&mut self, index: usize) -> Result<vk::Buffer> {
        self.download(index)?;
        self.resources[index].image_is_current = false;
        let resource = &self.resources[index];
        Ok(resource.sparse.unwrap_or(resource.buffer))
    }

    fn download(&mut self, index: usize) -> Result<()> {
        let resource = &mut self.resources[index];
        if let Some(image) = resource.image.filter(|_| !resource.buffer_is_current) {
            let (copies, layout) = (
                copies(&self.script.buffers[index]),
                vk::ImageLayout::GENERAL,
            );
            // SAFETY: see the parent module.
            self.gpu.submit(|device, commands| unsafe {
                device.cmd_copy_image_to_buffer(commands, image, layout, resource.buffer, &copies);
            })?;
        }
        resource.buffer_is_current = true;
        Ok(())
    }

    fn mapped(&mut self, index: usize) -> &mut [u8] {
        let size = self.script.buffers[index].bytes.len();
        // SAFETY: the buffer was made and mapped with this size, and the GPU is idle.
        unsafe { std::slice::from_raw_parts_mut(self.resources[index].mapping, size) }
    }

    pub fn address(&self, index: usize) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.resources[index].buffer);
        // SAFETY: see the parent module.
        unsafe { self.gpu.device.get_buffer_device_address(&info) }
    }

    pub fn read(&mut self, index: usize) -> Result<Vec<u8>> {
        self.download(index)?;
        Ok(self.mapped(index).to_vec())
    }

    pub fn write(&mut self, index: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        self.as_buffer(index)?;
        let place = self.mapped(index).get_mut(offset..offset + bytes.len());
        place
            .context("the buffer is too short")?
            .copy_from_slice(bytes);
        Ok(())
    }

    /// A view of one level for an attachment, or of all from there on for a shader.
    pub(super) fn image_view(&mut self, view: View, attachment: bool) -> Result<vk::ImageView> {
        let buffer = &self.script.buffers[view.buffer];
        let range = match aspects(buffer) {
            all if attachment => range(all, view.level, 1),
            all if all.contains(vk::ImageAspectFlags::DEPTH) => range(
                vk::ImageAspectFlags::DEPTH,
                view.level,
                vk::REMAINING_MIP_LEVELS,
            ),
            all => range(all, view.level, vk::REMAINING_MIP_LEVELS),
        };
        let info = vk::ImageViewCreateInfo::default()
            .image(self.as_image(view.buffer)?)
            .view_type(
                buffer
                    .view_type
                    .unwrap_or(vk::ImageViewType::from_raw(buffer.dimensions.as_raw())),
            )
            .format(buffer.layout.format)
            .subresource_range(range);
        // SAFETY: see the parent module.
        let view = unsafe { self.gpu.device.create_image_view(&info, None) }?;
        Ok(self.own(view, Device::destroy_image_view))
    }
}

pub fn range(aspects: vk::ImageAspectFlags, level: u32, levels: u32) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspects)
        .base_mip_level(level)
        .level_count(levels)
        .layer_count(vk::REMAINING_ARRAY_LAYERS)
}
