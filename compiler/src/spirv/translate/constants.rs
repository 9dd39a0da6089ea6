//! Constants and specialisation constants, which are the same thing here.

use spirv::{Decoration, Op, StorageClass};

use super::Translator;
use super::types::Shape;
use super::values::{Class, Scalars};
use crate::build::Builder;
use crate::ir::{self, Type, Value};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction, Marks};

impl Translator<'_> {
    pub(super) fn define_constant(&mut self, id: Id) -> Result<()> {
        let definition = self.module.definition(id)?;
        let literal = u64::from(definition.argument(1)) << 32 | u64::from(definition.argument(0));
        let Some(op) = definition.op else {
            return invalid!("%{id} is not a constant");
        };
        let bits = match op {
            Op::Constant => literal,
            Op::ConstantTrue => 1,
            Op::ConstantFalse => 0,
            Op::SpecConstant => self.specialised(id).unwrap_or(literal),
            Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let given = self.specialised(id).map(|bits| bits != 0);
                u64::from(given.unwrap_or(op == Op::SpecConstantTrue))
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.require_constants(definition.arguments())?;
                return self.construct(definition);
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                self.require_constants(definition.arguments())?;
                return self.replicate(definition);
            }
            Op::ConstantNull => return self.null(definition),
            Op::Undef => return self.fill(definition, Builder::undef),
            Op::SpecConstantOp => return self.evaluate(definition),
            _ => return unsupported!("Op{op:?}"),
        };
        let component = self.result_component(definition, Class::Any)?;
        let value = self.b.constant(component, bits);
        self.define(definition, &[value])
    }

    fn specialised(&self, id: Id) -> Option<u64> {
        let wanted = self.module.decoration(id, Decoration::SpecId)?;
        let mut given = self.source.specialisation.iter();
        given.find(|(id, _)| *id == wanted).map(|(_, bits)| *bits)
    }

    fn require_constants(&self, ids: &[Id]) -> Result<()> {
        let is_constant = |id: Id| self.module.marks(id).contains(Marks::CONSTANT);
        match ids.iter().find(|&&id| !is_constant(id)) {
            Some(id) => invalid!("%{id} is not a constant"),
            None => Ok(()),
        }
    }

    fn null(&mut self, definition: Instruction) -> Result<()> {
        let ty = self.ty(definition.result_type())?;
        // Offset 0 is the address of a workgroup's first variable.
        let bits = match self.types[ty].shape {
            Shape::Pointer(StorageClass::Workgroup, _) => u64::MAX,
            _ => 0,
        };
        self.fill(definition, |b, ty| b.constant(ty, bits))
    }

    /// Defines a result of any type, each scalar being what `make` gives for its width.
    pub(super) fn fill(
        &mut self,
        instruction: Instruction,
        make: impl Fn(&mut Builder, Type) -> Value,
    ) -> Result<()> {
        let ty = self.ty(instruction.result_type())?;
        let mut scalars = Scalars::with_capacity(self.afford(ty)?);
        (self.types).each_scalar(ty, &mut |ty| scalars.push(make(&mut self.b, ty)));
        self.define(instruction, &scalars)
    }

    /// Runs an `OpSpecConstantOp` as the instruction that it names, which the builder folds.
    fn evaluate(&mut self, definition: Instruction) -> Result<()> {
        let mut operands = vec![definition.result_type(), definition.result()];
        operands.extend(definition.rest(3));
        let op = Op::from_u32(definition.argument(0));
        let instruction = Instruction::made_of(op, definition.at, &operands);
        let flags = self.b.float_flags;
        let evaluated = self.operation(instruction);
        self.b.float_flags = flags;
        evaluated?;
        let (_, range) = self.data(definition.result())?;
        for index in range {
            let value = self.values.scalars[index];
            let divides = matches!(
                op,
                Some(Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod)
            );
            match self.b.function[value].op {
                ir::Op::Constant => {}
                // Only a division by zero is left unfolded, and any value will do for it.
                folded if folded == ir::Op::Undef || divides => {
                    self.values.scalars[index] = self.b.constant(self.b.ty(value), 0);
                }
                _ => return unsupported!("{instruction}, as a specialisation constant,"),
            }
        }
        Ok(())
    }
}
