//! Global memory, and the local kinds that remember poison.

use raddle_isa::{Flags, Instruction, Operand, Type};

use super::transfer::{Place, Space, Transfer};
use crate::bits::all_if;
use crate::fault::require_defined;
use crate::memory::Tracked;
use crate::program::{Binding, executor, unsupported};
use crate::registers::{Lanes, vgprs_of};
use crate::{FaultKind, Memory};

struct Global<'a> {
    memory: &'a mut dyn Memory,
    addresses: Lanes<u64>,
}

impl Space for Global<'_> {
    #[inline]
    fn place(&mut self, lane: usize, offset: u32, length: usize) -> Result<Place<'_>, FaultKind> {
        self.memory
            .bytes(self.addresses[lane].wrapping_add(offset.into()), length)
            .map(Place::Memory)
    }

    fn takes_poison(&self) -> bool {
        false
    }
}

/// Flat addresses are taken to be global: no driver here maps LDS or scratch into them.
pub fn bind_global(instruction: &Instruction) -> Binding {
    if instruction.opcode.has(Flags::NO_ADDRESS) {
        return Err(unsupported(instruction.opcode.name()));
    }
    let transfer = Transfer::new(instruction, [instruction.operand(2), Operand::Off])?;
    let (vector, scalar, offset) = (
        instruction.operand(0),
        instruction.operand(1),
        instruction.modifiers.memory().offset,
    );
    executor(move |context| {
        let registers = &mut context.wave.registers;
        let (base, unknown) = registers.uniform(scalar, Type::B64);
        require_defined(
            (registers.poison_of(vector) | all_if(unknown != 0)) & registers.exec(),
            "an address",
        )?;
        let mut addresses = [base.wrapping_add_signed(offset.into()); 64];
        for (index, shift) in vgprs_of(vector).zip([0, 32]) {
            for (address, word) in addresses.iter_mut().zip(registers.vgprs[index]) {
                *address = address.wrapping_add(u64::from(word) << shift);
            }
        }
        transfer.run(
            registers,
            &mut Global {
                memory: context.memory,
                addresses,
            },
            0,
        )
    })
}

/// LDS, which all lanes share, or scratch, of which each has its own.
pub struct Local<'a> {
    pub name: &'static str,
    pub storage: &'a mut Tracked,
    /// What a lane can reach.
    pub bytes: u32,
    pub lane_stride: usize,
    pub addresses: Lanes,
}

impl Space for Local<'_> {
    #[inline]
    fn place(&mut self, lane: usize, offset: u32, length: usize) -> Result<Place<'_>, FaultKind> {
        let offset = self.addresses[lane].wrapping_add(offset);
        if offset as usize + length > self.bytes as usize {
            return Ok(Place::Beyond(FaultKind::BeyondAllocation {
                space: self.name,
                offset,
                declared: self.bytes,
            }));
        }
        let start = lane * self.lane_stride + offset as usize;
        Ok(Place::Tracked(
            &mut self.storage.bytes[start..][..length],
            &mut self.storage.poison[start..][..length],
        ))
    }

    fn takes_poison(&self) -> bool {
        true
    }
}
