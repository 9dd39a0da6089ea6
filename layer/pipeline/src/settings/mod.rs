//! The one table of settings: each has a flag on the command line and a variable for the layer.

mod filter;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use raddle_isa::Chip;
use raddle_radv::model::Series;

pub use filter::{Filter, Ids};

/// The manifest's switches.
pub const ENABLE: &str = "RADDLE";
pub const DISABLE: &str = "RADDLE_DISABLE";
pub const LOG: &str = "RADDLE_LOG";

/// How `raddle run` learns what the layer saw: see [`crate::journal`].
pub const JOURNAL: &str = "RADDLE_JOURNAL";

/// Variables that are not in the table.
const OTHER_VARIABLES: [&str; 4] = [ENABLE, DISABLE, LOG, JOURNAL];

/// Variables of the build, the virtual GPU and the tests start with these.
const OTHER_PREFIXES: [&str; 3] = ["RADDLE_BUILD", "RADDLE_VIRTUAL_GPU", "RADDLE_TEST"];

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub out: Option<PathBuf>,
    pub target: Option<Chip>,
    pub abi: Option<Series>,
    pub dump: Level,
    pub compare: bool,
    pub substitute: bool,
    pub unverified: bool,
    pub filter: Filter,
    pub jobs: Option<NonZero<usize>>,
    pub synchronous: bool,
    pub replace: Option<PathBuf>,
    pub keep_identifiers: bool,
    pub quota_bytes: Option<u64>,
    /// In lower case.
    pub programs: Vec<String>,
}

/// How much is written. Each level includes the ones before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    None,
    Capture,
    Stats,
    #[default]
    Full,
}

/// Where a setting has a meaning. Each scope has the settings of the ones before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Any command that goes through pipelines.
    Select,
    /// Any that compiles.
    Target,
    /// Any that writes dumps.
    Compile,
    Layer,
}

pub struct Setting {
    pub flag: &'static str,
    pub variable: &'static str,
    /// What help calls the value. A switch has none.
    pub value_name: Option<&'static str>,
    pub scope: Scope,
    pub help: &'static str,
    apply: fn(&mut Settings, &OsStr) -> Result<(), String>,
}

macro_rules! table {
    ($(
        #[doc = $help:literal]
        $scope:ident $flag:literal $($value_name:ident)?, $variable:literal
            => $($field:ident).+ = $parse:expr;
    )*) => {
        pub const TABLE: &[Setting] = &[$(Setting {
            flag: $flag,
            variable: $variable,
            value_name: [$(Some(stringify!($value_name)),)? None][0],
            scope: Scope::$scope,
            help: $help.trim_ascii(),
            apply: |settings, value| {
                settings.$($field).+ = $parse(value)?.into();
                Ok(())
            },
        },)*];
    };
}

table! {
    /// Where to write the capture and the dumps
    Compile "out" DIR, "RADDLE_OUT" => out = path;
    /// The chip to compile for, like gfx1030 or navi21
    Target "target" CHIP, "RADDLE_TARGET" => target = chip;
    /// The Mesa series whose ABI to compile for, like 25.0
    Target "abi" SERIES, "RADDLE_ABI" => abi = series;
    /// What to write: full, stats, capture or none
    Compile "dump" LEVEL, "RADDLE_DUMP" => dump = level;
    /// Also record the driver's code, statistics and compile time
    Layer "compare", "RADDLE_COMPARE" => compare = switch;
    /// Run raddle's binaries in place of the driver's
    Layer "substitute", "RADDLE_SUBSTITUTE" => substitute = switch;
    /// Substitute also on a Mesa or chip that only `raddle selftest` has checked
    Layer "unverified", "RADDLE_UNVERIFIED" => unverified = switch;
    /// Take only these pipelines: ids, prefixes or ranges like 0-7, separated by commas
    Select "only" IDS, "RADDLE_ONLY" => filter.only = some_ids;
    /// Leave out these pipelines
    Select "skip" IDS, "RADDLE_SKIP" => filter.skip = ids;
    /// Worker threads
    Select "jobs" N, "RADDLE_JOBS" => jobs = count;
    /// Have each pipeline on disk before the driver sees it
    Layer "sync", "RADDLE_SYNC" => synchronous = switch;
    /// Run DIR/HASH.spv in place of the module with that hash
    Layer "replace" DIR, "RADDLE_REPLACE" => replace = path;
    /// Let pipelines hide behind module identifiers, and so stay out of the capture
    Layer "keep-identifiers", "RADDLE_KEEP_IDENTIFIERS" => keep_identifiers = switch;
    /// Stop dumping, but not capturing, when the dumps take this much: like 500M or 10G
    Layer "quota" SIZE, "RADDLE_QUOTA" => quota_bytes = size;
    /// Act only in programs with these names, separated by commas
    Layer "program" NAMES, "RADDLE_PROGRAM" => programs = names;
}

impl Setting {
    pub fn apply(&self, settings: &mut Settings, value: &OsStr) -> Result<(), String> {
        (self.apply)(settings, value)
    }
}

impl Settings {
    pub fn quota(&self) -> u64 {
        const DEFAULT: u64 = 4 << 30;
        self.quota_bytes.unwrap_or(DEFAULT)
    }

    pub fn quota_message(&self) -> String {
        let mebibytes = self.quota() as f64 / f64::from(1 << 20);
        format!(
            "the dumps have reached the quota of {mebibytes:.1} MiB (RADDLE_QUOTA); the capture goes on"
        )
    }

    /// The variables for the directories, with whole paths.
    pub fn path_variables(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let paths = [("RADDLE_OUT", &self.out), ("RADDLE_REPLACE", &self.replace)].into_iter();
        paths.filter_map(|(variable, path)| Some((variable, path.clone()?.into())))
    }

    /// The settings of `scope` that the variables give, and a complaint for each that is
    /// misspelt or has a bad value. An empty variable is an unset one.
    pub fn from_variables(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        scope: Scope,
    ) -> (Self, Vec<Complaint>) {
        let mut settings = Self::default();
        let mut complaints = Vec::new();
        for (name, value) in variables {
            let name = name.to_string_lossy();
            let Some(setting) = TABLE.iter().find(|setting| setting.variable == name) else {
                complaints.extend(misspelt(&name));
                continue;
            };
            if setting.scope <= scope
                && !word(&value).is_empty()
                && let Err(cause) = setting.apply(&mut settings, &value)
            {
                let variable = setting.variable;
                complaints.push(Complaint::BadValue { variable, cause });
            }
        }
        (settings, complaints)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Complaint {
    #[error("{name} is not a setting; did you mean {meant}?")]
    Misspelt { name: String, meant: &'static str },
    #[error("{variable}: {cause}")]
    BadValue {
        variable: &'static str,
        cause: String,
    },
}

fn misspelt(name: &str) -> Option<Complaint> {
    let upper = name.to_uppercase();
    let foreign = OTHER_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    if foreign || !upper.starts_with("RA") || OTHER_VARIABLES.contains(&name) {
        return None;
    }
    let known = TABLE.iter().map(|setting| setting.variable);
    let meant = known
        .chain(OTHER_VARIABLES)
        .min_by_key(|known| strsim::damerau_levenshtein(known, &upper))?;
    let near = meant != ENABLE && strsim::damerau_levenshtein(meant, &upper) <= 1;
    (near || upper.starts_with("RADDLE_")).then(|| Complaint::Misspelt {
        name: name.to_owned(),
        meant,
    })
}

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// Text without the spaces and quotes that launchers, editors and web pages put around it.
fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || QUOTES.contains(&c) || c == '\u{feff}')
}

pub(crate) fn word(value: &OsStr) -> String {
    bare(&value.to_string_lossy()).to_lowercase()
}

/// The items of a list, however people separate and quote them.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let items = list.split([',', ';', '\n', '\r']).map(bare);
    items.filter(|item| !item.is_empty())
}

fn choice<T: Copy>(value: &OsStr, choices: &[(&str, T)]) -> Result<T, String> {
    let word = word(value);
    let chosen = choices.iter().find(|(name, _)| *name == word);
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        let mut names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(*name));
        format!("{word:?} is not one of {}", names.join(", "))
    })
}

/// No shell takes off quotes or expands the home directory in a launcher's table of variables.
fn path(value: &OsStr) -> Result<PathBuf, String> {
    let unquoted = value.to_str().and_then(|text| {
        let text = text.trim();
        let inner = text
            .strip_prefix(QUOTES)
            .and_then(|rest| rest.strip_suffix(QUOTES));
        Some(inner.unwrap_or(text)).filter(|_| !Path::new(value).exists())
    });
    let path = unquoted.map_or(Path::new(value), Path::new);
    let in_home = ["~", "$HOME", "${HOME}"].map(|home| path.strip_prefix(home));
    let expanded = match (in_home.into_iter().flatten().next(), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    };
    std::path::absolute(expanded).map_err(|error| error.to_string())
}

pub fn switch(value: &OsStr) -> Result<bool, String> {
    let on = ["1", "true", "on", "yes", "y"].map(|name| (name, true));
    let off = ["0", "false", "off", "no", "n"].map(|name| (name, false));
    choice(value, &[on, off].concat())
}

pub fn chip(value: &OsStr) -> Result<Chip, String> {
    let names = Chip::ALL.iter().map(|&chip| (chip.gfx_name(), chip));
    let names = names.chain(Chip::ALL.iter().map(|&chip| (chip.name(), chip)));
    choice(value, &Vec::from_iter(names))
}

fn series(value: &OsStr) -> Result<Series, String> {
    let version = word(value);
    let series = Vec::from_iter(version.split('.').take(2)).join(".");
    choice(series.as_ref(), &Series::ALL.map(|one| (one.name(), one)))
}

fn level(value: &OsStr) -> Result<Level, String> {
    let levels = [
        ("full", Level::Full),
        ("stats", Level::Stats),
        ("capture", Level::Capture),
        ("none", Level::None),
    ];
    choice(value, &levels)
}

fn ids(value: &OsStr) -> Result<Ids, String> {
    word(value).parse()
}

/// An empty variable is an unset one, so an empty flag would reach the layer as "all".
fn some_ids(value: &OsStr) -> Result<Ids, String> {
    match word(value).is_empty() {
        true => Err("the list of ids is empty".to_owned()),
        false => ids(value),
    }
}

fn count(value: &OsStr) -> Result<NonZero<usize>, String> {
    let word = word(value);
    let count = word.parse().ok().filter(|n: &NonZero<_>| n.get() <= 1024);
    count.ok_or_else(|| format!("{word:?} is not a number from 1 to 1024"))
}

fn size(value: &OsStr) -> Result<u64, String> {
    let word = word(value);
    let (number, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
    let unit = unit.trim_end_matches('b').trim_end_matches('i');
    let power = ["k", "m", "g", "t"].iter().position(|known| *known == unit);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(power as i32 + 1)) as u64)
        }
        _ => Err(format!("{word:?} is not a size like 500M or 10G")),
    }
}

fn names(value: &OsStr) -> Result<Vec<String>, String> {
    let word = word(value);
    let names = items(&word).filter_map(|path| path.rsplit(['/', '\\']).next());
    Ok(names.map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        let variables = variables.iter().map(|(k, v)| (k.into(), v.into()));
        let (settings, complaints) = Settings::from_variables(variables, Scope::Layer);
        let complaints = complaints.iter().map(Complaint::to_string);
        (settings, complaints.collect())
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        let (settings, complaints) = read(&[
            ("RADDLE_COMPARE", " ON\r"),
            ("RADDLE_SUBSTITUTE", "False"),
            ("RADDLE_TARGET", "\"Navi21\""),
            ("RADDLE_ABI", "25.0.7"),
            ("RADDLE_QUOTA", "1.5 GiB"),
            ("RADDLE_DUMP", ""),
            ("RADDLE_ONLY", " "),
            ("RADDLE_OUT", "“/no such/Kids' games”\r"),
            ("RADDLE_REPLACE", "$HOME/edits"),
            ("RADDLE_PROGRAM", r#""C:\Games\My Game.exe"; 'other'"#),
        ]);
        assert_eq!(complaints, [""; 0]);
        assert!(settings.compare && !settings.substitute);
        assert_eq!(settings.target, Some(Chip::NAVI21));
        assert_eq!(settings.abi, Some(Series::Mesa25_0));
        assert_eq!(settings.quota_bytes, Some(3 << 29));
        assert_eq!(settings.dump, Level::Full);
        assert!(settings.filter.only.is_none());
        assert_eq!(settings.out, Some("/no such/Kids' games".into()));
        assert_eq!(
            settings.replace,
            std::env::home_dir().map(|home| home.join("edits"))
        );
        assert_eq!(settings.programs, ["my game.exe", "other"]);
    }

    #[test]
    fn mistakes_name_the_right_spelling() {
        let (_, complaints) = read(&[
            ("RADDLE_OUTPUT", "/tmp"),
            ("RADLE_DUMP", "full"),
            ("RADDLE_DUMP", "stat"),
            ("RADV_DEBUG", "nocache"),
        ]);
        let expected = [
            "RADDLE_OUTPUT is not a setting; did you mean RADDLE_OUT?",
            "RADLE_DUMP is not a setting; did you mean RADDLE_DUMP?",
            "RADDLE_DUMP: \"stat\" is not one of full, stats, capture, none",
        ];
        assert_eq!(complaints, expected);
    }
}
