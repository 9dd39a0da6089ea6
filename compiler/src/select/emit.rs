//! Appending instructions, and making their operands legal.

use raddle_isa::{self as isa, Generation, Modifiers, Opcode, Register, Type, Valu, WaveSize};

use super::Selector;
use crate::ir::Value;
use crate::mir::{Bank, Class, Flags, Instruction, Op, Operand};

/// Emits an ALU instruction on anything that converts to a [`Source`], and gives its result.
macro_rules! emit {
    ($selector:ident, $opcode:expr $(, $source:expr)* $(,)?) => {{
        let sources = [$($crate::select::emit::Source::from($source)),*];
        let opcode = $opcode;
        $selector.alu(opcode, &sources)
    }};
}
pub(super) use emit;

/// An ALU operand before it is known whether the instruction can read it as it is.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub place: Place,
    pub neg: bool,
    pub abs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Value(Value),
    Operand(Operand),
    Constant(u64),
}

impl Source {
    pub fn negated(self) -> Self {
        Source {
            neg: !self.neg,
            ..self
        }
    }

    pub fn absolute(self) -> Self {
        Source {
            neg: false,
            abs: true,
            ..self
        }
    }
}

impl From<Place> for Source {
    #[inline]
    fn from(place: Place) -> Self {
        Source {
            place,
            neg: false,
            abs: false,
        }
    }
}

impl From<Value> for Source {
    #[inline]
    fn from(value: Value) -> Self {
        Place::Value(value).into()
    }
}

impl From<Operand> for Source {
    #[inline]
    fn from(operand: Operand) -> Self {
        Place::Operand(operand).into()
    }
}

impl From<u32> for Source {
    #[inline]
    fn from(bits: u32) -> Self {
        Place::Constant(bits.into()).into()
    }
}

impl From<f64> for Source {
    fn from(number: f64) -> Self {
        Place::Constant(number.to_bits()).into()
    }
}

/// The 32 and 64-bit forms of a scalar operation on lane masks.
#[derive(Clone, Copy)]
pub struct MaskOp(Opcode, Opcode);

impl MaskOp {
    pub const MOVE: Self = Self(Opcode::SMovB32, Opcode::SMovB64);
    pub const NOT: Self = Self(Opcode::SNotB32, Opcode::SNotB64);
    pub const AND: Self = Self(Opcode::SAndB32, Opcode::SAndB64);
    pub const OR: Self = Self(Opcode::SOrB32, Opcode::SOrB64);
    pub const XOR: Self = Self(Opcode::SXorB32, Opcode::SXorB64);
    pub const XNOR: Self = Self(Opcode::SXnorB32, Opcode::SXnorB64);
    pub const NOR: Self = Self(Opcode::SNorB32, Opcode::SNorB64);
    pub const NAND: Self = Self(Opcode::SNandB32, Opcode::SNandB64);
    /// These two invert their second operand.
    pub const AND_NOT: Self = Self(Opcode::SAndNot1B32, Opcode::SAndNot1B64);
    pub const OR_NOT: Self = Self(Opcode::SOrNot1B32, Opcode::SOrNot1B64);
    pub const SELECT: Self = Self(Opcode::SCselectB32, Opcode::SCselectB64);
    pub const WHOLE_QUADS: Self = Self(Opcode::SWqmB32, Opcode::SWqmB64);
    pub const SHIFT_LEFT: Self = Self(Opcode::SLshlB32, Opcode::SLshlB64);
    pub const FIELD: Self = Self(Opcode::SBfeU32, Opcode::SBfeU64);
    pub const FIRST: Self = Self(Opcode::SCtzI32B32, Opcode::SCtzI32B64);
    pub const COUNT: Self = Self(Opcode::SBcnt1I32B32, Opcode::SBcnt1I32B64);
    pub const TEST_BIT: Self = Self(Opcode::SBitcmp1B32, Opcode::SBitcmp1B64);
    /// These three give the old exec.
    pub const SAVE_AND: Self = Self(Opcode::SAndSaveexecB32, Opcode::SAndSaveexecB64);
    pub const SAVE_AND_NOT: Self = Self(Opcode::SAndNot0SaveexecB32, Opcode::SAndNot0SaveexecB64);
    pub const SAVE_OR: Self = Self(Opcode::SOrSaveexecB32, Opcode::SOrSaveexecB64);
}

pub const ALL_LANES: Operand = Operand::Inline(isa::Inline::integer(-1).unwrap());
const MOST_SOURCES: usize = 4;

/// The SGPRs and the literal that an instruction reads so far.
struct ConstantBus {
    taken: [Operand; MOST_SOURCES],
    count: usize,
    limit: usize,
    has_literal: bool,
}

impl ConstantBus {
    /// Gives whether there was room.
    #[inline]
    fn take(&mut self, operand: Operand) -> bool {
        if operand.is_vector() || matches!(operand, Operand::Inline(_)) {
            return true;
        }
        if self.taken[..self.count].contains(&operand) {
            return true;
        }
        let is_literal = matches!(operand, Operand::Literal(_));
        if self.count == self.limit || is_literal && self.has_literal {
            return false;
        }
        self.taken[self.count] = operand;
        self.count += 1;
        self.has_literal |= is_literal;
        true
    }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn temp(&mut self, class: Class) -> Operand {
        self.producers.push(self.position());
        Operand::whole(self.program.new_temp(class), class)
    }

    #[inline]
    pub(super) fn vector_class(&self, dwords: u8) -> Class {
        Class {
            bank: self.vector_bank,
            dwords,
        }
    }

    pub(super) fn mask_class(&self) -> Class {
        Class::sgpr(self.options.wave.mask_dwords())
    }

    pub(super) fn exec(&self) -> Operand {
        Operand::Fixed(Register::exec(self.options.wave))
    }

    pub(super) fn is_wave64(&self) -> bool {
        self.options.wave == WaveSize::Wave64
    }

    pub(super) fn is_gfx11(&self) -> bool {
        self.generation >= Generation::Gfx11
    }

    pub(super) fn is_gfx12(&self) -> bool {
        self.generation >= Generation::Gfx12
    }

    /// Where the next instruction will go.
    #[inline]
    pub(super) fn position(&self) -> u32 {
        self.program.instructions.len() as u32
    }

    #[inline]
    pub(super) fn pseudo(
        &mut self,
        op: Op,
        results: &[Operand],
        uses: &[Operand],
    ) -> &mut Instruction {
        let mut instruction = self.program.instruction(op, results, uses);
        instruction.origin = self.current.0;
        self.program.instructions.push_mut(instruction)
    }

    /// Appends a hardware instruction whose operands are already legal.
    #[inline]
    pub(super) fn push(
        &mut self,
        opcode: Opcode,
        results: &[Operand],
        uses: &[Operand],
    ) -> &mut Instruction {
        if !opcode.exists_on(self.generation) {
            self.unsupported();
        }
        if opcode.has(isa::Flags::WRITES_SCC) {
            self.scc = None;
        }
        let instruction = self.pseudo(Op::Hardware(opcode), results, uses);
        if opcode.has(isa::Flags::EFFECT | isa::Flags::STORE | isa::Flags::ATOMIC) {
            instruction.flags |= Flags::EFFECT;
        }
        if opcode.has(isa::Flags::EARLY_CLOBBER) {
            instruction.flags |= Flags::EARLY_CLOBBER;
        }
        if opcode.has(isa::Flags::TIED) {
            instruction.tied = Some(uses.len() as u8 - 1);
        }
        instruction
    }

    /// An instruction with nothing but an immediate, which stays where it is.
    pub(super) fn push_immediate(&mut self, opcode: Opcode, uses: &[Operand], immediate: u16) {
        // Finishing respells the waits that a generation lacks.
        let instruction = self.pseudo(Op::Hardware(opcode), &[], uses);
        instruction.modifiers = Modifiers::Immediate(immediate);
        instruction.flags |= Flags::EFFECT;
    }

    /// Keeps the last instruction in order with those that have effects.
    pub(super) fn pin_last(&mut self) {
        if let Some(last) = self.program.instructions.last_mut() {
            last.flags |= Flags::EFFECT;
        }
    }

    /// The concatenation of `parts`, in a new temporary.
    pub(super) fn collect(&mut self, class: Class, parts: &[Operand]) -> Operand {
        let result = self.temp(class);
        self.pseudo(Op::Collect, &[result], parts);
        result
    }

    pub(super) fn mask_opcode(&self, op: MaskOp) -> Opcode {
        if self.is_wave64() { op.1 } else { op.0 }
    }

    /// A scalar operation on lane masks.
    pub(super) fn mask_op(&mut self, op: MaskOp, uses: &[Operand]) -> Operand {
        let result = self.temp(self.mask_class());
        self.push(self.mask_opcode(op), &[result], uses);
        result
    }

    pub(super) fn write_exec(&mut self, op: MaskOp, uses: &[Operand]) {
        self.push(self.mask_opcode(op), &[self.exec()], uses);
    }

    /// See [`emit!`].
    #[inline]
    pub(super) fn alu(&mut self, opcode: Opcode, sources: &[Source]) -> Operand {
        self.alu_with(opcode, sources, Valu::default())
    }

    pub(super) fn alu_with(&mut self, opcode: Opcode, sources: &[Source], valu: Valu) -> Operand {
        self.alu_results(opcode, sources, valu, false)[0]
    }

    /// The common case, without the general one's cost: a 32-bit float operation that reads at
    /// most one operand over the constant bus.
    #[inline]
    pub(super) fn plain_float(&mut self, opcode: Opcode, arguments: [Value; 3]) -> Option<Operand> {
        let count = opcode.operands().len();
        let (mut valu, mut uses, mut on_bus) = (Valu::default(), [Operand::Off; 3], 0);
        for index in 0..count {
            let (value, neg, abs) = self.without_signs(arguments[index]);
            uses[index] = self.word(value, 0);
            valu.neg |= u8::from(neg) << index;
            valu.abs |= u8::from(abs) << index;
            on_bus += match uses[index] {
                Operand::Inline(_) => 0,
                Operand::Literal(_) if self.is_gcn() => return None,
                operand => u32::from(!operand.is_vector()),
            };
        }
        if on_bus > 1 || !opcode.exists_on(self.generation) {
            return None;
        }
        let result = self.temp(Class::vgpr(1));
        let instruction = self.pseudo(Op::Hardware(opcode), &[result], &uses[..count]);
        if valu.neg | valu.abs != 0 {
            instruction.modifiers = Modifiers::Valu(valu);
        }
        Some(result)
    }

    /// The sum or difference, and the carry.
    pub(super) fn alu_with_carry(&mut self, opcode: Opcode, sources: &[Source]) -> [Operand; 2] {
        self.alu_results(opcode, sources, Valu::default(), true)
    }

    fn alu_results(
        &mut self,
        opcode: Opcode,
        sources: &[Source],
        mut valu: Valu,
        wants_carry: bool,
    ) -> [Operand; 2] {
        if self.is_gcn()
            && !self.has(opcode)
            && let Some(result) = self.stand_in(opcode, sources, valu)
        {
            return [result, Operand::Off];
        }
        let mut uses = [Operand::Off; MOST_SOURCES];
        let uses = &mut uses[..sources.len()];
        let is_vector = opcode.format().is_valu();
        if is_vector {
            self.vector_operands(opcode, sources, &mut valu, uses);
        } else {
            self.scalar_operands(opcode, sources, uses);
        }
        let types = opcode.definitions();
        let mut results = [Operand::Off, Operand::Fixed(Register::NULL)];
        if let Some(&ty) = types.first() {
            let dwords = ty.dwords(self.options.wave);
            let in_sgprs = !is_vector || matches!(ty, Type::Mask | Type::Sgpr);
            let bank = if in_sgprs {
                Bank::Sgpr
            } else {
                self.vector_bank
            };
            results[0] = self.temp(Class { bank, dwords });
        }
        // There is no null register to take a carry before RDNA.
        if wants_carry || types.len() > 1 && self.is_gcn() {
            results[1] = self.temp(self.mask_class());
        }
        self.push(opcode, &results[..types.len()], uses).modifiers = valu.into();
        results
    }

    fn scalar_operands(&mut self, opcode: Opcode, sources: &[Source], uses: &mut [Operand]) {
        let mut literal = None;
        for ((source, &ty), slot) in sources.iter().zip(opcode.operands()).zip(uses) {
            *slot = self.resolve(source.place, ty);
            match *slot {
                Operand::Literal(bits) if *literal.get_or_insert(bits) != bits => {
                    *slot = self.literal_in_sgprs(*slot, ty);
                }
                operand if operand.is_vector() => {
                    *slot = self.copy_to_scalar(source.place, operand)
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn vector_operands(
        &mut self,
        opcode: Opcode,
        sources: &[Source],
        valu: &mut Valu,
        uses: &mut [Operand],
    ) {
        let types = opcode.operands();
        let mut scalars = 0;
        let mut constrained = valu.swizzle.is_dpp();
        for (index, (source, &ty)) in sources.iter().zip(types).enumerate() {
            uses[index] = self.resolve(source.place, ty);
            valu.neg |= u8::from(source.neg) << index;
            valu.abs |= u8::from(source.abs) << index;
            // The assembler cannot write a signed 64-bit literal.
            if let (Operand::Literal(_), Type::F64, true) =
                (uses[index], ty, source.neg | source.abs)
            {
                uses[index] = self.copy_to_vector(source.place, uses[index], ty);
            }
            // Nor one of 32 bits where an operand may be a half.
            if matches!(uses[index], Operand::Literal(_)) && opcode.is_mixed_precision() {
                uses[index] = self.literal_in_sgprs(uses[index], Type::B32);
            }
            scalars += usize::from(!uses[index].is_vector());
            constrained |= matches!(ty, Type::Sgpr | Type::Vgpr)
                || ty == Type::Mask && uses[index].temp().is_none();
        }
        let has_halves = self.analysis.has_halves && opcode.has(isa::Flags::HALVES);
        if has_halves || !self.is_gfx11() && types.first() == Some(&Type::B32) {
            self.read_in_place(opcode, sources, valu, uses);
        }
        if self.is_gcn() {
            self.fit_gcn_operands(opcode, sources, valu, uses, constrained);
        } else if scalars > 1 || constrained {
            self.fit_constant_bus(opcode, sources, valu.swizzle.is_dpp(), uses);
        }
    }

    pub(super) fn fit_constant_bus(
        &mut self,
        opcode: Opcode,
        sources: &[Source],
        dpp: bool,
        uses: &mut [Operand],
    ) {
        use Opcode::*;
        let shifts_pair = matches!(opcode, VLshlrevB64 | VLshrrevB64 | VAshrrevI64);
        let mut bus = ConstantBus {
            taken: [Operand::Off; MOST_SOURCES],
            count: 0,
            limit: if shifts_pair {
                1
            } else {
                self.generation.constant_bus_limit()
            },
            has_literal: false,
        };
        let types = opcode.operands();
        let must_be_scalar = |index: usize| matches!(types[index], Type::Mask | Type::Sgpr);
        for index in (0..uses.len()).filter(|&index| must_be_scalar(index)) {
            if uses[index].is_vector() {
                uses[index] = self.copy_to_scalar(sources[index].place, uses[index]);
            } else if types[index] == Type::Mask && uses[index].temp().is_none() {
                uses[index] = self.collect(self.mask_class(), &[uses[index]]);
            } else if bus.has_literal && matches!(uses[index], Operand::Literal(_)) {
                uses[index] = self.literal_in_sgprs(uses[index], Type::B32);
            }
            bus.take(uses[index]);
        }
        let tied = opcode.has(isa::Flags::TIED).then(|| uses.len() - 1);
        for index in (0..uses.len()).filter(|&index| !must_be_scalar(index)) {
            let needs_vgpr = dpp || types[index] == Type::Vgpr;
            if uses[index].is_vector()
                || tied == Some(index)
                || !needs_vgpr && bus.take(uses[index])
            {
                continue;
            }
            uses[index] = self.copy_to_vector(sources[index].place, uses[index], types[index]);
        }
    }

    fn literal_in_sgprs(&mut self, literal: Operand, ty: Type) -> Operand {
        let dwords = ty.dwords(self.options.wave);
        self.collect(
            Class::sgpr(dwords),
            &[literal, Operand::ZERO][..usize::from(dwords)],
        )
    }

    /// The operand that an instruction would read as `ty`, if nothing else limited it.
    #[inline(always)]
    fn resolve(&mut self, place: Place, ty: Type) -> Operand {
        match (place, ty) {
            (Place::Value(value), Type::B32 | Type::F32) => self.word(value, 0),
            (Place::Operand(operand), Type::B32 | Type::F32 | Type::Mask) => operand,
            _ => self.resolve_typed(place, ty),
        }
    }

    fn resolve_typed(&mut self, place: Place, ty: Type) -> Operand {
        let operand = match place {
            Place::Constant(bits) => return self.constant(bits, ty),
            Place::Value(value) if ty.is_64_bit() => return self.wide_operand(value, ty),
            Place::Value(value) => self.word(value, 0),
            Place::Operand(operand) => operand,
        };
        match operand {
            Operand::Temp(_) => operand,
            // The inline floats of 16-bit operations are other bit patterns.
            Operand::Inline(inline)
                if ty.is_16_bit() || matches!(ty, Type::F16x2 | Type::B16x2) =>
            {
                self.constant(inline.bits(Type::B32), ty)
            }
            Operand::Literal(bits) if ty.is_16_bit() => self.constant(bits.into(), ty),
            _ => operand,
        }
    }

    pub(super) fn constant(&mut self, bits: u64, ty: Type) -> Operand {
        match isa::Operand::constant(bits, ty, self.generation) {
            Some(operand) => operand.into(),
            None => {
                let halves = [bits as u32, (bits >> 32) as u32].map(Operand::b32);
                self.collect(Class::sgpr(2), &halves)
            }
        }
    }

    /// The instruction that made all of `value`, if nothing else uses the result and so it may
    /// be changed or repeated elsewhere.
    pub(super) fn sole_producer(&self, value: Value) -> Option<(usize, Opcode)> {
        if self.analysis.uses(value) != 1 || self.pairs.contains(value) {
            return None;
        }
        let temp = self.word(value, 0).temp()?;
        let position = self.producers[temp.index()] as usize;
        let instruction = self.program.instructions.get(position)?;
        match instruction.op {
            Op::Hardware(opcode) if instruction.origin == value.0 => Some((position, opcode)),
            _ => None,
        }
    }
}
