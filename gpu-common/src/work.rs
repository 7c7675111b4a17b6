//! One step on a device: a kernel that kernmark launches, or a launcher of the user's.

use kernmark_core::codes::Code;
use kernmark_core::{Context, Program, Result, Step, Warning};
use kernmark_toolchain::{Callable, Packer, build, log_warnings_once, setup};

use crate::kernel::Kernel;
use crate::{Compiler, Session};

pub enum Work {
    Kernel(Kernel),
    Launcher(Launcher),
}

pub struct Launcher {
    statement: String,
    pub code: Callable,
    pub packer: Packer,
    pub flags: String,
    pub warnings: Vec<Warning>,
}

impl Work {
    /// `addresses` has one for each buffer. They must outlive it.
    pub fn load(
        session: &mut Session,
        compiler: &dyn Compiler,
        (program, step): (&Program, &Step),
        addresses: &[u64],
        cx: &Context,
    ) -> Result<Self> {
        if step.call.is_none() {
            return Kernel::load(session, compiler, step, addresses, cx).map(Self::Kernel);
        }
        let platform = compiler.platform(&session.driver.card().architecture);
        let built = build(step, &program.buffers, platform, cx)?;
        log_warnings_once(&compiler.read_log(&built.log).1, cx);
        let watched = setup::watched_inputs(step, &program.buffers);
        for id in &watched {
            session.upload(addresses[*id], &vec![setup::MARK; program.buffers[*id].byte_len()])?;
        }
        // SAFETY: the library is this step's, and the pipeline frees the buffers after its steps.
        let code = unsafe { Callable::load(step, &built, addresses, session.stream as u64, cx)? };
        session.driver.wait_for_device().map_err(|error| error.at("after its `setup`"))?;
        let mut warnings = Vec::new();
        for id in watched {
            let buffer = &program.buffers[id];
            let bytes = session.download(addresses[id], buffer.byte_len())?;
            warnings.extend(setup::warning(buffer, &bytes));
        }
        let (statement, packer) = (step.entry.clone(), Packer::of(step));
        Ok(Self::Launcher(Launcher { statement, code, packer, flags: built.flags, warnings }))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Kernel(kernel) => &kernel.entry,
            Self::Launcher(launcher) => &launcher.statement,
        }
    }

    fn queue(&self, session: &Session) -> Result<()> {
        match self {
            Self::Kernel(kernel) => kernel.queue(session),
            Self::Launcher(launcher) => launcher.code.run(1),
        }
    }
}

/// Gives the stream so many iterations of a pipeline.
pub fn queue(session: &Session, steps: &[Work], iterations: u64) -> Result<()> {
    match steps {
        [Work::Launcher(only)] => only.code.run(iterations),
        _ => (0..iterations).flat_map(|_| steps).try_for_each(|step| step.queue(session)),
    }
}

pub fn debug_build_warning(step: &Step) -> Option<Warning> {
    let is_for_debugging = |flag: &String| ["-G", "--device-debug", "-O0"].contains(&&**flag);
    let message = "it is built for debugging, many times slower; take out that flag";
    step.flags.iter().any(is_for_debugging).then(|| Warning::new(Code::Unoptimised, message))
}
