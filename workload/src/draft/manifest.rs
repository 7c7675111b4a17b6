//! Writes a manifest for the functions of a file that take the same buffers.

use std::fmt::Write;

use indexmap::IndexMap;
use kernmark_core::ElementType;

use super::functions::{Function, Kind};
use super::parameters::{Parameter, Takes};

/// Parts of the names that people give a function that the others are checked against.
const REFERENCE_WORDS: [&str; 7] = ["cpu", "ref", "gold", "host", "naive", "plain", "baseline"];

/// `None` where no function takes a buffer.
pub fn write(all: &[Function], file: &str, language: &str) -> Option<String> {
    let usable: Vec<_> = all.iter().filter(|own| own.buffers().next().is_some()).collect();
    let is_launched = |kernel: &Function| {
        usable.iter().any(|own| own.kind == Kind::Launcher && own.calls(kernel))
    };
    let is_for_a_card = usable.iter().any(|own| own.kind != Kind::Function);
    let is_wanted = |own: &&Function| match own.kind {
        Kind::Kernel => !is_launched(own),
        Kind::Launcher => true,
        Kind::Function => !is_for_a_card || is_like_a_reference(own),
    };
    let wanted: Vec<_> = usable.iter().copied().filter(is_wanted).collect();
    let fellows = |own: &Function| wanted.iter().filter(|other| takes_the_same(own, other)).count();
    // Of equals, the first in the file.
    let leader = *wanted
        .iter()
        .rev()
        .max_by_key(|own| (own.kind != Kind::Function, fellows(own), own.kind))?;

    let mut writer = Writer { leader, file, language, axes: IndexMap::new(), names: Vec::new() };
    let fitting: Vec<_> = wanted.iter().filter(|own| takes_the_same(leader, own)).collect();
    let variants: String = fitting.iter().map(|function| writer.variant(function)).collect();
    let rank = |index: &usize| (!is_like_a_reference(fitting[*index]), fitting[*index].kind);
    let reference = &writer.names[(0..fitting.len()).min_by_key(rank)?];
    let mut text = writer.head(reference) + &variants;
    for function in wanted.iter().filter(|own| !takes_the_same(leader, own)) {
        let own = Writer { leader: function, axes: IndexMap::new(), names: Vec::new(), ..writer }
            .variant(function);
        text += "\n# This takes other buffers, so it needs a manifest of its own.";
        text.extend(
            own.lines()
                .map(|line| if line.is_empty() { "\n".into() } else { format!("# {line}\n") }),
        );
    }
    Some(text)
}

fn is_like_a_reference(function: &Function) -> bool {
    REFERENCE_WORDS.iter().any(|word| function.short_name().to_lowercase().contains(word))
}

/// The element type of a buffer, where it is the same in every instance of a template.
fn fixed_element(buffer: &Parameter) -> Option<ElementType> {
    if let Takes::Buffer { element, .. } = &buffer.takes {
        ElementType::named(element)
    } else {
        None
    }
}

fn takes_the_same(one: &Function, other: &Function) -> bool {
    let element = |buffer| fixed_element(buffer).unwrap_or(ElementType::F32);
    one.buffers().map(element).eq(other.buffers().map(element))
        && one.result.is_some() == other.result.is_some()
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    if name.is_ascii() { name.into() } else { quoted(name) }
}

struct Writer<'a> {
    /// The function whose parameters name the buffers and the axes.
    leader: &'a Function,
    file: &'a str,
    language: &'a str,
    /// Each with its values and its comment.
    axes: IndexMap<String, &'static str>,
    /// Of the variants so far.
    names: Vec<String>,
}

impl Writer<'_> {
    fn head(&self, reference: &str) -> String {
        let mut text = String::from("schema = 1\n\n# Each TODO marks a guess.\n\n[axes]\n");
        for (name, values) in &self.axes {
            let _ = writeln!(text, "{} = {values}", key(name));
        }
        let _ = write!(
            text,
            "\n[verify]\nreference = {} # TODO: the variant that gives the right answer\n\n[buffers]\n",
            quoted(reference)
        );
        for buffer in self.leader.buffers() {
            let Takes::Buffer { element, is_const } = &buffer.takes else { continue };
            let (role, doubt) = match is_const {
                true => ("in", ""),
                false => ("inout", ", and \"in\" or \"out\" if it is only read or only written"),
            };
            let _ = writeln!(
                text,
                "{} = {{ type = {}, shape = [{}], role = \"{role}\" }} # TODO: its shape{doubt}",
                key(&buffer.name),
                quoted(element),
                self.size().map_or("1024".into(), quoted)
            );
        }
        if let Some(element) = self.leader.result {
            let _ = writeln!(
                text,
                "returned = {{ type = \"{element}\", shape = [1], role = \"out\" }}"
            );
        }
        text
    }

    /// The axis that is taken for the buffers' length.
    fn size(&self) -> Option<&str> {
        self.leader.parameters.iter().find(|own| own.takes == Takes::Integer).map(|own| &*own.name)
    }

    fn variant(&mut self, function: &Function) -> String {
        let short = function.short_name();
        let mut names = std::iter::once(short.to_owned())
            .chain((2..).map(|number| format!("{short}_{number}")));
        let name = names.find(|name| !self.names.contains(name)).unwrap_or_default();
        let language = match (function.kind, self.language) {
            (Kind::Function, "cuda" | "hip") => "cpp",
            (Kind::Kernel | Kind::Launcher, "cpp") => "cuda",
            (_, own) => own,
        };
        let mut text = format!(
            "\n[[variants.{}]]\nsource = {{ {language} = {} }}\n",
            key(&name),
            quoted(self.file)
        );
        self.names.push(name);
        for Parameter { name, takes, .. } in &function.parameters {
            if let Takes::Handle(library) = takes {
                let setup = format!("{library}Handle_t {name}; {library}Create(&{name});");
                let _ = writeln!(text, "setup = {}", quoted(&setup));
                break;
            }
        }
        let (call, doubts) = self.call(function);
        let todo = if doubts.is_empty() {
            String::new()
        } else {
            format!(" # TODO: {}", doubts.join(", "))
        };
        let _ = writeln!(text, "call = {}{todo}", quoted(&call));
        if let Some(library) =
            ["cublas", "hipblas", "cudnn"].into_iter().find(|own| function.uses_library(own))
        {
            let _ = writeln!(text, "flags = [\"-l{library}\"]");
        }
        text
    }

    /// The statement, and what in it only the user can know.
    fn call(&mut self, function: &Function) -> (String, Vec<String>) {
        let (mut call, mut doubts) = (function.name.clone(), Vec::new());
        let is_needed = |own: &&Parameter| !own.has_default || own.takes == Takes::Type;
        let template =
            function.template.iter().take_while(is_needed).map(|own| self.template_argument(own));
        let template: Vec<_> = template.collect();
        if !template.is_empty() {
            call += &format!("<{}>", template.join(", "));
        }
        if function.kind == Kind::Kernel {
            call += &format!("<<<({} + 255) / 256, 256>>>", self.size().unwrap_or("1024"));
            doubts.push("its grid".into());
        }
        let mut arguments = Vec::new();
        for parameter in &function.parameters {
            let guess = match &parameter.takes {
                Takes::Buffer { .. } => self.leaders_name(function, parameter),
                Takes::Stream => "stream".into(),
                Takes::Handle(_) => parameter.name.clone(),
                _ if parameter.has_default => break,
                Takes::Integer => {
                    let name = self.leaders_name(function, parameter);
                    self.axes.insert(name.clone(), "[1024] # TODO: its values");
                    name
                }
                other => {
                    doubts.push(format!("the value of `{}`", parameter.name));
                    String::from(match other {
                        Takes::Float => "1.0f",
                        Takes::Bool => "false",
                        _ => "{}",
                    })
                }
            };
            arguments.push(guess);
        }
        // A compiler removes a call whose result is not used.
        let kept = if function.result.is_some() { "*returned = " } else { "" };
        (format!("{kept}{call}({})", arguments.join(", ")), doubts)
    }

    fn template_argument(&mut self, parameter: &Parameter) -> String {
        let leaders_type = self.leader.template.iter().find(|own| own.takes == Takes::Type);
        let (name, values) = match parameter.takes {
            Takes::Type => (&leaders_type.unwrap_or(parameter).name, "[\"f32\"] # TODO: its types"),
            Takes::Bool => (&parameter.name, "[0] # TODO: 0, 1 or both"),
            _ => (&parameter.name, "[32] # TODO: its values"),
        };
        self.axes.entry(name.clone()).or_insert(values);
        name.clone()
    }

    /// What the leader calls a buffer or an integer: the same but for case and a prefix such as `d_`,
    /// or else what it has at that position.
    fn leaders_name(&self, function: &Function, parameter: &Parameter) -> String {
        let of_its_kind = |function: &Function| -> Vec<String> {
            let is_alike = |own: &&Parameter| {
                std::mem::discriminant(&own.takes) == std::mem::discriminant(&parameter.takes)
            };
            function.parameters.iter().filter(is_alike).map(|own| own.name.clone()).collect()
        };
        let stem =
            |name: &str| name.trim_start_matches("d_").trim_start_matches("h_").to_lowercase();
        let (own, leaders) = (of_its_kind(function), of_its_kind(self.leader));
        let namesake = |name: &String| leaders.iter().find(|other| stem(other) == stem(name));
        let by_position = own
            .iter()
            .zip(&leaders)
            .find(|(name, _)| **name == parameter.name)
            .map(|(_, name)| name);
        let goes_by_position =
            own.len() == leaders.len() && own.iter().any(|name| namesake(name).is_none());
        let found = if goes_by_position { by_position } else { namesake(&parameter.name) };
        found.unwrap_or(&parameter.name).clone()
    }
}
