//! Operations across a subgroup or a quad.

use spirv::Op::{self, *};
use spirv::{BuiltIn, GroupOperation};

use super::Translator;
use super::storage::layout::stored;
use super::storage::memory::{narrow, widen};
use super::values::{Class, Scalars};
use crate::abi::Stage;
use crate::build::Builder;
use crate::ir::{self, Alu, Axis, Flags, Scan, Scope, SubgroupOp, Type, Value};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction};

const WHOLE_WAVE: u8 = 64;
const QUAD: u32 = 4;
/// A swizzle stays within this many lanes.
const SWIZZLE_LANES: u64 = 32;

pub fn is_subgroup(op: Op) -> bool {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    within(GroupNonUniformElect, GroupNonUniformQuadSwap)
        || within(GroupAll, GroupSMax)
        || within(GroupIAddNonUniformAMD, GroupSMaxNonUniformAMD)
        || op == GroupNonUniformRotateKHR
        || lacks_scope(op)
}

fn lacks_scope(op: Op) -> bool {
    matches!(
        op,
        SubgroupBallotKHR | SubgroupFirstInvocationKHR | SubgroupReadInvocationKHR
    ) || matches!(op, SubgroupAllKHR | SubgroupAnyKHR | SubgroupAllEqualKHR)
        || matches!(op, GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR)
}

fn reduction(op: Op) -> Option<(Alu, Class)> {
    use Class::{Boolean, Float, Integer};
    Some(match op {
        GroupNonUniformIAdd | GroupIAdd | GroupIAddNonUniformAMD => (Alu::IAdd, Integer),
        GroupNonUniformFAdd | GroupFAdd | GroupFAddNonUniformAMD => (Alu::FAdd, Float),
        GroupNonUniformSMin | GroupSMin | GroupSMinNonUniformAMD => (Alu::SMin, Integer),
        GroupNonUniformUMin | GroupUMin | GroupUMinNonUniformAMD => (Alu::UMin, Integer),
        GroupNonUniformFMin | GroupFMin | GroupFMinNonUniformAMD => (Alu::FMin, Float),
        GroupNonUniformSMax | GroupSMax | GroupSMaxNonUniformAMD => (Alu::SMax, Integer),
        GroupNonUniformUMax | GroupUMax | GroupUMaxNonUniformAMD => (Alu::UMax, Integer),
        GroupNonUniformFMax | GroupFMax | GroupFMaxNonUniformAMD => (Alu::FMax, Float),
        GroupNonUniformIMul => (Alu::IMul, Integer),
        GroupNonUniformFMul => (Alu::FMul, Float),
        GroupNonUniformBitwiseAnd => (Alu::And, Integer),
        GroupNonUniformBitwiseOr => (Alu::Or, Integer),
        GroupNonUniformBitwiseXor => (Alu::Xor, Integer),
        GroupNonUniformLogicalAnd => (Alu::And, Boolean),
        GroupNonUniformLogicalOr => (Alu::Or, Boolean),
        GroupNonUniformLogicalXor => (Alu::Xor, Boolean),
        _ => return None,
    })
}

pub fn across(b: &mut Builder, op: SubgroupOp, ty: Type, arguments: &[Value]) -> Value {
    b.emit(ir::Op::Subgroup(op), ty, arguments)
}

/// An operation that gives each lane some lane's `data`. Booleans travel as words.
pub fn exchange(b: &mut Builder, op: SubgroupOp, data: Value, lane: Option<Value>) -> Value {
    let ty = b.ty(data);
    let data = widen(b, data, stored(ty));
    let arguments = [data, lane.unwrap_or_default()];
    let moved = across(
        b,
        op,
        b.ty(data),
        &arguments[..1 + usize::from(lane.is_some())],
    );
    narrow(b, moved, ty)
}

/// The permutation in which lane `i` of a quad reads lane `source(i)`.
pub fn quad_permutation(source: impl Fn(u32) -> u32) -> SubgroupOp {
    let fields = (0..QUAD).map(|lane| (source(lane) % QUAD) << (2 * lane));
    SubgroupOp::QuadPermute(fields.sum::<u32>() as u8)
}

fn reduce_booleans(b: &mut Builder, op: Alu, scan: Scan, cluster: u8, x: Value) -> Value {
    // "All" is "no lane is false".
    if op == Alu::And {
        let is_false = b.not(x);
        let any_false = reduce_booleans(b, Alu::Or, scan, cluster, is_false);
        return b.not(any_false);
    }
    if cluster < WHOLE_WAVE {
        return exchange(b, SubgroupOp::Reduce { op, scan, cluster }, x, None);
    }
    if (op, scan) == (Alu::Or, Scan::Total) {
        return across(b, SubgroupOp::Any, Type::BOOL, &[x]);
    }
    let mask = across(b, SubgroupOp::Ballot, Type::B64, &[x]);
    let mut count = match scan {
        Scan::Total => b.unary(Alu::BitCount, mask),
        _ => across(b, SubgroupOp::CountBelow, Type::B32, &[mask]),
    };
    if op == Alu::Xor {
        count = b.with_constant(Alu::And, count, 1);
    }
    let result = narrow(b, count, Type::BOOL);
    if scan == Scan::Inclusive {
        b.binary(op, result, x)
    } else {
        result
    }
}

impl Translator<'_> {
    pub(super) fn lane(&mut self) -> Value {
        self.built_in(BuiltIn::SubgroupLocalInvocationId, 0)
    }

    /// Clears the bits of a mask that lie past the subgroup's size.
    pub(super) fn within_wave(&mut self, mask: Value) -> Value {
        let size = self.built_in(BuiltIn::SubgroupSize, 0);
        let (widest, ones) = (
            self.b.word(WHOLE_WAVE.into()),
            self.b.constant(Type::B64, !0),
        );
        let missing = self.b.isub(widest, size);
        let lanes = self.b.ushr(ones, missing);
        self.b.and(mask, lanes)
    }

    /// A mask as SPIR-V's four words.
    pub(super) fn ballot_words(&mut self, mask: Value) -> [Value; 4] {
        let (low, high) = (
            self.b.resize(Type::B32, mask, false),
            self.b.unary(Alu::High, mask),
        );
        [low, high, self.b.word(0), self.b.word(0)]
    }

    /// A mask, from four words or from one integer.
    pub(super) fn mask(&mut self, id: Id) -> Result<Value> {
        match *self.vector(id, Class::Integer)? {
            [whole] => Ok(self.b.resize(Type::B64, whole, false)),
            [low, high, ..] if self.b.ty(low) == Type::B32 => {
                Ok(self.b.binary(Alu::Pack, low, high))
            }
            _ => invalid!("%{id} is not a ballot"),
        }
    }

    pub(super) fn subgroup(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        if !lacks_scope(op) && self.scope(instruction.argument(0))? != Scope::Subgroup {
            return unsupported!("a group operation on more than a subgroup");
        }
        let operands = instruction.rest(if lacks_scope(op) { 2 } else { 3 });
        let [first, second, third] = [0, 1, 2].map(|at| operands.get(at).copied().unwrap_or(0));
        if let Some((alu, class)) = reduction(op) {
            return self.reduce(instruction, alu, class, [first, second, third]);
        }
        let vote = |this: &mut Self, vote| {
            let condition = this.scalar(first, Class::Boolean)?;
            Result::Ok(across(&mut this.b, vote, Type::BOOL, &[condition]))
        };
        let result = match op {
            GroupNonUniformElect => across(&mut self.b, SubgroupOp::Elect, Type::BOOL, &[]),
            GroupNonUniformAll | GroupAll | SubgroupAllKHR => vote(self, SubgroupOp::All)?,
            GroupNonUniformAny | GroupAny | SubgroupAnyKHR => vote(self, SubgroupOp::Any)?,
            GroupNonUniformQuadAllKHR => vote(self, SubgroupOp::QuadAll)?,
            GroupNonUniformQuadAnyKHR => vote(self, SubgroupOp::QuadAny)?,
            GroupNonUniformAllEqual | SubgroupAllEqualKHR => self.all_equal(first)?,
            GroupNonUniformBallot | SubgroupBallotKHR => {
                let condition = self.scalar(first, Class::Boolean)?;
                let mask = across(&mut self.b, SubgroupOp::Ballot, Type::B64, &[condition]);
                let words = self.ballot_words(mask);
                return self.define(instruction, &words);
            }
            GroupNonUniformInverseBallot => {
                let mask = self.mask(first)?;
                across(&mut self.b, SubgroupOp::InverseBallot, Type::BOOL, &[mask])
            }
            GroupNonUniformBallotBitExtract => {
                let (mask, index) = (self.mask(first)?, self.word(second)?);
                self.bit_of(mask, index)
            }
            GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => {
                let count = self.examine_ballot(op, first, second)?;
                let ty = self.result_component(instruction, Class::Integer)?;
                self.b.resize(ty, count, false)
            }
            _ => {
                let (exchanged, lane) = self.source_lane(op, second, third)?;
                let each = |b: &mut Builder, [x]: [Value; 1]| exchange(b, exchanged, x, lane);
                return self.componentwise(instruction, operands, Class::Any, each);
            }
        };
        self.define(instruction, &[result])
    }

    pub(super) fn bit_of(&mut self, mask: Value, index: Value) -> Value {
        let shifted = self.b.ushr(mask, index);
        let low = self.b.resize(Type::B32, shifted, false);
        let bit = self.b.with_constant(Alu::And, low, 1);
        narrow(&mut self.b, bit, Type::BOOL)
    }

    fn examine_ballot(&mut self, op: Op, first: u32, second: u32) -> Result<Value> {
        let (alu, scan, mask) = match op {
            GroupNonUniformBallotFindLSB => (Alu::FindLsb, Scan::Total, self.mask(first)?),
            GroupNonUniformBallotFindMSB => (Alu::UFindMsb, Scan::Total, self.mask(first)?),
            _ => (Alu::BitCount, scan_of(first)?, self.mask(second)?),
        };
        if scan == Scan::Total {
            let is_ballot = self.b.function[mask].op == ir::Op::Subgroup(SubgroupOp::Ballot);
            let mask = if is_ballot {
                mask
            } else {
                self.within_wave(mask)
            };
            return Ok(self.b.unary(alu, mask));
        }
        let below = across(&mut self.b, SubgroupOp::CountBelow, Type::B32, &[mask]);
        if scan == Scan::Exclusive {
            return Ok(below);
        }
        let lane = self.lane();
        let own = self.bit_of(mask, lane);
        let own = widen(&mut self.b, own, Type::B32);
        Ok(self.b.iadd(below, own))
    }

    fn all_equal(&mut self, id: Id) -> Result<Value> {
        let (ty, _) = self.data(id)?;
        let is_float = self.types[ty].numeric == ir::vulkan::Numeric::Float;
        let components = self.vector(id, Class::Any)?;
        let b = &mut self.b;
        b.float_flags = Flags::KEEP_NAN;
        let mut equal = b.boolean(true);
        for &component in &*components {
            let component = widen(b, component, stored(b.ty(component)));
            let first = exchange(b, SubgroupOp::ReadFirst, component, None);
            let same = b.binary(if is_float { Alu::FEq } else { Alu::IEq }, component, first);
            equal = b.and(equal, same);
        }
        Ok(across(b, SubgroupOp::All, Type::BOOL, &[equal]))
    }

    /// How a broadcast, shuffle, rotation or quad operation moves its data.
    fn source_lane(
        &mut self,
        op: Op,
        operand: Id,
        cluster: Id,
    ) -> Result<(SubgroupOp, Option<Value>)> {
        if let GroupNonUniformBroadcastFirst | SubgroupFirstInvocationKHR = op {
            return Ok((SubgroupOp::ReadFirst, None));
        }
        let given = self.word(operand)?;
        let lane = self.lane();
        let source = match (op, self.b.constant_of(given)) {
            (GroupNonUniformBroadcast | GroupBroadcast | SubgroupReadInvocationKHR, _)
            | (GroupNonUniformShuffle, Some(_)) => return Ok((SubgroupOp::ReadLane, Some(given))),
            (GroupNonUniformShuffleXor, Some(xor @ ..SWIZZLE_LANES)) => {
                let (and, or, xor) = (SWIZZLE_LANES as u8 - 1, 0, xor as u8);
                return Ok((SubgroupOp::Swizzle { and, or, xor }, None));
            }
            (GroupNonUniformQuadBroadcast, Some(index)) => {
                return Ok((quad_permutation(|_| index as u32), None));
            }
            (GroupNonUniformQuadSwap, Some(direction @ 0..3)) => {
                return Ok((quad_permutation(|lane| lane ^ (direction as u32 + 1)), None));
            }
            (GroupNonUniformQuadBroadcast, None) => {
                let within = self.b.word(QUAD - 1);
                self.b.ternary(Alu::BitSelect, within, given, lane)
            }
            (GroupNonUniformShuffle, _) => given,
            (GroupNonUniformShuffleXor, _) => self.b.xor(lane, given),
            (GroupNonUniformShuffleUp, _) => self.b.isub(lane, given),
            (GroupNonUniformShuffleDown, _) => self.b.iadd(lane, given),
            (GroupNonUniformRotateKHR, _) => {
                let size = match cluster {
                    0 => self.built_in(BuiltIn::SubgroupSize, 0),
                    _ => self.word(cluster)?,
                };
                let (within, moved) = (
                    self.b.with_constant(Alu::ISub, size, 1),
                    self.b.iadd(lane, given),
                );
                self.b.ternary(Alu::BitSelect, within, moved, lane)
            }
            _ => return invalid!("the direction is not a constant from 0 to 2"),
        };
        Ok((SubgroupOp::Shuffle, Some(source)))
    }

    fn reduce(
        &mut self,
        instruction: Instruction,
        op: Alu,
        class: Class,
        [operation, data, cluster]: [u32; 3],
    ) -> Result<()> {
        let scan = scan_of(operation)?;
        let cluster = match GroupOperation::from_u32(operation) {
            Some(GroupOperation::ClusteredReduce) => {
                self.literal(cluster)?.min(WHOLE_WAVE.into()) as u8
            }
            _ => WHOLE_WAVE,
        };
        if !cluster.is_power_of_two() {
            return invalid!("a cluster's size must be a power of two");
        }
        self.componentwise(instruction, &[data], class, |b, [x]| match class {
            _ if cluster == 1 => x,
            Class::Boolean => reduce_booleans(b, op, scan, cluster, x),
            _ => exchange(b, SubgroupOp::Reduce { op, scan, cluster }, x, None),
        })
    }

    /// Derivatives need quads: a fragment shader's, or those that a compute shader asks for.
    pub(super) fn has_quads(&self) -> bool {
        use spirv::ExecutionMode::{DerivativeGroupLinearKHR, DerivativeGroupQuadsKHR};
        let has = |mode| self.b.function.info.mode(mode).is_some();
        self.source.stage == Stage::Fragment
            || has(DerivativeGroupQuadsKHR)
            || has(DerivativeGroupLinearKHR)
    }

    pub(super) fn derivative(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        if !self.has_quads() {
            return invalid!("this shader has no quads to take derivatives in");
        }
        self.set_float_flags(instruction, instruction.argument(0))?;
        let fine = matches!(op, DPdxFine | DPdyFine | FwidthFine);
        self.componentwise(
            instruction,
            instruction.arguments(),
            Class::Float,
            |b, [x]| {
                let mut along =
                    |axis| across(b, SubgroupOp::Derivative { axis, fine }, b.ty(x), &[x]);
                match op {
                    DPdx | DPdxFine | DPdxCoarse => along(Axis::X),
                    DPdy | DPdyFine | DPdyCoarse => along(Axis::Y),
                    _ => {
                        let [x, y] = [along(Axis::X), along(Axis::Y)].map(|each| b.fabs(each));
                        b.fadd(x, y)
                    }
                }
            },
        )
    }

    /// Defines the result as the time, in one 64-bit integer or two words.
    pub(super) fn clock(&mut self, instruction: Instruction, device: bool) -> Result<()> {
        let ty = self.result_component(instruction, Class::Integer)?;
        let time = self.b.emit(ir::Op::Clock { device }, Type::B64, &[]);
        let scalars = self.regroup(Scalars::from_slice(&[time]), ty)?;
        self.define(instruction, &scalars)
    }
}

fn scan_of(operation: u32) -> Result<Scan> {
    match GroupOperation::from_u32(operation) {
        Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok(Scan::Total),
        Some(GroupOperation::InclusiveScan) => Ok(Scan::Inclusive),
        Some(GroupOperation::ExclusiveScan) => Ok(Scan::Exclusive),
        _ => unsupported!("a partitioned group operation"),
    }
}
