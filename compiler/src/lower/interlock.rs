//! A fragment shader's ordered section, which lasts from its beginning to the end of the shader.
//!
//! From GFX11 a wave waits for leave to export, and its last export ends the section. Before, it
//! polls its packer until the newest wave that it overlaps has gone, and ends with a message.

use raddle_isa::Generation;

use super::arguments::{field, hardware, sgpr};
use super::{Context, Lowering};
use crate::Result;
use crate::abi::BitField;
use crate::build::Builder;
use crate::ir::hardware::Ordering;
use crate::ir::{Alu, HardwareOp, Type, Value};

/// Fields of the SGPR after the primitive mask. Wave ids count up, and wrap.
const OWN_WAVE: BitField = BitField { shift: 0, bits: 10 };
const OVERLAPPED_WAVE: BitField = BitField {
    shift: 16,
    bits: 10,
};
const PACKER: BitField = BitField { shift: 28, bits: 2 };
const GFX9_PACKER: BitField = BitField { shift: 28, bits: 1 };

fn step(b: &mut Builder, step: Ordering, arguments: &[Value]) -> Value {
    hardware(b, HardwareOp::Ordering(step), Type::VOID, arguments)
}

impl Context<'_> {
    pub(super) fn await_overlapped_waves(self, b: &mut Builder) -> Result<Value> {
        if self.is_gfx11() {
            return Ok(step(b, Ordering::AwaitExport, &[]));
        }
        let is_gfx9 = self.chip.generation() < Generation::Gfx10;
        let collision = sgpr(b, self.shader.user_sgprs.count + 1);
        let overlaps = b.with_constant(Alu::SLt, collision, 0);
        b.begin_if(overlaps);
        // GFX9 has a bit for each of two packers. Later, a number follows an enabling bit.
        let packer = field(b, collision, if is_gfx9 { GFX9_PACKER } else { PACKER });
        let packer = b.with_constant(Alu::Shl, packer, u64::from(!is_gfx9));
        let enabled = b.with_constant(Alu::IAdd, packer, 1);
        step(b, Ordering::ChoosePacker, &[enabled]);
        let age = |b: &mut Builder, wave| {
            let difference = b.isub(collision, wave);
            field(b, difference, OWN_WAVE)
        };
        let mut overlapped = field(b, collision, OVERLAPPED_WAVE);
        if is_gfx9 {
            // It names the wave before, if the ids have wrapped since.
            let (own, next) = (
                field(b, collision, OWN_WAVE),
                b.with_constant(Alu::IAdd, overlapped, 1),
            );
            let has_wrapped = b.ult(own, overlapped);
            overlapped = b.select(has_wrapped, next, overlapped);
        }
        let overlapped = age(b, overlapped);

        let label = b.begin_loop(&[], Some(false));
        let exiting = hardware(
            b,
            HardwareOp::Ordering(Ordering::ExitingWave),
            Type::B32,
            &[],
        );
        let exiting = age(b, exiting);
        let has_gone = b.ult(exiting, overlapped);
        b.begin_if(has_gone);
        b.exit(label);
        b.end();
        step(b, Ordering::Sleep, &[]);
        b.end();
        b.end();
        Ok(Value::NONE)
    }

    /// The SGPR after the primitive mask and what tells of overlapped waves.
    pub(super) fn after_collision_sgpr(self) -> u8 {
        let is_ordered = self.fragment().is_ok_and(|fragment| fragment.ordered);
        self.shader.user_sgprs.count + 1 + u8::from(is_ordered && !self.is_gfx11())
    }
}

impl Lowering<'_> {
    pub(super) fn leave_ordered_section(&self, b: &mut Builder) {
        if self.interface.fragment.interlock.is_some() {
            step(b, Ordering::Leave, &[]);
        }
    }
}
