//! Messages on stderr.

use std::ffi::OsStr;
use std::io::Write;

use crate::settings;

const DEFAULT_FILTER: &str = "info";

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

/// The filter that `RADDLE_LOG` asks for. To `env_logger`, a lone word that is no level names a
/// module, and would silence even our warnings.
fn filter(value: &OsStr) -> Result<String, String> {
    let word = settings::word(value);
    let is_filter = word.contains(['=', ',', '/']) || word.starts_with("raddle");
    match settings::switch(value) {
        _ if is_filter => Ok(value.to_string_lossy().trim().to_owned()),
        _ if word.parse::<log::LevelFilter>().is_ok() => Ok(word),
        _ if word.is_empty() => Ok(DEFAULT_FILTER.to_owned()),
        Ok(on) => Ok(if on { "debug" } else { "off" }.to_owned()),
        Err(_) => Err(format!("{word:?} is not one of off, warn, info, debug")),
    }
}

/// Starts the logger that `RADDLE_LOG` filters, which writes to `out`.
pub fn start_logging(out: impl Write + Send + 'static) {
    let filter = filter(&std::env::var_os(settings::LOG).unwrap_or_default());
    let mut builder = env_logger::Builder::new();
    builder.parse_filters(filter.as_deref().unwrap_or(DEFAULT_FILTER));
    builder.target(env_logger::Target::Pipe(Box::new(out)));
    builder.format(|out, record| {
        let kind = match record.level() {
            log::Level::Error => "error: ",
            log::Level::Warn => "warning: ",
            _ => "",
        };
        let lines = Vec::from_iter(record.args().to_string().lines().map(plain));
        writeln!(out, "raddle: {kind}{}", lines.join("\n"))
    });
    let _ = builder.try_init();
    if let Err(cause) = filter {
        log::warn!("{}: {cause}", settings::LOG);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_value_silences_us_by_mistake() {
        let filter = |value: &str| super::filter(value.as_ref());
        let meant = [
            ("", "info"),
            ("'Warn' ", "warn"),
            ("1", "debug"),
            ("No", "off"),
        ];
        for (value, level) in meant {
            assert_eq!(filter(value).unwrap(), level);
        }
        assert_eq!(filter("raddle=debug").unwrap(), "raddle=debug");
        assert!(filter("verbose").is_err());
    }
}
