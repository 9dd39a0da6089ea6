//! The values that can be made again, and so need no memory: constants and scalar loads.

use raddle_isa::Generation;
use raddle_isa::Opcode::{self, *};

use crate::allocate::values::tracked;
use crate::mir::{Instruction, Op, Operand, Program};

/// The scalar loads of 1, 2, 4, 8 and 16 dwords.
const LOADS: [[Opcode; 5]; 2] = [
    [SLoadB32, SLoadB64, SLoadB128, SLoadB256, SLoadB512],
    [
        SBufferLoadB32,
        SBufferLoadB64,
        SBufferLoadB128,
        SBufferLoadB256,
        SBufferLoadB512,
    ],
];
const LONGEST_LOAD_BYTES: i32 = 64;
/// A descriptor, then what it describes.
const LONGEST_CHAIN: u8 = 2;

#[derive(Clone, Copy)]
pub enum Recipe {
    Constant(Operand),
    Load {
        /// Its operands stay valid, as it is dropped if its result is spilled.
        original: Instruction,
        /// The loads of its kind, by the logarithm of their size.
        sizes: &'static [Opcode; 5],
        /// How many loads it takes if its operands have to be made again too.
        chain: u8,
    },
}

/// Per temporary.
pub fn recipes(program: &Program, generation: Generation) -> Vec<Option<Recipe>> {
    let mut recipes = vec![None; program.temps.len()];
    for &original in program.instructions.iter().filter(|it| it.flags.is_empty()) {
        let (&[result], uses) = (program.definitions(&original), program.uses(&original)) else {
            continue;
        };
        let Some(result) = tracked(result) else {
            continue;
        };
        let load = |opcode| {
            let sizes = LOADS.iter().find(|sizes| sizes.contains(&opcode))?;
            let chain_of = |operand: &Operand| match operand.temp() {
                Some(temp) => match recipes[temp.index()] {
                    Some(Recipe::Load { chain, .. }) => chain,
                    _ => 0,
                },
                None if matches!(operand, Operand::Fixed(_)) => LONGEST_CHAIN,
                None => 0,
            };
            let chain = 1 + uses.iter().map(chain_of).max()?;
            let has_room = original.modifiers.memory().offset + LONGEST_LOAD_BYTES
                <= generation.max_smem_offset()
                && (generation >= Generation::Gfx9
                    || uses[1] == Operand::Off
                    || result.class.dwords <= 4);
            (chain <= LONGEST_CHAIN && has_room).then_some(Recipe::Load {
                original,
                sizes,
                chain,
            })
        };
        recipes[result.temp.index()] = match (original.op, uses) {
            (Op::Collect | Op::Hardware(VMovB32 | SMovB32), &[value]) if value.is_constant() => {
                (result.class.dwords == 1).then_some(Recipe::Constant(value))
            }
            (Op::Hardware(opcode), _) => load(opcode),
            _ => None,
        };
    }
    recipes
}
