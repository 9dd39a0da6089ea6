//! Carriers for task and mesh shaders.

use raddle_compiler::abi::{BuiltInOutputs, BuiltIns, Shading, Topology};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::{Carrier, FLOAT, Scalar, Shape, UINT};
use crate::carrier::module::Id;

impl Carrier<'_> {
    pub(super) fn task(&mut self) -> ExecutionModel {
        self.read_workgroup();
        self.write_memory();
        // RADV tells the command processor if grids have only one row.
        let columns = self.sum_as(Scalar::Uint);
        let rows = match self.interface.mesh.has_linear_grids {
            true => self.module.uint_constant(1),
            false => columns,
        };
        self.module
            .statement(Op::EmitMeshTasksEXT, &[columns, rows, rows]);
        // What ends the function needs a block of its own.
        let unreached = self.module.id();
        self.module.statement(Op::Label, &[unreached]);
        ExecutionModel::TaskEXT
    }

    pub(super) fn mesh(&mut self) -> ExecutionModel {
        let modes = self.interface.mesh;
        let output = modes.output.unwrap_or(Topology::Points);
        let (mode, indices) = match output {
            Topology::Triangles => (
                ExecutionMode::OutputTrianglesEXT,
                BuiltIn::PrimitiveTriangleIndicesEXT,
            ),
            Topology::Lines => (
                ExecutionMode::OutputLinesEXT,
                BuiltIn::PrimitiveLineIndicesEXT,
            ),
            _ => (
                ExecutionMode::OutputPoints,
                BuiltIn::PrimitivePointIndicesEXT,
            ),
        };
        self.module.mode(mode, &[]);
        self.module
            .mode(ExecutionMode::OutputVertices, &[modes.max_vertices]);
        self.module
            .mode(ExecutionMode::OutputPrimitivesEXT, &[modes.max_primitives]);
        self.read_workgroup();
        let count = self.sum_as(Scalar::Uint);
        self.module
            .statement(Op::SetMeshOutputsEXT, &[count, count]);

        // Outputs that each invocation writes for itself take no LDS.
        let own = self.built_in(StorageClass::Input, BuiltIn::LocalInvocationIndex, UINT);
        let uint = self.module.uint();
        let own = self.module.value(Op::Load, uint, &[own]);
        let built_in = |name: BuiltIn| (Decoration::BuiltIn, name as u32);
        let corners = Shape::Vector(Scalar::Uint, output.vertices());
        let variable = self.write_element(own, modes.max_primitives, corners);
        self.module
            .decorate(variable, Decoration::BuiltIn, &[indices as u32]);

        let located = self.interface.outputs.iter().map(|slot| {
            let is_per_primitive = slot.shading == Shading::PerPrimitive;
            (
                (Decoration::Location, slot.location.into()),
                FLOAT,
                is_per_primitive,
            )
        });
        let built_ins = self.mesh_built_ins().into_iter();
        let built_ins = built_ins.map(|(name, shape, each)| (built_in(name), shape, each));
        for ((decoration, operand), shape, is_per_primitive) in located.chain(built_ins) {
            let count = [modes.max_vertices, modes.max_primitives][usize::from(is_per_primitive)];
            let variable = self.write_element(own, count, shape);
            self.module.decorate(variable, decoration, &[operand]);
            if is_per_primitive {
                self.module
                    .decorate(variable, Decoration::PerPrimitiveEXT, &[]);
            }
        }
        ExecutionModel::MeshEXT
    }

    pub(super) fn enable_mesh_shading(&mut self) {
        self.module
            .extend("SPV_EXT_mesh_shader", Capability::MeshShadingEXT);
    }

    fn read_workgroup(&mut self) {
        self.enable_mesh_shading();
        let size = &self.interface.compute.workgroup_size;
        self.module.mode(ExecutionMode::LocalSize, size);
        if self.reads(BuiltIns::NUM_WORKGROUPS) {
            self.read_built_in(BuiltIn::NumWorkgroups, Shape::Vector(Scalar::Uint, 3));
        }
        if self.reads(BuiltIns::DRAW_INDEX) {
            self.module.require(Capability::DrawParameters);
            self.read_built_in(BuiltIn::DrawIndex, UINT);
        }
        self.read_built_in(BuiltIn::LocalInvocationIndex, UINT);
        self.read_resources(&self.interface.resources);
    }

    /// The built-in outputs, and whether each is per primitive.
    fn mesh_built_ins(&mut self) -> Vec<(BuiltIn, Shape, bool)> {
        use {BuiltInOutputs as B, Capability::*};
        let mut outputs = vec![(BuiltIn::Position, Shape::Vector(Scalar::Float, 4), false)];
        if self.writes(B::POINT_SIZE) {
            outputs.push((BuiltIn::PointSize, FLOAT, false));
        }
        for (count, name, capability) in self.distance_arrays() {
            self.module.require(capability);
            outputs.push((name, Shape::Array(Scalar::Float, count.into()), false));
        }
        for (flag, name) in [
            (B::PRIMITIVE_ID, BuiltIn::PrimitiveId),
            (B::LAYER, BuiltIn::Layer),
            (B::VIEWPORT_INDEX, BuiltIn::ViewportIndex),
            (B::SHADING_RATE, BuiltIn::PrimitiveShadingRateKHR),
        ] {
            outputs.extend(self.writes(flag).then_some((name, UINT, true)));
        }
        if self.writes(B::SHADING_RATE) {
            self.module
                .extend("SPV_KHR_fragment_shading_rate", FragmentShadingRateKHR);
        }
        outputs
    }

    /// Declares an output array, and writes one element of it.
    fn write_element(&mut self, index: Id, count: u32, shape: Shape) -> Id {
        let element = self.type_of(shape);
        let array = self.module.array(element, count);
        let variable = self.module.variable(StorageClass::Output, array);
        let pointer = self.module.pointer(StorageClass::Output, element);
        let place = self
            .module
            .value(Op::AccessChain, pointer, &[variable, index]);
        self.write(place, shape);
        variable
    }
}
