//! CUPTI's activity records, which show the kernels inside a launcher.

use std::alloc::{Layout, alloc, dealloc};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::{LazyLock, OnceLock};

use kernmark_core::{Error, Result};
use kernmark_gpu_common::{Library, Traced, text_at};
use kernmark_host::Toolkit;

/// `CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL`. The plain kind would keep kernels from overlapping.
const CONCURRENT_KERNEL: u32 = 10;
const FLUSH_FORCED: u32 = 1;

const BUFFER: Layout = Layout::new::<[u64; 1 << 17]>();

/// The start that `CUpti_ActivityKernel5` to `CUpti_ActivityKernel10` share.
#[repr(C)]
struct KernelRecord {
    _kind: u32,
    _configuration: [u32; 3],
    start: u64,
    end: u64,
    _completed: u64,
    _device_context_and_stream: [u32; 3],
    grid: [u32; 3],
    block: [u32; 3],
    _memory_and_correlation: [u32; 5],
    _grid_id: i64,
    name: *const c_char,
}

const _: () = assert!(std::mem::offset_of!(KernelRecord, name) == 104);

type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);
type NextRecord = unsafe extern "C" fn(*mut u8, usize, *mut *mut u32) -> c_int;
type WithNumber = unsafe extern "C" fn(u32) -> c_int;

static NEXT_RECORD: OnceLock<NextRecord> = OnceLock::new();

/// Starts tracing if need be, and hands over the kernels that have ended.
pub fn flush() -> Result<()> {
    static FLUSH: LazyLock<Result<WithNumber>> = LazyLock::new(start);
    let flush = FLUSH.clone()?;
    // SAFETY: it takes flags alone.
    check("cuptiActivityFlushAll", unsafe { flush(FLUSH_FORCED) })
}

fn check(call: &str, status: c_int) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(Error::unavailable(format!("{call} failed with status {status}")))
    }
}

fn start() -> Result<WithNumber> {
    let usual =
        ["/usr/local/cuda", "/usr/local/cuda/extras/CUPTI", "/opt/cuda", "/opt/cuda/extras/CUPTI"];
    let library = Library::find(
        &["libcupti.so.13", "libcupti.so.12", "libcupti.so"],
        Toolkit { usual: &usual, ..Toolkit::CUDA },
    )
    .map_err(|error| Error::unavailable(format!("{error}; `pip install nvidia-cuda-cupti`")))?;
    // SAFETY: `cupti_activity.h` declares these types, and the two callbacks live for ever.
    unsafe {
        let next_record = library.function("cuptiActivityGetNextRecord")?;
        NEXT_RECORD.get_or_init(|| next_record);
        let register: unsafe extern "C" fn(Request, Complete) -> c_int =
            library.function("cuptiActivityRegisterCallbacks")?;
        check("cuptiActivityRegisterCallbacks", register(request, complete))?;
        let enable: WithNumber = library.function("cuptiActivityEnable")?;
        check("cuptiActivityEnable", enable(CONCURRENT_KERNEL))?;
        library.function("cuptiActivityFlushAll")
    }
}

unsafe extern "C" fn request(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    // SAFETY: CUPTI gives three pointers to write through, and takes a null buffer for a refusal.
    // The layout is not empty.
    unsafe {
        *buffer = alloc(BUFFER);
        *size = BUFFER.size();
        *most_records = 0;
    }
}

unsafe extern "C" fn complete(
    _: *mut c_void,
    _: u32,
    buffer: *mut u8,
    _: usize,
    valid_bytes: usize,
) {
    let Some(next_record) = NEXT_RECORD.get().filter(|_| !buffer.is_null()) else { return };
    let mut record = null_mut();
    // SAFETY: the buffer is one that `request` made, and CUPTI is done with it. Each record starts
    // with its kind, and one of this kind with a `KernelRecord`, whose name is a C string or null.
    unsafe {
        while next_record(buffer, valid_bytes, &mut record) == 0 {
            if *record == CONCURRENT_KERNEL {
                let KernelRecord { start, end, grid, block, name, .. } =
                    record.cast::<KernelRecord>().read_unaligned();
                Traced { symbol: text_at(name), times_ns: [start, end], grid: Some([grid, block]) }
                    .keep();
            }
        }
        dealloc(buffer, BUFFER);
    }
}
