//! What the compiler accepts and refuses of SPIR-V, and that `docs/spirv-support.md` says the same.

use std::collections::BTreeSet;
use std::fmt::Write;

use ash::vk::ShaderStageFlags as Stage;
use raddle_tests::amber::{self, shader};
use raddle_tests::rig;
use raddle_tests::suite::List;
use serde_json::Value;
use spirv::{Capability, Op};

use crate::desk::{Desk, text};

const HEADER_WORDS: usize = 5;

/// The first cell of each row of the tables under one heading of the page, split at commas.
fn documented(heading: &str) -> BTreeSet<String> {
    let page = std::fs::read_to_string(rig::root().join("docs/spirv-support.md")).unwrap();
    let (_, section) = page.split_once(&format!("# {heading}\n")).unwrap();
    let rows = section.lines().take_while(|line| !line.starts_with('#'));
    let cells = rows.filter_map(|row| row.strip_prefix("| ")?.split('|').next());
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(String::from).collect()
}

fn instructions(module: &[u32]) -> impl Iterator<Item = (usize, &[u32])> {
    let at = |start: usize| {
        Some((
            start,
            module.get(start..start + (*module.get(start)? >> 16) as usize)?,
        ))
    };
    std::iter::successors(at(HEADER_WORDS), move |(start, words)| {
        at(start + words.len())
    })
}

fn modules_of_our_scripts() -> BTreeSet<Vec<u32>> {
    let scripts = List::Own.tests().unwrap().into_iter();
    scripts
        .flat_map(|script| amber::modules(&script.path, "spv1.3").unwrap())
        .collect()
}

fn bytes(module: &[u32]) -> Vec<u8> {
    module.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The record of each module, in their order.
fn compile(modules: &[Vec<u32>], options: &str) -> Vec<Value> {
    let desk = Desk::new();
    for (index, module) in modules.iter().enumerate() {
        desk.write(&format!("modules/{index:06}.spv"), bytes(module));
    }
    let output = desk
        .raddle(&format!("compile modules --json {options}"))
        .output()
        .unwrap();
    assert!(
        matches!(output.status.code(), Some(0..=2)),
        "{}",
        text(&output.stderr)
    );
    let printed: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut records = printed["pipelines"].as_array().unwrap().clone();
    records.sort_by_key(|record| record["program"].to_string());
    records
}

/// A compute shader with a boolean `%condition` that is not constant.
fn assembled(declarations: &str, body: &str, functions: &str) -> Vec<u32> {
    let source = format!(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %index
        OpExecutionMode %main LocalSize 64 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex
        %void = OpTypeVoid
        %procedure = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %input = OpTypePointer Input %uint
        %index = OpVariable %input Input
        %seven = OpConstant %uint 7
        {declarations}
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        %lane = OpLoad %uint %index
        %condition = OpULessThan %bool %lane %seven
        {body}
        OpReturn
        OpFunctionEnd
        {functions}"#
    );
    shader::assemble(&source, "spv1.3").unwrap()
}

fn repeated(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).fold(String::new(), |mut all, index| {
        writeln!(all, "{}", line(index, index + 1)).unwrap();
        all
    })
}

fn nested_selections(depth: usize) -> Vec<u32> {
    let open = repeated(depth, |at, _| {
        format!(
            "OpSelectionMerge %end{at} None\nOpBranchConditional %condition %in{at} %end{at}\n%in{at} = OpLabel"
        )
    });
    let close = repeated(depth, |_, next| {
        format!("OpBranch %end{0}\n%end{0} = OpLabel", depth - next)
    });
    let scope = "%workgroup = OpConstant %uint 2";
    assembled(
        scope,
        &format!("{open}OpControlBarrier %workgroup %workgroup %workgroup\n{close}"),
        "",
    )
}

#[test]
fn the_page_lists_the_capabilities_that_our_scripts_execute() {
    let modules = modules_of_our_scripts();
    let declared = modules.iter().flat_map(|module| instructions(module));
    let declared = declared.filter(|(_, words)| words[0] as u16 == Op::Capability as u16);
    let executed: BTreeSet<_> = declared
        .filter_map(|(_, words)| Some(format!("{:?}", Capability::from_u32(words[1])?)))
        .collect();
    let claimed = documented("Executed by raddle's own tests");
    let unproved = Vec::from_iter(claimed.difference(&executed));
    assert!(
        !claimed.is_empty() && unproved.is_empty(),
        "no script declares {unproved:?}"
    );

    let unlisted = Vec::from_iter(executed.difference(&claimed));
    assert!(unlisted.is_empty(), "the page lacks {unlisted:?}");
    assert!(claimed.is_disjoint(&documented("Not supported")));
    let known = (0..1 << 16).filter_map(Capability::from_u32);
    assert!(claimed.is_subset(&known.map(|each| format!("{each:?}")).collect()));
}

#[test]
fn what_the_page_calls_unsupported_is_refused() {
    let glsl = |stage, extension: &str, source: &str| {
        let source = format!("#version 460\n#extension GL_{extension} : require\n{source}");
        shader::glsl(stage, &source, "spv1.5").unwrap()
    };
    let of_type = |declaration: &str| {
        assembled(
            &format!("%odd = {declaration}"),
            "%value = OpUndef %odd",
            "",
        )
    };
    let declaring = |capability: Capability| {
        let mut module = assembled("", "", "");
        module[HEADER_WORDS + 1] = capability as u32;
        module
    };
    let of_stage = |model: spirv::ExecutionModel| {
        let mut module = assembled("", "", "");
        let is_entry = |(_, words): &(usize, &[u32])| words[0] as u16 == Op::EntryPoint as u16;
        let (at, _) = instructions(&module).find(is_entry).unwrap();
        module[at + 1] = model as u32;
        module
    };
    // The assembler may not know the newest names, so those are given as numbers.
    let samples = [
        (
            "RayTracingKHR",
            of_stage(spirv::ExecutionModel::RayGenerationKHR),
        ),
        ("RayQueryKHR", of_type("OpTypeRayQueryKHR")),
        (
            "CooperativeMatrixKHR",
            of_type("OpTypeCooperativeMatrixKHR %uint %seven %seven %seven %seven"),
        ),
        (
            "DescriptorHeapEXT",
            declaring(Capability::DescriptorHeapEXT),
        ),
        ("Kernel", declaring(Capability::Kernel)),
        (
            "FragmentShaderShadingRateInterlockEXT",
            glsl(
                Stage::FRAGMENT,
                "ARB_fragment_shader_interlock",
                "#extension GL_NV_shading_rate_image : require\nlayout(shading_rate_interlock_ordered) in;\nvoid main() { beginInvocationInterlockARB(); endInvocationInterlockARB(); }",
            ),
        ),
    ];
    let (names, modules): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
    assert_eq!(
        documented("Not supported"),
        names.iter().map(|name| name.to_string()).collect()
    );
    let records = compile(&modules, "");
    assert_eq!(records.len(), names.len());
    for (name, record) in names.iter().zip(records) {
        assert_eq!(record["status"], "unsupported", "{name}: {record}");
    }
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let doubling = repeated(40, |at, next| {
        format!(
            "%f{at} = OpFunction %void None %procedure\n%l{at} = OpLabel\n%a{at} = OpFunctionCall %void %f{next}\n%b{at} = OpFunctionCall %void %f{next}\nOpReturn\nOpFunctionEnd"
        )
    });
    let last = |body| {
        format!(
            "%f40 = OpFunction %void None %procedure\n%l40 = OpLabel\n{body}\nOpReturn\nOpFunctionEnd"
        )
    };
    let calling = |last: String| {
        assembled(
            "",
            "%call = OpFunctionCall %void %f0",
            &(doubling.clone() + &last),
        )
    };
    let nested_type = |depth: usize, wrap: &str| {
        let types = repeated(depth, |at, next| {
            format!(
                "%t{next} = {}",
                wrap.replace('T', &format!("%t{at}"))
                    .replace("Op", "OpType")
            )
        });
        assembled(
            &format!("%t0 = OpTypeFloat 32\n{types}"),
            &format!("%value = OpUndef %t{depth}"),
            "",
        )
    };
    let mut many_ids = assembled("", "", "");
    many_ids[3] = u32::MAX;
    let cases = [
        (calling(last("")), "after inlining"),
        (
            calling(last("%again = OpFunctionCall %void %f0")),
            "calls itself",
        ),
        (nested_selections(2000), "nested control flow"),
        (nested_type(2000, "OpStruct T"), "nested types"),
        (nested_type(30, "OpArray T %seven"), "scalars in one value"),
        (many_ids, "ids in a module"),
    ];
    let (modules, reasons): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    for (module, reason) in modules.iter().zip(reasons) {
        let desk = Desk::new();
        desk.write("module.spv", bytes(module));
        let output = desk.raddle("compile module.spv").output().unwrap();
        let said = text(&output.stdout) + &text(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && said.contains(reason),
            "{reason}: {said}"
        );
    }
}

#[test]
fn nesting_just_within_the_limit_compiles() {
    let records = compile(&[nested_selections(1000)], "--verify");
    assert_eq!(records[0]["status"], "compiled", "{}", records[0]);
}

#[test]
fn debug_information_gives_lines_and_leaves_the_code_alone() {
    let (desk, mut codes) = (Desk::new(), BTreeSet::new());
    desk.write("sum.comp", crate::desk::COMPUTE);
    for (flag, has_lines) in [("-g0", false), ("-g", true), ("-gVS", true)] {
        let mut compiler = desk.at_home(rig::tool("glslangValidator"));
        rig::succeed(compiler.args(["-V", flag, "sum.comp", "-o", "sum.spv"]));
        let listing = text(&desk.raddle("compile sum.spv").output().unwrap().stdout);
        assert_eq!(
            listing.contains("sum.comp:6"),
            has_lines,
            "{flag}: {listing}"
        );
        let code = listing.lines().filter_map(|line| line.split(';').next());
        codes.insert(code.flat_map(str::split_whitespace).collect::<String>());
    }
    assert_eq!(codes.len(), 1);
}

/// Changes an opcode or an operand but no length, so that the change reaches the translator.
fn mutate(module: &[u32], random: &mut fastrand::Rng) -> Vec<u32> {
    let all = Vec::from_iter(instructions(module));
    let mut mutant = module.to_vec();
    for _ in 0..random.u32(1..3) {
        let (start, words) = all[random.usize(..all.len())];
        let position = random.usize(..words.len());
        let alike = Vec::from_iter(all.iter().filter(|(_, other)| other[0] == words[0]));
        mutant[start + position] = match random.u32(..4) {
            _ if position == 0 => {
                words[0] & !0xffff
                    | (words[0] as u16).saturating_add_signed(random.i16(-4..5)) as u32
            }
            0 => words[position].wrapping_add_signed(random.i32(-4..5)),
            1 => [0, 1, 8, 16, 64, 255, 1 << 16, 1 << 31, u32::MAX][random.usize(..9)],
            _ => alike[random.usize(..alike.len())].1[position],
        };
    }
    mutant
}

fn survive_mutants(seeds: std::ops::Range<u64>, most_words: usize) {
    const BATCH: usize = 500;
    let mut modules = Vec::from_iter(modules_of_our_scripts());
    modules.retain(|module| module.len() <= most_words);
    for seed in seeds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mutants = (0..BATCH).map(|_| mutate(&modules[random.usize(..modules.len())], random));
        let records = compile(&Vec::from_iter(mutants), "");
        assert!(records.iter().any(|record| record["status"] == "compiled"));
        // A panic's reason ends with its place in our source.
        let panics = Vec::from_iter(
            records
                .iter()
                .map(|record| &record["reason"])
                .filter(|reason| reason.to_string().contains(".rs:")),
        );
        assert!(panics.is_empty(), "seed {seed}: {panics:#?}");
    }
}

#[test]
fn a_few_well_formed_mutants() {
    survive_mutants(0..1, 1500);
}

#[test]
#[ignore = "long"]
fn many_well_formed_mutants() {
    survive_mutants(1..21, usize::MAX);
}
