//! Judges a test by what its runner, the layer and the virtual GPU printed while it ran.

use std::collections::HashSet;

pub const NOTHING_RAN: &str = "none of our code ran";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Under substitution: every pipeline was ours, and the GPU launched our code.
    Pass,
    /// The results were right, but the driver compiled a pipeline, for this reason.
    FellBack(String),
    /// Under substitution: the results were right, and the test neither draws nor dispatches.
    NoShader,
    Skip(String),
    Fail(String),
}

/// The output of one process, since the last verdict.
#[derive(Default)]
pub struct Transcript {
    /// Kept for the life of the process, as Zink keeps pipelines from test to test.
    substituted: HashSet<String>,
    ours_ran: bool,
    fall_back: Option<String>,
    messages: Vec<String>,
}

impl Transcript {
    /// Takes in a line. If that ends a test, gives the outcome.
    pub fn read(&mut self, line: &str, substituting: bool) -> Option<Outcome> {
        if let Some(verdict) = verdict(line) {
            let outcome = self.judge(verdict, substituting);
            (self.ours_ran, self.fall_back) = (false, None);
            self.messages.clear();
            return Some(outcome);
        }
        if let Some(launch) = line.strip_prefix("virtual GPU: launched ") {
            self.ours_ran |= launch
                .split(' ')
                .any(|hash| self.substituted.contains(hash));
        } else if let Some(event) = line.strip_prefix("raddle: ").filter(|event| {
            ["substituted ", "fell back "]
                .iter()
                .any(|kind| event.starts_with(kind))
        }) {
            if let Some(rest) = event.strip_prefix("substituted ") {
                self.substituted
                    .extend(rest.split(' ').skip(1).map(String::from));
            } else if let Some(rest) = event.strip_prefix("fell back ") {
                let reason = rest.split_once(": ").map_or(rest, |(_, reason)| reason);
                self.fall_back.get_or_insert(reason.into());
            }
        } else if !is_chatter(line) {
            self.messages.push(line.trim().into());
        }
        None
    }

    /// What was said, in one line.
    pub fn summary(&self) -> String {
        const MOST_LINES: usize = 6;
        let fault = self
            .messages
            .iter()
            .position(|line| line.starts_with("virtual GPU: "));
        let lines = self
            .messages
            .iter()
            .skip(fault.unwrap_or(0))
            .take(MOST_LINES);
        lines.cloned().collect::<Vec<_>>().join(" | ")
    }

    pub fn judge(&self, verdict: &str, substituting: bool) -> Outcome {
        match (verdict, &self.fall_back) {
            ("pass", Some(reason)) => Outcome::FellBack(reason.clone()),
            ("pass", None) if substituting && !self.ours_ran => {
                Outcome::FellBack(NOTHING_RAN.into())
            }
            ("pass", None) => Outcome::Pass,
            ("skip", _) => Outcome::Skip(self.summary()),
            _ => Outcome::Fail(self.summary()),
        }
    }
}

fn verdict(line: &str) -> Option<&str> {
    if let Some(rest) = line.strip_prefix("amber: ") {
        return rest.split(' ').next();
    }
    // A lone test has a result, and each of several is a subtest.
    let rest = line.strip_prefix("PIGLIT: {\"")?;
    rest.rsplit('"').nth(1)
}

fn is_chatter(line: &str) -> bool {
    const OPENINGS: [&str; 3] = [
        "PIGLIT TEST:",
        "WARNING: radv is not",
        "DRM_SHIM: unhandled",
    ];
    line.trim().is_empty() || OPENINGS.iter().any(|opening| line.starts_with(opening))
}
