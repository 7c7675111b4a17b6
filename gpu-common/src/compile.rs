//! Turns a step into a device's code, once in a run.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Write as _;

use kernmark_core::{
    Arg, Buffer, CompiledKernel, Context, Error, ErrorKind, Launch, Result, Scalar, Step,
};
use kernmark_host::Store;
use kernmark_host::tokens::replace_words;
use kernmark_toolchain::{Platform, Tool, literal, types};
use serde::{Deserialize, Serialize};

/// Where the compiler says that a mismatch between a step and its kernel is.
const STEP: &str = "the step's entry and args";

/// The compilers have no C library, and kernels commonly want these types of it. They are spelled
/// as hiprtc spells those that it has built in.
pub const HEADERS: [(&CStr, &CStr); 2] = [
    (c"cstdint", c"#include <stdint.h>\n"),
    (
        c"stdint.h",
        c"typedef signed char int8_t; typedef short int16_t; typedef int int32_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
#ifdef __HIPCC_RTC__
typedef long long int64_t; typedef unsigned long long uint64_t;
#else
typedef long int64_t; typedef unsigned long uint64_t; typedef long intptr_t; typedef unsigned long uintptr_t;
#endif
",
    ),
];

/// NVRTC or hiprtc.
pub trait Compiler {
    /// Its name and version.
    fn version(&self) -> Result<String>;

    /// Compiles for an architecture. A refusal is a compile error that holds the log alone.
    fn build(&self, unit: &Unit, architecture: &str) -> Result<Build>;

    /// Where the same vendor's compiler of whole files is to put a step.
    fn platform<'a>(&self, architecture: &'a str) -> Platform<'a>;

    /// What a log says that each kernel needs, under its symbol, and the log without that.
    fn read_log(&self, log: &str) -> (Vec<CompiledKernel>, String);
}

/// What a compiler is given.
#[derive(Debug)]
pub struct Unit {
    /// The user's file.
    pub path: CString,
    /// Its text, with the checks of the step.
    pub text: CString,
    /// The kernel, as a C++ expression such as `tiled<float, 32>`.
    pub entry: CString,
    /// Defines, include paths and the step's flags.
    pub options: Vec<CString>,
}

/// What a compiler made.
#[derive(Default, Serialize, Deserialize)]
pub struct Build {
    /// The code that a driver loads.
    pub image: Vec<u8>,
    /// The kernel's name in it.
    pub symbol: CString,
    /// The warnings.
    pub log: String,
    /// What the kernel needs.
    pub needs: CompiledKernel,
    /// The threads that its `__launch_bounds__` allow a block.
    pub most_threads: Option<u64>,
}

/// A kernel's launch, which on a card must have a size.
pub fn launch_of(step: &Step) -> Result<Launch> {
    step.launch.filter(|launch| launch.size.is_some()).ok_or_else(|| {
        let (entry, path) = (&step.entry, step.source.path.display());
        Error::invalid(format!(
            "`{entry}` in {path} needs `launch = {{ groups = [...], size = [...] }}`"
        ))
    })
}

/// Whether a step's file is a compiler's output.
pub fn is_ready(step: &Step) -> bool {
    let ends = ["ptx", "cubin", "fatbin", "hsaco", "co"];
    step.source
        .path
        .extension()
        .is_some_and(|own| ends.iter().any(|end| own.eq_ignore_ascii_case(end)))
}

/// With `buffers`, the kernel's pointers are held to their types too.
pub fn build(
    compiler: &dyn Compiler,
    step: &Step,
    buffers: &[Buffer],
    architecture: &str,
    cx: &Context,
) -> Result<Build> {
    let path = &step.source.path;
    if is_ready(step) {
        let image = match path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ptx")) {
            true => Ok(step.source.text.as_bytes().to_vec()),
            false => std::fs::read(path),
        };
        let image = image
            .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
        return Ok(Build { image, symbol: c_string(&step.entry)?, ..Build::default() });
    }
    let is_cuda = matches!(compiler.platform(architecture), Platform::Cuda(_));
    let unit = unit(step, buffers, if is_cuda { Tool::Nvcc } else { Tool::Hipcc })?;
    let key = xxhash_rust::xxh3::xxh3_128(format!("{unit:?}{architecture}").as_bytes());
    let entry = Store::in_scratch(cx.scratch()).entry(key, "gpu");
    if let Some(cached) = entry.load() {
        return Ok(cached);
    }
    let build = compiler.build(&unit, architecture).map_err(|error| match error.kind() {
        ErrorKind::Compile => {
            let hint = hint(&error.to_string());
            let message =
                format!("{} does not compile for {architecture}: {error}{hint}", path.display());
            Error::new(ErrorKind::Compile, message)
        }
        _ => error,
    })?;
    // Without the cache, later workers only compile again.
    let _ = entry.save(&build);
    Ok(build)
}

fn hint(log: &str) -> &'static str {
    let of_host_code = ["open source file", "file not found", "host function", "__host__ function"];
    if of_host_code.iter().any(|words| log.contains(words)) {
        "\n`entry` takes device code alone; for a file with host code or its headers, write `call` in its place"
    } else if log.contains(STEP) {
        "\nthe step's `entry` and `args` must match a __global__ function in the source"
    } else {
        ""
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text)
        .map_err(|_| Error::invalid("a source, entry or flag holds a zero byte; save it as text"))
}

fn unit(step: &Step, buffers: &[Buffer], tool: Tool) -> Result<Unit> {
    let path = step.source.path.to_string_lossy();
    let entry = replace_words(&step.entry, |mention| {
        let (_, element) = step.types.iter().find(|(name, _)| name == mention.word.text)?;
        types::name(*element, tool).filter(|_| mention.is_alone()).map(String::from)
    });
    let mut text =
        types::declarations(&types::named_by(step), tool) + &types::word_defines(step, tool)?;
    let _ = write!(text, "#line 1 {path:?}\n{}\n#line 1 \"kernmark\"\n", step.source.text);
    text += include_str!("signature.cuh");
    text += &signature_checks(step, &entry, buffers);

    let define = |(name, value): &(String, Scalar)| format!("-D{name}={}", literal(*value));
    let beside = step.source.path.parent().map(|folder| format!("-I{}", folder.display()));
    let options = step.defines.iter().map(define).chain(beside).chain(flags(step));
    Ok(Unit {
        path: c_string(&path)?,
        text: c_string(&text)?,
        entry: c_string(&entry)?,
        options: options.map(|option| c_string(&option)).collect::<Result<_>>()?,
    })
}

fn signature_checks(step: &Step, entry: &str, buffers: &[Buffer]) -> String {
    let mut text = String::new();
    let count = step.args.len();
    let _ = write!(
        text,
        "#line 1 \"{STEP}\"\nusing kernmark_entry = kernmark_check::km_kernel<decltype(&{entry})>;\n\
         static_assert(kernmark_entry::km_count == {count}, \"`args` has {count}, and the kernel takes another number\");\n",
    );
    for (index, arg) in step.args.iter().enumerate() {
        let (kind, size, what) = match arg {
            Arg::Buffer(_) => ("pointer", 8, "a buffer".into()),
            Arg::Scalar(Scalar { element, .. }) => (
                if element.is_float() { "floating" } else { "integer" },
                element.size(),
                element.to_string(),
            ),
        };
        let _ = writeln!(
            text,
            "static_assert(kernmark_entry::km_takes<{index}, kernmark_check::km_{kind}, {size}>::km_value, \
             \"argument {} is {what}, and the kernel takes another type\");",
            index + 1
        );
        let Some(buffer) = (if let Arg::Buffer(id) = arg { buffers.get(*id) } else { None }) else {
            continue;
        };
        for pointee in types::mistaken_pointees(buffer.element, buffer.role) {
            let _ = writeln!(
                text,
                "static_assert(!kernmark_entry::km_points_to<{index}, {pointee}>::km_value, \
                 \"argument {} holds {}, and the kernel takes a pointer to {pointee}\");",
                index + 1,
                buffer.element
            );
        }
    }
    text
}

/// The step's flags, with each include path as one word that holds from any folder.
fn flags(step: &Step) -> Vec<String> {
    let (mut words, mut flags) = (step.flags.iter(), Vec::new());
    while let Some(word) = words.next() {
        let folder = match &**word {
            "-I" | "--include-path" => words.next().map(|next| &**next),
            _ => word.strip_prefix("-I").or(word.strip_prefix("--include-path=")),
        };
        flags
            .push(folder.map_or(word.clone(), |folder| {
                format!("-I{}", step.folder.join(folder).display())
            }));
    }
    flags
}

/// The text of a C string that a library returned; empty for null.
///
/// # Safety
///
/// The pointer must be null, or point to text that ends in a zero.
pub unsafe fn text_at(text: *const c_char) -> String {
    if text.is_null() {
        String::new()
    } else {
        // SAFETY: the caller vouches for a pointer that is not null.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
    }
}
