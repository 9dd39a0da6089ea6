//! What indexing learns about the variables that become SSA values.

use super::Id;

/// How a Function, Private or Output variable, or a parameter, is used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub variable: Id,
    /// Where a store to all of it dominates every other access, or 0. Its value does not matter
    /// before that word.
    pub born: u32,
    /// The block of that store.
    pub(super) birth_block: Id,
    /// The last write to the whole of it.
    pub(super) overwritten: u32,
    pub last_read: u32,
    pub accessed: bool,
    /// An index into it is neither a constant nor a specialisation constant.
    pub indexed: bool,
    pub(super) contents: Contents,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Contents {
    #[default]
    Unwritten,
    /// All that is ever written to it is this constant, whole.
    Constant(Id),
    Varying,
}

impl Usage {
    /// The one constant that it ever holds, if so.
    pub fn constant(&self) -> Option<Id> {
        match self.contents {
            Contents::Constant(id) => Some(id),
            _ => None,
        }
    }

    pub(super) fn holds(&mut self, constant: Option<Id>) {
        self.contents = match (self.contents, constant) {
            (Contents::Unwritten, Some(new)) => Contents::Constant(new),
            (Contents::Constant(old), Some(new)) if old == new => Contents::Constant(old),
            _ => Contents::Varying,
        };
    }
}

/// An instruction that may change variables.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub(super) at: u32,
    /// The pointer that it writes through, or the function that it calls.
    pub target: Id,
    pub is_call: bool,
    /// The last earlier write to the whole of the same variable, or 0.
    pub previous: u32,
}
