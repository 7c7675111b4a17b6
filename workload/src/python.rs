//! A Python file of decorated functions. Only its interpreter can tell what it holds.

use std::path::Path;
use std::sync::Arc;

use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::codes::Code;
use kernmark_core::script::{Axes, Function, Origin, Outline, PYTHON};
use kernmark_core::scripted::Survey;
use kernmark_core::{Body, ElementType, Error, Result, Role, Warning};

use crate::axes::{self, Axis};
use crate::{Case, Configuration, Fill, Overrides, Tolerance, Work, Workload};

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

/// A case that stands for the file's own until it has been outlined.
pub fn unread(path: &Path, origin: Origin) -> Result<Vec<Case>> {
    let function = Function { origin, path: absolute(path)?, ..Function::default() };
    Ok(vec![Case { configurations: vec![configuration(function)], ..Case::default() }])
}

impl Workload {
    /// The functions of the process that called `kernmark.compare`, and listens beside this path.
    pub fn of_caller(path: &Path) -> Result<Self> {
        Ok(Self::named(None, Some(path), unread(path, Origin::Caller)?))
    }

    /// The case that stands for a Python file that has yet to be outlined.
    pub fn unread(&self) -> Option<&Case> {
        let case = self.cases.first()?;
        case.function().is_some_and(|function| function.variant.is_empty()).then_some(case)
    }

    /// The same workload, with the cases of its outline.
    pub fn outlined(&self, outline: &Outline, options: &Overrides) -> Result<Self> {
        let Some((unread, file)) = self.unread().and_then(|case| Some((case, case.function()?)))
        else {
            return Ok(self.clone());
        };
        let case_axes = overridden(&outline.axes, options);
        let variants: Vec<_> =
            outline.variants.iter().map(|(name, own)| (name, overridden(own, options))).collect();
        let configurations: f64 = variants.iter().map(|(_, own)| axes::count(own)).sum();
        axes::check_size(axes::count(&case_axes) * configurations)?;

        let case_at = |point: Point| {
            let mut case = Case { axes: point, trees: unread.trees.clone(), ..Case::default() };
            case.tolerance = Tolerance { rtol: options.rtol, atol: options.atol };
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

fn overridden(listed: &Axes, options: &Overrides) -> Vec<Axis> {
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
        if let Some(weights) = self.weights() {
            self.fills[weights] = Fill::Constant(0.0);
        }
        self.returned_bytes = survey.returned_bytes;
        self.measured_card_bytes = survey.card_bytes;
        self.work = Work { bytes: survey.work[0], flops: survey.work[1], samples: None };

        // A Python float is as precise as the arrays that it was worked out from.
        let arrays = self.inputs().map(|(buffer, _)| buffer).filter(|own| !own.shape.is_empty());
        let rtols = arrays.filter(|own| own.element.is_float()).map(|own| usual_rtol(own.element));
        let rtol = self.tolerance.rtol.or(rtols.reduce(f64::max));
        self.own_tolerances =
            survey.plain_numbers.iter().map(|id| (*id, Tolerance { rtol, atol: None })).collect();

        if !survey.habits.seeded.is_empty() {
            let message = "the reference draws random numbers, and so differs from itself; each call \
                           comes after the same seed, and a right answer must draw them alike";
            self.warnings.push(Warning::new(Code::RandomReference, message));
        }
        for (_, body) in
            self.configurations.iter_mut().flat_map(|configuration| &mut configuration.bodies)
        {
            if let Body::Function(function) = body {
                function.habits.clone_from(&survey.habits);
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
