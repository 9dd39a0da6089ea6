//! A vertex or evaluation shader that drops triangles which cannot be seen, ahead of the rasteriser.
//!
//! The stage is split in two. The first part computes positions. If the draw asks for culling, each
//! triangle is then tested, and the vertices that are still needed move to the workgroup's first
//! lanes, with the ids that they were computed from. The second part computes their other outputs.
//! Primitives stay in their lanes, and those that are culled are exported as null.

use spirv::BuiltIn;

use super::arguments::{evaluation, field, merged, sgpr};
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
const FEWEST_PRIMITIVES: u32 = 16;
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
    let ids = used_ids(first.interface, has_patch_id).into_iter();
    let ids = ids.map(|place| (place, context.first_stage_vgpr(b, place)));
    let ids = Vec::from_iter(ids).into_iter();
    let work = Work {
        totals: totals.map(|value| variable(b, value)),
        counts: counts.map(|value| variable(b, value)),
        primitive: b.declare(Type::B32),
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
    let [fewest, too_many] = [FEWEST_PRIMITIVES, u32::MAX].map(|count| b.word(count));
    let enough = b.select(asks, fewest, too_many);
    let culls = b.binary(Alu::UGe, totals[1], enough);
    b.begin_if(culls);
    work.cull(b, context, corners)?;
    b.begin_else();
    let primitive = context.pack_corners(b, &corners);
    b.write(work.primitive, primitive);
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

/// LDS holds rows of four words, one for each lane, so that one address serves a lane in all tables.
const ROW_BYTES: u32 = 16;
/// The last word of a vertex's first row. It says whether the vertex is needed, and later where it
/// has gone. The words before it have its place on the screen, and later a moved vertex's ids.
const MARK: u32 = 12;
const IDS_BEFORE_MARK: usize = 3;

fn row(b: &mut Builder, lane: Value) -> Value {
    b.with_constant(Alu::IMul, lane, ROW_BYTES.into())
}

impl Work {
    /// Every lane of the workgroup must come here. Those with no vertex use their rows too, which
    /// is cheaper than turning them off.
    fn cull(&self, b: &mut Builder, context: Context, corners: [Value; 3]) -> Result<()> {
        let lanes = context.primitive()?.workgroup_size;
        let table = ROW_BYTES * lanes.next_multiple_of(context.shader.wave_size.into());
        let (early_ids, late_ids) = self.ids.split_at(self.ids.len().min(IDS_BEFORE_MARK));
        // What moves with a vertex, by the table that it goes through.
        let luggage = [
            Vec::from_iter(early_ids.iter().map(|&(_, id)| id)),
            self.position.to_vec(),
            Vec::from_iter(late_ids.iter().map(|&(_, id)| id)),
        ];
        let luggage = luggage.iter().filter(|words| !words.is_empty());
        let luggage = Vec::from_iter(luggage.zip((0..).step_by(table as usize)));
        let counter = table * luggage.len() as u32;
        b.function.info.workgroup_bytes = counter + 4;

        let (thread, zero) = (context.thread_id(b), b.word(0));
        let (own, corners) = (row(b, thread), corners.map(|corner| row(b, corner)));
        lds::store(b, zero, counter, &[zero]);
        let is_kept = self.mark_needed(b, context, own, corners)?;

        let mark = lds::load(b, own, MARK, 1)[0];
        let is_needed = b.ine(mark, zero);
        let number = take_numbers(b, is_needed, counter);
        b.begin_if(is_needed);
        let target = row(b, number);
        for &(variables, table) in &luggage {
            let words = Vec::from_iter(variables.iter().map(|&variable| b.read(variable)));
            lds::store(b, target, table, &words);
        }
        lds::store(b, own, MARK, &[number]);
        b.end();
        lds::barrier(b);

        let total = lds::load(b, zero, counter, 1)[0];
        for (variables, table) in luggage {
            let words = lds::load(b, own, table, variables.len() as u32);
            (variables.iter().zip(words)).for_each(|(&variable, word)| b.write(variable, word));
        }
        let null = b.word(NULL_PRIMITIVE);
        b.write(self.primitive, null);
        b.begin_if(is_kept);
        let corners = corners.map(|corner| lds::load(b, corner, MARK, 1)[0]);
        let primitive = context.pack_corners(b, &corners);
        b.write(self.primitive, primitive);
        b.end();

        let total = b.emit(Op::Subgroup(SubgroupOp::ReadFirst), Type::B32, &[total]);
        let vertices = context.share_of_wave(b, total);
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

    /// Marks the corners of the triangles that may be seen. Says whether the lane has such a one.
    fn mark_needed(
        &self,
        b: &mut Builder,
        context: Context,
        own: Value,
        corners: [Value; 3],
    ) -> Result<Value> {
        let [x, y, _, w] = self.position.map(|variable| b.read(variable));
        let (zero, one, no) = (b.word(0), b.word(1), b.boolean(false));
        b.float_flags = Flags::EXACT | Flags::KEEP_NAN;
        let inverse = b.frcp(w);
        let [x, y] = [x, y].map(|axis| b.fmul(axis, inverse));
        lds::store(b, own, 0, &[x, y, w, zero]);
        lds::barrier(b);

        let (is_kept, primitives) = (b.declare(Type::BOOL), b.read(self.counts[1]));
        b.write(is_kept, no);
        begin_lanes_below(b, primitives);
        let triangle = corners.map(|corner| lds::load(b, corner, 0, 3));
        let triangle = [0, 1, 2].map(|axis| triangle.each_ref().map(|corner| corner[axis]));
        let is_hidden = context.is_hidden(b, triangle)?;
        let is_seen = b.not(is_hidden);
        b.write(is_kept, is_seen);
        b.end();
        b.float_flags = Flags::empty();

        let is_kept = b.read(is_kept);
        b.begin_if(is_kept);
        for corner in corners {
            lds::store(b, corner, MARK, &[one]);
        }
        b.end();
        lds::barrier(b);
        Ok(is_kept)
    }
}

/// Numbers the workgroup's needed vertices from a counter. The order of vertices does not show in
/// the picture, so waves take their share as they come, with no barrier between them.
fn take_numbers(b: &mut Builder, is_needed: Value, counter: u32) -> Value {
    let subgroup =
        |b: &mut Builder, op, ty, arguments: &[_]| b.emit(Op::Subgroup(op), ty, arguments);
    let needed = subgroup(b, SubgroupOp::Ballot, Type::B64, &[is_needed]);
    let (count, start) = (b.unary(Alu::BitCount, needed), b.declare(Type::B32));
    let is_first = subgroup(b, SubgroupOp::Elect, Type::BOOL, &[]);
    b.begin_if(is_first);
    let taken = lds::add(b, counter, count);
    b.write(start, taken);
    b.end();
    let start = b.read(start);
    let start = subgroup(b, SubgroupOp::ReadFirst, Type::B32, &[start]);
    let below = subgroup(b, SubgroupOp::CountBelow, Type::B32, &[needed]);
    b.iadd(start, below)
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
