//! The registers that a wave starts with.

use raddle_isa::{Features, Generation};
use smallvec::SmallVec;

use super::primitive::wave_primitives;
use super::{Context, lacks};
use crate::Result;
use crate::abi::{
    BitField, FragmentAbi, HardwareStage, PixelInputs, PrimitiveAbi, Stage, UserData, VertexAbi,
};
use crate::build::Builder;
use crate::ir::{Access, Alu, Coherence, HardwareOp, Op, Space, SubgroupOp, Type, Value};

/// The system SGPRs of a merged or NGG shader, which come before its user SGPRs.
pub mod merged {
    /// NGG only.
    pub const GROUP_INFO: u8 = 2;
    pub const WAVE_INFO: u8 = 3;
    /// The attribute ring's offset, from GFX11.
    pub const RING_OFFSET: u8 = 5;
    pub const USER_DATA: u8 = 8;
}

/// A value that the hardware puts in an SGPR, at a place that depends on the stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    OffChipOffset,
    FactorOffset,
    /// Of the wave's part of the ring into or out of a geometry shader.
    RingOffset,
    GeometryWave,
    /// The stream, and how many of the wave's vertices fit in its buffers.
    FeedbackState,
    /// The number of the wave's first vertex, from the buffers' offsets.
    FeedbackIndex,
    /// In words.
    FeedbackOffset(usize),
    ScratchOffset,
    Other,
}

/// The VGPR with an NGG shader's passed-through primitive.
pub const PRIMITIVE: u8 = 0;

/// An evaluation shader's VGPRs, from the first of its stage.
pub mod evaluation {
    pub const TESS_COORD: u8 = 0;
    pub const RELATIVE_PATCH: u8 = 2;
    pub const PATCH_ID: u8 = 3;
}

/// The registers of a control shader.
pub mod hull {
    /// An SGPR, from GFX11.
    pub const WAVE_ID: u8 = 5;

    pub const PATCH_ID: u8 = 0;
    pub const RELATIVE_IDS: u8 = 1;
    pub const FIRST_STAGE: u8 = 2;
}

/// Of a vertex shader that feeds a control shader, before GFX11: its lane in the workgroup.
pub const LOCAL_THREAD_ID: u8 = 1;
/// Of a vertex shader without NGG that feeds the rasteriser.
pub const LEGACY_PRIMITIVE_ID: u8 = 2;

/// The VGPRs that each bit of [`PixelInputs`] takes.
const PIXEL_INPUT_SIZES: [u8; 16] = [2, 2, 2, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1];

pub fn hardware(b: &mut Builder, op: HardwareOp, ty: Type, arguments: &[Value]) -> Value {
    b.emit(Op::Hardware(op), ty, arguments)
}

pub fn sgpr(b: &mut Builder, register: u8) -> Value {
    hardware(b, HardwareOp::ScalarArgument { register }, Type::B32, &[])
}

pub fn vgpr(b: &mut Builder, register: u8) -> Value {
    hardware(b, HardwareOp::VectorArgument { register }, Type::B32, &[])
}

pub fn field(b: &mut Builder, word: Value, field: BitField) -> Value {
    b.bit_field(word, field.shift.into(), field.bits.into())
}

pub fn lane_id(b: &mut Builder) -> Value {
    let all = b.constant(Type::B64, u64::MAX);
    b.emit(Op::Subgroup(SubgroupOp::CountBelow), Type::B32, &[all])
}

/// The address of the driver's table of ring descriptors.
pub fn ring_table(b: &mut Builder) -> Value {
    hardware(
        b,
        HardwareOp::ScalarArgument { register: 0 },
        Type::B64,
        &[],
    )
}

/// `count` words of the driver's own data, at `address + offset + constant`.
pub fn load_table(
    b: &mut Builder,
    address: Value,
    offset: Value,
    constant: u32,
    count: u8,
) -> Value {
    let access = Access {
        space: Space::Global,
        coherence: Coherence::READ_ONLY,
        align: 4,
        offset: constant,
    };
    let offset = offset.present().unwrap_or_else(|| b.word(0));
    b.emit(Op::Load(access), Type::B32.times(count), &[address, offset])
}

/// One of `count` four-word descriptors in a row that are all in use. It is loaded along with up
/// to three of its neighbours.
pub fn load_among(
    b: &mut Builder,
    address: Value,
    first_byte: u32,
    index: u32,
    count: u32,
) -> Value {
    let fits = |size: &u32| index - index % size + size <= count;
    let size = [4, 2].into_iter().find(fits).unwrap_or(1);
    let start = first_byte.wrapping_add(16 * (index - index % size));
    let all = load_table(b, address, Value::NONE, start, 4 * size as u8);
    let words = [0, 1, 2, 3].map(|word| b.extract(all, 4 * (index % size) as u8 + word));
    b.tuple(&words)
}

/// A copy of a descriptor, with one word changed.
pub fn patch(b: &mut Builder, descriptor: Value, word: u8, alu: Alu, bits: u32) -> Value {
    let count = b.ty(descriptor).count;
    let mut words: Vec<Value> = (0..count).map(|at| b.extract(descriptor, at)).collect();
    words[usize::from(word)] = b.with_constant(alu, words[usize::from(word)], bits.into());
    b.tuple(&words)
}

impl<'a> Context<'a> {
    pub fn is_merged(self) -> bool {
        self.shader.hardware.is_merged()
    }

    /// The number of a VGPR of the vertex or evaluation stage, which follow the later stage's.
    fn first_stage_register(self, position: u8) -> u8 {
        position
            + match self.shader.hardware {
                HardwareStage::MergedHull => hull::FIRST_STAGE,
                _ if !self.is_merged() => 0,
                _ if self.is_gfx12() => 3,
                _ => 5,
            }
    }

    /// Position 0 is a vertex shader's vertex id. See [`evaluation`] for the others.
    pub fn first_stage_vgpr(self, b: &mut Builder, position: u8) -> Value {
        if let Some(moved) = self.moved_ids[usize::from(position)].present() {
            return moved;
        }
        let usual = vgpr(b, self.first_stage_register(position));
        // A prolog has already put these registers right.
        let may_be_shifted = self.chip.has(Features::LS_VGPR_INIT_BUG)
            && self.shader.hardware == HardwareStage::MergedHull
            && self.shader.vertex != Some(VertexAbi::Prolog);
        if !may_be_shifted {
            return usual;
        }
        let (invocations, shifted) = (wave_primitives(b), vgpr(b, position));
        let is_shifted = b.with_constant(Alu::IEq, invocations, 0);
        b.select(is_shifted, shifted, usual)
    }

    pub fn instance_id(self, b: &mut Builder) -> Value {
        let position = match self.shader.hardware {
            _ if self.is_gfx12() => 1,
            _ if !self.is_gcn() => 3,
            HardwareStage::Local | HardwareStage::MergedHull => 2,
            _ => 1,
        };
        self.first_stage_vgpr(b, position)
    }

    /// The first of the VGPRs that a prolog loads.
    pub fn prolog_outputs(self) -> u8 {
        self.first_stage_register(if self.is_gfx12() { 2 } else { 4 })
    }

    /// The number of the first system SGPR of a stage before the rasteriser, and what they hold.
    fn system_sgprs(self) -> (u8, SmallVec<[System; 8]>) {
        use {HardwareStage::*, System::*};
        let evaluates = self.shader.stage == Stage::TessellationEvaluation;
        let feedback = self.feedback;
        let mut values = SmallVec::from_slice(match self.shader.hardware {
            MergedHull => &[OffChipOffset, Other, FactorOffset],
            MergedGeometry | Primitive => &[RingOffset, Other, OffChipOffset],
            Hull => &[OffChipOffset, FactorOffset],
            Export if evaluates => &[OffChipOffset, Other, RingOffset],
            Export => &[RingOffset],
            Geometry => &[RingOffset, GeometryWave],
            Vertex | Copy if feedback.is_active() => &[FeedbackState, FeedbackIndex],
            Vertex if evaluates => &[Other],
            _ => &[],
        });
        if matches!(self.shader.hardware, Vertex | Copy) {
            values.extend(feedback.used().map(|(buffer, _)| FeedbackOffset(buffer)));
            values.extend(evaluates.then_some(OffChipOffset));
        }
        values.push(ScratchOffset);
        let first = match self.is_merged() {
            true => merged::GROUP_INFO,
            false => self.shader.user_sgprs.count,
        };
        (first, values)
    }

    fn system_register(self, wanted: System) -> Option<u8> {
        let (first, values) = self.system_sgprs();
        Some(first + values.iter().position(|&value| value == wanted)? as u8)
    }

    pub fn system(self, b: &mut Builder, wanted: System) -> Result<Value> {
        let register = self.system_register(wanted).ok_or_else(|| lacks(wanted))?;
        Ok(sgpr(b, register))
    }

    /// That of a geometry or NGG lane's input primitive.
    pub fn primitive_id(self, b: &mut Builder) -> Value {
        vgpr(b, if self.is_gfx12() { 1 } else { 2 })
    }

    pub fn geometry_invocation(self, b: &mut Builder) -> Value {
        let (register, shift) = match self.shader.hardware {
            HardwareStage::Geometry => (7, 0),
            _ if self.is_gfx12() => (0, 27),
            _ => (3, 0),
        };
        let word = vgpr(b, register);
        b.bit_field(word, shift, 5)
    }

    /// The lane, within the workgroup, of one vertex of a primitive that is not passed through.
    /// Before GFX9, the word of the ring at which the vertex starts.
    pub fn input_vertex(self, b: &mut Builder, number: u32) -> Value {
        if !self.is_merged() {
            return vgpr(b, [0, 1, 3, 4, 5, 6][number as usize]);
        }
        let (register, shift, bits) = match self.is_gfx12() {
            true => ([0, 2][number as usize / 3], 9 * (number % 3), 8),
            false => ([0, 1, 4][number as usize / 2], 16 * (number % 2), 16),
        };
        let word = vgpr(b, register);
        b.bit_field(word, shift, bits)
    }

    /// What a vertex's index is multiplied by, for each corner of an exported primitive.
    pub fn corner_scale(self, corner: u32) -> u32 {
        1 << (corner * if self.is_gfx12() { 9 } else { 10 })
    }

    /// The lane of one corner of a primitive as it is exported.
    pub fn corner(self, b: &mut Builder, primitive: Value, corner: u32) -> Value {
        b.bit_field(primitive, self.corner_scale(corner).ilog2(), u8::BITS)
    }

    pub fn primitive(self) -> Result<&'a PrimitiveAbi> {
        self.shader
            .primitive
            .as_ref()
            .ok_or_else(|| lacks("vertex exports"))
    }

    pub fn fragment(self) -> Result<&'a FragmentAbi> {
        let fragment = self.shader.fragment.as_ref();
        fragment.ok_or_else(|| lacks("fragment state"))
    }

    /// The word at `position` of a value in user SGPRs.
    pub fn user_word(self, b: &mut Builder, data: UserData, position: u8) -> Result<Value> {
        let index = self.shader.user_sgprs.find(data);
        let index = index.ok_or_else(|| lacks(data))?;
        let first = u8::from(self.is_merged()) * merged::USER_DATA;
        Ok(sgpr(b, first + index + position))
    }

    pub fn user(self, b: &mut Builder, data: UserData) -> Result<Value> {
        self.user_word(b, data, 0)
    }

    pub fn has_user(self, data: UserData) -> bool {
        self.shader.user_sgprs.find(data).is_some()
    }

    /// The full address of one of the driver's 32-bit pointers.
    pub fn widen(self, b: &mut Builder, pointer: Value) -> Value {
        let high = b.word(self.abi.device.address_high);
        b.binary(Alu::Pack, pointer, high)
    }

    pub fn user_address(self, b: &mut Builder, data: UserData) -> Result<Value> {
        let pointer = self.user(b, data)?;
        Ok(self.widen(b, pointer))
    }

    pub fn workgroup_id(self, b: &mut Builder, axis: usize) -> Result<Value> {
        if !self.is_gfx12() {
            return self.compute_sgpr(b, axis);
        }
        let (register, shift, bits) = [(9, 0, 32), (7, 0, 16), (7, 16, 16)][axis];
        let word = hardware(b, HardwareOp::TrapRegister { register }, Type::B32, &[]);
        Ok(b.bit_field(word, shift, bits))
    }

    /// The number of a compute shader's wave within its workgroup.
    pub fn wave_in_workgroup(self, b: &mut Builder) -> Result<Value> {
        const INFO: usize = 3;
        let (word, shift) = match self.chip.generation() {
            Generation::Gfx12 => (
                hardware(b, HardwareOp::TrapRegister { register: 8 }, Type::B32, &[]),
                25,
            ),
            // The ordered-append number counts the waves, since RADV does not use it.
            generation if generation <= Generation::Gfx10 => (self.compute_sgpr(b, INFO)?, 6),
            _ => (self.compute_sgpr(b, INFO)?, 20),
        };
        Ok(b.bit_field(word, shift, 5))
    }

    pub fn workgroup_count(self, b: &mut Builder, axis: u8) -> Result<Value> {
        if self.chip.generation() >= Generation::Gfx10_3 {
            return self.user_word(b, UserData::NumWorkgroups, axis);
        }
        let low = self.user_word(b, UserData::NumWorkgroups, 0)?;
        let high = self.user_word(b, UserData::NumWorkgroups, 1)?;
        let address = b.binary(Alu::Pack, low, high);
        Ok(load_table(b, address, Value::NONE, 4 * u32::from(axis), 1))
    }

    /// Before GFX12, the workgroup's three ids and then its info word come in SGPRs, each if enabled.
    fn compute_sgpr(self, b: &mut Builder, position: usize) -> Result<Value> {
        let enabled = self.compute_sgprs();
        if enabled.get(position) != Some(&true) {
            return Err(lacks("a workgroup SGPR"));
        }
        let before = enabled[..position].iter().filter(|&&on| on).count();
        Ok(sgpr(b, self.shader.user_sgprs.count + before as u8))
    }

    fn compute_sgprs(self) -> [bool; 4] {
        let compute = self.shader.compute.unwrap_or_default();
        let [x, y, z] = compute.workgroup_id;
        [x, y, z, compute.workgroup_info]
    }

    /// Says where in LDS each quad's attributes are.
    pub fn primitive_mask(self, b: &mut Builder) -> Value {
        sgpr(b, self.shader.user_sgprs.count)
    }

    pub fn scratch_offset_sgpr(self) -> Option<u8> {
        let after_user = |system: usize| self.shader.user_sgprs.count + system as u8;
        (!self.is_gfx11()).then(|| match self.shader.stage {
            Stage::Compute | Stage::Task => {
                after_user(self.compute_sgprs().iter().filter(|&&on| on).count())
            }
            Stage::Fragment => {
                self.after_collision_sgpr()
                    + u8::from(self.fragment().is_ok_and(|it| it.provoking_vertices))
            }
            _ => self
                .system_register(System::ScratchOffset)
                .unwrap_or_default(),
        })
    }

    /// The VGPR at `position` of one of a fragment shader's inputs.
    pub fn pixel_input(self, b: &mut Builder, input: PixelInputs, position: u8) -> Result<Value> {
        let fragment = self.fragment()?;
        if !fragment.inputs_enabled.contains(input) {
            return Err(lacks(input));
        }
        let earlier = fragment.inputs_addressed.bits() & (input.bits() - 1);
        let sizes = (0..).zip(PIXEL_INPUT_SIZES);
        let taken = sizes.map(|(bit, size)| size * u8::from(earlier >> bit & 1 != 0));
        Ok(vgpr(b, taken.sum::<u8>() + position))
    }
}
