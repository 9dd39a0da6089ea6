//! The create info of either kind of pipeline.

use std::ffi::c_void;
use std::time::Duration;

use ash::vk;
use raddle_capture::live::find_link;

/// A copy of a program's create info, which points to the program's structures.
#[derive(Clone, Copy)]
pub enum CreateInfo<'a> {
    Compute(vk::ComputePipelineCreateInfo<'a>),
    Graphics(vk::GraphicsPipelineCreateInfo<'a>),
}

impl CreateInfo<'_> {
    pub(super) fn chain(&mut self) -> &mut *const c_void {
        match self {
            Self::Compute(info) => &mut info.p_next,
            Self::Graphics(info) => &mut info.p_next,
        }
    }

    /// The flags that count: those in the chain if there are any.
    ///
    /// # Safety
    /// The chain must be valid.
    pub unsafe fn flags(mut self) -> vk::PipelineCreateFlags2KHR {
        let old = match self {
            Self::Compute(info) => info.flags,
            Self::Graphics(info) => info.flags,
        };
        // SAFETY: the caller's promise.
        match unsafe { find_link::<vk::PipelineCreateFlags2CreateInfoKHR>(*self.chain()) } {
            Some(new) => new.flags,
            None => vk::PipelineCreateFlags2KHR::from_raw(old.as_raw().into()),
        }
    }

    /// Answers a request for creation feedback, which RADV ignores when it is given binaries.
    ///
    /// # Safety
    /// The chain must be valid.
    pub unsafe fn give_feedback(mut self, duration: Duration) {
        // SAFETY: the caller's promise, and the request points to room for what it asks.
        unsafe {
            let Some(request) = find_link::<vk::PipelineCreationFeedbackCreateInfo>(*self.chain())
            else {
                return;
            };
            request
                .p_pipeline_creation_feedback
                .write(vk::PipelineCreationFeedback {
                    flags: vk::PipelineCreationFeedbackFlags::VALID,
                    duration: duration.as_nanos() as u64,
                });
            for stage in 0..request.pipeline_stage_creation_feedback_count as usize {
                request
                    .p_pipeline_stage_creation_feedbacks
                    .add(stage)
                    .write(Default::default());
            }
        }
    }
}
