//! Which opcode moves what.

use raddle_isa::Opcode::{self, *};

use crate::ir::hardware::{BufferFormat, ImageInstruction, ImageOpcode, ImageVariant};
use crate::ir::{AtomicOp, Space};

/// For 1, 2, 4, 8, 12 and 16 bytes.
fn by_size(opcodes: [Opcode; 6], bytes: u32) -> Opcode {
    opcodes[if bytes < 4 { bytes - 1 } else { bytes / 4 + 1 } as usize]
}

#[rustfmt::skip]
pub fn load(space: Space, bytes: u32) -> Opcode {
    by_size(match space {
        Space::Workgroup => [DsLoadU8, DsLoadU16, DsLoadB32, DsLoadB64, DsLoadB96, DsLoadB128],
        Space::Global => [GlobalLoadU8, GlobalLoadU16, GlobalLoadB32,
                          GlobalLoadB64, GlobalLoadB96, GlobalLoadB128],
        Space::Scratch => [ScratchLoadU8, ScratchLoadU16, ScratchLoadB32,
                           ScratchLoadB64, ScratchLoadB96, ScratchLoadB128],
        _ => [BufferLoadU8, BufferLoadU16, BufferLoadB32,
              BufferLoadB64, BufferLoadB96, BufferLoadB128],
    }, bytes)
}

#[rustfmt::skip]
pub fn store(space: Space, bytes: u32) -> Opcode {
    by_size(match space {
        Space::Workgroup => [DsStoreB8, DsStoreB16, DsStoreB32,
                             DsStoreB64, DsStoreB96, DsStoreB128],
        Space::Global => [GlobalStoreB8, GlobalStoreB16, GlobalStoreB32,
                          GlobalStoreB64, GlobalStoreB96, GlobalStoreB128],
        Space::Scratch => [ScratchStoreB8, ScratchStoreB16, ScratchStoreB32,
                           ScratchStoreB64, ScratchStoreB96, ScratchStoreB128],
        _ => [BufferStoreB8, BufferStoreB16, BufferStoreB32,
              BufferStoreB64, BufferStoreB96, BufferStoreB128],
    }, bytes)
}

pub fn sign_extending(load: Opcode) -> Option<Opcode> {
    Some(match load {
        BufferLoadU8 => BufferLoadI8,
        BufferLoadU16 => BufferLoadI16,
        GlobalLoadU8 => GlobalLoadI8,
        GlobalLoadU16 => GlobalLoadI16,
        FlatLoadU8 => FlatLoadI8,
        FlatLoadU16 => FlatLoadI16,
        DsLoadU8 => DsLoadI8,
        DsLoadU16 => DsLoadI16,
        _ => return None,
    })
}

/// `dwords` is a power of two.
pub fn scalar_load(space: Space, dwords: u32) -> Opcode {
    let opcodes = match space {
        Space::Global => [SLoadB32, SLoadB64, SLoadB128, SLoadB256, SLoadB512],
        _ => [
            SBufferLoadB32,
            SBufferLoadB64,
            SBufferLoadB128,
            SBufferLoadB256,
            SBufferLoadB512,
        ],
    };
    opcodes[dwords.ilog2() as usize]
}

#[rustfmt::skip]
pub fn indexed(format: BufferFormat, stores: bool, dwords: u8) -> Option<Opcode> {
    let opcodes = match (format, stores) {
        (BufferFormat::Raw, false) => [BufferLoadB32, BufferLoadB64, BufferLoadB96, BufferLoadB128],
        (BufferFormat::Raw, true) =>
            [BufferStoreB32, BufferStoreB64, BufferStoreB96, BufferStoreB128],
        (BufferFormat::Descriptor, false) =>
            [BufferLoadFormatX, BufferLoadFormatXy, BufferLoadFormatXyz, BufferLoadFormatXyzw],
        (BufferFormat::Descriptor, true) =>
            [BufferStoreFormatX, BufferStoreFormatXy, BufferStoreFormatXyz, BufferStoreFormatXyzw],
        (BufferFormat::Typed(_), false) =>
            [TbufferLoadFormatX, TbufferLoadFormatXy, TbufferLoadFormatXyz, TbufferLoadFormatXyzw],
        (BufferFormat::Typed(_), true) => [TbufferStoreFormatX, TbufferStoreFormatXy,
                                           TbufferStoreFormatXyz, TbufferStoreFormatXyzw],
    };
    opcodes.get(usize::from(dwords).checked_sub(1)?).copied()
}

/// Buffer, global, LDS and returning LDS opcodes: for 32 bits, then for 64 if there are any.
#[rustfmt::skip]
pub fn atomic(op: AtomicOp, space: Space, is_wide: bool, returns: bool) -> Option<Opcode> {
    use AtomicOp::*;
    let rows: &[[Opcode; 4]] = match op {
        Exchange => &[
            [BufferAtomicSwapB32, GlobalAtomicSwapB32, DsStorexchgRtnB32, DsStorexchgRtnB32],
            [BufferAtomicSwapB64, GlobalAtomicSwapB64, DsStorexchgRtnB64, DsStorexchgRtnB64]],
        CompareExchange => &[
            [BufferAtomicCmpswapB32, GlobalAtomicCmpswapB32, DsCmpstoreB32, DsCmpstoreRtnB32],
            [BufferAtomicCmpswapB64, GlobalAtomicCmpswapB64, DsCmpstoreB64, DsCmpstoreRtnB64]],
        Add => &[[BufferAtomicAddU32, GlobalAtomicAddU32, DsAddU32, DsAddRtnU32],
                 [BufferAtomicAddU64, GlobalAtomicAddU64, DsAddU64, DsAddRtnU64]],
        Sub => &[[BufferAtomicSubU32, GlobalAtomicSubU32, DsSubU32, DsSubRtnU32],
                 [BufferAtomicSubU64, GlobalAtomicSubU64, DsSubU64, DsSubRtnU64]],
        UMin => &[[BufferAtomicMinU32, GlobalAtomicMinU32, DsMinU32, DsMinRtnU32],
                  [BufferAtomicMinU64, GlobalAtomicMinU64, DsMinU64, DsMinRtnU64]],
        UMax => &[[BufferAtomicMaxU32, GlobalAtomicMaxU32, DsMaxU32, DsMaxRtnU32],
                  [BufferAtomicMaxU64, GlobalAtomicMaxU64, DsMaxU64, DsMaxRtnU64]],
        SMin => &[[BufferAtomicMinI32, GlobalAtomicMinI32, DsMinI32, DsMinRtnI32],
                  [BufferAtomicMinI64, GlobalAtomicMinI64, DsMinI64, DsMinRtnI64]],
        SMax => &[[BufferAtomicMaxI32, GlobalAtomicMaxI32, DsMaxI32, DsMaxRtnI32],
                  [BufferAtomicMaxI64, GlobalAtomicMaxI64, DsMaxI64, DsMaxRtnI64]],
        And => &[[BufferAtomicAndB32, GlobalAtomicAndB32, DsAndB32, DsAndRtnB32],
                 [BufferAtomicAndB64, GlobalAtomicAndB64, DsAndB64, DsAndRtnB64]],
        Or => &[[BufferAtomicOrB32, GlobalAtomicOrB32, DsOrB32, DsOrRtnB32],
                [BufferAtomicOrB64, GlobalAtomicOrB64, DsOrB64, DsOrRtnB64]],
        Xor => &[[BufferAtomicXorB32, GlobalAtomicXorB32, DsXorB32, DsXorRtnB32],
                 [BufferAtomicXorB64, GlobalAtomicXorB64, DsXorB64, DsXorRtnB64]],
        FAdd => &[[BufferAtomicAddF32, GlobalAtomicAddF32, DsAddF32, DsAddRtnF32]],
        FMin => &[[BufferAtomicMinF32, GlobalAtomicMinF32, DsMinF32, DsMinRtnF32],
                  [BufferAtomicFminX2, GlobalAtomicFminX2, DsMinF64, DsMinRtnF64]],
        FMax => &[[BufferAtomicMaxF32, GlobalAtomicMaxF32, DsMaxF32, DsMaxRtnF32],
                  [BufferAtomicFmaxX2, GlobalAtomicFmaxX2, DsMaxF64, DsMaxRtnF64]],
        OrderedAdd => return (space == Space::Global).then_some(GlobalAtomicOrderedAddB64),
    };
    let column = match space {
        Space::Buffer => 0,
        Space::Global => 1,
        Space::Workgroup => 2 + usize::from(returns),
        _ => return None,
    };
    Some(rows.get(usize::from(is_wide))?[column])
}

fn image_atomic(op: AtomicOp, is_gfx12: bool) -> Option<Opcode> {
    Some(match op {
        AtomicOp::Exchange => ImageAtomicSwap,
        AtomicOp::CompareExchange => ImageAtomicCmpswap,
        AtomicOp::Add => ImageAtomicAdd,
        AtomicOp::Sub => ImageAtomicSub,
        AtomicOp::UMin => ImageAtomicUmin,
        AtomicOp::UMax => ImageAtomicUmax,
        AtomicOp::SMin => ImageAtomicSmin,
        AtomicOp::SMax => ImageAtomicSmax,
        AtomicOp::And => ImageAtomicAnd,
        AtomicOp::Or => ImageAtomicOr,
        AtomicOp::Xor => ImageAtomicXor,
        AtomicOp::FAdd => ImageAtomicAddFlt,
        AtomicOp::FMin if is_gfx12 => ImageAtomicMinFlt,
        AtomicOp::FMax if is_gfx12 => ImageAtomicMaxFlt,
        AtomicOp::FMin => ImageAtomicFmin,
        AtomicOp::FMax => ImageAtomicFmax,
        AtomicOp::OrderedAdd => return None,
    })
}

/// Each row has the plain form, `_c`, `_o`, and both.
#[rustfmt::skip]
pub fn image(image: ImageInstruction, is_gfx12: bool) -> Option<Opcode> {
    use ImageOpcode::*;
    let [compare, bias, level, zero, gradients, clamp, offset] = [
        ImageVariant::COMPARE, ImageVariant::BIAS, ImageVariant::LEVEL, ImageVariant::LEVEL_ZERO,
        ImageVariant::GRADIENTS, ImageVariant::CLAMP, ImageVariant::OFFSET,
    ].map(|suffix| image.variant.contains(suffix));
    let row = match (image.action, clamp) {
        (Load, _) => return Some(if level { ImageLoadMip } else { ImageLoad }),
        (LoadSamples, _) => return Some(ImageMsaaLoad),
        (Store, _) => return Some(if level { ImageStoreMip } else { ImageStore }),
        (Atomic(op), _) => return image_atomic(op, is_gfx12),
        (GetLod, _) => return Some(ImageGetLod),
        (_, true) if level || zero => return None,
        (Sample, _) if level => [ImageSampleL, ImageSampleCL, ImageSampleLO, ImageSampleCLO],
        (Sample, _) if zero => [ImageSampleLz, ImageSampleCLz, ImageSampleLzO, ImageSampleCLzO],
        (Sample, false) if bias => [ImageSampleB, ImageSampleCB, ImageSampleBO, ImageSampleCBO],
        (Sample, true) if bias =>
            [ImageSampleBCl, ImageSampleCBCl, ImageSampleBClO, ImageSampleCBClO],
        (Sample, false) if gradients =>
            [ImageSampleD, ImageSampleCD, ImageSampleDO, ImageSampleCDO],
        (Sample, true) if gradients =>
            [ImageSampleDCl, ImageSampleCDCl, ImageSampleDClO, ImageSampleCDClO],
        (Sample, false) => [ImageSample, ImageSampleC, ImageSampleO, ImageSampleCO],
        (Sample, true) => [ImageSampleCl, ImageSampleCCl, ImageSampleClO, ImageSampleCClO],
        (Gather, _) if gradients => return None,
        (Gather, _) if level => [ImageGather4L, ImageGather4CL, ImageGather4LO, ImageGather4CLO],
        (Gather, _) if zero => [ImageGather4Lz, ImageGather4CLz, ImageGather4LzO, ImageGather4CLzO],
        (Gather, false) if bias => [ImageGather4B, ImageGather4CB, ImageGather4BO, ImageGather4CBO],
        (Gather, true) if bias =>
            [ImageGather4BCl, ImageGather4CBCl, ImageGather4BClO, ImageGather4CBClO],
        (Gather, false) => [ImageGather4, ImageGather4C, ImageGather4O, ImageGather4CO],
        (Gather, true) => [ImageGather4Cl, ImageGather4CCl, ImageGather4ClO, ImageGather4CClO],
    };
    Some(row[usize::from(compare) + 2 * usize::from(offset)])
}
