//! The pipeline that stands for a module's entry point, where there is nothing around it.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;

use super::*;
use crate::Ref;

impl Pipeline {
    /// It has no layout, so the compiler infers the bindings. A graphics stage becomes a library,
    /// which leaves vertex fetch and colour export to the driver.
    pub fn of_entry_point(
        module: &Ref<Module>,
        stage: vk::ShaderStageFlags,
        name: CString,
    ) -> Self {
        let stage = Stage {
            stage,
            module: module.clone(),
            name,
            ..Stage::default()
        };
        Self::new(Arc::default(), around(stage))
    }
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
