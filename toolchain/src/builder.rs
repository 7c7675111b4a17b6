//! What each job for one step needs, and the job of compiling one source.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Output;

use kernmark_core::{Buffer, Context, Error, Result, Source, Step};

use crate::cache::{Job, Outcome, Report, no_room};
use crate::command::Invocation;
use crate::compiler::{Compiler, Platform, Tool};
use crate::flags::{self, Flag, INCLUDE_FOLDERS, with_path};
use crate::messages;
use crate::unit::Unit;
use crate::wrapper::Wrapper;

/// Hidden symbols keep a kernel named like a C library function, such as `step`, from being replaced
/// by that function. With a section each, the linker drops what the call does not reach, `main`
/// included, and so does not ask for what only that needs. Line tables let it name the user's line.
const LIBRARY_FLAGS: [&str; 4] = ["-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-g1"];

pub struct Builder<'a> {
    pub step: &'a Step,
    pub tool: Tool,
    pub wrapper: Wrapper<'a>,
    pub flags: Vec<Flag>,
    /// Most workers find all built, and never look for it.
    compiler: OnceCell<Result<Compiler>>,
    pub cx: &'a Context,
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

    pub fn compiler(&self) -> Result<&Compiler> {
        self.compiler.get_or_init(|| Compiler::find(self.tool)).as_ref().map_err(Error::clone)
    }

    pub fn once(
        &self,
        mut job: Job<'_>,
        work: impl Fn(&Path, &Path) -> Result<Report>,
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

    pub fn include_folders(&self, source: &Source) -> Vec<PathBuf> {
        let mut folders = flags::folders(self.step, &self.flags, &INCLUDE_FOLDERS);
        let own = flags::of_source(self.step, source, self.tool, false);
        folders.extend(flags::folders(self.step, &own, &INCLUDE_FOLDERS));
        folders.push(source.path.with_file_name(""));
        folders
    }

    pub fn invocation<'w>(&self, work: &'w Path) -> Result<Invocation<'w>> {
        let mut invocation = Invocation::new(self.compiler()?, self.tool, &self.step.folder, work);
        invocation.for_the_host(LIBRARY_FLAGS);
        Ok(invocation)
    }

    pub fn object(&self, unit: &Unit<'_>) -> Result<Outcome> {
        let is_for_compiling = |flag: &&Flag| !flags::is_for_the_linker(self.step, flag);
        let own = flags::of_source(self.step, unit.source, self.tool, unit.extension == "c");
        // The database's standard takes the place of hipcc's default.
        let has_standard = own.iter().any(|flag| flag[0].starts_with("-std="));
        let is_kept = |flag: &&Flag| !has_standard || !flag[0].starts_with("-std=");
        let of_step = self.flags.iter().filter(is_for_compiling).filter(is_kept);
        let flags: Vec<_> = own.iter().chain(of_step).collect();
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
}

pub fn report(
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
