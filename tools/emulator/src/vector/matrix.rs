//! The 16 by 16 matrix multiply-adds.
//!
//! Lane N holds row N of the first factor and column N of the second. The sum is spread over the
//! wave: each register holds one row for every 16 lanes.

use raddle_isa::{Instruction, Operand, Type};

use crate::bits::{all_if, bit, field, signed_field};
use crate::float::{Mode, from_half};
use crate::program::{Binding, executor, unsupported};
use crate::registers::{Registers, vgprs_of};

#[derive(Clone, Copy)]
enum Element {
    Single,
    Half,
    Brain,
    Integer { width: u32, signed: bool },
}

impl Element {
    fn parse(name: &str, signed: bool) -> Option<Self> {
        Some(match name {
            "f32" => Self::Single,
            "f16" => Self::Half,
            "bf16" => Self::Brain,
            "i32" => Self::Integer {
                width: 32,
                signed: true,
            },
            "iu8" => Self::Integer { width: 8, signed },
            "iu4" => Self::Integer { width: 4, signed },
            _ => return None,
        })
    }

    fn width(self) -> u32 {
        match self {
            Self::Single => 32,
            Self::Half | Self::Brain => 16,
            Self::Integer { width, .. } => width,
        }
    }

    /// A double holds all of these, and their sums of 16 products, closely enough.
    fn read(self, word: u32, first: u32) -> f64 {
        match self {
            Self::Single => f32::from_bits(word).into(),
            Self::Half => from_half(word >> first).into(),
            Self::Brain => f32::from_bits(word >> first << 16).into(),
            Self::Integer {
                width,
                signed: true,
            } => signed_field(word, first, width).into(),
            Self::Integer {
                width,
                signed: false,
            } => field(word, first, width).into(),
        }
    }

    fn write(self, value: f64, clamp: bool) -> u32 {
        match self {
            Self::Single => (value as f32).to_bits(),
            Self::Half => Mode(0).to_half(value).into(),
            Self::Brain => half::bf16::from_f64(value).to_bits().into(),
            Self::Integer { .. } if clamp => value as i32 as u32,
            Self::Integer { .. } => value as i64 as u32,
        }
    }

    /// The 16 elements that each of the first 16 lanes holds.
    fn factor(self, registers: &Registers, operand: Operand) -> [[f64; 16]; 16] {
        std::array::from_fn(|lane| {
            std::array::from_fn(|index| {
                let first = index as u32 * self.width();
                self.read(
                    registers.vgprs[(vgprs_of(operand).start + first as usize / 32) % 256][lane],
                    first % 32,
                )
            })
        })
    }
}

pub fn bind(instruction: &Instruction) -> Binding {
    let (name, valu) = (instruction.opcode.name(), instruction.modifiers.valu());
    let types: Vec<_> = name.split('_').collect();
    let element = |word: usize, source| {
        Element::parse(types[word], bit(valu.neg, source)).ok_or_else(|| unsupported(name))
    };
    let (sum, rows, columns) = (element(2, 2)?, element(4, 0)?, element(4, 1)?);
    if !matches!(sum, Element::Integer { .. }) && valu.neg | valu.abs != 0 {
        return Err(unsupported("neg on a float matrix"));
    }
    let [a, b, c] = [0, 1, 2].map(|index| instruction.operand(index));
    let result = vgprs_of(instruction.definitions().first().copied());
    let first = if sum.width() == 16 && bit(valu.opsel, 2) {
        16
    } else {
        0
    };
    executor(move |context| {
        let registers = &mut context.wave.registers;
        let (rows, columns) = (rows.factor(registers, a), columns.factor(registers, b));
        let poison = all_if((registers.poison_of(a) | registers.poison_of(b)) & 0xffff != 0)
            | registers.poison_of(c);
        let lanes = registers.wave.lanes() as usize;
        for (step, index) in result.clone().enumerate() {
            let addends = match vgprs_of(c).nth(step) {
                Some(index) => registers.vgprs[index],
                None => {
                    [registers
                        .uniform(
                            c,
                            if sum.width() == 16 {
                                Type::F16
                            } else {
                                Type::F32
                            },
                        )
                        .0 as u32; 64]
                }
            };
            for lane in 0..lanes {
                let products = rows[(step * lanes + lane) / 16]
                    .iter()
                    .zip(columns[lane % 16])
                    .map(|(a, b)| a * b);
                let value = sum.write(
                    products.sum::<f64>() + sum.read(addends[lane], first),
                    valu.clamp,
                );
                let kept =
                    registers.vgprs[index][lane] & !(field(u32::MAX, 0, sum.width()) << first);
                registers.set_lane(index, lane, kept | value << first, bit(poison, lane));
            }
        }
        Ok(())
    })
}
