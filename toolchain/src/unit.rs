//! The text that a compiler is given for one of a step's sources.

use kernmark_core::{ElementType, Result, Source, Step};

use crate::compiler::{Tool, has_ending};
use crate::wrapper::{CALL, ENTRY, Wrapper};
use crate::{flags, types};

pub struct Unit<'a> {
    pub source: &'a Source,
    pub text: String,
    /// It tells the compiler the language.
    pub extension: &'static str,
}

impl<'a> Unit<'a> {
    /// The step's first source, with code before it and after it.
    pub fn first(wrapper: &Wrapper<'a>, before: &str, after: &str) -> Result<Self> {
        let Wrapper { step, tool, .. } = *wrapper;
        let head = head(step, tool, wrapper.elements()?, before)?;
        let text = format!("{head}{}{after}", embedded(&step.source));
        Ok(Self { source: &step.source, text, extension: extension(tool) })
    }

    /// One of its other sources, in the language that its name says.
    pub fn linked(step: &'a Step, tool: Tool, index: usize) -> Result<Self> {
        let source = &step.linked[index];
        let language = match tool {
            _ if has_ending(&source.path, &["c"]) => Tool::C,
            Tool::C | Tool::Nvcc if has_ending(&source.path, &["cpp", "cc", "cxx"]) => Tool::Cpp,
            _ => tool,
        };
        // Several of the files may have a `main`.
        let head = head(step, language, Vec::new(), "")?;
        let text = format!("{head}#define main kernmark_unused_main_{index}\n{}", embedded(source));
        Ok(Self { source, text, extension: extension(language) })
    }
}

fn extension(language: Tool) -> &'static str {
    match language {
        Tool::C => "c",
        Tool::Cpp => "cpp",
        Tool::Nvcc => "cu",
        Tool::Hipcc => "hip",
    }
}

/// The step's macros come after the headers, which one named `N` or `T` could break.
fn head(step: &Step, tool: Tool, mut elements: Vec<ElementType>, own: &str) -> Result<String> {
    let part = if step.call.is_some() { CALL } else { ENTRY };
    let mut text = format!("#line 1 \"{part}\"\n");
    if tool == Tool::Hipcc {
        text += "#include <hip/hip_runtime.h>\n";
    }
    elements.extend(types::named_by(step));
    text += &types::declarations(&elements, tool);
    text += own;
    for (name, value) in step.defines.iter().filter(|_| step.source.language != "c") {
        text += &format!("#define {name} {}\n", flags::literal(*value));
    }
    Ok(text + &types::word_defines(step, tool)?)
}

/// The text is the one read when the run began, so an edit meanwhile cannot mix two versions.
/// `#line` makes messages name its own file.
fn embedded(source: &Source) -> String {
    let path = source.path.to_string_lossy();
    let path = path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    // Compilers warn of it in the file that they are given.
    let text = source.text.replace("#pragma once", "");
    format!("#line 1 \"{path}\"\n{text}\n\n")
}
