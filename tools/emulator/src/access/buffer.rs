//! Buffer instructions: typed, untyped, swizzled and range-checked.

use raddle_isa::{Flags, Instruction, Operand, Type};

use super::formatted::Channels;
use super::scratch;
use super::transfer::{Place, Space, Transfer};
use crate::bits::{all_if, bit, field, lanes};
use crate::fault::{Trap, require_defined};
use crate::program::{Binding, executor, unsupported};
use crate::registers::{Lanes, Registers, vgprs_of};
use crate::texel::{Format, Swizzle};
use crate::{FaultKind, Generation, Memory};

pub struct Descriptor {
    pub base: u64,
    pub stride: u32,
    pub records: u32,
    /// The size of an element, and how many indices share a run of them.
    pub swizzle: Option<(u32, u32)>,
    format: u32,
    selects: Swizzle,
    add_lane: bool,
    /// `OOB_SELECT`, from GFX10.
    out_of_bounds: u32,
}

/// What is compared with a buffer's number of records.
#[derive(Clone, Copy)]
enum RangeCheck {
    Nothing,
    NotEmpty,
    Index,
    /// The offset must be within the stride too.
    Record,
    /// The end of the access, counted from here.
    Bytes(u32),
    /// The same, from the start of the buffer and not of the record.
    Address(u32),
}

impl Descriptor {
    pub fn decode(generation: Generation, words: [u32; 4]) -> Self {
        use Generation::*;
        let stride_scale = match generation {
            Gfx12 => [1, 4, 8, 32][field(words[3], 18, 2) as usize],
            _ => 1,
        };
        let element = match field(words[1], 30, 2) {
            3 if generation >= Gfx11 => Some(16),
            1 if generation >= Gfx11 => Some(4),
            2.. if generation <= Gfx8 => Some(2 << field(words[3], 19, 2)),
            2.. => Some(4),
            _ => None,
        };
        let add_lane = field(words[3], 23, 1) != 0;
        let mut stride = field(words[1], 16, 14) * stride_scale;
        let format = match (generation, field(words[3], 15, 4)) {
            // With the lane added, the data format is the top of the stride.
            (Gfx8 | Gfx9, data) if add_lane => {
                stride |= data << 14;
                0
            }
            (Gfx7 | Gfx8 | Gfx9, 0) => 0,
            (Gfx7 | Gfx8 | Gfx9, data) => data | field(words[3], 12, 3) << 4,
            (Gfx10 | Gfx10_3, _) => field(words[3], 12, 7),
            _ => field(words[3], 12, 6),
        };
        Self {
            base: u64::from(field(words[1], 0, 16)) << 32 | u64::from(words[0]),
            stride,
            records: words[2],
            swizzle: element.map(|element| (element, 8 << field(words[3], 21, 2))),
            format,
            selects: Swizzle::from_descriptor(words[3]),
            add_lane,
            out_of_bounds: field(words[3], 28, 2),
        }
    }

    /// Whether each lane has bytes of its own, with no index.
    pub fn is_private(&self) -> bool {
        self.add_lane && self.stride == 0
    }

    fn range_check(
        &self,
        generation: Generation,
        fields: raddle_isa::Memory,
        scalar_offset: u32,
    ) -> RangeCheck {
        use Generation::*;
        let (strided, swizzled) = (self.stride != 0, self.swizzle.is_some());
        match generation {
            Gfx7 | Gfx8 | Gfx9 if self.add_lane || fields.addr64 => RangeCheck::Nothing,
            Gfx7 if strided => RangeCheck::Index,
            // The scalar offset escapes the check.
            Gfx7 => RangeCheck::Bytes(0),
            Gfx8 if strided && swizzled => RangeCheck::Index,
            Gfx8 => RangeCheck::Address(scalar_offset),
            Gfx9 if fields.idxen && strided => RangeCheck::Index,
            Gfx9 if fields.idxen => RangeCheck::Nothing,
            Gfx9 => RangeCheck::Bytes(scalar_offset),
            _ => match self.out_of_bounds {
                0 => RangeCheck::Record,
                1 => RangeCheck::Index,
                2 => RangeCheck::NotEmpty,
                _ if strided && swizzled => RangeCheck::Record,
                _ => RangeCheck::Bytes(scalar_offset),
            },
        }
    }
}

/// A buffer, and where in it each lane of an instruction points.
struct Buffer<'a> {
    descriptor: Descriptor,
    memory: &'a mut dyn Memory,
    bound: bool,
    range_check: RangeCheck,
    scalar_offset: u32,
    indices: Lanes,
    offsets: Lanes,
    /// The upper halves of GFX7's 64-bit offsets.
    upper_offsets: Lanes,
    unknown: u64,
    /// See [`crate::Shader::stores_padding`].
    padded: bool,
}

impl<'a> Buffer<'a> {
    fn new(
        instruction: &Instruction,
        generation: Generation,
        registers: &Registers,
        memory: &'a mut dyn Memory,
    ) -> Result<Self, FaultKind> {
        let fields = instruction.modifiers.memory();
        let mut descriptor =
            Descriptor::decode(generation, registers.descriptor(instruction.operand(0))?);
        // ACO reads constant data through a sign-extended address, which sets the swizzle bits.
        // So they cannot count where there is no index.
        descriptor.swizzle = descriptor
            .swizzle
            .filter(|_| fields.idxen || descriptor.add_lane);
        let mut address = vgprs_of(instruction.operand(1)).map(|index| registers.vgprs[index]);
        let mut next = |present: bool| present.then(|| address.next()).flatten().unwrap_or([0; 64]);
        let (mut indices, offsets) = (next(fields.idxen), next(fields.offen || fields.addr64));
        let upper_offsets = next(fields.addr64);
        if descriptor.add_lane {
            indices
                .iter_mut()
                .zip(0..)
                .for_each(|(index, lane)| *index = index.wrapping_add(lane));
        }
        let (scalar_offset, scalar_poison) = registers.uniform(instruction.operand(2), Type::B32);
        Ok(Self {
            bound: descriptor.format != 0 || descriptor.add_lane,
            range_check: descriptor.range_check(generation, fields, scalar_offset as u32),
            descriptor,
            memory,
            upper_offsets,
            scalar_offset: scalar_offset as u32,
            indices,
            offsets: offsets.map(|offset| offset.wrapping_add_signed(fields.offset)),
            padded: false,
            unknown: registers.poison_of(instruction.operand(1)) | all_if(scalar_poison != 0),
        })
    }

    fn in_range(&self, index: u32, end: u64) -> bool {
        let [index, stride, records] =
            [index, self.descriptor.stride, self.descriptor.records].map(u64::from);
        match self.range_check {
            RangeCheck::Nothing => true,
            RangeCheck::NotEmpty => records != 0,
            RangeCheck::Index => index < records,
            RangeCheck::Record => index < records && end <= stride,
            RangeCheck::Bytes(start) => u64::from(start) + end <= records,
            RangeCheck::Address(start) => u64::from(start) + index * stride + end <= records,
        }
    }
}

impl Space for Buffer<'_> {
    #[inline]
    fn place(&mut self, lane: usize, offset: u32, length: usize) -> Result<Place<'_>, FaultKind> {
        let (index, offset) = (
            self.indices[lane],
            u64::from(self.offsets[lane]) + u64::from(offset),
        );
        if !self.bound || !self.in_range(index, offset + length as u64) {
            return Ok(Place::OutOfRange);
        }
        let (index, stride) = (u64::from(index), u64::from(self.descriptor.stride));
        let within = match self
            .descriptor
            .swizzle
            .map(|(element, run)| (u64::from(element), u64::from(run)))
        {
            None => index * stride + offset,
            Some((element, _)) if length > 4 && offset % element + length as u64 > element => {
                return Ok(Place::OutOfRange);
            }
            Some((element, run)) => {
                (index / run * stride + offset / element * element) * run
                    + index % run * element
                    + offset % element
            }
        };
        let address = self.descriptor.base + u64::from(self.scalar_offset) + within;
        let address = address.wrapping_add(u64::from(self.upper_offsets[lane]) << 32);
        self.memory.bytes(address, length).map(Place::Memory)
    }

    /// Only the driver's rings are swizzled. They are written in whole vectors, used or not.
    fn takes_poison(&self) -> bool {
        self.descriptor.swizzle.is_some() || self.padded
    }
}

pub fn bind(instruction: &Instruction) -> Binding {
    let instruction = *instruction;
    if instruction.opcode.name().contains("format") {
        return bind_typed(instruction);
    }
    if instruction.modifiers.memory().tfe {
        return Err(unsupported("tfe on an untyped buffer"));
    }
    let transfer = Transfer::new(&instruction, [instruction.operand(3), Operand::Off])?;
    executor(move |context| {
        let registers = &mut context.wave.registers;
        if registers.exec() == 0 {
            return Ok(());
        }
        let mut buffer = Buffer::new(&instruction, context.generation, registers, context.memory)?;
        if context.generation < Generation::Gfx10
            && scratch::is_ring(&buffer.descriptor, &context.wave.shader)
        {
            return scratch::through_buffer(
                context.wave,
                &instruction,
                &transfer,
                &buffer.descriptor,
            );
        }
        buffer.padded = context.wave.shader.stores_padding;
        let unknown = buffer.unknown;
        transfer.run(&mut context.wave.registers, &mut buffer, unknown)
    })
}

fn bind_typed(instruction: Instruction) -> Binding {
    let (opcode, fields) = (instruction.opcode, instruction.modifiers.memory());
    let count = opcode.name().rsplit('_').next().map_or(0, str::len);
    let data = instruction
        .definitions()
        .first()
        .map_or(instruction.operand(3), |&register| register.into());
    let channels = Channels {
        first: vgprs_of(data).start,
        mask: (1 << count) - 1,
        half: opcode
            .name()
            .contains("d16")
            .then(|| opcode.name().contains("_hi").into()),
    };
    executor(move |context| {
        let registers = &mut context.wave.registers;
        if registers.exec() == 0 {
            return Ok(());
        }
        let mut buffer = Buffer::new(&instruction, context.generation, registers, context.memory)?;
        let (id, selects) = match opcode.format() {
            raddle_isa::Format::Mtbuf => (fields.format.into(), None),
            _ => (buffer.descriptor.format, Some(buffer.descriptor.selects)),
        };
        let format = Format::from_descriptor(context.generation, id);
        if format.is_none() && id != 0 {
            return Err(unsupported(format!("buffer format {id}")).into());
        }
        if opcode.has(Flags::STORE) {
            return format.map_or(Ok(()), |format| {
                store(
                    &mut buffer,
                    registers,
                    channels,
                    format,
                    selects,
                    context.generation,
                )
            });
        }
        let unsigned_alpha = context.peculiarities.unsigned_alpha;
        for lane in lanes(registers.exec()) {
            let unknown = bit(buffer.unknown, lane);
            buffer.memory.met_hole();
            let texel = match format.filter(|_| !unknown) {
                Some(format) => load(&mut buffer, lane, format, selects, unsigned_alpha)
                    .map_err(|kind| kind.in_lane(lane))?,
                None => [0; 4],
            };
            if fields.tfe && buffer.memory.met_hole() {
                channels.report_absence(registers, lane);
            } else {
                channels.write(registers, lane, texel, format, unknown);
            }
        }
        Ok(())
    })
}

fn load(
    buffer: &mut Buffer,
    lane: usize,
    format: Format,
    selects: Option<Swizzle>,
    unsigned_alpha: bool,
) -> Result<[u32; 4], FaultKind> {
    let stored = match buffer.place(lane, 0, format.bytes())? {
        Place::Memory(bytes) if unsigned_alpha => format.decode_with_unsigned_alpha(bytes),
        Place::Memory(bytes) => format.decode(bytes),
        _ => [0; 4],
    };
    Ok(match selects {
        Some(selects) => selects.load(stored, format.one()),
        None => std::array::from_fn(|channel| {
            if channel < format.channels() {
                stored[channel]
            } else {
                0
            }
        }),
    })
}

fn store(
    buffer: &mut Buffer,
    registers: &Registers,
    channels: Channels,
    format: Format,
    selects: Option<Swizzle>,
    generation: Generation,
) -> Result<(), Trap> {
    let selects = selects.unwrap_or(Swizzle::IDENTITY);
    require_defined(buffer.unknown & registers.exec(), "an address")?;
    for lane in lanes(registers.exec()) {
        let texel = channels.stored(registers, lane, format, selects, generation)?;
        if let Place::Memory(bytes) = buffer
            .place(lane, 0, format.bytes())
            .map_err(|kind| kind.in_lane(lane))?
        {
            format.encode(texel, bytes);
        }
    }
    Ok(())
}
