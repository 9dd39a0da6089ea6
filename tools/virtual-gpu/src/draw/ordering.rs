//! Primitive ordered shading. Waves run one after another here, so none ever has to wait. To hold
//! shaders to the protocol all the same, each wave is told that it overlaps the one before it.

use raddle_emulator::{Ordering, Wave};

const ORDERED_PS_DONE: u16 = 7;
const OVERLAPS: u32 = 1 << 31;

/// A wave's place in the order, before GFX11.
#[derive(Clone, Copy)]
pub struct Turn {
    wave: u32,
    is_gfx9: bool,
}

impl Turn {
    pub fn first(is_gfx9: bool) -> Turn {
        Turn { wave: 0, is_gfx9 }
    }

    /// The wave's packer, and what it must write to choose that.
    fn packer(self) -> (u32, u32) {
        match self.is_gfx9 {
            true => (self.wave % 2, 1 << (self.wave % 2)),
            false => (self.wave % 4, (self.wave % 4) << 1 | 1),
        }
    }

    pub fn advance(&mut self) {
        self.wave = (self.wave + 1) % Ordering::WAVE_IDS;
    }

    fn earlier(self, waves: u32) -> u32 {
        self.wave.wrapping_sub(waves) % Ordering::WAVE_IDS
    }

    /// Gives the SGPR with the packer, the newest overlapped wave and this one.
    pub fn begin(self, wave: &mut Wave) -> u32 {
        wave.ordering.exiting = self.earlier(2);
        // GFX9 is off by one where the ids have wrapped.
        let overlapped = self.earlier(1 + u32::from(self.is_gfx9 && self.wave == 0));
        OVERLAPS | self.packer().0 << 28 | overlapped << 16 | self.wave
    }

    /// What a wave that has ended did wrong.
    pub fn violation(self, wave: &Wave) -> Option<&'static str> {
        let ends = wave.messages.iter().filter(|it| it.id == ORDERED_PS_DONE);
        match (wave.ordering.packer, ends.count()) {
            (_, 2..) => Some("it leaves its ordered section twice"),
            (None, _) => None,
            (_, 0) => Some("it never leaves its ordered section"),
            (Some(packer), _) if packer != self.packer().1 => Some("it asks another wave's packer"),
            _ if wave.ordering.exiting != self.wave => Some("it does not wait for its turn"),
            _ => None,
        }
    }
}
