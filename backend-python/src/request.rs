//! A program in the words of a session.

use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::call::{Binding, Snippet};
use kernmark_core::script::{Function, Habits, Origin};
use kernmark_core::{
    Arg, Body, Context, Device, ElementType, Error, Program, Result, Scalar, Step,
};
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

pub fn digest(of: impl std::fmt::Debug) -> String {
    format!("{:016x}", xxh3_64(format!("{of:?}").as_bytes()))
}

/// All that a session needs to load it.
pub fn describe(program: &Program, device: Option<&Device>, cx: &Context) -> Result<Value> {
    let mut request = match &program.body {
        Body::Function(function) => describe_function(function, program, cx)?,
        body => {
            let poison = |(id, buffer): (usize, &kernmark_core::Buffer)| {
                buffer.element.poison(id).to_le_bytes()[..buffer.element.size()].to_vec()
            };
            json!({
                "kind": "steps",
                "steps": body.steps()?.iter().map(|step| describe_step(step, program)).collect::<Result<Vec<_>>>()?,
                "poisons": program.buffers.iter().enumerate().map(poison).collect::<Vec<_>>(),
            })
        }
    };
    request["threads"] = json!(threads(program));
    request["card"] = json!(device.and_then(|device| device.index.checked_sub(1)));
    request["buffers"] = json!(program.buffers);
    Ok(request)
}

/// Those of its steps, or else of the options.
pub fn threads(program: &Program) -> Option<usize> {
    let steps = program.body.steps().unwrap_or_default();
    steps.iter().find_map(|step| step.threads).or(program.threads)
}

pub fn habits(program: &Program) -> Habits {
    match &program.body {
        Body::Function(function) => function.habits.clone(),
        _ => Habits::default(),
    }
}

fn describe_function(function: &Function, program: &Program, cx: &Context) -> Result<Value> {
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
    let extensions = cx.scratch().join(format!("extensions-{}", digest(&function.candidate)));
    Ok(json!({
        "kind": if is_problem { "problem" } else { "function" },
        "path": function.path.to_string_lossy(),
        "variant": function.variant,
        "candidate": function.candidate.as_ref().map(|path| path.to_string_lossy()),
        "case_axes": point(&function.case_axes),
        "own_axes": point(&function.own_axes),
        "precision": precision,
        "seed": cx.scripting().seed,
        "memory_bytes": cx.scripting().memory_bytes,
        "is_survey": program.buffers.is_empty(),
        "reuses_inputs": function.habits.reuses_inputs,
        "extensions": extensions.to_string_lossy(),
    }))
}

fn point(axes: &Point) -> Value {
    let value = |own: &AxisValue| match own {
        AxisValue::Integer(integer) => json!(integer),
        AxisValue::Word(word) => json!(word),
    };
    axes.iter().map(|(name, own)| (name.clone(), value(own))).collect()
}

fn describe_step(step: &Step, program: &Program) -> Result<Value> {
    let mut axes = Map::new();
    let mut bind = |name: &str, value: Value, is_type: bool| {
        axes.insert(name.into(), json!({ "value": value, "is_type": is_type }));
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
    Ok(json!({
        "name": step.entry,
        "path": step.source.path.to_string_lossy(),
        "call": call,
        "setup": step.call.as_ref().and_then(|call| call.setup.as_ref()),
        "axes": axes,
    }))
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
