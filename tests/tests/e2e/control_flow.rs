//! Shapes of control flow that have broken compilers, run with each condition uniform and
//! divergent in turn. What they must give comes from an interpreter of the shapes.

use std::fmt::Write;

use raddle_tests::rig::{Driver, Series};
use raddle_tests::suite::{Setup, Test};

/// `set` gives a value to a variable that is undefined before. Every loop ends once all
/// conditions hold, which they do after a few iterations.
const SHAPES: &[&str] = &[
    // Continues and breaks that nothing reaches.
    "loop [ if [ work break ] else [ set break ] ]",
    "loop [ work if [ break ] else [ if [ work break ] else [ break ] ] ]",
    "loop [ if [ break ] else [ if [ work break ] else [ if [ break ] else [ set break ] ] ] ]",
    "loop [ if [ return ] if [ work continue ] else [ set continue ] ]",
    "loop [ work if [ return ] continue ]",
    // Values that only one side defines.
    "loop [ if [ break ] else [ set ] work ]",
    "loop [ if [ break ] if [ continue ] if [ break ] else [ set ] work ]",
    "loop [ if [ if [ break ] set continue ] work ]",
    "loop [ set if [ break ] else [ ] work ]",
    "if [ set ]",
    "if [ ] else [ set ]",
    "if [ work ] else [ work ]",
    // Code that may run with no lanes.
    "loop [ work if [ if [ break ] work ] work ]",
    "loop [ if [ break ] if [ if [ continue ] work ] work ]",
    "loop [ work if [ if [ break ] ] else [ continue ] if [ break ] work ]",
    "if [ kill work ] work",
    "if [ if [ kill ] work ]",
    "if [ if [ if [ kill ] work ] work ]",
    "if [ if [ kill ] if [ work ] else [ work ] ]",
    "if [ if [ kill ] loop [ work if [ break ] ] ]",
    // Exits of several levels, and kills in loops.
    "loop [ loop [ if [ work return ] if [ break ] work ] work if [ break ] ]",
    "loop [ loop [ work if [ break ] ] if [ if [ return ] else [ continue ] ] set ]",
    "if [ loop [ if [ set return ] work ] ] else [ if [ return ] work ]",
    "loop [ work if [ if [ kill ] work ] if [ break ] ]",
    "loop [ if [ kill break ] work ]",
    "if [ kill ] work if [ kill ]",
];

/// Eight by eight pixels: one quad for each of the sixteen patterns of four lanes.
const SIDE: u32 = 8;
const LANES: u32 = SIDE * SIDE;
const LAST_FREE_ITERATION: u32 = 3;
const BITS_PER_CONDITION: u32 = LAST_FREE_ITERATION + 1;

enum Step {
    Work(u32),
    Set,
    If(u32, [Vec<Step>; 2]),
    Loop(Vec<Step>),
    Leave(Exit),
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Break,
    Continue,
    Return,
    Kill,
}

struct Parser<'a> {
    words: std::iter::Peekable<std::str::SplitWhitespace<'a>>,
    conditions: u32,
    works: u32,
}

impl Parser<'_> {
    fn bracketed(&mut self) -> Vec<Step> {
        assert_eq!(self.words.next(), Some("["));
        self.steps()
    }

    fn steps(&mut self) -> Vec<Step> {
        std::iter::from_fn(|| self.step()).collect()
    }

    fn step(&mut self) -> Option<Step> {
        Some(match self.words.next()? {
            "]" => return None,
            "work" => {
                self.works += 1;
                Step::Work(self.works)
            }
            "set" => Step::Set,
            "loop" => Step::Loop(self.bracketed()),
            "if" => {
                self.conditions += 1;
                let (number, then) = (self.conditions - 1, self.bracketed());
                let otherwise = self.words.next_if_eq(&"else").map(|_| self.bracketed());
                Step::If(number, [then, otherwise.unwrap_or_default()])
            }
            "break" => Step::Leave(Exit::Break),
            "continue" => Step::Leave(Exit::Continue),
            "return" => Step::Leave(Exit::Return),
            "kill" => Step::Leave(Exit::Kill),
            other => panic!("unknown step {other}"),
        })
    }
}

fn glsl(steps: &[Step]) -> String {
    let statement = |step: &Step| match step {
        Step::Work(number) => format!("work({number}u);"),
        Step::Set => "maybe = common_word + count; is_set = true;".into(),
        Step::If(number, [then, otherwise]) => {
            format!(
                "if (holds({number}u)) {{ {} }} else {{ {} }}",
                glsl(then),
                glsl(otherwise)
            )
        }
        Step::Loop(body) => format!("while (true) {{ iteration++; {} }}", glsl(body)),
        Step::Leave(Exit::Break) => "break;".into(),
        Step::Leave(Exit::Continue) => "continue;".into(),
        Step::Leave(Exit::Return) => "return;".into(),
        Step::Leave(Exit::Kill) => {
            "if ((MODE & 1u) != 0u) terminateInvocation; else demote;".into()
        }
    };
    steps.iter().map(statement).collect()
}

/// One invocation, as the shader's functions have it.
#[derive(Default)]
struct Lane {
    common_word: u32,
    own_word: u32,
    divergent: u32,
    iteration: u32,
    sum: u32,
    count: u32,
    flag: bool,
    maybe: u32,
    stored: u32,
}

impl Lane {
    fn work(&mut self, number: u32) {
        self.flag = self.flag != (self.sum & 2 != 0);
        self.count = self.count.wrapping_mul(5).wrapping_add(number);
        self.sum = self
            .sum
            .wrapping_mul(3)
            .wrapping_add(self.count ^ self.maybe);
        self.stored = self.sum ^ u32::from(self.flag);
    }

    fn run(&mut self, steps: &[Step]) -> Result<(), Exit> {
        steps.iter().try_for_each(|step| {
            match step {
                Step::Work(number) => self.work(*number),
                Step::Set => self.maybe = self.common_word.wrapping_add(self.count),
                Step::If(number, arms) => {
                    let word =
                        [self.common_word, self.own_word][(self.divergent >> number & 1) as usize];
                    let holds = self.iteration > LAST_FREE_ITERATION
                        || word >> (number * BITS_PER_CONDITION + self.iteration) & 1 != 0;
                    self.run(&arms[usize::from(!holds)])?;
                }
                Step::Loop(body) => loop {
                    self.iteration += 1;
                    match self.run(body) {
                        Ok(()) | Err(Exit::Continue) => {}
                        Err(Exit::Break) => break,
                        outward => return outward,
                    }
                },
                Step::Leave(exit) => return Err(*exit),
            }
            Ok(())
        })
    }
}

/// In a fragment shader, bit 0 of `MODE` terminates instead of demoting, and bit 1 keeps helpers.
fn shader(steps: &[Step], is_fragment: bool) -> String {
    let (header, lane, last) = if is_fragment {
        (
            "#extension GL_EXT_demote_to_helper_invocation : require
             #extension GL_EXT_terminate_invocation : require
             layout(location = 0) out vec4 color;",
            format!("uint(gl_FragCoord.y) * {SIDE}u + uint(gl_FragCoord.x)"),
            "color = vec4((MODE & 2u) != 0u ? dFdxFine(float(lane * 7u)) : 7.0);
             work((MODE & 1u) != 0u ? 7u : uint(color.x));",
        )
    } else {
        (
            "layout(local_size_x_id = 2) in;",
            "gl_GlobalInvocationID.x".into(),
            "work(7u);",
        )
    };
    let body = glsl(steps);
    format!(
        "#version 450
        {header}
        layout(constant_id = 0) const uint DIVERGENT = 0u;
        layout(constant_id = 1) const uint MODE = 0u;
        layout(binding = 0) readonly buffer Words {{ uint common_word; uint own_words[]; }};
        layout(binding = 1) writeonly buffer Stored {{ uint stored[]; }};
        uint lane, iteration = 0u, sum, count = 0u, maybe;
        bool flag = false, is_set = false;
        bool holds(uint number) {{
            uint word = (DIVERGENT >> number & 1u) != 0u ? own_words[lane] : common_word;
            uint bit = word >> (number * {BITS_PER_CONDITION}u + iteration) & 1u;
            return iteration > {LAST_FREE_ITERATION}u || bit != 0u;
        }}
        void work(uint number) {{
            flag = flag != ((sum & 2u) != 0u);
            count = count * 5u + number;
            sum = sum * 3u + (count ^ (is_set ? maybe : 0u));
            stored[lane] = sum ^ uint(flag);
        }}
        void shape() {{ {body} }}
        void main() {{ lane = {lane}; sum = lane; shape(); {last} }}"
    )
}

/// The common word and each lane's own: mixed, then the same in all lanes, then rarely set.
fn inputs(trial: u32) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(trial.into());
    let common = [u32::MAX, 0, random.u32(..), random.u32(..), random.u32(..)][trial as usize];
    let own = |lane: u32| {
        let (x, y) = (lane % SIDE, lane / SIDE);
        let (quad, corner) = (y / 2 * SIDE / 2 + x / 2, y % 2 * 2 + x % 2);
        match trial {
            0 => (quad >> corner & 1).wrapping_neg(),
            1 => random.u32(..),
            2 => u32::MAX,
            3 => !common,
            _ => random.u32(..) & random.u32(..),
        }
    };
    std::iter::once(common).chain((0..LANES).map(own)).collect()
}

fn script(shape: &str, is_fragment: bool) -> Result<String, std::fmt::Error> {
    let mut parser = Parser {
        words: shape.split_whitespace().peekable(),
        conditions: 0,
        works: 0,
    };
    let steps = parser.steps();
    let stage = if is_fragment { "fragment" } else { "compute" };
    let list = |words: &[u32]| {
        words
            .iter()
            .map(|word| format!("{word} "))
            .collect::<String>()
    };
    let trials: Vec<_> = (0..5).map(inputs).collect();
    let mut text = format!(
        "#!amber\n# {shape}
        DEVICE_FEATURE fragmentStoresAndAtomics
        SHADER vertex corners PASSTHROUGH
        SHADER {stage} shape GLSL\n{}\nEND
        BUFFER frame FORMAT R8G8B8A8_UNORM
        BUFFER words DATA_TYPE uint32 SIZE {} FILL 0
        BUFFER zeros DATA_TYPE uint32 SIZE {LANES} FILL 0
        BUFFER stored DATA_TYPE uint32 SIZE {LANES} FILL 0\n",
        shader(&steps, is_fragment),
        LANES + 1,
    );
    for (trial, words) in trials.iter().enumerate() {
        writeln!(
            text,
            "BUFFER trial{trial} DATA_TYPE uint32 DATA {}END",
            list(words)
        )?;
    }
    let modes = if is_fragment { 4 } else { 2 };
    for (divergent, mode) in
        (0..modes << parser.conditions).map(|both| (both / modes, both % modes))
    {
        let name = format!("divergent{divergent}_mode{mode}");
        let constants = format!("SPECIALIZE 0 AS uint32 {divergent} SPECIALIZE 1 AS uint32 {mode}");
        let run = if is_fragment {
            writeln!(
                text,
                "PIPELINE graphics {name}\nATTACH corners\nATTACH shape {constants}"
            )?;
            writeln!(
                text,
                "FRAMEBUFFER_SIZE {SIDE} {SIDE}\nBIND BUFFER frame AS color LOCATION 0"
            )?;
            format!("DRAW_RECT POS 0 0 SIZE {} {}", 2 * SIDE, 2 * SIDE)
        } else {
            let size = 32 << mode;
            writeln!(text, "PIPELINE compute {name}")?;
            writeln!(
                text,
                "ATTACH shape {constants} SPECIALIZE 2 AS uint32 {size}"
            )?;
            format!("{} 1 1", LANES / size)
        };
        writeln!(
            text,
            "BIND BUFFER words AS storage DESCRIPTOR_SET 0 BINDING 0"
        )?;
        writeln!(
            text,
            "BIND BUFFER stored AS storage DESCRIPTOR_SET 0 BINDING 1\nEND"
        )?;
        for (trial, words) in trials.iter().enumerate() {
            let outcome = |(sum, &own_word): (u32, &u32)| {
                let mut lane = Lane {
                    common_word: words[0],
                    own_word,
                    divergent,
                    sum,
                    ..Lane::default()
                };
                if lane.run(&steps) != Err(Exit::Kill) {
                    lane.work(7);
                }
                lane.stored
            };
            let expected: Vec<u32> = (0..).zip(&words[1..]).map(outcome).collect();
            writeln!(
                text,
                "COPY trial{trial} TO words\nCOPY zeros TO stored\nRUN {name} {run}"
            )?;
            writeln!(text, "EXPECT stored IDX 0 EQ {}", list(&expected))?;
        }
    }
    Ok(text)
}

fn run_shapes(driver: Driver, substitute: bool) {
    let directory = tempfile::tempdir().unwrap();
    let write = |(index, shape): (usize, &&str)| {
        let path = directory.path().join(format!("shape{index}.amber"));
        std::fs::write(&path, script(shape, shape.contains("kill")).unwrap()).unwrap();
        Test {
            name: shape.to_string(),
            ..Test::file(path)
        }
    };
    let tests: Vec<Test> = SHAPES.iter().enumerate().map(write).collect();
    let totals = Setup::new(driver, substitute).assert_passes(&tests);
    assert_eq!(totals.passed, SHAPES.len(), "{totals}");
}

#[test]
fn shapes_run_on_gfx11() {
    run_shapes(Driver::VirtualGpu(Series::Mesa26, "navi31"), true);
}

#[test]
#[ignore = "long"]
fn shapes_run_on_gfx10() {
    run_shapes(Driver::VirtualGpu(Series::Mesa25, "navi21"), true);
}

#[test]
#[ignore = "long"]
fn shapes_run_before_rdna() {
    run_shapes(Driver::VirtualGpu(Series::Mesa26, "bonaire"), true);
}

#[test]
#[ignore = "long"]
fn the_interpreter_agrees_with_lavapipe() {
    run_shapes(Driver::Lavapipe, false);
}
