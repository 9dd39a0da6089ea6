//! The objects that pipelines refer to. Each is described when it is created, since the program
//! may destroy it long before we are done with the pipeline.

use std::sync::Arc;

use ash::vk::{self, Handle};
use raddle_capture::Object;
use raddle_capture::describe::*;
use raddle_capture::live::Reader;
use raddle_capture::member::Native;

use crate::device::DEVICES;
use crate::guard::{contained, uninterrupted};

/// Declares a create hook. `$describe` makes the entry for the registry, from the owned copy of
/// the create info and the new handle.
macro_rules! create {
    ($($hook:ident: $table:ident.$next:ident($type:ty) -> $handle:ty = $describe:expr;)*) => {$(
        pub unsafe extern "system-unwind" fn $hook(
            device: vk::Device,
            info: *const <$type as Native>::Raw,
            allocator: *const vk::AllocationCallbacks,
            handle: *mut $handle,
        ) -> vk::Result {
            // SAFETY: the program's arguments are valid, and go down as they are.
            uninterrupted(|| unsafe {
                let Some(state) = DEVICES.get(device) else {
                    return vk::Result::ERROR_INITIALIZATION_FAILED;
                };
                let result = (state.next.$table().$next)(device, info, allocator, handle);
                if let Some(watch) = state.watch().filter(|_| result == vk::Result::SUCCESS) {
                    contained(|| {
                        let owned = <$type>::read(&*info, &Reader::new(&watch.registry));
                        watch.registry.insert(*handle, $describe(owned, (*handle).as_raw()));
                    });
                }
                result
            })
        }
    )*};
}

create! {
    create_sampler: fp_v1_0.create_sampler(Sampler) -> vk::Sampler = Object::with_handle;
    create_conversion: fp_v1_1.create_sampler_ycbcr_conversion(Ycbcr)
        -> vk::SamplerYcbcrConversion = |conversion, _| Arc::new(conversion);
    create_set_layout: fp_v1_0.create_descriptor_set_layout(SetLayout)
        -> vk::DescriptorSetLayout = Object::with_handle;
    create_pipeline_layout: fp_v1_0.create_pipeline_layout(PipelineLayout)
        -> vk::PipelineLayout = Object::with_handle;
    create_render_pass: fp_v1_0.create_render_pass(RenderPass1)
        -> vk::RenderPass = |pass, handle| Object::with_handle(RenderPass::First(pass), handle);
    create_render_pass2: fp_v1_2.create_render_pass2(RenderPass2)
        -> vk::RenderPass = |pass, handle| Object::with_handle(RenderPass::Second(pass), handle);
}

pub unsafe extern "system-unwind" fn create_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the program's arguments are valid. They go down as they are, but for new code.
    uninterrupted(|| unsafe {
        let Some(state) = DEVICES.get(device) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let next = state.next.fp_v1_0().create_shader_module;
        let described = state.watch().and_then(|watch| {
            contained(|| {
                let module = Object::new(Reader::module(&*info));
                (watch, watch.session.replacement(&module), module)
            })
        });
        let Some((watch, replacement, module)) = described else {
            return next(device, info, allocator, handle);
        };
        let result = match &replacement {
            Some(edited) => next(device, &(*info).code(&edited.words), allocator, handle),
            None => next(device, info, allocator, handle),
        };
        if result == vk::Result::SUCCESS {
            watch
                .registry
                .insert(*handle, replacement.unwrap_or(module));
        }
        result
    })
}

/// Declares a destroy hook. The handle is forgotten first, since another thread may get the
/// same one as soon as the driver has freed it.
macro_rules! destroy {
    ($($hook:ident: $table:ident.$next:ident($handle:ty);)*) => {$(
        pub unsafe extern "system-unwind" fn $hook(
            device: vk::Device,
            handle: $handle,
            allocator: *const vk::AllocationCallbacks,
        ) {
            // SAFETY: the program's arguments are valid, and go down as they are.
            uninterrupted(|| unsafe {
                if let Some(state) = DEVICES.get(device) {
                    state.watch().inspect(|watch| watch.registry.remove(handle));
                    (state.next.$table().$next)(device, handle, allocator);
                }
            })
        }
    )*};
}

destroy! {
    destroy_module: fp_v1_0.destroy_shader_module(vk::ShaderModule);
    destroy_sampler: fp_v1_0.destroy_sampler(vk::Sampler);
    destroy_conversion: fp_v1_1.destroy_sampler_ycbcr_conversion(vk::SamplerYcbcrConversion);
    destroy_set_layout: fp_v1_0.destroy_descriptor_set_layout(vk::DescriptorSetLayout);
    destroy_pipeline_layout: fp_v1_0.destroy_pipeline_layout(vk::PipelineLayout);
    destroy_render_pass: fp_v1_0.destroy_render_pass(vk::RenderPass);
    destroy_pipeline: fp_v1_0.destroy_pipeline(vk::Pipeline);
}
