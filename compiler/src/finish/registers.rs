//! A set of physical registers.

use raddle_isa::Register;

/// One bit per register, with room to read a word at any of them.
#[derive(Clone)]
pub struct RegisterSet([u8; Register::SPACE / 8 + 8]);

impl Default for RegisterSet {
    fn default() -> Self {
        RegisterSet([0; Register::SPACE / 8 + 8])
    }
}

impl RegisterSet {
    #[inline]
    pub fn insert(&mut self, register: Register) {
        let (byte, bits) = locate(register);
        let word = self.word(byte) | bits;
        self.0[byte..byte + 8].copy_from_slice(&word.to_le_bytes());
    }

    #[inline]
    pub fn overlaps(&self, register: Register) -> bool {
        let (byte, bits) = locate(register);
        self.word(byte) & bits != 0
    }

    #[inline]
    fn word(&self, byte: usize) -> u64 {
        self.0[byte..]
            .first_chunk()
            .copied()
            .map_or(0, u64::from_le_bytes)
    }
}

#[inline]
fn locate(register: Register) -> (usize, u64) {
    let index = usize::from(register.index());
    (
        index / 8,
        ((1 << register.dwords().min(32)) - 1) << (index % 8),
    )
}
