//! Encodes memory instructions and exports.

use smallvec::SmallVec;

use super::{Illegal, Result, Words, require, vgpr};
use crate::Generation::*;
use crate::layout::{Bits, IMAGE_ADDRESSES, Layout, SEGMENTS, VSAMPLE, code, ds, export};
use crate::{Cache, Flags, Format, Instruction, Isa, Operand, Register};

fn sized(operand: impl Into<Operand>, dwords: u8) -> Result<Operand> {
    let operand = operand.into();
    let actual = operand.register().map_or(0, Register::dwords);
    require(actual == dwords, Illegal::Size)?;
    Ok(operand)
}

/// A VGPR tuple that is `Off` when its size is zero.
fn optional_vgpr(operand: Operand, dwords: u8) -> Result<u32> {
    match sized(operand, dwords)? {
        Operand::Off => Ok(0),
        operand => vgpr(operand),
    }
}

impl Layout {
    fn start(&self, instruction: &Instruction, number: u16, mut cache: Cache) -> Bits {
        let mut bits = Bits::new(self.prefix);
        let [low, high] = self.opcode;
        bits.put(low, number & ((1 << low.width()) - 1));
        bits.put(high, number >> low.width());
        if instruction.opcode.has(Flags::ATOMIC) {
            cache.set(Cache::GLC, !instruction.definitions().is_empty());
        }
        for (index, &field) in self.cache.iter().enumerate() {
            bits.put(field, cache.bits() >> index & 1);
        }
        bits
    }
}

/// The register that holds a buffer or image instruction's data, on the way in and out.
fn data_register(instruction: &Instruction, data: Operand) -> Result<Operand> {
    let opcode = instruction.opcode;
    match (instruction.definitions(), data.register()) {
        (&[definition], None) if opcode.has(Flags::LOAD) => Ok(definition.into()),
        (&[definition], Some(old)) if !opcode.has(Flags::STORE) => {
            require(definition.index() == old.index(), Illegal::Tie)?;
            require(definition.dwords() <= old.dwords(), Illegal::Size)?;
            Ok(data)
        }
        ([], Some(_)) if !opcode.has(Flags::LOAD) => Ok(data),
        _ => Err(Illegal::Count),
    }
}

impl Isa {
    pub(super) fn encode_smem(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        let generation = self.generation();
        let layout = Layout::of(Format::Smem, generation);
        let memory = instruction.modifiers.memory();
        let mut bits = layout.start(instruction, number, memory.cache);
        if let [definition] = *instruction.definitions() {
            bits.put(layout.data, self.scalar(definition)?);
        }
        if instruction.operand_count() == 0 {
            return out.push_bits(bits, layout.dwords);
        }
        let base = instruction.operand(0).register().ok_or(Illegal::Kind)?;
        bits.put(layout.base, self.scalar(base)? >> layout.base_shift);
        let is_signed = generation >= Gfx9 && base.dwords() == 2;
        require(memory.offset >= 0 || is_signed, Illegal::Range)?;
        let scalar = match instruction.operand(1) {
            Operand::Off => None,
            Operand::Register(register) => Some(self.scalar(register)?),
            _ => return Err(Illegal::Kind),
        };
        let mut literal = None;
        match scalar {
            _ if generation >= Gfx10 => {
                bits.put(
                    layout.scalar,
                    scalar.map_or(self.scalar(Register::NULL), Ok)?,
                );
                bits.put_signed(layout.offset, memory.offset);
            }
            Some(scalar) if memory.offset == 0 => bits.put(layout.offset, scalar),
            None if generation == Gfx7 => {
                require(memory.offset % 4 == 0, Illegal::Range)?;
                let dwords = memory.offset as u32 / 4;
                literal = (dwords > 0xff).then_some(dwords);
                bits.put(layout.offen, literal.is_none());
                bits.put(layout.offset, literal.map_or(dwords, |_| code::LITERAL));
            }
            _ => {
                bits.put(layout.offen, true);
                bits.put_signed(layout.offset, memory.offset);
                bits.put(layout.idxen, scalar.is_some());
                bits.put(layout.scalar, scalar.unwrap_or(0));
            }
        }
        out.push_bits(bits, layout.dwords)?;
        literal.into_iter().for_each(|dword| out.push(dword));
        Ok(())
    }

    pub(super) fn encode_ds(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        let opcode = instruction.opcode;
        let modifiers = instruction.modifiers.ds();
        let (opcode_field, gds) = ds::header(self.generation());
        let mut bits = Bits::new(ds::PREFIX);
        bits.put(opcode_field, number);
        bits.put(gds, modifiers.gds);
        if opcode.has(Flags::TWO_OFFSETS) {
            bits.put(ds::OFFSETS[0], modifiers.offset0);
            bits.put(ds::OFFSETS[1], modifiers.offset1);
        } else {
            // The ordered and stack instructions use the two halves for flags.
            bits.put(
                ds::OFFSET,
                modifiers.offset0 | u16::from(modifiers.offset1) << 8,
            );
        }
        if let Some(&definition) = instruction.definitions().first() {
            bits.put(ds::DEFINITION, vgpr(definition)?);
        }
        for index in opcode.encoded_operands() {
            let field = ds::SOURCES[opcode.ds_position(index, self.generation())];
            bits.put(field, vgpr(instruction.operand(index))?);
        }
        out.push_bits(bits, 2)
    }

    pub(super) fn encode_buffer(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        let (opcode, generation) = (instruction.opcode, self.generation());
        let layout = Layout::of(opcode.format(), generation);
        let memory = instruction.modifiers.memory();
        let mut bits = layout.start(instruction, number, memory.cache);
        if opcode.operands().is_empty() {
            return out.push_bits(bits, layout.dwords);
        }
        let ty = opcode
            .definitions()
            .first()
            .or(opcode.operands().last())
            .ok_or(Illegal::Count)?;
        let data = data_register(instruction, instruction.operand(3))?;
        let dwords = opcode.buffer_dwords(*ty, generation) + u8::from(memory.tfe);
        bits.put(layout.data, vgpr(sized(data, dwords)?)?);
        let base = self.scalar(sized(instruction.operand(0), 4)?)?;
        bits.put(layout.base, base >> layout.base_shift);
        bits.put(
            layout.address,
            optional_vgpr(instruction.operand(1), memory.address_dwords())?,
        );
        let scalar = match instruction.operand(2) {
            Operand::Off | Operand::ZERO if generation >= Gfx12 => Register::NULL.into(),
            Operand::Off => Operand::ZERO,
            Operand::Literal(_) => return Err(Illegal::Literal),
            other => other,
        };
        bits.put(layout.scalar, self.scalar(scalar)?);
        bits.put(layout.offset, memory.offset as u32);
        bits.put(layout.offen, memory.offen);
        bits.put(layout.idxen, memory.idxen);
        bits.put(layout.addr64, memory.addr64);
        bits.put(layout.tfe, memory.tfe);
        match opcode.format() {
            Format::Mtbuf => bits.put(layout.format, memory.format),
            // GFX12 wants a valid format although it ignores it.
            _ => bits.put(layout.format, layout.format.exists()),
        }
        out.push_bits(bits, layout.dwords)
    }

    pub(super) fn encode_flat(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        let (opcode, generation) = (instruction.opcode, self.generation());
        let format = opcode.format();
        let layout = Layout::of(format, generation);
        let memory = instruction.modifiers.memory();
        let mut bits = layout.start(instruction, number, memory.cache);
        let segment = SEGMENTS
            .iter()
            .position(|&other| other == format)
            .unwrap_or(0);
        bits.put(layout.segment, segment as u32);
        let is_signed = format != Format::Flat || generation >= Gfx12;
        require(memory.offset >= 0 || is_signed, Illegal::Range)?;
        bits.put_signed(layout.offset, memory.offset);

        let (address, base) = (instruction.operand(0), instruction.operand(1));
        let (has_address, has_base) = (address != Operand::Off, base != Operand::Off);
        let scalar = match format {
            Format::Scratch if has_base => {
                require(!has_address || generation >= Gfx11, Illegal::Kind)?;
                self.scalar(sized(base, 1)?)?
            }
            Format::Global if has_base => self.scalar(sized(base, 2)?)?,
            _ if has_base => return Err(Illegal::Kind),
            Format::Flat if generation < Gfx10 => 0,
            Format::Scratch if !has_address && generation < Gfx11 => {
                require(generation == Gfx10_3, Illegal::Kind)?;
                code::NO_ADDRESS
            }
            _ if generation < Gfx10 => code::NO_ADDRESS,
            _ => self.scalar(Register::NULL)?,
        };
        bits.put(layout.scalar, scalar);
        let dwords = opcode.flat_address_dwords(has_address, has_base);
        bits.put(layout.address, optional_vgpr(address, dwords)?);
        bits.put(
            layout.offen,
            format == Format::Scratch && has_address && layout.offen.exists(),
        );

        match (instruction.definitions(), opcode.definitions()) {
            (&[definition], [ty]) => {
                bits.put(
                    layout.definition,
                    vgpr(sized(definition, ty.dwords(self.wave))?)?,
                );
            }
            ([], _) if !opcode.has(Flags::LOAD) => {}
            _ => return Err(Illegal::Count),
        }
        if let (Some(ty), false) = (opcode.operands().get(2), opcode.has(Flags::LOAD)) {
            bits.put(
                layout.data,
                vgpr(sized(instruction.operand(2), ty.dwords(self.wave))?)?,
            );
        }
        out.push_bits(bits, layout.dwords)
    }

    pub(super) fn encode_image(
        self,
        instruction: &Instruction,
        number: u16,
        out: &mut Words,
    ) -> Result {
        let (opcode, generation) = (instruction.opcode, self.generation());
        let layout = match generation {
            Gfx12 if opcode.uses_sample_encoding() => &VSAMPLE,
            _ => Layout::of(Format::Mimg, generation),
        };
        let image = instruction.modifiers.image();
        let fields = &layout.image;
        let mut bits = layout.start(instruction, number, image.cache);
        bits.put(fields.dmask, image.dmask);
        if fields.dim.exists() {
            bits.put(fields.dim, image.dim as u8);
        } else {
            bits.put(fields.array, image.dim.is_layered());
        }
        // GFX12 has no bit for it where there is no sampler, and it means nothing there.
        bits.put(fields.unorm, image.unorm && fields.unorm.exists());
        bits.put(fields.r128, image.r128);
        bits.put(fields.a16, image.a16);
        bits.put(fields.d16, image.d16);
        bits.put(fields.lwe, image.lwe);
        bits.put(layout.tfe, image.tfe);

        let base = instruction.operand(0);
        require(
            base.register().is_some_and(|base| base.dwords() >= 4),
            Illegal::Size,
        )?;
        bits.put(layout.base, self.scalar(base)? >> layout.base_shift);
        if opcode.has(Flags::SAMPLER) {
            let sampler = self.scalar(sized(instruction.operand(1), 4)?)?;
            bits.put(layout.scalar, sampler >> layout.base_shift);
        }
        let data = data_register(instruction, instruction.operand(2))?;
        bits.put(
            layout.data,
            vgpr(sized(data, image.data_dwords(opcode, generation))?)?,
        );

        let addresses = self.image_addresses(instruction)?;
        let (&first, rest) = addresses.split_first().ok_or(Illegal::Count)?;
        if generation >= Gfx12 {
            for (&field, &address) in IMAGE_ADDRESSES.iter().zip(&addresses) {
                bits.put(field, address.number());
            }
            return out.push_bits(bits, layout.dwords);
        }
        bits.put(layout.address, first.number());
        bits.put(fields.nsa, rest.len().div_ceil(4) as u32);
        out.push_bits(bits, layout.dwords)?;
        for chunk in rest.chunks(4) {
            out.push(
                chunk
                    .iter()
                    .rev()
                    .fold(0, |dword, vgpr| dword << 8 | u32::from(vgpr.number())),
            );
        }
        Ok(())
    }

    /// The registers that the address fields stand for.
    pub(crate) fn image_addresses(
        self,
        instruction: &Instruction,
    ) -> Result<SmallVec<[Register; 13]>> {
        let (opcode, generation) = (instruction.opcode, self.generation());
        let image = instruction.modifiers.image();
        let limit = generation.image_address_limit(opcode.uses_sample_encoding());
        let count = instruction.operand_count().saturating_sub(3);
        let parts = image.ray_parts(opcode).filter(|_| generation >= Gfx11);
        let (mut fields, mut total) = (SmallVec::new(), 0);
        for (index, tuple) in instruction.operands().skip(3).enumerate() {
            let tuple = tuple
                .register()
                .filter(|tuple| tuple.is_vgpr())
                .ok_or(Illegal::Kind)?;
            let dwords = tuple.dwords();
            total += u32::from(dwords);
            if count == 1 && generation < Gfx12 {
                fields.push(tuple);
            } else if let Some(parts) = parts {
                require(parts.get(index) == Some(&dwords), Illegal::Size)?;
                fields.push(tuple);
            } else {
                // From GFX11 the last field stands for all that is left.
                let room = limit.saturating_sub(fields.len()) as u8;
                let runs_on = generation >= Gfx11 && index + 1 == count && room > 0;
                require(dwords <= room || runs_on, Illegal::Count)?;
                let singles = dwords.min(room) - 1;
                fields.extend((0..singles).map(|offset| tuple.part(offset, 1)));
                fields.push(tuple.part(singles, dwords - singles));
            }
        }
        // Before GFX10 the descriptor, not the instruction, says how many coordinates there are.
        require(
            total == image.address_dwords(opcode).into() || generation < Gfx10,
            Illegal::Size,
        )?;
        Ok(fields)
    }

    pub(super) fn encode_export(self, instruction: &Instruction, out: &mut Words) -> Result {
        let modifiers = instruction.modifiers.export();
        let legal = match self.generation() >= Gfx11 {
            true => !modifiers.compressed && !modifiers.valid_mask,
            false => !modifiers.row,
        };
        require(legal, Illegal::Modifier)?;
        let mut bits = Bits::new(export::prefix(self.generation()));
        bits.put(export::ENABLE, modifiers.enable);
        bits.put(export::TARGET, modifiers.target);
        bits.put(export::COMPRESSED, modifiers.compressed);
        bits.put(export::DONE, modifiers.done);
        bits.put(export::VALID_MASK, modifiers.valid_mask);
        bits.put(export::ROW, modifiers.row);
        for (index, operand) in instruction.operands().enumerate() {
            if modifiers.reads(index) && operand != Operand::Off {
                bits.put(export::SOURCES[index], vgpr(operand)?);
            }
        }
        out.push_bits(bits, 2)
    }
}
