//! Counts of registers.

use std::ops::{Add, AddAssign, Index, Sub, SubAssign};

use super::values::BANKS;
use crate::mir::Bank;

/// A number of registers in each file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    pub sgprs: i32,
    pub vgprs: i32,
}

impl Pressure {
    #[inline]
    pub fn of(bank: Bank, count: i32) -> Self {
        Self {
            sgprs: if bank == Bank::Sgpr { count } else { 0 },
            vgprs: if bank == Bank::Vgpr { count } else { 0 },
        }
    }

    #[inline]
    pub fn max(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
        }
    }

    #[inline]
    pub fn min(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs.min(other.sgprs),
            vgprs: self.vgprs.min(other.vgprs),
        }
    }

    /// A bank that is over the limit; SGPRs first, as spilling them takes VGPRs.
    #[inline]
    pub fn excess(self, limit: Self) -> Option<Bank> {
        BANKS.into_iter().find(|&bank| self[bank] > limit[bank])
    }
}

impl Index<Bank> for Pressure {
    type Output = i32;

    #[inline]
    fn index(&self, bank: Bank) -> &i32 {
        if bank == Bank::Sgpr {
            &self.sgprs
        } else {
            &self.vgprs
        }
    }
}

impl Add for Pressure {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs + other.sgprs,
            vgprs: self.vgprs + other.vgprs,
        }
    }
}

impl Sub for Pressure {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs - other.sgprs,
            vgprs: self.vgprs - other.vgprs,
        }
    }
}

impl AddAssign for Pressure {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Pressure {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
