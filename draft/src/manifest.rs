//! Writes the text of a manifest.

use std::fmt::Write;

use kernmark_core::ElementType;

use crate::call::{Layout, RETURNED};
use crate::choose::{Family, takes_the_same};
use crate::functions::{Function, Kind};
use crate::language::Language;
use crate::parameters::{Buffer, Passing};

/// Of the functions that are no variant, so many are written out, and so many more are named.
const MOST_WRITTEN: usize = 8;
const MOST_NAMED: usize = 20;

/// Without `init`, an integer is below this.
const USUAL_INTEGERS: u32 = 100;

/// How the sources are built. Paths are as the manifest names them.
pub struct Build {
    pub language: Language,
    pub source: String,
    pub link: Vec<String>,
    pub flags: Vec<String>,
    pub compile_commands: Option<String>,
    /// What the user must see to.
    pub notes: Vec<String>,
}

/// `others` are all functions that could be variants.
pub fn write(family: &Family<'_>, others: &[&Function], build: &Build) -> String {
    let mut writer =
        Writer { build, layout: Layout::new(family.leader, build.language), names: Vec::new() };
    let variants: String = family.members.iter().map(|own| writer.variant(own)).collect();
    let mut text = writer.head(family) + &variants;

    let is_left = |own: &&Function| {
        own.buffers().next().is_some()
            && !family.members.iter().any(|member| std::ptr::eq(*member, *own))
    };
    let (alike, unlike): (Vec<_>, Vec<_>) =
        others.iter().copied().filter(is_left).partition(|own| takes_the_same(family.leader, own));
    for function in alike.iter().take(MOST_WRITTEN) {
        text += "\n# This takes the same buffers. If it gives the same answer too, make it a variant.\n";
        text.extend(writer.variant(function).lines().skip(1).map(|line| format!("# {line}\n")));
    }
    let names: Vec<_> = alike
        .iter()
        .skip(MOST_WRITTEN)
        .chain(&unlike)
        .take(MOST_NAMED)
        .map(|own| &*own.name)
        .collect();
    if !names.is_empty() {
        let _ = writeln!(
            text,
            "\n# `kernmark init --function NAME` drafts a manifest for another: {}",
            names.join(", ")
        );
    }
    text
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list<'a>(all: impl IntoIterator<Item = &'a String>) -> String {
    let item =
        |text: &String| if text.parse::<i64>().is_ok() { text.clone() } else { quoted(text) };
    format!("[{}]", all.into_iter().map(item).collect::<Vec<_>>().join(", "))
}

fn key(name: &str) -> String {
    if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        name.into()
    } else {
        quoted(name)
    }
}

struct Writer<'a> {
    build: &'a Build,
    layout: Layout<'a>,
    /// Of the variants so far.
    names: Vec<String>,
}

impl Writer<'_> {
    fn head(&self, family: &Family<'_>) -> String {
        let Build { language, source, link, flags, compile_commands, notes } = self.build;
        let mut text = String::from("schema = 1\n");
        text.extend(
            compile_commands.iter().map(|path| format!("compile_commands = {}\n", quoted(path))),
        );
        text += "\n# Each TODO marks a guess.\n";
        text.extend(
            notes.iter().map(|note| format!("# TODO: {}\n", kernmark_core::text::printable(note))),
        );

        let _ =
            writeln!(text, "\n[shared]\nsource = {{ {} = {} }}", language.name(), quoted(source));
        for (name, words) in
            [("link", link), ("flags", flags)].into_iter().filter(|(_, words)| !words.is_empty())
        {
            let _ = writeln!(text, "{name} = {}", list(words));
        }
        text += "\n[axes]\n";
        text.extend(
            self.layout.axes.iter().map(|(name, values)| format!("{} = {values}\n", key(name))),
        );
        let leader = family.members.iter().position(|own| std::ptr::eq(*own, family.leader));
        let reference = quoted(&self.names[leader.unwrap_or(0)]);
        let _ = writeln!(
            text,
            "\n[verify]\nreference = {reference} # TODO: the variant that gives the right answer\n\n[buffers]"
        );
        for (name, buffer) in family.leader.buffers() {
            text += &match buffer.is_const {
                true => self.buffer(name, buffer, "in", " # TODO: its shape"),
                false => self.buffer(
                    name,
                    buffer,
                    "inout",
                    " # TODO: its shape, and \"in\" or \"out\" if it is only read or only written",
                ),
            };
        }
        if let Some(result) = &family.leader.result {
            text += &self.buffer(
                RETURNED,
                result,
                "out",
                if result.passing == Passing::Vector { " # TODO: its shape" } else { "" },
            );
        }
        text
    }

    fn buffer(
        &self,
        name: &str,
        Buffer { numbers, .. }: &Buffer,
        role: &str,
        comment: &str,
    ) -> String {
        let lanes = (numbers.lanes > 1).then(|| numbers.lanes.to_string());
        let shape = list(self.layout.shapes[name].iter().chain(&lanes));
        // A template's type that has a default is no axis.
        let element = ElementType::named(&numbers.element);
        let is_an_axis = self.layout.axes.contains_key(&numbers.element);
        let name_of_type = if element.is_some() || is_an_axis { &numbers.element } else { "f32" };
        // It may hold indices.
        let is_wide_integer = element.is_some_and(|own| !own.is_float() && own.size() >= 4);
        let init = match is_wide_integer && role != "out" && self.layout.size < USUAL_INTEGERS {
            true => format!(", init = {{ uniform = [0, {}] }}", self.layout.size),
            false => String::new(),
        };
        format!(
            "{} = {{ type = {}, shape = {shape}, role = \"{role}\"{init} }}{comment}\n",
            key(name),
            quoted(name_of_type)
        )
    }

    fn variant(&mut self, function: &Function) -> String {
        let short = function.short_name();
        let mut names = std::iter::once(short.to_owned())
            .chain((2..).map(|number| format!("{short}_{number}")));
        let name = names.find(|name| !self.names.contains(name)).unwrap_or_default();
        let mut text = format!("\n[[variants.{}]]\n", key(&name));
        self.names.push(name);
        if function.kind == Kind::Function && self.build.language.is_for_a_card() {
            let _ = writeln!(text, "source = {{ cpp = {} }}", quoted(&self.build.source));
        }

        let code = self.layout.code(function);
        if !code.setup.is_empty() {
            let _ = writeln!(text, "setup = {}", quoted(&code.setup.join(" ")));
        }
        if !code.pack.is_empty() {
            let _ = writeln!(
                text,
                "pack = {{ reads = {}, call = {} }}",
                list(&code.pack_reads),
                quoted(&code.pack.join(" "))
            );
        }
        let todo = if code.doubts.is_empty() {
            String::new()
        } else {
            format!(" # TODO: {}", code.doubts.join(", "))
        };
        let _ = writeln!(text, "call = {}{todo}", quoted(&code.call));
        if let Some(library) =
            ["cublas", "hipblas", "cudnn"].into_iter().find(|own| function.uses_library(own))
        {
            let _ = writeln!(text, "flags = [\"-l{library}\"]");
        }
        text
    }
}
