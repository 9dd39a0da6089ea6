//! A vertex or evaluation shader that drops triangles which cannot be seen, ahead of the rasteriser.
//!
//! The stage is split in two. The first part computes positions. If the draw asks for culling, each
//! triangle is then tested, and the vertices that are still needed move to the workgroup's first
//! lanes, with the ids that they were computed from. The second part computes their other outputs.
//! Primitives stay in their lanes, and those that are culled are exported as null.

use spirv::BuiltIn;

use super::arguments::{evaluation, field, merged, sgpr};
use super::feedback::ordered;
use super::outputs::{POSITION, PRIMITIVE_ID};
use super::primitive::{
    Counter, GROUP_PRIMITIVES, GROUP_VERTICES, NULL_PRIMITIVE, allocate, begin_lanes_below,
    export_primitive, wave_primitives,
};
use super::{Context, Lowering, lds};
use crate::Result;
use crate::abi::{BuiltIns, Stage, StageInterface, UserData, Varying};
use crate::build::{Builder, Variable};
use crate::ir::vulkan::Slot;
use crate::ir::{Alu, Flags, Op, SubgroupOp, Type, Value, VulkanOp};
use crate::link::{Linked, retain_outputs};
use crate::optimise::Liveness;

/// Bits of [`UserData::CullingSettings`].
const FRONT: u64 = 1 << 0;
const BACK: u64 = 1 << 1;
const SMALL: u64 = 1 << 3;
/// The number of a bit.
const FRONT_IS_COUNTER_CLOCKWISE: u64 = 2;
/// From here up is the signed base-2 logarithm of the rasteriser's precision.
const PRECISION_SHIFT: u64 = 24;

const SIGN: u64 = 31;
/// Culling does not pay for a workgroup with fewer.
const FEWEST_PRIMITIVES: u64 = 16;
/// Among a vertex shader's VGPRs.
const VERTEX_ID: u8 = 0;
const INSTANCE_ID: u8 = 3;

/// The part that computes the position, and the part that computes the rest.
pub fn split(whole: &Linked, interface: &StageInterface) -> ([Linked; 2], [StageInterface; 2]) {
    let is_position =
        |slot| matches!(slot, Slot::BuiltIn { name, .. } if name == BuiltIn::Position);
    let parts = [true, false].map(|wanted| {
        let mut function = whole.function.clone();
        retain_outputs(&mut function, |slot| is_position(slot) == wanted);
        let live = Liveness::of(&function);
        Linked { function, live }
    });
    let interfaces = parts.each_ref().map(|Linked { function, live }| {
        let mut own = StageInterface {
            attributes: Default::default(),
            ..interface.clone()
        };
        for load in function.values().filter(|&value| live.is_live(value)) {
            if let Op::Vulkan(VulkanOp::LoadInput { slot, .. }) = function[load].op
                && let Slot::Location {
                    location,
                    component,
                } = slot
                && own.stage == Stage::Vertex
            {
                own.attributes[usize::from(location)] |= 1 << component;
            }
        }
        own
    });
    (parts, interfaces)
}

/// What culling changes.
struct Work {
    /// The workgroup's vertices and primitives.
    totals: [Variable; 2],
    /// The wave's.
    counts: [Variable; 2],
    /// As it is exported.
    primitive: Variable,
    position: [Variable; 4],
    /// The stage's VGPRs that are in use, each with its place among them.
    ids: Vec<(u8, Variable)>,
}

pub fn lower(b: &mut Builder, first: &mut Lowering, second: &mut Lowering) -> Result<()> {
    let context = first.context;
    let abi = context.primitive()?;
    let mut parameters = abi.parameters.iter();
    let id_slot =
        parameters.find_map(|&(what, slot)| (what == Varying::PrimitiveId).then_some(slot));
    let has_patch_id = id_slot.is_some() && first.interface.stage != Stage::Vertex;

    let (group, wave) = (sgpr(b, merged::GROUP_INFO), sgpr(b, merged::WAVE_INFO));
    let totals = [GROUP_VERTICES, GROUP_PRIMITIVES].map(|part| field(b, group, part));
    let counts = [wave, wave_primitives(b)];
    if abi.counts_primitives {
        context.count(b, Counter::generated_primitives(0), |_| counts[1])?;
    }
    let corners = [0, 1, 2].map(|corner| context.input_vertex(b, corner));
    let primitive = context.pack_corners(b, &corners);
    let ids = used_ids(first.interface, has_patch_id).into_iter();
    let ids = ids.map(|place| (place, context.first_stage_vgpr(b, place)));
    let ids = Vec::from_iter(ids).into_iter();
    let work = Work {
        totals: totals.map(|value| variable(b, value)),
        counts: counts.map(|value| variable(b, value)),
        primitive: variable(b, primitive),
        position: std::array::from_fn(|_| b.declare(Type::B32)),
        ids: ids.map(|(place, id)| (place, variable(b, id))).collect(),
    };

    begin_lanes_below(b, wave);
    first.body(b)?;
    for (variable, value) in work.position.into_iter().zip(first.position(b)) {
        b.write(variable, value);
    }
    b.end();

    let asks = context.has_setting(b, FRONT | BACK | SMALL)?;
    let pays = b.with_constant(Alu::UGe, totals[1], FEWEST_PRIMITIVES);
    let culls = b.and(asks, pays);
    b.begin_if(culls);
    work.cull(b, context, corners)?;
    b.end();

    let [totals, counts] = [work.totals, work.counts].map(|pair| pair.map(|each| b.read(each)));
    allocate(b, |_| totals);
    begin_lanes_below(b, counts[1]);
    let primitive = b.read(work.primitive);
    export_primitive(b, primitive);
    if let Some(slot) = id_slot.filter(|_| !has_patch_id) {
        context.export_primitive_id(b, slot)?;
    }
    b.end();

    for &(place, variable) in &work.ids {
        second.context.moved_ids[usize::from(place)] = b.read(variable);
    }
    let position = work.position.map(|variable| b.read(variable));
    let compute = |b: &mut Builder, vertex: &mut Lowering| {
        let words = &mut vertex.outputs.words;
        words[4 * POSITION..][..4].copy_from_slice(&position);
        if has_patch_id {
            words[PRIMITIVE_ID] = vertex.context.first_stage_vgpr(b, evaluation::PATCH_ID);
        }
        vertex.body(b)
    };
    second.export_vertices(b, counts[0], compute, |_| Ok(()))
}

fn variable(b: &mut Builder, value: Value) -> Variable {
    let variable = b.declare(Type::B32);
    b.write(variable, value);
    variable
}

fn used_ids(interface: &StageInterface, exports_patch_id: bool) -> Vec<u8> {
    use evaluation::{PATCH_ID, RELATIVE_PATCH, TESS_COORD};
    let reads = |built_in| interface.built_ins.contains(built_in);
    let (mut ids, last) = match interface.stage {
        Stage::Vertex => (
            vec![VERTEX_ID],
            reads(BuiltIns::INSTANCE_INDEX).then_some(INSTANCE_ID),
        ),
        _ => (
            vec![TESS_COORD, TESS_COORD + 1, RELATIVE_PATCH],
            (exports_patch_id || reads(BuiltIns::PRIMITIVE_ID)).then_some(PATCH_ID),
        ),
    };
    ids.extend(last);
    ids
}

/// One record in LDS for each lane of the workgroup.
#[derive(Clone, Copy)]
struct Table {
    start: u32,
    words: u32,
}

impl Table {
    fn load(self, b: &mut Builder, lane: Value, words: u32) -> Vec<Value> {
        let address = b.with_constant(Alu::IMul, lane, (4 * self.words).into());
        lds::load(b, address, self.start, words)
    }

    fn store(self, b: &mut Builder, lane: Value, words: &[Value]) {
        let address = b.with_constant(Alu::IMul, lane, (4 * self.words).into());
        lds::store(b, address, self.start, words);
    }
}

impl Work {
    /// Every lane of the workgroup must come here.
    fn cull(&self, b: &mut Builder, context: Context, corners: [Value; 3]) -> Result<()> {
        let (lanes, mut end) = (context.primitive()?.workgroup_size, 0);
        // A mark says whether a vertex is needed, and later where it has gone.
        let [positions, ids, marks] = [4, self.ids.len() as u32, 1].map(|words| {
            let start = end;
            end = (end + 4 * words * lanes).next_multiple_of(16);
            Table { start, words }
        });
        b.function.info.workgroup_bytes = end + ordered::LDS_BYTES;
        let [vertices, primitives] = self.counts.map(|count| b.read(count));
        let position = self.position.map(|variable| b.read(variable));
        let (thread, zero, one) = (context.thread_id(b), b.word(0), b.word(1));
        let null = b.word(NULL_PRIMITIVE);
        b.float_flags = Flags::EXACT | Flags::KEEP_NAN;

        let inverse = b.frcp(position[3]);
        let [x, y] = [0, 1].map(|axis| b.fmul(position[axis], inverse));
        begin_lanes_below(b, vertices);
        positions.store(b, thread, &[x, y, position[3]]);
        marks.store(b, thread, &[zero]);
        b.end();
        lds::barrier(b);

        b.write(self.primitive, null);
        begin_lanes_below(b, primitives);
        let triangle = corners.map(|corner| positions.load(b, corner, 3));
        let triangle = [0, 1, 2].map(|axis| triangle.each_ref().map(|corner| corner[axis]));
        let is_hidden = context.is_hidden(b, triangle)?;
        let is_seen = b.not(is_hidden);
        b.begin_if(is_seen);
        for corner in corners {
            marks.store(b, corner, &[one]);
        }
        b.write(self.primitive, zero);
        b.end();
        b.end();
        b.float_flags = Flags::empty();
        lds::barrier(b);

        let mark = variable(b, zero);
        begin_lanes_below(b, vertices);
        let own = marks.load(b, thread, 1)[0];
        b.write(mark, own);
        b.end();
        let mark = b.read(mark);
        let is_needed = b.ine(mark, zero);
        let (number, total) = ordered::rank(b, context, is_needed, end, 0)?;
        b.begin_if(is_needed);
        let own = Vec::from_iter(self.ids.iter().map(|&(_, id)| b.read(id)));
        positions.store(b, number, &position);
        ids.store(b, number, &own);
        marks.store(b, thread, &[number]);
        b.end();
        lds::barrier(b);

        let primitive = b.read(self.primitive);
        let is_kept = b.ine(primitive, null);
        b.begin_if(is_kept);
        let corners = corners.map(|corner| marks.load(b, corner, 1)[0]);
        let primitive = context.pack_corners(b, &corners);
        b.write(self.primitive, primitive);
        b.end();

        let total = b.emit(Op::Subgroup(SubgroupOp::ReadFirst), Type::B32, &[total]);
        let vertices = context.share_of_wave(b, total);
        begin_lanes_below(b, vertices);
        let moved = [positions, ids].map(|table| table.load(b, thread, table.words));
        let variables = self.ids.iter().map(|&(_, id)| id);
        for (variable, value) in self
            .position
            .into_iter()
            .chain(variables)
            .zip(moved.concat())
        {
            b.write(variable, value);
        }
        b.end();
        b.write(self.totals[0], total);
        b.write(self.counts[0], vertices);
        // Primitives cannot be exported without a vertex, even null ones.
        let is_empty = b.ieq(total, zero);
        for variable in [self.totals[1], self.counts[1]] {
            let count = b.read(variable);
            let count = b.select(is_empty, zero, count);
            b.write(variable, count);
        }
        Ok(())
    }
}

fn reduce(b: &mut Builder, alu: Alu, [first, second, third]: [Value; 3]) -> Value {
    let two = b.binary(alu, first, second);
    b.binary(alu, two, third)
}

impl Context<'_> {
    fn has_setting(self, b: &mut Builder, bits: u64) -> Result<Value> {
        let settings = self.user(b, UserData::CullingSettings)?;
        let chosen = b.with_constant(Alu::And, settings, bits);
        Ok(b.with_constant(Alu::INe, chosen, 0))
    }

    /// `x` and `y` have been divided by `w`. In doubt, a triangle is left to the rasteriser.
    fn is_hidden(self, b: &mut Builder, [x, y, w]: [[Value; 3]; 3]) -> Result<Value> {
        let bounds = [x, y].map(|corners| extremes(b, corners));
        let [start, zero, end] = [-1.0, 0.0, 1.0].map(|edge| b.float(Type::B32, edge));
        let (low, high) = (
            b.fmax(bounds[0][0], bounds[1][0]),
            b.fmin(bounds[0][1], bounds[1][1]),
        );
        let (is_before, is_after) = (b.flt(high, start), b.flt(end, low));
        let mut misses = b.or(is_before, is_after);
        // A triangle that covers no sample still has an outline, which RADV's settings overlook.
        if self.state.graphics.fills_polygons {
            let is_small = self.misses_samples(b, bounds)?;
            misses = b.or(misses, is_small);
        }
        // The corners bound only a triangle that is wholly ahead of the eye.
        let [nearest, farthest] = extremes(b, w);
        let (is_ahead, is_behind) = (b.flt(zero, nearest), b.fge(zero, farthest));
        let (misses, faces_away) = (b.and(misses, is_ahead), self.faces_away(b, [x, y, w])?);
        Ok(reduce(b, Alu::Or, [is_behind, faces_away, misses]))
    }

    /// Whether it shows a face that the draw culls, or has no area to fill.
    fn faces_away(self, b: &mut Builder, [x, y, w]: [[Value; 3]; 3]) -> Result<Value> {
        let [[x1, x2], [y1, y2]] = [x, y].map(|at| [1, 2].map(|end| b.fsub(at[end], at[0])));
        let (forward, backward) = (b.fmul(x1, y2), b.fmul(x2, y1));
        // Negative if it is counter-clockwise.
        let area = b.fsub(forward, backward);
        // Each corner behind the eye turns it over. The sign that results is set for a back face.
        let settings = self.user(b, UserData::CullingSettings)?;
        let winding = b.with_constant(Alu::Shl, settings, SIGN - FRONT_IS_COUNTER_CLOCKWISE);
        let turns = reduce(b, Alu::Xor, w);
        let signs = reduce(b, Alu::Xor, [turns, area, winding]);
        let (face, one) = (b.with_constant(Alu::UShr, signs, SIGN), b.word(1));
        let setting = b.ternary(Alu::UBitField, settings, face, one);
        let is_culled = b.with_constant(Alu::INe, setting, 0);

        let [zero, infinity] = [0.0, f64::INFINITY].map(|size| b.float(Type::B32, size));
        let (size, fills) = (b.fabs(area), b.boolean(self.state.graphics.fills_polygons));
        let (is_flat, is_known) = (b.feq(area, zero), b.flt(size, infinity));
        let is_away = b.select(is_flat, fills, is_culled);
        Ok(b.and(is_known, is_away))
    }

    /// Whether it lies between two rows or two columns of samples, and the draw culls such.
    fn misses_samples(self, b: &mut Builder, bounds: [[Value; 2]; 2]) -> Result<Value> {
        let settings = self.user(b, UserData::CullingSettings)?;
        let exponent = b.with_constant(Alu::SShr, settings, PRECISION_SHIFT);
        let one = b.float(Type::B32, 1.0);
        let margin = b.binary(Alu::FLdexp, one, exponent);
        let mut misses = b.boolean(false);
        for (axis, [low, high]) in (0..).zip(bounds) {
            let scale = self.user_word(b, UserData::CullingViewport, axis)?;
            let centre = self.user_word(b, UserData::CullingViewport, 2 + axis)?;
            let [low, high] = [(low, Alu::FSub), (high, Alu::FAdd)].map(|(edge, widen)| {
                let edge = b.ffma(edge, scale, centre);
                let edge = b.binary(widen, edge, margin);
                b.unary(Alu::FRoundEven, edge)
            });
            let is_between = b.feq(low, high);
            misses = b.or(misses, is_between);
        }
        let is_asked = self.has_setting(b, SMALL)?;
        Ok(b.and(is_asked, misses))
    }
}

fn extremes(b: &mut Builder, corners: [Value; 3]) -> [Value; 2] {
    [Alu::FMin, Alu::FMax].map(|alu| reduce(b, alu, corners))
}
