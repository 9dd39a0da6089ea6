//! Builds the operation that an instruction's opcode and modifiers describe.

use raddle_isa::{
    Flags, Format, Instruction, Omod, Opcode, Register, Sdwa, Select, Swizzle, Valu, WaveSize,
};

use super::alu::{Alu, Placement, Rest, Taint};
use super::kernel::{Kernel, Type};
use super::source::{Origin, Part, Shuffle, Source};
use super::{compare, integer, real};
use crate::bits::bit;
use crate::program::unsupported;
use crate::{FaultKind, Generation};

/// The kernel of an opcode. Forms that differ only in where operands come from share one.
fn find_kernel(opcode: Opcode, generation: Generation, valu: Valu) -> Result<Kernel, FaultKind> {
    let name = opcode
        .name()
        .trim_start_matches("v_")
        .trim_start_matches("s_");
    let by_neg = [bit(valu.neg, 0), bit(valu.neg, 1)];
    let stem = match name {
        "dot2_u32_u16" => return Ok(integer::dot(16, [false; 2], false)),
        "dot4_u32_u8" => return Ok(integer::dot(8, [false; 2], false)),
        "dot8_u32_u4" => return Ok(integer::dot(4, [false; 2], false)),
        "dot2_i32_i16" => return Ok(integer::dot(16, [true; 2], true)),
        "dot4_i32_i8" | "dot4c_i32_i8" => return Ok(integer::dot(8, [true; 2], true)),
        "dot8_i32_i4" => return Ok(integer::dot(4, [true; 2], true)),
        "dot4_i32_iu8" => return Ok(integer::dot(8, by_neg, true)),
        "dot8_i32_iu4" => return Ok(integer::dot(4, by_neg, true)),
        "cvt_hi_f32_f16" => "cvt_f32_f16",
        "mac_f32" | "madak_f32" | "madmk_f32" => "mad_f32",
        "mac_f16" | "madak_f16" | "madmk_f16" | "mad_legacy_f16" => "mad_f16",
        "mad_legacy_u16" => "mad_u16",
        "mad_legacy_i16" => "mad_i16",
        "fma_legacy_f16" => "fma_f16",
        "div_fixup_legacy_f16" => "div_fixup_f16",
        "sin_f32" if generation < Generation::Gfx9 => "bounded_sin_f32",
        "cos_f32" if generation < Generation::Gfx9 => "bounded_cos_f32",
        "mac_legacy_f32" => "mad_legacy_f32",
        "dot2acc_f32_f16" => "dot2_f32_f16",
        "fmac_f32" | "fmaak_f32" | "fmamk_f32" | "fma_mix_f32" => "fma_f32",
        "fmac_f16" | "fmaak_f16" | "fmamk_f16" | "pk_fmac_f16" => "fma_f16",
        "fmac_dx9_zero_f32" => "fma_dx9_zero_f32",
        "fma_mixlo_f16" | "fma_mixhi_f16" => "fma_mix_f16",
        "interp_p2_f16" | "interp_p2_f16_f32" | "interp_p2_rtz_f16_f32" => "fma_mix_f16",
        "interp_mov_f32" => "mov_b32",
        "pk_add_u16" => "add_nc_u16",
        "pk_add_i16" => "add_nc_i16",
        "pk_sub_u16" => "sub_nc_u16",
        "pk_sub_i16" => "sub_nc_i16",
        _ if name.starts_with("interp_") => "fma_f32",
        _ => name.trim_start_matches("pk_"),
    };
    match stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpx_")) {
        Some(comparison) => compare::find(comparison),
        None => integer::find(stem).or_else(|| real::find(stem)),
    }
    .ok_or_else(|| unsupported(opcode.name()))
}

/// Whether a 16-bit result leaves the other half of its register alone, and does not clear it.
fn keeps_other_half(opcode: Opcode, generation: Generation) -> bool {
    use Opcode::*;
    match generation {
        Generation::Gfx7 | Generation::Gfx8 => false,
        Generation::Gfx9 => {
            opcode.takes_opsel(generation.isa())
                || matches!(opcode, VMacF16 | VMadakF16 | VMadmkF16 | VInterpP2F16)
        }
        _ => true,
    }
}

fn forced_mode(opcode: Opcode, generation: Generation) -> u8 {
    const TOWARD_ZERO: u8 = 0x0f;
    const KEEP_DENORMALS: u8 = 0xf0;
    let name = opcode.name();
    let only_picks = ["v_min", "v_max", "v_med3"]
        .iter()
        .any(|stem| name.starts_with(stem));
    if name.starts_with("v_interp") && name.contains("rtz") {
        TOWARD_ZERO
    } else if only_picks && generation < Generation::Gfx9 {
        KEEP_DENORMALS
    } else {
        0
    }
}

/// The operation with its registers, its clamp and `omod`, but no other modifier.
fn plain(instruction: &Instruction, generation: Generation) -> Result<Alu, FaultKind> {
    let (opcode, valu) = (instruction.opcode, instruction.modifiers.valu());
    let kernel = find_kernel(opcode, generation, valu)?;
    let float = kernel.result.is_float();
    if valu.clamp && !(float || kernel.saturates || kernel.result == Type::Absent) {
        return Err(unsupported("clamp on this opcode"));
    }
    if valu.omod != Omod::None && !float {
        return Err(unsupported("omod on this opcode"));
    }
    let present = kernel
        .sources
        .into_iter()
        .enumerate()
        .filter(|&(_, ty)| ty != Type::Absent);
    let sources = present.map(|(index, ty)| {
        let constant_type = opcode
            .operands()
            .get(index)
            .copied()
            .unwrap_or(raddle_isa::Type::F32);
        Source::new(
            Origin::Operand(instruction.operand(index), constant_type),
            ty,
        )
    });
    let definitions = instruction.definitions();
    let rest = if keeps_other_half(opcode, generation) {
        Rest::Kept
    } else {
        Rest::Zero
    };
    Ok(Alu {
        sources: sources.collect(),
        shuffle: match valu.swizzle {
            dpp if dpp.is_dpp() => {
                Some(Shuffle::dpp(dpp, generation).ok_or_else(|| unsupported("this DPP control"))?)
            }
            _ => None,
        },
        taint: match opcode {
            Opcode::VCndmaskB32 | Opcode::VCndmaskB16 => Taint::Selected,
            Opcode::VPermB32
            | Opcode::VAlignbyteB32
            | Opcode::VPackB32F16
            | Opcode::VCvtPkRtzF16F32 => Taint::Parts,
            Opcode::VCvtPkU8F32 => Taint::Inserted,
            _ if opcode.name().starts_with("v_cvt_pk_") => Taint::Parts,
            _ => Taint::Any,
        },
        clamp: valu.clamp,
        scale: match valu.omod {
            Omod::None => None,
            Omod::Times2 => Some(2.0),
            Omod::Times4 => Some(4.0),
            Omod::Half => Some(0.5),
        },
        uniform: false,
        forced_mode: forced_mode(opcode, generation),
        result: definitions
            .first()
            .copied()
            .filter(|_| kernel.result != Type::Absent),
        placement: (kernel.result.bits() == 16).then(|| Placement {
            rest,
            ..Placement::half(valu.opsel & Valu::OPSEL_DEFINITION != 0)
        }),
        exec_result: None,
        mask_result: definitions.last().copied().filter(|_| kernel.writes_mask),
        kernel,
    })
}

pub fn single(
    instruction: &Instruction,
    generation: Generation,
    wave: WaveSize,
) -> Result<Alu, FaultKind> {
    let (opcode, valu) = (instruction.opcode, instruction.modifiers.valu());
    let mut alu = plain(instruction, generation)?;
    if opcode.has(Flags::WRITES_EXEC) {
        alu.exec_result = Some(Register::exec(wave));
    }
    if opcode.name().starts_with("v_fma_mix") {
        mix(&mut alu, opcode, valu);
    } else if opcode.format() == Format::Vop3p {
        dot(&mut alu, opcode, valu);
    } else {
        ordinary(&mut alu, opcode, valu)?;
    }
    if let Swizzle::Sdwa(sdwa) = valu.swizzle {
        sub_dword(&mut alu, sdwa);
    }
    if opcode.format() == Format::Vinterp {
        interpolate_from_quad(&mut alu, opcode);
    } else if opcode.name().starts_with("v_interp") {
        interpolate_from_lds(&mut alu, instruction);
    }
    Ok(alu)
}

fn ordinary(alu: &mut Alu, opcode: Opcode, valu: Valu) -> Result<(), FaultKind> {
    let takes_signs = matches!(
        opcode,
        Opcode::VMovB32 | Opcode::VMovB16 | Opcode::VCndmaskB32 | Opcode::VCndmaskB16
    ) || opcode.name().contains("_class_");
    for (index, source) in alu.sources.iter_mut().enumerate() {
        if bit(valu.abs | valu.neg, index) && !source.ty.is_float() && !takes_signs {
            return Err(unsupported("neg or abs on an integer"));
        }
        if bit(valu.opsel, index) && source.ty.bits() != 16 && opcode.format() != Format::Vinterp {
            return Err(unsupported("opsel on a 32-bit source"));
        }
        source.set_signs(bit(valu.abs, index), bit(valu.neg, index));
        source.part = Part::half(bit(valu.opsel, index));
    }
    Ok(())
}

/// One half of a packed instruction.
pub fn packed(
    instruction: &Instruction,
    generation: Generation,
    high: bool,
) -> Result<Alu, FaultKind> {
    let valu = match instruction.opcode.format() {
        Format::Vop3p => instruction.modifiers.valu(),
        _ => Valu::PACKED,
    };
    let (select, negate) = if high {
        (valu.opsel_hi, valu.abs)
    } else {
        (valu.opsel, valu.neg)
    };
    let mut alu = plain(instruction, generation)?;
    // From GFX11, the short encoding gives an inline constant to both halves.
    let repeats = generation >= Generation::Gfx11 && instruction.opcode.format() != Format::Vop3p;
    for (index, source) in alu.sources.iter_mut().enumerate() {
        let is_inline = matches!(
            source.origin,
            Origin::Operand(raddle_isa::Operand::Inline(_), _)
        );
        source.part = Part::half(bit(select, index) && !(repeats && is_inline));
        source.set_signs(false, bit(negate, index));
    }
    alu.placement = Some(Placement {
        rest: if high { Rest::Kept } else { Rest::Pending },
        ..Placement::half(high)
    });
    Ok(alu)
}

fn mix(alu: &mut Alu, opcode: Opcode, valu: Valu) {
    for (index, source) in alu.sources.iter_mut().enumerate() {
        source.set_signs(bit(valu.abs, index), bit(valu.neg, index));
        if let (true, Origin::Operand(_, ty)) = (bit(valu.opsel_hi, index), &mut source.origin) {
            *ty = raddle_isa::Type::F16;
            source.widen = true;
            source.part = Part::half(bit(valu.opsel, index));
        }
    }
    if opcode == Opcode::VFmaMixhiF16 {
        alu.placement = Some(Placement::half(true));
    }
}

fn dot(alu: &mut Alu, opcode: Opcode, valu: Valu) {
    let float = alu.kernel.result.is_float();
    for (index, source) in alu.sources.iter_mut().enumerate() {
        if index == 2 {
            source.set_signs(float && bit(valu.abs, 2), float && bit(valu.neg, 2));
        } else if opcode.name().starts_with("v_dot2") {
            source.part = Part::Halves {
                low: bit(valu.opsel, index),
                high: bit(valu.opsel_hi, index),
            };
            source.flip = u32::from(float)
                * (u32::from(bit(valu.neg, index)) << 15 | u32::from(bit(valu.abs, index)) << 31);
        }
    }
}

fn sub_dword(alu: &mut Alu, sdwa: Sdwa) {
    let bits = |select| match select {
        Select::Dword => None,
        Select::Word0 => Some((0, 16)),
        Select::Word1 => Some((16, 16)),
        byte => Some((8 * byte as u32, 8)),
    };
    for (source, (select, signed)) in alu.sources.iter_mut().zip(sdwa.operands) {
        source.part = bits(select).map_or(Part::Whole, |(first, width)| Part::Field {
            first,
            width,
            signed,
        });
    }
    let rest = [Rest::Zero, Rest::SignExtended, Rest::Kept][usize::from(sdwa.unused.min(2))];
    alu.placement = bits(sdwa.definition).map(|(first, width)| Placement { first, width, rest });
}

/// From GFX11, lanes 0, 1 and 2 of each quad hold P0, P10 and P20.
fn interpolate_from_quad(alu: &mut Alu, opcode: Opcode) {
    let (first_step, halves) = (opcode.name().contains("p10"), opcode.name().contains("f16"));
    alu.sources[0].quad_lane = Some(if first_step { 1 } else { 2 });
    alu.sources[0].widen = halves;
    if first_step {
        alu.sources[2].quad_lane = Some(0);
        alu.sources[2].widen = halves;
    }
}

/// Before GFX11, the instruction names the attribute. Its first operand is I or J.
fn interpolate_from_lds(alu: &mut Alu, instruction: &Instruction) {
    let (opcode, fields) = (instruction.opcode, instruction.modifiers.interpolate());
    let halves = opcode.name().ends_with("f16");
    let parameter = |index| Source {
        part: Part::half(fields.high),
        widen: halves,
        ..Source::new(
            Origin::Parameter {
                attribute: fields.attribute,
                channel: fields.channel,
                index,
            },
            alu.sources[0].ty,
        )
    };
    alu.sources = match opcode {
        Opcode::VInterpMovF32 => vec![parameter((usize::from(fields.parameter) + 1) % 3)],
        Opcode::VInterpP1F32 | Opcode::VInterpP1llF16 => {
            vec![parameter(1), alu.sources[0], parameter(0)]
        }
        Opcode::VInterpP1lvF16 => vec![
            parameter(1),
            alu.sources[0],
            Source {
                part: Part::half(fields.high),
                widen: true,
                ..alu.sources[1]
            },
        ],
        _ => vec![parameter(2), alu.sources[0], alu.sources[1]],
    };
}
