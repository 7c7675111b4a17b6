//! Links a step's objects with its libraries.

use std::path::{Path, PathBuf};

use kernmark_core::{Result, Source};
use xxhash_rust::xxh3::xxh3_128;

use crate::builder::{Builder, report};
use crate::cache::{Job, Outcome};
use crate::command::Invocation;
use crate::compiler::{Platform, Tool, has_ending};
use crate::flags::{self, LIBRARY_FOLDERS, with_path};
use crate::wrapper::is_c_entry;
use crate::{hip_errors, messages};

const NO_DRIVER: &str =
    "there is no libcuda here to link with, so undefined functions are not looked for";

impl Builder<'_> {
    pub fn link(&self, objects: &[PathBuf]) -> Result<Outcome> {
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
            is_keepable: inputs.iter().all(|file| flags::is_compiled_already(file)),
        };
        self.once(job, |work, library| {
            let mut invocation = self.invocation(work)?;
            invocation.own([Path::new("-shared"), Path::new("-o"), library]);
            invocation.own(objects);
            let has_all_libraries = self.add_libraries(&mut invocation, folders.clone())?;
            if let Platform::Hip(_) = self.wrapper.platform {
                invocation.for_the_host(hip_errors::linker_flags());
            }
            invocation.for_the_host(["-Wl,--gc-sections", "-Wl,--trace"]);
            // Else LD_LIBRARY_PATH could put the work tree's library in the place of an old commit's.
            invocation.for_the_host(["-Wl,--disable-new-dtags"]);
            // A C function with `args` may count on what the process has loaded.
            if has_all_libraries && !is_c_entry(self.step) {
                invocation.for_the_host(["-Wl,-z,defs"]);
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
        let is_cpp = |source: &Source| has_ending(&source.path, &["cpp", "cc", "cxx"]);
        if self.tool == Tool::C && self.step.linked.iter().any(is_cpp) {
            invocation.own(["-lstdc++"]);
        }
        invocation.own(["-lm"]);
        Ok(has_all)
    }
}

/// The file in a line of a linker's trace, which for a member of an archive is `archive.a(member.o)`
/// or `(archive.a)member.o`.
fn archive_of(line: &str) -> &str {
    match line.find(".a(").or(line.find(".a)")) {
        Some(end) => line[..end + 2].trim_start_matches('('),
        None => line,
    }
}
