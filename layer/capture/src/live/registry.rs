//! The descriptions of a device's living objects, by handle.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::{Builder, Reader};
use crate::describe::*;
use crate::member::Native;
use crate::{Object, Ref, Stored};

#[derive(Default)]
pub struct Registry {
    objects: RwLock<FxHashMap<(vk::ObjectType, u64), Living>>,
}

struct Living {
    description: Arc<dyn Any + Send + Sync>,
    /// A driver may give equal objects the same handle.
    creations: u32,
}

impl Registry {
    pub fn insert<H: Handle>(&self, handle: H, description: Arc<dyn Any + Send + Sync>) {
        let mut objects = self.objects.write();
        let key = (H::TYPE, handle.as_raw());
        let creations = objects.get(&key).map_or(1, |living| living.creations + 1);
        let living = Living {
            description,
            creations,
        };
        objects.insert(key, living);
    }

    /// Call this before the driver frees the handle for another thread to get.
    pub fn remove<H: Handle>(&self, handle: H) {
        let mut objects = self.objects.write();
        if let Entry::Occupied(mut entry) = objects.entry((H::TYPE, handle.as_raw())) {
            entry.get_mut().creations -= 1;
            if entry.get().creations == 0 {
                entry.remove();
            }
        }
    }

    pub fn get<H: Handle, T: Any + Send + Sync>(&self, handle: H) -> Option<Arc<T>> {
        let objects = self.objects.read();
        let living = objects.get(&(H::TYPE, handle.as_raw()))?;
        living.description.clone().downcast().ok()
    }
}

/// A description of an object that other create infos name by handle.
pub trait Handled: Stored {
    type Handle: Handle + Copy + 'static;

    fn create(&self, builder: &mut Builder) -> VkResult<Self::Handle>;
}

impl<T: Handled> Native for Ref<T> {
    type Raw = T::Handle;

    unsafe fn read(handle: &T::Handle, reader: &Reader) -> Self {
        Self(reader.registry.get::<_, Object<T>>(*handle))
    }

    fn write(&self, builder: &mut Builder) -> VkResult<T::Handle> {
        match &self.0 {
            Some(object) => builder.handle_or_stand_in(object),
            None => Ok(T::Handle::from_raw(0)),
        }
    }
}

macro_rules! handled {
    ($($type:ty => $handle:ty, $create:ident;)*) => {$(
        impl Handled for $type {
            type Handle = $handle;

            fn create(&self, builder: &mut Builder) -> VkResult<$handle> {
                let info = self.write(builder)?;
                // SAFETY: the builder keeps all that `info` points to.
                unsafe { builder.device()?.$create(&info, None) }
            }
        }
    )*};
}

handled! {
    Sampler => vk::Sampler, create_sampler;
    SetLayout => vk::DescriptorSetLayout, create_descriptor_set_layout;
    PipelineLayout => vk::PipelineLayout, create_pipeline_layout;
}

impl Handled for Module {
    type Handle = vk::ShaderModule;

    fn create(&self, builder: &mut Builder) -> VkResult<vk::ShaderModule> {
        let info = vk::ShaderModuleCreateInfo::default().code(&self.words);
        // SAFETY: `info` borrows the words.
        unsafe { builder.device()?.create_shader_module(&info, None) }
    }
}

impl Handled for RenderPass {
    type Handle = vk::RenderPass;

    fn create(&self, builder: &mut Builder) -> VkResult<vk::RenderPass> {
        let device = builder.device()?;
        // SAFETY: the builder keeps all that the create info points to.
        unsafe {
            match self {
                Self::First(pass) => device.create_render_pass(&pass.write(builder)?, None),
                Self::Second(pass) => device.create_render_pass2(&pass.write(builder)?, None),
            }
        }
    }
}

impl Handled for Pipeline {
    type Handle = vk::Pipeline;

    fn create(&self, builder: &mut Builder) -> VkResult<vk::Pipeline> {
        // SAFETY: no struct is added to the chain.
        unsafe { builder.create_pipeline(self, std::ptr::null_mut(), None) }
    }
}
