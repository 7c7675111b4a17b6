//! The calls of OpenCL 1.2 that the backend makes, found when it runs so that building needs no SDK.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use kernmark_core::{Error, ErrorKind, Result};
use libloading::Library;

/// Any of OpenCL's objects.
pub type Handle = *mut c_void;

/// An optional argument that this backend never gives.
type Unused = *mut c_void;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) -> $returns:ty;)+) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> $returns,)+
            _library: Library,
        }

        fn load() -> Result<Api, libloading::Error> {
            // SAFETY: the loader runs no harmful initialiser, each symbol has the signature that the
            // specification gives it, and the library stays beside its functions.
            unsafe {
                let library = Library::new("libOpenCL.so.1")?;
                Ok(Api { $($name: *library.get(stringify!($name))?,)+ _library: library })
            }
        }
    };
}

api! {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceInfo(Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clCreateContext(Unused, u32, *const Handle, Unused, Unused, *mut i32) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    clCreateBuffer(Handle, u64, usize, Unused, *mut i32) -> Handle;
    clCreateProgramWithSource(Handle, u32, *const *const c_char, Unused, *mut i32) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Unused, Unused) -> i32;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    clGetKernelArgInfo(Handle, u32, u32, usize, *mut c_void, *mut usize) -> i32;
    clSetKernelArg(Handle, u32, usize, *const c_void) -> i32;
    clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u8, u32, Unused, Unused) -> i32;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, Unused, Unused) -> i32;
    clEnqueueCopyBuffer(Handle, Handle, Handle, usize, usize, usize, u32, Unused, Unused) -> i32;
    clEnqueueNDRangeKernel(Handle, Handle, u32, Unused, *const usize, *const usize, u32, Unused, *mut Handle) -> i32;
    clFinish(Handle) -> i32;
    clGetEventProfilingInfo(Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clReleaseContext(Handle) -> i32;
    clReleaseCommandQueue(Handle) -> i32;
    clReleaseMemObject(Handle) -> i32;
    clReleaseProgram(Handle) -> i32;
    clReleaseKernel(Handle) -> i32;
    clReleaseEvent(Handle) -> i32;
}

pub fn api() -> Result<&'static Api> {
    static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(load);
    API.as_ref().map_err(|error| {
        let message =
            format!("no OpenCL loader ({error}); install ocl-icd-libopencl1 and a driver");
        Error::new(ErrorKind::Unavailable, message)
    })
}

/// A call's status as an error that names both.
pub fn check(call: &str, status: i32) -> Result<()> {
    let (kind, name) = match status {
        0 => return Ok(()),
        -4 => (ErrorKind::OutOfMemory, "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        -5 => (ErrorKind::DeviceLost, "CL_OUT_OF_RESOURCES"),
        -6 => (ErrorKind::OutOfMemory, "CL_OUT_OF_HOST_MEMORY"),
        -11 => (ErrorKind::Compile, "CL_BUILD_PROGRAM_FAILURE"),
        -43 => (ErrorKind::Compile, "CL_INVALID_BUILD_OPTIONS"),
        -46 => (ErrorKind::Compile, "CL_INVALID_KERNEL_NAME"),
        -49 => (ErrorKind::Invalid, "CL_INVALID_ARG_INDEX: the kernel takes fewer arguments"),
        -51 => (ErrorKind::Invalid, "CL_INVALID_ARG_SIZE"),
        -52 => (ErrorKind::Invalid, "CL_INVALID_KERNEL_ARGS: the kernel takes more arguments"),
        -54 => (ErrorKind::Invalid, "CL_INVALID_WORK_GROUP_SIZE"),
        -55 => (ErrorKind::Invalid, "CL_INVALID_WORK_ITEM_SIZE"),
        _ => (ErrorKind::Unavailable, "an error"),
    };
    Err(Error::new(kind, format!("{call} gave {name} ({status})")))
}

/// An object that is released when it is dropped.
pub struct Owned(pub Handle, unsafe extern "system" fn(Handle) -> i32);

impl Owned {
    /// # Safety
    /// Where `create` leaves a status of 0, it must return an object that `release` is for.
    pub unsafe fn new(
        call: &str,
        release: unsafe extern "system" fn(Handle) -> i32,
        create: impl FnOnce(&mut i32) -> Handle,
    ) -> Result<Self> {
        let mut status = 0;
        let handle = create(&mut status);
        check(call, status).map(|()| Self(handle, release))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `new` paired the two, and this is the one release.
        unsafe { self.1(self.0) };
    }
}

/// The answer of a `clGet…Info`, given the call with its last three arguments open.
fn info(call: &str, get: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<Vec<u8>> {
    let mut size = 0;
    check(call, get(0, null_mut(), &raw mut size))?;
    let mut bytes = vec![0_u8; size];
    check(call, get(size, bytes.as_mut_ptr().cast(), null_mut())).map(|()| bytes)
}

pub fn text(call: &str, get: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<String> {
    let bytes = info(call, get)?;
    Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().trim().into())
}

pub fn number(call: &str, get: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<u64> {
    Ok(info(call, get)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}
