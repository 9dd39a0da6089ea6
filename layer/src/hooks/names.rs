//! The program's debug names for its modules and pipelines.

use std::sync::Arc;

use ash::vk::{self, Handle};
use raddle_capture::Object;
use raddle_capture::describe::{Module, Pipeline};

use crate::device::{DEVICES, Watch};
use crate::guard::{contained, uninterrupted};
use crate::session::Ticket;

pub unsafe extern "system-unwind" fn set_name(
    device: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: the program's arguments are valid, and go down as they are.
    uninterrupted(|| unsafe {
        let Some(state) = DEVICES.get(device) else {
            return vk::Result::SUCCESS;
        };
        if let Some(watch) = state.watch() {
            contained(|| record(watch, &*info));
        }
        (state.extensions.set_name).map_or(vk::Result::SUCCESS, |next| next(device, info))
    })
}

unsafe fn record(watch: &Watch, info: &vk::DebugUtilsObjectNameInfoEXT) -> Option<()> {
    let name = || {
        // SAFETY: the name is null or a string.
        let name = unsafe { info.object_name_as_c_str() }.filter(|name| !name.is_empty())?;
        Some(name.to_string_lossy().into_owned())
    };
    let (registry, raw) = (&watch.registry, info.object_handle);
    let ticket: Arc<Ticket> = match info.object_type {
        vk::ObjectType::SHADER_MODULE => {
            let module: Arc<Object<Module>> = registry.get(vk::ShaderModule::from_raw(raw))?;
            module.set_name(name()?);
            return Some(());
        }
        vk::ObjectType::PIPELINE => {
            let handle = vk::Pipeline::from_raw(raw);
            let library = || registry.get::<_, Object<Pipeline>>(handle);
            registry
                .get(handle)
                .or_else(|| Some(Ticket::new(&library()?)))?
        }
        vk::ObjectType::SHADER_EXT => registry.get(vk::ShaderEXT::from_raw(raw))?,
        _ => return None,
    };
    watch.session.name(ticket, name()?);
    Some(())
}
