//! Image instructions.

mod address;
pub mod cube;
mod descriptor;
mod direct;
mod filter;
mod sampled;

use raddle_isa::{Flags, Instruction};

use crate::Memory;
use crate::access::formatted::Channels;
use crate::bits::lanes;
use crate::fault::Trap;
use crate::program::{Binding, Context, executor, unsupported};
use crate::registers::{Registers, vgprs_of};
use crate::texel::Texel;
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

pub fn bind(instruction: &Instruction) -> Binding {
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
    let access = Access {
        instruction: *instruction,
        fields,
        address: Address::new(instruction)?,
        channels,
    };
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
        let returns = !access.instruction.definitions().is_empty();
        match Image::decode(
            context.generation,
            context
                .wave
                .registers
                .descriptor(access.instruction.operand(0))?,
        )? {
            Some(image) => run(&access, &image, context)?,
            None if returns => lanes(exec).for_each(|lane| {
                channels.write(&mut context.wave.registers, lane, [0; 4], None, false)
            }),
            None => {}
        }
        Ok(())
    })
}
