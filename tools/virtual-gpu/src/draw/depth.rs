//! The depth block: bounds, stencil and depth tests.

use std::cmp::Ordering;

use super::attachments::Attachment;
use super::fragment::Pixel;
use super::raster::samples;
use crate::fault::Result;
use crate::machine::Machine;
use crate::registers::*;

#[derive(Clone, Copy, PartialEq)]
enum DepthFormat {
    /// With this largest value.
    Unorm(u32),
    Float,
}

impl DepthFormat {
    /// What is stored, as a number that orders like the depth.
    fn quantise(self, depth: f32) -> f64 {
        match self {
            DepthFormat::Unorm(most) => {
                (f64::from(depth.clamp(0.0, 1.0)) * f64::from(most)).round()
            }
            DepthFormat::Float => depth.into(),
        }
    }

    fn load(self, bytes: &[u8]) -> f64 {
        let word = bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u32::from(byte));
        match self {
            DepthFormat::Unorm(most) => (word & most).into(),
            DepthFormat::Float => f32::from_bits(word).into(),
        }
    }

    fn store(self, value: f64, bytes: &mut [u8]) {
        let word = if self == DepthFormat::Float {
            (value as f32).to_bits()
        } else {
            value as u32
        };
        bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
    }
}

/// A comparison has one bit each for less, equal and greater.
fn holds(function: u32, ordering: Option<Ordering>) -> bool {
    const NOT_EQUAL: u32 = 0b101;
    match ordering {
        Some(ordering) => bit(function, (ordering as i32 + 1) as u32),
        None => function & NOT_EQUAL == NOT_EQUAL,
    }
}

/// The stencil state of front or back faces.
struct Face {
    function: u32,
    /// On failing the stencil test, on passing both, and on failing the depth test.
    operations: [u32; 3],
    reference: u8,
    compare_mask: u8,
    write_mask: u8,
    operand: u8,
}

impl Face {
    fn new(registers: &Registers, back: bool) -> Face {
        use db_stencilrefmask::*;
        let side = u32::from(back && registers.flag(db_depth_control::BACKFACE_ENABLE));
        let [reference, compare_mask, write_mask, operand] =
            [TESTVAL, MASK, WRITEMASK, OPVAL].map(|field| {
                // The back face has the next register, or on GFX12 the next byte.
                registers.get(if registers.is_gfx12() {
                    field.nth(side)
                } else {
                    field.after(side)
                }) as u8
            });
        Face {
            function: registers.get(
                [
                    db_depth_control::STENCILFUNC,
                    db_depth_control::STENCILFUNC_BF,
                ][side as usize],
            ),
            operations: [0, 1, 2]
                .map(|case| registers.get(db_stencil_control::STENCILFAIL.nth(3 * side + case))),
            reference,
            compare_mask,
            write_mask: if registers.flag(db_depth_view::STENCIL_READ_ONLY) {
                0
            } else {
                write_mask
            },
            operand,
        }
    }

    fn update(&self, case: usize, old: u8, reference: u8) -> u8 {
        let new = match self.operations[case] {
            1 => 0,
            2 => u8::MAX,
            3 => reference,
            4 => self.operand,
            5 => old.saturating_add(self.operand),
            6 => old.saturating_sub(self.operand),
            7 => !old,
            8 => old.wrapping_add(self.operand),
            9 => old.wrapping_sub(self.operand),
            _ => old,
        };
        old & !self.write_mask | new & self.write_mask
    }
}

pub struct DepthStencil {
    depth: Option<(Attachment, DepthFormat)>,
    stencil: Option<Attachment>,
    faces: [Face; 2],
    function: Option<u32>,
    writes: bool,
    bounds: Option<[f32; 2]>,
    clamps: bool,
    counts: bool,
}

impl DepthStencil {
    pub fn new(machine: &Machine) -> DepthStencil {
        use db_depth_control::*;
        let registers = &*machine.registers;
        let info = |field| registers.get(Attachment::depth_info(machine, field));
        let level = |plane, element_bytes| Attachment::depth(machine, plane, element_bytes);
        let depth = match info(db_z_info::FORMAT) {
            _ if !registers.flag(Z_ENABLE) && !registers.flag(DEPTH_BOUNDS_ENABLE) => None,
            1 => Some((level(0, 2), DepthFormat::Unorm(0xffff))),
            2 => Some((level(0, 4), DepthFormat::Unorm(0xff_ffff))),
            3 => Some((level(0, 4), DepthFormat::Float)),
            _ => None,
        };
        let has_stencil = registers.flag(STENCIL_ENABLE) && info(db_stencil_info::FORMAT) != 0;
        DepthStencil {
            depth,
            stencil: has_stencil.then(|| level(1, 1)),
            faces: [false, true].map(|back| Face::new(registers, back)),
            function: registers.flag(Z_ENABLE).then(|| registers.get(ZFUNC)),
            writes: registers.flag(Z_ENABLE)
                && registers.flag(Z_WRITE_ENABLE)
                && !registers.flag(db_depth_view::Z_READ_ONLY),
            bounds: registers
                .flag(DEPTH_BOUNDS_ENABLE)
                .then(|| [0, 1].map(|end| registers.float(DB_DEPTH_BOUNDS_MIN.after(end)))),
            clamps: !registers.flag(db_render_override::DISABLE_VIEWPORT_CLAMP),
            counts: registers.flag(db_count_control::ZPASS_ENABLE),
        }
    }

    pub fn has_depth(&self) -> bool {
        self.depth.is_some()
    }

    /// Shrinks a scissor to the buffer, if that is used.
    pub fn confine(&self, scissor: [i32; 4]) -> [i32; 4] {
        let depth = self.depth.as_ref().map(|(attachment, _)| attachment);
        (depth.or(self.stencil.as_ref())).map_or(scissor, |attachment| attachment.confine(scissor))
    }

    /// Tests a pixel's samples, updates the buffers, and drops the samples that fail.
    #[inline]
    pub fn test(
        &self,
        machine: &mut Machine,
        pixel: &mut Pixel,
        exported_stencil: Option<u8>,
    ) -> Result {
        if self.depth.is_some() || self.stencil.is_some() {
            for sample in samples(pixel.mask) {
                if !self.test_sample(machine, pixel, sample, exported_stencil)? {
                    pixel.mask &= !(1 << sample);
                }
            }
        }
        if self.counts {
            machine.counters.samples_passed += u64::from(pixel.mask.count_ones());
        }
        Ok(())
    }

    fn test_sample(
        &self,
        machine: &mut Machine,
        pixel: &Pixel,
        sample: usize,
        exported_stencil: Option<u8>,
    ) -> Result<bool> {
        let within = |attachment: &Attachment| sample as u32 % attachment.samples;
        let (mut depth_passes, mut new_depth) = (true, 0.0);
        if let Some((attachment, format)) = &self.depth {
            let stored = format.load(attachment.bytes(machine, pixel, within(attachment))?);
            if self.bounds.is_some_and(|[low, high]| {
                stored < format.quantise(low) || stored > format.quantise(high)
            }) {
                return Ok(false);
            }
            let ([near, far], depth) = (pixel.depth_range, pixel.depths[sample]);
            new_depth = format.quantise(if self.clamps {
                depth.max(near).min(far)
            } else {
                depth
            });
            depth_passes = self
                .function
                .is_none_or(|function| holds(function, new_depth.partial_cmp(&stored)));
        }
        if let Some(attachment) = &self.stencil {
            let face = &self.faces[usize::from(!pixel.front)];
            let stored = &mut attachment.bytes(machine, pixel, within(attachment))?[0];
            let reference = exported_stencil.unwrap_or(face.reference);
            let ordering = (reference & face.compare_mask).cmp(&(*stored & face.compare_mask));
            let passes = holds(face.function, Some(ordering));
            *stored = face.update(
                usize::from(passes) * if depth_passes { 1 } else { 2 },
                *stored,
                reference,
            );
            if !passes {
                return Ok(false);
            }
        }
        if let Some((attachment, format)) =
            self.depth.as_ref().filter(|_| depth_passes && self.writes)
        {
            format.store(
                new_depth,
                attachment.bytes(machine, pixel, within(attachment))?,
            );
        }
        Ok(depth_passes)
    }
}
