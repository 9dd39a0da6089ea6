//! The end of a fragment shader: depth and colour exports, or the jump to an epilog.

use smallvec::SmallVec;

use super::Lowering;
use super::arguments::{field, hardware};
use super::outputs::SPECIAL;
use crate::Result;
use crate::abi::{
    BuiltIns, ColorAbi, ColorTarget, ExportFormat, MAX_COLOR_TARGETS, Numeric, Packing, UserData,
    Workarounds,
};
use crate::build::Builder;
use crate::ir::hardware::Export;
use crate::ir::{Alu, HardwareOp, Note, Op, Type, Value};

const NONE: Value = Value::NONE;
/// `VK_LINE_RASTERIZATION_MODE_RECTANGULAR_SMOOTH`, and the samples that RADV draws it with.
const SMOOTH_LINE_MODE: u64 = 3;
const SMOOTH_LINE_SAMPLES: f64 = 4.0;

/// An export that is not yet known to be the last or not.
#[derive(Clone, Copy)]
struct Pending {
    target: u8,
    /// The first two values each hold two channels.
    packed: bool,
    values: [Value; 4],
    note: Note,
}

impl Lowering<'_> {
    pub(super) fn export_fragment(&mut self, b: &mut Builder) -> Result<()> {
        let fragment = self.context.fragment()?;
        if self.interface.built_ins.contains(BuiltIns::LINE_COVERAGE) {
            self.outputs.words[3] = self.smooth_alpha(b, self.outputs.words[3])?;
        }
        let alpha = self.outputs.words[3].present();
        let alpha = alpha.filter(|_| fragment.alpha_in_depth_export);
        self.outputs
            .annotate(b, SPECIAL, format_args!("depth, stencil or coverage"));
        let is_gcn = self.context.chip.generation().is_gcn();
        let depth = depth_export(b, self.outputs.row(SPECIAL), alpha, is_gcn);
        match fragment.colors {
            ColorAbi::Export(formats) => self.export_colors(b, depth, formats),
            ColorAbi::Epilog { exports_depth } => {
                let mut arguments = vec![self.context.user_address(b, UserData::EpilogAddress)?];
                if exports_depth {
                    let special = self.outputs.row(SPECIAL);
                    arguments.extend(special[..3].iter().filter_map(|value| value.present()));
                } else if let Some(depth) = depth {
                    self.export(b, depth, false);
                }
                arguments.extend(&self.outputs.words[..4 * MAX_COLOR_TARGETS]);
                while arguments.pop_if(|last| last.is_none()).is_some() {}
                hardware(b, HardwareOp::JumpToEpilog, Type::VOID, &arguments);
            }
        }
        Ok(())
    }

    /// A smooth line's alpha is scaled by its coverage.
    fn smooth_alpha(&self, b: &mut Builder, alpha: Value) -> Result<Value> {
        if alpha.is_none() {
            return Ok(alpha);
        }
        let state = self.context.user(b, UserData::FragmentState)?;
        let mode = field(b, state, self.context.abi.device.state_line_mode);
        let is_smooth = b.with_constant(Alu::IEq, mode, SMOOTH_LINE_MODE);
        let mask = self.sample_mask(b)?;
        let covered = b.unary(Alu::BitCount, mask);
        let covered = b.convert(Alu::UToF, Type::B32, covered);
        let weight = b.float(Type::B32, 1.0 / SMOOTH_LINE_SAMPLES);
        let coverage = b.fmul(covered, weight);
        let smooth = b.fmul(alpha, coverage);
        Ok(b.select(is_smooth, smooth, alpha))
    }

    fn export_colors(
        &self,
        b: &mut Builder,
        depth: Option<Pending>,
        formats: [ExportFormat; MAX_COLOR_TARGETS],
    ) {
        let is_gcn = self.context.chip.generation().is_gcn();
        let output = self.context.state.graphics.color_output.as_ref();
        let alpha_to_one = output.is_some_and(|output| output.alpha_to_one);
        let dual_source = output.is_some_and(|output| output.dual_source);
        let mut exports: SmallVec<[Pending; 4]> = depth.into_iter().collect();
        let exported = (0..MAX_COLOR_TARGETS).filter(|&at| formats[at] != ExportFormat::Zero);
        for (location, target) in exported.zip(Export::COLOR..) {
            let mut color = self.outputs.row(location);
            if alpha_to_one {
                color[3] = b.float(Type::B32, 1.0);
            }
            self.outputs
                .annotate(b, location, format_args!("colour {location}"));
            let color = self.clamp_integers(b, location, color);
            exports.push(color_export(b, target, formats[location], color, is_gcn));
        }

        let is_gfx11 = self.context.is_gfx11();
        if let [earlier @ .., first, second] = &exports[..]
            && dual_source
            && is_gfx11
            && first.target == Export::COLOR
        {
            earlier
                .iter()
                .for_each(|&depth| self.export(b, depth, false));
            let values = [first.values, second.values].concat();
            hardware(b, HardwareOp::ExportDualSource, Type::VOID, &values);
            return;
        }
        // Only an export can tell the hardware which pixels were discarded. Before RDNA, and in
        // ordered shading, every wave must make one.
        let fragment = &self.interface.fragment;
        if exports.is_empty()
            && (fragment.discards || fragment.interlock.is_some() || dual_source || is_gcn)
        {
            exports.push(Pending {
                target: if is_gfx11 {
                    Export::COLOR
                } else {
                    Export::NULL
                },
                packed: false,
                values: [NONE; 4],
                note: Note::NONE,
            });
        }
        for (position, &pending) in exports.iter().enumerate() {
            self.export(b, pending, position + 1 == exports.len());
        }
    }

    fn clamp_integers(
        &self,
        b: &mut Builder,
        location: usize,
        mut color: [Value; 4],
    ) -> [Value; 4] {
        let output = self.context.state.graphics.color_output.as_ref();
        let target = output.and_then(|output| *output.targets.get(location)?);
        let must_clamp =
            (self.context.abi.device.workarounds).contains(Workarounds::CLAMP_INTEGER_COLORS);
        let Some(ColorTarget { format, .. }) = target.filter(|_| must_clamp) else {
            return color;
        };
        let widths = match format.packing {
            Packing::Array(8) if format.numeric.is_integer() => [8; 4],
            Packing::Rgb10A2 if format.numeric.is_integer() => [10, 10, 10, 2],
            _ => return color,
        };
        for (channel, bits) in color.iter_mut().zip(widths).filter(|(it, _)| !it.is_none()) {
            *channel = if format.numeric == Numeric::Uint {
                b.with_constant(Alu::UMin, *channel, (1 << bits) - 1)
            } else {
                let most = (1 << (bits - 1)) - 1;
                let below = b.with_constant(Alu::SMin, *channel, most);
                b.with_constant(Alu::SMax, below, !most)
            };
        }
        color
    }

    fn export(&self, b: &mut Builder, pending: Pending, last: bool) {
        let export = Export {
            target: pending.target,
            compressed: pending.packed && !self.context.is_gfx11(),
            last,
        };
        b.note = pending.note;
        hardware(b, HardwareOp::Export(export), Type::VOID, &pending.values);
    }
}

/// In the layout of the `SPI_SHADER_Z_FORMAT` that RADV chooses for these outputs.
fn depth_export(
    b: &mut Builder,
    special: [Value; 4],
    alpha: Option<Value>,
    is_gcn: bool,
) -> Option<Pending> {
    let [depth, stencil, mask, _] = special;
    let (packed, values) = match (depth.present(), stencil.present(), mask.present(), alpha) {
        (None, None, None, None) => return None,
        (_, None, None, Some(alpha)) => (false, with_alpha(depth, alpha, is_gcn)),
        (None, stencil, Some(mask), None) => {
            let stencil = stencil.map(|stencil| b.with_constant(Alu::Shl, stencil, 16));
            (true, [stencil.unwrap_or_default(), mask, NONE, NONE])
        }
        _ => (false, [depth, stencil, mask, alpha.unwrap_or_default()]),
    };
    Some(Pending {
        target: Export::DEPTH,
        packed,
        values,
        note: b.note,
    })
}

/// The format of two words, the second of which is alpha. RDNA moved that next to the first.
fn with_alpha(first: Value, alpha: Value, is_gcn: bool) -> [Value; 4] {
    match is_gcn {
        true => [first, NONE, NONE, alpha],
        false => [first, alpha, NONE, NONE],
    }
}

fn color_export(
    b: &mut Builder,
    target: u8,
    format: ExportFormat,
    color: [Value; 4],
    is_gcn: bool,
) -> Pending {
    let [red, green, blue, alpha] = color;
    let mut pack = |alu| {
        let pairs = [[red, green], [blue, alpha]].map(|pair| pack_pair(b, alu, pair));
        (true, [pairs[0], pairs[1], NONE, NONE])
    };
    let (packed, values) = match format {
        ExportFormat::Zero | ExportFormat::R32 => (false, [red, NONE, NONE, NONE]),
        ExportFormat::Gr32 => (false, [red, green, NONE, NONE]),
        ExportFormat::Ar32 => (false, with_alpha(red, alpha, is_gcn)),
        ExportFormat::Abgr32 => (false, color),
        ExportFormat::Float16 => pack(Alu::PackHalfTowardZero),
        ExportFormat::Unorm16 => pack(Alu::PackUnorm16),
        ExportFormat::Snorm16 => pack(Alu::PackSnorm16),
        ExportFormat::Uint16 => pack(Alu::PackUint16),
        ExportFormat::Sint16 => pack(Alu::PackSint16),
    };
    Pending {
        target,
        packed,
        values,
        note: b.note,
    }
}

fn pack_pair(b: &mut Builder, alu: Alu, pair: [Value; 2]) -> Value {
    if pair == [NONE; 2] {
        return NONE;
    }
    let is_defined =
        |b: &Builder, value: Value| !matches!(b.function[value].op, Op::Undef | Op::Nop);
    let [low, high] = pair.map(|value| {
        if is_defined(b, value) {
            value
        } else {
            b.word(0)
        }
    });
    b.binary(alu, low, high)
}
