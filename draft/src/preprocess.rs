//! Has the compiler follow a file's macros, includes and conditions.
//!
//! No vendor's toolkit is needed. A header that is nowhere to be found counts as empty.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use kernmark_core::{Error, Result};
use kernmark_toolchain::{Tool, compiler_command};

use crate::language::Language;
use crate::project::Project;

/// A header that is found may lack others in turn.
const MOST_ROUNDS: usize = 12;

/// How the names of the headers begin that come with nvcc and hipcc.
const OF_TOOLKITS: [&str; 15] = [
    "cuda",
    "cub",
    "cuComplex",
    "cudnn",
    "cufft",
    "curand",
    "cusparse",
    "cusolver",
    "cooperative_groups",
    "device_",
    "hip",
    "mma.h",
    "roc",
    "thrust/",
    "vector_",
];

/// The code of a source and of the project's headers, without the system's.
pub struct Unit {
    pub text: String,
    /// Where each file's part of `text` starts.
    starts: Vec<(usize, PathBuf)>,
    /// Where a pragma stood that starts OpenMP's threads.
    parallel_at: Vec<usize>,
}

/// What sources need beyond the flags that are known.
#[derive(Default)]
pub struct Needs {
    pub include_folders: Vec<PathBuf>,
    pub absent_headers: Vec<String>,
}

pub struct Preprocessor<'a> {
    pub project: &'a Project,
    pub needs: Needs,
}

impl Preprocessor<'_> {
    pub fn run(&mut self, source: &Path, language: Language, flags: &[String]) -> Result<Unit> {
        let refused = |error: std::io::Error| {
            Error::unavailable(format!("cannot run the preprocessor: {error}"))
        };
        let empty_headers = tempfile::tempdir().map_err(refused)?;
        let (tool, kind) =
            if language == Language::C { (Tool::C, "c") } else { (Tool::Cpp, "c++") };
        let output = |needs: &Needs, mode: &[&str]| {
            let mut command = compiler_command(tool)?;
            command
                .current_dir(&self.project.folder)
                .args(mode)
                .args(["-w", "-x", kind])
                .args(predefined(language));
            // What such a folder holds would be left out as the system's.
            let is_kept = |flag: &&String| {
                !flag.starts_with("-std=") || flag.contains("++") == (tool == Tool::Cpp)
            };
            command.args(
                flags
                    .iter()
                    .filter(is_kept)
                    .map(|flag| if flag == "-isystem" { "-I" } else { flag }),
            );
            command.args(needs.include_folders.iter().flat_map(|folder| [Path::new("-I"), folder]));
            command
                .arg("-idirafter")
                .arg(empty_headers.path())
                .arg(source)
                .output()
                .map_err(refused)
        };

        let mut seen = HashSet::new();
        for _ in 0..MOST_ROUNDS {
            let rule = String::from_utf8_lossy(&output(&self.needs, &["-M", "-MG"])?.stdout)
                .replace("\\\n", " ");
            let listed = shlex::split(&rule).unwrap_or_default().into_iter().skip(1);
            let mut lacking = listed
                .filter(|name| {
                    !self.project.folder.join(name).exists() && seen.insert(name.clone())
                })
                .peekable();
            if lacking.peek().is_none() {
                break;
            }
            for name in lacking {
                let is_of_a_toolkit = OF_TOOLKITS.iter().any(|start| name.starts_with(start))
                    && language.is_for_a_card();
                match self.project.folder_with(name.as_ref()) {
                    Some(folder) if self.needs.include_folders.contains(&folder) => {}
                    Some(folder) => self.needs.include_folders.push(folder),
                    None => {
                        write_empty(empty_headers.path(), &name).map_err(refused)?;
                        self.needs.absent_headers.extend((!is_of_a_toolkit).then_some(name));
                    }
                }
            }
        }
        // After an `#error` the rest is still there, and may be enough.
        let done = output(&self.needs, &["-E"])?;
        let said = String::from_utf8_lossy(&done.stderr);
        if let Some(line) =
            said.lines().find(|line| line.contains("fatal error") || done.stdout.is_empty())
        {
            return Err(Error::invalid(format!(
                "the preprocessor stops at {}: {line}",
                source.display()
            )));
        }
        Ok(Unit::of(&String::from_utf8_lossy(&done.stdout), &self.project.folder))
    }
}

/// The parser knows CUDA's keywords, but C's `restrict` only by GNU's name.
fn predefined(language: Language) -> &'static [&'static str] {
    match language {
        Language::C => &["-Drestrict=__restrict", "-D_Bool=bool"],
        Language::Cpp => &[],
        Language::Cuda => &["-D__CUDACC__", "-D__NVCC__"],
        Language::Hip => &["-D__HIPCC__", "-D__HIP_PLATFORM_AMD__"],
    }
}

fn write_empty(folder: &Path, name: &str) -> std::io::Result<()> {
    if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
        return Ok(());
    }
    let file = folder.join(name);
    std::fs::create_dir_all(file.with_file_name("")).and_then(|()| std::fs::write(file, ""))
}

impl Unit {
    /// The preprocessor marks each change of file as `# 12 "name" 1 3`. There 1 enters the file, and 3
    /// says that it is the system's.
    fn of(output: &str, folder: &Path) -> Self {
        let mut unit = Self { text: String::new(), starts: Vec::new(), parallel_at: Vec::new() };
        let (mut of_the_system, mut is_kept) = (HashSet::new(), true);
        for line in output.lines() {
            let marker =
                line.strip_prefix("# ").and_then(|rest| rest.split_once('"')?.1.rsplit_once('"'));
            if let Some((name, flags)) = marker {
                if flags.contains('1') && flags.contains('3') {
                    of_the_system.insert(name);
                }
                is_kept = !of_the_system.contains(name);
                if is_kept {
                    let file = folder.join(name.replace("\\\"", "\"").replace("\\\\", "\\"));
                    unit.starts.push((unit.text.len(), file.canonicalize().unwrap_or(file)));
                }
            } else if is_kept && line.trim_start().starts_with('#') {
                unit.parallel_at.extend(line.contains("omp parallel").then_some(unit.text.len()));
            } else if is_kept && !line.trim().is_empty() {
                unit.text.extend([line, "\n"]);
            }
        }
        unit
    }

    /// Whether a part of the text starts OpenMP's threads.
    pub fn is_parallel(&self, part: Range<usize>) -> bool {
        self.parallel_at.iter().any(|offset| part.contains(offset))
    }

    /// The file that a part of the text came from.
    pub fn file_at(&self, offset: usize) -> &Path {
        let after = self.starts.partition_point(|(start, _)| *start <= offset);
        self.starts[..after].last().map_or(Path::new(""), |(_, file)| file)
    }
}
