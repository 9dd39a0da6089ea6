//! Scenes about how a program lives and dies.

use std::os::fd::AsRawFd;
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

/// Prints all that a process shares and a layer could disturb, once the layer is at work.
pub fn manners() {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    // The C library takes a signal for itself at a program's first thread.
    let variables = thread::spawn(|| Vec::from_iter(std::env::vars_os()))
        .join()
        .unwrap();
    let gpu = Gpu::new();
    gpu.create_and_destroy(0);
    // Destroying a device waits for the layer's threads, which then linger.
    drop(Gpu::new());
    assert!(std::env::vars_os().eq(variables));
    println!("{:?}", std::env::current_dir());
    let fields = ["SigBlk", "SigIgn", "SigCgt", "Umask"];
    for line in read("/proc/thread-self/status").lines() {
        if fields.iter().any(|field| line.starts_with(field)) {
            println!("{line}");
        }
    }
    // SAFETY: this only reads a descriptor's flags, and fails for one that is not open.
    let is_inherited = |descriptor: &i32| unsafe { libc::fcntl(*descriptor, libc::F_GETFD) } == 0;
    println!("{} inherited files", (0..1024).filter(is_inherited).count());
}

/// Rounds upwards and flushes denormals. Prints the modes that it is left with.
pub fn float_modes() {
    const ALL_MASKED: u32 = 0x1f80;
    const UPWARDS: u32 = 0x4000;
    const FLUSH: u32 = 0x8040;
    const STICKY_FLAGS: u32 = 0x3f;
    let mut modes = ALL_MASKED | UPWARDS | FLUSH;
    // SAFETY: this program does no arithmetic on floats.
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &modes) };
    Gpu::new().create_and_destroy(0);
    // SAFETY: this writes one word.
    unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut modes) };
    println!("{:#x}", modes & !STICKY_FLAGS);
}

/// As when a launcher that read our messages has gone. C programs die of `SIGPIPE`.
pub fn closed_pipe() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // SAFETY: nothing else runs yet. There is no device, at which the shim would print too.
    unsafe {
        libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        let entry = ash::Entry::load().unwrap();
        entry.create_instance(&Default::default(), None).unwrap();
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
