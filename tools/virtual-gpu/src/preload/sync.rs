//! Synchronisation objects. Work is done when its submission returns, so an object is just the
//! last point that it was signalled at.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::drm::{self, array};
use super::{Handled, monotonic_time, no_such_handle};
use crate::memory::memory_file;

/// A binary object is signalled at point 0.
type Object = Arc<Mutex<Option<u64>>>;

struct Objects {
    by_handle: BTreeMap<u32, Object>,
    /// Those that descriptors stand for. A descriptor's file holds an index.
    exported: Vec<Object>,
    last_handle: u32,
}

static OBJECTS: Mutex<Objects> = Mutex::new(Objects {
    by_handle: BTreeMap::new(),
    exported: Vec::new(),
    last_handle: 0,
});
static SIGNALLED: Condvar = Condvar::new();

impl Objects {
    fn add(&mut self, object: Object) -> u32 {
        self.last_handle += 1;
        self.by_handle.insert(self.last_handle, object);
        self.last_handle
    }

    fn get(&self, handle: u32) -> io::Result<&Object> {
        self.by_handle.get(&handle).ok_or_else(no_such_handle)
    }
}

/// Signals each handle at its point.
pub fn signal(points: impl IntoIterator<Item = (u32, u64)>) {
    let objects = OBJECTS.lock();
    for (handle, point) in points {
        if let Ok(object) = objects.get(handle) {
            let mut state = object.lock();
            *state = state.max(Some(point));
        }
    }
    SIGNALLED.notify_all();
}

fn wait(handles: &[u32], points: &[u64], wait: &mut drm::Wait) -> io::Result<()> {
    let deadline = Duration::from_nanos(wait.deadline.max(0) as u64);
    let mut objects = OBJECTS.lock();
    loop {
        let reached = |(index, &handle)| {
            Ok(*objects.get(handle)?.lock() >= Some(*points.get(index).unwrap_or(&0)))
        };
        let reached: Vec<bool> = handles
            .iter()
            .enumerate()
            .map(reached)
            .collect::<io::Result<_>>()?;
        let satisfied = wait.flags & drm::WAIT_ALL == 0 || !reached.contains(&false);
        if let Some(first) = reached.iter().position(|&reached| reached && satisfied) {
            wait.first_signalled = first as u32;
            return Ok(());
        }
        let left = deadline.checked_sub(monotonic_time());
        SIGNALLED.wait_for(
            &mut objects,
            left.ok_or(io::Error::from_raw_os_error(libc::ETIME))?,
        );
    }
}

/// Such a file polls as ready, as a signalled sync file does.
fn export(request: &mut drm::SyncFile) -> io::Result<()> {
    let mut file = memory_file()?;
    if request.flags & drm::AS_SYNC_FILE == 0 {
        let mut objects = OBJECTS.lock();
        let object = objects.get(request.handle)?.clone();
        file.write_all(&objects.exported.len().to_ne_bytes())?;
        objects.exported.push(object);
    }
    request.descriptor = file.into_raw_fd();
    Ok(())
}

fn import(request: &mut drm::SyncFile, file: &File) -> io::Result<()> {
    if request.flags & drm::AS_SYNC_FILE != 0 {
        signal([(request.handle, 0)]);
        return Ok(());
    }
    let mut index = [0; size_of::<usize>()];
    file.read_exact_at(&mut index, 0)?;
    let mut objects = OBJECTS.lock();
    let object = objects.exported.get(usize::from_ne_bytes(index)).cloned();
    request.handle = objects.add(object.ok_or_else(no_such_handle)?);
    Ok(())
}

/// # Safety
/// `argument` must be what the kernel expects for the request.
pub unsafe fn ioctl(number: u32, argument: *mut c_void) -> io::Result<Handled> {
    // SAFETY: the caller's.
    unsafe {
        match number {
            drm::SYNCOBJ_CREATE => {
                let request: &mut drm::SyncCreate = &mut *argument.cast();
                let state = (request.flags & drm::CREATE_SIGNALLED != 0).then_some(0);
                request.handle = OBJECTS.lock().add(Arc::new(Mutex::new(state)));
            }
            drm::SYNCOBJ_DESTROY => drop(OBJECTS.lock().by_handle.remove(&*argument.cast())),
            drm::SYNCOBJ_HANDLE_TO_FD => export(&mut *argument.cast())?,
            drm::SYNCOBJ_FD_TO_HANDLE => {
                let request: &mut drm::SyncFile = &mut *argument.cast();
                if request.descriptor < 0 {
                    return Err(no_such_handle());
                }
                let file = ManuallyDrop::new(File::from_raw_fd(request.descriptor));
                import(request, &file)?;
            }
            drm::SYNCOBJ_WAIT | drm::SYNCOBJ_TIMELINE_WAIT => {
                let pointers = argument.cast::<u64>();
                let timeline = number == drm::SYNCOBJ_TIMELINE_WAIT;
                let request: &mut drm::Wait = &mut *pointers.add(1 + usize::from(timeline)).cast();
                let points = array(*pointers.add(1), if timeline { request.count } else { 0 });
                wait(array(*pointers, request.count), points, request)?;
            }
            drm::SYNCOBJ_RESET => {
                let request: &drm::SyncArray = &*argument.cast();
                for &mut handle in array(request.handles, request.count) {
                    *OBJECTS.lock().get(handle)?.lock() = None;
                }
            }
            drm::SYNCOBJ_SIGNAL => {
                let request: &drm::SyncArray = &*argument.cast();
                signal(
                    array(request.handles, request.count)
                        .iter()
                        .map(|&handle| (handle, 0)),
                );
            }
            drm::SYNCOBJ_TIMELINE_SIGNAL | drm::SYNCOBJ_QUERY => {
                let &drm::TimelineArray {
                    handles,
                    points,
                    count,
                } = &*argument.cast();
                for (&mut handle, point) in
                    array(handles, count).iter_mut().zip(array(points, count))
                {
                    match number {
                        drm::SYNCOBJ_QUERY => {
                            *point = OBJECTS.lock().get(handle)?.lock().unwrap_or(0)
                        }
                        _ => signal([(handle, *point)]),
                    }
                }
            }
            drm::SYNCOBJ_TRANSFER => {
                let request: &drm::SyncTransfer = &*argument.cast();
                signal([(request.destination, request.point)]);
            }
            _ => return Ok(Handled::No),
        }
    }
    Ok(Handled::Yes)
}
