//! The create info of either kind of pipeline.

use std::ffi::c_void;

use ash::vk;
use raddle_capture::live::find_link;

/// A copy of a program's create info, which points to the program's structures.
#[derive(Clone, Copy)]
pub enum CreateInfo<'a> {
    Compute(vk::ComputePipelineCreateInfo<'a>),
    Graphics(vk::GraphicsPipelineCreateInfo<'a>),
}

impl CreateInfo<'_> {
    pub fn chain(&mut self) -> &mut *const c_void {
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
}
