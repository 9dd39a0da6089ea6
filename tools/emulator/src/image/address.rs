//! Where the parts of an image instruction's address are among its registers.

use raddle_isa::{Flags, Instruction, Opcode};

use crate::bits::field;
use crate::float::from_half;
use crate::registers::{Registers, vgprs_of};
use crate::{FaultKind, Generation};

const LONGEST: usize = 16;

/// A register, or one half of it.
#[derive(Clone, Copy)]
pub struct Slot {
    register: usize,
    half: Option<u32>,
}

impl Slot {
    pub fn integer(self, registers: &Registers, lane: usize) -> u32 {
        let bits = registers.vgprs[self.register][lane];
        self.half.map_or(bits, |first| field(bits, first, 16))
    }

    pub fn float(self, registers: &Registers, lane: usize) -> f32 {
        let bits = self.integer(registers, lane);
        if self.half.is_some() {
            from_half(bits)
        } else {
            f32::from_bits(bits)
        }
    }

    pub fn poison(self, registers: &Registers) -> u64 {
        registers.vgpr_poison[self.register]
    }
}

pub struct Address {
    pub offset: Option<Slot>,
    pub bias: Option<Slot>,
    pub reference: Option<Slot>,
    /// Horizontal, then vertical; empty unless the instruction has them.
    pub gradients: [Vec<Slot>; 2],
    /// With the layer, face or sample last.
    pub coordinates: Vec<Slot>,
    pub level: Option<Slot>,
    pub min_level: Option<Slot>,
    pub used: Vec<usize>,
}

impl Address {
    pub fn new(
        instruction: &Instruction,
        fields: raddle_isa::Image,
        generation: Generation,
    ) -> Result<Self, FaultKind> {
        let opcode = instruction.opcode;
        // Before GFX10 an address takes as many registers as it needs, from the first.
        let following = match generation < Generation::Gfx10 {
            true => (vgprs_of(instruction.operand(3)).end..).take(LONGEST),
            false => (0..).take(0),
        };
        let named = instruction.operands().skip(3).flat_map(vgprs_of);
        let mut registers = named.chain(following.map(|index| index % 256));
        let mut used = Vec::new();
        // Each group starts in a register of its own; 16-bit values in it are packed in pairs.
        let mut group = |count: u8, halves: bool| -> Result<Vec<Slot>, FaultKind> {
            (0..u32::from(count))
                .map(|index| {
                    if !halves || index % 2 == 0 {
                        used.push(
                            registers
                                .next()
                                .ok_or(FaultKind::Invalid("too few address registers".into()))?,
                        );
                    }
                    Ok(Slot {
                        register: used[used.len() - 1],
                        half: halves.then_some(index % 2 * 16),
                    })
                })
                .collect()
        };
        let has = |flags| u8::from(opcode.has(flags));
        let offset = group(has(Flags::OFFSET), false)?.pop();
        let bias = group(has(Flags::BIAS), fields.a16)?.pop();
        let reference = group(has(Flags::COMPARE), false)?.pop();
        let (per_gradient, g16) = (
            has(Flags::GRADIENTS) * fields.dim.gradients(),
            opcode.has(Flags::G16) || fields.a16 && generation == Generation::Gfx9,
        );
        let gradients = [group(per_gradient, g16)?, group(per_gradient, g16)?];
        let (count, has_level) = match opcode {
            Opcode::ImageGetResinfo => (0, true),
            Opcode::ImageGetLod => (
                fields.dim.gradients() + u8::from(fields.dim == raddle_isa::Dim::Cube),
                false,
            ),
            _ => (fields.dim.coordinates(), opcode.has(Flags::LEVEL)),
        };
        let mut coordinates = group(
            count + u8::from(has_level) + has(Flags::MIN_LEVEL),
            fields.a16,
        )?;
        let min_level = coordinates.pop_if(|_| opcode.has(Flags::MIN_LEVEL));
        let level = coordinates.pop_if(|_| has_level);
        Ok(Self {
            offset,
            bias,
            reference,
            gradients,
            coordinates,
            level,
            min_level,
            used,
        })
    }

    /// The lanes in which any part is poison.
    pub fn poison(&self, registers: &Registers) -> u64 {
        self.used
            .iter()
            .fold(0, |poison, &index| poison | registers.vgpr_poison[index])
    }
}
