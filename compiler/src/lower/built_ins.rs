//! Built-in inputs.

use raddle_isa::Features;
use spirv::BuiltIn;

use super::Lowering;
use super::arguments::{field, lane_id, vgpr};
use super::interpolation::derivative;
use crate::abi::{BitField, BuiltIns, PixelInputs, Stage, UserData, Varying};
use crate::build::Builder;
use crate::ir::vulkan::{Interpolation, InterpolationMode};
use crate::ir::{Alu, Axis, Type, Value};
use crate::{Error, Result};

/// Fields of a fragment shader's ancillary VGPR.
const RATE_X: BitField = BitField { shift: 2, bits: 2 };
const RATE_Y: BitField = BitField { shift: 4, bits: 2 };
const SAMPLE_ID: BitField = BitField { shift: 8, bits: 4 };
const LAYER_SHIFT: u8 = 16;
/// From GFX11, `v0` has all three local ids.
const LOCAL_ID_BITS: u32 = 10;

impl Lowering<'_> {
    /// A word, or a boolean where that is the natural type.
    pub(super) fn built_in(
        &self,
        b: &mut Builder,
        name: BuiltIn,
        component: u8,
        interpolation: Interpolation,
        arguments: [Value; 3],
    ) -> Result<Value> {
        use BuiltIn::*;
        let context = self.context;
        let graphics = &context.state.graphics;
        let wave_size = u32::from(context.shader.wave_size);
        let is_fragment = self.interface.stage == Stage::Fragment;
        let axis = usize::from(component).min(2);
        if let Some(value) = self.mesh_built_in(b, name, axis) {
            return Ok(value);
        }
        Ok(match name {
            VertexIndex => self.vertex_index(b)?,
            InstanceIndex => {
                let base = context.user(b, UserData::BaseInstance)?;
                let id = context.instance_id(b);
                b.iadd(base, id)
            }
            BaseVertex => context.user(b, UserData::BaseVertex)?,
            BaseInstance => context.user(b, UserData::BaseInstance)?,
            DrawIndex => context.user(b, UserData::DrawIndex)?,
            ViewIndex if graphics.view_mask == 0 || graphics.view_index_from_device_index => {
                b.word(0)
            }
            ViewIndex if !is_fragment => context.user(b, UserData::ViewIndex)?,
            PrimitiveId if !is_fragment => context.primitive_id(b),
            InvocationId => context.geometry_invocation(b),

            WorkgroupId => context.workgroup_id(b, axis)?,
            NumWorkgroups => context.workgroup_count(b, axis as u8)?,
            LocalInvocationId => self.local_id(b, axis),
            LocalInvocationIndex if self.interface.compute.workgroup_size[1..] == [1, 1] => {
                self.local_id(b, 0)
            }
            LocalInvocationIndex => {
                let wave = self.subgroup_id(b)?;
                let first = b.with_constant(Alu::IMul, wave, wave_size.into());
                let lane = lane_id(b);
                b.iadd(first, lane)
            }
            SubgroupId => self.subgroup_id(b)?,
            NumSubgroups => b.word(self.subgroup_count()),
            SubgroupSize => b.word(wave_size),
            SubgroupLocalInvocationId => lane_id(b),
            _ => self.fragment_built_in(b, name, component, interpolation, arguments)?,
        })
    }

    pub(super) fn vertex_index(&self, b: &mut Builder) -> Result<Value> {
        let base = self.context.user(b, UserData::BaseVertex)?;
        let id = self.context.first_stage_vgpr(b, 0);
        Ok(b.iadd(base, id))
    }

    fn local_id(&self, b: &mut Builder, axis: usize) -> Value {
        let size = self.interface.compute.workgroup_size;
        if size[axis] <= 1 {
            return b.word(0);
        }
        if !self.context.is_gfx11() {
            return vgpr(b, axis as u8);
        }
        let is_topmost = size[axis + 1..].iter().all(|&later| later <= 1);
        let bits = match is_topmost {
            true => u32::BITS,
            false => size[axis].next_power_of_two().ilog2(),
        };
        let packed = vgpr(b, 0);
        b.bit_field(packed, LOCAL_ID_BITS * axis as u32, bits)
    }

    fn subgroup_count(&self) -> u32 {
        let lanes: u32 = self.interface.compute.workgroup_size.iter().product();
        lanes.div_ceil(self.context.shader.wave_size.into()).max(1)
    }

    pub(super) fn subgroup_id(&self, b: &mut Builder) -> Result<Value> {
        if self.subgroup_count() == 1 {
            return Ok(b.word(0));
        }
        self.context.wave_in_workgroup(b)
    }

    fn fragment_built_in(
        &self,
        b: &mut Builder,
        name: BuiltIn,
        component: u8,
        interpolation: Interpolation,
        arguments: [Value; 3],
    ) -> Result<Value> {
        use BuiltIn::*;
        let context = self.context;
        let smooth = Interpolation {
            mode: InterpolationMode::Perspective,
            ..Interpolation::default()
        };
        let flat = Interpolation::default();
        if let Some(how) = Interpolation::of_barycentrics(name, interpolation) {
            // AMD's built-ins leave out the first vertex's weight.
            let vertex = component + u8::from(!matches!(name, BaryCoordKHR | BaryCoordNoPerspKHR));
            return self.weight(b, vertex.min(2), how, [arguments[1], arguments[2]]);
        }
        Ok(match name {
            FragCoord => self.frag_coord(b, component)?,
            SamplePosition => {
                let position = self.frag_coord(b, component % 2)?;
                b.unary(Alu::FFract, position)
            }
            FrontFacing => {
                let face = context.pixel_input(b, PixelInputs::FRONT_FACE, 0)?;
                let zero = b.word(0);
                b.flt(zero, face)
            }
            SampleId => self.ancillary(b, SAMPLE_ID)?,
            Layer | ViewIndex => {
                let bits = if context.is_gfx12() { 14 } else { 13 };
                self.ancillary(
                    b,
                    BitField {
                        shift: LAYER_SHIFT,
                        bits,
                    },
                )?
            }
            SampleMask => self.sample_mask(b)?,
            BaryCoordPullModelAMD => {
                context.pixel_input(b, PixelInputs::PULL_MODEL, component.min(2))?
            }
            // The driver has the hardware give this in place of the sample coverage.
            FullyCoveredEXT => {
                let coverage = context.pixel_input(b, PixelInputs::SAMPLE_COVERAGE, 0)?;
                b.with_constant(Alu::INe, coverage, 0)
            }
            ShadingRateKHR => {
                let [x, y] = [self.is_coarse(b, RATE_X)?, self.is_coarse(b, RATE_Y)?];
                let [none, two_high, two_wide] = [0, 1, 4].map(|flag| b.word(flag));
                let (x, y) = (b.select(x, two_wide, none), b.select(y, two_high, none));
                b.or(x, y)
            }
            PointCoord => self.interpolate(b, Varying::PointCoord, component, smooth, arguments)?,
            PrimitiveId => self.interpolate(b, Varying::PrimitiveId, 0, flat, arguments)?,
            ViewportIndex => self.interpolate(b, Varying::ViewportIndex, 0, flat, arguments)?,
            ClipDistance | CullDistance => {
                let at = component + u8::from(name == CullDistance) * self.interface.clip_distances;
                let how = if interpolation == flat {
                    smooth
                } else {
                    interpolation
                };
                self.interpolate(b, Varying::Distances(at / 4), at % 4, how, arguments)?
            }
            _ => return Err(Error::unsupported(format!("the built-in input {name:?}"))),
        })
    }

    fn ancillary(&self, b: &mut Builder, part: BitField) -> Result<Value> {
        let word = self.context.pixel_input(b, PixelInputs::ANCILLARY, 0)?;
        Ok(field(b, word, part))
    }

    fn is_coarse(&self, b: &mut Builder, rate: BitField) -> Result<Value> {
        let rate = self.ancillary(b, rate)?;
        Ok(b.with_constant(Alu::IEq, rate, 1))
    }

    pub(super) fn frag_coord(&self, b: &mut Builder, component: u8) -> Result<Value> {
        let input =
            PixelInputs::from_bits_retain(PixelInputs::POSITION_X.bits() << (component % 4));
        let position = self.context.pixel_input(b, input, 0)?;
        let depth_is_off = self.interface.built_ins.contains(BuiltIns::COARSE_DEPTH)
            && self.context.chip.has(Features::VRS_DEPTH_BUG);
        match component {
            2 if depth_is_off => {
                // These chips take a two-pixel-wide fragment's depth 1/16 of its width early.
                let is_wide = self.is_coarse(b, RATE_X)?;
                let slope = derivative(b, position, Axis::X, true);
                let distance = b.float(Type::B32, 1.0 / 16.0);
                let corrected = b.ffma(slope, distance, position);
                Ok(b.select(is_wide, corrected, position))
            }
            3 => Ok(b.frcp(position)),
            _ => Ok(position),
        }
    }

    /// With sample shading, the coverage has the samples of the pixel's other invocations too.
    pub(super) fn sample_mask(&self, b: &mut Builder) -> Result<Value> {
        let context = self.context;
        let coverage = context.pixel_input(b, PixelInputs::SAMPLE_COVERAGE, 0)?;
        let multisample = context.state.graphics.multisample;
        if !multisample.sample_shading && !self.interface.fragment.sample_shading {
            return Ok(coverage);
        }
        let state = context.user(b, UserData::FragmentState)?;
        let first = field(b, state, context.abi.device.state_iteration_mask);
        let sample = self.ancillary(b, SAMPLE_ID)?;
        let own = b.shl(first, sample);
        Ok(b.and(coverage, own))
    }
}
