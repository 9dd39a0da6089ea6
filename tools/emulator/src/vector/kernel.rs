//! Turns a closure over one lane into a loop over a wave.
//!
//! The closure's signature says how its instruction reads sources and writes results, so each
//! opcode's meaning fits on a line: `kernel(|a: f32, b: f32| a < b)`.

use std::marker::PhantomData;

use crate::float::{Mode, from_half};
use crate::registers::Lanes;

/// How an operand's bits are read, which decides its constants, modifiers and denormals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Absent,
    Int16,
    Float16,
    Int32,
    Float32,
    Int64,
    SignedInt64,
    Float64,
    /// One bit for each lane, in scalar registers.
    Mask,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::Absent | Self::Mask => 0,
            Self::Int16 | Self::Float16 => 16,
            Self::Int32 | Self::Float32 => 32,
            Self::Int64 | Self::SignedInt64 | Self::Float64 => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }
}

/// The low and high words of an operand.
pub type Planes = [Lanes; 2];

/// What a kernel reads.
pub struct Sources {
    pub values: [Planes; 3],
    pub mask: u64,
    pub mode: Mode,
    pub clamp: bool,
    /// Lanes from here on are inactive.
    pub lanes: usize,
}

/// What a kernel writes.
pub struct Results {
    pub value: Planes,
    pub mask: u64,
}

impl Default for Sources {
    fn default() -> Self {
        Self {
            values: [[[0; 64]; 2]; 3],
            mask: 0,
            mode: Mode(0),
            clamp: false,
            lanes: 0,
        }
    }
}

impl Default for Results {
    fn default() -> Self {
        Self {
            value: [[0; 64]; 2],
            mask: 0,
        }
    }
}

type Loop = dyn Fn(&Sources, &mut Results) + Send + Sync;

pub struct Kernel {
    pub sources: [Type; 3],
    pub result: Type,
    pub writes_mask: bool,
    /// Whether the result is an integer that obeys the clamp bit.
    pub saturates: bool,
    pub run: Box<Loop>,
}

/// A half, held wide. As a result, it is rounded once, as the mode says.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Half(pub f64);

/// A half that takes float modifiers, and is otherwise only moved.
#[derive(Clone, Copy)]
pub struct HalfBits(pub u16);

/// A single, held wide like a [`Half`].
#[derive(Clone, Copy)]
pub struct Single(pub f64);

/// The true value of an integer result, which wraps to `T` or, with the clamp bit, saturates.
pub struct Exact<T>(i128, PhantomData<T>);

pub fn exact<T>(value: impl Into<i128>) -> Exact<T> {
    Exact(value.into(), PhantomData)
}

/// The lane's own index.
#[derive(Clone, Copy)]
pub struct Lane(pub u32);

pub trait Input {
    const TYPE: Type;
    fn read(sources: &Sources, index: usize, lane: usize) -> Self;
}

macro_rules! inputs {
    ($($rust:ty, $type:ident, |$sources:pat_param, $bits:pat_param, $lane:pat_param| $value:expr;)*) => {$(
        impl Input for $rust {
            const TYPE: Type = Type::$type;
            #[inline(always)]
            fn read(sources: &Sources, index: usize, lane: usize) -> Self {
                let [low, high] = &sources.values[index % 3];
                let bits = u64::from(high[lane]) << 32 | u64::from(low[lane]);
                let ($sources, $bits, $lane) = (sources, bits, lane);
                $value
            }
        }
    )*};
}

inputs! {
    u16, Int16, |_, bits, _| bits as u16;
    i16, Int16, |_, bits, _| bits as i16;
    u32, Int32, |_, bits, _| bits as u32;
    i32, Int32, |_, bits, _| bits as i32;
    u64, Int64, |_, bits, _| bits;
    i64, SignedInt64, |_, bits, _| bits as i64;
    Half, Float16, |_, bits, _| Half(from_half(bits as u32).into());
    HalfBits, Float16, |_, bits, _| HalfBits(bits as u16);
    f32, Float32, |_, bits, _| f32::from_bits(bits as u32);
    Single, Float32, |_, bits, _| Single(f32::from_bits(bits as u32).into());
    f64, Float64, |_, bits, _| f64::from_bits(bits);
    bool, Mask, |sources, _, lane| sources.mask >> lane & 1 != 0;
    Mode, Absent, |sources, _, _| sources.mode;
    Lane, Absent, |_, _, lane| Lane(lane as u32);
}

pub trait Output {
    const TYPE: Type;
    const WRITES_MASK: bool = false;
    const SATURATES: bool = false;
    fn write(self, sources: &Sources, results: &mut Results, lane: usize);
}

macro_rules! outputs {
    ($($rust:ty, $type:ident, |$value:pat_param, $mode:pat_param| $bits:expr;)*) => {$(
        impl Output for $rust {
            const TYPE: Type = Type::$type;
            #[inline(always)]
            fn write(self, sources: &Sources, results: &mut Results, lane: usize) {
                let ($value, $mode) = (self, sources.mode);
                let bits = u64::from($bits);
                results.value[0][lane] = bits as u32;
                if Type::$type.bits() == 64 {
                    results.value[1][lane] = (bits >> 32) as u32;
                }
            }
        }
    )*};
}

outputs! {
    u16, Int16, |value, _| value;
    i16, Int16, |value, _| value as u16;
    u32, Int32, |value, _| value;
    i32, Int32, |value, _| value as u32;
    u64, Int64, |value, _| value.to_le();
    i64, SignedInt64, |value, _| value as u64;
    Half, Float16, |value, mode| mode.to_half(value.0);
    f32, Float32, |value, _| value.to_bits();
    Single, Float32, |value, mode| mode.to_single(value.0).to_bits();
    f64, Float64, |value, _| value.to_bits();
}

impl Output for bool {
    const TYPE: Type = Type::Absent;
    const WRITES_MASK: bool = true;
    #[inline(always)]
    fn write(self, _: &Sources, results: &mut Results, lane: usize) {
        results.mask |= u64::from(self) << lane;
    }
}

/// A value and its carry.
impl<T: Output> Output for (T, bool) {
    const TYPE: Type = T::TYPE;
    const WRITES_MASK: bool = true;
    const SATURATES: bool = T::SATURATES;
    #[inline(always)]
    fn write(self, sources: &Sources, results: &mut Results, lane: usize) {
        self.0.write(sources, results, lane);
        self.1.write(sources, results, lane);
    }
}

macro_rules! exact_outputs {
    ($($int:ty),*) => {$(
        impl Output for Exact<$int> {
            const TYPE: Type = <$int as Output>::TYPE;
            const SATURATES: bool = true;
            #[inline(always)]
            fn write(self, sources: &Sources, results: &mut Results, lane: usize) {
                let clamped = || self.0.clamp(<$int>::MIN.into(), <$int>::MAX.into());
                let value = if sources.clamp { clamped() } else { self.0 };
                (value as $int).write(sources, results, lane);
            }
        }
    )*};
}

exact_outputs!(u16, i16, u32, i32, u64, i64);

/// A closure whose arguments are all [`Input`]s, with sources before [`Mode`] or [`Lane`].
pub trait LaneFunction<Arguments> {
    fn into_kernel(self) -> Kernel;
}

macro_rules! lane_function {
    ($($argument:ident $index:tt),*) => {
        impl<F, R: Output, $($argument: Input),*> LaneFunction<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R + Send + Sync + 'static,
        {
            fn into_kernel(self) -> Kernel {
                let types = [$($argument::TYPE,)* Type::Absent, Type::Absent];
                Kernel {
                    sources: [types[0], types[1], types[2]],
                    result: R::TYPE,
                    writes_mask: R::WRITES_MASK,
                    saturates: R::SATURATES,
                    run: Box::new(move |sources, results| {
                        for lane in 0..sources.lanes.min(64) {
                            let result = self($($argument::read(sources, $index, lane)),*);
                            result.write(sources, results, lane);
                        }
                    }),
                }
            }
        }
    };
}

lane_function!(A 0);
lane_function!(A 0, B 1);
lane_function!(A 0, B 1, C 2);
lane_function!(A 0, B 1, C 2, D 3);

pub fn kernel<Arguments>(function: impl LaneFunction<Arguments>) -> Kernel {
    function.into_kernel()
}
