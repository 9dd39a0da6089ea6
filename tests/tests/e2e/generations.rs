//! Cases that matter on particular generations. Each script runs there with our code, and that
//! code must have the instructions which the case is about.

use raddle_tests::rig::{self, Driver, Series};
use raddle_tests::suite::{Setup, Test};

/// The parts that one line of assembly must have, for each of some lines.
type Lines = &'static [&'static [&'static str]];

fn check(chip: &'static str, cases: &[(&str, Lines)]) {
    for &(script, wanted) in cases {
        let out = tempfile::tempdir().unwrap();
        let setup = Setup {
            dump: Some(out.path()),
            variables: &[("RADDLE_TEST_UNLISTED", "1")],
            ..Setup::new(Driver::VirtualGpu(Series::Mesa26, chip), true)
        };
        let test = Test::file(rig::root().join(format!("tests/scripts/{script}.amber")));
        assert_eq!(setup.assert_passes(&[test]).passed, 1, "{script} on {chip}");
        let mut compile = std::process::Command::new(rig::raddle());
        compile.arg("compile").arg(out.path());
        let printed = rig::succeed(compile.args(["--target", chip, "--print", "asm"])).stdout;
        let code = String::from_utf8_lossy(&printed);
        for parts in wanted {
            let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
            assert!(
                code.lines().any(has_all),
                "{script} on {chip} lacks {parts:?}"
            );
        }
    }
}

const ONE_CONSTANT: (&str, Lines) = (
    "selection/one-constant",
    &[&["v_mov_b32", ", 53"], &["buffer_store_dword", "off"]],
);
const EMPTY_GEOMETRY: (&str, Lines) = ("stages/empty-geometry", &[&["geometry shader for"]]);

#[test]
fn gfx7() {
    let gathers: Lines = &[&["image_gather4_lz", " da"], &["v_rcp_f32"]];
    check(
        "bonaire",
        &[ONE_CONSTANT, ("images/integer-gathers", gathers)],
    );
}

#[test]
fn gfx8() {
    check("polaris10", &[ONE_CONSTANT, EMPTY_GEOMETRY]);
}

/// Every address is one tuple, and a 1D image is sampled along the middle of its one row.
#[test]
fn gfx9() {
    let derivatives: Lines = &[
        &["v_interp_p1_f32"],
        &["v_interp_p2_f32"],
        &["image_sample_o v", ", v["],
        &["v_mov_b32", ", 0.5"],
        &["image_sample v", " da"],
    ];
    check(
        "vega10",
        &[
            ("fragment/divergent-derivatives", derivatives),
            EMPTY_GEOMETRY,
        ],
    );
}

/// Six address words are too many to name one by one.
#[test]
fn gfx10() {
    let longest: Lines = &[&["image_sample_c_b_o", ", v[", "2D_ARRAY"]];
    check(
        "navi10",
        &[("fragment/longest-address", longest), EMPTY_GEOMETRY],
    );
}

#[test]
fn gfx10_3() {
    check(
        "navi21",
        &[
            (
                "fragment/longest-address",
                &[&["image_sample_c_b_o", ", [v"]],
            ),
            (
                "fragment/divergent-derivatives",
                &[&["image_get_lod"], &["image_sample_b", "CUBE"]],
            ),
            (
                "images/residency",
                &[&["s_clause"], &["image_sample_lz_o", "tfe"]],
            ),
            (
                "selection/scalar-fields",
                &[&["s_pack_ll_b32_b16"], &["s_bfe_i32"]],
            ),
        ],
    );
}

/// The last address operand is a tuple, and a wave with no live lane exports to a target in use.
#[test]
fn gfx11() {
    check(
        "navi31",
        &[
            (
                "fragment/longest-address",
                &[&["image_sample_c_b_o", ", [v", "]]"]],
            ),
            (
                "fragment/depth-only-discard",
                &[&["exp mrtz off, off, off, off done"]],
            ),
            (
                "fragment/all-lanes-die",
                &[&["exp mrt0 off, off, off, off done"]],
            ),
            ("control/shapes", &[&["s_cbranch_execz"]]),
        ],
    );
}
