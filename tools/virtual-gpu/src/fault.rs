//! Why a submission cannot go on.

use raddle_emulator::FaultKind;

use crate::machine::Stage;

pub type Result<T = ()> = std::result::Result<T, Fault>;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{stage} {fault}")]
    Shader {
        stage: Stage,
        fault: Box<raddle_emulator::Fault>,
    },
    /// The shader broke its contract with the fixed-function hardware.
    #[error("{0} shader {1:#x}: {2}")]
    Protocol(Stage, u64, String),
    #[error(transparent)]
    Memory(#[from] FaultKind),
    #[error("{0}")]
    Commands(String),
    /// Only another queue could end the wait.
    #[error("the queue waits for ever on {0:#x}, which holds {1:#x}")]
    Wait(u64, u32),
    #[error("{0} is not emulated")]
    Unsupported(String),
}

pub fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Fault::Unsupported(what.into()))
}
