//! Loads, stores and atomics: buffers, push constants, constant data and local arrays.

use smallvec::SmallVec;

use super::address::{Address, Site, aligned, stored_type};
use super::merge::{self, Plan};
use super::outputs::convert;
use super::turns::for_each_descriptor;
use super::uniformity::is_uniform;
use super::{Context, Lowering};
use crate::Result;
use crate::abi::{Stage, UserData};
use crate::build::Builder;
use crate::ir::vulkan::Numeric;
use crate::ir::{Access, Alu, AtomicOp, Coherence, Flags, Op, Space, SubgroupOp, Type, Value};
use crate::link::Linked;
use crate::optimise::Rebuild;

pub struct Memory {
    plan: Plan,
    /// Per group of the plan: what it loaded.
    loaded: Vec<Value>,
    /// Where the stage's constant data, and each of its local arrays, starts.
    constant_data: u32,
    arrays: Vec<u32>,
}

impl Memory {
    /// Also makes room for the stage's data in the function that `b` builds.
    pub(super) fn new(context: Context, linked: &Linked, b: &mut Builder) -> Memory {
        let inline = context.shader.user_sgprs.inline_push_mask;
        let plan = merge::plan(linked, context.state.robustness, inline);
        let (old, new) = (&linked.function.info, &mut b.function.info);
        let constant_data = new.constant_data.len().next_multiple_of(16);
        if !old.constant_data.is_empty() {
            new.constant_data.resize(constant_data, 0);
            new.constant_data.extend_from_slice(&old.constant_data);
        }
        let arrays = old.arrays.iter().map(|array| {
            let start = new.scratch_bytes;
            let bytes = array
                .length
                .saturating_mul(stored_type(array.element).bytes());
            new.scratch_bytes = start.saturating_add(bytes.saturating_add(7) & !7);
            start
        });
        Memory {
            arrays: arrays.collect(),
            loaded: vec![Value::NONE; plan.groups.len()],
            plan,
            constant_data: constant_data as u32,
        }
    }

    /// Whether an earlier load fetches this one's data with its own.
    pub(super) fn follows_another(&self, load: Value) -> bool {
        let group = self.plan.group_of(load);
        group.is_some_and(|group| self.plan.groups[group].leader != load)
    }
}

/// What is done at an address.
#[derive(Clone, Copy)]
enum Action {
    Load(Type),
    Store(Value),
    /// The data, and what a compare-exchange expects.
    Atomic(AtomicOp, Value, Value),
}

impl Action {
    fn result(self, b: &Builder) -> Type {
        match self {
            Action::Load(ty) => ty,
            Action::Store(_) => Type::VOID,
            Action::Atomic(_, data, _) => b.ty(data),
        }
    }

    fn bytes(self, b: &Builder) -> u32 {
        match self {
            Action::Load(ty) => ty.bytes(),
            Action::Store(data) | Action::Atomic(_, data, _) => b.ty(data).bytes(),
        }
    }

    fn emit(self, b: &mut Builder, access: Access, base: Value, offset: Value) -> Value {
        let ty = self.result(b);
        match self {
            Action::Load(_) => b.emit(Op::Load(access), ty, &[base, offset]),
            Action::Store(data) => b.emit(Op::Store(access), ty, &[base, offset, data]),
            Action::Atomic(op, data, expected) => {
                let count = 3 + usize::from(!expected.is_none());
                let arguments = [base, offset, data, expected];
                b.emit(Op::Atomic(access, op), ty, &arguments[..count])
            }
        }
    }
}

impl Lowering<'_> {
    /// A load or a store.
    pub(super) fn access(&mut self, r: &mut Rebuild, value: Value, site: Site) -> Result<Value> {
        let Site {
            access,
            address,
            data,
        } = site;
        let (ty, is_load) = (r.old[value].ty, data.is_none());
        let Some(index) = self.memory.plan.group_of(value) else {
            if let Some(inline) = self.inline_push_constant(r, access, address, ty)? {
                return Ok(inline);
            }
            if is_load {
                let loaded = self.perform(r, access, address, Action::Load(stored_type(ty)))?;
                return Ok(convert(r.builder, loaded, ty, Numeric::Unsigned));
            }
            let (ty, data) = (stored_type(r.old[data].ty), r.copy_of(data));
            let data = convert(r.builder, data, ty, Numeric::Unsigned);
            return self.perform(r, access, address, Action::Store(data));
        };

        let group = self.memory.plan.groups[index].clone();
        if group.leader == value {
            let action = if is_load {
                Action::Load(Type::B32.times(group.dwords))
            } else {
                let members = self.memory.plan.members(&group).iter();
                let data: SmallVec<[Value; 16]> =
                    members.map(|each| r.copy_of(each.data)).collect();
                Action::Store(join_words(r.builder, &data))
            };
            self.memory.loaded[index] = self.perform(r, access, group.address, action)?;
        }
        if !is_load {
            return Ok(Value::NONE);
        }
        let byte = address.constant - group.address.constant;
        let loaded = self.memory.loaded[index];
        let word = |b: &mut Builder, at: u32| Ok(b.extract(loaded, at as u8));
        pick_bytes(r.builder, word, byte, ty)
    }

    pub(super) fn perform_atomic(
        &self,
        r: &mut Rebuild,
        site: Site,
        op: AtomicOp,
        [data, expected]: [Value; 2],
    ) -> Result<Value> {
        self.perform(
            r,
            site.access,
            site.address,
            Action::Atomic(op, data, expected),
        )
    }

    /// A push constant that starts in a user SGPR. Its upper half may still be in memory.
    fn inline_push_constant(
        &self,
        r: &mut Rebuild,
        access: Access,
        address: Address,
        ty: Type,
    ) -> Result<Option<Value>> {
        if access.space != Space::PushConstant || !address.variable.is_none() {
            return Ok(None);
        }
        let context = self.context;
        let mask = context.shader.user_sgprs.inline_push_mask;
        let word = |b: &mut Builder, dword: u32| match 1u64.checked_shl(dword) {
            Some(bit) if mask & bit != 0 => {
                let position = (mask & (bit - 1)).count_ones() as u8;
                context.user_word(b, UserData::InlinePushConstants, position)
            }
            _ => {
                let base = context.user_address(b, UserData::PushConstants)?;
                Ok(super::arguments::load_table(
                    b,
                    base,
                    Value::NONE,
                    4 * dword,
                    1,
                ))
            }
        };
        pick_bytes(r.builder, word, address.constant, ty).map(Some)
    }

    fn perform(
        &self,
        r: &mut Rebuild,
        old: Access,
        address: Address,
        action: Action,
    ) -> Result<Value> {
        let context = self.context;
        let mut access = Access {
            align: address.align as u8,
            offset: address.constant,
            ..old
        };
        let mut offset = match address.variable.present() {
            Some(variable) => r.copy_of(variable),
            None => r.builder.word(0),
        };
        // The sum that LDS makes wraps like ours. Selection knows when other sums may be folded.
        let is_small = old.space == Space::Workgroup && address.constant < 1 << 16;
        if address.may_wrap && !is_small {
            let constant = r.builder.word(std::mem::take(&mut access.offset));
            let sum = [offset, constant, Value::NONE];
            offset = (r.builder).alu_with(Alu::IAdd, Type::B32, Flags::empty(), sum);
            access.align = aligned(address.align, address.constant) as u8;
        }
        if let Some(local) = address.local {
            let declared = r.old.info.arrays[usize::from(local.array)];
            let b = &mut *r.builder;
            let size = declared
                .length
                .saturating_mul(stored_type(declared.element).bytes());
            // Scratch memory has no range check, and other waves' data lies beyond.
            let room = size.saturating_sub(address.constant.saturating_add(action.bytes(b)));
            let index = b.with_constant(Alu::UMin, offset, (room / local.stride.max(1)).into());
            offset = b.with_constant(Alu::IMul, index, local.stride.into());
            access.offset = access
                .offset
                .wrapping_add(self.memory.arrays[usize::from(local.array)]);
        }
        let mut base = Value::NONE;
        match old.space {
            Space::Uniform | Space::Storage => {
                let resource = self.resource(r, address.base)?;
                let b = &mut *r.builder;
                access.space = Space::Buffer;
                if old.space == Space::Uniform {
                    access.coherence |= Coherence::READ_ONLY;
                }
                if address.variable.is_none()
                    && let Some((set, start)) = context.inline_block(b, resource)?
                {
                    (access.space, access.align) = (Space::Global, 4);
                    access.offset = access.offset.wrapping_add(start);
                    return Ok(action.emit(b, access, set, offset));
                }
                return for_each_descriptor(b, [resource], action.result(b), |b, [resource]| {
                    let descriptor = context.descriptor(b, resource, 0)?;
                    Ok(action.emit(b, access, descriptor, offset))
                });
            }
            Space::PushConstant => {
                base = context.user_address(r.builder, UserData::PushConstants)?;
                access.space = Space::Global;
                access.align = access.align.min(16);
                access.coherence |= Coherence::READ_ONLY;
            }
            Space::TaskPayload => {
                base = context.payload(r.builder)?;
                access.space = Space::Buffer;
                access.coherence |= Coherence::COHERENT;
                // Nothing writes it any more, but the scalar cache may hold an older one.
                if self.interface.stage == Stage::Mesh && is_uniform(r.old, address.variable) {
                    let loaded = action.emit(r.builder, access, base, offset);
                    return Ok(in_first_lane(r.builder, loaded));
                }
            }
            Space::ConstantData => {
                access.offset = access.offset.wrapping_add(self.memory.constant_data);
            }
            _ => base = r.copy_of(address.base),
        }
        Ok(action.emit(r.builder, access, base, offset))
    }
}

fn in_first_lane(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    let read = |at| {
        let component = b.extract(value, at);
        b.emit(
            Op::Subgroup(SubgroupOp::ReadFirst),
            ty.component(),
            &[component],
        )
    };
    let components: SmallVec<[Value; 4]> = (0..ty.count).map(read).collect();
    b.tuple(&components)
}

/// The scalar at `byte` of a sequence of words.
fn pick_bytes(
    b: &mut Builder,
    word: impl Fn(&mut Builder, u32) -> Result<Value>,
    byte: u32,
    ty: Type,
) -> Result<Value> {
    let low = word(b, byte / 4)?;
    Ok(match (ty.bits, byte % 4) {
        (32, _) => low,
        (64, _) => {
            let high = word(b, byte / 4 + 1)?;
            b.binary(Alu::Pack, low, high)
        }
        (16, 2) => b.unary(Alu::High, low),
        (_, within) => {
            let shifted = b.with_constant(Alu::UShr, low, u64::from(8 * within));
            b.convert(Alu::Truncate, ty, shifted)
        }
    })
}

/// The tuple of words that holds these naturally aligned scalars, one after another.
fn join_words(b: &mut Builder, scalars: &[Value]) -> Value {
    let mut parts = SmallVec::<[Value; 16]>::new();
    for &scalar in scalars {
        if b.ty(scalar).bits == 64 {
            parts.push(b.convert(Alu::Truncate, Type::B32, scalar));
            parts.push(b.unary(Alu::High, scalar));
            continue;
        }
        let mut part = scalar;
        while let Some(&low) = parts.last()
            && b.ty(low) == b.ty(part)
            && b.ty(part).bits < 32
        {
            part = b.binary(Alu::Pack, low, part);
            parts.pop();
        }
        parts.push(part);
    }
    b.tuple(&parts)
}
