//! One run of a compiler.
//!
//! nvcc and hipcc hand their arguments to other programs through a shell. So for them a flag that is
//! not plain goes into a file, which the host's compiler reads itself, or else it is refused.

use std::path::Path;
use std::process::{Command, Output};

use kernmark_core::{Context, Error, Level, Result, log};

use crate::cache::no_room;
use crate::compiler::{Compiler, Tool};
use crate::flags::{Flag, value_of};

pub struct Invocation<'a> {
    tool: Tool,
    command: Command,
    /// A folder of its own.
    work: &'a Path,
    /// The words for the file.
    hosts_own: Vec<String>,
}

impl<'a> Invocation<'a> {
    pub fn new(compiler: &Compiler, tool: Tool, folder: &Path, work: &'a Path) -> Self {
        let mut command = compiler.command();
        // Its messages are read, so they must be in English.
        command.current_dir(folder).env("TMPDIR", work).env("LANGUAGE", "en");
        if tool == Tool::Nvcc {
            command.arg("--forward-unknown-to-host-compiler");
        }
        Self { tool, command, work, hosts_own: Vec::new() }
    }

    /// Words that hold nothing of the user's.
    pub fn own(&mut self, words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) {
        self.command.args(words);
    }

    /// Words that gcc or clang must get as they are.
    pub fn for_the_host(&mut self, words: impl IntoIterator<Item = impl Into<String>>) {
        let words = words.into_iter().map(Into::into);
        if self.tool.uses_a_shell() {
            self.hosts_own.extend(words);
        } else {
            self.command.args(words);
        }
    }

    pub fn flag(&mut self, flag: &Flag) -> Result<()> {
        let is_plain = |also: &str| {
            let is_allowed =
                |c: char| c.is_ascii_alphanumeric() || "-_+=./:@%".contains(c) || also.contains(c);
            flag.iter().all(|word| word.chars().all(is_allowed))
        };
        let host_names = [
            ("-I", "-I"),
            ("--include-path", "-I"),
            ("-L", "-L"),
            ("--library-path", "-L"),
            ("-D", "-D"),
            ("-isystem", "-isystem"),
            ("-iquote", "-iquote"),
            ("-include", "-include"),
        ];
        let for_the_host =
            host_names.iter().find_map(|(name, own)| Some([*own, value_of(flag, &[name])?]));
        match for_the_host {
            _ if !self.tool.uses_a_shell() || is_plain("") => self.own(flag),
            Some(words) => self.for_the_host(words),
            None if is_plain(", ") => self.own(flag),
            None => {
                return Err(Error::invalid(format!(
                    "the compiler would hand the flag `{}` to a shell; keep it to letters, digits, \
                     spaces and -_+=.,/:@%",
                    flag.join(" ")
                )));
            }
        }
        Ok(())
    }

    pub fn run(mut self, cx: &Context) -> Result<Output> {
        if !self.hosts_own.is_empty() {
            let quoted = |word: &String| {
                format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\""))
            };
            let file = self.work.join("flags");
            let text: String = self.hosts_own.iter().map(quoted).collect();
            std::fs::write(&file, text).map_err(|error| no_room(cx, &error))?;
            match self.tool {
                Tool::Nvcc => self.command.arg("-Xcompiler").arg(format!("'@{}'", file.display())),
                _ => self.command.arg(format!("@{}", file.display())),
            };
        }
        log!(cx.logger(), Level::Verbose, "compiling: {:?} {:?}", self.command, self.hosts_own);
        self.command.output().map_err(|error| {
            Error::unavailable(format!(
                "cannot start {}: {error}",
                self.command.get_program().display()
            ))
        })
    }
}
