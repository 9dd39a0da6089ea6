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

/// The code that points `FLAT_SCRATCH`, or before GFX9 `descriptor`, at the wave's scratch memory.
/// The hardware does so itself from GFX11. It goes before all else, and may overwrite VCC and SCC.
///
/// `s[0:1]` is the start of the scratch descriptor in a compute shader, and else its address.
pub fn scratch_prologue(
    chip: Chip,
    stage: Stage,
    wave_offset_sgpr: u8,
    descriptor: Option<Register>,
) -> Vec<Instruction> {
    /// Added to the descriptor's second word: takes away its swizzle bit and sign-extends.
    const HIGH_WORD_FIX: u32 = 0xffff_0000 - (1 << 31);
    /// `s_setreg` immediates for all 32 bits of `FLAT_SCR_LO` and `FLAT_SCR_HI`.
    const FLAT_SCRATCH: [u16; 2] = [31 << 11 | 20, 31 << 11 | 21];

    /// A descriptor's last word: the lane is the index, and 64 lanes' dwords lie side by side.
    const BY_LANE: u32 = 1 << 23 | 3 << 21 | 1 << 19 | 7 << 12;
    /// From GFX8 these bits extend the stride instead.
    const DWORD_FORMAT: u32 = 4 << 15;
    let mut code = Vec::new();
    if chip.generation() >= Generation::Gfx11 {
        return code;
    }
    let (low, high) = (Register::VCC_LO, Register::VCC_HI);
    let (sum, high_word_fix) = match descriptor {
        Some(descriptor) => (descriptor, 0),
        None if chip.generation().is_gcn() => (Register::FLAT_SCRATCH, HIGH_WORD_FIX),
        None => (low, HIGH_WORD_FIX),
    };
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
            &[sum.part(0, 1)],
            &[base.part(0, 1).into(), offset.into()],
        ),
        Instruction::new(
            Opcode::SAddcU32,
            &[sum.part(1, 1)],
            &[base.part(1, 1).into(), Operand::b32(high_word_fix)],
        ),
    ]);
    if let Some(descriptor) = descriptor {
        let is_gfx7 = chip.generation() == Generation::Gfx7;
        let words = [
            (2, u32::MAX),
            (3, BY_LANE | if is_gfx7 { DWORD_FORMAT } else { 0 }),
        ];
        code.extend(words.map(|(at, bits)| {
            Instruction::new(
                Opcode::SMovB32,
                &[descriptor.part(at, 1)],
                &[Operand::b32(bits)],
            )
        }));
    }
    if chip.generation().is_gcn() {
        return code;
    }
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
