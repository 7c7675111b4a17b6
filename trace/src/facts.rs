//! What a trace says apart from its spans.

use std::collections::BTreeMap;

use kernmark_core::{Agent, Warning};
use kernmark_counters::KernelCounters;
use serde::Serialize;

use crate::tally::Times;

/// Any of these may come after the spans in the file.
#[derive(Default)]
pub(crate) struct Facts {
    pub warnings: Vec<Warning>,
    pub device_names: BTreeMap<u64, String>,
    pub layers: Vec<Layer>,
    pub inferences: Option<Inferences>,
    pub counters: Vec<KernelCounters>,
    /// To be added to every start.
    pub base_ns: u64,
    pub rank: Option<u64>,
    /// The ranks of its run.
    pub world_size: Option<u64>,
}

impl Facts {
    pub fn name_agent(&self, agent: &mut Agent) {
        if agent.name.is_none() {
            agent.name = agent.index.and_then(|index| self.device_names.get(&index)).cloned();
        }
    }
}

/// A layer of an engine, apart from any run of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Layer {
    /// The engine's name for it.
    pub name: String,
    /// Its type, where recorded.
    pub operation: Option<String>,
    /// The ONNX nodes that it came from.
    pub nodes: Vec<String>,
}

/// Whole inferences. They may overlap, so throughput is not the inverse of any one time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inferences {
    /// How many there are.
    pub count: u64,
    /// From the start of the first upload to the end of the last download.
    pub wall_ns: Option<u64>,
    /// The count over the wall time.
    pub per_second: Option<f64>,
    /// The device's time on the network itself.
    pub compute: Option<Times>,
    /// The sum of upload, compute and download, without the waits between them.
    pub latency: Option<Times>,
    /// From the start of an upload to the end of its download, with those waits.
    pub end_to_end: Option<Times>,
}
