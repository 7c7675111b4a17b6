//! Finds a Python case's buffers and device, by running its reference once.

use std::sync::Arc;

use kernmark_core::script::PYTHON;
use kernmark_core::scripted::Survey;
use kernmark_core::{Body, Device, DeviceKind, Error, ErrorKind, Result};
use kernmark_workload::Case;

use crate::Options;
use crate::plan::{CasePlan, Planner, Target, is_selected, preflight};
use crate::worker::{Host, Job, Worker};

/// After so many variants have failed, the rest are taken to fail alike.
const MOST_TRIES: usize = 8;

/// Code whose products may be rounded to TF32 is held to f16's tolerance, whose digits it has.
const TF32_RTOL: f64 = 1e-2;

/// A case as it can be run.
pub struct Surveyed {
    pub plan: CasePlan,
    /// The targets that are no longer in the plan, since nothing could tell their buffers.
    pub failed: Vec<(Target, Error)>,
}

pub struct Surveyor<'a, 'p> {
    pub host: &'a Host,
    pub options: &'a Options,
    pub planner: &'a mut Planner<'p>,
}

impl Surveyor<'_, '_> {
    /// It fails only when interrupted.
    pub fn survey(&mut self, plan: &CasePlan) -> Result<Surveyed> {
        let mut surveyed = Surveyed { plan: plan.clone(), failed: Vec::new() };
        for is_old in [false, true] {
            let is_of_side = |target: &Target| target.against.is_some() == is_old;
            let side: Vec<_> = plan.targets.iter().filter(|target| is_of_side(target)).collect();
            let Some(any) = side.iter().find(|target| target.can_run()) else { continue };
            let mut tried = Vec::from_iter(self.planner.reference(any)?);
            let first_configuration = tried.first().map(|reference| reference.configuration);
            tried.extend(
                side.iter()
                    .filter(|own| Some(own.configuration) != first_configuration)
                    .copied()
                    .cloned(),
            );
            tried.retain(|target| target.backend == PYTHON && target.can_run());

            let mut errors = Vec::new();
            let case = match any.case.function() {
                Some(_) => self.functions(&tried, &mut errors)?,
                None => Some(self.steps(&any.case, &tried)?),
            };
            match case {
                Some(case) => surveyed.plan.take_case(&Arc::new(case), is_old, self.options),
                None => {
                    let failed = side.iter().filter_map(|own| Some((*own, blame(own, &errors)?)));
                    surveyed.failed.extend(failed.map(|(own, error)| (own.clone(), error)));
                    surveyed.plan.retain(|target| is_old && !is_of_side(target));
                    break;
                }
            }
        }
        Ok(surveyed)
    }

    /// The case as the first of its functions that runs shows it.
    fn functions(
        &mut self,
        tried: &[Target],
        errors: &mut Vec<(Target, Error)>,
    ) -> Result<Option<Case>> {
        for target in tried.iter().take(MOST_TRIES) {
            match self.ask(target).and_then(|survey| self.case_of(target, &survey)) {
                Ok(case) => return Ok(Some(case)),
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => {
                    // A candidate must never pass for want of a reference.
                    let is_final = error.kind() == ErrorKind::Invalid || target.case.is_problem();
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
        let precision = target.settings.get("precision");
        if precision.is_some_and(|own| own == "tf32") {
            case.tolerance.rtol.get_or_insert(TF32_RTOL);
        }
        case.take_survey(survey);
        let device = self.device_of(survey)?;
        case.configurations
            .iter_mut()
            .for_each(|configuration| configuration.device.clone_from(&device));
        preflight::check_case(&target.workload, &case, self.options)?;
        Ok(case)
    }

    /// A manifest's Python steps stay on a card only if their file has a way to use it.
    fn steps(&mut self, case: &Case, tried: &[Target]) -> Result<Case> {
        let mut case = case.clone();
        let mut devices: Vec<(Vec<_>, Option<Device>)> = Vec::new();
        for target in tried {
            let is_on_a_card = target.device().is_some_and(|own| own.kind == DeviceKind::Gpu);
            let Ok((_, program)) = target.program() else { continue };
            let (Body::Steps(steps), true) = (&program.body, is_on_a_card) else { continue };
            let files: Vec<_> = steps.iter().map(|step| step.source.path.clone()).collect();
            if devices.iter().all(|(known, _)| *known != files) {
                match self.ask(target) {
                    Ok(survey) => devices.push((files.clone(), self.device_of(&survey)?)),
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    // It fails again in its own row.
                    Err(_) => continue,
                }
            }
            let found = devices.iter().find(|(known, _)| *known == files);
            case.configurations[target.configuration].device =
                found.and_then(|(_, device)| device.clone());
        }
        Ok(case)
    }

    /// Its worker is kept, since it has made the first call.
    fn ask(&self, target: &Target) -> Result<Survey> {
        self.host.progress.begin_phase(format!("running {} once", target.name()));
        let (device, program) = target.program().map_err(Error::invalid)?;
        let mut worker = Worker::start(self.host)?;
        worker.prepare(Job::new(&target.backend, device, program))?;
        let survey = worker.survey()?;
        worker.keep(target.key());
        Ok(survey)
    }

    fn device_of(&mut self, survey: &Survey) -> Result<Option<Device>> {
        let found = self.planner.devices(PYTHON)?.devices.get(survey.device).cloned();
        Ok(found.map(|mut device| {
            device.device_clock = survey.has_clock;
            device.memory_bytes = survey.free_card_bytes;
            device
        }))
    }
}

/// Why a target has no time where no survey could be made.
fn blame(target: &Target, errors: &[(Target, Error)]) -> Option<Error> {
    if let Some((_, own)) =
        errors.iter().find(|(tried, _)| tried.configuration == target.configuration)
    {
        return Some(own.clone());
    }
    let (first, error) = errors.first()?;
    let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
    let message =
        format!("it was not run, since `{}` failed: {cause}", first.configuration().variant);
    Some(Error::new(ErrorKind::Unsupported, message))
}

impl CasePlan {
    /// Gives the targets of one version their case as it was surveyed.
    fn take_case(&mut self, case: &Arc<Case>, is_old: bool, options: &Options) {
        for target in self.targets.iter_mut().filter(|own| own.against.is_some() == is_old) {
            target.case = Arc::clone(case);
            let found = case.configurations[target.configuration]
                .device
                .as_ref()
                .filter(|_| target.backend == PYTHON);
            let (Some(device), Ok((_, body))) = (found, &target.placement) else { continue };
            target.placement = match is_selected(options.device.as_deref(), device) {
                true => Ok((device.clone(), *body)),
                false => {
                    Err(format!("its inputs are on {}, which --device leaves out", device.name))
                }
            };
        }
    }

    /// Keeps some targets, which then have no baseline.
    fn retain(&mut self, is_kept: impl Fn(&Target) -> bool) {
        self.targets.retain(is_kept);
        self.pairs.clear();
    }
}
