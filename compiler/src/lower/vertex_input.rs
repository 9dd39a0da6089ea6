//! Vertex attributes: fetched at the start of the shader, or left in VGPRs by a prolog.

use raddle_isa::{Features, Generation};

use super::arguments::{hardware, load_among};
use super::{Lowering, lacks};
use crate::abi::{
    Format, InputRate, Numeric, Packing, UserData, VertexAbi, VertexAttribute, VertexInput,
};
use crate::build::Builder;
use crate::ir::hardware::{BufferFormat, IndexedAccess};
use crate::ir::{Alu, Coherence, HardwareOp, Type, Value};
use crate::{Error, Result};

const MAX_INSTRUCTION_OFFSET: u32 = 0xfff;

/// By location.
#[derive(Default)]
pub struct Attributes(Vec<[Value; 4]>);

impl Attributes {
    /// Linking has replaced the channels that a format lacks, except those of 64-bit formats.
    pub fn get(&self, b: &mut Builder, location: u8, channel: u8) -> Value {
        let fetched = self.0[usize::from(location)][usize::from(channel)];
        fetched.present().unwrap_or_else(|| b.word(0))
    }
}

/// Where the elements of one attribute are.
struct Source {
    generation: Generation,
    descriptor: Value,
    index: Value,
    offset: u32,
    /// What the buffer's address and stride must be a multiple of, for all attributes to be valid.
    align: u32,
}

impl Lowering<'_> {
    pub(super) fn fetch_attributes(&mut self, b: &mut Builder) -> Result<()> {
        let reads = &self.interface.attributes;
        let count = reads.iter().rposition(|&read| read != 0);
        let input = self.context.state.graphics.vertex_input.as_ref();
        for (location, &read) in (0..).zip(&reads[..count.map_or(0, |last| last + 1)]) {
            b.annotate(|_| Some(format!("attribute {location}")));
            let channels = match (self.context.shader.vertex, input) {
                _ if read == 0 => [Value::NONE; 4],
                (Some(VertexAbi::Prolog), _) => [0, 1, 2, 3].map(|channel| {
                    let register = self.context.prolog_outputs() + 4 * location + channel;
                    hardware(b, HardwareOp::PrologArgument { register }, Type::B32, &[])
                }),
                (_, Some(input)) => self.fetch(b, input, location, read)?,
                _ => return Err(lacks("a vertex prolog")),
            };
            self.attributes.0.push(channels);
        }
        Ok(())
    }

    fn fetch(
        &self,
        b: &mut Builder,
        input: &VertexInput,
        location: u8,
        read: u8,
    ) -> Result<[Value; 4]> {
        let Some(attribute) = input.covering(location) else {
            return Ok([b.word(0); 4]);
        };
        let mut format = attribute.format;
        let mut source = self.source(b, input, attribute)?;
        if format.packing == Packing::Array(64) {
            let skipped = 4 * (location - attribute.location as u8);
            source.offset = source.offset.wrapping_add(4 * u32::from(skipped));
            format.packing = Packing::Array(32);
            format.channels = (2 * format.channels - skipped).min(4);
        }
        let in_memory = match format.bgr {
            true => read & 0b1010 | (read & 1) << 2 | read >> 2 & 1,
            false => read,
        };
        let mut channels = [Value::NONE; 4];
        let mut wanted = in_memory & format.channel_mask();
        if format.packing == Packing::Array(32) {
            let all = self.wanted_words(input, attribute);
            for channel in (0..4).filter(|channel| wanted >> channel & 1 != 0) {
                let offset = source.offset.wrapping_add(4 * channel);
                channels[channel as usize] = source.fetch_word(b, &all, offset);
            }
            return Ok(channels);
        }
        while wanted != 0 {
            let (first, fetched) = self.fetch_some(b, &source, format, wanted)?;
            for position in 0..b.ty(fetched).count {
                channels[usize::from(first + position)] = b.extract(fetched, position);
                wanted &= !(1 << (first + position));
            }
        }
        if format.packing == Packing::Rgb10A2
            && !channels[3].is_none()
            && self.context.chip.has(Features::ALPHA_ADJUST_BUG)
        {
            channels[3] = signed_alpha(b, channels[3], format.numeric);
        }
        if format.bgr {
            channels.swap(0, 2);
        }
        Ok(channels)
    }

    /// The sorted offsets of the untyped words that are read through an attribute's descriptor.
    fn wanted_words(&self, input: &VertexInput, own: &VertexAttribute) -> Vec<u32> {
        let is_shared = matches!(
            self.context.shader.vertex,
            Some(VertexAbi::Fetch {
                per_attribute: false,
                ..
            })
        );
        let mut offsets = Vec::new();
        for (location, &read) in (0..)
            .zip(&self.interface.attributes)
            .filter(|entry| *entry.1 != 0)
        {
            let shares = |other: &&VertexAttribute| {
                other.location == own.location || is_shared && other.binding == own.binding
            };
            let Some(other) = input.covering(location).filter(shares) else {
                continue;
            };
            if matches!(other.format.packing, Packing::Array(32 | 64)) {
                let first = other
                    .offset
                    .wrapping_add(16 * (u32::from(location) - other.location));
                let channels = (0..4).filter(|channel| read >> channel & 1 != 0);
                offsets.extend(channels.map(|channel| first.wrapping_add(4 * channel)));
            }
        }
        offsets.sort_unstable();
        offsets
    }

    fn source(
        &self,
        b: &mut Builder,
        input: &VertexInput,
        attribute: &VertexAttribute,
    ) -> Result<Source> {
        let context = self.context;
        let (descriptors, number) = match context.shader.vertex {
            Some(VertexAbi::Fetch {
                descriptors,
                per_attribute: true,
            }) => (descriptors, attribute.location),
            Some(VertexAbi::Fetch { descriptors, .. }) => (descriptors, attribute.binding),
            _ => (0, 0),
        };
        let bit = 1u32
            .checked_shl(number)
            .filter(|bit| descriptors & bit != 0);
        let bit = bit.ok_or_else(|| lacks("a vertex buffer's descriptor"))?;
        let table = context.user_address(b, UserData::VertexBuffers)?;
        let entry = (descriptors & (bit - 1)).count_ones();

        let index = match attribute.rate {
            InputRate::Vertex => self.vertex_index(b)?,
            InputRate::Instance { divisor: 0 } => context.user(b, UserData::BaseInstance)?,
            InputRate::Instance { divisor } => {
                let instance = context.instance_id(b);
                let step = b.with_constant(Alu::UDiv, instance, divisor.into());
                let base = context.user(b, UserData::BaseInstance)?;
                b.iadd(base, step)
            }
        };
        let neighbours = input.attributes.iter();
        let neighbours = neighbours.filter(|other| other.binding == attribute.binding);
        let demanded = neighbours.map(|other| (other.offset, unit_bytes(other.format)));
        let demanded = demanded.filter(|(offset, unit)| offset % unit == 0);
        Ok(Source {
            generation: context.chip.generation(),
            descriptor: load_among(b, table, 0, entry, descriptors.count_ones()),
            index,
            offset: attribute.offset,
            align: demanded.map(|(_, unit)| unit).max().unwrap_or(1),
        })
    }

    /// Fetches at least the first of the `wanted` channels. Gives the first that it did fetch.
    fn fetch_some(
        &self,
        b: &mut Builder,
        source: &Source,
        format: Format,
        wanted: u8,
    ) -> Result<(u8, Value)> {
        let unit = unit_bytes(format);
        let (mut first, end) = (wanted.trailing_zeros() as u8, wanted.ilog2() as u8 + 1);
        let mut size = format.channels;
        match format.packing {
            // From RDNA a typed fetch hangs the GPU unless it is aligned to its whole size.
            Packing::Array(_) => {
                let is_safe = |&size: &u8| {
                    let bytes = unit * u32::from(size);
                    let fits = (first - first % size) + size <= format.channels;
                    fits && (source.generation.is_gcn()
                        || (source.align | source.offset).is_multiple_of(bytes))
                };
                size = [4, 2].into_iter().find(is_safe).unwrap_or(1);
                first -= first % size;
            }
            _ => first = 0,
        }
        let typed = BufferFormat::Typed(typed_format(format, size, source.generation)?);
        let offset = source.offset.wrapping_add(unit * u32::from(first));
        Ok((
            first,
            source.load(b, typed, offset, (end - first).min(size)),
        ))
    }
}

impl Source {
    fn load(&self, b: &mut Builder, format: BufferFormat, offset: u32, count: u8) -> Value {
        // GFX7 takes an instruction's offset that reaches the stride to be out of range.
        let near = if self.generation == Generation::Gfx7 {
            0
        } else {
            offset & MAX_INSTRUCTION_OFFSET
        };
        let access = IndexedAccess {
            format,
            offset: near as u16,
            coherence: Coherence::READ_ONLY,
            sparse: false,
        };
        let arguments = [self.descriptor, self.index, b.word(offset - near)];
        hardware(
            b,
            HardwareOp::IndexedLoad(access),
            Type::B32.times(count),
            &arguments,
        )
    }

    /// Loads up to four of `all` at a time, whichever attributes they belong to.
    fn fetch_word(&self, b: &mut Builder, all: &[u32], offset: u32) -> Value {
        let is_near = |first: u32, other: u32| matches!(other.wrapping_sub(first), 0 | 4 | 8 | 12);
        let (mut first, mut last) = (offset, offset);
        let mut rest = all;
        while let [start, ..] = *rest {
            let count = rest
                .iter()
                .take_while(|&&other| is_near(start, other))
                .count();
            if rest[..count].contains(&offset) {
                (first, last) = (start, rest[count - 1]);
            }
            rest = &rest[count..];
        }
        let words = self.load(b, BufferFormat::Raw, first, ((last - first) / 4 + 1) as u8);
        b.extract(words, ((offset - first) / 4) as u8)
    }
}

/// A two-bit alpha that the hardware has fetched as if it had no sign.
fn signed_alpha(b: &mut Builder, alpha: Value, numeric: Numeric) -> Value {
    let (bits, first) = match numeric {
        Numeric::Sint => (alpha, 0),
        Numeric::Sscaled => (b.convert(Alu::FToU, Type::B32, alpha), 0),
        // The exponents of 0, 1/3, 2/3 and 1 end in 0, 1, 2 and 3.
        Numeric::Snorm => (alpha, f32::MANTISSA_DIGITS - 1),
        _ => return alpha,
    };
    let (first, count) = (b.word(first), b.word(2));
    let signed = b.ternary(Alu::SBitField, bits, first, count);
    let (scaled, least) = (
        b.convert(Alu::SToF, Type::B32, signed),
        b.float(Type::B32, -1.0),
    );
    match numeric {
        Numeric::Sint => signed,
        Numeric::Sscaled => scaled,
        _ => b.fmax(scaled, least),
    }
}

/// The size of a channel, or of the word that all are packed into.
fn unit_bytes(format: Format) -> u32 {
    match format.packing {
        Packing::Array(bits) => u32::from(bits.max(8)) / 8,
        _ => 4,
    }
}

/// The hardware's number for `channels` channels of a format.
fn typed_format(format: Format, channels: u8, generation: Generation) -> Result<u8> {
    // Formats of one layout are numbered in this order.
    let numeric = match format.numeric {
        Numeric::Unorm => 0,
        Numeric::Snorm => 1,
        Numeric::Uscaled => 2,
        Numeric::Sscaled => 3,
        Numeric::Uint => 4,
        Numeric::Sint => 5,
        Numeric::Float if generation.is_gcn() => 7,
        Numeric::Float => 6,
        Numeric::Srgb => return Err(Error::unsupported("an sRGB vertex attribute")),
    };
    let [gcn, gfx10, gfx11] = match (format.packing, channels) {
        (Packing::Array(8), 1) => [1, 1, 1],
        (Packing::Array(16), 1) => [2, 7, 7],
        (Packing::Array(8), 2) => [3, 14, 14],
        (Packing::Array(16), 2) => [5, 23, 23],
        (Packing::Rg11B10, _) => [6, 30, 24],
        (Packing::Rgb10A2, _) => [9, 50, 36],
        (Packing::Array(8), 4) => [10, 56, 42],
        (Packing::Array(16), 4) => [12, 65, 51],
        _ => return Err(Error::unsupported(format!("the vertex format {format:?}"))),
    };
    Ok(match generation {
        _ if generation.is_gcn() => gcn | numeric << 4,
        Generation::Gfx10 | Generation::Gfx10_3 => gfx10 + numeric,
        _ => gfx11 + numeric,
    })
}
