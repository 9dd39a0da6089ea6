//! Random compute programs.

use fastrand::Rng;

use super::operations::{ARITHMETIC, CONDITIONS, EXCHANGE, LOADS, STORES, SUBGROUP, arity};

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub seed: u64,
    pub workgroup_size: u32,
    /// Programs with subgroup operations require a wave size.
    pub wave_size: Option<u32>,
    /// All are live until the end.
    pub variables: usize,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Constant(u32),
    Variable(usize),
    /// The same in a whole workgroup.
    WorkgroupId,
    LocalIndex,
    Select(Box<[Expression; 3]>),
    Snippet(&'static str, Vec<Expression>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Assign(usize, Expression),
    Store(Expression),
    If(Expression, [Vec<Statement>; 2]),
    /// Runs as often as the low two bits of the expression say, plus one.
    Loop(Expression, Vec<Statement>),
    /// The last case is the default. With the flag, the first falls through.
    Switch(Expression, [Vec<Statement>; 3], bool),
    Call(Vec<Statement>),
    /// Ends its block.
    Exit(Exit),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Break,
    Continue,
    Return,
}

impl Program {
    pub fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let variables = pick(&mut rng, &[3, 5, 8, 8, 12, 20, 40, 100, 280]);
        let wave_size = pick(&mut rng, &[None, None, None, None, Some(32), Some(64)]);
        let workgroup_size = pick(&mut rng, &[8, 32, 40, 64, 64, 96]);
        let mut generator = Generator {
            variables,
            subgroups: wave_size.is_some(),
            statements_left: rng.usize(4..60),
            rng,
        };
        let mut body = Vec::new();
        while generator.statements_left > 0 {
            body.push(generator.statement(0, &[]));
        }
        Self {
            seed,
            workgroup_size,
            wave_size,
            variables,
            body,
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

struct Generator {
    rng: Rng,
    variables: usize,
    subgroups: bool,
    statements_left: usize,
}

const MAX_NESTING: u32 = 5;

impl Generator {
    fn block(&mut self, depth: u32, exits: &[Exit]) -> Vec<Statement> {
        let length = self.rng.usize(1..5).min(self.statements_left + 1);
        (0..length)
            .map(|_| self.statement(depth + 1, exits))
            .collect()
    }

    fn branch(&mut self, depth: u32, exits: &[Exit]) -> Vec<Statement> {
        let mut block = match self.rng.u32(..4) {
            0 => Vec::new(),
            _ => self.block(depth, exits),
        };
        if !exits.is_empty() && self.rng.u32(..3) == 0 {
            block.push(Statement::Exit(pick(&mut self.rng, exits)));
        }
        block
    }

    fn statement(&mut self, depth: u32, exits: &[Exit]) -> Statement {
        self.statements_left = self.statements_left.saturating_sub(1);
        let nests = depth < MAX_NESTING && self.statements_left > 0;
        let variable = self.rng.usize(..self.variables);
        match self.rng.u32(..20) {
            0..4 if nests => {
                let condition = self.snippet(CONDITIONS, 1);
                Statement::If(condition, [(); 2].map(|()| self.branch(depth, exits)))
            }
            4..6 if nests => {
                let exits = [exits, &[Exit::Break, Exit::Continue]].concat();
                Statement::Loop(self.expression(1), self.block(depth, &exits))
            }
            6 if nests => {
                let is_in_switch = exits.last() == Some(&Exit::Break);
                let mut exits = [exits, &[Exit::Break]].concat();
                // Mesa takes a `continue` from within two switches for a `break` of the inner one.
                for exit in exits
                    .iter_mut()
                    .filter(|exit| is_in_switch && **exit == Exit::Continue)
                {
                    *exit = Exit::Break;
                }
                let cases = [(); 3].map(|()| self.branch(depth, &exits));
                // Nothing says which invocations are together after a fall-through.
                let falls_through = !self.subgroups && self.rng.bool();
                Statement::Switch(self.expression(1), cases, falls_through)
            }
            7 if nests => Statement::Call(self.block(depth, &[Exit::Return])),
            8..10 => Statement::Store(self.snippet(STORES, 1)),
            10 if depth == 0 => Statement::Assign(variable, self.snippet(&[EXCHANGE], 1)),
            _ => Statement::Assign(variable, self.expression(3)),
        }
    }

    fn expression(&mut self, depth: u32) -> Expression {
        if depth == 0 || self.rng.u32(..6) == 0 {
            return self.leaf();
        }
        match self.rng.u32(..10) {
            0 => self.snippet(LOADS, depth - 1),
            1 => {
                let condition = self.snippet(CONDITIONS, depth - 1);
                let [yes, no] = [(); 2].map(|()| self.expression(depth - 1));
                Expression::Select(Box::new([condition, yes, no]))
            }
            2 | 3 if self.subgroups => self.snippet(SUBGROUP, depth - 1),
            _ => self.snippet(ARITHMETIC, depth - 1),
        }
    }

    fn snippet(&mut self, snippets: &[&'static str], depth: u32) -> Expression {
        let snippet = pick(&mut self.rng, snippets);
        let operands = (0..arity(snippet)).map(|_| self.expression(depth));
        Expression::Snippet(snippet, operands.collect())
    }

    fn leaf(&mut self) -> Expression {
        // Around the limits of inline constants, and of narrower types.
        const EDGES: [i32; 14] = [
            0,
            1,
            2,
            31,
            32,
            64,
            65,
            255,
            65535,
            1 << 24,
            -1,
            -16,
            -17,
            i32::MIN,
        ];
        match self.rng.u32(..12) {
            0 => Expression::Constant(self.rng.u32(..)),
            1 | 2 => Expression::Constant(pick(&mut self.rng, &EDGES) as u32),
            3 => Expression::WorkgroupId,
            4 => Expression::LocalIndex,
            _ => Expression::Variable(self.rng.usize(..self.variables)),
        }
    }
}
