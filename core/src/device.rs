//! What a backend can run on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text::quantity;
use crate::{ElementType, Program};

/// Where a device does its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// On the host's processor. Software GPUs are of this kind.
    Cpu,
    /// On a graphics or compute card.
    Gpu,
}

impl std::fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        })
    }
}

/// One device of one backend. It says what it can do, so that a target that it cannot run is
/// skipped with a reason instead of failing halfway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Device {
    /// Its index in the backend's list, the same in every process.
    pub index: usize,
    /// Its name.
    pub name: String,
    /// Where it does its work.
    pub kind: DeviceKind,
    /// The driver or engine behind it, with its version.
    pub driver: Option<String>,
    /// The element types that it has; `None` for all.
    pub elements: Option<Vec<ElementType>>,
    /// The largest buffer that a kernel can use, if there is a limit.
    pub max_buffer_bytes: Option<u64>,
    /// The memory that a run can use on it, where it has its own and that is known.
    #[serde(default)]
    pub memory_bytes: Option<u64>,
    /// Whether [`Runner::collect`](crate::Runner::collect) gives times from its own clock.
    pub device_clock: bool,
    /// Whether a reference should run here in preference to other devices.
    pub reference: bool,
    /// A short name for `--device` and for ids, where its index would differ between machines.
    pub alias: Option<String>,
    /// Whether it runs only when `--device` asks for it.
    pub on_request: bool,
    /// All else worth knowing, such as its `architecture`.
    pub facts: BTreeMap<String, String>,
}

impl Device {
    /// A device with every element type, no limits and no clock of its own.
    pub fn new(index: usize, name: impl Into<String>, kind: DeviceKind) -> Self {
        Self {
            index,
            name: name.into(),
            kind,
            driver: None,
            elements: None,
            max_buffer_bytes: None,
            memory_bytes: None,
            device_clock: false,
            reference: false,
            alias: None,
            on_request: false,
            facts: BTreeMap::new(),
        }
    }

    /// Why this device cannot hold a program's buffers, if it cannot.
    pub fn objection(&self, program: &Program) -> Option<String> {
        program.buffers.iter().find_map(|buffer| {
            let (name, bytes) = (&buffer.name, buffer.byte_len() as u64);
            if self.elements.as_ref().is_some_and(|all| !all.contains(&buffer.element)) {
                return Some(format!("`{name}` is {}, which this device lacks", buffer.element));
            }
            let limit = self.max_buffer_bytes.filter(|limit| bytes > *limit)?;
            let [bytes, limit] = [bytes, limit].map(|bytes| quantity(bytes as f64, "B"));
            Some(format!("`{name}` takes {bytes}, and this device's limit is {limit}"))
        })
    }
}
