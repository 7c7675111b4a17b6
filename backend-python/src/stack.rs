//! Where a Python process is, as its `faulthandler` writes it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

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

pub struct Stack(String);

fn file(folder: &Path, pid: i32) -> PathBuf {
    folder.join(format!("stack-{pid}"))
}

impl Stack {
    /// Asks a living process.
    pub fn of(folder: &Path, pid: i32) -> Self {
        // One that has no file yet has no handler either, and the signal would end it.
        let emptied = File::options().write(true).truncate(true).open(file(folder, pid));
        if let (Ok(_), Some(process)) = (emptied, Pid::from_raw(pid))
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

    pub fn is_compiling(&self) -> bool {
        COMPILERS.iter().any(|frame| self.0.contains(frame))
    }

    /// The user's innermost line, such as `, at mine.py:12`, or nothing.
    pub fn place(&self) -> String {
        let place = |line: &str| {
            let (path, rest) = line.trim().strip_prefix("File \"")?.split_once("\", line ")?;
            let is_users = !LIBRARIES.iter().any(|part| path.contains(part)) && path != "<string>";
            let (name, number) = (path.rsplit('/').next()?, rest.split(' ').next()?);
            is_users.then(|| format!(", at {name}:{number}"))
        };
        self.0.lines().find_map(place).unwrap_or_default()
    }
}
