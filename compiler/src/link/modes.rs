//! The part of the interface that execution modes give.

use spirv::ExecutionMode::{self, *};

use crate::abi::{
    DepthLayout, Domain, GeometryInterface, PipelineState, Spacing, Stage, StageInterface,
    TessellationInterface, Topology,
};
use crate::ir::Info;
use crate::{Error, Result};

pub const MAX_PATCH_VERTICES: u32 = 32;
const MAX_MESH_SIZE: u32 = 256;

const STENCIL_LAYOUTS: [ExecutionMode; 6] = [
    StencilRefUnchangedFrontAMD,
    StencilRefGreaterFrontAMD,
    StencilRefLessFrontAMD,
    StencilRefUnchangedBackAMD,
    StencilRefGreaterBackAMD,
    StencilRefLessBackAMD,
];

/// The modes of one stage, or of the two that may each give them.
struct Modes<'a>(&'a [&'a Info]);

impl Modes<'_> {
    fn operand(&self, mode: ExecutionMode) -> Option<u32> {
        self.0.iter().find_map(|info| Some(info.mode(mode)?[0]))
    }

    fn has(&self, mode: ExecutionMode) -> bool {
        self.operand(mode).is_some()
    }

    /// The value beside the first of these modes that is present.
    fn choose<T: Copy>(&self, choices: &[(ExecutionMode, T)]) -> Option<T> {
        let chosen = choices.iter().find(|choice| self.has(choice.0));
        chosen.map(|choice| choice.1)
    }
}

pub fn read(info: &Info, found: &mut StageInterface) -> Result<()> {
    let modes = Modes(&[info]);
    match info.stage {
        Stage::Compute | Stage::Task | Stage::Mesh => {
            found.compute.workgroup_size = info.workgroup_size;
            found.compute.shared_bytes = info.workgroup_bytes;
        }
        Stage::Fragment => {
            let layout = modes.choose(&[
                (DepthGreater, DepthLayout::Greater),
                (DepthLess, DepthLayout::Less),
                (DepthUnchanged, DepthLayout::Unchanged),
            ]);
            found.fragment.depth_layout = layout.unwrap_or_default();
            found.fragment.sample_shading = info.sample_shading;
            found.fragment.early_fragment_tests = modes.has(EarlyFragmentTests)
                || modes.has(EarlyAndLateFragmentTestsAMD)
                    && layout.is_none()
                    && !STENCIL_LAYOUTS.iter().any(|&mode| modes.has(mode));
            found.fragment.interlock = info.interlock();
            found.fragment.post_depth_coverage = modes.has(PostDepthCoverage);
        }
        Stage::Geometry => found.geometry = geometry(&modes),
        _ => {}
    }
    if info.stage == Stage::Mesh {
        mesh(&modes, found)?;
    }
    Ok(())
}

fn mesh(modes: &Modes, found: &mut StageInterface) -> Result<()> {
    let mesh = &mut found.mesh;
    mesh.output = modes.choose(&[
        (OutputPoints, Topology::Points),
        (OutputLinesEXT, Topology::Lines),
        (OutputTrianglesEXT, Topology::Triangles),
    ]);
    mesh.max_vertices = modes.operand(OutputVertices).unwrap_or(0);
    mesh.max_primitives = modes.operand(OutputPrimitivesEXT).unwrap_or(0);
    let invocations = found.compute.workgroup_size.iter().product();
    let counts = [invocations, mesh.max_vertices, mesh.max_primitives];
    if mesh.output.is_none()
        || counts
            .iter()
            .any(|count| !(1..=MAX_MESH_SIZE).contains(count))
    {
        return Err(Error::invalid(
            "a mesh shader needs a topology, and 1 to 256 invocations, vertices and primitives",
        ));
    }
    Ok(())
}

fn geometry(modes: &Modes) -> GeometryInterface {
    GeometryInterface {
        input: modes.choose(&[
            (InputPoints, Topology::Points),
            (InputLines, Topology::Lines),
            (InputLinesAdjacency, Topology::LinesWithAdjacency),
            (Triangles, Topology::Triangles),
            (InputTrianglesAdjacency, Topology::TrianglesWithAdjacency),
        ]),
        output: modes.choose(&[
            (OutputPoints, Topology::Points),
            (OutputLineStrip, Topology::Lines),
            (OutputTriangleStrip, Topology::Triangles),
        ]),
        max_vertices: modes.operand(OutputVertices).unwrap_or(0),
        invocations: modes.operand(Invocations).unwrap_or(1).max(1),
    }
}

pub fn tessellation(control: &Info, evaluation: &Info) -> Result<TessellationInterface> {
    let modes = Modes(&[control, evaluation]);
    let domain = modes.choose(&[
        (Isolines, Domain::Isolines),
        (Triangles, Domain::Triangles),
        (Quads, Domain::Quads),
    ]);
    let spacing = modes.choose(&[
        (SpacingFractionalEven, Spacing::FractionalEven),
        (SpacingFractionalOdd, Spacing::FractionalOdd),
    ]);
    let output_vertices = modes.operand(OutputVertices).unwrap_or(0);
    if domain.is_none() || !(1..=MAX_PATCH_VERTICES).contains(&output_vertices) {
        return Err(Error::invalid(
            "tessellation needs a domain and 1 to 32 output vertices",
        ));
    }
    Ok(TessellationInterface {
        domain,
        spacing: spacing.unwrap_or_default(),
        counter_clockwise: modes.has(VertexOrderCcw),
        point_mode: modes.has(PointMode),
        output_vertices,
        ..TessellationInterface::default()
    })
}

/// The primitives that the last stage before the rasteriser gives.
pub fn rasterised(last: &StageInterface, state: &PipelineState) -> Option<Topology> {
    match (last.stage, state.graphics.topology) {
        (Stage::Mesh, _) => last.mesh.output,
        (Stage::Geometry, _) => last.geometry.output,
        (Stage::Vertex, Some(Topology::LinesWithAdjacency)) => Some(Topology::Lines),
        (Stage::Vertex, Some(Topology::TrianglesWithAdjacency)) => Some(Topology::Triangles),
        (Stage::Vertex, topology) => topology,
        _ if last.tessellation.point_mode => Some(Topology::Points),
        _ if last.tessellation.domain == Some(Domain::Isolines) => Some(Topology::Lines),
        _ => Some(Topology::Triangles),
    }
}
