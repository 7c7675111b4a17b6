//! A Python file of decorated functions. Only its interpreter can tell what it holds.

use std::path::Path;
use std::sync::Arc;

use kernmark_core::Survey;
use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::codes::Code;
use kernmark_core::script::{
    Axes, COMPILED, Function, GRADIENT, Origin, Outline, PASS, PYTHON, REFERENCE,
};
use kernmark_core::{Body, Buffer, BufferId, ElementType, Error, Result, Role, Warning};

use crate::axes::{self, Axis};
use crate::model::exports;
use crate::{Case, Configuration, Disagreement, Fill, Options, Shapes, Trials, Work, Workload};

/// A problem's case, with its reference and no candidate yet.
pub fn problem_at(problem: &Function, axes: Point, options: &Options) -> Result<Case> {
    if options.against.is_some() {
        return Err(Error::invalid(
            "--against is not for problems; give both versions as candidates",
        ));
    }
    let reference =
        Function { variant: REFERENCE.into(), case_axes: axes.clone(), ..problem.clone() };
    let mut case = unsurveyed(axes, options);
    case.configurations.push(configuration(reference));
    case.reference = Some(0);
    case.policy.is_trusted = false;
    case.policy.remedies.changed_input = "the reference leaves it alone";
    add_compiled(&mut case, options).map(|()| case)
}

pub fn configuration(function: Function) -> Configuration {
    Configuration {
        variant: function.variant.clone(),
        axes: function.own_axes.clone(),
        bodies: vec![(PYTHON.into(), Body::Function(Box::new(function)))],
        ..Configuration::default()
    }
}

pub fn absolute(path: &Path) -> Result<std::path::PathBuf> {
    let refusal =
        |why: &dyn std::fmt::Display| Error::invalid(format!("{}: {why}", path.display()));
    let whole = std::path::absolute(path).map_err(|error| refusal(&error))?;
    match whole.to_str() {
        Some(_) => Ok(whole),
        None => Err(refusal(&"the path of a Python file must be in UTF-8; rename it")),
    }
}

/// A file with no variant picked.
pub fn file(path: &Path, origin: Origin) -> Result<Box<Function>> {
    Ok(Box::new(Function { origin, path: absolute(path)?, ..Function::default() }))
}

/// A case with no variants yet, whose buffers are not known.
pub fn unsurveyed(axes: Point, options: &Options) -> Case {
    let mut case = Case { axes, needs_survey: true, ..Case::default() };
    case.tolerance = options.tolerance();
    case.policy.trials = Trials::Always;
    case.policy.shapes = Shapes::Returned;
    let remedies = &mut case.policy.remedies;
    remedies.changed_input =
        "the reference leaves it alone, so if that is meant, say so with @kernmark.overwrites";
    remedies.nan = "";
    remedies.tolerance = "--rtol and --atol set them";
    remedies.same_inputs =
        "another seed gives no other inputs of these shapes, as when `inputs` sets its own";
    case
}

/// The axis of `--passes`, if that is given.
pub fn passes(options: &Options) -> Option<Axis> {
    let values = options.passes.iter().map(|own| vec![AxisValue::Word(own.clone())]);
    (!options.passes.is_empty()).then(|| Axis::new(vec![PASS.into()], values))
}

/// Under `--compiled`, adds `torch.compile` of the case's reference.
pub fn add_compiled(case: &mut Case, options: &Options) -> Result<()> {
    if !options.compiled {
        return Ok(());
    }
    let reference = case.reference.and_then(|index| case.function(index)).cloned();
    let reference =
        reference.ok_or_else(|| Error::invalid("--compiled needs a reference to compile"))?;
    if case.configurations.iter().any(|own| own.variant == COMPILED) {
        return Err(Error::invalid(
            "--compiled adds a variant `compiled`, and there is one; rename it",
        ));
    }
    let compiled = Function { variant: COMPILED.into(), is_compiled: true, ..reference };
    case.configurations.push(configuration(compiled));
    Ok(())
}

impl Workload {
    /// The workload that an outline of its file tells of.
    pub fn outlined(&self, file: &Function, outline: &Outline, options: &Options) -> Result<Self> {
        if outline.may_differ && (options.compiled || !options.passes.is_empty()) {
            let why = "--passes and --compiled are not for perf_report's lines, which say themselves what is timed";
            return Err(Error::invalid(why));
        }
        let mut case_axes = match outline.are_axes_zipped && outline.axes.len() > 1 {
            true => vec![zipped(&outline.axes, options)?],
            false => overridden(&outline.axes, options),
        };
        case_axes.extend(passes(options));
        let variants: Vec<_> =
            outline.variants.iter().map(|(name, own)| (name, overridden(own, options))).collect();
        let configurations: f64 = variants.iter().map(|(_, own)| axes::count(own)).sum();
        axes::check_size(axes::count(&case_axes) * configurations)?;

        let names: Vec<_> = outline.variants.iter().map(|(name, _)| &**name).collect();
        let compiled = options.compiled || exports::wants_compiled(self, &names);
        let options = &Options { compiled, ..options.clone() };

        let case_at = |point: Point| {
            let mut case = unsurveyed(point, options);
            if outline.may_differ {
                case.policy.disagreement = Disagreement::Unverified;
            }
            for ((name, own), overwrites) in variants.iter().zip(&outline.overwrites) {
                if outline.reference.as_ref() == Some(name) {
                    case.reference = Some(case.configurations.len());
                }
                case.configurations.extend(axes::points(own).map(|own_axes| {
                    let (variant, case_axes) = (name.to_string(), case.axes.clone());
                    configuration(Function {
                        variant,
                        case_axes,
                        own_axes,
                        overwrites: overwrites.clone(),
                        ..file.clone()
                    })
                }));
            }
            exports::add(&mut case, &self.exports, options)?;
            add_compiled(&mut case, options).map(|()| Arc::new(case))
        };
        Ok(Self {
            name: outline.name.clone().unwrap_or(self.name.clone()),
            cases: axes::points(&case_axes).map(case_at).collect::<Result<_>>()?,
            ..self.clone()
        })
    }
}

fn overridden(listed: &Axes, options: &Options) -> Vec<Axis> {
    let axis = |(name, own): &(String, Vec<AxisValue>)| {
        let values = options.axis_values(name).unwrap_or_else(|| own.clone());
        Axis::new(vec![name.clone()], values.into_iter().map(|value| vec![value]))
    };
    listed.iter().map(axis).collect()
}

/// Axes that move together. `--axis` chooses among their points.
fn zipped(listed: &Axes, options: &Options) -> Result<Axis> {
    let is_chosen = |index: &usize| {
        let allows = |(name, own): &(String, Vec<AxisValue>)| {
            options.axis_values(name).is_none_or(|chosen| chosen.contains(&own[*index]))
        };
        listed.iter().all(allows)
    };
    let count = listed.iter().map(|(_, own)| own.len()).min().unwrap_or(0);
    let point = |index: usize| listed.iter().map(|(_, own)| own[index].clone()).collect();
    let names: Vec<_> = listed.iter().map(|(name, _)| name.clone()).collect();
    let axis = Axis::new(names, (0..count).filter(is_chosen).map(point));
    if axis.rows.is_empty() {
        let names = axis.names.join(", ");
        return Err(Error::invalid(format!(
            "{names} move together, and --axis leaves none of their points; give values that the file lists"
        )));
    }
    Ok(axis)
}

impl Case {
    /// Takes what running the configuration with this index has shown.
    pub fn take_survey(&mut self, survey: &Survey, surveyed: usize) {
        self.needs_survey = false;
        self.take_buffers(survey, surveyed);
        self.take_policy(survey, surveyed);
        self.returned_bytes = survey.returned_bytes;
        self.measured_card_bytes = survey.card_bytes;
        self.work = Work { bytes: survey.work[0], flops: survey.work[1], samples: None };
        if !survey.reference.seeded.is_empty() {
            let message = "the reference draws random numbers, and so differs from itself; each call \
                           comes after the same seed, and a right answer must draw them alike";
            self.warnings.push(Warning::new(Code::RandomReference, message));
        }
        for (_, body) in self.configurations.iter_mut().flat_map(|own| &mut own.bodies) {
            if let Body::Function(function) = body {
                function.reference.clone_from(&survey.reference);
            }
        }
    }

    pub(crate) fn function(&self, configuration: usize) -> Option<&Function> {
        match &self.configurations[configuration].bodies.first()?.1 {
            Body::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The buffers within the arguments that a configuration may destroy.
    fn overwritten_by(&self, configuration: usize) -> Vec<BufferId> {
        let names = self.function(configuration).map_or(&[][..], |own| &own.overwrites);
        let names = || names.iter().map(String::as_str).chain([GRADIENT]);
        let is_within = |buffer: &Buffer, name: &str| {
            let rest = buffer.name.strip_prefix(name);
            buffer.is_input()
                && rest.is_some_and(|rest| {
                    name.is_empty() || rest.is_empty() || rest.starts_with(['.', '['])
                })
        };
        let ids = 0..self.buffers.len();
        ids.filter(|id| names().any(|name| is_within(&self.buffers[*id], name))).collect()
    }

    fn take_buffers(&mut self, survey: &Survey, surveyed: usize) {
        self.buffers.clone_from(&survey.buffers);
        // What the reference only destroys is no output.
        for id in self.overwritten_by(surveyed) {
            self.buffers[id].role = Role::In;
        }
        for configuration in 0..self.configurations.len() {
            self.let_overwrite(configuration, &self.overwritten_by(configuration));
        }
        let fill = |role| match role {
            Role::Out => Fill::Poison,
            _ => Fill::Drawn { is_random: survey.is_random, by: PYTHON },
        };
        self.fills = self.buffers.iter().map(|buffer| fill(buffer.role)).collect();

        // A Python float is as precise as the arrays that it was worked out from.
        let arrays = self.inputs().map(|(buffer, _)| buffer).filter(|own| !own.shape.is_empty());
        let floats = arrays.map(|own| own.element).filter(|element| element.is_float());
        let coarsest = floats.min_by_key(|element| element.fraction_bits());
        for id in survey.plain_numbers.iter().filter(|id| survey.buffers[**id].element.is_float()) {
            // Nothing is summed in 8 bits.
            self.rules.entry(*id).or_default().precision =
                coarsest.map(|own| if own.size() == 1 { ElementType::Bf16 } else { own });
        }
    }

    fn take_policy(&mut self, survey: &Survey, surveyed: usize) {
        if survey.device > 0
            && self.function(surveyed).is_some_and(|own| own.origin == Origin::Caller)
        {
            self.policy.trials = Trials::OfSignedInputs;
        }
        let policy = &mut self.policy;
        if survey.has_graph {
            (policy.trials, policy.plants) = (Trials::None, false);
            policy.remedies.same_inputs =
                "the inputs hold a graph, whose saved values cannot be renewed";
        }
        policy.is_timed_singly = survey.reference.changes_containers;
        policy.weights = survey.weights;
        policy.varies_weights = survey.has_other_weights;
        policy.carries_state = !policy.is_trusted
            && !survey.reference.restored.is_empty()
            && !survey.reference.changes_containers;
        policy.guards = survey.reference.guards;
        policy.own_check = survey.own_check;
        for (id, buffer) in self.buffers.iter().enumerate() {
            if survey.own_check.is_some()
                && buffer.name.starts_with("returned")
                && buffer.role == Role::Out
            {
                self.rules.entry(id).or_default().has_own_check = true;
            }
        }
        if !survey.opaque.is_empty() {
            policy.unverifiable = Some(format!(
                "{} cannot be looked into, so what it holds is neither renewed nor checked; pass its arrays instead",
                survey.opaque.join(" and ")
            ));
        } else if !self.buffers.iter().any(Buffer::is_output) {
            policy.unverifiable = Some("it returns nothing to compare".into());
        } else if !policy.is_trusted && !survey.is_random {
            let why = "another seed gives no other inputs of these shapes, so a remembered answer would pass";
            policy.unverifiable = Some(why.into());
        }
    }
}

/// Room for the rounding of a long sum in another order.
pub fn usual_rtol(element: ElementType) -> f64 {
    match element {
        ElementType::F8e4m3 => 0.125,
        ElementType::F8e5m2 => 0.25,
        ElementType::F16 => 1e-2,
        ElementType::Bf16 => 3e-2,
        ElementType::F32 => 1e-4,
        _ => 1e-10,
    }
}
