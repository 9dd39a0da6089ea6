//! LDS instructions, and the lane permutations that use its crossbar.

use raddle_isa::{Flags, Instruction, Opcode, Operand, Register};

use super::atomic::Atomic;
use super::flat::Local;
use super::transfer::{Place, Space, Transfer};
use crate::bits::{all_if, bit, field, lanes};
use crate::memory::Tracked;
use crate::program::{Binding, Context, executor, unsupported};
use crate::registers::{Lanes, vgprs_of};
use crate::vector::{self, source::Shuffle};
use crate::{FaultKind, Generation};

fn space(storage: &mut Tracked, limit: u32, addresses: Lanes) -> Local<'_> {
    Local {
        name: "LDS",
        bytes: limit.min(storage.bytes.len() as u32),
        storage,
        lane_stride: 0,
        addresses,
    }
}

/// Before GFX9, M0 says how much of its LDS an instruction may reach.
fn limit(context: &Context) -> Result<u32, FaultKind> {
    if context.generation >= Generation::Gfx9 {
        return Ok(u32::MAX);
    }
    let m0 = context
        .wave
        .registers
        .defined(Register::M0.into(), "the LDS limit")?;
    Ok(field(m0 as u32, 0, 17))
}

pub fn bind(instruction: &Instruction) -> Binding {
    let (opcode, fields) = (instruction.opcode, instruction.modifiers.ds());
    let [address, first, second] = [0, 1, 2].map(|index| instruction.operand(index));
    let result = instruction
        .definitions()
        .first()
        .map_or(0, |register| register.number().into());
    let offset = u32::from(fields.offset0);
    match opcode {
        _ if fields.gds => return super::gds::bind(instruction),
        Opcode::DsSwizzleB32 => return bind_swizzle(offset, vgprs_of(address).start, result),
        Opcode::DsBpermuteB32 | Opcode::DsBpermuteFiB32 | Opcode::DsPermuteB32 => {
            return bind_permute(opcode, offset, address, first, result);
        }
        Opcode::DsAppend | Opcode::DsConsume => return bind_counter(opcode, offset, result),
        _ => {}
    }
    let by_lane = opcode.name().contains("addtid");
    let transfer = Transfer::new(
        instruction,
        if by_lane {
            [address, Operand::Off]
        } else {
            [first, second]
        },
    )?;
    let mut parts = vec![(transfer, offset)];
    if opcode.has(Flags::TWO_OFFSETS) {
        let unit = transfer.bytes as u32
            * if opcode.name().contains("stride64") {
                64
            } else {
                1
            };
        parts = [(first, offset), (second, fields.offset1.into())]
            .into_iter()
            .enumerate()
            .map(|(index, (data, offset))| {
                let mut part = transfer;
                part.data = [data, Operand::Off];
                part.result = transfer
                    .result
                    .map(|first| first + index * transfer.bytes / 4);
                (part, offset * unit)
            })
            .collect();
    }
    executor(move |context| {
        let limit = limit(context)?;
        let registers = &mut context.wave.registers;
        let (addresses, unknown) = if by_lane {
            let base = registers.defined(Register::M0.into(), "an address")? as u32 & 0xffff;
            (std::array::from_fn(|lane| base + 4 * lane as u32), 0)
        } else {
            (
                registers.vgprs[vgprs_of(address).start],
                registers.poison_of(address),
            )
        };
        parts.iter().try_for_each(|(transfer, offset)| {
            let addresses = addresses.map(|address| address.wrapping_add(*offset));
            transfer.run(
                registers,
                &mut space(context.lds, limit, addresses),
                unknown,
            )
        })
    })
}

fn bind_swizzle(pattern: u32, from: usize, to: usize) -> Binding {
    let [keep, set, flip] = [0, 5, 10].map(|first| field(pattern, first, 5));
    let within: &dyn Fn(u32) -> u32 = match pattern {
        0..0x8000 => &|lane| (lane & keep | set) ^ flip,
        0x8000..0xc000 => &|lane| lane & !3 | field(pattern, lane % 4 * 2, 2),
        0xc000..0xe000 => &|lane| {
            lane & keep
                | lane.wrapping_add(if bit(pattern, 10) {
                    set.wrapping_neg()
                } else {
                    set
                }) & !keep
        },
        _ => return Err(unsupported("the FFT swizzle")),
    };
    let shuffle = Shuffle::new(
        |lane| Some(lane & 32 | (within(lane % 32) % 32)),
        true,
        false,
    );
    executor(move |context| {
        vector::shuffle(context, &shuffle, from, to);
        Ok(())
    })
}

/// On GFX10 and GFX11, these permute within each half of a wave64.
fn bind_permute(
    opcode: Opcode,
    offset: u32,
    address: Operand,
    data: Operand,
    to: usize,
) -> Binding {
    executor(move |context| {
        let registers = &context.wave.registers;
        let (exec, addresses, unknown) = (
            registers.exec(),
            registers.vgprs[vgprs_of(address).start],
            registers.poison_of(address),
        );
        let reach = if !(Generation::Gfx10..Generation::Gfx12).contains(&context.generation) {
            registers.wave.lanes()
        } else {
            32
        };
        let named = |lane: u32| {
            lane & !(reach - 1) | (addresses[lane as usize].wrapping_add(offset) / 4 % reach)
        };
        let source = |lane| match opcode {
            Opcode::DsBpermuteB32 | Opcode::DsBpermuteFiB32 => Some(named(lane)),
            _ => lanes(exec)
                .map(|sender| sender as u32)
                .filter(|&sender| named(sender) == lane)
                .last(),
        };
        vector::shuffle(
            context,
            &Shuffle::new(source, true, opcode == Opcode::DsBpermuteFiB32),
            vgprs_of(data).start,
            to,
        );
        context.wave.registers.vgpr_poison[to] |= unknown & exec;
        Ok(())
    })
}

/// `ds_append` and `ds_consume` add or subtract the number of active lanes.
fn bind_counter(opcode: Opcode, offset: u32, to: usize) -> Binding {
    let operation = if opcode == Opcode::DsAppend {
        "add"
    } else {
        "sub"
    };
    let atomic = Atomic::find(operation, 'u', 4).ok_or_else(|| unsupported(opcode.name()))?;
    executor(move |context| {
        let registers = &mut context.wave.registers;
        let exec = registers.exec();
        match space(context.lds, u32::MAX, [offset; 64]).place(0, 0, 4)? {
            Place::Beyond(fault) => return Err(fault.into()),
            Place::Tracked(bytes, poison) => {
                let [old, _] = atomic.apply(bytes, [exec.count_ones(), 0, 0, 0]);
                registers.set_vgpr(to, exec, &[old; 64], all_if(poison.contains(&true)));
            }
            Place::Memory(_) | Place::OutOfRange => {}
        }
        Ok(())
    })
}
