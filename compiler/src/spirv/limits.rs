//! The largest input that is translated. Past any of these comes a quick refusal.

use crate::{ErrorKind, Result};

/// A bound on one dimension of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// What is counted, as a plural.
    pub what: &'static str,
    pub most: usize,
}

impl Limit {
    const fn new(what: &'static str, most: usize) -> Self {
        Self { what, most }
    }

    #[inline]
    pub(super) fn check(self, count: usize) -> Result<()> {
        if count > self.most {
            let Limit { what, most } = self;
            return Err(ErrorKind::OverLimit { what, most }.into());
        }
        Ok(())
    }
}

pub const MODULE_BYTES: Limit = Limit::new("bytes in a module", 64 << 20);
/// SPIR-V's own universal limit.
pub const IDS: Limit = Limit::new("ids in a module", 4_194_303);
pub const ANNOTATIONS: Limit = Limit::new("decorations and names on one id", 65_536);
pub const DEFINITION_DEPTH: Limit = Limit::new("levels of nested types and constants", 128);
pub const NESTING: Limit = Limit::new("levels of nested control flow and calls", 1024);
pub const SCALARS: Limit = Limit::new("scalars in one value or local variable", 1 << 20);
pub const ARRAYS: Limit = Limit::new("local arrays indexed at run time, after inlining", 65_535);
pub const WORK: Limit = Limit::new("instructions and scalars after inlining", 8_000_000);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_gives_every_limit() {
        let page = include_str!("../../../docs/spirv-support.md").replace(',', "");
        let all = [
            MODULE_BYTES,
            IDS,
            ANNOTATIONS,
            DEFINITION_DEPTH,
            NESTING,
            SCALARS,
            ARRAYS,
            WORK,
        ];
        for Limit { what, most } in all {
            let row = format!("| {most} | {} |", what.replace(',', ""));
            assert!(page.contains(&row), "{row}");
        }
    }
}
