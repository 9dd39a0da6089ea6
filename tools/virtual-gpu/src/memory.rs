//! Buffer objects, and the GPU's address space.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

use raddle_emulator::Memory;

use crate::fault::Result;

pub const PAGE: u64 = 4096;
const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// A file that exists only in memory.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that comes back is ours alone.
    unsafe {
        match libc::memfd_create(c"raddle-virtual-gpu".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// The sparse file that holds every buffer object, so that the program can map them too.
pub struct Heap {
    file: Arc<File>,
    end: u64,
}

impl Heap {
    pub fn new() -> io::Result<Heap> {
        Ok(Heap {
            file: Arc::new(memory_file()?),
            end: 0,
        })
    }

    pub fn descriptor(&self) -> i32 {
        self.file.as_raw_fd()
    }

    /// Zeroed memory. Offsets are never used twice; freed pages go back to the system.
    pub fn allocate(&mut self, size: u64) -> io::Result<Buffer> {
        let (offset, size) = (self.end, size.max(1).next_multiple_of(PAGE));
        self.file.set_len(offset + size)?;
        self.end += size;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let (anywhere, file) = (std::ptr::null_mut(), self.descriptor());
        // SAFETY: a new mapping of a range that the file has.
        let host = unsafe {
            libc::mmap(
                anywhere,
                size as usize,
                access,
                libc::MAP_SHARED,
                file,
                offset as _,
            )
        };
        if host == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Buffer {
            host: host as usize,
            size,
            place: Some((self.file.clone(), offset)),
        })
    }
}

pub struct Buffer {
    host: usize,
    size: u64,
    place: Option<(Arc<File>, u64)>,
}

impl Buffer {
    /// The program's own memory.
    ///
    /// # Safety
    /// It must stay mapped for as long as the GPU uses it, as the kernel would require.
    pub unsafe fn borrowed(host: usize, size: u64) -> Buffer {
        Buffer {
            host,
            size,
            place: None,
        }
    }

    pub fn heap_offset(&self) -> Option<u64> {
        self.place.as_ref().map(|(_, offset)| *offset)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some((file, offset)) = &self.place {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: the mapping is this buffer's, and no address space refers to it any more.
            unsafe {
                libc::munmap(self.host as *mut _, self.size as usize);
                libc::fallocate(file.as_raw_fd(), mode, *offset as _, self.size as _);
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u64,
    size: u64,
    /// `None` for a hole in a sparse resource, which reads as zeros and drops writes.
    host: Option<usize>,
}

#[derive(Default)]
pub struct AddressSpace {
    mappings: BTreeMap<u64, (Span, Option<Arc<Buffer>>)>,
    /// Every lane of every access looks its address up, and a shader uses few buffers.
    recent: [Span; 8],
    next_recent: usize,
    /// What stands in for the bytes of a hole, for one access.
    void: Vec<u8>,
    met_hole: bool,
}

impl AddressSpace {
    /// Maps as much of the range as the buffer has, in place of what was there.
    pub fn map(&mut self, address: u64, size: u64, buffer: Arc<Buffer>, offset: u64) {
        self.unmap(address, size);
        let span = Span {
            start: address & ADDRESS_MASK,
            size: size.min(buffer.size.saturating_sub(offset)),
            host: Some(buffer.host + offset as usize),
        };
        self.mappings.insert(span.start, (span, Some(buffer)));
    }

    pub fn map_hole(&mut self, address: u64, size: u64) {
        self.unmap(address, size);
        let (start, host) = (address & ADDRESS_MASK, None);
        self.mappings
            .insert(start, (Span { start, size, host }, None));
    }

    pub fn unmap(&mut self, address: u64, size: u64) {
        self.recent = Default::default();
        let start = address & ADDRESS_MASK;
        let end = start.saturating_add(size);
        let before_end = self.mappings.range(..end).rev().map(|(_, mapping)| mapping);
        let overlapping = before_end.take_while(|(span, _)| span.start + span.size > start);
        for (span, buffer) in overlapping.cloned().collect::<Vec<_>>() {
            self.mappings.remove(&span.start);
            if span.start < start {
                let head = Span {
                    size: start - span.start,
                    ..span
                };
                self.mappings.insert(head.start, (head, buffer.clone()));
            }
            let cut = end - span.start;
            if cut < span.size {
                let tail = Span {
                    start: end,
                    size: span.size - cut,
                    host: span.host.map(|host| host + cut as usize),
                };
                self.mappings.insert(end, (tail, buffer));
            }
        }
    }

    #[inline]
    fn find(&mut self, address: u64) -> Option<Span> {
        let holds = |span: &Span| address.wrapping_sub(span.start) < span.size;
        if let Some(span) = self.recent.iter().copied().find(holds) {
            return Some(span);
        }
        let (_, &(span, _)) = self.mappings.range(..=address).next_back()?;
        self.next_recent = (self.next_recent + 1) % self.recent.len();
        self.recent[self.next_recent] = span;
        Some(span).filter(holds)
    }

    /// The rest of a mapping. Of a hole, only the `wanted` bytes.
    #[inline]
    fn rest(&mut self, address: u64, wanted: usize) -> Option<&mut [u8]> {
        let span = self.find(address)?;
        let offset = (address - span.start) as usize;
        let length = span.size as usize - offset;
        let Some(host) = span.host else {
            (self.void, self.met_hole) = (vec![0; length.min(wanted)], true);
            return Some(&mut self.void);
        };
        // SAFETY: `mappings` keeps the buffer alive, and the span lies within it. The program
        // may touch it meanwhile only in ways that would also race with a real GPU.
        Some(unsafe { std::slice::from_raw_parts_mut((host + offset) as *mut u8, length) })
    }

    #[inline]
    pub fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        let bytes = self
            .rest(address & ADDRESS_MASK, length)
            .and_then(|rest| rest.get_mut(..length));
        bytes.ok_or_else(|| raddle_emulator::FaultKind::Unmapped { address }.into())
    }

    #[inline]
    pub fn read<const N: usize>(&mut self, address: u64) -> Result<[u32; N]> {
        let (words, _) = self.bytes(address, 4 * N)?.as_chunks();
        Ok(std::array::from_fn(|index| {
            u32::from_le_bytes(words[index])
        }))
    }

    pub fn read_words(&mut self, address: u64, count: usize) -> Result<Vec<u32>> {
        let (words, _) = self.bytes(address, 4 * count)?.as_chunks();
        Ok(words.iter().copied().map(u32::from_le_bytes).collect())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result {
        self.bytes(address, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }
}

impl Memory for AddressSpace {
    #[inline]
    fn mapping(&mut self, address: u64) -> Option<&mut [u8]> {
        /// The most that one instruction reads at one address.
        const WIDEST_ACCESS: usize = 64;
        self.rest(address, WIDEST_ACCESS)
    }

    fn met_hole(&mut self) -> bool {
        std::mem::take(&mut self.met_hole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unmapping_the_middle_keeps_both_ends() {
        let buffer = Arc::new(Heap::new().unwrap().allocate(3 * PAGE).unwrap());
        let (mut space, base) = (AddressSpace::default(), 0xffff_8000_0000_0000);
        space.map(base, 3 * PAGE, buffer, 0);
        space.write(base + 2 * PAGE, &[7]).unwrap();
        space.unmap(base + PAGE, PAGE);
        assert_eq!(space.read(base + 2 * PAGE).unwrap(), [7]);
        assert_eq!(space.read(base + PAGE - 4).unwrap(), [0]);
        assert!(space.read::<1>(base + PAGE).is_err());
        assert!(space.read::<2>(base + PAGE - 4).is_err());
    }
}
