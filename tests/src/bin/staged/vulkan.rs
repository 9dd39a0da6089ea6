//! The little Vulkan that the scenes share.

use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;

use ash::vk;

pub struct Shaders {
    pub compute: Vec<u32>,
    pub vertex: Vec<u32>,
    pub fragment: Vec<u32>,
    /// Empty where the directory has none.
    pub mesh: Vec<u32>,
}

static SHADERS: OnceLock<Shaders> = OnceLock::new();

pub fn load_shaders(directory: &Path) {
    let read = |name| ash::util::read_spv(&mut File::open(directory.join(name))?);
    SHADERS.get_or_init(|| Shaders {
        compute: read("compute.spv").unwrap(),
        vertex: read("vertex.spv").unwrap(),
        fragment: read("fragment.spv").unwrap(),
        mesh: read("mesh.spv").unwrap_or_default(),
    });
}

pub fn shaders() -> &'static Shaders {
    SHADERS.get().unwrap()
}

pub struct Gpu {
    pub device: ash::Device,
    pub instance: ash::Instance,
    /// One storage buffer.
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
    /// Dropping this unloads the loader.
    _entry: ash::Entry,
}

impl Gpu {
    /// With every extension and feature that a scene uses, so it needs RADV.
    pub fn new() -> Self {
        let extensions = [
            ash::ext::extended_dynamic_state3::NAME,
            ash::ext::graphics_pipeline_library::NAME,
            ash::ext::mesh_shader::NAME,
            ash::ext::shader_module_identifier::NAME,
            ash::ext::shader_object::NAME,
            ash::ext::vertex_input_dynamic_state::NAME,
            ash::khr::pipeline_library::NAME,
        ];
        let extensions = extensions.map(|name| name.as_ptr());
        let mut core = vk::PhysicalDeviceVulkan13Features::default()
            .dynamic_rendering(true)
            .pipeline_creation_cache_control(true);
        let mut identifiers = vk::PhysicalDeviceShaderModuleIdentifierFeaturesEXT::default()
            .shader_module_identifier(true);
        let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default()
            .graphics_pipeline_library(true);
        let mut objects = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
        let mut meshes = vk::PhysicalDeviceMeshShaderFeaturesEXT::default()
            .task_shader(true)
            .mesh_shader(true);
        let stages = vk::PhysicalDeviceFeatures::default()
            .tessellation_shader(true)
            .geometry_shader(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let device_info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .enabled_features(&stages)
            .push_next(&mut meshes)
            .push_next(&mut core)
            .push_next(&mut identifiers)
            .push_next(&mut libraries)
            .push_next(&mut objects);
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let debug_utils = [ash::ext::debug_utils::NAME.as_ptr()];
        let instance_info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&debug_utils);
        // SAFETY: the create infos are valid.
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let instance = entry.create_instance(&instance_info, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let device = instance
                .create_device(physical, &device_info, None)
                .unwrap();
            let (set_layout, layout) = layouts(&device, 1);
            Self {
                device,
                instance,
                layout,
                set_layout,
                _entry: entry,
            }
        }
    }

    pub fn module(&self, words: &[u32]) -> vk::ShaderModule {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the words are SPIR-V.
        unsafe { self.device.create_shader_module(&info, None) }.unwrap()
    }

    /// Creates the compute pipeline that `number` sets apart from all others. Its module is
    /// destroyed at once, as is legal.
    pub fn compute(
        &self,
        number: u32,
        edit: impl FnOnce(&mut vk::ComputePipelineCreateInfo),
    ) -> Result<vk::Pipeline, vk::Result> {
        let module = self.module(&shaders().compute);
        let entries = [vk::SpecializationMapEntry::default().size(4)];
        let data = number.to_le_bytes();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        let stage = stage(vk::ShaderStageFlags::COMPUTE, module).specialization_info(&constants);
        let mut info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(self.layout);
        edit(&mut info);
        // SAFETY: the create info is valid, and the module is ours.
        unsafe {
            let created = self
                .device
                .create_compute_pipelines(Default::default(), &[info], None);
            self.device.destroy_shader_module(module, None);
            created.map(|all| all[0]).map_err(|(_, code)| code)
        }
    }

    pub fn destroy(&self, pipeline: vk::Pipeline) {
        // SAFETY: no scene uses a pipeline after this.
        unsafe { self.device.destroy_pipeline(pipeline, None) };
    }

    pub fn create_and_destroy(&self, number: u32) {
        self.destroy(self.compute(number, |_| ()).unwrap());
    }
}

/// A set of so many storage buffers, and a pipeline layout of that set.
pub fn layouts(
    device: &ash::Device,
    buffers: u32,
) -> (vk::DescriptorSetLayout, vk::PipelineLayout) {
    let mut binding = vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .descriptor_count(buffers)
        .stage_flags(vk::ShaderStageFlags::ALL);
    binding.p_immutable_samplers = garbage();
    let bindings = [binding];
    // SAFETY: the create infos are valid: a buffer's binding has no samplers to read.
    unsafe {
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sets = [device.create_descriptor_set_layout(&info, None).unwrap()];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
        (sets[0], device.create_pipeline_layout(&info, None).unwrap())
    }
}

/// An address on the page at zero, which is never mapped.
pub fn garbage<T>() -> *const T {
    std::ptr::without_provenance(0x100)
}

pub fn stage<'a>(
    stage: vk::ShaderStageFlags,
    module: vk::ShaderModule,
) -> vk::PipelineShaderStageCreateInfo<'a> {
    let info = vk::PipelineShaderStageCreateInfo::default();
    info.stage(stage).module(module).name(c"main")
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: nothing uses these any more.
        unsafe {
            self.device.destroy_pipeline_layout(self.layout, None);
            self.device
                .destroy_descriptor_set_layout(self.set_layout, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
