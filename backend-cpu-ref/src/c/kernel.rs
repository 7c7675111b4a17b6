//! One compiled C kernel, bound to its arguments.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;

use kernmark_core::codes::Code;
use kernmark_core::{Arg, Context, Error, ErrorKind, Result, Step, Warning};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::compile;
use crate::memory::{Guarded, no_buffer};

/// One argument as the wrapper in `compile` reads it.
#[repr(C)]
union Slot {
    address: *mut c_void,
    bits: u64,
}

type Wrapper = unsafe extern "C" fn(*const Slot, u64);

pub struct Kernel {
    pub entry: String,
    pub compiler: String,
    pub warnings: Vec<Warning>,
    /// `None` where the kernel starts threads of its own and the step does not say how many.
    pub threads: Option<usize>,
    wrapper: Wrapper,
    args: Vec<Slot>,
    /// OpenMP's `omp_set_num_threads` and its argument, where the kernel is linked to it.
    openmp: Option<(unsafe extern "C" fn(c_int), c_int)>,
}

impl Kernel {
    /// The buffers in `memory` must outlive the kernel's calls.
    pub fn load(
        step: &Step,
        asked_threads: Option<usize>,
        memory: &mut [Guarded],
        cx: &Context,
    ) -> Result<Self> {
        let slot = |arg: &Arg| match *arg {
            Arg::Scalar(scalar) => Ok(Slot { bits: scalar.bits }),
            Arg::Buffer(id) => {
                Ok(Slot { address: memory.get_mut(id).ok_or_else(|| no_buffer(id))?.address() })
            }
        };
        let args = step.args.iter().map(slot).collect::<Result<_>>()?;
        let path = compile::library(step, cx)?;
        let (library, refused) = (open(step, &path)?, |error| refusal(step, &error));
        // SAFETY: the wrapper's symbols have these types because `compile` wrote them so, and OpenMP
        // fixes the type of its function. The library is never closed, so they stay valid.
        let (wrapper, compiler, optimised, set_threads) = unsafe {
            let compiler = library.get::<*const c_char>("kernmark_compiler").map_err(refused)?;
            (
                *library.get::<Wrapper>("kernmark_run").map_err(refused)?,
                CStr::from_ptr(*compiler).to_string_lossy().into_owned(),
                **library.get::<*const c_int>("kernmark_optimised").map_err(refused)? != 0,
                library.get::<unsafe extern "C" fn(c_int)>("omp_set_num_threads").ok().map(|f| *f),
            )
        };
        let starts_threads = starts_threads(step, &path);
        let threads = match step.threads {
            Some(threads) => Some(threads),
            None if set_threads.is_some() => {
                Some(asked_threads.unwrap_or_else(kernmark_core::host::cores))
            }
            None if starts_threads => None,
            None => Some(1),
        };
        let (entry, mut warnings) = (step.entry.clone(), Vec::new());
        if !optimised {
            let message =
                format!("`{entry}` was compiled without optimisation; take -O0 out of its `flags`");
            warnings.push(Warning::new(Code::Unoptimised, message));
        }
        // A library that it is linked to may have threads of its own.
        let has_library = step.flags.iter().any(|flag| flag.starts_with("-l"));
        if threads > Some(1) && set_threads.is_none() && !starts_threads && !has_library {
            let message = format!(
                "`{entry}` sets `threads` but starts none; add \"-fopenmp\" to its `flags`"
            );
            warnings.push(Warning::new(Code::NoThreads, message));
        }
        let openmp = set_threads.zip(threads.map(|n| c_int::try_from(n).unwrap_or(c_int::MAX)));
        Ok(Self { entry, compiler, warnings, threads, wrapper, args, openmp })
    }

    #[inline]
    pub fn call(&self, iterations: u64) {
        // SAFETY: `args` has a slot for each argument that the wrapper reads, and the pipeline that
        // owns this kernel owns the buffers. What the user's code does with them is on the user,
        // who asked for it to be run.
        unsafe {
            // Each time, since the steps of one pipeline share the setting and may differ.
            if let Some((set_threads, threads)) = self.openmp {
                set_threads(threads);
            }
            (self.wrapper)(self.args.as_ptr(), iterations);
        }
    }
}

/// Loads a step's library for good, since the kernel may leave threads running in it.
pub fn open(step: &Step, library: &Path) -> Result<ManuallyDrop<Library>> {
    // SAFETY: this runs the library's constructors, which are the code that the user asked for.
    let opened = unsafe { Library::open(Some(library), RTLD_NOW | RTLD_LOCAL) };
    opened.map(ManuallyDrop::new).map_err(|error| refusal(step, &error))
}

fn refusal(step: &Step, error: &libloading::Error) -> Error {
    let cause = std::error::Error::source(error).map_or(error.to_string(), |e| e.to_string());
    let message = format!(
        "{} compiled but does not load ({cause}); define what it calls, or add the library to the \
         step's `flags`",
        step.source.path.display()
    );
    Error::new(ErrorKind::Compile, message)
}

/// Whether the kernel may start threads. New C libraries need no flag for that, and a kernel that
/// was taken for single-threaded would have all its threads pinned to one core.
fn starts_threads(step: &Step, library: &Path) -> bool {
    let code = std::fs::read(library).unwrap_or_default();
    let imports = |name: &str| code.windows(name.len()).any(|bytes| bytes == name.as_bytes());
    step.flags.iter().any(|flag| flag == "-pthread" || flag == "-lpthread")
        || imports("pthread_create")
        || imports("thrd_create")
}
