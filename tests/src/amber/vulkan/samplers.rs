//! Samplers, and the images of several planes that those with a YCbCr conversion read.

use anyhow::Result;
use ash::{Device, vk};

use super::Session;
use super::resources::{copies, image_info, range};

#[derive(Clone, Copy)]
pub struct Sampler {
    pub handle: vk::Sampler,
    pub conversion: Option<(vk::SamplerYcbcrConversion, vk::Format)>,
}

impl Session<'_> {
    pub(super) fn create_sampler(&mut self, index: usize) -> Result<Sampler> {
        let (device, mut info) = (&self.gpu.device, self.script.samplers[index]);
        let (mut conversion, mut chained) = (None, vk::SamplerYcbcrConversionInfo::default());
        // SAFETY: see the parent module.
        unsafe {
            if let Some(given) = self.script.conversions.get(&index) {
                let given = given.chroma_filter(info.mag_filter);
                let made = device.create_sampler_ycbcr_conversion(&given, None)?;
                chained.conversion = self.own(made, Device::destroy_sampler_ycbcr_conversion);
                conversion = Some((made, given.format));
                info.p_next = (&raw const chained).cast();
            }
            let handle = self.own(device.create_sampler(&info, None)?, Device::destroy_sampler);
            Ok(Sampler { handle, conversion })
        }
    }

    /// A view of a new image, whose planes are copies of a buffer and of those that it names.
    pub(super) fn planar_view(
        &mut self,
        index: usize,
        (conversion, format): (vk::SamplerYcbcrConversion, vk::Format),
    ) -> Result<vk::ImageView> {
        use vk::{ImageAspectFlags as Aspects, ImageUsageFlags as Usage};
        let first = &self.script.buffers[index];
        let info = image_info(first)
            .format(format)
            .usage(Usage::SAMPLED | Usage::TRANSFER_DST);
        let image = self.create_image(index, &info)?;
        let planes = std::iter::once(&index).chain(&first.planes);
        for (&plane, aspect) in planes.zip([Aspects::PLANE_0, Aspects::PLANE_1, Aspects::PLANE_2]) {
            let (source, mut copy) = (
                self.as_buffer(plane)?,
                copies(&self.script.buffers[plane])[0],
            );
            copy.image_subresource.aspect_mask = aspect;
            // SAFETY: see the parent module.
            self.gpu.submit(|device, commands| unsafe {
                let layout = vk::ImageLayout::GENERAL;
                device.cmd_copy_buffer_to_image(commands, source, image, layout, &[copy]);
            })?;
        }
        let mut chained = vk::SamplerYcbcrConversionInfo::default().conversion(conversion);
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(format)
            .subresource_range(range(Aspects::COLOR, 0, 1))
            .push_next(&mut chained);
        // SAFETY: see the parent module.
        let view = unsafe { self.gpu.device.create_image_view(&info, None) }?;
        Ok(self.own(view, Device::destroy_image_view))
    }
}
