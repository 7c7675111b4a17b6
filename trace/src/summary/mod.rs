//! Where the time of a trace went, found without keeping its spans.

mod devices;
mod figures;
mod gathered;
mod groups;
mod host;
mod launches;
mod ranks;
mod steps;

use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result, Span};

pub use self::devices::{DeviceUse, IdleCause, Waiting};
pub use self::figures::Summary;
use self::gathered::Gathered;
pub use self::groups::{Group, Shapes};
pub(crate) use self::launches::LaunchCheck;
pub use self::launches::{Launches, Transfers};
use self::ranks::{File, Recording};
pub use self::steps::{Parts, Step, StepTime};
use crate::facts::Facts;
use crate::filter::{Filter, Window};
use crate::format::Format;
use crate::read::{self, Detail};

impl Summary {
    /// Summarises the files or folders of one run, which may be a trace for each rank or cycle. A filter
    /// by time reads them twice.
    pub fn read(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        filter: &Filter,
    ) -> Result<Self> {
        let paths = &read::owned(paths);
        let Some(apart) = read::apart(paths) else { return Ok(Self::read_one(paths, filter)?.0) };
        let read_file = |path: &PathBuf| {
            let (summary, recording) = Self::read_one(std::slice::from_ref(path), filter)?;
            Ok(File { path: path.clone(), summary, recording })
        };
        let parts = apart.chunks(apart.len().div_ceil(kernmark_host::cores()));
        let files = std::thread::scope(|scope| {
            let read_part =
                |part| scope.spawn(move || <[_]>::iter(part).map(read_file).collect::<Vec<_>>());
            let threads: Vec<_> = parts.map(read_part).collect();
            let joined = threads
                .into_iter()
                .map(|own| own.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            joined.flatten().collect::<Result<_>>()
        })?;
        ranks::join(files)
    }

    fn read_one(paths: &[PathBuf], filter: &Filter) -> Result<(Self, Recording)> {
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
        let mut gathered = Gathered::new(filter, window);
        let (format, facts) = read::all(paths, Detail::Totals, &mut |span| gathered.add(&span))?;
        gathered.finish(format, facts)
    }

    pub(crate) fn of(
        spans: &[Span],
        filter: &Filter,
        window: Window,
        format: Format,
        facts: Facts,
    ) -> Result<Self> {
        let mut gathered = Gathered::new(filter, window);
        spans.iter().for_each(|span| gathered.add(span));
        Ok(gathered.finish(format, facts)?.0)
    }
}
