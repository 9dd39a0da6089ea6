//! A fragment shader's ordered section, which lasts from its beginning to the end of the shader.
//!
//! From GFX11 a wave waits for leave to export, and its last export ends the section. Before, it
//! polls its packer until the newest wave that it overlaps has gone, and ends with a message.

use raddle_isa::Generation;

use super::arguments::{field, hardware, sgpr};
use super::{Context, Lowering};
use crate::abi::BitField;
use crate::build::Builder;
use crate::ir::hardware::Ordering;
use crate::ir::{Alu, HardwareOp, Type, Value};
use crate::{Error, Result};

/// Fields of the SGPR after the primitive mask. Wave ids count up, and wrap.
const OWN_WAVE: BitField = BitField { shift: 0, bits: 10 };
const OVERLAPPED_WAVE: BitField = BitField {
    shift: 16,
    bits: 10,
};
const PACKER: BitField = BitField { shift: 28, bits: 2 };

fn step(b: &mut Builder, step: Ordering, arguments: &[Value]) -> Value {
    hardware(b, HardwareOp::Ordering(step), Type::VOID, arguments)
}

impl Context<'_> {
    pub(super) fn await_overlapped_waves(self, b: &mut Builder) -> Result<Value> {
        if self.is_gfx11() {
            return Ok(step(b, Ordering::AwaitExport, &[]));
        }
        if self.chip.generation() < Generation::Gfx10 {
            return Err(Error::unsupported(
                "before GFX10, fragment shader interlock",
            ));
        }
        let collision = sgpr(b, self.shader.user_sgprs.count + 1);
        let overlaps = b.with_constant(Alu::SLt, collision, 0);
        b.begin_if(overlaps);
        let packer = field(b, collision, PACKER);
        let packer = b.with_constant(Alu::Shl, packer, 1);
        let enabled = b.with_constant(Alu::Or, packer, 1);
        step(b, Ordering::ChoosePacker, &[enabled]);
        let age = |b: &mut Builder, wave| {
            let difference = b.isub(collision, wave);
            field(b, difference, OWN_WAVE)
        };
        let overlapped = field(b, collision, OVERLAPPED_WAVE);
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
