//! The GPU's address space, as waves see it.

use crate::FaultKind;

/// GPU virtual memory.
pub trait Memory {
    /// The bytes from `address` to the end of the mapping that holds it, or `None` if it is
    /// unmapped. Addresses have 48 bits: the sign extension is already removed.
    fn mapping(&mut self, address: u64) -> Option<&mut [u8]>;

    /// Whether a hole in a sparse resource was accessed since the last call.
    fn met_hole(&mut self) -> bool {
        false
    }
}

pub(crate) const ADDRESS_MASK: u64 = (1 << 48) - 1;

impl dyn Memory + '_ {
    /// Exactly `length` bytes, all in one mapping.
    pub fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], FaultKind> {
        self.rest(address)?
            .get_mut(..length)
            .ok_or(FaultKind::Unmapped { address })
    }

    pub(crate) fn words<const N: usize>(&mut self, address: u64) -> Result<[u32; N], FaultKind> {
        let (words, _) = self.bytes(address, 4 * N)?.as_chunks();
        Ok(std::array::from_fn(|index| {
            u32::from_le_bytes(words[index])
        }))
    }

    pub(crate) fn rest(&mut self, address: u64) -> Result<&mut [u8], FaultKind> {
        self.mapping(address & ADDRESS_MASK)
            .ok_or(FaultKind::Unmapped { address })
    }
}

/// One mapping held in a vector, for running shaders without a driver.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FlatMemory {
    pub base: u64,
    pub bytes: Vec<u8>,
}

impl Memory for FlatMemory {
    fn mapping(&mut self, address: u64) -> Option<&mut [u8]> {
        let offset = usize::try_from(address.checked_sub(self.base)?).ok()?;
        self.bytes.get_mut(offset..)
    }
}

/// LDS or scratch: memory that remembers which of its bytes are poison.
#[derive(Default)]
pub(crate) struct Tracked {
    pub bytes: Vec<u8>,
    pub poison: Vec<bool>,
}

impl Tracked {
    pub fn reset(&mut self, length: usize, poisoned: bool) {
        self.bytes.clear();
        self.bytes.resize(length, 0);
        self.poison.clear();
        self.poison.resize(length, poisoned);
    }
}
