//! Statistics in the columns of `fossilize-replay --enable-pipeline-stats`.

use std::fmt;

use raddle_pipeline::record::Record;

use crate::comparison::Side;

pub const HEADER: &str = "Database,Pipeline type,Pipeline hash,Executable name,Subgroup size,\
    SGPRs,VGPRs,Spilled SGPRs,Spilled VGPRs,Code size,LDS size,Scratch size,Subgroups per SIMD,\
    Instructions,Copies,Branches,Latency,VALU,SALU,VMEM,SMEM,Program,Name\n";

/// Quoted, and not a formula to a spreadsheet.
fn text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let text = raddle_pipeline::plain(text).replace('"', "\"\"");
    format!("\"{}{text}\"", if is_formula { "'" } else { "" })
}

pub fn rows(database: &str, records: &[Record], side: Side) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        for record in records {
            for shader in side.shaders(record) {
                let kind = if shader.name == "compute" {
                    "COMPUTE"
                } else {
                    "GRAPHICS"
                };
                write!(
                    f,
                    "{},{kind},{},{}",
                    text(database),
                    record.id,
                    text(&shader.name)
                )?;
                let figures = [
                    shader.wave_size.into(),
                    shader.sgprs,
                    shader.vgprs,
                    shader.spilled_sgprs,
                    shader.spilled_vgprs,
                    shader.code_bytes,
                    shader.lds_bytes,
                    shader.scratch_bytes,
                    shader.waves_per_simd,
                    shader.instructions,
                    shader.copies,
                    shader.branches,
                    shader.cycles,
                    shader.valu,
                    shader.salu,
                    shader.vmem,
                    shader.smem,
                ];
                figures
                    .iter()
                    .try_for_each(|figure| write!(f, ",{figure}"))?;
                writeln!(f, ",{},{}", text(&record.program), text(&record.title()))?;
            }
        }
        Ok(())
    })
}
