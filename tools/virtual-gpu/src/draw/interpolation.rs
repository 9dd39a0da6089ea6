//! A fragment wave's inputs: the attributes of its primitives, and its first VGPRs.

use std::array::from_fn;

use half::f16;

use super::GARBAGE;
use super::raster::{SamplePattern, Shape, Values, samples};
use super::setup::{Facts, Primitive};
use crate::registers::*;

/// For each channel: the first vertex's value, and the differences to the other two.
pub type Attribute = [[u32; 3]; 4];

const ONE: u32 = 1f32.to_bits();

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
            [ONE, 0, (-1f32).to_bits()]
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

/// The pixel or sample that one lane shades.
pub struct Invocation<'a> {
    pub shape: &'a Shape,
    pub facts: &'a Facts,
    pub pattern: &'a SamplePattern,
    pub pixel: [i32; 2],
    pub place_in_quad: usize,
    /// All the pixel's covered samples, even if the lane shades only one.
    pub coverage: u8,
    pub sample: usize,
}

/// The input VGPRs of the wave being gathered.
pub struct Inputs {
    /// Each enabled input, with the range of `lanes` that it fills.
    enabled: Vec<(Input, std::ops::Range<usize>)>,
    lanes: Vec<[u32; 64]>,
    position_location: Location,
    integer_face: bool,
    centroid_order: [usize; 8],
}

impl Inputs {
    pub fn new(registers: &Registers) -> Inputs {
        let (mut enabled, mut next) = (Vec::new(), 0);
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
        let locations = [Location::Centre, Location::Centroid, Location::Sample];
        Inputs {
            enabled,
            lanes: vec![[0; 64]; next],
            position_location: locations
                [registers.get(spi_baryc_cntl::POS_FLOAT_LOCATION).min(2) as usize],
            integer_face: registers.flag(spi_baryc_cntl::FRONT_FACE_ALL_BITS),
            centroid_order: from_fn(|rank| {
                registers.get(pa_sc_centroid_priority_0::DISTANCE_0.nth(rank as u32)) as usize
            }),
        }
    }

    pub fn vgprs(&self) -> impl Iterator<Item = (usize, &[u32; 64])> {
        let indices = self.enabled.iter().flat_map(|(_, range)| range.clone());
        indices.map(|index| (index, &self.lanes[index]))
    }

    pub fn set(&mut self, lane: usize, invocation: &Invocation) {
        for (input, range) in &self.enabled {
            let values = self.values(*input, invocation);
            for (vgpr, value) in self.lanes[range.clone()].iter_mut().zip(values) {
                vgpr[lane] = value;
            }
        }
    }

    fn locate(&self, location: Location, invocation: &Invocation) -> ([f64; 2], Values) {
        let &Invocation {
            pattern,
            coverage,
            pixel,
            ..
        } = invocation;
        let sample = match location {
            Location::Sample => Some(invocation.sample),
            Location::Centroid if coverage != pattern.all() => (self.centroid_order.into_iter())
                .find(|&sample| samples(coverage).any(|covered| covered == sample)),
            _ => None,
        };
        let offset = sample.map_or([0.5; 2], |sample| {
            pattern.position(invocation.place_in_quad, sample)
        });
        let position = [0, 1].map(|axis| f64::from(pixel[axis]) + offset[axis]);
        (position, invocation.shape.values(position))
    }

    fn values(&self, input: Input, invocation: &Invocation) -> [u32; 3] {
        let floats = |values: [f64; 3]| values.map(|value| (value as f32).to_bits());
        let Invocation {
            facts,
            pixel: [x, y],
            ..
        } = *invocation;
        match input {
            Input::Perspective(location) => {
                let (_, [_, inverse_w, i, j]) = self.locate(location, invocation);
                floats([i / inverse_w, j / inverse_w, 0.0])
            }
            Input::Linear(location) => {
                let (_, [_, _, i, j]) = self.locate(location, invocation);
                floats([i * facts.w[0], j * facts.w[1], 0.0])
            }
            Input::PullModel => {
                let (_, [_, inverse_w, i, j]) = self.locate(Location::Centre, invocation);
                floats([i, j, inverse_w])
            }
            Input::Position(axis) => {
                let ([x, y], [z, inverse_w, ..]) = self.locate(self.position_location, invocation);
                floats([[x, y, z, 1.0 / inverse_w][axis]; 3])
            }
            Input::LineStipple => [0; 3],
            Input::FrontFace if self.integer_face => [facts.front.into(); 3],
            Input::FrontFace => floats([if facts.front { 1.0 } else { -1.0 }; 3]),
            Input::Ancillary => [(invocation.sample as u32) << 8 | facts.layer << 16; 3],
            Input::Coverage => [invocation.coverage.into(); 3],
            Input::FixedPosition => [(x | y << 16) as u32; 3],
        }
    }
}
