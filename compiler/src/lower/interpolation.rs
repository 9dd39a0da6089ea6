//! A fragment shader's varyings.

use super::arguments::{field, hardware, load_table, ring_table};
use super::{Lowering, lacks};
use crate::Result;
use crate::abi::{PixelInputs, UserData, Varying};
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
