//! Builds a step's C source into a shared library.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use kernmark_core::{Arg, Context, ElementType, Error, ErrorKind, Level, Result, Step, log};

/// The step's own flags come after these, so that its `-O` or `-march` wins. Without the alignment,
/// an edit elsewhere in the file can move a loop across a cache line and nearly double its time.
const DEFAULT_FLAGS: [&str; 4] =
    ["-O3", "-march=native", "-falign-functions=64", "-falign-loops=64"];

/// Hidden symbols keep a kernel named like a C library function, such as `step`, from being
/// replaced by that function.
const LIBRARY_FLAGS: [&str; 3] = ["-shared", "-fPIC", "-fvisibility=hidden"];

/// The flags that decide what code is made.
pub fn flags(step: &Step) -> Vec<String> {
    let defines = step.defines.iter().map(|(name, value)| match value.element {
        // With its point, or `1 / X` would divide integers.
        ElementType::F64 => format!("-D{name}={:?}", f64::from_bits(value.bits)),
        _ => format!("-D{name}={}", value.bits as i64),
    });
    DEFAULT_FLAGS.map(String::from).into_iter().chain(defines).chain(step.flags.clone()).collect()
}

/// The step's library. The compiler's warnings go to the log.
pub fn library(step: &Step, cx: &Context) -> Result<PathBuf> {
    let (library, messages) = build(step, cx)?;
    // Workers, and variants that share a source, would each repeat its warnings.
    if !messages.is_empty() && File::create_new(cx.scratch().join(digest(&messages))).is_ok() {
        log!(cx.logger(), Level::Warning, "the C compiler says:\n{messages}");
    }
    Ok(library)
}

/// The step's library and the compiler's warnings, which are made once in a run and then shared by
/// its workers. Several may build at once: each works in its own folder and renames what it made.
pub fn build(step: &Step, cx: &Context) -> Result<(PathBuf, String)> {
    let (wrapper, flags) = (wrapper(step)?, flags(step));
    let key = digest((&step.source.path, &step.source.text, &step.folder, &wrapper, &flags));
    let library = cx.scratch().join(format!("c-{key}.so"));
    let log = library.with_extension("log");
    if let Ok(messages) = std::fs::read_to_string(&log) {
        return Ok((library, messages));
    }

    let no_room = |error: std::io::Error| {
        let folder = cx.scratch().display();
        Error::unavailable(format!("cannot write in {folder}: {error}; set TMPDIR"))
    };
    let work = tempfile::tempdir_in(cx.scratch()).map_err(no_room)?;
    let (unit, output) = (work.path().join("kernel.c"), work.path().join("kernel.so"));
    // The text is the one read when the run began, so an edit meanwhile cannot mix two versions.
    // `#line` and `-iquote` make messages and includes behave as if it were in its own file.
    let path = step.source.path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    let text = format!("#line 1 \"{path}\"\n{}\n\n{wrapper}", step.source.text);
    std::fs::write(&unit, text).map_err(no_room)?;

    let mut command = compiler()?;
    command.current_dir(&step.folder).stdin(Stdio::null()).args(LIBRARY_FLAGS).arg(&unit);
    command.arg("-iquote").arg(step.source.path.with_file_name("."));
    command.args(&flags).arg("-lm").arg("-o").arg(&output);
    log!(cx.logger(), Level::Verbose, "{command:?}");
    let done = command.output().map_err(|error| {
        let name = command.get_program().to_string_lossy();
        let message = format!(
            "cannot start the C compiler `{name}`: {error}; install gcc or clang, or name one in CC"
        );
        Error::unavailable(message)
    })?;
    let messages = String::from_utf8_lossy(&done.stderr).trim_end().to_owned();
    if !done.status.success() {
        let hint = if messages.contains(WRAPPER_NAME) {
            "\nthe step's `entry` and `args` must match a function in the source"
        } else {
            ""
        };
        let (file, status) = (step.source.path.display(), done.status);
        let message = format!("{file} does not compile ({status}):\n{messages}{hint}");
        return Err(Error::new(ErrorKind::Compile, message));
    }
    // The log comes last, so whoever finds it finds the library too.
    let draft = work.path().join("kernel.log");
    std::fs::write(&draft, &messages).map_err(no_room)?;
    std::fs::rename(&output, &library)
        .and_then(|()| std::fs::rename(&draft, &log))
        .map_err(no_room)?;
    Ok((library, messages))
}

fn digest(value: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}

/// `$CC`, which may hold arguments as it may for make.
fn compiler() -> Result<Command> {
    let setting = std::env::var("CC").ok().filter(|cc| !cc.trim().is_empty());
    let words = shlex::split(setting.as_deref().unwrap_or("cc")).unwrap_or_default();
    let (program, args) = words.split_first().ok_or_else(|| {
        Error::unavailable("CC has an open quote; set it to a C compiler's command")
    })?;
    // The compiler runs in the manifest's folder, and a relative path is meant from this one.
    let relative = program.contains('/').then(|| std::path::absolute(program).ok()).flatten();
    let mut command = Command::new(relative.unwrap_or_else(|| program.into()));
    command.args(args);
    Ok(command)
}

/// What the compiler's messages call the wrapper.
const WRAPPER_NAME: &str = "<the call that the manifest describes>";

/// C that calls the entry in a loop, and tells how it was compiled.
///
/// The compiler checks the call against the kernel's prototype. It goes through a volatile pointer,
/// so the kernel is not inlined and no work moves out of the loop.
fn wrapper(step: &Step) -> Result<String> {
    let entry = &step.entry;
    let arg = |(index, arg): (usize, &Arg)| {
        let c_type = match arg {
            Arg::Buffer(_) => "void *",
            Arg::Scalar(scalar) => c_type(scalar.element)?,
        };
        Ok(format!("*({c_type} const *)(kernmark_args + {})", 8 * index))
    };
    let args = step.args.iter().enumerate().map(arg).collect::<Result<Vec<_>>>()?.join(", ");
    Ok(format!(
        r#"#line 1 "{WRAPPER_NAME}"
#pragma GCC visibility push(default)
#pragma GCC diagnostic error "-Wint-conversion"
#pragma GCC diagnostic error "-Wfloat-conversion"
#ifdef __clang__
const char kernmark_compiler[] = __VERSION__;
#else
const char kernmark_compiler[] = "GCC " __VERSION__;
#endif
#ifdef __OPTIMIZE__
const int kernmark_optimised = 1;
#else
const int kernmark_optimised = 0;
#endif
void kernmark_run(const char *kernmark_args, __UINT64_TYPE__ kernmark_left) {{
  __typeof__({entry}) *volatile kernmark_entry = {entry};
  (void)kernmark_args;
  while (kernmark_left--) kernmark_entry({args});
}}
"#
    ))
}

fn c_type(element: ElementType) -> Result<&'static str> {
    Ok(match element {
        ElementType::F16 => "_Float16",
        ElementType::F32 => "float",
        ElementType::F64 => "double",
        ElementType::Bool => "_Bool",
        ElementType::I8 => "__INT8_TYPE__",
        ElementType::I16 => "__INT16_TYPE__",
        ElementType::I32 => "__INT32_TYPE__",
        ElementType::I64 => "__INT64_TYPE__",
        ElementType::U8 => "__UINT8_TYPE__",
        ElementType::U16 => "__UINT16_TYPE__",
        ElementType::U32 => "__UINT32_TYPE__",
        ElementType::U64 => "__UINT64_TYPE__",
        other => {
            let message = format!("C has no portable {other} argument; pass the number as f32");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    })
}
