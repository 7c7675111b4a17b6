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
mod interpreter;
mod link;
mod request;
mod runner;
mod server;
mod stack;
mod survey;

use kernmark_core::axis::AxisValue;
use kernmark_core::script::{Axes, Outline, PYTHON};
use kernmark_core::scripted::Scripted;
use kernmark_core::{Backend, Compiled, Context, Device, Profiler, Program, Result, Runner};
use serde::Deserialize;
use serde_json::Value;

use link::{Link, Patience};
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

    fn devices(&self, cx: &Context) -> Result<Vec<Device>> {
        interpreter::devices(cx)
    }

    fn compile(&self, program: &Program, _: &str, cx: &Context) -> Result<Compiled> {
        let request = request::describe(program, None, cx)?;
        Link::open(program, cx)?.ask::<()>("check", request, Patience::Loading)?;
        let mut compiled = Compiled::default();
        compiled.log =
            "it imports; a kernel that is compiled on its first call is not checked".into();
        Ok(compiled)
    }

    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        Ok(Box::new(Session::open(device, program, cx)?))
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        cx: &Context,
    ) -> Result<Box<dyn Profiler>> {
        let mut session = Session::open(device, program, cx)?;
        session.start_recording()?;
        Ok(Box::new(session))
    }

    fn outline(&self, program: &Program, cx: &Context) -> Result<Outline> {
        type Listed = Vec<(String, Vec<Value>)>;
        #[derive(Deserialize)]
        struct Told {
            axes: Listed,
            variants: Vec<(String, Listed)>,
            reference: Option<String>,
        }
        let request = request::describe(program, None, cx)?;
        let told: Told = Link::open(program, cx)?.ask("outline", request, Patience::Loading)?;
        let value = |own: &Value| match own.as_i64() {
            Some(integer) => AxisValue::Integer(integer),
            None => AxisValue::Word(own.as_str().map_or_else(|| own.to_string(), String::from)),
        };
        let axes = |listed: Listed| -> Axes {
            listed.into_iter().map(|(name, own)| (name, own.iter().map(value).collect())).collect()
        };
        Ok(Outline {
            axes: axes(told.axes),
            variants: told.variants.into_iter().map(|(name, own)| (name, axes(own))).collect(),
            reference: told.reference,
        })
    }
}
