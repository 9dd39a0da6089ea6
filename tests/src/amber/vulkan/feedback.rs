//! Transform feedback around a draw.

use anyhow::Result;
use ash::{Device, ext, vk};

use super::Session;
use crate::amber::script::Feedback;

pub const EXTENSION: &str = "VK_EXT_transform_feedback";
const STREAMS: u32 = 4;
const COUNTER_OFFSETS: [u64; 4] = [0, 4, 8, 12];
const QUERY_BYTES: u64 = 8;

/// It records nothing for a pipeline with no such buffers.
pub struct Recorder<'a> {
    device: &'a Device,
    functions: ext::transform_feedback::DeviceFn,
    targets: Vec<(u32, vk::Buffer)>,
    /// For each binding up to the last in use, or none.
    counters: Vec<vk::Buffer>,
    queries: Option<(vk::QueryPool, vk::Buffer)>,
}

impl<'a> Session<'a> {
    pub(super) fn feedback_usage(&self) -> vk::BufferUsageFlags {
        use vk::BufferUsageFlags as Usage;
        match self.script.extensions.iter().any(|name| name == EXTENSION) {
            true => {
                Usage::TRANSFORM_FEEDBACK_BUFFER_EXT | Usage::TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT
            }
            false => Usage::empty(),
        }
    }

    pub(super) fn feedback(&mut self, state: Feedback) -> Result<Recorder<'a>> {
        let device = &self.gpu.device;
        let extension = ext::transform_feedback::Device::new(&self.gpu.instance, device);
        let mut recorder = Recorder {
            device,
            functions: extension.fp().clone(),
            targets: Vec::new(),
            counters: Vec::new(),
            queries: None,
        };
        for (binding, target) in (0..).zip(state.targets) {
            let Some(target) = target else { continue };
            recorder.targets.push((binding, self.as_buffer(target)?));
            if let Some(counters) = state.counters {
                recorder
                    .counters
                    .resize(binding as usize, vk::Buffer::null());
                recorder.counters.push(self.as_buffer(counters)?);
            }
        }
        anyhow::ensure!(
            recorder.targets.is_empty() || !self.feedback_usage().is_empty(),
            "transform feedback needs DEVICE_EXTENSION {EXTENSION}"
        );
        if let Some(results) = state.queries.filter(|_| !recorder.targets.is_empty()) {
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT)
                .query_count(STREAMS);
            // SAFETY: see the parent module.
            let pool = unsafe { device.create_query_pool(&info, None) }?;
            let pool = self.own(pool, Device::destroy_query_pool);
            recorder.queries = Some((pool, self.as_buffer(results)?));
        }
        Ok(recorder)
    }
}

impl Recorder<'_> {
    /// Before the render pass.
    pub fn reset(&self, commands: vk::CommandBuffer) {
        if let Some((pool, _)) = self.queries {
            // SAFETY: see the parent module.
            unsafe { self.device.cmd_reset_query_pool(commands, pool, 0, STREAMS) };
        }
    }

    pub fn begin(&self, commands: vk::CommandBuffer) {
        let functions = &self.functions;
        // SAFETY: see the parent module.
        unsafe {
            for (binding, buffer) in &self.targets {
                let bind = functions.cmd_bind_transform_feedback_buffers_ext;
                bind(commands, *binding, 1, buffer, &0, &vk::WHOLE_SIZE);
            }
            for (pool, stream) in self.streams() {
                let flags = vk::QueryControlFlags::empty();
                (functions.cmd_begin_query_indexed_ext)(commands, pool, stream, flags, stream);
            }
        }
        self.with_counters(functions.cmd_begin_transform_feedback_ext, commands);
    }

    pub fn end(&self, commands: vk::CommandBuffer) {
        self.with_counters(self.functions.cmd_end_transform_feedback_ext, commands);
        for (pool, stream) in self.streams() {
            // SAFETY: see the parent module.
            unsafe { (self.functions.cmd_end_query_indexed_ext)(commands, pool, stream, stream) };
        }
    }

    /// After the render pass.
    pub fn copy_results(&self, commands: vk::CommandBuffer) {
        if let Some((pool, results)) = self.queries {
            let (device, wait) = (self.device, vk::QueryResultFlags::WAIT);
            // SAFETY: see the parent module.
            unsafe {
                device.cmd_copy_query_pool_results(
                    commands,
                    pool,
                    0,
                    STREAMS,
                    results,
                    0,
                    QUERY_BYTES,
                    wait,
                );
            }
        }
    }

    fn streams(&self) -> impl Iterator<Item = (vk::QueryPool, u32)> {
        let of_pool = |&(pool, _)| (0..STREAMS).map(move |stream| (pool, stream));
        self.queries.iter().flat_map(of_pool)
    }

    fn with_counters(
        &self,
        command: vk::PFN_vkCmdBeginTransformFeedbackEXT,
        commands: vk::CommandBuffer,
    ) {
        let (count, counters) = (self.counters.len() as u32, self.counters.as_ptr());
        if !self.targets.is_empty() {
            // SAFETY: see the parent module. There are at most four counters.
            unsafe { command(commands, 0, count, counters, COUNTER_OFFSETS.as_ptr()) };
        }
    }
}
