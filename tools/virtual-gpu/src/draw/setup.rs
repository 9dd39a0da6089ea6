//! Clipping, culling and the viewport: from primitives in clip space to shapes on the screen.

use std::array::from_fn;

use raddle_emulator::Generation;

use super::fragment::Fragments;
use super::raster::{Corner, Shape};
use super::rate::Rate;
use crate::fault::{Result, unsupported};
use crate::machine::{Machine, Statistic};
use crate::registers::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Point,
    Line,
    Triangle,
    /// Three corners, with the right angle at the first.
    Rectangle,
}

impl Kind {
    pub fn corners(self) -> usize {
        match self {
            Kind::Point => 1,
            Kind::Line => 2,
            Kind::Triangle | Kind::Rectangle => 3,
        }
    }
}

pub struct Vertex<'a> {
    position: [f32; 4],
    point_size: f32,
    layer: u32,
    viewport: u32,
    rate: Rate,
    distances: [f32; 8],
    pub attributes: &'a [[u32; 4]],
}

impl<'a> Vertex<'a> {
    /// Position exports are packed: those that are switched off leave no gap.
    pub fn new<'e>(
        machine: &Machine,
        mut exports: impl Iterator<Item = &'e [u32; 4]>,
        attributes: &'a [[u32; 4]],
    ) -> Vertex<'a> {
        use pa_cl_vs_out_cntl::*;
        let registers = &*machine.registers;
        let mut next = |present: bool| {
            present
                .then(|| exports.next().copied())
                .flatten()
                .unwrap_or_default()
        };
        let position = next(true).map(f32::from_bits);
        let [size, flags, indices, last] = next(registers.flag(VS_OUT_MISC_VEC_ENA));
        let viewport = match machine.chip.generation {
            Generation::Gfx7 | Generation::Gfx8 => bits(last, 0, 3),
            _ => bits(indices, 16, 19),
        };
        let distances = [0, 1].map(|half| next(registers.flag(VS_OUT_CCDIST0_VEC_ENA.nth(half))));
        let used = registers.get(CLIP_DIST_ENA) | registers.get(CULL_DIST_ENA);
        let point_size = match registers.flag(USE_VTX_POINT_SIZE) {
            true => f32::from_bits(size)
                .max(size_of_field(registers, pa_su_point_minmax::MIN_SIZE))
                .min(size_of_field(registers, pa_su_point_minmax::MAX_SIZE)),
            false => size_of_field(registers, pa_su_point_size::HEIGHT),
        };
        Vertex {
            position,
            point_size,
            layer: registers.get(USE_VTX_RENDER_TARGET_INDX) * bits(indices, 0, 12),
            viewport: registers.get(USE_VTX_VIEWPORT_INDX) * viewport,
            rate: Rate::decode(machine, registers.get(USE_VTX_VRS_RATE) * bits(flags, 2, 5)),
            distances: from_fn(|index| match bit(used, index as u32) {
                true => f32::from_bits(distances[index / 4][index % 4]),
                false => 0.0,
            }),
            attributes,
        }
    }

    /// Moves the vertex to where no distance clips it, and returns its position and distances.
    pub fn move_to(&mut self, position: [f32; 4]) -> impl Iterator<Item = f32> + use<> {
        (self.layer, self.viewport) = (0, 0);
        let distances = std::mem::take(&mut self.distances);
        std::mem::replace(&mut self.position, position)
            .into_iter()
            .chain(distances)
    }
}

/// Point and line sizes are held halved, with four bits of fraction.
fn size_of_field(registers: &Registers, field: Field) -> f32 {
    registers.get(field) as f32 / 8.0
}

pub struct Primitive<'a> {
    pub kind: Kind,
    /// Points and lines repeat their last vertex.
    pub corners: [&'a Vertex<'a>; 3],
    /// Those of the primitive's own thread.
    pub attributes: &'a [[u32; 4]],
    /// Its layer and viewport, unless the provoking vertex has them.
    pub target: Option<[u32; 2]>,
    pub rate: Rate,
}

impl Primitive<'_> {
    pub fn provoking(&self, registers: &Registers) -> usize {
        registers.get(pa_su_sc_mode_cntl::PROVOKING_VTX_LAST) as usize * (self.kind.corners() - 1)
    }

    /// The value at a point of something that is given at the corners. A corner with no weight
    /// has no say, even if its value is infinite.
    fn mix(&self, weights: &Weights, value: impl Fn(&Vertex) -> f32) -> f64 {
        let terms = self
            .corners
            .iter()
            .zip(weights)
            .filter(|(_, weight)| **weight != 0.0);
        terms
            .map(|(corner, weight)| f64::from(value(corner)) * weight)
            .sum()
    }

    fn position(&self, weights: &Weights) -> [f64; 4] {
        from_fn(|axis| self.mix(weights, |vertex| vertex.position[axis]))
    }
}

/// A point of a primitive in clip space, as weights of its corners.
type Weights = [f64; 3];

/// What is the same for all of a primitive's fragments.
#[derive(Clone, Copy)]
pub struct Facts {
    pub front: bool,
    pub layer: u32,
    pub rate: Rate,
    /// Left, top, right and bottom.
    pub scissor: [i32; 4],
    pub depth_range: [f32; 2],
    /// The clip-space w of the second and third corners.
    pub w: [f64; 2],
}

pub struct Setup {
    /// Half-spaces, as coefficients of x, y, z and w.
    planes: Vec<[f64; 4]>,
    fragments: Fragments,
}

impl Setup {
    pub fn new(machine: &mut Machine) -> Result<Setup> {
        let registers = &machine.registers;
        // The guard band is wider than the viewport. The scissor cuts off the rest.
        let [x, y] = [PA_CL_GB_HORZ_CLIP_ADJ, PA_CL_GB_VERT_CLIP_ADJ]
            .map(|band| f64::from(registers.float(band).max(1.0)));
        let mut planes = vec![
            [1.0, 0.0, 0.0, x],
            [-1.0, 0.0, 0.0, x],
            [0.0, 1.0, 0.0, y],
            [0.0, -1.0, 0.0, y],
        ];
        if !registers.flag(pa_cl_clip_cntl::ZCLIP_NEAR_DISABLE) {
            planes.push([
                0.0,
                0.0,
                1.0,
                (!registers.flag(pa_cl_clip_cntl::DX_CLIP_SPACE_DEF)).into(),
            ]);
        }
        if !registers.flag(pa_cl_clip_cntl::ZCLIP_FAR_DISABLE) {
            planes.push([0.0, 0.0, -1.0, 1.0]);
        }
        Ok(Setup {
            planes,
            fragments: Fragments::new(machine)?,
        })
    }

    pub fn finish(mut self, machine: &mut Machine) -> Result {
        self.fragments.flush(machine)
    }

    pub fn push(&mut self, machine: &mut Machine, primitive: &Primitive) -> Result {
        machine.count(Statistic::ClipperInvocations, 1);
        let outline = self.clip(machine.registers, primitive);
        if outline.is_empty()
            || machine
                .registers
                .flag(pa_cl_clip_cntl::DX_RASTERIZATION_KILL)
        {
            return Ok(());
        }
        machine.count(Statistic::ClippedPrimitives, 1);
        let registers = &machine.registers;
        let provoking = primitive.corners[primitive.provoking(registers)];
        let [layer, viewport] = (primitive.target).unwrap_or([provoking.layer, provoking.viewport]);
        let project = |weights| project(registers, viewport, primitive.position(weights), weights);
        let Some(mut corners) = outline.iter().map(project).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        let mut facts = Facts {
            front: true,
            layer,
            rate: (self.fragments).allow(Rate::resolve(machine, provoking.rate, primitive.rate)),
            scissor: scissor(registers, viewport),
            depth_range: [0, 1].map(|end| {
                registers.float(PA_SC_VPORT_ZMIN_0.element(viewport, [2, 8]).after(end))
            }),
            w: [1, 2].map(|index| primitive.corners[index].position[3].into()),
        };
        let mut kind = primitive.kind;
        if kind == Kind::Triangle {
            let area = Shape::doubled_area(&corners);
            facts.front = (area > 0) == registers.flag(pa_su_sc_mode_cntl::FACE);
            let side = u32::from(!facts.front);
            if area == 0 || registers.flag(pa_su_sc_mode_cntl::CULL_FRONT.nth(side)) {
                return Ok(());
            }
            if registers.flag(pa_su_sc_mode_cntl::POLY_OFFSET_FRONT_ENABLE.nth(side)) {
                bias_depth(registers, side, &mut corners);
            }
            if registers.flag(pa_su_sc_mode_cntl::POLY_MODE) {
                let mode = registers.get(pa_su_sc_mode_cntl::POLYMODE_FRONT_PTYPE.nth(side));
                kind = [Kind::Point, Kind::Line, Kind::Triangle][mode.min(2) as usize];
            }
        }
        for shape in shapes(registers, primitive, kind, &corners)? {
            self.fragments
                .rasterise(machine, primitive, &facts, &shape)?;
        }
        Ok(())
    }

    /// The corners of what is left of a primitive.
    fn clip(&self, registers: &Registers, primitive: &Primitive) -> Vec<Weights> {
        let enabled = |field| (0..8).filter(move |&index| bit(registers.get(field), index as u32));
        let culled = enabled(pa_cl_vs_out_cntl::CULL_DIST_ENA).any(|index: usize| {
            primitive
                .corners
                .iter()
                .all(|corner| corner.distances[index] < 0.0)
        });
        if culled
            || primitive
                .corners
                .iter()
                .any(|corner| corner.position.iter().any(|x| x.is_nan()))
        {
            return Vec::new();
        }
        let mut outline: Vec<Weights> = (0..primitive.kind.corners())
            .map(|corner| from_fn(|index| (index == corner).into()))
            .collect();
        if primitive.kind == Kind::Rectangle {
            return outline;
        }
        let closed = primitive.kind == Kind::Triangle;
        for plane in &self.planes {
            cut(&mut outline, closed, |weights| {
                primitive
                    .position(weights)
                    .iter()
                    .zip(plane)
                    .map(|(x, a)| x * a)
                    .sum()
            });
        }
        for index in enabled(pa_cl_vs_out_cntl::CLIP_DIST_ENA) {
            cut(&mut outline, closed, |weights| {
                primitive.mix(weights, |vertex| vertex.distances[index])
            });
        }
        outline
    }
}

/// Keeps the part of an outline where `distance` is not negative.
fn cut(outline: &mut Vec<Weights>, closed: bool, distance: impl Fn(&Weights) -> f64) {
    if outline.iter().all(|point| distance(point) >= 0.0) {
        return;
    }
    let points: Vec<_> = outline
        .drain(..)
        .map(|point| (point, distance(&point)))
        .collect();
    for (index, &(point, here)) in points.iter().enumerate() {
        if here >= 0.0 {
            outline.push(point);
        }
        let next = points.get(index + 1).or(points.first().filter(|_| closed));
        if let Some(&(next, there)) = next.filter(|(_, there)| (here >= 0.0) != (*there >= 0.0)) {
            let share = here / (here - there);
            outline.push(from_fn(|index| {
                point[index] + (next[index] - point[index]) * share
            }));
        }
    }
}

fn project(
    registers: &Registers,
    viewport: u32,
    position: [f64; 4],
    weights: &Weights,
) -> Option<Corner> {
    let inverse_w = 1.0 / position[3];
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let [scale, offset] = [0, 1].map(|part| {
            registers.float(
                PA_CL_VPORT_XSCALE
                    .element(viewport, [6, 8])
                    .after(2 * axis + part),
            )
        });
        position[axis as usize] * inverse_w * f64::from(scale) + f64::from(offset)
    });
    Corner::new(
        [x, y],
        [z, inverse_w, weights[1] * inverse_w, weights[2] * inverse_w],
    )
}

fn scissor(registers: &Registers, viewport: u32) -> [i32; 4] {
    let own = |field: Field| registers.get(field.after(2 * viewport));
    // On GFX12 the bottom right pixel is inside.
    let past = u32::from(registers.is_gfx12());
    [
        own(pa_sc_vport_scissor_0_tl::X),
        own(pa_sc_vport_scissor_0_tl::Y),
        own(pa_sc_vport_scissor_0_br::X).min(registers.get(pa_sc_window_scissor_br::X)) + past,
        own(pa_sc_vport_scissor_0_br::Y).min(registers.get(pa_sc_window_scissor_br::Y)) + past,
    ]
    .map(|edge| edge as i32)
}

fn bias_depth(registers: &Registers, side: u32, corners: &mut [Corner]) {
    let deepest = corners
        .iter()
        .map(|corner| corner.depth().abs() as f32)
        .fold(f32::MIN_POSITIVE, f32::max);
    let mut exponent =
        f64::from(registers.get(pa_su_poly_offset_db_fmt_cntl::NEG_NUM_DB_BITS) as i8);
    if registers.flag(pa_su_poly_offset_db_fmt_cntl::DB_IS_FLOAT_FMT) {
        exponent += f64::from(deepest.log2().floor());
    }
    let [scale, units] = [
        PA_SU_POLY_OFFSET_FRONT_SCALE,
        PA_SU_POLY_OFFSET_FRONT_OFFSET,
    ]
    .map(|field| f64::from(registers.float(field.after(2 * side))));
    let slope = Shape::fan(corners)
        .next()
        .map_or(0.0, |shape| shape.depth_slope());
    // The scale is for slopes in sixteenths of a pixel.
    let bias = slope * scale / 16.0 + units * exponent.exp2();
    let bias = match f64::from(registers.float(PA_SU_POLY_OFFSET_CLAMP)) {
        clamp if clamp > 0.0 => bias.min(clamp),
        clamp if clamp < 0.0 => bias.max(clamp),
        _ => bias,
    };
    corners.iter_mut().for_each(|corner| corner.deepen(bias));
}

/// What to fill, to draw these corners as `kind`.
fn shapes(
    registers: &Registers,
    primitive: &Primitive,
    kind: Kind,
    corners: &[Corner],
) -> Result<Vec<Shape>> {
    Ok(match (kind, corners) {
        (Kind::Rectangle, &[a, b, c]) => Shape::parallelogram(a, b, c).into_iter().collect(),
        (Kind::Point, _) => {
            let size = primitive.corners[0].point_size.into();
            corners
                .iter()
                .filter_map(|&centre| Shape::point(centre, size, primitive.kind == Kind::Point))
                .collect()
        }
        (Kind::Line, _) if registers.flag(pa_sc_mode_cntl_0::LINE_STIPPLE_ENABLE) => {
            return unsupported("line stipple");
        }
        (Kind::Line, _) => {
            let width = size_of_field(registers, pa_su_line_cntl::WIDTH).into();
            let square = registers.flag(pa_sc_line_cntl::PERPENDICULAR_ENDCAP_ENA);
            let edges = if corners.len() == 2 { 1 } else { corners.len() };
            let line = |index: usize| {
                Shape::line(
                    corners[index],
                    corners[(index + 1) % corners.len()],
                    width,
                    square,
                )
            };
            (0..edges).filter_map(line).collect()
        }
        _ => Shape::fan(corners).collect(),
    })
}
