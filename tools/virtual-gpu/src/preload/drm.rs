//! The kernel's interface: the numbers and argument structures of the DRM and amdgpu ioctls.

pub const IOCTL_TYPE: u32 = b'd' as u32;

pub const GEM_CLOSE: u32 = 0x09;
pub const GET_CAP: u32 = 0x0c;
pub const GEM_CREATE: u32 = 0x40;
pub const GEM_MMAP: u32 = 0x41;
pub const CS: u32 = 0x44;
pub const INFO: u32 = 0x45;
pub const GEM_VA: u32 = 0x48;
pub const GEM_USERPTR: u32 = 0x51;
pub const SYNCOBJ_CREATE: u32 = 0xbf;
pub const SYNCOBJ_DESTROY: u32 = 0xc0;
pub const SYNCOBJ_HANDLE_TO_FD: u32 = 0xc1;
pub const SYNCOBJ_FD_TO_HANDLE: u32 = 0xc2;
pub const SYNCOBJ_WAIT: u32 = 0xc3;
pub const SYNCOBJ_RESET: u32 = 0xc4;
pub const SYNCOBJ_SIGNAL: u32 = 0xc5;
pub const SYNCOBJ_TIMELINE_WAIT: u32 = 0xca;
pub const SYNCOBJ_QUERY: u32 = 0xcb;
pub const SYNCOBJ_TRANSFER: u32 = 0xcc;
pub const SYNCOBJ_TIMELINE_SIGNAL: u32 = 0xcd;

pub const CAP_MODIFIERS: u64 = 0x10;

pub const INFO_TIMESTAMP: u32 = 0x05;
pub const INFO_REGISTER: u32 = 0x15;
pub const INFO_DEVICE: u32 = 0x16;

pub const VA_MAP: u32 = 1;
pub const VA_REPLACE: u32 = 4;

pub const CHUNK_IB: u32 = 1;
pub const CHUNK_SYNCOBJ_OUT: u32 = 5;
pub const CHUNK_TIMELINE_SIGNAL: u32 = 9;

pub const ENGINE_GRAPHICS: u32 = 0;

pub const CREATE_SIGNALLED: u32 = 1;
pub const WAIT_ALL: u32 = 1;
/// In `SyncFile::flags`: the descriptor holds the object's state now, not the object.
pub const AS_SYNC_FILE: u32 = 1;

pub const GB_ADDR_CONFIG: u32 = 0x263e;
pub const GB_TILE_MODE0: u32 = 0x2644;
pub const GB_MACROTILE_MODE0: u32 = 0x2664;

pub const FAMILY_SEA_ISLANDS: u32 = 120;
pub const FAMILY_KAVERI: u32 = 125;
pub const FAMILY_VOLCANIC_ISLANDS: u32 = 130;
pub const FAMILY_CARRIZO: u32 = 135;
pub const FAMILY_VEGA: u32 = 141;
pub const FAMILY_RAVEN: u32 = 142;
pub const FAMILY_NAVI: u32 = 143;
pub const FAMILY_VANGOGH: u32 = 144;
pub const FAMILY_GFX11: u32 = 145;
pub const FAMILY_REMBRANDT: u32 = 146;
pub const FAMILY_PHOENIX: u32 = 148;
pub const FAMILY_RAPHAEL: u32 = 149;
pub const FAMILY_GFX11_5: u32 = 150;
pub const FAMILY_MENDOCINO: u32 = 151;
pub const FAMILY_GFX12: u32 = 152;
/// The first external revision of each of these chips, within its family.
pub const REVISION_STONEY: u32 = 0x61;
pub const REVISION_VEGA12: u32 = 0x14;
pub const REVISION_RAVEN2: u32 = 0x81;
pub const REVISION_NAVI21: u32 = 0x28;
pub const REVISION_NAVI23: u32 = 0x3c;

#[repr(C)]
pub struct Info {
    pub answer: u64,
    pub size: u32,
    pub query: u32,
    /// For a register: its dword, a count, the engines to read, and flags.
    pub arguments: [u32; 4],
}

/// The start of the answer to [`INFO_DEVICE`].
#[repr(C)]
pub struct DeviceInfo {
    _ids: [u32; 2],
    pub external_revision: u32,
    _pci_revision: u32,
    pub family: u32,
    _engines: [u32; 2],
    pub clock_kilohertz: u32,
    _clocks_and_units: [u32; 22],
    pub back_ends: u32,
}

#[repr(C)]
pub struct UserPointer {
    pub address: u64,
    pub size: u64,
    _flags: u32,
    pub handle: u32,
}

#[repr(C)]
pub struct Mapping {
    pub handle: u32,
    _padding: u32,
    pub operation: u32,
    _flags: u32,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
}

#[repr(C)]
pub struct Submission {
    /// The context and buffer list going in, and the sequence number coming out.
    pub sequence: u64,
    pub chunk_count: u32,
    _flags: u32,
    pub chunks: u64,
}

#[repr(C)]
pub struct Chunk {
    pub kind: u32,
    pub dwords: u32,
    pub data: u64,
}

#[repr(C)]
pub struct IndirectBuffer {
    _flags: [u32; 2],
    pub address: u64,
    pub bytes: u32,
    /// The kind of queue.
    pub engine: u32,
}

#[repr(C)]
pub struct TimelinePoint {
    pub handle: u32,
    _flags: u32,
    pub point: u64,
}

#[repr(C)]
pub struct SyncCreate {
    pub handle: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct SyncFile {
    pub handle: u32,
    pub flags: u32,
    pub descriptor: i32,
}

#[repr(C)]
pub struct SyncTransfer {
    _source: u32,
    pub destination: u32,
    _source_point: u64,
    pub point: u64,
}

#[repr(C)]
pub struct SyncArray {
    pub handles: u64,
    pub count: u32,
}

#[repr(C)]
pub struct TimelineArray {
    pub handles: u64,
    pub points: u64,
    pub count: u32,
}

/// What follows the handles, and the points if there are any, in a wait.
#[repr(C)]
pub struct Wait {
    /// In nanoseconds of the monotonic clock.
    pub deadline: i64,
    pub count: u32,
    pub flags: u32,
    pub first_signalled: u32,
}

/// An array that an ioctl's argument points to.
///
/// # Safety
/// As for `slice::from_raw_parts_mut`, unless `count` is 0.
pub unsafe fn array<'a, T>(address: u64, count: u32) -> &'a mut [T] {
    if count == 0 {
        return &mut [];
    }
    // SAFETY: the caller's.
    unsafe { std::slice::from_raw_parts_mut(address as *mut T, count as usize) }
}
