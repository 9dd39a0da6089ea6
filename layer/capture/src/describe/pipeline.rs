//! Pipelines.

use std::sync::Arc;

use ash::vk;
use serde_json::Value;

use super::*;
use crate::foz::Tag;
use crate::member::{Decoder, Encoder, Invalid, Json, structs};
use crate::{Id, Ref, Stored, live};

use vk::PipelineCreateFlags2KHR as Flags;

/// The limit on the libraries of an archived pipeline, at all depths together. Games link four.
pub(crate) const MAX_LIBRARIES: usize = 32;

/// All that is needed to create a pipeline again, or to compile it.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub application: Arc<Application>,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "pipelines live behind an Arc")]
pub enum Kind {
    Graphics(GraphicsPipeline),
    Compute(ComputePipeline),
    ShaderObjects(ShaderObjects),
}

structs! {
    ComputePipeline = vk::ComputePipelineCreateInfo<'static> {
        p_next: Chain,
        flags: vk::PipelineCreateFlags,
        stage: Stage,
        layout: Ref<PipelineLayout>,
    };

    GraphicsPipeline = vk::GraphicsPipelineCreateInfo<'static> {
        p_next: Chain,
        flags: vk::PipelineCreateFlags,
        stages: Vec<Stage> = p_stages[stage_count] if |_, r| r.uses.stages,
        vertex_input_state: Option<VertexInputState> = p_vertex_input_state
            if |_, r| r.uses.vertex_input,
        input_assembly_state: Option<InputAssemblyState> = p_input_assembly_state
            if |_, r| r.uses.input_assembly,
        tessellation_state: Option<TessellationState> = p_tessellation_state
            if |_, r| r.uses.tessellation,
        viewport_state: Option<ViewportState> = p_viewport_state if |_, r| r.uses.viewport,
        rasterization_state: Option<RasterizationState> = p_rasterization_state
            if |_, r| r.uses.rasterization,
        multisample_state: Option<MultisampleState> = p_multisample_state
            if |_, r| r.uses.multisample,
        depth_stencil_state: Option<DepthStencilState> = p_depth_stencil_state
            if |_, r| r.uses.depth_stencil,
        color_blend_state: Option<ColorBlendState> = p_color_blend_state
            if |_, r| r.uses.color_blend,
        dynamic_state: Option<DynamicStates> = p_dynamic_state,
        layout: Ref<PipelineLayout> = layout if |_, r| r.uses.layout,
        render_pass: Ref<RenderPass> = render_pass if |_, r| r.uses.render_pass,
        subpass: u32 = subpass if |_, r| r.uses.render_pass,
    };
}

impl Default for Kind {
    fn default() -> Self {
        Self::Compute(ComputePipeline::default())
    }
}

/// Flags about one creation call, which do not describe the pipeline.
const CALL_FLAGS: Flags = Flags::from_raw(
    Flags::DERIVATIVE.as_raw()
        | Flags::ALLOW_DERIVATIVES.as_raw()
        | Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED.as_raw()
        | Flags::EARLY_RETURN_ON_FAILURE.as_raw()
        | Flags::CAPTURE_STATISTICS.as_raw()
        | Flags::CAPTURE_INTERNAL_REPRESENTATIONS.as_raw()
        | CAPTURE_DATA.as_raw(),
);

/// `VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR`, which is newer than `ash`.
pub const CAPTURE_DATA: Flags = Flags::from_raw(1 << 31);

pub(crate) fn effective_flags(old: vk::PipelineCreateFlags, new: Option<Flags>) -> Flags {
    new.unwrap_or(Flags::from_raw(old.as_raw().into()))
}

macro_rules! flag_access {
    ($($type:ty)*) => {$(
        impl $type {
            /// The flags that count, wherever they are given.
            pub fn effective_flags(&self) -> Flags {
                effective_flags(self.flags, self.p_next.get::<Flags2>().map(|new| new.flags))
            }

            /// Chains [`Flags2`] only if it is there already or a flag needs it.
            pub fn set_flags(&mut self, flags: Flags) {
                match i32::try_from(flags.as_raw()) {
                    Ok(old) if self.p_next.get::<Flags2>().is_none() => {
                        self.flags = vk::PipelineCreateFlags::from_raw(old.cast_unsigned());
                    }
                    _ => {
                        self.flags = vk::PipelineCreateFlags::empty();
                        self.p_next.set(Flags2 { flags });
                    }
                }
            }
        }
    )*};
}

flag_access!(ComputePipeline GraphicsPipeline);

impl GraphicsPipeline {
    pub fn dynamic_states(&self) -> &[vk::DynamicState] {
        self.dynamic_state
            .as_ref()
            .map_or(&[], |states| &states.dynamic_state)
    }

    pub fn is_dynamic(&self, state: vk::DynamicState) -> bool {
        self.dynamic_states().contains(&state)
    }

    /// The view mask and attachment formats, from the render pass or from dynamic rendering.
    pub fn rendering(&self) -> Rendering {
        let rendering = match self.render_pass.get() {
            Some(pass) => pass.rendering(self.subpass),
            None => self.p_next.get().cloned(),
        };
        rendering.unwrap_or_default()
    }
}

impl Pipeline {
    /// Drops the flags that belong to the creation call and not to the pipeline.
    pub fn new(application: Arc<Application>, kind: Kind) -> Self {
        let mut pipeline = Self { application, kind };
        pipeline.set_flags(pipeline.flags() & !CALL_FLAGS);
        pipeline
    }

    pub fn graphics(&self) -> Option<&GraphicsPipeline> {
        match &self.kind {
            Kind::Graphics(graphics) => Some(graphics),
            _ => None,
        }
    }

    pub fn flags(&self) -> Flags {
        match &self.kind {
            Kind::Graphics(graphics) => graphics.effective_flags(),
            Kind::Compute(compute) => compute.effective_flags(),
            Kind::ShaderObjects(_) => Flags::empty(),
        }
    }

    pub fn set_flags(&mut self, flags: Flags) {
        match &mut self.kind {
            Kind::Graphics(graphics) => graphics.set_flags(flags),
            Kind::Compute(compute) => compute.set_flags(flags),
            Kind::ShaderObjects(_) => {}
        }
    }

    pub fn is_library(&self) -> bool {
        self.flags().contains(Flags::LIBRARY)
    }

    /// The pipeline's own stages and their modules, without those of its libraries.
    pub fn modules(&self) -> Vec<(vk::ShaderStageFlags, &Ref<Module>)> {
        let stages = match &self.kind {
            Kind::Graphics(graphics) => &graphics.stages[..],
            Kind::Compute(compute) => std::slice::from_ref(&compute.stage),
            Kind::ShaderObjects(objects) => {
                return Vec::from_iter(objects.shaders.iter().map(|s| (s.stage, &s.module)));
            }
        };
        Vec::from_iter(stages.iter().map(|stage| (stage.stage, &stage.module)))
    }

    /// Says what a driver would miss, if it were given this description.
    pub fn check_complete(&self) -> Result<(), String> {
        let parts = self.graphics().map(GraphicsPipeline::with_libraries);
        let stages = parts.iter().flatten().flat_map(|part| &part.stages);
        let own = self.modules().into_iter().map(|(_, module)| module);
        if own
            .chain(stages.map(|stage| &stage.module))
            .any(Ref::is_null)
        {
            return Err("a stage has no SPIR-V".into());
        }
        let mut libraries = parts.iter().flatten().flat_map(|part| part.libraries());
        if libraries.any(Ref::is_null) {
            return Err("a library is missing".into());
        }
        let lacks_layout = match &self.kind {
            Kind::Graphics(graphics) => !graphics.stages.is_empty() && graphics.layout.is_null(),
            Kind::Compute(compute) => compute.layout.is_null(),
            Kind::ShaderObjects(_) => false,
        };
        match lacks_layout {
            true => Err("there is no pipeline layout".into()),
            false => Ok(()),
        }
    }

    /// The structs that were stepped over in the pipeline and in all that it refers to.
    pub fn unknown_structs(&self) -> Vec<vk::StructureType> {
        let mut encoder = Encoder::default();
        self.encode(&mut encoder);
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(entry) = encoder.references.pop() {
            if seen.insert(entry.key()) {
                entry.encode(&mut encoder);
            }
        }
        encoder.unknown.sort();
        encoder.unknown.dedup();
        encoder.unknown
    }
}

impl Json for Pipeline {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        self.application.physical_device_features.fingerprint(bytes);
        bytes.extend(self.section().1.as_bytes());
        match &self.kind {
            Kind::Graphics(graphics) => graphics.fingerprint(bytes),
            Kind::Compute(compute) => compute.fingerprint(bytes),
            Kind::ShaderObjects(objects) => objects.fingerprint(bytes),
        }
    }

    fn encode(&self, encoder: &mut Encoder) -> Value {
        let mut value = match &self.kind {
            Kind::Graphics(graphics) => graphics.encode(encoder),
            Kind::Compute(compute) => compute.encode(encoder),
            Kind::ShaderObjects(objects) => return objects.encode(encoder),
        };
        // A base pipeline is only a hint, so we keep none, but Fossilize needs the members.
        value["basePipelineHandle"] = Id::NULL.encode(encoder);
        value["basePipelineIndex"] = (-1).into();
        value
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        let kind = match decoder.section {
            "graphicsPipelines" => Kind::Graphics(Json::decode(value, decoder)?),
            "computePipelines" => Kind::Compute(Json::decode(value, decoder)?),
            "shaderObjects" => Kind::ShaderObjects(Json::decode(value, decoder)?),
            _ => return Err(Invalid::expected("a pipeline")),
        };
        let pipeline = Self::new(decoder.application.clone(), kind);
        let parts = pipeline.graphics().map(GraphicsPipeline::with_libraries);
        if parts.is_some_and(|parts| parts.len() > 1 + MAX_LIBRARIES) {
            return Err(Invalid(format!("more than {MAX_LIBRARIES} libraries")));
        }
        Ok(pipeline)
    }
}

impl Stored for Pipeline {
    const TAG: Tag = Tag::GRAPHICS_PIPELINE;

    fn section(&self) -> (Tag, &'static str) {
        match self.kind {
            Kind::Graphics(_) => (Tag::GRAPHICS_PIPELINE, "graphicsPipelines"),
            Kind::Compute(_) => (Tag::COMPUTE_PIPELINE, "computePipelines"),
            Kind::ShaderObjects(_) => (Tag::SHADER_OBJECTS, "shaderObjects"),
        }
    }

    fn hash_content(&self) -> Id {
        let seed = self.application.physical_device_features.hash_seed();
        let plain = self.graphics().and_then(live::as_read).map(|kind| Self {
            application: self.application.clone(),
            kind,
        });
        let json = plain
            .as_ref()
            .unwrap_or(self)
            .encode(&mut Encoder::default());
        Id::of_json(&json, seed)
    }
}
