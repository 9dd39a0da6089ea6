//! The calls that substitution makes to the driver, or to the next layer down.

mod create_info;
mod pipeline_binary;

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null};

use ash::vk;
use raddle_capture::describe::{CAPTURE_DATA, Pipeline};
use raddle_capture::live::{Factory, chain_links};
use xxhash_rust::xxh3::xxh3_128;

use crate::Refusal;
pub use create_info::CreateInfo;
use pipeline_binary::{self as binary, Handle, Handles, Key, Source, Typed};

/// `VK_KHR_pipeline_binary`, and all that it depends on.
const EXTENSIONS: [&CStr; 7] = [
    binary::NAME,
    ash::khr::maintenance5::NAME,
    ash::khr::dynamic_rendering::NAME,
    ash::khr::depth_stencil_resolve::NAME,
    ash::khr::create_renderpass2::NAME,
    ash::khr::multiview::NAME,
    ash::khr::maintenance2::NAME,
];

/// More than any pipeline has.
const MAX_BINARIES: usize = 8;

/// Calls `create` with a copy of `info` that also enables pipeline binaries.
///
/// # Safety
/// `info` must be valid.
pub unsafe fn with_pipeline_binaries<T>(
    info: &vk::DeviceCreateInfo,
    create: impl FnOnce(&vk::DeviceCreateInfo) -> T,
) -> T {
    let mut names: Vec<_> = (0..info.enabled_extension_count as usize)
        // SAFETY: the array has this many strings.
        .map(|index| unsafe { CStr::from_ptr(*info.pp_enabled_extension_names.add(index)) })
        .collect();
    for name in EXTENSIONS {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let names: Vec<_> = names.into_iter().map(CStr::as_ptr).collect();
    let mut info = info.enabled_extension_names(&names);
    let mut features = Typed::new(binary::FEATURES, vk::TRUE);
    // SAFETY: the caller's promise.
    if unsafe { chain_links(info.p_next) }.all(|link| link.0 != binary::FEATURES) {
        features.p_next = info.p_next;
        info.p_next = from_ref(&features).cast();
    }
    create(&info)
}

/// A device that has pipeline binaries enabled.
pub struct Driver {
    device: ash::Device,
    create_binaries: binary::Create,
    destroy_binary: binary::Destroy,
    get_key: binary::GetKey,
    get_data: binary::GetData,
    /// If the program uses descriptor buffers.
    get_descriptor: Option<vk::PFN_vkGetDescriptorEXT>,
}

impl Driver {
    /// # Safety
    /// `lookup` must serve `device`, which must outlive the result.
    pub unsafe fn new(
        device: vk::Device,
        lookup: vk::PFN_vkGetDeviceProcAddr,
    ) -> Result<Self, Refusal> {
        // SAFETY: the caller's promise.
        let address = |name: &CStr| unsafe { lookup(device, name.as_ptr()) };
        macro_rules! function {
            ($name:literal: $signature:ty) => {{
                let function = address($name).ok_or(Refusal::NoPipelineBinaries)?;
                // SAFETY: the specification gives this name this signature.
                unsafe { std::mem::transmute::<unsafe extern "system" fn(), $signature>(function) }
            }};
        }
        let pointer = |name: &CStr| address(name).map_or(null(), |found| found as *const c_void);
        Ok(Self {
            // SAFETY: each pointer is the device's function of that name.
            device: unsafe { ash::Device::load_with(pointer, device) },
            create_binaries: function!(c"vkCreatePipelineBinariesKHR": binary::Create),
            destroy_binary: function!(c"vkDestroyPipelineBinaryKHR": binary::Destroy),
            get_key: function!(c"vkGetPipelineKeyKHR": binary::GetKey),
            get_data: function!(c"vkGetPipelineBinaryDataKHR": binary::GetData),
            // SAFETY: the specification gives this name this signature.
            get_descriptor: unsafe {
                std::mem::transmute::<vk::PFN_vkVoidFunction, Option<vk::PFN_vkGetDescriptorEXT>>(
                    address(c"vkGetDescriptorEXT"),
                )
            },
        })
    }

    pub fn device(&self) -> &ash::Device {
        &self.device
    }

    /// The key that changes with the driver's build and with its options that affect code.
    pub fn global_key(&self) -> Result<[u8; 32], Refusal> {
        let mut key = Typed::new(binary::KEY, Key::default());
        // SAFETY: a null create info asks for the global key.
        unsafe { (self.get_key)(self.device.handle(), null(), &mut key) }.result()?;
        Ok(key.body.bytes)
    }

    /// # Safety
    /// `sampler` must be alive on the device.
    pub unsafe fn sampler_descriptor(&self, sampler: vk::Sampler) -> Result<[u32; 4], Refusal> {
        let get = self
            .get_descriptor
            .ok_or(vk::Result::ERROR_EXTENSION_NOT_PRESENT)?;
        let data = vk::DescriptorDataEXT {
            p_sampler: &sampler,
        };
        let info = vk::DescriptorGetInfoEXT::default()
            .ty(vk::DescriptorType::SAMPLER)
            .data(data);
        let mut words = [0; 4];
        // SAFETY: the caller's promise, and RADV's sampler descriptors have this size.
        unsafe {
            get(
                self.device.handle(),
                &info,
                size_of_val(&words),
                words.as_mut_ptr().cast(),
            )
        };
        Ok(words)
    }

    /// Creates a pipeline with other flags, and with no cache.
    ///
    /// # Safety
    /// `info` and `allocator` must be valid for the device.
    pub unsafe fn create(
        &self,
        mut info: CreateInfo,
        flags: vk::PipelineCreateFlags2KHR,
        allocator: Option<&vk::AllocationCallbacks>,
    ) -> Result<vk::Pipeline, vk::Result> {
        // RADV reads the first structure of each type, so this hides any that the chain has.
        let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default().flags(flags);
        flags.p_next = *info.chain();
        *info.chain() = from_ref(&flags).cast();
        let (device, cache) = (&self.device, vk::PipelineCache::null());
        // SAFETY: the caller's promise.
        let created = unsafe {
            match info {
                CreateInfo::Compute(info) => {
                    device.create_compute_pipelines(cache, &[info], allocator)
                }
                CreateInfo::Graphics(info) => {
                    device.create_graphics_pipelines(cache, &[info], allocator)
                }
            }
        };
        created
            .map(|pipelines| pipelines[0])
            .map_err(|error| error.1)
    }

    /// Has the driver compile a pipeline, outside its caches, and returns its blobs.
    pub fn compile(&self, mut pipeline: Pipeline) -> Result<Vec<Vec<u8>>, Refusal> {
        pipeline.set_flags(pipeline.flags() | CAPTURE_DATA);
        let factory = Factory::new(&self.device);
        // SAFETY: nothing is added to the chain.
        let pipeline = unsafe {
            factory
                .builder()
                .create_pipeline(&pipeline, std::ptr::null_mut(), None)
        }?;
        // SAFETY: the pipeline is ours, and its blobs do not refer to it.
        unsafe {
            let blobs = self.blobs(pipeline);
            self.device.destroy_pipeline(pipeline, None);
            blobs
        }
    }

    /// # Safety
    /// `pipeline` must be alive, and created with `CAPTURE_DATA`.
    pub unsafe fn blobs(&self, pipeline: vk::Pipeline) -> Result<Vec<Vec<u8>>, Refusal> {
        let binaries = self.binaries(null(), pipeline)?;
        binaries
            .handles
            .iter()
            .map(|&handle| self.data(handle))
            .collect()
    }

    /// Creates the pipeline that `info` describes, with these blobs as its shaders.
    ///
    /// # Safety
    /// `info` and `allocator` must be valid for the device. The driver checks nothing of a blob.
    pub unsafe fn create_from_blobs(
        &self,
        mut info: CreateInfo,
        blobs: &[&[u8]],
        allocator: Option<&vk::AllocationCallbacks>,
    ) -> Result<vk::Pipeline, Refusal> {
        let keys: Vec<_> = blobs.iter().map(|blob| key_of(blob)).collect();
        let data = blobs.iter().map(|blob| binary::Data {
            size: blob.len(),
            bytes: blob.as_ptr(),
        });
        let data: Vec<_> = data.collect();
        let keys_and_data = binary::KeysAndData {
            count: blobs.len() as u32,
            keys: keys.as_ptr(),
            data: data.as_ptr(),
        };
        let mut binaries = self.binaries(&keys_and_data, vk::Pipeline::null())?;
        let mut import = Typed::new(binary::INFO, binaries.list());
        import.p_next = *info.chain();
        *info.chain() = from_ref(&import).cast();
        // SAFETY: the caller's promise.
        Ok(unsafe { self.create(info, info.flags(), allocator) }?)
    }

    fn binaries(
        &self,
        keys_and_data: *const binary::KeysAndData,
        pipeline: vk::Pipeline,
    ) -> Result<Binaries<'_>, Refusal> {
        let source = Source {
            keys_and_data,
            pipeline,
            pipeline_create_info: null(),
        };
        let source = Typed::new(binary::CREATE_INFO, source);
        let mut binaries = Binaries {
            driver: self,
            handles: vec![0; MAX_BINARIES],
        };
        let mut list = Typed::new(binary::HANDLES_INFO, binaries.list());
        // SAFETY: our two callers pass one live source, and the list has the room that it claims.
        unsafe { (self.create_binaries)(self.device.handle(), &source, null(), &mut list) }
            .result()?;
        binaries.handles.truncate(list.body.count as usize);
        Ok(binaries)
    }

    fn data(&self, handle: Handle) -> Result<Vec<u8>, Refusal> {
        let info = Typed::new(binary::DATA_INFO, handle);
        let mut key = Typed::new(binary::KEY, Key::default());
        let (device, mut size) = (self.device.handle(), 0);
        // SAFETY: the first call gives the size, and the second fills that many bytes.
        unsafe {
            (self.get_data)(device, &info, &mut key, &mut size, std::ptr::null_mut()).result()?;
            let mut bytes = vec![0; size];
            (self.get_data)(device, &info, &mut key, &mut size, bytes.as_mut_ptr()).result()?;
            Ok(bytes)
        }
    }
}

fn key_of(blob: &[u8]) -> Typed<Key> {
    let hash = xxh3_128(blob).to_le_bytes();
    let key = Key {
        size: 32,
        bytes: std::array::from_fn(|index| hash[index % hash.len()]),
    };
    Typed::new(binary::KEY, key)
}

struct Binaries<'a> {
    driver: &'a Driver,
    handles: Vec<Handle>,
}

impl Binaries<'_> {
    fn list(&mut self) -> Handles {
        Handles {
            count: self.handles.len() as u32,
            handles: self.handles.as_mut_ptr(),
        }
    }
}

impl Drop for Binaries<'_> {
    fn drop(&mut self) {
        for &handle in self.handles.iter().filter(|&&handle| handle != 0) {
            // SAFETY: the handle is ours, and pipelines keep no reference to it.
            unsafe { (self.driver.destroy_binary)(self.driver.device.handle(), handle, null()) };
        }
    }
}
