//! Reads the counters of Nsight Compute and rocprofv3, and says what they show. Internal to
//! kernmark: nothing here is kept stable.
//!
//! ```
//! let file = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,scale,VALUBusy,91\n";
//! let kernels = kernmark_counters::read(file.as_bytes())?;
//! assert_eq!(kernels[0].counters["VALUBusy"], 91.0);
//! assert!(kernels[0].findings[0].contains("bound by arithmetic"));
//! # Ok::<(), kernmark_core::Error>(())
//! ```

mod findings;
mod kernel;
mod read;

pub use findings::{NCU_METRICS, ROCPROF_PASSES, add_memory_unit_busy, findings};
pub use kernel::KernelCounters;
pub use read::{Vendor, read, vendor_of};
