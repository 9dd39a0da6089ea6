//! A fragment shader's inputs and export formats.

use raddle_compiler::abi::{
    BuiltIns, ColorAbi, ColorOutput, ColorTarget, ExportFormat, FragmentAbi, MAX_COLOR_TARGETS,
    Numeric, Packing, PixelInputs, Shading, StageInterface, Topology, Varying,
};
use raddle_isa::{Chip, Generation};

use super::Pipeline;

const ALPHA: u8 = 0b1000;

/// The least that the shader and the hardware need.
fn pixel_inputs(chip: Chip, stage: &StageInterface) -> PixelInputs {
    use {BuiltIns as B, PixelInputs as P};
    let sources = [
        (P::PERSPECTIVE_SAMPLE, B::PERSPECTIVE_SAMPLE),
        // W is only computed along with some perspective barycentrics.
        (
            P::PERSPECTIVE_CENTER,
            B::PERSPECTIVE_CENTER | B::FRAG_COORD_W,
        ),
        (P::PERSPECTIVE_CENTROID, B::PERSPECTIVE_CENTROID),
        (P::PULL_MODEL, B::PULL_MODEL),
        (P::LINEAR_SAMPLE, B::LINEAR_SAMPLE),
        (P::LINEAR_CENTER, B::LINEAR_CENTER),
        (P::LINEAR_CENTROID, B::LINEAR_CENTROID),
        (P::POSITION_X, B::FRAG_COORD_X | B::SAMPLE_POSITION),
        (P::POSITION_Y, B::FRAG_COORD_Y | B::SAMPLE_POSITION),
        (P::POSITION_Z, B::FRAG_COORD_Z),
        (P::POSITION_W, B::FRAG_COORD_W),
        (P::FRONT_FACE, B::FRONT_FACING),
        (
            P::ANCILLARY,
            B::SAMPLE_ID | B::SAMPLE_MASK | B::LAYER | B::SHADING_RATE | B::COARSE_DEPTH,
        ),
        (
            P::SAMPLE_COVERAGE,
            B::SAMPLE_MASK | B::FULLY_COVERED | B::LINE_COVERAGE,
        ),
    ];
    let needed = sources
        .into_iter()
        .filter(|(_, readers)| stage.built_ins.intersects(*readers));
    let inputs: PixelInputs = needed.map(|(input, _)| input).collect();
    // With sample shading, the coverage is masked by the sample's number.
    let inputs = match inputs.contains(P::SAMPLE_COVERAGE) {
        true => inputs | P::ANCILLARY,
        false => inputs,
    };
    // The hardware hangs with no interpolation input at all. The stipple takes a single VGPR, but
    // slows GFX12 down.
    match inputs.bits() & (P::LINE_STIPPLE.bits() - 1) {
        0 if chip.generation() >= Generation::Gfx12 => inputs | P::PERSPECTIVE_SAMPLE,
        0 => inputs | P::LINE_STIPPLE,
        _ => inputs,
    }
}

/// The order in which RADV's command buffer programs `SPI_PS_INPUT_CNTL_n`.
pub fn fragment_attributes(stage: &StageInterface) -> Vec<Varying> {
    let built_in = |flag, varying| stage.built_ins.contains(flag).then_some(varying);
    let distances = (stage.clip_distances + stage.cull_distances).div_ceil(4);
    let locations = |per_primitive: bool| {
        let inputs = stage.inputs.iter();
        let chosen =
            inputs.filter(move |slot| (slot.shading == Shading::PerPrimitive) == per_primitive);
        chosen.map(|slot| Varying::Location(slot.location))
    };
    built_in(BuiltIns::POINT_COORD, Varying::PointCoord)
        .into_iter()
        .chain((0..distances).map(Varying::Distances))
        .chain(locations(false))
        .chain(built_in(BuiltIns::VIEWPORT_INDEX, Varying::ViewportIndex))
        .chain(built_in(BuiltIns::PRIMITIVE_ID, Varying::PrimitiveId))
        .chain(locations(true))
        .collect()
}

impl Pipeline<'_> {
    pub(super) fn fragment(self, stage: &StageInterface) -> FragmentAbi {
        let written = stage.fragment.colors;
        let writes_alpha = written[0] & ALPHA != 0;
        let output = self.state.graphics.color_output.as_ref();
        let multisample = self.state.graphics.multisample;
        let coverage = output
            .map(|output| output.alpha_to_coverage)
            .or(multisample.alpha_to_coverage);
        let to_one = output
            .map(|output| output.alpha_to_one)
            .or(multisample.alpha_to_one);
        // Before GFX11, coverage comes from the colour's alpha unless that is replaced by one.
        let through_depth = if self.has_attribute_ring() {
            Some(true)
        } else {
            to_one
        };
        let may_need_alpha =
            writes_alpha && coverage != Some(false) && through_depth != Some(false);
        let is_undecided = coverage.and(through_depth).is_none();
        let colors = match output {
            Some(output) => ColorAbi::Export(export_formats(self.chip, output, written)),
            None if written == [0; MAX_COLOR_TARGETS] => ColorAbi::default(),
            None => ColorAbi::Epilog {
                exports_depth: may_need_alpha && is_undecided,
            },
        };
        FragmentAbi {
            inputs_enabled: pixel_inputs(self.chip, stage),
            inputs_addressed: pixel_inputs(self.chip, stage),
            attributes: fragment_attributes(stage),
            colors,
            ordered: stage.fragment.interlock.is_some(),
            provoking_vertices: stage.built_ins.contains(BuiltIns::BARYCENTRICS)
                && matches!(stage.fragment.primitives, None | Some(Topology::Triangles)),
            alpha_in_depth_export: may_need_alpha && !is_undecided,
        }
    }
}

fn export_formats(
    chip: Chip,
    output: &ColorOutput,
    written: [u8; MAX_COLOR_TARGETS],
) -> [ExportFormat; MAX_COLOR_TARGETS] {
    let mut formats = std::array::from_fn(|location| {
        let coverage = location == 0 && output.alpha_to_coverage;
        match output.targets.get(location) {
            _ if written[location] == 0 && !output.dual_source => ExportFormat::Zero,
            Some(Some(target)) if target.write_mask != 0 => export_format(chip, target, coverage),
            _ if coverage => ExportFormat::Ar32,
            _ => ExportFormat::Zero,
        }
    });
    if output.dual_source {
        let format = formats[0];
        formats = Default::default();
        formats[..2].fill(format);
    }
    formats
}

/// With RB+. Other chips would gain nothing by packing a lone channel.
fn exports_halves_faster(chip: Chip) -> bool {
    const EARLY: [Chip; 5] = [
        Chip::STONEY,
        Chip::VEGA12,
        Chip::RAVEN,
        Chip::RAVEN2,
        Chip::RENOIR,
    ];
    chip.generation() >= Generation::Gfx10_3 || EARLY.contains(&chip)
}

/// The narrowest format that loses nothing, and that the colour block can blend.
fn export_format(chip: Chip, target: &ColorTarget, alpha_to_coverage: bool) -> ExportFormat {
    let needs_alpha = alpha_to_coverage || target.blend_reads_source_alpha;
    let full_width = match (target.format.channels, needs_alpha) {
        (1, false) => ExportFormat::R32,
        (1, true) => ExportFormat::Ar32,
        (2, false) => ExportFormat::Gr32,
        _ => ExportFormat::Abgr32,
    };
    match (target.format.packing, target.format.numeric) {
        (Packing::Array(32..), _) => full_width,
        (Packing::Array(8), Numeric::Srgb) => ExportFormat::Float16,
        (Packing::Array(8), _)
            if full_width == ExportFormat::R32 && !exports_halves_faster(chip) =>
        {
            full_width
        }
        (_, Numeric::Uint) => ExportFormat::Uint16,
        (_, Numeric::Sint) => ExportFormat::Sint16,
        (Packing::Array(16), Numeric::Unorm | Numeric::Snorm) if target.blend => full_width,
        (Packing::Array(16), Numeric::Unorm) => ExportFormat::Unorm16,
        (Packing::Array(16), Numeric::Snorm) => ExportFormat::Snorm16,
        _ => ExportFormat::Float16,
    }
}
