//! The fragment carrier.

use raddle_compiler::abi::{
    BuiltInOutputs, BuiltIns, DepthLayout, Interlock, Shading, StageInterface,
};
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op, StorageClass,
};

use super::{Carrier, FLOAT, Scalar, Shape, UINT};
use crate::carrier::module::GLSL;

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

impl Carrier<'_> {
    pub(super) fn fragment(&mut self) -> ExecutionModel {
        self.module.mode(ExecutionMode::OriginUpperLeft, &[]);
        self.read_fragment_built_ins();
        self.read_varyings();
        self.read_resources(&self.interface.resources);
        self.interlock();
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
        if self.reads(BuiltIns::BARYCENTRICS) {
            let capability = Capability::FragmentBarycentricKHR;
            self.module
                .extend("SPV_KHR_fragment_shader_barycentric", capability);
            self.read_built_in(BuiltIn::BaryCoordKHR, Shape::Vector(Scalar::Float, 3));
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
                Shading::PerPrimitive => {
                    self.enable_mesh_shading();
                    self.module
                        .decorate(variable, Decoration::PerPrimitiveEXT, &[]);
                }
                Shading::Interpolated => {}
            }
            self.read(variable, shape);
        }
    }

    fn interlock(&mut self) {
        let (capability, mode) = match self.interface.fragment.interlock {
            None => return,
            Some(Interlock::Pixel) => (
                Capability::FragmentShaderPixelInterlockEXT,
                ExecutionMode::PixelInterlockOrderedEXT,
            ),
            Some(Interlock::Sample) => (
                Capability::FragmentShaderSampleInterlockEXT,
                ExecutionMode::SampleInterlockOrderedEXT,
            ),
        };
        self.module
            .extend("SPV_EXT_fragment_shader_interlock", capability);
        self.module.mode(mode, &[]);
        self.module.statement(Op::BeginInvocationInterlockEXT, &[]);
        self.module.statement(Op::EndInvocationInterlockEXT, &[]);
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
            self.sometimes(|carrier, _| carrier.module.statement(Op::Kill, &[]));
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
}
