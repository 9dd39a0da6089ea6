//! The interpreter on hand-written code: the faults that make it strict, and the corners of the
//! instruction set that drivers rarely reach. The suites check the rest with ACO's code.

use raddle_emulator::{Emulator, Fault, FaultKind, FlatMemory, Generation, Shader};
use raddle_isa::{Isa, WaveSize};
use raddle_tests::rig;

/// Assembles with LLVM, and pads as drivers do.
pub fn assemble(text: &str, generation: Generation, wave: WaveSize) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let [source, object, binary] = ["s", "o", "bin"].map(|name| directory.path().join(name));
    std::fs::write(
        &source,
        format!("{text}\n.rept 5\n.long 0xbf9f0000\n.endr\n"),
    )
    .unwrap();
    let target = Isa::new(generation.chip(), wave).llvm_arguments();
    rig::succeed(
        rig::tool("llvm-mc-22")
            .args(target)
            .arg("-filetype=obj")
            .arg(&source)
            .arg("-o")
            .arg(&object),
    );
    rig::succeed(
        rig::tool("llvm-objcopy-22")
            .args(["-O", "binary", "-j", ".text"])
            .args([&object, &binary]),
    );
    std::fs::read(binary).unwrap()
}

const CODE: u64 = 0x1_0000;
const DATA: usize = 0x1000;

/// Runs a workgroup of two wave64s. `s[0:1]` points at zeroed memory, `s2` is the wave's index, `v0`
/// the thread's and `v1` its offset in that memory. Returns what each thread leaves in `v2`.
fn run(generation: Generation, body: &str) -> Result<Vec<u32>, Fault> {
    let store = match generation {
        Generation::Gfx7 | Generation::Gfx8 => {
            "v_or_b32 v6, s0, v1\nv_mov_b32 v7, 0\nflat_store_dword v[6:7], v2"
        }
        _ => "global_store_dword v1, v2, s[0:1]",
    };
    let text = format!("{body}\n{store}\ns_endpgm");
    let mut bytes = assemble(&text, generation, WaveSize::Wave64);
    bytes.resize(DATA + 512, 0);
    let mut memory = FlatMemory { base: CODE, bytes };
    let shader = Shader {
        address: CODE,
        wave_size: 64,
        vgprs: 8,
        sgprs: (generation < Generation::Gfx10).then_some(16),
        float_mode: 0xc0,
        lds_bytes: 512,
        scratch_bytes: 16,
        ..Shader::default()
    };
    let mut emulator = Emulator::new(generation);
    emulator.instruction_limit = 10_000;
    let mut waves = [0, 1].map(|index| {
        let mut wave = emulator.wave(&shader);
        wave.set_sgpr(0, CODE as u32 + DATA as u32);
        wave.set_sgpr(1, 0);
        wave.set_sgpr(2, index);
        wave.set_vgpr(0, |lane| 64 * index + lane as u32);
        wave.set_vgpr(1, |lane| 4 * (64 * index + lane as u32));
        wave
    });
    emulator.run(&mut waves, &mut memory)?;
    Ok(memory.bytes[DATA..]
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect())
}

#[track_caller]
fn expect(generation: Generation, body: &str, expected: impl Fn(u32) -> u32) {
    let expected: Vec<_> = (0..128).map(expected).collect();
    assert_eq!(run(generation, body), Ok(expected), "{body}");
}

#[track_caller]
fn fault(body: &str) -> Fault {
    run(Generation::Gfx11, body).expect_err(body)
}

#[test]
fn a_load_is_not_there_before_its_wait() {
    let load = "global_load_b32 v3, v1, s[0:1]";
    let stopped = fault(&format!("{load}\nv_mov_b32 v2, v3"));
    assert_eq!(
        stopped.kind,
        FaultKind::MissingWait {
            register: "v3".into()
        }
    );
    assert_eq!((stopped.shader, stopped.address), (CODE, CODE + 8));
    assert!(stopped.instruction.starts_with("v_mov_b32"));
    expect(
        Generation::Gfx11,
        &format!("{load}\ns_waitcnt vmcnt(0)\nv_mov_b32 v2, v3"),
        |_| 0,
    );
}

#[test]
fn other_lanes_of_a_load_are_free_only_before_gfx11() {
    let body = "s_mov_b64 exec, 1
        global_load_dword v2, v1, s[0:1]
        s_not_b64 exec, exec
        v_mov_b32 v2, 7
        s_mov_b64 exec, -1
        s_waitcnt vmcnt(0)";
    expect(Generation::Gfx10_3, body, |thread| {
        if thread % 64 == 0 { 0 } else { 7 }
    });
    assert!(matches!(fault(body).kind, FaultKind::MissingWait { .. }));
}

#[test]
fn poison_is_kept_for_each_lane() {
    let stopped = fault("v_cmp_ne_u32 vcc, 5, v0\nv_cndmask_b32 v2, v7, v0, vcc");
    assert_eq!(
        (stopped.kind, stopped.wave, stopped.lane),
        (FaultKind::Poison("a store"), 0, Some(5))
    );
}

#[test]
fn poison_passes_through_lds_and_scratch() {
    for through in [
        "ds_store_b32 v1, v7\nds_load_b32 v2, v1",
        "scratch_store_b32 off, v7, off offset:4\nscratch_load_b32 v2, off, off offset:4",
    ] {
        assert_eq!(
            fault(&format!("{through}\ns_waitcnt 0")).kind,
            FaultKind::Poison("a store")
        );
    }
}

#[test]
fn poison_stops_at_branches_masks_and_addresses() {
    assert_eq!(
        fault("s_cmp_eq_u32 s9, 0\ns_cbranch_scc1 0").kind,
        FaultKind::Poison("a branch")
    );
    assert_eq!(
        fault("v_cmpx_eq_u32 0, v7").kind,
        FaultKind::Poison("the exec mask")
    );
    assert_eq!(
        fault("global_load_b32 v2, v7, s[0:1]").kind,
        FaultKind::Poison("an address")
    );
    let masked_out = "s_and_not1_b64 vcc, s[8:9], exec\nv_cndmask_b32 v2, v0, v7, vcc";
    expect(Generation::Gfx11, masked_out, |thread| thread);
}

#[test]
fn limits_are_faults() {
    assert!(matches!(
        fault("global_load_b32 v2, v1, s[0:1] offset:2048").kind,
        FaultKind::Unmapped { .. }
    ));
    assert_eq!(
        fault("v_mov_b32 v8, 0").kind,
        FaultKind::RegisterBeyondCount {
            register: 8,
            declared: 8
        }
    );
    assert!(matches!(
        fault("ds_store_b32 v1, v0 offset:512").kind,
        FaultKind::BeyondAllocation { .. }
    ));
    assert_eq!(fault("s_branch -1").kind, FaultKind::Endless(10_000));
    assert!(matches!(
        fault(".long 0xffffffff").kind,
        FaultKind::Invalid(_)
    ));
    assert!(matches!(fault("s_trap 1").kind, FaultKind::Unsupported(_)));
}

#[test]
fn waves_meet_at_a_barrier() {
    let exchange = |barrier| {
        format!(
            "ds_store_b32 v1, v0\ns_waitcnt 0\n{barrier}\nv_xor_b32 v3, 256, v1\nds_load_b32 v2, v3\ns_waitcnt 0"
        )
    };
    expect(Generation::Gfx11, &exchange("s_barrier"), |thread| {
        thread ^ 64
    });
    assert_eq!(fault(&exchange("")).kind, FaultKind::Poison("a store"));
}

#[test]
fn lanes_are_permuted() {
    use Generation::Gfx11;
    let shift = "v_mov_b32 v2, v0\nv_mov_b32_dpp v2, v2 row_shr:2 row_mask:0xf bank_mask:0xf";
    expect(Gfx11, shift, |thread| {
        if thread % 16 < 2 { thread } else { thread - 2 }
    });
    expect(
        Gfx11,
        "v_mov_b32_dpp v2, v0 dpp8:[7,6,5,4,3,2,1,0]",
        |thread| thread ^ 7,
    );
    expect(Gfx11, "v_permlanex16_b32 v2, v0, 0, 0", |thread| {
        thread & !15 ^ 16
    });
    expect(Gfx11, "v_permlane64_b32 v2, v0", |thread| thread ^ 32);
    expect(
        Gfx11,
        "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,4)\ns_waitcnt 0",
        |thread| thread ^ 4,
    );
    expect(
        Gfx11,
        "v_mov_b32 v3, 4\nds_bpermute_b32 v2, v3, v0\ns_waitcnt 0",
        |thread| thread & !31 | 1,
    );
}

#[test]
fn parts_of_registers_are_selected() {
    let sdwa = "v_mov_b32 v2, -1
        v_add_nc_u32_sdwa v2, v0, sext(v2) dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0 src1_sel:WORD_1";
    expect(Generation::Gfx10_3, sdwa, |thread| {
        0xffff_00ff | thread.wrapping_sub(1) << 8
    });
    let packed =
        "v_mov_b32 v2, 0x10002\nv_pk_sub_u16 v2, v2, v2 op_sel:[1,0] op_sel_hi:[0,1] clamp";
    expect(Generation::Gfx11, packed, |_| 0x1_0000);
}

#[test]
fn float_modes_are_obeyed() {
    use Generation::Gfx11;
    let denormal = "v_mul_f32 v2, 1.0, v0";
    expect(Gfx11, denormal, |_| 0);
    expect(Gfx11, &format!("s_denorm_mode 15\n{denormal}"), |thread| {
        thread
    });
    let below_one = "v_sub_f32_e64 v2, 1.0, 0x800000";
    expect(Gfx11, below_one, |_| 1f32.to_bits());
    expect(Gfx11, &format!("s_round_mode 3\n{below_one}"), |_| {
        1f32.to_bits() - 1
    });
}

/// No driver's compiler emits these forms, so the manual is their only source.
#[test]
fn four_samples_load_in_halves_and_with_residency() {
    // The memory becomes a row of 32 pixels with four singles each: their own numbers.
    let load = |address: &str, load: &str, result: &str| {
        format!(
            "v_cvt_f32_u32 v2, v0\nglobal_store_b32 v1, v2, s[0:1]\ns_barrier
            s_lshr_b32 s4, s0, 8\ns_mov_b32 s5, 0xc1600000\ns_mov_b32 s6, 7\ns_mov_b32 s7, 0xe0020fac
            s_mov_b64 s[8:9], 0\ns_mov_b64 s[10:11], 0
            v_and_b32 v2, 31, v0\nv_mov_b32 v3, 0\nv_mov_b32 v7, 0\n{address}
            image_msaa_load {load}\ns_waitcnt vmcnt(0)\n{result}\ns_barrier"
        )
    };
    let image = "s[4:11] dmask:1 dim:SQ_RSRC_IMG_2D_MSAA unorm";
    let forms = [
        load(
            "v_mov_b32 v4, 0",
            &format!("v[3:7], v[2:4], {image} glc slc dlc tfe"),
            "v_cvt_u32_f32 v2, v6\nv_or_b32 v2, v2, v7",
        ),
        load(
            "",
            &format!("v[4:7], v[2:3], {image} a16"),
            "v_cvt_u32_f32 v2, v7",
        ),
        load(
            "",
            &format!("v[5:7], v[2:3], {image} a16 tfe d16"),
            "v_lshrrev_b32 v2, 16, v6\nv_or_b32 v2, v2, v7\nv_cvt_u16_f16_e64 v2, v2\nv_and_b32 v2, 0xffff, v2",
        ),
    ];
    for body in forms {
        expect(Generation::Gfx11, &body, |thread| thread % 32 * 4 + 3);
    }
}

#[test]
fn gcn_moves_values_across_the_whole_wave() {
    let moved = |control| format!("v_mov_b32 v2, -1\nv_mov_b32 v2, v0 {control}");
    let from = |thread: u32, lane: Option<u32>| lane.map_or(u32::MAX, |lane| thread & 64 | lane);
    for generation in [Generation::Gfx8, Generation::Gfx9] {
        expect(generation, &moved("wave_shr:1"), |thread| {
            from(thread, (thread % 64).checked_sub(1))
        });
        expect(generation, &moved("wave_rol:1"), |thread| {
            from(thread, Some((thread + 1) % 64))
        });
        expect(generation, &moved("row_bcast:15"), |thread| {
            from(thread, (thread & 48).checked_sub(1))
        });
        expect(generation, &moved("row_bcast:31"), |thread| {
            from(thread, (thread & 32).checked_sub(1))
        });
    }
}

#[test]
fn the_other_half_of_a_register_survives_by_generation() {
    let after = |operation| format!("v_mov_b32 v2, -1\nv_mov_b32 v3, 0\n{operation}");
    let (short, long) = (
        after("v_add_f16 v2, v3, v3"),
        after("v_fma_f16 v2, v3, v3, v3"),
    );
    expect(Generation::Gfx8, &short, |_| 0);
    expect(Generation::Gfx8, &long, |_| 0);
    expect(Generation::Gfx9, &short, |_| 0);
    expect(Generation::Gfx9, &long, |_| 0xffff_0000);
    expect(Generation::Gfx10, &short, |_| 0xffff_0000);
}

#[test]
fn gcn_needs_its_limits_and_addresses() {
    let kind = |generation, body| run(generation, body).expect_err(body).kind;
    assert_eq!(
        kind(Generation::Gfx8, "ds_write_b32 v1, v0"),
        FaultKind::Poison("the LDS limit")
    );
    assert!(matches!(
        kind(Generation::Gfx7, "s_mov_b32 m0, 64\nds_write_b32 v1, v0"),
        FaultKind::BeyondAllocation { declared: 64, .. }
    ));
    assert_eq!(
        kind(Generation::Gfx9, "s_mov_b64 vcc, 0\ns_mov_b32 s14, 0"),
        FaultKind::TooFewSgprs {
            needed: 17,
            declared: 16
        }
    );
    assert_eq!(
        kind(
            Generation::Gfx9,
            "s_mov_b64 flat_scratch, 0\nscratch_store_dword v1, v0, off"
        ),
        FaultKind::Poison("the scratch address")
    );
}

#[test]
fn a_scalar_offset_escapes_the_range_check_on_gfx7() {
    let load = "
        s_mov_b64 s[4:5], s[0:1]
        s_sub_u32 s4, s4, 0x1004
        s_mov_b32 s6, 4
        s_mov_b32 s7, 0x27fac
        s_mov_b32 s3, 4
        buffer_load_dword v2, off, s[4:7], s3
        s_waitcnt vmcnt(0)
        v_min_u32 v2, 1, v2";
    expect(Generation::Gfx7, load, |_| 1);
    expect(Generation::Gfx8, load, |_| 0);
}
