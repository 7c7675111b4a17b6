//! A step's library, loaded and bound to its arguments.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use kernmark_core::{Context, Error, ErrorKind, Level, Result, Step, log};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use rustix::fs::StatVfsMountFlags;
use xxhash_rust::xxh3::xxh3_64;

use crate::cache::no_room;
use crate::conversation::{Conversation, Main};
use crate::library::Built;
use crate::wrapper::{self, Slot};

/// The wrapper's `kernmark_run`.
type Run = unsafe extern "C" fn(*const u64, u64);

/// OpenMP's `omp_set_num_threads`.
type SetThreads = unsafe extern "C" fn(c_int);

enum Way {
    Entry(Run, Vec<u64>),
    Call(Conversation),
}

/// A step that is ready to run.
pub struct Callable {
    way: Way,
    /// The compiler's name and version.
    pub compiler: String,
    /// Whether the host's code was optimised.
    pub is_optimised: bool,
    set_threads: Option<SetThreads>,
}

impl Callable {
    /// Loads a library, and runs the step's setup.
    ///
    /// # Safety
    ///
    /// `addresses` must have one for each buffer of the step's program, valid while this lives, and
    /// the library must have been built from this step.
    pub unsafe fn load(
        step: &Step,
        built: &Built,
        addresses: &[u64],
        stream: u64,
        cx: &Context,
    ) -> Result<Self> {
        let mut slots = Vec::new();
        for slot in wrapper::slots(step) {
            slots.push(match slot {
                Slot::Address(id) => {
                    *addresses.get(id).ok_or_else(|| Error::invalid(format!("no buffer {id}")))?
                }
                Slot::Bits(bits) => bits,
                Slot::Stream => stream,
            });
        }
        let library = if step.call.is_some() {
            open_apart(step, built, cx)?
        } else {
            open(step, &built.library)?
        };
        let refused = |error| refusal(step, &error);
        // SAFETY: the wrapper gives its functions these types, and OpenMP fixes that of its own. The
        // library is never closed, so they stay valid. The caller vouches for the slots.
        unsafe {
            let compiler =
                library.get::<unsafe extern "C" fn() -> *const c_char>("kernmark_compiler");
            let optimised = library.get::<unsafe extern "C" fn() -> c_int>("kernmark_optimised");
            Ok(Self {
                compiler: CStr::from_ptr(compiler.map_err(refused)?()).to_string_lossy().into(),
                is_optimised: optimised.map_err(refused)?() != 0,
                set_threads: library.get::<SetThreads>("omp_set_num_threads").ok().map(|own| *own),
                way: match wrapper::is_c_entry(step) {
                    true => {
                        Way::Entry(*library.get::<Run>("kernmark_run").map_err(refused)?, slots)
                    }
                    false => {
                        let main = *library.get::<Main>("kernmark_main").map_err(refused)?;
                        Way::Call(Conversation::start(main, slots)?)
                    }
                },
            })
        }
    }

    /// Whether it is linked to OpenMP.
    pub fn has_openmp(&self) -> bool {
        self.set_threads.is_some()
    }

    /// Sets OpenMP's threads, which all code in the process shares.
    #[inline]
    pub fn set_threads(&self, threads: usize) {
        if let Some(set_threads) = self.set_threads {
            // SAFETY: OpenMP takes any number.
            unsafe { set_threads(c_int::try_from(threads).unwrap_or(c_int::MAX)) };
        }
    }

    /// Runs the step so many times. An exception, or an error that a launch leaves, fails it.
    #[inline]
    pub fn run(&self, iterations: u64) -> Result<()> {
        match &self.way {
            Way::Call(conversation) => return conversation.run(iterations),
            // SAFETY: the caller of `load` vouched for the slots. What the user's code does with the
            // buffers is on the user, who asked for it to be run.
            Way::Entry(run, slots) => unsafe { run(slots.as_ptr(), iterations) },
        }
        Ok(())
    }
}

impl Built {
    /// Fails for a C function with `args` that calls what nothing defines. For other steps the linker
    /// has said so.
    pub fn check_loading(&self, step: &Step) -> Result<()> {
        if wrapper::is_c_entry(step) { open(step, &self.library).map(drop) } else { Ok(()) }
    }
}

/// Logs a compiler's warnings. Workers, and variants that share a source, would each repeat them.
pub fn log_warnings_once(warnings: &str, cx: &Context) {
    let mark = cx.scratch().join(format!("warned-{:016x}", xxh3_64(warnings.as_bytes())));
    if !warnings.is_empty() && File::create_new(mark).is_ok() {
        log!(cx.logger(), Level::Warning, "the compiler says:\n{warnings}");
    }
}

/// Targets may share a process and a library, and one's `setup` must not set another's globals. So
/// each but the first gets a copy.
fn open_apart(step: &Step, built: &Built, cx: &Context) -> Result<ManuallyDrop<Library>> {
    static OPENED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if OPENED.lock().unwrap_or_else(PoisonError::into_inner).insert(built.library.clone()) {
        return open(step, &built.library);
    }
    let copy = tempfile::NamedTempFile::new_in(cx.scratch())
        .and_then(|copy| std::fs::copy(&built.library, &copy).map(|_| copy))
        .map_err(|error| no_room(cx, &error))?;
    open(step, copy.path())
}

/// Loads a library for good, since the user's code may leave threads running in it.
fn open(step: &Step, library: &Path) -> Result<ManuallyDrop<Library>> {
    // SAFETY: this runs the library's constructors, which are the code that the user asked for.
    let opened = unsafe { Library::open(Some(library), RTLD_NOW | RTLD_LOCAL) };
    opened
        .map(ManuallyDrop::new)
        .map_err(|error| on_noexec_mount(library).unwrap_or_else(|| refusal(step, &error)))
}

/// The error for a library in a place where the system runs no code.
fn on_noexec_mount(library: &Path) -> Option<Error> {
    let mount = rustix::fs::statvfs(library).ok()?;
    mount.f_flag.contains(StatVfsMountFlags::NOEXEC).then(|| {
        let message = format!(
            "compiled code cannot be loaded from {}, which is mounted noexec; set TMPDIR to a \
             folder that allows running code",
            library.parent().unwrap_or(library).display()
        );
        Error::new(ErrorKind::Compile, message)
    })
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
