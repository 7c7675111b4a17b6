//! A folder to work in, and what the command said there.
#![cfg_attr(not(feature = "cpu-ref"), allow(dead_code))]

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// A few iterations in one process, for tests that are not about timing.
pub const QUICK: &str = "--count 8 --warmup 1";

/// A path that `scripts/vendor-env` provides. Without it the test is skipped, visibly.
pub fn vendored(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os(name).map(PathBuf::from);
    if path.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{name} is not set");
        skip(&format!("{name} is not set; see scripts/vendor-env"));
    }
    path
}

/// Writes past the test harness's capture, so that it shows although the test passes.
pub fn skip(why: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("SKIP {test}: {why}\n").as_bytes()).unwrap();
}

pub fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name)
}

/// A temporary folder that holds the files of `tests/cases`.
pub struct Folder(tempfile::TempDir, Vec<(&'static str, OsString)>);

impl Folder {
    pub fn new() -> Self {
        let folder =
            Self(tempfile::Builder::new().prefix("kernmark test ").tempdir().unwrap(), Vec::new());
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap() {
            let file = file.unwrap();
            folder.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
        folder
    }

    /// Sets a variable for all its commands.
    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.1.push((name, value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Writes a copy of a file with the first `from` replaced.
    pub fn edit(&self, source: &str, name: &str, from: &str, to: &str) {
        let text = self.read(source);
        assert!(text.contains(from), "{source} has no {from}");
        self.write(name, text.replacen(from, to, 1));
    }

    /// Links a file from elsewhere into the folder.
    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// What git prints in the folder.
    pub fn git(&self, args: &[&str]) -> String {
        let identity = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ];
        let done = Command::new("git")
            .args(identity)
            .args(args)
            .current_dir(self.path(""))
            .output()
            .unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    }

    /// Commits all of the folder but what runs leave there, and returns the hash.
    pub fn commit(&self, subject: &str) -> String {
        if !self.path(".git").exists() {
            self.write(".gitignore", "lock\ncache\nbuild\n__pycache__\n");
            self.git(&["init", "-q"]);
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", subject]);
        self.git(&["rev-parse", "HEAD"]).trim().into()
    }

    /// The command for a line whose words hold no spaces. Leading `NAME=value` words are its environment.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_kernmark"), line)
    }

    pub fn command_of(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        let variables: Vec<_> =
            line.split_whitespace().map_while(|word| word.split_once('=')).collect();
        command.args(line.split_whitespace().skip(variables.len()));
        command.current_dir(self.0.path()).env_remove("COUNT");
        // A sentence that a test looks for is then on one line.
        command.env("COLUMNS", "1000");
        // No test waits for another, or finds the libraries of the machine that it is on.
        command.env("KERNMARK_CACHE", self.path("cache")).env("KERNMARK_LOCK", self.path("lock"));
        command.env("ORT_DYLIB_PATH", self.path("no library")).env("VIRTUAL_ENV", self.path(""));
        command.envs(self.1.clone()).envs(variables);
        command
    }

    pub fn kernmark(&self, line: &str) -> Said {
        let done = self.command(line).output().unwrap();
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!err.contains("panicked at"), "{line}: {err}");
        Said { status: done.status.code(), out, err }
    }

    /// The JSON of a command that ends with this status, without the rows of vendors' backends that
    /// it does not name and that have no library here.
    pub fn json(&self, line: &str, status: i32) -> Value {
        let said = self.kernmark(&format!("{line} --json -"));
        assert_eq!(said.status, Some(status), "{line}: {}", said.err);
        let mut document: Value = serde_json::from_str(&said.out).unwrap();
        let is_absent = |row: &Value| {
            let mut vendors = ["cuda", "rocm", "tensorrt", "ort"].into_iter();
            row["device"] == ""
                && vendors.any(|name| row["backend"] == name && !line.contains(name))
        };
        if let Some(Value::Array(rows)) = document.get_mut("results") {
            rows.retain(|row| !is_absent(row));
        }
        document
    }

    /// Checks that a command is refused as bad input, with each of these in its message.
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        let said = self.kernmark(line);
        assert_eq!((said.status, &*said.out), (Some(2), ""), "{line}: {}", said.err);
        parts.iter().for_each(|part| assert_has(&said.err, part));
    }

    /// Writes `NAME.toml` and `NAME.c`: a variant for each function `(n, x, y)`, the first the reference.
    pub fn kernels(&self, name: &str, buffers: &str, code: &str, entries: &[&str]) {
        let mut manifest = format!(
            "[axes]\nn = [1000]\n[verify]\nreference = '{}'\n[buffers]\n{buffers}\n",
            entries[0]
        );
        for entry in entries {
            manifest += &format!(
                "[[variants.{entry}]]\nentry = '{entry}'\nsource = {{ c = '{name}.c' }}\nargs = [{{ u32 = 'n' }}, 'x', 'y']\n"
            );
        }
        self.write(&format!("{name}.toml"), manifest);
        let headers = ["math", "stdint", "stdio", "stdlib", "string", "unistd"]
            .map(|h| format!("#include <{h}.h>\n"));
        let signature = "#define K(name) void name(uint32_t n, const float *x, float *y)\n\
                         #define EACH for (uint32_t i = 0; i < n; i++)\n";
        self.write(&format!("{name}.c"), headers.concat() + signature + code);
    }
}

/// Buffers for [`Folder::kernels`].
pub const X_TO_Y: &str = "x = { type = 'f32', shape = ['n'], role = 'in' }\ny = { type = 'f32', shape = ['n'], role = 'out' }";

pub struct Said {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn rows(document: &Value) -> &[Value] {
    list(&document["results"])
}

pub fn row<'a>(document: &'a Value, variant: &str) -> &'a Value {
    rows(document).iter().find(|row| row["variant"] == variant).unwrap()
}

/// A backend's entry in the document of `devices`.
pub fn backend(document: &Value, name: &str) -> Value {
    document["backends"]
        .as_array()
        .unwrap()
        .iter()
        .find(|backend| backend["name"] == name)
        .unwrap()
        .clone()
}

/// One key of each of a list's objects, joined by spaces.
pub fn column(list: &Value, key: &str) -> String {
    let text =
        |item: &Value| item[key].as_str().map_or_else(|| item[key].to_string(), String::from);
    list.as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" ")
}

/// Checks a variant's status, that its reason holds a text, and that it has no time.
#[track_caller]
pub fn assert_ended(document: &Value, variant: &str, status: &str, reason: &str) {
    let row = row(document, variant);
    assert_eq!((row["status"].as_str(), &row["time"]), (Some(status), &Value::Null), "{variant}");
    assert_has(row["reason"].as_str().unwrap(), reason);
}

/// A one-dimensional or shaped `.npy` file.
pub fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}

/// A folder with the models that a script in `tests` writes, whose commands find ONNX Runtime.
#[cfg(all(feature = "cpu-ref", feature = "ort"))]
pub fn with_models(script: &str) -> Option<Folder> {
    let folder = Folder::new().with("ORT_DYLIB_PATH", vendored("KERNMARK_ORT")?);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(script);
    let mut python = Command::new(vendored("KERNMARK_PYTHON")?);
    assert!(python.arg(script).arg(folder.path("")).status().unwrap().success());
    Some(folder)
}

/// A folder whose commands use the interpreter that has torch, Triton, Numba and JAX.
#[cfg(feature = "python")]
pub fn with_frameworks() -> Option<Folder> {
    let python = vendored("KERNMARK_FRAMEWORKS")?;
    // Tests run side by side, and pools of threads would fight for the cores.
    let folder = Folder::new().with("OMP_NUM_THREADS", "1");
    Some(folder.with("VIRTUAL_ENV", python.parent()?.parent()?))
}

/// The codes of a row's warnings, joined by spaces.
#[cfg(feature = "python")]
pub fn warnings_of(document: &Value, variant: &str) -> String {
    column(&row(document, variant)["warnings"], "code")
}
