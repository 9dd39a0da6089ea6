//! The static checker: what must hold on every path through a shader's final bytes.

mod declared;
pub mod dump;
mod exports;
mod flow;
mod hazards;
mod waits;

use std::fmt;

use raddle_isa::WaveSize;

use crate::Generation;
use crate::code::Code;
use flow::Flow;

/// What a shader's header says about it.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub generation: Generation,
    /// XNACK: the chip can run scalar loads again after a page fault.
    pub replays_loads: bool,
    pub wave: WaveSize,
    /// Shared ones included.
    pub vgprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Rule {
    #[error("a path leaves the code, or reaches a word that is no instruction")]
    Flow,
    #[error("the code is not followed by five s_code_end")]
    Padding,
    #[error("a register is beyond the declared count")]
    RegisterCount,
    #[error("LDS or scratch is used, but none is declared")]
    Allocation,
    #[error("a clause holds instructions of different kinds, or is entered by a branch")]
    Clause,
    #[error("DPP applies to the wrong source of a reversed integer operation")]
    ReversedDpp,

    #[error("a register is used before the vmcnt wait for its load")]
    VectorLoadWait,
    #[error("a register is used before the lgkmcnt wait for its scalar load")]
    ScalarLoadWait,
    #[error("a register is used before the lgkmcnt wait for its LDS load")]
    LdsWait,
    #[error("a register is used before the expcnt wait for its parameter load")]
    ParameterWait,
    #[error("a register or EXEC is written before the expcnt wait for the export that reads it")]
    ExportWait,
    /// Legal if no lane takes the path or, before GFX11, if the two use different lanes. Only
    /// running the code can tell.
    #[error("a register is used, perhaps in other lanes, before the wait for its load")]
    WaitInOtherLanes,
    #[error("a barrier is reached before the lgkmcnt wait for an LDS store")]
    BarrierWait,
    #[error("the last position export does not wait for the attribute stores")]
    AttributeWait,
    #[error("a geometry wave says that it is done before the wait for its ring stores")]
    RingWait,

    #[error("a memory instruction reads an SGPR within five wait states of its vector write")]
    MemoryAfterVectorWrite,
    #[error("a lane is selected by an SGPR within four wait states of its vector write")]
    LaneAfterVectorWrite,
    #[error("v_div_fmas comes within four wait states of a vector write of VCC")]
    DivisionAfterVcc,
    #[error("DPP reads a register within two wait states of its write")]
    DppAfterWrite,
    #[error("DPP comes within five wait states of a vector write of EXEC")]
    DppAfterExec,
    #[error("the data of a store of over 64 bits is overwritten directly after it")]
    WriteAfterWideStore,
    #[error("M0 is used directly after its write")]
    UseAfterM0,
    #[error("a hardware register is used within two wait states of its write")]
    AccessAfterSetreg,
    #[error("a branch tests VCC, which was not written after the wait for a scalar load")]
    BranchOnStaleVcc,
    #[error("a scalar load overwrites the address of an adjacent one, which may run again")]
    OverwriteInReplayedLoads,

    #[error("a permlane follows a v_cmpx with no vector instruction between")]
    PermlaneAfterCmpx,
    #[error("a transcendental's result is read too soon")]
    TranscendentalUse,
    #[error("two sources were written just before and just after a write of EXEC")]
    PartialForwarding,
    #[error("a lane mask is read, overwritten and read again with no wait")]
    MaskWrite,
    #[error("a parameter load overwrites a register that the vector ALU may still use")]
    ParameterAfterAlu,
    #[error("a parameter load overwrites a register that a memory instruction may still use")]
    ParameterAfterMemory,
    #[error("a matrix multiply reads the result of the one just before it")]
    MatrixUse,
    #[error("registers are deallocated with no s_nop before")]
    Deallocation,
    #[error("a long non-sequential image address directly follows a scalar write of EXEC")]
    AddressAfterExec,

    #[error("the scalar unit overwrites a register that a memory instruction may still read")]
    ScalarWriteAfterMemory,
    #[error("the vector ALU overwrites a register that a scalar load may still read")]
    VectorWriteAfterScalarLoad,
    #[error("the vector ALU writes EXEC while another unit may still read it")]
    ExecWriteAfterRead,
    #[error("a branch lies between LDS and vector memory, with no vscnt wait")]
    BranchBetweenMemories,
    #[error("a branch has the offset 0x3f")]
    BranchOffset,
    #[error(
        "exports are allocated with no barrier before, so perhaps before all waves have started"
    )]
    EarlyAllocation,
    #[error("an SGPR that the vector ALU has read is rewritten and read with no wait")]
    ScalarRewrite,

    #[error("the last export of its kind is not marked done")]
    ExportNotDone,
    #[error("an export follows the one marked done")]
    ExportAfterDone,
    #[error("the first position export is not position 0")]
    ExportOrder,
    #[error("this generation has no such export, or needs its valid mask set")]
    ExportTarget,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    /// In bytes from the start of the code.
    pub offset: usize,
    pub instruction: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{:#x} `{}`: {}",
            self.offset, self.instruction, self.rule
        )
    }
}

/// The instructions, by index, that break a rule.
type Findings = std::collections::BTreeSet<(usize, Rule)>;

/// Every violation in a shader, in the order of its code.
pub fn check(bytes: &[u8], declared: &Declared) -> Vec<Violation> {
    let code = Code::decode(bytes, declared.generation, declared.wave);
    let mut findings = Findings::new();
    let flow = Flow::new(&code, &mut findings);
    declared::check(&flow, bytes, declared, &mut findings);
    waits::check(&flow, &mut findings);
    hazards::check(&flow, declared, &mut findings);
    exports::check(&flow, &mut findings);
    let violation = |(index, rule)| Violation {
        rule,
        offset: code.offset_of(index),
        instruction: code.text(index),
    };
    findings.into_iter().map(violation).collect()
}
