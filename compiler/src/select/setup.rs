//! State that a shader needs before its first instruction.

use raddle_isa::{Chip, Generation, Instruction, Modifiers, Opcode, Operand, Register};

use crate::abi::Stage;
use crate::ir::FloatControls;

const ROUND_TOWARD_ZERO: u8 = 3;
const KEEP_DENORMALS: u8 = 3;
pub(super) const TRUNCATE_HALVES: u8 = ROUND_TOWARD_ZERO << 2;

/// Halves and doubles share their mode.
pub(super) fn narrow_rounds_toward_zero(controls: &FloatControls) -> bool {
    controls.half.round_toward_zero || controls.double.round_toward_zero
}

/// RSRC1's `FLOAT_MODE`. Unless the shader says otherwise, 32-bit denormals are flushed and the
/// others kept, as RADV has it.
pub(super) fn float_mode(controls: &FloatControls) -> u8 {
    let flushes_others = controls.half.flush_denormals || controls.double.flush_denormals;
    let field = |on: bool, value: u8, shift: u8| if on { value << shift } else { 0 };
    field(controls.single.round_toward_zero, ROUND_TOWARD_ZERO, 0)
        | field(narrow_rounds_toward_zero(controls), TRUNCATE_HALVES, 0)
        | field(controls.single.keep_denormals, KEEP_DENORMALS, 4)
        | field(!flushes_others, KEEP_DENORMALS, 6)
}

/// The code that points `FLAT_SCRATCH` at the wave's scratch memory, which the hardware does
/// itself from GFX11. It goes before all else, and overwrites only VCC and SCC.
///
/// `s[0:1]` is the start of the scratch descriptor in a compute shader, and else its address.
pub fn scratch_prologue(chip: Chip, stage: Stage, wave_offset_sgpr: u8) -> Vec<Instruction> {
    /// Added to the descriptor's second word: takes away its swizzle bit and sign-extends.
    const HIGH_WORD_FIX: u32 = 0xffff_0000 - (1 << 31);
    /// `s_setreg` immediates for all 32 bits of `FLAT_SCR_LO` and `FLAT_SCR_HI`.
    const FLAT_SCRATCH: [u16; 2] = [31 << 11 | 20, 31 << 11 | 21];

    let mut code = Vec::new();
    if chip.generation() >= Generation::Gfx11 {
        return code;
    }
    let (low, high) = (Register::VCC_LO, Register::VCC_HI);
    let mut base = Register::sgpr(0, 2);
    if !matches!(stage, Stage::Compute | Stage::Task) {
        code.push(Instruction::new(
            Opcode::SLoadB64,
            &[low.resized(2)],
            &[base.into(), Operand::Off],
        ));
        base = low.resized(2);
    }
    let offset = Register::sgpr(wave_offset_sgpr.into(), 1);
    code.extend([
        Instruction::new(
            Opcode::SAddU32,
            &[low],
            &[base.part(0, 1).into(), offset.into()],
        ),
        Instruction::new(
            Opcode::SAddcU32,
            &[high],
            &[base.part(1, 1).into(), Operand::Literal(HIGH_WORD_FIX)],
        ),
    ]);
    code.extend(
        [low, high]
            .into_iter()
            .zip(FLAT_SCRATCH)
            .map(|(half, field)| {
                Instruction::new(Opcode::SSetregB32, &[], &[half.into()])
                    .with(Modifiers::Immediate(field))
            }),
    );
    code
}
