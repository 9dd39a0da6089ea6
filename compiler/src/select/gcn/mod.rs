//! What the generations before RDNA need besides the common selection.
//!
//! The rest of selection asks for RDNA's instructions. [`stand_ins`] builds those that a chip
//! lacks from others, and [`operands`] fits operands to the older encodings.

mod operands;
mod stand_ins;

pub(super) use operands::Literals;

use raddle_isa::{Generation, Opcode};

use super::Selector;

impl Selector<'_> {
    #[inline]
    pub(super) fn is_gcn(&self) -> bool {
        self.generation.is_gcn()
    }

    pub(super) fn is_gfx7(&self) -> bool {
        self.generation == Generation::Gfx7
    }

    #[inline]
    pub(super) fn has(&self, opcode: Opcode) -> bool {
        self.options.chip.runs(opcode)
    }
}
