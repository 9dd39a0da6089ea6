//! Time per pass.

use std::ops::AddAssign;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Translate,
    Optimise,
    Link,
    Lower,
    Close,
    Select,
    Allocate,
    Finish,
}

impl Pass {
    /// In the order that they run.
    pub const ALL: [(Pass, &'static str); 8] = [
        (Pass::Translate, "translate"),
        (Pass::Optimise, "optimise"),
        (Pass::Link, "link"),
        (Pass::Lower, "lower"),
        (Pass::Close, "close"),
        (Pass::Select, "select"),
        (Pass::Allocate, "allocate"),
        (Pass::Finish, "finish"),
    ];
}

/// All zero unless [`crate::Options::timings`] is set.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timings([Duration; Pass::ALL.len()]);

impl Timings {
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, Duration)> + '_ {
        Pass::ALL
            .iter()
            .map(|&(pass, name)| (name, self.0[pass as usize]))
    }

    pub(crate) fn measure<T>(&mut self, enabled: bool, pass: Pass, work: impl FnOnce() -> T) -> T {
        let start = enabled.then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.0[pass as usize] += start.elapsed();
        }
        result
    }
}

impl AddAssign for Timings {
    fn add_assign(&mut self, other: Timings) {
        for (total, more) in self.0.iter_mut().zip(other.0) {
            *total += more;
        }
    }
}
