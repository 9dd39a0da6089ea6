//! The smallest shader that has a given interface.
//!
//! RADV describes only what survives its optimiser, so a carrier adds up all that it reads and
//! writes the sum to all that it writes. It is compiled and never run.

mod feedback;
mod fragment;
mod geometry;
mod mesh;

use raddle_compiler::abi::{BuiltInOutputs, BuiltIns, Resources, Stage, StageInterface};
use raddle_isa::Chip;
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryAccess, Op, StorageClass,
};

use super::module::{Id, Module};
pub use feedback::spare_outputs;
pub use fragment::shades_flat;
pub use geometry::may_cull;

/// The uniform buffer that a carrier reads in each of its sets.
pub const BINDING: u32 = 1;

/// The SPIR-V of a carrier. `is_rasterised` tells the last stage before the rasteriser.
pub fn generate(interface: &StageInterface, is_rasterised: bool, chip: Chip) -> Vec<u32> {
    let mut module = Module::new();
    let sum = module.float_constant(0.25);
    let mut carrier = Carrier {
        module,
        interface,
        is_rasterised,
        may_cull: is_rasterised && may_cull(interface, chip),
        sum,
    };
    let model = match interface.stage {
        Stage::Compute => carrier.compute(),
        Stage::Vertex => carrier.vertex(),
        Stage::TessellationControl => carrier.control(),
        Stage::TessellationEvaluation => carrier.evaluation(),
        Stage::Geometry => carrier.geometry(),
        Stage::Fragment => carrier.fragment(),
        Stage::Task => carrier.task(),
        Stage::Mesh => carrier.mesh(),
    };
    carrier.module.finish(model)
}

struct Carrier<'a> {
    module: Module,
    interface: &'a StageInterface,
    is_rasterised: bool,
    may_cull: bool,
    sum: Id,
}

#[derive(Clone, Copy, PartialEq)]
enum Scalar {
    Float,
    Uint,
    Bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Vector(Scalar, u32),
    Array(Scalar, u32),
}

const FLOAT: Shape = Shape::Vector(Scalar::Float, 1);
const UINT: Shape = Shape::Vector(Scalar::Uint, 1);

impl Carrier<'_> {
    fn compute(&mut self) -> ExecutionModel {
        let size = &self.interface.compute.workgroup_size;
        self.module.mode(ExecutionMode::LocalSize, size);
        self.read_built_in(BuiltIn::WorkgroupId, Shape::Vector(Scalar::Uint, 3));
        if self.reads(BuiltIns::NUM_WORKGROUPS) {
            self.read_built_in(BuiltIn::NumWorkgroups, Shape::Vector(Scalar::Uint, 3));
        }
        self.read_resources(&self.interface.resources);
        self.write_memory();
        ExecutionModel::GLCompute
    }

    /// The clip and cull arrays that the shader has, with their lengths.
    fn distance_arrays(&self) -> impl Iterator<Item = (u8, BuiltIn, Capability)> + use<> {
        let arrays = [
            (
                self.interface.clip_distances,
                BuiltIn::ClipDistance,
                Capability::ClipDistance,
            ),
            (
                self.interface.cull_distances,
                BuiltIn::CullDistance,
                Capability::CullDistance,
            ),
        ];
        arrays.into_iter().filter(|array| array.0 != 0)
    }

    fn distances(&mut self, access: fn(&mut Self, BuiltIn, Shape)) {
        for (count, built_in, capability) in self.distance_arrays() {
            self.module.require(capability);
            access(self, built_in, Shape::Array(Scalar::Float, count.into()));
        }
    }

    fn read_resources(&mut self, resources: &Resources) {
        let (float, zero) = (self.module.float(), self.module.uint_constant(0));
        if resources.sets != 0 {
            let block = self.module.block(float);
            for set in crate::bits(resources.sets.into()) {
                let variable = self.module.variable(StorageClass::Uniform, block);
                self.module
                    .decorate(variable, Decoration::DescriptorSet, &[set]);
                self.module
                    .decorate(variable, Decoration::Binding, &[BINDING]);
                self.read_member(StorageClass::Uniform, &[variable, zero]);
            }
        }
        if resources.push_dwords != 0 || resources.push_indexed {
            let dwords = resources.push_bytes.div_ceil(4).max(1);
            let array = self.module.array(float, dwords);
            self.module.decorate(array, Decoration::ArrayStride, &[4]);
            let block = self.module.block(array);
            let variable = self.module.variable(StorageClass::PushConstant, block);
            let dwords = crate::bits(resources.push_dwords);
            let mut indices: Vec<_> = dwords.map(|n| self.module.uint_constant(n)).collect();
            if resources.push_indexed {
                indices.push(self.sum_as(Scalar::Uint));
            }
            for index in indices {
                self.read_member(StorageClass::PushConstant, &[variable, zero, index]);
            }
        }
    }

    fn read_member(&mut self, class: StorageClass, chain: &[Id]) {
        let float = self.module.float();
        let pointer = self.module.pointer(class, float);
        let member = self.module.value(Op::AccessChain, pointer, chain);
        self.read(member, FLOAT);
    }

    /// A store through an address, which needs no descriptor.
    fn write_memory(&mut self) {
        self.module
            .require(Capability::PhysicalStorageBufferAddresses);
        let (float, uint) = (self.module.float(), self.module.uint());
        let (pair, half) = (self.module.vector(uint, 2), self.sum_as(Scalar::Uint));
        let address = self
            .module
            .value(Op::CompositeConstruct, pair, &[half, half]);
        let pointer = self
            .module
            .pointer(StorageClass::PhysicalStorageBuffer, float);
        let target = self.module.value(Op::Bitcast, pointer, &[address]);
        let operands = [target, self.sum, MemoryAccess::ALIGNED.bits(), 4];
        self.module.statement(Op::Store, &operands);
    }

    /// Runs `body` under a condition that no optimiser can decide. It ends its own block.
    fn sometimes(&mut self, body: impl FnOnce(&mut Self, Id)) {
        let (taken, merge) = (self.module.id(), self.module.id());
        let condition = self.sum_as(Scalar::Bool);
        self.module.statement(Op::SelectionMerge, &[merge, 0]);
        self.module
            .statement(Op::BranchConditional, &[condition, taken, merge]);
        self.module.statement(Op::Label, &[taken]);
        body(self, merge);
        self.module.statement(Op::Label, &[merge]);
    }

    fn reads(&self, built_in: BuiltIns) -> bool {
        self.interface.built_ins.contains(built_in)
    }

    fn writes(&self, built_in: BuiltInOutputs) -> bool {
        self.interface.built_in_outputs.contains(built_in)
    }

    fn built_in(&mut self, class: StorageClass, built_in: BuiltIn, shape: Shape) -> Id {
        let variable = self.variable(class, shape);
        self.module
            .decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        variable
    }

    fn read_built_in(&mut self, built_in: BuiltIn, shape: Shape) {
        let variable = self.built_in(StorageClass::Input, built_in, shape);
        if self.interface.stage == Stage::Fragment
            && matches!(
                shape,
                Shape::Vector(Scalar::Uint, _) | Shape::Array(Scalar::Uint, _)
            )
        {
            self.module.decorate(variable, Decoration::Flat, &[]);
        }
        self.read(variable, shape);
    }

    fn write_built_in(&mut self, built_in: BuiltIn, shape: Shape) {
        let variable = self.built_in(StorageClass::Output, built_in, shape);
        self.write(variable, shape);
    }

    fn located(&mut self, class: StorageClass, location: u32, shape: Shape) -> Id {
        let variable = self.variable(class, shape);
        self.module
            .decorate(variable, Decoration::Location, &[location]);
        variable
    }

    fn variable(&mut self, class: StorageClass, shape: Shape) -> Id {
        let pointee = self.type_of(shape);
        self.module.variable(class, pointee)
    }

    /// Adds every element of an array to the sum, or the first component of a vector.
    fn read(&mut self, variable: Id, shape: Shape) {
        let whole_type = self.type_of(shape);
        let whole = self.module.value(Op::Load, whole_type, &[variable]);
        match shape {
            Shape::Vector(scalar, 1) => self.add_converted(scalar, whole),
            Shape::Vector(scalar, _) => self.add_element(scalar, whole, 0),
            Shape::Array(scalar, count) => {
                (0..count).for_each(|index| self.add_element(scalar, whole, index));
            }
        }
    }

    fn write(&mut self, variable: Id, shape: Shape) {
        let value = match shape {
            Shape::Vector(scalar, 1) => self.sum_as(scalar),
            Shape::Vector(scalar, count) | Shape::Array(scalar, count) => {
                let elements = vec![self.sum_as(scalar); count as usize];
                let whole_type = self.type_of(shape);
                self.module
                    .value(Op::CompositeConstruct, whole_type, &elements)
            }
        };
        self.module.statement(Op::Store, &[variable, value]);
    }

    fn add_element(&mut self, scalar: Scalar, whole: Id, index: u32) {
        let element_type = self.type_of(Shape::Vector(scalar, 1));
        let element = self
            .module
            .value(Op::CompositeExtract, element_type, &[whole, index]);
        self.add_converted(scalar, element);
    }

    fn add_converted(&mut self, scalar: Scalar, value: Id) {
        let float = self.module.float();
        let value = match scalar {
            Scalar::Float => value,
            Scalar::Uint => self.module.value(Op::Bitcast, float, &[value]),
            Scalar::Bool => {
                let one = self.module.float_constant(1.0);
                self.module
                    .value(Op::Select, float, &[value, one, self.sum])
            }
        };
        self.add(value);
    }

    fn add(&mut self, value: Id) {
        let float = self.module.float();
        self.sum = self.module.value(Op::FAdd, float, &[self.sum, value]);
    }

    fn sum_as(&mut self, scalar: Scalar) -> Id {
        let result_type = self.type_of(Shape::Vector(scalar, 1));
        match scalar {
            Scalar::Float => self.sum,
            Scalar::Uint => self.module.value(Op::Bitcast, result_type, &[self.sum]),
            Scalar::Bool => {
                let operands = [self.sum, self.module.float_constant(3.0)];
                self.module.value(Op::FOrdEqual, result_type, &operands)
            }
        }
    }

    fn type_of(&mut self, shape: Shape) -> Id {
        let (Shape::Vector(scalar, count) | Shape::Array(scalar, count)) = shape;
        let element = match scalar {
            Scalar::Float => self.module.float(),
            Scalar::Uint => self.module.uint(),
            Scalar::Bool => self.module.boolean(),
        };
        match shape {
            Shape::Vector(..) => self.module.vector(element, count),
            Shape::Array(..) => {
                let length = self.module.uint_constant(count);
                self.module.shared_type(Op::TypeArray, &[element, length])
            }
        }
    }
}
