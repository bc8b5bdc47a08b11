//! Loading OpenCL and asking what it has.

use super::address::identity;
use super::info::PlatformInfo;
use super::{Device, DeviceInfo, pocl};
use crate::{Error, Result, environment};
use opencl3::context::Context;
use opencl3::device::{
    CL_DEVICE_PARTITION_BY_COUNTS, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, CL_DEVICE_TYPE_ALL, Device as RawDevice,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use std::sync::Arc;

/// The platforms and devices that this process can see.
pub struct Runtime {
    pub platforms: Vec<PlatformInfo>,
    handles: Vec<Vec<RawDevice>>,
    pocl_folder: Option<Arc<pocl::Folder>>,
}

impl Runtime {
    /// Loads OpenCL. PoCL reads its number of threads only the first time in a process.
    pub fn load(pocl_threads: Option<usize>) -> Result<Self> {
        let pocl_folder = pocl::Folder::prepare(pocl_threads)?;
        let found = match get_platforms() {
            Ok(found) if !found.is_empty() => found,
            Ok(_) | Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => return Err(no_driver()),
            Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err(no_loader()),
            Err(error) => return Err(error.into()),
        };
        let (platforms, handles) = found.iter().map(describe_platform).unzip();
        Ok(Self { platforms, handles, pocl_folder })
    }

    /// Opens a device, given by its indices in `platforms`, for a rank with so many threads.
    pub fn open(&self, platform: usize, device: usize, threads: usize) -> Result<Device> {
        let (mut info, whole) = (self.platforms[platform].devices[device].clone(), self.handles[platform][device]);
        info.max_allocation = environment::limited(info.max_allocation, "VOLX_MAX_BUFFER_BYTES")?;
        // Where PoCL could not be told its number of threads, a sub-device keeps the others asleep.
        let is_too_wide = info.is_pocl() && info.is_cpu() && info.compute_units as usize > threads;
        let counts = [CL_DEVICE_PARTITION_BY_COUNTS, threads as _, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0];
        let part = is_too_wide.then(|| whole.create_sub_devices(&counts).ok()?.pop()).flatten();
        if part.is_some() {
            info.compute_units = threads as u32;
        }
        let failure = |error: ClError| Error::Failed(format!("cannot open the OpenCL device {:?}: {error}", info.name));
        let handle = part.as_ref().map_or(whole, |part| RawDevice::new(part.id()));
        let context = Context::from_device(&handle).map_err(failure)?;
        Ok(Device {
            relay: Default::default(),
            series_programs: Default::default(),
            queue: super::new_queue(&context).map_err(failure)?.into(),
            context,
            info,
            threads,
            lacks_tensor: false.into(),
            turn: Default::default(),
            pocl_folder: self.pocl_folder.clone(),
            _part: part,
        })
    }
}

fn no_loader() -> Error {
    Error::Input(
        "cannot load the OpenCL library libOpenCL.so.1: run without OpenCL by --device host, install a loader and \
         a driver (ocl-icd-libopencl1 and pocl-opencl-icd on Debian), or load the module that has them"
            .into(),
    )
}

fn no_driver() -> Error {
    Error::Input(
        "OpenCL has no platform: run without OpenCL by --device host, install a driver (pocl-opencl-icd on \
         Debian runs on any CPU), or check the .icd files in OCL_ICD_VENDORS, by default /etc/OpenCL/vendors"
            .into(),
    )
}

/// A broken driver keeps its index, and does not hide the others.
fn describe_platform(platform: &Platform) -> (PlatformInfo, Vec<RawDevice>) {
    let mut info = PlatformInfo {
        name: tidy(platform.name().unwrap_or_default()),
        version: tidy(platform.version().unwrap_or_default()),
        ..PlatformInfo::default()
    };
    let described = platform.get_devices(CL_DEVICE_TYPE_ALL).and_then(|ids| {
        let handles = ids.into_iter().map(RawDevice::new);
        handles.map(|handle| Ok((describe_device(&handle, &info)?, handle))).collect()
    });
    let mut handles = Vec::new();
    match described {
        Ok(both) => (info.devices, handles) = both,
        Err(error) => info.fault = Some(error.to_string()),
    }
    (info, handles)
}

fn describe_device(device: &RawDevice, platform: &PlatformInfo) -> opencl3::Result<DeviceInfo> {
    let extensions = device.extensions()?;
    let has = |extension: &str| extensions.split_whitespace().any(|name| name == extension);
    let capability = || device.compute_capability_major_nv().ok().zip(device.compute_capability_minor_nv().ok());
    Ok(DeviceInfo {
        platform_name: platform.name.clone(),
        platform_version: platform.version.clone(),
        name: tidy(device.name()?),
        version: tidy(device.version()?),
        driver_version: tidy(device.driver_version()?),
        type_bits: device.dev_type()?,
        has_fp64: has("cl_khr_fp64"),
        global_memory: device.global_mem_size()?,
        max_allocation: device.max_mem_alloc_size()?,
        compute_units: device.max_compute_units()?,
        double_width: device.native_vector_width_double()?,
        nvidia_capability: has("cl_nv_device_attribute_query").then(capability).flatten(),
        identity: identity(device, has),
    })
}

/// Some drivers pad their names.
fn tidy(text: String) -> String {
    text.trim().to_owned()
}
