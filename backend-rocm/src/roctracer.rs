//! roctracer's activity records, which show the kernels inside a launcher.
//!
//! A thread of HIP's writes a kernel's record, perhaps after a wait for the device has returned. A
//! launch's record is written by the call itself, so the launches tell which kernels are still to come.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use kernmark_core::{Error, Result};
use kernmark_gpu_common::{Traced, text_at};

/// `ACTIVITY_DOMAIN_HIP_OPS`, and its `HIP_OP_ID_DISPATCH`.
const HIP_OPERATIONS: u32 = 2;
const DISPATCH: u32 = 0;

/// `ACTIVITY_DOMAIN_HIP_API`.
const HIP_CALLS: u32 = 3;

/// The calls that launch kernels. No release has them all.
const LAUNCHES: [&CStr; 11] = [
    c"hipDrvLaunchKernelEx",
    c"hipExtLaunchKernel",
    c"hipExtModuleLaunchKernel",
    c"hipGraphLaunch",
    c"hipHccModuleLaunchKernel",
    c"hipLaunchByPtr",
    c"hipLaunchCooperativeKernel",
    c"hipLaunchKernel",
    c"hipLaunchKernelExC",
    c"hipModuleLaunchCooperativeKernel",
    c"hipModuleLaunchKernel",
];

/// A launch that failed or was captured never gets a kernel's record, so the wait has an end.
const MOST_FLUSHES: usize = 500;
const BETWEEN_FLUSHES: Duration = Duration::from_micros(100);

/// A `kind` for a kernel's launch, and one for a kernel in a graph. Only these have a name.
const KERNEL_KINDS: [u32; 2] = [0x11f0, 0x11f1];

/// `activity_record_t`, as it is for a dispatch. A call's has no name.
#[repr(C)]
struct Record {
    domain: u32,
    kind: u32,
    operation: u32,
    /// The number of the launch, or 0 for a kernel whose launch is not traced.
    correlation: u64,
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
type FindCall = unsafe extern "C" fn(u32, *const c_char, *mut u32, *mut u32) -> c_int;
type Flush = unsafe extern "C" fn() -> c_int;

static NEXT_RECORD: OnceLock<NextRecord> = OnceLock::new();

/// The records that have come and are not yet handed over.
#[derive(Default)]
struct Arrived {
    launches: BTreeSet<u64>,
    /// Each with its launch.
    kernels: Vec<(u64, Traced)>,
    /// The last launch of earlier flushes. A kernel that comes late must not count for a later one.
    last_closed: u64,
}

impl Arrived {
    fn lock() -> MutexGuard<'static, Self> {
        static ARRIVED: LazyLock<Mutex<Arrived>> = LazyLock::new(Mutex::default);
        ARRIVED.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_kernel(&mut self, launch: u64, kernel: Traced) {
        if launch == 0 || launch > self.last_closed {
            self.kernels.push((launch, kernel));
        }
    }

    fn has_a_kernel_for_each_launch(&self) -> bool {
        let answered: BTreeSet<_> = self.kernels.iter().map(|(launch, _)| *launch).collect();
        self.launches.is_subset(&answered)
    }

    /// Takes the kernels, and waits for no more of these launches.
    fn close(&mut self) -> Vec<Traced> {
        self.last_closed = self.launches.last().copied().unwrap_or(self.last_closed);
        self.launches.clear();
        self.kernels.drain(..).map(|(_, kernel)| kernel).collect()
    }
}

/// Starts tracing if need be, and hands over the kernels that were launched since the last call.
/// If some do not come, it hands over none, since a part would pass for the whole.
pub fn flush() -> Result<()> {
    static FLUSH: LazyLock<Result<Flush>> = LazyLock::new(start);
    let is_whole = flush_until_whole(FLUSH.clone()?)?;
    let kernels = Arrived::lock().close();
    if is_whole {
        kernels.into_iter().for_each(Traced::keep);
    }
    Ok(())
}

/// Returns whether all have come.
fn flush_until_whole(flush_once: Flush) -> Result<bool> {
    for _ in 0..MOST_FLUSHES {
        let kernels_before = Arrived::lock().kernels.len();
        // SAFETY: it takes nothing.
        check("roctracer_flush_activity", unsafe { flush_once() })?;
        let arrived = Arrived::lock();
        // One launch of a graph has any number of kernels, so the last flush must bring no more.
        if arrived.kernels.len() == kernels_before && arrived.has_a_kernel_for_each_launch() {
            return Ok(true);
        }
        drop(arrived);
        std::thread::sleep(BETWEEN_FLUSHES);
    }
    Ok(false)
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
    // SAFETY: `roctracer.h` declares these types. The pool copies its properties, the callback lives
    // for ever, and a call's kind need not be asked for.
    unsafe {
        let next_record = library.function("roctracer_next_record")?;
        NEXT_RECORD.get_or_init(|| next_record);
        let open: unsafe extern "C" fn(*const Properties) -> c_int =
            library.function("roctracer_open_pool")?;
        check("roctracer_open_pool", open(&properties))?;
        let enable: unsafe extern "C" fn(u32, u32) -> c_int =
            library.function("roctracer_enable_op_activity")?;
        check("roctracer_enable_op_activity", enable(HIP_OPERATIONS, DISPATCH))?;
        let find_call: FindCall = library.function("roctracer_op_code")?;
        for name in LAUNCHES {
            let mut call = 0;
            if find_call(HIP_CALLS, name.as_ptr(), &mut call, null_mut()) == 0 {
                check("roctracer_enable_op_activity", enable(HIP_CALLS, call))?;
            }
        }
        library.function("roctracer_flush_activity")
    }
}

unsafe extern "C" fn take_records(mut record: *const Record, end: *const Record, _: *mut c_void) {
    let Some(next_record) = NEXT_RECORD.get() else { return };
    let mut arrived = Arrived::lock();
    // SAFETY: roctracer gives whole records from the first pointer up to the second, and a kernel's
    // name is a C string or null.
    unsafe {
        while record < end {
            let Record { domain, kind, operation, correlation, begin_ns, end_ns, name, .. } =
                record.read_unaligned();
            match (domain, operation) {
                (HIP_CALLS, _) => {
                    arrived.launches.insert(correlation);
                }
                (HIP_OPERATIONS, DISPATCH) if KERNEL_KINDS.contains(&kind) => {
                    let times_ns = [begin_ns, end_ns];
                    let kernel = Traced { symbol: text_at(name), times_ns, grid: None };
                    arrived.add_kernel(correlation, kernel);
                }
                _ => {}
            }
            if next_record(record, &mut record) != 0 {
                return;
            }
        }
    }
}
