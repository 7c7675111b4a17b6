//! roctracer's activity records, which show the kernels inside a launcher.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::{LazyLock, OnceLock};

use kernmark_core::{Error, Result};
use kernmark_gpu_common::{Traced, text_at};

/// `ACTIVITY_DOMAIN_HIP_OPS`, and its `HIP_OP_ID_DISPATCH`.
const HIP_OPERATIONS: u32 = 2;
const DISPATCH: u32 = 0;

/// A `kind` for a kernel's launch, and one for a kernel in a graph. Only these have a name.
const KERNEL_KINDS: [u32; 2] = [0x11f0, 0x11f1];

/// `activity_record_t`, as it is for a dispatch.
#[repr(C)]
struct Record {
    domain: u32,
    kind: u32,
    operation: u32,
    _correlation: u64,
    begin_ns: u64,
    end_ns: u64,
    _device_and_queue: [u64; 2],
    name: *const c_char,
}

/// `roctracer_properties_t`.
#[repr(C)]
struct Properties {
    mode: u32,
    buffer_bytes: usize,
    allocator: [*mut c_void; 2],
    callback: unsafe extern "C" fn(*const Record, *const Record, *mut c_void),
    callback_argument: *mut c_void,
}

type NextRecord = unsafe extern "C" fn(*const Record, *mut *const Record) -> c_int;
type Flush = unsafe extern "C" fn() -> c_int;

static NEXT_RECORD: OnceLock<NextRecord> = OnceLock::new();

/// Starts tracing if need be, and hands over the kernels that have ended.
pub fn flush() -> Result<()> {
    static FLUSH: LazyLock<Result<Flush>> = LazyLock::new(start);
    let flush = FLUSH.clone()?;
    // SAFETY: it takes nothing.
    check("roctracer_flush_activity", unsafe { flush() })
}

fn check(call: &str, status: c_int) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(Error::unavailable(format!("{call} failed with status {status}")))
    }
}

fn start() -> Result<Flush> {
    let library = crate::libraries::find(&["libroctracer64.so.4", "libroctracer64.so"])
        .map_err(|error| Error::unavailable(format!("{error}; install ROCm's roctracer")))?;
    let properties = Properties {
        mode: 0,
        buffer_bytes: 1 << 20,
        allocator: [null_mut(); 2],
        callback: take_records,
        callback_argument: null_mut(),
    };
    // SAFETY: `roctracer.h` declares these types. The pool copies its properties, and the callback
    // lives for ever.
    unsafe {
        let next_record = library.function("roctracer_next_record")?;
        NEXT_RECORD.get_or_init(|| next_record);
        let open: unsafe extern "C" fn(*const Properties) -> c_int =
            library.function("roctracer_open_pool")?;
        check("roctracer_open_pool", open(&properties))?;
        let enable: unsafe extern "C" fn(u32, u32) -> c_int =
            library.function("roctracer_enable_op_activity")?;
        check("roctracer_enable_op_activity", enable(HIP_OPERATIONS, DISPATCH))?;
        library.function("roctracer_flush_activity")
    }
}

unsafe extern "C" fn take_records(mut record: *const Record, end: *const Record, _: *mut c_void) {
    let Some(next_record) = NEXT_RECORD.get() else { return };
    // SAFETY: roctracer gives whole records from the first pointer up to the second, and a kernel's
    // name is a C string or null.
    unsafe {
        while record < end {
            let Record { domain, kind, operation, begin_ns, end_ns, name, .. } =
                record.read_unaligned();
            if (domain, operation) == (HIP_OPERATIONS, DISPATCH) && KERNEL_KINDS.contains(&kind) {
                Traced { symbol: text_at(name), times_ns: [begin_ns, end_ns], grid: None }.keep();
            }
            if next_record(record, &mut record) != 0 {
                return;
            }
        }
    }
}
