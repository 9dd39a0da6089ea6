//! Splits an address between a base, an SGPR, a VGPR and the instruction's constant.

use raddle_isa::{Cache, Ds, Format, Generation, Memory, Opcode};

use crate::ir::{Access, Alu, Flags, Space, Value};
use crate::mir::{Bank, Class, Instruction, Op, Operand, SCRATCH_DESCRIPTOR};
use crate::select::Selector;
use crate::select::values::{Words, constant_bits, halves};

const MOST_ALIGNED: u32 = 64;

#[derive(Clone, Copy)]
pub(super) struct Address {
    /// Constant data is a buffer here.
    pub space: Space,
    /// A descriptor, or a global address in SGPRs.
    pub base: Operand,
    pub scalar: Operand,
    pub vector: Operand,
    pub offset: u32,
    /// Of all but `offset`.
    pub align: u32,
}

/// An offset, as up to two words and a constant.
#[derive(Clone, Copy)]
struct Terms {
    scalar: Option<Operand>,
    vector: Option<Operand>,
    constant: u32,
    align: u32,
}

impl Selector<'_> {
    /// `largest` is the most that the instruction's constant may be. Only sums that cannot wrap
    /// come apart, except in LDS, where addresses wrap as the sum does.
    fn terms(
        &mut self,
        mut offset: Value,
        access: Access,
        largest: u32,
        splits_banks: bool,
    ) -> Terms {
        let function = self.function;
        let mut terms = Terms {
            scalar: None,
            vector: None,
            constant: access.offset,
            align: access.align.max(1).into(),
        };
        let sum = |value: Value| {
            let is_exact =
                function[value].flags.contains(Flags::NO_WRAP) || access.space == Space::Workgroup;
            function.match_alu(value, Alu::IAdd).filter(|_| is_exact)
        };
        // A vector buffer instruction's constant is added modulo 2^32 too.
        let with_constant = function.match_alu(offset, Alu::IAdd);
        if let Some([rest, constant, _]) = sum(offset).or(with_constant.filter(|_| splits_banks))
            && let Some(constant) = function.constant(constant)
            && constant + u64::from(terms.constant) <= largest.into()
            && constant % 4 == 0
        {
            terms.align = terms
                .align
                .min(1 << (constant as u32 | MOST_ALIGNED).trailing_zeros());
            (offset, terms.constant) = (rest, terms.constant + constant as u32);
        }
        let word = self.word(offset, 0);
        match (constant_bits(word), sum(offset).filter(|_| splits_banks)) {
            (Some(bits), _) if access.space != Space::Global || bits == 0 => {
                terms.constant = terms.constant.wrapping_add(bits);
                terms.align = if access.space == Space::Global {
                    terms.align
                } else {
                    MOST_ALIGNED
                };
            }
            (_, Some([a, b, _]))
                if self.is_vector(a) != self.is_vector(b)
                    && !self.is_gfx7()
                    && function.constant(b).is_none()
                    && self.analysis.uses(offset) == 1 =>
            {
                let (vector, scalar) = if self.is_vector(a) { (a, b) } else { (b, a) };
                (terms.vector, terms.scalar) =
                    (Some(self.word(vector, 0)), Some(self.word(scalar, 0)));
            }
            _ if word.is_vector() => terms.vector = Some(word),
            _ => terms.scalar = Some(word),
        }
        terms
    }

    /// Moves what the instruction's constant cannot hold into a register.
    fn fit_constant(&mut self, terms: &mut Terms, largest: u32, prefers_scalar: bool) {
        if terms.constant <= largest {
            return;
        }
        // A round excess is the same for neighbouring accesses.
        let kept = terms.constant % (1 << largest.ilog2());
        let excess = Operand::b32(terms.constant - kept);
        terms.constant = kept;
        let term = if terms.vector.is_none() || prefers_scalar {
            &mut terms.scalar
        } else {
            &mut terms.vector
        };
        *term = Some(match *term {
            Some(word) => self.word_op(Alu::IAdd, word, excess),
            None => excess,
        });
    }

    fn constant_data_descriptor(&mut self) -> Operand {
        if let Some(descriptor) = self.remembered(Value::NONE, Bank::Sgpr) {
            return descriptor;
        }
        let address = self.temp(Class::sgpr(2));
        self.pseudo(Op::ConstantData, &[address], &[]);
        self.scc = None;
        let [low, high] = halves(address);
        let high = self.field(high, 0, 16, false);
        let size =
            Operand::b32((self.function.info.constant_data.len() as u32).next_multiple_of(4));
        let format = Operand::b32(self.generation.raw_buffer_format());
        let descriptor = self.collect(Class::sgpr(4), &[low, high, size, format]);
        self.remember(Value::NONE, descriptor)
    }

    fn descriptor(&mut self, space: Space, base: Value) -> Operand {
        match space {
            Space::ConstantData => self.constant_data_descriptor(),
            _ => self.in_bank(Bank::Sgpr, base),
        }
    }

    /// A word where an instruction takes an SGPR or, before GFX12, an inline constant.
    pub(super) fn scalar_offset(&mut self, word: Operand) -> Operand {
        match word {
            Operand::ZERO => word,
            Operand::Inline(_) if !self.is_gfx12() => word,
            _ => self.gather(Bank::Sgpr, &[word]),
        }
    }

    /// The terms as one VGPR. If they are `offset` itself, its copies are shared.
    fn vector_offset(&mut self, terms: Terms, offset: Value) -> Operand {
        match terms.vector.or(terms.scalar).unwrap_or(Operand::ZERO) {
            word if word == self.word(offset, 0) && !offset.is_none() => self.vector(offset),
            word => self.gather(Bank::Vgpr, &[word]),
        }
    }

    pub(super) fn scalar_address(&mut self, value: Value, access: Access, bytes: u32) -> Address {
        let [base, offset] = self.arguments(value);
        let largest = self.generation.max_smem_offset() as u32 - bytes;
        // Before GFX9 the instruction takes an SGPR or a constant, so a sum is best left whole.
        let foldable = if self.generation < Generation::Gfx9 {
            0
        } else {
            largest
        };
        let mut terms = self.terms(offset, access, foldable, false);
        if let Some(word) = terms.vector.take() {
            let shared = word == self.word(offset, 0);
            terms.scalar = Some(if shared {
                self.scalar(offset)
            } else {
                self.gather(Bank::Sgpr, &[word])
            });
        }
        self.fit_constant(&mut terms, largest, true);
        Address {
            space: if access.space == Space::Global {
                Space::Global
            } else {
                Space::Buffer
            },
            base: self.descriptor(access.space, base),
            scalar: terms
                .scalar
                .map_or(Operand::Off, |word| self.gather(Bank::Sgpr, &[word])),
            vector: Operand::Off,
            offset: terms.constant,
            align: terms.align,
        }
    }

    pub(super) fn address(&mut self, value: Value, access: Access, bytes: u32) -> Address {
        let [base, offset] = self.arguments(value);
        let space = if access.space == Space::ConstantData {
            Space::Buffer
        } else {
            access.space
        };
        let is_early = self.generation < Generation::Gfx9;
        let largest = match space {
            Space::Buffer => self.generation.max_buffer_offset() as u32,
            Space::Scratch if is_early => self.generation.max_buffer_offset() as u32,
            // [`Self::displaced`] adds it all.
            Space::Global if is_early => u32::MAX - 1,
            Space::Workgroup => u16::MAX.into(),
            _ => *self.generation.flat_offsets().end() as u32,
        } + 1
            - bytes;
        let mut terms = self.terms(offset, access, largest, space == Space::Buffer);
        self.fit_constant(
            &mut terms,
            largest,
            space == Space::Buffer && !self.is_gfx7(),
        );
        let off = Operand::Off;
        let (base, scalar, vector) = match space {
            // The SGPR offset of GFX7 escapes the range check, and no chip's is swizzled.
            Space::Buffer | Space::Scratch
                if self.is_gfx7() || is_early && space == Space::Scratch =>
            {
                let vector = terms
                    .vector
                    .or(terms.scalar)
                    .map(|_| self.vector_offset(terms, offset));
                let descriptor = match space {
                    Space::Scratch => Operand::Fixed(SCRATCH_DESCRIPTOR),
                    _ => self.descriptor(access.space, base),
                };
                (descriptor, Operand::ZERO, vector.unwrap_or(off))
            }
            Space::Global if is_early => (off, off, self.flat_address(base, terms)),
            Space::Buffer => {
                let scalar = self.scalar_offset(terms.scalar.unwrap_or(Operand::ZERO));
                (
                    self.descriptor(access.space, base),
                    scalar,
                    terms.vector.unwrap_or(off),
                )
            }
            Space::Workgroup => (off, off, self.vector_offset(terms, offset)),
            Space::Global if !self.is_vector(base) => (
                self.in_bank(Bank::Sgpr, base),
                off,
                self.vector_offset(terms, offset),
            ),
            Space::Global => self.divergent_address(base, terms),
            Space::Scratch => match (terms.vector, terms.scalar) {
                (Some(word), _) => (off, off, word),
                (_, None) if self.generation >= Generation::Gfx10_3 => (off, off, off),
                (_, word) => (
                    self.gather(Bank::Sgpr, &[word.unwrap_or(Operand::ZERO)]),
                    off,
                    off,
                ),
            },
            _ => {
                self.unsupported();
                (off, off, off)
            }
        };
        if space == Space::Workgroup {
            self.open_lds();
        }
        Address {
            space,
            base,
            scalar,
            vector,
            offset: terms.constant,
            align: terms.align,
        }
    }

    /// Before GFX9 a global address is a pair of VGPRs and nothing else.
    fn flat_address(&mut self, base: Value, terms: Terms) -> Operand {
        let Some(offset) = terms.vector.or(terms.scalar) else {
            return self.vector(base);
        };
        let sum = self.wide_op(Alu::IAdd, self.wide_words(base), [offset, Operand::ZERO]);
        self.gather(Bank::Vgpr, &sum)
    }

    /// The address `at` bytes further on.
    pub(super) fn displaced(&mut self, mut address: Address, at: u32) -> Address {
        address.offset = address.offset.wrapping_add(at);
        if self.generation < Generation::Gfx9 && address.space == Space::Global {
            let offset = Operand::b32(std::mem::take(&mut address.offset));
            let sum = self.wide_op(Alu::IAdd, halves(address.vector), [offset, Operand::ZERO]);
            address.vector = self.gather(Bank::Vgpr, &sum);
        }
        address
    }

    /// Before GFX9 there are no global instructions, and scratch memory is a buffer. GFX10
    /// numbers all these kinds alike.
    fn available(&self, opcode: Opcode) -> Opcode {
        let format = match opcode.format() {
            _ if self.generation >= Generation::Gfx9 => return opcode,
            Format::Global => Format::Flat,
            Format::Scratch => Format::Mubuf,
            _ => return opcode,
        };
        let number = opcode.number(Generation::Gfx10);
        let twin = number.and_then(|number| Opcode::from_number(format, number, Generation::Gfx10));
        twin.unwrap_or(opcode)
    }

    /// A global address whose base is in VGPRs.
    fn divergent_address(&mut self, base: Value, terms: Terms) -> (Operand, Operand, Operand) {
        let off = Operand::Off;
        if let Some(offset) = terms.vector.or(terms.scalar) {
            let sum = self.wide_op(Alu::IAdd, self.wide_words(base), [offset, Operand::ZERO]);
            return (off, off, self.gather(Bank::Vgpr, &sum));
        }
        if let Some([a, b, _]) = self.function.match_alu(base, Alu::IAdd) {
            for (uniform, offset) in [(a, b), (b, a)] {
                if let (false, [low, Operand::ZERO]) =
                    (self.is_vector(uniform), self.wide_words(offset))
                {
                    return (
                        self.in_bank(Bank::Sgpr, uniform),
                        off,
                        self.gather(Bank::Vgpr, &[low]),
                    );
                }
            }
        }
        (off, off, self.vector(base))
    }

    /// Emits a vector memory instruction, at an address from [`Self::displaced`].
    pub(super) fn access(
        &mut self,
        opcode: Opcode,
        results: &[Operand],
        address: &Address,
        data: &[Operand],
        cache: Cache,
    ) -> &mut Instruction {
        let (opcode, offset) = (self.available(opcode), address.offset);
        let mut memory = Memory {
            offset: offset as i32,
            cache,
            ..Memory::default()
        };
        let mut uses = match address.space {
            Space::Workgroup => Words::from_slice(&[address.vector]),
            _ if opcode.format().is_buffer() => {
                memory.offen = address.vector != Operand::Off;
                Words::from_slice(&[address.base, address.vector, address.scalar])
            }
            _ => Words::from_slice(&[address.vector, address.base]),
        };
        uses.extend_from_slice(data);
        let instruction = self.push(opcode, results, &uses);
        instruction.modifiers = match address.space {
            Space::Workgroup => Ds {
                offset0: offset as u16,
                ..Ds::default()
            }
            .into(),
            _ => memory.into(),
        };
        instruction
    }
}
