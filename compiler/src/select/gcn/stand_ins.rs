//! Instructions that a chip lacks, made of those that it has.

use raddle_isa::Opcode::{self, *};
use raddle_isa::{Type, Valu};
use smallvec::SmallVec;

use crate::ir;
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::{Place, Source, emit};
use crate::select::values::constant_bits;

/// The operation on singles that does the work of one on halves.
#[rustfmt::skip]
fn on_singles(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        VAddF16 => VAddF32, VSubF16 => VSubF32, VMulF16 => VMulF32, VFmaF16 => VFmaF32,
        VMinF16 => VMinF32, VMaxF16 => VMaxF32, VLdexpF16 => VLdexpF32,
        VRcpF16 => VRcpF32, VRsqF16 => VRsqF32, VSqrtF16 => VSqrtF32,
        VExpF16 => VExpF32, VLogF16 => VLogF32, VSinF16 => VSinF32, VCosF16 => VCosF32,
        VFloorF16 => VFloorF32, VCeilF16 => VCeilF32, VTruncF16 => VTruncF32,
        VRndneF16 => VRndneF32, VFractF16 => VFractF32,
        VFrexpMantF16 => VFrexpMantF32, VFrexpExpI16F16 => VFrexpExpI32F32,
        VCvtI16F16 => VCvtI32F32, VCvtU16F16 => VCvtU32F32,
        VCmpEqF16 => VCmpEqF32, VCmpLgF16 => VCmpLgF32,
        VCmpLtF16 => VCmpLtF32, VCmpGeF16 => VCmpGeF32,
        _ => return None,
    })
}

impl Selector<'_> {
    /// The result of an instruction that the chip does not have.
    #[cold]
    pub(in crate::select) fn stand_in(
        &mut self,
        opcode: Opcode,
        sources: &[Source],
        valu: Valu,
    ) -> Option<Operand> {
        Some(match (opcode, sources) {
            (VAddNcU32, _) => self.alu_with(VAddCoU32, sources, valu),
            (VSubNcU32, _) => self.alu_with(VSubCoU32, sources, valu),
            (VFmaF16, _) if self.has(VFmaLegacyF16) => self.alu_with(VFmaLegacyF16, sources, valu),
            (VLshlrevB64, &[count, pair]) => emit!(self, VLshlB64, pair, count),
            (VLshrrevB64, &[count, pair]) => emit!(self, VLshrB64, pair, count),
            (VAshrrevI64, &[count, pair]) => emit!(self, VAshrI64, pair, count),
            (VLshlOrB32, &[a, b, c]) => emit!(self, VOrB32, emit!(self, VLshlrevB32, b, a), c),
            (VAndOrB32, &[a, b, c]) => emit!(self, VOrB32, emit!(self, VAndB32, a, b), c),
            (VOr3B32, &[a, b, c]) => emit!(self, VOrB32, emit!(self, VOrB32, a, b), c),
            (VXnorB32, &[a, b]) => emit!(self, VNotB32, emit!(self, VXorB32, a, b)),
            (SMulHiU32, _) => emit!(self, VReadfirstlaneB32, self.alu(VMulHiU32, sources)),
            (SMulHiI32, _) => emit!(self, VReadfirstlaneB32, self.alu(VMulHiI32, sources)),
            (SPackLlB32B16 | SPackLhB32B16, &[low, high]) => {
                let high = match opcode {
                    SPackLlB32B16 => emit!(self, SLshlB32, high, 16),
                    _ => emit!(self, SAndB32, high, 0xffff_0000),
                };
                emit!(self, SOrB32, emit!(self, SAndB32, low, 0xffff), high)
            }
            _ => return self.through_singles(opcode, sources, valu),
        })
    }

    fn as_single(&mut self, half: Source) -> Source {
        let constant = match half.place {
            Place::Constant(bits) => Some(bits),
            Place::Value(value) => constant_bits(self.word(value, 0)).map(u64::from),
            Place::Operand(word) => constant_bits(word).map(u64::from),
        };
        let Some(bits) = constant else {
            return emit!(self, VCvtF32F16, half).into();
        };
        let number = ir::Type::B16.float(bits & ir::Type::B16.mask());
        let place = Place::Constant(ir::Type::B32.float_bits(number));
        Source { place, ..half }
    }

    /// GFX7 can only convert halves. A single is wide enough that rounding twice does no harm.
    fn through_singles(
        &mut self,
        opcode: Opcode,
        sources: &[Source],
        valu: Valu,
    ) -> Option<Operand> {
        let wide = on_singles(opcode)?;
        let widen = |(&source, &ty): (&Source, &Type)| match ty {
            Type::F16 => self.as_single(source),
            _ => source,
        };
        let sources = sources.iter().zip(opcode.operands()).map(widen);
        let sources: SmallVec<[Source; 3]> = sources.collect();
        let result = self.alu_with(wide, &sources, valu);
        Some(match opcode.definitions() {
            [Type::F16] => emit!(self, VCvtF16F32, result),
            _ => result,
        })
    }
}
