//! Random machine programs through every budget. The verifier judges each assignment, the encoder
//! each instruction, and a one-lane interpreter that spills have kept every value.

use std::collections::HashMap;

use raddle_isa::{self as isa, Chip, Isa, Opcode, Register, Usage, WaveSize};

use super::{Allocated, allocate};
use crate::mir::{self, Bank, BlockId, Class, Condition, Flags, Op, Operand, Program, Terminator};
use crate::{Options, finish};

const ROUNDS: u32 = 3;
/// A register starts with its index, mixed with this.
const MASK: u32 = 0x3c;

/// Builds a program of loads, stores, arithmetic, branches and loops.
struct Generator {
    program: Program,
    random: u64,
    /// The operands that may be used here.
    scope: Vec<Operand>,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.random = self
            .random
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1);
        (self.random >> 33) as usize % limit
    }

    fn fresh(&mut self, class: Class) -> Operand {
        Operand::whole(self.program.new_temp(class), class)
    }

    fn push(&mut self, op: Op, definitions: &[Operand], uses: &[Operand]) -> &mut mir::Instruction {
        let instruction = self.program.instruction(op, definitions, uses);
        self.program.instructions.push_mut(instruction)
    }

    fn define(&mut self, op: Op, class: Class, uses: &[Operand]) -> Operand {
        let result = self.fresh(class);
        self.push(op, &[result], uses);
        result
    }

    /// One dword that is in scope.
    fn dword(&mut self, bank: Bank) -> Operand {
        loop {
            let index = self.below(self.scope.len());
            let operand = self.scope[index];
            if operand.class().is_some_and(|class| class.bank == bank) {
                return operand.part(self.below(operand.dwords().into()) as u8, 1);
            }
        }
    }

    fn tuple(&mut self, class: Class) -> Operand {
        let whole = self
            .scope
            .iter()
            .rev()
            .find(|it| it.class() == Some(class))
            .copied();
        if let Some(whole) = whole.filter(|_| self.below(2) == 0) {
            return whole;
        }
        let parts: Vec<_> = (0..class.dwords).map(|_| self.dword(class.bank)).collect();
        self.define(Op::Collect, class, &parts)
    }

    fn store(&mut self, data: Operand) {
        let opcode = if data.dwords() == 4 {
            Opcode::BufferStoreB128
        } else {
            Opcode::BufferStoreB32
        };
        let descriptor = self.tuple(Class::sgpr(4));
        self.push(
            Op::Hardware(opcode),
            &[],
            &[descriptor, Operand::Off, Operand::ZERO, data],
        )
        .flags = Flags::EFFECT;
    }

    fn straight_code(&mut self) {
        let (v1, s1) = (Class::vgpr(1), Class::sgpr(1));
        for _ in 0..self.below(24) {
            let (vector, other, scalar) = (
                self.dword(Bank::Vgpr),
                self.dword(Bank::Vgpr),
                self.dword(Bank::Sgpr),
            );
            let hardware = Op::Hardware;
            let result = match self.below(9) {
                0 => self.define(
                    Op::Collect,
                    v1,
                    &[Operand::b32(1000 + vector.temp().unwrap().0)],
                ),
                1 => self.define(hardware(Opcode::SMulI32), s1, &[scalar, Operand::b32(77)]),
                2 => self.define(hardware(Opcode::VSubNcU32), v1, &[vector, scalar]),
                3 => self.define(hardware(Opcode::VAdd3U32), v1, &[vector, other, scalar]),
                4 => {
                    let result = self.fresh(v1);
                    self.push(
                        hardware(Opcode::VFmacF32),
                        &[result],
                        &[scalar, vector, other],
                    )
                    .tied = Some(2);
                    result
                }
                5 | 6 => {
                    let descriptor = self.tuple(Class::sgpr(4));
                    let (opcode, class) = [
                        (Opcode::SBufferLoadB128, Class::sgpr(4)),
                        (Opcode::SBufferLoadB256, Class::sgpr(8)),
                    ][self.below(2)];
                    let result = self.fresh(class);
                    let flags = [Flags::empty(), Flags::READS_WRITABLE][self.below(2)];
                    self.push(hardware(opcode), &[result], &[descriptor, scalar])
                        .flags = flags;
                    result
                }
                7 => {
                    let descriptor = self.tuple(Class::sgpr(4));
                    self.define(
                        hardware(Opcode::BufferLoadB128),
                        Class::vgpr(4),
                        &[descriptor, Operand::Off, scalar],
                    )
                }
                _ => {
                    let data = self.tuple(Class::vgpr(4));
                    self.store(data);
                    data
                }
            };
            self.scope.push(result);
        }
    }

    fn current(&self) -> BlockId {
        BlockId(self.program.blocks.len() as u32 - 1)
    }

    fn open(&mut self, predecessors: &[BlockId], phis: &[(Operand, [Operand; 2])]) -> BlockId {
        let start = self.program.instructions.len() as u32;
        self.program.blocks.push(mir::Block {
            instructions: start..start,
            linear_predecessors: predecessors.into(),
            logical_predecessors: predecessors.into(),
            ..mir::Block::default()
        });
        for (result, operands) in phis {
            self.push(Op::Phi, &[*result], operands);
        }
        self.push(Op::Enter, &[], &[]);
        self.current()
    }

    fn close(&mut self) -> BlockId {
        self.push(Op::Leave, &[], &[]);
        let id = self.current();
        self.program.blocks[id.index()].instructions.end = self.program.instructions.len() as u32;
        id
    }

    fn link(&mut self, from: BlockId, terminator: Terminator) {
        let block = &mut self.program.blocks[from.index()];
        (block.terminator, block.logical_successors) =
            (terminator, terminator.successors().collect());
    }

    /// Results for some phis, with their first operands.
    fn phis(&mut self) -> Vec<(Operand, [Operand; 2])> {
        let phi = |this: &mut Self| {
            let bank = [Bank::Sgpr, Bank::Vgpr, Bank::Vgpr][this.below(3)];
            let first = if this.below(6) == 0 {
                Operand::b32(5)
            } else {
                this.dword(bank)
            };
            (this.fresh(Class { bank, dwords: 1 }), [first; 2])
        };
        (0..self.below(12)).map(|_| phi(self)).collect()
    }

    fn branch(&mut self, from: BlockId, taken: BlockId, otherwise: BlockId) {
        self.link(
            from,
            Terminator::Branch {
                condition: Condition::Scc,
                taken,
                otherwise,
            },
        );
    }

    fn region(&mut self, depth: u32) {
        self.straight_code();
        for _ in 0..if depth == 0 { 0 } else { 1 + self.below(2) } {
            if self.below(2) == 0 {
                self.conditional(depth - 1)
            } else {
                self.repetition(depth - 1)
            }
            self.straight_code();
        }
    }

    /// An `if` without `else`, whose first edge is critical.
    fn conditional(&mut self, depth: u32) {
        let mut phis = self.phis();
        let tested = self.dword(Bank::Sgpr);
        self.push(
            Op::Hardware(Opcode::SBitcmp1B32),
            &[],
            &[tested, Operand::b32(9)],
        );
        let (before, outer_scope) = (self.close(), self.scope.len());
        let arm = self.open(&[before], &[]);
        self.region(depth);
        for (result, operands) in &mut phis {
            operands[1] = self.dword(result.class().unwrap().bank);
        }
        let arm_end = self.close();
        let join = self.open(&[before, arm_end], &phis);
        self.branch(before, arm, join);
        self.link(arm_end, Terminator::Goto(join));
        self.scope.truncate(outer_scope);
        self.scope.extend(phis.iter().map(|phi| phi.0));
    }

    fn repetition(&mut self, depth: u32) {
        let mut phis = self.phis();
        self.scope.extend(phis.iter().map(|phi| phi.0));
        let counter = self.fresh(Class::sgpr(1));
        phis.push((counter, [Operand::ZERO; 2]));
        let (before, outer_scope) = (self.close(), self.scope.len());
        let header = self.open(&[before], &phis);
        self.link(before, Terminator::Goto(header));
        self.push(
            Op::Hardware(Opcode::SCmpLtU32),
            &[],
            &[counter, Operand::b32(ROUNDS)],
        );
        self.close();
        let body = self.open(&[header], &[]);
        self.region(depth);
        let next = self.define(
            Op::Hardware(Opcode::SAddU32),
            Class::sgpr(1),
            &[counter, Operand::b32(1)],
        );
        for (position, (result, _)) in
            (self.program.block(header).instructions.start as usize..).zip(phis)
        {
            let operand = self.program.instructions[position].uses().end - 1;
            self.program.operands[operand] = if result == counter {
                next
            } else {
                self.dword(result.class().unwrap().bank)
            };
        }
        let latch = self.close();
        self.link(latch, Terminator::Goto(header));
        let block = &mut self.program.blocks[header.index()];
        block.loop_end = Some(latch);
        block.linear_predecessors.push(latch);
        block.logical_predecessors.push(latch);
        let after = self.open(&[header], &[]);
        self.branch(header, body, after);
        self.scope.truncate(outer_scope);
    }

    fn program(seed: u64, wave: WaveSize) -> Program {
        let mut this = Self {
            program: Program::new(wave),
            random: seed,
            scope: Vec::new(),
        };
        for (class, register) in [
            (Class::sgpr(4), Register::sgpr(0, 4)),
            (Class::vgpr(2), Register::vgpr(1, 2)),
        ] {
            let argument = this.fresh(class);
            this.program
                .arguments
                .push((argument.temp().unwrap(), register));
            this.scope.push(argument);
        }
        this.open(&[], &[]);
        this.region(2);
        for _ in 0..seed % 40 {
            let data = this.dword(Bank::Vgpr);
            this.store(data);
        }
        this.close();
        this.program
    }
}

/// What an instruction that the allocator leaves alone makes of its operands: a mix of them all,
/// in which the first two may change places.
fn mix(inputs: &[Vec<u32>], dword: usize) -> u32 {
    let hash = |input: &Vec<u32>| {
        input.iter().fold(17u32, |hash, &it| {
            (hash ^ it).wrapping_mul(0x9e37_79b1).rotate_left(13)
        })
    };
    let weights = [1, 1, 3, 5].into_iter().zip(inputs);
    weights.fold(dword as u32, |sum, (weight, input)| {
        sum.wrapping_add(hash(input).wrapping_mul(weight))
    })
}

/// Runs the opcodes that are the same before and after allocation.
#[derive(Default)]
struct Lane {
    scc: bool,
    stored: Vec<u32>,
}

impl Lane {
    fn run(&mut self, opcode: Opcode, inputs: &[Vec<u32>], dwords: u8) -> Vec<u32> {
        match opcode {
            Opcode::SBitcmp1B32 => self.scc = inputs[0][0] >> inputs[1][0] & 1 != 0,
            Opcode::SCmpLtU32 => self.scc = inputs[0][0] < inputs[1][0],
            Opcode::SAddU32 => return vec![inputs[0][0] + inputs[1][0]],
            Opcode::BufferStoreB32 | Opcode::BufferStoreB128 => self.stored.push(mix(inputs, 0)),
            _ => {}
        }
        (0..dwords.into()).map(|dword| mix(inputs, dword)).collect()
    }
}

fn constant(operand: isa::Operand) -> Vec<u32> {
    match operand {
        isa::Operand::Inline(inline) => vec![inline.bits(isa::Type::B32) as u32],
        isa::Operand::Literal(bits) => vec![bits],
        _ => Vec::new(),
    }
}

fn run_before(program: &Program) -> Vec<u32> {
    let mut temps = vec![Vec::new(); program.temps.len()];
    for &(temp, register) in &program.arguments {
        temps[temp.index()] = register
            .indices()
            .map(|index| index as u32 ^ MASK)
            .collect();
    }
    let (mut lane, mut id, mut from) = (Lane::default(), BlockId(0), BlockId(0));
    loop {
        let block = program.block(id);
        let edge = block
            .linear_predecessors
            .iter()
            .position(|&it| it == from)
            .unwrap_or(0);
        let at_start = temps.clone();
        for instruction in program.instructions_of(block) {
            let source = if instruction.op == Op::Phi {
                &at_start
            } else {
                &temps
            };
            let read = |operand: &Operand| match *operand {
                Operand::Temp(slice) => source[slice.temp.index()]
                    .iter()
                    .copied()
                    .skip(slice.first.into())
                    .take(slice.class.dwords.into())
                    .collect(),
                Operand::Inline(inline) => constant(isa::Operand::Inline(inline)),
                Operand::Literal(bits) => vec![bits],
                _ => Vec::new(),
            };
            let inputs: Vec<Vec<u32>> = program.uses(instruction).iter().map(read).collect();
            let result = program.definitions(instruction).first();
            let value = match instruction.op {
                Op::Phi => inputs[edge].clone(),
                Op::Hardware(opcode) => {
                    lane.run(opcode, &inputs, result.map_or(0, |it| it.dwords()))
                }
                _ => inputs.concat(),
            };
            if let Some(temp) = result.and_then(|it| it.temp()) {
                temps[temp.index()] = value;
            }
        }
        from = id;
        id = match block.terminator {
            Terminator::Goto(target) => target,
            Terminator::Branch {
                taken, otherwise, ..
            } => {
                if lane.scc {
                    taken
                } else {
                    otherwise
                }
            }
            _ => return lane.stored,
        };
    }
}

fn run_after(program: &finish::Program) -> Vec<u32> {
    let mut registers: Vec<u32> = (0..Register::SPACE as u32)
        .map(|index| index ^ MASK)
        .collect();
    let (mut lanes, mut scratch) = (HashMap::new(), HashMap::new());
    let (mut lane, mut id) = (Lane::default(), 0);
    loop {
        let block = &program.blocks[id as usize];
        for instruction in &program.instructions
            [block.instructions.start as usize..block.instructions.end as usize]
        {
            let read = |operand: isa::Operand| {
                operand
                    .register()
                    .map_or(constant(operand), |it| registers[it.indices()].to_vec())
            };
            let mut inputs: Vec<_> = instruction.operands().map(read).collect();
            let result = instruction
                .definitions()
                .first()
                .copied()
                .unwrap_or(Register::NULL);
            let immediate = instruction.modifiers.immediate() as i16 as u32;
            let slot =
                || instruction.modifiers.memory().offset as u32 + inputs[1].first().unwrap_or(&0);
            let values = match instruction.opcode {
                Opcode::SMovB64 | Opcode::VLshrrevB64 => match inputs[inputs.len() - 1][..] {
                    [constant] => vec![constant, (constant as i32 >> 31) as u32],
                    ref pair => pair.to_vec(),
                },
                Opcode::SMovB32 | Opcode::VMovB32 | Opcode::VSwapB32 => inputs.concat(),
                Opcode::SMovkI32 => vec![immediate],
                Opcode::VReadlaneB32 => vec![lanes[&(instruction.operand(0), inputs[1][0])]],
                Opcode::VWritelaneB32 => {
                    Vec::from_iter(lanes.insert((result.into(), inputs[1][0]), inputs[0][0]))
                }
                Opcode::ScratchLoadB32 => vec![scratch[&slot()]],
                Opcode::ScratchStoreB32 => Vec::from_iter(scratch.insert(slot(), inputs[2][0])),
                opcode if opcode.format() == isa::Format::Smem => {
                    let first = instruction.modifiers.memory().offset as usize / 4;
                    (first..first + usize::from(result.dwords()))
                        .map(|dword| mix(&inputs, dword))
                        .collect()
                }
                opcode => {
                    inputs.extend((opcode == Opcode::SMulkI32).then(|| vec![immediate]));
                    lane.run(opcode, &inputs, result.dwords())
                }
            };
            let written = instruction.definitions().iter().flat_map(|it| it.indices());
            written
                .zip(values)
                .for_each(|(index, value)| registers[index] = value);
        }
        id = match block.terminator {
            finish::Terminator::Goto(target) => target,
            finish::Terminator::Branch {
                taken, otherwise, ..
            } => {
                if lane.scc {
                    taken
                } else {
                    otherwise
                }
            }
            finish::Terminator::None => return lane.stored,
        };
    }
}

fn check(seed: u64, most_vgprs: Option<u16>) -> Allocated {
    let chip = [Chip::NAVI21, Chip::NAVI31, Chip::NAVI10][seed as usize % 3];
    let wave = [WaveSize::Wave32, WaveSize::Wave64][seed as usize % 2];
    let program = Generator::program(seed, wave);
    let expected = run_before(&program);
    let usage = Usage {
        wave,
        vgprs: 0,
        sgprs: 0,
        lds_bytes: 0,
        workgroup_size: 64,
        wgp_mode: true,
    };
    let options = Options {
        verify: true,
        most_vgprs,
        ..Options::default()
    };
    let allocated = allocate(program, chip, usage, &options)
        .unwrap_or_else(|error| panic!("seed {seed}, {most_vgprs:?}: {error}"));
    for instruction in &allocated.program.instructions {
        Isa::new(chip, wave)
            .encode(instruction, &mut Vec::new())
            .unwrap();
    }
    assert!(
        run_after(&allocated.program) == expected,
        "seed {seed}, {most_vgprs:?}: wrong values"
    );
    assert!(most_vgprs.is_none_or(|most| allocated.vgprs <= most.max(20)));
    allocated
}

fn check_seeds(seeds: std::ops::Range<u64>) {
    let (mut vgprs, mut sgprs) = (0, 0);
    for seed in seeds {
        check(seed, None);
        check(seed, Some(36));
        let squeezed = check(seed, Some(16));
        (vgprs, sgprs) = (
            vgprs + squeezed.spilled_vgprs,
            sgprs + squeezed.spilled_sgprs,
        );
    }
    assert!(vgprs > 0 && sgprs > 0);
}

#[test]
fn random_programs_keep_their_values_under_any_budget() {
    check_seeds(0..60);
}

#[test]
#[ignore = "long"]
fn many_random_programs_keep_their_values_under_any_budget() {
    check_seeds(60..600);
}
