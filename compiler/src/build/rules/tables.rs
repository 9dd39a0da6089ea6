//! Loads of constant data that arithmetic can do instead.

use smallvec::SmallVec;

use super::Builder;
use crate::ir::Alu::*;
use crate::ir::{Type, Value};

/// Up to this many choices, comparing the index is cheaper than loading.
const MOST_SELECTED: usize = 3;
/// The most elements that could be packed into one constant.
const MOST_PACKED: u64 = 64;

/// The element at byte `first + offset`.
pub fn load(b: &mut Builder, ty: Type, first: u32, offset: Value) -> Option<Value> {
    if ty.count != 1 {
        return None;
    }
    if let Some(offset) = b.constant_of(offset) {
        let bits = element(b, ty, u64::from(first) + offset)?;
        return Some(b.constant(ty, bits));
    }
    let (index, stride) = match b.function[offset].alu() {
        Some((Shl, [index, count, _])) => (index, 1 << b.constant_of(count)?),
        Some((IMul, [index, factor, _])) => (index, b.constant_of(factor)?),
        _ => (offset, 1),
    };
    let last = Some(b.function.upper_bound(index)).filter(|&last| last < MOST_PACKED)?;
    let elements = (0..=last).map(|at| element(b, ty, u64::from(first) + at * stride));
    let elements: SmallVec<[u64; 16]> = elements.collect::<Option<_>>()?;
    if elements.len() <= MOST_SELECTED || elements.iter().all(|&bits| bits == elements[0]) {
        return Some(choose(b, ty, index, &elements));
    }
    (ty == Type::B32).then(|| packed(b, index, &elements))?
}

fn element(b: &Builder, ty: Type, offset: u64) -> Option<u64> {
    let data = b.function.info.constant_data.get(offset as usize..)?;
    let bytes = data.get(..ty.bytes() as usize)?.iter();
    Some(bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// `elements[index]`, by comparing the index.
pub fn choose(b: &mut Builder, ty: Type, index: Value, elements: &[u64]) -> Value {
    let mut chosen = b.undef(ty);
    for (position, &bits) in (0..).zip(elements) {
        let (is_chosen, element) = (b.with_constant(IEq, index, position), b.constant(ty, bits));
        chosen = b.select(is_chosen, element, chosen);
    }
    chosen
}

/// Small whole numbers, as integers or as floats, become fields of one constant.
fn packed(b: &mut Builder, index: Value, elements: &[u64]) -> Option<Value> {
    let ty = Type::B32;
    let is_whole = |&bits: &u64| ty.float_bits(f64::from(ty.float(bits) as i16)) == bits;
    let are_floats = elements.iter().all(is_whole);
    let number = |bits| {
        if are_floats {
            ty.float(bits) as i64
        } else {
            ty.signed(bits)
        }
    };
    let least = elements.iter().map(|&bits| number(bits)).min()?;
    let fields = || elements.iter().map(|&bits| number(bits).abs_diff(least));
    let width = fields().max()?.checked_ilog2()? + 1;
    let total = width * elements.len() as u32;
    if total > u64::BITS {
        return None;
    }
    let all = fields().rfold(0, |all, field| all << width | field);
    let all = b.constant(if total > u32::BITS { Type::B64 } else { ty }, all);
    let offset = b.with_constant(IMul, index, u64::from(width));
    let shifted = b.ushr(all, offset);
    let word = b.resize(ty, shifted, false);
    let field = b.bit_field(word, 0, width);
    let number = b.with_constant(IAdd, field, least as u64);
    Some(if are_floats {
        b.convert(SToF, ty, number)
    } else {
        number
    })
}
