//! Asks the interpreter what a Python file holds, before the run is planned.

use kernmark_core::script::PYTHON;
use kernmark_core::{Error, ErrorKind, Level, Program, Result, log};
use kernmark_workload::Workload;

use crate::Options;
use crate::worker::{Host, Worker};

pub fn outline_all(
    host: &Host,
    workloads: &[Workload],
    options: &Options,
) -> Result<Vec<Workload>> {
    for notice in workloads.iter().flat_map(|workload| &workload.notices) {
        log!(&*host.logger, Level::Warning, "{notice}");
    }
    workloads.iter().map(|workload| outline(host, workload, options)).collect()
}

/// Any other workload stays as it is.
pub fn outline(host: &Host, workload: &Workload, options: &Options) -> Result<Workload> {
    let Some(case) = workload.unread() else { return Ok(workload.clone()) };
    if host.registry.get(PYTHON).is_none() {
        return Err(Error::invalid("this build cannot run Python; turn on the feature `python`"));
    }
    host.progress.begin_phase(format!("importing {}", workload.name));
    let mut program = Program::new(Vec::new(), case.configurations[0].bodies[0].1.clone());
    program.threads = options.threads;
    program.trees.clone_from(&case.trees);
    let outline = Worker::start(host)?.outline(program).map_err(|error| match error.kind() {
        ErrorKind::Interrupted => error,
        _ => {
            let name = workload.path.as_ref().and_then(|path| path.file_name());
            Error::invalid(error.to_string()).at(name.unwrap_or_default().display())
        }
    })?;
    workload.outlined(&outline, &options.overrides())
}
