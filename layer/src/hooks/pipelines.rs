//! Creating compute and graphics pipelines.

use std::slice;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use raddle_capture::describe::{Kind, Pipeline};
use raddle_capture::live::{Factory, Reader};
use raddle_capture::{Id, Object, Ref};
use raddle_radv::CreateInfo;

use super::identifiers;
use crate::device::{DEVICES, Device, Watch};
use crate::guard::{contained, uninterrupted};
use crate::session::{Findings, Ticket};
use crate::{substitute, warn_once};

use vk::PipelineCreateFlags2KHR as Flags;

/// The arguments that all pipelines of a create call share.
struct Call<'a> {
    device: &'a Device,
    watch: &'a Watch,
    cache: vk::PipelineCache,
    allocator: Option<&'a vk::AllocationCallbacks<'a>>,
}

/// One pipeline of a create call.
struct Request {
    info: CreateInfo<'static>,
    pipeline: Arc<Object<Pipeline>>,
    route: Route,
    /// `None` if the pipeline is hidden from us.
    ticket: Option<Arc<Ticket>>,
    findings: Findings,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// The driver gets the program's own create info.
    Driver,
    /// The driver gets our description, in which the user has replaced inline SPIR-V.
    Edited,
    /// The program is told that a compile is required, so that it sends its SPIR-V.
    AskForSpirv,
}

macro_rules! hook {
    ($hook:ident, $next:ident, $variant:ident, $info:ty) => {
        pub unsafe extern "system-unwind" fn $hook(
            device: vk::Device,
            cache: vk::PipelineCache,
            count: u32,
            infos: *const $info,
            allocator: *const vk::AllocationCallbacks,
            handles: *mut vk::Pipeline,
        ) -> vk::Result {
            // SAFETY: the program's arguments are valid, and each array has `count` elements.
            uninterrupted(|| unsafe {
                let Some(state) = DEVICES.get(device) else {
                    return vk::Result::ERROR_INITIALIZATION_FAILED;
                };
                let next = state.next.fp_v1_0().$next;
                let untouched = || next(device, cache, count, infos, allocator, handles);
                let Some(watch) = state.watch().filter(|_| count > 0) else {
                    return untouched();
                };
                let call = Call {
                    device: &state,
                    watch,
                    cache,
                    allocator: allocator.as_ref(),
                };
                let infos = slice::from_raw_parts(infos, count as usize).iter();
                call.run(
                    infos.map(|info| CreateInfo::$variant(*info)),
                    handles,
                    untouched,
                )
            })
        }
    };
}

hook!(
    create_compute,
    create_compute_pipelines,
    Compute,
    vk::ComputePipelineCreateInfo<'static>
);
hook!(
    create_graphics,
    create_graphics_pipelines,
    Graphics,
    vk::GraphicsPipelineCreateInfo<'static>
);

impl Call<'_> {
    /// # Safety
    /// The create infos are valid, and `handles` has room for as many. So it is below.
    unsafe fn run(
        &self,
        infos: impl Iterator<Item = CreateInfo<'static>>,
        handles: *mut vk::Pipeline,
        untouched: impl FnOnce() -> vk::Result,
    ) -> vk::Result {
        // SAFETY: the caller's promise.
        unsafe {
            let Some(mut requests) = contained(|| Vec::from_iter(infos.map(|i| self.admit(i))))
            else {
                return untouched();
            };
            let is_plain = !self.watch.session.settings.substitute
                && requests.iter().all(|one| one.route == Route::Driver);
            let result = match is_plain {
                true => untouched(),
                false => self.create_each(&mut requests, handles),
            };
            contained(|| {
                for (index, request) in requests.into_iter().enumerate() {
                    self.conclude(request, *handles.add(index));
                }
            });
            result
        }
    }

    /// Describes a pipeline and captures it, before the driver has a chance to crash on it.
    unsafe fn admit(&self, info: CreateInfo<'static>) -> Request {
        let (watch, session) = (self.watch, self.watch.session);
        let reader = Reader::new(&watch.registry);
        // SAFETY: the caller's promise.
        let (mut kind, raw_stages) = unsafe {
            match &info {
                CreateInfo::Compute(info) => (reader.compute(info), &raw const info.stage),
                CreateInfo::Graphics(info) => (reader.graphics(info), info.p_stages),
            }
        };
        let (mut edited, mut unseen) = (false, false);
        let mut identified: Vec<(Id, _)> = Vec::new();
        let stages = match &mut kind {
            Kind::Compute(compute) => slice::from_mut(&mut compute.stage),
            Kind::Graphics(graphics) => &mut graphics.stages[..],
            Kind::ShaderObjects(_) => &mut [],
        };
        for (index, stage) in stages.iter_mut().enumerate() {
            // SAFETY: the description has a stage for each of the program's.
            let raw = unsafe { &*raw_stages.add(index) };
            let Some(module) = stage.module.0.clone() else {
                // SAFETY: the caller's promise.
                unseen |= unsafe { identifiers::resolve(session, stage, raw) };
                continue;
            };
            match raw
                .module
                .is_null()
                .then(|| session.replacement(&module))
                .flatten()
            {
                Some(replacement) => (stage.module, edited) = (Ref(Some(replacement)), true),
                None => identified
                    .extend(identifiers::of_module(self.device, &module).map(|id| (id, module))),
            }
        }

        let pipeline = Object::new(Pipeline::new(watch.application.clone(), kind));
        // SAFETY: the caller's promise.
        let may_refuse = unsafe { info.flags() }.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
        let mut route = if edited { Route::Edited } else { Route::Driver };
        let mut ticket = None;
        if unseen && may_refuse && session.wants_spirv() {
            route = Route::AskForSpirv;
        } else if pipeline.check_complete().is_ok() {
            ticket = Some(session.capture(&pipeline, identified));
        } else {
            session.note_hidden();
        }
        Request {
            info,
            pipeline,
            route,
            ticket,
            findings: Findings::default(),
        }
    }

    /// Goes through a batch as Vulkan has a driver do it: a failure leaves a null handle, and
    /// ends the batch only if that pipeline asks for an early return.
    unsafe fn create_each(
        &self,
        requests: &mut [Request],
        handles: *mut vk::Pipeline,
    ) -> vk::Result {
        // SAFETY: the caller's promise, and a null handle is all zeros.
        let handles = unsafe {
            handles.write_bytes(0, requests.len());
            slice::from_raw_parts_mut(handles, requests.len())
        };
        let mut result = vk::Result::SUCCESS;
        for (index, request) in requests.iter_mut().enumerate() {
            resolve_base(&mut request.info, handles);
            // SAFETY: the caller's promise.
            let (created, flags) = unsafe { (self.create(request), request.info.flags()) };
            match created {
                Ok(handle) => handles[index] = handle,
                Err(code) => {
                    // An error outweighs "compile required".
                    if result.as_raw() >= 0 {
                        result = code;
                    }
                    if flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
                        break;
                    }
                }
            }
        }
        result
    }

    unsafe fn create(&self, request: &mut Request) -> VkResult<vk::Pipeline> {
        // SAFETY: the caller's promise.
        unsafe {
            let attempt =
                || substitute::create(self.watch, &request.pipeline, request.info, self.allocator);
            let attempted = request.ticket.as_ref().and_then(|_| contained(attempt));
            let (created, substitution) = attempted.unwrap_or_default();
            request.findings.substitution = substitution;
            if let Some(created) = created {
                return created;
            }
            match request.route {
                Route::AskForSpirv => Err(vk::Result::PIPELINE_COMPILE_REQUIRED),
                Route::Edited => contained(|| self.create_edited(&request.pipeline))
                    .flatten()
                    .unwrap_or_else(|| self.call_down(request.info)),
                Route::Driver => self.call_down(request.info),
            }
        }
    }

    unsafe fn call_down(&self, info: CreateInfo) -> VkResult<vk::Pipeline> {
        let (next, cache, allocator) = (&self.device.next, self.cache, self.allocator);
        // SAFETY: the caller's promise.
        let created = unsafe {
            match info {
                CreateInfo::Compute(info) => {
                    next.create_compute_pipelines(cache, &[info], allocator)
                }
                CreateInfo::Graphics(info) => {
                    next.create_graphics_pipelines(cache, &[info], allocator)
                }
            }
        };
        created.map(|handles| handles[0]).map_err(|(_, code)| code)
    }

    unsafe fn create_edited(&self, pipeline: &Pipeline) -> Option<VkResult<vk::Pipeline>> {
        if let [first, ..] = pipeline.unknown_structs()[..] {
            warn_once!("inline SPIR-V is not replaced in a pipeline with the struct {first:?}");
            return None;
        }
        // SAFETY: the objects that the description names are arguments of this call.
        unsafe {
            let factory = Factory::with_live_handles(&self.device.next);
            let mut builder = factory.builder();
            Some(builder.create_pipeline(pipeline, std::ptr::null_mut(), self.allocator))
        }
    }

    fn conclude(&self, mut request: Request, handle: vk::Pipeline) {
        let watch = self.watch;
        if !handle.is_null() && request.pipeline.is_library() {
            request.pipeline.set_handle(handle.as_raw());
            watch.registry.insert(handle, request.pipeline.clone());
        } else if let Some(ticket) = &request.ticket
            && !handle.is_null()
            && watch.has_debug_names
        {
            watch.registry.insert(handle, ticket.clone());
        }
        if request.ticket.is_some() {
            // A pipeline that the driver has not made is captured, but must return quickly.
            if let Some(rival) = watch.rival.as_ref().filter(|_| !handle.is_null())
                && watch.session.takes(&request.pipeline)
            {
                request.findings.verdict = Some(rival.judge(&request.pipeline));
            }
            watch.session.conclude(request.pipeline, request.findings);
        }
    }
}

/// An index into the batch means nothing to a driver that gets one pipeline at a time.
fn resolve_base(info: &mut CreateInfo, handles: &[vk::Pipeline]) {
    let (index, handle) = match info {
        CreateInfo::Compute(info) => (
            &mut info.base_pipeline_index,
            &mut info.base_pipeline_handle,
        ),
        CreateInfo::Graphics(info) => (
            &mut info.base_pipeline_index,
            &mut info.base_pipeline_handle,
        ),
    };
    if let Some(base) = usize::try_from(*index)
        .ok()
        .and_then(|index| handles.get(index))
    {
        (*index, *handle) = (-1, *base);
    }
}
