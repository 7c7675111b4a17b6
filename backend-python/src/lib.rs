//! kernmark's backend for Python. It starts the user's own interpreter, and links no libpython.
//!
//! A **server** imports the user's files once for a whole run, and forks a **session** for each
//! runner. The package in `python/kernmark` is the interpreter's side of both.
//!
//! ```
//! use kernmark_backend_python::Python;
//! use kernmark_core::Backend;
//!
//! assert_eq!(Python::default().languages(), ["python"]);
//! ```

mod card;
mod clock;
mod confine;
mod contents;
mod description;
mod frozen;
mod interpreter;
mod judged;
mod link;
mod protocol;
mod returned;
mod runner;
mod server;
mod snapshot;
mod spared;
mod survey;

use kernmark_core::axis::AxisValue;
use kernmark_core::script::{Axes, Function, Origin, Outline, PYTHON};
use kernmark_core::{
    Backend, Body, Capabilities, Compiled, Context, Device, Error, ErrorKind, Profiler, Program,
    Result, Runner, Snapshot,
};
use serde_json::Value;

use description::describe;
use judged::Judged;
use link::{Group, Link};
use protocol::ListedAxes;
use runner::Session;

/// The backend `python`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Python;

impl Backend for Python {
    fn name(&self) -> &str {
        PYTHON
    }

    fn languages(&self) -> &[&str] {
        &[PYTHON]
    }

    fn settings(&self) -> &[&str] {
        &["graphs", "precision"]
    }

    fn capabilities(&self) -> Capabilities {
        let mut own = Capabilities::default();
        own.has_own_process = true;
        own.code_picks_device = true;
        own.compiles_late = true;
        own
    }

    fn devices(&self, cx: &Context) -> Result<Vec<Device>> {
        interpreter::devices(cx)
    }

    fn compile(&self, program: &Program, _: &str, cx: &Context) -> Result<Compiled> {
        let mut link = match problem_of(program) {
            Some(function) => {
                confine::connect(function, program, cx, &mut Link::open(program, cx, Group::Own)?)?
            }
            None => Link::open(program, cx, Group::Workers)?,
        };
        link.ask(protocol::Check { program: describe(program, None, cx)? })?;
        if problem_of(program).is_some_and(|function| function.candidate.is_some()) {
            link.runs_a_candidate = true;
            link.ask(protocol::CheckCandidate {})?;
        }
        let mut compiled = Compiled::default();
        compiled.log =
            "it imports; a kernel that is compiled on its first call is not checked".into();
        Ok(compiled)
    }

    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        Ok(match problem_of(program) {
            Some(function) => Box::new(Judged::open(function, device, program, cx)?),
            None => Box::new(Session::open(
                Link::open(program, cx, Group::Workers)?,
                device,
                program,
                cx,
            )?),
        })
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        cx: &Context,
    ) -> Result<Box<dyn Profiler>> {
        let profiler = self.runner(device, program, cx)?.into_profiler()?;
        profiler.ok_or_else(|| Error::new(ErrorKind::Unsupported, "it cannot be profiled"))
    }

    fn snapshot(&self, worker: u32, cx: &Context) -> Snapshot {
        snapshot::take(worker, cx.scratch()).unwrap_or_default()
    }

    fn outline(&self, program: &Program, cx: &Context) -> Result<Vec<Outline>> {
        let request = protocol::Outline { program: describe(program, None, cx)? };
        let told = Link::open(program, cx, Group::Workers)?.ask(request)?;
        let value = |own: &Value| match own.as_i64() {
            Some(integer) => AxisValue::Integer(integer),
            None => AxisValue::Word(own.as_str().map_or_else(|| own.to_string(), String::from)),
        };
        let axes = |listed: ListedAxes| -> Axes {
            listed.into_iter().map(|(name, own)| (name, own.iter().map(value).collect())).collect()
        };
        let outline = |told: protocol::Outlined| Outline {
            name: told.name,
            are_axes_zipped: told.is_a_report,
            may_differ: told.is_a_report,
            axes: axes(told.axes),
            variants: told.variants.into_iter().map(|(name, own)| (name, axes(own))).collect(),
            overwrites: told.overwrites,
            reference: told.reference,
        };
        Ok(told.into_iter().map(outline).collect())
    }
}

/// Its function, if it is a problem's reference or a candidate for one.
fn problem_of(program: &Program) -> Option<&Function> {
    match &program.body {
        Body::Function(function) if function.origin == Origin::Problem => Some(function),
        _ => None,
    }
}
