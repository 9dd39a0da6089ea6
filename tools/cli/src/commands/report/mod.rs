//! `raddle report`
//!
//! A page that opens from disk cannot fetch files, but it can load scripts. So the table is one
//! script, and each pipeline's listings are another, which the page loads when it is asked for.

mod flow;
mod spirv;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use raddle_capture::describe::Module;
use raddle_isa::{Chip, Isa, WaveSize};
use raddle_pipeline::output::{self, Output, PIPELINES, REPORT};
use raddle_pipeline::record::{Record, ShaderRecord};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::comparison::METRICS;
use crate::flags::{SelectFlags, start_workers};
use crate::{files, records, terminal};
use flow::Flow;

const PAGE: [(&str, &str); 5] = [
    ("style.css", include_str!("page/style.css")),
    ("common.js", include_str!("page/common.js")),
    ("overview.js", include_str!("page/overview.js")),
    ("pipeline.js", include_str!("page/pipeline.js")),
    ("index.html", include_str!("page/index.html")),
];

/// Write DIR/report/index.html, which opens from disk
#[derive(clap::Args)]
pub struct Arguments {
    /// An output directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    flags: SelectFlags,
}

/// One text of a pipeline's page.
#[derive(Serialize)]
struct Listing {
    shader: String,
    /// The ending of its file.
    kind: &'static str,
    text: String,
    flow: Option<Flow>,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let settings = self.flags.settings()?;
        start_workers(&settings)?;
        let output = Output::new(&self.directory);
        let mut records = records::read_output(&output)?;
        ensure!(!records.is_empty(), records::no_dumps(&self.directory));
        records.retain(|record| settings.filter.takes(|| record.id));

        let report = self.directory.join(REPORT);
        let pages = report.join(PIPELINES);
        output::entries(&pages)
            .iter()
            .try_for_each(fs::remove_file)?;
        let progress = terminal::progress("Writing", records.len());
        records.par_iter().try_for_each(|record| {
            progress.inc(1);
            let page = json!({ "record": record, "listings": listings(&output, record) });
            let script = format!(
                "receivePipeline(\"{}\", \"{}\");\n",
                record.id,
                packed(&page)?
            );
            files::write(&pages.join(format!("{}.js", record.id)), script)
        })?;
        drop(progress);
        files::write(
            &report.join("table.js"),
            format!("const table = {};\n", table(&records)),
        )?;
        for (name, text) in PAGE {
            files::write(&report.join(name), text)?;
        }
        terminal::print(format_args!("{}\n", report.join("index.html").display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn packed(value: &Value) -> anyhow::Result<String> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&serde_json::to_vec(value)?)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}

fn table(records: &[Record]) -> Value {
    // A pipeline is held back by its largest register count and its lowest occupancy.
    let figures = |shaders: &[ShaderRecord]| {
        let figures = METRICS.iter().map(|metric| {
            let values = shaders.iter().map(metric.of);
            match metric.name {
                "vgprs" | "sgprs" => values.max(),
                "waves_per_simd" => values.min(),
                _ => values.reduce(u64::saturating_add),
            }
        });
        figures.collect::<Option<Vec<_>>>()
    };
    let rows = records.iter().map(|record| {
        let stages = record.stages.iter().map(|stage| &*stage.stage);
        json!({
            "id": record.id,
            "program": record.program,
            "name": record.title(),
            "stages": Vec::from_iter(stages).join("+"),
            "status": if record.substituted { "substituted" } else { record.status.name() },
            "reason": record.reason,
            "ours": figures(&record.shaders),
            "driver": figures(&record.driver_shaders),
        })
    });
    json!({
        "metrics": METRICS.each_ref().map(|metric| metric.name),
        "target": records.first().map(|record| &record.target),
        "driver": records.iter().find_map(|record| record.driver.as_ref()),
        "rows": Vec::from_iter(rows),
    })
}

fn listings(output: &Output, record: &Record) -> Vec<Listing> {
    let directory = output.directory(record.id);
    let path =
        |name: &str, kind: &str| directory.join(format!("{}.{kind}", output::file_name(name)));
    let mut listings = Vec::new();
    let mut add = |shader: &str, kind, text: Option<String>, flow| {
        listings.extend(text.map(|text| Listing {
            shader: shader.to_owned(),
            kind,
            text,
            flow,
        }));
    };
    for stage in &record.stages {
        add(
            &stage.stage,
            "spv",
            spirv::text(&path(&stage.stage, "spv")),
            None,
        );
    }
    let ours = record
        .shaders
        .iter()
        .map(|one| (one, &["ir", "mir", "s"][..], "bin"));
    let theirs = record
        .driver_shaders
        .iter()
        .map(|one| (one, &["driver.s"][..], "driver.bin"));
    for (shader, kinds, binary) in ours.chain(theirs) {
        for &kind in kinds {
            let flow = || flow_of(record, shader, &path(&shader.name, binary));
            let text = fs::read_to_string(path(&shader.name, kind)).ok();
            add(
                &shader.name,
                kind,
                text,
                kind.ends_with('s').then(flow).flatten(),
            );
        }
    }
    listings
}

fn flow_of(record: &Record, shader: &ShaderRecord, binary: &Path) -> Option<Flow> {
    let isa = Isa::new(
        Chip::from_name(&record.target)?,
        WaveSize::from_lanes(shader.wave_size)?,
    );
    let bytes = fs::read(binary).ok()?;
    let code = Module::from_bytes(bytes.get(..shader.code_bytes as usize)?);
    Flow::of(isa, &code.words)
}
