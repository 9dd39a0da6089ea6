//! Totals over many pipelines.

use std::collections::BTreeMap;
use std::fmt;

use raddle_capture::Id;
use raddle_pipeline::record::{Record, Status};
use serde::Serialize;

use crate::terminal::{Table, counted, number};

/// More reasons than this are only in the JSON.
const MAX_REASONS_SHOWN: usize = 40;

#[derive(Default, Serialize)]
pub struct Summary {
    pub pipelines: u64,
    pub statuses: BTreeMap<Status, u64>,
    pub shaders: u64,
    pub instructions: u64,
    pub code_bytes: u64,
    pub spilled_vgprs: u64,
    pub reasons: Reasons,
}

/// Pipelines that went wrong, grouped by how.
#[derive(Default)]
pub struct Reasons(BTreeMap<(&'static str, String), Group>);

#[derive(Clone, Serialize)]
struct Group {
    count: u64,
    status: &'static str,
    example: Id,
    program: String,
    reason: String,
}

impl Summary {
    pub fn add(&mut self, record: &Record) {
        self.pipelines += 1;
        *self.statuses.entry(record.status).or_default() += 1;
        for shader in &record.shaders {
            self.shaders += 1;
            self.instructions += shader.instructions;
            self.code_bytes += shader.code_bytes;
            self.spilled_vgprs += shader.spilled_vgprs;
        }
        if let Some(reason) = record
            .reason
            .as_ref()
            .filter(|_| !record.status.is_success())
        {
            (self.reasons).add(record.status.name(), reason, record.id, &record.program);
        }
        if let Some(reason) = &record.driver_error {
            (self.reasons).add("driver", reason, record.id, &record.program);
        }
    }

    pub fn is_success(&self) -> bool {
        self.statuses.keys().all(|status| status.is_success()) && self.reasons.is_empty()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", counted(self.pipelines, "pipeline"))?;
        for (index, (status, &count)) in self.statuses.iter().enumerate() {
            let separator = if index == 0 { ':' } else { ',' };
            write!(f, "{separator} {} {status}", number(count))?;
        }
        writeln!(f)?;
        if self.shaders > 0 {
            writeln!(
                f,
                "{}: {}, {} of code, {}",
                counted(self.shaders, "shader"),
                counted(self.instructions, "instruction"),
                counted(self.code_bytes, "byte"),
                counted(self.spilled_vgprs, "spilled VGPR"),
            )?;
        }
        write!(f, "{}", self.reasons)
    }
}

/// A reason without the ids and value numbers that set apart cases of one kind.
fn kind_of(reason: &str) -> String {
    let is_id = |word: &&str| {
        let word = word.trim_matches(|c: char| c.is_ascii_punctuation() && c != '%');
        word.starts_with('%') || (word.len() == 16 && word.parse::<Id>().is_ok())
    };
    let first_line = reason.lines().next().unwrap_or_default();
    first_line.split(' ').filter(|word| !is_id(word)).collect()
}

impl Reasons {
    /// The example of a group is its lowest id, whatever the order of arrival.
    pub fn add(&mut self, status: &'static str, reason: &str, id: Id, program: &str) {
        let case = Group {
            count: 0,
            status,
            example: id,
            program: program.to_owned(),
            reason: reason.to_owned(),
        };
        let group = self.0.entry((status, kind_of(reason)));
        let group = group.or_insert_with(|| case.clone());
        let count = group.count + 1;
        if id < group.example {
            *group = case;
        }
        group.count = count;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn sorted(&self) -> Vec<&Group> {
        let mut groups = Vec::from_iter(self.0.values());
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        groups
    }
}

impl Serialize for Reasons {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.sorted().serialize(serializer)
    }
}

impl fmt::Display for Reasons {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(&[">count", "status", "example", "program", "reason"]);
        for group in self.sorted().iter().take(MAX_REASONS_SHOWN) {
            table.row([
                number(group.count),
                group.status.to_owned(),
                group.example.to_string(),
                group.program.clone(),
                group.reason.lines().next().unwrap_or_default().to_owned(),
            ]);
        }
        write!(f, "\n{table}")?;
        match self.0.len().saturating_sub(MAX_REASONS_SHOWN) {
            0 => Ok(()),
            more => writeln!(f, "and {}", counted(more as u64, "more reason")),
        }
    }
}
