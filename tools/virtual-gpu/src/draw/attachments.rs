//! Where the colour, depth and stencil attachments are in memory, by each generation's registers.

use raddle_emulator::Generation::*;
use raddle_emulator::texel::{Level, Surface};

use super::fragment::Pixel;
use crate::fault::Result;
use crate::machine::Machine;
use crate::registers::*;

/// The dwords from one target's registers to the next one's, before GFX12 and on it.
const MAIN_STRIDES: [u32; 2] = [15, 9];
pub const INFO_STRIDES: [u32; 2] = [15, 1];
const SIZE_STRIDES: [u32; 2] = [1, 9];
const VOLUME: u32 = 2;
/// Before GFX9, sizes are in tiles with this side.
const TILE: u32 = 8;

/// The level that is drawn to.
pub struct Attachment {
    level: Level,
    size: [u32; 2],
    /// The first and the last.
    slices: [u32; 2],
    pub samples: u32,
}

fn swizzle_mode(registers: &Registers, field: Field) -> u32 {
    let mode = registers.get(field);
    if registers.is_gfx12() {
        Surface::gfx12_mode(mode)
    } else {
        mode
    }
}

impl Attachment {
    #[inline]
    pub fn bytes<'m>(
        &self,
        machine: &'m mut Machine,
        pixel: &Pixel,
        sample: u32,
    ) -> Result<&'m mut [u8]> {
        let slice = (self.slices[0] + pixel.layer).min(self.slices[1]);
        let address = self.level.texel(pixel.at[0], pixel.at[1], slice, sample);
        machine
            .memory
            .bytes(address, self.level.element_bytes as usize)
    }

    /// Shrinks a scissor to the level.
    pub fn confine(&self, [left, top, right, bottom]: [i32; 4]) -> [i32; 4] {
        let [width, height] = self.size.map(|side| side as i32);
        [left, top, right.min(width), bottom.min(height)]
    }

    fn of_surface(surface: Surface, mip: u32, slices: [u32; 2]) -> Attachment {
        Attachment {
            level: surface.level(mip),
            size: [surface.width, surface.height].map(|side| side.div_ceil(1 << mip)),
            slices,
            samples: surface.samples,
        }
    }

    /// Before GFX9, the driver gives the level itself: the last tile of a row, and of a slice.
    fn of_tiles(
        address: u64,
        element_bytes: u32,
        samples: u32,
        last: [u32; 2],
        slices: [u32; 2],
    ) -> Attachment {
        let [pitch, pixels] = [(last[0] + 1) * TILE, (last[1] + 1) * TILE * TILE];
        let size = [pitch, pixels / pitch];
        Attachment {
            level: Level::of_rows(address, element_bytes, samples, size),
            size,
            slices,
            samples,
        }
    }

    pub fn colour(machine: &Machine, index: u32, element_bytes: u32) -> Attachment {
        use {cb_color0_attrib as attrib, cb_color0_view as view};
        let (registers, generation) = (&machine.registers, machine.chip.generation);
        let own = |field: Field| field.element(index, MAIN_STRIDES);
        let main = |field: Field| registers.get(own(field));
        let samples =
            1 << main(machine.either(attrib::NUM_FRAGMENTS_GFX10, attrib::NUM_FRAGMENTS_GFX11));
        let last_slice = if generation <= Gfx9 {
            view::SLICE_MAX_GFX9
        } else {
            view::SLICE_MAX
        };
        let slices = [view::SLICE_START, last_slice].map(main);
        match generation {
            Gfx7 | Gfx8 => {
                let tiling = &machine.chip.peculiarities.tiling;
                let tiles =
                    tiling.tiles(main(attrib::TILE_MODE_INDEX_GFX8), element_bytes, samples);
                let address = tiles.base(u64::from(main(CB_COLOR0_BASE)) << 8);
                let last = [cb_color0_pitch::TILE_MAX, cb_color0_slice::TILE_MAX].map(main);
                let plain = Attachment::of_tiles(address, element_bytes, samples, last, slices);
                Attachment {
                    level: tiles.arrange(plain.level),
                    ..plain
                }
            }
            Gfx9 => {
                let surface = Surface {
                    address: registers.address(own(CB_COLOR0_BASE), own(CB_COLOR0_BASE_EXT_GFX9)),
                    swizzle_mode: main(attrib::COLOR_SW_MODE_GFX9),
                    element_bytes,
                    width: main(cb_color0_attrib2_gfx9::MIP0_WIDTH) + 1,
                    height: main(cb_color0_attrib2_gfx9::MIP0_HEIGHT) + 1,
                    volume: main(attrib::RESOURCE_TYPE_GFX9) == VOLUME,
                    levels: main(cb_color0_attrib2_gfx9::MAX_MIP) + 1,
                    samples,
                    pitch: 0,
                    gfx9: true,
                };
                Attachment::of_surface(surface, main(view::MIP_LEVEL_GFX9), slices)
            }
            _ => {
                let size = |field: Field| registers.get(field.element(index, SIZE_STRIDES));
                let mode = cb_color0_attrib3::COLOR_SW_MODE.element(index, SIZE_STRIDES);
                let surface = Surface {
                    address: registers
                        .address(own(CB_COLOR0_BASE), CB_COLOR0_BASE_EXT.after(index)),
                    swizzle_mode: swizzle_mode(registers, mode),
                    element_bytes,
                    width: size(cb_color0_attrib2::MIP0_WIDTH) + 1,
                    height: size(cb_color0_attrib2::MIP0_HEIGHT) + 1,
                    volume: size(cb_color0_attrib3::RESOURCE_TYPE) == VOLUME,
                    levels: size(cb_color0_attrib2::MAX_MIP) + 1,
                    samples,
                    ..Surface::default()
                };
                Attachment::of_surface(surface, main(view::MIP_LEVEL), slices)
            }
        }
    }

    /// A field of `DB_Z_INFO` or `DB_STENCIL_INFO`, which GFX9 has two registers earlier.
    pub fn depth_info(machine: &Machine, field: Field) -> Field {
        match machine.chip.generation {
            Gfx9 => field.before(2),
            _ => field,
        }
    }

    /// Plane 0 is the depth. Each of the stencil's registers follows the depth's.
    pub fn depth(machine: &Machine, plane: u32, element_bytes: u32) -> Attachment {
        let (registers, generation) = (&machine.registers, machine.chip.generation);
        let info = |field| Attachment::depth_info(machine, field);
        let samples = 1 << registers.get(info(db_z_info::NUM_SAMPLES));
        let slices = [db_depth_view::SLICE_START, db_depth_view::SLICE_MAX]
            .map(|field| registers.get(field));
        let base = DB_Z_READ_BASE.element(plane, [1, 4]);
        let address = match generation {
            Gfx7 | Gfx8 => {
                let address = u64::from(registers.get(base)) << 8;
                let last = [
                    db_depth_size::PITCH_TILE_MAX,
                    db_depth_slice::SLICE_TILE_MAX,
                ]
                .map(|field| registers.get(field));
                return Attachment::of_tiles(address, element_bytes, samples, last, slices);
            }
            Gfx9 => {
                let base = DB_Z_READ_BASE_GFX9.after(2 * plane);
                registers.address(base, base.after(1))
            }
            _ => registers.address(base, DB_Z_READ_BASE_HI.element(plane, [1, 4])),
        };
        let surface = Surface {
            address,
            swizzle_mode: swizzle_mode(registers, info(db_z_info::SW_MODE).after(plane)),
            element_bytes,
            width: registers.get(db_depth_size_xy::X_MAX) + 1,
            height: registers.get(db_depth_size_xy::Y_MAX) + 1,
            levels: registers.get(info(db_z_info::MAXMIP)) + 1,
            samples,
            gfx9: generation == Gfx9,
            ..Surface::default()
        };
        Attachment::of_surface(surface, registers.get(db_depth_view::MIPID), slices)
    }
}
