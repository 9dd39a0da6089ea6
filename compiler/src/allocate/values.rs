//! Numbers the dwords of the temporaries, and removes the instructions that only rename them.
//!
//! Whole-wave VGPRs get numbers too, but take no part in liveness: see [`super::intervals`].

use std::ops::Range;

use raddle_isa::Register;

use super::flow::{positions, terminator_operand};
use super::pressure::Pressure;
use crate::mir::{Bank, Class, Instruction, Op, Operand, Program, Slice, Temp};
use crate::{Error, Result};

/// One dword of a temporary.
pub type Value = u32;
/// One bit for each dword of a slice.
pub type Dwords = u32;

/// The banks that are allocated dword by dword.
pub const BANKS: [Bank; 2] = [Bank::Sgpr, Bank::Vgpr];

/// The place of a bank in [`BANKS`].
#[inline]
pub fn side(bank: Bank) -> usize {
    usize::from(bank == Bank::Vgpr)
}

/// The slice that an operand is, if it is in one of [`BANKS`].
#[inline]
pub fn tracked(operand: Operand) -> Option<Slice> {
    match operand {
        Operand::Temp(slice) if slice.class.bank != Bank::WholeWave => Some(slice),
        _ => None,
    }
}

#[inline]
pub fn all_of(slice: Slice) -> Dwords {
    ((1u64 << slice.class.dwords) - 1) as Dwords
}

/// The registers that some dwords of a slice take.
#[inline]
pub fn pressure_of(slice: Slice, dwords: Dwords) -> Pressure {
    let count = if dwords < 2 {
        dwords
    } else {
        dwords.count_ones()
    };
    Pressure::of(slice.class.bank, count as i32)
}

/// The positions of the bits that are set.
#[inline]
pub fn each(bits: impl Into<u64>) -> impl Iterator<Item = u8> {
    let mut bits = bits.into();
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as u8)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// The values that cross blocks come first, bank by bank, so that sets of them are dense.
/// A temporary's dwords lie in one 64-bit word of a set.
pub struct Values {
    /// Per temporary.
    first: Vec<Value>,
    pub count: usize,
    /// Per bank: the words of the values that cross blocks.
    pub crossing: [Range<usize>; 2],
    /// The blocks that name whole-wave VGPRs.
    pub whole_wave_blocks: Vec<u32>,
}

/// In place of the block that a temporary stays in.
const CROSSES: u32 = u32::MAX;
const UNSEEN: u32 = u32::MAX - 1;

struct Survey {
    /// Per temporary: its block.
    homes: Vec<u32>,
    /// Per temporary: what it is another name for. Empty while nothing is.
    aliases: Vec<Option<Slice>>,
}

impl Survey {
    #[inline]
    fn read(&mut self, operand: &mut Operand, block: u32) {
        let Operand::Temp(slice) = operand else {
            return;
        };
        if let Some(Some(whole)) = self.aliases.get(slice.temp.index()) {
            (slice.temp, slice.first) = (whole.temp, whole.first + slice.first);
        }
        let home = &mut self.homes[slice.temp.index()];
        if *home != block {
            *home = CROSSES;
        }
    }

    /// Makes the results of an instruction names for the parts of a slice, and empties it.
    fn rename(&mut self, instruction: &mut Instruction, operands: &[Operand], mut whole: Slice) {
        self.aliases.resize(self.homes.len(), None);
        for part in &operands[instruction.definitions()] {
            if let Some(temp) = part.temp() {
                self.aliases[temp.index()] = Some(whole);
            }
            whole.first += part.dwords();
        }
        (
            instruction.op,
            instruction.definition_count,
            instruction.use_count,
        ) = (Op::Split, 0, 0);
    }
}

/// The slice that a `Collect` merely puts together again, if it does.
fn reassembled(result: Operand, parts: &[Operand]) -> Option<Slice> {
    let (result, first) = (tracked(result)?, tracked(*parts.first()?)?);
    let mut next = first.first;
    let is_next = |&part: &Operand| {
        let expected = (first.temp, next);
        next += part.dwords();
        tracked(part).is_some_and(|part| (part.temp, part.first) == expected)
    };
    let is_aligned = first.class.bank != Bank::Sgpr
        || u16::from(first.first) % Register::sgpr_alignment(result.class.dwords) == 0;
    (first.class.bank == result.class.bank && is_aligned && parts.iter().all(is_next))
        .then_some(first)
}

impl Values {
    pub fn number(program: &mut Program) -> Result<Self> {
        let mut survey = Survey {
            homes: vec![UNSEEN; program.temps.len()],
            aliases: Vec::new(),
        };
        let mut whole_wave_blocks = Vec::new();
        let mut phis = Vec::new();
        let Program {
            blocks,
            instructions,
            operands,
            ..
        } = program;
        for (id, block) in (0..).zip(&mut *blocks) {
            let mut names_whole_wave = false;
            for instruction in &mut instructions[positions(block)] {
                let all = &mut operands[instruction.first_operand as usize..instruction.uses().end];
                let (definitions, uses) = all.split_at_mut(instruction.definition_count.into());
                if instruction.op == Op::Phi {
                    phis.push(instruction.first_operand as usize..instruction.uses().end);
                    continue;
                }
                let is_whole_wave = |it: &Operand| matches!(it, Operand::Temp(it) if it.class.bank == Bank::WholeWave);
                for operand in &mut *uses {
                    survey.read(operand, id);
                    names_whole_wave |= is_whole_wave(operand);
                }
                let whole = match (instruction.op, &*definitions, &*uses) {
                    (Op::Split, _, &[Operand::Temp(whole)]) => Some(whole),
                    (Op::Collect, &[result], parts) => reassembled(result, parts),
                    _ => None,
                };
                if let Some(whole) = whole {
                    survey.rename(instruction, operands, whole);
                    continue;
                }
                for definition in &*definitions {
                    names_whole_wave |= is_whole_wave(definition);
                    if let Some(temp) = definition.temp() {
                        survey.homes[temp.index()] = id;
                    }
                }
            }
            if let Some(operand) = terminator_operand(&mut block.terminator) {
                survey.read(operand, id);
            }
            if names_whole_wave {
                whole_wave_blocks.push(id);
            }
        }
        // A phi may name what is defined after it.
        for phi in phis {
            if operands[phi.clone()]
                .iter()
                .any(|it| it.is_vector() && tracked(*it).is_none())
            {
                whole_wave_blocks = (0..blocks.len() as u32).collect();
            }
            operands[phi]
                .iter_mut()
                .for_each(|operand| survey.read(operand, CROSSES));
        }
        program
            .handed_over
            .iter_mut()
            .for_each(|(value, _)| survey.read(value, CROSSES));
        program
            .arguments
            .iter()
            .for_each(|(temp, _)| survey.homes[temp.index()] = CROSSES);
        Self::lay_out(&program.temps, survey.homes, whole_wave_blocks)
    }

    fn lay_out(
        classes: &[Class],
        mut homes: Vec<u32>,
        whole_wave_blocks: Vec<u32>,
    ) -> Result<Self> {
        const GROUP_SHIFT: u32 = 30;
        const LOCAL: usize = 2;
        let mut sizes = [0; 3];
        for (home, class) in homes.iter_mut().zip(classes) {
            let dwords = if *home == UNSEEN {
                0
            } else {
                u32::from(class.dwords)
            };
            if dwords > Dwords::BITS {
                return Err(Error::internal("a temporary is too large"));
            }
            let group = if *home == CROSSES && class.bank != Bank::WholeWave {
                side(class.bank)
            } else {
                LOCAL
            };
            let size: &mut u32 = &mut sizes[group];
            if *size % u64::BITS + dwords > u64::BITS {
                *size = size.next_multiple_of(u64::BITS);
            }
            *home = (group as u32) << GROUP_SHIFT | *size;
            *size += dwords;
        }
        let [sgprs, vgprs, locals] = sizes.map(|size| size.div_ceil(u64::BITS) as usize);
        let starts = [0, sgprs, sgprs + vgprs, 0].map(|word| word as u32 * u64::BITS);
        for home in &mut homes {
            *home = starts[(*home >> GROUP_SHIFT) as usize] + *home % (1 << GROUP_SHIFT);
        }
        Ok(Self {
            first: homes,
            count: (sgprs + vgprs + locals + 1) * u64::BITS as usize,
            crossing: [0..sgprs, sgprs..sgprs + vgprs],
            whole_wave_blocks,
        })
    }

    /// The first dword of a slice.
    #[inline]
    pub fn of(&self, slice: Slice) -> Value {
        self.first[slice.temp.index()] + Value::from(slice.first)
    }

    #[inline]
    pub fn first(&self, temp: Temp) -> Value {
        self.first[temp.index()]
    }

    /// Whether a temporary is used outside the block that defines it.
    #[inline]
    pub fn crosses(&self, temp: Temp) -> bool {
        (self.first(temp) / u64::BITS) < self.crossing[1].end as u32
    }

    /// Per value: its temporary.
    pub fn owners(&self, program: &Program) -> Vec<Temp> {
        let mut owners = vec![Temp(0); self.count + Dwords::BITS as usize];
        // Temporaries that nothing names share numbers with those that follow them.
        for (temp, (&first, class)) in (0..).zip(self.first.iter().zip(&program.temps)) {
            let dwords = if self.crosses(Temp(temp)) {
                class.dwords.into()
            } else {
                Dwords::BITS as usize
            };
            owners[first as usize..][..dwords].fill(Temp(temp));
        }
        owners
    }
}

/// A set of values.
#[derive(Default)]
pub struct ValueSet(pub Vec<u64>);

impl ValueSet {
    pub fn new(values: &Values) -> Self {
        Self(vec![0; values.count / u64::BITS as usize])
    }

    #[inline]
    fn word(&mut self, first: Value) -> (&mut u64, u32) {
        (&mut self.0[(first / u64::BITS) as usize], first % u64::BITS)
    }

    /// Adds these dwords, counted from `first`, and returns those that were missing.
    #[inline]
    pub fn insert(&mut self, first: Value, dwords: Dwords) -> Dwords {
        let (word, shift) = self.word(first);
        let missing = dwords & !(*word >> shift) as Dwords;
        *word |= u64::from(dwords) << shift;
        missing
    }

    /// Removes these dwords, and returns those that were there.
    #[inline]
    pub fn remove(&mut self, first: Value, dwords: Dwords) -> Dwords {
        let (word, shift) = self.word(first);
        let present = dwords & (*word >> shift) as Dwords;
        *word &= !(u64::from(dwords) << shift);
        present
    }

    #[inline]
    pub fn get(&self, first: Value, dwords: Dwords) -> Dwords {
        dwords & (self.0[(first / u64::BITS) as usize] >> (first % u64::BITS)) as Dwords
    }
}
