//! Writes the manual pages and the shell completions, for a package.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Command, files};

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/raddle"),
    (Shell::Fish, "fish/vendor_completions.d/raddle.fish"),
    (Shell::Zsh, "zsh/vendor-completions/_raddle"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The package's `share` directory
    share: PathBuf,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let pages = self.share.join("man/man1");
        fs::create_dir_all(&pages)?;
        clap_mangen::generate_to(Command::command(), pages)?;
        for (shell, path) in COMPLETIONS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "raddle", &mut script);
            files::write(&self.share.join(path), script)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
