//! Why a device or a pipeline is left to the driver.

use ash::vk;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the driver is not RADV")]
    NotRadv,
    #[error("the driver has no VK_KHR_pipeline_binary")]
    NoPipelineBinaries,
    #[error("only 64-bit programs are supported")]
    WordSize,
    #[error("raddle's code has never been executed on a chip of the generation of {0}")]
    Chip(String),
    #[error("{0} is not verified; to opt in, run `raddle selftest` and set RADDLE_UNVERIFIED=1")]
    Unverified(String),
    #[error("`raddle selftest` has not passed on this build of {0}")]
    Untested(String),
    #[error("calibration failed: {0}")]
    Calibration(Box<Refusal>),
    #[error("RADV changes this program's shaders for `{0}`, and raddle does not")]
    Workaround(String),
    #[error("the driver's header differs from what raddle expects in its {0}")]
    Header(&'static str),
    #[error("the driver passes a value that raddle does not know (user data {0})")]
    UnknownUserData(usize),
    #[error("a workgroup of the compiled shader would not fit on the chip")]
    TooLarge,
    #[error("a call to the driver failed with {0:?}")]
    Vulkan(#[from] vk::Result),
}
