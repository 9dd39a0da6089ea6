//! Variable-rate shading: how many pixels one lane of a fragment shader stands for.

use std::array::from_fn;

use raddle_emulator::Generation;

use crate::machine::Machine;
use crate::registers::*;

/// The ways to combine two rates. Any other keeps the first.
const OVERRIDE: u32 = 1;
const MIN: u32 = 2;
const MAX: u32 = 3;
const SUM: u32 = 4;

/// A fragment's width and height in pixels, as powers of two.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rate(pub [u32; 2]);

impl Rate {
    pub const FINE: Rate = Rate([0; 2]);

    /// From the four bits that a shader exports, whose halves GFX11 swapped.
    pub fn decode(machine: &Machine, field: u32) -> Rate {
        let [low, high] = [bits(field, 0, 1), bits(field, 2, 3)];
        Rate(machine.either([low, high], [high, low]))
    }

    /// What the draw makes of the rates of a provoking vertex and of a primitive. An attachment's
    /// rates all count as fine.
    pub fn resolve(machine: &Machine, vertex: Rate, primitive: Rate) -> Rate {
        use pa_cl_vrs_cntl::*;
        let get = |field| machine.registers.get(field);
        if machine.chip.generation < Generation::Gfx10_3 {
            return Rate::FINE;
        }
        // RADV forces a coarse rate on shaders that it takes to be the same all over a primitive.
        let (forcing, forced) = machine.either(
            (db_vrs_override_cntl::MODE, db_vrs_override_cntl::RATE),
            (pa_sc_vrs_override_cntl::MODE, pa_sc_vrs_override_cntl::RATE),
        );
        Rate([ge_vrs_rate::RATE_X, ge_vrs_rate::RATE_Y].map(get))
            .combine(get(VERTEX_RATE_COMBINER_MODE), vertex)
            .combine(get(PRIMITIVE_RATE_COMBINER_MODE), primitive)
            .combine(get(HTILE_RATE_COMBINER_MODE), Rate::FINE)
            .combine(get(forcing), Rate::decode(machine, get(forced)))
            .combine(get(SAMPLE_ITER_COMBINER_MODE), Rate::FINE)
    }

    fn combine(self, mode: u32, other: Rate) -> Rate {
        Rate(from_fn(|axis| {
            let (first, second) = (self.0[axis], other.0[axis]);
            let combined = match mode {
                OVERRIDE => second,
                MIN => first.min(second),
                MAX => first.max(second),
                SUM => first + second,
                _ => first,
            };
            combined.min(1)
        }))
    }

    /// The top left fragment of the quad of fragments that has a pixel.
    pub fn quad_of(self, pixel: [i32; 2]) -> [i32; 2] {
        from_fn(|axis| pixel[axis] >> self.0[axis] & !1)
    }

    /// Which fragment of that quad has it.
    pub fn place_of(self, pixel: [u32; 2]) -> usize {
        let [x, y] = from_fn(|axis| pixel[axis] >> self.0[axis] & 1);
        (x + 2 * y) as usize
    }

    /// From fragments to pixels.
    pub fn scale(self, position: [f64; 2]) -> [f64; 2] {
        from_fn(|axis| position[axis] * f64::from(1 << self.0[axis]))
    }

    pub fn pixels_of(self, [x, y]: [i32; 2]) -> impl Iterator<Item = [i32; 2]> {
        let [wide, high] = self.0;
        let row = move |y| (x << wide..(x + 1) << wide).map(move |x| [x, y]);
        (y << high..(y + 1) << high).flat_map(row)
    }
}
