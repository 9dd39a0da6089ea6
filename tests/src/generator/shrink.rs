//! Makes a failing program smaller for as long as it fails.

use super::program::{Expression, Program, Statement};

/// `first_failure` gives the index of the first of some programs that still fails. It gets
/// several at once because starting a driver costs more than running one.
pub fn shrink(
    mut program: Program,
    mut first_failure: impl FnMut(&[Program]) -> Option<usize>,
) -> Program {
    const BATCH: usize = 12;
    // Edits that were no use are not tried again until the next round.
    let (mut next, mut progressed) = (0, false);
    loop {
        let batch: Vec<_> = (next..next + BATCH)
            .map_while(|edit| edited(&program, edit))
            .collect();
        if batch.is_empty() && !progressed {
            return program;
        } else if batch.is_empty() {
            (next, progressed) = (0, false);
        } else if let Some(index) = first_failure(&batch) {
            (next, progressed) = (next + index, true);
            program = batch[index].clone();
        } else {
            next += batch.len();
        }
    }
}

/// The program after its simplification of this number, if it has that many.
fn edited(program: &Program, edit: usize) -> Option<Program> {
    let mut program = program.clone();
    let mut editor = Editor { countdown: edit };
    if editor.statements(&mut program.body) || editor.expressions(&mut program.body) {
        return Some(program);
    }
    // Variables are numbered modulo their count.
    let fewer = [1, 2, 3, 4, 7, program.variables / 2].into_iter();
    let mut fewer = fewer.filter(|count| (1..program.variables).contains(count));
    let variables = fewer.nth(editor.countdown)?;
    Some(Program {
        variables,
        ..program
    })
}

struct Editor {
    countdown: usize,
}

impl Editor {
    fn is_due(&mut self) -> bool {
        let due = self.countdown == 0;
        self.countdown = self.countdown.saturating_sub(1);
        due
    }

    /// Deletes a statement, or replaces it by one of its blocks.
    fn statements(&mut self, block: &mut Vec<Statement>) -> bool {
        for index in (0..block.len()).rev() {
            let (_, inner) = parts(&mut block[index]);
            let inner = inner
                .iter()
                .filter(|inner| !inner.is_empty() && !exits(inner));
            let mut replacements = std::iter::once(Vec::new()).chain(inner.cloned());
            if let Some(replacement) = replacements.find(|_| self.is_due()) {
                block.splice(index..=index, replacement);
                return true;
            }
        }
        let mut inner = block.iter_mut().flat_map(|statement| parts(statement).1);
        inner.any(|inner| self.statements(inner))
    }

    fn expressions(&mut self, block: &mut [Statement]) -> bool {
        block.iter_mut().any(|statement| {
            let is_value = !matches!(statement, Statement::If(..) | Statement::Store(_));
            let (expression, inner) = parts(statement);
            expression.is_some_and(|expression| self.expression(expression, is_value))
                || inner.iter_mut().any(|inner| self.expressions(inner))
        })
    }

    /// Replaces a value by one of its operands.
    fn expression(&mut self, expression: &mut Expression, is_value: bool) -> bool {
        let (conditions, operands) = match expression {
            Expression::Select(operands) => operands.split_at_mut(1),
            Expression::Snippet(_, operands) => operands.split_at_mut(0),
            _ => return false,
        };
        if is_value && let Some(operand) = operands.iter().find(|_| self.is_due()) {
            *expression = operand.clone();
            return true;
        }
        conditions
            .iter_mut()
            .any(|condition| self.expression(condition, false))
            || operands
                .iter_mut()
                .any(|operand| self.expression(operand, true))
    }
}

fn parts(statement: &mut Statement) -> (Option<&mut Expression>, &mut [Vec<Statement>]) {
    use std::slice::from_mut;
    match statement {
        Statement::Assign(_, value) | Statement::Store(value) => (Some(value), &mut []),
        Statement::If(condition, blocks) => (Some(condition), blocks),
        Statement::Loop(count, body) => (Some(count), from_mut(body)),
        Statement::Switch(selector, cases, _) => (Some(selector), cases),
        Statement::Call(body) => (None, from_mut(body)),
        Statement::Exit(_) => (None, &mut []),
    }
}

fn exits(block: &[Statement]) -> bool {
    block.to_vec().iter_mut().any(|statement| {
        matches!(statement, Statement::Exit(_))
            || parts(statement).1.iter().any(|inner| exits(inner))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let fails = |program: &Program| format!("{program:?}").contains("BitReverse");
        let programs = (0..).map(Program::random).filter(fails);
        for program in programs.take(10) {
            let small = shrink(program, |batch| batch.iter().position(fails));
            let text = format!("{small:?}");
            assert!(
                fails(&small) && small.variables == 1 && small.body.len() == 1,
                "{text}"
            );
            assert!(text.matches("Snippet").count() <= 2, "{text}");
        }
    }
}
