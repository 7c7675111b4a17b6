//! Finds the compilers, as users install them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kernmark_core::{Error, Result, Step};
use kernmark_host::{Toolkit, entries, sources};

/// Where a step's buffers are, with a card's architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Platform<'a> {
    Host,
    Cuda(&'a str),
    Hip(&'a str),
}

/// A kind of compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tool {
    C,
    Cpp,
    Nvcc,
    Hipcc,
}

impl Tool {
    pub(crate) fn of(step: &Step, platform: Platform<'_>) -> Self {
        let has = |endings: &[&str]| {
            let mut all = std::iter::once(&step.source).chain(&step.linked);
            all.any(|source| has_ending(&source.path, endings))
        };
        match platform {
            Platform::Cuda(_) => Self::Nvcc,
            Platform::Hip(_) => Self::Hipcc,
            Platform::Host if step.source.language != "cpp" => Self::C,
            Platform::Host if has(&["cu", "cuh"]) => Self::Nvcc,
            Platform::Host if has(&["hip"]) => Self::Hipcc,
            Platform::Host => Self::Cpp,
        }
    }

    /// Whether it hands its arguments to other programs through a shell.
    pub(crate) fn uses_a_shell(self) -> bool {
        matches!(self, Self::Nvcc | Self::Hipcc)
    }

    fn variable(self) -> &'static str {
        match self {
            Self::C => "CC",
            Self::Cpp => "CXX",
            Self::Nvcc => "NVCC",
            Self::Hipcc => "HIPCC",
        }
    }

    fn program(self) -> &'static str {
        match self {
            Self::C => "cc",
            Self::Cpp => "c++",
            Self::Nvcc => "nvcc",
            Self::Hipcc => "hipcc",
        }
    }

    fn missing(self, name: &str, cause: &str) -> Error {
        let install = match self {
            Self::C => "install gcc or clang",
            Self::Cpp => "install g++ or clang",
            Self::Nvcc => {
                "install the CUDA toolkit, or `pip install \"cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]\"`"
            }
            Self::Hipcc => "install ROCm's hipcc",
        };
        let variable = self.variable();
        Error::unavailable(format!(
            "cannot start the compiler `{name}`: {cause}; {install}, or name one in {variable}"
        ))
    }

    fn search(self, name: &str) -> Option<PathBuf> {
        let toolkit = match self {
            Self::Nvcc => Toolkit::CUDA,
            Self::Hipcc => Toolkit::ROCM,
            Self::C | Self::Cpp => Toolkit::NONE,
        };
        toolkit.find_compiler(name)
    }
}

pub(crate) fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
}

/// NVIDIA's assembler, which comes with nvcc.
pub fn find_ptxas() -> Option<PathBuf> {
    let beside = Compiler::find(Tool::Nvcc).ok().map(|nvcc| nvcc.program.with_file_name("ptxas"));
    beside.filter(|file| file.is_file()).or_else(|| Tool::Nvcc.search("ptxas"))
}

/// The command that starts a compiler, with the arguments in its variable.
pub fn compiler_command(tool: Tool) -> Result<Command> {
    Compiler::find(tool).map(|compiler| compiler.command())
}

/// A compiler that has answered.
pub(crate) struct Compiler {
    tool: Tool,
    pub program: PathBuf,
    /// Its variable may hold some, as it may for make.
    arguments: Vec<String>,
    /// All that tells its work from another compiler's, or from its own on another processor.
    pub identity: String,
}

impl Compiler {
    pub fn find(tool: Tool) -> Result<Self> {
        let setting = std::env::var(tool.variable()).ok().filter(|text| !text.trim().is_empty());
        let setting = setting.unwrap_or_else(|| tool.program().into());
        let is_one_file = setting.contains('/') && Path::new(&setting).is_file();
        let words = if is_one_file { Some(vec![setting.clone()]) } else { shlex::split(&setting) };
        let Some((name, arguments)) = words.as_deref().and_then(<[_]>::split_first) else {
            return Err(tool.missing(&setting, "it has an open quote"));
        };
        let found = if name.contains('/') { Some(name.into()) } else { tool.search(name) };
        // It runs in the manifest's folder, and a relative path is meant from this one.
        let program = found.and_then(|path| std::path::absolute(path).ok());
        let program = program.ok_or_else(|| tool.missing(name, "it was not found"))?;

        let mut compiler =
            Self { tool, program, arguments: arguments.into(), identity: String::new() };
        let answer = compiler.command().arg("--version").output();
        let version = answer.map_err(|error| tool.missing(name, &error.to_string()))?.stdout;
        let host_compiler = (tool == Tool::Nvcc).then(|| Tool::C.search("gcc")).flatten();
        compiler.identity = format!(
            "{:?}",
            (
                (&compiler.program, &compiler.arguments, String::from_utf8_lossy(&version)),
                [Some(&compiler.program), host_compiler.as_ref()].map(|file| stamp(file?)),
                sources::VARIABLES.map(std::env::var_os),
                processor(),
            )
        );
        Ok(compiler)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).stdin(Stdio::null());
        command
    }

    /// The folders of one name, such as `lib`, in a vendor's toolkit. pip gives some of its
    /// libraries a package folder each.
    pub fn toolkit_folders(&self, name: &str) -> Vec<PathBuf> {
        let program = self.program.canonicalize().unwrap_or_else(|_| self.program.clone());
        let root = program.parent().and_then(Path::parent);
        let Some(root) = root.filter(|root| self.tool.uses_a_shell() && *root != Path::new("/usr"))
        else {
            return Vec::new();
        };
        let mut roots = vec![root.to_owned()];
        roots.extend(entries(&root.join("targets"), ""));
        if let Some(packages) = root.parent().filter(|parent| parent.ends_with("nvidia")) {
            let others = entries(packages, "").into_iter();
            roots.extend(
                others.filter(|package| SHARED_PACKAGES.iter().any(|own| package.ends_with(own))),
            );
        }
        roots.iter().map(|root| root.join(name)).filter(|folder| folder.is_dir()).collect()
    }
}

/// NVIDIA's packages on PyPI that are outside the toolkit's own folder. Their other neighbours are
/// of an older toolkit.
const SHARED_PACKAGES: [&str; 4] = ["cudnn", "cusparselt", "nccl", "nvshmem"];

fn stamp(file: &Path) -> Option<(u64, std::time::SystemTime)> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// What `-march=native` goes by. Machines of a cluster may share one cache.
fn processor() -> String {
    let all = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let is_telling = |line: &&str| {
        ["model", "flags", "cache size", "Features", "CPU "].iter().any(|key| line.starts_with(key))
    };
    all.lines().take_while(|line| !line.is_empty()).filter(is_telling).collect()
}
