//! How much of piglit's 250 by 250 window a test needs. Most fill it with one colour, hundreds of
//! times over, and emulating those pixels is nearly all of their cost.

/// Pixels across and down.
pub type Size = [u32; 2];

const SIDE: u32 = 16;
const CORNER: Size = [SIDE, SIDE];
const STRIP: Size = [250, SIDE];

/// What makes a fragment depend on the window's size, or counts fragments.
const SIZE_MATTERS: [&str; 9] = [
    "SIZE",
    "gl_FragCoord",
    "dFd",
    "fwidth",
    "texture",
    "image",
    "atomic",
    "ssbo",
    "viewport",
];

/// A smaller window in which the test draws and probes the same things, if there is one.
pub fn smaller(test: &str) -> Option<Size> {
    let (_, commands) = test.split_once("\n[test]").unwrap_or_default();
    let starting = |start: &'static str| {
        let lines = commands.lines().map(str::trim);
        lines.filter(move |line| line.starts_with(start))
    };
    if starting("draw").chain(starting("blit")).next().is_none() {
        return (!test.contains("SIZE")).then_some(CORNER);
    }
    if SIZE_MATTERS.iter().any(|word| test.contains(word)) || starting("relative").count() != 0 {
        return None;
    }
    let is_quad = |draw: &str| {
        draw == "draw rect -1 -1 2 2"
            || draw.starts_with("draw arrays GL_TRIANGLE_FAN") && draw.ends_with(" 4")
    };
    let fits_a_corner = |probe: &str| {
        probe.starts_with("probe all") || rows(probe) == Some(1) && numbers(probe).next() == Some(0)
    };
    if starting("draw").all(is_quad) && starting("probe").all(fits_a_corner) {
        return Some(CORNER);
    }
    let in_pixels = starting("draw").all(|draw| draw.starts_with("draw rect ortho"));
    let low = starting("probe").all(|probe| rows(probe).is_some_and(|rows| rows <= SIDE));
    (in_pixels && low).then_some(STRIP)
}

fn numbers(command: &str) -> impl Iterator<Item = u32> {
    let words = command.split([' ', '(', ')', ',']);
    words.filter_map(|word| word.parse().ok())
}

/// How many rows, from the bottom, a probe of a pixel or a rectangle needs.
fn rows(probe: &str) -> Option<u32> {
    let mut numbers = numbers(probe);
    match probe.split(' ').nth(1)? {
        "rect" => Some(numbers.nth(1)? + numbers.nth(1)?),
        "rgb" | "rgba" => Some(numbers.nth(1)? + 1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_that_would_see_the_same_gets_a_smaller_window() {
        let size = |commands: &str| smaller(&format!("[require]\n[test]\n{commands}"));
        let (quad, tile) = ("draw rect -1 -1 2 2\n", "draw rect ortho 8 0 4 4\n");
        for (draw, probe, expected) in [
            ("compute 1 1 1\n", "probe rgb 3 0 1 1 1", Some(CORNER)),
            (quad, "probe all rgba 0 1 0 1", Some(CORNER)),
            (quad, "probe rgba 0 0 0 1 0 1", Some(CORNER)),
            (quad, "probe rgba 9 0 0 1 0 1", None),
            (quad, "relative probe rgb (0.1, 0.1) (0, 1, 0)", None),
            (
                tile,
                "probe rect rgba (8, 0, 4, 4) (0, 1, 0, 1)",
                Some(STRIP),
            ),
            (tile, "probe rect rgba (8, 14, 4, 4) (0, 1, 0, 1)", None),
            ("draw rect -1 -1 1 1\n", "probe all rgba 0 1 0 1", None),
        ] {
            assert_eq!(size(&format!("{draw}{probe}")), expected, "{draw}{probe}");
        }
    }
}
