//! Carriers for the stages before the rasteriser.

use raddle_compiler::abi::{
    BuiltInOutputs, BuiltIns, Domain, MAX_STREAMS, Spacing, Stage, StageInterface, Topology,
};
use raddle_isa::{Chip, Generation};
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, Scope, StorageClass,
};

use super::{Carrier, FLOAT, Scalar, Shape, UINT};
use crate::carrier::module::Id;

const MAX_PATCH_VERTICES: u32 = 32;
const SLOT: Shape = Shape::Vector(Scalar::Float, 4);
const LEVELS: [(BuiltIn, Shape); 2] = [
    (BuiltIn::TessLevelOuter, Shape::Array(Scalar::Float, 4)),
    (BuiltIn::TessLevelInner, Shape::Array(Scalar::Float, 2)),
];

/// Whether our code can cull in the last stage before the rasteriser, should RADV choose to.
/// Culling computes some of a vertex twice or not at all, and moves it to another lane.
pub fn may_cull(stage: &StageInterface, chip: Chip) -> bool {
    chip.generation() == Generation::Gfx10_3
        && matches!(stage.stage, Stage::Vertex | Stage::TessellationEvaluation)
        && !(stage.writes_memory || stage.uses_subgroups || stage.feedback.is_active())
        && !(stage.built_in_outputs).contains(BuiltInOutputs::VIEWPORT_INDEX)
        && stage.cull_distances == 0
}

impl Carrier<'_> {
    pub(super) fn vertex(&mut self) -> ExecutionModel {
        self.read_system_values();
        for (location, &components) in (0..).zip(&self.interface.attributes) {
            if components != 0 {
                let variable = self.located(StorageClass::Input, location, FLOAT);
                self.read(variable, FLOAT);
            }
        }
        self.write_vertex();
        ExecutionModel::Vertex
    }

    /// RADV sets LDS aside only for what other invocations read, and our code keeps all there.
    pub(super) fn control(&mut self) -> ExecutionModel {
        let modes = self.interface.tessellation;
        self.tessellation_modes();
        self.read_system_values();
        for slot in &self.interface.inputs {
            let input = self.per_vertex(
                StorageClass::Input,
                slot.location.into(),
                MAX_PATCH_VERTICES,
            );
            self.read_any_vertex(StorageClass::Input, input);
        }

        let invocation = self.built_in(StorageClass::Input, BuiltIn::InvocationId, UINT);
        let uint = self.module.uint();
        let invocation = self.module.value(Op::Load, uint, &[invocation]);
        let slots = modes.lds_slots_per_vertex();
        let vertices = (0..slots)
            .map(|slot| self.per_vertex(StorageClass::Output, slot, modes.output_vertices));
        let vertices: Vec<_> = vertices.collect();
        for &output in &vertices {
            let own = self.vertex_of(StorageClass::Output, output, invocation);
            self.write(own, SLOT);
        }
        let patch = self.per_patch(StorageClass::Output, modes.kept.patch_words, true);
        self.sometimes(|carrier, merge| {
            patch
                .iter()
                .for_each(|&(output, shape)| carrier.write(output, shape));
            carrier.module.statement(Op::Branch, &[merge]);
        });

        let scopes = [Scope::Workgroup as u32, Scope::Invocation as u32, 0];
        let scopes = scopes.map(|word| self.module.uint_constant(word));
        self.module.statement(Op::ControlBarrier, &scopes);
        vertices
            .iter()
            .for_each(|&output| self.read_any_vertex(StorageClass::Output, output));
        patch
            .iter()
            .for_each(|&(output, shape)| self.read(output, shape));
        self.write_memory();
        ExecutionModel::TessellationControl
    }

    pub(super) fn evaluation(&mut self) -> ExecutionModel {
        let modes = self.interface.tessellation;
        self.tessellation_modes();
        self.read_system_values();
        for slot in 0..modes.passed.vertex_words.div_ceil(4) {
            let input = self.per_vertex(StorageClass::Input, slot, MAX_PATCH_VERTICES);
            self.read_any_vertex(StorageClass::Input, input);
        }
        for (input, shape) in self.per_patch(
            StorageClass::Input,
            modes.passed.patch_words,
            modes.passes_levels,
        ) {
            self.read(input, shape);
        }
        self.write_vertex();
        ExecutionModel::TessellationEvaluation
    }

    pub(super) fn geometry(&mut self) -> ExecutionModel {
        let modes = self.interface.geometry;
        let input = modes.input.unwrap_or(Topology::Points);
        let input_mode = match input {
            Topology::Points | Topology::Patches => ExecutionMode::InputPoints,
            Topology::Lines => ExecutionMode::InputLines,
            Topology::Triangles => ExecutionMode::Triangles,
            Topology::LinesWithAdjacency => ExecutionMode::InputLinesAdjacency,
            Topology::TrianglesWithAdjacency => ExecutionMode::InputTrianglesAdjacency,
        };
        let output_mode = match modes.output {
            Some(Topology::Triangles) => ExecutionMode::OutputTriangleStrip,
            Some(Topology::Lines) => ExecutionMode::OutputLineStrip,
            _ => ExecutionMode::OutputPoints,
        };
        self.module.require(Capability::Geometry);
        self.module.mode(input_mode, &[]);
        self.module.mode(output_mode, &[]);
        self.module
            .mode(ExecutionMode::OutputVertices, &[modes.max_vertices]);
        self.module
            .mode(ExecutionMode::Invocations, &[modes.invocations.max(1)]);
        self.read_system_values();
        if self.reads(BuiltIns::INVOCATION_ID) {
            self.read_built_in(BuiltIn::InvocationId, UINT);
        }
        for slot in &self.interface.inputs {
            let variable =
                self.per_vertex(StorageClass::Input, slot.location.into(), input.vertices());
            self.read_any_vertex(StorageClass::Input, variable);
        }
        self.write_vertex();
        self.write_memory();
        // RADV would see that fewer vertices make no primitive, and drop the outputs.
        let corners = modes.output.map_or(1, Topology::vertices);
        (0..corners).for_each(|_| self.module.statement(Op::EmitVertex, &[]));
        let feedback = self.interface.feedback;
        for stream in (1..MAX_STREAMS as u8).filter(|&stream| feedback.captures(stream)) {
            self.capture(stream, Vec::new());
            let stream = self.module.uint_constant(stream.into());
            (0..corners).for_each(|_| self.module.statement(Op::EmitStreamVertex, &[stream]));
        }
        ExecutionModel::Geometry
    }

    fn tessellation_modes(&mut self) {
        let modes = self.interface.tessellation;
        self.module.require(Capability::Tessellation);
        self.module
            .mode(ExecutionMode::OutputVertices, &[modes.output_vertices]);
        let domain = modes.domain.map(|domain| match domain {
            Domain::Isolines => ExecutionMode::Isolines,
            Domain::Triangles => ExecutionMode::Triangles,
            Domain::Quads => ExecutionMode::Quads,
        });
        let spacing = match modes.spacing {
            Spacing::Equal => ExecutionMode::SpacingEqual,
            Spacing::FractionalEven => ExecutionMode::SpacingFractionalEven,
            Spacing::FractionalOdd => ExecutionMode::SpacingFractionalOdd,
        };
        let order = match modes.counter_clockwise {
            true => ExecutionMode::VertexOrderCcw,
            false => ExecutionMode::VertexOrderCw,
        };
        let points = modes.point_mode.then_some(ExecutionMode::PointMode);
        for mode in [spacing, order].into_iter().chain(domain).chain(points) {
            self.module.mode(mode, &[]);
        }
    }

    fn read_system_values(&mut self) {
        // RADV cannot cull in a shader that reads this, which leaves NGG in passthrough mode.
        if !self.may_cull {
            self.module.require(Capability::GroupNonUniform);
            self.read_built_in(BuiltIn::SubgroupLocalInvocationId, UINT);
        }
        for (flag, built_in, capability) in [
            (
                BuiltIns::INSTANCE_INDEX,
                BuiltIn::InstanceIndex,
                Capability::Shader,
            ),
            (
                BuiltIns::BASE_INSTANCE,
                BuiltIn::BaseInstance,
                Capability::DrawParameters,
            ),
            (
                BuiltIns::DRAW_INDEX,
                BuiltIn::DrawIndex,
                Capability::DrawParameters,
            ),
            (
                BuiltIns::VIEW_INDEX,
                BuiltIn::ViewIndex,
                Capability::MultiView,
            ),
            (
                BuiltIns::PRIMITIVE_ID,
                BuiltIn::PrimitiveId,
                Capability::Geometry,
            ),
        ] {
            if self.reads(flag) {
                self.module.require(capability);
                self.read_built_in(built_in, UINT);
            }
        }
        self.read_resources(&self.interface.resources);
    }

    fn write_vertex(&mut self) {
        // Only what is emitted or captured takes room by the component.
        let is_counted =
            self.interface.stage == Stage::Geometry || self.interface.feedback.is_active();
        let mut outputs = Vec::new();
        for slot in &self.interface.outputs {
            let shape = match (self.is_rasterised, is_counted) {
                (false, _) => SLOT,
                (true, false) => FLOAT,
                (true, true) => Shape::Vector(Scalar::Float, slot.components.count_ones()),
            };
            let variable = self.located(StorageClass::Output, slot.location.into(), shape);
            self.write(variable, shape);
            outputs.push(variable);
        }
        if !self.is_rasterised {
            return self.write_memory();
        }
        // RADV exports a position in any case, and it keeps all of the above alive.
        let position = self.built_in(StorageClass::Output, BuiltIn::Position, SLOT);
        self.write(position, SLOT);
        outputs.push(position);
        self.declare_feedback();
        self.capture(0, outputs);
        if self.writes(BuiltInOutputs::POINT_SIZE) {
            self.write_built_in(BuiltIn::PointSize, FLOAT);
        }
        if self.writes(BuiltInOutputs::LAYER) {
            self.module.require(Capability::ShaderLayer);
            self.write_built_in(BuiltIn::Layer, UINT);
        }
        if self.writes(BuiltInOutputs::VIEWPORT_INDEX) {
            self.module.require(Capability::ShaderViewportIndex);
            self.write_built_in(BuiltIn::ViewportIndex, UINT);
        }
        if self.writes(BuiltInOutputs::SHADING_RATE) {
            let capability = Capability::FragmentShadingRateKHR;
            self.module
                .extend("SPV_KHR_fragment_shading_rate", capability);
            self.write_built_in(BuiltIn::PrimitiveShadingRateKHR, UINT);
        }
        self.distances(Self::write_built_in);
        if self.writes(BuiltInOutputs::PRIMITIVE_ID) {
            self.write_built_in(BuiltIn::PrimitiveId, UINT);
        }
    }

    fn per_vertex(&mut self, class: StorageClass, location: u32, vertices: u32) -> Id {
        let slot = self.type_of(SLOT);
        let array = self.module.array(slot, vertices);
        let variable = self.module.variable(class, array);
        self.module
            .decorate(variable, Decoration::Location, &[location]);
        variable
    }

    fn per_patch(&mut self, class: StorageClass, words: u32, has_levels: bool) -> Vec<(Id, Shape)> {
        let slots = (0..words.div_ceil(4)).map(|slot| (self.located(class, slot, SLOT), SLOT));
        let mut variables: Vec<_> = slots.collect();
        if has_levels {
            variables
                .extend(LEVELS.map(|(name, shape)| (self.built_in(class, name, shape), shape)));
        }
        for &(variable, _) in &variables {
            self.module.decorate(variable, Decoration::Patch, &[]);
        }
        variables
    }

    fn vertex_of(&mut self, class: StorageClass, variable: Id, vertex: Id) -> Id {
        let slot = self.type_of(SLOT);
        let pointer = self.module.pointer(class, slot);
        self.module
            .value(Op::AccessChain, pointer, &[variable, vertex])
    }

    fn read_any_vertex(&mut self, class: StorageClass, variable: Id) {
        let vertex = self.sum_as(Scalar::Uint);
        let slot = self.vertex_of(class, variable, vertex);
        self.read(slot, SLOT);
    }
}
