//! Building composites and taking them apart, which only rearranges scalars.

use std::ops::Range;

use crate::build::Builder;
use crate::ir::{Alu, Type, Value};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::Instruction;
use crate::spirv::translate::Translator;
use crate::spirv::translate::types::Ty;
use crate::spirv::translate::values::{Class, Meaning, Scalars, Vector};

/// `candidates[index]`, or the first if `index` is out of range.
pub fn choose(b: &mut Builder, index: Value, candidates: &[Value]) -> Value {
    let first = candidates.first().copied().unwrap_or_default();
    (0..)
        .zip(candidates)
        .skip(1)
        .fold(first, |chosen, (position, &candidate)| {
            let is_it = b.with_constant(Alu::IEq, index, position);
            b.select(is_it, candidate, chosen)
        })
}

impl Translator<'_> {
    pub fn construct(&mut self, instruction: Instruction) -> Result<()> {
        let mut scalars = Scalars::new();
        for &part in instruction.arguments() {
            self.gather(part, &mut scalars)?;
        }
        self.define(instruction, &scalars)
    }

    pub fn replicate(&mut self, instruction: Instruction) -> Result<()> {
        let ty = self.ty(instruction.result_type())?;
        let count = self.afford(ty)?;
        let part = self.scalars(instruction.argument(0))?;
        let scalars: Scalars = part.iter().copied().cycle().take(count).collect();
        self.define(instruction, &scalars)
    }

    /// The scalars of the part that `indices` lead to, within those of the whole.
    #[inline]
    fn part_range(&self, mut ty: Ty, indices: &[u32]) -> Result<Range<usize>> {
        let mut start = 0;
        for &index in indices {
            let (part, before) = self.types.part(ty, index)?;
            (ty, start) = (part, start + before as usize);
        }
        Ok(start..start + self.types[ty].scalars as usize)
    }

    pub fn extract(&mut self, instruction: Instruction) -> Result<()> {
        if let (
            Meaning::Data {
                start,
                component,
                count: count @ 2..,
                ..
            },
            &[index],
        ) = (self.meaning(instruction.argument(0))?, instruction.rest(3))
            && index < count.into()
        {
            return self.define_vector(instruction, (start + index) as usize, component, 1);
        }
        let (ty, whole) = self.data(instruction.argument(0))?;
        let part = self.part_range(ty, instruction.rest(3))?;
        self.define_as(
            instruction,
            whole.start + part.start..whole.start + part.end,
        )
    }

    pub fn insert(&mut self, instruction: Instruction) -> Result<()> {
        let object = self.scalars(instruction.argument(0))?;
        let (ty, whole) = self.data(instruction.argument(1))?;
        let part = self.part_range(ty, instruction.rest(4))?;
        if part.len() != object.len() {
            return invalid!("the object does not have the type of the part that it replaces");
        }
        let scalars = &mut self.values.scalars;
        let start = scalars.len();
        scalars.extend_from_within(whole.clone());
        scalars[start..][part].copy_from_slice(&object);
        self.define_as(instruction, start..start + whole.len())
    }

    pub fn shuffle(&mut self, instruction: Instruction) -> Result<()> {
        let (first, component, first_count) = self.operand(instruction.argument(0), Class::Any)?;
        let (second, other, second_count) = self.operand(instruction.argument(1), Class::Any)?;
        let (picks, scalars) = (instruction.rest(4), &mut self.values.scalars);
        if other != component {
            return invalid!("the operands differ in type");
        }
        let start = scalars.len();
        for &pick in picks {
            scalars.push(match pick as usize {
                pick if pick < first_count => scalars[first + pick],
                pick if pick - first_count < second_count => scalars[second + pick - first_count],
                _ => self.b.undef(component),
            });
        }
        self.define_vector(instruction, start, component, picks.len())
    }

    pub fn extract_dynamic(&mut self, instruction: Instruction) -> Result<()> {
        let vector = self.vector(instruction.argument(0), Class::Any)?;
        let index = self.word(instruction.argument(1))?;
        self.check_index(index, vector.len() as u32);
        let chosen = choose(&mut self.b, index, &vector);
        self.define(instruction, &[chosen])
    }

    pub fn insert_dynamic(&mut self, instruction: Instruction) -> Result<()> {
        let vector = self.vector(instruction.argument(0), Class::Any)?;
        let component = self.scalar(instruction.argument(1), Class::Any)?;
        let index = self.word(instruction.argument(2))?;
        self.check_index(index, vector.len() as u32);
        self.require_type(component, self.b.ty(vector[0]))?;
        let result = Vector::from_fn(vector.len(), |position| {
            let is_it = self.b.with_constant(Alu::IEq, index, position as u64);
            self.b.select(is_it, component, vector[position])
        });
        self.define(instruction, &result)
    }

    /// `OpSelect`, on values of any type.
    pub fn select(&mut self, instruction: Instruction) -> Result<()> {
        let conditions = self.vector(instruction.argument(0), Class::Boolean)?;
        let mut chosen = self.scalars(instruction.argument(1))?;
        let otherwise = self.scalars(instruction.argument(2))?;
        if chosen.len() != otherwise.len() {
            return invalid!("the operands differ in type");
        }
        let choices = chosen.iter_mut().zip(otherwise);
        for ((then, otherwise), &condition) in choices.zip(conditions.iter().cycle()) {
            self.require_type(otherwise, self.b.ty(*then))?;
            *then = self.b.select(condition, *then, otherwise);
        }
        self.define(instruction, &chosen)
    }

    /// `OpBitcast`, which may regroup the bits into wider or narrower components.
    pub fn bitcast(&mut self, instruction: Instruction) -> Result<()> {
        let Ok(wanted) = self.result_component(instruction, Class::Integer) else {
            return self.cast_pointer(instruction);
        };
        let scalars = self.scalars(instruction.argument(0))?;
        let scalars = self.regroup(scalars, wanted)?;
        self.define(instruction, &scalars)
    }

    /// The same bits as components of another width, lowest first.
    pub fn regroup(&mut self, mut scalars: Scalars, wanted: Type) -> Result<Scalars> {
        let mut width = scalars
            .first()
            .map_or(Type::VOID, |&first| self.b.ty(first));
        if width.bits < 8 || scalars.iter().any(|&scalar| self.b.ty(scalar) != width) {
            return invalid!("only numbers have bits to cast");
        }
        let b = &mut self.b;
        while width.bits < wanted.bits {
            width.bits *= 2;
            let pairs = scalars.chunks_exact(2);
            scalars = pairs
                .map(|pair| b.binary(Alu::Pack, pair[0], pair[1]))
                .collect();
        }
        while width.bits > wanted.bits {
            width.bits /= 2;
            let halves =
                |&whole: &Value| [b.resize(width, whole, false), b.unary(Alu::High, whole)];
            scalars = scalars.iter().flat_map(halves).collect();
        }
        Ok(scalars)
    }

    #[inline]
    pub fn require_type(&self, value: Value, ty: Type) -> Result<()> {
        if self.b.ty(value) != ty {
            return invalid!("an operand has the wrong type");
        }
        Ok(())
    }
}
