//! Image instructions.

mod address;
pub mod cube;
mod descriptor;
mod direct;
mod filter;
mod sampled;

use raddle_isa::{Dim, Flags, Instruction, Register};

use crate::access::formatted::Channels;
use crate::bits::lanes;
use crate::fault::Trap;
use crate::program::{Binding, Context, executor, unsupported};
use crate::registers::{Registers, vgprs_of};
use crate::texel::Texel;
use crate::{FaultKind, Generation, Memory};
use address::Address;
use descriptor::Image;

/// What all image instructions have.
struct Access {
    instruction: Instruction,
    fields: raddle_isa::Image,
    address: Address,
    /// Where the result goes, or the data comes from.
    channels: Channels,
}

impl Access {
    /// Gives a lane what it has just read from `memory`.
    fn deliver(
        &self,
        registers: &mut Registers,
        memory: &mut dyn Memory,
        lane: usize,
        texel: Texel,
        image: &Image,
        poison: bool,
    ) {
        if self.fields.tfe && memory.met_hole() {
            self.channels.report_absence(registers, lane);
        } else {
            self.channels
                .write(registers, lane, texel, Some(image.format), poison);
        }
    }
}

/// Before GFX10 the size of the address is not in the instruction, so neither is its wait.
fn require_loaded(address: &Address, context: &Context) -> Result<(), FaultKind> {
    let wave = &*context.wave;
    let mut registers = address
        .used
        .iter()
        .map(|&index| Register::vgpr(index as u16, 1));
    let is_loading = |&register: &Register| {
        wave.outstanding
            .was_loading(register, wave.registers.exec())
    };
    match registers.find(is_loading) {
        Some(register) => Err(FaultKind::MissingWait {
            register: register.to_string(),
        }),
        None => Ok(()),
    }
}

pub fn bind(instruction: &Instruction, generation: Generation) -> Binding {
    let (opcode, fields) = (instruction.opcode, instruction.modifiers.image());
    if opcode.name().contains("bvh") || opcode.name().contains("pck") {
        return Err(unsupported(opcode.name()));
    }
    let data = instruction
        .definitions()
        .first()
        .map_or(instruction.operand(2), |&register| register.into());
    let channels = Channels {
        first: vgprs_of(data).start,
        mask: if opcode.has(Flags::GATHER) {
            0xf
        } else {
            fields.dmask
        },
        half: fields.d16.then_some(0),
    };
    let instruction = *instruction;
    let access = |dim| {
        let fields = raddle_isa::Image { dim, ..fields };
        let address = Address::new(&instruction, fields, generation)?;
        Ok(Access {
            instruction,
            fields,
            address,
            channels,
        })
    };
    // Before GFX10 the descriptor decides which of these it is.
    let by_descriptor = generation < Generation::Gfx10;
    let dims = if by_descriptor {
        &Dim::ALL[..]
    } else {
        &[fields.dim]
    };
    let accesses = dims
        .iter()
        .copied()
        .map(access)
        .collect::<Result<Vec<_>, FaultKind>>()?;
    let run: fn(&Access, &Image, &mut Context) -> Result<(), Trap> = match opcode {
        raddle_isa::Opcode::ImageGetResinfo => direct::query,
        _ if opcode.has(Flags::SAMPLER) => sampled::sample,
        _ if opcode.has(Flags::ATOMIC) => direct::atomic,
        _ if opcode.has(Flags::STORE) => direct::store,
        _ => direct::load,
    };
    executor(move |context| {
        let exec = context.wave.registers.exec();
        if exec == 0 {
            return Ok(());
        }
        context.memory.met_hole();
        let returns = !instruction.definitions().is_empty();
        let words = context.wave.registers.descriptor(instruction.operand(0))?;
        match Image::decode(generation, &context.peculiarities.tiling, words)? {
            Some(image) if by_descriptor => {
                let access = &accesses[image.dim(fields.dim.is_layered()) as usize];
                require_loaded(&access.address, context)?;
                run(access, &image, context)?;
            }
            Some(image) => run(&accesses[0], &image, context)?,
            None if returns => lanes(exec).for_each(|lane| {
                channels.write(&mut context.wave.registers, lane, [0; 4], None, false)
            }),
            None => {}
        }
        Ok(())
    })
}
