//! Why a pipeline has no code.

/// A refusal. It is boxed so that the `Result` of every small step fits in registers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<ErrorKind>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ErrorKind {
    /// The input breaks the rules of SPIR-V or of Vulkan.
    #[error("invalid input: {0}")]
    Invalid(String),
    /// The input may be valid, but needs something that raddle lacks.
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("over the limit of {most} {what}")]
    OverLimit { what: &'static str, most: usize },
    /// A fault in the compiler, caught before it became code.
    #[error("internal error: {0}")]
    Internal(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn kind(&self) -> &ErrorKind {
        &self.0
    }

    #[cold]
    pub fn invalid(reason: impl ToString) -> Self {
        ErrorKind::Invalid(reason.to_string()).into()
    }

    /// `feature` is a noun phrase.
    #[cold]
    pub fn unsupported(feature: impl ToString) -> Self {
        ErrorKind::Unsupported(feature.to_string()).into()
    }

    #[cold]
    pub fn internal(fault: impl ToString) -> Self {
        ErrorKind::Internal(fault.to_string()).into()
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(kind))
    }
}
