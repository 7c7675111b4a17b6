//! Holds a model's targets to the reference on each of the user's sets of inputs.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use kernmark_core::{Error, Result};
use kernmark_workload::{Case, InputSet};

use super::inputs::Set;
use super::{Checker, Verifier};
use crate::Options;
use crate::record::{Attempt, Failure, Findings, Record};
use crate::targets::Target;
use crate::worker::{Host, Worker};

/// The right answers that are held at once. Each further part loads the models again.
const PART_BYTES: usize = 512 << 20;

/// A case's sets, in groups of one shape: an engine is loaded for one.
pub fn by_shape(case: &Case) -> Vec<Vec<&InputSet>> {
    let mut groups: IndexMap<Vec<_>, Vec<_>> = IndexMap::new();
    for set in case.input_sets.iter() {
        let shapes = set.tensors.iter().flatten().map(|tensor| tensor.shape()).collect();
        groups.entry(shapes).or_default().push(set);
    }
    groups.into_values().collect()
}

/// A target on one set, with a verifier that has its inputs and no answer.
pub fn on_set(
    host: &Host,
    options: &Options,
    target: &Target,
    set: &InputSet,
) -> Result<(Target, Verifier)> {
    let case = Arc::new(target.case.on_set(set));
    let verifier = Verifier::new(&case, options, &host.shared)?;
    Ok((Target { case, ..target.clone() }, verifier))
}

/// Gives each record its nearness over all sets, and a failure if it is wrong on one.
pub fn verify_sets(
    host: &Host,
    options: &Options,
    verifier: &Verifier,
    targets: &mut [(&Target, &mut Record)],
) -> Result<()> {
    let Some((any, _)) = targets.first().filter(|_| !verifier.first().answers.is_empty()) else {
        return Ok(());
    };
    let any = Target::clone(any);
    let (all, mut done) = (verifier.case.input_sets.len(), 0);
    for group in by_shape(&verifier.case) {
        let mut left = &group[..];
        while !left.is_empty() {
            host.progress.begin_phase(format!("verifying set {} of {all}", done + 1));
            let _scope = host.shared.scope()?;
            let part = answer_some(host, options, verifier, &any, left).or_else(|failure| {
                let why = failure.unless_interrupted()?.into_reason();
                Err(Error::invalid(format!("the reference cannot take {why}")))
            })?;
            for (target, record) in
                targets.iter_mut().filter(|(target, _)| !verifier.is_reference(target))
            {
                if let Err(failure) = hold_to(host, target, &part, record) {
                    record.failure.get_or_insert(failure.unless_interrupted()?.of(target));
                }
            }
            left = &left[part.len()..];
            done += part.len();
        }
    }
    Ok(())
}

/// The verifiers of the first sets, each with its name. Where a case has no reference, its sets hold
/// their own answers.
fn answer_some<'a>(
    host: &Host,
    options: &Options,
    of_case: &Verifier,
    any: &Target,
    sets: &[&'a InputSet],
) -> Attempt<Vec<(&'a str, Verifier)>> {
    let (mut worker, mut part, mut bytes) = (None, Vec::new(), 0);
    for set in sets {
        let reference = of_case.reference.as_ref();
        let (target, mut verifier) = on_set(host, options, reference.unwrap_or(any), set)?;
        verifier.whole_bounds = Rc::clone(&of_case.whole_bounds);
        if reference.is_some() {
            answer(host, &target, &mut verifier, &mut worker).map_err(|own| own.at(&set.name))?;
        }
        bytes += verifier.first().answers.values().map(|own| own.stored.byte_len()).sum::<usize>();
        part.push((&*set.name, verifier));
        if bytes > PART_BYTES {
            break;
        }
    }
    Ok(part)
}

/// `worker` holds the reference, once that has been loaded.
fn answer<'a>(
    host: &'a Host,
    reference: &Target,
    verifier: &mut Verifier,
    worker: &mut Option<Worker<'a>>,
) -> Attempt {
    verifier.reference = Some(reference.clone());
    let worker = match worker {
        Some(worker) => worker,
        None => {
            let worker = worker.insert(Worker::start(host)?);
            Checker::new(host, verifier, reference).prepare(worker, None)?;
            worker
        }
    };
    let drawn = Checker::new(host, verifier, reference).draw(worker, Set::First)?;
    verifier.take_drawn(Set::First, &drawn, &host.shared)?;
    let checker = Checker::new(host, verifier, reference);
    for (id, stored) in checker.answers(worker, Set::First, &mut Record::default())?.kept {
        verifier.expect(id, [stored.clone(), stored], &host.shared)?;
    }
    Ok(())
}

/// A wrong set does not end it, so that its accuracy is over all.
fn hold_to(
    host: &Host,
    target: &Target,
    part: &[(&str, Verifier)],
    record: &mut Record,
) -> Attempt {
    if matches!(record.failure, Some(Failure::Error(_) | Failure::Skipped(_))) {
        return Ok(());
    }
    let (mut worker, mut prepared) = (Worker::start(host)?, None);
    for (name, verifier) in part {
        let target = Target { case: Arc::clone(&verifier.case), ..target.clone() };
        let mut checker = Checker::new(host, verifier, &target);
        let prepared = match &prepared {
            Some(prepared) => prepared,
            None => {
                prepared.insert(checker.prepare(&mut worker, None).map_err(|own| own.at(name))?)
            }
        };
        let mut own = Record::default();
        match checker.of(prepared).before_timing(&mut worker, &mut own).map_err(|own| own.at(name))
        {
            Err(wrong @ Failure::Wrong(_)) => drop(record.failure.get_or_insert(wrong)),
            outcome => drop(outcome?),
        }
        record.warn_once(own.times.warnings);
        let Findings { nearness, is_approximate, warnings, .. } = own.findings;
        warnings.into_iter().for_each(|warning| record.findings.warn_once(warning));
        record.findings.is_approximate |= is_approximate;
        for (output, near) in nearness {
            match record.findings.nearness.iter_mut().find(|(known, _)| *known == output) {
                Some((_, known)) => known.join(&near),
                None => record.findings.nearness.push((output, near)),
            }
        }
    }
    Ok(())
}
