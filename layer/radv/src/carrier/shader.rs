//! The smallest shader that has a given interface.
//!
//! RADV describes only what survives its optimiser, so a carrier adds up all that it reads and
//! writes the sum to all that it writes. It is compiled and never run.

use raddle_compiler::abi::{
    BuiltInOutputs, BuiltIns, DepthLayout, Resources, Shading, Stage, StageInterface,
};
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, MemoryAccess, Op,
    StorageClass,
};

use super::module::{GLSL, Id, Module};

/// The uniform buffer that a carrier reads in each of its sets.
pub const BINDING: u32 = 1;

/// The SPIR-V of a carrier for a vertex, fragment or compute stage.
pub fn generate(interface: &StageInterface) -> Option<Vec<u32>> {
    let mut module = Module::new();
    let sum = module.float_constant(0.25);
    let mut carrier = Carrier {
        module,
        interface,
        sum,
    };
    let model = match interface.stage {
        Stage::Compute => carrier.compute(),
        Stage::Vertex => carrier.vertex(),
        Stage::Fragment => carrier.fragment(),
        _ => return None,
    };
    Some(carrier.module.finish(model))
}

/// Whether the shader gives the same result for every pixel of a primitive, so that RADV may
/// shade several pixels at once.
pub fn shades_flat(interface: &StageInterface) -> bool {
    let per_primitive = BuiltIns::FRONT_FACING
        | BuiltIns::PRIMITIVE_ID
        | BuiltIns::LAYER
        | BuiltIns::VIEWPORT_INDEX
        | BuiltIns::VIEW_INDEX;
    let fragment = &interface.fragment;
    let mut inputs = interface.inputs.iter();
    per_primitive.contains(interface.built_ins)
        && inputs.all(|slot| slot.shading == Shading::Flat)
        && !(fragment.needs_quads || fragment.discards || fragment.reads_input_attachments)
        && !(interface.uses_subgroups || interface.writes_memory)
        && !interface.resources.push_indexed
}

struct Carrier<'a> {
    module: Module,
    interface: &'a StageInterface,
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

    fn vertex(&mut self) -> ExecutionModel {
        let interface = self.interface;
        // RADV cannot cull in a shader that reads this, which leaves NGG in passthrough mode.
        self.module.require(Capability::GroupNonUniform);
        self.read_built_in(BuiltIn::SubgroupLocalInvocationId, UINT);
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
        ] {
            if self.reads(flag) {
                self.module.require(capability);
                self.read_built_in(built_in, UINT);
            }
        }
        for (location, &components) in (0..).zip(&interface.attributes) {
            if components != 0 {
                let variable = self.located(StorageClass::Input, location, FLOAT);
                self.read(variable, FLOAT);
            }
        }
        self.read_resources(&interface.resources);

        // RADV exports a position in any case, and it keeps all of the above alive.
        self.write_built_in(BuiltIn::Position, Shape::Vector(Scalar::Float, 4));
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
        for slot in &interface.outputs {
            let variable = self.located(StorageClass::Output, slot.location.into(), FLOAT);
            self.write(variable, FLOAT);
        }
        ExecutionModel::Vertex
    }

    fn fragment(&mut self) -> ExecutionModel {
        self.module.mode(ExecutionMode::OriginUpperLeft, &[]);
        self.read_fragment_built_ins();
        self.read_varyings();
        self.read_resources(&self.interface.resources);
        self.write_fragment_outputs();
        ExecutionModel::Fragment
    }

    /// Only those that change more than `SPI_PS_INPUT_ENA`, which we write ourselves.
    fn read_fragment_built_ins(&mut self) {
        if !shades_flat(self.interface) {
            self.read_built_in(BuiltIn::FragCoord, Shape::Vector(Scalar::Float, 4));
        }
        if self.interface.fragment.sample_shading {
            self.module.require(Capability::SampleRateShading);
            self.read_built_in(BuiltIn::SamplePosition, Shape::Vector(Scalar::Float, 2));
        }
        if self.reads(BuiltIns::SAMPLE_MASK) {
            self.read_built_in(BuiltIn::SampleMask, Shape::Array(Scalar::Uint, 1));
        }
        if self.reads(BuiltIns::POINT_COORD) {
            self.read_built_in(BuiltIn::PointCoord, Shape::Vector(Scalar::Float, 2));
        }
        if self.reads(BuiltIns::PRIMITIVE_ID) {
            self.module.require(Capability::Geometry);
            self.read_built_in(BuiltIn::PrimitiveId, UINT);
        }
        if self.reads(BuiltIns::VIEWPORT_INDEX) {
            self.module.require(Capability::MultiViewport);
            self.read_built_in(BuiltIn::ViewportIndex, UINT);
        }
        if self.reads(BuiltIns::FULLY_COVERED) {
            let capability = Capability::FragmentFullyCoveredEXT;
            self.module
                .extend("SPV_EXT_fragment_fully_covered", capability);
            self.read_built_in(BuiltIn::FullyCoveredEXT, Shape::Vector(Scalar::Bool, 1));
        }
        self.distances(Self::read_built_in);
    }

    fn read_varyings(&mut self) {
        let mut at_sample = self.reads(BuiltIns::SAMPLE_POSITION_TABLE);
        for slot in &self.interface.inputs {
            let shape = match slot.shading {
                Shading::PerVertex => Shape::Array(Scalar::Float, 3),
                _ => FLOAT,
            };
            let variable = self.located(StorageClass::Input, slot.location.into(), shape);
            match slot.shading {
                Shading::Flat => self.module.decorate(variable, Decoration::Flat, &[]),
                Shading::PerVertex => {
                    let capability = Capability::FragmentBarycentricKHR;
                    self.module
                        .extend("SPV_KHR_fragment_shader_barycentric", capability);
                    self.module
                        .decorate(variable, Decoration::PerVertexKHR, &[]);
                }
                Shading::Interpolated if std::mem::take(&mut at_sample) => {
                    self.module.require(Capability::InterpolationFunction);
                    let (float, sample) = (self.module.float(), self.sum_as(Scalar::Uint));
                    let operands = [
                        GLSL,
                        GlslStd450Op::InterpolateAtSample as u32,
                        variable,
                        sample,
                    ];
                    let value = self.module.value(Op::ExtInst, float, &operands);
                    self.add(value);
                }
                Shading::Interpolated => {}
            }
            self.read(variable, shape);
        }
    }

    fn write_fragment_outputs(&mut self) {
        let fragment = &self.interface.fragment;
        if fragment.early_fragment_tests {
            self.module.mode(ExecutionMode::EarlyFragmentTests, &[]);
        }
        if fragment.post_depth_coverage {
            let capability = Capability::SampleMaskPostDepthCoverage;
            self.module
                .extend("SPV_KHR_post_depth_coverage", capability);
            self.module.mode(ExecutionMode::PostDepthCoverage, &[]);
        }
        if fragment.discards {
            let (kill, merge) = (self.module.id(), self.module.id());
            let condition = self.sum_as(Scalar::Bool);
            self.module.statement(Op::SelectionMerge, &[merge, 0]);
            self.module
                .statement(Op::BranchConditional, &[condition, kill, merge]);
            self.module.statement(Op::Label, &[kill]);
            self.module.statement(Op::Kill, &[]);
            self.module.statement(Op::Label, &[merge]);
        }
        if self.interface.writes_memory {
            self.write_memory();
        }
        if self.writes(BuiltInOutputs::DEPTH) {
            self.module.mode(ExecutionMode::DepthReplacing, &[]);
            match fragment.depth_layout {
                DepthLayout::Any => {}
                DepthLayout::Greater => self.module.mode(ExecutionMode::DepthGreater, &[]),
                DepthLayout::Less => self.module.mode(ExecutionMode::DepthLess, &[]),
                DepthLayout::Unchanged => self.module.mode(ExecutionMode::DepthUnchanged, &[]),
            }
            self.write_built_in(BuiltIn::FragDepth, FLOAT);
        }
        if self.writes(BuiltInOutputs::STENCIL) {
            let capability = Capability::StencilExportEXT;
            self.module
                .extend("SPV_EXT_shader_stencil_export", capability);
            self.module.mode(ExecutionMode::StencilRefReplacingEXT, &[]);
            self.write_built_in(BuiltIn::FragStencilRefEXT, UINT);
        }
        if self.writes(BuiltInOutputs::SAMPLE_MASK) {
            self.write_built_in(BuiltIn::SampleMask, Shape::Array(Scalar::Uint, 1));
        }
        for (location, &channels) in (0..).zip(&fragment.colors) {
            if channels == 0 {
                continue;
            }
            let shape = Shape::Vector(Scalar::Float, channels.ilog2() + 1);
            let index = u32::from(fragment.dual_source && location == 1);
            let variable = self.located(StorageClass::Output, location - index, shape);
            self.module.decorate(variable, Decoration::Index, &[index]);
            self.write(variable, shape);
        }
    }

    fn distances(&mut self, access: fn(&mut Self, BuiltIn, Shape)) {
        for (count, built_in, capability) in [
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
        ] {
            if count != 0 {
                self.module.require(capability);
                access(self, built_in, Shape::Array(Scalar::Float, count.into()));
            }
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

    fn reads(&self, built_in: BuiltIns) -> bool {
        self.interface.built_ins.contains(built_in)
    }

    fn writes(&self, built_in: BuiltInOutputs) -> bool {
        self.interface.built_in_outputs.contains(built_in)
    }

    fn read_built_in(&mut self, built_in: BuiltIn, shape: Shape) {
        let variable = self.variable(StorageClass::Input, shape);
        self.module
            .decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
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
        let variable = self.variable(StorageClass::Output, shape);
        self.module
            .decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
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
