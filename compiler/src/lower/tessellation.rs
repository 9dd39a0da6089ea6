//! Tessellation. A vertex and a control shader, merged from GFX9, keep their outputs in LDS: first
//! every input vertex of the workgroup, then a record for each patch. At its end the control
//! shader copies what the evaluation shader reads to the off-chip ring, and gives the tessellator
//! its levels. Both layouts are ours, and take no more room than RADV sets aside.

use spirv::BuiltIn;

use super::arguments::{
    LOCAL_THREAD_ID, System, evaluation, field, hull, lane_id, load_table, ring_table, sgpr, vgpr,
};
use super::lds::{self, packed_words};
use super::outputs::convert;
use super::primitive::{begin_lanes_below, wave_primitives};
use super::{Context, Lowering, lacks};
use crate::abi::{BitField, Domain, HardwareStage, Stage, TessellationInterface, UserData};
use crate::build::Builder;
use crate::ir::vulkan::{Numeric, Slot};
use crate::ir::{Access, Alu, Coherence, Op, Space, Type, Value, VulkanOp};
use crate::{Error, Result};

/// Fields of [`hull::RELATIVE_IDS`].
const RELATIVE_PATCH: BitField = BitField { shift: 0, bits: 8 };
const INVOCATION: BitField = BitField { shift: 8, bits: 5 };
/// Of [`hull::WAVE_ID`].
const WAVE_ID: BitField = BitField { shift: 0, bits: 3 };
/// Before GFX9, this comes before the factors of each workgroup.
const CONTROL_WORD: u32 = 1 << 31;
const OUTER_LEVELS: u32 = 4;
const LEVELS: u32 = OUTER_LEVELS + 2;

/// The words of one patch: its vertices, its own varyings, then its levels.
#[derive(Clone, Copy)]
struct Record {
    vertices: u32,
    vertex_words: u32,
    patch_words: u32,
    level_words: u32,
}

impl Record {
    fn in_lds(stage: &TessellationInterface) -> Record {
        Record {
            vertices: stage.output_vertices,
            vertex_words: stage.kept.vertex_words,
            patch_words: stage.kept.patch_words,
            level_words: LEVELS,
        }
    }

    fn in_ring(stage: &TessellationInterface) -> Record {
        Record {
            vertices: stage.output_vertices,
            vertex_words: stage.passed.vertex_words,
            patch_words: stage.passed.patch_words,
            level_words: LEVELS * u32::from(stage.passes_levels),
        }
    }

    /// These three count bytes.
    fn patch_start(self) -> u32 {
        4 * self.vertices * self.vertex_words
    }

    fn levels_start(self) -> u32 {
        self.patch_start() + 4 * self.patch_words
    }

    fn size(self) -> u32 {
        self.levels_start() + 4 * self.level_words
    }

    fn vertex(self, b: &mut Builder, record: Value, vertex: Value) -> Value {
        let offset = b.with_constant(Alu::IMul, vertex, (4 * self.vertex_words).into());
        b.iadd(record, offset)
    }

    /// A slot's address, as a value and a constant.
    fn slot(self, b: &mut Builder, record: Value, slot: Slot, vertex: Value) -> (Value, u32) {
        let bytes =
            |location: u8, component: u8| 16 * u32::from(location) + 4 * u32::from(component);
        match slot {
            Slot::Location {
                location,
                component,
            } => (self.vertex(b, record, vertex), bytes(location, component)),
            Slot::Patch {
                location,
                component,
            } => (record, self.patch_start() + bytes(location, component)),
            Slot::BuiltIn {
                name: BuiltIn::TessLevelInner,
                component,
            } => (record, self.levels_start() + bytes(1, component % 2)),
            Slot::BuiltIn { component, .. } => {
                (record, self.levels_start() + bytes(0, component % 4))
            }
            Slot::SecondSource { .. } | Slot::Primitive { .. } | Slot::Captured { .. } => {
                (record, 0)
            }
        }
    }
}

fn ring_access(offset: u32) -> Access {
    Access {
        space: Space::Buffer,
        coherence: Coherence::COHERENT,
        align: 4,
        offset,
    }
}

fn store_to_ring(
    b: &mut Builder,
    (entry, coherence): (u32, Coherence),
    (address, offset): (Value, u32),
    words: &[Value],
) {
    for (four, offset) in words.chunks(4).zip((offset..).step_by(16)) {
        let table = ring_table(b);
        let arguments = [
            load_table(b, table, Value::NONE, entry, 4),
            address,
            b.tuple(four),
        ];
        b.emit(
            Op::Store(Access {
                coherence,
                ..ring_access(offset)
            }),
            Type::VOID,
            &arguments,
        );
    }
}

pub fn lower_merged(b: &mut Builder, vertex: &mut Lowering, control: &mut Lowering) -> Result<()> {
    let context = control.context;
    let thread = if context.is_gfx11() {
        let wave = sgpr(b, hull::WAVE_ID);
        let wave = field(b, wave, WAVE_ID);
        let first = b.with_constant(Alu::IMul, wave, context.shader.wave_size.into());
        let lane = lane_id(b);
        b.iadd(first, lane)
    } else {
        context.first_stage_vgpr(b, LOCAL_THREAD_ID)
    };
    vertex.pass_vertices(b, thread)?;

    let invocations = wave_primitives(b);
    begin_lanes_below(b, invocations);
    control.body(b)?;
    b.end();
    lds::barrier(b);
    begin_lanes_below(b, invocations);
    control.pass_patch(b)?;
    b.end();
    Ok(())
}

/// Before GFX9. The hardware starts the control shader when all of these waves have ended.
pub fn lower_vertex(b: &mut Builder, vertex: &mut Lowering) -> Result<()> {
    let thread = vertex.context.first_stage_vgpr(b, LOCAL_THREAD_ID);
    vertex.leave_vertex(b, thread)
}

pub fn lower_control(b: &mut Builder, control: &mut Lowering) -> Result<()> {
    control.body(b)?;
    lds::barrier(b);
    control.pass_patch(b)
}

impl Context<'_> {
    fn layout_field(self, b: &mut Builder, part: BitField, bias: u8) -> Result<Value> {
        let layout = self.user(b, UserData::TessellationLayout)?;
        let stored = field(b, layout, part);
        Ok(b.with_constant(Alu::IAdd, stored, bias.into()))
    }

    fn control_points(self, b: &mut Builder) -> Result<Value> {
        match self.state.graphics.patch_control_points {
            Some(points) => Ok(b.word(points.into())),
            None => self.layout_field(b, self.abi.device.layout_control_points, 1),
        }
    }

    fn patches(self, b: &mut Builder) -> Result<Value> {
        let device = &self.abi.device;
        match self.shader.patches {
            Some(patches) => Ok(b.word(patches)),
            None => self.layout_field(b, device.layout_patches, device.layout_patches_bias),
        }
    }
}

impl Lowering<'_> {
    fn is_control(&self) -> bool {
        self.interface.stage == Stage::TessellationControl
    }

    fn input_stride(&self) -> u32 {
        lds::stride(packed_words(&self.interface.inputs))
    }

    /// The patch's number within the workgroup that made it.
    fn relative_patch(&self, b: &mut Builder) -> Value {
        if !self.is_control() {
            return self.context.first_stage_vgpr(b, evaluation::RELATIVE_PATCH);
        }
        let ids = vgpr(b, hull::RELATIVE_IDS);
        field(b, ids, RELATIVE_PATCH)
    }

    fn tess_coord(&self, b: &mut Builder, axis: u8) -> Value {
        self.context
            .first_stage_vgpr(b, evaluation::TESS_COORD + axis)
    }

    fn invocation(&self, b: &mut Builder) -> Value {
        let ids = vgpr(b, hull::RELATIVE_IDS);
        field(b, ids, INVOCATION)
    }

    /// The address in LDS of the patch's record.
    fn kept_record(&self, b: &mut Builder) -> Result<Value> {
        let (patches, points) = (self.context.patches(b)?, self.context.control_points(b)?);
        let vertices = b.imul(patches, points);
        let start = b.with_constant(Alu::IMul, vertices, self.input_stride().into());
        let (patch, record) = (
            self.relative_patch(b),
            Record::in_lds(&self.interface.tessellation),
        );
        let offset = b.with_constant(Alu::IMul, patch, record.size().into());
        Ok(b.iadd(offset, start))
    }

    fn passed_record(&self, b: &mut Builder) -> Result<Value> {
        let (patch, record) = (
            self.relative_patch(b),
            Record::in_ring(&self.interface.tessellation),
        );
        let start = self.context.system(b, System::OffChipOffset)?;
        let offset = b.with_constant(Alu::IMul, patch, record.size().into());
        Ok(b.iadd(offset, start))
    }

    /// Any input of a control or an evaluation shader, or `None` for a built-in of every stage.
    pub(super) fn tessellation_input(
        &self,
        b: &mut Builder,
        slot: Slot,
        vertex: Value,
    ) -> Result<Option<Value>> {
        use BuiltIn::{InvocationId, PatchVertices, PrimitiveId, TessCoord};
        let modes = &self.interface.tessellation;
        let is_control = self.is_control();
        Ok(Some(match slot {
            Slot::BuiltIn { name, component } if !slot.is_level() => match name {
                InvocationId => self.invocation(b),
                PatchVertices if is_control => self.context.control_points(b)?,
                PatchVertices => b.word(modes.output_vertices),
                PrimitiveId if is_control => vgpr(b, hull::PATCH_ID),
                PrimitiveId => self.context.first_stage_vgpr(b, evaluation::PATCH_ID),
                TessCoord if component < 2 => self.tess_coord(b, component),
                TessCoord if modes.domain == Some(Domain::Triangles) => {
                    let [u, v] = [0, 1].map(|axis| self.tess_coord(b, axis));
                    // Rounded like this, neighbouring patches agree along their edge.
                    b.float_flags = crate::ir::Flags::EXACT;
                    let (one, sum) = (b.float(Type::B32, 1.0), b.fadd(u, v));
                    let rest = b.fsub(one, sum);
                    b.float_flags = Default::default();
                    rest
                }
                TessCoord => b.word(0),
                _ => return Ok(None),
            },
            Slot::Location {
                location,
                component,
            } if is_control => {
                let (patch, points) = (self.relative_patch(b), self.context.control_points(b)?);
                let first = b.imul(patch, points);
                let index = b.iadd(first, vertex);
                lds::input(b, index, self.input_stride(), location, component)
            }
            _ if is_control => return Err(Error::invalid("a control shader has a patch input")),
            _ => {
                let record = self.passed_record(b)?;
                let (address, offset) = Record::in_ring(modes).slot(b, record, slot, vertex);
                let table = ring_table(b);
                let entry = self.context.abi.device.off_chip_ring_entry;
                let ring = load_table(b, table, Value::NONE, entry, 4);
                let mut access = ring_access(offset);
                access.coherence |= Coherence::READ_ONLY;
                b.emit(Op::Load(access), Type::B32, &[ring, address])
            }
        }))
    }

    pub(super) fn load_control_output(
        &self,
        b: &mut Builder,
        slot: Slot,
        vertex: Value,
    ) -> Result<Value> {
        let (record, layout) = (
            self.kept_record(b)?,
            Record::in_lds(&self.interface.tessellation),
        );
        let (address, offset) = layout.slot(b, record, slot, vertex);
        Ok(lds::load(b, address, offset, 1)[0])
    }

    pub(super) fn store_control_output(
        &self,
        b: &mut Builder,
        slot: Slot,
        [data, vertex]: [Value; 2],
    ) -> Result<()> {
        let (record, layout) = (
            self.kept_record(b)?,
            Record::in_lds(&self.interface.tessellation),
        );
        let vertex = vertex.present().unwrap_or_else(|| self.invocation(b));
        let (address, offset) = layout.slot(b, record, slot, vertex);
        let word = convert(b, data, Type::B32, Numeric::Unsigned);
        lds::store(b, address, offset, &[word]);
        Ok(())
    }

    fn stored_levels(&self) -> [bool; LEVELS as usize] {
        let (function, mut stored) = (&self.linked.function, [false; _]);
        for value in function.values() {
            if let Op::Vulkan(VulkanOp::StoreOutput {
                slot: Slot::BuiltIn { name, component },
                ..
            }) = function[value].op
            {
                match name {
                    BuiltIn::TessLevelOuter => stored[usize::from(component % 4)] = true,
                    BuiltIn::TessLevelInner => {
                        stored[OUTER_LEVELS as usize + usize::from(component % 2)] = true
                    }
                    _ => {}
                }
            }
        }
        stored
    }

    /// Each invocation passes on its vertex, and the first what belongs to the whole patch.
    fn pass_patch(&self, b: &mut Builder) -> Result<()> {
        let modes = &self.interface.tessellation;
        let device = &self.context.abi.device;
        let off_chip = (device.off_chip_ring_entry, Coherence::COHERENT);
        let (kept, passed) = (Record::in_lds(modes), Record::in_ring(modes));
        // With dynamic control points, the driver sizes LDS at each draw.
        let points = self.context.state.graphics.patch_control_points;
        let patch = u32::from(points.unwrap_or(0)) * self.input_stride() + kept.size();
        b.function.info.workgroup_bytes = patch * self.context.shader.patches.unwrap_or(0);

        let (source, target) = (self.kept_record(b)?, self.passed_record(b)?);
        let invocation = self.invocation(b);
        let (from, to) = (
            kept.vertex(b, source, invocation),
            passed.vertex(b, target, invocation),
        );
        let words = lds::load(b, from, 0, passed.vertex_words);
        store_to_ring(b, off_chip, (to, 0), &words);

        let is_first = b.with_constant(Alu::IEq, invocation, 0);
        b.begin_if(is_first);
        let mut levels = lds::load(b, source, kept.levels_start(), LEVELS);
        // A level that is never written is undefined, but the tessellator must be told something.
        let stored = self.stored_levels();
        for (_, level) in levels.iter_mut().enumerate().filter(|&(at, _)| !stored[at]) {
            *level = b.word(0);
        }
        let mut words = lds::load(b, source, kept.patch_start(), passed.patch_words);
        words.extend(&levels[..passed.level_words as usize]);
        store_to_ring(b, off_chip, (target, passed.patch_start()), &words);

        let order: &[usize] = match modes.domain.ok_or_else(|| lacks("a tessellation domain"))? {
            Domain::Isolines => &[1, 0],
            Domain::Triangles => &[0, 1, 2, 4],
            Domain::Quads => &[0, 1, 2, 3, 4, 5],
        };
        let factors: Vec<Value> = order.iter().map(|&level| levels[level]).collect();
        let start = self.context.system(b, System::FactorOffset)?;
        let patch = self.relative_patch(b);
        let offset = b.with_constant(Alu::IMul, patch, 4 * factors.len() as u64);
        let address = b.iadd(offset, start);
        // GFX12's tessellator reads memory past the caches.
        let mut coherence = Coherence::COHERENT;
        coherence.set(Coherence::VOLATILE, self.context.is_gfx12());
        let ring = (device.factor_ring_entry, coherence);
        let has_control_word = self.context.shader.hardware == HardwareStage::Hull;
        store_to_ring(
            b,
            ring,
            (address, 4 * u32::from(has_control_word)),
            &factors,
        );
        if has_control_word {
            let is_first_patch = b.with_constant(Alu::IEq, patch, 0);
            b.begin_if(is_first_patch);
            let word = b.word(CONTROL_WORD);
            store_to_ring(b, ring, (start, 0), &[word]);
            b.end();
        }
        b.end();
        Ok(())
    }
}
