//! Tests that a backend keeps its side of the contract, on each of its devices.
//!
//! The suite has its own programs in C, CUDA, HIP, WGSL, Python and ONNX. A backend with another language
//! gives it this kernel in that language. It is launched in groups of 64, with a work-item for each `i`:
//!
//! ```c
//! void advance(uint32_t n, uint32_t rounds, const uint32_t *x, uint32_t *y) {
//!   for (uint32_t i = 0; i < n; i++)
//!     for (uint32_t r = 0; r < rounds; r++) y[i] = y[i] * 1664525u + x[i];
//! }
//! ```

mod rules;
mod subject;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use kernmark_core::{Backend, Context, Error, LogAdapter, Result};
use serde::Serialize;

use crate::scratch::Scratch;
use crate::targets::is_selected;
use subject::Subject;

/// Runs the suite in this process. `kernel` is the source of `advance` in the backend's first
/// language, where the suite has none.
///
/// The error names each rule that the backend breaks. With no device, it is the backend's own.
pub fn check(backend: &dyn Backend, kernel: Option<&str>) -> Result<()> {
    let describe = |found: Finding| {
        Some(format!("on {}, `{}` fails: {}", found.device, found.rule, found.fault?))
    };
    let faults: Vec<_> =
        findings_where(backend, kernel, &|_| true)?.into_iter().filter_map(describe).collect();
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Error::invalid(faults.join("\n")).at(backend.name()))
    }
}

/// How one device fared under one rule.
#[doc(hidden)]
#[derive(Debug, Serialize)]
pub struct Finding {
    pub backend: String,
    pub device: String,
    pub rule: &'static str,
    pub fault: Option<String>,
}

/// The findings on the devices that `--device` selects.
#[doc(hidden)]
pub fn findings(backend: &dyn Backend, device: Option<&str>) -> Result<Vec<Finding>> {
    findings_where(backend, None, &|own| is_selected(device, own))
}

fn findings_where(
    backend: &dyn Backend,
    kernel: Option<&str>,
    is_wanted: &dyn Fn(&kernmark_core::Device) -> bool,
) -> Result<Vec<Finding>> {
    let scratch = Scratch::new()?;
    let cx = Context::new(Arc::new(LogAdapter), scratch.path().into());
    let mut found = Vec::new();
    for device in backend.devices(&cx)?.iter().filter(|device| is_wanted(device)) {
        for subject in Subject::all(backend, device, &cx, kernel)? {
            for (rule, holds) in rules::ALL {
                let outcome = catch_unwind(AssertUnwindSafe(|| holds(&subject)));
                let fault = outcome.unwrap_or_else(|_| Err(Error::invalid("it panicked"))).err();
                found.push(Finding {
                    backend: backend.name().into(),
                    device: format!("{} ({})", device.name, subject.language),
                    rule,
                    fault: fault.map(|fault| fault.to_string()),
                });
            }
        }
    }
    if found.is_empty() { Err(Error::unavailable("it has no such device")) } else { Ok(found) }
}
