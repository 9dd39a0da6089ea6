//! Runs AmberScript and VkScript files on the Vulkan driver that the environment selects.

use std::path::PathBuf;
use std::process::ExitCode;

use ash::vk::PipelineCreateFlags as Flags;
use clap::{Parser, ValueEnum};
use raddle_tests::amber::{Runner, Unsupported};

#[derive(Parser)]
#[command(about = "Runs AmberScript and VkScript files")]
struct Arguments {
    /// The SPIR-V environment of shaders that name none
    #[arg(long, default_value = "spv1.0")]
    target_env: String,
    /// Print the words that each script leaves in its last buffer
    #[arg(long)]
    print_last_buffer: bool,
    /// Link every graphics pipeline from libraries
    #[arg(long, env = "RADDLE_TEST_LINK")]
    link: Option<Link>,
    #[arg(required = true)]
    scripts: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Link {
    Fast,
    Optimised,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut runner = Runner::default();
    runner.reads_last_buffer = arguments.print_last_buffer;
    runner.link = arguments.link.map(|link| match link {
        Link::Fast => Flags::empty(),
        Link::Optimised => Flags::LINK_TIME_OPTIMIZATION_EXT,
    });
    let mut status = ExitCode::SUCCESS;
    for script in &arguments.scripts {
        let name = script.display();
        match runner.run(script, &arguments.target_env) {
            Ok(bytes) => {
                if arguments.print_last_buffer {
                    let words = bytes
                        .as_chunks()
                        .0
                        .iter()
                        .map(|word| u32::from_le_bytes(*word).to_string());
                    println!("words: {}", Vec::from_iter(words).join(" "));
                }
                println!("amber: pass {name}");
            }
            Err(error) if error.is::<Unsupported>() => println!("{error:#}\namber: skip {name}"),
            Err(error) => {
                println!("{error:#}\namber: fail {name}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
