//! The flags of a step's compile and of its link.

use std::path::{Path, PathBuf};

use kernmark_core::{Scalar, Source, Step};
use kernmark_host::entries;

use crate::architecture;
use crate::compiler::{Platform, Tool, has_ending};

/// The step's own flags come after these, so that its `-O` or `-march` wins. Without the alignment,
/// an edit elsewhere in the file can move a loop across a cache line and nearly double its time.
const HOST_TUNING: [&str; 4] = ["-O3", "-march=native", "-falign-functions=64", "-falign-loops=64"];

/// Each takes the next word as its value.
const WITH_A_VALUE: [&str; 22] = [
    "-I",
    "-L",
    "-l",
    "-D",
    "-U",
    "-x",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
    "-Xlinker",
    "-Xcompiler",
    "-Xptxas",
    "-Xclang",
    "-mllvm",
    "-arch",
    "--gpu-architecture",
    "-gencode",
    "-ccbin",
    "--include-path",
    "--library-path",
];

/// One flag, with its value where that is a word of its own.
pub type Flag = Vec<String>;

pub fn one(word: impl Into<String>) -> Flag {
    vec![word.into()]
}

pub fn with_path(name: &str, path: &Path) -> Flag {
    vec![name.into(), path.to_string_lossy().into()]
}

/// A constant as C writes it. A float keeps its point, or `1 / X` would divide integers.
pub fn literal(value: Scalar) -> String {
    match value.element.is_float() {
        true => format!("{:?}", value.element.decode(value.bits)),
        false => (value.bits as i64).to_string(),
    }
}

/// The flags that decide what code is made: the defaults, and then the step's own.
pub fn of_step(step: &Step, tool: Tool, platform: Platform<'_>) -> Vec<Flag> {
    let mut flags: Vec<Flag> = match platform {
        Platform::Host => HOST_TUNING.map(one).into(),
        _ => vec![one("-O3")],
    };
    if tool.uses_a_shell() && !architecture::is_chosen_by(&step.flags) {
        flags.push(one(target(tool, platform)));
    }
    match tool {
        Tool::C => {
            let define =
                |(name, value): &(String, Scalar)| one(format!("-D{name}={}", literal(*value)));
            flags.extend(step.defines.iter().map(define));
        }
        Tool::Cpp => {}
        Tool::Nvcc => {
            // nvcc warns of a second level.
            flags.retain(|flag| {
                flag[0] != "-O3" || !step.flags.iter().any(|own| own.starts_with("-O"))
            });
            flags.extend(["--extended-lambda", "--expt-relaxed-constexpr"].map(one));
        }
        Tool::Hipcc => flags.push(one("-std=c++17")),
    }

    for flag in split(&step.flags) {
        flags.push(match value_of(&flag, &["-arch", "--gpu-architecture"]) {
            Some(own)
                if tool == Tool::Nvcc && own.starts_with("sm_") && own.ends_with(['a', 'f']) =>
            {
                one(architecture::gencode(own))
            }
            _ => flag,
        });
    }
    flags
}

fn split(words: &[String]) -> Vec<Flag> {
    let (mut words, mut flags) = (words.iter().cloned(), Vec::new());
    while let Some(word) = words.next() {
        let value = WITH_A_VALUE.contains(&&*word).then(|| words.next()).flatten();
        flags.push(std::iter::once(word).chain(value).collect());
    }
    flags
}

/// One source's own flags, where it is compiled as C or else as C++. Its standard counts only where
/// it is of that language, and the step names none.
pub fn of_source(step: &Step, source: &Source, tool: Tool, is_c: bool) -> Vec<Flag> {
    let has_standard = step.flags.iter().any(|own| own.trim_start_matches('-').starts_with("std="));
    let fitted = |flag: Flag| match value_of(&flag, &["-std="]) {
        None => Some(flag),
        Some(own) if has_standard || own.contains("++") == is_c => None,
        // nvcc knows no dialect, and no standard of C.
        Some(_) if tool == Tool::Nvcc && is_c => None,
        Some(own) if tool == Tool::Nvcc => Some(one(format!("-std={}", own.replace("gnu", "c")))),
        Some(_) => Some(flag),
    };
    split(&source.flags).into_iter().filter_map(fitted).collect()
}

/// A file that is called with host buffers is compiled for the card that is here, if any. With none,
/// its kernels need only be parsed.
fn target(tool: Tool, platform: Platform<'_>) -> String {
    let has = |driver: &str| Path::new(driver).exists();
    match (platform, tool) {
        (Platform::Cuda(architecture), _) => architecture::gencode(architecture),
        (Platform::Hip(architecture), _) => format!("--offload-arch={architecture}"),
        (Platform::Host, Tool::Nvcc) if has("/proc/driver/nvidia/gpus") => "-arch=native".into(),
        (Platform::Host, Tool::Nvcc) => "-arch=compute_90".into(),
        (Platform::Host, _) if has("/dev/kfd") => "--offload-arch=native".into(),
        (Platform::Host, _) => "--offload-arch=gfx90a".into(),
    }
}

/// The value of a flag with one of these names, however it is joined to the name.
pub fn value_of<'a>(flag: &'a Flag, names: &[&str]) -> Option<&'a str> {
    match &flag[..] {
        [name, value] => names.contains(&&**name).then_some(value),
        [word] => {
            let rest = names.iter().find_map(|name| word.strip_prefix(name))?;
            Some(rest.strip_prefix('=').unwrap_or(rest))
        }
        _ => None,
    }
}

pub const INCLUDE_FOLDERS: [&str; 5] =
    ["-I", "--include-path", "-isystem", "-iquote", "-idirafter"];
pub const LIBRARY_FOLDERS: [&str; 2] = ["-L", "--library-path"];

/// The folders that flags of these names give, as absolute paths.
pub fn folders(step: &Step, flags: &[Flag], names: &[&str]) -> Vec<PathBuf> {
    flags
        .iter()
        .filter_map(|flag| value_of(flag, names))
        .map(|path| step.folder.join(path))
        .collect()
}

/// The file that a flag is, such as an object or an archive.
pub fn input_file(step: &Step, flag: &Flag) -> Option<PathBuf> {
    let is_bare = flag.len() == 1 && !flag[0].starts_with(['-', '@']);
    Some(step.folder.join(&flag[0])).filter(|path| is_bare && path.is_file())
}

pub fn is_compiled_already(file: &Path) -> bool {
    has_ending(file, &["o", "a", "so"]) || file.to_string_lossy().contains(".so.")
}

/// The name in a flag such as `-lcublas`.
pub fn library(flag: &Flag) -> Option<&str> {
    value_of(flag, &["-l"]).filter(|name| !["ineinfo", "to", "toir"].contains(name))
}

pub fn is_for_the_linker(step: &Step, flag: &Flag) -> bool {
    library(flag).is_some()
        || value_of(flag, &["-L", "--library-path", "-Wl,", "-Xlinker"]).is_some()
        || input_file(step, flag).is_some()
}

/// pip's folders have `libcublas.so.13` but no `libcublas.so`, which `-lcublas` looks for.
pub fn versioned_library(name: &str, folders: &[PathBuf]) -> Option<Flag> {
    let is_plain = |folder: &PathBuf| folder.join(format!("lib{name}.so")).exists();
    if folders.iter().any(is_plain) {
        return None;
    }
    let file =
        folders.iter().find_map(|folder| entries(folder, &format!("lib{name}.so.")).pop())?;
    Some(one(format!("-l:{}", file.file_name()?.to_str()?)))
}
