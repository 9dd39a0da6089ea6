//! Descriptions from a running program's Vulkan calls, and Vulkan objects from descriptions.

mod factory;
mod reader;
mod registry;
mod uses;

use std::ffi::c_void;

use ash::vk;

use crate::describe::{GraphicsPipeline, Kind};
use crate::member::Native;
pub use factory::{Builder, Factory};
pub use reader::Reader;
pub use registry::{Handled, Registry};

/// The pipeline as the layer would read it from a program: without the members that Vulkan
/// ignores, which other tools' archives keep.
pub(crate) fn as_read(pipeline: &GraphicsPipeline) -> Option<Kind> {
    let registry = Registry::default();
    let mut builder = Builder::with_stand_ins(&registry);
    let info = pipeline.write(&mut builder).ok()?;
    // SAFETY: the builder keeps all that `info` points to, with counts that fit.
    (!builder.is_lossy).then(|| unsafe { Reader::new(&registry).graphics(&info) })
}

/// The type and address of each struct in a `pNext` chain.
///
/// # Safety
/// `first` is null or starts a valid chain, which outlives the iterator.
pub unsafe fn chain_links(
    first: *const c_void,
) -> impl Iterator<Item = (vk::StructureType, *const c_void)> {
    let mut next = first;
    std::iter::from_fn(move || {
        let link = next;
        // SAFETY: the caller's promise.
        let header = unsafe { link.cast::<vk::BaseInStructure>().as_ref() }?;
        next = header.p_next.cast();
        Some((header.s_type, link))
    })
}

/// Finds a struct in a `pNext` chain.
///
/// # Safety
/// As [`chain_links`], and the chain outlives the result.
pub unsafe fn find_link<'a, T: vk::TaggedStructure>(first: *const c_void) -> Option<&'a T> {
    // SAFETY: the caller's promise, and a link is the struct that its type names.
    unsafe {
        let (_, link) = chain_links(first).find(|(kind, _)| *kind == T::STRUCTURE_TYPE)?;
        link.cast::<T>().as_ref()
    }
}
