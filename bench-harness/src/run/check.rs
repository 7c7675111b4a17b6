//! Compiles workloads without running them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kernmark_core::{Arg, Backend, Body, Compiled, Error, ErrorKind, Program, Result};
use serde::Serialize;

use super::{Harness, preflight};
use crate::plan::{Planner, is_meant};
use crate::worker::Worker;
use crate::{Options, SCHEMA, Status, Workload};

/// What the compilers said.
#[derive(Clone, Debug, Serialize)]
pub struct Checks {
    /// The version of the format.
    pub schema: u32,
    /// A row for each distinct compilation.
    pub checks: Vec<Check>,
    /// Why a backend compiled nothing.
    pub skipped: BTreeSet<String>,
}

/// One compilation of a variant.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Check {
    pub workload: String,
    pub variant: String,
    /// The first point of the axes that is compiled so.
    pub axes: BTreeMap<String, i64>,
    pub backend: String,
    /// Empty where the backend has no such choice.
    pub arch: String,
    pub status: Status,
    #[serde(flatten)]
    pub compiled: Compiled,
}

impl Harness {
    /// Compiles each variant for the `named` architectures, or else for each backend's usual ones.
    pub fn check(
        &self,
        workloads: &[Workload],
        options: &Options,
        named: &[String],
    ) -> Result<Checks> {
        preflight::check_names(workloads, options, &self.registry)?;
        let (host, _scratch) = self.host(options)?;
        let mut planner = Planner::new(&host, options);
        let is_asked = |name: &str| options.backends.iter().any(|asked| asked == name);
        let backends: Vec<_> = self
            .registry
            .iter()
            .filter(|b| options.backends.is_empty() || is_asked(b.name()))
            .collect();
        let claimed: Vec<_> =
            backends.iter().filter_map(|b| b.architectures(named)).flatten().collect();
        if let Some(unknown) = named.iter().find(|name| !claimed.contains(name)) {
            return Err(Error::invalid(format!(
                "no selected backend compiles for `{unknown}`; write an architecture as sm_90 or gfx942"
            )));
        }
        let mut all = BTreeMap::new();
        for backend in backends {
            all.insert(backend.name(), architectures(backend, named, options, &mut planner)?);
        }

        let mut found = Checks { schema: SCHEMA, checks: Vec::new(), skipped: BTreeSet::new() };
        let (mut seen, mut worker) = (HashSet::new(), None);
        let cases = workloads.iter().flat_map(|w| w.cases.iter().map(move |case| (&w.name, case)));
        for (workload, case, form) in
            cases.flat_map(|(w, case)| case.forms.iter().map(move |form| (w, case, form)))
        {
            if !options.variants.is_empty() && !options.variants.contains(&form.variant) {
                continue;
            }
            for (backend, body) in planner.backends_of(form) {
                let mut program =
                    Program::new(case.buffers_of(form).to_vec(), form.bodies[body].1.clone());
                program.threads = options.threads;
                program.settings = options.settings.get(backend).cloned().unwrap_or_default();
                for arch in all.get(backend).into_iter().flatten() {
                    if !seen.insert((
                        workload,
                        &form.variant,
                        backend,
                        arch,
                        compiled_part(&program),
                    )) {
                        continue;
                    }
                    // A compiler may crash, so a worker goes on only after a success.
                    let mut own = worker.take().map_or_else(|| Worker::start(&host), Ok)?;
                    let outcome = own.compile(backend, arch, program.clone());
                    worker = outcome.is_ok().then_some(own);
                    let is_wanted = is_asked(backend) || named.contains(arch);
                    let (status, compiled) = match outcome.map_err(|error| (error.kind(), error)) {
                        Ok(compiled) => (Status::Ok, compiled),
                        Err((ErrorKind::Interrupted, error)) => return Err(error),
                        Err((ErrorKind::Unsupported | ErrorKind::Unavailable, error))
                            if !is_wanted =>
                        {
                            found.skipped.insert(format!("{backend}: {error}"));
                            continue;
                        }
                        Err((_, error)) => {
                            let mut refusal = Compiled::default();
                            refusal.log = error.to_string();
                            (Status::Failed, refusal)
                        }
                    };
                    found.checks.push(Check {
                        workload: workload.clone(),
                        variant: form.variant.clone(),
                        axes: case.axes.clone().into_iter().chain(form.axes.clone()).collect(),
                        backend: backend.into(),
                        arch: arch.clone(),
                        status,
                        compiled,
                    });
                }
            }
        }
        Ok(found)
    }
}

/// What a backend compiles for. `--device` stands for the architectures of the devices that it selects.
fn architectures(
    backend: &dyn Backend,
    named: &[String],
    options: &Options,
    planner: &mut Planner<'_>,
) -> Result<BTreeSet<String>> {
    let choice = backend.architectures(named);
    let Some(text) = &options.device else {
        return Ok(choice.unwrap_or_else(|| vec![String::new()]).into_iter().collect());
    };
    let devices =
        planner.devices(backend.name())?.devices.iter().filter(|device| is_meant(text, device));
    let own = devices.map(|device| device.facts.get("architecture").filter(|_| choice.is_some()));
    let also = choice.iter().flatten().filter(|arch| named.contains(arch)).cloned();
    Ok(own.map(|arch| arch.cloned().unwrap_or_default()).chain(also).collect())
}

/// All that a compiler sees of a program. Sizes and the values of arguments are not part of it.
fn compiled_part(program: &Program) -> String {
    let Body::Steps(steps) = &program.body else { return format!("{:?}", program.buffers) };
    let kind = |arg: &Arg| if let Arg::Scalar(scalar) = arg { Some(scalar.element) } else { None };
    let parts = steps.iter().map(|step| {
        let kinds: Vec<_> = step.args.iter().map(kind).collect();
        format!("{:?}", (&step.entry, &step.source.path, &step.defines, &step.flags, kinds))
    });
    parts.collect()
}
