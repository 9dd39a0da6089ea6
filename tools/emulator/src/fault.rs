//! Why a wave was stopped.

use std::fmt;

/// Something that real hardware would answer with garbage or a hang.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Fault {
    /// The address of the shader's first instruction.
    pub shader: u64,
    /// The address of the faulting instruction.
    pub address: u64,
    /// The faulting instruction, disassembled.
    pub instruction: String,
    /// The wave's index in its workgroup.
    pub wave: usize,
    pub lane: Option<usize>,
    pub kind: FaultKind,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("address {address:#x} is not mapped")]
    Unmapped { address: u64 },
    #[error("{register} is used before the wait for the load that writes it")]
    MissingWait { register: String },
    #[error("an undefined value reaches {0}")]
    Poison(&'static str),
    #[error("v{register} is beyond the {declared} registers that the shader declares")]
    RegisterBeyondCount { register: u32, declared: u32 },
    #[error("the code needs {needed} SGPRs, and the shader declares {declared}")]
    TooFewSgprs { needed: u32, declared: u32 },
    #[error("{space} offset {offset:#x} is beyond the {declared} bytes that the shader declares")]
    BeyondAllocation {
        space: &'static str,
        offset: u32,
        declared: u32,
    },
    #[error("the wave has not ended after {0} instructions")]
    Endless(u64),
    #[error("not a valid instruction: {0}")]
    Invalid(String),
    #[error("{0} is not emulated")]
    Unsupported(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A prolog or epilog may lie on either side of its shader.
        let sign = if self.address < self.shader { '-' } else { '+' };
        let offset = self.address.abs_diff(self.shader);
        write!(
            f,
            "shader {:#x}{sign}{offset:#x} `{}`, wave {}",
            self.shader, self.instruction, self.wave
        )?;
        if let Some(lane) = self.lane {
            write!(f, ", lane {lane}")?;
        }
        write!(f, ": {}", self.kind)
    }
}

/// A fault whose instruction is not yet attached.
pub(crate) struct Trap(pub Box<(FaultKind, Option<usize>)>);

impl From<FaultKind> for Trap {
    #[cold]
    fn from(kind: FaultKind) -> Self {
        Self(Box::new((kind, None)))
    }
}

impl FaultKind {
    #[cold]
    pub(crate) fn in_lane(self, lane: usize) -> Trap {
        Trap(Box::new((self, Some(lane))))
    }
}

/// Stops at the first lane of `poison`, which must not reach `sink`.
pub(crate) fn require_defined(poison: u64, sink: &'static str) -> Result<(), Trap> {
    match poison {
        0 => Ok(()),
        _ => Err(FaultKind::Poison(sink).in_lane(poison.trailing_zeros() as usize)),
    }
}
