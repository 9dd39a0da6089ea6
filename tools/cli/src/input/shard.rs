//! Splitting work between machines.

use std::str::FromStr;

use raddle_capture::Id;

#[derive(Clone, Copy)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// Goes by the id alone, so a pipeline keeps its shard when the corpus grows.
    pub fn has(self, id: Id) -> bool {
        scatter(id, 0) % self.count == self.index
    }
}

/// Spreads ids evenly, even those that were numbered in order.
pub fn scatter(id: Id, seed: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&id.0.to_le_bytes(), seed)
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = || {
            let (part, count) = text.split_once('/')?;
            let index = part.trim().parse::<u64>().ok()?.checked_sub(1)?;
            let count = count.trim().parse().ok()?;
            (index < count).then_some(Self { index, count })
        };
        shard().ok_or("expected K/N with K from 1 to N, like 1/4")
    }
}
