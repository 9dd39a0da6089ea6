//! Bit fields and lane masks.

/// The `width` bits of `word` that start at bit `first`.
pub fn field(word: u32, first: u32, width: u32) -> u32 {
    ((u64::from(word) >> first) & ((1 << width) - 1)) as u32
}

/// The same, sign-extended.
pub fn signed_field(word: u32, first: u32, width: u32) -> i32 {
    field(word, first, width).unbounded_shl(32 - width) as i32 >> ((32 - width) % 32)
}

pub fn bit(mask: impl Into<u64>, index: usize) -> bool {
    mask.into() >> index & 1 != 0
}

/// The indices of the set bits, lowest first.
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// All lanes or none.
pub fn all_if(condition: bool) -> u64 {
    if condition { u64::MAX } else { 0 }
}

/// Every lane of each group of four that has any.
pub fn whole_quads(mask: u64) -> u64 {
    let pairs = mask | mask >> 1;
    ((pairs | pairs >> 2) & 0x1111_1111_1111_1111) * 0xf
}
