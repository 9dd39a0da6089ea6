//! Where each Mesa series keeps the header fields that we read or write, in a 64-bit process.
//!
//! The fields are members of RADV's `radv_shader_binary`; a comment gives RADV's name where ours
//! differs. `docs/substitution.md` says how to add a series.

use raddle_compiler::abi::UserData;

use crate::model::Series;

/// A run of bits in the header.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: usize,
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    /// Some bits of a register that this field holds.
    pub const fn part(self, shift: u32, bits: u32) -> Self {
        Self {
            offset: self.offset,
            shift: self.shift + shift,
            bits,
        }
    }

    /// An element of the array that begins with this field.
    pub const fn element(self, index: usize) -> Self {
        Self {
            offset: self.offset + index * self.bits as usize / 8,
            ..self
        }
    }
}

const fn bytes(offset: usize, count: u32) -> Field {
    Field {
        offset,
        shift: 0,
        bits: 8 * count,
    }
}

const fn word(offset: usize) -> Field {
    bytes(offset, 4)
}

const fn byte(offset: usize) -> Field {
    bytes(offset, 1)
}

const fn bit(offset: usize, shift: u32) -> Field {
    byte(offset).part(shift, 1)
}

#[derive(Debug)]
pub struct Layout {
    /// Bytes before the statistics and the code. The header ends in six size words.
    pub length: usize,
    pub total_size: Field,
    pub stage: Field,
    pub wave_size: Field,
    pub workgroup_size: Field,
    pub config: Config,
    pub user_data: UserDataFields,
    /// `cs.block_size`, an array of three.
    pub block_size: Field,
    pub vertex: Vertex,
    pub merged: Merged,
    pub mesh: Mesh,
    pub rings: Rings,
    pub feedback: Feedback,
    pub outputs: Outputs,
    pub fragment: Fragment,
}

/// `ac_shader_config`.
#[derive(Debug)]
pub struct Config {
    pub sgprs: Field,
    pub vgprs: Field,
    pub shared_vgprs: Field,
    pub lds_size: Field,
    /// The bytes that one unit of `lds_size` stands for.
    pub lds_unit: u32,
    pub float_mode: Field,
    pub scratch_bytes_per_wave: Field,
    pub wgp_mode: Option<Field>,
    pub rsrc1: Field,
    pub rsrc2: Field,
}

#[derive(Debug)]
pub struct UserDataFields {
    /// An (index, count) byte pair for each descriptor set.
    pub sets: Field,
    /// Such a pair for each member of `radv_ud_index`.
    pub values: Field,
    pub value_count: usize,
    /// The members of `radv_ud_index` that we understand: those of every stage, then of each.
    pub common: &'static [(usize, UserData)],
    pub compute: &'static [(usize, UserData)],
    pub task: &'static [(usize, UserData)],
    pub vertex: &'static [(usize, UserData)],
    pub fragment: &'static [(usize, UserData)],
    pub inline_push_mask: Field,
    /// How much is uploaded. Without this field, all that the pipeline layout declares.
    pub push_constant_size: Option<Field>,
}

#[derive(Debug)]
pub struct Vertex {
    pub is_ngg: Field,
    pub passthrough: Field,
    pub culling: Field,
    /// `has_prim_query`.
    pub counts_primitives: Field,
    pub needs_draw_id: Field,
    pub needs_instance_id: Field,
    pub needs_base_instance: Field,
    pub has_prolog: Field,
    /// `use_per_attribute_vb_descs` and `vb_desc_usage_mask`.
    pub per_attribute: Field,
    pub descriptors: Field,
    /// `SPI_SHADER_PGM_RSRC4_GS`, `SPI_SHADER_LATE_ALLOC_VS` and `GE_PC_ALLOC`, where the blob
    /// stores them.
    pub late_allocation: Option<[Field; 3]>,
}

/// What tessellation and geometry shaders add.
#[derive(Debug)]
pub struct Merged {
    pub uses_primitive_id: Field,
    pub uses_invocation_id: Field,
    /// `vs.num_linked_outputs`: the slots of LDS for each input vertex.
    pub passed_slots: Field,
    pub patches: Field,
    /// A control shader's LDS, in [`Config::lds_unit`]s.
    pub patch_lds_size: Field,
    /// `hw_max_esverts`, `max_gsprims` and `max_out_verts` of `ngg_info`.
    pub input_vertices: Field,
    pub primitives: Field,
    pub output_vertices: Field,
}

#[derive(Debug)]
pub struct Mesh {
    /// `output_prim`.
    pub topology: Field,
    /// `needs_ms_scratch_ring`, and `ngg_wave_id_en` where it does not follow from that.
    pub overflows: Field,
    pub numbers_workgroups: Option<Field>,
    pub has_task: Field,
    pub has_query: Field,
    /// `prim_amp_factor`.
    pub primitives: Field,
    /// Those of [`Outputs`] again, per primitive.
    pub layer: Field,
    pub viewport_index: Field,
    pub shading_rate: Field,
}

/// Of a geometry shader without NGG.
#[derive(Debug)]
pub struct Rings {
    /// `es_verts_per_subgroup`.
    pub input_vertices: Field,
    /// `esgs_itemsize`, and the bytes that one unit of it stands for.
    pub input_size: Field,
    pub input_unit: u32,
    /// In [`Config::lds_unit`]s.
    pub lds_size: Field,
    /// A byte for each stream.
    pub stream_words: Field,
}

/// `radv_streamout_info`.
#[derive(Debug)]
pub struct Feedback {
    /// In words, for each buffer.
    pub strides: Field,
    /// Four bits for each stream.
    pub stream_buffers: Field,
}

/// `radv_vs_output_info`.
#[derive(Debug)]
pub struct Outputs {
    /// A byte for each of Mesa's varying slots.
    pub parameters: Field,
    pub parameter_count: Field,
    pub primitive_parameter_count: Field,
    pub clip_mask: Field,
    pub cull_mask: Field,
    pub point_size: Field,
    pub layer: Field,
    pub viewport_index: Field,
    pub shading_rate: Field,
}

#[derive(Debug)]
pub struct Fragment {
    /// `SPI_PS_INPUT_ENA` and `_ADDR` are each stored twice.
    pub inputs_enabled: [Field; 2],
    pub inputs_addressed: [Field; 2],
    pub input_count: Field,
    /// `input_mask`, by location.
    pub locations: Field,
    pub primitive_locations: Field,
    /// `float32_shaded_mask` and `explicit_strict_shaded_mask`, by attribute.
    pub interpolated: Field,
    pub per_vertex: Field,
    /// `input_clips_culls_mask`.
    pub distances: Field,
    pub point_coord: Field,
    pub primitive_id: Field,
    pub viewport_index: Field,
    pub sample_shading: Field,
    pub sample_positions: Field,
    pub smooth_lines: Field,
    pub fully_covered: Field,
    pub allow_flat_shading: Field,
    /// `uses_fbfetch_output`.
    pub reads_attachments: Field,
    pub writes_memory: Field,
    pub writes_depth: Field,
    pub writes_stencil: Field,
    pub writes_sample_mask: Field,
    /// `writes_mrt0_alpha`.
    pub alpha_in_depth_export: Field,
    pub discards: Field,
    pub early_tests: Field,
    pub post_depth_coverage: Field,
    pub colors_written: Field,
    pub color_formats: Field,
    pub has_epilog: Field,
    /// `exports_mrtz_via_epilog`.
    pub epilog_exports_depth: Field,
}

impl Layout {
    pub fn of(series: Series) -> &'static Self {
        match series {
            Series::Mesa25_0 => &MESA_25_0,
            Series::Mesa26_1 => &MESA_26_1,
        }
    }
}

static MESA_25_0: Layout = Layout {
    length: 1200,
    total_size: word(1168),
    stage: word(308),
    wave_size: byte(75),
    workgroup_size: word(300),
    config: Config {
        sgprs: word(4),
        vgprs: word(8),
        shared_vgprs: word(12),
        lds_size: word(24),
        lds_unit: 512,
        float_mode: word(36),
        scratch_bytes_per_wave: word(40),
        wgp_mode: None,
        rsrc1: word(44),
        rsrc2: word(48),
    },
    user_data: UserDataFields {
        sets: bytes(80, 2),
        values: bytes(144, 2),
        value_count: 26,
        common: &[
            (1, UserData::PushConstants),
            (2, UserData::InlinePushConstants),
            (3, UserData::SetTable),
            (4, UserData::ViewIndex),
        ],
        compute: &[(18, UserData::NumWorkgroups)],
        task: &[
            (15, UserData::TaskRingEntry),
            (18, UserData::NumWorkgroups),
            (23, UserData::TaskRings),
            (24, UserData::DrawIndex),
        ],
        vertex: &[
            (5, UserData::FeedbackBuffers),
            (6, UserData::FeedbackCounters),
            (8, UserData::CullingSettings),
            (9, UserData::CullingViewport),
            (10, UserData::NggLdsLayout),
            (11, UserData::NggState),
            (12, UserData::NggQueryBuffer),
            (15, UserData::TaskRingEntry),
            (18, UserData::VertexBuffers),
            (19, UserData::BaseVertex),
            (20, UserData::PrologInputs),
            (21, UserData::TessellationLayout),
        ],
        fragment: &[(17, UserData::EpilogAddress), (22, UserData::FragmentState)],
        inline_push_mask: bytes(56, 8),
        push_constant_size: None,
    },
    block_size: word(820),
    vertex: Vertex {
        is_ngg: byte(200),
        passthrough: byte(201),
        culling: byte(202),
        counts_primitives: byte(204),
        needs_draw_id: byte(400),
        needs_instance_id: byte(401),
        needs_base_instance: byte(425),
        has_prolog: byte(436),
        per_attribute: byte(426),
        descriptors: word(428),
        late_allocation: Some([word(1144), word(1008), word(1148)]),
    },
    merged: Merged {
        uses_primitive_id: byte(74),
        uses_invocation_id: byte(73),
        passed_slots: byte(424),
        patches: word(208),
        patch_lds_size: word(884),
        input_vertices: word(956),
        primitives: word(960),
        output_vertices: word(964),
    },
    mesh: Mesh {
        topology: byte(904),
        overflows: byte(905),
        numbers_workgroups: None,
        has_task: byte(906),
        has_query: byte(907),
        primitives: word(968),
        layer: byte(286),
        viewport_index: byte(288),
        shading_rate: byte(290),
    },
    rings: Rings {
        input_vertices: word(928),
        input_size: word(936),
        input_unit: 4,
        lds_size: word(940),
        stream_words: byte(512),
    },
    feedback: Feedback {
        strides: bytes(910, 2),
        stream_buffers: word(920),
    },
    outputs: Outputs {
        parameters: byte(216),
        parameter_count: byte(282),
        primitive_parameter_count: byte(283),
        clip_mask: byte(280),
        cull_mask: byte(281),
        point_size: byte(284),
        layer: byte(285),
        viewport_index: byte(287),
        shading_rate: byte(289),
    },
    fragment: Fragment {
        inputs_enabled: [word(28), word(784)],
        inputs_addressed: [word(32), word(788)],
        input_count: word(756),
        locations: word(728),
        primitive_locations: word(732),
        interpolated: word(736),
        per_vertex: word(744),
        distances: byte(724),
        point_coord: byte(721),
        primitive_id: byte(722),
        viewport_index: byte(723),
        sample_shading: byte(712),
        sample_positions: byte(713),
        smooth_lines: byte(714),
        fully_covered: byte(774),
        allow_flat_shading: byte(780),
        reads_attachments: byte(808),
        writes_memory: byte(715),
        writes_depth: byte(716),
        writes_stencil: byte(717),
        writes_sample_mask: byte(718),
        alpha_in_depth_export: byte(719),
        discards: byte(760),
        early_tests: byte(761),
        post_depth_coverage: byte(762),
        colors_written: word(792),
        color_formats: word(796),
        has_epilog: byte(809),
        epilog_exports_depth: byte(720),
    },
};

static MESA_26_1: Layout = Layout {
    length: 664,
    total_size: word(632),
    stage: byte(323),
    wave_size: byte(321),
    workgroup_size: word(64),
    config: Config {
        sgprs: word(4),
        vgprs: word(8),
        shared_vgprs: word(12),
        lds_size: word(24),
        lds_unit: 1,
        float_mode: word(36),
        scratch_bytes_per_wave: word(40),
        wgp_mode: Some(byte(44)),
        rsrc1: word(48),
        rsrc2: word(52),
    },
    user_data: UserDataFields {
        sets: bytes(112, 2),
        values: bytes(180, 2),
        value_count: 28,
        common: &[
            (1, UserData::PushConstants),
            (2, UserData::InlinePushConstants),
            (3, UserData::SetTable),
            (4, UserData::ViewIndex),
            (18, UserData::DynamicBuffers),
            (19, UserData::DynamicStarts),
        ],
        compute: &[(20, UserData::NumWorkgroups)],
        task: &[
            (15, UserData::TaskRingEntry),
            (20, UserData::NumWorkgroups),
            (25, UserData::TaskRings),
            (26, UserData::DrawIndex),
        ],
        vertex: &[
            (5, UserData::FeedbackBuffers),
            (6, UserData::FeedbackCounters),
            (8, UserData::CullingSettings),
            (9, UserData::CullingViewport),
            (10, UserData::NggLdsLayout),
            (11, UserData::NggState),
            (12, UserData::NggQueryBuffer),
            (15, UserData::TaskRingEntry),
            (20, UserData::VertexBuffers),
            (21, UserData::BaseVertex),
            (22, UserData::PrologInputs),
            (23, UserData::TessellationLayout),
        ],
        fragment: &[(17, UserData::EpilogAddress), (24, UserData::FragmentState)],
        inline_push_mask: bytes(72, 8),
        push_constant_size: Some(word(80)),
    },
    block_size: word(472),
    vertex: Vertex {
        is_ngg: bit(326, 3),
        passthrough: bit(326, 4),
        culling: bit(326, 5),
        counts_primitives: bit(326, 7),
        needs_draw_id: bit(358, 0),
        needs_instance_id: bit(358, 1),
        needs_base_instance: bit(358, 5),
        has_prolog: bit(358, 7),
        per_attribute: bit(358, 6),
        descriptors: word(344),
        late_allocation: None,
    },
    merged: Merged {
        uses_primitive_id: bit(326, 2),
        uses_invocation_id: bit(326, 1),
        passed_slots: byte(356),
        patches: word(92),
        patch_lds_size: word(556),
        input_vertices: word(596),
        primitives: word(600),
        output_vertices: word(604),
    },
    mesh: Mesh {
        topology: byte(576),
        overflows: byte(577),
        numbers_workgroups: Some(bit(327, 6)),
        has_task: byte(578),
        has_query: byte(579),
        primitives: word(608),
        layer: byte(314),
        viewport_index: byte(316),
        shading_rate: byte(318),
    },
    rings: Rings {
        input_vertices: word(596),
        input_size: word(604),
        input_unit: 1,
        lds_size: word(608),
        stream_words: byte(360),
    },
    feedback: Feedback {
        strides: bytes(580, 2),
        stream_buffers: word(588),
    },
    outputs: Outputs {
        parameters: byte(244),
        parameter_count: byte(310),
        primitive_parameter_count: byte(311),
        clip_mask: byte(308),
        cull_mask: byte(309),
        point_size: byte(312),
        layer: byte(313),
        viewport_index: byte(315),
        shading_rate: byte(317),
    },
    fragment: Fragment {
        inputs_enabled: [word(28), word(448)],
        inputs_addressed: [word(32), word(452)],
        input_count: word(432),
        locations: word(404),
        primitive_locations: word(408),
        interpolated: word(412),
        per_vertex: word(420),
        distances: byte(436),
        point_coord: bit(438, 2),
        primitive_id: bit(438, 3),
        viewport_index: bit(438, 4),
        sample_shading: bit(437, 0),
        sample_positions: bit(437, 1),
        smooth_lines: bit(437, 2),
        fully_covered: bit(444, 3),
        allow_flat_shading: bit(469, 3),
        reads_attachments: bit(439, 0),
        writes_memory: bit(437, 3),
        writes_depth: bit(437, 4),
        writes_stencil: bit(437, 5),
        writes_sample_mask: bit(437, 6),
        alpha_in_depth_export: bit(437, 7),
        discards: bit(438, 5),
        early_tests: bit(438, 6),
        post_depth_coverage: bit(438, 7),
        colors_written: word(456),
        color_formats: word(460),
        has_epilog: bit(469, 4),
        epilog_exports_depth: bit(438, 1),
    },
};
