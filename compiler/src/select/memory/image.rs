//! Images, and buffers that are accessed by element.

use raddle_isa::{Dim, Image, Memory};

use super::opcodes;
use super::order::Direction;
use crate::ir::hardware::{
    BufferFormat, ImageInstruction, ImageOpcode, ImageVariant, IndexedAccess,
};
use crate::ir::{AtomicOp, Space, Value};
use crate::mir::{Bank, Class, Operand};
use crate::select::Selector;
use crate::select::values::{Words, dwords_of};

/// The position of an image instruction's data among its operands.
const IMAGE_DATA: u8 = 2;

impl Selector<'_> {
    /// A sparse load leaves the registers of absent texels as they are.
    fn zeros(&mut self, dwords: u8) -> Operand {
        self.collect(
            Class::vgpr(dwords),
            &Words::from_elem(Operand::ZERO, dwords.into()),
        )
    }

    fn indexed_operands(
        &mut self,
        value: Value,
        access: IndexedAccess,
        direction: Direction,
    ) -> (Words, Memory) {
        let [descriptor, index, offset] = self.arguments(value);
        let offset = self.scalar(offset);
        let uses = [
            self.in_bank(Bank::Sgpr, descriptor),
            self.vector(index),
            self.scalar_offset(offset),
        ];
        let memory = Memory {
            offset: access.offset.into(),
            cache: self.cache_policy(access.coherence, direction),
            idxen: true,
            tfe: access.sparse,
            format: if let BufferFormat::Typed(format) = access.format {
                format
            } else {
                0
            },
            ..Memory::default()
        };
        (Words::from_slice(&uses), memory)
    }

    pub(in crate::select) fn indexed_load(&mut self, value: Value, access: IndexedAccess) {
        let ty = self.function[value].ty;
        let dwords = dwords_of(ty);
        let opcode = match (ty.bits, ty.count, access.format) {
            (8 | 16, 1, BufferFormat::Raw) => Some(opcodes::load(Space::Buffer, ty.bytes())),
            (8 | 16, ..) => None,
            _ => opcodes::indexed(access.format, false, dwords - u8::from(access.sparse)),
        };
        let Some(opcode) = opcode else {
            return self.unsupported();
        };
        let (mut uses, memory) = self.indexed_operands(value, access, Direction::Load);
        let tied = access.sparse.then_some(uses.len() as u8);
        uses.extend(tied.map(|_| self.zeros(dwords)));
        let result = self.temp(Class::vgpr(dwords));
        let load = self.push(opcode, &[result], &uses);
        (load.modifiers, load.tied) = (memory.into(), tied);
        self.order_load(access.coherence.load_effect());
        self.define_result(value, result);
    }

    pub(in crate::select) fn indexed_store(&mut self, value: Value, access: IndexedAccess) {
        let data = self.function.argument(value, 3);
        let ty = self.function[data].ty;
        let Some(opcode) =
            opcodes::indexed(access.format, true, dwords_of(ty)).filter(|_| ty.bits >= 32)
        else {
            return self.unsupported();
        };
        let (mut uses, memory) = self.indexed_operands(value, access, Direction::Store);
        uses.push(self.tuple_to_store(data));
        self.without_helpers(|selector| {
            selector.push(opcode, &[], &uses).modifiers = memory.into()
        });
    }

    /// A tuple in VGPRs, where undefined components cost no move.
    fn tuple_to_store(&mut self, data: Value) -> Operand {
        let function = self.function;
        let is_undefined = |each: &Value| matches!(function[*each].op, crate::ir::Op::Undef);
        let components = function.arguments(data);
        if !matches!(function[data].op, crate::ir::Op::Tuple)
            || function[data].ty.bits != 32
            || !components.iter().any(is_undefined)
        {
            return self.vector(data);
        }
        let word = |each: &Value| {
            if is_undefined(each) {
                Operand::Undefined
            } else {
                self.word(*each, 0)
            }
        };
        let words: Words = components.iter().map(word).collect();
        self.gather(Bank::Vgpr, &words)
    }

    pub(in crate::select) fn indexed_atomic(
        &mut self,
        value: Value,
        access: IndexedAccess,
        op: AtomicOp,
    ) {
        let [_, _, _, data, expected] = self.arguments(value);
        let Some(opcode) =
            opcodes::atomic(op, Space::Buffer, self.function[data].ty.bits == 64, true)
        else {
            return self.unsupported();
        };
        let (mut uses, memory) = self.indexed_operands(value, access, Direction::Atomic);
        let data = self.atomic_data(data, expected);
        let result = self.atomic_result(value, data.dwords());
        let tied = result.map(|_| uses.len() as u8);
        uses.push(data);
        self.without_helpers(|selector| {
            let atomic = selector.push(opcode, result.as_slice(), &uses);
            (atomic.modifiers, atomic.tied) = (memory.into(), tied);
        });
    }

    /// Each word in a register of its own, as far as the encoding allows, and the rest as a tuple.
    fn image_address(&mut self, words: &[Value], has_sampler: bool, uses: &mut Words) {
        let limit = self.generation.image_address_limit(has_sampler);
        let separate = match words.len() {
            count if count <= limit => count,
            _ if self.is_gfx11() => limit - 1,
            _ => 0,
        };
        uses.extend(words[..separate].iter().map(|&word| self.vector(word)));
        let mut rest: Words = words[separate..]
            .iter()
            .map(|&word| self.word(word, 0))
            .collect();
        let is_whole_wave = |word: &Operand| {
            word.class()
                .is_some_and(|class| class.bank == Bank::WholeWave)
        };
        if rest.iter().any(is_whole_wave) {
            for word in rest
                .iter_mut()
                .filter(|word| word.is_vector() && !is_whole_wave(word))
            {
                *word = self.collect(Class::whole_wave(1), &[*word]);
            }
            let class = Class::whole_wave(rest.len() as u8);
            uses.push(self.with_whole_quads(false, |selector| selector.collect(class, &rest)));
        } else if !rest.is_empty() {
            uses.push(self.gather(Bank::Vgpr, &rest));
        }
    }

    pub(in crate::select) fn image(&mut self, value: Value, image: ImageInstruction) {
        let function = self.function;
        let (Some(opcode), &[descriptor, sampler, data, ref address @ ..]) = (
            opcodes::image(image, self.is_gfx12()),
            function.arguments(value),
        ) else {
            return self.unsupported();
        };
        let direction = match image.action {
            ImageOpcode::Store => Direction::Store,
            ImageOpcode::Atomic(_) => Direction::Atomic,
            _ => Direction::Load,
        };
        let ty = function[data.present().unwrap_or(value)].ty;
        let modifiers = Image {
            dmask: image.channels,
            dim: Dim::ALL[usize::from(image.dimension) % Dim::ALL.len()],
            cache: self.cache_policy(image.coherence, direction),
            unorm: self.is_gcn() && sampler.is_none(),
            d16: ty.bits == 16,
            a16: address
                .first()
                .is_some_and(|&pair| function[pair].ty.bits == 16),
            tfe: image.variant.contains(ImageVariant::SPARSE),
            ..Image::default()
        };
        let mut uses = Words::new();
        uses.push(self.in_bank(Bank::Sgpr, descriptor));
        uses.push(
            sampler
                .present()
                .map_or(Operand::Off, |sampler| self.in_bank(Bank::Sgpr, sampler)),
        );
        uses.push(match data.present() {
            Some(data) => self.tuple_to_store(data),
            None if modifiers.tfe => self.zeros(dwords_of(ty)),
            None => Operand::Off,
        });
        self.image_address(address, !sampler.is_none(), &mut uses);

        if direction == Direction::Load {
            let result = self.temp(Class::vgpr(dwords_of(ty)));
            let load = self.push(opcode, &[result], &uses);
            (load.modifiers, load.tied) = (modifiers.into(), modifiers.tfe.then_some(IMAGE_DATA));
            self.order_load(image.coherence.load_effect());
            return self.define_result(value, result);
        }
        let result = self.atomic_result(value, dwords_of(ty));
        self.without_helpers(|selector| {
            let write = selector.push(opcode, result.as_slice(), &uses);
            (write.modifiers, write.tied) = (modifiers.into(), result.map(|_| IMAGE_DATA));
        });
    }
}
