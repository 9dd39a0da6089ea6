//! Learns which chip the DRM shim pretends to be, from its answers to the driver.

use raddle_emulator::Generation::*;
use raddle_emulator::Peculiarities;
use raddle_emulator::texel::Tiling;

use super::drm::*;
use crate::machine::Chip;

/// `None` for a chip that cannot be executed. `read` gives a hardware register, by its dword.
pub fn identify(device: &DeviceInfo, read: impl Fn(u32) -> u32) -> Option<Chip> {
    let (family, revision) = (device.family, device.external_revision);
    let generation = match family {
        FAMILY_SEA_ISLANDS | FAMILY_KAVERI => Gfx7,
        FAMILY_VOLCANIC_ISLANDS | FAMILY_CARRIZO => Gfx8,
        FAMILY_VEGA | FAMILY_RAVEN => Gfx9,
        FAMILY_NAVI if revision < REVISION_NAVI21 => Gfx10,
        FAMILY_NAVI | FAMILY_VANGOGH | FAMILY_REMBRANDT => Gfx10_3,
        FAMILY_RAPHAEL | FAMILY_MENDOCINO => Gfx10_3,
        FAMILY_GFX11 | FAMILY_PHOENIX => Gfx11,
        FAMILY_GFX11_5 => Gfx11_5,
        FAMILY_GFX12 => Gfx12,
        _ => return None,
    };
    let mut peculiarities = Peculiarities::default();
    if generation <= Gfx8 {
        peculiarities.unsigned_alpha = family != FAMILY_CARRIZO || revision < REVISION_STONEY;
        peculiarities.tiling = Tiling {
            modes: std::array::from_fn(|index| read(GB_TILE_MODE0 + index as u32)),
            macro_modes: std::array::from_fn(|index| read(GB_MACROTILE_MODE0 + index as u32)),
            configuration: read(GB_ADDR_CONFIG),
        };
    }
    Some(Chip {
        generation,
        peculiarities,
        shifts_vertex_inputs: matches!(
            (family, revision),
            (FAMILY_VEGA, ..REVISION_VEGA12) | (FAMILY_RAVEN, ..REVISION_RAVEN2)
        ),
        takes_depth_early: matches!(
            (family, revision),
            (FAMILY_NAVI, ..REVISION_NAVI23) | (FAMILY_VANGOGH, _)
        ),
        back_ends: device.back_ends,
        clock_kilohertz: device.clock_kilohertz,
    })
}
