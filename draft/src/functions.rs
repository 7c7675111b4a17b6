//! Finds the functions that a unit declares outside its classes.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use kernmark_core::Result;

use crate::extents::{self, Extents, Known};
use crate::parameters::{self, Buffer, Parameter, Takes};
use crate::preprocess::Unit;
use crate::syntax::{self, Node};
use crate::types::{Base, Types, inner_declarator};

/// How the names begin with which host code gives a card work.
const LAUNCHING: [&str; 5] = ["hipLaunchKernel", "cudaLaunch", "cublas", "hipblas", "cudnn"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Only a kernel can call it.
    OnDevice,
    /// It takes buffers on the host.
    Function,
    Kernel,
    /// It launches a kernel, itself or through another.
    Launcher,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::OnDevice | Self::Function => "function",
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
    pub result: Option<Buffer>,
    /// The type of the object that it returns a pointer to.
    makes: Option<String>,
    /// Whether other files can call it.
    pub is_public: bool,
    /// The files that declare or define it.
    pub files: Vec<PathBuf>,
    /// The names in its body, if it has one.
    pub words: Option<HashSet<String>>,
    /// Whether it counts its threads along a second axis.
    pub has_2d_grid: bool,
    /// Whether its own body starts OpenMP's threads.
    pub is_parallel: bool,
    pub loops: usize,
    pub extents: Extents,
}

impl Function {
    pub fn short_name(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }

    pub fn calls(&self, other: &Self) -> bool {
        self.name != other.name
            && self.words.as_ref().is_some_and(|words| words.contains(other.short_name()))
    }

    /// Whether its body has a name of this library's.
    pub fn uses_library(&self, prefix: &str) -> bool {
        self.words.iter().flatten().any(|word| word.starts_with(prefix))
    }

    pub fn buffers(&self) -> impl Iterator<Item = (&String, &Buffer)> + Clone {
        self.parameters.iter().filter_map(|own| Some((&own.name, own.buffer()?)))
    }
}

/// In the order of the text. A declaration and its definition are one.
pub fn find(unit: &Unit) -> Result<Vec<Function>> {
    let tree = syntax::parse(&unit.text)?;
    let mut finder =
        Finder { unit, types: Types::default(), found: Vec::new(), bodies: Vec::new() };
    // Each with its namespace, and whether that hides it.
    let mut left = vec![(Node::root(&tree, &unit.text), String::new(), false)];
    while let Some((node, namespace, is_hidden)) = left.pop() {
        let (namespace, is_hidden) = match (node.kind(), node.field("name").map(Node::text)) {
            ("namespace_definition", None) => (namespace, true),
            ("namespace_definition", Some(name)) => (
                format!("{namespace}{name}::"),
                is_hidden || ["detail", "details", "internal", "impl"].contains(&name),
            ),
            ("translation_unit" | "declaration_list" | "linkage_specification" | "ERROR", _) => {
                (namespace, is_hidden)
            }
            _ => {
                finder.add(node, &namespace, is_hidden);
                continue;
            }
        };
        left.extend(
            node.children().into_iter().rev().map(|child| (child, namespace.clone(), is_hidden)),
        );
    }
    Ok(finder.finish())
}

struct Finder<'a> {
    unit: &'a Unit,
    types: Types,
    found: Vec<Function>,
    /// Each with the index of its function.
    bodies: Vec<(usize, Node<'a>)>,
}

impl<'a> Finder<'a> {
    fn add(&mut self, whole: Node<'a>, namespace: &str, is_hidden: bool) {
        let (mut node, mut template) = (whole, Vec::new());
        self.types.generic.clear();
        if whole.kind() == "template_declaration" {
            template = self.template_parameters(whole);
            node = whole.children().pop().unwrap_or(whole);
        } else {
            self.types.declare(node, namespace);
        }
        let Some(mut function) = self.function(node, namespace) else { return };
        function.template = template;
        function.is_public &= !is_hidden;

        let signature =
            |own: &Function| Vec::from_iter(own.parameters.iter().map(|own| own.takes.clone()));
        let is_it = |other: &Function| {
            let has_one_body = other.words.is_none() || function.words.is_none();
            other.name == function.name
                && has_one_body
                && (signature(other) == signature(&function) || self.is_alone(other, &function))
        };
        let index = self.found.iter().position(is_it).unwrap_or(self.found.len());
        self.bodies.extend(node.field("body").map(|body| (index, body)));
        match self.found.get_mut(index) {
            Some(earlier) => merge(earlier, function),
            None => self.found.push(function),
        }
    }

    /// A declaration may spell an array as a pointer, so one with no overload goes by its length.
    fn is_alone(&self, earlier: &Function, function: &Function) -> bool {
        earlier.parameters.len() == function.parameters.len()
            && self.found.iter().filter(|own| own.name == function.name).count() == 1
    }

    fn template_parameters(&mut self, declaration: Node<'_>) -> Vec<Parameter> {
        let list = declaration.field("parameters").map(Node::children).unwrap_or_default();
        let read = |(index, own): (usize, Node<'_>)| {
            if !own.kind().contains("type_parameter") {
                return self.parameter(index, own);
            }
            let name =
                own.field("name").or(own.children().pop()).map_or("T", Node::text).to_owned();
            self.types.generic.push(name.clone());
            Parameter {
                name,
                takes: Takes::Type,
                maker: None,
                has_default: own.kind().starts_with("optional"),
            }
        };
        list.into_iter().enumerate().map(read).collect()
    }

    fn parameter(&self, index: usize, declaration: Node<'_>) -> Parameter {
        let (own, name) = self.types.declared(declaration, declaration.field("declarator"));
        Parameter {
            name: name.unwrap_or_else(|| format!("argument{}", index + 1)),
            takes: parameters::takes(own),
            maker: None,
            has_default: declaration.kind().starts_with("optional"),
        }
    }

    fn function(&self, node: Node<'_>, namespace: &str) -> Option<Function> {
        let outermost = node
            .field("declarator")
            .filter(|_| ["function_definition", "declaration"].contains(&node.kind()))?;
        let mut declarators = std::iter::successors(Some(outermost), |own| inner_declarator(*own));
        let declarator = declarators.find(|own| own.kind() == "function_declarator")?;
        let name = declarator
            .field("declarator")
            .filter(|own| own.kind() == "identifier" && own.text() != "main")?;
        let list = declarator.field("parameters")?.children();
        let list = list
            .into_iter()
            .filter(|own| own.kind().contains("parameter_declaration") && own.text() != "void");

        let head = node.text_before(name);
        let body = node.field("body");
        let names = |body: Node<'_>| {
            body.descendants()
                .filter(|own| own.kind() == "identifier")
                .map(|own| own.text().into())
                .collect()
        };
        let is_a_loop = |own: &Node<'_>| {
            ["for_", "while_", "do_"].iter().any(|start| own.kind().starts_with(start))
        };
        // A toolkit's header makes these keywords attributes.
        let is_marked = |word: &str| {
            head.contains(&format!("__{word}__")) || head.contains(&format!("(({word}))"))
        };
        let kind = if is_marked("global") {
            Kind::Kernel
        } else if is_marked("device") && !is_marked("host") {
            Kind::OnDevice
        } else if body.is_some_and(launches) {
            Kind::Launcher
        } else {
            Kind::Function
        };
        let returns_a_value =
            outermost.is(declarator) || outermost.kind() == "reference_declarator";
        Some(Function {
            name: format!("{namespace}{}", name.text()),
            kind,
            template: Vec::new(),
            parameters: list.enumerate().map(|(index, own)| self.parameter(index, own)).collect(),
            result: parameters::result(self.types.declared(node, None).0)
                .filter(|_| returns_a_value),
            makes: self.object_made(node, outermost, declarator),
            is_public: !head.split_whitespace().any(|word| word == "static"),
            files: vec![self.unit.file_at(name.start()).into()],
            words: body.map(names),
            has_2d_grid: body.is_some_and(|body| body.text().contains("Idx.y")),
            is_parallel: body.is_some_and(|own| {
                self.unit.is_parallel(own.start()..own.start() + own.text().len())
            }),
            loops: body.map_or(0, |body| body.descendants().filter(is_a_loop).count()),
            extents: Extents::default(),
        })
    }

    fn object_made(
        &self,
        node: Node<'_>,
        outermost: Node<'_>,
        declarator: Node<'_>,
    ) -> Option<String> {
        let own = self.types.declared(node, None).0;
        let pointers = own.layers.len() + usize::from(!outermost.is(declarator));
        if let (Base::Other(name), 1) = (own.base, pointers) { Some(name) } else { None }
    }

    /// Finds each object a function that makes one from nothing but numbers and buffers.
    fn add_makers(&mut self) {
        let is_an_object = |own: &Parameter| matches!(own.takes, Takes::Object { .. });
        let mut makers = HashMap::new();
        for function in self
            .found
            .iter()
            .filter(|own| own.is_public && !own.parameters.iter().any(is_an_object))
        {
            let takes: Vec<_> = function.parameters.iter().map(|own| own.takes.clone()).collect();
            if let Some(name) = function.makes.clone() {
                makers.entry(name).or_insert((function.name.clone(), takes));
            }
        }
        for parameter in self.found.iter_mut().flat_map(|own| &mut own.parameters) {
            if let Takes::Object { name: Some(name), is_pointer: true } = &parameter.takes {
                parameter.maker = makers.get(name).cloned();
            }
        }
    }

    /// Adds what depends on the functions that each calls, which may come later in the text.
    fn finish(mut self) -> Vec<Function> {
        const DEEPEST_CALL: usize = 3;
        self.add_makers();
        for _ in 0..DEEPEST_CALL {
            for &(index, body) in &self.bodies {
                let known = |name: &str| {
                    let callee = self
                        .found
                        .iter()
                        .find(|own| own.short_name() == name && own.words.is_some())?;
                    Some(Known { parameters: &callee.parameters, extents: &callee.extents })
                };
                let extents = extents::of(&self.found[index].parameters, body, &known);
                let own = &self.found[index];
                let calls_a_launcher =
                    self.found.iter().any(|other| other.kind == Kind::Launcher && own.calls(other));
                let own = &mut self.found[index];
                own.extents = extents;
                if own.kind == Kind::Function && calls_a_launcher {
                    own.kind = Kind::Launcher;
                }
                // It copies its arguments to the card, so they are the host's.
                if own.kind == Kind::Launcher && copies_to_a_card(own) {
                    own.kind = Kind::Function;
                }
            }
        }
        // The host cannot keep a result in a buffer on the card.
        self.found
            .iter_mut()
            .filter(|own| own.kind != Kind::Function)
            .for_each(|own| own.result = None);
        self.found
    }
}

fn launches(body: Node<'_>) -> bool {
    let is_launching = |name: &str| LAUNCHING.iter().any(|start| name.starts_with(start));
    body.descendants()
        .any(|own| own.kind() == "kernel_call_syntax" || own.callee().is_some_and(is_launching))
}

fn copies_to_a_card(function: &Function) -> bool {
    ["cuda", "hip"].iter().any(|vendor| {
        function.uses_library(&format!("{vendor}Malloc"))
            && function.uses_library(&format!("{vendor}MemcpyHostToDevice"))
    })
}

/// The definition has the names that its body uses, and the declaration has the defaults.
fn merge(earlier: &mut Function, mut later: Function) {
    if later.words.is_some() {
        std::mem::swap(earlier, &mut later);
    }
    earlier.files.extend(later.files);
    earlier.is_public &= later.is_public;
    for (own, other) in earlier.parameters.iter_mut().zip(later.parameters) {
        own.has_default |= other.has_default;
    }
}
