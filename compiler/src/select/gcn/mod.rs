//! What the generations before RDNA need besides the common selection.
//!
//! The rest of selection asks for RDNA's instructions. [`stand_ins`] builds those that a chip
//! lacks from others, and [`operands`] fits operands to the older encodings.

mod operands;
mod scalar_loads;
mod stand_ins;

use raddle_isa::{Generation, Opcode};

use rustc_hash::FxHashMap;

use super::Selector;
use super::values::Stamp;
use crate::mir::Operand;

/// SGPRs that are worth keeping for later instructions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lasting {
    /// A literal's words, and how many of them count.
    Literal([u32; 2], u8),
    /// A descriptor that a scalar load can safely use in place of this one.
    Mapped(Operand),
}

pub type Kept = FxHashMap<Lasting, (Operand, Stamp)>;

impl Selector<'_> {
    #[inline]
    pub(super) fn is_gcn(&self) -> bool {
        self.generation.is_gcn()
    }

    pub(super) fn is_gfx7(&self) -> bool {
        self.generation == Generation::Gfx7
    }

    /// The result of `make`, or of the same at most `lifetime` instructions ago.
    fn lasting(
        &mut self,
        what: Lasting,
        lifetime: u32,
        make: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        if let Some(&(kept, stamp)) = self.kept.get(&what)
            && self.position() - stamp.position <= lifetime
            && self.flow.dominates(stamp)
        {
            return kept;
        }
        let made = make(self);
        self.kept.insert(what, (made, self.stamp()));
        made
    }

    #[inline]
    pub(super) fn has(&self, opcode: Opcode) -> bool {
        self.options.chip.runs(opcode)
    }
}
