//! What a capture records about the device.

use std::ffi::CStr;

use ash::vk;
use raddle_capture::describe::Origin;

/// # Safety
/// `device` is the instance's own. With `has_driver_properties`, the instance and the device
/// have `vkGetPhysicalDeviceProperties2` and `VkPhysicalDeviceDriverProperties`.
pub unsafe fn of(
    instance: &ash::Instance,
    device: vk::PhysicalDevice,
    has_driver_properties: bool,
) -> Origin {
    let text = |text: Result<&CStr, _>| text.unwrap_or_default().to_string_lossy().into_owned();
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    // SAFETY: the caller's promise.
    let properties = unsafe {
        if has_driver_properties {
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
            instance.get_physical_device_properties2(device, &mut chain);
        }
        instance.get_physical_device_properties(device)
    };
    let name = text(properties.device_name_as_c_str());
    let version = properties.driver_version;
    let (major, minor) = (
        vk::api_version_major(version),
        vk::api_version_minor(version),
    );
    let driver = [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()];
    Origin {
        format: Origin::FORMAT,
        driver: driver.map(text).join(" ").trim().to_owned(),
        target: raddle_radv::chip_of(&name).map(|chip| chip.name().to_owned()),
        mesa: name.contains(RADV).then(|| format!("{major}.{minor}")),
        device: name,
        ..Origin::default()
    }
}

const RADV: &str = "RADV ";
