//! A program in the words of a session.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::call::{Binding, Snippet};
use kernmark_core::script::{Function, Origin, ReferenceFacts};
use kernmark_core::{
    Arg, Body, Buffer, Context, Device, ElementType, Error, Program, Result, Scalar, Step,
};
use serde::Serialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

/// All that a session needs to load a program. `Program` in `_subject.py` has the same fields.
#[derive(Default, Serialize)]
pub struct Description {
    kind: &'static str,
    threads: Option<usize>,
    card: Option<usize>,
    buffers: Vec<Buffer>,
    seed: u64,
    memory_bytes: f64,

    steps: Vec<DescribedStep>,
    /// One element for each buffer.
    poisons: Vec<Vec<u8>>,

    path: PathBuf,
    workload: usize,
    variant: String,
    is_compiled: bool,
    candidate: Option<PathBuf>,
    suite: Option<String>,
    case_axes: Value,
    own_axes: Value,
    precision: Option<String>,
    reference: ReferenceFacts,
    own_folder: String,
}

#[derive(Serialize)]
struct DescribedStep {
    name: String,
    path: String,
    call: Snippet,
    setup: Option<Snippet>,
    axes: BTreeMap<String, Bound>,
}

#[derive(Serialize)]
struct Bound {
    value: Value,
    is_type: bool,
}

pub fn digest(of: impl std::fmt::Debug) -> String {
    format!("{:016x}", xxh3_64(format!("{of:?}").as_bytes()))
}

pub fn describe(program: &Program, device: Option<&Device>, cx: &Context) -> Result<Description> {
    let own = match &program.body {
        Body::Function(function) => describe_function(function, program, cx)?,
        body => {
            let poison = |(id, buffer): (usize, &Buffer)| {
                buffer.element.poison(id).to_le_bytes()[..buffer.element.size()].to_vec()
            };
            let steps = body.steps()?.iter().map(|step| describe_step(step, program));
            Description {
                kind: "steps",
                steps: steps.collect::<Result<_>>()?,
                poisons: program.buffers.iter().enumerate().map(poison).collect(),
                ..Description::default()
            }
        }
    };
    Ok(Description {
        threads: threads(program),
        card: device.and_then(|device| device.index.checked_sub(1)),
        buffers: program.buffers.clone(),
        seed: cx.scripting().seed,
        memory_bytes: cx.scripting().memory_bytes,
        ..own
    })
}

/// Those of its steps, or else of the options.
pub fn threads(program: &Program) -> Option<usize> {
    let steps = program.body.steps().unwrap_or_default();
    steps.iter().find_map(|step| step.threads).or(program.threads)
}

pub fn reference_facts(program: &Program) -> ReferenceFacts {
    match &program.body {
        Body::Function(function) => function.reference.clone(),
        _ => ReferenceFacts::default(),
    }
}

/// The one folder that a candidate may write in.
pub fn own_folder(function: &Function, cx: &Context) -> PathBuf {
    cx.scratch().join(format!("candidate-{}", digest(&function.candidate)))
}

fn describe_function(function: &Function, program: &Program, cx: &Context) -> Result<Description> {
    let is_problem = function.origin == Origin::Problem;
    let precision = program.settings.get("precision");
    match precision.map(String::as_str) {
        None | Some("f32" | "tf32") => {}
        Some("f16" | "bf16") if is_problem => {}
        Some(_) if is_problem => {
            return Err(Error::invalid("a problem's --precision is f32, tf32, f16 or bf16"));
        }
        Some(_) => {
            return Err(Error::invalid(
                "a function's --precision is f32 or tf32; for others give `inputs` an axis of types",
            ));
        }
    }
    Ok(Description {
        kind: if is_problem { "problem" } else { "function" },
        path: function.path.clone(),
        workload: function.workload,
        variant: function.variant.clone(),
        is_compiled: function.is_compiled,
        candidate: function.candidate.clone(),
        suite: function.suite.as_ref().map(|suite| suite.description.clone()),
        case_axes: point(&function.case_axes),
        own_axes: point(&function.own_axes),
        precision: precision.cloned(),
        reference: function.reference.clone(),
        own_folder: own_folder(function, cx).to_string_lossy().into(),
        ..Description::default()
    })
}

fn point(axes: &Point) -> Value {
    let value = |own: &AxisValue| match own {
        AxisValue::Integer(integer) => json!(integer),
        AxisValue::Word(word) => json!(word),
    };
    axes.iter().map(|(name, own)| (name.clone(), value(own))).collect()
}

fn describe_step(step: &Step, program: &Program) -> Result<DescribedStep> {
    let mut axes = BTreeMap::new();
    let mut bind = |name: &str, value: Value, is_type: bool| {
        axes.insert(name.into(), Bound { value, is_type });
    };
    for (name, binding) in step.call.iter().flat_map(|call| &call.names) {
        match *binding {
            Binding::Variable(value) | Binding::Constant(value) => bind(name, json!(value), false),
            Binding::Type(element) => bind(name, json!(element), true),
            Binding::Buffer(_) => {}
        }
    }
    for (name, word) in &step.word_defines {
        bind(name, json!(word), ElementType::named(word).is_some());
    }
    for (name, scalar) in &step.defines {
        bind(name, number(*scalar), false);
    }
    let call = match &step.call {
        Some(call) => call.statement.clone(),
        None => call_of_entry(step, program)?,
    };
    Ok(DescribedStep {
        name: step.entry.clone(),
        path: step.source.path.to_string_lossy().into(),
        call,
        setup: step.call.as_ref().and_then(|call| call.setup.clone()),
        axes,
    })
}

/// A step with `entry` and `args` is the call of that function.
fn call_of_entry(step: &Step, program: &Program) -> Result<Snippet> {
    let argument = |arg: &Arg| match *arg {
        Arg::Buffer(id) => Ok(program.buffer(id, None)?.name.clone()),
        Arg::Scalar(scalar) if scalar.element.is_float() => {
            Ok(format!("float('{}')", scalar.element.decode(scalar.bits)))
        }
        Arg::Scalar(scalar) => Ok(number(scalar).to_string()),
    };
    let arguments = step.args.iter().map(argument).collect::<Result<Vec<_>>>()?;
    let text = format!("{}({})", step.entry, arguments.join(", "));
    Ok(Snippet { text, origin: "<kernmark entry>".into(), line: None })
}

fn number(scalar: Scalar) -> Value {
    match scalar.element {
        ElementType::U64 => json!(scalar.bits),
        ElementType::I64 => json!(scalar.bits as i64),
        element if element.is_float() => json!(element.decode(scalar.bits)),
        element => json!(element.decode(scalar.bits) as i64),
    }
}
