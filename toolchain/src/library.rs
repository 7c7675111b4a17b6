//! Takes a step's sources to a shared library.

use std::path::PathBuf;

use kernmark_core::{Buffer, Context, Error, ErrorKind, Result, Source, Step};

use crate::builder::Builder;
use crate::cache::Outcome;
use crate::compiler::Platform;
use crate::messages;
use crate::unit::Unit;

/// A step's library.
pub struct Built {
    pub(crate) library: PathBuf,
    /// The files that hold the user's code and no vendor's runtime.
    own_code: Vec<PathBuf>,
    /// The compiler's warnings, against the user's files and lines.
    pub log: String,
    /// The flags that decided what code was made.
    pub flags: String,
}

impl Built {
    /// Whether the code may start threads. New C libraries need no flag for that, and code that was
    /// taken for single-threaded would have all its threads pinned to one core.
    pub fn may_start_threads(&self) -> bool {
        let starters = ["pthread_create", "thrd_create", "_M_start_thread", "_ZN3tbb"];
        self.own_code.iter().any(|file| {
            let code = std::fs::read(file).unwrap_or_default();
            let imports =
                |name: &str| code.windows(name.len()).any(|bytes| bytes == name.as_bytes());
            starters.into_iter().any(imports)
        })
    }
}

/// Builds a step's library, or finds it built. Several workers may ask at once.
pub fn build(
    step: &Step,
    buffers: &[Buffer],
    platform: Platform<'_>,
    cx: &Context,
) -> Result<Built> {
    let builder = Builder::new(step, buffers, platform, cx);
    let mut objects = vec![builder.accepted(builder.first_object()?, &step.source, "compile")?];
    for (index, source) in step.linked.iter().enumerate() {
        let object = builder.object(&Unit::linked(step, builder.tool, index)?)?;
        objects.push(builder.accepted(object, source, "compile")?);
    }
    let files: Vec<_> = objects.iter().map(|object| object.file.clone()).collect();
    let library = builder.accepted(builder.link(&files)?, &step.source, "link")?;
    let logs: Vec<_> = objects.iter().chain([&library]).map(|made| &*made.report.log).collect();
    Ok(Built {
        own_code: if builder.tool.uses_a_shell() { files } else { vec![library.file.clone()] },
        log: messages::for_the_user(&logs.join("\n"), step),
        flags: builder.flags.concat().join(" "),
        library: library.file,
    })
}

impl Builder<'_> {
    fn accepted(&self, outcome: Outcome, source: &Source, verb: &str) -> Result<Outcome> {
        if outcome.report.has_succeeded {
            return Ok(outcome);
        }
        let target = match self.wrapper.platform {
            Platform::Host => String::new(),
            Platform::Cuda(architecture) | Platform::Hip(architecture) => {
                format!(" for {architecture}")
            }
        };
        let reason = messages::refusal(&outcome.report.log, self.step);
        let message = format!("{} does not {verb}{target}:\n{reason}", source.path.display());
        Err(Error::new(ErrorKind::Compile, message))
    }
}
