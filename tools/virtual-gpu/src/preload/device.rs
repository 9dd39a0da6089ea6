//! The amdgpu ioctls: buffers, their addresses, and submissions.

use std::collections::{HashMap, HashSet};
use std::ffi::{c_int, c_void};
use std::io;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use raddle_emulator::{Emulator, Generation, Memory};
use xxhash_rust::xxh3::xxh3_64;

use super::{Handled, OUR_OFFSETS, chip, clock, drm, no_such_handle, stop, sync};
use crate::commands::Processor;
use crate::machine::{Chip, Counters, Machine};
use crate::memory::{AddressSpace, Buffer, Heap};
use crate::registers::Registers;
use crate::survey::Survey;

/// Unset if the shim pretends to be a chip that we cannot execute.
static CHIP: OnceLock<Chip> = OnceLock::new();

static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(|| {
    Mutex::new(Device {
        heap: Heap::new().unwrap_or_else(|error| stop(error)),
        buffers: HashMap::new(),
        last_handle: 0,
        memory: AddressSpace::default(),
        registers: Registers::new(
            CHIP.get()
                .is_some_and(|chip| chip.generation >= Generation::Gfx12),
        ),
        emulator: None,
        counters: Counters::default(),
        submissions: 0,
    })
});

struct Device {
    heap: Heap,
    buffers: HashMap<u32, Arc<Buffer>>,
    last_handle: u32,
    memory: AddressSpace,
    registers: Registers,
    emulator: Option<Emulator>,
    counters: Counters,
    submissions: u64,
}

pub fn heap_descriptor() -> c_int {
    DEVICE.lock().heap.descriptor()
}

/// Learns the chip from the shim's answers, and gives the one answer that it lacks.
///
/// # Safety
/// `info` must point to room for the answer.
pub unsafe fn info(info: &drm::Info, ask_shim: impl Fn(&drm::Info) -> c_int) -> c_int {
    if let (drm::INFO_TIMESTAMP, Some(chip)) = (info.query, CHIP.get()) {
        // SAFETY: the caller's.
        unsafe { (info.answer as *mut u64).write_unaligned(clock(chip.clock_kilohertz)) };
        return 0;
    }
    let status = ask_shim(info);
    if status == 0
        && info.query == drm::INFO_DEVICE
        && info.size as usize >= size_of::<drm::DeviceInfo>()
    {
        // SAFETY: the shim has just filled it in.
        let device = unsafe { &*(info.answer as *const drm::DeviceInfo) };
        let read = |register| {
            let mut value = 0u32;
            ask_shim(&drm::Info {
                answer: &raw mut value as u64,
                size: 4,
                query: drm::INFO_REGISTER,
                arguments: [register, 1, u32::MAX, 0],
            });
            value
        };
        if let Some(chip) = chip::identify(device, read) {
            CHIP.get_or_init(|| chip);
        }
    }
    status
}

/// # Safety
/// `argument` must be what the kernel expects for the request.
pub unsafe fn ioctl(number: u32, argument: *mut c_void) -> io::Result<Handled> {
    // SAFETY: the caller's. The first three requests have one value in and one out, overlaid.
    unsafe {
        match number {
            drm::GEM_CREATE => {
                let mut device = DEVICE.lock();
                let buffer = device.heap.allocate(*argument.cast())?;
                *argument.cast::<u64>() = device.add(buffer).into();
            }
            drm::GEM_MMAP => {
                let offset = DEVICE.lock().buffer(*argument.cast())?.heap_offset();
                *argument.cast() = OUR_OFFSETS + offset.ok_or_else(no_such_handle)? as i64;
            }
            // The shim would answer the same, with a complaint.
            drm::GET_CAP if *argument.cast::<u64>() == drm::CAP_MODIFIERS => {
                return Err(io::ErrorKind::Unsupported.into());
            }
            drm::GEM_CLOSE => drop(DEVICE.lock().buffers.remove(&*argument.cast())),
            drm::GEM_USERPTR => {
                let request: &mut drm::UserPointer = &mut *argument.cast();
                let buffer = Buffer::borrowed(request.address as usize, request.size);
                request.handle = DEVICE.lock().add(buffer);
            }
            drm::GEM_VA => DEVICE.lock().map(&*argument.cast())?,
            drm::CS => submit(&mut *argument.cast()),
            _ => return Ok(Handled::No),
        }
    }
    Ok(Handled::Yes)
}

/// Whatever a submission waits for is signalled already: the driver holds it back until then.
///
/// # Safety
/// The submission's pointers must be valid.
unsafe fn submit(submission: &mut drm::Submission) {
    let (mut buffers, mut signals) = (Vec::new(), Vec::new());
    // SAFETY: the caller's. A chunk's kind gives the type of its data.
    unsafe {
        for &mut chunk in drm::array::<u64>(submission.chunks, submission.chunk_count) {
            let &drm::Chunk { kind, dwords, data } = &*(chunk as *const drm::Chunk);
            match kind {
                drm::CHUNK_IB => buffers.push(&*(data as *const drm::IndirectBuffer)),
                drm::CHUNK_SYNCOBJ_OUT => {
                    signals.extend(
                        drm::array::<u32>(data, dwords)
                            .iter()
                            .map(|&handle| (handle, 0)),
                    );
                }
                drm::CHUNK_TIMELINE_SIGNAL => {
                    let points = drm::array::<drm::TimelinePoint>(data, dwords / 4).iter();
                    signals.extend(points.map(|signal| (signal.handle, signal.point)));
                }
                _ => {}
            }
        }
    }
    submission.sequence = DEVICE.lock().execute(&buffers);
    sync::signal(signals);
}

impl Device {
    fn add(&mut self, buffer: Buffer) -> u32 {
        self.last_handle += 1;
        self.buffers.insert(self.last_handle, Arc::new(buffer));
        self.last_handle
    }

    fn buffer(&self, handle: u32) -> io::Result<Arc<Buffer>> {
        self.buffers
            .get(&handle)
            .cloned()
            .ok_or_else(no_such_handle)
    }

    fn map(&mut self, request: &drm::Mapping) -> io::Result<()> {
        let &drm::Mapping {
            address,
            size,
            offset,
            ..
        } = request;
        match (request.operation, request.handle) {
            (drm::VA_MAP | drm::VA_REPLACE, 0) => self.memory.map_hole(address, size),
            (drm::VA_MAP | drm::VA_REPLACE, handle) => {
                self.memory.map(address, size, self.buffer(handle)?, offset);
            }
            _ => self.memory.unmap(address, size),
        }
        Ok(())
    }

    fn execute(&mut self, buffers: &[&drm::IndirectBuffer]) -> u64 {
        let Some(&chip) = CHIP.get() else {
            stop("this chip is not emulated: set AMDGPU_GPU_ID to navi31, for example");
        };
        let emulator = self
            .emulator
            .get_or_insert_with(|| Emulator::new(chip.generation));
        emulator.peculiarities = chip.peculiarities;
        emulator.invalidate_code();
        emulator.poison = !setting("RADDLE_VIRTUAL_GPU_LENIENT");
        let mut survey = Survey::requested();
        let surveying = survey.is_some();
        if let Some(survey) = &survey {
            emulator.instruction_limit = survey.instruction_limit;
            emulator.finite_only = setting("RADDLE_VIRTUAL_GPU_FINITE");
            let mode = std::env::var("RADDLE_VIRTUAL_GPU_MODE").unwrap_or_default();
            emulator.forced_mode = mode.parse().unwrap_or_default();
        }
        let mut processor = Processor::new(Machine {
            chip,
            registers: &mut self.registers,
            memory: &mut self.memory,
            emulator,
            counters: &mut self.counters,
            survey: survey.as_mut(),
            traced: setting("RADDLE_VIRTUAL_GPU_TRACE").then(HashSet::new),
        });
        let conclude = |result| match result {
            Err(fault) if surveying => eprintln!("virtual GPU: skipped {fault}"),
            Err(fault) => stop(fault),
            Ok(()) => {}
        };
        let [graphics, compute] = [true, false].map(|is_graphics| {
            let own =
                (buffers.iter()).filter(|it| (it.engine == drm::ENGINE_GRAPHICS) == is_graphics);
            Vec::from_iter(own.map(|buffer| (buffer.address, buffer.bytes / 4)))
        });
        match (&graphics[..], &compute[..]) {
            (alone, []) | ([], alone) => {
                (alone.iter()).for_each(|&buffer| conclude(processor.execute(buffer)));
            }
            (leader, follower) => conclude(processor.execute_gang(leader, follower)),
        }
        if let Some(survey) = survey {
            survey.report(emulator);
        } else if setting("RADDLE_VIRTUAL_GPU_COUNT") {
            for (address, coverage) in emulator.take_coverage() {
                let code = self.memory.mapping(address).unwrap_or_default();
                let hash = xxh3_64(code.get(..coverage.code_bytes).unwrap_or_default());
                let count = coverage.executed_instructions;
                eprintln!("virtual GPU: executed {count} of {hash:016x}");
            }
        }
        self.submissions += 1;
        self.submissions
    }
}

fn setting(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| value == "1")
}
