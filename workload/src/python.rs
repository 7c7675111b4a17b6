//! A Python file of decorated functions. Only its interpreter can tell what it holds.

use std::path::Path;
use std::sync::Arc;

use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::codes::Code;
use kernmark_core::script::{Axes, Function, Origin, Outline, PYTHON, Survey};
use kernmark_core::{Body, ElementType, Error, Result, Role, Warning};

use crate::axes::{self, Axis};
use crate::{Case, Configuration, Fill, Options, Shapes, Tolerance, Work, Workload};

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
    case.tolerance = Tolerance { rtol: options.rtol, atol: options.atol };
    case.policy.shapes = Shapes::Returned;
    let remedies = &mut case.policy.remedies;
    remedies.changed_input = "the reference leaves it alone";
    remedies.tolerance = "--rtol and --atol set them";
    remedies.same_inputs =
        "another seed gives no other inputs of these shapes, as when `inputs` sets its own";
    case
}

impl Workload {
    /// The same workload, with the cases of its file's outline.
    pub fn outlined(&self, file: &Function, outline: &Outline, options: &Options) -> Result<Self> {
        let case_axes = overridden(&outline.axes, options);
        let variants: Vec<_> =
            outline.variants.iter().map(|(name, own)| (name, overridden(own, options))).collect();
        let configurations: f64 = variants.iter().map(|(_, own)| axes::count(own)).sum();
        axes::check_size(axes::count(&case_axes) * configurations)?;

        let case_at = |point: Point| {
            let mut case = unsurveyed(point, options);
            for (name, own) in &variants {
                if outline.reference.as_ref() == Some(name) {
                    case.reference = Some(case.configurations.len());
                }
                case.configurations.extend(axes::points(own).map(|own_axes| {
                    let (variant, case_axes) = (name.to_string(), case.axes.clone());
                    configuration(Function { variant, case_axes, own_axes, ..file.clone() })
                }));
            }
            Arc::new(case)
        };
        Ok(Self { cases: axes::points(&case_axes).map(case_at).collect(), ..self.clone() })
    }
}

fn overridden(listed: &Axes, options: &Options) -> Vec<Axis> {
    let axis = |(name, own): &(String, Vec<AxisValue>)| {
        let values = options.axis_values(name).unwrap_or_else(|| own.clone());
        Axis::new(vec![name.clone()], values.into_iter().map(|value| vec![value]))
    };
    listed.iter().map(axis).collect()
}

impl Case {
    /// Takes the buffers that running one of its functions has shown.
    pub fn take_survey(&mut self, survey: &Survey) {
        self.buffers.clone_from(&survey.buffers);
        let fill = |role| match role {
            Role::Out => Fill::Poison,
            _ => Fill::Drawn { is_random: survey.is_random },
        };
        self.fills = self.buffers.iter().map(|buffer| fill(buffer.role)).collect();
        self.needs_survey = false;
        self.weights =
            self.buffers.iter().rposition(|own| own.is_input() && !self.policy.is_trusted);
        if let Some(weights) = self.weights {
            self.fills[weights] = Fill::Constant(0.0);
        }
        self.returned_bytes = survey.returned_bytes;
        self.measured_card_bytes = survey.card_bytes;
        self.work = Work { bytes: survey.work[0], flops: survey.work[1], samples: None };

        // A Python float is as precise as the arrays that it was worked out from.
        let arrays = self.inputs().map(|(buffer, _)| buffer).filter(|own| !own.shape.is_empty());
        let rtols = arrays.filter(|own| own.element.is_float()).map(|own| usual_rtol(own.element));
        let usual_rtol = rtols.reduce(f64::max);
        for id in &survey.plain_numbers {
            self.rules.entry(*id).or_default().usual_rtol = usual_rtol;
        }

        if !survey.reference.seeded.is_empty() {
            let message = "the reference draws random numbers, and so differs from itself; each call \
                           comes after the same seed, and a right answer must draw them alike";
            self.warnings.push(Warning::new(Code::RandomReference, message));
        }
        for (_, body) in
            self.configurations.iter_mut().flat_map(|configuration| &mut configuration.bodies)
        {
            if let Body::Function(function) = body {
                function.reference.clone_from(&survey.reference);
            }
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
