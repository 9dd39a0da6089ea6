//! A program as an AmberScript with a shader in SPIR-V assembly.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::program::{Exit, Expression, Program, Statement};

const WORKGROUPS: u32 = 2;
const INPUT_WORDS: u32 = 256;
/// The output begins with the words that atomics work on. Then each invocation has four words to
/// store to and four for hashes of its variables.
const ATOMIC_WORDS: u32 = 8;
const OWN_WORDS: u32 = 8;
const HASHES: usize = 4;
const ARRAY_LENGTH: u32 = 8;

pub fn script(program: &Program) -> String {
    let mut rng = Rng::with_seed(program.seed);
    let word = |_| (rng.u32(..) >> rng.choice([0, 0, 0, 16, 29]).unwrap_or(0)).to_string();
    let input: Vec<_> = (0..INPUT_WORDS).map(word).collect();
    let output_words = ATOMIC_WORDS + OWN_WORDS * WORKGROUPS * program.workgroup_size;
    let subgroup = program.wave_size.map_or(String::new(), |size| {
        format!("  SUBGROUP program\n    REQUIRED_SIZE {size}\n  END\n")
    });
    let features = match program.wave_size {
        Some(_) => "DEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl\n",
        None => "",
    };
    format!(
        "#!amber
# The generator's program {seed}.
DEVICE_FEATURE shaderInt16
DEVICE_FEATURE shaderInt64
DEVICE_FEATURE shaderFloat64
{features}
SHADER compute program SPIRV-ASM TARGET_ENV spv1.5
{assembly}END

BUFFER input DATA_TYPE uint32 DATA {input} END
BUFFER constants DATA_TYPE uint32 DATA {input} END
BUFFER output DATA_TYPE uint32 SIZE {output_words} FILL 0

PIPELINE compute pipeline
  ATTACH program
{subgroup}  BIND BUFFER input AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER output AS storage DESCRIPTOR_SET 0 BINDING 1
  BIND BUFFER constants AS uniform DESCRIPTOR_SET 1 BINDING 0
END

RUN pipeline {WORKGROUPS} 1 1
",
        seed = program.seed,
        assembly = assembly(program),
        input = input.join(" "),
    )
}

fn assembly(program: &Program) -> String {
    let mut writer = Writer {
        variables: program.variables,
        constants: BTreeSet::from([0, 1, 3, 64, ARRAY_LENGTH]),
        ..Writer::default()
    };
    writer.function("main", |writer| {
        writer.prologue(program);
        writer.block(&program.body, Targets::default());
        writer.epilogue();
        false
    });
    let (lanes, wave_size) = (program.workgroup_size, program.wave_size.unwrap_or(1));
    let privates = (0..program.variables + writer.counters).map(|number| format!("%v{number}"));
    let privates: Vec<_> = privates.collect();
    let constants = writer
        .constants
        .iter()
        .map(|value| format!("%c{value} = OpConstant %u {value}\n"));
    let variables = privates
        .iter()
        .map(|name| format!("{name} = OpVariable %in_private Private\n"));
    include_str!("module.spvasm")
        .replace("{interface}", &privates.join(" "))
        .replace("{lanes}", &lanes.to_string())
        .replace("{wave_size}", &wave_size.to_string())
        .replace("{constants}\n", &constants.collect::<String>())
        + &variables.collect::<String>()
        + &writer.functions
}

#[derive(Default)]
struct Writer {
    variables: usize,
    /// Loop counters are numbered after the variables.
    counters: usize,
    constants: BTreeSet<u32>,
    ids: u32,
    current: String,
    functions: String,
}

/// The labels that `Break` and `Continue` go to.
#[derive(Clone, Copy, Default)]
struct Targets<'a> {
    end: &'a str,
    next: &'a str,
}

impl Writer {
    fn id(&mut self) -> String {
        self.ids += 1;
        format!("%{}", self.ids)
    }

    fn line(&mut self, line: String) {
        self.current += &line;
        self.current.push('\n');
    }

    fn label(&mut self, label: &str) {
        self.line(format!("{label} = OpLabel"));
    }

    /// `body` says whether it ended its last block.
    fn function(&mut self, name: &str, body: impl FnOnce(&mut Self) -> bool) {
        let caller = std::mem::take(&mut self.current);
        self.line(format!("%{name} = OpFunction %void None %signature"));
        let entry = self.id();
        self.label(&entry);
        if !body(self) {
            self.line("OpReturn".into());
        }
        self.line("OpFunctionEnd".into());
        self.functions += &std::mem::replace(&mut self.current, caller);
    }

    /// Every third variable begins uniform.
    fn prologue(&mut self, program: &Program) {
        let (group, local) = (
            self.value(&Expression::WorkgroupId),
            self.value(&Expression::LocalIndex),
        );
        let global = self.snippet("IMul %u $0 %lanes; IAdd %u $a $1", &[&group, &local]);
        let own = format!("IMul %u $0 #{OWN_WORDS}; IAdd %u $a #{ATOMIC_WORDS}; Store %own $b");
        self.snippet(&own, &[&global]);
        for number in 0..program.variables {
            let index = if number % 3 == 0 { &group } else { &global };
            let initial = format!(
                "IAdd %u $0 #{}; BitwiseAnd %u $a #255; AccessChain %in_buffer %input #0 $b; \
                 Load %u $c; Store %v{number} $d",
                number * 7
            );
            self.snippet(&initial, &[index]);
        }
    }

    fn epilogue(&mut self) {
        for word in 0..HASHES.min(self.variables) {
            let mut hash = "%c0".to_owned();
            for number in (word..self.variables).step_by(HASHES).rev() {
                let fold = format!("IMul %u $0 #31; Load %u %v{number}; IAdd %u $a $b");
                hash = self.snippet(&fold, &[&hash]);
            }
            let store = format!(
                "Load %u %own; IAdd %u $a #{}; AccessChain %in_buffer %output #0 $b; Store $c $0",
                OWN_WORDS as usize - HASHES + word
            );
            self.snippet(&store, &[&hash]);
        }
    }

    /// Returns whether the block ended in an exit.
    fn block(&mut self, block: &[Statement], targets: Targets) -> bool {
        block
            .iter()
            .for_each(|statement| self.statement(statement, targets));
        matches!(block.last(), Some(Statement::Exit(_)))
    }

    fn block_from_to(&mut self, label: &str, block: &[Statement], next: &str, targets: Targets) {
        self.label(label);
        if !self.block(block, targets) {
            self.line(format!("OpBranch {next}"));
        }
    }

    fn statement(&mut self, statement: &Statement, targets: Targets) {
        match statement {
            Statement::Assign(variable, value) => {
                let value = self.value(value);
                self.line(format!("OpStore %v{} {value}", variable % self.variables));
            }
            Statement::Store(store) => drop(self.value(store)),
            Statement::If(condition, blocks) => {
                let condition = self.value(condition);
                let [yes, no, end] = [(); 3].map(|()| self.id());
                self.line(format!(
                    "OpSelectionMerge {end} None\nOpBranchConditional {condition} {yes} {no}"
                ));
                self.block_from_to(&yes, &blocks[0], &end, targets);
                self.block_from_to(&no, &blocks[1], &end, targets);
                self.label(&end);
            }
            Statement::Loop(count, body) => self.counted_loop(count, body),
            Statement::Switch(selector, cases, falls_through) => {
                let selector = self.value(selector);
                let selector = self.snippet("UMod %u $0 #3", &[&selector]);
                let [first, second, default, end] = [(); 4].map(|()| self.id());
                self.line(format!("OpSelectionMerge {end} None\nOpSwitch {selector} {default} 0 {first} 2 {second}"));
                let targets = Targets {
                    end: &end,
                    ..targets
                };
                self.block_from_to(
                    &first,
                    &cases[0],
                    if *falls_through { &second } else { &end },
                    targets,
                );
                self.block_from_to(&second, &cases[1], &end, targets);
                self.block_from_to(&default, &cases[2], &end, targets);
                self.label(&end);
            }
            Statement::Call(body) => {
                let (function, result) = (self.id(), self.id());
                self.function(&function[1..], |writer| {
                    writer.block(body, Targets::default())
                });
                self.line(format!("{result} = OpFunctionCall %void {function}"));
            }
            Statement::Exit(Exit::Break) => self.line(format!("OpBranch {}", targets.end)),
            Statement::Exit(Exit::Continue) => self.line(format!("OpBranch {}", targets.next)),
            Statement::Exit(Exit::Return) => self.line("OpReturn".into()),
        }
    }

    fn counted_loop(&mut self, count: &Expression, body: &[Statement]) {
        let counter = format!("%v{}", self.variables + self.counters);
        self.counters += 1;
        let count = self.value(count);
        let count = self.snippet(
            "BitwiseAnd %u $0 #3; Store $1 #0; CopyObject %u $a",
            &[&count, &counter],
        );
        let [header, first, next, end] = [(); 4].map(|()| self.id());
        self.line(format!("OpBranch {header}"));
        self.label(&header);
        let more = self.snippet(
            "Load %u $0; ULessThanEqual %bool $a $1",
            &[&counter, &count],
        );
        self.line(format!(
            "OpLoopMerge {end} {next} None\nOpBranchConditional {more} {first} {end}"
        ));
        self.block_from_to(
            &first,
            body,
            &next,
            Targets {
                end: &end,
                next: &next,
            },
        );
        self.label(&next);
        self.snippet("Load %u $0; IAdd %u $a #1; Store $0 $b", &[&counter]);
        self.line(format!("OpBranch {header}"));
        self.label(&end);
    }

    fn value(&mut self, expression: &Expression) -> String {
        let (snippet, operands) = match expression {
            Expression::Constant(value) => return self.constant(*value),
            Expression::Variable(number) => {
                return self.snippet(&format!("Load %u %v{}", number % self.variables), &[]);
            }
            Expression::WorkgroupId => ("Load %u3 %workgroup; CompositeExtract %u $a 0", &[][..]),
            Expression::LocalIndex => ("Load %u %local_index", &[][..]),
            Expression::Select(operands) => ("Select %u $0 $1 $2", &operands[..]),
            Expression::Snippet(snippet, operands) => (*snippet, &operands[..]),
        };
        let operands: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect();
        self.snippet(
            snippet,
            &operands.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    }

    fn constant(&mut self, value: u32) -> String {
        self.constants.insert(value);
        format!("%c{value}")
    }

    /// Returns the id of the last step.
    fn snippet(&mut self, snippet: &str, operands: &[&str]) -> String {
        let mut results: Vec<String> = Vec::new();
        for step in snippet.split("; ") {
            let words = step.split(' ').map(|word| match word.as_bytes() {
                [b'$', digit @ b'0'..=b'9'] => operands[usize::from(digit - b'0')].to_owned(),
                [b'$', letter] => results[usize::from(letter - b'a')].clone(),
                [b'#', ..] => self.constant(word[1..].parse().expect("a number follows #")),
                _ => word.to_owned(),
            });
            let (step, result) = (words.collect::<Vec<_>>().join(" "), self.id());
            match step.starts_with("Store") || step.starts_with("ControlBarrier") {
                true => self.line(format!("Op{step}")),
                false => self.line(format!("{result} = Op{step}")),
            }
            results.push(result);
        }
        results.pop().unwrap_or_default()
    }
}
