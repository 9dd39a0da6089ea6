//! Scenes about what a program asks of Vulkan.

use std::ffi::CStr;

use ash::vk::{self, Handle, PipelineCreateFlags as Flags, ShaderStageFlags as Stage};

use crate::vulkan::{Gpu, layouts, shaders, stage};

pub fn plain(count: u32) {
    let gpu = Gpu::new();
    (0..count).for_each(|number| gpu.create_and_destroy(number));
}

pub fn unknown_struct() {
    let gpu = Gpu::new();
    let unknown = vk::BaseInStructure {
        s_type: vk::StructureType::from_raw(1_000_999_000),
        ..Default::default()
    };
    let created = gpu.compute(0, |info| info.p_next = (&raw const unknown).cast());
    println!("{:?}", created.map(|pipeline| gpu.destroy(pipeline)));
}

/// Eight layouts that die at once, and so are likely to get the same handles.
pub fn handle_reuse() {
    let gpu = Gpu::new();
    for buffers in 1..=8 {
        let (set, layout) = layouts(&gpu.device, buffers);
        // SAFETY: Vulkan lets each object go as soon as the next is made from it.
        unsafe {
            gpu.device.destroy_descriptor_set_layout(set, None);
            let pipeline = gpu.compute(0, |info| info.layout = layout).unwrap();
            gpu.device.destroy_pipeline_layout(layout, None);
            gpu.destroy(pipeline);
        }
    }
}

/// Batches whose middle pipeline must not be compiled.
pub fn batch() {
    let gpu = Gpu::new();
    let compute = stage(Stage::COMPUTE, gpu.module(&shaders().compute));
    let info = |buffers| {
        let info = vk::ComputePipelineCreateInfo::default().stage(compute);
        info.layout(layouts(&gpu.device, buffers).1)
    };
    for more in [Flags::empty(), Flags::EARLY_RETURN_ON_FAILURE] {
        let middle = info(2).flags(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED | more);
        let infos = [info(1), middle, info(3)];
        // SAFETY: the create infos are valid.
        let created = unsafe {
            gpu.device
                .create_compute_pipelines(Default::default(), &infos, None)
        };
        let (handles, code) = created.unwrap_err();
        println!(
            "{code:?} {:?}",
            Vec::from_iter(handles.iter().map(|one| !one.is_null()))
        );
    }
}

/// Tries a module's identifier first and then its SPIR-V, as DXVK does.
pub fn identifier() {
    let gpu = Gpu::new();
    let extension = ash::ext::shader_module_identifier::Device::new(&gpu.instance, &gpu.device);
    let mut identifier = vk::ShaderModuleIdentifierEXT::default();
    let code = vk::ShaderModuleCreateInfo::default().code(&shaders().compute);
    let identify = extension.fp().get_shader_module_create_info_identifier_ext;
    // SAFETY: the arguments are valid.
    unsafe { identify(gpu.device.handle(), &code, &mut identifier) };
    let link = vk::PipelineShaderStageModuleIdentifierCreateInfoEXT::default()
        .identifier(identifier.identifier_as_slice());
    let by_identifier = gpu.compute(0, |info| {
        info.flags = Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
        info.stage.module = vk::ShaderModule::null();
        info.stage.p_next = (&raw const link).cast();
    });
    match by_identifier {
        Ok(_) => println!("by identifier"),
        Err(code) => println!("{code:?}, then {:?}", gpu.compute(0, |_| ()).map(drop)),
    }
}

/// Names a module before its pipeline is made, and the pipeline after.
pub fn names() {
    let gpu = Gpu::new();
    let debug = ash::ext::debug_utils::Device::new(&gpu.instance, &gpu.device);
    let name = |info: vk::DebugUtilsObjectNameInfoEXT, name: &CStr| {
        // SAFETY: the object is alive.
        unsafe { debug.set_debug_utils_object_name(&info.object_name(name)) }.unwrap();
    };
    let about = vk::DebugUtilsObjectNameInfoEXT::default();
    let pipeline = gpu.compute(0, |info| {
        name(about.object_handle(info.stage.module), c"blur.comp")
    });
    name(
        about.object_handle(pipeline.unwrap()),
        c"=1+1,\"<img src=x>\x1b[31m",
    );
}

/// A linked pair, then a compute shader.
pub fn shader_objects() {
    let gpu = Gpu::new();
    let extension = ash::ext::shader_object::Device::new(&gpu.instance, &gpu.device);
    let sets = [gpu.set_layout];
    let info = |stage, words: &'static [u32]| {
        let mut info = vk::ShaderCreateInfoEXT::default()
            .stage(stage)
            .name(c"main");
        (info.p_code, info.code_size) = (words.as_ptr().cast(), size_of_val(words));
        info.code_type(vk::ShaderCodeTypeEXT::SPIRV)
            .set_layouts(&sets)
    };
    let link = vk::ShaderCreateFlagsEXT::LINK_STAGE;
    let pair = [
        info(Stage::VERTEX, &shaders().vertex)
            .flags(link)
            .next_stage(Stage::FRAGMENT),
        info(Stage::FRAGMENT, &shaders().fragment).flags(link),
    ];
    for infos in [&pair[..], &[info(Stage::COMPUTE, &shaders().compute)]] {
        // SAFETY: the create infos are valid, and nothing uses the shaders.
        unsafe {
            for shader in extension.create_shaders(infos, None).unwrap() {
                extension.destroy_shader(shader, None);
            }
        }
    }
}

/// Says which of some functions are the layer's, and which are missing.
pub fn hooks() {
    let gpu = Gpu::new();
    let names = [
        c"vkCreateComputePipelines",
        c"vkCreateRenderPass2KHR",
        c"vkQueueSubmit",
        c"vkCmdDraw",
        c"vkCmdBindPipeline",
        c"vkUpdateDescriptorSets",
    ];
    for name in names {
        // SAFETY: the device is alive, and `dladdr` fills in a string for code in a library.
        let owner = unsafe {
            let function = gpu
                .instance
                .get_device_proc_addr(gpu.device.handle(), name.as_ptr());
            function.map(|function| {
                let mut found = std::mem::zeroed();
                assert_ne!(libc::dladdr(function as *const _, &mut found), 0);
                CStr::from_ptr(found.dli_fname)
                    .to_string_lossy()
                    .ends_with("libraddle_layer.so")
            })
        };
        println!("{name:?} {owner:?}");
    }
}
