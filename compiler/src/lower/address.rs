//! Takes the address of an old load, store or atomic apart, so that neighbours can be recognised.

use crate::ir::{Access, Alu, Coherence, Flags, Function, Op, Space, Type, Value};

const MOST_ALIGNED: u32 = 128;

/// `base`, plus `variable` if there is one, plus `constant`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Value,
    pub variable: Value,
    pub constant: u32,
    /// The sum of the last two may pass 32 bits, as when an index of -1 has 1 added.
    pub may_wrap: bool,
    /// The sum of the first two is a multiple of this.
    pub align: u32,
    /// Stands for the base in scratch memory.
    pub local: Option<Local>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local {
    pub array: u16,
    /// The bytes that one unit of the variable counts for.
    pub stride: u32,
}

/// One access of the old function.
#[derive(Clone, Copy)]
pub struct Site {
    pub access: Access,
    pub address: Address,
    /// What it writes, or [`Value::NONE`].
    pub data: Value,
}

impl Site {
    pub fn of(function: &Function, value: Value) -> Option<Site> {
        match function[value].op {
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => Some(Site {
                access,
                address: split(function, value, access),
                data: function.argument(value, 2),
            }),
            Op::LoadLocal(it) | Op::StoreLocal(it) => {
                Some(local(function, value, it.array, it.stride.into(), it.first))
            }
            _ => None,
        }
    }
}

/// The alignment of `offset` plus a multiple of `align`.
pub fn aligned(align: u32, offset: u32) -> u32 {
    1 << (align | offset).trailing_zeros()
}

/// A number that `offset` is a multiple of, until it overflows: the stride of what it indexes.
pub fn step(function: &Function, offset: Value) -> u32 {
    fn within(function: &Function, value: Value, depth: u32) -> u32 {
        let Some((alu, [x, y, _])) = function[value].alu().filter(|_| depth > 0) else {
            return 1;
        };
        let factor = match (alu, function.constant(y)) {
            (Alu::IMul, Some(factor)) => factor as u32,
            (Alu::Shl, Some(count)) => 1 << (count % 32),
            (Alu::IAdd, _) => {
                let [mut a, mut b] = [x, y].map(|term| within(function, term, depth - 1));
                while b != 0 {
                    (a, b) = (b, a % b);
                }
                return a;
            }
            _ => return 1,
        };
        within(function, x, depth - 1)
            .checked_mul(factor)
            .unwrap_or(1)
    }
    within(function, offset, 4)
}

/// Booleans have no layout of their own.
pub fn stored_type(element: Type) -> Type {
    match element {
        Type::BOOL => Type::B32,
        _ => element,
    }
}

fn split(function: &Function, value: Value, access: Access) -> Address {
    let (base, offset) = (function.argument(value, 0), function.argument(value, 1));
    let mut address = Address {
        base,
        variable: offset,
        constant: access.offset,
        may_wrap: false,
        align: access.align.max(1).into(),
        local: None,
    };
    let added = match function[offset].alu() {
        Some((Alu::IAdd, [variable, addend, _])) => function.constant(addend).zip(Some(variable)),
        _ => function.constant(offset).zip(Some(Value::NONE)),
    };
    if let Some((addend, variable)) = added {
        address.variable = variable;
        address.constant = access.offset.wrapping_add(addend as u32);
        address.align = aligned(address.align, addend as u32);
        address.may_wrap = !variable.is_none()
            && !function[offset].flags.contains(Flags::NO_WRAP)
            && function.upper_bound(variable) + addend > u32::MAX.into();
    }
    if access.space != Space::Global {
        let variable = address.variable.present();
        let bits = variable.map_or(0, |variable| function.possible_bits(variable));
        address.align = address.align.max(aligned(MOST_ALIGNED, bits as u32));
    }
    address
}

fn local(function: &Function, value: Value, array: u16, stride: u32, first: u32) -> Site {
    let declared = function.info.arrays[usize::from(array)];
    let bytes = stored_type(declared.element).bytes();
    let index = function.argument(value, 0);
    let (variable, stride, element) = match function.constant(index) {
        Some(index) => (Value::NONE, 0, u64::from(first) + index * u64::from(stride)),
        None => (index, stride * bytes, first.into()),
    };
    let element = element.min(declared.length.saturating_sub(1).into()) as u32;
    Site {
        access: Access {
            space: Space::Scratch,
            coherence: Coherence::empty(),
            align: 1,
            offset: 0,
        },
        address: Address {
            base: Value::NONE,
            variable,
            constant: element.wrapping_mul(bytes),
            may_wrap: false,
            align: aligned(8, stride),
            local: Some(Local { array, stride }),
        },
        data: function.argument(value, 1),
    }
}
