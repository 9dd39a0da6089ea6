//! Runs AmberScript and VkScript files on the Vulkan driver that the environment selects.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use raddle_tests::amber::{Runner, Unsupported};

#[derive(Parser)]
#[command(about = "Runs AmberScript and VkScript files")]
struct Arguments {
    /// The SPIR-V environment of shaders that name none
    #[arg(long, default_value = "spv1.0")]
    target_env: String,
    #[arg(required = true)]
    scripts: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut runner = Runner::default();
    let mut status = ExitCode::SUCCESS;
    for script in &arguments.scripts {
        let name = script.display();
        match runner.run(script, &arguments.target_env) {
            Ok(()) => println!("amber: pass {name}"),
            Err(error) if error.is::<Unsupported>() => println!("{error}\namber: skip {name}"),
            Err(error) => {
                println!("{error:#}\namber: fail {name}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
