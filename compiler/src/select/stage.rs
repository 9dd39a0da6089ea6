//! What a shader starts with, what it interpolates, and what it exports.

use raddle_isa::Opcode::*;
use raddle_isa::{self as isa, Generation, Interpolate, Modifiers, Register, Swizzle, Valu};

use super::Selector;
use super::emit::{ALL_LANES, MaskOp, emit};
use super::values::{Words, dwords_of, halves};
use crate::abi::Stage;
use crate::ir::hardware::Export;
use crate::ir::{Alu, HardwareOp, Op, Value};
use crate::mir::{Bank, Class, Flags, Operand, Terminator};

const M0: Operand = Operand::Fixed(Register::M0);
/// Finishing lowers a `wait_exp` to what the instruction needs.
const NO_WAIT: u8 = 7;
const EVEN_LANES: u32 = 0x5555_5555;

impl Selector<'_> {
    /// Each register is a temporary of its own, as arguments may overlap.
    pub(super) fn declare_arguments(&mut self) {
        for value in std::mem::take(&mut self.analysis.arguments) {
            let dwords = dwords_of(self.function[value].ty);
            let (class, registers) = match self.function[value].op {
                Op::Hardware(HardwareOp::ScalarArgument { register }) => {
                    (Class::sgpr(1), Register::sgpr(register.into(), dwords))
                }
                Op::Hardware(
                    HardwareOp::VectorArgument { register }
                    | HardwareOp::PrologArgument { register },
                ) => (Class::vgpr(1), Register::vgpr(register.into(), dwords)),
                _ => continue,
            };
            let words: Words = (0..dwords)
                .map(|at| self.argument_in(registers.part(at, 1), class))
                .collect();
            self.define_words(value, &words);
        }
    }

    pub(super) fn argument_in(&mut self, register: Register, class: Class) -> Operand {
        if let Some(&(temp, _)) = self
            .program
            .arguments
            .iter()
            .find(|known| known.1 == register)
        {
            return Operand::whole(temp, class);
        }
        let temp = self.program.new_temp(class);
        self.producers.push(u32::MAX);
        self.program.arguments.push((temp, register));
        Operand::whole(temp, class)
    }

    /// A mask of so many low bits. The field's width is in bits 16 to 22.
    pub(super) fn lane_below(&mut self, value: Value) {
        let count = self.function.argument(value, 0);
        let constant = |value| self.function.constant(value);
        let width = match self.function[count].alu() {
            Some((Alu::UBitField, [word, offset, bits]))
                if constant(offset) == Some(8)
                    && (Some(7)..=Some(24)).contains(&constant(bits)) =>
            {
                (word, 8)
            }
            Some((Alu::UShr, [word, offset, _])) if constant(offset) == Some(8) => (word, 8),
            Some((Alu::And, [word, mask, _]))
                if constant(mask).is_some_and(|mask| mask & 0x7f == 0x7f) =>
            {
                (word, 16)
            }
            _ => (count, 16),
        };
        let word = self.scalar(width.0);
        let field = self.word_op_with(Alu::Shl, word, width.1);
        let mask = emit!(self, self.mask_opcode(MaskOp::FIELD), ALL_LANES, field);
        self.define_word(value, mask);
    }

    pub(super) fn load_m0(&mut self, value: Value) {
        if !self
            .m0
            .is_some_and(|(held, stamp)| held == value && self.flow.dominates(stamp))
        {
            let word = self.scalar(value);
            self.push(SMovB32, &[M0], &[word]);
            self.m0 = Some((value, self.stamp()));
        }
    }

    /// Before GFX9, M0 limits the addresses of LDS instructions.
    pub(super) fn open_lds(&mut self) {
        let is_open = |(held, stamp): (Value, _)| held.is_none() && self.flow.dominates(stamp);
        if self.generation < Generation::Gfx9 && !self.m0.is_some_and(is_open) {
            self.push(SMovB32, &[M0], &[Operand::b32(u32::MAX)]);
            self.m0 = Some((Value::NONE, self.stamp()));
        }
    }

    /// Puts an attribute's three vertices in three lanes of each quad, active or not.
    fn parameters(&mut self, attribute: u8, channel: u8) -> Operand {
        let bank = if self.quads_are_whole() {
            Bank::Vgpr
        } else {
            Bank::WholeWave
        };
        let result = self.temp(Class { bank, dwords: 1 });
        self.push(LdsParamLoad, &[result], &[]).modifiers = Interpolate {
            attribute,
            channel,
            ..Default::default()
        }
        .into();
        result
    }

    pub(super) fn interpolate(&mut self, value: Value, attribute: u8, channel: u8) {
        let [i, j, primitive] = self.arguments(value);
        let (i, j) = (self.vector(i), self.vector(j));
        self.load_m0(primitive);
        let result = if self.is_gfx11() {
            let parameters = self.parameters(attribute, channel);
            let unhurried = Valu {
                wait_exp: NO_WAIT,
                ..Valu::default()
            };
            let partial = self.alu_with(
                VInterpP10F32,
                &[parameters, i, parameters].map(Into::into),
                unhurried,
            );
            self.alu_with(
                VInterpP2F32,
                &[parameters, j, partial].map(Into::into),
                unhurried,
            )
        } else {
            let modifiers = Modifiers::from(Interpolate {
                attribute,
                channel,
                ..Default::default()
            });
            let partial = self.temp(Class::vgpr(1));
            // With half the banks it runs in two passes, and reads its operand in each.
            let rereads = self.options.chip.has(isa::Features::LDS_16_BANKS);
            let first = self.push(VInterpP1F32, &[partial], &[i]);
            first.modifiers = modifiers;
            first.flags.set(Flags::EARLY_CLOBBER, rereads);
            let result = self.temp(Class::vgpr(1));
            self.push(VInterpP2AttrF32, &[result], &[j, partial])
                .modifiers = modifiers;
            result
        };
        self.define_word(value, result);
    }

    pub(super) fn load_parameter(&mut self, value: Value, attribute: u8, channel: u8, vertex: u8) {
        self.load_m0(self.function.argument(value, 0));
        let result = if self.is_gfx11() {
            let parameters = self.parameters(attribute, channel);
            self.move_lanes(
                parameters,
                super::lanes::from_any_lane(Swizzle::quad([vertex.into(); 4])),
            )
        } else {
            let result = self.temp(Class::vgpr(1));
            // The parameters are numbered P10, P20, P0.
            let parameter = (vertex + 2) % 3;
            self.push(VInterpMovF32, &[result], &[]).modifiers = Interpolate {
                attribute,
                channel,
                parameter,
                ..Default::default()
            }
            .into();
            result
        };
        self.define_word(value, result);
    }

    pub(super) fn whole_quad(&mut self, value: Value) {
        let mut words = self.words(self.function.argument(value, 0));
        for word in &mut words {
            *word = self.collect(Class::whole_wave(1), &[*word]);
        }
        self.define_words(value, &words);
    }

    fn push_export(&mut self, target: u8, channels: [Operand; 4], compressed: bool, done: bool) {
        let mut enable = 0;
        for (index, _) in channels
            .iter()
            .enumerate()
            .filter(|(_, channel)| **channel != Operand::Off)
        {
            enable |= if compressed {
                0b11 << (2 * index)
            } else {
                1 << index
            };
        }
        // GFX10 hangs on a first position export with no lanes, unless it has this bit.
        let is_position = target == Export::POSITION && self.generation == isa::Generation::Gfx10;
        let ends_pixels = done && self.function.info.stage == Stage::Fragment && !self.is_gfx11();
        let valid_mask = ends_pixels || is_position;
        let export = isa::Export {
            target,
            enable,
            done,
            compressed,
            valid_mask,
            row: self.function.info.stage == Stage::Mesh && self.is_gfx11(),
        };
        self.push(Exp, &[], &channels).modifiers = export.into();
    }

    pub(super) fn export(&mut self, value: Value, export: Export) {
        let channels = self.arguments(value).map(|each| {
            each.present()
                .map_or(Operand::Off, |each| self.vector(each))
        });
        if let Some(row) = self.function.argument(value, 4).present() {
            self.load_m0(row);
        }
        self.without_helpers(|selector| {
            selector.push_export(export.target, channels, export.compressed, export.last)
        });
    }

    /// The last export of a wave whose lanes are all dead. GFX11 has no null target, and wants one
    /// that the shader is set up to export.
    pub(super) fn export_nothing(&mut self) {
        let function = self.function;
        let only_depth = function
            .values()
            .rev()
            .find_map(|value| match function[value].op {
                Op::Hardware(HardwareOp::Export(export)) => Some(export.target == Export::DEPTH),
                Op::Hardware(HardwareOp::ExportDualSource | HardwareOp::JumpToEpilog) => {
                    Some(false)
                }
                _ => None,
            });
        let target = match only_depth {
            _ if !self.is_gfx11() => isa::Export::NULL,
            Some(true) => isa::Export::MRTZ,
            _ => isa::Export::MRT0,
        };
        self.push_export(target, [Operand::Off; 4], false, true);
    }

    /// The first export has both colours of each even lane, and the second those of each odd one.
    pub(super) fn export_dual_source(&mut self, value: Value) {
        let colours: [Value; 8] = self.arguments(value);
        let [even, odd] = [EVEN_LANES, !EVEN_LANES].map(|lanes| {
            let words = [Operand::b32(lanes); 2];
            self.collect(
                self.mask_class(),
                &words[..self.options.wave.mask_dwords().into()],
            )
        });
        let from_neighbour = Valu {
            swizzle: Swizzle::quad([1, 0, 3, 2]),
            ..Valu::default()
        };
        let mut exports = [[Operand::Off; 4]; 2];
        let pairs: [_; 4] = std::array::from_fn(|at| {
            let [first, second] = [colours[at], colours[at + 4]].map(Value::present);
            Some([first.or(second)?, second.or(first)?].map(|each| self.vector(each)))
        });
        self.with_whole_quads(true, |selector| {
            for (at, pair) in pairs.into_iter().enumerate() {
                let Some([first, second]) = pair else {
                    continue;
                };
                exports[0][at] = selector.alu_with(
                    VCndmaskB32,
                    &[second, first, even].map(Into::into),
                    from_neighbour,
                );
                exports[1][at] = selector.alu_with(
                    VCndmaskB32,
                    &[first, second, odd].map(Into::into),
                    from_neighbour,
                );
            }
        });
        for (channels, second) in exports.into_iter().zip([false, true]) {
            self.push_export(
                isa::Export::DUAL_SOURCE0 + u8::from(second),
                channels,
                false,
                second,
            );
        }
    }

    pub(super) fn allocate_exports(&mut self, value: Value) {
        const GS_ALLOC_REQ: u16 = 9;
        self.m0 = None;
        self.load_m0(self.function.argument(value, 0));
        self.push_immediate(SSendmsg, &[], GS_ALLOC_REQ);
    }

    pub(super) fn add_to_gds(&mut self, value: Value, offset: u8) {
        const GDS_BYTES: u32 = 256;
        let uses = [
            self.gather(Bank::Vgpr, &[Operand::ZERO]),
            self.vector(self.function.argument(value, 0)),
        ];
        self.m0 = None;
        self.push(SMovB32, &[M0], &[Operand::b32(GDS_BYTES)]);
        let modifiers = isa::Ds {
            offset0: offset.into(),
            offset1: 0,
            gds: true,
        };
        self.push(DsAddU32, &[], &uses).modifiers = modifiers.into();
    }

    pub(super) fn jump_to_epilog(&mut self, value: Value) {
        let Some((&address, values)) = self.function.arguments(value).split_first() else {
            return self.unsupported();
        };
        for (&each, register) in values.iter().zip(0..).filter(|(each, _)| !each.is_none()) {
            self.program
                .handed_over
                .push((self.word(each, 0), Register::vgpr(register, 1)));
        }
        let address = self.in_bank(Bank::Sgpr, address);
        self.end_block(Terminator::Jump(address));
    }

    fn read_time(&mut self, opcode: isa::Opcode, immediate: Option<u16>) -> Operand {
        let time = self.temp(Class::sgpr(
            opcode.definitions()[0].dwords(self.options.wave),
        ));
        let instruction = self.push(opcode, &[time], &[]);
        instruction.flags |= Flags::EFFECT;
        instruction.modifiers = immediate.map(Modifiers::Immediate).unwrap_or_default();
        time
    }

    pub(super) fn clock(&mut self, value: Value, device: bool) {
        /// `s_getreg` of `SHADER_CYCLES`: 20 bits, or from GFX12 two words.
        const CYCLES: u16 = 19 << 11 | 29;
        const CYCLES_LOW: u16 = 31 << 11 | 29;
        const CYCLES_HIGH: u16 = 31 << 11 | 30;
        const GET_REAL_TIME: u16 = 0x83;
        let words = match device {
            true if self.is_gfx11() => halves(self.read_time(SSendmsgRtnB64, Some(GET_REAL_TIME))),
            true if self.is_gfx7() => {
                return self.refuse(crate::Error::unsupported(
                    "shaderDeviceClock, which GFX7 lacks,",
                ));
            }
            true => halves(self.read_time(SMemrealtime, None)),
            false if self.is_gfx12() => {
                let [before, low, high] = [CYCLES_HIGH, CYCLES_LOW, CYCLES_HIGH]
                    .map(|field| self.read_time(SGetregB32, Some(field)));
                // If the low word wrapped meanwhile, it was zero at some moment.
                emit!(self, SCmpEqU32, before, high);
                [emit!(self, SCselectB32, low, 0), high]
            }
            false if self.generation < Generation::Gfx10_3 => {
                halves(self.read_time(SMemtime, None))
            }
            false => [self.read_time(SGetregB32, Some(CYCLES)), Operand::ZERO],
        };
        self.define_words(value, &words);
    }
}
