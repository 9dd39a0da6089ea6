//! Modules declare capabilities that they never use, and drivers let them. So a capability is
//! refused here only if it changes what other instructions mean. For the rest, what is refused is
//! the first type or instruction that the entry point reaches.

use spirv::Capability::{self, DescriptorHeapEXT, Kernel};

use super::error::{Result, unsupported};

pub fn check(declared: &[u32]) -> Result<()> {
    for &number in declared {
        match Capability::from_u32(number) {
            Some(capability @ (Kernel | DescriptorHeapEXT)) => {
                return unsupported!("the {capability:?} capability");
            }
            Some(_) => {}
            None => return unsupported!("SPIR-V capability {number}"),
        }
    }
    Ok(())
}
