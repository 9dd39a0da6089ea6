//! Scan conversion of convex shapes, two by two pixels at a time.

use std::array::from_fn;

use crate::registers::*;

/// Corners are snapped to this many steps in a pixel.
const SUBPIXELS: i64 = 256;
/// Beyond any guard band, and small enough that edge functions fit in 64 bits.
const MOST_PIXELS: f64 = (1 << 20) as f64;
pub const MOST_SAMPLES: usize = 8;

/// What is linear on the screen: z, 1/w, and the weights of the second and third vertices over w.
pub type Values = [f64; 4];

#[derive(Clone, Copy)]
pub struct Corner {
    at: [i64; 2],
    values: Values,
}

fn snap(pixels: f64) -> i64 {
    (pixels * SUBPIXELS as f64).round_ties_even() as i64
}

impl Corner {
    pub fn new(at: [f64; 2], values: Values) -> Option<Corner> {
        let on_screen = at.iter().all(|x| x.abs() < MOST_PIXELS);
        on_screen.then(|| Corner {
            at: at.map(snap),
            values,
        })
    }

    pub fn depth(&self) -> f64 {
        self.values[0]
    }

    pub fn deepen(&mut self, amount: f64) {
        self.values[0] += amount;
    }

    fn moved(self, [x, y]: [i64; 2]) -> Corner {
        Corner {
            at: [self.at[0] + x, self.at[1] + y],
            ..self
        }
    }

    fn to(&self, other: &Corner) -> [i64; 2] {
        [other.at[0] - self.at[0], other.at[1] - self.at[1]]
    }
}

fn cross(a: [i64; 2], b: [i64; 2]) -> i64 {
    a[0] * b[1] - a[1] * b[0]
}

/// Which samples of a pixel a shape covers.
#[derive(Clone, Copy)]
enum Rule {
    Inside,
    /// Conservative rasterisation: all of them, if it touches the pixel.
    Touched,
    /// All of them, if it fills the pixel.
    Filled,
}

/// Where the samples of each pixel of a quad are, in subpixels from its top left.
pub struct SamplePattern {
    pub count: usize,
    offsets: [[[i64; 2]; MOST_SAMPLES]; 4],
    masks: [u8; 4],
    rule: Rule,
}

impl SamplePattern {
    pub fn new(registers: &Registers) -> SamplePattern {
        use pa_sc_conservative_rasterization_cntl::*;
        let multisampled = registers.flag(pa_sc_mode_cntl_0::MSAA_ENABLE);
        let count = (1 << registers.get(pa_sc_aa_config::MSAA_NUM_SAMPLES)).min(MOST_SAMPLES);
        // Each coordinate is four signed bits, in sixteenths of a pixel from the centre.
        let offset = |pixel: u32, index: u32| {
            let field = pa_sc_aa_sample_locs_pixel_x0y0_0::S0_X
                .after(4 * pixel + index / 8)
                .nth(index % 8);
            let sixteenths = if multisampled && count > 1 {
                registers.get(field) ^ 8
            } else {
                8
            };
            i64::from(sixteenths) * SUBPIXELS / 16
        };
        let mask = |pixel: u32| {
            registers.get(
                pa_sc_aa_mask_x0y0_x1y0::AA_MASK_X0Y0
                    .after(pixel / 2)
                    .nth(pixel % 2),
            )
        };
        SamplePattern {
            count,
            offsets: from_fn(|pixel| {
                from_fn(|sample| from_fn(|axis| offset(pixel as u32, (2 * sample + axis) as u32)))
            }),
            masks: from_fn(|pixel| mask(pixel as u32) as u8),
            rule: match [OVER_RAST_ENABLE, UNDER_RAST_ENABLE].map(|field| registers.flag(field)) {
                [true, _] => Rule::Touched,
                [_, true] => Rule::Filled,
                _ => Rule::Inside,
            },
        }
    }

    /// In pixels from the top left of the pixel.
    pub fn position(&self, pixel: usize, sample: usize) -> [f64; 2] {
        self.offsets[pixel][sample].map(|offset| offset as f64 / SUBPIXELS as f64)
    }

    pub fn all(&self) -> u8 {
        u8::MAX >> (MOST_SAMPLES - self.count)
    }
}

/// A triangle or a parallelogram.
pub struct Shape {
    /// `a * x + b * y + c` is not negative inside. A triangle's fourth edge is always 0.
    edges: [[i64; 3]; 4],
    /// Left, top, right and bottom, in whole pixels.
    bounds: [i32; 4],
    origin: [f64; 2],
    /// At the origin, and for each pixel along x and along y.
    planes: [Values; 3],
    /// The weights of the second and third vertices are a point's texture coordinates.
    pub sprite: bool,
}

impl Shape {
    /// Positive if the corners go clockwise on the screen.
    pub fn doubled_area(corners: &[Corner]) -> i64 {
        let sides = corners.windows(2);
        sides
            .map(|side| cross(corners[0].to(&side[0]), corners[0].to(&side[1])))
            .sum()
    }

    /// Values are taken from the first, second and last corners.
    fn new(corners: &[Corner]) -> Option<Shape> {
        let (first, second, last) = (&corners[0], &corners[1], corners.last()?);
        let (u, v) = (first.to(second), first.to(last));
        let area = cross(u, v);
        if area == 0 {
            return None;
        }
        let mut edges = [[0; 3]; 4];
        for (index, (edge, start)) in edges.iter_mut().zip(corners).enumerate() {
            let [x, y] = start
                .to(&corners[(index + 1) % corners.len()])
                .map(|step| step * area.signum());
            // A sample exactly on an edge belongs to the shape that is right of it or below it.
            let owns_edge = y < 0 || (y == 0 && x > 0);
            *edge = [
                -y,
                x,
                y * start.at[0] - x * start.at[1] - i64::from(!owns_edge),
            ];
        }
        let gradient = |along_u: i64, along_v: i64| -> Values {
            from_fn(|index| {
                let [du, dv] =
                    [second, last].map(|corner| corner.values[index] - first.values[index]);
                (du * along_u as f64 + dv * along_v as f64) * SUBPIXELS as f64 / area as f64
            })
        };
        let pixels = |axis: usize| {
            corners
                .iter()
                .map(move |corner| corner.at[axis].div_euclid(SUBPIXELS) as i32)
        };
        Some(Shape {
            edges,
            bounds: [
                pixels(0).min()?,
                pixels(1).min()?,
                pixels(0).max()? + 1,
                pixels(1).max()? + 1,
            ],
            origin: first.at.map(|x| x as f64 / SUBPIXELS as f64),
            planes: [first.values, gradient(v[1], -u[1]), gradient(-v[0], u[0])],
            sprite: false,
        })
    }

    pub fn fan(corners: &[Corner]) -> impl Iterator<Item = Shape> {
        let sides = corners.windows(2).skip(1);
        sides.filter_map(|side| Shape::new(&[corners[0], side[0], side[1]]))
    }

    pub fn parallelogram(first: Corner, second: Corner, last: Corner) -> Option<Shape> {
        Shape::new(&[first, second, second.moved(first.to(&last)), last])
    }

    pub fn point(centre: Corner, size: f64, sprite: bool) -> Option<Shape> {
        let half = snap(size / 2.0);
        let mut corners =
            [[-half, -half], [half, -half], [-half, half]].map(|step| centre.moved(step));
        if sprite {
            corners[1].values[2] = centre.values[1];
            corners[2].values[3] = centre.values[1];
        }
        let [first, second, last] = corners;
        Some(Shape {
            sprite,
            ..Shape::parallelogram(first, second, last)?
        })
    }

    /// A line's ends are `square` to it, or else lie along the axis that it moves less on.
    pub fn line(start: Corner, end: Corner, width: f64, square: bool) -> Option<Shape> {
        let [x, y] = start.to(&end).map(|step| step as f64);
        let across = match (square, x.abs() >= y.abs()) {
            (true, _) => [-y, x].map(|step| step / x.hypot(y)),
            (false, true) => [0.0, 1.0],
            (false, false) => [1.0, 0.0],
        };
        let half = across.map(|step| snap(step * width / 2.0));
        let back = half.map(|step| -step);
        Shape::parallelogram(start.moved(back), end.moved(back), start.moved(half))
    }

    /// The steeper of the changes in depth for a pixel along x and along y.
    pub fn depth_slope(&self) -> f64 {
        self.planes[1][0].abs().max(self.planes[2][0].abs())
    }

    pub fn values(&self, [x, y]: [f64; 2]) -> Values {
        let [base, along_x, along_y] = &self.planes;
        let (x, y) = (x - self.origin[0], y - self.origin[1]);
        from_fn(|index| base[index] + along_x[index] * x + along_y[index] * y)
    }

    /// Whether a square of `side` pixels is wholly inside, and whether it is wholly outside an
    /// edge, as the least and most of each edge over it show.
    fn against_square(&self, [x, y]: [i32; 2], side: i64) -> (bool, bool) {
        let (mut inside, mut outside) = (true, false);
        for [a, b, c] in self.edges {
            let at_corner = (a * i64::from(x) + b * i64::from(y)) * SUBPIXELS + c;
            inside &= at_corner + (a.min(0) + b.min(0)) * side * SUBPIXELS >= 0;
            outside |= at_corner + (a.max(0) + b.max(0)) * side * SUBPIXELS < 0;
        }
        (inside, outside)
    }

    pub fn fills(&self, pixel: [i32; 2]) -> bool {
        self.against_square(pixel, 1).0
    }

    /// The top left pixel of each quad that the shape touches, and the samples covered in each
    /// of its pixels.
    pub fn quads(
        &self,
        scissor: [i32; 4],
        pattern: &SamplePattern,
    ) -> impl Iterator<Item = ([i32; 2], [u8; 4])> {
        let [left, top] = [0, 1].map(|side| self.bounds[side].max(scissor[side]));
        let [right, bottom] = [2, 3].map(|side| self.bounds[side].min(scissor[side]));
        let coverage = move |[x, y]: [i32; 2], pixel: usize| {
            if !(left..right).contains(&x) || !(top..bottom).contains(&y) {
                return 0;
            }
            let covers = |&sample: &usize| match pattern.rule {
                Rule::Touched => !self.against_square([x, y], 1).1,
                Rule::Filled => self.fills([x, y]),
                Rule::Inside => {
                    let [across, down] = pattern.offsets[pixel][sample];
                    let (x, y) = (
                        i64::from(x) * SUBPIXELS + across,
                        i64::from(y) * SUBPIXELS + down,
                    );
                    self.edges.iter().all(|[a, b, c]| a * x + b * y + c >= 0)
                }
            };
            (0..pattern.count)
                .filter(covers)
                .fold(0, |mask, sample| mask | 1 << sample)
                & pattern.masks[pixel]
        };
        // Most quads are wholly inside or outside.
        let masks = move |quad @ [x, y]: [i32; 2]| {
            let in_scissor = x >= left && x + 1 < right && y >= top && y + 1 < bottom;
            match self.against_square(quad, 2) {
                (true, _) if in_scissor => pattern.masks.map(|mask| mask & pattern.all()),
                (_, true) => [0; 4],
                _ => from_fn(|pixel| coverage(pixel_of(quad, pixel), pixel)),
            }
        };
        let row = move |y| {
            (left & !1..right)
                .step_by(2)
                .map(move |x| ([x, y], masks([x, y])))
        };
        let quads = (top & !1..bottom).step_by(2).flat_map(row);
        quads.filter(|(_, masks)| *masks != [0; 4])
    }
}

pub fn pixel_of([x, y]: [i32; 2], pixel: usize) -> [i32; 2] {
    [x + (pixel & 1) as i32, y + (pixel >> 1) as i32]
}

/// The samples in a mask.
pub fn samples(mask: u8) -> impl Iterator<Item = usize> {
    (0..(u8::BITS - mask.leading_zeros()) as usize).filter(move |sample| mask >> sample & 1 != 0)
}
