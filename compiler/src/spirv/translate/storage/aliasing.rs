//! Which buffers and images nothing writes while the shader runs. Loads of those may be merged,
//! moved past stores, and served by the scalar cache.

use super::memory::settle;
use super::resources::Declared;
use crate::ir::{Coherence, Function, Op, Space, Value, VulkanOp};
use crate::spirv::translate::Translator;

fn binding_of(function: &Function, handle: Value) -> Option<usize> {
    match function[handle].op {
        Op::Vulkan(VulkanOp::Resource { binding, .. }) => Some(binding as usize),
        _ => None,
    }
}

impl Translator<'_> {
    /// Notes a store or an atomic through a handle or an address.
    pub fn note_written(&mut self, base: Value) {
        match binding_of(&self.b.function, base) {
            Some(binding) => self.resources.declared[binding].is_written = true,
            None => self.resources.writes_anywhere = true,
        }
    }

    /// Variables that share a binding are views of the same memory.
    fn unwritten_bindings(&self) -> Vec<bool> {
        let bindings = self.b.function.info.bindings.iter();
        let keyed = bindings
            .map(|each| (each.set, each.binding))
            .zip(&self.resources.declared);
        let written = keyed.clone().filter(|(_, declared)| declared.is_written);
        let overlaps =
            self.resources.writes_anywhere || written.clone().any(|(_, each)| each.is_aliased);
        let mut written: Vec<_> = written.map(|(key, _)| key).collect();
        written.sort_unstable();
        let is_unwritten = |(key, declared): (_, &Declared)| {
            let is_exposed = overlaps || (declared.is_aliased && !written.is_empty());
            !is_exposed && written.binary_search(&key).is_err()
        };
        keyed.map(is_unwritten).collect()
    }

    pub fn infer_read_only(&mut self) {
        let unwritten = self.unwritten_bindings();
        let writes_nothing = !self.resources.writes_anywhere && !unwritten.contains(&false);
        let function = &mut self.b.function;
        for value in std::mem::take(&mut self.resources.reads) {
            let binding = binding_of(function, function.argument(value, 0));
            if !binding.map_or(writes_nothing, |binding| unwritten[binding]) {
                continue;
            }
            let coherence = match &mut function[value].op {
                Op::Load(access) if matches!(access.space, Space::Storage | Space::Global) => {
                    &mut access.coherence
                }
                Op::Vulkan(VulkanOp::Image(image)) => &mut image.coherence,
                _ => continue,
            };
            *coherence = settle(*coherence | Coherence::READ_ONLY);
        }
    }
}
