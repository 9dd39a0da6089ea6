//! Pipeline layouts, descriptor sets and push constants.

use anyhow::{Context, Result};
use ash::vk::DescriptorType as Type;
use ash::{Device, vk};

use super::Session;
use crate::amber::script::{Binding, Descriptor};

const STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::ALL;

#[derive(Clone)]
pub struct Layout {
    pub handle: vk::PipelineLayout,
    sets: Vec<vk::DescriptorSet>,
}

impl Session<'_> {
    pub(super) fn layout(&mut self, index: usize) -> Result<Layout> {
        if let Some(layout) = self.layouts.get(&index) {
            return Ok(layout.clone());
        }
        let (device, state) = (&self.gpu.device, &self.script.pipelines[index]);
        let describe = |binding: &Binding| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding.binding)
                .descriptor_type(binding.kind)
                .descriptor_count(binding.elements.len() as u32)
                .stage_flags(STAGES)
        };
        let mut set_layouts = Vec::new();
        for set in 0..state.bindings.last().map_or(0, |last| last.set + 1) {
            let members = state.bindings.iter().filter(|binding| binding.set == set);
            let members: Vec<_> = members.map(describe).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&members);
            // SAFETY: see the parent module.
            let layout = unsafe { device.create_descriptor_set_layout(&info, None) }?;
            set_layouts.push(self.own(layout, Device::destroy_descriptor_set_layout));
        }
        let push_range = state.push_constants.map(|buffer| {
            let size = self.script.buffers[buffer].bytes.len().next_multiple_of(4);
            vk::PushConstantRange::default()
                .stage_flags(STAGES)
                .size(size as u32)
        });
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(push_range.as_slice());
        // SAFETY: see the parent module.
        let handle = unsafe { device.create_pipeline_layout(&info, None) }?;
        let layout = Layout {
            handle: self.own(handle, Device::destroy_pipeline_layout),
            sets: self.allocate_sets(&set_layouts, &state.bindings)?,
        };
        self.layouts.insert(index, layout.clone());
        Ok(layout)
    }

    fn allocate_sets(
        &mut self,
        layouts: &[vk::DescriptorSetLayout],
        bindings: &[Binding],
    ) -> Result<Vec<vk::DescriptorSet>> {
        if layouts.is_empty() {
            return Ok(Vec::new());
        }
        let size = |binding: &Binding| vk::DescriptorPoolSize {
            ty: binding.kind,
            descriptor_count: binding.elements.len() as u32,
        };
        let sizes: Vec<_> = bindings.iter().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(layouts.len() as u32)
            .pool_sizes(&sizes);
        let device = &self.gpu.device;
        // SAFETY: see the parent module.
        unsafe {
            let pool = device.create_descriptor_pool(&info, None)?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.own(pool, Device::destroy_descriptor_pool))
                .set_layouts(layouts);
            Ok(device.allocate_descriptor_sets(&info)?)
        }
    }

    /// Brings what a pipeline reads up to date, and returns the commands that bind it.
    pub(super) fn bind_resources(
        &mut self,
        index: usize,
        point: vk::PipelineBindPoint,
    ) -> Result<impl FnOnce(&Device, vk::CommandBuffer) + use<>> {
        let (state, layout) = (&self.script.pipelines[index], self.layout(index)?);
        let mut offsets = Vec::new();
        for binding in &state.bindings {
            for (element, descriptor) in (0..).zip(&binding.elements) {
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(layout.sets[binding.set as usize])
                    .dst_binding(binding.binding)
                    .dst_array_element(element)
                    .descriptor_type(binding.kind);
                self.write_descriptor(write, descriptor)?;
                if let Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC = binding.kind {
                    offsets.push(descriptor.dynamic_offset);
                }
            }
        }
        let constants = state.push_constants.map(|buffer| self.read(buffer));
        let mut constants = constants.transpose()?.unwrap_or_default();
        constants.resize(constants.len().next_multiple_of(4), 0);
        let Layout { handle, sets } = layout;
        // SAFETY: see the parent module.
        Ok(move |device: &Device, commands| unsafe {
            if !sets.is_empty() {
                device.cmd_bind_descriptor_sets(commands, point, handle, 0, &sets, &offsets);
            }
            if !constants.is_empty() {
                device.cmd_push_constants(commands, handle, STAGES, 0, &constants);
            }
        })
    }

    fn write_descriptor(
        &mut self,
        write: vk::WriteDescriptorSet,
        source: &Descriptor,
    ) -> Result<()> {
        let (device, script) = (&self.gpu.device, self.script);
        let index = source
            .view
            .map(|view| view.buffer)
            .context("no buffer is bound");
        // SAFETY: see the parent module.
        let update = |write| unsafe { device.update_descriptor_sets(&[write], &[]) };
        match write.descriptor_type {
            Type::SAMPLER
            | Type::COMBINED_IMAGE_SAMPLER
            | Type::SAMPLED_IMAGE
            | Type::STORAGE_IMAGE => {
                let mut info =
                    vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL);
                if let Some(view) = source.view {
                    info.image_view = self.image_view(view, false)?;
                }
                if let Some(sampler) = source.sampler {
                    // SAFETY: see the parent module.
                    let sampler =
                        unsafe { device.create_sampler(&script.samplers[sampler], None) }?;
                    info.sampler = self.own(sampler, Device::destroy_sampler);
                }
                update(write.image_info(&[info]));
            }
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
                let index = index?;
                let info = vk::BufferViewCreateInfo::default()
                    .buffer(self.as_buffer(index)?)
                    .format(script.buffers[index].layout.format)
                    .range(vk::WHOLE_SIZE);
                // SAFETY: see the parent module.
                let view = unsafe { device.create_buffer_view(&info, None) }?;
                update(write.texel_buffer_view(&[self.own(view, Device::destroy_buffer_view)]));
            }
            _ => {
                let index = index?;
                let start = source.offset + u64::from(source.dynamic_offset);
                let rest = (script.buffers[index].bytes.len() as u64).saturating_sub(start);
                let range = source.range.filter(|&range| range != vk::WHOLE_SIZE);
                let info = vk::DescriptorBufferInfo::default()
                    .buffer(self.as_buffer(index)?)
                    .offset(source.offset)
                    .range(range.unwrap_or(rest));
                update(write.buffer_info(&[info]));
            }
        }
        Ok(())
    }
}
