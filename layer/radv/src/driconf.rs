//! RADV's per-game workarounds and debug options that change shader code.
//!
//! RADV does not report which are on, so we read what it reads. We only look for reasons to
//! refuse, so where a rule might match (by version or checksum), it does.
//!
//! The options that DXVK, vkd3d and Zink get are no such reason. Calibration sees the effect of
//! `radv_disable_trunc_coord`, and `radv_disable_aniso_single_level` is in the sampler from GFX8.
//! Nor is `radv_invariant_geom`: our position maths is always invariant.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex_lite::Regex;
use roxmltree::{Document, Node, ParsingOptions};

use crate::Refusal;

const UNIMPLEMENTED_OPTIONS: [&str; 11] = [
    "radv_clear_lds",
    "radv_disable_shrink_image_store",
    "radv_disable_sinking_load_input_fs",
    "radv_enable_mrt_output_nan_fixup",
    "radv_force_nan_preserve_min_max",
    "radv_lower_terminate_to_discard",
    "radv_no_implicit_varying_subgroup_size",
    "radv_split_fma",
    "radv_ssbo_non_uniform",
    "radv_tex_non_uniform",
    "vk_lower_terminate_to_discard",
];

/// `hang` wants the driver's disassembly of every shader.
const UNIMPLEMENTED_DEBUG_FLAGS: [&str; 3] = ["hang", "llvm", "splitfma"];

/// The names by which Mesa knows a program.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub application: String,
    pub engine: String,
}

impl Program {
    /// Refuses a program that has a workaround which we do not implement.
    pub fn check(&self) -> Result<(), Refusal> {
        let by_flag = UNIMPLEMENTED_DEBUG_FLAGS
            .into_iter()
            .find(|flag| debug_flag(flag));
        let by_variable = || {
            let mut options = UNIMPLEMENTED_OPTIONS.into_iter();
            options.find(|option| env::var(option).is_ok_and(|value| value.trim() == "true"))
        };
        let by_file = || {
            // Programs make several devices, and the files are long.
            static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
                let texts = files().into_iter().filter_map(|path| fs::read(path).ok());
                texts
                    .flat_map(|text| rules(&String::from_utf8_lossy(&text)))
                    .collect()
            });
            self.find_option(&RULES, &executable())
        };
        match by_flag.or_else(by_variable).or_else(by_file) {
            Some(option) => Err(Refusal::Workaround(option.to_owned())),
            None => Ok(()),
        }
    }

    fn find_option(&self, rules: &[Rule], executable: &str) -> Option<&'static str> {
        let matches =
            |pattern: &str, name| Regex::new(pattern).map_or(true, |regex| regex.is_match(name));
        let applies = |rule: &&Rule| {
            rule.conditions.iter().all(|(name, value)| match &**name {
                "driver" => value == "radv",
                "executable" => value == executable,
                "executable_regexp" => matches(value, executable),
                "application_name_match" => matches(value, &self.application),
                "engine_name_match" => matches(value, &self.engine),
                _ => true,
            })
        };
        rules.iter().find(applies).map(|rule| rule.option)
    }
}

/// A place where a file turns on an option that we lack.
struct Rule {
    option: &'static str,
    /// The attributes of the elements around it.
    conditions: Vec<(String, String)>,
}

fn rules(text: &str) -> Vec<Rule> {
    // Most files are other drivers'.
    let mut options = UNIMPLEMENTED_OPTIONS.into_iter();
    let Some(mentioned) = options.find(|option| text.contains(option)) else {
        return Vec::new();
    };
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    // Mesa obeys a broken file up to the error.
    let Ok(document) = Document::parse_with_options(text, options) else {
        return vec![Rule {
            option: mentioned,
            conditions: Vec::new(),
        }];
    };
    let rule = |node: Node| {
        let name = node
            .attribute("name")
            .filter(|_| node.has_tag_name("option"))?;
        let option = UNIMPLEMENTED_OPTIONS
            .into_iter()
            .find(|option| *option == name)?;
        let conditions = node.ancestors().flat_map(|scope| scope.attributes());
        let conditions = conditions.map(|one| (one.name().into(), one.value().into()));
        (node.attribute("value")?.trim() == "true").then(|| Rule {
            option,
            conditions: conditions.collect(),
        })
    };
    document.descendants().filter_map(rule).collect()
}

/// Whether `RADV_DEBUG` has this flag.
pub fn debug_flag(flag: &str) -> bool {
    let flags = env::var("RADV_DEBUG").unwrap_or_default();
    flags.split([',', ' ', '\n']).any(|other| other == flag)
}

/// Wine puts the Windows path of the game in the first argument.
fn executable() -> String {
    let overrides = ["MESA_DRICONF_EXECUTABLE_OVERRIDE", "MESA_PROCESS_NAME"];
    let path = overrides.into_iter().find_map(env::var_os);
    let path = path.or_else(|| env::args_os().next()).unwrap_or_default();
    let name = path.to_string_lossy();
    name.rsplit(['/', '\\'])
        .next()
        .unwrap_or_default()
        .to_owned()
}

fn files() -> Vec<PathBuf> {
    let mut folders = vec![PathBuf::from("/usr/share/drirc.d")];
    folders.extend(env::var_os("DRIRC_CONFIGDIR").map(PathBuf::from));
    // A Mesa in another prefix, as in Flatpak and Steam's container, has its rules there.
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let library = maps
        .lines()
        .find(|line| line.ends_with("/libvulkan_radeon.so"));
    if let Some(library) = library.and_then(|line| Some(Path::new(&line[line.find('/')?..]))) {
        let prefixes = library.ancestors().skip(2).take(2);
        folders.extend(prefixes.map(|prefix| prefix.join("share/drirc.d")));
    }
    folders.sort();
    folders.dedup();
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "conf")
    });
    files.push("/etc/drirc".into());
    files.extend(env::home_dir().map(|home| home.join(".drirc")));
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = r#"<?xml version="1.0"?>
        <!DOCTYPE driconf [ <!ELEMENT driconf (device+)> ]>
        <driconf>
          <device driver="other">
            <application name="all"><option name="radv_split_fma" value="true"/></application>
          </device>
          <device driver="radv">
            <engine engine_name_match="Layered">
              <option name="radv_disable_trunc_coord" value="true"/>
              <option name="radv_clear_lds" value="false"/>
            </engine>
            <engine engine_name_match="Layered_Fork">
              <option name="radv_tex_non_uniform" value="true"/>
            </engine>
            <application name="a" application_name_match="^Quest|Saga$">
              <option name="radv_split_fma" value="true"/>
            </application>
            <application name="b" executable="Racer.exe">
              <option name="radv_ssbo_non_uniform" value="true"/>
            </application>
          </device>
        </driconf>"#;

    fn option(
        text: &str,
        application: &str,
        engine: &str,
        executable: &str,
    ) -> Option<&'static str> {
        let program = Program {
            application: application.into(),
            engine: engine.into(),
        };
        program.find_option(&rules(text), executable)
    }

    #[test]
    fn rules_match_by_application_engine_and_executable() {
        assert_eq!(option(RULES, "My Quest", "Layered", "game"), None);
        assert_eq!(option(RULES, "Quest 2", "", "game"), Some("radv_split_fma"));
        assert_eq!(
            option(RULES, "", "Layered_Fork", "game"),
            Some("radv_tex_non_uniform")
        );
        assert_eq!(
            option(RULES, "", "Layered", "Racer.exe"),
            Some("radv_ssbo_non_uniform")
        );
    }

    #[test]
    fn a_broken_file_that_names_an_option_counts_against_us() {
        assert!(option(&RULES[..RULES.len() - 5], "", "", "game").is_some());
        assert_eq!(option("<driconf", "", "", "game"), None);
    }
}
