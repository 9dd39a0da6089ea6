//! Operations at every width, on uniform and on divergent operands, against ACO's results.
//! Floats hold small multiples of a quarter, except in conversions, so every bit is defined.

use raddle_tests::rig::{self, Driver, Series, succeed};
use raddle_tests::suite::{Setup, Test};

/// `a` to `d` are operands of the type `T`, `w` is 64 bits of anything, and `BITS` is `T`'s width.
#[rustfmt::skip]
const INTEGERS: &[&str] = &[
    "a + b", "a - b", "a * b", "-a", "~a", "a & ~b", "a | ~b", "~(a ^ b)", "a ^ b ^ c",
    "a + b + c", "a * b + c", "(a & b) | c", "(a << 2) + b", "(a + b) << 3", "(a ^ b) + c",
    "a << uint(w) % BITS", "a >> uint(w) % BITS", "a >> BITS / 2 + 1", "a << BITS / 2 + 1",
    "min(a, b)", "max(a, b)", "min(min(a, b), c)", "max(min(a, b), c)", "clamp(a, T(3), T(100))",
    "a < b ? c : d", "a >= b ? c : T(7)", "a == b ? c : d", "c + T(a < b)", "c - T(a != b)",
    "(a & T(16)) != T(0) ? c : d", "(a & T(6)) == T(0) ? c : d", "(a >> 2 & T(1)) == T(1) ? c : d",
    "T(any(lessThan(V(a, b), V(c))) || d < c)", "T(all(greaterThanEqual(V(a, b), V(T(9)))))",
    "T(all(lessThan(V(c), V(a, b))))", "T(any(notEqual(V(a, b) & T(1), V(0))))",
    "a / (b & T(63) | T(1))", "a / T(10)", "a + T(w >> 8 & 0xffu)", "a ^ T(uint(w) >> 16)",
    "a * T(int8_t(uint(w) >> 8))", "T(int16_t(uint(w) >> 16)) - a", "T(uint8_t(uint(w) >> 24))",
    "floatBitsToUint(float(a))", "doubleBitsToUint64(double(a))",
    "float16BitsToUint16(float16_t(a >> BITS - 8))",
    "pack32(u8vec4(a, b, c, d))", "pack32(u16vec2(uint(w) >> 16, a))", "pack16(u8vec2(a, b))",
];
const SIGNED: &[&str] = &["abs(a)", "sign(a)"];
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "bitCount(a) + b", "findLSB(a)", "findMSB(a)", "bitfieldReverse(a)",
    "bitfieldExtract(a, int(b & 15), int(c & 15))", "bitfieldExtract(a, 5, 11)",
    "bitfieldInsert(a, b, int(c & 15), int(d & 15))", "floatBitsToUint(float(a >> 16 & 0xff))",
];
#[rustfmt::skip]
const FLOATS: &[&str] = &[
    "a + b", "a - b", "a * b", "fma(a, b, c)", "-a * abs(b) - c", "-abs(a)", "(a + b) * T(2)",
    "(a - b) * T(0.5)", "clamp(a * b, T(0), T(1))", "clamp(a, T(-1), T(2))", "min(min(a, b), -c)",
    "max(min(a, b), c)", "floor(a)", "ceil(a)", "trunc(a)", "roundEven(a)", "fract(a)",
    "sqrt(a * a)", "T(1) / T(1 << uint(w) % 8)", "inversesqrt(T(1 << uint(w) % 4 * 2))",
    "ldexp(a, int(w) % 4)", "a < b ? -c : abs(d)", "!(a >= b) ? c : d", "a - T(1000.5)",
    "T(any(lessThan(V(a, b), V(T(-1)))) || c > d)", "T(all(greaterThanEqual(V(a, -b), V(c))))",
    "T(int(floor(a)))", "T(uint(abs(a)))", "T(int64_t(a))", "T(int16_t(a))", "T(int8_t(a))",
    "T(float(a) * float(b) + float(c))", "T(float(a) - 0.75 * float(-b))",
    "T(float16BitsToUint16(float16_t(double(int64_t(w)) * double(exp2(-50.0)))) & 0x7ffus)",
    "T(float16BitsToUint16(float16_t(float(int(w)) * exp2(-20.0))) & 0x7ffus)",
    "T(int64_t(double(int64_t(w) >> 12)) >> 44)", "T(uint64_t(float(w >> 40) * exp2(38.0)) >> 54)",
    "join(V(a, b) + V(c, d))", "join(fma(V(a, b), V(c), V(1, 2)) - V(b, a))",
    "join(clamp(halves(w) * halves(w >> 32), T(0), T(1)))", "join(-halves(w).yx * T(3) + V(a, b))",
    "join(max(halves(w), V(a)) * halves(w >> 32).yy)", "join(a < b ? halves(w) : halves(w >> 32))",
    "join(V(vec2(int8_t(w), int8_t(w >> 8)) * 0.25) + halves(w >> 32))",
    "halves(w).y < a ? halves(w).y : -halves(w).x",
    "join(accumulate(halves(w), V(a, b), uint(w >> 40) % 3))",
];
/// These run where two lanes in three are active, and again where all are.
#[rustfmt::skip]
const LANES: &[&str] = &[
    "subgroupAdd(a)", "subgroupMin(a)", "subgroupInclusiveAdd(a)", "subgroupInclusiveMax(a)",
    "subgroupExclusiveAdd(a)", "subgroupExclusiveMin(a)", "subgroupClusteredAdd(a, 2)",
    "subgroupClusteredMax(a, 8)", "subgroupClusteredAdd(a, 32)", "subgroupBroadcastFirst(a)",
    "subgroupBroadcast(a, 31)", "subgroupShuffle(a, uint(w) % gl_SubgroupSize / 3 * 3 % 63 + 1)",
    "T(subgroupAnd(a < b))", "T(subgroupInclusiveXor(a < b))", "T(subgroupClusteredOr(a < b, 4))",
    "T(subgroupAllEqual(a))", "T(subgroupBroadcast(a < b, 1))",
    "if_all(subgroupShuffleXor(a, 1))", "if_all(subgroupShuffleXor(a, 8))",
    "if_all(subgroupShuffleXor(a, 19))", "if_all(subgroupShuffleXor(a, gl_SubgroupSize / 2))",
    "if_all(subgroupShuffle(a, gl_SubgroupInvocationID & ~7u))",
    "if_all(subgroupShuffle(a, gl_SubgroupInvocationID | 15u))",
    "if_all(subgroupQuadSwapDiagonal(a))", "if_all(subgroupQuadBroadcast(a, 2))",
    "if_all(neighbours(a, b, 1))", "if_all(neighbours(a, b, 5))", "if_all(neighbours(a, b, 300))",
];

const LANE_COUNT: usize = 64;
const WORKGROUPS: usize = 6;
const INPUTS: usize = 256;

/// The scalar type, its vector of two, and its width.
type Type = (&'static str, &'static str, u32);
#[rustfmt::skip]
const TYPES: &[Type] = &[
    ("uint8_t", "u8vec2", 8), ("int8_t", "i8vec2", 8), ("uint16_t", "u16vec2", 16),
    ("int16_t", "i16vec2", 16), ("uint", "uvec2", 32), ("int", "ivec2", 32),
    ("uint64_t", "u64vec2", 64), ("int64_t", "i64vec2", 64),
    ("float16_t", "f16vec2", 16), ("float", "vec2", 32), ("double", "dvec2", 64),
];

fn is_float((name, ..): Type) -> bool {
    name.starts_with("float") || name == "double"
}

/// Each expression gets operands of its own, so that none shares a step with another. Its result
/// for uniform operands is folded into the one for divergent operands.
fn script(
    ty @ (name, vector, bits): Type,
    expressions: &[&str],
    wave: u32,
    in_branch: bool,
) -> String {
    let (operand, result) = match is_float(ty) {
        true => ("T(int8_t(word) >> 3) * T(0.25)", "bits_of(double(x))"),
        false => ("T(word)", "uint64_t(x)"),
    };
    let mut body = String::new();
    for (index, expression) in expressions.iter().enumerate() {
        let evaluate = |position: &str, join: &str| {
            let at = |operand| {
                format!(
                    "inputs[({position} + {}u) % {INPUTS}u]",
                    index * 5 + operand
                )
            };
            let [a, b, c, d, w] = [0, 1, 2, 3, 4].map(at);
            format!(
                "a = operand({a}); b = operand({b}); c = operand({c}); d = operand({d}); w = {w};
                 sum {join} result({expression});\n"
            )
        };
        body += &evaluate("gl_WorkGroupID.x * 41u", "= 3ul *");
        body += &evaluate("gl_GlobalInvocationID.x", "+=");
        body += &format!(
            "outputs[{}u + gl_GlobalInvocationID.x] = sum;\n",
            index * WORKGROUPS * LANE_COUNT
        );
    }
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [
        0,
        1,
        u64::MAX,
        0x80,
        0x7fff,
        0x8000,
        1 << 31,
        (1 << 32) - 1,
        1 << 32,
        1 << 63,
    ];
    let input = |_| match random.u8(..4) {
        0 => edges[random.usize(..edges.len())],
        _ => random.u64(..),
    };
    let inputs: String = (0..INPUTS)
        .map(input)
        .map(|word| format!("{} {} ", word as u32, word >> 32))
        .collect();
    let outputs = 2 * expressions.len() * WORKGROUPS * LANE_COUNT;
    let guard = if in_branch {
        "gl_SubgroupInvocationID % 3u != 0u"
    } else {
        "true"
    };
    format!(
        "#!amber
        DEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl
        SHADER compute operations GLSL
        #version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_shader_subgroup_extended_types_int8 : require
        #extension GL_EXT_shader_subgroup_extended_types_int16 : require
        #extension GL_EXT_shader_subgroup_extended_types_int64 : require
        #extension GL_EXT_shader_subgroup_extended_types_float16 : require
        #extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_ballot : require
        #extension GL_KHR_shader_subgroup_clustered : require
        #extension GL_KHR_shader_subgroup_quad : require
        #extension GL_KHR_shader_subgroup_shuffle : require
        #extension GL_KHR_shader_subgroup_vote : require
        #define T {name}
        #define V {vector}
        #define BITS {bits}u
        #define operand(word) ({operand})
        #define result(x) ({result})
        #define if_all(x) ({in_branch} ? T(0) : (x))
        layout(local_size_x = {LANE_COUNT}) in;
        layout(binding = 0) readonly buffer Inputs {{ uint64_t inputs[]; }};
        layout(binding = 1) writeonly buffer Outputs {{ uint64_t outputs[]; }};
        shared T slots[2 * {LANE_COUNT} + 640];
        uint64_t bits_of(double x) {{ return x == 0.0lf ? 0ul : doubleBitsToUint64(x); }}
        double join(V both) {{ return double(both.x) + 4096.0lf * double(both.y); }}
        V halves(uint64_t word) {{
            return V(unpackFloat2x16(uint(word) & 0x87008700u | 0x38003800u));
        }}
        V accumulate(V sum, V step, uint turns) {{
            for (uint turn = 0u; turn < turns; turn++) sum += step;
            return sum;
        }}
        T neighbours(T a, T b, uint distance) {{
            uint own = distance < 64u ? gl_LocalInvocationIndex * 10u : gl_LocalInvocationIndex;
            uint other = distance < 64u ? 630u - own : 63u - own;
            barrier();
            slots[own] = a;
            slots[own + distance] = b;
            barrier();
            return slots[other + distance] - slots[other];
        }}
        void main() {{ T a, b, c, d; uint64_t w, sum; if ({guard}) {{\n{body}}} }}\nEND
        BUFFER inputs DATA_TYPE uint32 DATA {inputs} END
        BUFFER outputs DATA_TYPE uint32 SIZE {outputs} FILL 0
        PIPELINE compute pipeline
        ATTACH operations
        SUBGROUP operations\nREQUIRED_SIZE {wave}\nEND
        BIND BUFFER inputs AS storage DESCRIPTOR_SET 0 BINDING 0
        BIND BUFFER outputs AS storage DESCRIPTOR_SET 0 BINDING 1\nEND
        RUN pipeline {WORKGROUPS} 1 1\n"
    )
}

/// A script's name, its expressions, and its text without the expectations.
fn scripts(has_wave32: bool) -> Vec<(String, Vec<&'static str>, String)> {
    let mut scripts = Vec::new();
    let narrow = if has_wave32 { 32 } else { 64 };
    for (&ty @ (name, _, bits), wave) in TYPES.iter().zip([narrow, 64].into_iter().cycle()) {
        let mut own = if is_float(ty) { FLOATS } else { INTEGERS }.to_vec();
        own.extend(SIGNED.iter().filter(|_| name.starts_with("int")));
        own.extend(WORDS.iter().filter(|_| bits == 32 && !is_float(ty)));
        scripts.push((name.into(), own.clone(), script(ty, &own, wave, false)));
        for in_branch in [false, true] {
            let wave = if in_branch { wave } else { narrow + 64 - wave };
            let text = script(ty, LANES, wave, in_branch);
            let place = if in_branch { "-branch" } else { "" };
            scripts.push((format!("{name}-lanes{wave}{place}"), LANES.to_vec(), text));
        }
    }
    scripts
}

fn agrees_with_aco(chip: &str, wanted: impl Fn(&str) -> bool) {
    let driver = Driver::VirtualGpu(Series::Mesa26, chip);
    let has_wave32 = !chip
        .parse::<raddle_isa::Chip>()
        .unwrap()
        .generation()
        .is_gcn();
    let directory = tempfile::tempdir().unwrap();
    let mut tests = Vec::new();
    for (name, expressions, mut text) in scripts(has_wave32)
        .into_iter()
        .filter(|(name, ..)| wanted(name))
    {
        let path = directory.path().join(format!("{name}.amber"));
        std::fs::write(&path, &text).unwrap();
        // ACO crashes on some of these for GFX7, whose results are those of GFX8.
        let judge = if chip == "bonaire" { "polaris10" } else { chip };
        let mut reference = Driver::VirtualGpu(Series::Mesa26, judge).command(rig::built("amber"));
        let output = succeed(
            reference
                .args(["--target-env", "spv1.3", "--print-last-buffer"])
                .arg(&path),
        );
        let output = String::from_utf8_lossy(&output.stdout);
        let words = output.lines().find_map(|line| line.strip_prefix("words: "));
        let words: Vec<&str> = words.expect("ACO's results").split_whitespace().collect();
        let each = words.len() / expressions.len();
        for (index, words) in words.chunks(each).enumerate() {
            text += &format!(
                "EXPECT outputs IDX {} EQ {}\n",
                4 * index * each,
                words.join(" ")
            );
        }
        std::fs::write(&path, text).unwrap();
        tests.push(Test {
            name,
            ..Test::file(path)
        });
    }
    let totals = Setup::new(driver, true).assert_passes(&tests);
    assert_eq!(totals.passed, tests.len(), "{totals}");
}

#[test]
fn some_widths_agree_with_aco() {
    agrees_with_aco("navi31", |name| {
        ["float16_t", "int64_t"].contains(&name) || name.starts_with("int-lanes64")
    });
}

#[test]
#[ignore = "long"]
fn all_widths_agree_with_aco() {
    agrees_with_aco("navi21", |_| true);
    agrees_with_aco("navi31", |_| true);
}

/// RADV offers no arithmetic on halves before GFX9.
#[test]
#[ignore = "long"]
fn all_widths_agree_with_aco_before_rdna() {
    agrees_with_aco("vega10", |_| true);
    for chip in ["polaris10", "bonaire"] {
        agrees_with_aco(chip, |name| !name.starts_with("float16_t"));
    }
}
