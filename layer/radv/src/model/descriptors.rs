//! Where RADV puts each binding within its set.

use raddle_compiler::abi::{
    Binding, BindingAbi, DescriptorKind, Interface, Layout, SetAbi, SetLayout,
};
use raddle_isa::{Chip, Generation};

use super::Series;

const SMALL_DESCRIPTOR: u32 = 16;
const IMAGE_DESCRIPTOR: u32 = 32;

/// The sizes, in bytes, that differ between series and chips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DescriptorSizes {
    pub sampled_image: u32,
    pub combined_image_sampler: u32,
    /// Each plane of a YCbCr image has the room of a combined image sampler, not all of them one.
    pub planes_apart: bool,
}

impl DescriptorSizes {
    pub fn of(series: Series, chip: Chip) -> Self {
        let has_fmask_room = series == Series::Mesa25_0 || chip.generation() < Generation::Gfx11;
        let sampled_image = IMAGE_DESCRIPTOR * if has_fmask_room { 2 } else { 1 };
        Self {
            sampled_image,
            combined_image_sampler: sampled_image + IMAGE_DESCRIPTOR,
            planes_apart: series != Series::Mesa25_0,
        }
    }

    /// The size and alignment of one descriptor.
    fn of_kind(self, kind: DescriptorKind) -> (u32, u32) {
        use DescriptorKind::*;
        match kind {
            DynamicUniformBuffer | DynamicStorageBuffer => (0, 1),
            StorageImage => (IMAGE_DESCRIPTOR, IMAGE_DESCRIPTOR),
            SampledImage | InputAttachment => (self.sampled_image, IMAGE_DESCRIPTOR),
            CombinedImageSampler => (self.combined_image_sampler, IMAGE_DESCRIPTOR),
            InlineUniformBlock => (1, SMALL_DESCRIPTOR),
            _ => (SMALL_DESCRIPTOR, SMALL_DESCRIPTOR),
        }
    }

    fn of_binding(self, binding: &Binding) -> (u32, u32) {
        let members = binding.mutable_kinds.iter().map(|&kind| self.of_kind(kind));
        match binding.kind {
            DescriptorKind::Mutable => members.max().unwrap_or((0, 1)),
            DescriptorKind::CombinedImageSampler if self.planes_apart => {
                let planes = binding
                    .conversions
                    .iter()
                    .flatten()
                    .map(|it| it.format.planes);
                let planes = u32::from(planes.max().unwrap_or(1));
                (planes * self.combined_image_sampler, IMAGE_DESCRIPTOR)
            }
            kind => self.of_kind(kind),
        }
    }
}

/// A layout without sets is taken to have just the bindings that the shaders use.
pub fn sets(layout: &Layout, interface: &Interface, sizes: DescriptorSizes) -> Vec<SetAbi> {
    let inferred;
    let mut layouts = &layout.sets;
    if layouts.is_empty() {
        inferred = infer_layouts(interface);
        layouts = &inferred;
    }
    let mut dynamic_start = 0;
    let place = |set| place_bindings(set, sizes, &mut dynamic_start);
    layouts.iter().map(place).collect()
}

/// To waste no padding, RADV places one of the two alignments first. The last binding, whose
/// count may be variable, stays last.
fn place_bindings(set: &SetLayout, sizes: DescriptorSizes, dynamic_total: &mut u32) -> SetAbi {
    let first_alignment = match set.bindings.last().map(|last| sizes.of_binding(last).1) {
        Some(IMAGE_DESCRIPTOR) => SMALL_DESCRIPTOR,
        _ => IMAGE_DESCRIPTOR,
    };
    let mut bindings = vec![BindingAbi::default(); set.bindings.len()];
    let (mut bytes, mut dynamic) = (0u32, 0u32);
    for first_group in [true, false] {
        for (binding, placed) in set.bindings.iter().zip(&mut bindings) {
            let (size, alignment) = sizes.of_binding(binding);
            if (alignment == first_alignment) != first_group {
                continue;
            }
            placed.binding = binding.binding;
            if binding.kind.is_dynamic() {
                placed.offset = dynamic.wrapping_mul(SMALL_DESCRIPTOR);
                placed.stride = SMALL_DESCRIPTOR;
                dynamic = dynamic.wrapping_add(binding.count);
                continue;
            }
            placed.offset = bytes.wrapping_add(bytes.wrapping_neg() % alignment);
            placed.stride = size;
            if binding.kind == DescriptorKind::CombinedImageSampler {
                placed.sampler_offset = sizes.combined_image_sampler - SMALL_DESCRIPTOR;
                placed.plane_stride = match sizes.planes_apart {
                    true => sizes.combined_image_sampler,
                    false => IMAGE_DESCRIPTOR,
                };
            }
            bytes = placed.offset.wrapping_add(size.wrapping_mul(binding.count));
        }
    }
    let dynamic_start = *dynamic_total;
    *dynamic_total = dynamic_start.wrapping_add(dynamic);
    SetAbi {
        bindings,
        dynamic_start,
    }
}

fn infer_layouts(interface: &Interface) -> Vec<SetLayout> {
    let mut sets: Vec<SetLayout> = Vec::new();
    let stages = interface.stages.iter();
    for used in stages.flat_map(|stage| &stage.resources.bindings) {
        let count = sets.len().max(used.set as usize + 1);
        sets.resize_with(count, SetLayout::default);
        let bindings = &mut sets[used.set as usize].bindings;
        if let Err(index) = bindings.binary_search_by_key(&used.binding, |entry| entry.binding) {
            bindings.insert(index, Binding::new(used.binding, used.kind, 1));
        }
    }
    sets
}

#[cfg(test)]
mod tests {
    use super::*;
    use DescriptorKind::*;

    fn offsets(bindings: &[(DescriptorKind, u32)]) -> Vec<u32> {
        let numbered = bindings.iter().zip(0..);
        let set = SetLayout {
            bindings: numbered
                .map(|(&(kind, count), number)| Binding::new(number, kind, count))
                .collect(),
            ..SetLayout::default()
        };
        let sizes = DescriptorSizes {
            sampled_image: 64,
            combined_image_sampler: 96,
            planes_apart: false,
        };
        let placed = place_bindings(&set, sizes, &mut 0).bindings;
        placed.iter().map(|binding| binding.offset).collect()
    }

    #[test]
    fn the_last_binding_decides_which_alignment_comes_first() {
        let image_last = [(SampledImage, 1), (UniformBuffer, 1), (StorageImage, 2)];
        assert_eq!(offsets(&image_last), [32, 0, 96]);
        let buffer_last = [(InlineUniformBlock, 20), (SampledImage, 1), (Sampler, 1)];
        assert_eq!(offsets(&buffer_last), [64, 0, 96]);
    }

    #[test]
    fn dynamic_buffers_are_counted_apart() {
        let bindings = [
            (DynamicUniformBuffer, 2),
            (UniformBuffer, 1),
            (DynamicStorageBuffer, 1),
        ];
        assert_eq!(offsets(&bindings), [0, 0, 32]);
    }
}
