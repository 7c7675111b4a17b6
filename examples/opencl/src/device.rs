//! The devices of all platforms.

use std::ffi::c_void;
use std::ptr::null_mut;

use kernmark_core::{Device, DeviceKind, Error, ErrorKind, Result};

use crate::api::{Api, Handle, api, check, number, text};

const TYPE: u32 = 0x1000;
const TYPE_CPU: u64 = 2;
const TYPE_ALL: u64 = 0xFFFF_FFFF;
const MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
const GLOBAL_MEM_CACHE_SIZE: u32 = 0x101E;
const NAME: u32 = 0x102B;
const DRIVER_VERSION: u32 = 0x102D;

/// The statuses for a platform with no device, and for a loader with no platform.
const NONE_FOUND: [i32; 2] = [-1, -1001];

/// A device, which is valid for the life of the process.
#[derive(Clone, Copy)]
pub struct Id(pub Handle, pub &'static Api);

fn list(call: &str, get: impl Fn(u32, *mut Handle, *mut u32) -> i32) -> Result<Vec<Handle>> {
    let mut count = 0;
    match get(0, null_mut(), &raw mut count) {
        status if NONE_FOUND.contains(&status) => return Ok(Vec::new()),
        status => check(call, status)?,
    }
    let mut all = vec![null_mut(); count as usize];
    check(call, get(count, all.as_mut_ptr(), null_mut())).map(|()| all)
}

pub fn all() -> Result<Vec<Id>> {
    let (api, mut all) = (api()?, Vec::new());
    // SAFETY: `list` gives room for as many handles as it says.
    for platform in list("clGetPlatformIDs", |room, to, count| unsafe {
        (api.clGetPlatformIDs)(room, to, count)
    })? {
        // SAFETY: likewise, and the platform is the loader's own.
        let get =
            |room, to, count| unsafe { (api.clGetDeviceIDs)(platform, TYPE_ALL, room, to, count) };
        all.extend(list("clGetDeviceIDs", get)?.into_iter().map(|id| Id(id, api)));
    }
    if all.is_empty() {
        return Err(Error::new(
            ErrorKind::Unavailable,
            "no OpenCL device; install a driver, such as pocl-opencl-icd",
        ));
    }
    Ok(all)
}

impl Id {
    fn asking(self, what: u32) -> impl Fn(usize, *mut c_void, *mut usize) -> i32 {
        // SAFETY: `number` and `text` give room for as many bytes as they say.
        move |room, to, size| unsafe { (self.1.clGetDeviceInfo)(self.0, what, room, to, size) }
    }

    pub fn describe(self, index: usize) -> Result<Device> {
        let call = "clGetDeviceInfo";
        let kind = if number(call, self.asking(TYPE))? & TYPE_CPU == 0 {
            DeviceKind::Gpu
        } else {
            DeviceKind::Cpu
        };
        let mut device = Device::new(index, text(call, self.asking(NAME))?, kind);
        device.driver = Some(text(call, self.asking(DRIVER_VERSION))?);
        device.max_buffer_bytes = Some(number(call, self.asking(MAX_MEM_ALLOC_SIZE))?);
        device.device_clock = true;
        Ok(device)
    }

    /// The size of a buffer that no cache holds.
    pub fn flush_bytes(self) -> Result<usize> {
        let [cache, most] = [GLOBAL_MEM_CACHE_SIZE, MAX_MEM_ALLOC_SIZE]
            .map(|what| number("clGetDeviceInfo", self.asking(what)));
        Ok((4 * cache?).max(256 << 20).min(most?) as usize)
    }
}
