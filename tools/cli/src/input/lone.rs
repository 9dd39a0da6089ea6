//! A SPIR-V module with no pipeline around it.

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use ash::vk;
use raddle_capture::describe::*;
use raddle_capture::{Object, Ref};
use raddle_compiler::abi::DescriptorKind;
use raddle_compiler::{Options, Target};
use raddle_isa::Chip;
use raddle_pipeline::{Failure, Input, guarded};

pub fn is_spirv(start: &[u8]) -> bool {
    start.starts_with(&Module::MAGIC.to_le_bytes())
        || start.starts_with(&Module::MAGIC.to_be_bytes())
}

pub fn pipelines(path: &Path, entry: Option<&str>) -> anyhow::Result<Vec<Arc<Object<Pipeline>>>> {
    let module = Module::read_file(path)?;
    let mut entries = module.entry_points();
    ensure!(!entries.is_empty(), "the module has no entry point");
    if let Some(wanted) = entry {
        let names = Vec::from_iter(entries.iter().map(|(_, name)| format!("{name:?}")));
        entries.retain(|(_, name)| name.to_bytes() == wanted.as_bytes());
        let names = names.join(", ");
        ensure!(
            !entries.is_empty(),
            "no entry point {wanted:?}, only {names}"
        );
    }
    let module = Ref::new(module);
    let pipeline = |(stage, name)| Object::new(Pipeline::of_entry_point(&module, stage, name));
    Ok(entries.into_iter().map(pipeline).collect())
}

/// Gives the pipeline a layout with the bindings and push constants that its shader uses.
pub fn with_layout(pipeline: &Pipeline) -> Result<Pipeline, Failure> {
    let mut pipeline = pipeline.clone();
    let Some(input) = Input::of(&pipeline)? else {
        return Ok(pipeline);
    };
    let target = Target {
        chip: Chip::NAVI31,
        options: Options::default(),
    };
    let prepared = guarded(|| input.prepare(&target))??;
    let mut sets = Vec::new();
    let mut layout = PipelineLayout::default();
    for stage in &prepared.interface().stages {
        for used in &stage.resources.bindings {
            sets.resize(sets.len().max(used.set as usize + 1), SetLayout::default());
            sets[used.set as usize].bindings.push(Binding {
                binding: used.binding,
                descriptor_type: descriptor_type(used.kind),
                descriptor_count: 1,
                stage_flags: vk::ShaderStageFlags::ALL,
                ..Binding::default()
            });
        }
        let size = stage.resources.push_bytes.next_multiple_of(4);
        layout
            .push_constant_ranges
            .extend((size > 0).then_some(PushConstantRange {
                stage_flags: vk::ShaderStageFlags::ALL,
                offset: 0,
                size,
            }));
    }
    layout.set_layouts = sets.into_iter().map(Ref::new).collect();
    match &mut pipeline.kind {
        Kind::Compute(compute) => compute.layout = Ref::new(layout),
        Kind::Graphics(graphics) => {
            graphics.layout = Ref::new(layout);
            add_plain_state(graphics);
        }
        Kind::ShaderObjects(_) => {}
    }
    Ok(pipeline)
}

fn descriptor_type(kind: DescriptorKind) -> vk::DescriptorType {
    let core = 0..=vk::DescriptorType::INPUT_ATTACHMENT.as_raw();
    let mut types = core.map(vk::DescriptorType::from_raw);
    let found = types.find(|one| DescriptorKind::from_vulkan(one.as_raw() as u32) == Some(kind));
    found.unwrap_or(vk::DescriptorType::ACCELERATION_STRUCTURE_KHR)
}

/// The state that Vulkan requires of a library with shaders.
fn add_plain_state(library: &mut GraphicsPipeline) {
    use vk::DynamicState as Dynamic;
    library.rasterization_state = Some(RasterizationState::default());
    library.viewport_state = Some(ViewportState::default());
    library.depth_stencil_state = Some(DepthStencilState::default());
    library.dynamic_state.get_or_insert_default().dynamic_state = vec![
        Dynamic::VIEWPORT_WITH_COUNT,
        Dynamic::SCISSOR_WITH_COUNT,
        Dynamic::LINE_WIDTH,
        Dynamic::POLYGON_MODE_EXT,
    ];
}
