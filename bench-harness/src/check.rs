//! Compiles workloads without running them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kernmark_core::{Backend, Compiled, Error, ErrorKind, Launch, Program, Result, axis};
use kernmark_results::{Check, Checks, SCHEMA, Status};
use kernmark_workload::{Case, Configuration, Workload};

use crate::compile::{Compilation, compile_all};
use crate::resolve::{outline_all, preflight};
use crate::targets::{Placer, is_selected};
use crate::{Harness, Options};

impl Harness {
    /// Compiles each variant for the `named` architectures, or else for each backend's usual ones.
    pub fn check(
        &self,
        workloads: &[Workload],
        options: &Options,
        named: &[String],
    ) -> Result<Checks> {
        let host = self.host(options)?;
        let workloads = &outline_all(&host, workloads, options)?;
        preflight::check_names(workloads, options, &self.registry)?;
        let mut placer = Placer::new(&host, options);
        let mut listing = Listing {
            options,
            architectures: self.architectures(options, named, &mut placer)?,
            keys: HashSet::new(),
            rows: Vec::new(),
            compilations: Vec::new(),
        };
        for workload in workloads {
            for case in &workload.cases {
                let is_selected = |own: &&Configuration| {
                    options.variants.is_empty() || options.variants.contains(&own.variant)
                };
                for configuration in case.all_code().filter(is_selected) {
                    listing.add_configuration(&workload.name, case, configuration, &placer);
                }
            }
        }

        let mut found = Checks { schema: SCHEMA, checks: Vec::new(), skipped: BTreeSet::new() };
        for (row, outcome) in
            listing.rows.into_iter().zip(compile_all(&host, &listing.compilations)?)
        {
            let is_asked = options.backends.contains(&row.backend) || named.contains(&row.arch);
            add_outcome(&mut found, row, outcome, is_asked);
        }
        Ok(found)
    }

    /// What each selected backend compiles for.
    fn architectures(
        &self,
        options: &Options,
        named: &[String],
        placer: &mut Placer<'_>,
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
            all.insert(backend.name().into(), architectures(backend, named, options, placer)?);
        }
        Ok(all)
    }
}

/// The distinct compilations of some workloads.
struct Listing<'a> {
    options: &'a Options,
    /// By backend.
    architectures: BTreeMap<String, BTreeSet<String>>,
    /// What tells each compilation so far from the others.
    keys: HashSet<[String; 4]>,
    /// One for each compilation.
    rows: Vec<Check>,
    compilations: Vec<Compilation>,
}

impl Listing<'_> {
    fn add_configuration(
        &mut self,
        workload: &str,
        case: &Case,
        configuration: &Configuration,
        placer: &Placer<'_>,
    ) {
        for (backend, body) in placer.backends_of(configuration) {
            let mut program = Program::new(
                case.buffers_of(configuration).to_vec(),
                configuration.bodies[body].1.clone(),
            );
            program.threads = self.options.threads;
            program.settings = self.options.settings.get(backend).cloned().unwrap_or_default();
            program.is_strict = true;
            for arch in self.architectures.get(backend).into_iter().flatten() {
                let compilation = Compilation {
                    backend: backend.into(),
                    architecture: arch.clone(),
                    program: program.clone(),
                };
                let launches =
                    if arch.is_empty() { String::new() } else { checked_launches(&program) };
                if !self.keys.insert([
                    workload.into(),
                    configuration.variant.clone(),
                    compilation.key(),
                    launches,
                ]) {
                    continue;
                }
                let point =
                    case.axes.clone().into_iter().chain(configuration.axes.clone()).collect();
                let (axes, text_axes) = axis::split(point);
                self.compilations.push(compilation);
                self.rows.push(Check {
                    workload: workload.into(),
                    variant: configuration.variant.clone(),
                    axes,
                    text_axes,
                    backend: backend.into(),
                    arch: arch.clone(),
                    status: Status::Skipped,
                    compiled: Compiled::default(),
                });
            }
        }
    }
}

/// What a program's launches are checked for. Grids count as one until they near a card's limits.
fn checked_launches(program: &Program) -> String {
    let steps = program.body.steps().unwrap_or_default();
    let checked = |launch: Launch| {
        let [x, y, z] = launch.groups;
        let is_large = x >= 1 << 22 || y.max(z) >= 1 << 16;
        format!("{:?}", (launch.size, launch.shared_bytes, is_large.then_some(launch.groups)))
    };
    steps.iter().filter_map(|step| step.launch).map(checked).collect()
}

/// A backend that cannot compile here gets no row, unless the user asked for it.
fn add_outcome(found: &mut Checks, mut row: Check, outcome: Result<Compiled>, is_asked: bool) {
    match outcome {
        Ok(compiled) => {
            row.status = if compiled.unchecked { Status::Skipped } else { Status::Ok };
            row.compiled = compiled;
        }
        Err(error) => {
            if !is_asked && matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Unavailable)
            {
                found.skipped.insert(format!("{}: {error}", row.backend));
                return;
            }
            row.status = Status::Failed;
            row.compiled.log = error.to_string();
        }
    }
    found.checks.push(row);
}

/// What a backend compiles for. `--device` stands for the architectures of the devices that it selects.
fn architectures(
    backend: &dyn Backend,
    named: &[String],
    options: &Options,
    placer: &mut Placer<'_>,
) -> Result<BTreeSet<String>> {
    let choice = backend.architectures(named);
    let Some(text) = &options.device else {
        return Ok(choice.unwrap_or_else(|| vec![String::new()]).into_iter().collect());
    };
    let devices = placer
        .devices(backend.name())?
        .devices
        .iter()
        .filter(|device| is_selected(Some(text), device));
    let own = devices.map(|device| device.facts.get("architecture").filter(|_| choice.is_some()));
    let also = choice.iter().flatten().filter(|arch| named.contains(arch)).cloned();
    Ok(own.map(|arch| arch.cloned().unwrap_or_default()).chain(also).collect())
}
