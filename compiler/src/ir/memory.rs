//! Loads, stores, atomics and barriers.

use super::Effect;

/// Where an access goes, and what its `base` is. The 32-bit `offset` argument counts bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Vulkan level. The base is a uniform buffer's or inline block's handle.
    Uniform,
    /// Vulkan level. The base is a storage buffer's handle.
    Storage,
    /// Vulkan level. No base.
    PushConstant,
    /// [`super::Info::constant_data`]. No base.
    ConstantData,
    /// The base is a 64-bit address, and the offset is unsigned.
    Global,
    /// LDS. No base.
    Workgroup,
    /// Vulkan level: what a task shader hands to its mesh shaders. No base.
    TaskPayload,
    /// Hardware level. The base is a four-word descriptor, which checks the range.
    Buffer,
    /// Hardware level: memory private to the lane. No base.
    Scratch,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Coherence: u8 {
        /// Nothing writes this memory while the shader runs.
        const READ_ONLY = 1 << 0;
        /// Other workgroups' writes must be seen, and ours by them.
        const COHERENT = 1 << 1;
        const VOLATILE = 1 << 2;
        const NON_TEMPORAL = 1 << 3;
        /// The address is valid even where the program would not read it.
        const ALWAYS_VALID = 1 << 4;
    }
}

impl Coherence {
    pub fn load_effect(self) -> Effect {
        if self.contains(Coherence::VOLATILE) {
            Effect::Unique
        } else if self.contains(Coherence::READ_ONLY) {
            Effect::ReadsConstant
        } else {
            Effect::ReadsMemory
        }
    }
}

/// Translation accesses one scalar at a time; lowering merges neighbours into tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub coherence: Coherence,
    /// The `offset` argument, and a global base, are multiples of this many bytes.
    pub align: u8,
    /// Bytes added to the `offset` argument. The sum does not wrap.
    pub offset: u32,
}

impl Access {
    pub fn load_effect(self) -> Effect {
        match self.space {
            Space::Uniform | Space::PushConstant | Space::ConstantData => Effect::ReadsConstant,
            _ => self.coherence.load_effect(),
        }
    }
}

/// Element `first + index * stride` of one of [`super::Info::arrays`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub array: u16,
    pub stride: u16,
    pub first: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    CompareExchange,
    Add,
    Sub,
    UMin,
    UMax,
    SMin,
    SMax,
    And,
    Or,
    Xor,
    FAdd,
    FMin,
    FMax,
    /// GFX12, 64 bits: if the low words are equal, increments that word and adds the high ones.
    OrderedAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Invocation,
    Subgroup,
    Workgroup,
    Device,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct StorageClasses: u8 {
        const BUFFER = 1 << 0;
        const IMAGE = 1 << 1;
        const WORKGROUP = 1 << 2;
        const OUTPUT = 1 << 3;
    }
}

/// Atomics are relaxed: their ordering is a barrier before or after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Barrier {
    /// Who waits for whom. `Invocation` makes it a memory barrier only.
    pub execution: Scope,
    pub memory: Scope,
    pub storage: StorageClasses,
    pub acquire: bool,
    pub release: bool,
}

impl Barrier {
    /// Keeps this lane's accesses to buffers and images on their side of it.
    pub const DEVICE_MEMORY: Barrier = Barrier {
        execution: Scope::Invocation,
        memory: Scope::Device,
        storage: StorageClasses::BUFFER.union(StorageClasses::IMAGE),
        acquire: true,
        release: true,
    };
}
