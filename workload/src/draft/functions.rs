//! Finds the functions that a file defines outside its classes.

use std::collections::HashSet;

use kernmark_core::ElementType;
use kernmark_host::tokens::{Token, tokens};

use super::parameters::{self, Parameter, Takes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It runs on the host alone.
    Function,
    Kernel,
    /// It launches a kernel, itself or through another.
    Launcher,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Kernel => "kernel",
            Self::Launcher => "launcher",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    /// With its namespaces.
    pub name: String,
    pub kind: Kind,
    pub template: Vec<Parameter>,
    pub parameters: Vec<Parameter>,
    /// The type of the number that it returns. It is `f64` where that type is not known.
    pub result: Option<ElementType>,
    /// The words in its body.
    words: HashSet<String>,
}

impl Function {
    pub fn short_name(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }

    pub fn calls(&self, other: &Self) -> bool {
        self.words.contains(other.short_name())
    }

    /// Whether its body has a name of this library's.
    pub fn uses_library(&self, prefix: &str) -> bool {
        self.words.iter().any(|word| word.starts_with(prefix))
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Parameter> + Clone {
        self.parameters.iter().filter(|own| matches!(own.takes, Takes::Buffer { .. }))
    }
}

/// The kernels, the launchers, and the other functions that take a buffer.
pub fn find(code: &str) -> Vec<Function> {
    let all = tokens(code);
    let (mut found, mut namespaces) = (Vec::<Function>::new(), Vec::new());
    let (mut start, mut index) = (0, 0);
    while let Some(token) = all.get(index) {
        let head = &all[start..index];
        index += 1;
        match token.text {
            ";" => {}
            "}" => drop(namespaces.pop()),
            "{" if namespace(head).is_some() => namespaces.extend(namespace(head)),
            "{" => {
                let body = inside(&all[index..], "{", "}");
                index = all.len().min(index + body.len() + 1);
                found.extend(function(head, body, &namespaces.concat(), &found));
            }
            _ => continue,
        }
        start = index;
    }
    found
}

/// What a block puts before the names in it, if it is a namespace or an `extern "C"`.
fn namespace(head: &[Token<'_>]) -> Option<String> {
    if head.last()?.text.starts_with("\"C") {
        return Some(String::new());
    }
    let keyword = head.iter().position(|token| token.text == "namespace")?;
    let name: String = head[keyword + 1..].iter().map(|token| token.text).collect();
    Some(if name.is_empty() { name } else { name + "::" })
}

/// What follows an opening bracket, up to its closing one.
fn inside<'a>(rest: &'a [Token<'a>], opening: &str, closing: &str) -> &'a [Token<'a>] {
    let mut depth = 1;
    let closes = |token: &Token<'_>| {
        depth += i32::from(token.text == opening) - i32::from(token.text == closing);
        depth == 0
    };
    &rest[..rest.iter().position(closes).unwrap_or(rest.len())]
}

fn function(
    head: &[Token<'_>],
    body: &[Token<'_>],
    namespace: &str,
    earlier: &[Function],
) -> Option<Function> {
    let has = |word: &str| head.iter().any(|token| token.text == word);
    let (name, list) = name_and_parameters(head)?;
    if name == "main" || has("operator") || has("__device__") && !has("__host__") {
        return None;
    }
    let template = head.iter().rposition(|token| token.text == "template");
    let template =
        template.and_then(|start| head.get(start + 2..)).map(|rest| inside(rest, "<", ">"));
    let template = parameters::read(template.unwrap_or_default(), &[]);
    let mut function = Function {
        name: format!("{namespace}{name}"),
        kind: Kind::Function,
        parameters: parameters::read(list, &template),
        template,
        result: None,
        words: body.iter().map(|token| token.text.to_owned()).collect(),
    };
    let launching = ["<<<", "hipLaunchKernel", "cudaLaunch", "cublas", "hipblas", "cudnn"];
    let launches = body.iter().any(|token| launching.iter().any(|own| token.text.starts_with(own)));
    if has("__global__") {
        function.kind = Kind::Kernel;
    } else if launches
        || earlier.iter().any(|other| other.kind != Kind::Function && function.calls(other))
    {
        function.kind = Kind::Launcher;
    }
    function.result = result_of(head, name).filter(|_| function.kind == Kind::Function);
    let is_of_use = function.kind != Kind::Function || function.buffers().next().is_some();
    is_of_use.then_some(function)
}

/// From the words before its name.
fn result_of(head: &[Token<'_>], name: &str) -> Option<ElementType> {
    let before = head.iter().take_while(|token| token.text != name);
    let words: Vec<_> = before.map(|token| token.text).collect();
    let last = *words.last()?;
    let mut known = (0..words.len()).filter_map(|start| parameters::element_of(&words[start..]));
    let is_no_number = words.contains(&"void") || ["*", "&", ">"].contains(&last);
    (!is_no_number).then(|| known.next().unwrap_or(ElementType::F64))
}

/// From the last brackets of a head that are no attribute's. A member of a class has none.
fn name_and_parameters<'a>(head: &'a [Token<'a>]) -> Option<(&'a str, &'a [Token<'a>])> {
    let (mut found, mut index) = (None, 2);
    while index < head.len() {
        if head[index].text == "(" {
            let (before, name) = (head[index - 2].text, head[index - 1]);
            let list = inside(&head[index + 1..], "(", ")");
            let is_attribute =
                name.text == "noexcept" || name.text.starts_with("__") && name.text.ends_with("__");
            if !is_attribute {
                found = (name.is_word() && !["::", ":", ",", "="].contains(&before))
                    .then_some((name.text, list));
            }
            index += list.len();
        }
        index += 1;
    }
    found
}
