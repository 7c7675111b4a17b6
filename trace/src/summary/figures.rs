//! What a summary holds.

use kernmark_core::Warning;
use kernmark_counters::KernelCounters;
use serde::Serialize;

use super::devices::DeviceUse;
use super::groups::Group;
use super::launches::{Launches, Transfers};
use super::steps::{Step, StepTime};
use crate::facts::{Inferences, Layer};
use crate::format::Format;

/// Where the time of a trace went.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of this document's layout.
    pub schema: u32,
    /// The kind of file that was read.
    pub format: Format,
    /// Where the time of a step goes.
    pub step: Option<StepTime>,
    /// By rank, and in order of start.
    pub steps: Vec<Step>,
    /// The rank that the others wait for in their collectives, if one stands out.
    pub waited_for_rank: Option<u64>,
    /// The whole trace, even where it has steps.
    #[serde(skip)]
    pub(crate) whole: Option<StepTime>,
    /// The spans of each name, by kind, and within a kind from the longest total.
    pub groups: Vec<Group>,
    /// The copies in each direction.
    pub transfers: Vec<Transfers>,
    /// How busy each device was. Empty where the trace lacks its kernels.
    pub devices: Vec<DeviceUse>,
    /// How launch calls and kernels pair up.
    pub launches: Launches,
    /// Whole inferences, from trtexec's times.
    pub inferences: Option<Inferences>,
    /// The layers that trtexec's layer information describes.
    pub layers: Vec<Layer>,
    /// Each kernel's counters, from ncu's or rocprofv3's files of them.
    pub counters: Vec<KernelCounters>,
    /// What is missing or doubtful.
    pub warnings: Vec<Warning>,
}
