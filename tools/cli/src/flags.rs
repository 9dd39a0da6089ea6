//! The flags that come from the table of settings.

use std::ffi::OsString;
use std::num::NonZero;

use anyhow::{Context, bail};
use clap::builder::ValueParser;
use clap::{Arg, ArgMatches, Command};
use raddle_pipeline::settings::{Complaint, Scope, Setting, Settings, TABLE};

pub type SelectFlags = Flags<{ Scope::Select as u8 }>;
pub type TargetFlags = Flags<{ Scope::Target as u8 }>;
pub type CompileFlags = Flags<{ Scope::Compile as u8 }>;
pub type LayerFlags = Flags<{ Scope::Layer as u8 }>;

/// The settings of a scope that were given as flags.
#[derive(Clone, Default)]
pub struct Flags<const SCOPE: u8> {
    given: Vec<(&'static Setting, OsString)>,
}

impl<const SCOPE: u8> Flags<SCOPE> {
    fn table() -> impl Iterator<Item = &'static Setting> {
        TABLE.iter().filter(|setting| setting.scope as u8 <= SCOPE)
    }

    /// The flags on top of the variables.
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let scopes = Self::table().map(|setting| setting.scope);
        let scope = scopes.max().unwrap_or(Scope::Select);
        let overridden =
            |name: &OsString| self.given.iter().any(|(given, _)| name == given.variable);
        let variables = std::env::vars_os().filter(|(name, _)| !overridden(name));
        let (settings, complaints) = Settings::from_variables(variables, scope);
        for complaint in complaints {
            match complaint {
                Complaint::BadValue { .. } => bail!(complaint),
                Complaint::Misspelt { .. } => log::warn!("{complaint}"),
            }
        }
        self.applied_to(settings)
    }

    pub fn applied_to(&self, mut settings: Settings) -> anyhow::Result<Settings> {
        for (setting, value) in &self.given {
            let applied = setting.apply(&mut settings, value);
            (applied.map_err(anyhow::Error::msg)).with_context(|| format!("--{}", setting.flag))?;
        }
        Ok(settings)
    }

    /// The variables that say the same to the layer, even after a change of directory.
    pub fn variables(&self, settings: &Settings) -> Vec<(&'static str, OsString)> {
        let given = self.given.iter();
        let given = given.map(|(setting, value)| (setting.variable, value.clone()));
        given.chain(settings.path_variables()).collect()
    }
}

impl<const SCOPE: u8> clap::Args for Flags<SCOPE> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::table().map(|setting| {
            let flag = Arg::new(setting.flag)
                .long(setting.flag)
                .help(format!("{} [{}]", setting.help, setting.variable))
                .value_parser(ValueParser::os_string());
            match setting.value_name {
                Some(name) => flag.value_name(name),
                None => flag.num_args(0).default_missing_value("1"),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const SCOPE: u8> clap::FromArgMatches for Flags<SCOPE> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |setting: &Setting| matches.get_one::<OsString>(setting.flag).cloned();
        let given = Self::table().filter_map(|setting| Some((setting, value(setting)?)));
        Ok(Self {
            given: given.collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Starts the threads that parallel iterators run on.
pub fn start_workers(settings: &Settings) -> anyhow::Result<()> {
    const STACK_BYTES: usize = 16 << 20;
    let mut pool = rayon::ThreadPoolBuilder::new()
        .num_threads(settings.jobs.map_or(0, usize::from))
        .stack_size(STACK_BYTES);
    if settings.jobs == Some(NonZero::<usize>::MIN) {
        pool = pool.use_current_thread();
    }
    pool.build_global().context("cannot start worker threads")
}
