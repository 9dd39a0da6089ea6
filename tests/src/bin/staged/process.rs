//! Scenes about how a program lives and dies.

use std::sync::Mutex;
use std::thread;

use ash::vk;

use crate::vulkan::Gpu;

const THREADS: u32 = 8;
const SMALL_STACK_BYTES: usize = 128 << 10;

fn on_threads(count: u32, work: impl Fn(u32) + Sync) {
    thread::scope(|scope| {
        for first in 0..THREADS {
            let numbers = (first..count).step_by(THREADS as usize);
            let builder = thread::Builder::new().stack_size(SMALL_STACK_BYTES);
            builder
                .spawn_scoped(scope, || numbers.for_each(&work))
                .unwrap();
        }
    });
}

fn heap_bytes() -> usize {
    // SAFETY: this only reads the allocator's counters.
    let counters = unsafe { libc::mallinfo2() };
    counters.uordblks + counters.hblkhd
}

/// Many pipelines on small stacks. Prints how much of the heap they keep for good.
pub fn threads(count: u32) {
    // This one keeps the loader and the driver in memory.
    let first = Gpu::new();
    first.create_and_destroy(0);
    drop(Gpu::new());
    let before = heap_bytes();
    let gpu = Gpu::new();
    on_threads(count, |number| gpu.create_and_destroy(number));
    drop(gpu);
    println!("{}", heap_bytes().saturating_sub(before));
}

/// Each pipeline has an instance of its own: first side by side, then one at a time, so that
/// the loader unloads the layer in between.
pub fn instances(count: u32) {
    let keeps_the_shim_open = Gpu::new();
    thread::scope(|scope| {
        for number in 0..count {
            scope.spawn(move || Gpu::new().create_and_destroy(number));
        }
    });
    drop(keeps_the_shim_open);
    for number in count..2 * count {
        thread::spawn(move || Gpu::new().create_and_destroy(number))
            .join()
            .unwrap();
    }
}

/// Forks while the layer's threads are at work. Each child runs its exit handlers.
pub fn fork() {
    let gpu = Gpu::new();
    for number in 0..20 {
        gpu.create_and_destroy(number);
        // SAFETY: the child only exits.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::exit(0);
            }
            let mut status = 1;
            libc::waitpid(child, &mut status, 0);
            assert_eq!(status, 0);
        }
    }
}

pub fn exit_without_destroy(count: u32) {
    let gpu = Gpu::new();
    (0..count).for_each(|number| gpu.create_and_destroy(number));
    std::process::exit(0);
}

/// The handler is older than the layer's, so it runs after it.
pub fn destroy_in_exit_handler() {
    static GPU: Mutex<Option<Gpu>> = Mutex::new(None);
    extern "C" fn last_words() {
        GPU.lock().unwrap().take().unwrap().create_and_destroy(1);
    }
    // SAFETY: the handler is a function of this program.
    unsafe { libc::atexit(last_words) };
    GPU.lock().unwrap().insert(Gpu::new()).create_and_destroy(0);
}

/// Dies inside the driver's create call, at its first allocation.
pub fn crash_in_driver() {
    use std::ffi::c_void;
    extern "system" fn die(
        _: *mut c_void,
        _: usize,
        _: usize,
        _: vk::SystemAllocationScope,
    ) -> *mut c_void {
        // SAFETY: this ends the process.
        unsafe { libc::raise(libc::SIGKILL) };
        std::ptr::null_mut()
    }
    let gpu = Gpu::new();
    let allocator = vk::AllocationCallbacks::default().pfn_allocation(Some(die));
    let _ = gpu.compute(0, |info| {
        // SAFETY: the create info is valid, and the call does not return.
        let _ = unsafe {
            gpu.device
                .create_compute_pipelines(Default::default(), &[*info], Some(&allocator))
        };
    });
}

/// Creates pipelines until it is killed, and prints a line after each.
pub fn endless(first: u32) {
    let gpu = Gpu::new();
    for number in first.. {
        gpu.create_and_destroy(number);
        println!("{number}");
    }
}
