//! Instructions that decide what runs next.

use raddle_isa::{Opcode, Operand, Register};

use crate::FaultKind;
use crate::code::{Code, Located};
use crate::registers::Registers;

#[derive(Clone, Copy)]
pub enum Control {
    /// Waits and hints, which change no register.
    Nothing,
    Barrier,
    End,
    Branch {
        /// Taken if this register is, or is not, zero.
        condition: Option<(Register, bool)>,
        offset: i64,
        /// The target, where it is an instruction of the same program.
        index: Option<usize>,
    },
    /// `s_getpc`, `s_setpc` and `s_swappc`.
    Jump {
        link: Option<Register>,
        target: Operand,
    },
}

pub fn classify(located: &Located, code: &Code) -> Option<Control> {
    use Opcode::*;
    let instruction = &located.instruction;
    let branch = |condition| {
        let offset = located.target()?;
        Some(Control::Branch {
            condition,
            offset,
            index: code.index_at(offset),
        })
    };
    let (vcc, exec) = (Register::vcc(code.wave), Register::exec(code.wave));
    match instruction.opcode {
        SBranch => branch(None),
        SCbranchScc0 => branch(Some((Register::SCC, false))),
        SCbranchScc1 => branch(Some((Register::SCC, true))),
        SCbranchVccz => branch(Some((vcc, false))),
        SCbranchVccnz => branch(Some((vcc, true))),
        SCbranchExecz => branch(Some((exec, false))),
        SCbranchExecnz => branch(Some((exec, true))),
        SGetpcB64 | SSetpcB64 | SSwappcB64 => Some(Control::Jump {
            link: instruction.definitions().first().copied(),
            target: instruction.operand(0),
        }),
        SBarrier | SBarrierWait => Some(Control::Barrier),
        SEndpgm | SEndpgmOrderedPsDone => Some(Control::End),
        SNop
        | VNop
        | DsNop
        | SWakeup
        | SSetprio
        | SClause
        | SDelayAlu
        | SSetInstPrefetchDistance
        | SWaitcnt
        | SWaitcntVscnt
        | SWaitcntVmcnt
        | SWaitcntExpcnt
        | SWaitcntLgkmcnt
        | SWaitcntDepctr
        | SWaitIdle
        | SWaitEvent
        | STtracedata
        | STtracedataImm
        | SIcacheInv
        | SDcacheInv
        | SGl1Inv
        | BufferWbinvl1
        | BufferWbinvl1Vol
        | BufferGl0Inv
        | BufferGl1Inv
        | SBarrierSignal => Some(Control::Nothing),
        opcode
            if ["s_wait_", "s_prefetch", "global_inv", "global_wb"]
                .iter()
                .any(|stem| opcode.name().starts_with(stem)) =>
        {
            Some(Control::Nothing)
        }
        _ => None,
    }
}

pub fn is_taken(
    condition: Option<(Register, bool)>,
    registers: &Registers,
) -> Result<bool, FaultKind> {
    let Some((register, if_nonzero)) = condition else {
        return Ok(true);
    };
    match registers.scalar(register) {
        (value, poison) if value & !poison != 0 => Ok(if_nonzero),
        (_, 0) => Ok(!if_nonzero),
        _ => Err(FaultKind::Poison("a branch")),
    }
}
