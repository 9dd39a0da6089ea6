//! The last stage before the rasteriser without NGG. The hardware gives each lane a vertex, and
//! assembles the primitives itself.

use super::Lowering;
use super::arguments::{LEGACY_PRIMITIVE_ID, evaluation};
use super::outputs::PRIMITIVE_ID;
use crate::Result;
use crate::abi::Stage;
use crate::build::Builder;

pub fn lower(b: &mut Builder, vertex: &mut Lowering) -> Result<()> {
    vertex.body(b)?;
    vertex.layer_from_view(b)?;
    let position = match vertex.interface.stage {
        Stage::Vertex => LEGACY_PRIMITIVE_ID,
        _ => evaluation::PATCH_ID,
    };
    // It is exported, and loaded, only if the ABI has a parameter for it.
    vertex.outputs.words[PRIMITIVE_ID] = vertex.context.first_stage_vgpr(b, position);
    vertex.capture_vertex(b, 0)?;
    vertex.export_vertex(b)
}
