//! Compiles a step's sources, and links them into a shared library.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Output;

use kernmark_core::call::Binding;
use kernmark_core::{Buffer, Context, Error, ErrorKind, Result, Source, Step};
use xxhash_rust::xxh3::xxh3_128;

use crate::cache::{Job, Outcome, Report, no_room};
use crate::command::Invocation;
use crate::compiler::{Compiler, Platform, Tool};
use crate::flags::{self, Flag, INCLUDE_FOLDERS, LIBRARY_FOLDERS, with_path};
use crate::messages;
use crate::unit::Unit;
use crate::wrapper::{Wrapper, is_c_entry};

/// Hidden symbols keep a kernel named like a C library function, such as `step`, from being replaced
/// by that function. With a section each, the linker drops what the call does not reach, `main`
/// included, and so does not ask for what only that needs. Line tables let it name the user's line.
const LIBRARY_FLAGS: [&str; 4] = ["-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-g1"];

const NO_DRIVER: &str =
    "there is no libcuda here to link with, so undefined functions are not looked for";

/// A step's library.
pub struct Built {
    pub(crate) library: PathBuf,
    /// The files that hold the user's code and no vendor's runtime.
    own_code: Vec<PathBuf>,
    /// The compiler's warnings, against the user's files and lines.
    pub log: String,
    /// The flags that decided what code was made.
    pub flags: String,
}

impl Built {
    /// Whether the code may start threads. New C libraries need no flag for that, and code that was
    /// taken for single-threaded would have all its threads pinned to one core.
    pub fn may_start_threads(&self) -> bool {
        let starters = ["pthread_create", "thrd_create", "_M_start_thread", "_ZN3tbb"];
        self.own_code.iter().any(|file| {
            let code = std::fs::read(file).unwrap_or_default();
            let imports =
                |name: &str| code.windows(name.len()).any(|bytes| bytes == name.as_bytes());
            starters.into_iter().any(imports)
        })
    }
}

/// Builds a step's library, or finds it built. Several workers may ask at once.
pub fn build(
    step: &Step,
    buffers: &[Buffer],
    platform: Platform<'_>,
    cx: &Context,
) -> Result<Built> {
    let builder = Builder::new(step, buffers, platform, cx);
    let mut objects = vec![builder.accepted(builder.first_object()?, &step.source, "compile")?];
    for (index, source) in step.linked.iter().enumerate() {
        let object = builder.object(&Unit::linked(step, builder.tool, index)?)?;
        objects.push(builder.accepted(object, source, "compile")?);
    }
    let files: Vec<_> = objects.iter().map(|object| object.file.clone()).collect();
    let library = builder.accepted(builder.link(&files)?, &step.source, "link")?;
    let logs: Vec<_> = objects.iter().chain([&library]).map(|made| &*made.report.log).collect();
    Ok(Built {
        own_code: if builder.tool.uses_a_shell() { files } else { vec![library.file.clone()] },
        log: messages::for_the_user(&logs.join("\n"), step),
        flags: builder.flags.concat().join(" "),
        library: library.file,
    })
}

pub(crate) struct Builder<'a> {
    step: &'a Step,
    tool: Tool,
    pub wrapper: Wrapper<'a>,
    flags: Vec<Flag>,
    /// Most workers find all built, and never look for it.
    compiler: OnceCell<Result<Compiler>>,
    cx: &'a Context,
}

impl<'a> Builder<'a> {
    pub fn new(
        step: &'a Step,
        buffers: &'a [Buffer],
        platform: Platform<'a>,
        cx: &'a Context,
    ) -> Self {
        let tool = Tool::of(step, platform);
        let wrapper = Wrapper { step, buffers, tool, platform };
        let flags = flags::of_step(step, tool, platform);
        Self { step, tool, wrapper, flags, compiler: OnceCell::new(), cx }
    }

    fn compiler(&self) -> Result<&Compiler> {
        self.compiler.get_or_init(|| Compiler::find(self.tool)).as_ref().map_err(Error::clone)
    }

    fn once(
        &self,
        mut job: Job<'_>,
        work: impl FnOnce(&Path, &Path) -> Result<Report>,
    ) -> Result<Outcome> {
        let Step { folder, flags, .. } = self.step;
        let given = (env!("CARGO_PKG_VERSION"), self.tool, self.wrapper.platform, folder);
        job.description += &format!("{given:?}");
        // A compiler does not tell of these files, and a scratch folder never comes again.
        let reads_untold = |flag: &String| {
            flag.starts_with('@') || flag.contains("profile") || flag.contains("plugin")
        };
        job.is_keepable &=
            !flags.iter().any(reads_untold) && !folder.starts_with(self.cx.scratch());
        job.once(self.cx, || Ok(self.compiler()?.identity.clone()), work)
    }

    fn accepted(&self, outcome: Outcome, source: &Source, verb: &str) -> Result<Outcome> {
        if outcome.report.has_succeeded {
            return Ok(outcome);
        }
        let target = match self.wrapper.platform {
            Platform::Host => String::new(),
            Platform::Cuda(architecture) | Platform::Hip(architecture) => {
                format!(" for {architecture}")
            }
        };
        let reason = messages::refusal(&outcome.report.log, self.step);
        let message = format!("{} does not {verb}{target}:\n{reason}", source.path.display());
        Err(Error::new(ErrorKind::Compile, message))
    }

    fn first_unit(&self, constants: &[String]) -> Result<Unit<'a>> {
        Unit::first(&self.wrapper, &self.wrapper.before(), &self.wrapper.after(constants)?)
    }

    /// The first source with the wrapper. Axes are variables, but for those that it cannot do without.
    fn first_object(&self) -> Result<Outcome> {
        let names = self.step.call.iter().flat_map(|call| &call.names);
        let variables = names.filter(|(_, binding)| matches!(binding, Binding::Variable(_)));
        let variables: Vec<_> = variables.map(|(name, _)| name.clone()).collect();
        let as_written = self.first_unit(&[])?;
        if variables.is_empty() {
            return self.object(&as_written);
        }
        // The answer is kept too, so that a later run does not repeat the attempts that fail.
        let searched = self.include_folders(as_written.source);
        let description = format!("constants {:?}", (&as_written.text, &self.flags));
        let job = Job { description, extension: "txt", searched: &searched, is_keepable: true };
        let found = self.once(job, |_, file| {
            let (constants, report) = self.needed_constants(variables)?;
            std::fs::write(file, constants.join("\n")).map_err(|error| no_room(self.cx, &error))?;
            Ok(report)
        })?;
        let constants =
            std::fs::read_to_string(found.file).map_err(|error| no_room(self.cx, &error))?;
        self.object(&self.first_unit(&constants.lines().map(String::from).collect::<Vec<_>>())?)
    }

    /// The fewest of the variables that must be constants, and the report of compiling with them.
    fn needed_constants(&self, variables: Vec<String>) -> Result<(Vec<String>, Report)> {
        let attempt = |constants: &[String]| {
            Ok::<_, Error>(self.object(&self.first_unit(constants)?)?.report)
        };
        let with_none = attempt(&[])?;
        if with_none.has_succeeded || !messages::wants_a_constant(&with_none.log) {
            return Ok((Vec::new(), with_none));
        }
        let mut report = attempt(&variables)?;
        let mut constants = variables.clone();
        for name in variables.iter().filter(|_| report.has_succeeded).collect::<Vec<_>>() {
            let fewer: Vec<_> = constants.iter().filter(|own| *own != name).cloned().collect();
            let with_fewer = attempt(&fewer)?;
            if with_fewer.has_succeeded {
                (constants, report) = (fewer, with_fewer);
            }
        }
        Ok((constants, report))
    }

    fn include_folders(&self, source: &Source) -> Vec<PathBuf> {
        let mut folders = flags::folders(self.step, &self.flags, &INCLUDE_FOLDERS);
        folders.push(source.path.with_file_name(""));
        folders
    }

    fn invocation<'w>(&self, work: &'w Path) -> Result<Invocation<'w>> {
        let mut invocation = Invocation::new(self.compiler()?, self.tool, &self.step.folder, work);
        invocation.for_the_host(LIBRARY_FLAGS);
        Ok(invocation)
    }

    pub fn object(&self, unit: &Unit<'_>) -> Result<Outcome> {
        let is_for_compiling = |flag: &&Flag| !flags::is_for_the_linker(self.step, flag);
        let flags: Vec<_> = self.flags.iter().filter(is_for_compiling).collect();
        let job = Job {
            description: format!("object {:?}", (&unit.text, unit.extension, &flags)),
            extension: "o",
            searched: &self.include_folders(unit.source),
            is_keepable: !unit.text.contains("incbin"),
        };
        self.once(job, |work, object| {
            let (draft, list) =
                (work.join("unit").with_extension(unit.extension), work.join("read"));
            std::fs::write(&draft, &unit.text).map_err(|error| no_room(self.cx, &error))?;
            let mut invocation = self.invocation(work)?;
            if unit.extension == "c" && self.tool == Tool::Cpp {
                invocation.own(["-x", "c"]);
            }
            invocation.own([Path::new("-c"), &draft, Path::new("-o"), object]);
            invocation.own([Path::new("-MD"), Path::new("-MF"), &list]);
            // So that it includes what lies beside it, as if it were in its own file.
            invocation.for_the_host(with_path("-iquote", &unit.source.path.with_file_name(".")));
            flags.iter().try_for_each(|flag| invocation.flag(flag))?;
            for folder in self.compiler()?.toolkit_folders("include") {
                invocation.for_the_host(with_path("-idirafter", &folder));
            }
            // For what each kernel needs.
            invocation.own(match self.wrapper.platform {
                Platform::Host => None,
                Platform::Cuda(_) => Some("--ptxas-options=-v"),
                Platform::Hip(_) => Some("-Rpass-analysis=kernel-resource-usage"),
            });

            let output = invocation.run(self.cx)?;
            let rule = std::fs::read(&list).unwrap_or_default();
            let read = prerequisites(&String::from_utf8_lossy(&rule));
            let read = read.iter().map(|path| self.step.folder.join(path));
            let mut report = report(&output, read, work, unit.source);
            // nvcc lists the source too, although it is given the text from the start of the run.
            report.read.retain(|file| *file != unit.source.path);
            report.read.push(self.compiler()?.program.clone());
            Ok(report)
        })
    }

    fn link(&self, objects: &[PathBuf]) -> Result<Outcome> {
        let digest = |object: &PathBuf| std::fs::read(object).ok().map(|bytes| xxh3_128(&bytes));
        let digests: Vec<_> = objects.iter().map(digest).collect();
        let inputs: Vec<_> =
            self.flags.iter().filter_map(|flag| flags::input_file(self.step, flag)).collect();
        let mut folders = flags::folders(self.step, &self.flags, &LIBRARY_FOLDERS);
        folders.extend(inputs.iter().map(|file| file.with_file_name("")));
        let job = Job {
            description: format!("library {:?}", (digests, &self.flags, &self.step.source.path)),
            extension: "so",
            searched: &folders,
            is_keepable: cfg!(target_os = "linux")
                && inputs.iter().all(|file| flags::is_compiled_already(file)),
        };
        self.once(job, |work, library| {
            let mut invocation = self.invocation(work)?;
            invocation.own([Path::new("-shared"), Path::new("-o"), library]);
            invocation.own(objects);
            let has_all_libraries = self.add_libraries(&mut invocation, folders.clone())?;
            if cfg!(target_os = "linux") {
                invocation.for_the_host(["-Wl,--gc-sections", "-Wl,--trace"]);
                // A C function with `args` may count on what the process has loaded.
                if has_all_libraries && !is_c_entry(self.step) {
                    invocation.for_the_host(["-Wl,-z,defs"]);
                }
            }

            let output = invocation.run(self.cx)?;
            let traced = String::from_utf8_lossy(&output.stdout).into_owned();
            let read = traced.lines().map(|line| self.step.folder.join(archive_of(line)));
            let mut report = report(&output, read, work, &self.step.source);
            report.read.retain(|file| !objects.contains(file));
            report.log =
                messages::without_drafts(&report.log, self.cx.scratch(), &self.step.source.path);
            if !has_all_libraries {
                report.log += NO_DRIVER;
            }
            Ok(report)
        })
    }

    /// Adds the step's flags, and where its libraries are now and when it is loaded. Returns whether
    /// all are there: a machine with no card may have no libcuda, which a worker loads anyway.
    fn add_libraries(
        &self,
        invocation: &mut Invocation<'_>,
        mut folders: Vec<PathBuf>,
    ) -> Result<bool> {
        let compiler = self.compiler()?;
        folders.extend(["lib64", "lib"].iter().flat_map(|name| compiler.toolkit_folders(name)));
        let stubs = folders.iter().map(|folder| folder.join("stubs"));
        let stubs = stubs.into_iter().find(|folder| folder.join("libcuda.so").exists());
        let mut has_all = true;
        for flag in &self.flags {
            match (flags::library(flag), &stubs) {
                (Some("cuda"), Some(stubs)) => {
                    invocation.flag(&with_path("-L", stubs))?;
                    invocation.flag(flag)?;
                }
                (Some("cuda"), None) if self.tool == Tool::Nvcc => has_all = false,
                (Some(name), _) => {
                    invocation
                        .flag(flags::versioned_library(name, &folders).as_ref().unwrap_or(flag))?;
                }
                (None, _) => invocation.flag(flag)?,
            }
        }
        for folder in folders.iter().filter(|folder| !folder.ends_with("stubs")) {
            invocation.flag(&with_path("-L", folder))?;
            invocation.for_the_host(["-Xlinker", "-rpath"]);
            invocation.for_the_host(with_path("-Xlinker", folder));
        }
        let is_cpp =
            |source: &Source| crate::compiler::has_ending(&source.path, &["cpp", "cc", "cxx"]);
        if self.tool == Tool::C && self.step.linked.iter().any(is_cpp) {
            invocation.own(["-lstdc++"]);
        }
        invocation.own(["-lm"]);
        Ok(has_all)
    }
}

fn report(
    output: &Output,
    read: impl Iterator<Item = PathBuf>,
    work: &Path,
    source: &Source,
) -> Report {
    let said = String::from_utf8_lossy(&output.stderr);
    let mut log = messages::without_drafts(said.trim_end(), work, &source.path);
    if !output.status.success() && log.is_empty() {
        log = format!("the compiler ended with {}", output.status);
    }
    let mut read: Vec<_> = read.filter(|file| !file.starts_with(work)).collect();
    read.sort();
    read.dedup();
    Report { has_succeeded: output.status.success(), log, read }
}

/// The files of a rule for make. gcc doubles a `$` and escapes a `#`, and nvcc does neither, so a name
/// with one of them is given both ways.
fn prerequisites(rule: &str) -> Vec<String> {
    const SPACE: &str = "\0";
    let joined = rule.replace("\\\n", " ").replace("\\ ", SPACE);
    let names = joined.split_once(": ").map_or("", |(_, names)| names).split_ascii_whitespace();
    let both_ways = |name: String| [name.replace("$$", "$").replace("\\#", "#"), name];
    names.map(|name| name.replace(SPACE, " ")).flat_map(both_ways).collect()
}

/// The file in a line of a linker's trace, which for a member of an archive is `archive.a(member.o)`
/// or `(archive.a)member.o`.
fn archive_of(line: &str) -> &str {
    match line.find(".a(").or(line.find(".a)")) {
        Some(end) => line[..end + 2].trim_start_matches('('),
        None => line,
    }
}
