//! A runner for AmberScript and VkScript, the languages of the Khronos shader tests and of our
//! own. It is an ordinary Vulkan program, so the same script runs on any driver.

mod expect;
pub(crate) mod layout;
mod parse;
pub(crate) mod script;
pub mod shader;
pub(crate) mod vulkan;

use std::path::Path;

use anyhow::{Context, Result};
use ash::vk;

use self::vulkan::{Gpu, Session};

/// The driver lacks something that a script asks for.
#[derive(Debug, thiserror::Error)]
#[error("the driver lacks {0}")]
pub struct Unsupported(String);

/// The modules that a script's pipelines use.
pub fn modules(path: &Path, target_env: &str) -> Result<Vec<Vec<u32>>> {
    let pipelines = parse::file(path, target_env)?.pipelines.into_iter();
    let shaders = pipelines.flat_map(|pipeline| pipeline.shaders);
    Ok(shaders.map(|shader| shader.spirv).collect())
}

/// Runs scripts one after another, on one device for as long as it suits them.
#[derive(Default)]
pub struct Runner {
    gpu: Option<Gpu>,
    /// Have [`Runner::run`] return what the last buffer holds in the end.
    pub reads_last_buffer: bool,
    /// Link every graphics pipeline from libraries, with these flags.
    pub link: Option<vk::PipelineCreateFlags>,
}

impl Runner {
    /// Runs a script. Its shaders are built for `target_env` unless they name their own.
    pub fn run(&mut self, path: &Path, target_env: &str) -> Result<Vec<u8>> {
        let mut script = parse::file(path, target_env)?;
        for pipeline in &mut script.pipelines {
            pipeline.link = self.link.or(pipeline.link);
        }
        if script
            .pipelines
            .iter()
            .any(|pipeline| pipeline.link.is_some())
        {
            script
                .extensions
                .extend(vulkan::LIBRARY_EXTENSIONS.map(String::from));
        }
        let suited = self.gpu.take().filter(|gpu| gpu.suits(&script));
        let gpu = self.gpu.insert(match suited {
            Some(gpu) => gpu,
            None => Gpu::open(&script)?,
        });
        gpu.check(&script)?;
        let mut session = Session::new(gpu, &script)?;
        for (line, command) in &script.commands {
            let result = session.execute(command);
            result.with_context(|| format!("line {line}"))?;
        }
        let last = script
            .buffers
            .len()
            .checked_sub(1)
            .filter(|_| self.reads_last_buffer);
        last.map_or(Ok(Vec::new()), |last| session.read(last))
    }
}
