//! A fragment shader's varyings.

use super::arguments::{field, hardware, lane_id, load_table, ring_table, sgpr};
use super::{Lowering, lacks};
use crate::Result;
use crate::abi::{PixelInputs, Topology, UserData, Varying};
use crate::build::Builder;
use crate::ir::vulkan::{Interpolation, InterpolationMode, Position};
use crate::ir::{Alu, Axis, HardwareOp, Op, SubgroupOp, Type, Value};

const MAX_SAMPLES: u64 = 8;
/// The driver's table has the positions for 1, 2, 4 and 8 samples in turn, as two floats each.
const SAMPLE_POSITION_BYTES: u32 = 8;

pub fn derivative(b: &mut Builder, value: Value, axis: Axis, fine: bool) -> Value {
    let op = Op::Subgroup(SubgroupOp::Derivative { axis, fine });
    b.emit(op, b.ty(value), &[value])
}

impl Lowering<'_> {
    /// The arguments are those of a `LoadInput`.
    pub(super) fn interpolate(
        &self,
        b: &mut Builder,
        varying: Varying,
        component: u8,
        how: Interpolation,
        [vertex, x, y]: [Value; 3],
    ) -> Result<Value> {
        let attributes = &self.context.fragment()?.attributes;
        let attribute = attributes.iter().position(|&each| each == varying);
        let attribute = attribute.ok_or_else(|| lacks(varying))? as u8;
        let mask = self.context.primitive_mask(b);
        let at_vertex = |b: &mut Builder, vertex| {
            let op = HardwareOp::LoadParameter {
                attribute,
                component,
                vertex,
            };
            hardware(b, op, Type::B32, &[mask])
        };
        Ok(match how.mode {
            InterpolationMode::Flat => at_vertex(b, 0),
            InterpolationMode::PerVertex => (1..3).fold(at_vertex(b, 0), |chosen, number| {
                let is_meant = b.with_constant(Alu::IEq, vertex, number.into());
                let value = at_vertex(b, number);
                b.select(is_meant, value, chosen)
            }),
            InterpolationMode::Perspective | InterpolationMode::Linear => {
                let [i, j] = self.barycentrics(b, how, [x, y])?;
                let op = HardwareOp::Interpolate {
                    attribute,
                    component,
                };
                hardware(b, op, Type::B32, &[i, j, mask])
            }
        })
    }

    /// The weight of one of the primitive's vertices, in Vulkan's order.
    pub(super) fn weight(
        &self,
        b: &mut Builder,
        vertex: u8,
        how: Interpolation,
        at: [Value; 2],
    ) -> Result<Value> {
        let context = self.context;
        let [i, j] = self.barycentrics(b, how, at)?;
        let (one, zero, others) = (b.float(Type::B32, 1.0), b.word(0), b.fadd(i, j));
        let given = [b.fsub(one, others), i, j];
        let vertex = usize::from(vertex);
        let (of_point, of_line) = ([one, zero, zero][vertex], [given[0], others, zero][vertex]);
        let mut of_triangle = None;
        if context.fragment()?.provoking_vertices {
            // The hardware's first vertex is the one that this SGPR names.
            let (all, lane) = (sgpr(b, context.after_collision_sgpr()), lane_id(b));
            let quad = b.with_constant(Alu::UShr, lane, 2);
            let (first_bit, bits) = (b.with_constant(Alu::Shl, quad, 1), b.word(2));
            let turn = b.ternary(Alu::UBitField, all, first_bit, bits);
            of_triangle = Some((1..3).fold(given[vertex], |chosen, steps| {
                let is_turned = b.with_constant(Alu::IEq, turn, steps as u64);
                b.select(is_turned, given[(vertex + steps) % 3], chosen)
            }));
        }
        if context.has_user(UserData::FragmentState) {
            let state = context.user(b, UserData::FragmentState)?;
            let kind = field(b, state, context.abi.device.state_primitive);
            let [is_point, is_line] = [0, 1].map(|number| b.with_constant(Alu::IEq, kind, number));
            let wider = b.select(is_line, of_line, of_triangle.unwrap_or(of_line));
            return Ok(b.select(is_point, of_point, wider));
        }
        // Without the SGPR, triangles are drawn as their edges or their corners.
        match (self.interface.fragment.primitives, of_triangle) {
            (None, _) => Err(lacks(UserData::FragmentState)),
            (_, Some(of_triangle)) => Ok(of_triangle),
            (Some(Topology::Lines), _) => Ok(of_line),
            (Some(Topology::Triangles), _) if context.state.graphics.no_polygon_points => {
                Ok(of_line)
            }
            _ => Ok(of_point),
        }
    }

    /// If it also gives the centre, the hardware leaves out the centroid of a wave whose pixels are
    /// all wholly covered, and says so in the sign of the primitive mask.
    fn centroid(
        &self,
        b: &mut Builder,
        input: PixelInputs,
        given: [Value; 2],
    ) -> Result<[Value; 2]> {
        let center = PixelInputs::from_bits_retain(input.bits() >> 1);
        if !self.context.fragment()?.inputs_enabled.contains(center) {
            return Ok(given);
        }
        let mask = self.context.primitive_mask(b);
        let is_covered = b.with_constant(Alu::SLt, mask, 0);
        let i = self.context.pixel_input(b, center, 0)?;
        let j = self.context.pixel_input(b, center, 1)?;
        Ok([
            b.select(is_covered, i, given[0]),
            b.select(is_covered, j, given[1]),
        ])
    }

    fn barycentrics(
        &self,
        b: &mut Builder,
        how: Interpolation,
        at: [Value; 2],
    ) -> Result<[Value; 2]> {
        use PixelInputs as P;
        let input = match (how.mode == InterpolationMode::Linear, how.position) {
            (false, Position::Sample) => P::PERSPECTIVE_SAMPLE,
            (false, Position::Centroid) => P::PERSPECTIVE_CENTROID,
            (false, _) => P::PERSPECTIVE_CENTER,
            (true, Position::Sample) => P::LINEAR_SAMPLE,
            (true, Position::Centroid) => P::LINEAR_CENTROID,
            (true, _) => P::LINEAR_CENTER,
        };
        let given = [
            self.context.pixel_input(b, input, 0)?,
            self.context.pixel_input(b, input, 1)?,
        ];
        let [x, y] = match how.position {
            Position::AtOffset => at.map(|offset| b.convert(Alu::FConvert, Type::B32, offset)),
            Position::AtSample => self.sample_offset(b, at[0])?,
            Position::Centroid => return self.centroid(b, input, given),
            _ => return Ok(given),
        };
        Ok(given.map(|center| {
            let [dx, dy] = [Axis::X, Axis::Y].map(|axis| derivative(b, center, axis, false));
            let moved = b.ffma(dx, x, center);
            b.ffma(dy, y, moved)
        }))
    }

    /// A sample's offset from the centre of the pixel.
    fn sample_offset(&self, b: &mut Builder, sample: Value) -> Result<[Value; 2]> {
        let context = self.context;
        let device = &context.abi.device;
        let samples = match context.state.graphics.multisample.samples {
            Some(0 | 1) => return Ok([b.word(0); 2]),
            Some(samples) => b.word(samples.into()),
            None => {
                let state = context.user(b, UserData::FragmentState)?;
                field(b, state, device.state_samples)
            }
        };
        let sample = b.resize(Type::B32, sample, false);
        let sample = b.with_constant(Alu::UMin, sample, MAX_SAMPLES - 1);
        let entry = b.iadd(samples, sample);
        let offset = b.with_constant(Alu::IMul, entry, SAMPLE_POSITION_BYTES.into());
        let start = (device.sample_positions_entry).wrapping_sub(SAMPLE_POSITION_BYTES);
        let table = ring_table(b);
        let position = load_table(b, table, offset, start, 2);
        let is_single = b.with_constant(Alu::IEq, samples, 1);
        Ok([0, 1].map(|axis| {
            let (coordinate, half) = (b.extract(position, axis), b.float(Type::B32, 0.5));
            let (offset, none) = (b.fsub(coordinate, half), b.word(0));
            b.select(is_single, none, offset)
        }))
    }
}
