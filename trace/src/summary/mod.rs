//! Totals of a trace, gathered in one pass without keeping its spans.

mod devices;
mod groups;
mod launches;

use std::path::Path;

use kernmark_core::{Error, Result, Span, SpanKind, Warning};
use kernmark_counters::KernelCounters;
use serde::Serialize;

pub use self::devices::DeviceUse;
use self::devices::Devices;
pub use self::groups::Group;
use self::groups::Groups;
pub(crate) use self::launches::LaunchCheck;
use self::launches::Links;
pub use self::launches::{Launches, Transfers};
use crate::facts::{Facts, Inferences, Layer};
use crate::filter::{Filter, Window, nothing_selected};
use crate::format::Format;
use crate::read::{self, Detail};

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
    /// Each kernel's counters, from ncu's or rocprofv3's files of them.
    pub counters: Vec<KernelCounters>,
    /// What is missing or doubtful.
    pub warnings: Vec<Warning>,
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

    pub(crate) fn gather(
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
        facts.counters.retain(|kernel| filter.takes(SpanKind::Dispatch, &kernel.name));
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
            counters: facts.counters,
            warnings,
        })
    }
}
