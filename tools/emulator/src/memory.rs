//! The GPU's address space, as waves see it.

use crate::FaultKind;

/// GPU virtual memory.
pub trait Memory {
    /// The bytes from `address` to the end of the mapping that holds it, or `None` if it is
    /// unmapped. Addresses have 48 bits: the sign extension is already removed.
    fn mapping(&mut self, address: u64) -> Option<&mut [u8]>;
}

const ADDRESS_MASK: u64 = (1 << 48) - 1;

impl dyn Memory + '_ {
    /// Exactly `length` bytes, all in one mapping.
    pub fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], FaultKind> {
        self.rest(address)?
            .get_mut(..length)
            .ok_or(FaultKind::Unmapped { address })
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
