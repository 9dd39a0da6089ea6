//! Creates a pipeline with our code in place of the driver's:
//!
//! ```text
//! disk cache ─ miss ─► prepare ─► carriers ─► finish ─► patch ─► disk cache
//!      └─ hit ─────────────────────────────────────────────┴─► pipeline from binaries
//! ```
//!
//! Any doubt on the way is a reason to fall back to the driver.

mod code;

use std::ffi::CStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;
use std::{env, fs};

use ash::prelude::VkResult;
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use parking_lot::RwLock;
use raddle_capture::describe::{CAPTURE_DATA, GraphicsPipeline, Kind, Pipeline};
use raddle_capture::live::Factory;
use raddle_capture::{Id, Object};
use raddle_compiler::{Options, Skip, Target};
use raddle_radv::{
    Blob, CreateInfo, Device, DiskCache, Driver, EmbeddedSamplers, Identity, Refusal,
};
use rustc_hash::FxHashSet;

use crate::{Failure, Input, guarded};
pub use code::Code;

/// Flags that ask for something which only the driver's own compile gives.
const DRIVER_FLAGS: [(Flags, &str); 3] = [
    (CAPTURE_DATA, "pipeline binaries"),
    (
        Flags::CAPTURE_INTERNAL_REPRESENTATIONS,
        "its internal representations",
    ),
    (Flags::from_raw(1 << 38), "device-generated commands"),
];

/// Why the driver's code runs.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fallback {
    #[error(transparent)]
    Compiler(#[from] Failure),
    #[error(transparent)]
    Driver(#[from] Refusal),
    #[error("the program asks the driver for {0}")]
    Asked(&'static str),
    #[error("the pipeline has a structure that raddle does not know (type {0})")]
    UnknownStruct(i32),
    #[error("the pipeline adds shaders to a library's finished code")]
    Mixed,
    /// The program wants `VK_PIPELINE_COMPILE_REQUIRED`, and will ask again.
    #[error("the program allows no compile")]
    CompileRequired,
}

pub struct Substituter {
    device: Device,
    options: Options,
    /// The libraries that hold our code.
    libraries: RwLock<FxHashSet<Id>>,
}

/// `$XDG_CACHE_HOME/raddle`.
pub fn cache_directory() -> Option<PathBuf> {
    let given = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let given = given.filter(|path| path.is_absolute());
    Some(
        given
            .or_else(|| Some(env::home_dir()?.join(".cache")))?
            .join("raddle"),
    )
}

impl Substituter {
    /// Calibrates the driver. Whether it is admitted is for the caller to ask of `identity`.
    pub fn new(
        driver: Driver,
        identity: &Identity,
        cache: Option<PathBuf>,
    ) -> Result<Self, Refusal> {
        // The devices of a process share it, as it reads its indices when it opens.
        static CACHE: OnceLock<DiskCache> = OnceLock::new();
        let cache = cache.zip(build_stamp()).map(|(root, build)| {
            let root = root.join("pipelines");
            CACHE.get_or_init(|| DiskCache::open(root, DiskCache::DEFAULT_LIMIT, build))
        });
        let most_vgprs = env::var("RADDLE_TEST_MOST_VGPRS").ok();
        let index_trap = env::var("RADDLE_TEST_INDEX_TRAP").ok();
        let skip = env::var("RADDLE_TEST_SKIP_PASS").ok();
        Ok(Self {
            device: Device::new(driver, identity, cache)?,
            options: Options {
                verify: cfg!(debug_assertions),
                skip: skip
                    .and_then(|name| Skip::from_name(&name))
                    .unwrap_or_default(),
                most_vgprs: most_vgprs.and_then(|count| count.parse().ok()),
                index_trap: index_trap.and_then(|address| address.parse().ok()),
                ..Options::default()
            },
            libraries: RwLock::default(),
        })
    }

    /// Creates the pipeline with our code. `None` if it has no code of its own.
    ///
    /// # Safety
    /// `info` and `allocator` are valid for the device, and `pipeline` describes `info`.
    pub unsafe fn create(
        &self,
        pipeline: &Object<Pipeline>,
        info: CreateInfo,
        allocator: Option<&vk::AllocationCallbacks>,
    ) -> Result<Option<(vk::Pipeline, Code)>, Fallback> {
        let start = Instant::now();
        if pipeline
            .graphics()
            .is_some_and(|graphics| !has_code(graphics))
        {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
        let flags = unsafe { info.flags() };
        if let Some(&(_, what)) = DRIVER_FLAGS.iter().find(|entry| flags.contains(entry.0)) {
            return Err(Fallback::Asked(what));
        }
        let may_compile = !flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
        let code = guarded(|| self.code(pipeline, may_compile))??;
        // SAFETY: the caller's promise, and the blobs were made for this pipeline on this driver.
        let handle = unsafe {
            let handle = self
                .device
                .driver
                .create_from_blobs(info, &code.bytes(), allocator)?;
            info.give_feedback(start.elapsed());
            handle
        };
        if pipeline.is_library() {
            self.libraries.write().insert(pipeline.content());
        }
        Ok(Some((handle, code)))
    }

    /// Creates an optimised link that was not substituted, if it names a library that was.
    ///
    /// The driver must not see such a link as it is. It would keep our code and enter it in its
    /// caches, under a key that says nothing of the shaders.
    ///
    /// # Safety
    /// As for [`Self::create`].
    pub unsafe fn link_with_driver_code(
        &self,
        pipeline: &Pipeline,
        info: CreateInfo,
        allocator: Option<&vk::AllocationCallbacks>,
    ) -> Option<VkResult<vk::Pipeline>> {
        let link = pipeline
            .graphics()
            .filter(|link| link.is_optimised_link())?;
        let all = link.with_libraries();
        let mut libraries = all
            .iter()
            .flat_map(|part| part.libraries())
            .flat_map(|library| library.get());
        if !libraries.any(|library| self.libraries.read().contains(&library.content())) {
            return None;
        }
        let whole = Pipeline {
            kind: Kind::Graphics(link.flattened().into_owned()),
            application: pipeline.application.clone(),
        };
        let has_spirv = whole.modules().iter().all(|(_, module)| !module.is_null());
        let driver = &self.device.driver;
        // SAFETY: the caller's promise.
        unsafe {
            info.give_feedback(Default::default());
            if has_spirv && pipeline.unknown_structs().is_empty() {
                let factory = Factory::new(driver.device());
                return Some(factory.builder().create_pipeline(
                    &whole,
                    std::ptr::null_mut(),
                    allocator,
                ));
            }
            Some(driver.create(
                info,
                info.flags() & !Flags::LINK_TIME_OPTIMIZATION_EXT,
                allocator,
            ))
        }
    }

    fn code(&self, pipeline: &Object<Pipeline>, may_compile: bool) -> Result<Code, Fallback> {
        let mut code = Code {
            calibration: self.device.calibration,
            options: self.options,
            samplers: EmbeddedSamplers::of(pipeline, &self.device.driver)?,
            blobs: Vec::new(),
            compiled: None,
        };
        let smooth_lines = pipeline.application.smooth_lines();
        let subject = (
            pipeline.quick_hash(),
            smooth_lines,
            (self.options.most_vgprs, self.options.skip.bits()),
            self.options.index_trap,
            &code.samplers,
        );
        // An entry is the blobs, and then the content hash.
        if let Some(mut blobs) = self.device.cached(subject)
            && let Some(Ok(content)) = blobs.pop().map(<[u8; 8]>::try_from)
        {
            pipeline.recall_content(Id(u64::from_le_bytes(content)));
            code.blobs = code.calibration.parse(blobs)?;
            return Ok(code);
        }
        if !may_compile {
            return Err(Fallback::CompileRequired);
        }
        let (blobs, compiled) = self.compile(pipeline, &code.samplers)?;
        (code.blobs, code.compiled) = (blobs, Some(compiled));
        let content = pipeline.content().0.to_le_bytes();
        self.device
            .store(subject, &[code.bytes(), vec![&content]].concat());
        Ok(code)
    }

    fn compile(
        &self,
        pipeline: &Pipeline,
        samplers: &EmbeddedSamplers,
    ) -> Result<(Vec<Blob>, raddle_compiler::Compiled), Fallback> {
        if let Some(kind) = pipeline.unknown_structs().first() {
            return Err(Fallback::UnknownStruct(kind.as_raw()));
        }
        let input = Input::of(pipeline)?.ok_or(Fallback::Mixed)?;
        let parts = pipeline
            .graphics()
            .map(GraphicsPipeline::with_libraries)
            .unwrap_or_default();
        // Given binaries, Mesa 26 takes none from the libraries.
        if parts.iter().map(|part| part.stages.len()).sum::<usize>() > input.stages.len() {
            return Err(Fallback::Mixed);
        }
        let prepared = input.prepare(&Target {
            chip: self.device.calibration.chip,
            options: self.options,
        })?;
        let interface = prepared.interface().clone();
        let mut carriers = self
            .device
            .carriers(pipeline, prepared.state(), &interface)?;
        samplers.add_to(&mut carriers.abi);
        let compiled = raddle_compiler::finish(prepared, &carriers.abi).map_err(Failure::from)?;
        Ok((
            self.device
                .patch(&carriers, &interface, &compiled.shaders)?,
            compiled,
        ))
    }
}

fn has_code(pipeline: &GraphicsPipeline) -> bool {
    let any_stage = || {
        pipeline
            .with_libraries()
            .iter()
            .any(|part| !part.stages.is_empty())
    };
    !pipeline.stages.is_empty() || pipeline.is_optimised_link() && any_stage()
}

/// A hash of the size and time of the file that holds this code. A version number would not tell two
/// builds from source apart.
fn build_stamp() -> Option<u64> {
    // SAFETY: `dladdr` fills the struct, and the name is a string of the loader's that lives as
    // long as this code.
    let name = unsafe {
        let mut found = std::mem::zeroed::<libc::Dl_info>();
        let known = libc::dladdr(build_stamp as *const libc::c_void, &mut found) != 0;
        known.then(|| CStr::from_ptr(found.dli_fname))?
    };
    let file = fs::metadata(std::ffi::OsStr::from_bytes(name.to_bytes())).ok()?;
    let stamp = [file.size() as i64, file.mtime(), file.mtime_nsec()];
    Some(xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&stamp)))
}
