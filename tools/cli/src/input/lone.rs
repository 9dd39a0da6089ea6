//! A SPIR-V module with no pipeline around it.
//!
//! Each entry point becomes a pipeline with no layout, so the compiler infers the bindings. A
//! graphics stage becomes a library, which leaves vertex fetch and colour export to the driver.

use std::ffi::CString;
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use ash::vk;
use raddle_capture::describe::*;
use raddle_capture::{Object, Ref};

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
    let pipeline = |(stage, name): (vk::ShaderStageFlags, CString)| {
        let stage = Stage {
            stage,
            module: module.clone(),
            name,
            ..Stage::default()
        };
        Object::new(Pipeline::new(Arc::default(), around(stage)))
    };
    Ok(entries.into_iter().map(pipeline).collect())
}

fn around(stage: Stage) -> Kind {
    let mut library = GraphicsPipeline {
        flags: vk::PipelineCreateFlags::LIBRARY_KHR,
        ..GraphicsPipeline::default()
    };
    let flags = match stage.stage {
        vk::ShaderStageFlags::COMPUTE => {
            return Kind::Compute(ComputePipeline {
                stage,
                ..ComputePipeline::default()
            });
        }
        vk::ShaderStageFlags::FRAGMENT => Parts::FRAGMENT_SHADER,
        _ => Parts::PRE_RASTERIZATION_SHADERS,
    };
    library.p_next.set(LibraryParts { flags });
    library.stages.push(stage);
    Kind::Graphics(library)
}
