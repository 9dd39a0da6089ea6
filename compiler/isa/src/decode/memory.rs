//! Decodes memory instructions and exports.

use super::{Reader, Result};
use crate::Generation::*;
use crate::layout::{IMAGE_ADDRESSES, Layout, code, ds, export};
use crate::{
    Cache, Dim, Ds, Export, Flags, Format, Image, Instruction, Memory, Opcode, Operand, Register,
    Type,
};

impl Reader<'_> {
    /// The instruction so far, its cache policy, and whether it has a definition.
    fn start_memory(
        &mut self,
        format: Format,
        layout: &Layout,
    ) -> Result<(Instruction, Cache, bool)> {
        let [low, high] = layout.opcode;
        let number = self.bits.get(low) | self.bits.get(high) << low.width();
        let instruction = self.start(format, number, layout.dwords)?;
        let policy = layout
            .cache
            .iter()
            .rev()
            .fold(0, |all, &bit| all << 1 | self.bits.byte(bit));
        let mut cache = Cache::from_bits_retain(policy);
        let mut defines = !instruction.opcode.definitions().is_empty();
        if instruction.opcode.has(Flags::ATOMIC) {
            defines = cache.contains(Cache::GLC);
            cache.remove(Cache::GLC);
        }
        Ok((instruction, cache, defines))
    }

    fn base(&self, layout: &Layout, dwords: u8) -> Operand {
        self.register(self.bits.get(layout.base) << layout.base_shift, dwords)
            .into()
    }

    pub(super) fn smem(&mut self) -> Result {
        let (bits, generation) = (self.bits, self.isa.generation());
        let layout = Layout::of(Format::Smem, generation);
        let (mut instruction, cache, _) = self.start_memory(Format::Smem, layout)?;
        if let [ty] = *instruction.opcode.definitions() {
            instruction.push_definition(self.scalar(layout.data, ty));
        }
        let Some(base) = instruction.opcode.operands().first() else {
            return Ok(instruction);
        };
        let scalar = self.scalar(layout.scalar, Type::B32);
        let (scalar, offset) = match (generation, bits.flag(layout.offen)) {
            (Gfx7, true) => (None, bits.get(layout.offset) as i32 * 4),
            (Gfx7, false) if bits.get(layout.offset) == code::LITERAL => {
                (None, (self.extension() << 2) as i32)
            }
            (Gfx7 | Gfx8 | Gfx9, false) => (Some(self.scalar(layout.offset, Type::B32)), 0),
            (Gfx8 | Gfx9, true) => (
                bits.flag(layout.idxen).then_some(scalar),
                bits.signed(layout.offset),
            ),
            _ => (
                Some(scalar).filter(|scalar| !scalar.is_null()),
                bits.signed(layout.offset),
            ),
        };
        instruction.push_operand(self.base(layout, base.dwords(self.isa.wave)));
        instruction.push_operand(scalar.into());
        Ok(instruction.with(Memory {
            offset,
            cache,
            ..Memory::default()
        }))
    }

    pub(super) fn ds(&mut self) -> Result {
        let (bits, generation) = (self.bits, self.isa.generation());
        let (opcode_field, gds) = ds::header(generation);
        let mut instruction = self.start(Format::Ds, bits.get(opcode_field), 2)?;
        let opcode = instruction.opcode;
        // The stack instructions update their address too.
        for (ty, field) in opcode
            .definitions()
            .iter()
            .zip([ds::DEFINITION, ds::SOURCES[0]])
        {
            instruction.push_definition(self.vgpr(field, ty.dwords(self.isa.wave)));
        }
        let field = |index| ds::SOURCES[opcode.ds_position(index, generation)];
        let first_vgpr = u32::from(Register::FIRST_VGPR);
        let codes = opcode
            .encoded_operands()
            .map(|index| first_vgpr + bits.get(field(index)));
        self.operands(&mut instruction, codes);
        let (offset0, offset1) = match opcode.has(Flags::TWO_OFFSETS) {
            true => (bits.get(ds::OFFSETS[0]), bits.byte(ds::OFFSETS[1])),
            false => (bits.get(ds::OFFSET), 0),
        };
        Ok(instruction.with(Ds {
            offset0: offset0 as u16,
            offset1,
            gds: bits.flag(gds),
        }))
    }

    pub(super) fn buffer(&mut self, format: Format) -> Result {
        let (bits, generation) = (self.bits, self.isa.generation());
        let layout = Layout::of(format, generation);
        let (mut instruction, cache, defines) = self.start_memory(format, layout)?;
        let opcode = instruction.opcode;
        let Some(&ty) = opcode.definitions().first().or(opcode.operands().last()) else {
            return Ok(instruction);
        };
        let memory = Memory {
            offset: bits.get(layout.offset) as i32,
            cache,
            offen: bits.flag(layout.offen),
            idxen: bits.flag(layout.idxen),
            addr64: bits.flag(layout.addr64),
            tfe: bits.flag(layout.tfe),
            format: if format == Format::Mtbuf {
                bits.byte(layout.format)
            } else {
                0
            },
        };
        let data = self.vgpr(
            layout.data,
            opcode.buffer_dwords(ty, generation) + u8::from(memory.tfe),
        );
        if defines {
            instruction.push_definition(data);
        }
        instruction.push_operand(self.base(layout, 4));
        instruction.push_operand(self.address(layout, memory.address_dwords()));
        instruction.push_operand(self.source(bits.get(layout.scalar), Type::B32));
        if opcode.operands().len() > 3 {
            instruction.push_operand(data.into());
        }
        Ok(instruction.with(memory))
    }

    fn address(&self, layout: &Layout, dwords: u8) -> Operand {
        (dwords > 0)
            .then(|| self.vgpr(layout.address, dwords))
            .into()
    }

    pub(super) fn flat(&mut self, format: Format) -> Result {
        let (bits, generation, wave) = (self.bits, self.isa.generation(), self.isa.wave);
        let layout = Layout::of(format, generation);
        let (mut instruction, cache, defines) = self.start_memory(format, layout)?;
        let opcode = instruction.opcode;
        let memory = Memory {
            offset: bits.signed(layout.offset),
            cache,
            ..Memory::default()
        };
        if opcode.operands().is_empty() {
            return Ok(instruction.with(memory));
        }
        if let ([ty], true) = (opcode.definitions(), defines) {
            instruction.push_definition(self.vgpr(layout.definition, ty.dwords(wave)));
        }
        let base = self.scalar(
            layout.scalar,
            if format == Format::Global {
                Type::B64
            } else {
                Type::B32
            },
        );
        let is_marked = generation < Gfx11 && bits.get(layout.scalar) == code::NO_ADDRESS;
        let has_base = format != Format::Flat && !base.is_null() && !is_marked;
        let has_address = match generation {
            Gfx9 => !has_base,
            Gfx10 | Gfx10_3 => base.is_null(),
            _ => bits.flag(layout.offen),
        };
        let dwords = opcode.flat_address_dwords(has_address, has_base);
        instruction.push_operand(self.address(layout, dwords));
        instruction.push_operand(has_base.then_some(base).into());
        if let Some(ty) = opcode.operands().get(2) {
            let field = if opcode.has(Flags::TIED) {
                layout.definition
            } else {
                layout.data
            };
            instruction.push_operand(self.vgpr(field, ty.dwords(wave)).into());
        }
        Ok(instruction.with(memory))
    }

    pub(super) fn image(&mut self, layout: &Layout) -> Result {
        let (bits, generation) = (self.bits, self.isa.generation());
        let (mut instruction, cache, defines) = self.start_memory(Format::Mimg, layout)?;
        let (opcode, fields) = (instruction.opcode, &layout.image);
        let image = Image {
            dmask: bits.byte(fields.dmask),
            dim: match bits.flag(fields.array) {
                true => Dim::D1Array,
                false => Dim::ALL[bits.get(fields.dim) as usize],
            },
            cache,
            unorm: bits.flag(fields.unorm),
            r128: bits.flag(fields.r128),
            a16: bits.flag(fields.a16),
            d16: bits.flag(fields.d16),
            tfe: bits.flag(layout.tfe),
            lwe: bits.flag(fields.lwe),
        };
        let data = self.vgpr(layout.data, image.data_dwords(opcode, generation));
        if defines {
            instruction.push_definition(data);
        }
        let sampler = self.register(bits.get(layout.scalar) << layout.base_shift, 4);
        instruction.push_operand(self.base(layout, opcode.operands()[0].dwords(self.isa.wave)));
        instruction.push_operand(opcode.has(Flags::SAMPLER).then_some(sampler).into());
        instruction.push_operand((!opcode.has(Flags::LOAD)).then_some(data).into());

        let mut numbers = smallvec::SmallVec::<[u8; 16]>::new();
        if generation >= Gfx12 {
            let limit = generation.image_address_limit(layout.scalar.exists());
            numbers.extend(
                IMAGE_ADDRESSES[..limit]
                    .iter()
                    .map(|&field| bits.byte(field)),
            );
        } else {
            self.len += bits.get(fields.nsa) as usize;
            let further = self.code.iter().take(self.len).skip(self.fixed);
            numbers.push(bits.byte(layout.address));
            numbers.extend(further.flat_map(|dword| dword.to_le_bytes()));
        }
        let parts = image.ray_parts(opcode).filter(|_| generation >= Gfx11);
        let mut left = image.address_dwords(opcode);
        for (index, &number) in numbers.iter().enumerate() {
            let dwords = match parts.and_then(|parts| parts.get(index)) {
                _ if left == 0 => break,
                _ if index + 1 == numbers.len() => left,
                Some(&dwords) => dwords,
                None => 1,
            };
            instruction.push_operand(Register::vgpr(number.into(), dwords).into());
            left -= dwords;
        }
        Ok(instruction.with(image))
    }

    pub(super) fn export(&mut self) -> Instruction {
        let bits = self.bits;
        self.len = 2;
        let modifiers = Export {
            target: bits.byte(export::TARGET),
            enable: bits.byte(export::ENABLE),
            done: bits.flag(export::DONE),
            compressed: bits.flag(export::COMPRESSED) && self.isa.generation() < Gfx11,
            valid_mask: bits.flag(export::VALID_MASK) && self.isa.generation() < Gfx11,
            row: bits.flag(export::ROW),
        };
        let operands: [Operand; 4] = std::array::from_fn(|index| {
            modifiers
                .reads(index)
                .then(|| self.vgpr(export::SOURCES[index], 1))
                .into()
        });
        Instruction::new(Opcode::Exp, &[], &operands).with(modifiers)
    }
}
