//! A view of one instruction in the word stream.

use std::sync::LazyLock;

use spirv::Op;

pub type Id = u32;

/// The operands of one instruction, and where it lies.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// `None` for an opcode that no known version of SPIR-V has.
    pub op: Option<Op>,
    /// The index of its first word in the module.
    pub at: u32,
    operands: &'a [u32],
}

/// The core opcodes by number. `Op::from_u32` searches, which would be a tenth of translation.
static CORE_OPS: LazyLock<[Option<Op>; 512]> =
    LazyLock::new(|| std::array::from_fn(|number| Op::from_u32(number as u32)));

impl<'a> Instruction<'a> {
    /// Reads the instruction at a word index, unless it is empty or runs past the end.
    #[inline(always)]
    pub fn read(words: &'a [u32], at: u32) -> Option<Self> {
        let start = at as usize;
        let first = *words.get(start)?;
        let (number, length) = (first & 0xffff, first >> 16);
        Some(Self {
            op: match CORE_OPS.get(number as usize) {
                Some(&core) => core,
                None => Op::from_u32(number),
            },
            at,
            operands: words.get(start + 1..start + length as usize)?,
        })
    }

    /// One that is not in the module as it stands.
    pub fn made_of(op: Option<Op>, at: u32, operands: &'a [u32]) -> Self {
        Self { op, at, operands }
    }

    /// The index of the instruction that follows.
    #[inline]
    pub fn end(self) -> u32 {
        self.at + 1 + self.operands.len() as u32
    }

    /// A missing operand reads as 0, which is no valid id and is refused where it is looked up.
    #[inline]
    pub fn operand(self, index: usize) -> u32 {
        self.optional(index).unwrap_or(0)
    }

    #[inline]
    pub fn optional(self, index: usize) -> Option<u32> {
        self.operands.get(index).copied()
    }

    /// The operands from `index` on.
    #[inline]
    pub fn rest(self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    #[inline]
    pub fn result_type(self) -> Id {
        self.operand(0)
    }

    #[inline]
    pub fn result(self) -> Id {
        self.operand(1)
    }

    /// An operand counted from the one after the result id.
    #[inline]
    pub fn argument(self, index: usize) -> u32 {
        self.operand(index + 2)
    }

    #[inline]
    pub fn arguments(self) -> &'a [u32] {
        self.rest(2)
    }

    /// The literal string that starts at operand `index`.
    pub fn string(self, index: usize) -> String {
        String::from_utf8_lossy(&self.string_bytes(index).collect::<Vec<_>>()).into_owned()
    }

    pub fn string_bytes(self, index: usize) -> impl Iterator<Item = u8> + 'a {
        let bytes = self.rest(index).iter().flat_map(|word| word.to_le_bytes());
        bytes.take_while(|&byte| byte != 0)
    }
}

impl std::fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.op {
            Some(op) => write!(f, "Op{op:?} at word {}", self.at),
            None => write!(f, "the unknown instruction at word {}", self.at),
        }
    }
}
