//! AMD's extended instruction sets, each instruction being one that the hardware has.

use spirv::{
    SpvAmdGcnShaderOp as Gcn, SpvAmdShaderBallotOp as Ballot,
    SpvAmdShaderTrinaryMinmaxOp as Trinary,
};

use super::Translator;
use super::maths::elementary::multiply_add;
use super::stage::interface::Sampling;
use super::subgroup::{across, exchange, quad_permutation};
use super::values::Class;
use crate::ir::{Alu, SubgroupOp, Type, Value};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction};

impl Translator<'_> {
    fn literals<const N: usize>(&mut self, id: Id) -> Result<[u32; N]> {
        let values = self.vector(id, Class::Integer)?.exactly::<N>()?;
        let literals = values.map(|value| self.b.constant_of(value));
        if literals.contains(&None) {
            return invalid!("%{id} is not a constant");
        }
        Ok(literals.map(|literal| literal.unwrap_or(0) as u32))
    }

    pub(super) fn amd_ballot(
        &mut self,
        number: u32,
        ids: &[Id],
        instruction: Instruction,
    ) -> Result<()> {
        let swizzle = match Ballot::from_u32(number) {
            Some(Ballot::SwizzleInvocationsAMD) => {
                let offsets = self.literals::<4>(instruction.argument(3))?;
                quad_permutation(|lane| offsets[lane as usize])
            }
            Some(Ballot::SwizzleInvocationsMaskedAMD) => {
                let [and, or, xor] = self
                    .literals(instruction.argument(3))?
                    .map(|mask| (mask % 32) as u8);
                SubgroupOp::Swizzle { and, or, xor }
            }
            Some(Ballot::WriteInvocationAMD) => {
                let lane = self.word(instruction.argument(4))?;
                return self.componentwise(instruction, ids, Class::Integer, |b, [old, new]| {
                    across(b, SubgroupOp::WriteLane, b.ty(old), &[old, new, lane])
                });
            }
            Some(Ballot::MbcntAMD) => {
                let mask = self.mask(instruction.argument(2))?;
                let count = across(&mut self.b, SubgroupOp::CountBelow, Type::B32, &[mask]);
                return self.define(instruction, &[count]);
            }
            None => return unsupported!("SPV_AMD_shader_ballot instruction {number}"),
        };
        // What comes from an inactive lane is defined to be zero, and is not so in the IR.
        let is_active = self.source_is_active(swizzle);
        self.componentwise(instruction, ids, Class::Any, |b, [x]| {
            let (moved, zero) = (exchange(b, swizzle, x, None), b.constant(b.ty(x), 0));
            b.select(is_active, moved, zero)
        })
    }

    fn source_is_active(&mut self, swizzle: SubgroupOp) -> Value {
        let lane = self.lane();
        let b = &mut self.b;
        let source = match swizzle {
            SubgroupOp::Swizzle { and, or, xor } => {
                let kept = b.with_constant(Alu::And, lane, u64::from(and) | 32);
                let set = b.with_constant(Alu::Or, kept, or.into());
                b.with_constant(Alu::Xor, set, xor.into())
            }
            SubgroupOp::QuadPermute(fields) => {
                let (fields, within) = (b.word(fields.into()), b.word(3));
                let own = b.and(lane, within);
                let shift = b.with_constant(Alu::Shl, own, 1);
                let field = b.ushr(fields, shift);
                b.ternary(Alu::BitSelect, within, field, lane)
            }
            _ => lane,
        };
        let always = b.boolean(true);
        let active = across(b, SubgroupOp::Ballot, Type::B64, &[always]);
        self.bit_of(active, source)
    }

    pub(super) fn amd_gcn(&mut self, number: u32, instruction: Instruction) -> Result<()> {
        let Some(function) = Gcn::from_u32(number) else {
            return unsupported!("SPV_AMD_gcn_shader instruction {number}");
        };
        if function == Gcn::TimeAMD {
            return self.clock(instruction, false);
        }
        self.set_float_flags(instruction, instruction.argument(2))?;
        let [x, y, z] = self
            .vector(instruction.argument(2), Class::Float)?
            .exactly()?;
        self.require_type(x, Type::B32)?;
        let b = &mut self.b;
        if function == Gcn::CubeFaceIndexAMD {
            let face = b.ternary(Alu::CubeFace, x, y, z);
            return self.define(instruction, &[face]);
        }
        let major = b.ternary(Alu::CubeMajor, x, y, z);
        let major = b.fabs(major);
        let (scale, half) = (b.frcp(major), b.float(Type::B32, 0.5));
        let coordinates = [Alu::CubeS, Alu::CubeT].map(|alu| {
            let coordinate = b.ternary(alu, x, y, z);
            multiply_add(b, coordinate, scale, half)
        });
        self.define(instruction, &coordinates)
    }

    /// These are the patterns from which selection makes `min3`, `max3` and `med3`.
    pub(super) fn amd_trinary(
        &mut self,
        number: u32,
        ids: &[Id],
        instruction: Instruction,
    ) -> Result<()> {
        use Trinary::*;
        let Some(function) = Trinary::from_u32(number) else {
            return unsupported!("SPV_AMD_shader_trinary_minmax instruction {number}");
        };
        let (min, max, class) = match function {
            FMin3AMD | FMax3AMD | FMid3AMD => (Alu::FMin, Alu::FMax, Class::Float),
            UMin3AMD | UMax3AMD | UMid3AMD => (Alu::UMin, Alu::UMax, Class::Integer),
            SMin3AMD | SMax3AMD | SMid3AMD => (Alu::SMin, Alu::SMax, Class::Integer),
        };
        self.set_float_flags(instruction, instruction.argument(2))?;
        self.componentwise(instruction, ids, class, |b, [x, y, z]| {
            let (least, most) = (b.binary(min, x, y), b.binary(max, x, y));
            match function {
                FMin3AMD | UMin3AMD | SMin3AMD => b.binary(min, least, z),
                FMax3AMD | UMax3AMD | SMax3AMD => b.binary(max, most, z),
                _ => {
                    let capped = b.binary(min, most, z);
                    b.binary(max, least, capped)
                }
            }
        })
    }

    /// `InterpolateAtVertexAMD`, the only instruction of its set.
    pub(super) fn amd_vertex_parameter(&mut self, instruction: Instruction) -> Result<()> {
        let vertex = self.word(instruction.argument(3))?;
        self.interpolate(
            instruction,
            instruction.argument(2),
            Sampling::Vertex(vertex),
        )
    }
}
