//! What llvm-mc cannot judge: the chips' figures, the wait immediates and the meter.

use raddle_isa::Opcode::*;
use raddle_isa::{
    Chip, Depctr, Generation, Instruction, Isa, Operand, Register, Usage, Waitcnt, WaveSize,
};

#[test]
fn chips_go_by_either_name_in_any_case() {
    for &chip in Chip::ALL {
        assert_eq!(Chip::from_name(&chip.name().to_uppercase()), Some(chip));
        assert_eq!(
            Chip::from_name(chip.gfx_name()).map(Chip::generation),
            Some(chip.generation())
        );
    }
    assert_eq!(Chip::from_name("GFX1033"), Some(Chip::VANGOGH));
    assert!(
        "gfx600"
            .parse::<Chip>()
            .unwrap_err()
            .to_string()
            .contains("gfx600")
    );
}

#[test]
fn occupancy_follows_registers_and_lds() {
    let usage = |vgprs, lds_bytes, workgroup_size| Usage {
        wave: WaveSize::Wave64,
        vgprs,
        sgprs: 30,
        lds_bytes,
        workgroup_size,
        wgp_mode: true,
    };
    for (chip, vgprs, waves) in [
        (Chip::NAVI31, 48, 16),
        (Chip::NAVI31, 49, 12),
        (Chip::NAVI21, 32, 16),
        (Chip::NAVI21, 256, 2),
        (Chip::VEGA10, 28, 9),
    ] {
        assert_eq!(
            chip.waves_per_simd(&usage(vgprs, 0, 64)),
            waves,
            "{chip} {vgprs}"
        );
        assert!(chip.vgpr_budget(waves, WaveSize::Wave64) >= vgprs);
    }
    assert_eq!(Chip::NAVI31.waves_per_simd(&usage(24, 32 * 1024, 256)), 4);
    assert_eq!(Chip::NAVI31.min_waves_per_simd(&usage(24, 0, 1024)), 4);
}

#[test]
fn wait_immediates_have_the_manuals_layout() {
    let wait = Waitcnt {
        vm: 0x21,
        exp: 7,
        lgkm: 2,
    };
    for (generation, packed) in [(Generation::Gfx10_3, 0x8271), (Generation::Gfx11, 0x8427)] {
        assert_eq!(wait.pack(generation), packed);
        assert_eq!(Waitcnt::unpack(packed, generation), wait);
    }
    assert_eq!(
        Depctr {
            va_vdst: 0,
            ..Depctr::NONE
        }
        .pack(),
        0x0f9f
    );
}

fn cycles(code: &[Instruction]) -> u64 {
    let isa = Isa::new(Chip::NAVI21, WaveSize::Wave32);
    let mut words = Vec::new();
    code.iter()
        .for_each(|instruction| isa.encode(instruction, &mut words).unwrap());
    let statistics = isa.statistics(&words);
    assert_eq!(statistics.instructions as usize, code.len());
    statistics.cycles
}

#[test]
fn the_meter_weighs_a_loop_however_it_is_laid_out() {
    let work = Instruction::new(VMovB32, &[Register::vgpr(0, 1)], &[Operand::ZERO]);
    let branch = |opcode, distance: i16| Instruction::sopp(opcode, distance as u16);
    let end = Instruction::sopp(SEndpgm, 0);
    let nested = [
        branch(SCbranchScc0, 4),
        branch(SCbranchScc0, 2),
        work,
        branch(SBranch, -3),
        branch(SBranch, -5),
        end,
    ];
    // The outer loop's last block comes first, so the two loops overlap in the layout.
    let rotated = [
        branch(SBranch, 0),
        branch(SCbranchScc0, 3),
        branch(SCbranchScc0, -2),
        work,
        branch(SBranch, -3),
        end,
    ];
    let slow = Instruction::new(VCvtF64I32, &[Register::vgpr(0, 2)], &[Operand::ZERO]);
    let once = cycles(&[slow, end]) - cycles(&[work, end]);
    for code in [nested, rotated] {
        let slower = code.map(|instruction| {
            if instruction == work {
                slow
            } else {
                instruction
            }
        });
        assert_eq!(cycles(&slower) - cycles(&code), 64 * once);
    }
}

#[test]
fn the_meter_rewards_loads_that_overlap() {
    let operands = [Register::sgpr(0, 4).into(), Operand::Off, Operand::ZERO];
    let load = |to| Instruction::new(BufferLoadB32, &[Register::vgpr(to, 1)], &operands);
    let none = Waitcnt::none(Generation::Gfx10_3);
    let wait = Instruction::sopp(
        SWaitcnt,
        Waitcnt { vm: 0, ..none }.pack(Generation::Gfx10_3),
    );
    assert!(
        3 * cycles(&[load(0), load(1), wait, wait]) < 2 * cycles(&[load(0), wait, load(1), wait])
    );
}
