//! Emits the ends of blocks: branches, and the jump to an epilog.

use raddle_isa::{self as isa, Opcode, Register};

use super::file::{Registers, VCC, lowest_run, span};
use super::{Assigner, COPY, Failure, Lanes, Result};
use crate::allocate::values::tracked;
use crate::finish;
use crate::mir::{Bank, BlockId, Class, Condition, Operand, Terminator};

impl Assigner<'_> {
    pub(super) fn leave_block(&mut self, id: BlockId) -> Result<finish::Terminator> {
        let terminator = match self.program.block(id).terminator {
            Terminator::End => {
                self.emit(isa::Instruction::sopp(Opcode::SEndpgm, 0), COPY);
                finish::Terminator::None
            }
            Terminator::Jump(address) => {
                self.jump(address)?;
                finish::Terminator::None
            }
            Terminator::Goto(target) => {
                self.prepare_edges(id, Bank::Sgpr)?;
                finish::Terminator::Goto(target.0)
            }
            Terminator::Branch {
                condition,
                taken,
                otherwise,
            } => {
                let opcode = self.branch(id, condition)?;
                finish::Terminator::Branch {
                    opcode,
                    taken: taken.0,
                    otherwise: otherwise.0,
                }
            }
        };
        self.record_first_edges(id);
        let operand = self
            .program
            .block(id)
            .terminator
            .operand()
            .and_then(tracked);
        if let Some(slice) = operand.filter(|it| !self.liveness.values.crosses(it.temp)) {
            (0..slice.class.dwords)
                .for_each(|dword| self.file.free.insert(self.location(slice, dword)));
        }
        Ok(terminator)
    }

    /// Emits the scalar copies of a conditional branch, and returns its opcode.
    fn branch(&mut self, id: BlockId, condition: Condition) -> Result<Opcode> {
        let (opcode, mask) = match condition {
            Condition::Scc => (Opcode::SCbranchScc1, None),
            Condition::ExecZero => (Opcode::SCbranchExecz, None),
            Condition::AnyLane(mask) => (Opcode::SCbranchScc1, Some(mask)),
        };
        let Some(mask) = mask else {
            self.prepare_edges(id, Bank::Sgpr)?;
            return Ok(opcode);
        };
        let wave = self.program.wave;
        let place = self
            .physical(mask)
            .register()
            .filter(|_| !self.is_scattered(mask));
        let adapts = self
            .liveness
            .flow
            .edges(id, Bank::Sgpr)
            .iter()
            .any(|edge| edge.index > 0);
        let opcode = if place == Some(Register::exec(wave)) {
            Opcode::SCbranchExecnz
        } else if place == Some(Register::vcc(wave)) && !adapts {
            Opcode::SCbranchVccnz
        } else {
            self.test(mask)?;
            opcode
        };
        self.prepare_edges(id, Bank::Sgpr)?;
        Ok(opcode)
    }

    /// Sets SCC if a lane mask is not zero.
    fn test(&mut self, mask: Operand) -> Result {
        let compare =
            |opcode, value| isa::Instruction::new(opcode, &[], &[value, isa::Operand::ZERO]);
        let test = match (self.program.wave.mask_dwords(), tracked(mask)) {
            (1, _) => compare(Opcode::SCmpLgU32, self.physical(mask)),
            (_, Some(slice))
                if self.is_scattered(mask) || !Opcode::SCmpLgU64.exists_on(self.generation) =>
            {
                let single = Class::sgpr(1);
                let spare = self
                    .any_free(single)
                    .or(Some(VCC).filter(|&vcc| self.is_open(single, vcc)));
                let spare = spare.ok_or(Failure::Crowded(Bank::Sgpr))?;
                self.file.touched.insert(spare);
                let halves =
                    [0, 1].map(|dword| Register::new(self.location(slice, dword), 1).into());
                isa::Instruction::new(Opcode::SOrB32, &[Register::new(spare, 1)], &halves)
            }
            _ => compare(Opcode::SCmpLgU64, self.physical(mask)),
        };
        self.emit(test, COPY);
        Ok(())
    }

    /// Puts what is handed over in place, and the address somewhere else.
    fn jump(&mut self, address: Operand) -> Result {
        let mut taken = Registers::default();
        for &(value, register) in &self.program.handed_over {
            self.reach(register)?;
            self.copy(register.index(), register.dwords(), value);
            taken.insert_run(register.index(), register.dwords());
        }
        let pair = Class::sgpr(2);
        let current = self
            .physical(address)
            .register()
            .filter(|_| !self.is_scattered(address));
        let current = current
            .map(Register::index)
            .filter(|&first| (!taken).contains_run(first, 2));
        let first = current.or_else(|| {
            lowest_run(pair, span(Bank::Sgpr, self.limits.most), |word| {
                !taken[word]
            })
        });
        let first = first.ok_or(Failure::Crowded(Bank::Sgpr))?;
        self.copy(first, 2, address);
        taken.insert_run(first, 2);
        self.file.touched = self.file.touched | taken;
        self.lanes = Lanes::Own;
        self.flush_around(taken)?;
        self.emit(
            isa::Instruction::new(Opcode::SSetpcB64, &[], &[Register::new(first, 2).into()]),
            COPY,
        );
        Ok(())
    }
}
