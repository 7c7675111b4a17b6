//! Totals of a trace, gathered in one pass without keeping its spans.

mod devices;
mod groups;
mod launches;
mod tally;

use std::path::Path;

use kernmark_core::{Agent, Direction, Error, Result, Span, SpanKind, Warning};
use serde::Serialize;

use self::devices::Devices;
use self::groups::Groups;
use self::launches::Links;
pub(crate) use self::tally::Tally;
use crate::filter::Window;
use crate::read::{self, Detail, Facts};
use crate::trace::nothing_selected;
use crate::{Filter, Format, Layer, Trace};

/// Where the time of a trace went.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of this document's layout.
    pub schema: u32,
    /// The kind of file that was read.
    pub format: Format,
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
    /// What is missing or doubtful.
    pub warnings: Vec<Warning>,
}

/// The spans of one kind and name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// Their kind.
    pub kind: SpanKind,
    /// Their name, as the file has it.
    pub name: String,
    /// A kernel's name demangled, without its signature and namespaces.
    pub short_name: String,
    /// The target, where the trace holds the profiles of a run.
    pub target: Option<String>,
    /// How many there are.
    pub count: u64,
    /// The sum of their durations. Spans nest and overlap, so this is not wall time.
    pub total_ns: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// The mean.
    pub mean_ns: f64,
    /// Their part, from 0 to 1, of the chosen spans of this kind and target, unless those sum to 0.
    pub share: Option<f64>,
}

/// A count of durations, with their range and mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Times {
    /// How many there are.
    pub count: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// The mean.
    pub mean_ns: f64,
}

/// The copies that go one way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Transfers {
    /// Which way, where the trace tells.
    pub direction: Option<Direction>,
    /// How many there are.
    pub count: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// How many of them have a known size.
    pub sized: u64,
    /// The sum of the known sizes.
    pub bytes: Option<u64>,
    /// Those bytes over the time of the same copies.
    pub bytes_per_second: Option<f64>,
}

/// One device, from the start of its first work to the end of its last. Filters by kind and name
/// do not apply: a device is not idle while it runs something else.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceUse {
    /// Which device, as far as the trace tells.
    pub device: Agent,
    /// The target, where the trace holds the profiles of a run.
    pub target: Option<String>,
    /// The time in which at least one kernel, copy or fill ran.
    pub busy_ns: u64,
    /// The time in which none did.
    pub idle_ns: u64,
}

/// How launch calls and kernels pair up. The counts are of the whole trace, whatever the filter.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Launches {
    /// The calls that start a kernel or a graph.
    pub calls: u64,
    /// The kernels that were recorded.
    pub dispatches: u64,
    /// The launch calls whose kernel was not.
    pub missing: u64,
    /// From the start of a call to the start of its kernel, over the chosen kernels that have one.
    pub delay: Option<Times>,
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

impl Summary {
    /// Summarises the files or folders of one run. A filter by time reads them twice.
    pub fn read(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        filter: &Filter,
    ) -> Result<Self> {
        let paths = &read::owned(paths);
        let window = filter.window(|| {
            if let Some(pipe) =
                paths.iter().find(|path| path.exists() && !path.is_file() && !path.is_dir())
            {
                let message = "a filter by time reads the trace twice; save it to a file first";
                return Err(Error::invalid(message).at(pipe.display()));
            }
            let mut first = None;
            read::all(paths, Detail::Totals, &mut |span| {
                first = first.into_iter().chain(span.start_ns).min();
            })?;
            Ok(first)
        })?;
        Self::gather(filter, window, |add| read::all(paths, Detail::Totals, &mut |span| add(&span)))
    }

    fn gather(
        filter: &Filter,
        window: Window,
        source: impl FnOnce(&mut dyn FnMut(&Span)) -> Result<(Format, Facts)>,
    ) -> Result<Self> {
        let mut groups = Groups::new(filter);
        let (mut devices, mut links) = (Devices::default(), Links::default());
        let (format, mut facts) = source(&mut |span| {
            let (role, is_chosen) = groups.add(span, window.takes(span));
            links.add(span, role, is_chosen);
            devices.add(span, window);
        })?;

        let mut warnings = std::mem::take(&mut facts.warnings);
        let had_spans = !groups.is_empty();
        let groups = groups.finish();
        if had_spans && groups.is_empty() {
            warnings.push(nothing_selected());
        }
        let (launches, transfers) = links.finish(&mut warnings);
        let is_whole = *filter == Filter::default();
        facts.layers.retain(|layer| filter.takes(SpanKind::Layer, &layer.name));
        Ok(Self {
            schema: 1,
            format,
            groups,
            transfers,
            devices: if launches.dispatches == 0 {
                vec![]
            } else {
                devices.finish(&facts, &mut warnings)
            },
            launches,
            inferences: facts.inferences.filter(|_| is_whole),
            layers: facts.layers,
            warnings,
        })
    }
}

impl Trace {
    /// Summarises the spans in memory.
    pub fn summary(&self, filter: &Filter) -> Result<Summary> {
        Summary::gather(filter, filter.window(|| Ok(self.origin_ns))?, |add| {
            self.spans.iter().for_each(add);
            let facts = Facts {
                warnings: self.warnings.clone(),
                layers: self.layers.clone(),
                inferences: self.inferences.clone(),
                ..Facts::default()
            };
            Ok((self.format, facts))
        })
    }
}

/// Adds what a summary of these spans would say of missing device data.
pub(crate) fn warn_of_launches(spans: &[Span], warnings: &mut Vec<Warning>) {
    let filter = Filter::default();
    let (mut groups, mut links) = (Groups::new(&filter), Links::default());
    for span in spans {
        links.add(span, groups.add(span, false).0, false);
    }
    links.finish(warnings);
}
