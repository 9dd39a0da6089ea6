//! Modules declare capabilities that they never use, and drivers let them. So a capability is
//! refused here only if it changes what other instructions mean. For the rest, what is refused is
//! the first type or instruction that the entry point reaches.

use spirv::Capability::{self, DescriptorHeapEXT, Kernel};

use super::error::{Result, unsupported};

/// Those of `SPV_VALVE_mixed_float_dot_product`, which the `spirv` crate lacks.
const MIXED_DOTS: std::ops::RangeInclusive<u32> = 6912..=6915;

pub fn check(declared: &[u32]) -> Result<()> {
    for &number in declared {
        match Capability::from_u32(number) {
            Some(capability @ (Kernel | DescriptorHeapEXT)) => {
                return unsupported!("the {capability:?} capability");
            }
            Some(_) => {}
            None if MIXED_DOTS.contains(&number) => {}
            None => return unsupported!("SPIR-V capability {number}"),
        }
    }
    Ok(())
}
