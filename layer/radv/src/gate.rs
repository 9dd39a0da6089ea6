//! Which drivers and chips we substitute on.
//!
//! Calibration notices a header field that moved, but not one whose meaning changed. Only
//! executing our code does, so anything that our tests have not run on needs the user's opt-in.

use std::path::{Path, PathBuf};

use ash::vk;
use raddle_isa::{Chip, Generation};
use xxhash_rust::xxh3::xxh3_128;

use crate::Refusal;
use crate::model::{DescriptorSizes, Series};

/// The series on which a chip of each generation passes the whole suites. Its other chips differ
/// only in their [`raddle_isa::Features`]. Other series are open to the opt-in, and other
/// generations are not.
const VERIFIED: &[(Generation, &[Series])] = &[
    (Generation::Gfx7, &Series::ALL),
    (Generation::Gfx8, &Series::ALL),
    (Generation::Gfx9, &Series::ALL),
    (Generation::Gfx10, &Series::ALL),
    (Generation::Gfx10_3, &Series::ALL),
    (Generation::Gfx11, &Series::ALL),
    (Generation::Gfx11_5, &[Series::Mesa26_1]),
    (Generation::Gfx12, &[Series::Mesa26_1]),
];
/// Mesa numbers the development of a series as this patch of the one before.
const DEVELOPMENT_PATCH: u32 = 99;

/// A RADV build on a chip that we can generate substitutes for.
#[derive(Clone, Debug)]
pub struct Identity {
    pub chip: Chip,
    /// The series whose tables apply: for a newer Mesa, the last one that we know.
    pub series: Series,
    pub descriptor_sizes: DescriptorSizes,
    /// Major, minor and patch.
    version: [u32; 3],
    /// A hash of the driver's build and the chip.
    build: [u8; vk::UUID_SIZE],
}

impl Identity {
    /// # Safety
    /// `device` must belong to the instance that `get_properties` serves.
    pub unsafe fn query(
        get_properties: vk::PFN_vkGetPhysicalDeviceProperties2,
        device: vk::PhysicalDevice,
    ) -> Result<Self, Refusal> {
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut sizes = vk::PhysicalDeviceDescriptorBufferPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut driver)
            .push_next(&mut sizes);
        // SAFETY: the caller's promise. A driver skips the structures that it does not know.
        unsafe { get_properties(device, &mut all) };
        let properties = all.properties;
        if driver.driver_id != vk::DriverId::MESA_RADV {
            return Err(Refusal::NotRadv);
        }
        if usize::BITS != 64 {
            return Err(Refusal::WordSize);
        }
        let name = properties.device_name_as_c_str().unwrap_or_default();
        let name = name.to_string_lossy();
        let supported = |chip: &Chip| is_under_test() || !verified_series(*chip).is_empty();
        let chip = chip_of(&name).filter(supported);
        let version = [
            vk::api_version_major,
            vk::api_version_minor,
            vk::api_version_patch,
        ]
        .map(|part| part(properties.driver_version));
        Ok(Self {
            chip: chip.ok_or_else(|| Refusal::Chip(name.to_string()))?,
            series: series_of(version),
            descriptor_sizes: DescriptorSizes {
                sampled_image: sizes.sampled_image_descriptor_size as u32,
                combined_image_sampler: sizes.combined_image_sampler_descriptor_size as u32,
                planes_apart: series_of(version) != Series::Mesa25_0,
            },
            version,
            build: properties.pipeline_cache_uuid,
        })
    }

    pub fn is_verified(&self) -> bool {
        let [major, minor, patch] = self.version;
        verified_series(self.chip).contains(&self.series)
            && format!("{major}.{minor}") == self.series.name()
            && patch != DEVELOPMENT_PATCH
    }

    /// Refuses what is not verified, unless the user opts in and has a passed self-test on
    /// record in `cache`.
    pub fn admit(&self, opted_in: bool, cache: Option<&Path>) -> Result<(), Refusal> {
        if self.is_verified() || is_under_test() {
            Ok(())
        } else if !opted_in {
            Err(Refusal::Unverified(self.to_string()))
        } else if cache.is_some_and(|cache| self.selftest_record(cache).exists()) {
            Ok(())
        } else {
            Err(Refusal::Untested(self.to_string()))
        }
    }

    /// The file whose presence says that this version of raddle passed on this driver build.
    pub fn selftest_record(&self, cache: &Path) -> PathBuf {
        let subject = format!("{self} {:?} {}", self.build, env!("CARGO_PKG_VERSION"));
        cache.join(format!("selftest/{:032x}", xxh3_128(subject.as_bytes())))
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [major, minor, patch] = self.version;
        write!(f, "Mesa {major}.{minor}.{patch} on {}", self.chip.name())
    }
}

fn verified_series(chip: Chip) -> &'static [Series] {
    let row = VERIFIED.iter().find(|row| row.0 == chip.generation());
    row.map_or(&[], |row| row.1)
}

/// The suites have to run on a series or a chip before it can be listed as verified.
fn is_under_test() -> bool {
    std::env::var_os("RADDLE_TEST_UNLISTED").is_some()
}

/// RADV's device names end in the chip's: "AMD Radeon RX 6800 (RADV NAVI21)".
pub fn chip_of(device_name: &str) -> Option<Chip> {
    let (_, rest) = device_name.rsplit_once("RADV ")?;
    Chip::from_name(rest.split([')', ' ']).next()?)
}

fn series_of([major, minor, _]: [u32; 3]) -> Series {
    let not_newer = |series: &Series| {
        let numbers = series
            .name()
            .split('.')
            .map(|part| part.parse().unwrap_or(0));
        numbers.le([major, minor])
    };
    Series::ALL
        .into_iter()
        .rfind(not_newer)
        .unwrap_or(Series::ALL[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(chip: Chip, version: [u32; 3]) -> Identity {
        let series = series_of(version);
        Identity {
            chip,
            series,
            descriptor_sizes: DescriptorSizes::of(series, chip),
            version,
            build: [0; vk::UUID_SIZE],
        }
    }

    #[test]
    fn only_released_versions_of_tested_series_and_chips_are_verified() {
        assert!(identity(Chip::NAVI21, [25, 0, 7]).is_verified());
        assert!(identity(Chip::NAVI31, [26, 1, 0]).is_verified());
        for version in [[24, 3, 4], [25, 1, 0], [25, 0, 99], [26, 2, 1], [27, 1, 0]] {
            assert!(
                !identity(Chip::NAVI31, version).is_verified(),
                "{version:?}"
            );
        }
        assert!(identity(Chip::VANGOGH, [25, 0, 7]).is_verified());
        assert!(identity(Chip::GFX1200, [26, 1, 6]).is_verified());
        assert!(!identity(Chip::GFX1200, [25, 0, 7]).is_verified());
        assert_eq!(series_of([27, 0, 0]), Series::Mesa26_1);
    }

    #[test]
    fn opting_in_needs_a_selftest_of_the_same_build() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Some(folder.path());
        let mut new = identity(Chip::NAVI31, [26, 2, 0]);
        assert!(matches!(new.admit(true, cache), Err(Refusal::Untested(_))));
        std::fs::create_dir_all(new.selftest_record(folder.path())).unwrap();
        assert!(matches!(
            new.admit(false, cache),
            Err(Refusal::Unverified(_))
        ));
        assert_eq!(new.admit(true, cache), Ok(()));
        new.build[0] = 1;
        assert!(matches!(new.admit(true, cache), Err(Refusal::Untested(_))));
    }
}
