//! A fragment wave's inputs: the attributes of its primitives, and its first VGPRs.

use std::array::from_fn;
use std::ops::Range;

use half::f16;

use super::GARBAGE;
use super::raster::{SamplePattern, Shape, Values, pixel_of};
use super::setup::{Facts, Primitive};
use crate::machine::Machine;
use crate::registers::*;

/// For each channel: the first vertex's value, and the differences to the other two.
pub type Attribute = [[u32; 3]; 4];

const ONE: u32 = 1f32.to_bits();
const MINUS_ONE: u32 = (-1f32).to_bits();

pub fn attribute_count(registers: &Registers) -> u32 {
    registers.get(spi_ps_in_control::NUM_INTERP) + registers.get(spi_ps_in_control::NUM_PRIM_INTERP)
}

/// One of the fragment shader's attributes, as `SPI_PS_INPUT_CNTL` routes it.
pub fn attribute(
    registers: &Registers,
    primitive: &Primitive,
    sprite: bool,
    index: u32,
) -> Attribute {
    use spi_ps_input_cntl_0::*;
    let get = |field: Field| registers.get(field.after(index));
    let fetch = |attributes: &[[u32; 4]]| {
        attributes
            .get(get(OFFSET) as usize)
            .copied()
            .unwrap_or([GARBAGE; 4])
    };
    let constant = |value: [u32; 4]| value.map(|channel| [channel, 0, 0]);
    let (flat, use_default) = (get(FLAT_SHADE) != 0, get(USE_DEFAULT) != 0);
    if sprite && get(PT_SPRITE_TEX) != 0 {
        let upside_down = registers.flag(spi_interp_control_0::PNT_SPRITE_TOP_1);
        let t = if upside_down {
            [ONE, 0, MINUS_ONE]
        } else {
            [0, 0, ONE]
        };
        return [[0, ONE, 0], t, [0; 3], [ONE, 0, 0]];
    }
    if use_default && !flat {
        let [colour, alpha] = [1, 0].map(|place| u32::from(bit(get(DEFAULT_VAL), place)) * ONE);
        return constant([colour, colour, colour, alpha]);
    }
    if get(PRIM_ATTR) != 0 || index >= registers.get(spi_ps_in_control::NUM_INTERP) {
        return constant(fetch(primitive.attributes));
    }
    let corners = primitive.corners.map(|corner| fetch(corner.attributes));
    if flat && !use_default {
        return constant(corners[primitive.provoking(registers)]);
    }
    from_fn(|channel| {
        let [first, second, third] = corners.map(|corner| corner[channel]);
        let difference = |other: u32| match (flat, get(FP16_INTERP_MODE) != 0) {
            // Both flags together ask for the three values themselves.
            (true, _) => other,
            (_, true) => {
                half_difference(other, first) | half_difference(other >> 16, first >> 16) << 16
            }
            _ => (f32::from_bits(other) - f32::from_bits(first)).to_bits(),
        };
        [first, difference(second), difference(third)]
    })
}

fn half_difference(a: u32, b: u32) -> u32 {
    (f16::from_bits(a as u16) - f16::from_bits(b as u16))
        .to_bits()
        .into()
}

/// The inputs of `SPI_PS_INPUT_ENA`, in order.
#[derive(Clone, Copy)]
enum Input {
    Perspective(Location),
    PullModel,
    Linear(Location),
    LineStipple,
    Position(usize),
    FrontFace,
    Ancillary,
    Coverage,
    FixedPosition,
}

#[derive(Clone, Copy)]
enum Location {
    Centre,
    Centroid,
    Sample,
}

const INPUTS: [(Input, usize); 16] = [
    (Input::Perspective(Location::Sample), 2),
    (Input::Perspective(Location::Centre), 2),
    (Input::Perspective(Location::Centroid), 2),
    (Input::PullModel, 3),
    (Input::Linear(Location::Sample), 2),
    (Input::Linear(Location::Centre), 2),
    (Input::Linear(Location::Centroid), 2),
    (Input::LineStipple, 1),
    (Input::Position(0), 1),
    (Input::Position(1), 1),
    (Input::Position(2), 1),
    (Input::Position(3), 1),
    (Input::FrontFace, 1),
    (Input::Ancillary, 1),
    (Input::Coverage, 1),
    (Input::FixedPosition, 1),
];

/// The fragments, or one sample of each, that four lanes shade.
#[derive(Clone, Copy)]
pub struct Quad<'a> {
    pub shape: &'a Shape,
    pub facts: &'a Facts,
    /// In fragments, which are pixels unless the rate is coarse.
    pub top_left: [i32; 2],
    /// All of each pixel's covered samples, even if its lane shades only one.
    pub coverage: [u8; 4],
    pub sample: usize,
}

/// The input VGPRs of the wave being gathered.
pub struct Inputs {
    /// Each enabled input, with the range of `lanes` that it fills.
    enabled: Vec<(Input, Range<usize>)>,
    lanes: Vec<[u32; 64]>,
    /// Every sample of every quad.
    pub is_covered: bool,
    /// The VGPRs of centroids that such a wave does not get, as it has the centres too.
    spared: Vec<usize>,
    position_location: Location,
    integer_face: bool,
    centroid_order: [usize; 8],
    pattern: SamplePattern,
    /// The coverage says only whether the shape fills the fragment.
    inner_coverage: bool,
    early_depth: bool,
}

impl Inputs {
    pub fn new(machine: &Machine) -> Inputs {
        let registers = &*machine.registers;
        let (mut enabled, mut next) = (Vec::<(Input, Range<usize>)>::new(), 0);
        // ADDR says which inputs have registers, and ENA which of those are loaded.
        for (index, (input, size)) in (0..).zip(INPUTS) {
            if bit(registers.get(SPI_PS_INPUT_ADDR), index) {
                enabled.extend(
                    bit(registers.get(SPI_PS_INPUT_ENA), index)
                        .then_some((input, next..next + size)),
                );
                next += size;
            }
        }
        let spared = enabled
            .windows(2)
            .flat_map(|pair| match (pair[0].0, pair[1].0) {
                (Input::Perspective(Location::Centre), Input::Perspective(Location::Centroid))
                | (Input::Linear(Location::Centre), Input::Linear(Location::Centroid)) => {
                    pair[1].1.clone()
                }
                _ => 0..0,
            });
        let spared = spared.collect();
        let locations = [Location::Centre, Location::Centroid, Location::Sample];
        Inputs {
            enabled,
            lanes: vec![[0; 64]; next],
            is_covered: false,
            spared,
            position_location: locations
                [registers.get(spi_baryc_cntl::POS_FLOAT_LOCATION).min(2) as usize],
            integer_face: registers.flag(spi_baryc_cntl::FRONT_FACE_ALL_BITS),
            centroid_order: from_fn(|rank| {
                registers.get(pa_sc_centroid_priority_0::DISTANCE_0.nth(rank as u32)) as usize
            }),
            pattern: SamplePattern::new(registers),
            inner_coverage: registers.flag(pa_sc_aa_config::COVERAGE_TO_SHADER_SELECT),
            early_depth: machine.chip.takes_depth_early,
        }
    }

    pub fn vgprs(&self) -> impl Iterator<Item = (usize, &[u32; 64])> {
        let indices = self.enabled.iter().flat_map(|(_, range)| range.clone());
        let indices = indices.filter(|index| !(self.is_covered && self.spared.contains(index)));
        indices.map(|index| (index, &self.lanes[index]))
    }

    /// Fills in the four lanes from `first`.
    pub fn set(&mut self, first: usize, quad: &Quad) {
        let is_whole = quad.coverage == [self.pattern.all(); 4];
        self.is_covered = is_whole && (self.is_covered || first == 0);
        for (input, range) in &self.enabled {
            let values = self.values(*input, quad);
            for (index, vgpr) in self.lanes[range.clone()].iter_mut().enumerate() {
                vgpr[first..first + 4].copy_from_slice(&values.map(|lane| lane[index]));
            }
        }
    }

    fn locate(&self, location: Location, quad: &Quad, place: usize) -> [f64; 2] {
        let coverage = quad.coverage[place];
        let sample = match location {
            Location::Sample => Some(quad.sample),
            Location::Centroid if coverage != self.pattern.all() => {
                (self.centroid_order.into_iter())
                    .find(|&sample| bit(coverage.into(), sample as u32))
            }
            _ => None,
        };
        let offset = sample.map_or([0.5; 2], |sample| self.pattern.position(place, sample));
        let [x, y] = pixel_of(quad.top_left, place);
        (quad.facts.rate).scale([f64::from(x) + offset[0], f64::from(y) + offset[1]])
    }

    /// An input at each of a quad's pixels, from its position and the shape's values there.
    fn floats(
        &self,
        location: Location,
        quad: &Quad,
        input: impl Fn([f64; 2], Values) -> [f64; 3],
    ) -> [[u32; 3]; 4] {
        from_fn(|place| {
            let position = self.locate(location, quad, place);
            input(position, quad.shape.values(position)).map(|value| (value as f32).to_bits())
        })
    }

    fn values(&self, input: Input, quad: &Quad) -> [[u32; 3]; 4] {
        let facts = quad.facts;
        let [wide, high] = facts.rate.0;
        let same = |value: u32| [[value; 3]; 4];
        match input {
            Input::Perspective(location) => {
                self.floats(location, quad, |_, [_, inverse_w, i, j]| {
                    [i / inverse_w, j / inverse_w, 0.0]
                })
            }
            Input::Linear(location) => self.floats(location, quad, |_, [_, _, i, j]| {
                [i * facts.w[0], j * facts.w[1], 0.0]
            }),
            Input::PullModel => self.floats(Location::Centre, quad, |_, [_, inverse_w, i, j]| {
                [i, j, inverse_w]
            }),
            Input::Position(2) if self.early_depth && wide != 0 => {
                self.floats(self.position_location, quad, |[x, y], _| {
                    [quad.shape.values([x - 2.0 / 16.0, y])[0]; 3]
                })
            }
            Input::Position(axis) => self.floats(
                self.position_location,
                quad,
                |[x, y], [z, inverse_w, ..]| [[x, y, z, 1.0 / inverse_w][axis]; 3],
            ),
            Input::LineStipple => same(0),
            Input::FrontFace if self.integer_face => same(facts.front.into()),
            Input::FrontFace => same(if facts.front { ONE } else { MINUS_ONE }),
            Input::Ancillary => {
                same(wide << 2 | high << 4 | (quad.sample as u32) << 8 | facts.layer << 16)
            }
            Input::Coverage if self.inner_coverage => from_fn(|place| {
                let mut pixels = facts.rate.pixels_of(pixel_of(quad.top_left, place));
                [pixels.all(|pixel| quad.shape.fills(pixel)).into(); 3]
            }),
            Input::Coverage => quad.coverage.map(|mask| [mask.into(); 3]),
            Input::FixedPosition => from_fn(|place| {
                let [x, y] = self.locate(Location::Centre, quad, place).map(|x| x as u32);
                [x | y << 16; 3]
            }),
        }
    }
}
