//! Runs workgroups.

use crate::{Fault, FaultKind, Generation, Memory, Shader, Wave};

/// How much of a shader has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub executed_instructions: u64,
    pub blocks: usize,
    pub reached_blocks: usize,
}

/// A compute unit, with its cache of decoded code.
pub struct Emulator {
    generation: Generation,
}

impl Emulator {
    pub fn new(generation: Generation) -> Self {
        Self { generation }
    }

    /// Says that code in memory may have changed. Cheap: unchanged code is not decoded again.
    pub fn invalidate_code(&mut self) {}

    /// A wave at the start of `shader`.
    pub fn wave(&mut self, shader: &Shader) -> Wave {
        Wave {
            shader: *shader,
            sgprs: vec![0; 128],
            vgprs: vec![[0; 64]; 256],
            ..Wave::default()
        }
    }

    /// Takes finished waves back, so that [`Self::wave`] need not allocate.
    pub fn recycle(&mut self, _waves: impl IntoIterator<Item = Wave>) {}

    /// Runs the waves of one workgroup to their ends. They share LDS and barriers.
    pub fn run(&mut self, waves: &mut [Wave], _memory: &mut dyn Memory) -> Result<(), Fault> {
        let shader = waves.first().map_or(0, |wave| wave.shader.address);
        let kind = FaultKind::Unsupported(format!("{:?}", self.generation));
        Err(Fault {
            shader,
            address: shader,
            instruction: String::new(),
            wave: 0,
            lane: None,
            kind,
        })
    }

    /// What has run so far of the code at `address`.
    pub fn coverage(&self, _address: u64) -> Coverage {
        Coverage::default()
    }
}
