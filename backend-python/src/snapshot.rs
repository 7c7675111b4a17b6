//! Where a Python process is, as its `faulthandler` writes it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernmark_core::Snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

/// The longest that one call may spend in a compiler or an autotuner.
const COMPILING_LIMIT: Duration = Duration::from_secs(1800);

/// What importing libraries may take on a busy machine, however short the time-out is.
const IMPORTING_LIMIT: Duration = Duration::from_secs(60);

/// Frames that are there only while something compiles or is autotuned.
const COMPILERS: [&str; 13] = [
    "/torch/utils/cpp_extension.py",
    "/torch/_dynamo/convert_frame.py",
    "/torch/_inductor/compile_fx.py",
    "/torch/_inductor/async_compile.py",
    "/torch/_inductor/runtime/benchmarking.py",
    "/triton/compiler/",
    "/triton/runtime/build.py",
    "/triton/testing.py",
    "/numba/core/compiler",
    "/numba/core/dispatcher.py",
    "/jax/_src/compiler.py",
    "/jax/_src/interpreters/",
    "/cupy/cuda/compiler.py",
];

/// What the path of a file that is not the user's has.
const LIBRARIES: [&str; 5] =
    ["-packages/", "/lib/python3", "/package/kernmark/", "<kernmark", "<frozen"];

/// Whom a worker waits for. It leaves this in the run's folder, where the harness finds it.
#[derive(Serialize, Deserialize)]
pub enum Awaited {
    /// The process that called `kernmark.compare`, whose hangs are its own.
    Caller,
    /// The server in this folder, while it imports.
    Server(PathBuf),
    Session {
        folder: PathBuf,
        pid: i32,
        is_loading: bool,
    },
}

fn note_of(worker: u32, scratch: &Path) -> PathBuf {
    scratch.join(format!("python-for-{worker}"))
}

impl Awaited {
    pub fn note(&self, scratch: &Path) {
        // Without the note, a time-out only names no line.
        let _ = postcard::to_stdvec(self)
            .map(|own| std::fs::write(note_of(std::process::id(), scratch), own));
    }
}

pub fn take(worker: u32, scratch: &Path) -> Option<Snapshot> {
    let mut snapshot = Snapshot::default();
    let (stack, is_loading) =
        match postcard::from_bytes(&std::fs::read(note_of(worker, scratch)).ok()?).ok()? {
            Awaited::Caller => {
                snapshot.may_take = Duration::MAX;
                return Some(snapshot);
            }
            Awaited::Server(folder) => {
                (Stack::of(&folder, server_pid(&folder).unwrap_or_default()), true)
            }
            Awaited::Session { folder, pid, is_loading } => (Stack::of(&folder, pid), is_loading),
        };
    snapshot.place = stack.place();
    if stack.is_compiling() {
        snapshot.may_take = COMPILING_LIMIT;
    } else if is_loading && snapshot.place.is_none() {
        // With no line of the user's on the stack, it is libraries that are slow to import.
        snapshot.may_take = IMPORTING_LIMIT;
    }
    Some(snapshot)
}

pub fn server_pid(folder: &Path) -> Option<i32> {
    std::fs::read_to_string(folder.join("pid")).ok()?.parse().ok()
}

pub struct Stack(String);

fn file(folder: &Path, pid: i32) -> PathBuf {
    folder.join(format!("stack-{pid}"))
}

impl Stack {
    /// Asks a process, if it lives.
    fn of(folder: &Path, pid: i32) -> Self {
        // One that has no file yet has no handler either, and the signal would end it.
        if let Some(process) = Pid::from_raw(pid)
            && rustix::process::test_kill_process(process).is_ok()
            && File::options().write(true).truncate(true).open(file(folder, pid)).is_ok()
            && kill_process(process, Signal::USR1).is_ok()
        {
            std::thread::sleep(Duration::from_millis(200));
        }
        Self::left_by(folder, pid)
    }

    /// What a process wrote last, as when it crashed.
    pub fn left_by(folder: &Path, pid: i32) -> Self {
        Self(String::from_utf8_lossy(&std::fs::read(file(folder, pid)).unwrap_or_default()).into())
    }

    fn is_compiling(&self) -> bool {
        COMPILERS.iter().any(|frame| self.0.contains(frame))
    }

    /// The user's innermost line, such as `mine.py:12`.
    pub fn place(&self) -> Option<String> {
        let place = |line: &str| {
            let (path, rest) = line.trim().strip_prefix("File \"")?.split_once("\", line ")?;
            let is_users = !LIBRARIES.iter().any(|part| path.contains(part)) && path != "<string>";
            let (name, number) = (path.rsplit('/').next()?, rest.split(' ').next()?);
            is_users.then(|| format!("{name}:{number}"))
        };
        self.0.lines().find_map(place)
    }
}
