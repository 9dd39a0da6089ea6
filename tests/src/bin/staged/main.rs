//! A Vulkan program that does one awkward but legal thing, for the layer's tests.
//!
//!     staged SCENE DIRECTORY [COUNT]
//!
//! DIRECTORY has `compute.spv`, `vertex.spv` and `fragment.spv`. The program prints what Vulkan
//! answers, so that a run under the layer can be compared with one without.

mod ignored;
mod objects;
mod process;
mod requests;
mod vulkan;

fn main() {
    let arguments = Vec::from_iter(std::env::args());
    let [_, scene, directory, rest @ ..] = &arguments[..] else {
        panic!("usage: staged SCENE DIRECTORY [COUNT]");
    };
    vulkan::load_shaders(directory.as_ref());
    let count = rest.first().map_or(1, |count| count.parse().unwrap());
    match &**scene {
        "plain" => requests::plain(count),
        "ignored-pointers" => ignored::pointers(),
        "unknown-struct" => requests::unknown_struct(),
        "handle-reuse" => requests::handle_reuse(),
        "batch" => requests::batch(),
        "identifier" => requests::identifier(),
        "names" => requests::names(),
        "shader-objects" => requests::shader_objects(),
        "object-runs" => objects::every_run(directory.as_ref()),
        "hooks" => requests::hooks(),
        "threads" => process::threads(count),
        "instances" => process::instances(count),
        "manners" => process::manners(),
        "float-modes" => process::float_modes(),
        "closed-pipe" => process::closed_pipe(),
        "fork" => process::fork(),
        "exit" => process::exit_without_destroy(count),
        "exit-handler" => process::destroy_in_exit_handler(),
        "crash" => process::crash_in_driver(),
        "endless" => process::endless(count),
        _ => panic!("there is no scene {scene}"),
    }
}
