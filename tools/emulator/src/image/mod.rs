//! Image instructions.

mod address;
pub mod cube;
mod descriptor;
mod direct;
mod filter;
mod sampled;

use raddle_isa::{Flags, Instruction};

use crate::access::formatted::Channels;
use crate::bits::lanes;
use crate::fault::Trap;
use crate::program::{Binding, Context, executor, unsupported};
use crate::registers::vgprs_of;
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
        // Every texel is resident.
        if returns && (fields.tfe || fields.lwe) {
            context.wave.registers.set_vgpr(
                channels.first + channels.registers(),
                exec,
                &[0; 64],
                0,
            );
        }
        Ok(())
    })
}
