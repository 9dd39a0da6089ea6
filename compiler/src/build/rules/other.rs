//! Rules for what is not arithmetic.

use super::{Builder, tables};
use crate::ir::{Access, Alu, Flags, Op, Scan, Space, SubgroupOp, Type, Value};

#[inline]
pub fn simplify_other(
    b: &mut Builder,
    op: Op,
    ty: Type,
    flags: Flags,
    arguments: &[Value],
) -> Option<Value> {
    let &first = arguments.first()?;
    match op {
        Op::Extract(component) => extract(b, first, component, ty),
        Op::Tuple => whole_tuple(b, ty, arguments),
        Op::Load(access) => {
            let offset = *arguments.get(1)?;
            if access.space == Space::ConstantData
                && let Some(element) = tables::load(b, ty, access.offset, offset)
            {
                return Some(element);
            }
            let (access, zero) = absorb_offset(b, access, offset)?;
            Some(b.place(Op::Load(access), ty, flags, &[first, zero]))
        }
        Op::Store(access) => {
            let (access, zero) = absorb_offset(b, access, *arguments.get(1)?)?;
            Some(b.place(
                Op::Store(access),
                ty,
                flags,
                &[first, zero, *arguments.get(2)?],
            ))
        }
        Op::Demote | Op::Terminate => (b.constant_of(first)? == 0).then_some(Value::NONE),
        Op::Subgroup(SubgroupOp::Reduce {
            op: Alu::IAdd,
            scan: scan @ (Scan::Total | Scan::Exclusive),
            cluster: 64,
        }) if ty == Type::B32 => count_lanes(b, scan, first),
        Op::Subgroup(op) => subgroup_of_constant(b, op, ty, first),
        _ => None,
    }
}

fn extract(b: &mut Builder, tuple: Value, component: u8, ty: Type) -> Option<Value> {
    match b.function[tuple].op {
        _ if b.ty(tuple).count == 1 => Some(tuple),
        Op::Tuple => b.function.argument(tuple, usize::from(component)).present(),
        Op::Undef => Some(b.undef(ty)),
        _ => None,
    }
}

/// All the components of a tuple, in order, are that tuple.
fn whole_tuple(b: &Builder, ty: Type, components: &[Value]) -> Option<Value> {
    if let [only] = *components {
        return Some(only);
    }
    let source = b.function.argument(components[0], 0);
    let is_in_place = |(position, &component): (u8, &Value)| {
        b.function[component].op == Op::Extract(position)
            && b.function.argument(component, 0) == source
    };
    (b.ty(source) == ty && (0..).zip(components).all(is_in_place)).then_some(source)
}

/// Moves a constant offset into the access, so that equal addresses look equal.
fn absorb_offset(b: &mut Builder, access: Access, offset: Value) -> Option<(Access, Value)> {
    let constant = b.constant_of(offset)? as u32;
    let offset = access.offset.checked_add(constant)?;
    // A global base keeps its own alignment; any other offset of zero is aligned to everything.
    let align = if access.space == Space::Global {
        access.align
    } else {
        MOST_ALIGNED
    };
    let access = Access {
        offset,
        align,
        ..access
    };
    Some((access, b.word(0)))
}

const MOST_ALIGNED: u8 = 128;

/// The sum over lanes of `condition ? k : 0` is a count of bits.
fn count_lanes(b: &mut Builder, scan: Scan, data: Value) -> Option<Value> {
    let [condition, each, otherwise] = b.choice_of_constants(data)?;
    (b.constant_of(otherwise)? == 0).then(|| {
        let lanes = b.emit(Op::Subgroup(SubgroupOp::Ballot), Type::B64, &[condition]);
        let count = match scan {
            Scan::Total => b.unary(Alu::BitCount, lanes),
            _ => b.emit(Op::Subgroup(SubgroupOp::CountBelow), Type::B32, &[lanes]),
        };
        b.imul(count, each)
    })
}

fn subgroup_of_constant(b: &mut Builder, op: SubgroupOp, ty: Type, data: Value) -> Option<Value> {
    use SubgroupOp::*;
    let bits = b.constant_of(data)?;
    match op {
        Any | All | QuadAny | QuadAll => Some(data),
        ReadFirst | ReadLane | Shuffle | QuadPermute(_) => Some(data),
        Derivative { .. } if ty.float(bits).is_finite() => Some(b.constant(ty, 0)),
        Ballot | InverseBallot | CountBelow if bits == 0 => Some(b.constant(ty, 0)),
        _ => None,
    }
}
