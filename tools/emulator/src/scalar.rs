//! The scalar ALU.

use raddle_isa::{Flags, Format, Instruction, Opcode, Operand, Register, Type};

use crate::bits::{all_if, field, whole_quads};
use crate::float::Mode;
use crate::program::{Binding, Context, executor, unsupported};
use crate::vector::compare::{holds, outcomes};
use crate::{FaultKind, Message};

/// The two sources and SCC. A 32-bit source is zero-extended, or sign-extended for an `_i32` opcode.
#[derive(Clone, Copy)]
struct In {
    a: u64,
    b: u64,
    scc: bool,
    /// Of the operation: 32 or 64.
    bits: u32,
}

/// How an opcode computes its result, and SCC if it writes that.
#[derive(Clone, Copy)]
enum Operation {
    /// Poison passes bit by bit. SCC says that the result is not zero.
    Bitwise(fn(In) -> u64),
    /// SCC says that the result is not zero.
    Plain(fn(In) -> u64),
    /// SCC says that the true result does not fit the type.
    Carry(fn(In) -> u64),
    Flagged(fn(In) -> (u64, bool)),
    Compare(u8),
}

impl In {
    fn count(self) -> u32 {
        self.b as u32 % self.bits
    }

    fn leading_zeros(self, value: u64) -> u64 {
        let aligned = value << (64 - self.bits);
        if aligned == 0 {
            u64::MAX
        } else {
            aligned.leading_zeros().into()
        }
    }

    fn width(self) -> u32 {
        field(self.b as u32, 16, 7).min(self.bits)
    }
}

/// `stem` is the opcode without `s_` and its types.
#[rustfmt::skip]
fn find(stem: &str, signed: bool) -> Option<Operation> {
    use Operation::*;
    Some(match stem {
        "mov" | "movk" => Bitwise(|x| x.a),
        "cselect" | "cmov" | "cmovk" => Bitwise(|x| if x.scc { x.a } else { x.b }),
        "not" => Bitwise(|x| !x.a),
        "and" => Bitwise(|x| x.a & x.b),
        "or" => Bitwise(|x| x.a | x.b),
        "xor" => Bitwise(|x| x.a ^ x.b),
        "nand" => Bitwise(|x| !(x.a & x.b)),
        "nor" => Bitwise(|x| !(x.a | x.b)),
        "xnor" => Bitwise(|x| !(x.a ^ x.b)),
        "and_not0" => Bitwise(|x| !x.a & x.b),
        "or_not0" => Bitwise(|x| !x.a | x.b),
        "and_not1" => Bitwise(|x| x.a & !x.b),
        "or_not1" => Bitwise(|x| x.a | !x.b),
        "wqm" => Bitwise(|x| whole_quads(x.a)),
        "quadmask" => Bitwise(|x| (0..16).map(|quad| u64::from(x.a >> (4 * quad) & 15 != 0) << quad).sum()),
        "bitreplicate" => Bitwise(|x| (0..32).map(|bit| ((x.a >> bit & 1) * 3) << (2 * bit)).sum()),
        "brev" => Bitwise(|x| x.a.reverse_bits() >> (64 - x.bits)),
        "pack_ll" => Bitwise(|x| x.a & 0xffff | x.b << 16),
        "pack_lh" => Bitwise(|x| x.a & 0xffff | x.b & !0xffff),
        "pack_hl" => Bitwise(|x| x.a >> 16 | x.b << 16),
        "pack_hh" => Bitwise(|x| x.a >> 16 | x.b & !0xffff),
        "bitset0" => Bitwise(|x| x.b & !(1 << (x.a as u32 % x.bits))),
        "bitset1" => Bitwise(|x| x.b | 1 << (x.a as u32 % x.bits)),
        "bitcmp0" => Bitwise(|x| !x.a >> x.count() & 1),
        "bitcmp1" => Bitwise(|x| x.a >> x.count() & 1),
        "lshl" => Bitwise(|x| x.a << x.count()),
        "lshr" => Bitwise(|x| x.a >> x.count()),
        "ashr" => Bitwise(|x| (x.a as i64 >> x.count()) as u64),
        "bfe" if signed => Bitwise(|x| ((x.a as i64 >> x.count()).unbounded_shl(64 - x.width()).unbounded_shr(64 - x.width())) as u64),
        "bfe" => Bitwise(|x| x.a >> x.count() & u64::MAX.unbounded_shr(64 - x.width())),
        "bfm" => Plain(|x| ((1 << (x.a as u32 % x.bits)) - 1) << x.count()),
        "sext_i8" => Bitwise(|x| x.a as i8 as u64),
        "sext_i16" => Bitwise(|x| x.a as i16 as u64),

        "bcnt0" => Plain(|x| (x.bits - x.a.count_ones()).into()),
        "bcnt1" => Plain(|x| x.a.count_ones().into()),
        "ctz" => Plain(|x| if x.a == 0 { u64::MAX } else { x.a.trailing_zeros().into() }),
        "ff0" => Plain(|x| if x.a.trailing_ones() == x.bits { u64::MAX } else { x.a.trailing_ones().into() }),
        "clz" => Plain(|x| x.leading_zeros(x.a)),
        "cls" => Plain(|x| x.leading_zeros(x.a ^ (x.a as i64 >> 63) as u64)),

        "abs" => Plain(|x| (x.a as i32).unsigned_abs().into()),
        "absdiff" => Plain(|x| (x.a.wrapping_sub(x.b) as i32).unsigned_abs().into()),
        "add_nc" => Plain(|x| x.a.wrapping_add(x.b)),
        "sub_nc" => Plain(|x| x.a.wrapping_sub(x.b)),
        "mul" | "mulk" => Plain(|x| x.a.wrapping_mul(x.b)),
        "mul_hi" => Plain(|x| x.a.wrapping_mul(x.b) >> 32),
        "add" | "addk" => Carry(|x| x.a.wrapping_add(x.b)),
        "sub" => Carry(|x| x.a.wrapping_sub(x.b)),
        "addc" => Carry(|x| x.a + x.b + u64::from(x.scc)),
        "subb" => Carry(|x| x.a.wrapping_sub(x.b + u64::from(x.scc))),
        "lshl1_add" => Carry(|x| (x.a << 1) + x.b),
        "lshl2_add" => Carry(|x| (x.a << 2) + x.b),
        "lshl3_add" => Carry(|x| (x.a << 3) + x.b),
        "lshl4_add" => Carry(|x| (x.a << 4) + x.b),
        "min" => Flagged(|x| if (x.a as i64) < x.b as i64 { (x.a, true) } else { (x.b, false) }),
        "max" => Flagged(|x| if x.a as i64 >= x.b as i64 { (x.a, true) } else { (x.b, false) }),
        _ => Compare(outcomes(stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_"))?)?),
    })
}

pub fn bind(instruction: &Instruction) -> Binding {
    let name = instruction.opcode.name();
    bind_special(instruction)
        .or_else(|| {
            Alu::new(instruction).map(|alu| {
                executor(move |context| {
                    alu.run(context);
                    Ok(())
                })
            })
        })
        .unwrap_or_else(|| Err(unsupported(name)))
}

struct Alu {
    operation: Operation,
    sources: [(Operand, Type); 2],
    signed: bool,
    bits: u32,
    result: Option<Register>,
    /// `saveexec`: the result goes to EXEC, whose old value goes here.
    saved: Option<Register>,
    /// `wrexec`: the result goes here too.
    copy: Option<Register>,
    reads_scc: bool,
    writes_scc: bool,
}

impl Alu {
    fn new(instruction: &Instruction) -> Option<Self> {
        let opcode = instruction.opcode;
        let (mut stem, suffix) = opcode.name().strip_prefix("s_")?.rsplit_once('_')?;

        if stem == "sext_i32" {
            stem = if suffix == "i8" {
                "sext_i8"
            } else {
                "sext_i16"
            };
        }
        for result_type in ["_i32", "_b32", "_b64"] {
            stem = stem.strip_suffix(result_type).unwrap_or(stem);
        }
        let (signed, bits) = (
            suffix.starts_with('i'),
            if suffix.ends_with("64") { 64 } else { 32 },
        );
        let source = |index| {
            (
                instruction.operand(index),
                opcode.operands().get(index).copied().unwrap_or(Type::B32),
            )
        };
        let mut sources = [source(0), source(1)];
        let (mut result, mut saved, mut copy) =
            (instruction.definitions().first().copied(), None, None);
        if opcode.format() == Format::Sopk {
            let immediate = instruction.modifiers.immediate();
            let constant = (
                Operand::Literal(if signed {
                    immediate as i16 as u32
                } else {
                    immediate.into()
                }),
                Type::B32,
            );
            sources = if result.is_some() {
                [constant, sources[0]]
            } else {
                [sources[0], constant]
            };
        }
        if opcode.has(Flags::WRITES_EXEC) {
            let exec = Register::EXEC_LO.resized(bits as u8 / 32);
            let kind;
            (stem, kind) = stem.rsplit_once('_')?;
            *if kind == "saveexec" {
                &mut saved
            } else {
                &mut copy
            } = result.replace(exec);
            sources[1] = (exec.into(), sources[0].1);
        }
        let (reads_scc, writes_scc) = (opcode.has(Flags::READS_SCC), opcode.has(Flags::WRITES_SCC));
        Some(Self {
            operation: find(stem, signed)?,
            sources,
            signed,
            bits,
            result,
            saved,
            copy,
            reads_scc,
            writes_scc,
        })
    }

    fn evaluate(&self, a: u64, b: u64, scc: bool) -> (u64, bool) {
        let extend = |value: u64| {
            if self.signed && self.bits == 32 {
                value as i32 as u64
            } else {
                value
            }
        };
        let input = In {
            a: extend(a),
            b: extend(b),
            scc,
            bits: self.bits,
        };
        let wide = self
            .result
            .map_or(self.bits == 64, |register| register.dwords() == 2);
        match self.operation {
            Operation::Bitwise(function) | Operation::Plain(function) => {
                let value = function(input) & if wide { u64::MAX } else { u32::MAX.into() };
                (value, value != 0)
            }
            Operation::Carry(function) => {
                let value = function(input);
                (value, value != extend(value & u64::from(u32::MAX)))
            }
            Operation::Flagged(function) => function(input),
            Operation::Compare(accepted) => (
                0,
                holds(accepted, (input.a as i64).partial_cmp(&(input.b as i64))),
            ),
        }
    }

    /// The bits of the result that depend on poison, and whether SCC does.
    #[cold]
    fn poison(
        &self,
        [(a, in_a), (b, in_b), (scc, in_scc)]: [(u64, u64); 3],
        value: u64,
    ) -> (u64, bool) {
        if in_scc != 0 || !matches!(self.operation, Operation::Bitwise(_)) {
            return (u64::MAX, true);
        }
        let mut poison = 0;
        for a in [a & !in_a, a | in_a] {
            for b in [b & !in_b, b | in_b] {
                poison |= value ^ self.evaluate(a, b, scc != 0).0;
            }
        }
        (poison, poison != 0 && value & !poison == 0)
    }

    fn run(&self, context: &mut Context) {
        let registers = &mut context.wave.registers;
        let [a, b] = self
            .sources
            .map(|(operand, ty)| registers.uniform(operand, ty));
        let scc = if self.reads_scc {
            registers.scalar(Register::SCC)
        } else {
            (0, 0)
        };
        let scc = (scc.0, scc.1 & 1);
        let (value, flag) = self.evaluate(a.0, b.0, scc.0 != 0);
        let (poison, flag_poison) = if a.1 | b.1 | scc.1 == 0 {
            (0, false)
        } else {
            self.poison([a, b, scc], value)
        };
        if let Some(saved) = self.saved {
            registers.set_scalar(saved, b.0, b.1);
        }
        for register in [self.copy, self.result].into_iter().flatten() {
            registers.set_scalar(register, value, poison);
        }
        if self.writes_scc {
            registers.set_scalar(Register::SCC, flag.into(), all_if(flag_poison));
        }
    }
}

const HARDWARE_MODE: u32 = 1;
const HARDWARE_FLAT_SCRATCH: [u32; 2] = [20, 21];
const HARDWARE_PACKER: u32 = 25;
const GFX9_PACKERS: (u32, u32) = (HARDWARE_MODE, 24);
const HARDWARE_CYCLES: u32 = 29;
const HARDWARE_CYCLES_HIGH: u32 = 30;
const MESSAGE_ALLOCATE: u16 = 9;
const MESSAGE_REAL_TIME: u16 = 0x83;

/// Instructions that reach state outside the register file, or index into it.
fn bind_special(instruction: &Instruction) -> Option<Binding> {
    use Opcode::*;
    let (opcode, source) = (instruction.opcode, instruction.operand(0));
    let result = instruction
        .definitions()
        .first()
        .copied()
        .unwrap_or(Register::NULL);
    let immediate = instruction.modifiers.immediate();
    let [hardware, first, width] =
        [(0, 6), (6, 5), (11, 5)].map(|(first, width)| field(immediate.into(), first, width));
    let set_mode = |source: Operand, first: u32, width: u32| {
        executor(move |context| {
            let value = context.wave.registers.defined(source, "the float mode")? << first;
            let bits = ((1u64 << width) - 1) << first;
            context.wave.mode = Mode(context.wave.mode.0 & !bits as u8 | (value & bits) as u8);
            Ok(())
        })
    };
    let read = |value: fn(&Context) -> u64, first: u32, width: u32| {
        executor(move |context| {
            let value = value(context) >> first & u64::MAX >> (64 - width);
            context.wave.registers.set_scalar(result, value, 0);
            Ok(())
        })
    };
    let constant = Operand::Literal(immediate.into());
    Some(match opcode {
        SRoundMode => set_mode(constant, 0, 4),
        SDenormMode => set_mode(constant, 4, 4),
        SSetregB32 if hardware == HARDWARE_PACKER || (hardware, first) == GFX9_PACKERS => {
            executor(move |context| {
                let packer = context.wave.registers.defined(source, "the packer")?;
                context.wave.ordering.packer = Some(packer as u32);
                context.wave.pass_waves(0);
                Ok(())
            })
        }
        SSetregB32 | SSetregImm32B32 if hardware == HARDWARE_MODE => {
            set_mode(source, first, width + 1)
        }
        SSetregB32 if HARDWARE_FLAT_SCRATCH.contains(&hardware) => executor(move |context| {
            context
                .wave
                .registers
                .defined(source, "the scratch address")?;
            context.wave.has_scratch_address = true;
            Ok(())
        }),
        SSleep => executor(|context| {
            context.wave.pass_waves(1);
            Ok(())
        }),
        SGetregB32 if hardware == HARDWARE_MODE => {
            read(|context| context.wave.mode.0.into(), first, width + 1)
        }
        SGetregB32 if hardware == HARDWARE_CYCLES_HIGH => {
            read(|context| context.wave.clock() >> 32, first, width + 1)
        }
        SGetregB32 if hardware == HARDWARE_CYCLES => {
            read(|context| context.wave.clock(), first, width + 1)
        }
        SSendmsgRtnB32 | SSendmsgRtnB64 if immediate == MESSAGE_REAL_TIME => {
            read(|context| context.wave.clock(), 0, 64)
        }
        SSendmsg => executor(move |context| {
            let (m0, poison) = context.wave.registers.scalar(Register::M0);
            if immediate == MESSAGE_ALLOCATE && poison != 0 {
                return Err(FaultKind::Poison("a message").into());
            }
            context.wave.messages.push(Message {
                exec: context.wave.registers.exec(),
                id: immediate,
                m0: m0 as u32,
            });
            Ok(())
        }),
        SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64 => {
            let source = source.register();
            executor(move |context| {
                let registers = &mut context.wave.registers;
                let step = registers.defined(Register::M0.into(), "a register index")? as u8;
                let moved = |register: Register| register.part(step, register.dwords());
                let source = source.ok_or_else(|| unsupported("an indexed move of a constant"))?;
                let (from, to) = if matches!(opcode, SMovrelsB32 | SMovrelsB64) {
                    (moved(source), result)
                } else {
                    (source, moved(result))
                };
                let (value, poison) = registers.scalar(from);
                registers.set_scalar(to, value, poison);
                Ok(())
            })
        }
        _ => return None,
    })
}
