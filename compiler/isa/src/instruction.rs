//! An instruction on physical registers.

use crate::operand::Packed;
use crate::{Flags, Modifiers, Opcode, Operand, Register, WaveSize};

/// One machine instruction. [`Format`](crate::Format) gives the order of its operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub opcode: Opcode,
    pub modifiers: Modifiers,
    /// Use VOP3 although a shorter encoding would do, as the code that was decoded did.
    pub wide: bool,
    definitions: [Register; 2],
    operands: [Packed; Self::MAX_OPERANDS],
    literal: u32,
    has_literal: bool,
    definition_count: u8,
    operand_count: u8,
    /// It was given two different literals, or more operands than fit. The encoder refuses it.
    pub(crate) overfull: bool,
}

const _: () = assert!(size_of::<Instruction>() <= 64);

impl Instruction {
    /// An image instruction has three operands and up to thirteen addresses.
    pub const MAX_OPERANDS: usize = 16;

    #[inline]
    pub fn new(opcode: Opcode, definitions: &[Register], operands: &[Operand]) -> Self {
        let mut instruction = Self {
            opcode,
            modifiers: Modifiers::None,
            wide: false,
            definitions: [Register::NULL; 2],
            operands: [Packed::OFF; Self::MAX_OPERANDS],
            literal: 0,
            has_literal: false,
            definition_count: 0,
            operand_count: 0,
            overfull: false,
        };
        definitions
            .iter()
            .for_each(|&register| instruction.push_definition(register));
        operands
            .iter()
            .for_each(|&operand| instruction.push_operand(operand));
        instruction
    }

    /// An instruction with nothing but an immediate, such as a wait or a branch.
    #[inline]
    pub fn sopp(opcode: Opcode, immediate: u16) -> Self {
        Self::new(opcode, &[], &[]).with(Modifiers::Immediate(immediate))
    }

    #[inline]
    pub fn with(mut self, modifiers: impl Into<Modifiers>) -> Self {
        self.modifiers = modifiers.into();
        self
    }

    #[inline]
    pub fn push_definition(&mut self, register: Register) {
        match self.definitions.get_mut(usize::from(self.definition_count)) {
            Some(slot) => {
                *slot = register;
                self.definition_count += 1;
            }
            None => self.overfull = true,
        }
    }

    #[inline]
    pub fn push_operand(&mut self, operand: Operand) {
        let index = self.operand_count();
        if index < Self::MAX_OPERANDS {
            if let Operand::Literal(value) = operand {
                self.set_literal(value);
            }
            self.operands[index] = Packed::new(operand);
            self.operand_count += 1;
        } else {
            self.overfull = true;
        }
    }

    #[inline]
    pub fn set_operand(&mut self, index: usize, operand: Operand) {
        if self.operands[index] == Packed::LITERAL {
            self.operands[index] = Packed::OFF;
            self.has_literal = self.packed().contains(&Packed::LITERAL);
            self.literal *= u32::from(self.has_literal);
        }
        if let Operand::Literal(value) = operand {
            self.set_literal(value);
        }
        self.operands[index] = Packed::new(operand);
    }

    #[inline]
    fn set_literal(&mut self, value: u32) {
        self.overfull |= self.has_literal && self.literal != value;
        (self.literal, self.has_literal) = (value, true);
    }

    #[inline]
    pub fn definitions(&self) -> &[Register] {
        &self.definitions[..usize::from(self.definition_count)]
    }

    #[inline]
    pub fn definitions_mut(&mut self) -> &mut [Register] {
        &mut self.definitions[..usize::from(self.definition_count)]
    }

    #[inline]
    pub fn operand_count(&self) -> usize {
        usize::from(self.operand_count)
    }

    /// `Off` past the last operand.
    #[inline]
    pub fn operand(&self, index: usize) -> Operand {
        self.operands
            .get(index)
            .map_or(Operand::Off, |packed| packed.unpack(self.literal))
    }

    #[inline]
    pub fn operands(&self) -> impl ExactSizeIterator<Item = Operand> + Clone + '_ {
        self.packed()
            .iter()
            .map(|packed| packed.unpack(self.literal))
    }

    /// The operands that are registers.
    #[inline]
    pub fn operand_registers(&self) -> impl Iterator<Item = Register> + Clone + '_ {
        self.packed().iter().filter_map(|packed| packed.register())
    }

    #[inline]
    fn packed(&self) -> &[Packed] {
        &self.operands[..self.operand_count()]
    }

    #[inline]
    pub fn literal(&self) -> Option<u32> {
        self.has_literal.then_some(self.literal)
    }

    /// Every register read: the operands, then SCC, VCC, M0 and EXEC where they are implicit.
    #[inline]
    pub fn reads(&self, wave: WaveSize) -> impl Iterator<Item = Register> + '_ {
        let mut flags = self.opcode.flags();
        match self.modifiers {
            Modifiers::Ds(ds) if ds.gds => flags |= Flags::READS_M0,
            Modifiers::Export(export) if export.row => flags |= Flags::READS_M0,
            _ => {}
        }
        let implicit = [
            flags.contains(Flags::READS_SCC).then_some(Register::SCC),
            flags
                .contains(Flags::READS_VCC)
                .then_some(Register::vcc(wave)),
            flags.contains(Flags::READS_M0).then_some(Register::M0),
            flags
                .contains(Flags::READS_EXEC)
                .then_some(Register::exec(wave)),
        ];
        let explicit = self
            .operand_registers()
            .filter(|register| !register.is_null());
        explicit.chain(implicit.into_iter().flatten())
    }

    /// Every register written: the definitions, then SCC and EXEC where they are implicit.
    #[inline]
    pub fn writes(&self, wave: WaveSize) -> impl Iterator<Item = Register> + '_ {
        let implicit = [
            self.opcode.has(Flags::WRITES_SCC).then_some(Register::SCC),
            self.opcode
                .has(Flags::WRITES_EXEC)
                .then_some(Register::exec(wave)),
        ];
        let explicit = self
            .definitions()
            .iter()
            .copied()
            .filter(|register| !register.is_null());
        explicit.chain(implicit.into_iter().flatten())
    }

    /// Where a branch at this position goes, both in dwords.
    pub fn branch_target(&self, position: usize) -> Option<usize> {
        let distance = self
            .opcode
            .has(Flags::BRANCH)
            .then(|| self.modifiers.immediate() as i16)?;
        (position + 1).checked_add_signed(distance.into())
    }

    /// The same operation with its first two operands exchanged.
    pub fn commuted(&self) -> Option<Self> {
        let mut other = *self;
        other.opcode = self.opcode.commuted()?;
        other.operands.swap(0, 1);
        match &mut other.modifiers {
            Modifiers::None => {}
            Modifiers::Valu(valu) if !valu.swizzle.is_dpp() => *valu = valu.commuted(),
            _ => return None,
        }
        Some(other)
    }

    /// Joins two instructions into a VOPD pair, in this order, if they are a legal one. It has
    /// the definitions and operands of both. Both read before either writes.
    pub fn dual(x: &Self, y: &Self) -> Option<Self> {
        crate::encode::is_legal_pair(x, y, false).then(|| Self::join(x, y))
    }

    pub(crate) fn join(x: &Self, y: &Self) -> Self {
        let mut pair = x.with(Modifiers::Dual(y.opcode));
        y.definitions()
            .iter()
            .for_each(|&register| pair.push_definition(register));
        y.operands().for_each(|operand| pair.push_operand(operand));
        pair
    }

    /// The two instructions of a VOPD pair.
    pub fn halves(&self) -> Option<[Self; 2]> {
        let (Modifiers::Dual(second), &[x, y]) = (self.modifiers, self.definitions()) else {
            return None;
        };
        let split = self.opcode.operands().len();
        let mut halves = [
            Self::new(self.opcode, &[x], &[]),
            Self::new(second, &[y], &[]),
        ];
        for (index, operand) in self.operands().enumerate() {
            halves[usize::from(index >= split)].push_operand(operand);
        }
        Some(halves)
    }
}

impl std::fmt::Debug for Instruction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let operands: Vec<_> = self.operands().collect();
        write!(
            f,
            "{} {:?} {operands:?} {:?}",
            self.opcode.name(),
            self.definitions(),
            self.modifiers
        )
    }
}
