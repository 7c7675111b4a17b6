//! Completes a case whose buffers or devices only its code can tell, by running that once.

use std::collections::HashMap;
use std::sync::Arc;

use kernmark_core::Survey;
use kernmark_core::{Device, DeviceKind, Error, ErrorKind, Result};
use kernmark_host::tf32;
use kernmark_workload::Case;

use super::{Versions, preflight};
use crate::Options;
use crate::record::Failure;
use crate::targets::{Placer, Target};
use crate::worker::{Host, Job, Worker};

/// After so many variants have failed, the rest are taken to fail alike.
const MOST_TRIES: usize = 8;

/// Code whose products may be rounded to TF32 is held to f16's tolerance, whose digits it has.
const TF32_RTOL: f64 = 1e-2;

pub struct Surveyed {
    /// What can be run of it, if anything.
    pub versions: Option<Versions>,
    /// The targets of a version whose buffers nothing could tell.
    pub failed: Vec<(Target, Failure)>,
}

pub struct Surveyor<'a, 'p> {
    pub host: &'a Host,
    pub options: &'a Options,
    pub placer: &'a mut Placer<'p>,
    /// Where the survey of a problem's reference is kept from one run to the next.
    pub known: Option<&'a mut Option<Survey>>,
}

impl Surveyor<'_, '_> {
    /// It fails only when interrupted.
    pub fn survey(&mut self, Versions { workload, new, old }: &Versions) -> Result<Surveyed> {
        let mut failed = Vec::new();
        let Some(new) = self.complete(workload, new, None, &mut failed)? else {
            return Ok(Surveyed { versions: None, failed });
        };
        let old = match old {
            Some(old) => {
                self.complete(workload, old, self.options.against.as_deref(), &mut failed)?
            }
            None => None,
        };
        Ok(Surveyed { versions: Some(Versions { workload: workload.clone(), new, old }), failed })
    }

    fn complete(
        &mut self,
        workload: &str,
        case: &Arc<Case>,
        against: Option<&str>,
        failed: &mut Vec<(Target, Failure)>,
    ) -> Result<Option<Arc<Case>>> {
        let targets = self.placer.targets(workload, case, against)?;
        let askable = self.askable(&targets)?;
        if askable.is_empty() {
            return Ok(Some(Arc::clone(case)));
        }
        if !case.needs_survey {
            return Ok(Some(Arc::new(self.with_devices(case, &askable)?)));
        }
        let mut errors = Vec::new();
        let found = self.with_buffers(&askable, &mut errors)?;
        if found.is_none() {
            let blamed = |target: Target| blame(&target, &errors).map(|failure| (target, failure));
            failed.extend(targets.into_iter().filter_map(blamed));
        }
        Ok(found.map(Arc::new))
    }

    /// The targets whose code has something to tell, the reference first.
    fn askable(&mut self, targets: &[Target]) -> Result<Vec<Target>> {
        let Some(any) = targets.iter().find(|target| target.can_run()) else {
            return Ok(Vec::new());
        };
        let mut all = Vec::from_iter(self.placer.reference(any)?);
        let first = all.first().map(|reference| reference.configuration);
        all.extend(targets.iter().filter(|own| Some(own.configuration) != first).cloned());
        all.retain(|target| target.capabilities.code_picks_device && target.can_run());
        Ok(all)
    }

    /// The case as the first of its functions that runs shows it.
    fn with_buffers(
        &mut self,
        targets: &[Target],
        errors: &mut Vec<(Target, Error)>,
    ) -> Result<Option<Case>> {
        for target in targets.iter().take(MOST_TRIES) {
            match self.ask(target).and_then(|survey| self.case_of(target, &survey)) {
                Ok(case) => return Ok(Some(case)),
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => {
                    // A candidate must never pass for want of a reference.
                    let is_final =
                        error.kind() == ErrorKind::Invalid || !target.case.policy.is_trusted;
                    errors.push((target.clone(), error));
                    if is_final {
                        break;
                    }
                }
            }
        }
        Ok(None)
    }

    fn case_of(&mut self, target: &Target, survey: &Survey) -> Result<Case> {
        let mut case = Case::clone(&target.case);
        case.take_survey(survey, target.configuration);
        case.fit_exports()?;
        case.take_tolerances(&self.options.tolerances)?;
        if target.settings.get("precision").is_some_and(|own| own == "tf32")
            && !tf32::is_turned_off()
        {
            for (id, _) in case.buffers.iter().enumerate().filter(|(_, own)| own.is_output()) {
                case.rules.entry(id).or_default().usual_rtol = Some(TF32_RTOL);
            }
        }
        let device = self.device_of(target, survey)?;
        case.configurations.iter_mut().for_each(|own| own.device.clone_from(&device));
        preflight::check_case(&target.workload, &case, self.options)?;
        Ok(case)
    }

    /// A manifest's Python steps stay on a card only if their file has a way to use it.
    fn with_devices(&mut self, case: &Case, targets: &[Target]) -> Result<Case> {
        let mut completed = case.clone();
        let mut by_files = HashMap::new();
        for target in targets {
            let Ok((device, body)) = &target.placement else { continue };
            let files = target.configuration().bodies[*body].1.files();
            if device.kind == DeviceKind::Gpu && !by_files.contains_key(&files) {
                match self.ask(target) {
                    Ok(survey) => {
                        drop(by_files.insert(files.clone(), self.device_of(target, &survey)?))
                    }
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    // It fails again in its own row.
                    Err(_) => continue,
                }
            }
            completed.configurations[target.configuration].device =
                by_files.get(&files).cloned().flatten();
        }
        Ok(completed)
    }

    /// Its worker is kept, since it has made the first call.
    fn ask(&mut self, target: &Target) -> Result<Survey> {
        if let Some(Some(known)) = &self.known {
            return Ok(known.clone());
        }
        self.host.progress.begin_phase(format!("running {} once", target.name()));
        let (device, program) = target.program().map_err(Error::invalid)?;
        let mut worker = Worker::start(self.host)?;
        worker.prepare(Job::new(&target.backend, device, program))?;
        let survey = worker.survey()?;
        worker.keep(target.key());
        if let Some(known) = self.known.as_mut().filter(|_| !target.case.policy.is_trusted) {
            **known = Some(survey.clone());
        }
        Ok(survey)
    }

    fn device_of(&mut self, target: &Target, survey: &Survey) -> Result<Option<Device>> {
        let found = self.placer.devices(&target.backend)?.devices.get(survey.device).cloned();
        Ok(found.map(|mut device| {
            device.device_clock = survey.has_clock;
            device.memory_bytes = survey.free_card_bytes;
            device
        }))
    }
}

/// Why a target has no time where no survey could be made.
fn blame(target: &Target, errors: &[(Target, Error)]) -> Option<Failure> {
    if let Some((_, own)) =
        errors.iter().find(|(tried, _)| tried.configuration == target.configuration)
    {
        return Some(Failure::from(own.clone()).of(target));
    }
    let (first, error) = errors.first()?;
    let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
    let message =
        format!("it was not run, since `{}` failed: {cause}", first.configuration().variant);
    Some(match target.case.policy.is_trusted {
        true => Error::new(ErrorKind::Unsupported, message).into(),
        false => Failure::Skipped(message),
    })
}
