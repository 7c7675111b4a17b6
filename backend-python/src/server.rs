//! Starts the interpreter that imports a program's files, once for all workers of a run.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use kernmark_core::script::Origin;
use kernmark_core::{Body, Context, Error, ErrorKind, Program, Result};
use kernmark_host::{cache_folder, folder_in};
use serde_json::json;

use crate::description::{self, digest};
use crate::interpreter::{self, VERSION_CHECK};
use crate::snapshot::{Stack, server_pid};

macro_rules! package {
    ($($name:literal),+ $(,)?) => { [$(($name, include_str!(concat!("../python/kernmark/", $name, ".py")))),+] };
}

/// The binary carries the package, so that `import kernmark` needs no `pip install`.
const PACKAGE: &[(&str, &str)] = &package![
    "__init__",
    "_arrays",
    "_asserts",
    "_axes",
    "_building",
    "_card",
    "_command",
    "_compare",
    "_decorators",
    "_definitions",
    "_do_bench",
    "_drawn",
    "_draws",
    "_errors",
    "_functions",
    "_guards",
    "_heap",
    "_held",
    "_judge",
    "_judged",
    "_libraries",
    "_loading",
    "_loop",
    "_memory",
    "_operators",
    "_options",
    "_other_weights",
    "_outputs",
    "_own_kernels",
    "_passes",
    "_places",
    "_problems",
    "_processes",
    "_profile",
    "_pytest",
    "_reports",
    "_results",
    "_seeds",
    "_server",
    "_session",
    "_sizes",
    "_solutions",
    "_steps",
    "_subject",
    "_suites",
    "_tasks",
    "_threads",
    "_values",
    "_weights",
    "_widened",
];

const START: &str = r#"sys.path[:] = [entry for entry in sys.path if entry]
import json
sys.path.insert(0, json.loads(sys.argv[1])["package"])
from kernmark._server import main
main()
"#;

/// The variables by which libraries size their pools of threads.
const THREADS: [&str; 4] =
    ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"];

/// How the names begin of what a run's folder holds for a process that serves the whole run.
const HELPER: &str = "helper-";

const TAIL_BYTES: usize = 600;

/// Where a server listens. For `kernmark.compare`, that is the caller's own process.
pub struct Server {
    pub folder: PathBuf,
    pub is_caller: bool,
    python: PathBuf,
}

impl Server {
    /// The one for a program, which is started unless it has been.
    pub fn of(program: &Program, cx: &Context) -> Result<Self> {
        let python = interpreter::find(cx);
        let (libraries, files) = match &program.body {
            Body::Function(function) => match function.origin {
                Origin::Caller => {
                    return Ok(Self {
                        folder: function.path.with_file_name(""),
                        is_caller: true,
                        python,
                    });
                }
                // All problems share one, and each session imports its own files.
                Origin::Problem => (vec!["torch"], Vec::new()),
                Origin::File => (Vec::new(), vec![function.path.clone()]),
            },
            body => {
                (Vec::new(), body.steps()?.iter().map(|step| step.source.path.clone()).collect())
            }
        };
        // Libraries size their pools as they are imported, so each count has a server of its own.
        let threads = description::threads(program);
        let name = digest((&libraries, &files, threads));
        let server = Self {
            folder: cx.scratch().join(format!("{HELPER}{name}-files")),
            is_caller: false,
            python,
        };
        let unwritable = |error| {
            Error::unavailable(format!("cannot write in {}: {error}", cx.scratch().display()))
        };
        fs::create_dir_all(&server.folder).map_err(unwritable)?;
        // Workers that compile at once may both be the first.
        let lock = File::open(&server.folder).map_err(unwritable)?;
        let _ = lock.lock();
        if !server.file("log").exists() {
            let bootstrap = format!("{VERSION_CHECK}{START}");
            let config = json!({
                "bootstrap": bootstrap,
                "package": server.write_package().map_err(unwritable)?.to_string_lossy(),
                "scratch": cx.scratch().to_string_lossy(),
                "folder": server.folder.to_string_lossy(),
                "libraries": libraries,
                "files": files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
                "loads": true,
                "trees": program.trees.as_ref().map(|trees| trees.each_ref().map(|own| own.to_string_lossy())),
                "seed": cx.scripting().seed,
            });
            let mut command = Command::new(&server.python);
            command.args(["-c", &bootstrap, &config.to_string()]);
            command.envs(
                threads.iter().flat_map(|count| THREADS.map(|name| (name, count.to_string()))),
            );
            command.env("TORCH_EXTENSIONS_DIR", server.extensions(&files, cx));
            if let Err(error) = server.start(command, &cx.scratch().join(format!("{HELPER}{name}")))
            {
                server.give_up(&error);
            }
        }
        server.failure().map_or(Ok(server), Err)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn write_package(&self) -> io::Result<PathBuf> {
        let folder = self.file("package/kernmark");
        fs::create_dir_all(&folder)?;
        PACKAGE
            .iter()
            .try_for_each(|(name, text)| fs::write(folder.join(format!("{name}.py")), text))?;
        Ok(self.file("package"))
    }

    /// Where torch builds a file's extensions. It goes by their names alone, which two versions share.
    fn extensions(&self, files: &[PathBuf], cx: &Context) -> PathBuf {
        let root =
            folder_in("TORCH_EXTENSIONS_DIR").or_else(|| cache_folder("torch-extensions").ok());
        match root.filter(|_| files.iter().any(|file| !file.starts_with(cx.scratch()))) {
            Some(root) => root.join(digest((&self.python, files))),
            None => self.file("extensions"),
        }
    }

    /// It returns once the server has left for the background. The interpreter holds the lock from
    /// its start, so a run that is stopped meanwhile waits for it before removing its folder.
    fn start(&self, mut command: Command, lock: &Path) -> Result<()> {
        let mut run = || {
            let log = File::create(self.file("log"))?;
            let listener = self.at_socket(|path| UnixListener::bind(path))?;
            let lock = File::create(lock)?;
            // Where there are no locks, the run does not wait.
            let _ = lock.lock();
            command.stdin(OwnedFd::from(listener)).stdout(lock).stderr(log);
            command.process_group(0).status()
        };
        match run() {
            Ok(status) if status.success() && self.file("started").exists() => Ok(()),
            Ok(_) if self.printed().is_empty() => {
                Err(interpreter::refusal(&self.python, "it does not answer as Python does"))
            }
            Ok(_) => Err(interpreter::refusal(&self.python, self.printed())),
            Err(error) => Err(interpreter::refusal(&self.python, error)),
        }
    }

    /// A socket's path may have only 107 bytes, which the folder's own can exceed.
    fn at_socket<T>(&self, with: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let folder = File::open(&self.folder)?;
        with(Path::new(&format!("/proc/self/fd/{}/socket", folder.as_raw_fd())))
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
        self.at_socket(|path| UnixStream::connect(path))
    }

    /// The end of what the files printed as they were imported.
    pub fn printed(&self) -> String {
        let log = fs::read(self.file("log")).unwrap_or_default();
        String::from_utf8_lossy(&log[log.len().saturating_sub(TAIL_BYTES)..]).trim().into()
    }

    /// Makes every later session fail at once, and alike.
    fn give_up(&self, error: &Error) {
        // Without the file, each finds out for itself.
        let _ = serde_json::to_vec(error).map(|text| fs::write(self.file("failure"), text));
    }

    /// Why it no longer serves, if it does not.
    pub fn failure(&self) -> Option<Error> {
        if let Ok(text) = fs::read(self.file("failure")) {
            return serde_json::from_slice(&text).ok();
        }
        let status = fs::read_to_string(self.file("ended")).ok()?.parse().ok()?;
        let place =
            server_pid(&self.folder).and_then(|pid| Stack::left_by(&self.folder, pid).place());
        let place = place.map(|place| format!(", at {place}")).unwrap_or_default();
        let mut message = format!(
            "{} while importing it{place}, with {}",
            Error::ended(ExitStatus::from_raw(status)),
            self.python.display()
        );
        if !self.printed().is_empty() {
            message += &format!("; it last printed:\n{}", self.printed());
        }
        Some(Error::new(ErrorKind::Crashed, message))
    }
}
