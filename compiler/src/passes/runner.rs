//! Times each pass and checks what it gives, as the options ask.

use crate::ir::{self, Function};
use crate::{Options, Pass, Result, Timings, mir};

pub struct Runner {
    pub options: Options,
    pub timings: Timings,
}

impl Runner {
    pub fn pass<T>(&mut self, pass: Pass, work: impl FnOnce() -> T) -> T {
        self.timings.measure(self.options.timings, pass, work)
    }

    pub fn ir(&mut self, pass: Pass, work: impl FnOnce() -> Result<Function>) -> Result<Function> {
        let function = self.pass(pass, work)?;
        if self.options.verify {
            ir::verify(&function, pass == Pass::Close)?;
        }
        Ok(function)
    }

    pub fn mir(
        &mut self,
        pass: Pass,
        work: impl FnOnce() -> Result<mir::Program>,
    ) -> Result<mir::Program> {
        let program = self.pass(pass, work)?;
        if self.options.verify {
            mir::verify(&program)?;
        }
        Ok(program)
    }
}
