//! How many registers the operands of an image instruction take.

use crate::{Flags, Generation, Image, Opcode};

impl Image {
    /// Dwords that the instruction reads or writes as data.
    pub fn data_dwords(&self, opcode: Opcode, generation: Generation) -> u8 {
        let per_sample = opcode == Opcode::ImageMsaaLoad && generation < Generation::Gfx11;
        let components = match opcode.has(Flags::GATHER) && !per_sample {
            true => 4,
            false => self.dmask.count_ones().max(1) as u8,
        };
        let packed = self.d16 && generation >= Generation::Gfx9;
        let dwords = if packed {
            components.div_ceil(2)
        } else {
            components
        };
        dwords + u8::from(self.tfe)
    }

    /// Dwords in the address.
    pub fn address_dwords(&self, opcode: Opcode) -> u8 {
        if let Some(parts) = self.ray_parts(opcode) {
            return parts.iter().sum();
        }
        if opcode == Opcode::ImageGetResinfo {
            return 1;
        }
        let count = |flags: Flags| (opcode.flags() & flags).bits().count_ones() as u8;
        let pack = |values: u8, packed: bool| if packed { values.div_ceil(2) } else { values };
        let gradient = pack(self.dim.gradients(), opcode.has(Flags::G16));
        count(Flags::OFFSET | Flags::BIAS | Flags::COMPARE)
            + count(Flags::GRADIENTS) * 2 * gradient
            + pack(
                self.dim.coordinates() + count(Flags::LEVEL | Flags::MIN_LEVEL),
                self.a16,
            )
    }

    /// The tuples of a ray intersection's address from GFX11: node, extent, origin, direction
    /// and inverse direction. With `a16` the last two share one.
    pub fn ray_parts(&self, opcode: Opcode) -> Option<&'static [u8]> {
        let parts: &[u8] = match opcode {
            Opcode::ImageBvhIntersectRay => &[1, 1, 3, 3, 3],
            Opcode::ImageBvh64IntersectRay => &[2, 1, 3, 3, 3],
            _ => return None,
        };
        Some(&parts[..parts.len() - usize::from(self.a16)])
    }
}
