//! Compiles a whole program with no device, and for `check` holds it to its architecture.

use kernmark_core::{Compiled, Context, Program, Result, Step};
use kernmark_toolchain::architecture;

use crate::compile::{self, Compiler};
use crate::{limits, occupancy, ready, tracer};

/// Compiles each step of a program.
pub fn compile(
    compiler: &dyn Compiler,
    program: &Program,
    architecture: &str,
    cx: &Context,
) -> Result<Compiled> {
    let compiling = Compiling { compiler, program, architecture, cx };
    let (mut whole, mut logs) = (Compiled::default(), Vec::new());
    let mut digests = Vec::new();
    for step in program.body.steps()? {
        if program.is_strict {
            architecture::check(&step.flags, architecture)?;
        }
        let own =
            if step.call.is_some() { compiling.launcher(step)? } else { compiling.kernel(step)? };
        if !own.log.is_empty() && !logs.contains(&own.log) {
            logs.push(own.log);
        }
        digests.push(own.code_digest);
        whole.kernels.extend(own.kernels);
        whole.unchecked |= own.unchecked;
    }
    whole.code_digest = digests.into_iter().collect();
    whole.log = logs.join("\n");
    Ok(whole)
}

struct Compiling<'a> {
    compiler: &'a dyn Compiler,
    program: &'a Program,
    architecture: &'a str,
    cx: &'a Context,
}

impl Compiling<'_> {
    /// It lists every kernel of its files.
    fn launcher(&self, step: &Step) -> Result<Compiled> {
        let platform = self.compiler.platform(self.architecture);
        let built = kernmark_toolchain::build(step, &self.program.buffers, platform, self.cx)?;
        let mut compiled = Compiled::default();
        compiled.code_digest = built.code_digest(self.program);
        (compiled.kernels, compiled.log) = self.compiler.read_log(&built.log);
        for kernel in &mut compiled.kernels {
            kernel.name = tracer::demangled(&kernel.name);
            kernel.occupancy = occupancy::of(kernel, None, self.architecture);
        }
        Ok(compiled)
    }

    fn kernel(&self, step: &Step) -> Result<Compiled> {
        let Self { compiler, program, architecture, cx } = *self;
        let pointees = if program.is_strict { &program.buffers[..] } else { &[] };
        let mut build = compile::build(compiler, step, pointees, architecture, cx)?;
        let mut compiled = Compiled::default();
        if program.is_strict {
            if compile::is_ready(step)
                && let Some(why) = ready::check(compiler, step, &mut build, architecture, cx)?
            {
                build.log = why;
                compiled.unchecked = true;
            }
            let launch = compile::launch_of(step)?;
            limits::check(&launch, &build, architecture)
                .map_err(|error| error.at(format!("`{}`", step.entry)))?;
        }
        compiled.code_digest = program
            .trees
            .as_ref()
            .map(|[_, tree]| kernmark_host::code::digest(&build.image, Some(tree)));
        build.needs.name.clone_from(&step.entry);
        build.needs.occupancy = occupancy::of(&build.needs, step.launch.as_ref(), architecture);
        compiled.kernels.push(build.needs);
        compiled.log = build.log;
        Ok(compiled)
    }
}
