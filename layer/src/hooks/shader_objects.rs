//! Shader objects. They are captured and dumped, and always run the driver's code.

use std::sync::Arc;

use ash::vk::{self, Handle};
use raddle_capture::describe::{Kind, Pipeline, ShaderObject, ShaderObjects};
use raddle_capture::live::Reader;
use raddle_capture::{Object, Ref};

use crate::device::{DEVICES, Watch};
use crate::guard::{contained, uninterrupted};
use crate::session::{Findings, Ticket};
use crate::substitute;

pub unsafe extern "system-unwind" fn create(
    device: vk::Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'static>,
    allocator: *const vk::AllocationCallbacks,
    handles: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: the program's arguments are valid, and each array has `count` elements.
    uninterrupted(|| unsafe {
        let state = DEVICES.get(device);
        let next = state
            .as_ref()
            .and_then(|state| state.extensions.create_shaders);
        let Some((state, next)) = state.zip(next) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let admitted = state.watch().filter(|_| count > 0).and_then(|watch| {
            let infos = std::slice::from_raw_parts(infos, count as usize);
            contained(|| (watch, Batch::admit(watch, infos)))
        });
        let Some((watch, batch)) = admitted else {
            return next(device, count, infos, allocator, handles);
        };
        let infos = batch.edited.as_ref().map_or(infos, Vec::as_ptr);
        let result = next(device, count, infos, allocator, handles);
        for (index, ticket) in batch.tickets.into_iter().filter(|_| watch.has_debug_names) {
            let handle = *handles.add(index);
            if !handle.is_null() {
                watch.registry.insert(handle, ticket);
            }
        }
        result
    })
}

struct Batch {
    /// The create infos, if the user has replaced any code.
    edited: Option<Vec<vk::ShaderCreateInfoEXT<'static>>>,
    /// Owns the code that `edited` points to.
    _shaders: Vec<ShaderObject>,
    /// By the index of a shader.
    tickets: Vec<(usize, Arc<Ticket>)>,
}

impl Batch {
    unsafe fn admit(watch: &Watch, infos: &[vk::ShaderCreateInfoEXT<'static>]) -> Self {
        let reader = Reader::new(&watch.registry);
        // SAFETY: the create infos are valid.
        let mut shaders = Vec::from_iter(infos.iter().map(|i| unsafe { reader.shader_object(i) }));
        let mut edited = None;
        for (index, shader) in shaders.iter_mut().enumerate() {
            let module = shader.module.get();
            if let Some(replacement) = module.and_then(|one| watch.session.replacement(one)) {
                let info = &mut edited.get_or_insert_with(|| infos.to_vec())[index];
                let code = replacement.bytes();
                (info.p_code, info.code_size) = (code.as_ptr().cast(), code.len());
                shader.module = Ref(Some(replacement));
            }
        }
        // The shaders of a call that ask for linking are all linked together.
        let links = |index: &usize| {
            shaders[*index]
                .flags
                .contains(vk::ShaderCreateFlagsEXT::LINK_STAGE)
        };
        let (linked, alone): (Vec<_>, Vec<_>) = (0..shaders.len()).partition(links);
        let groups = alone
            .chunks(1)
            .chain((!linked.is_empty()).then_some(&linked[..]));
        let mut tickets = Vec::new();
        for group in groups {
            let ticket = capture(watch, group.iter().map(|&i| shaders[i].clone()).collect());
            tickets.extend(
                group
                    .iter()
                    .filter_map(|&index| Some((index, ticket.clone()?))),
            );
        }
        Self {
            edited,
            _shaders: shaders,
            tickets,
        }
    }
}

fn capture(watch: &Watch, shaders: Vec<ShaderObject>) -> Option<Arc<Ticket>> {
    let kind = Kind::ShaderObjects(ShaderObjects { shaders });
    let pipeline = Object::new(Pipeline::new(watch.application.clone(), kind));
    if pipeline.check_complete().is_err() {
        watch.session.note_hidden();
        return None;
    }
    let ticket = watch.session.capture(&pipeline, Vec::new());
    let findings = Findings {
        substitution: substitute::decline(watch, &pipeline, "a shader object"),
        ..Findings::default()
    };
    watch.session.conclude(pipeline, findings);
    Some(ticket)
}

pub unsafe extern "system-unwind" fn destroy(
    device: vk::Device,
    handle: vk::ShaderEXT,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the program's arguments are valid, and go down as they are.
    uninterrupted(|| unsafe {
        if let Some(state) = DEVICES.get(device)
            && let Some(next) = state.extensions.destroy_shader
        {
            state.watch().inspect(|watch| watch.registry.remove(handle));
            next(device, handle, allocator);
        }
    })
}
