//! How typed buffer and image instructions hold a texel's channels in registers.

use crate::bits::{field, lanes};
use crate::fault::Trap;
use crate::float::{Mode, from_half};
use crate::registers::Registers;
use crate::texel::{Format, Layout, Number, Swizzle, Texel};
use crate::{FaultKind, Generation};

#[derive(Clone, Copy)]
pub struct Channels {
    /// The first register.
    pub first: usize,
    /// The channels that the registers hold, in order.
    pub mask: u8,
    /// `d16`: two channels to a register, starting in this half of the first.
    pub half: Option<usize>,
}

impl Channels {
    /// Each channel, with its register and its first bit there.
    fn slots(&self) -> impl Iterator<Item = (usize, usize, u32)> {
        let Self { first, half, .. } = *self;
        lanes(self.mask.into())
            .enumerate()
            .map(move |(slot, channel)| match half {
                Some(start) => (
                    channel,
                    (first + (start + slot) / 2) % 256,
                    (start + slot) as u32 % 2 * 16,
                ),
                None => (channel, (first + slot) % 256, 0),
            })
    }

    pub fn registers(&self) -> usize {
        let count = self.mask.count_ones() as usize;
        if self.half.is_some() {
            count.div_ceil(2)
        } else {
            count
        }
    }

    /// `format` is `None` where nothing is bound.
    pub fn write(
        &self,
        registers: &mut Registers,
        lane: usize,
        texel: Texel,
        format: Option<Format>,
        poison: bool,
    ) {
        for (channel, index, shift) in self.slots() {
            let mut value = texel[channel];
            if self.half.is_some() {
                let half = format.map_or(0, |format| narrow(value, format));
                value =
                    registers.vgprs[index][lane] & !(0xffff << shift) | u32::from(half) << shift;
            }
            registers.set_lane(index, lane, value, poison);
        }
    }

    /// A load that reports residency (`tfe`) writes either the texel or, in the register after
    /// it, a code for its absence. So the shader must clear both first.
    pub fn report_absence(&self, registers: &mut Registers, lane: usize) {
        registers.set_lane(self.first + self.registers(), lane, 1, false);
    }

    /// What a lane stores, in memory order. Channels that the format lacks may be poison.
    pub fn stored(
        &self,
        registers: &Registers,
        lane: usize,
        format: Format,
        selects: Swizzle,
        generation: Generation,
    ) -> Result<Texel, Trap> {
        let (mut texel, mut poison) = ([0; 4], [0; 4]);
        for (channel, index, shift) in self.slots() {
            let value = registers.vgprs[index][lane];
            let half = field(value, shift, 16);
            texel[channel] = match format.number {
                _ if self.half.is_none() => value,
                Number::Uint => half,
                Number::Sint => half as i16 as u32,
                _ => from_half(half).to_bits(),
            };
            poison[channel] = (registers.vgpr_poison[index] >> lane & 1) as u32;
        }
        // The channels that the registers lack are 0, or from GFX12 like the first that they hold.
        if generation >= Generation::Gfx12 {
            let first = self.mask.trailing_zeros() as usize % 4;
            for channel in lanes(u64::from(!self.mask & 0xf)) {
                (texel[channel], poison[channel]) = (texel[first], poison[first]);
            }
        }
        if selects.store(poison)[..format.channels()].contains(&1) {
            return Err(FaultKind::Poison("a store").in_lane(lane));
        }
        Ok(selects.store(texel))
    }
}

/// Integers saturate. Singles are truncated, and other formats rounded to nearest.
fn narrow(value: u32, format: Format) -> u16 {
    let float = f32::from_bits(value).into();
    match (format.number, format.layout) {
        (Number::Uint, _) => value.min(0xffff) as u16,
        (Number::Sint, _) => (value as i32).clamp(-0x8000, 0x7fff) as u16,
        (Number::Float, Layout::Channels([32, ..])) => Mode::TOWARD_ZERO.to_half(float),
        _ => Mode(0).to_half(float),
    }
}
