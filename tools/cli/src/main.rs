//! Dump, compare and substitute AMD shader code in Vulkan programs.
fn main() {}
