//! The suite passes sound backends, and names the fault of each unsound one.

use kernmark::conformance::check;
use kernmark_core::{Backend, Batch, BufferId, Context, Device, Program, Result, Runner, Tensor};

use crate::support::*;

#[path = "../../../core/examples/minimal.rs"]
mod minimal;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    ReturnsEarly,
    IgnoresTheBatch,
    ReadsStaleData,
    SwallowsErrors,
}

impl Backend for Fault {
    fn name(&self) -> &str {
        "faulty"
    }

    fn languages(&self) -> &[&str] {
        minimal::Library.languages()
    }

    fn devices(&self, cx: &Context) -> Result<Vec<Device>> {
        minimal::Library.devices(cx)
    }

    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        let inner = minimal::Library.runner(device, program, cx);
        let inner = if *self == Fault::SwallowsErrors { inner.ok() } else { Some(inner?) };
        Ok(Box::new(Faulty { fault: *self, inner, queued: Vec::new(), first_read: None }))
    }
}

struct Faulty {
    fault: Fault,
    inner: Option<Box<dyn Runner>>,
    queued: Vec<Batch>,
    first_read: Option<Tensor>,
}

impl Faulty {
    fn idle(&mut self) -> &mut dyn Runner {
        let inner = self.inner.as_deref_mut().unwrap();
        self.queued.drain(..).for_each(|batch| inner.run(batch).unwrap());
        inner
    }
}

impl Runner for Faulty {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.idle().write(id, bytes)
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        let fresh = self.idle().read(id)?;
        Ok(if self.fault == Fault::ReadsStaleData {
            self.first_read.get_or_insert(fresh).clone()
        } else {
            fresh
        })
    }

    fn run(&mut self, mut batch: Batch) -> Result<()> {
        match self.fault {
            Fault::ReturnsEarly => {
                self.queued.push(batch);
                return Ok(());
            }
            Fault::IgnoresTheBatch => batch.iterations = 1,
            _ => {}
        }
        self.inner.as_mut().map_or(Ok(()), |inner| inner.run(batch))
    }
}

#[test]
fn the_minimal_backend_conforms() {
    check(&minimal::Library, Some("advance")).unwrap();
    assert_has(&check(&minimal::Library, None).unwrap_err().to_string(), "give it the kernel");
}

#[test]
fn each_fault_is_caught_by_its_rule() {
    for (fault, rule) in [
        (Fault::ReturnsEarly, "returns when the device is idle"),
        (Fault::IgnoresTheBatch, "runs the whole batch"),
        (Fault::ReadsStaleData, "reads fresh data"),
        (Fault::SwallowsErrors, "reports errors"),
    ] {
        assert_has(
            &check(&fault, Some("advance")).unwrap_err().to_string(),
            &format!("`{rule}` fails"),
        );
    }
}

#[test]
fn the_built_in_backends_conform() {
    let has_wgpu = cfg!(feature = "wgpu") && vendored("VK_DRIVER_FILES").is_some();
    let found = Folder::new().json(
        if has_wgpu {
            "conformance --backend cpu-ref,wgpu"
        } else {
            "conformance --backend cpu-ref"
        },
        0,
    );
    let devices = column(&found["findings"], "device");
    assert!(
        devices.contains("(c)")
            && devices.contains("(onnx)")
            && devices.contains("(wgsl)") == has_wgpu,
        "{devices}"
    );
}
