//! Messages on stderr.

use std::io::Write;

use crate::settings;

/// Text from a program or a file, with nothing in it that a terminal would obey.
pub fn plain(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || reorders(character) {
            plain.extend(character.escape_default());
        } else {
            plain.push(character);
        }
    }
    plain
}

/// A logger that `RADDLE_LOG` filters.
pub fn logging() -> env_logger::Builder {
    let variables = env_logger::Env::new().filter_or(settings::LOG, "info");
    let mut builder = env_logger::Builder::from_env(variables);
    builder.format(|out, record| {
        let kind = match record.level() {
            log::Level::Error => "error: ",
            log::Level::Warn => "warning: ",
            _ => "",
        };
        let lines = Vec::from_iter(record.args().to_string().lines().map(plain));
        writeln!(out, "raddle: {kind}{}", lines.join("\n"))
    });
    builder
}
