//! Problems in the formats of public suites other than KernelBench. Each has its own rule for what is right.
//!
//! A format is one module here, which lists a problem's cases, and one of the Python package, which
//! makes their inputs and applies that rule.

mod definition;
mod listed;
mod task;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kernmark_core::axis::AxisValue;
use kernmark_core::script::{Function, Origin, Suite};
use kernmark_core::{Error, Result};
use serde_json::json;

use self::listed::Listed;
use crate::axes::{self, Axis};
use crate::{Case, Disagreement, Kind, Options, Workload, python};

/// Whether a file is the one that makes its folder a problem, or a definition of a trace.
pub fn is_problem(path: &Path) -> bool {
    path.ends_with(task::FILE) || definition::workloads_of(path).is_some()
}

/// Whether a file is a solution for a definition.
pub fn is_solution(path: &Path) -> bool {
    definition::solved_by(path).is_some()
}

/// Whether it is a Python file that stands beside a problem, and is no submission.
pub fn is_part_of_a_problem(path: &Path) -> bool {
    let is_beside_one =
        [task::FILE, definition::FILE].iter().any(|own| path.with_file_name(own).exists());
    is_beside_one && !is_solution(path) && !path.ends_with("submission.py")
}

/// The indices of the problems that a candidate is for, by the definition that it names or by its folder.
pub fn problems_of<'a>(
    candidate: &Path,
    paths: &[PathBuf],
    names: impl Iterator<Item = &'a str>,
) -> Vec<usize> {
    let names: Vec<_> = names.collect();
    let own = || (0..paths.len()).filter(|index| is_problem(&paths[*index]));
    let those = |is_it: &dyn Fn(usize) -> bool| {
        Some(own().filter(|index| is_it(*index)).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    };
    let (solved, bare) = (definition::solved_by(candidate), candidate.with_extension(""));
    those(&|index| paths[index].parent().is_some_and(|folder| candidate.starts_with(folder)))
        .or_else(|| those(&|index| solved.as_deref() == Some(names[index])))
        .or_else(|| those(&|index| bare.iter().any(|part| part == names[index])))
        .or_else(|| those(&|_| paths.len() == 1))
        .unwrap_or_default()
}

/// A problem that cannot be read has one case, which fails with the reason. So it costs no other problem.
pub fn read(path: &Path, options: &Options) -> Result<Workload> {
    let mut problem = python::file(path, Origin::Problem)?;
    // Either suite gives each call its own copy of the inputs.
    problem.overwrites = vec![String::new()];
    let folder = problem.path.parent().and_then(|folder| folder.canonicalize().ok());
    let folder = folder.and_then(|own| Some(own.file_name()?.to_string_lossy().into_owned()));
    let found = match path.ends_with(task::FILE) {
        true => task::list(&problem.path).map(|listed| (None, listed)),
        false => definition::list(&problem.path).map(|(name, listed)| (Some(name), listed)),
    };
    let (name, listed) = found.unwrap_or_else(|error| {
        let description = json!({ "refusal": error.to_string() });
        let (axes, constants, files) = Default::default();
        (None, vec![Listed { axes, constants, description, files, is_timed: true }])
    });
    let cases = cases(&problem, listed, options)?;
    Ok(Workload::named(name.or(folder), Some(path), Kind::Problem(problem), cases))
}

fn cases(problem: &Function, listed: Vec<Listed>, options: &Options) -> Result<Vec<Case>> {
    if !options.passes.is_empty() {
        return Err(Error::invalid(
            "--passes is not for a suite's problem, which says itself what is timed",
        ));
    }
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for (number, own) in (1..).zip(listed) {
        let names = own.axes.keys().chain(&own.constants);
        let set = names.filter_map(|name| {
            let values = options.axis_values(name)?.into_iter().map(|value| vec![value]);
            Some(Axis::new(vec![name.clone()], values))
        });
        let set: Vec<_> = set.collect();
        for point in axes::all_points(&set)? {
            let mut axes = own.axes.clone();
            axes.extend(point);
            if !seen.insert(axes.clone()) {
                // `--axis` has made two alike, or the suite lists two that differ only in their data.
                if !set.is_empty() {
                    continue;
                }
                axes.insert("number".into(), AxisValue::Integer(number));
            }
            let suite =
                Suite { description: own.description.to_string(), files: own.files.clone() };
            let mut case = python::problem_at(
                &Function { suite: Some(suite), ..problem.clone() },
                axes,
                options,
            )?;
            case.policy.disagreement = Disagreement::Warned;
            case.policy.is_timed = own.is_timed;
            cases.push(case);
        }
        axes::check_size(cases.len() as f64)?;
    }
    Ok(cases)
}
