//! The program that we are in.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

unsafe extern "C" {
    static program_invocation_name: *const c_char;
}

pub static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    // SAFETY: the C library sets this to a string before any code of ours runs.
    let invoked = unsafe { CStr::from_ptr(program_invocation_name) }.to_string_lossy();
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    Program::new(&invoked, &String::from_utf8_lossy(&line))
});

pub struct Program {
    pub name: String,
    pub is_under_wine: bool,
    /// Like `explorer.exe`, which opens Vulkan beside every game, only to list the GPUs.
    pub is_part_of_wine: bool,
}

impl Program {
    /// Under Wine the executable is a loader. The game is the first argument that is a Windows
    /// path or ends in `.exe`.
    fn new<'a>(invoked: &'a str, command_line: &'a str) -> Self {
        let base = |path: &'a str| path.rsplit(['/', '\\']).next().unwrap_or(path);
        let is_windows =
            |word: &&str| word.get(1..3) == Some(":\\") || word.to_lowercase().ends_with(".exe");
        let first = command_line.split('\0').next().unwrap_or_default();
        let game = command_line.split('\0').find(is_windows);
        let game = game.filter(|_| is_windows(&first) || base(first).starts_with("wine"));
        let in_system = |path: &str| path.to_lowercase().starts_with("c:\\windows\\");
        Self {
            name: base(game.unwrap_or(invoked)).to_owned(),
            is_under_wine: game.is_some(),
            is_part_of_wine: game.is_some_and(in_system),
        }
    }

    /// Whether the user's list, which is in lower case, has the program, with or without `.exe`.
    /// An empty list has all but Wine's own.
    pub fn is_among(&self, names: &[String]) -> bool {
        let own = self.name.to_lowercase();
        let stem = |name: &str| name.trim_end_matches(".exe").to_owned();
        (names.is_empty() && !self.is_part_of_wine)
            || names.iter().any(|name| stem(name) == stem(&own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_game_under_wine_goes_by_its_exe() {
        let preloader = "/opt/wine64-preloader\0/opt/wine64\0Z:\\My Games\\Élan.EXE\0-dx11\0";
        let game = Program::new("wine64", preloader);
        assert_eq!((&*game.name, game.is_under_wine), ("Élan.EXE", true));
        assert!(game.is_among(&["élan".to_owned()]) && game.is_among(&[]));
        assert!(!game.is_among(&["launcher".to_owned()]));
        assert_eq!(Program::new("", "C:\\game.bin\0a.exe\0").name, "game.bin");
        let viewer = Program::new("/bin/viewer", "/bin/viewer\0file.exe\0");
        assert_eq!((&*viewer.name, viewer.is_under_wine), ("viewer", false));
    }

    #[test]
    fn wines_own_programs_are_left_alone_unless_named() {
        let desktop = Program::new("", "C:\\windows\\system32\\explorer.exe\0/desktop\0");
        assert!(!desktop.is_among(&[]) && desktop.is_among(&["explorer".to_owned()]));
    }
}
