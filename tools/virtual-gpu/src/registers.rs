//! The register file, and the fields of it that the virtual GPU obeys. Names are AMD's. Where
//! generations before GFX12 differ, a name ends in the last one that has it, or in `GFX11`.

#[derive(Clone, Copy)]
struct Place {
    address: u32,
    low: u32,
    high: u32,
}

/// Bits of a register: where they are up to GFX11, and where on GFX12.
#[derive(Clone, Copy)]
pub struct Field([Place; 2]);

impl Field {
    /// The same field of the register that is `count` dwords on.
    #[inline]
    pub fn after(self, count: u32) -> Field {
        self.element(count, [1, 1])
    }

    /// The same field of the register that is `count` dwords back.
    pub fn before(mut self, count: u32) -> Field {
        self.0
            .iter_mut()
            .for_each(|place| place.address -= 4 * count);
        self
    }

    /// The same field in an array of registers, whose stride GFX12 may have changed.
    #[inline]
    pub fn element(mut self, index: u32, strides: [u32; 2]) -> Field {
        for (place, stride) in self.0.iter_mut().zip(strides) {
            place.address += 4 * index * stride;
        }
        self
    }

    /// The field of this width that is `count` fields higher in the register.
    #[inline]
    pub fn nth(self, count: u32) -> Field {
        Field(self.0.map(|Place { address, low, high }| {
            let shift = count * (high - low + 1);
            Place {
                address,
                low: low + shift,
                high: high + shift,
            }
        }))
    }
}

/// Bits `low` to `high` of a word, both included.
pub const fn bits(word: u32, low: u32, high: u32) -> u32 {
    word << (31 - high) >> (31 - high + low)
}

pub const fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

pub const fn join(low: u32, high: u32) -> u64 {
    (high as u64) << 32 | low as u64
}

/// Where each kind of register starts, in bytes.
pub const CONFIG_BASE: u32 = 0x8000;
pub const SH_BASE: u32 = 0xb000;
pub const CONTEXT_BASE: u32 = 0x28000;
pub const UCONFIG_BASE: u32 = 0x30000;
const END: u32 = 0x40000;

#[derive(Clone)]
pub struct Registers {
    words: Vec<u32>,
    gfx12: bool,
}

impl Registers {
    pub fn new(gfx12: bool) -> Registers {
        Registers {
            words: vec![0; END as usize / 4],
            gfx12,
        }
    }

    pub fn is_gfx12(&self) -> bool {
        self.gfx12
    }

    /// The address of the register that holds a field.
    pub fn locate(&self, field: Field) -> u32 {
        field.0[usize::from(self.gfx12)].address
    }

    pub fn set(&mut self, address: u32, value: u32) {
        if let Some(register) = self.words.get_mut(address as usize / 4) {
            *register = value;
        }
    }

    /// Writes the whole register that holds a field.
    pub fn put(&mut self, field: Field, value: u32) {
        self.set(self.locate(field), value);
    }

    pub fn clear_context(&mut self) {
        self.words[CONTEXT_BASE as usize / 4..UCONFIG_BASE as usize / 4].fill(0);
    }

    pub fn word(&self, address: u32) -> u32 {
        self.words.get(address as usize / 4).copied().unwrap_or(0)
    }

    pub fn get(&self, field: Field) -> u32 {
        let Place { address, low, high } = field.0[usize::from(self.gfx12)];
        bits(self.word(address), low, high)
    }

    pub fn flag(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    pub fn float(&self, field: Field) -> f32 {
        f32::from_bits(self.get(field))
    }

    /// An address that is held in units of 256 bytes.
    pub fn address(&self, low: Field, high: Field) -> u64 {
        join(self.get(low), self.get(high) & 0xff) << 8
    }
}

/// A whole register is a constant. One with fields is a module of constants. What follows a `|`
/// is for GFX12: a register's other address, or a field's other register and bits.
macro_rules! registers {
    () => {};
    ($name:ident = $address:literal $(| $moved:literal)?; $($rest:tt)*) => {
        pub const $name: Field = Field([
            place($address, &[0, 31]),
            place(last(&[$address, $($moved)?]), &[0, 31]),
        ]);
        registers!($($rest)*);
    };
    ($name:ident = $address:literal $(| $moved:literal)? {
        $($field:ident: $($bits:literal)to+ $(| $other:literal: $($other_bits:literal)to+)?),*
    } $($rest:tt)*) => {
        pub mod $name {
            use super::*;
            const MOVED: u32 = last(&[$address, $($moved)?]);
            $(pub const $field: Field = Field([
                place($address, &[$($bits),+]),
                last(&[place(MOVED, &[$($bits),+]), $(place($other, &[$($other_bits),+]))?]),
            ]);)*
        }
        registers!($($rest)*);
    };
}

const fn last<T: Copy>(items: &[T]) -> T {
    items[items.len() - 1]
}

const fn place(address: u32, bits: &[u32]) -> Place {
    Place {
        address,
        low: bits[0],
        high: last(bits),
    }
}

// Shader programs.
registers! {
    COMPUTE_START_X = 0xb810;
    compute_num_thread_x = 0xb81c { FULL: 0 to 12, PARTIAL: 16 to 31 }
    COMPUTE_PGM_LO = 0xb830;
    compute_pgm_rsrc2 = 0xb84c {
        TGID_X_EN: 7, TG_SIZE_EN: 10, TIDIG_COMP_CNT: 11 to 12, LDS_SIZE: 15 to 23
    }
    compute_pgm_rsrc3 = 0xb8a0 { SHARED_VGPR_CNT: 0 to 3 }
    compute_tmpring_size = 0xb860 { WAVESIZE: 12 to 26 }
    COMPUTE_USER_DATA_0 = 0xb900;
    SPI_SHADER_PGM_LO_PS = 0xb020;
    spi_shader_pgm_rsrc1_ps = 0xb028 { LOAD_PROVOKING_VTX: 27 }
    spi_shader_pgm_rsrc2_ps = 0xb02c { EXTRA_LDS_SIZE: 8 to 15, LOAD_COLLISION_WAVEID: 25 }
    SPI_SHADER_USER_DATA_PS_0 = 0xb030;
    SPI_SHADER_PGM_LO_VS = 0xb120;
    spi_shader_pgm_rsrc1_vs = 0xb128 { VGPR_COMP_CNT: 24 to 25 }
    // Bit 23 is reserved: the stage has no LDS.
    spi_shader_pgm_rsrc2_vs = 0xb12c { OC_LDS_EN: 7, SO_BASE0_EN: 8, SO_EN: 12, NO_LDS: 23 }
    SPI_SHADER_USER_DATA_VS_0 = 0xb130;
    SPI_SHADER_USER_DATA_ADDR_LO_GS = 0xb208;
    SPI_SHADER_PGM_LO_GS = 0xb220 | 0xb210;
    spi_shader_pgm_rsrc1_gs = 0xb228 { GS_VGPR_COMP_CNT: 29 to 30 }
    spi_shader_pgm_rsrc2_gs = 0xb22c { ES_VGPR_COMP_CNT: 16 to 17, LDS_SIZE: 19 to 26 }
    SPI_SHADER_USER_DATA_GS_0 = 0xb230;
    spi_shader_gs_meshlet_dim = 0xb2b0 { NUM_THREAD_X: 0 to 7, THREADGROUP_SIZE: 24 to 31 }
    SPI_SHADER_PGM_LO_ES = 0xb320 | 0xb224;
    SPI_SHADER_PGM_HI_ES = 0xb324 | 0xb218;
    SPI_SHADER_USER_DATA_ADDR_LO_HS = 0xb408;
    SPI_SHADER_PGM_LO_HS = 0xb420 | 0xb410;
    spi_shader_pgm_rsrc1_hs = 0xb428 { LS_VGPR_COMP_CNT: 28 to 29 }
    spi_shader_pgm_rsrc2_hs = 0xb42c { OC_LDS_EN_GFX8: 7, LDS_SIZE_GFX9: 16 to 24, LDS_SIZE: 18 to 26 }
    SPI_SHADER_USER_DATA_HS_0 = 0xb430;
    SPI_SHADER_PGM_LO_LS = 0xb520 | 0xb424;
    SPI_SHADER_PGM_HI_LS = 0xb524 | 0xb418;
    spi_tmpring_size = 0x286e8 { WAVESIZE: 12 to 26 }
    TA_BC_BASE_ADDR = 0x28080;
    TA_CS_BC_BASE_ADDR = 0x30e00;
}

// The programs of GFX9's merged stages, and of the stages that are separate before it.
registers! {
    SPI_SHADER_PGM_LO_ES_GFX9 = 0xb210;
    SPI_SHADER_PGM_LO_LS_GFX9 = 0xb410;
    spi_shader_pgm_rsrc1_es = 0xb328 { VGPR_COMP_CNT: 24 to 25 }
    spi_shader_pgm_rsrc2_es = 0xb32c { OC_LDS_EN: 7, LDS_SIZE: 20 to 28 }
    SPI_SHADER_USER_DATA_ES_0 = 0xb330;
    spi_shader_pgm_rsrc1_ls = 0xb528 { VGPR_COMP_CNT: 24 to 25 }
    spi_shader_pgm_rsrc2_ls = 0xb52c { LDS_SIZE: 7 to 15 }
    SPI_SHADER_USER_DATA_LS_0 = 0xb530;
}

// Primitive assembly, tessellation and geometry.
registers! {
    vgt_primitive_type = 0x30908 { PRIM_TYPE: 0 to 5 }
    vgt_index_type = 0x3090c { INDEX_TYPE: 0 to 1 }
    VGT_NUM_INSTANCES = 0x30934;
    VGT_MULTI_PRIM_IB_RESET_INDX = 0x2840c;
    vgt_multi_prim_ib_reset_en_gfx8 = 0x28a94 { RESET_EN: 0 }
    ge_multi_prim_ib_reset_en = 0x3092c { RESET_EN: 0 }
    vgt_shader_stages_en = 0x28b54 | 0x28a98 {
        HS_EN: 2, GS_EN: 5, PRIMGEN_EN: 13, GS_FAST_LAUNCH: 19 to 20,
        HS_W32_EN: 21, GS_W32_EN: 22, VS_W32_EN: 23, NGG_WAVE_ID_EN: 24,
        PRIMGEN_PASSTHRU_EN: 25, PRIMGEN_PASSTHRU_NO_MSG: 26
    }
    ge_gs_ordered_id_base = 0x309b0 { BASE: 0 to 11 }
    vgt_gs_onchip_cntl = 0x28a44 { ES_VERTS_PER_SUBGRP: 0 to 10, GS_PRIMS_PER_SUBGRP: 11 to 21 }
    ge_cntl = 0x3096c { PRIMS_PER_SUBGRP: 0 to 8, VERTS_PER_SUBGRP: 9 to 17 }
    ge_max_output_per_subgroup = 0x287fc { MAX_VERTS_PER_SUBGROUP: 0 to 9 }
    ge_ngg_subgrp_cntl = 0x28b4c { PRIM_AMP_FACTOR: 0 to 8 }
    vgt_gs_instance_cnt = 0x28b90 | 0x28b3c { ENABLE: 0, CNT: 2 to 8, EN_MAX_VERT_OUT_PER_GS_INSTANCE: 31 }
    vgt_esgs_ring_itemsize = 0x28aac { ITEMSIZE: 0 to 14 }
    vgt_primitiveid_en = 0x28a84 | 0x30988 { NGG_DISABLE_PROVOK_REUSE: 2 }
    vgt_gs_out_prim_type_gfx10 = 0x28a6c { OUTPRIM_TYPE: 0 to 5 }
    vgt_gs_out_prim_type_gfx11 = 0x30998 { OUTPRIM_TYPE: 0 to 5 }
    vgt_ls_hs_config = 0x28b58 {
        NUM_PATCHES: 0 to 7, HS_NUM_INPUT_CP: 8 to 13 | 0x30908: 6 to 11, HS_NUM_OUTPUT_CP: 14 to 19
    }
    vgt_tf_param = 0x28b6c | 0x28aa4 { TYPE: 0 to 1, PARTITIONING: 2 to 4, TOPOLOGY: 5 to 7 }
    VGT_TF_MEMORY_BASE = 0x30940;
    VGT_TF_MEMORY_BASE_HI = 0x30984 | 0x3099c;
    SPI_ATTRIBUTE_RING_BASE = 0x31118;
    spi_vs_out_config = 0x286c4 {
        VS_EXPORT_COUNT: 1 to 5 | 0xb0c4: 0 to 4, NO_PC_EXPORT: 7 | 0xb0c4: 10,
        PRIM_EXPORT_COUNT: 8 to 12 | 0xb0c4: 5 to 9
    }
    spi_shader_idx_format = 0x28708 | 0x28648 { IDX0_EXPORT_FORMAT: 0 to 3 }
    spi_shader_pos_format = 0x2870c | 0x2864c { POS0_EXPORT_FORMAT: 0 to 3 }
}

// The legacy geometry stage, and transform feedback.
registers! {
    VGT_GS_MAX_VERT_OUT = 0x28b38;
    VGT_GS_VERT_ITEMSIZE = 0x28b5c;
    vgt_strmout_config = 0x28b94 { STREAMOUT_0_EN: 0, RAST_STREAM: 4 to 6 }
    vgt_strmout_buffer_config = 0x28b98 { STREAM_0_BUFFER_EN: 0 to 3 }
    VGT_STRMOUT_BUFFER_SIZE_0 = 0x28ad0;
    VGT_STRMOUT_VTX_STRIDE_0 = 0x28ad4;
    VGT_STRMOUT_DRAW_OPAQUE_OFFSET = 0x28b28;
    VGT_STRMOUT_DRAW_OPAQUE_BUFFER_FILLED_SIZE = 0x28b2c;
    VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE = 0x28b30;
    GDS_STRMOUT_DWORDS_WRITTEN_0 = 0x31088;
}

// Clipping, setup and scan conversion.
registers! {
    pa_cl_vs_out_cntl = 0x2881c | 0x28818 {
        CLIP_DIST_ENA: 0 to 7, CULL_DIST_ENA: 8 to 15, USE_VTX_POINT_SIZE: 16,
        USE_VTX_RENDER_TARGET_INDX: 18, USE_VTX_VIEWPORT_INDX: 19, VS_OUT_MISC_VEC_ENA: 21,
        VS_OUT_CCDIST0_VEC_ENA: 22, USE_VTX_VRS_RATE: 28
    }
    pa_cl_clip_cntl = 0x28810 {
        DX_CLIP_SPACE_DEF: 19, DX_RASTERIZATION_KILL: 22, ZCLIP_NEAR_DISABLE: 26,
        ZCLIP_FAR_DISABLE: 27
    }
    PA_CL_VPORT_XSCALE = 0x2843c;
    PA_CL_GB_VERT_CLIP_ADJ = 0x28be8 | 0x2842c;
    PA_CL_GB_HORZ_CLIP_ADJ = 0x28bf0 | 0x28434;
    pa_su_sc_mode_cntl = 0x28814 | 0x2881c {
        CULL_FRONT: 0, FACE: 2, POLY_MODE: 3 to 4, POLYMODE_FRONT_PTYPE: 5 to 7,
        POLY_OFFSET_FRONT_ENABLE: 11, PROVOKING_VTX_LAST: 19
    }
    pa_su_point_size = 0x28a00 { HEIGHT: 0 to 15 }
    pa_su_point_minmax = 0x28a04 { MIN_SIZE: 0 to 15, MAX_SIZE: 16 to 31 }
    pa_su_line_cntl = 0x28a08 { WIDTH: 0 to 15 }
    pa_su_poly_offset_db_fmt_cntl = 0x28b78 { NEG_NUM_DB_BITS: 0 to 7, DB_IS_FLOAT_FMT: 8 }
    PA_SU_POLY_OFFSET_CLAMP = 0x28b7c;
    PA_SU_POLY_OFFSET_FRONT_SCALE = 0x28b80;
    PA_SU_POLY_OFFSET_FRONT_OFFSET = 0x28b84;
    pa_sc_window_scissor_br = 0x28208 { X: 0 to 14, Y: 16 to 30 }
    pa_sc_vport_scissor_0_tl = 0x28250 { X: 0 to 14, Y: 16 to 30 }
    pa_sc_vport_scissor_0_br = 0x28254 { X: 0 to 14, Y: 16 to 30 }
    PA_SC_VPORT_ZMIN_0 = 0x282d0 | 0x28454;
    pa_sc_mode_cntl_0 = 0x28a48 { MSAA_ENABLE: 0, LINE_STIPPLE_ENABLE: 2 }
    pa_sc_line_cntl = 0x28bdc { PERPENDICULAR_ENDCAP_ENA: 11 }
    pa_sc_aa_config = 0x28be0 {
        MSAA_NUM_SAMPLES: 0 to 2, COVERAGE_TO_SHADER_SELECT: 26 to 27 | 0x2865c: 16 to 17
    }
    pa_sc_conservative_rasterization_cntl = 0x28c4c | 0x28c54 {
        OVER_RAST_ENABLE: 0, UNDER_RAST_ENABLE: 5
    }
    pa_sc_aa_sample_locs_pixel_x0y0_0 = 0x28bf8 { S0_X: 0 to 3 }
    pa_sc_centroid_priority_0 = 0x28bd4 | 0x28bf0 { DISTANCE_0: 0 to 3 }
    pa_sc_aa_mask_x0y0_x1y0 = 0x28c38 { AA_MASK_X0Y0: 0 to 15 }
}

// Variable-rate shading.
registers! {
    ge_vrs_rate = 0x3098c { RATE_X: 0 to 1, RATE_Y: 4 to 5 }
    pa_cl_vrs_cntl = 0x28848 {
        VERTEX_RATE_COMBINER_MODE: 0 to 2, PRIMITIVE_RATE_COMBINER_MODE: 3 to 5,
        HTILE_RATE_COMBINER_MODE: 6 to 8, SAMPLE_ITER_COMBINER_MODE: 9 to 11
    }
    db_vrs_override_cntl = 0x28064 { MODE: 0 to 2, RATE: 4 to 7 }
    pa_sc_vrs_override_cntl = 0x283d0 { MODE: 0 to 2, RATE: 4 to 7 }
}

// Fragment inputs and exports.
registers! {
    spi_ps_input_cntl_0 = 0x28644 | 0x28664 {
        OFFSET: 0 to 4, USE_DEFAULT: 5, DEFAULT_VAL: 8 to 9, FLAT_SHADE: 10, PRIM_ATTR: 12,
        PT_SPRITE_TEX: 17, FP16_INTERP_MODE: 19
    }
    SPI_PS_INPUT_ENA = 0x286cc | 0x2865c;
    SPI_PS_INPUT_ADDR = 0x286d0 | 0x28660;
    spi_interp_control_0 = 0x286d4 | 0x28644 { PNT_SPRITE_TOP_1: 14 }
    spi_ps_in_control = 0x286d8 | 0x28640 {
        NUM_INTERP: 0 to 5 | 0xb0c4: 11 to 16, NUM_PRIM_INTERP: 9 to 13 | 0xb0c4: 17 to 21,
        PS_W32_EN: 15
    }
    spi_baryc_cntl = 0x286e0 | 0x28658 { POS_FLOAT_LOCATION: 16 to 17, FRONT_FACE_ALL_BITS: 24 }
    spi_shader_z_format = 0x28710 | 0x28650 { Z_EXPORT_FORMAT: 0 to 3 }
    spi_shader_col_format = 0x28714 | 0x28654 { COL0_EXPORT_FORMAT: 0 to 3 }
}

// The depth block.
registers! {
    db_count_control = 0x28004 | 0x28060 { ZPASS_ENABLE: 8 to 11 }
    db_depth_view = 0x28008 | 0x28008 {
        SLICE_START: 0 to 12 | 0x28004: 0 to 13, SLICE_MAX: 13 to 23 | 0x28004: 16 to 29,
        Z_READ_ONLY: 24, STENCIL_READ_ONLY: 25, MIPID: 26 to 29
    }
    db_render_override = 0x2800c { DISABLE_VIEWPORT_CLAMP: 16 | 0x28064: 0 }
    db_depth_size_xy = 0x2801c | 0x28014 { X_MAX: 0 to 13, Y_MAX: 16 to 29 }
    DB_DEPTH_BOUNDS_MIN = 0x28020 | 0x28050;
    db_z_info = 0x28040 | 0x28018 {
        FORMAT: 0 to 1, NUM_SAMPLES: 2 to 3, SW_MODE: 4 to 8, MAXMIP: 16 to 19 | 0x28018: 15 to 19
    }
    db_stencil_info = 0x28044 | 0x2801c { FORMAT: 0 }
    DB_Z_READ_BASE = 0x28048 | 0x28020;
    DB_Z_READ_BASE_GFX9 = 0x28040;
    db_depth_size = 0x28058 { PITCH_TILE_MAX: 0 to 10 }
    db_depth_slice = 0x2805c { SLICE_TILE_MAX: 0 to 21 }
    DB_Z_READ_BASE_HI = 0x28068 | 0x28024;
    db_stencil_control = 0x2842c | 0x28074 { STENCILFAIL: 0 to 3 }
    db_stencilrefmask = 0x28430 {
        TESTVAL: 0 to 7 | 0x28088: 0 to 7, MASK: 8 to 15 | 0x28090: 0 to 7,
        WRITEMASK: 16 to 23 | 0x28094: 0 to 7, OPVAL: 24 to 31 | 0x2808c: 0 to 7
    }
    db_depth_control = 0x28800 | 0x28070 {
        STENCIL_ENABLE: 0, Z_ENABLE: 1, Z_WRITE_ENABLE: 2, DEPTH_BOUNDS_ENABLE: 3, ZFUNC: 4 to 6,
        BACKFACE_ENABLE: 7, STENCILFUNC: 8 to 10, STENCILFUNC_BF: 20 to 22
    }
    db_eqaa = 0x28804 { PS_ITER_SAMPLES: 4 to 6 | 0x28be0: 30 to 31 }
    db_shader_control = 0x2880c | 0x2806c {
        Z_EXPORT_ENABLE: 0, STENCIL_TEST_VAL_EXPORT_ENABLE: 1, KILL_ENABLE: 6,
        MASK_EXPORT_ENABLE: 8, EXEC_ON_HIER_FAIL: 9, EXEC_ON_NOOP: 10, ALPHA_TO_MASK_DISABLE: 11,
        DEPTH_BEFORE_SHADER: 12, PRE_SHADER_DEPTH_COVERAGE_ENABLE: 23
    }
    db_alpha_to_mask = 0x28b70 | 0x2807c { ALPHA_TO_MASK_ENABLE: 0 }
}

// The colour block.
registers! {
    cb_target_mask = 0x28238 | 0x28850 { TARGET0_ENABLE: 0 to 3 }
    cb_shader_mask = 0x2823c | 0x28854 { OUTPUT0_ENABLE: 0 to 3 }
    CB_BLEND_RED = 0x28414;
    cb_blend0_control = 0x28780 {
        COLOR: 0 to 12, ALPHA: 16 to 28, SEPARATE_ALPHA_BLEND: 29, ENABLE: 30, DISABLE_ROP3: 31
    }
    cb_color_control = 0x28808 | 0x28858 { MODE: 4 to 6, ROP3: 16 to 23 }
    CB_COLOR0_BASE = 0x28c60;
    cb_color0_pitch = 0x28c64 { TILE_MAX: 0 to 10 }
    cb_color0_slice = 0x28c68 { TILE_MAX: 0 to 21 }
    CB_COLOR0_BASE_EXT_GFX9 = 0x28c64;
    cb_color0_attrib2_gfx9 = 0x28c68 { MIP0_HEIGHT: 0 to 13, MIP0_WIDTH: 14 to 27, MAX_MIP: 28 to 31 }
    cb_color0_view = 0x28c6c {
        SLICE_MAX_GFX9: 13 to 23, MIP_LEVEL_GFX9: 24 to 27,
        SLICE_START: 0 to 12 | 0x28c64: 0 to 13, SLICE_MAX: 13 to 25 | 0x28c64: 14 to 27,
        MIP_LEVEL: 26 to 29 | 0x28c68: 0 to 4
    }
    cb_color0_info = 0x28c70 | 0x28ec0 {
        FORMAT_GFX11: 0 to 4, FORMAT_GFX10: 2 to 6, NUMBER_TYPE: 8 to 10, COMP_SWAP: 11 to 12
    }
    cb_color0_attrib = 0x28c74 | 0x28c6c {
        NUM_FRAGMENTS_GFX11: 0 to 1, NUM_FRAGMENTS_GFX10: 15 to 16, TILE_MODE_INDEX_GFX8: 0 to 4,
        COLOR_SW_MODE_GFX9: 18 to 22, RESOURCE_TYPE_GFX9: 28 to 29
    }
    CB_COLOR0_BASE_EXT = 0x28e40;
    cb_color0_attrib2 = 0x28ec0 {
        MIP0_HEIGHT: 0 to 13 | 0x28c78: 0 to 15, MIP0_WIDTH: 14 to 27 | 0x28c78: 16 to 31,
        MAX_MIP: 28 to 31 | 0x28c7c: 19 to 23
    }
    cb_color0_attrib3 = 0x28ee0 | 0x28c7c {
        COLOR_SW_MODE: 14 to 18 | 0x28c7c: 15 to 17, RESOURCE_TYPE: 24 to 25
    }
}
