//! The name of the program that we are in.

use std::ffi::{CStr, c_char};

unsafe extern "C" {
    static program_invocation_name: *const c_char;
}

pub fn name() -> String {
    // SAFETY: the C library sets this to a string before any code of ours runs.
    let invoked = unsafe { CStr::from_ptr(program_invocation_name) }.to_string_lossy();
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    choose(&invoked, &String::from_utf8_lossy(&line)).to_owned()
}

/// Under Wine the executable is a loader, and the game is the first argument that ends in `.exe`.
fn choose<'a>(invoked: &'a str, command_line: &'a str) -> &'a str {
    let base = |path: &'a str| path.rsplit(['/', '\\']).next().unwrap_or(path);
    let is_exe = |word: &&str| word.to_lowercase().ends_with(".exe");
    let first = base(command_line.split('\0').next().unwrap_or_default());
    let game = command_line.split('\0').find(is_exe);
    let under_wine = is_exe(&first) || first.starts_with("wine");
    base(game.filter(|_| under_wine).unwrap_or(invoked))
}

/// Whether the user's list, which is in lower case, has the program, with or without `.exe`.
pub fn is_among(program: &str, names: &[String]) -> bool {
    let program = program.to_lowercase();
    let stem = |name: &str| name.trim_end_matches(".exe").to_owned();
    names.is_empty() || names.iter().any(|name| stem(name) == stem(&program))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_game_under_wine_goes_by_its_exe() {
        let preloader = "/opt/wine64-preloader\0/opt/wine64\0Z:\\My Games\\Élan.EXE\0-dx11\0";
        assert_eq!(choose("wine64", preloader), "Élan.EXE");
        assert_eq!(choose("", "C:\\game.exe\0other.exe\0"), "game.exe");
        assert_eq!(choose("/bin/viewer", "/bin/viewer\0file.exe\0"), "viewer");
        assert!(is_among("Élan.EXE", &["élan".to_owned()]));
        assert!(!is_among("launcher.exe", &["élan".to_owned()]));
    }
}
