//! Loads and stores of buffers, push constants, workgroup memory and physical addresses.

use smallvec::SmallVec;
use spirv::MemoryAccess;

use super::layout::{Field, Layout, stored};
use crate::build::Builder;
use crate::ir::{Access, Alu, Coherence, Op, Space, Type, Value};
use crate::spirv::error::{Result, invalid};
use crate::spirv::translate::Translator;
use crate::spirv::translate::types::Ty;
use crate::spirv::translate::values::Scalars;

/// The most alignment that any access can use.
const FULL_ALIGNMENT: u32 = 16;
/// A constant offset beyond this may be a negative one, so it must be free to wrap.
const LARGEST_CONSTANT: u64 = i32::MAX as u64;

#[derive(Clone, Copy)]
pub struct Address {
    pub space: Space,
    pub base: Value,
    /// What a global `base` is a multiple of.
    pub base_align: u32,
    /// The size that a variable pointer's accesses are checked against.
    pub limit: Value,
    /// The part of the offset that is not constant, if any, and what it is a multiple of.
    pub offset: Value,
    pub align: u32,
    pub constant: u32,
    pub coherence: Coherence,
    pub layout: Layout,
}

/// The greatest power of two that divides both.
pub fn common_alignment(align: u32, offset: u32) -> u32 {
    1 << (align | offset | FULL_ALIGNMENT).trailing_zeros()
}

/// How many words one set of memory operands takes.
pub fn operand_words(operands: &[u32]) -> usize {
    let with_operand = MemoryAccess::ALIGNED
        | MemoryAccess::MAKE_POINTER_AVAILABLE
        | MemoryAccess::MAKE_POINTER_VISIBLE;
    let count = |mask: &u32| 1 + (mask & with_operand.bits()).count_ones() as usize;
    operands.first().map_or(0, count)
}

/// A boolean or a narrow number as a value of `ty`, from which [`narrow`] gets it back.
pub fn widen(b: &mut Builder, value: Value, ty: Type) -> Value {
    match b.ty(value) {
        same if same == ty => value,
        Type::BOOL => {
            let (one, zero) = (b.constant(ty, 1), b.constant(ty, 0));
            b.select(value, one, zero)
        }
        _ => b.resize(ty, value, false),
    }
}

pub fn narrow(b: &mut Builder, value: Value, ty: Type) -> Value {
    match ty {
        _ if b.ty(value) == ty => value,
        Type::BOOL => b.with_constant(Alu::INe, value, 0),
        _ => b.resize(ty, value, false),
    }
}

impl Address {
    pub fn start_of(space: Space) -> Self {
        Self {
            space,
            base: Value::NONE,
            base_align: FULL_ALIGNMENT,
            limit: Value::NONE,
            offset: Value::NONE,
            align: FULL_ALIGNMENT,
            constant: 0,
            coherence: Coherence::empty(),
            layout: Layout::default(),
        }
    }

    /// Applies an instruction's memory operands.
    #[inline]
    pub fn qualified(mut self, operands: &[u32]) -> Self {
        let Some(&mask) = operands.first() else {
            return self;
        };
        let mask = MemoryAccess::from_bits_retain(mask);
        if mask.contains(MemoryAccess::VOLATILE) {
            self.coherence |= Coherence::VOLATILE | Coherence::COHERENT;
        }
        if mask.contains(MemoryAccess::NON_PRIVATE_POINTER) {
            self.coherence |= Coherence::COHERENT;
        }
        if mask.contains(MemoryAccess::NONTEMPORAL) {
            self.coherence |= Coherence::NON_TEMPORAL;
        }
        if let (true, Some(&promised)) = (mask.contains(MemoryAccess::ALIGNED), operands.get(1)) {
            // The promise is about the sum of base and offset.
            let of_offset = common_alignment(self.align, self.constant);
            self.base_align =
                common_alignment(promised, of_offset).max(self.base_align.min(promised));
        }
        self
    }

    pub fn field(self, ty: Type) -> Field {
        Field {
            offset: self.constant,
            ty,
            coherence: self.coherence,
        }
    }

    pub fn access(self, field: Field) -> Access {
        Access {
            space: self.space,
            coherence: settle(field.coherence),
            align: common_alignment(self.align, self.base_align) as u8,
            offset: field.offset,
        }
    }
}

/// What this shader does not write may still be written by others, if it is coherent.
pub fn settle(mut coherence: Coherence) -> Coherence {
    if coherence.contains(Coherence::COHERENT) {
        coherence.remove(Coherence::READ_ONLY);
    }
    coherence
}

impl Translator<'_> {
    /// Moves an address to one part of its pointee, and gives the part's type.
    #[inline]
    pub fn index_memory(&mut self, address: &mut Address, ty: Ty, index: Value) -> Result<Ty> {
        let Some(element) = self.types[ty].element() else {
            let member = &self.types.members(ty)[self.member_index(ty, index)?];
            let (offset, layout) = address.layout.member(member);
            address.constant = address.constant.wrapping_add(offset);
            address.layout = layout;
            address.coherence |= member.coherence;
            return Ok(member.ty);
        };
        let stride = address.layout.stride(&self.types, ty, element);
        // An array of one element often stands for one of any length.
        let length = u64::from(self.types[ty].length);
        let is_bounded = length > 1 && length * u64::from(stride) <= LARGEST_CONSTANT;
        self.advance(address, index, stride, is_bounded);
        Ok(element)
    }

    /// Adds `index * stride`. With `is_bounded`, that is known to fit 32 bits and not be negative.
    pub fn advance(&mut self, address: &mut Address, index: Value, stride: u32, is_bounded: bool) {
        let b = &mut self.b;
        let fixed = b
            .constant_of(index)
            .map(|bits| b.ty(index).signed(bits) as u64);
        let fixed = fixed.map(|index| index.saturating_mul(u64::from(stride)));
        if let Some(sum) = fixed.map(|bytes| bytes.saturating_add(u64::from(address.constant)))
            && sum <= LARGEST_CONSTANT
        {
            address.constant = sum as u32;
        } else if address.space == Space::Global && address.limit.is_none() && !is_bounded {
            let index = b.resize(Type::B64, index, true);
            let bytes = b.with_constant(Alu::IMul, index, u64::from(stride));
            address.base = b.iadd(address.base, bytes);
            address.base_align = common_alignment(address.base_align, stride);
        } else {
            let index = self.as_word(index, true);
            let bytes = self.b.with_constant(Alu::IMul, index, u64::from(stride));
            address.offset = match address.offset.present() {
                Some(offset) => self.b.iadd(offset, bytes),
                None => bytes,
            };
            address.align = common_alignment(address.align, stride);
        }
    }

    /// Both parts of the offset, added up.
    pub fn whole_offset(&mut self, address: Address) -> Value {
        let constant = self.b.word(address.constant);
        match address.offset.present() {
            Some(offset) => self.b.iadd(offset, constant),
            None => constant,
        }
    }

    #[inline]
    fn fields(&self, address: Address, ty: Ty) -> Result<SmallVec<[Field; 16]>> {
        let mut fields = SmallVec::<[Field; 16]>::new();
        let start = address.field(Type::VOID);
        (address.layout).each_field(&self.types, ty, start, &mut |field| fields.push(field));
        if fields.iter().any(|field| field.ty.bits == 0) {
            return invalid!("memory cannot hold a value of type %{}", self.types[ty].id);
        }
        Ok(fields)
    }

    pub fn read_memory(&mut self, address: Address, ty: Ty, scalars: &mut Scalars) -> Result<()> {
        for field in self.fields(address, ty)? {
            let op = Op::Load(address.access(field));
            let loaded = self.access(address, field, op, stored(field.ty), &[]);
            if matches!(address.space, Space::Storage | Space::Global) {
                self.resources.reads.push(loaded);
            }
            scalars.push(narrow(&mut self.b, loaded, field.ty));
        }
        Ok(())
    }

    pub fn write_memory(&mut self, address: Address, ty: Ty, scalars: &[Value]) -> Result<()> {
        self.note_write(address)?;
        for (field, &scalar) in self.fields(address, ty)?.into_iter().zip(scalars) {
            self.require_type(scalar, field.ty)?;
            let data = widen(&mut self.b, scalar, stored(field.ty));
            self.access(
                address,
                field,
                Op::Store(address.access(field)),
                Type::VOID,
                &[data],
            );
        }
        Ok(())
    }

    pub fn note_write(&mut self, address: Address) -> Result<()> {
        match address.space {
            Space::Storage | Space::Global => self.note_written(address.base),
            Space::Workgroup | Space::TaskPayload => {}
            _ => return invalid!("uniform storage cannot be written"),
        }
        Ok(())
    }

    /// Emits a load, store or atomic of one field.
    #[inline]
    pub fn access(
        &mut self,
        address: Address,
        field: Field,
        op: Op,
        ty: Type,
        data: &[Value],
    ) -> Value {
        let b = &mut self.b;
        let offset = address.offset.present().unwrap_or_else(|| b.word(0));
        let mut arguments = [address.base, offset, Value::NONE, Value::NONE];
        arguments[2..][..data.len()].copy_from_slice(data);
        let arguments = &arguments[..2 + data.len()];
        if address.limit.is_none() {
            return b.emit(op, ty, arguments);
        }
        // Robustness covers variable pointers too, but no descriptor is left to check them.
        let end = field.offset.saturating_add(stored(field.ty).bytes());
        let end = b.with_constant(Alu::UAddSat, offset, u64::from(end));
        let is_inside = b.uge(address.limit, end);
        let result = (ty != Type::VOID).then(|| b.declare_within(ty, self.flow.innermost_label()));
        if let Some(result) = result {
            let zero = b.constant(ty, 0);
            b.write(result, zero);
        }
        b.begin_if(is_inside);
        let value = b.emit(op, ty, arguments);
        if let Some(result) = result {
            b.write(result, value);
        }
        b.end();
        result.map_or(Value::NONE, |result| b.read(result))
    }
}
