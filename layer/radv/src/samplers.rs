//! Embedded samplers, whose descriptors are in no memory and so must be constants of the shader.

use ash::vk;
use raddle_capture::describe::{CustomBorderColor, Kind, Pipeline};
use raddle_capture::live::Factory;
use raddle_compiler::abi::Abi;

use crate::{Driver, Refusal};

/// Each descriptor, with its set and binding.
#[derive(Clone, Debug, Default, Hash)]
pub struct EmbeddedSamplers(Vec<(usize, u32, [u32; 4])>);

impl EmbeddedSamplers {
    /// Asks the driver about samplers like the program's, which may be gone by now.
    pub fn of(pipeline: &Pipeline, driver: &Driver) -> Result<Self, Refusal> {
        let layouts = match &pipeline.kind {
            Kind::Compute(compute) => vec![&compute.layout],
            Kind::Graphics(graphics) => graphics
                .with_libraries()
                .iter()
                .map(|part| &part.layout)
                .collect(),
            Kind::ShaderObjects(_) => Vec::new(),
        };
        let sets = layouts.iter().flat_map(|layout| layout.get());
        let sets = sets.flat_map(|layout| layout.set_layouts.iter().enumerate());
        let embeds = vk::DescriptorSetLayoutCreateFlags::EMBEDDED_IMMUTABLE_SAMPLERS_EXT;
        let factory = Factory::new(driver.device());
        let mut descriptors = Vec::new();
        for (number, set) in sets {
            let set = set.get().filter(|set| set.flags.contains(embeds));
            for binding in set.iter().flat_map(|set| &set.bindings) {
                let sampler = binding
                    .immutable_samplers
                    .first()
                    .and_then(|sampler| sampler.get());
                // A custom border colour is an index into a table, which differs for each sampler.
                if let Some(sampler) =
                    sampler.filter(|sampler| sampler.p_next.get::<CustomBorderColor>().is_none())
                {
                    let handle = factory.builder().handle(sampler)?;
                    // SAFETY: the factory has just made the sampler on this device.
                    descriptors.push((number, binding.binding, unsafe {
                        driver.sampler_descriptor(handle)
                    }?));
                }
            }
        }
        Ok(Self(descriptors))
    }

    pub fn add_to(&self, abi: &mut Abi) {
        for &(set, number, descriptor) in &self.0 {
            let bindings = abi
                .sets
                .get_mut(set)
                .into_iter()
                .flat_map(|set| &mut set.bindings);
            for binding in bindings.filter(|binding| binding.binding == number) {
                binding.embedded_samplers = vec![descriptor];
            }
        }
    }
}
