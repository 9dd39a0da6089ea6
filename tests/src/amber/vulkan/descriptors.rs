//! Pipeline layouts, descriptor sets and push constants.

use anyhow::{Context, Result};
use ash::vk::DescriptorType as Type;
use ash::{Device, vk};

use super::Session;
use crate::amber::script::{Binding, Descriptor};

const STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::ALL;
/// Each plane of an image may take a descriptor from the pool.
const MOST_PLANES: u32 = 3;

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
        let mut set_layouts = Vec::new();
        for set in 0..state.bindings.last().map_or(0, |last| last.set + 1) {
            let members = state.bindings.iter().filter(|binding| binding.set == set);
            let samplers = members
                .clone()
                .map(|binding| self.immutable_samplers(binding));
            let samplers: Vec<_> = samplers.collect();
            let members = members.zip(&samplers).map(|(binding, samplers)| {
                let mut member = vk::DescriptorSetLayoutBinding::default();
                if !samplers.is_empty() {
                    member = member.immutable_samplers(samplers);
                }
                member
                    .binding(binding.binding)
                    .descriptor_type(binding.kind)
                    .descriptor_count(self.descriptor_count(binding))
                    .stage_flags(STAGES)
            });
            let members: Vec<_> = members.collect();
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

    /// Only samplers with a YCbCr conversion are immutable, as they must be.
    fn immutable_samplers(&self, binding: &Binding) -> Vec<vk::Sampler> {
        let numbers = binding
            .elements
            .iter()
            .filter_map(|element| element.sampler);
        let samplers = numbers.map(|number| self.samplers[number]);
        samplers
            .filter_map(|sampler| sampler.conversion.map(|_| sampler.handle))
            .collect()
    }

    /// An inline block counts its bytes.
    fn descriptor_count(&self, binding: &Binding) -> u32 {
        match (binding.kind, binding.elements[0].view) {
            (Type::INLINE_UNIFORM_BLOCK, Some(view)) => {
                self.script.buffers[view.buffer].bytes.len() as u32
            }
            _ => binding.elements.len() as u32,
        }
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
            descriptor_count: self.descriptor_count(binding) * MOST_PLANES,
        };
        let sizes: Vec<_> = bindings.iter().map(size).collect();
        let mut inline = vk::DescriptorPoolInlineUniformBlockCreateInfo::default()
            .max_inline_uniform_block_bindings(bindings.len() as u32);
        let info = vk::DescriptorPoolCreateInfo::default()
            .push_next(&mut inline)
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
            | Type::INPUT_ATTACHMENT
            | Type::STORAGE_IMAGE => {
                let mut info =
                    vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL);
                let sampler = source.sampler.map(|number| self.samplers[number]);
                info.sampler = sampler.map(|sampler| sampler.handle).unwrap_or_default();
                if let Some(view) = source.view {
                    info.image_view = match sampler.and_then(|sampler| sampler.conversion) {
                        Some(conversion) => self.planar_view(view.buffer, conversion)?,
                        None => self.image_view(view, false)?,
                    };
                }
                update(write.image_info(&[info]));
            }
            Type::INLINE_UNIFORM_BLOCK => {
                let bytes = self.read(index?)?;
                let mut data = vk::WriteDescriptorSetInlineUniformBlock::default().data(&bytes);
                let mut write = write.descriptor_count(bytes.len() as u32);
                write.p_next = (&raw mut data).cast_const().cast();
                update(write);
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
