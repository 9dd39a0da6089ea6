//! Gathers what each linked stage needs of the driver. Lowering must use nothing else.

use spirv::BuiltIn;

use super::varyings::shading_of;
use super::{Linked, feedback, modes};
use crate::abi::{
    BuiltInOutputs, BuiltIns, DescriptorKind, InputRate, Interface, MAX_COLOR_TARGETS, MAX_SETS,
    MAX_VARYING_LOCATIONS, PatchSize, PipelineState, Shading, Stage, StageInterface, UsedBinding,
    VaryingSlot,
};
use crate::ir::vulkan::{
    Dimension, ImageAction, ImageOp, Interpolation, InterpolationMode, Numeric, Position,
    ResourceKind, Slot,
};
use crate::ir::{Access, Function, Op, Space, SubgroupOp, Value, VulkanOp};
use crate::{Error, Result, Source};

const MAX_PUSH_CONSTANT_BYTES: u32 = 256;
const MAX_DISTANCES: u8 = 8;
/// What RADV reports as `subgroupSize`.
const API_WAVE_SIZE: u8 = 64;
/// From this version on, a module allows any wave size.
const SPIRV_1_6: u32 = 0x0001_0600;

pub fn gather(stages: &[Linked], sources: &[Source], state: &PipelineState) -> Result<Interface> {
    let mut interface = Interface::default();
    for (position, linked) in stages.iter().enumerate() {
        let stage = linked.function.info.stage;
        let mut gatherer = Gatherer {
            function: &linked.function,
            state,
            found: StageInterface {
                stage,
                ..StageInterface::default()
            },
            has_producer: position > 0,
            has_consumer: position + 1 < stages.len(),
        };
        for value in linked.function.values() {
            if linked.live.is_live(value) {
                gatherer.instruction(value)?;
            }
        }
        let next = stages.get(position + 1);
        if stage < Stage::Fragment
            && next.is_none_or(|next| next.function.info.stage == Stage::Fragment)
        {
            gatherer.layer_from_view();
        }
        let source = sources.iter().find(|source| source.stage == stage);
        let found = gatherer.finish(source.copied().unwrap_or_default())?;
        interface.stages.push(found);
    }
    if let [_, control, evaluation, ..] = &mut interface.stages[..]
        && control.stage == Stage::TessellationControl
    {
        let mut shared = modes::tessellation(&stages[1].function.info, &stages[2].function.info)?;
        shared.kept = control.tessellation.kept;
        shared.passed = evaluation.tessellation.passed;
        shared.passes_levels = evaluation.tessellation.passes_levels;
        if shared.lds_slots_per_vertex() as usize > MAX_VARYING_LOCATIONS {
            return Err(Error::unsupported("a control shader with so much output"));
        }
        (control.tessellation, evaluation.tessellation) = (shared, shared);
    }
    if let [earlier @ .., fragment] = &mut interface.stages[..]
        && fragment.built_ins.contains(BuiltIns::BARYCENTRICS)
    {
        fragment.fragment.primitives = earlier
            .last()
            .and_then(|last| modes::rasterised(last, state));
    }
    // Cull distances follow the clip distances, so both stages must count those alike.
    let producer = interface.stages.iter().rev().nth(1);
    let clip_distances = producer.map(|producer| producer.clip_distances);
    if let (Some(fragment), Some(linked)) = (interface.stages.last_mut(), stages.last())
        && fragment.stage == Stage::Fragment
        && fragment.cull_distances != 0
    {
        fragment.clip_distances = clip_distances.unwrap_or(linked.function.info.clip_distances);
    }
    Ok(interface)
}

struct Gatherer<'a> {
    function: &'a Function,
    state: &'a PipelineState,
    found: StageInterface,
    has_producer: bool,
    has_consumer: bool,
}

impl Gatherer<'_> {
    #[inline]
    fn instruction(&mut self, value: Value) -> Result<()> {
        let found = &mut self.found;
        match self.function[value].op {
            Op::Load(access) if access.space == Space::PushConstant => self.push(value, access),
            Op::Load(access) | Op::Atomic(access, _) if access.space == Space::TaskPayload => {
                found.mesh.reads_payload = true;
            }
            Op::Store(access)
                if access.space == Space::TaskPayload && found.stage != Stage::Task =>
            {
                return Err(Error::invalid("only a task shader can write the payload"));
            }
            Op::Vulkan(VulkanOp::EmitMeshTasks) => self.emit_mesh_tasks(value),
            Op::Store(access) | Op::Atomic(access, _) => {
                found.writes_memory |= access.space != Space::Workgroup;
            }
            Op::Demote | Op::Terminate => found.fragment.discards = true,
            Op::IsHelper => found.fragment.needs_quads = true,
            Op::Subgroup(op) => {
                use SubgroupOp::{Derivative, QuadAll, QuadAny, QuadPermute};
                found.fragment.needs_quads = true;
                found.uses_subgroups |=
                    !matches!(op, Derivative { .. } | QuadAll | QuadAny | QuadPermute(_));
                // Some chips shuffle through LDS, where a lane finds its word by these.
                if op == SubgroupOp::Shuffle && found.stage == Stage::Compute {
                    let [_, height, depth] = self.function.info.workgroup_size;
                    let ids = [
                        (BuiltIns::LOCAL_ID_Y, height),
                        (BuiltIns::LOCAL_ID_Z, depth),
                    ];
                    let varying = ids.into_iter().filter(|&(_, size)| size > 1);
                    found.built_ins.extend(varying.map(|(id, _)| id));
                }
            }
            Op::Vulkan(VulkanOp::Resource { binding, kind }) => self.resource(binding, kind)?,
            Op::Vulkan(VulkanOp::Image(image)) => self.image(image),
            Op::Vulkan(VulkanOp::LoadInput {
                slot,
                interpolation,
                ..
            }) => self.input(value, slot, interpolation)?,
            Op::Vulkan(VulkanOp::StoreOutput { slot, .. } | VulkanOp::LoadOutput { slot, .. })
                if found.stage == Stage::TessellationControl =>
            {
                extend_patch(&mut found.tessellation.kept, slot);
            }
            Op::Vulkan(VulkanOp::StoreOutput { slot, numeric }) => {
                self.output(value, slot, numeric)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A task workgroup finds its place in the rings from its id, and its first wave fills that in.
    fn emit_mesh_tasks(&mut self, launch: Value) {
        use BuiltIns as B;
        let ids = B::WORKGROUP_ID_X | B::WORKGROUP_ID_Y | B::WORKGROUP_ID_Z;
        self.found.built_ins |= ids | B::NUM_WORKGROUPS | B::SUBGROUP_ID;
        let count = |axis| self.function.constant(self.function.argument(launch, axis));
        self.found.mesh.has_linear_grids = [count(1), count(2)] == [Some(1); 2];
    }

    fn push(&mut self, load: Value, access: Access) {
        let resources = &mut self.found.resources;
        let end = access.offset.saturating_add(self.function[load].ty.bytes());
        let is_fixed = self.function.constant(self.function.argument(load, 1)) == Some(0);
        if is_fixed && end <= MAX_PUSH_CONSTANT_BYTES {
            for dword in access.offset / 4..end.div_ceil(4) {
                resources.push_dwords |= 1 << dword;
            }
            resources.push_bytes = resources.push_bytes.max(end.next_multiple_of(4));
        } else {
            resources.push_indexed = true;
            resources.push_bytes = match self.state.layout.push_constant_bytes {
                0 => MAX_PUSH_CONSTANT_BYTES,
                bytes => bytes.max(resources.push_bytes),
            };
        }
    }

    fn resource(&mut self, index: u32, used_as: ResourceKind) -> Result<()> {
        let declared = self.function.info.bindings.get(index as usize);
        let declared = declared.ok_or_else(|| Error::internal("a resource has no binding"))?;
        let (set, binding) = (declared.set, declared.binding);
        let layout = &self.state.layout;
        if set as usize >= MAX_SETS {
            return Err(Error::invalid(format!("descriptor set {set}")));
        }
        let kind = match layout.binding(set, binding) {
            Some(found) => found.kind,
            None if layout.sets.is_empty() => inferred_kind(used_as),
            None => return Ok(()),
        };
        let resources = &mut self.found.resources;
        if kind.is_dynamic() {
            resources.dynamic_buffers = true;
        } else {
            resources.sets |= 1 << set;
        }
        let key = |used: &UsedBinding| (used.set, used.binding);
        match resources
            .bindings
            .binary_search_by_key(&(set, binding), key)
        {
            Err(at) => (resources.bindings).insert(at, UsedBinding { set, binding, kind }),
            Ok(at) => {
                let seen = &mut resources.bindings[at].kind;
                if *seen != kind && [*seen, kind].contains(&DescriptorKind::Sampler) {
                    *seen = DescriptorKind::CombinedImageSampler;
                }
            }
        }
        Ok(())
    }

    fn image(&mut self, image: ImageOp) {
        let found = &mut self.found;
        match image.action {
            ImageAction::Store | ImageAction::Atomic(_) => found.writes_memory = true,
            ImageAction::SampleImplicit | ImageAction::QueryLod => {
                found.fragment.needs_quads = true;
            }
            _ if image.dimension == Dimension::Subpass => {
                found.fragment.reads_input_attachments = true;
                found.built_ins |=
                    BuiltIns::FRAG_COORD_X | BuiltIns::FRAG_COORD_Y | BuiltIns::LAYER;
            }
            _ => {}
        }
    }

    fn input(&mut self, load: Value, slot: Slot, interpolation: Interpolation) -> Result<()> {
        let is_evaluation = self.found.stage == Stage::TessellationEvaluation;
        match slot {
            _ if is_evaluation && slot.is_level() => {
                self.found.tessellation.passes_levels = true;
                Ok(())
            }
            Slot::Location { .. } | Slot::Patch { .. } if is_evaluation => {
                extend_patch(&mut self.found.tessellation.passed, slot);
                Ok(())
            }
            Slot::BuiltIn { name, component } => self.built_in(name, component, interpolation),
            Slot::Location {
                location,
                component,
            }
            | Slot::Primitive {
                location,
                component,
            } if usize::from(location) < MAX_VARYING_LOCATIONS && component < 4 => {
                if self.found.stage == Stage::Vertex {
                    self.attribute(location, component);
                    return Ok(());
                }
                self.check_unlinked(load, self.has_producer)?;
                self.barycentrics(interpolation);
                let shading = match self.found.stage {
                    Stage::Fragment => shading_of(slot, interpolation.mode),
                    _ => Shading::default(),
                };
                add_varying(&mut self.found.inputs, location, component, shading);
                Ok(())
            }
            _ => Err(Error::invalid(format!("an input at {slot:?}"))),
        }
    }

    /// We widen varyings to 32 bits, which the driver's own code for the other stage would not.
    /// Where the chip allows it, [`super::narrow`] has left none such.
    fn check_unlinked(&self, data: Value, is_linked: bool) -> Result<()> {
        match self.function[data].ty.bits {
            ..32 if !is_linked => Err(Error::unsupported("a 16-bit varying between libraries")),
            _ => Ok(()),
        }
    }

    fn attribute(&mut self, location: u8, component: u8) {
        self.found.attributes[usize::from(location)] |= 1 << component;
        let input = self.state.graphics.vertex_input.as_ref();
        let attribute = input.and_then(|input| input.covering(location));
        if attribute.is_some_and(|attribute| attribute.rate != InputRate::Vertex) {
            self.found.built_ins |= BuiltIns::INSTANCE_INDEX | BuiltIns::BASE_INSTANCE;
        }
    }

    fn barycentrics(&mut self, interpolation: Interpolation) {
        use {BuiltIns as B, InterpolationMode::*};
        let [sample, center, centroid] = match interpolation.mode {
            Flat | PerVertex => return,
            Linear => [B::LINEAR_SAMPLE, B::LINEAR_CENTER, B::LINEAR_CENTROID],
            Perspective => [
                B::PERSPECTIVE_SAMPLE,
                B::PERSPECTIVE_CENTER,
                B::PERSPECTIVE_CENTROID,
            ],
        };
        self.found.built_ins |= match interpolation.position {
            Position::Sample => sample,
            Position::Centroid => centroid,
            Position::Center | Position::AtOffset => center,
            Position::AtSample => center | B::SAMPLE_POSITION_TABLE,
        };
        self.found.fragment.needs_quads |= matches!(
            interpolation.position,
            Position::AtOffset | Position::AtSample
        );
    }

    fn built_in(&mut self, name: BuiltIn, component: u8, how: Interpolation) -> Result<()> {
        use {BuiltIn::*, BuiltIns as B};
        let axis = |first: B| B::from_bits_retain(first.bits() << (component % 4));
        let is_fragment = self.found.stage == Stage::Fragment;
        let graphics = &self.state.graphics;
        let needed = match name {
            VertexIndex | BaseVertex | TessCoord | PatchVertices => B::empty(),
            InstanceIndex => B::INSTANCE_INDEX | B::BASE_INSTANCE,
            BaseInstance => B::BASE_INSTANCE,
            DrawIndex if self.found.stage == Stage::Mesh && self.has_producer => B::empty(),
            DrawIndex => B::DRAW_INDEX,
            ViewIndex if graphics.view_index_from_device_index => B::empty(),
            ViewIndex if graphics.view_mask == 0 => B::empty(),
            ViewIndex if is_fragment => B::LAYER,
            ViewIndex if self.found.stage == Stage::Task => {
                return Err(Error::unsupported("the view index in a task shader"));
            }
            ViewIndex => B::VIEW_INDEX,
            PrimitiveId => B::PRIMITIVE_ID,
            InvocationId => B::INVOCATION_ID,
            WorkgroupId => axis(B::WORKGROUP_ID_X),
            LocalInvocationId => axis(B::LOCAL_ID_X),
            LocalInvocationIndex if self.function.info.workgroup_size[1..] == [1, 1] => {
                B::LOCAL_ID_X
            }
            LocalInvocationIndex | SubgroupId => B::SUBGROUP_ID,
            NumWorkgroups => B::NUM_WORKGROUPS,
            FragCoord if component == 2 && graphics.coarse_shading => {
                self.found.fragment.needs_quads = true;
                B::FRAG_COORD_Z | B::COARSE_DEPTH
            }
            FragCoord => axis(B::FRAG_COORD_X),
            FrontFacing => B::FRONT_FACING,
            SampleId => B::SAMPLE_ID,
            SamplePosition => B::SAMPLE_POSITION,
            SampleMask => B::SAMPLE_MASK,
            Layer => B::LAYER,
            ViewportIndex => B::VIEWPORT_INDEX,
            ShadingRateKHR => B::SHADING_RATE,
            FullyCoveredEXT => B::FULLY_COVERED,
            BaryCoordPullModelAMD => B::PULL_MODEL,
            PointCoord => B::POINT_COORD | B::PERSPECTIVE_CENTER,
            _ if Interpolation::of_barycentrics(name, how).is_some() => {
                self.barycentrics(Interpolation::of_barycentrics(name, how).unwrap_or(how));
                B::BARYCENTRICS
            }
            ClipDistance | CullDistance => {
                self.barycentrics(how);
                self.distance(name, component);
                B::PERSPECTIVE_CENTER
            }
            SubgroupSize | NumSubgroups | SubgroupLocalInvocationId => B::empty(),
            _ => return Err(Error::unsupported(format!("the built-in input {name:?}"))),
        };
        self.found.uses_subgroups |= matches!(
            name,
            SubgroupSize | NumSubgroups | SubgroupId | SubgroupLocalInvocationId
        );
        self.found.built_ins |= needed;
        Ok(())
    }

    fn distance(&mut self, name: BuiltIn, component: u8) {
        let count = match name {
            BuiltIn::ClipDistance => &mut self.found.clip_distances,
            _ => &mut self.found.cull_distances,
        };
        *count = (*count).max(component.min(MAX_DISTANCES) + 1);
    }

    fn output(&mut self, store: Value, slot: Slot, numeric: Numeric) -> Result<()> {
        let is_fragment = self.found.stage == Stage::Fragment;
        let fragment = &mut self.found.fragment;
        match slot {
            Slot::BuiltIn { name, component } => return self.built_in_output(name, component),
            Slot::Captured { .. } => {}
            Slot::SecondSource { component } if component < 4 => {
                fragment.colors[1] |= 1 << component;
                fragment.dual_source = true;
            }
            Slot::Location {
                location,
                component,
            } if is_fragment && usize::from(location) < MAX_COLOR_TARGETS && component < 4 => {
                fragment.colors[usize::from(location)] |= 1 << component;
                let is_alpha = (location, component, numeric) == (0, 3, Numeric::Float);
                if is_alpha && self.state.graphics.smooth_lines {
                    self.found.built_ins |= BuiltIns::LINE_COVERAGE;
                }
            }
            Slot::Location {
                location,
                component,
            }
            | Slot::Primitive {
                location,
                component,
            } if !is_fragment && usize::from(location) < MAX_VARYING_LOCATIONS && component < 4 => {
                self.check_unlinked(self.function.argument(store, 0), self.has_consumer)?;
                let outputs = &mut self.found.outputs;
                let shading = shading_of(slot, InterpolationMode::Perspective);
                add_varying(outputs, location, component, shading);
            }
            _ => return Err(Error::invalid(format!("an output at {slot:?}"))),
        }
        Ok(())
    }

    fn built_in_output(&mut self, name: BuiltIn, component: u8) -> Result<()> {
        use {BuiltIn::*, BuiltInOutputs as B};
        self.found.built_in_outputs |= match name {
            Position => B::POSITION,
            PointSize => B::POINT_SIZE,
            Layer => B::LAYER,
            ViewportIndex => B::VIEWPORT_INDEX,
            PrimitiveShadingRateKHR => B::SHADING_RATE,
            PrimitiveId => B::PRIMITIVE_ID,
            PrimitivePointIndicesEXT
            | PrimitiveLineIndicesEXT
            | PrimitiveTriangleIndicesEXT
            | CullPrimitiveEXT
                if self.found.stage == Stage::Mesh =>
            {
                B::empty()
            }
            FragDepth => B::DEPTH,
            FragStencilRefEXT => B::STENCIL,
            SampleMask => B::SAMPLE_MASK,
            ClipDistance | CullDistance => {
                self.distance(name, component);
                return Ok(());
            }
            _ => return Err(Error::unsupported(format!("the built-in output {name:?}"))),
        };
        Ok(())
    }

    /// RADV draws each view to the layer of that number.
    fn layer_from_view(&mut self) {
        if self.state.graphics.view_mask != 0 {
            self.found.built_in_outputs |= BuiltInOutputs::LAYER;
            self.found.built_ins |= BuiltIns::VIEW_INDEX;
        }
    }

    fn finish(mut self, source: Source) -> Result<StageInterface> {
        let info = &self.function.info;
        let found = &mut self.found;
        if found.clip_distances + found.cull_distances > MAX_DISTANCES {
            return Err(Error::invalid("more than 8 clip and cull distances"));
        }
        let may_vary = source.allows_varying_wave_size || source.spirv.get(1) >= Some(&SPIRV_1_6);
        let promised = !may_vary && (found.uses_subgroups || source.requires_full_waves);
        found.required_wave_size =
            (source.required_wave_size).or(promised.then_some(API_WAVE_SIZE));
        found.feedback = feedback::interface(info)?;
        modes::read(info, found)?;
        found.mesh.has_task =
            found.stage == Stage::Mesh && (self.has_producer || found.mesh.reads_payload);
        if self.found.stage != Stage::Fragment {
            self.found.fragment = Default::default();
        }
        Ok(self.found)
    }
}

fn add_varying(slots: &mut Vec<VaryingSlot>, location: u8, component: u8, shading: Shading) {
    let components = 1 << component;
    match slots.binary_search_by_key(&location, |slot| slot.location) {
        Ok(at) => slots[at].components |= components,
        Err(at) => slots.insert(
            at,
            VaryingSlot {
                location,
                components,
                shading,
            },
        ),
    }
}

fn extend_patch(size: &mut PatchSize, slot: Slot) {
    let (words, location, component) = match slot {
        Slot::Location {
            location,
            component,
        } => (&mut size.vertex_words, location, component),
        Slot::Patch {
            location,
            component,
        } => (&mut size.patch_words, location, component),
        _ => return,
    };
    *words = (*words).max(4 * u32::from(location) + u32::from(component) + 1);
}

fn inferred_kind(used_as: ResourceKind) -> DescriptorKind {
    match used_as {
        ResourceKind::UniformBuffer => DescriptorKind::UniformBuffer,
        ResourceKind::StorageBuffer => DescriptorKind::StorageBuffer,
        ResourceKind::TexelBuffer => DescriptorKind::StorageTexelBuffer,
        ResourceKind::SampledImage => DescriptorKind::SampledImage,
        ResourceKind::StorageImage => DescriptorKind::StorageImage,
        ResourceKind::Sampler => DescriptorKind::Sampler,
    }
}
