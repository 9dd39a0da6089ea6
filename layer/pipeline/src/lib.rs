//! The owned description of a Vulkan pipeline, its archive and its dump.
