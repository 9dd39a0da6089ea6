//! The static checker: each rule accepts correct code, and catches the loss of its fix.

use raddle_emulator::Generation::{self, *};
use raddle_emulator::check::{Declared, Rule, check};
use raddle_isa::WaveSize;

use crate::emulator::assemble;

fn declared(generation: Generation) -> Declared {
    Declared {
        generation,
        replays_loads: true,
        wave: WaveSize::Wave64,
        vgprs: 32,
        lds_bytes: 64,
        scratch_bytes: 0,
    }
}

fn broken_rules(generation: Generation, text: &str) -> Vec<Rule> {
    let bytes = assemble(&format!("{text}\ns_endpgm"), generation, WaveSize::Wave64);
    check(&bytes, &declared(generation))
        .into_iter()
        .map(|violation| violation.rule)
        .collect()
}

/// The code is right with what is between « and », and breaks just `rule` without it.
#[track_caller]
fn needs(generation: Generation, rule: Rule, text: &str) {
    let (before, rest) = text.split_once('«').unwrap();
    let (fix, after) = rest.split_once('»').unwrap();
    assert_eq!(
        broken_rules(generation, &format!("{before}{fix}{after}")),
        [],
        "with the fix"
    );
    assert_eq!(
        broken_rules(generation, &format!("{before}{after}")),
        [rule],
        "without it"
    );
}

macro_rules! rules {
    ($($name:ident: $($generation:ident)|+, $rule:ident, $text:literal;)*) => {$(
        #[test]
        fn $name() {
            $(needs($generation, Rule::$rule, $text);)+
        }
    )*};
}

rules! {
    vector_loads_finish_in_order: Gfx10_3 | Gfx11, VectorLoadWait, "
        global_load_dword v1, v0, s[0:1]
        global_load_dword v2, v0, s[0:1]
        global_load_dword v3, v0, s[0:1]
        s_waitcnt vmcnt(2)
        v_mov_b32 v4, v1
        «s_waitcnt vmcnt(1)»
        v_mov_b32 v4, v2";
    the_path_with_fewest_loads_decides: Gfx10_3 | Gfx11, VectorLoadWait, "
        global_load_dword v1, v0, s[0:1]
        s_cbranch_scc0 merge
        global_load_dword v2, v0, s[0:1]
        merge: s_waitcnt vmcnt(1)
        «s_waitcnt vmcnt(0)»
        v_mov_b32 v4, v1";
    a_load_is_pending_over_a_back_edge: Gfx10_3 | Gfx11, VectorLoadWait, "
        top: v_mov_b32 v4, v1
        global_load_dword v1, v0, s[0:1]
        «s_waitcnt vmcnt(0)»
        s_cbranch_scc0 top";
    samples_and_loads_write_in_any_order: Gfx10_3 | Gfx11, VectorLoadWait, "
        image_sample v2, v0, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D
        «s_waitcnt vmcnt(0)»
        global_load_dword v2, v0, s[0:1]";
    a_load_may_be_in_other_lanes: Gfx10_3, WaitInOtherLanes, "
        global_load_dword v1, v0, s[0:1]
        s_not_b64 exec, exec
        «s_waitcnt vmcnt(0)»
        v_mov_b32 v1, 0";
    scalar_loads_finish_in_any_order: Gfx7 | Gfx8 | Gfx9 | Gfx10_3 | Gfx11, ScalarLoadWait, "
        s_load_dword s2, s[0:1], 0
        s_load_dword s3, s[0:1], 4
        s_waitcnt lgkmcnt(1)
        «s_waitcnt lgkmcnt(0)»
        s_mov_b32 s4, s2";
    scalar_loads_do_not_push_lds_loads_out: Gfx10_3 | Gfx11, LdsWait, "
        ds_read_b32 v1, v0
        «ds_read_b32 v2, v0»
        s_load_dword s3, s[0:1], 4
        s_waitcnt lgkmcnt(1)
        v_mov_b32 v4, v1";
    parameters_are_waited_for: Gfx11, ParameterWait, "
        lds_param_load v1, attr0.x
        «lds_param_load v2, attr0.y»
        v_interp_p10_f32 v3, v1, v0, v1 wait_exp:1";
    exports_read_registers_late: Gfx7 | Gfx8 | Gfx9 | Gfx10_3 | Gfx11, ExportWait, "
        exp pos0 v0, v1, v2, v3 done
        «s_waitcnt expcnt(0)»
        v_mov_b32 v2, 0";
    exports_read_exec_late: Gfx10_3 | Gfx11, ExportWait, "
        exp prim v0, off, off, off done
        «s_waitcnt expcnt(0)»
        s_mov_b64 exec, -1";
    barriers_follow_lds_stores: Gfx7 | Gfx8 | Gfx9 | Gfx10_3 | Gfx11, BarrierWait, "
        ds_write_b32 v0, v1
        «s_waitcnt lgkmcnt(0)»
        s_barrier";
    attributes_are_stored_before_positions_end: Gfx11, AttributeWait, "
        buffer_store_b128 v[0:3], v4, s[0:3], s4 idxen
        «s_waitcnt_vscnt null, 0»
        exp pos0 v0, v1, v2, v3 done";

    permlane_after_cmpx: Gfx11, PermlaneAfterCmpx, "
        v_cmpx_eq_u32 0, v0
        s_nop 0
        «v_nop»
        v_permlane64_b32 v1, v0";
    a_transcendental_needs_six_instructions: Gfx11, TranscendentalUse, "
        v_rcp_f32 v1, v0
        .rept 5
        v_mov_b32 v2, 0
        .endr
        «v_mov_b32 v2, 0»
        v_mov_b32 v2, v1";
    a_transcendental_over_a_diamond: Gfx11, TranscendentalUse, "
        v_rcp_f32 v1, v0
        «s_waitcnt_depctr 0xfff»
        s_cbranch_scc0 merge
        v_rcp_f32 v2, v0
        v_rcp_f32 v2, v0
        merge: v_mov_b32 v3, v1";
    a_transcendental_over_a_back_edge: Gfx11, TranscendentalUse, "
        top: v_sqrt_f32 v1, v1
        «s_waitcnt_depctr 0xfff»
        s_cbranch_scc0 top";
    partial_forwarding: Gfx11, PartialForwarding, "
        v_mov_b32 v0, 0
        v_mov_b32 v9, 0
        s_mov_b64 exec, -1
        v_mov_b32 v9, 0
        «v_mov_b32 v9, 0»
        v_mov_b32 v1, 0
        .rept 4
        v_mov_b32 v9, 0
        .endr
        v_add_f32 v2, v0, v1";
    a_mask_written_by_the_scalar_alu: Gfx11, MaskWrite, "
        v_cndmask_b32 v0, v1, v2, s[2:3]
        s_mov_b64 s[2:3], 0
        «s_waitcnt_depctr 0xfffe»
        s_mov_b32 s4, s3";
    a_mask_written_by_the_vector_alu: Gfx11, MaskWrite, "
        v_cndmask_b32 v0, v1, v2, vcc
        v_cmp_eq_u32 vcc, 0, v1
        «s_waitcnt_depctr 0xfffd»
        v_cndmask_b32 v0, v1, v2, vcc";
    a_parameter_load_after_the_alu: Gfx11, ParameterAfterAlu, "
        v_mov_b32 v2, v1
        «v_mov_b32 v3, 0»
        lds_param_load v1, attr0.x wait_vdst:1";
    a_parameter_load_after_memory: Gfx11, ParameterAfterMemory, "
        global_load_b32 v2, v1, s[0:1]
        «s_waitcnt_depctr 0xffe3»
        lds_param_load v1, attr0.x";
    matrix_after_matrix: Gfx11, MatrixUse, "
        v_wmma_f32_16x16x16_f16 v[16:19], v[0:7], v[8:15], v[16:19]
        «v_nop»
        v_wmma_f32_16x16x16_f16 v[24:27], v[16:23], v[8:15], v[24:27]";
    deallocation: Gfx11, Deallocation, "
        v_mov_b32 v0, 0
        «s_nop 0»
        s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)";
    a_long_address_after_exec: Gfx10_3, AddressAfterExec, "
        s_mov_b64 exec, -1
        «s_nop 0»
        image_sample_d v0, [v1, v3, v5, v7, v9, v11], s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D";

    stores_count_with_loads: Gfx7 | Gfx8 | Gfx9, VectorLoadWait, "
        buffer_load_dword v1, off, s[0:3], 0
        «buffer_store_dword v2, off, s[0:3], 0»
        s_waitcnt vmcnt(1)
        v_mov_b32 v4, v1";
    stores_have_their_own_counter: Gfx10 | Gfx10_3, VectorLoadWait, "
        buffer_load_dword v1, off, s[0:3], 0
        buffer_store_dword v2, off, s[0:3], 0
        s_waitcnt vmcnt(1)
        «s_waitcnt vmcnt(0)»
        v_mov_b32 v4, v1";
    the_ring_is_stored_before_done: Gfx7 | Gfx8 | Gfx9, RingWait, "
        buffer_store_dword v2, off, s[0:3], s4 glc slc
        «s_waitcnt vmcnt(0)»
        s_sendmsg sendmsg(MSG_GS_DONE, GS_OP_NOP)";
    memory_after_a_vector_write: Gfx7 | Gfx8 | Gfx9, MemoryAfterVectorWrite, "
        v_readfirstlane_b32 s2, v0
        s_nop 3
        «s_mov_b32 s9, 0»
        buffer_load_dword v1, off, s[0:3], 0";
    the_shortest_path_has_the_wait_states: Gfx7 | Gfx8 | Gfx9, MemoryAfterVectorWrite, "
        v_readfirstlane_b32 s4, v0
        «s_nop 3»
        s_cbranch_scc0 merge
        s_nop 7
        merge: buffer_load_dword v1, off, s[0:3], s4";
    an_overwritten_result_is_harmless: Gfx7 | Gfx8 | Gfx9, MemoryAfterVectorWrite, "
        v_readfirstlane_b32 s4, v0
        «s_mov_b32 s4, 0»
        buffer_load_dword v1, off, s[0:3], s4";
    a_lane_after_a_vector_write: Gfx7 | Gfx8 | Gfx9, LaneAfterVectorWrite, "
        v_readfirstlane_b32 s2, v0
        s_nop 2
        «s_nop 0»
        v_readlane_b32 s3, v1, s2";
    a_division_after_vcc: Gfx7 | Gfx8 | Gfx9, DivisionAfterVcc, "
        v_cmp_eq_u32 vcc, 0, v0
        s_nop 2
        «s_nop 0»
        v_div_fmas_f32 v0, v1, v2, v3";
    dpp_after_a_write: Gfx8 | Gfx9, DppAfterWrite, "
        v_mov_b32 v1, 0
        s_nop 0
        «s_nop 0»
        v_mov_b32 v2, v1 row_shr:1";
    dpp_after_exec: Gfx8 | Gfx9, DppAfterExec, "
        v_cmpx_eq_u32 vcc, 0, v0
        s_nop 3
        «s_nop 0»
        v_mov_b32 v2, v1 row_shr:1";
    a_write_after_a_wide_store: Gfx7 | Gfx8 | Gfx9, WriteAfterWideStore, "
        buffer_store_dwordx4 v[0:3], off, s[0:3], s4
        v_mov_b32 v3, 0
        buffer_store_dwordx4 v[0:3], off, s[0:3], 0
        «s_nop 0»
        v_mov_b32 v3, 0";
    a_message_after_m0: Gfx7 | Gfx8 | Gfx9, UseAfterM0, "
        s_mov_b32 m0, s0
        «s_nop 0»
        s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 0)";
    interpolation_after_m0: Gfx9, UseAfterM0, "
        s_mov_b32 m0, s0
        «s_nop 0»
        v_interp_p1_f32 v1, v0, attr0.x";
    a_read_after_setreg: Gfx7 | Gfx8 | Gfx9, AccessAfterSetreg, "
        s_setreg_b32 hwreg(HW_REG_MODE), s0
        s_nop 0
        «s_nop 0»
        s_getreg_b32 s1, hwreg(HW_REG_MODE)";
    a_scalar_load_spoils_vccz: Gfx7, BranchOnStaleVcc, "
        s_load_dword s2, s[0:1], 0
        v_cmp_eq_u32 vcc, 0, v0
        s_waitcnt lgkmcnt(0)
        «s_mov_b64 vcc, vcc»
        s_cbranch_vccz 0";
    scalar_loads_may_run_again: Gfx8 | Gfx9, OverwriteInReplayedLoads, "
        s_load_dword s4, s[0:1], 0
        «s_nop 0»
        s_load_dword s0, s[2:3], 0";

    a_scalar_write_after_memory: Gfx10, ScalarWriteAfterMemory, "
        global_load_dword v1, v0, s[0:1]
        «s_waitcnt_depctr 0xffe3»
        s_mov_b32 s1, 0";
    a_vector_write_after_a_scalar_load: Gfx10, VectorWriteAfterScalarLoad, "
        s_load_dword s2, s[0:1], 0
        «s_mov_b32 null, 0»
        v_readfirstlane_b32 s0, v0";
    an_exec_write_after_a_read: Gfx10, ExecWriteAfterRead, "
        s_mov_b64 s[0:1], exec
        «s_waitcnt_depctr 0xfffe»
        v_cmpx_eq_u32 0, v0";
    a_branch_between_memories: Gfx10, BranchBetweenMemories, "
        ds_write_b32 v0, v1
        s_cbranch_scc0 0
        «s_waitcnt_vscnt null, 0»
        global_load_dword v2, v0, s[0:1]";
    a_rewritten_scalar: Gfx12, ScalarRewrite, "
        v_mov_b32 v0, s2
        s_mov_b32 s3, 0
        «s_wait_alu 0xfffe»
        v_mov_b32 v0, s3";
    two_loads_of_one_register: Gfx12, VectorLoadWait, "
        global_load_b32 v2, v0, s[0:1]
        «s_wait_loadcnt 0»
        global_load_b32 v2, v1, s[0:1]";
    a_read_in_other_lanes: Gfx12, VectorLoadWait, "
        global_load_b32 v2, v0, s[0:1]
        s_not_b64 exec, exec
        «s_wait_loadcnt 0»
        v_mov_b32 v3, v2";
    an_earlier_parameter_load_has_waited: Gfx12, ParameterAfterMemory, "
        global_store_b32 v0, v2, s[0:1]
        «ds_param_load v3, attr0.x wait_va_vdst:15 wait_vm_vsrc:0»
        ds_param_load v2, attr0.y wait_va_vdst:15 wait_vm_vsrc:1";
    samples_have_their_own_counter: Gfx12, VectorLoadWait, "
        image_sample v2, v0, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D
        s_wait_loadcnt 0
        «s_wait_samplecnt 0»
        v_mov_b32 v4, v2";

    the_last_export_is_done: Gfx10_3 | Gfx11, ExportNotDone, "
        exp pos0 v0, v1, v2, v3
        exp pos1 v0, off, off, off «done»";
    nothing_follows_done: Gfx11, ExportAfterDone, "
        exp mrt0 v0, v1, v2, v3 done
        «s_endpgm»
        exp mrt1 v0, v1, v2, v3 done";
    position_0_comes_first: Gfx10_3 | Gfx11, ExportOrder, "
        «exp pos0 v0, v1, v2, v3»
        exp pos1 v0, off, off, off done";
    the_last_pixel_export_has_the_valid_mask: Gfx7 | Gfx8 | Gfx9 | Gfx10_3, ExportTarget, "
        exp mrt0 v0, v1, v2, v3 done «vm»";

    paths_stay_in_the_code: Gfx10_3 | Gfx11, Flow, "
        s_cbranch_scc0 1
        «s_nop 0»";
    clauses_are_of_one_kind: Gfx10_3 | Gfx11, Clause, "
        s_clause 1
        s_load_dword s2, s[0:1], 0
        «s_load_dword s3, s[0:1], 0»
        global_load_dword v1, v0, s[0:1]";
}

#[test]
fn what_is_used_is_declared() {
    assert_eq!(broken_rules(Gfx11, "v_mov_b32 v31, 0"), []);
    assert_eq!(
        broken_rules(Gfx11, "v_mov_b32 v32, 0"),
        [Rule::RegisterCount]
    );
    assert_eq!(
        broken_rules(Gfx11, "scratch_store_b32 off, v0, s0"),
        [Rule::Allocation]
    );
}

#[test]
fn reversed_integer_operations_take_no_dpp() {
    let reversed = "v_subrev_nc_u32_dpp v0, v1, v2 quad_perm:[0,0,0,0]";
    assert_eq!(broken_rules(Gfx11, reversed), [Rule::ReversedDpp]);
}

#[test]
fn code_is_padded() {
    let bytes = assemble("s_endpgm", Gfx11, WaveSize::Wave64);
    let violations = check(&bytes[..bytes.len() - 4], &declared(Gfx11));
    assert!(matches!(&violations[..], [only] if only.rule == Rule::Padding));
}

#[test]
fn gfx10_cannot_branch_over_63_words() {
    // Given a label, LLVM would mend the branch itself.
    let branch = |words| format!("s_cbranch_scc0 {words}\n.rept 64\ns_nop 0\n.endr");
    assert_eq!(broken_rules(Gfx10, &branch(64)), []);
    assert_eq!(broken_rules(Gfx10, &branch(63)), [Rule::BranchOffset]);

    let allocate = |first| format!("{first}\ns_sendmsg sendmsg(MSG_GS_ALLOC_REQ)");
    assert_eq!(broken_rules(Gfx10, &allocate("s_barrier")), []);
    assert_eq!(
        broken_rules(Gfx10, &allocate("s_nop 0")),
        [Rule::EarlyAllocation]
    );
}
