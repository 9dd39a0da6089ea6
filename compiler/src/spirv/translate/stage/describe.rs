//! A module's interface, read from its declarations without translating any code.

use spirv::StorageClass;

use crate::abi::DescriptorKind;
use crate::ir::vulkan::{Dimension, ResourceKind, Slot};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::Id;
use crate::spirv::translate::Translator;
use crate::spirv::translate::storage::layout::Layout;
use crate::spirv::translate::types::{Shape, Ty};
use crate::spirv::{DescriptorUse, Inspection, Varying};

impl Translator<'_> {
    pub fn inspect(mut self) -> Result<Inspection> {
        let mut found = Inspection::default();
        let class_of = |this: &Self, id| {
            let class = this.module.definition(id)?.argument(0);
            Result::Ok(StorageClass::from_u32(class))
        };
        for &id in &self.module.variables {
            let variable = self.module.definition(id)?;
            match class_of(&self, id)? {
                Some(StorageClass::PushConstant) => {
                    let (_, block) = self.variable_type(variable)?;
                    let bytes = Layout::default().size(&self.types, block);
                    found.push_constant_bytes = found.push_constant_bytes.max(bytes);
                }
                Some(
                    StorageClass::UniformConstant
                    | StorageClass::Uniform
                    | StorageClass::StorageBuffer,
                ) => {
                    let (class, pointee) = self.variable_type(variable)?;
                    found
                        .descriptors
                        .push(self.descriptor_use(id, class, pointee)?);
                }
                _ => {}
            }
        }
        found
            .descriptors
            .sort_by_key(|each| (each.set, each.binding));
        found.descriptors.dedup_by(merge_aliases);
        for &id in &self.entry_point()?.interface {
            match class_of(&self, id)? {
                Some(StorageClass::Input) => self.add_varyings(id, &mut found.inputs)?,
                Some(StorageClass::Output) => self.add_varyings(id, &mut found.outputs)?,
                _ => {}
            }
        }
        Ok(found)
    }

    fn descriptor_use(&self, id: Id, class: StorageClass, mut ty: Ty) -> Result<DescriptorUse> {
        let mut count = 1u32;
        while let Shape::Array(element) = self.types[ty].shape {
            count = count.saturating_mul(self.types[ty].length);
            ty = element;
        }
        let kind = match (self.buffer_kind(class, ty), self.types[ty].shape) {
            (Some(ResourceKind::UniformBuffer), _) => DescriptorKind::UniformBuffer,
            (Some(_), _) => DescriptorKind::StorageBuffer,
            (_, Shape::Sampler) => DescriptorKind::Sampler,
            (_, Shape::SampledImage(image)) if image.dimension != Dimension::Buffer => {
                DescriptorKind::CombinedImageSampler
            }
            (_, Shape::Image(image) | Shape::SampledImage(image)) => {
                match (image.dimension, image.storage) {
                    (Dimension::Subpass, _) => DescriptorKind::InputAttachment,
                    (Dimension::Buffer, true) => DescriptorKind::StorageTexelBuffer,
                    (Dimension::Buffer, false) => DescriptorKind::UniformTexelBuffer,
                    (_, true) => DescriptorKind::StorageImage,
                    (_, false) => DescriptorKind::SampledImage,
                }
            }
            _ => return invalid!("uniform %{id} is outside any block, which only OpenGL allows"),
        };
        let binding = self.binding_of(id, ty);
        Ok(DescriptorUse {
            set: binding.set,
            binding: binding.binding,
            kind,
            count: (count != 0).then_some(count),
            name: binding.name,
        })
    }

    fn add_varyings(&mut self, id: Id, varyings: &mut Vec<Varying>) -> Result<()> {
        let first = self.interface.components.len();
        self.pointer(id)?;
        for each in &self.interface.components[first..] {
            for slot in each.slots() {
                let Slot::Location {
                    location,
                    component,
                } = slot
                else {
                    continue;
                };
                let position = varyings.partition_point(|known| known.location < location);
                if varyings
                    .get(position)
                    .is_none_or(|known| known.location != location)
                {
                    let (numeric, bits) = (each.numeric, each.ty.bits);
                    varyings.insert(
                        position,
                        Varying {
                            location,
                            components: 0,
                            numeric,
                            bits,
                        },
                    );
                }
                varyings[position].components |= 1 << component;
            }
        }
        Ok(())
    }
}

/// Folds `alias` into `kept` if they share a binding. An image and a sampler make a combined one.
fn merge_aliases(alias: &mut DescriptorUse, kept: &mut DescriptorUse) -> bool {
    use DescriptorKind::{CombinedImageSampler, Mutable, SampledImage, Sampler};
    if (alias.set, alias.binding) != (kept.set, kept.binding) {
        return false;
    }
    let is_sampling = |kind| matches!(kind, Sampler | SampledImage | CombinedImageSampler);
    if alias.kind != kept.kind {
        let combines = is_sampling(alias.kind) && is_sampling(kept.kind);
        kept.kind = if combines {
            CombinedImageSampler
        } else {
            Mutable
        };
    }
    kept.count = kept.count.zip(alias.count).map(|(a, b)| a.max(b));
    true
}
