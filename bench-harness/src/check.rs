//! Compiles workloads without running them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kernmark_core::{Arg, Backend, Body, Compiled, Error, ErrorKind, Program, Result};
use kernmark_results::{Check, Checks, SCHEMA, Status};
use kernmark_workload::{Case, Form, Workload};

use crate::plan::{Planner, is_selected, preflight};
use crate::worker::{Host, Worker};
use crate::{Harness, Options};

impl Harness {
    /// Compiles each variant for the `named` architectures, or else for each backend's usual ones.
    pub fn check(
        &self,
        workloads: &[Workload],
        options: &Options,
        named: &[String],
    ) -> Result<Checks> {
        preflight::check_names(workloads, options, &self.registry)?;
        let host = self.host(options)?;
        let mut planner = Planner::new(&host, options);
        let mut checking = Checking {
            host: &host,
            options,
            named,
            architectures: self.architectures(options, named, &mut planner)?,
            done: HashSet::new(),
            worker: None,
            found: Checks { schema: SCHEMA, checks: Vec::new(), skipped: BTreeSet::new() },
        };
        for workload in workloads {
            for case in &workload.cases {
                for form in &case.forms {
                    if options.variants.is_empty() || options.variants.contains(&form.variant) {
                        checking.compile_form(&workload.name, case, form, &planner)?;
                    }
                }
            }
        }
        Ok(checking.found)
    }

    /// What each selected backend compiles for.
    fn architectures(
        &self,
        options: &Options,
        named: &[String],
        planner: &mut Planner<'_>,
    ) -> Result<BTreeMap<String, BTreeSet<String>>> {
        let is_asked = |name: &str| {
            options.backends.is_empty() || options.backends.iter().any(|asked| asked == name)
        };
        let backends: Vec<_> =
            self.registry.iter().filter(|backend| is_asked(backend.name())).collect();
        let claimed: Vec<_> =
            backends.iter().filter_map(|backend| backend.architectures(named)).flatten().collect();
        if let Some(unknown) = named.iter().find(|name| !claimed.contains(name)) {
            return Err(Error::invalid(format!(
                "no selected backend compiles for `{unknown}`; write an architecture as sm_90 or gfx942"
            )));
        }
        let mut all = BTreeMap::new();
        for backend in backends {
            all.insert(backend.name().into(), architectures(backend, named, options, planner)?);
        }
        Ok(all)
    }
}

struct Checking<'a> {
    host: &'a Host,
    options: &'a Options,
    /// The architectures of `--arch`.
    named: &'a [String],
    /// By backend.
    architectures: BTreeMap<String, BTreeSet<String>>,
    /// What tells each compilation so far from the others.
    done: HashSet<[String; 5]>,
    /// A compiler may crash, so a worker goes on only after a success.
    worker: Option<Worker<'a>>,
    found: Checks,
}

impl Checking<'_> {
    fn compile_form(
        &mut self,
        workload: &str,
        case: &Case,
        form: &Form,
        planner: &Planner<'_>,
    ) -> Result<()> {
        for (backend, body) in planner.backends_of(form) {
            let mut program =
                Program::new(case.buffers_of(form).to_vec(), form.bodies[body].1.clone());
            program.threads = self.options.threads;
            program.settings = self.options.settings.get(backend).cloned().unwrap_or_default();
            for arch in self.architectures.get(backend).cloned().unwrap_or_default() {
                let key = [workload, &form.variant, backend, &arch, &compiled_part(&program)];
                if !self.done.insert(key.map(String::from)) {
                    continue;
                }
                self.host
                    .progress
                    .begin_phase(format!("compiling {} for {backend} {arch}", form.variant));
                let Some((status, compiled)) = self.compile(backend, &arch, &program)? else {
                    continue;
                };
                self.found.checks.push(Check {
                    workload: workload.into(),
                    variant: form.variant.clone(),
                    axes: case.axes.clone().into_iter().chain(form.axes.clone()).collect(),
                    backend: backend.into(),
                    arch,
                    status,
                    compiled,
                });
            }
        }
        Ok(())
    }

    /// `None` for a backend that cannot compile here, and that the user did not ask for.
    fn compile(
        &mut self,
        backend: &str,
        arch: &str,
        program: &Program,
    ) -> Result<Option<(Status, Compiled)>> {
        let mut worker = self.worker.take().map_or_else(|| Worker::start(self.host), Ok)?;
        let error = match worker.compile(backend, arch, program.clone()) {
            Ok(compiled) => {
                self.worker = Some(worker);
                return Ok(Some((Status::Ok, compiled)));
            }
            Err(error) => error,
        };
        let is_asked = self.options.backends.iter().any(|name| name == backend)
            || self.named.iter().any(|name| name == arch);
        match error.kind() {
            ErrorKind::Interrupted => Err(error),
            ErrorKind::Unsupported | ErrorKind::Unavailable if !is_asked => {
                self.found.skipped.insert(format!("{backend}: {error}"));
                Ok(None)
            }
            _ => {
                let mut refusal = Compiled::default();
                refusal.log = error.to_string();
                Ok(Some((Status::Failed, refusal)))
            }
        }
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
    let devices = planner
        .devices(backend.name())?
        .devices
        .iter()
        .filter(|device| is_selected(Some(text), device));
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
