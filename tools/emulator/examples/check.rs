//! Runs the static checker over a dump directory:
//!
//!     cargo run -p raddle-emulator --example check -- OUT [--driver]

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use raddle_emulator::check::dump::{self, Producer};

fn main() -> std::io::Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (out, producer) = match arguments.as_slice() {
        [out] => (out, Producer::Raddle),
        [out, flag] if flag == "--driver" => (out, Producer::Driver),
        _ => {
            eprintln!("usage: check OUT [--driver]");
            return Ok(ExitCode::from(2));
        }
    };
    let shaders = dump::read(Path::new(out), producer)?;
    let mut counts = BTreeMap::<_, usize>::new();
    for shader in &shaders {
        for violation in shader.check() {
            println!("{}: {violation}", shader.path.display());
            *counts.entry(violation.rule).or_default() += 1;
        }
    }
    println!("{} shaders checked; violations: {counts:?}", shaders.len());
    Ok(ExitCode::from(u8::from(!counts.is_empty())))
}
