//! Sparse buffers and images, of which only some pages have memory.

use anyhow::{Context, Result};
use ash::{Device, vk};

use super::Session;

const PAGE: u64 = 64 << 10;

/// The numbers of the pages that have memory.
fn resident_pages(resident: &[bool]) -> impl Iterator<Item = u32> {
    (0..)
        .zip(resident)
        .filter_map(|(page, &has)| has.then_some(page))
}

impl Session<'_> {
    /// A buffer whose resident pages are the same pages of `memory`.
    pub(super) fn sparse_alias(
        &mut self,
        info: vk::BufferCreateInfo,
        memory: vk::DeviceMemory,
        resident: &[bool],
    ) -> Result<vk::Buffer> {
        use vk::BufferCreateFlags as Flags;
        let device = &self.gpu.device;
        let info = info.flags(Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY);
        // SAFETY: see the parent module.
        let buffer = unsafe { device.create_buffer(&info, None) }?;
        let buffer = self.own(buffer, Device::destroy_buffer);
        let bind = |page| {
            vk::SparseMemoryBind::default()
                .resource_offset(u64::from(page) * PAGE)
                .size(PAGE)
                .memory(memory)
                .memory_offset(u64::from(page) * PAGE)
        };
        let binds: Vec<_> = resident_pages(resident).map(bind).collect();
        let binds = [vk::SparseBufferMemoryBindInfo::default()
            .buffer(buffer)
            .binds(&binds)];
        (self.gpu).bind_sparse(vk::BindSparseInfo::default().buffer_binds(&binds))?;
        Ok(buffer)
    }

    /// Binds some tiles of the first level, which are numbered in rows, and then in slices.
    pub(super) fn bind_tiles(&mut self, image: vk::Image, index: usize) -> Result<()> {
        let (device, buffer) = (&self.gpu.device, &self.script.buffers[index]);
        // SAFETY: see the parent module.
        let (whole, parts) = unsafe {
            (
                device.get_image_memory_requirements(image),
                device.get_image_sparse_memory_requirements(image),
            )
        };
        let format = parts
            .first()
            .context("the image has no tiles")?
            .format_properties;
        let (tile, memory) = (
            format.image_granularity,
            self.allocate(whole, Default::default())?,
        );
        let columns = buffer.extent[0].div_ceil(tile.width);
        let rows = buffer.extent[1].div_ceil(tile.height);
        let bind = |page: u32| {
            let offset = vk::Offset3D {
                x: (page % columns * tile.width) as i32,
                y: (page / columns % rows * tile.height) as i32,
                z: (page / columns / rows * tile.depth) as i32,
            };
            vk::SparseImageMemoryBind::default()
                .subresource(vk::ImageSubresource::default().aspect_mask(format.aspect_mask))
                .offset(offset)
                .extent(tile)
                .memory(memory)
                .memory_offset(u64::from(page) * whole.alignment)
        };
        let binds: Vec<_> = resident_pages(&buffer.resident).map(bind).collect();
        let binds = [vk::SparseImageMemoryBindInfo::default()
            .image(image)
            .binds(&binds)];
        (self.gpu).bind_sparse(vk::BindSparseInfo::default().image_binds(&binds))
    }
}
