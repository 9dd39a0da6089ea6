//! The features of a device for replays.

use std::ffi::{CStr, c_void};
use std::ptr;

use ash::vk::{self, TaggedStructure};
use raddle_capture::describe::Application;

/// A struct of features, and the extension that brings it.
struct Features {
    kind: vk::StructureType,
    extension: &'static CStr,
}

macro_rules! features {
    ($($vendor:ident::$extension:ident $type:ident,)*) => {
        &[$(Features {
            kind: vk::$type::STRUCTURE_TYPE,
            extension: ash::$vendor::$extension::NAME,
        },)*]
    };
}

/// All that the device has of these is enabled, except where that would change shader code.
const FEATURES: &[Features] = features! {
    ext::robustness2 PhysicalDeviceRobustness2FeaturesEXT,
    ext::mesh_shader PhysicalDeviceMeshShaderFeaturesEXT,
    ext::primitives_generated_query PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT,
    ext::image_2d_view_of_3d PhysicalDeviceImage2DViewOf3DFeaturesEXT,
    khr::fragment_shading_rate PhysicalDeviceFragmentShadingRateFeaturesKHR,
    ext::attachment_feedback_loop_layout PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT,
    ext::border_color_swizzle PhysicalDeviceBorderColorSwizzleFeaturesEXT,
    ext::color_write_enable PhysicalDeviceColorWriteEnableFeaturesEXT,
    ext::custom_border_color PhysicalDeviceCustomBorderColorFeaturesEXT,
    ext::depth_bias_control PhysicalDeviceDepthBiasControlFeaturesEXT,
    ext::depth_clip_control PhysicalDeviceDepthClipControlFeaturesEXT,
    ext::depth_clip_enable PhysicalDeviceDepthClipEnableFeaturesEXT,
    ext::descriptor_buffer PhysicalDeviceDescriptorBufferFeaturesEXT,
    ext::extended_dynamic_state2 PhysicalDeviceExtendedDynamicState2FeaturesEXT,
    ext::extended_dynamic_state3 PhysicalDeviceExtendedDynamicState3FeaturesEXT,
    ext::fragment_shader_interlock PhysicalDeviceFragmentShaderInterlockFeaturesEXT,
    ext::graphics_pipeline_library PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT,
    ext::mutable_descriptor_type PhysicalDeviceMutableDescriptorTypeFeaturesEXT,
    ext::non_seamless_cube_map PhysicalDeviceNonSeamlessCubeMapFeaturesEXT,
    ext::pipeline_robustness PhysicalDevicePipelineRobustnessFeaturesEXT,
    ext::primitive_topology_list_restart PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT,
    ext::provoking_vertex PhysicalDeviceProvokingVertexFeaturesEXT,
    ext::shader_atomic_float PhysicalDeviceShaderAtomicFloatFeaturesEXT,
    ext::shader_atomic_float2 PhysicalDeviceShaderAtomicFloat2FeaturesEXT,
    ext::shader_image_atomic_int64 PhysicalDeviceShaderImageAtomicInt64FeaturesEXT,
    ext::shader_object PhysicalDeviceShaderObjectFeaturesEXT,
    ext::transform_feedback PhysicalDeviceTransformFeedbackFeaturesEXT,
    ext::vertex_attribute_divisor PhysicalDeviceVertexAttributeDivisorFeaturesKHR,
    ext::vertex_input_dynamic_state PhysicalDeviceVertexInputDynamicStateFeaturesEXT,
    khr::acceleration_structure PhysicalDeviceAccelerationStructureFeaturesKHR,
    khr::cooperative_matrix PhysicalDeviceCooperativeMatrixFeaturesKHR,
    khr::dynamic_rendering_local_read PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR,
    khr::fragment_shader_barycentric PhysicalDeviceFragmentShaderBarycentricFeaturesKHR,
    khr::maintenance5 PhysicalDeviceMaintenance5FeaturesKHR,
    khr::pipeline_executable_properties PhysicalDevicePipelineExecutablePropertiesFeaturesKHR,
    khr::ray_query PhysicalDeviceRayQueryFeaturesKHR,
    khr::shader_clock PhysicalDeviceShaderClockFeaturesKHR,
    khr::shader_float_controls2 PhysicalDeviceShaderFloatControls2FeaturesKHR,
    khr::shader_maximal_reconvergence PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR,
    khr::shader_quad_control PhysicalDeviceShaderQuadControlFeaturesKHR,
    khr::shader_subgroup_rotate PhysicalDeviceShaderSubgroupRotateFeaturesKHR,
    khr::workgroup_memory_explicit_layout PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR,
};

/// Room for any of the structs above.
#[repr(C)]
struct Switches {
    kind: vk::StructureType,
    next: *mut c_void,
    on: [vk::Bool32; 40],
}

#[derive(Default)]
pub struct Enabled {
    pub basic: vk::PhysicalDeviceFeatures,
    vulkan11: vk::PhysicalDeviceVulkan11Features<'static>,
    vulkan12: vk::PhysicalDeviceVulkan12Features<'static>,
    vulkan13: vk::PhysicalDeviceVulkan13Features<'static>,
    lines: vk::PhysicalDeviceLineRasterizationFeaturesKHR<'static>,
    others: Vec<Switches>,
}

impl Enabled {
    pub fn new(extensions: &[&CStr]) -> Self {
        let others = FEATURES
            .iter()
            .filter(|one| extensions.contains(&one.extension));
        let others = others.map(|features| Switches {
            kind: features.kind,
            next: ptr::null_mut(),
            on: [vk::FALSE; _],
        });
        Self {
            others: others.collect(),
            ..Self::default()
        }
    }

    pub fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut head = vk::PhysicalDeviceFeatures2::default().features(self.basic);
        let mut prepend = |link: *mut c_void| std::mem::replace(&mut head.p_next, link);
        for link in &mut self.others {
            link.next = prepend(ptr::from_mut(link).cast());
        }
        self.lines.p_next = prepend((&raw mut self.lines).cast());
        self.vulkan11.p_next = prepend((&raw mut self.vulkan11).cast());
        self.vulkan12.p_next = prepend((&raw mut self.vulkan12).cast());
        self.vulkan13.p_next = prepend((&raw mut self.vulkan13).cast());
        head
    }

    /// Turns off what changes shader code, unless the program had it on.
    pub fn keep_recorded(&mut self, application: &Application) {
        let keep = |feature: &mut vk::Bool32, wanted: bool| *feature &= vk::Bool32::from(wanted);
        let recorded = &application.physical_device_features;
        keep(
            &mut self.basic.robust_buffer_access,
            recorded.robust_buffer_access,
        );
        keep(
            &mut self.vulkan13.robust_image_access,
            recorded.robust_image_access(),
        );
        keep(&mut self.lines.smooth_lines, application.smooth_lines());
        keep(
            &mut self.lines.stippled_smooth_lines,
            application.smooth_lines(),
        );
        for link in &mut self.others {
            let wanted = recorded.as_recorded(link.kind).unwrap_or_default();
            for (feature, wanted) in link.on.iter_mut().zip(wanted) {
                keep(feature, wanted);
            }
        }
    }
}
