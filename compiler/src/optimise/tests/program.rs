//! Random structured programs on integers, which can be run directly or built as IR.

use super::interpreter::{input, output};
use crate::build::{Builder, Variable, fold};
use crate::ir::Alu::*;
use crate::ir::{Alu, Element, Function, Info, LocalArray, Op, Type, Value};

const VARIABLES: usize = 4;
const ELEMENTS: u64 = 4;
const ARITHMETIC: [Alu; 22] = [
    IAdd, IAdd, ISub, IMul, And, And, Or, Xor, Shl, Shl, UShr, UShr, SShr, UMin, UMax, SMin, SMax,
    UMulHigh, UMul24, Not, UBitField, SBitField,
];
const COMPARISONS: [Alu; 6] = [IEq, INe, ULt, UGe, SLt, SGe];

pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(seed)
    }

    fn bits(&mut self) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(0x5851_f42d_4c95_7f2d)
            .wrapping_add(0x1405_7b7e_f767_814f);
        (self.0 ^ (self.0 >> 32))
            .wrapping_mul(0xd6e8_feb8_6659_fd93)
            .rotate_left(32)
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn among<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Mostly the kinds of number that rules look for.
    pub fn number(&mut self) -> u64 {
        match self.below(7) {
            0 | 1 => self.below(4),
            2 => self.below(33),
            3 => 1 << self.below(32),
            4 => (1 << self.below(33)) - 1,
            5 => !self.below(3),
            _ => self.bits() >> self.below(48),
        }
    }
}

enum Expression {
    Constant(u64),
    Variable(usize),
    Element(Box<Expression>),
    Operation(Alu, Type, Vec<Expression>),
}

enum Statement {
    Assign(usize, Expression),
    SetElement(Expression, Expression),
    Output(Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    Block(Vec<Statement>),
    /// Runs as often as the expression says, with its counter in a variable of its own.
    Loop(Expression, Vec<Statement>),
    /// Leaves the block or loop at this depth.
    Exit(usize),
}

pub struct Program(Vec<Statement>);

pub fn info() -> Info {
    let array = LocalArray {
        element: Type::B32,
        length: ELEMENTS as u32,
    };
    Info {
        arrays: vec![array],
        ..Info::default()
    }
}

struct Generator<'a> {
    random: &'a mut Random,
    variables: usize,
    labels: usize,
}

impl Generator<'_> {
    fn word(&mut self, depth: u32) -> Expression {
        let operation = |alu, arguments| Expression::Operation(alu, Type::B32, arguments);
        match self.random.below(if depth == 0 { 3 } else { 12 }) {
            0 => Expression::Constant(self.random.number() & Type::B32.mask()),
            1 | 2 => Expression::Variable(self.random.below(self.variables as u64) as usize),
            3 => Expression::Element(Box::new(self.index(depth - 1))),
            4 => operation(
                Select,
                vec![self.truth(depth - 1), self.word(depth - 1), self.word(0)],
            ),
            5 => {
                let narrowing = self.random.among(&[Truncate, High]);
                let half = Expression::Operation(narrowing, Type::B16, vec![self.word(depth - 1)]);
                operation(self.random.among(&[ZeroExtend, SignExtend]), vec![half])
            }
            _ => {
                let alu = self.random.among(&ARITHMETIC);
                let mut arguments = vec![self.word(depth - 1)];
                let constant =
                    |random: &mut Random| Expression::Constant(random.number() & Type::B32.mask());
                match alu {
                    Not => {}
                    UBitField | SBitField => {
                        arguments.extend([(); 2].map(|()| constant(self.random)))
                    }
                    _ if self.random.below(2) == 0 => arguments.push(constant(self.random)),
                    _ => arguments.push(self.word(depth - 1)),
                }
                operation(alu, arguments)
            }
        }
    }

    fn index(&mut self, depth: u32) -> Expression {
        let arguments = vec![self.word(depth), Expression::Constant(ELEMENTS - 1)];
        Expression::Operation(And, Type::B32, arguments)
    }

    fn truth(&mut self, depth: u32) -> Expression {
        let (alu, arguments) = match self.random.below(if depth == 0 { 1 } else { 4 }) {
            2 => (Not, vec![self.truth(depth - 1)]),
            3 => (
                self.random.among(&[And, Or, Xor]),
                vec![self.truth(depth - 1), self.truth(0)],
            ),
            _ => (
                self.random.among(&COMPARISONS),
                vec![self.word(depth), self.word(0)],
            ),
        };
        Expression::Operation(alu, Type::BOOL, arguments)
    }

    fn statements(&mut self, depth: u32) -> Vec<Statement> {
        (0..self.random.below(5))
            .map(|_| self.statement(depth))
            .collect()
    }

    fn labelled(&mut self, depth: u32, counters: usize) -> Vec<Statement> {
        (self.labels, self.variables) = (self.labels + 1, self.variables + counters);
        let body = self.statements(depth);
        (self.labels, self.variables) = (self.labels - 1, self.variables - counters);
        body
    }

    fn statement(&mut self, depth: u32) -> Statement {
        match self.random.below(if depth == 0 { 6 } else { 12 }) {
            0 if self.labels > 0 => Statement::Exit(self.random.below(self.labels as u64) as usize),
            1 => Statement::Output(self.word(3)),
            2 => Statement::SetElement(self.index(0), self.word(1)),
            6..=8 => Statement::If(
                self.truth(1),
                self.statements(depth - 1),
                self.statements(depth - 1),
            ),
            9 => Statement::Block(self.labelled(depth - 1, 0)),
            10 | 11 => Statement::Loop(self.index(0), self.labelled(depth - 1, 1)),
            _ => Statement::Assign(self.random.below(VARIABLES as u64) as usize, self.word(2)),
        }
    }
}

impl Program {
    pub fn generate(random: &mut Random) -> Program {
        let mut generator = Generator {
            random,
            variables: VARIABLES,
            labels: 0,
        };
        let clear =
            |at| Statement::SetElement(Expression::Constant(at), Expression::Constant(at * at));
        let mut body: Vec<_> = (0..ELEMENTS).map(clear).collect();
        body.extend((0..4).map(|_| generator.statement(4)));
        body.extend((0..VARIABLES).map(|at| Statement::Output(Expression::Variable(at))));
        Program(body)
    }

    pub fn run(&self, inputs: &[u64; VARIABLES]) -> Vec<u64> {
        let mut machine = Machine {
            variables: inputs.map(|input| input & Type::B32.mask()).to_vec(),
            ..Machine::default()
        };
        assert_eq!(machine.run(&self.0, 0), Ok(()));
        machine.outputs
    }

    pub fn build(&self) -> Function {
        let mut translator = Translator {
            b: Builder::new(info(), 0),
            variables: Vec::new(),
            labels: Vec::new(),
        };
        for number in 0..VARIABLES as u32 {
            let value = input(&mut translator.b, Type::B32, number);
            translator.declare(value);
        }
        translator.statements(&self.0);
        translator.b.finish()
    }
}

#[derive(Default)]
struct Machine {
    variables: Vec<u64>,
    elements: [u64; ELEMENTS as usize],
    outputs: Vec<u64>,
}

impl Machine {
    fn value(&self, expression: &Expression) -> u64 {
        match expression {
            Expression::Constant(bits) => *bits,
            Expression::Variable(at) => self.variables[*at],
            Expression::Element(index) => self.elements[self.value(index) as usize],
            Expression::Operation(alu, ty, arguments) => {
                let source = match arguments[0] {
                    Expression::Operation(_, source, _) => source,
                    _ => Type::B32,
                };
                let arguments =
                    [0, 1, 2].map(|at| arguments.get(at).map_or(0, |it| self.value(it)));
                fold(*alu, *ty, source, arguments, &Default::default()).unwrap()
            }
        }
    }

    /// `Err` is an exit on its way to the label of that depth.
    fn run(&mut self, statements: &[Statement], depth: usize) -> Result<(), usize> {
        let arrive = |result| if result == Err(depth) { Ok(()) } else { result };
        for statement in statements {
            match statement {
                Statement::Assign(at, value) => self.variables[*at] = self.value(value),
                Statement::SetElement(index, value) => {
                    self.elements[self.value(index) as usize] = self.value(value);
                }
                Statement::Output(value) => self.outputs.push(self.value(value)),
                Statement::If(truth, then, _) if self.value(truth) != 0 => self.run(then, depth)?,
                Statement::If(_, _, otherwise) => self.run(otherwise, depth)?,
                Statement::Block(body) => arrive(self.run(body, depth + 1))?,
                Statement::Loop(count, body) => {
                    arrive((0..self.value(count)).try_for_each(|counter| {
                        self.variables.push(counter);
                        let result = self.run(body, depth + 1);
                        self.variables.pop();
                        result
                    }))?
                }
                Statement::Exit(target) => return Err(*target),
            }
        }
        Ok(())
    }
}

struct Translator {
    b: Builder,
    variables: Vec<Variable>,
    labels: Vec<Value>,
}

impl Translator {
    fn declare(&mut self, value: Value) -> Variable {
        let variable = self.b.declare_here(Type::B32);
        self.b.write(variable, value);
        self.variables.push(variable);
        variable
    }

    fn value(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Constant(bits) => self.b.constant(Type::B32, *bits),
            Expression::Variable(at) => self.b.read(self.variables[*at]),
            Expression::Element(index) => {
                let (index, array, stride, first) = (self.value(index), 0, 1, 0);
                self.b.emit(
                    Op::LoadLocal(Element {
                        array,
                        stride,
                        first,
                    }),
                    Type::B32,
                    &[index],
                )
            }
            Expression::Operation(alu, ty, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|it| self.value(it)).collect();
                self.b.emit(Op::Alu(*alu), *ty, &arguments)
            }
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements
            .iter()
            .for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(at, value) => {
                let value = self.value(value);
                self.b.write(self.variables[*at], value);
            }
            Statement::SetElement(index, value) => {
                let (array, stride, first) = (0, 1, 0);
                let arguments = [self.value(index), self.value(value)];
                self.b.emit(
                    Op::StoreLocal(Element {
                        array,
                        stride,
                        first,
                    }),
                    Type::VOID,
                    &arguments,
                );
            }
            Statement::Output(value) => {
                let value = self.value(value);
                output(&mut self.b, value);
            }
            Statement::If(truth, then, otherwise) => {
                let truth = self.value(truth);
                self.b.begin_if(truth);
                self.statements(then);
                self.b.begin_else();
                self.statements(otherwise);
                self.b.end();
            }
            Statement::Block(body) => {
                self.labels.push(self.b.begin_block());
                self.close(body);
            }
            Statement::Loop(count, body) => self.counted_loop(count, body),
            Statement::Exit(depth) => self.b.exit(self.labels[*depth]),
        }
    }

    fn close(&mut self, body: &[Statement]) {
        self.statements(body);
        self.labels.pop();
        self.b.end();
    }

    fn counted_loop(&mut self, count: &Expression, body: &[Statement]) {
        let (count, before) = (self.value(count), self.b.word(u32::MAX));
        let counter = self.declare(before);
        let label = self.b.begin_loop(&self.variables, None);
        self.labels.push(label);
        let previous = self.b.read(counter);
        let index = self.b.with_constant(IAdd, previous, 1);
        self.b.write(counter, index);
        let is_done = self.b.uge(index, count);
        self.b.begin_if(is_done);
        self.b.exit(label);
        self.b.end();
        self.close(body);
        self.variables.pop();
    }
}
