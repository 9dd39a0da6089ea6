//! Operations across the lanes of a wave or a quad.

use super::Alu;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// Every lane gets the total of its cluster.
    Total,
    Inclusive,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
}

/// Data arguments are scalars of any width. Masks have 64 bits in either wave size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubgroupOp {
    /// True in the lowest active lane.
    Elect,
    /// `(condition)`.
    Any,
    All,
    QuadAny,
    QuadAll,
    /// `(condition)`: a mask.
    Ballot,
    /// `(uniform mask)`: this lane's bit.
    InverseBallot,
    /// `(mask)`: how many of its bits lie below this lane, as 32 bits.
    CountBelow,
    /// `(data)`: the lowest active lane's.
    ReadFirst,
    /// `(data, uniform lane)`.
    ReadLane,
    /// `(data, uniform replacement, uniform lane)`.
    WriteLane,
    /// `(data, lane)`.
    Shuffle,
    /// `(data)`: from lane `((lane & and) | or) ^ xor` of the same 32.
    Swizzle {
        and: u8,
        or: u8,
        xor: u8,
    },
    /// `(data)`: two bits for each lane of a quad name the lane that it reads.
    QuadPermute(u8),
    /// `(data)`. `cluster` is a power of two; 64 is the whole wave in either size.
    Reduce {
        op: Alu,
        scan: Scan,
        cluster: u8,
    },
    /// `(float)`.
    Derivative {
        axis: Axis,
        fine: bool,
    },
}
