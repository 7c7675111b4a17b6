//! One step in C or C++, and the threads that it uses.

use kernmark_core::codes::Code;
use kernmark_core::{BufferId, Context, Program, Result, Step, Warning};
use kernmark_toolchain::{Callable, Packer, Platform, build, log_warnings_once, setup};

use crate::memory::Guarded;

pub struct Kernel {
    pub entry: String,
    pub code: Callable,
    pub packer: Packer,
    pub flags: String,
    pub warnings: Vec<Warning>,
    /// `None` where the kernel starts threads of its own and the step does not say how many.
    pub threads: Option<usize>,
}

impl Kernel {
    /// The buffers in `memory` must outlive the kernel.
    pub fn load(
        step: &Step,
        program: &Program,
        memory: &mut [Guarded],
        cx: &Context,
    ) -> Result<Self> {
        let built = build(step, &program.buffers, Platform::Host, cx)?;
        log_warnings_once(&built.log, cx);
        let addresses: Vec<_> = memory.iter_mut().map(|buffer| buffer.address() as u64).collect();
        let watched = setup::watched_inputs(step, &program.buffers);
        watched.iter().for_each(|id| memory[*id].contents().fill(setup::MARK));
        // SAFETY: the pipeline that owns this kernel owns the buffers, and drops them after it.
        let code = unsafe { Callable::load(step, &built, &addresses, 0, cx)? };

        let has_flag = |flags: &[&str]| step.flags.iter().any(|flag| flags.contains(&&**flag));
        let starts_threads = has_flag(&["-pthread", "-lpthread"]) || built.may_start_threads();
        let threads = match step.threads {
            Some(threads) => Some(threads),
            None if code.has_openmp() => Some(program.threads.unwrap_or_else(kernmark_host::cores)),
            None if starts_threads => None,
            None => Some(1),
        };
        let (entry, mut warnings) = (step.entry.clone(), Vec::new());
        for id in watched {
            warnings.extend(setup::warning(&program.buffers[id], memory[id].contents()));
        }
        if !code.is_optimised {
            let message =
                format!("`{entry}` was compiled without optimisation; take -O0 out of its `flags`");
            warnings.push(Warning::new(Code::Unoptimised, message));
        }
        // A library that it is linked to may have threads of its own.
        let has_library = step.flags.iter().any(|flag| flag.starts_with("-l"));
        if threads > Some(1) && !code.has_openmp() && !starts_threads && !has_library {
            let message = format!(
                "`{entry}` sets `threads` but starts none; add \"-fopenmp\" to its `flags`"
            );
            warnings.push(Warning::new(Code::NoThreads, message));
        }
        Ok(Self { entry, code, packer: Packer::of(step), flags: built.flags, warnings, threads })
    }

    pub fn pack(&mut self, written: &[BufferId]) -> Result<()> {
        self.set_threads();
        self.packer.run(&self.code, written, || Ok(()))
    }

    #[inline]
    pub fn call(&self, iterations: u64) -> Result<()> {
        self.set_threads();
        self.code.run(iterations)
    }

    /// It is done each time, since the steps of one pipeline share the setting and may differ.
    #[inline]
    fn set_threads(&self) {
        if let Some(threads) = self.threads {
            self.code.set_threads(threads);
        }
    }
}
