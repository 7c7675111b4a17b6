//! Checks a file that is compiled already, as far as that can be done with no card.

use std::process::{Command, Stdio};

use kernmark_core::{Arg, Context, Error, ErrorKind, Result, Step};
use kernmark_host::tokens::{Token, tokens};

use crate::{Build, Compiler};

/// How an ELF file, a fat binary and clang's two kinds of bundle start.
const MAGIC: [&[u8]; 4] = [b"\x7fELF", b"\x50\xed\x55\xba", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"];

/// Returns what is left unchecked, if anything.
pub fn check(
    compiler: &dyn Compiler,
    step: &Step,
    build: &mut Build,
    architecture: &str,
    cx: &Context,
) -> Result<Option<String>> {
    let path = step.source.path.display();
    let refuse = |why: String| Error::new(ErrorKind::Compile, format!("{path} {why}"));
    if !step.source.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ptx")) {
        if !MAGIC.iter().any(|magic| build.image.starts_with(magic)) {
            return Err(refuse("holds no compiled code; build it again".into()));
        }
        return Ok(Some(format!("{path} is compiled already, so only a device can check it")));
    }

    let ptx = &*step.source.text;
    let kernel = kernel_head(ptx, &step.entry)
        .filter(|_| ptx.contains(".version") && architecture.starts_with("sm_"))
        .ok_or_else(|| refuse(format!("is not PTX with an `.entry` named `{}`", step.entry)))?;
    let (taken, given) = (parameter_sizes(&kernel), argument_sizes(step));
    if taken != given {
        return Err(refuse(format!(
            "takes parameters of {taken:?} bytes, and `args` has {given:?}"
        )));
    }
    build.most_threads = most_threads(ptx, &step.entry);

    let Some(ptxas) = kernmark_toolchain::find_ptxas() else {
        return Ok(Some(format!(
            "{path} needs ptxas to be checked; `pip install nvidia-cuda-nvcc`"
        )));
    };
    let has_suffix = ptx.contains(&format!(".target {architecture}a"));
    let mut command = Command::new(ptxas);
    command.arg(format!("-arch={architecture}{}", if has_suffix { "a" } else { "" })).arg("-v");
    let done = tempfile::NamedTempFile::new_in(cx.scratch())
        .and_then(|cubin| {
            command.arg(&step.source.path).arg("-o").arg(cubin.path()).stdin(Stdio::null()).output()
        })
        .map_err(|error| Error::unavailable(format!("cannot run ptxas: {error}")))?;
    let (kernels, messages) = compiler.read_log(&String::from_utf8_lossy(&done.stderr));
    if !done.status.success() {
        return Err(refuse(format!("does not assemble for {architecture}:\n{messages}")));
    }
    build.needs = kernels.into_iter().find(|kernel| kernel.name == step.entry).unwrap_or_default();
    build.log = messages;
    Ok(None)
}

/// The bytes of each of a step's arguments.
pub fn argument_sizes(step: &Step) -> Vec<usize> {
    let size = |arg: &Arg| if let Arg::Scalar(scalar) = arg { scalar.element.size() } else { 8 };
    step.args.iter().map(size).collect()
}

/// A kernel's parameters and directives, from its name up to its body.
fn kernel_head<'a>(ptx: &'a str, name: &str) -> Option<Vec<Token<'a>>> {
    let heads = ptx.split(".entry").skip(1).filter_map(|rest| rest.split('{').next());
    heads.map(tokens).find(|head| head.first().is_some_and(|own| own.text == name))
}

/// From declarations such as `.param .u32 n` and `.param .align 4 .b8 pair[8]`.
fn parameter_sizes(head: &[Token<'_>]) -> Vec<usize> {
    let size = |declaration: &[Token<'_>]| {
        let bits_of = |token: &Token<'_>| {
            token.text.strip_prefix(['b', 'f', 's', 'u'])?.parse::<usize>().ok()
        };
        let bits = declaration.iter().find_map(bits_of).unwrap_or(0);
        let count = declaration.iter().skip_while(|token| token.text != "[").nth(1);
        (bits / 8).saturating_mul(count.and_then(|count| count.text.parse().ok()).unwrap_or(1))
    };
    head.split(|token| token.text == "param").skip(1).map(size).collect()
}

/// The threads that a kernel's `.maxntid` or `.reqntid` allows a block.
pub fn most_threads(ptx: &str, name: &str) -> Option<u64> {
    let head = kernel_head(ptx, name)?;
    let start = head.iter().position(|token| ["maxntid", "reqntid"].contains(&token.text))?;
    let extents = head[start + 1..].iter().filter(|token| token.text != ",");
    Some(extents.map_while(|token| token.text.parse().ok()).fold(1, u64::saturating_mul))
}
