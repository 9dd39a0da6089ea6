//! The order in which RADV hands out user SGPRs.

use raddle_compiler::abi::{
    BuiltIns, ColorAbi, HardwareStage, MAX_SETS, Resources, ShaderAbi, Stage, StageInterface,
    UserData, UserSgprs, VertexAbi,
};
use raddle_isa::Generation;

use super::{Pipeline, Series};

const RING_TABLE_SGPRS: u32 = 2;
/// How many push constants are inlined at most, if that saves the pointer and if it does not.
const MAX_INLINE: u32 = 32;
const MAX_INLINE_WITH_POINTER: u32 = 8;

/// A value, and how many SGPRs it takes.
pub type Entry = (UserData, u32);

impl Pipeline<'_> {
    pub(super) fn user_sgprs(self, stages: &[StageInterface], shader: &ShaderAbi) -> UserSgprs {
        let captures = stages.iter().any(|stage| stage.feedback.is_active());
        // A copy shader reads nothing of what its geometry shader does, but has its layout.
        let mut idle = [StageInterface::default()];
        idle[0].resources.dynamic_buffers = stages[0].resources.dynamic_buffers;
        idle[0].stage = Stage::Geometry;
        let stages = match shader.hardware {
            HardwareStage::Copy => &idle,
            _ => stages,
        };
        let built_ins = stages.iter().map(|stage| stage.built_ins).collect();
        let [mut before, last] = self.mesh_entries(&stages[0]);
        before.extend(vertex_entries(built_ins, shader));
        let generation = self.chip.generation();
        let mut after = present([
            (captures, UserData::FeedbackBuffers, 1),
            (
                captures && generation >= Generation::Gfx12,
                UserData::FeedbackCounters,
                1,
            ),
        ]);
        after.extend(self.stage_entries(built_ins, &stages[0], shader));
        after.extend(last);
        let (first, limit) = match shader.hardware {
            hardware if hardware.is_merged() => (0, 32),
            HardwareStage::Compute => (RING_TABLE_SGPRS, 16),
            _ if generation < Generation::Gfx9 => (RING_TABLE_SGPRS, 16),
            _ => (RING_TABLE_SGPRS, 32),
        };
        let taken: u32 = before.iter().chain(&after).map(|entry| entry.1).sum();
        let (resources, inline_push_mask) = self.resource_entries(stages, limit - first - taken);

        let mut sgprs = UserSgprs {
            count: first as u8,
            inline_push_mask,
            dynamic_buffers_offset: self.state.layout.push_constant_bytes.next_multiple_of(16),
            ..UserSgprs::default()
        };
        for (data, size) in before.into_iter().chain(resources).chain(after) {
            sgprs.locations.push((data, sgprs.count));
            sgprs.count += size as u8;
        }
        sgprs
    }

    /// Sets, push constants and dynamic buffers, within `free` SGPRs; and the inline mask.
    fn resource_entries(self, stages: &[StageInterface], free: u32) -> (Vec<Entry>, u64) {
        let mut used = Resources::default();
        for stage in stages {
            used.sets |= stage.resources.sets;
            used.dynamic_buffers |= stage.resources.dynamic_buffers;
            used.push_dwords |= stage.resources.push_dwords;
            used.push_indexed |= stage.resources.push_indexed;
        }
        let mut dynamic = Vec::new();
        if used.dynamic_buffers && self.series == Series::Mesa25_0 {
            used.push_indexed = true;
        } else if used.dynamic_buffers {
            dynamic.push((UserData::DynamicBuffers, 1));
            if self.state.layout.independent_sets && stages[0].stage != Stage::Compute {
                dynamic.push((UserData::DynamicStarts, 1));
            }
        }
        let has_push = used.push_indexed || used.push_dwords != 0;
        let mut free = free - dynamic.len() as u32 - u32::from(has_push);

        let sets = (0..MAX_SETS as u8).filter(|set| used.sets >> set & 1 != 0);
        let mut entries: Vec<Entry> = match used.sets.count_ones() > free {
            true => vec![(UserData::SetTable, 1)],
            false => sets.map(|set| (UserData::Set(set), 1)).collect(),
        };
        free -= entries.len() as u32;

        let mut inline = used.push_dwords;
        if used.push_indexed || inline.count_ones() > MAX_INLINE.min(free + 1) {
            entries.push((UserData::PushConstants, 1));
            while inline.count_ones() > MAX_INLINE_WITH_POINTER.min(free) {
                inline ^= 1 << inline.ilog2();
            }
        }
        entries.extend(dynamic);
        if inline != 0 {
            entries.push((UserData::InlinePushConstants, inline.count_ones()));
        }
        (entries, inline)
    }

    fn stage_entries(
        self,
        built_ins: BuiltIns,
        stage: &StageInterface,
        shader: &ShaderAbi,
    ) -> Vec<Entry> {
        let (graphics, generation) = (&self.state.graphics, self.chip.generation());
        let has = |built_in| built_ins.contains(built_in);
        let colors = shader.fragment.as_ref().map(|fragment| fragment.colors);
        let per_sample = stage.fragment.sample_shading || graphics.multisample.sample_shading;
        let fragment_state = graphics.smooth_lines
            || has(BuiltIns::BARYCENTRICS) && stage.fragment.primitives.is_none()
            || has(BuiltIns::SAMPLE_MASK) && per_sample
            || has(BuiltIns::SAMPLE_POSITION_TABLE) && graphics.multisample.samples.is_none();
        let has_patch_layout = (graphics.patch_control_points.is_none()
            || shader.stage == Stage::Geometry)
            && (shader.stage.is_tessellation() || stage.stage.is_tessellation());
        let is_ngg = shader.hardware == HardwareStage::Primitive;
        let has_lds_layout = is_ngg && self.series >= Series::Mesa26_1;
        let counts_geometry =
            is_ngg && shader.stage == Stage::Geometry && !self.has_attribute_ring();
        let counts = (shader.primitive.as_ref()).is_some_and(|abi| abi.counts_primitives);
        let culls = (shader.primitive.as_ref()).is_some_and(|abi| abi.culls);
        let ngg_state =
            is_ngg && shader.stage != Stage::Mesh && graphics.provoking_vertex_last.is_none()
                || counts
                || counts_geometry;
        let counts_in_memory = counts
            && (has_lds_layout && self.has_attribute_ring() || generation >= Generation::Gfx12);
        let grid_sgprs = if generation >= Generation::Gfx10_3 {
            3
        } else {
            2
        };
        present([
            (has(BuiltIns::VIEW_INDEX), UserData::ViewIndex, 1),
            (
                has(BuiltIns::NUM_WORKGROUPS) && shader.stage != Stage::Mesh,
                UserData::NumWorkgroups,
                grid_sgprs,
            ),
            (has_patch_layout, UserData::TessellationLayout, 1),
            (has_lds_layout, UserData::NggLdsLayout, 1),
            (ngg_state, UserData::NggState, 1),
            (culls, UserData::CullingSettings, 1),
            (culls, UserData::CullingViewport, 4),
            (counts_in_memory, UserData::NggQueryBuffer, 1),
            (
                matches!(colors, Some(ColorAbi::Epilog { .. })),
                UserData::EpilogAddress,
                1,
            ),
            (
                colors.is_some() && fragment_state,
                UserData::FragmentState,
                1,
            ),
        ])
    }
}

/// These come first, where a prolog expects them.
fn vertex_entries(built_ins: BuiltIns, shader: &ShaderAbi) -> Vec<Entry> {
    let Some(input) = shader.vertex else {
        return Vec::new();
    };
    let prolog = input == VertexAbi::Prolog;
    let has = |built_in| prolog || built_ins.contains(built_in);
    let has_buffers = !matches!(input, VertexAbi::Fetch { descriptors: 0, .. });
    present([
        (prolog, UserData::PrologInputs, 2),
        (has_buffers, UserData::VertexBuffers, 1),
        (true, UserData::BaseVertex, 1),
        (has(BuiltIns::DRAW_INDEX), UserData::DrawIndex, 1),
        (has(BuiltIns::BASE_INSTANCE), UserData::BaseInstance, 1),
    ])
}

pub fn present<const N: usize>(candidates: [(bool, UserData, u32); N]) -> Vec<Entry> {
    let needed = candidates.into_iter().filter(|candidate| candidate.0);
    needed.map(|(_, data, size)| (data, size)).collect()
}
