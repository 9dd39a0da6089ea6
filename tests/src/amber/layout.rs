//! Data types and image formats: where the numbers of one element lie, and how they are encoded.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use ash::vk;
use half::f16;

/// A number as a script wrote it. 64-bit integers do not fit a float.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        }
    }

    pub fn integer(self) -> i128 {
        match self {
            Number::Integer(value) => value,
            Number::Float(value) => value as i128,
        }
    }
}

impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Number> {
        if let Some(digits) = text.strip_prefix("0x") {
            return Ok(Number::Integer(i128::from_str_radix(digits, 16)?));
        }
        match text.parse() {
            Ok(integer) if text != "-0" => Ok(Number::Integer(integer)),
            _ => Ok(Number::Float(text.parse()?)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    Unorm,
    Snorm,
    Srgb,
}

/// One number of an element. Its position and size are in bits.
#[derive(Clone, Copy)]
pub struct Field {
    pub position: usize,
    pub bits: usize,
    pub kind: Kind,
    /// Which of red, green, blue and alpha it is.
    pub channel: usize,
}

impl Field {
    /// The stored number. Normalised integers stay integers.
    pub fn read(self, element: &[u8]) -> Option<Number> {
        let bytes = element.get(self.position / 8..(self.position + self.bits).div_ceil(8))?;
        let mut word = [0; 16];
        word[..bytes.len()].copy_from_slice(bytes);
        Some(self.decode((u128::from_le_bytes(word) >> (self.position % 8)) as u64))
    }

    /// What a shader would read.
    pub fn read_colour(self, element: &[u8]) -> Option<f64> {
        let value = self.read(element)?.float();
        let unorm = value / (2f64.powi(self.bits as i32) - 1.0);
        Some(match self.kind {
            Kind::Srgb if self.channel == 3 => unorm,
            Kind::Srgb if unorm <= 0.04045 => unorm / 12.92,
            Kind::Srgb => ((unorm + 0.055) / 1.055).powf(2.4),
            Kind::Unorm => unorm,
            Kind::Snorm => value / (2f64.powi(self.bits as i32 - 1) - 1.0),
            _ => value,
        })
    }

    pub fn decode(self, raw: u64) -> Number {
        let spare = 64 - self.bits;
        let raw = raw << spare >> spare;
        match (self.kind, self.bits) {
            (Kind::Float, 64) => Number::Float(f64::from_bits(raw)),
            (Kind::Float, 32) => Number::Float(f32::from_bits(raw as u32).into()),
            (Kind::Float, 16) => Number::Float(f16::from_bits(raw as u16).into()),
            // The unsigned small floats are the top bits of a positive half.
            (Kind::Float, bits) => {
                Number::Float(f16::from_bits((raw as u16) << (15 - bits)).into())
            }
            (Kind::Signed | Kind::Snorm, _) => {
                Number::Integer(((raw << spare) as i64 >> spare).into())
            }
            _ => Number::Integer(raw.into()),
        }
    }

    pub fn encode(self, value: Number) -> u64 {
        match (self.kind, self.bits) {
            (Kind::Float, 64) => value.float().to_bits(),
            (Kind::Float, 32) => (value.float() as f32).to_bits().into(),
            (Kind::Float, _) => {
                // Scripts count on Amber's conversion, which truncates.
                const LOST_BITS: u32 = (1 << 13) - 1;
                let truncated = f32::from_bits((value.float() as f32).to_bits() & !LOST_BITS);
                f16::from_f32(truncated).to_bits().into()
            }
            _ => value.integer() as u64,
        }
    }
}

#[derive(Clone)]
pub struct Layout {
    /// The numbers that a script gives for one element. A packed format takes a single integer.
    pub fields: Vec<Field>,
    pub channels: Vec<Field>,
    pub stride: usize,
    pub alignment: usize,
    pub format: vk::Format,
}

impl Layout {
    pub fn default_framebuffer() -> Layout {
        Layout::format("B8G8R8A8_UNORM").expect("a valid format")
    }

    /// A matrix of numbers by the rules of std430 or std140. One column makes a vector.
    pub fn matrix(kind: Kind, bits: usize, columns: usize, rows: usize, std140: bool) -> Layout {
        let natural = rows.next_power_of_two() * bits / 8;
        let alignment = if std140 { natural.max(16) } else { natural };
        let fields: Vec<_> = (0..columns * rows)
            .map(|index| Field {
                position: index / rows * alignment * 8 + index % rows * bits,
                bits,
                kind,
                channel: index % rows,
            })
            .collect();
        let channels: String = ("RGBA".chars().take(rows))
            .map(|channel| format!("{channel}{bits}"))
            .collect();
        let suffix = match kind {
            Kind::Float => "SFLOAT",
            Kind::Signed => "SINT",
            _ => "UINT",
        };
        Layout {
            channels: fields.clone(),
            fields,
            stride: columns * alignment,
            alignment,
            format: vulkan_format(&format!("{channels}_{suffix}")).unwrap_or_default(),
        }
    }

    /// Members, each perhaps at a stated offset.
    pub fn structure(members: &[(Layout, Option<usize>)], std140: bool) -> Layout {
        let (mut fields, mut end) = (Vec::new(), 0usize);
        let mut alignment = if std140 { 16 } else { 1 };
        for (member, offset) in members {
            let offset = offset.unwrap_or(end.next_multiple_of(member.alignment));
            fields.extend(member.fields.iter().map(|&field| Field {
                position: field.position + offset * 8,
                ..field
            }));
            // A scalar may follow a three-component vector directly.
            end = match member.fields[..] {
                [_, _, last] if member.format != vk::Format::UNDEFINED => {
                    offset + (last.position + last.bits) / 8
                }
                _ => offset + member.stride,
            };
            alignment = alignment.max(member.alignment);
        }
        Layout {
            channels: Vec::new(),
            fields,
            stride: end.next_multiple_of(alignment).max(1),
            alignment,
            format: vk::Format::UNDEFINED,
        }
    }

    /// A Vulkan format, from its name without `VK_FORMAT_`.
    pub fn format(name: &str) -> Result<Layout> {
        let format = vulkan_format(name).with_context(|| format!("unknown format `{name}`"))?;
        let packed = name.contains("_PACK");
        let parts: Vec<_> = name.split('_').filter(|&part| part != "X8").collect();
        let mut channels = Vec::new();
        for pair in parts.chunks_exact(2) {
            let kind = match pair[1] {
                "UINT" | "USCALED" => Kind::Unsigned,
                "SINT" | "SSCALED" => Kind::Signed,
                "SFLOAT" | "UFLOAT" => Kind::Float,
                "UNORM" => Kind::Unorm,
                "SNORM" => Kind::Snorm,
                "SRGB" => Kind::Srgb,
                _ => bail!("scripts cannot use the format {name}"),
            };
            let letters = pair[0].matches(char::is_alphabetic);
            for (letter, bits) in letters.zip(pair[0].split(char::is_alphabetic).skip(1)) {
                channels.push(Field {
                    position: 0,
                    bits: bits.parse()?,
                    kind,
                    channel: "RGBA".find(letter).unwrap_or(0),
                });
            }
        }
        // A packed format is named from its top bits down.
        if packed {
            channels.reverse();
        }
        let mut bits = 0;
        for channel in &mut channels {
            channel.position = bits;
            bits += channel.bits;
        }
        // Like a vector, a format of three channels is padded to four.
        let bits = bits.next_power_of_two();
        let whole = Layout::matrix(Kind::Unsigned, bits, 1, 1, false);
        Ok(Layout {
            fields: if packed {
                whole.fields
            } else {
                channels.clone()
            },
            channels,
            stride: bits / 8,
            alignment: bits / 8,
            format,
        })
    }

    /// The byte offset of each number's element and its field, without end.
    pub fn places(&self) -> impl Iterator<Item = (usize, Field)> {
        let starts = (0..).step_by(self.stride);
        starts.flat_map(|start| self.fields.iter().map(move |&field| (start, field)))
    }

    pub fn encode(&self, values: &[Number]) -> Vec<u8> {
        let mut bytes = vec![0; values.len().div_ceil(self.fields.len()) * self.stride];
        for (&value, (start, field)) in values.iter().zip(self.places()) {
            let size = field.bits / 8;
            bytes[start + field.position / 8..][..size]
                .copy_from_slice(&field.encode(value).to_le_bytes()[..size]);
        }
        bytes
    }
}

fn vulkan_format(name: &str) -> Option<vk::Format> {
    let formats = (0..=vk::Format::D32_SFLOAT_S8_UINT.as_raw()).map(vk::Format::from_raw);
    formats
        .into_iter()
        .find(|format| format!("{format:?}") == name)
}
