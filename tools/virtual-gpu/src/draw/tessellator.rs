//! The fixed-function tessellator. Its points and the number of its primitives are those of the
//! Vulkan specification; how rings are joined, and in what order, is our own choice.

use crate::registers::*;

type Point = [f32; 2];

const MOST_SEGMENTS: f32 = 64.0;
/// Coordinates are fixed-point numbers, so that `1 - x` is exact and shared edges agree.
const PRECISION: f32 = 65536.0;

#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Isolines,
    Triangle,
    Quad,
}

#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    Equal,
    FractionalOdd,
    FractionalEven,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Points,
    Lines,
    Clockwise,
    CounterClockwise,
}

pub struct Tessellator {
    domain: Domain,
    spacing: Spacing,
    output: Output,
}

fn quantise(x: f32) -> f32 {
    (x * PRECISION).round() / PRECISION
}

impl Spacing {
    /// The ends of an edge's segments, from 0 to 1, symmetric about the middle.
    fn divide(self, level: f32) -> Vec<f32> {
        // An inner level may be NaN, which counts as the least.
        let level = level.max(1.0);
        let level = match self {
            Spacing::Equal => level.min(MOST_SEGMENTS).ceil(),
            Spacing::FractionalOdd => level.min(MOST_SEGMENTS - 1.0),
            Spacing::FractionalEven => level.clamp(2.0, MOST_SEGMENTS),
        };
        let count = match self {
            Spacing::Equal => level as usize,
            Spacing::FractionalOdd => level.ceil() as usize | 1,
            Spacing::FractionalEven => (level.ceil() as usize).next_multiple_of(2),
        };
        // The two segments at the ends take up the fraction.
        let from_middle =
            |index: usize| quantise((count as f32 / 2.0 - index as f32).abs() / level);
        let end = |index| match index {
            0 => 0.0,
            _ if index == count => 1.0,
            _ if 2 * index < count => 0.5 - from_middle(index),
            _ => 0.5 + from_middle(index),
        };
        (0..=count).map(end).collect()
    }

    /// An inner level of 1 counts as a little more, so that there is a point inside.
    fn divide_inner(self, level: f32) -> Vec<f32> {
        self.divide(level.max(1.0 + 8.0 / PRECISION))
    }
}

/// Fills the strip between an edge and a parallel one inside it. Each is given as positions
/// along the edge, and a function from those to points.
fn stitch(
    triangles: &mut Vec<Point>,
    (outer, on_outer): (&[f32], impl Fn(f32) -> Point),
    (inner, on_inner): (&[f32], impl Fn(f32) -> Point),
) {
    let (mut i, mut j) = (0, 0);
    while i + 1 < outer.len() || j + 1 < inner.len() {
        let (start, end) = (on_outer(outer[i]), on_inner(inner[j]));
        let middle =
            if j + 1 == inner.len() || (i + 1 < outer.len() && outer[i + 1] <= inner[j + 1]) {
                i += 1;
                on_outer(outer[i])
            } else {
                j += 1;
                on_inner(inner[j])
            };
        triangles.extend([start, middle, end]);
    }
}

impl Tessellator {
    pub fn new(registers: &Registers) -> Tessellator {
        Tessellator {
            domain: match registers.get(vgt_tf_param::TYPE) {
                0 => Domain::Isolines,
                1 => Domain::Triangle,
                _ => Domain::Quad,
            },
            spacing: match registers.get(vgt_tf_param::PARTITIONING) {
                2 => Spacing::FractionalOdd,
                3 => Spacing::FractionalEven,
                _ => Spacing::Equal,
            },
            output: match registers.get(vgt_tf_param::TOPOLOGY) {
                0 => Output::Points,
                1 => Output::Lines,
                2 => Output::Clockwise,
                _ => Output::CounterClockwise,
            },
        }
    }

    /// Outer and inner factors together.
    pub fn factor_count(&self) -> usize {
        match self.domain {
            Domain::Isolines => 2,
            Domain::Triangle => 4,
            Domain::Quad => 6,
        }
    }

    pub fn corners(&self) -> usize {
        match self.output {
            Output::Points => 1,
            Output::Lines => 2,
            _ => 3,
        }
    }

    /// The corners of each primitive in turn.
    pub fn tessellate(&self, factors: &[f32]) -> Vec<Point> {
        let (outer, inner) = factors.split_at(factors.len() / 2 + 1);
        if !outer.iter().all(|&factor| factor > 0.0) {
            return Vec::new();
        }
        let undivided = factors
            .iter()
            .all(|&factor| self.spacing.divide(factor).len() == 2);
        let mut points = match (self.domain, undivided) {
            (Domain::Isolines, _) => self.isolines(outer),
            (Domain::Triangle, true) => vec![[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]],
            (Domain::Triangle, false) => self.triangle(outer, inner[0]),
            (Domain::Quad, true) => cell([0.0, 1.0], [0.0, 1.0]).to_vec(),
            (Domain::Quad, false) => self.quad(outer, inner),
        };
        match self.output {
            Output::Points => {
                points.sort_by_key(|point| point.map(f32::to_bits));
                points.dedup();
            }
            // With v pointing down, the triangles above are clockwise.
            Output::CounterClockwise => points.chunks_mut(3).for_each(<[Point]>::reverse),
            _ => {}
        }
        points
    }

    /// The hardware takes the segments of a line first, then the number of lines.
    fn isolines(&self, outer: &[f32]) -> Vec<Point> {
        let (along, lines) = (
            self.spacing.divide(outer[0]),
            Spacing::Equal.divide(outer[1]),
        );
        let line = |&v| {
            along
                .windows(2)
                .flat_map(move |ends| [[ends[0], v], [ends[1], v]])
        };
        lines[..lines.len() - 1].iter().flat_map(line).collect()
    }

    fn triangle(&self, outer: &[f32], inner: f32) -> Vec<Point> {
        let steps = self.spacing.divide_inner(inner);
        let segments = steps.len() - 1;
        let ring = |index: usize| &steps[index..=segments - index];
        // A point of a ring, on the side where the coordinate `side` is smallest.
        let point = |index: usize, side: usize, along: f32| {
            let inset = quantise(steps[index] / 3.0);
            let mut weights = [2.0 * inset, 1.0 - along - inset, along - inset];
            // Sides must agree on their corners to the bit.
            if 2 * index == segments {
                weights = [1.0 / 3.0; 3];
            } else if along == steps[index] {
                weights[1..].copy_from_slice(&[1.0 - 4.0 * inset, 2.0 * inset]);
            } else if along == steps[segments - index] {
                weights[1..].copy_from_slice(&[2.0 * inset, 1.0 - 4.0 * inset]);
            }
            weights.rotate_right(side);
            [weights[0], weights[1]]
        };
        let mut triangles = Vec::new();
        for index in 0..segments / 2 {
            for (side, &factor) in outer.iter().enumerate() {
                let edge = if index == 0 {
                    self.spacing.divide(factor)
                } else {
                    ring(index).to_vec()
                };
                stitch(
                    &mut triangles,
                    (&edge, |along| point(index, side, along)),
                    (ring(index + 1), |along| point(index + 1, side, along)),
                );
            }
        }
        if segments % 2 == 1 {
            triangles.extend([0, 1, 2].map(|side| point(segments / 2, side, steps[segments / 2])));
        }
        triangles
    }

    fn quad(&self, outer: &[f32], inner: &[f32]) -> Vec<Point> {
        let [us, vs] = [0, 1].map(|axis| self.spacing.divide_inner(inner[axis]));
        let [us, vs] = [&us, &vs].map(|steps| &steps[1..steps.len() - 1]);
        let mut triangles = Vec::new();
        for (side, &factor) in outer.iter().enumerate() {
            let point = |inset: f32, along: f32| match side {
                0 => [inset, 1.0 - along],
                1 => [along, inset],
                2 => [1.0 - inset, along],
                _ => [1.0 - along, 1.0 - inset],
            };
            let (inner_edge, inset) = if side % 2 == 0 {
                (vs, us[0])
            } else {
                (us, vs[0])
            };
            stitch(
                &mut triangles,
                (&self.spacing.divide(factor), |along| point(0.0, along)),
                (inner_edge, |along| point(inset, along)),
            );
        }
        for v in vs.windows(2) {
            triangles.extend(us.windows(2).flat_map(|u| cell([u[0], u[1]], [v[0], v[1]])));
        }
        triangles
    }
}

fn cell([left, right]: [f32; 2], [top, bottom]: [f32; 2]) -> [Point; 6] {
    [
        [left, top],
        [right, top],
        [right, bottom],
        [left, top],
        [right, bottom],
        [left, bottom],
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triangles_cover_the_domain_once_with_one_winding() {
        for spacing in [
            Spacing::Equal,
            Spacing::FractionalOdd,
            Spacing::FractionalEven,
        ] {
            for (domain, whole) in [(Domain::Triangle, 1.0), (Domain::Quad, 2.0)] {
                let tessellator = Tessellator {
                    domain,
                    spacing,
                    output: Output::Clockwise,
                };
                for factors in [
                    [1.0; 6],
                    [2.5, 1.0, 7.0, 4.0, 5.2, 1.0],
                    [3.0, 64.0, 1.0, 1.0, 2.0, 9.0],
                ] {
                    let points = tessellator.tessellate(&factors[..tessellator.factor_count()]);
                    let doubled_area = |[a, b, c]: &[Point; 3]| {
                        (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
                    };
                    let areas: Vec<_> = points.as_chunks().0.iter().map(doubled_area).collect();
                    assert!(areas.iter().all(|&area| area > -1e-6), "{factors:?}");
                    assert!(
                        (areas.iter().sum::<f32>() - whole).abs() < 1e-4,
                        "{factors:?}"
                    );
                }
            }
        }
    }
}
