//! Module identifiers, which stand for SPIR-V that the driver has in its cache.
//!
//! The capture notes the identifier of each module. When a later run gives one of those, the
//! module comes from the capture. For any other, we say that the pipeline needs compiling, as a
//! driver with a cold cache would, and the program sends the SPIR-V.

use ash::vk;
use raddle_capture::describe::{Module, Stage};
use raddle_capture::live::find_link;
use raddle_capture::{Id, Ref};

use crate::device::Device;
use crate::session::Session;

/// The hash of the identifier that the driver gives to `module`, if the program may ask for it.
pub fn of_module(device: &Device, module: &Module) -> Option<Id> {
    let identify = device.extensions.identify_module?;
    let info = vk::ShaderModuleCreateInfo::default().code(&module.words);
    let mut identifier = vk::ShaderModuleIdentifierEXT::default();
    // SAFETY: the program has enabled the feature, and `info` borrows the words.
    unsafe { identify(device.next.handle(), &info, &mut identifier) };
    let bytes = identifier
        .identifier
        .get(..identifier.identifier_size as usize)?;
    Some(Id::of_bytes(bytes))
}

/// Fills in the module of a stage that has only an identifier. Returns whether the stage has an
/// identifier that we cannot see through.
///
/// # Safety
/// `info` is valid.
pub unsafe fn resolve(
    session: &Session,
    stage: &mut Stage,
    info: &vk::PipelineShaderStageCreateInfo,
) -> bool {
    type Identifier<'a> = vk::PipelineShaderStageModuleIdentifierCreateInfoEXT<'a>;
    // SAFETY: the caller's promise.
    let given = unsafe { find_link::<Identifier>(info.p_next) };
    let Some(given) = given.filter(|given| stage.module.is_null() && given.identifier_size > 0)
    else {
        return false;
    };
    // SAFETY: the identifier has this many bytes.
    let bytes =
        unsafe { std::slice::from_raw_parts(given.p_identifier, given.identifier_size as _) };
    let module = session.identified_module(Id::of_bytes(bytes));
    // The driver's cached code is that of the module before the user edited it.
    stage.module = Ref(module.filter(|module| session.replacement(module).is_none()));
    stage.module.is_null()
}
