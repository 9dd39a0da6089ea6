//! Two sets of shaders side by side: raddle's and the driver's, or those of two runs.

use std::collections::BTreeMap;
use std::fmt;

use raddle_capture::Id;
use raddle_pipeline::record::{Record, ShaderRecord};
use serde::Serialize;

use crate::terminal::{Table, counted, number};

/// Whose shaders to take from a record.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Raddle,
    Driver,
}

impl Side {
    pub fn shaders(self, record: &Record) -> &[ShaderRecord] {
        match self {
            Self::Raddle => &record.shaders,
            Self::Driver => &record.driver_shaders,
        }
    }

    fn microseconds(self, record: &Record) -> Option<u64> {
        match self {
            Self::Raddle => record.compile_microseconds,
            Self::Driver => record.driver_compile_microseconds,
        }
    }
}

/// A figure of a shader.
pub struct Metric {
    /// As in `pipeline.json`.
    pub name: &'static str,
    pub of: fn(&ShaderRecord) -> u64,
    pub more_is_better: bool,
}

macro_rules! metrics {
    ($($name:ident $sign:tt)*) => {
        [$(Metric {
            name: stringify!($name),
            of: |shader| shader.$name,
            more_is_better: 0 $sign 1 > 0,
        },)*]
    };
}

pub static METRICS: [Metric; 15] = metrics! {
    instructions- code_bytes- cycles- vgprs- sgprs- waves_per_simd+ spilled_vgprs- spilled_sgprs-
    scratch_bytes- lds_bytes- valu- salu- vmem- smem- branches-
};

/// A figure summed over both sides, and the number of shaders or pipelines that it moved for.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Total {
    pub old: u64,
    pub new: u64,
    pub helped: u64,
    pub hurt: u64,
}

impl Total {
    fn add(&mut self, old: u64, new: u64, more_is_better: bool) {
        self.old = self.old.saturating_add(old);
        self.new = self.new.saturating_add(new);
        self.helped += u64::from(old != new && (new > old) == more_is_better);
        self.hurt += u64::from(old != new && (new > old) != more_is_better);
    }

    /// Infinite if it grew from nothing.
    pub fn percent(&self) -> f64 {
        match self.old == self.new {
            true => 0.0,
            false => 100.0 * (self.new as f64 / self.old as f64 - 1.0),
        }
    }

    fn change(&self) -> String {
        match self.percent() {
            0.0 => "=".to_owned(),
            f64::INFINITY => "new".to_owned(),
            percent => format!("{percent:+.1}%"),
        }
    }
}

#[derive(Default, Serialize)]
pub struct Totals {
    pub shaders: u64,
    pub metrics: BTreeMap<&'static str, Total>,
    /// Over the pipelines that were timed on both sides.
    pub compile_microseconds: Total,
}

impl Totals {
    fn add(&mut self, old: &ShaderRecord, new: &ShaderRecord) {
        self.shaders += 1;
        for metric in &METRICS {
            let total = self.metrics.entry(metric.name).or_default();
            total.add((metric.of)(old), (metric.of)(new), metric.more_is_better);
        }
    }

    pub fn metric(&self, name: &str) -> Total {
        self.metrics.get(name).copied().unwrap_or_default()
    }
}

/// A shader that has more instructions on the new side.
#[derive(Serialize)]
struct Regression {
    id: Id,
    program: String,
    shader: String,
    instructions: [u64; 2],
    vgprs: [u64; 2],
    cycles: [u64; 2],
}

#[derive(Default, Serialize)]
pub struct Comparison {
    pub totals: Totals,
    /// Shaders with no partner, in pipelines that have code on both sides.
    unpaired: u64,
    programs: BTreeMap<String, Totals>,
    worst: Vec<Regression>,
}

impl Comparison {
    /// Only shaders that are on both sides count.
    pub fn new<'a>(
        pairs: impl Iterator<Item = (&'a Record, &'a Record)>,
        [old_side, new_side]: [Side; 2],
        worst: usize,
    ) -> Self {
        let mut comparison = Self::default();
        for (old, new) in pairs {
            let paired_before = comparison.totals.shaders;
            for shader in new_side.shaders(new) {
                let mut candidates = old_side.shaders(old).iter();
                if let Some(before) = candidates.find(|before| before.name == shader.name) {
                    comparison.add(new, before, shader);
                }
            }
            let counts = [old_side.shaders(old).len(), new_side.shaders(new).len()];
            if !counts.contains(&0) {
                let paired = comparison.totals.shaders - paired_before;
                comparison.unpaired +=
                    (counts.iter().sum::<usize>() as u64).saturating_sub(2 * paired);
            }
            let program = comparison.programs.get_mut(&new.program);
            if let Some((old, new)) = old_side.microseconds(old).zip(new_side.microseconds(new)) {
                for totals in program.into_iter().chain([&mut comparison.totals]) {
                    totals.compile_microseconds.add(old, new, false);
                }
            }
        }
        // A large shader that grew by a tenth matters more than a tiny one that doubled.
        const SMALL_SHADER: f64 = 200.0;
        let growth = |one: &Regression| {
            let [old, new] = one.instructions.map(|count| count as f64 + SMALL_SHADER);
            new / old
        };
        (comparison.worst).sort_by(|a, b| growth(b).total_cmp(&growth(a)));
        comparison.worst.truncate(worst);
        comparison
    }

    fn add(&mut self, record: &Record, old: &ShaderRecord, new: &ShaderRecord) {
        self.totals.add(old, new);
        let program = self.programs.entry(record.program.clone());
        program.or_default().add(old, new);
        if new.instructions > old.instructions {
            self.worst.push(Regression {
                id: record.id,
                program: record.program.clone(),
                shader: new.name.clone(),
                instructions: [old.instructions, new.instructions],
                vgprs: [old.vgprs, new.vgprs],
                cycles: [old.cycles, new.cycles],
            });
        }
    }

    /// `names` are the headings for the old and the new side.
    pub fn display(&self, names: [&str; 2]) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            writeln!(
                f,
                "{} on both sides",
                counted(self.totals.shaders, "shader")
            )?;
            if self.unpaired > 0 {
                writeln!(
                    f,
                    "{} on one side only, left out",
                    counted(self.unpaired, "shader")
                )?;
            }
            if self.totals.shaders > 0 {
                write!(f, "\n{}", self.totals_table(names))?;
            }
            if self.programs.len() > 1 {
                write!(f, "\n{}", self.programs_table())?;
            }
            if !self.worst.is_empty() {
                let [old, new] = names;
                write!(
                    f,
                    "\nWorst shaders, {old} -> {new}:\n{}",
                    self.worst_table()
                )?;
            }
            Ok(())
        })
    }

    fn totals_table(&self, names: [&str; 2]) -> Table {
        let [old, new] = names.map(|name| format!(">{name}"));
        let mut table = Table::new(&["", &old, &new, ">change", ">helped", ">hurt"]);
        let metrics = METRICS
            .iter()
            .map(|one| (one.name, self.totals.metric(one.name)));
        let time = ("compile_microseconds", self.totals.compile_microseconds);
        for (name, total) in metrics.chain([time]) {
            if total.old != 0 || total.new != 0 {
                let [old, new, helped, hurt] =
                    [total.old, total.new, total.helped, total.hurt].map(number);
                table.row([name.to_owned(), old, new, total.change(), helped, hurt]);
            }
        }
        table
    }

    fn programs_table(&self) -> Table {
        const SHOWN: [&str; 5] = [
            "instructions",
            "code_bytes",
            "cycles",
            "vgprs",
            "waves_per_simd",
        ];
        let timed = self.totals.compile_microseconds.old != 0;
        let metrics = SHOWN.map(|name| format!(">{name}"));
        let mut headings = vec!["program", ">shaders"];
        headings.extend(metrics.iter().map(String::as_str));
        headings.extend(timed.then_some(">compile time"));
        let mut table = Table::new(&headings);
        for (program, totals) in &self.programs {
            let mut row = vec![program.clone(), number(totals.shaders)];
            row.extend(SHOWN.map(|name| totals.metric(name).change()));
            row.extend(timed.then(|| totals.compile_microseconds.change()));
            table.row(row);
        }
        table
    }

    fn worst_table(&self) -> Table {
        let headings = [
            "pipeline",
            "program",
            "shader",
            ">instructions",
            ">vgprs",
            ">cycles",
        ];
        let mut table = Table::new(&headings);
        for one in &self.worst {
            let names = [one.id.to_string(), one.program.clone(), one.shader.clone()];
            let figures = [one.instructions, one.vgprs, one.cycles];
            let figures = figures.map(|pair| pair.map(number).join(" -> "));
            table.row(names.into_iter().chain(figures));
        }
        table
    }
}
