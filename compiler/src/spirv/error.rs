//! Short ways to refuse a module.

pub use crate::Result;
use crate::{Error, ErrorKind};

/// Says where an invalid module went wrong.
#[cold]
pub fn locate(error: Error, place: impl std::fmt::Display) -> Error {
    match error.kind() {
        ErrorKind::Invalid(reason) => Error::invalid(format_args!("{reason} ({place})")),
        _ => error,
    }
}

/// An `Err` for a module that breaks the rules.
macro_rules! invalid {
    ($($reason:tt)*) => {
        Err($crate::Error::invalid(format_args!($($reason)*)))
    };
}

/// An `Err` that names a feature we lack.
macro_rules! unsupported {
    ($($feature:tt)*) => {
        Err($crate::Error::unsupported(format_args!($($feature)*)))
    };
}

pub(super) use {invalid, unsupported};
