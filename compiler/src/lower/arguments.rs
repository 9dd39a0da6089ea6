//! The registers that a wave starts with.

use super::{Context, lacks};
use crate::Result;
use crate::abi::{BitField, FragmentAbi, PixelInputs, PrimitiveAbi, Stage, UserData};
use crate::build::Builder;
use crate::ir::{Access, Alu, Coherence, HardwareOp, Op, Space, SubgroupOp, Type, Value};

/// The system SGPRs of an NGG shader, which come before its user SGPRs.
pub mod merged {
    pub const GROUP_INFO: u8 = 2;
    pub const WAVE_INFO: u8 = 3;
    pub const OFF_CHIP_OFFSET: u8 = 4;
    /// The attribute ring's offset from GFX11, and before it the scratch offset.
    pub const RING_OFFSET: u8 = 5;
    pub const USER_DATA: u8 = 8;
}

/// The VGPRs of an NGG shader.
pub mod ngg {
    /// A passed-through primitive, or a geometry shader's vertices 0 and 1.
    pub const PRIMITIVE: u8 = 0;
    /// Each has the indices of two of a geometry shader's input vertices.
    pub const VERTEX_PAIRS: [u8; 3] = [0, 1, 4];
    pub const PRIMITIVE_ID: u8 = 2;
    pub const INVOCATION_ID: u8 = 3;
    /// Those of a vertex shader start here, or these three of an evaluation shader.
    pub const FIRST_STAGE: u8 = 5;
    pub const TESS_COORD: u8 = FIRST_STAGE;
    pub const RELATIVE_PATCH: u8 = 7;
    pub const PATCH_ID: u8 = 8;
}

/// The registers of a merged vertex and control shader. `s3` and the user data are as in NGG.
pub mod hull {
    pub const OFF_CHIP_OFFSET: u8 = 2;
    pub const FACTOR_OFFSET: u8 = 4;
    /// From GFX11.
    pub const WAVE_ID: u8 = 5;

    pub const PATCH_ID: u8 = 0;
    pub const RELATIVE_IDS: u8 = 1;
    pub const FIRST_STAGE: u8 = 2;
    /// Before GFX11.
    pub const THREAD_ID: u8 = 3;
}

/// A vertex shader's VGPRs, from the first of its stage.
pub mod vertex {
    pub const VERTEX_ID: u8 = 0;
    pub const INSTANCE_ID: u8 = 3;
    pub const PROLOG_OUTPUTS: u8 = 4;
}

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

/// A copy of a descriptor, with one word changed.
pub fn patch(b: &mut Builder, descriptor: Value, word: u8, alu: Alu, bits: u32) -> Value {
    let count = b.ty(descriptor).count;
    let mut words: Vec<Value> = (0..count).map(|at| b.extract(descriptor, at)).collect();
    words[usize::from(word)] = b.with_constant(alu, words[usize::from(word)], bits.into());
    b.tuple(&words)
}

impl<'a> Context<'a> {
    pub fn is_merged(self) -> bool {
        self.shader.stage < Stage::Fragment
    }

    /// The number of one of the [`vertex`] registers.
    pub fn vertex_vgpr(self, register: u8) -> u8 {
        match self.shader.stage {
            Stage::TessellationControl => hull::FIRST_STAGE + register,
            _ => ngg::FIRST_STAGE + register,
        }
    }

    pub fn primitive(self) -> Result<&'a PrimitiveAbi> {
        self.shader.primitive.as_ref().ok_or_else(|| lacks("NGG"))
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

    /// Compute shaders get the workgroup's three ids and then its info word, each if enabled.
    pub fn compute_sgpr(self, b: &mut Builder, position: usize) -> Result<Value> {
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
            Stage::Compute => after_user(self.compute_sgprs().iter().filter(|&&on| on).count()),
            Stage::Fragment => {
                after_user(1 + usize::from(self.fragment().is_ok_and(|it| it.provoking_vertices)))
            }
            _ => merged::RING_OFFSET,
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
