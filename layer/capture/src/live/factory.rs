//! Creates Vulkan objects from descriptions.

use std::any::Any;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Handled, Registry};
use crate::describe::{Kind, Pipeline, ShaderObjects, Ycbcr};
use crate::member::Native;
use crate::{Id, Object};

/// Supplies the layouts, render passes and libraries that pipelines refer to. It creates each
/// once, and destroys them when it is dropped.
pub struct Factory<'a> {
    device: &'a ash::Device,
    reuses_handles: bool,
    shared: Mutex<FxHashMap<(vk::ObjectType, Id), Slot>>,
    created: Mutex<Created>,
}

/// Owns what the structs that it builds point to, and the shader modules that they name.
pub struct Builder<'a> {
    supply: Supply<'a>,
    /// A chain that was written has structs that we do not know.
    pub(crate) is_lossy: bool,
    kept: Vec<Box<dyn Any>>,
    modules: Created,
}

/// Where handles come from.
#[derive(Clone, Copy)]
enum Supply<'a> {
    Driver(&'a Factory<'a>),
    /// Addresses stand in for them, for a create info that only a `Reader` gets.
    StandIns(&'a Registry),
}

/// Objects to destroy, the oldest first.
type Created = Vec<(vk::ObjectType, u64)>;

/// Filled by the first thread that needs the object, while the others wait.
type Slot = Arc<OnceLock<VkResult<u64>>>;

impl<'a> Factory<'a> {
    /// Creates every object anew.
    pub fn new(device: &'a ash::Device) -> Self {
        Self {
            device,
            reuses_handles: false,
            shared: Mutex::default(),
            created: Mutex::default(),
        }
    }

    /// Uses the program's own handles where a description has them. Modules are always created.
    ///
    /// # Safety
    /// Those objects are alive on `device`. That is certain only for the ones that the program
    /// passed to the call that is in progress.
    pub unsafe fn with_live_handles(device: &'a ash::Device) -> Self {
        let mut factory = Self::new(device);
        factory.reuses_handles = true;
        factory
    }

    pub fn builder(&self) -> Builder<'_> {
        Builder::new(Supply::Driver(self))
    }
}

impl<'a> Builder<'a> {
    fn new(supply: Supply<'a>) -> Self {
        Self {
            supply,
            is_lossy: false,
            kept: Vec::new(),
            modules: Created::new(),
        }
    }

    pub(super) fn with_stand_ins(registry: &'a Registry) -> Self {
        Self::new(Supply::StandIns(registry))
    }

    fn factory(&self) -> VkResult<&'a Factory<'a>> {
        match self.supply {
            Supply::Driver(factory) => Ok(factory),
            Supply::StandIns(_) => Err(vk::Result::ERROR_INITIALIZATION_FAILED),
        }
    }

    pub(super) fn device(&self) -> VkResult<&'a ash::Device> {
        Ok(self.factory()?.device)
    }

    pub(super) fn handle_or_stand_in<T: Handled>(
        &mut self,
        object: &Arc<Object<T>>,
    ) -> VkResult<T::Handle> {
        let Supply::StandIns(registry) = self.supply else {
            return self.handle(object);
        };
        let handle = T::Handle::from_raw(Arc::as_ptr(object).addr() as u64);
        registry.insert(handle, object.clone());
        Ok(handle)
    }

    /// The address of `items`, valid as long as the builder. Null if there are none.
    pub fn keep<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        if items.is_empty() {
            return std::ptr::null();
        }
        let address = items.as_ptr();
        self.kept.push(Box::new(items));
        address
    }

    /// The handle for an object, which the factory or the builder owns.
    pub fn handle<T: Handled>(&mut self, object: &Object<T>) -> VkResult<T::Handle> {
        let factory = self.factory()?;
        if T::Handle::TYPE == vk::ObjectType::SHADER_MODULE {
            let module = object.create(self)?;
            self.modules.push((T::Handle::TYPE, module.as_raw()));
            return Ok(module);
        }
        if factory.reuses_handles && object.handle() != 0 {
            return Ok(T::Handle::from_raw(object.handle()));
        }
        let key = (T::Handle::TYPE, object.content());
        let slot = factory.shared.lock().entry(key).or_default().clone();
        let handle = slot.get_or_init(|| {
            let handle = object.create(&mut factory.builder())?;
            factory
                .created
                .lock()
                .push((T::Handle::TYPE, handle.as_raw()));
            Ok(handle.as_raw())
        });
        handle.map(T::Handle::from_raw)
    }

    pub(crate) fn conversion(&mut self, ycbcr: &Ycbcr) -> VkResult<vk::SamplerYcbcrConversion> {
        let info = ycbcr.write(self)?;
        // SAFETY: `info` has no pointers.
        let handle = unsafe { self.device()?.create_sampler_ycbcr_conversion(&info, None) }?;
        let kind = vk::ObjectType::SAMPLER_YCBCR_CONVERSION;
        self.factory()?.created.lock().push((kind, handle.as_raw()));
        Ok(handle)
    }

    /// Creates a graphics or compute pipeline without a cache. The caller destroys it.
    ///
    /// # Safety
    /// `extra` is null, or a single struct that is valid in the pipeline's chain. Its `p_next`
    /// is overwritten.
    pub unsafe fn create_pipeline(
        &mut self,
        pipeline: &Pipeline,
        extra: *mut vk::BaseInStructure,
        allocator: Option<&vk::AllocationCallbacks>,
    ) -> VkResult<vk::Pipeline> {
        let cache = vk::PipelineCache::null();
        // SAFETY: the caller's promise, and the builder keeps all that the create info points to.
        let created = unsafe {
            let extend = |chain: *const c_void| match extra.as_mut() {
                Some(link) => {
                    link.p_next = chain.cast();
                    extra.cast_const().cast()
                }
                None => chain,
            };
            match &pipeline.kind {
                Kind::Graphics(graphics) => {
                    let mut info = graphics.write(self)?.base_pipeline_index(-1);
                    info.p_next = extend(info.p_next);
                    (self.device()?).create_graphics_pipelines(cache, &[info], allocator)
                }
                Kind::Compute(compute) => {
                    let mut info = compute.write(self)?.base_pipeline_index(-1);
                    info.p_next = extend(info.p_next);
                    (self.device()?).create_compute_pipelines(cache, &[info], allocator)
                }
                Kind::ShaderObjects(_) => return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT),
            }
        };
        created.map(|handles| handles[0]).map_err(|(_, code)| code)
    }

    /// The create infos for `vkCreateShadersEXT`.
    pub fn shader_objects<'s>(
        &'s mut self,
        objects: &'s ShaderObjects,
    ) -> VkResult<Vec<vk::ShaderCreateInfoEXT<'s>>> {
        let infos = objects.shaders.iter().map(|shader| {
            let module = shader.module.get();
            let code = module
                .ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?
                .bytes();
            let info = shader.write(self)?.code_type(vk::ShaderCodeTypeEXT::SPIRV);
            Ok(info.code(code))
        });
        infos.collect()
    }
}

impl Drop for Factory<'_> {
    fn drop(&mut self) {
        destroy(self.device, self.created.get_mut());
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        if let Ok(device) = self.device() {
            destroy(device, &self.modules);
        }
    }
}

fn destroy(device: &ash::Device, created: &Created) {
    for &(kind, raw) in created.iter().rev() {
        // SAFETY: we created the object on this device, and the caller's pipelines outlive it
        // only where Vulkan allows that.
        unsafe {
            match kind {
                vk::ObjectType::SHADER_MODULE => {
                    device.destroy_shader_module(Handle::from_raw(raw), None);
                }
                vk::ObjectType::SAMPLER => device.destroy_sampler(Handle::from_raw(raw), None),
                vk::ObjectType::SAMPLER_YCBCR_CONVERSION => {
                    device.destroy_sampler_ycbcr_conversion(Handle::from_raw(raw), None);
                }
                vk::ObjectType::DESCRIPTOR_SET_LAYOUT => {
                    device.destroy_descriptor_set_layout(Handle::from_raw(raw), None);
                }
                vk::ObjectType::PIPELINE_LAYOUT => {
                    device.destroy_pipeline_layout(Handle::from_raw(raw), None);
                }
                vk::ObjectType::RENDER_PASS => {
                    device.destroy_render_pass(Handle::from_raw(raw), None);
                }
                _ => device.destroy_pipeline(Handle::from_raw(raw), None),
            }
        }
    }
}
