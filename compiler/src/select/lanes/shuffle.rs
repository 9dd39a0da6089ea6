//! Reading any other lane.

use raddle_isa::Opcode::*;
use raddle_isa::{Chip, Ds, Register, Swizzle, Valu};

use super::from_any_lane;
use crate::abi::Stage;
use crate::ir::{Alu, Op, SubgroupOp, Value};
use crate::mir::{Bank, Class, Flags, Operand};
use crate::select::Selector;
use crate::select::emit::{ALL_LANES, emit};
use crate::select::values::Recipe;

const HALF_WAVE: u32 = 32;
/// The bits of a lane's number within its half of the wave.
const WITHIN_HALF: u8 = 0x1f;
const ROW: u8 = 16;
/// `opsel` of `v_permlane16`: read inactive lanes too, and never keep the old value.
const FROM_ANY_LANE: u8 = 0b11;

impl Selector<'_> {
    /// Lane `i` of each row reads lane `source(i)` of the same row, or of the one next to it.
    pub(super) fn permute_rows(
        &mut self,
        word: Operand,
        crosses: bool,
        source: impl Fn(u8) -> u8,
    ) -> Operand {
        let selectors = (0..ROW).fold(0, |all, lane| {
            all | u64::from(source(lane) % ROW) << (4 * lane)
        });
        let sources = [
            word.into(),
            (selectors as u32).into(),
            ((selectors >> 32) as u32).into(),
            Operand::Undefined.into(),
        ];
        let opcode = if crosses {
            VPermlanex16B32
        } else {
            VPermlane16B32
        };
        self.alu_with(
            opcode,
            &sources,
            Valu {
                opsel: FROM_ANY_LANE,
                ..Valu::default()
            },
        )
    }

    /// Reads lane `(lane & and) ^ xor` of the same 32.
    pub(super) fn swizzle(&mut self, word: Operand, and: u8, xor: u8) -> Operand {
        let (and, xor) = (and & WITHIN_HALF, xor & WITHIN_HALF);
        let source = |lane: u8| (lane & and) ^ xor;
        let pattern = u16::from(and) | u16::from(xor) << 10;
        let control = match and {
            0x1c.. if xor < 4 => Swizzle::quad([0, 1, 2, 3].map(|lane| source(lane).into())),
            _ if self.is_gcn() => match (and, xor) {
                _ if self.is_gfx7() => return self.lds_swizzle(word, pattern),
                (WITHIN_HALF, 7) => Swizzle::dpp16(Swizzle::ROW_HALF_MIRROR),
                (WITHIN_HALF, 8) => Swizzle::dpp16(Swizzle::ROW_ROR + 8),
                (WITHIN_HALF, 15) => Swizzle::dpp16(Swizzle::ROW_MIRROR),
                _ => return self.lds_swizzle(word, pattern),
            },
            WITHIN_HALF if xor < ROW => Swizzle::dpp16(Swizzle::ROW_XMASK + u16::from(xor)),
            ROW if xor < ROW => Swizzle::dpp16(Swizzle::ROW_SHARE + u16::from(xor)),
            ROW.. => return self.permute_rows(word, xor >= ROW, source),
            _ => return self.lds_swizzle(word, pattern),
        };
        self.move_lanes(word, from_any_lane(control))
    }

    pub(super) fn lds_swizzle(&mut self, word: Operand, offset0: u16) -> Operand {
        let result = self.temp(self.vector_class(1));
        self.push(DsSwizzleB32, &[result], &[word]).modifiers = Ds {
            offset0,
            ..Ds::default()
        }
        .into();
        result
    }

    /// Whether `ds_bpermute_b32` reaches every lane of the wave.
    fn permutes_freely(&self) -> bool {
        !self.is_wave64() || self.is_gfx12() || self.is_gcn() && !self.is_gfx7()
    }

    /// GFX7 has no `ds_bpermute_b32`, so each lane's word is offered to all in turn.
    fn offer_each_lane(&mut self, word: Operand, lane: Operand) -> Operand {
        (0..2 * HALF_WAVE).fold(word, |chosen, source| {
            let offered = emit!(self, VReadlaneB32, word, source);
            emit!(
                self,
                VCndmaskB32,
                chosen,
                offered,
                emit!(self, VCmpEqU32, source, lane)
            )
        })
    }

    fn is_lane_id(&self, value: Value) -> bool {
        matches!(
            self.function[value].op,
            Op::Subgroup(SubgroupOp::CountBelow)
        ) && self.function.constant(self.function.argument(value, 0)) == Some(u64::MAX)
    }

    /// A lane's number as `(own & and) ^ xor`.
    fn as_swizzle(&self, lane: Value, depth: u8) -> Option<(u8, u8)> {
        if self.is_lane_id(lane) {
            return Some((u8::MAX, 0));
        }
        let (alu, [inner, constant, _]) = self.function[lane].alu()?;
        let bits = self.function.constant(constant)? as u8;
        let (and, xor) = self.as_swizzle(inner, depth.checked_sub(1)?)?;
        match alu {
            Alu::Xor => Some((and, xor ^ bits)),
            Alu::And => Some((and & bits, xor & bits)),
            Alu::Or => Some((and & !bits, xor | bits)),
            _ => None,
        }
    }

    fn permute(&mut self, byte_address: Operand, word: Operand) -> Operand {
        let result = self.temp(self.vector_class(1));
        self.push(DsBpermuteB32, &[result], &[byte_address, word]);
        result
    }

    /// A whole-wave copy, unless all lanes are on anyway.
    pub(super) fn for_all_lanes(&mut self, word: Operand) -> Operand {
        match self.flow.has_all_lanes() {
            true => self.gather(Bank::Vgpr, &[word]),
            false => self.collect(Class::whole_wave(1), &[word]),
        }
    }

    /// Before GFX11, only an SGPR can carry a word to the other half of the wave.
    pub(super) fn swap_halves(&mut self, word: Operand) -> Operand {
        if self.is_gfx11() {
            return emit!(self, VPermlane64B32, word);
        }
        (0..2 * HALF_WAVE).fold(Operand::Undefined, |swapped, lane| {
            emit!(
                self,
                VWritelaneB32,
                emit!(self, VReadlaneB32, word, lane),
                lane ^ HALF_WAVE,
                swapped
            )
        })
    }

    /// Where a workgroup has room, and no instruction crosses the halves of a wave, each lane
    /// gets a word of LDS. Gives the addresses of its own and of the one that it reads.
    fn exchange_slots(&mut self, lane: Operand) -> Option<[Operand; 2]> {
        let info = &self.function.info;
        let [width, height, depth] = info.workgroup_size;
        let lanes = (width * height * depth).next_multiple_of(2 * HALF_WAVE);
        let (start, is_one_wave) = (
            info.workgroup_bytes.next_multiple_of(4),
            lanes == 2 * HALF_WAVE,
        );
        if self.permutes_freely()
            || self.is_gfx11()
            || info.stage != Stage::Compute
            || start + 4 * lanes > Chip::MAX_LDS_BYTES
        {
            return None;
        }
        self.program.lds_bytes = start + 4 * lanes;
        let own = self.shared(Recipe::OwnSlot, |selector| {
            let index = match is_one_wave {
                true => selector.count_below([ALL_LANES; 2]),
                false => selector.local_index(),
            };
            selector.word_op_with(Alu::Shl, index, 2)
        });
        let other = self.shared(Recipe::ShuffleAddress(lane), |selector| {
            let within_wave = selector.word_op_with(Alu::Shl, lane, 2);
            emit!(selector, VBfiB32, 4 * 2 * HALF_WAVE - 1, within_wave, own)
        });
        Some([own, other])
    }

    /// The lane's number in its workgroup. Before GFX11, each id has a register of its own.
    fn local_index(&mut self) -> Operand {
        let (mut index, mut stride) = (Operand::ZERO, 1);
        for (axis, size) in (0..).zip(self.function.info.workgroup_size) {
            if size > 1 {
                let id = self.argument_in(Register::vgpr(axis, 1), Class::vgpr(1));
                index = match stride {
                    1 => id,
                    _ => emit!(self, VMadU32U24, id, stride, index),
                };
            }
            stride *= size;
        }
        index
    }

    /// A wave's LDS instructions run in order.
    fn through_lds(&mut self, word: Operand, own: Operand, other: Operand) -> Operand {
        let offset0 = self.function.info.workgroup_bytes.next_multiple_of(4) as u16;
        let modifiers = Ds {
            offset0,
            ..Ds::default()
        }
        .into();
        self.open_lds();
        self.push(DsStoreB32, &[], &[own, word]).modifiers = modifiers;
        let result = self.temp(Class::vgpr(1));
        let load = self.push(DsLoadB32, &[result], &[other]);
        (load.modifiers, load.flags) = (modifiers, Flags::READS_WRITABLE);
        result
    }

    /// From GFX10 to GFX11.5 `ds_bpermute_b32` stays within 32 lanes, so a wave of 64 also permutes its
    /// swapped halves.
    pub(super) fn shuffle(&mut self, value: Value, data: Value, lane: Value) {
        const REACH: u8 = 3;
        let half = HALF_WAVE as u8;
        if let Some((and, xor)) = self.as_swizzle(lane, REACH)
            && (!self.is_wave64() || and & half != 0 && xor & half == 0)
        {
            return self.move_words(value, data, |selector, word| {
                selector.swizzle(word, and, xor)
            });
        }
        let lane = self.vector(lane);
        if let Some([own, other]) = self.exchange_slots(lane) {
            return self.move_words(value, data, |selector, word| {
                selector.through_lds(word, own, other)
            });
        }
        if self.is_gfx7() {
            let lane = self.word_op_with(Alu::And, lane, 2 * HALF_WAVE - 1);
            return self.move_words(value, data, |selector, word| {
                selector.offer_each_lane(word, lane)
            });
        }
        let address = self.word_op_with(Alu::Shl, lane, 2);
        if self.permutes_freely() {
            return self.move_words(value, data, |selector, word| {
                selector.permute(address, word)
            });
        }
        let own = self.count_below([ALL_LANES; 2]);
        let difference = emit!(self, VAndB32, HALF_WAVE, emit!(self, VXorB32, own, lane));
        let crosses = emit!(self, VCmpNeU32, 0, difference);
        self.move_words(value, data, |selector, word| {
            let near = selector.permute(address, word);
            let [address, word] = [address, word].map(|each| selector.for_all_lanes(each));
            let far = selector.with_all_lanes(|selector, _| {
                let swapped = selector.swap_halves(word);
                selector.permute(address, swapped)
            });
            emit!(selector, VCndmaskB32, near, far, crosses)
        });
    }
}
