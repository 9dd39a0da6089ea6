//! GFX11: `s_delay_alu` hints, which let another wave issue while this one would stall on a
//! result. They affect only speed, so the code is followed in layout order alone.

use raddle_isa::{Delay, DelayAlu, Flags, Format, Instruction, Rate, Register, Type};

use super::code::{Code, is_explicit_wait};

/// How far back a hint can name an instruction.
const VECTOR_REACH: u32 = 4;
const TRANSCENDENTAL_REACH: u32 = 3;
const MOST_SCALAR_CYCLES: u32 = 3;
/// How many instructions ahead a hint's second half can apply.
const MOST_SKIPPED: u32 = 5;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Unit {
    #[default]
    Scalar,
    Vector,
    Transcendental,
}

/// The last write of a register.
#[derive(Clone, Copy, Default)]
struct Write {
    ready: u32,
    /// How many instructions its unit had issued before it.
    position: u32,
    unit: Unit,
    /// Vector instructions get a lane mask from each other with no delay.
    is_lane_mask: bool,
}

struct Pipeline {
    writes: [Write; Register::SPACE],
    cycle: u32,
    vectors: u32,
    transcendentals: u32,
}

/// Cycles to issue, and until the result is ready.
fn timing(instruction: &Instruction) -> (u32, u32) {
    match instruction.opcode.rate() {
        _ if instruction.opcode.format().is_salu() => (1, 2),
        Rate::Full => (1, 5),
        Rate::Half => (2, 6),
        Rate::Quarter => (4, 8),
        Rate::Transcendental => (4, 10),
        Rate::Double => (16, 22),
    }
}

pub fn insert(code: &mut Code) {
    let mut pipeline = Pipeline {
        writes: [Write::default(); Register::SPACE],
        cycle: 0,
        vectors: 0,
        transcendentals: 0,
    };
    for block in &code.blocks {
        // The last hint, if its second half is free, and how far back it is.
        let mut half_empty: Option<(usize, u32)> = None;
        for at in block.range.clone() {
            let (instruction, prelude) = (&code.instructions[at], &code.preludes[at]);
            if let Some((_, distance)) = &mut half_empty {
                prelude.spell(instruction, code.isa.generation(), |_| *distance += 1);
            }
            if prelude.depctr().va_vdst == 0 {
                pipeline.drain();
            }
            let [first, second] = pipeline.issue(instruction);
            match half_empty {
                _ if first == Delay::None => {}
                Some((earlier, skip @ ..=MOST_SKIPPED)) if second == Delay::None => {
                    let hint = DelayAlu::unpack(code.preludes[earlier].delay);
                    let (skip, second) = (skip as u8, first);
                    code.preludes[earlier].set_delay(DelayAlu {
                        skip,
                        second,
                        ..hint
                    });
                    half_empty = None;
                }
                _ => {
                    code.preludes[at].set_delay(DelayAlu {
                        first,
                        skip: 0,
                        second,
                    });
                    half_empty = (second == Delay::None).then_some((at, 0));
                }
            }
            if let Some((_, distance)) = &mut half_empty {
                *distance += u32::from(!is_explicit_wait(instruction));
            }
        }
    }
}

impl Pipeline {
    fn drain(&mut self) {
        const LONGEST_LATENCY: u32 = 32;
        self.cycle += LONGEST_LATENCY;
    }

    /// Up to two things that the instruction would stall on.
    #[inline]
    fn issue(&mut self, instruction: &Instruction) -> [Delay; 2] {
        let opcode = instruction.opcode;
        let unit = match opcode.format() {
            format if format.is_salu() => Unit::Scalar,
            _ if opcode.is_transcendental() => Unit::Transcendental,
            format if format.is_valu() => Unit::Vector,
            Format::Sopp | Format::Smem | Format::Ldsdir => {
                self.cycle += 1;
                return [Delay::None; 2];
            }
            _ => {
                self.drain();
                return [Delay::None; 2];
            }
        };
        let delays = self.stall(instruction, unit);
        let (issue, latency) = timing(instruction);
        let position = match unit {
            Unit::Transcendental => self.transcendentals,
            _ => self.vectors,
        };
        let types = opcode.definitions();
        for (index, register) in instruction.definitions().iter().enumerate() {
            let write = Write {
                ready: self.cycle + latency,
                position,
                unit,
                is_lane_mask: unit != Unit::Scalar && types.get(index) == Some(&Type::Mask),
            };
            self.writes[register.indices()].fill(write);
        }
        self.cycle += issue;
        self.vectors += u32::from(unit != Unit::Scalar);
        self.transcendentals += u32::from(unit == Unit::Transcendental);
        delays
    }

    #[inline]
    fn stall(&mut self, instruction: &Instruction, reader: Unit) -> [Delay; 2] {
        let now = self.cycle;
        let (mut vector, mut transcendental, mut scalar) = (u32::MAX, u32::MAX, 0);
        let carry = instruction
            .opcode
            .has(Flags::READS_VCC)
            .then_some(Register::VCC_LO);
        for register in instruction.operand_registers().chain(carry) {
            let write = self.writes[usize::from(register.index())];
            if write.ready <= now || (write.is_lane_mask && reader != Unit::Scalar) {
                continue;
            }
            self.cycle = self.cycle.max(write.ready);
            match write.unit {
                Unit::Scalar => scalar = scalar.max(write.ready - now),
                Unit::Vector => vector = vector.min(self.vectors - write.position),
                Unit::Transcendental => {
                    transcendental = transcendental.min(self.transcendentals - write.position);
                }
            }
        }
        if self.cycle == now {
            return [Delay::None; 2];
        }
        let mut delays = [
            (transcendental <= TRANSCENDENTAL_REACH)
                .then_some(Delay::Transcendental(transcendental as u8)),
            (vector <= VECTOR_REACH).then_some(Delay::Valu(vector as u8)),
            (scalar > 0).then(|| Delay::Salu(scalar.min(MOST_SCALAR_CYCLES) as u8)),
        ]
        .into_iter()
        .flatten();
        [(); 2].map(|()| delays.next().unwrap_or_default())
    }
}
