//! The program and device that a pipeline was made for.

use std::ffi::CString;

use ash::vk;

use super::Chain;
use crate::Id;
use crate::member::{Encoder, Json, structs};

structs! {
    /// Fossilize's application entry, with a member of our own.
    Application {
        application_info: ApplicationInfo,
        physical_device_features: Features,
        raddle: Option<Origin>,
    };

    ApplicationInfo = vk::ApplicationInfo<'static> {
        application_name: CString = p_application_name,
        application_version: u32,
        engine_name: CString = p_engine_name,
        engine_version: u32,
        api_version: u32,
    };

    /// The enabled features that can change a shader's code.
    Features {
        p_next: Chain,
        robust_buffer_access: bool,
    };

    /// What raddle records about the run that made a capture.
    Origin {
        format: u32,
        program: String,
        device: String,
        driver: String,
        /// The chip, if it is AMD's.
        target: Option<String>,
        /// The Mesa series, like `25.0`, if the driver is RADV.
        mesa: Option<String>,
        /// A feature that changes fragment shaders, and that Fossilize does not record.
        smooth_lines: bool,
    };

    Robustness2Features = vk::PhysicalDeviceRobustness2FeaturesEXT<'static> {
        robust_buffer_access2: bool,
        robust_image_access2: bool,
        null_descriptor: bool,
    };

    ImageRobustnessFeatures = vk::PhysicalDeviceImageRobustnessFeatures<'static> {
        robust_image_access: bool,
    };

    PipelineRobustnessFeatures = vk::PhysicalDevicePipelineRobustnessFeaturesEXT<'static> {
        pipeline_robustness: bool,
    };

    ShadingRateFeatures = vk::PhysicalDeviceFragmentShadingRateFeaturesKHR<'static> {
        pipeline_fragment_shading_rate: bool,
        primitive_fragment_shading_rate: bool,
        attachment_fragment_shading_rate: bool,
    };

    MeshShaderFeatures = vk::PhysicalDeviceMeshShaderFeaturesEXT<'static> {
        task_shader: bool,
        mesh_shader: bool,
        multiview_mesh_shader: bool,
        primitive_fragment_shading_rate_mesh_shader: bool,
        mesh_shader_queries: bool,
    };

    DescriptorBufferFeatures = vk::PhysicalDeviceDescriptorBufferFeaturesEXT<'static> {
        descriptor_buffer: bool,
        descriptor_buffer_capture_replay: bool,
        descriptor_buffer_image_layout_ignored: bool,
        descriptor_buffer_push_descriptors: bool,
    };

    ShaderObjectFeatures = vk::PhysicalDeviceShaderObjectFeaturesEXT<'static> {
        shader_object: bool,
    };

    PrimitivesQueryFeatures = vk::PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT<'static> {
        primitives_generated_query: bool,
        primitives_generated_query_with_rasterizer_discard: bool,
        primitives_generated_query_with_non_zero_streams: bool,
    };

    Image2dViewFeatures = vk::PhysicalDeviceImage2DViewOf3DFeaturesEXT<'static> {
        image2_d_view_of3_d: bool,
        sampler2_d_view_of3_d: bool,
    };
}

impl Origin {
    /// The version of all that raddle adds to a Fossilize archive.
    pub const FORMAT: u32 = 1;
}

impl Application {
    pub fn id(&self) -> Id {
        Id::of_json(&self.encode(&mut Encoder::default()), 0)
    }

    pub fn smooth_lines(&self) -> bool {
        (self.raddle.as_ref()).is_some_and(|origin| origin.smooth_lines)
    }
}

impl Features {
    /// The members, in Vulkan's order, of the struct of this type, if it is one that changes
    /// code and so must be enabled in a replay exactly as it was recorded.
    pub fn as_recorded(&self, kind: vk::StructureType) -> Option<Vec<bool>> {
        macro_rules! members {
            ($($type:ty { $($member:ident)* })*) => {$(
                if kind == super::type_of::<$type>() {
                    let features = self.p_next.get::<$type>().cloned().unwrap_or_default();
                    return Some(vec![$(features.$member),*]);
                }
            )*};
        }
        members! {
            Robustness2Features { robust_buffer_access2 robust_image_access2 null_descriptor }
            ShaderObjectFeatures { shader_object }
            Image2dViewFeatures { image2_d_view_of3_d sampler2_d_view_of3_d }
            ShadingRateFeatures {
                pipeline_fragment_shading_rate primitive_fragment_shading_rate
                attachment_fragment_shading_rate
            }
            MeshShaderFeatures {
                task_shader mesh_shader multiview_mesh_shader
                primitive_fragment_shading_rate_mesh_shader mesh_shader_queries
            }
            PrimitivesQueryFeatures {
                primitives_generated_query primitives_generated_query_with_rasterizer_discard
                primitives_generated_query_with_non_zero_streams
            }
        }
        None
    }

    /// Whether RADV has shaders count their primitives. It always does beside shader objects.
    pub fn counts_primitives(&self) -> bool {
        let kinds = [
            super::type_of::<PrimitivesQueryFeatures>(),
            super::type_of::<ShaderObjectFeatures>(),
        ];
        kinds
            .into_iter()
            .flat_map(|kind| self.as_recorded(kind))
            .flatten()
            .any(|on| on)
    }

    pub fn robust_buffer_access2(&self) -> bool {
        let features = self.p_next.get::<Robustness2Features>();
        features.is_some_and(|features| features.robust_buffer_access2)
    }

    pub fn robust_image_access(&self) -> bool {
        let features = self.p_next.get::<ImageRobustnessFeatures>();
        features.is_some_and(|features| features.robust_image_access)
    }

    pub fn robust_image_access2(&self) -> bool {
        let features = self.p_next.get::<Robustness2Features>();
        features.is_some_and(|features| features.robust_image_access2)
    }

    pub fn null_descriptor(&self) -> bool {
        let features = self.p_next.get::<Robustness2Features>();
        features.is_some_and(|features| features.null_descriptor)
    }

    /// Sets apart the ids of equal pipelines that must get different code.
    pub(super) fn hash_seed(&self) -> u64 {
        let features = [
            self.robust_buffer_access,
            self.robust_buffer_access2(),
            self.robust_image_access(),
            self.robust_image_access2(),
            self.null_descriptor(),
        ];
        features
            .into_iter()
            .fold(0, |seed, enabled| seed << 1 | u64::from(enabled))
    }
}
