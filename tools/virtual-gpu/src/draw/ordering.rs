//! Primitive ordered shading. Waves run one after another here, so none ever has to wait. To hold
//! shaders to the protocol all the same, each wave is told that it overlaps the one before it.

use raddle_emulator::{Ordering, Wave};

const ORDERED_PS_DONE: u16 = 7;
const OVERLAPS: u32 = 1 << 31;
const PACKERS: u32 = 4;

/// A wave's place in the order, before GFX11.
#[derive(Clone, Copy, Default)]
pub struct Turn(u32);

impl Turn {
    pub fn advance(&mut self) {
        self.0 = (self.0 + 1) % Ordering::WAVE_IDS;
    }

    fn earlier(self, waves: u32) -> u32 {
        self.0.wrapping_sub(waves) % Ordering::WAVE_IDS
    }

    /// Gives the SGPR with the packer, the newest overlapped wave and this one.
    pub fn begin(self, wave: &mut Wave) -> u32 {
        wave.ordering.exiting = self.earlier(2);
        OVERLAPS | (self.0 % PACKERS) << 28 | self.earlier(1) << 16 | self.0
    }

    /// What a wave that has ended did wrong.
    pub fn violation(self, wave: &Wave) -> Option<&'static str> {
        let ends = wave.messages.iter().filter(|it| it.id == ORDERED_PS_DONE);
        match (wave.ordering.packer, ends.count()) {
            (_, 2..) => Some("it leaves its ordered section twice"),
            (None, _) => None,
            (_, 0) => Some("it never leaves its ordered section"),
            (Some(packer), _) if packer != (self.0 % PACKERS) << 1 | 1 => {
                Some("it asks another wave's packer")
            }
            _ if wave.ordering.exiting != self.0 => Some("it does not wait for its turn"),
            _ => None,
        }
    }
}
