//! Reads the ABI from a carrier's header, and checks that the header describes our shader.

use raddle_compiler::abi::{
    BuiltInOutputs, BuiltIns, ColorAbi, ExportFormat, FragmentAbi, GraphicsState, HardwareStage,
    MAX_SETS, PrimitiveAbi, ShaderAbi, Shading, Stage, StageInterface, UserData, UserSgprs,
    Varying, VertexAbi,
};

use raddle_isa::{Chip, Generation, WaveSize};

use super::{Blob, Field, expect};
use crate::{Refusal, carrier};

/// Mesa's numbers for varying slots.
const SLOT_DISTANCES: u8 = 17;
const SLOT_MORE_DISTANCES: u8 = 18;
const SLOT_PRIMITIVE_ID: u8 = 21;
const SLOT_LAYER: u8 = 22;
const SLOT_VIEWPORT_INDEX: u8 = 23;
const SLOT_FIRST_LOCATION: u8 = 32;
const SLOT_COUNT: u8 = 64;
const NOT_EXPORTED: u32 = 0xff;
const PARAMETER_LIMIT: u32 = 32;

/// The member of `radv_ud_index` for the ring table, which is always in `s[0:1]`.
const RING_TABLE: usize = 0;
const NO_SGPR: u32 = 0xff;

impl Blob {
    /// The ABI that this header reports. What no header records is taken from `model`.
    pub fn abi(
        &self,
        stages: &[StageInterface],
        state: &GraphicsState,
        model: &ShaderAbi,
        chip: Chip,
    ) -> Result<ShaderAbi, Refusal> {
        let (first, interface) = (&stages[0], &stages[stages.len() - 1]);
        let is_copy = model.hardware == HardwareStage::Copy;
        let stage = if is_copy { Stage::Vertex } else { model.stage };
        expect(self.stage() == Some(stage), "stage")?;
        let is_ngg = model.hardware == HardwareStage::Primitive;
        expect(self.is_ngg() == is_ngg, "NGG mode")?;
        // A copy shader has only its geometry shader's outputs.
        let stages = if is_copy { &[] } else { stages };
        let wave_size = self.get(self.layout.wave_size) as u8;
        let required = interface.required_wave_size.unwrap_or(wave_size);
        expect(
            matches!(wave_size, 32 | 64) && wave_size == required,
            "wave size",
        )?;
        let mut abi = ShaderAbi {
            wave_size,
            user_sgprs: self.user_sgprs(stages, model, chip)?,
            ..model.clone()
        };
        if stage == Stage::Mesh {
            self.check_mesh(interface)?;
        }
        if abi.compute.is_some() || stage == Stage::Mesh {
            let size = [0, 1, 2].map(|axis| self.get(self.layout.block_size.element(axis)));
            expect(size == interface.compute.workgroup_size, "workgroup size")?;
        }
        if let Some(vertex) = &mut abi.vertex {
            *vertex = self.vertex_abi(first, state)?;
        }
        self.check_merged(stages, abi.hardware)?;
        self.check_feedback(&interface.feedback)?;
        if let Some(rings) = &mut abi.rings {
            *rings = self.rings(interface)?;
        }
        if let Some(patches) = &mut abi.patches {
            *patches = self.get(self.layout.merged.patches);
            expect(*patches != 0, "number of patches")?;
        }
        if let Some(primitive) = &mut abi.primitive {
            self.check_position_exports(interface)?;
            self.read_parameters(interface, primitive)?;
            if is_ngg {
                self.read_ngg(interface, primitive)?;
            }
        }
        if let Some(fragment) = &mut abi.fragment {
            self.check_attributes(interface, &fragment.attributes)?;
            self.check_fragment_flags(interface, state)?;
            self.read_colors(interface, fragment)?;
        }
        Ok(abi)
    }

    /// Checks that the fields which we overwrite agree with each other in a carrier.
    pub fn check_config(&self, chip: Chip) -> Result<(), Refusal> {
        let config = &self.layout.config;
        let wave = WaveSize::from_lanes(self.get(self.layout.wave_size));
        let granule = chip.vgpr_encoding_granule(wave.ok_or(Refusal::Header("wave size"))?);
        let vgpr_blocks = self.get(config.vgprs).div_ceil(granule);
        expect(
            vgpr_blocks == self.get(config.rsrc1.part(0, 6)) + 1,
            "VGPR count",
        )?;
        expect(
            self.get(config.float_mode) == self.get(config.rsrc1.part(12, 8)),
            "float mode",
        )?;
        let unused = [
            config.shared_vgprs,
            config.scratch_bytes_per_wave,
            config.rsrc2.part(0, 1),
        ];
        expect(
            !unused.into_iter().any(|field| self.flag(field)),
            "scratch size",
        )?;
        let [first, second] = self
            .layout
            .fragment
            .inputs_enabled
            .map(|copy| self.get(copy));
        expect(first == second, "fragment input registers")
    }

    fn user_sgprs(
        &self,
        stages: &[StageInterface],
        shader: &ShaderAbi,
        chip: Chip,
    ) -> Result<UserSgprs, Refusal> {
        let (fields, model) = (&self.layout.user_data, &shader.user_sgprs);
        let of_stage = match shader.stage {
            Stage::Compute => fields.compute,
            Stage::Task => fields.task,
            Stage::Fragment => fields.fragment,
            _ => fields.vertex,
        };
        let inline_push_mask = self.get_wide(fields.inline_push_mask);
        let mut locations = Vec::new();
        for set in 0..MAX_SETS {
            if let Some((first, count)) = self.sgprs(fields.sets.element(set)) {
                expect(count == 1, "set pointer")?;
                locations.push((UserData::Set(set as u8), first));
            }
        }
        for index in (0..fields.value_count).filter(|&index| index != RING_TABLE) {
            let Some((first, count)) = self.sgprs(fields.values.element(index)) else {
                continue;
            };
            let mut known = fields.common.iter().chain(of_stage);
            let &(_, data) = known
                .find(|entry| entry.0 == index)
                .ok_or(Refusal::UnknownUserData(index))?;
            if shader.stage == Stage::Mesh && data == UserData::BaseVertex {
                locations.extend(self.mesh_draw_values(first, count)?);
                continue;
            }
            let values = self.sharing_an_entry(data);
            let expected = match data {
                UserData::InlinePushConstants => inline_push_mask.count_ones(),
                // The counts themselves, or on older chips their address.
                UserData::NumWorkgroups => 2 + u32::from(chip.generation() >= Generation::Gfx10_3),
                UserData::PrologInputs | UserData::TaskRings => 2,
                UserData::CullingViewport => 4,
                _ => values.len() as u32,
            };
            expect(count == expected, "size of a user SGPR value")?;
            locations.extend(values.into_iter().zip(first..));
        }
        locations.sort_by_key(|entry| entry.1);

        // The count has a sixth bit, apart from the others.
        let rsrc2 = self.layout.config.rsrc2;
        let sixth = if chip.generation() >= Generation::Gfx10 {
            27
        } else {
            28
        };
        let count = self.get(rsrc2.part(1, 5)) | self.get(rsrc2.part(sixth, 1)) << 5;
        let sgprs = UserSgprs {
            locations,
            count: count as u8,
            inline_push_mask,
            ..model.clone()
        };
        let resources = || stages.iter().map(|stage| &stage.resources);
        let inlined = sgprs.find(UserData::InlinePushConstants).is_some();
        let wanted =
            inline_push_mask & !resources().fold(0, |all, used| all | used.push_dwords) == 0;
        expect(
            inlined == (inline_push_mask != 0) && wanted,
            "inline push constants",
        )?;
        if let Some(size) = fields.push_constant_size {
            let uploaded = self.get(size).next_multiple_of(4);
            expect(
                resources().all(|used| used.push_bytes <= uploaded),
                "push constant size",
            )?;
        }
        Ok(sgprs)
    }

    /// The first SGPR and the count that an entry of `user_sgprs_locs` gives.
    fn sgprs(&self, entry: Field) -> Option<(u8, u32)> {
        let (first, count) = (self.get(entry.part(0, 8)), self.get(entry.part(8, 8)));
        (first != NO_SGPR).then_some((first as u8, count))
    }

    fn sharing_an_entry(&self, data: UserData) -> Vec<UserData> {
        let mut values = vec![data];
        if data == UserData::BaseVertex {
            let fields = &self.layout.vertex;
            values.extend(
                self.flag(fields.needs_draw_id)
                    .then_some(UserData::DrawIndex),
            );
            values.extend(
                self.flag(fields.needs_base_instance)
                    .then_some(UserData::BaseInstance),
            );
        }
        values
    }

    fn vertex_abi(
        &self,
        interface: &StageInterface,
        state: &GraphicsState,
    ) -> Result<VertexAbi, Refusal> {
        let fields = &self.layout.vertex;
        let instanced = interface.built_ins.contains(BuiltIns::INSTANCE_INDEX);
        expect(
            self.flag(fields.needs_instance_id) || !instanced,
            "instance index",
        )?;
        let descriptors = self.get(fields.descriptors);
        let used = |location: u32| interface.attributes.get(location as usize) > Some(&0);
        if self.flag(fields.has_prolog) {
            let loaded = (0..u32::BITS).all(|at| !used(at) || descriptors >> at & 1 != 0);
            expect(loaded, "prolog's attributes")?;
            return Ok(VertexAbi::Prolog);
        }
        let per_attribute = self.flag(fields.per_attribute);
        let attributes = state
            .vertex_input
            .iter()
            .flat_map(|input| &input.attributes);
        let mut needed = attributes
            .filter(|attribute| used(attribute.location))
            .map(|attribute| match per_attribute {
                true => attribute.location,
                false => attribute.binding,
            });
        let present = needed.all(|index| crate::bits(descriptors.into()).any(|bit| bit == index));
        expect(present, "vertex buffer table")?;
        Ok(VertexAbi::Fetch {
            descriptors,
            per_attribute,
        })
    }

    /// The hardware loads these ids only on request, and RADV sizes LDS by the slots.
    fn check_merged(
        &self,
        stages: &[StageInterface],
        hardware: HardwareStage,
    ) -> Result<(), Refusal> {
        let fields = &self.layout.merged;
        for stage in stages {
            let has = |field, built_in| self.flag(field) || !stage.built_ins.contains(built_in);
            match stage.stage {
                Stage::Vertex
                    if matches!(hardware, HardwareStage::Local | HardwareStage::MergedHull) =>
                {
                    expect(
                        self.get(fields.passed_slots) as usize >= stage.outputs.len(),
                        "patch inputs",
                    )?;
                }
                Stage::TessellationEvaluation | Stage::Geometry => {
                    expect(
                        has(fields.uses_primitive_id, BuiltIns::PRIMITIVE_ID),
                        "primitive id",
                    )?;
                    expect(
                        has(fields.uses_invocation_id, BuiltIns::INVOCATION_ID),
                        "invocation id",
                    )?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_position_exports(&self, interface: &StageInterface) -> Result<(), Refusal> {
        let fields = &self.layout.outputs;
        // A mesh shader's vertices have only a size.
        let of_vertices = match interface.stage {
            Stage::Mesh => interface.built_in_outputs & BuiltInOutputs::POINT_SIZE,
            _ => interface.built_in_outputs,
        };
        let writes = |output| of_vertices.contains(output);
        let (clip, cull) = distance_masks(interface);
        let masks = (self.get(fields.clip_mask), self.get(fields.cull_mask));
        expect(masks == (clip, cull), "clip and cull distances")?;
        // RADV drops the point size where the state rules points out.
        let point_size = writes(BuiltInOutputs::POINT_SIZE) || !self.flag(fields.point_size);
        expect(point_size, "point size")?;
        let routing = [fields.layer, fields.viewport_index, fields.shading_rate];
        self.check_routing(routing, of_vertices)
    }

    /// The outputs that a header has flags for twice: of a vertex, and of a mesh's primitive.
    pub(super) fn check_routing(
        &self,
        [layer, viewport, rate]: [Field; 3],
        written: BuiltInOutputs,
    ) -> Result<(), Refusal> {
        use BuiltInOutputs as B;
        self.check_flags(&[
            (layer, written.contains(B::LAYER), "layer output"),
            (
                viewport,
                written.contains(B::VIEWPORT_INDEX),
                "viewport output",
            ),
            (
                rate,
                written.contains(B::SHADING_RATE),
                "shading rate output",
            ),
        ])
    }

    fn read_ngg(&self, interface: &StageInterface, abi: &mut PrimitiveAbi) -> Result<(), Refusal> {
        let vertex = &self.layout.vertex;
        expect(self.culls() == abi.culls, "NGG culling")?;
        abi.passthrough = self.flag(vertex.passthrough);
        abi.counts_primitives = self.flag(vertex.counts_primitives);
        abi.workgroup_size = self.get(self.layout.workgroup_size);
        if let Some(input) = interface.geometry.input {
            let merged = &self.layout.merged;
            let corners = self.get(merged.primitives) * input.vertices();
            abi.input_vertices = self.get(merged.input_vertices).min(corners);
            abi.output_vertices = self.get(merged.output_vertices);
        }
        Ok(())
    }

    fn read_parameters(
        &self,
        interface: &StageInterface,
        abi: &mut PrimitiveAbi,
    ) -> Result<(), Refusal> {
        let outputs = &self.layout.outputs;
        abi.parameter_count = self.get(outputs.parameter_count) as u8;
        let misc = [
            outputs.point_size,
            outputs.layer,
            outputs.viewport_index,
            outputs.shading_rate,
        ];
        abi.misc_vector = misc.into_iter().any(|field| self.flag(field));

        abi.parameters.clear();
        let total = self.get(outputs.parameter_count) + self.get(outputs.primitive_parameter_count);
        // With no fragment stage to come, RADV leaves the table as zeros.
        for slot in (0..SLOT_COUNT).filter(|_| total != 0) {
            let parameter = self.get(outputs.parameters.element(slot.into()));
            if parameter == NOT_EXPORTED {
                continue;
            }
            let varying = varying(slot).filter(|_| parameter < PARAMETER_LIMIT);
            let varying = varying.ok_or(Refusal::Header("parameter exports"))?;
            abi.parameters.push((varying, parameter as u8));
        }
        abi.parameters.sort_by_key(|entry| entry.1);
        let distinct = abi.parameters.windows(2).all(|pair| pair[0].1 != pair[1].1);
        let exported = interface.outputs.iter().all(|slot| {
            let mut varyings = abi.parameters.iter().map(|entry| entry.0);
            varyings.any(|varying| varying == Varying::Location(slot.location))
        });
        let complete = total as usize == abi.parameters.len();
        expect(distinct && exported && complete, "parameter exports")
    }

    fn check_attributes(
        &self,
        interface: &StageInterface,
        attributes: &[Varying],
    ) -> Result<(), Refusal> {
        let fields = &self.layout.fragment;
        let count = self.get(fields.input_count) as usize;
        expect(count == attributes.len(), "number of fragment inputs")?;
        let mut locations = [0; 2];
        for slot in &interface.inputs {
            locations[usize::from(slot.shading == Shading::PerPrimitive)] |= 1 << slot.location;
            let varying = Varying::Location(slot.location);
            let index = attributes.iter().position(|&other| other == varying);
            let index = index.ok_or(Refusal::Header("fragment inputs"))? as u32;
            self.check_flags(&[
                (
                    fields.interpolated.part(index, 1),
                    slot.shading == Shading::Interpolated,
                    "interpolation",
                ),
                (
                    fields.per_vertex.part(index, 1),
                    slot.shading == Shading::PerVertex,
                    "per-vertex inputs",
                ),
            ])?;
        }
        let masks = [fields.locations, fields.primitive_locations];
        expect(
            masks.map(|mask| self.get(mask)) == locations,
            "fragment inputs",
        )?;
        let has = |varying| attributes.contains(&varying);
        self.check_flags(&[
            (
                fields.point_coord,
                has(Varying::PointCoord),
                "point coordinate",
            ),
            (
                fields.distances.part(0, 4),
                has(Varying::Distances(0)),
                "distance inputs",
            ),
            (
                fields.distances.part(4, 4),
                has(Varying::Distances(1)),
                "distance inputs",
            ),
            (
                fields.viewport_index,
                has(Varying::ViewportIndex),
                "viewport input",
            ),
            (
                fields.primitive_id,
                has(Varying::PrimitiveId),
                "primitive id input",
            ),
        ])
    }

    fn check_fragment_flags(
        &self,
        interface: &StageInterface,
        state: &GraphicsState,
    ) -> Result<(), Refusal> {
        let (fields, fragment) = (&self.layout.fragment, &interface.fragment);
        let reads = |built_in| interface.built_ins.contains(built_in);
        let writes = |output| interface.built_in_outputs.contains(output);
        let smooth_lines = state.smooth_lines || !self.flag(fields.smooth_lines);
        expect(smooth_lines, "smooth lines")?;
        let flat = carrier::shades_flat(interface) || !self.flag(fields.allow_flat_shading);
        expect(flat, "coarse shading")?;
        let positions =
            self.flag(fields.sample_positions) || !reads(BuiltIns::SAMPLE_POSITION_TABLE);
        expect(positions, "sample positions")?;
        self.check_flags(&[
            (
                fields.sample_shading,
                fragment.sample_shading,
                "sample shading",
            ),
            (
                fields.fully_covered,
                reads(BuiltIns::FULLY_COVERED),
                "inner coverage",
            ),
            (
                fields.writes_memory,
                interface.writes_memory,
                "memory writes",
            ),
            (
                fields.writes_depth,
                writes(BuiltInOutputs::DEPTH),
                "depth output",
            ),
            (
                fields.writes_stencil,
                writes(BuiltInOutputs::STENCIL),
                "stencil output",
            ),
            (
                fields.writes_sample_mask,
                writes(BuiltInOutputs::SAMPLE_MASK),
                "sample mask output",
            ),
            (fields.discards, fragment.discards, "discard"),
            (
                fields.early_tests,
                fragment.early_fragment_tests,
                "early fragment tests",
            ),
            (
                fields.post_depth_coverage,
                fragment.post_depth_coverage,
                "post-depth coverage",
            ),
        ])
    }

    fn read_colors(
        &self,
        interface: &StageInterface,
        abi: &mut FragmentAbi,
    ) -> Result<(), Refusal> {
        let fields = &self.layout.fragment;
        let of_target = |field: Field, target: usize| self.get(field.part(4 * target as u32, 4));
        abi.provoking_vertices = self.flag(self.layout.config.rsrc1.part(27, 1));
        abi.alpha_in_depth_export = self.flag(fields.alpha_in_depth_export);
        abi.colors = if self.flag(fields.has_epilog) {
            let mut targets = interface.fragment.colors.iter().enumerate();
            let passed = targets.all(|(target, &channels)| {
                (channels != 0) == (of_target(fields.colors_written, target) != 0)
            });
            expect(passed, "epilog's colours")?;
            ColorAbi::Epilog {
                exports_depth: self.flag(fields.epilog_exports_depth),
            }
        } else {
            let mut formats = <[ExportFormat; _]>::default();
            for (target, format) in formats.iter_mut().enumerate() {
                *format = ExportFormat::from_field(of_target(fields.color_formats, target))
                    .ok_or(Refusal::Header("colour formats"))?;
            }
            ColorAbi::Export(formats)
        };
        Ok(())
    }

    pub(super) fn check_flags(&self, flags: &[(Field, bool, &'static str)]) -> Result<(), Refusal> {
        let mut flags = flags.iter();
        flags.try_for_each(|&(field, expected, what)| expect(self.flag(field) == expected, what))
    }
}

/// Cull distances follow clip distances in one array of eight.
fn distance_masks(interface: &StageInterface) -> (u32, u32) {
    let ones = |count: u8| (1 << count) - 1;
    let (clip, cull) = (interface.clip_distances, interface.cull_distances);
    (ones(clip), ones(cull) << clip)
}

fn varying(slot: u8) -> Option<Varying> {
    Some(match slot {
        SLOT_DISTANCES | SLOT_MORE_DISTANCES => Varying::Distances(slot - SLOT_DISTANCES),
        SLOT_PRIMITIVE_ID => Varying::PrimitiveId,
        SLOT_LAYER => Varying::Layer,
        SLOT_VIEWPORT_INDEX => Varying::ViewportIndex,
        SLOT_FIRST_LOCATION.. => Varying::Location(slot - SLOT_FIRST_LOCATION),
        _ => return None,
    })
}
