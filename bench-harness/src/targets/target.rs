//! One thing to time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use kernmark_core::text::bracketed;
use kernmark_core::{Buffer, Capabilities, Device, DeviceKind, Program, Result, Role, Values};
use kernmark_results::Isolation;
use kernmark_workload::{Case, Configuration, Point};

use crate::worker::Host;

/// A variant of a case, at one point of its own axes, on one device of one backend.
#[derive(Clone)]
pub struct Target {
    pub workload: String,
    pub case: Arc<Case>,
    /// Its index in the case's configurations.
    pub configuration: usize,
    pub backend: String,
    /// Of that backend.
    pub capabilities: Capabilities,
    /// Whether its backend's refusal only leaves it to another engine.
    pub may_refuse: bool,
    /// Its device and the index in the configuration's bodies of a language for it, or why it has none.
    pub placement: Result<(Device, usize), String>,
    pub against: Option<String>,
    /// Where it cannot run, a file of its own that differs from the old version's, and that nothing runs.
    pub unmeasured_change: Option<PathBuf>,
    pub threads: Option<usize>,
    /// What the user set for its backend.
    pub settings: BTreeMap<String, String>,
    /// The requests in flight, under `--concurrency`.
    pub concurrency: Option<usize>,
    /// Its point on the axes of threads, concurrency and settings.
    pub setting_axes: Point,
}

impl Target {
    /// What its iterations run on, and whether its `inout` buffers are restored, where inputs are
    /// written before each or are not.
    pub fn values(&self, renews: bool) -> (Values, bool) {
        if renews && self.case.has_random_input() && !self.configuration().has_no_new_values {
            return (Values::New, false);
        }
        (Values::Same, renews && self.case.inputs().any(|(buffer, _)| buffer.role == Role::InOut))
    }

    pub fn configuration(&self) -> &Configuration {
        &self.case.configurations[self.configuration]
    }

    pub fn buffers(&self) -> &[Buffer] {
        self.case.buffers_of(self.configuration())
    }

    pub fn axes(&self) -> Point {
        self.case.axes.clone().into_iter().chain(self.own_axes()).collect()
    }

    /// Those that do not decide its answer.
    pub fn own_axes(&self) -> Point {
        self.configuration().axes.clone().into_iter().chain(self.setting_axes.clone()).collect()
    }

    pub fn device(&self) -> Option<&Device> {
        self.placement.as_ref().ok().map(|(device, _)| device)
    }

    /// Such as `matmul[n=512]/tiled[tile=32]@wgpu`. A device goes by its number, so that runs on
    /// two machines can be set side by side.
    pub fn id(&self) -> String {
        let side = if self.against.is_some() { "against:" } else { "" };
        format!("{side}{}{}/{}", self.workload, bracketed(&self.case.axes), self.name())
    }

    /// What tells it from the other targets of its case that may have a worker kept.
    pub fn key(&self) -> String {
        format!(
            "{:?}",
            (self.against.is_some(), self.configuration, &self.backend, &self.setting_axes)
        )
    }

    /// The part of its id that tells it from the others of its case.
    pub fn name(&self) -> String {
        let mut name = format!("{}{}", self.configuration().variant, bracketed(&self.own_axes()));
        if !self.backend.is_empty() {
            name += &format!("@{}", self.backend);
        }
        if let Some(device) = self.device().filter(|device| device.index > 0) {
            name += &format!("#{}", device.alias.clone().unwrap_or(device.index.to_string()));
        }
        name
    }

    /// Its device and its program, or why it is skipped.
    pub fn program(&self) -> Result<(&Device, Program), String> {
        let (device, body) = self.placement.as_ref().map_err(String::clone)?;
        let mut program =
            Program::new(self.buffers().to_vec(), self.configuration().bodies[*body].1.clone());
        program.threads = self.threads;
        program.trees.clone_from(&self.configuration().trees);
        program.settings.clone_from(&self.settings);
        device.objection(&program).map_or(Ok((device, program)), Err)
    }

    pub fn can_run(&self) -> bool {
        self.program().is_ok()
    }

    /// Whether `VARIANT[@BACKEND]` names it.
    pub fn is_named(&self, baseline: &str) -> bool {
        let (variant, backend) = split_baseline(baseline);
        self.configuration().variant == variant
            && backend.is_none_or(|backend| self.backend == backend)
    }

    pub fn is_on_device_of(&self, other: &Self) -> bool {
        let index = |target: &Self| target.device().map(|device| device.index);
        self.backend == other.backend && index(self) == index(other)
    }

    /// Kernels on a card do, since opening one is slow and its processes differ little. An engine
    /// or an interpreter brings threads and memory of its own, which would disturb the others.
    pub fn can_share_a_worker(&self, host: &Host) -> bool {
        let is_on_a_card = self.device().is_some_and(|device| device.kind == DeviceKind::Gpu);
        is_on_a_card
            && !self.case.policy.loads_slowly
            && !self.case.policy.has_own_libraries
            && !self.capabilities.has_own_process
            && host.isolation == Isolation::Workers
    }

    /// Where it runs, if it is a configuration: a target whose variant has axes of its own.
    pub fn family(&self) -> Option<(&str, usize)> {
        let device = self
            .device()
            .filter(|_| !self.configuration().axes.is_empty() && self.against.is_none());
        device.map(|device| (&*self.backend, device.index))
    }

    /// Whether both are one variant on one device, if perhaps of two versions of a workload.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.configuration().variant == other.configuration().variant
            && self.own_axes() == other.own_axes()
            && self.is_on_device_of(other)
    }
}

/// The variant and the backend of `VARIANT[@BACKEND]`.
pub fn split_baseline(baseline: &str) -> (&str, Option<&str>) {
    baseline
        .rsplit_once('@')
        .map_or((baseline, None), |(variant, backend)| (variant, Some(backend)))
}
