//! What a fragment wave exported, unpacked by the formats that its registers declare.

use std::array::from_fn;

use half::f16;
use raddle_emulator::Export;
use raddle_emulator::texel::Texel;

use super::GARBAGE;
use crate::fault::Result;
use crate::machine::{Machine, Program};
use crate::registers::*;

const DEPTH_TARGET: u8 = 8;
const NULL_TARGET: u8 = 9;
/// GFX11 takes the two sources of a blend here, and not as the first two colours.
const DUAL_SOURCE_TARGETS: [u8; 2] = [21, 22];

/// Export formats.
const ZERO: u32 = 0;
const R32: u32 = 1;
const GR32: u32 = 2;
const AR32: u32 = 3;
const FLOAT16: u32 = 4;
const UNORM16: u32 = 5;
const SNORM16: u32 = 6;
const UINT16: u32 = 7;
const SINT16: u32 = 8;

/// What a surviving lane tells the depth block.
pub struct Outputs {
    pub depth: Option<f32>,
    pub stencil: Option<u8>,
    pub mask: u8,
}

pub struct Exports<'a> {
    colours: [Option<&'a Export>; 8],
    formats: [u32; 8],
    dual_source: Option<[&'a Export; 2]>,
    depth: Option<&'a Export>,
    depth_format: u32,
    /// Whether depth, stencil and the sample mask are exported, and whether alpha gives a mask.
    enabled: [bool; 4],
    /// The channel that holds alpha in the format [`AR32`].
    alpha_channel: usize,
    survivors: u64,
}

#[inline]
fn dword(export: &Export, index: usize, lane: usize) -> u32 {
    // A compressed export has two enable bits for each dword.
    let enabled = if export.compressed {
        export.enabled >> (2 * index) & 3
    } else {
        export.enabled >> index & 1
    };
    let defined = enabled != 0 && export.poison[index] >> lane & 1 == 0;
    if defined {
        export.values[index][lane]
    } else {
        GARBAGE
    }
}

impl<'a> Exports<'a> {
    pub fn alpha_to_mask(registers: &Registers) -> bool {
        registers.flag(db_alpha_to_mask::ALPHA_TO_MASK_ENABLE)
            && !registers.flag(db_shader_control::ALPHA_TO_MASK_DISABLE)
    }

    pub fn new(machine: &Machine, program: &Program, exports: &'a [Export]) -> Result<Exports<'a>> {
        use db_shader_control::*;
        let registers = &machine.registers;
        let find = |target: u8| exports.iter().rfind(|export| export.target == target);
        let formats = from_fn(|index| {
            registers.get(spi_shader_col_format::COL0_EXPORT_FORMAT.nth(index as u32))
        });
        let depth_format = registers.get(spi_shader_z_format::Z_EXPORT_FORMAT);
        let must_export = depth_format != ZERO || registers.flag(KILL_ENABLE);
        let survivors = match exports {
            [] if machine.is_gcn() || must_export || formats != [ZERO; 8] => {
                return program.breach("it ends without an export");
            }
            [] => u64::MAX,
            [earlier @ .., last] if earlier.iter().any(|export| export.done) || !last.done => {
                return program.breach("its last export, and no other, must be marked done");
            }
            [.., last] if machine.is_gfx11() => last.exec,
            _ => match exports.iter().rfind(|export| export.valid_mask) {
                Some(export) => export.exec,
                None => return program.breach("no export gives the valid mask"),
            },
        };
        for export in exports.iter().filter(|export| export.enabled != 0) {
            let format = match export.target {
                DEPTH_TARGET => depth_format,
                NULL_TARGET => continue,
                target if DUAL_SOURCE_TARGETS.contains(&target) => formats[0],
                target => formats.get(usize::from(target)).copied().unwrap_or(ZERO),
            };
            let packed = (FLOAT16..=SINT16).contains(&format);
            if format == ZERO || (!machine.is_gfx11() && export.compressed != packed) {
                return program.breach(format!(
                    "the export to target {} does not have its format, {format}",
                    export.target
                ));
            }
        }
        let [first, second] = DUAL_SOURCE_TARGETS.map(find);
        let [depth, stencil, mask] = [
            Z_EXPORT_ENABLE,
            STENCIL_TEST_VAL_EXPORT_ENABLE,
            MASK_EXPORT_ENABLE,
        ]
        .map(|field| registers.flag(field));
        Ok(Exports {
            colours: from_fn(|target| find(target as u8)),
            formats,
            dual_source: first.zip(second).map(<[_; 2]>::from),
            depth: find(DEPTH_TARGET),
            depth_format,
            enabled: [depth, stencil, mask, Exports::alpha_to_mask(registers)],
            alpha_channel: if machine.is_gcn() { 3 } else { 1 },
            survivors,
        })
    }

    /// None if the lane was killed.
    pub fn outputs(&self, lane: usize, samples: usize) -> Option<Outputs> {
        if self.survivors >> lane & 1 == 0 {
            return None;
        }
        let [has_depth, has_stencil, has_mask, alpha_to_mask] = self.enabled;
        let dword = |index| {
            self.depth
                .map_or(GARBAGE, |export| dword(export, index, lane))
        };
        let (stencil, mask) = match self.depth_format {
            UINT16 => (0, 1),
            _ => (1, 2),
        };
        let mut mask = if has_mask { dword(mask) as u8 } else { u8::MAX };
        if alpha_to_mask {
            let place = if self.depth_format == AR32 {
                self.alpha_channel
            } else {
                3
            };
            let with_depth = self
                .depth
                .is_some_and(|export| export.enabled >> place & 1 != 0 && !export.compressed)
                && (place == 3 || !has_stencil);
            let alpha = f32::from_bits(if with_depth {
                dword(place)
            } else {
                self.packed(0, lane).unpack()[3]
            });
            mask &= ((1 << (alpha.clamp(0.0, 1.0) * samples as f32).round() as u32) - 1) as u8;
        }
        Some(Outputs {
            depth: has_depth.then(|| f32::from_bits(dword(0))),
            stencil: has_stencil
                .then(|| (dword(stencil) >> if stencil == 0 { 16 } else { 0 }) as u8),
            mask,
        })
    }

    #[inline]
    pub fn packed(&self, index: usize, lane: usize) -> Packed {
        // Each dual-source export holds both sources of every other pixel, in a pair of lanes.
        let (export, lane, format) = match self.dual_source {
            Some(exports) => (
                Some(exports[lane % 2]),
                lane & !1 | index & 1,
                self.formats[0],
            ),
            None => (self.colours[index], lane, self.formats[index]),
        };
        let mut dwords = export.map_or([GARBAGE; 4], |export| {
            from_fn(|index| dword(export, index, lane))
        });
        if format == AR32 {
            dwords[1] = dwords[self.alpha_channel];
        }
        Packed { format, dwords }
    }
}

/// One lane of a colour export.
#[derive(Clone, Copy, PartialEq)]
pub struct Packed {
    format: u32,
    dwords: [u32; 4],
}

impl Packed {
    /// Red, green, blue and alpha: float bits, or integers.
    #[inline]
    pub fn unpack(self) -> Texel {
        let dword = |index: usize| self.dwords[index];
        let halves = |convert: fn(u16) -> u32| {
            let [low, high] = [dword(0), dword(1)];
            [low, low >> 16, high, high >> 16].map(|half| convert(half as u16))
        };
        let one = 1f32.to_bits();
        match self.format {
            R32 => [dword(0), 0, 0, one],
            GR32 => [dword(0), dword(1), 0, one],
            AR32 => [dword(0), 0, 0, dword(1)],
            FLOAT16 => halves(|half| f16::from_bits(half).to_f32_const().to_bits()),
            UNORM16 => halves(|half| (f32::from(half) / f32::from(u16::MAX)).to_bits()),
            SNORM16 => halves(|half| (f32::from(half as i16) / f32::from(i16::MAX)).to_bits()),
            UINT16 => halves(u32::from),
            SINT16 => halves(|half| half as i16 as u32),
            _ => self.dwords,
        }
    }
}
