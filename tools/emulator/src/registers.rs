//! A wave's register files, with their poison.
//!
//! Poison marks a value that no instruction or launch defined. It is kept for each lane of a
//! vector register, and for each bit of a scalar one, as those hold lane masks.

use raddle_isa::{Operand, Register, Type, WaveSize};

use crate::FaultKind;
use crate::bits::{all_if, lanes};

/// A value for each lane. A wave32 uses the first half.
pub type Lanes<T = u32> = [T; 64];

pub struct Registers {
    pub wave: WaveSize,
    /// By [`Register::index`], so that VCC, M0, EXEC and SCC are among them.
    pub scalars: [u32; 256],
    pub scalar_poison: [u32; 256],
    pub vgprs: [Lanes; 256],
    pub vgpr_poison: [u64; 256],
}

impl Default for Registers {
    fn default() -> Self {
        Self {
            wave: WaveSize::Wave64,
            scalars: [0; 256],
            scalar_poison: [0; 256],
            vgprs: [[0; 64]; 256],
            vgpr_poison: [0; 256],
        }
    }
}

impl Registers {
    pub fn reset(&mut self, wave: WaveSize, vgprs: u32, poisoned: bool) {
        self.wave = wave;
        self.scalars.fill(0);
        self.scalar_poison.fill(all_if(poisoned) as u32);
        self.vgpr_poison.fill(all_if(poisoned));
        if !poisoned {
            self.vgprs[..vgprs.min(256) as usize].fill([0; 64]);
        }
        // Read as 64 bits, SCC has a high word of zero.
        self.set_scalar(Register::SCC.part(1, 1), 0, 0);
        self.set_scalar(Register::EXEC_HI, 0, 0);
        self.set_scalar(Register::exec(wave), u64::MAX, 0);
    }

    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - self.wave.lanes())
    }

    pub fn exec(&self) -> u64 {
        self.scalar(Register::exec(self.wave)).0
    }

    /// One or two registers, and their poison.
    #[inline]
    pub fn scalar(&self, register: Register) -> (u64, u64) {
        let read = |file: &[u32; 256]| {
            let first = usize::from(register.number());
            let high = if register.dwords() > 1 {
                file[(first + 1) % 256]
            } else {
                0
            };
            u64::from(high) << 32 | u64::from(file[first])
        };
        if register.is_null() {
            (0, 0)
        } else {
            (read(&self.scalars), read(&self.scalar_poison))
        }
    }

    #[inline]
    pub fn set_scalar(&mut self, register: Register, value: u64, poison: u64) {
        if register.is_null() {
            return;
        }
        let first = usize::from(register.number());
        self.scalars[first] = value as u32;
        self.scalar_poison[first] = poison as u32;
        if register.dwords() > 1 {
            self.scalars[(first + 1) % 256] = (value >> 32) as u32;
            self.scalar_poison[(first + 1) % 256] = (poison >> 32) as u32;
        }
    }

    /// A scalar register or a constant, and its poison. An absent operand is 0.
    #[inline]
    pub fn uniform(&self, operand: Operand, ty: Type) -> (u64, u64) {
        let bits = match operand {
            Operand::Register(register) => return self.scalar(register),
            Operand::Off => 0,
            Operand::Inline(inline) => inline.bits(ty),
            Operand::Literal(bits) => match ty {
                Type::F64 => u64::from(bits) << 32,
                Type::I64 => bits as i32 as u64,
                _ => bits.into(),
            },
        };
        (
            bits & u64::MAX >> (64 - 32 * ty.dwords(self.wave).clamp(1, 2)),
            0,
        )
    }

    /// A scalar register or a constant that must not be poison.
    pub fn defined(&self, operand: Operand, sink: &'static str) -> Result<u64, FaultKind> {
        match self.uniform(operand, Type::B32) {
            (value, 0) => Ok(value),
            _ => Err(FaultKind::Poison(sink)),
        }
    }

    /// The words of a descriptor; any that the operand lacks are 0.
    pub fn descriptor<const N: usize>(&self, operand: Operand) -> Result<[u32; N], FaultKind> {
        let mut words = [0; N];
        let indices = operand.register().map_or(0..0, Register::indices);
        for (word, index) in words.iter_mut().zip(indices) {
            if self.scalar_poison[index % 256] != 0 {
                return Err(FaultKind::Poison("a descriptor"));
            }
            *word = self.scalars[index % 256];
        }
        Ok(words)
    }

    /// The lanes in which any register of a vector operand is poison.
    pub fn poison_of(&self, operand: Operand) -> u64 {
        vgprs_of(operand).fold(0, |poison, index| poison | self.vgpr_poison[index])
    }

    pub fn set_lane(&mut self, index: usize, lane: usize, value: u32, poison: bool) {
        self.vgprs[index % 256][lane] = value;
        self.set_poison(index, 1 << lane, all_if(poison));
    }

    /// Writes the lanes in `written`.
    #[inline]
    pub fn set_vgpr(&mut self, index: usize, written: u64, values: &Lanes, poison: u64) {
        let register = &mut self.vgprs[index % 256];
        match written {
            u64::MAX => *register = *values,
            0xffff_ffff => register[..32].copy_from_slice(&values[..32]),
            _ => lanes(written).for_each(|lane| register[lane] = values[lane]),
        }
        self.set_poison(index, written, poison);
    }

    /// Writes the `bits` of the lanes in `written`. Poison is not kept for parts of a lane, and the
    /// rest is often never written, so the lane stays poison only if both parts are.
    pub fn merge_vgpr(
        &mut self,
        index: usize,
        written: u64,
        bits: u32,
        values: &Lanes,
        poison: u64,
    ) {
        let register = &mut self.vgprs[index % 256];
        lanes(written)
            .for_each(|lane| register[lane] = register[lane] & !bits | values[lane] & bits);
        self.vgpr_poison[index % 256] &= poison | !written;
    }

    #[inline]
    pub fn set_poison(&mut self, index: usize, written: u64, poison: u64) {
        let own = &mut self.vgpr_poison[index % 256];
        *own = *own & !written | poison & written;
    }
}

/// The numbers of the vector registers in an operand.
pub fn vgprs_of(operand: impl Into<Operand>) -> std::ops::Range<usize> {
    match operand.into() {
        Operand::Register(register) if register.is_vgpr() => {
            let first = usize::from(register.number());
            first..first + register.indices().len()
        }
        _ => 0..0,
    }
}

/// Any of the registers of both files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; Register::SPACE / 64]);

impl RegisterSet {
    pub fn contains(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 != 0
    }

    pub fn overlaps(&self, register: Register) -> bool {
        register.indices().any(|index| self.contains(index))
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(other.0)
            .fold(0, |any, (a, b)| any | a & b)
            != 0
    }

    pub fn insert(&mut self, register: Register) {
        register
            .indices()
            .for_each(|index| self.0[index / 64] |= 1 << (index % 64));
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut set = Self::default();
        registers
            .into_iter()
            .for_each(|register| set.insert(register));
        set
    }
}
