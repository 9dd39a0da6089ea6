//! Graphics pipeline libraries: which state a pipeline holds, and what it gets by linking.

use std::borrow::Cow;

use ash::vk;

use super::*;
use crate::Ref;

use vk::DynamicState as Dynamic;
use vk::PipelineCreateFlags2KHR as Flags;

pub type Parts = vk::GraphicsPipelineLibraryFlagsEXT;

pub const ALL_PARTS: Parts = Parts::from_raw(0b1111);

/// The state that a create info gives by itself.
pub(crate) fn own_parts(stated: Option<Parts>, flags: Flags, links: bool) -> Parts {
    match stated {
        Some(parts) => parts,
        None if links || flags.contains(Flags::LIBRARY) => Parts::empty(),
        None => ALL_PARTS,
    }
}

/// The parts in which listing a dynamic state has an effect.
fn parts_with(state: Dynamic) -> Parts {
    match state {
        Dynamic::VERTEX_INPUT_EXT
        | Dynamic::VERTEX_INPUT_BINDING_STRIDE
        | Dynamic::PRIMITIVE_TOPOLOGY
        | Dynamic::PRIMITIVE_RESTART_ENABLE => Parts::VERTEX_INPUT_INTERFACE,
        Dynamic::DEPTH_BOUNDS
        | Dynamic::DEPTH_BOUNDS_TEST_ENABLE
        | Dynamic::DEPTH_COMPARE_OP
        | Dynamic::DEPTH_TEST_ENABLE
        | Dynamic::DEPTH_WRITE_ENABLE
        | Dynamic::STENCIL_COMPARE_MASK
        | Dynamic::STENCIL_OP
        | Dynamic::STENCIL_REFERENCE
        | Dynamic::STENCIL_TEST_ENABLE
        | Dynamic::STENCIL_WRITE_MASK => Parts::FRAGMENT_SHADER,
        Dynamic::BLEND_CONSTANTS
        | Dynamic::COLOR_BLEND_ADVANCED_EXT
        | Dynamic::COLOR_BLEND_ENABLE_EXT
        | Dynamic::COLOR_BLEND_EQUATION_EXT
        | Dynamic::COLOR_WRITE_ENABLE_EXT
        | Dynamic::COLOR_WRITE_MASK_EXT
        | Dynamic::LOGIC_OP_ENABLE_EXT
        | Dynamic::LOGIC_OP_EXT => Parts::FRAGMENT_OUTPUT_INTERFACE,
        Dynamic::ALPHA_TO_COVERAGE_ENABLE_EXT
        | Dynamic::ALPHA_TO_ONE_ENABLE_EXT
        | Dynamic::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT
        | Dynamic::RASTERIZATION_SAMPLES_EXT
        | Dynamic::SAMPLE_LOCATIONS_ENABLE_EXT
        | Dynamic::SAMPLE_LOCATIONS_EXT
        | Dynamic::SAMPLE_MASK_EXT => Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE,
        Dynamic::FRAGMENT_SHADING_RATE_KHR => {
            Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER
        }
        _ => Parts::PRE_RASTERIZATION_SHADERS,
    }
}

impl GraphicsPipeline {
    /// The libraries that this pipeline names.
    pub fn libraries(&self) -> &[Ref<Pipeline>] {
        let libraries = self.p_next.get::<Libraries>();
        libraries.map_or(&[], |libraries| &libraries.libraries)
    }

    /// The state that the pipeline gives by itself, without its libraries.
    pub fn own_parts(&self) -> Parts {
        let stated = self.p_next.get::<LibraryParts>().map(|parts| parts.flags);
        own_parts(stated, self.effective_flags(), !self.libraries().is_empty())
    }

    /// Whether the shaders of the libraries are to be compiled again, together.
    pub fn is_optimised_link(&self) -> bool {
        let flags = self.effective_flags();
        !self.libraries().is_empty() && flags.contains(Flags::LINK_TIME_OPTIMIZATION_EXT)
    }

    /// This pipeline and its libraries at any depth, each once.
    pub fn with_libraries(&self) -> Vec<&Self> {
        let mut all = vec![self];
        let mut seen = rustc_hash::FxHashSet::default();
        let mut next = 0;
        while let Some(&pipeline) = all.get(next) {
            let libraries = pipeline.libraries().iter();
            let libraries = libraries.filter_map(|library| library.get()?.graphics());
            all.extend(libraries.filter(|library| seen.insert(std::ptr::from_ref(*library))));
            next += 1;
        }
        all
    }

    /// One description with the stages and state of all the libraries, which names none.
    /// It is a library itself only if this pipeline is.
    pub fn flattened(&self) -> Cow<'_, Self> {
        if self.libraries().is_empty() {
            return Cow::Borrowed(self);
        }
        let sources = self.with_libraries();
        let mut flat = Self {
            p_next: self.p_next.clone(),
            layout: joined_layout(&sources),
            ..Self::default()
        };
        let mut parts = Parts::empty();
        let mut rendering = Rendering::default();
        for source in sources {
            flat.take_parts(source, source.own_parts() & !parts, &mut rendering);
            parts |= source.own_parts();
        }
        flat.p_next.remove::<Libraries>();
        flat.p_next.remove::<LibraryParts>();
        flat.p_next.remove::<Rendering>();
        if flat.render_pass.is_null() {
            flat.p_next.set(rendering);
        }
        let flags = self.effective_flags() & !Flags::LINK_TIME_OPTIMIZATION_EXT;
        flat.set_flags(flags);
        if flags.contains(Flags::LIBRARY) {
            flat.p_next.set(LibraryParts { flags: parts });
        }
        Cow::Owned(flat)
    }

    fn take_parts(&mut self, source: &Self, parts: Parts, rendering: &mut Rendering) {
        let states = source.dynamic_states().iter();
        for &state in states.filter(|state| parts_with(**state).intersects(parts)) {
            if !self.is_dynamic(state) {
                let states = self.dynamic_state.get_or_insert_default();
                states.dynamic_state.push(state);
            }
        }
        self.p_next.unknown.extend(&source.p_next.unknown);
        if parts.contains(Parts::VERTEX_INPUT_INTERFACE) {
            self.vertex_input_state = source.vertex_input_state.clone();
            self.input_assembly_state = source.input_assembly_state.clone();
        }
        if parts.intersects(!Parts::VERTEX_INPUT_INTERFACE) {
            self.render_pass = source.render_pass.clone();
            self.subpass = source.subpass;
        }
        if parts.intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER) {
            rendering.view_mask = source.rendering().view_mask;
            self.take_stages(source);
            self.take_link::<ShadingRateState>(source);
        }
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            self.tessellation_state = source.tessellation_state.clone();
            self.viewport_state = source.viewport_state.clone();
            self.rasterization_state = source.rasterization_state.clone();
            self.take_link::<DiscardRectangles>(source);
        }
        if parts.contains(Parts::FRAGMENT_SHADER) {
            self.depth_stencil_state = source.depth_stencil_state.clone();
            self.take_link::<InputAttachmentIndices>(source);
        }
        if parts.intersects(Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE)
            && source.multisample_state.is_some()
        {
            self.multisample_state = source.multisample_state.clone();
        }
        if parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) {
            self.color_blend_state = source.color_blend_state.clone();
            self.take_link::<AttachmentLocations>(source);
            *rendering = Rendering {
                view_mask: rendering.view_mask,
                ..source.rendering()
            };
        }
    }

    fn take_link<T: Link + Clone>(&mut self, source: &Self) {
        if let Some(link) = source.p_next.get::<T>() {
            self.p_next.set(link.clone());
        }
    }

    /// A library's robustness holds for its own stages only, so it moves onto them.
    fn take_stages(&mut self, source: &Self) {
        for stage in &source.stages {
            let mut stage = stage.clone();
            if let Some(robustness) = source.p_next.get::<Robustness>()
                && stage.p_next.get::<Robustness>().is_none()
            {
                stage.p_next.set(robustness.clone());
            }
            self.stages.push(stage);
        }
    }
}

/// The first layout, with the sets that it lacks taken from the others.
fn joined_layout(sources: &[&GraphicsPipeline]) -> Ref<PipelineLayout> {
    let mut layouts = sources.iter().map(|source| &source.layout);
    let mut joined = layouts.next().cloned().unwrap_or_default();
    for layout in layouts {
        let (Some(known), Some(other)) = (joined.get(), layout.get()) else {
            joined = Ref(joined.0.or(layout.0.clone()));
            continue;
        };
        let mut wider = None;
        for (index, set) in other.set_layouts.iter().enumerate() {
            if !set.is_null() && known.set_layouts.get(index).is_none_or(Ref::is_null) {
                let wider = wider.get_or_insert_with(|| PipelineLayout::clone(known));
                let count = wider.set_layouts.len().max(index + 1);
                wider.set_layouts.resize(count, Ref::default());
                wider.set_layouts[index] = set.clone();
            }
        }
        joined = wider.map_or(joined, Ref::new);
    }
    joined
}
