//! One vector operation, from its sources to its results.

use raddle_isa::{Operand, Register};

use super::kernel::{Kernel, Planes, Results, Sources, Type};
use super::source::{Origin, Shuffle, Source, flush_denormals, update};
use crate::Wave;
use crate::bits::{field, signed_field};
use crate::float::{Mode, from_half};
use crate::registers::Registers;

/// The bits of its register that a result goes to.
#[derive(Clone, Copy)]
pub struct Placement {
    pub first: u32,
    pub width: u32,
    pub rest: Rest,
}

/// What happens to the other bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zero,
    SignExtended,
    Kept,
    /// Kept only until the other half of a packed pair writes them.
    Pending,
}

impl Placement {
    pub fn half(high: bool) -> Self {
        Self {
            first: 16 * u32::from(high),
            width: 16,
            rest: Rest::Kept,
        }
    }
}

/// Which sources make the result poison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Taint {
    Any,
    /// The one that the mask picks.
    Selected,
    /// The result is assembled from parts, of which some may be meant to be undefined. It is
    /// poison only if the first two sources are both poison or constant.
    Parts,
    /// A part is put into the third source, which is often not yet defined.
    Inserted,
}

pub struct Alu {
    pub kernel: Kernel,
    pub sources: Vec<Source>,
    pub shuffle: Option<Shuffle>,
    pub taint: Taint,
    pub clamp: bool,
    /// `omod`.
    pub scale: Option<f64>,
    /// Bits of the float mode that are set for this operation, whatever the wave's are.
    pub forced_mode: u8,
    /// It computes one value, whatever EXEC is.
    pub uniform: bool,
    pub result: Option<Register>,
    pub placement: Option<Placement>,
    pub mask_result: Option<Register>,
    /// `v_cmpx`. Before GFX10 it has a `mask_result` too.
    pub exec_result: Option<Register>,
}

/// Results that are computed but not yet written.
#[derive(Clone, Copy)]
pub struct Computed {
    written: u64,
    pub poison: u64,
}

impl Alu {
    pub fn compute(&self, wave: &Wave, sources: &mut Sources, results: &mut Results) -> Computed {
        let registers = &wave.registers;
        let mut written = if self.uniform { 1 } else { registers.exec() };
        let count = (64 - written.leading_zeros() as usize).next_multiple_of(4);
        let mode = Mode(wave.mode.0 | self.forced_mode);
        (sources.lanes, sources.mode, sources.clamp) = (count, mode, self.clamp);

        let mut poisons = [0; 3];
        for (index, ((source, planes), poison)) in self
            .sources
            .iter()
            .zip(&mut sources.values)
            .zip(&mut poisons)
            .enumerate()
        {
            if let (Type::Mask, Origin::Operand(operand, ty)) = (source.ty, source.origin) {
                (sources.mask, *poison) = registers.uniform(operand, ty);
                continue;
            }
            *poison = source.fetch(wave, planes);
            if let (0, Some(shuffle)) = (index, &self.shuffle) {
                written = shuffle.apply(registers, &mut planes[0], poison);
            }
            *poison = source.modify(planes, count, *poison);
            if source.ty.is_float() && !mode.keeps_input_denormals(source.ty.bits()) {
                flush_denormals(planes, count, source.ty);
            }
        }

        results.mask = 0;
        (self.kernel.run)(sources, results);
        let mut poison = self.poison(poisons, sources.mask);
        if wave.finite_only {
            // An infinite constant is meant, as where a sign is found by multiplying by one.
            let given = self.sources.iter().zip(&sources.values);
            let given = given.fold(0, |lanes, (source, planes)| {
                lanes | infinite(planes, source.ty)
            });
            poison |= not_finite(results, self.kernel.result) & !given;
        }
        if self.kernel.result.is_float() {
            self.finish_float(results, count, mode, wave.mode);
        }
        Computed { written, poison }
    }

    fn poison(&self, [a, b, c]: [u64; 3], mask: u64) -> u64 {
        match self.taint {
            Taint::Any => a | b | c,
            Taint::Inserted => a | b,
            Taint::Selected => a & !mask | b & mask | c,
            Taint::Parts => {
                let is_register = |index: usize| {
                    matches!(
                        self.sources[index].origin,
                        Origin::Operand(Operand::Register(_), _)
                    )
                };
                if is_register(0) && is_register(1) {
                    a & b | c
                } else {
                    c
                }
            }
        }
    }

    fn finish_float(&self, results: &mut Results, count: usize, mode: Mode, of_wave: Mode) {
        let ty = self.kernel.result;
        let flushes = !mode.keeps_output_denormals(ty.bits());
        // The hardware ignores `omod` where denormals are kept, and turns -0 into +0 with it.
        if let Some(scale) = self
            .scale
            .filter(|_| !of_wave.keeps_output_denormals(ty.bits()))
        {
            map_floats(results, count, ty, mode, |value| value * scale + 0.0);
        }
        if self.clamp {
            // NaN becomes 0: drivers always set DX10_CLAMP.
            map_floats(results, count, ty, mode, |value| {
                if value > 0.0 { value.min(1.0) } else { 0.0 }
            });
        }
        if flushes {
            flush_denormals(&mut results.value, count, ty);
        }
    }

    pub fn write(
        &self,
        registers: &mut Registers,
        results: &mut Results,
        Computed { written, poison }: Computed,
    ) {
        for register in [self.mask_result, self.exec_result].into_iter().flatten() {
            registers.set_scalar(register, results.mask & written, poison & written);
        }
        let Some(index) = self.result.map(|register| usize::from(register.number())) else {
            return;
        };
        let [low, high] = &mut results.value;
        if let Some(Placement { first, width, rest }) = self.placement {
            match rest {
                Rest::SignExtended => {
                    update(low, |bits| (signed_field(bits, 0, width) as u32) << first)
                }
                _ => update(low, |bits| field(bits, 0, width) << first),
            }
            if rest == Rest::Pending {
                registers.set_poison(index, written, u64::MAX);
            }
            if matches!(rest, Rest::Kept | Rest::Pending) {
                return registers.merge_vgpr(
                    index,
                    written,
                    field(u32::MAX, 0, width) << first,
                    low,
                    poison,
                );
            }
        }
        registers.set_vgpr(index, written, low, poison);
        if self.kernel.result.bits() == 64 {
            registers.set_vgpr(index + 1, written, high, poison);
        }
    }
}

#[cold]
fn infinite(planes: &Planes, ty: Type) -> u64 {
    let lanes = planes[0].iter().enumerate().filter(|_| ty == Type::Float32);
    lanes
        .map(|(lane, &bits)| u64::from(f32::from_bits(bits).is_infinite()) << lane)
        .sum()
}

#[cold]
fn not_finite(results: &Results, ty: Type) -> u64 {
    let (plane, exponent) = match ty {
        Type::Float16 => (0, 0x7c00),
        Type::Float32 => (0, 0x7f80_0000),
        Type::Float64 => (1, 0x7ff0_0000),
        _ => return 0,
    };
    let lanes = results.value[plane].iter().enumerate();
    lanes
        .map(|(lane, bits)| u64::from(bits & exponent == exponent) << lane)
        .sum()
}

#[inline]
fn map_floats(
    results: &mut Results,
    count: usize,
    ty: Type,
    mode: Mode,
    function: impl Fn(f64) -> f64,
) {
    let [low, high] = &mut results.value;
    match ty {
        Type::Float16 => update(&mut low[..count], |bits| {
            mode.to_half(function(from_half(bits).into())).into()
        }),
        Type::Float32 => update(&mut low[..count], |bits| {
            (function(f32::from_bits(bits).into()) as f32).to_bits()
        }),
        _ => {
            for (low, high) in low.iter_mut().zip(high) {
                let bits =
                    function(f64::from_bits(u64::from(*high) << 32 | u64::from(*low))).to_bits();
                (*low, *high) = (bits as u32, (bits >> 32) as u32);
            }
        }
    }
}
