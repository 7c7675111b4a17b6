//! What a declaration's type is, through the unit's typedefs.

use std::collections::HashMap;

use kernmark_core::ElementType::{self, *};

use crate::syntax::Node;

/// A deeper type is no buffer, and would only use up the stack.
const MOST_DEPTH: usize = 8;

/// One number, or a few of one type that lie side by side, as in a complex number.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers {
    /// An element type's name, or that of a template's parameter.
    pub element: String,
    pub lanes: u64,
    /// How code names the whole.
    pub spelling: String,
    /// Whether a buffer's own pointer points to this very type.
    pub is_plain: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Base {
    Void,
    Numbers(Numbers),
    Vector(Numbers),
    Span(Numbers),
    /// With its first value.
    Enum(String),
    /// With its name, which is empty for a function.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Layer {
    Pointer,
    /// With its extent as it is written.
    Array(Option<String>),
}

#[derive(Clone, Debug)]
pub struct Type {
    pub base: Base,
    /// Whether the base is.
    pub is_const: bool,
    /// The outermost first.
    pub layers: Vec<Layer>,
    pub is_reference: bool,
}

impl Type {
    fn of(base: Base) -> Self {
        Self { base, is_const: false, layers: Vec::new(), is_reference: false }
    }

    /// The numbers that a value of it is, if it is no more than that.
    fn numbers(&self) -> Option<Numbers> {
        let Base::Numbers(own) = &self.base else { return None };
        let extent = |layer: &Layer| {
            if let Layer::Array(Some(text)) = layer { text.parse().ok() } else { None }
        };
        let lanes = self
            .layers
            .iter()
            .try_fold(own.lanes, |lanes, layer| lanes.checked_mul(extent(layer)?))?;
        Some(Numbers { lanes, ..own.clone() })
    }
}

/// The types that a unit has declared so far, by their names without a namespace.
#[derive(Default)]
pub struct Types {
    known: HashMap<String, Type>,
    /// The parameters of the template that is being read.
    pub generic: Vec<String>,
}

impl Types {
    /// Takes note of a typedef, an alias, a struct or an enum.
    pub fn declare(&mut self, node: Node<'_>, namespace: &str) {
        let specifier = node.field("type").unwrap_or(node);
        if let Some(name) = specifier.field("name").filter(|_| specifier.field("body").is_some()) {
            let tag = if specifier.kind() == "struct_specifier" { "struct " } else { "" };
            let own =
                self.defined(specifier, namespace, format!("{tag}{namespace}{}", name.text()));
            self.known.insert(name.text().into(), own);
        }
        let named = match node.kind() {
            "type_definition" => node
                .fields("declarator")
                .into_iter()
                .map(|own| self.declared(node, Some(own)))
                .collect(),
            "alias_declaration" => {
                let own = self.declared(specifier, specifier.field("declarator")).0;
                vec![(own, node.field("name").map(|name| name.text().into()))]
            }
            _ => Vec::new(),
        };
        for (mut own, name) in named {
            let Some(name) = name else { continue };
            if specifier.field("body").is_some() && own.layers.is_empty() {
                own = self.defined(specifier, namespace, format!("{namespace}{name}"));
            }
            self.known.insert(name, own);
        }
    }

    /// A struct or an enum with a body.
    fn defined(&self, specifier: Node<'_>, namespace: &str, spelling: String) -> Type {
        let members = specifier.field("body").map(Node::children).unwrap_or_default();
        if specifier.kind() == "enum_specifier" {
            let scope = specifier
                .field("name")
                .filter(|name| specifier.text_before(*name).contains("class"));
            let scope = scope.map(|name| format!("{}::", name.text())).unwrap_or_default();
            let first =
                members.iter().find_map(|member| member.field("name")).map_or("0", Node::text);
            return Type::of(Base::Enum(format!("{namespace}{scope}{first}")));
        }
        let fields = members.iter().filter(|member| member.kind() == "field_declaration");
        let fields = fields
            .flat_map(|field| field.fields("declarator").into_iter().map(move |own| (*field, own)));
        let data = fields
            .filter(|(_, own)| own.descendants().all(|part| part.kind() != "function_declarator"));
        let all: Option<Vec<_>> =
            data.map(|(field, own)| self.declared(field, Some(own)).0.numbers()).collect();
        Type::of(match all.as_deref() {
            Some(all @ [first, ..])
                if specifier.kind() == "struct_specifier"
                    && all.iter().all(|own| own.element == first.element) =>
            {
                let lanes = all.iter().fold(0_u64, |sum, own| sum.saturating_add(own.lanes));
                Base::Numbers(Numbers {
                    element: first.element.clone(),
                    lanes,
                    spelling,
                    is_plain: false,
                })
            }
            _ => Base::Other(spelling),
        })
    }

    /// The type and the name that a declarator gives, in a declaration.
    pub fn declared(
        &self,
        declaration: Node<'_>,
        declarator: Option<Node<'_>>,
    ) -> (Type, Option<String>) {
        self.declared_within(declaration, declarator, 0)
    }

    fn declared_within(
        &self,
        declaration: Node<'_>,
        mut declarator: Option<Node<'_>>,
        depth: usize,
    ) -> (Type, Option<String>) {
        let mut own = match declaration.field("type") {
            Some(specifier) if depth < MOST_DEPTH => self.named(specifier, depth),
            _ => Type::of(Base::Other(String::new())),
        };
        let is_const = declaration
            .children()
            .iter()
            .any(|part| part.kind() == "type_qualifier" && part.text() == "const");
        own.is_const |= is_const && !own.layers.contains(&Layer::Pointer);
        while let Some(part) = declarator {
            match part.kind().trim_start_matches("abstract_") {
                "pointer_declarator" => own.layers.insert(0, Layer::Pointer),
                "array_declarator" => {
                    own.layers.insert(0, Layer::Array(part.field("size").map(Node::words)))
                }
                "reference_declarator" => own.is_reference = true,
                "function_declarator" => own.base = Base::Other(String::new()),
                "parenthesized_declarator" => {}
                _ => return (own, Some(part.text().into())),
            }
            declarator = inner_declarator(part);
        }
        (own, None)
    }

    fn named(&self, specifier: Node<'_>, depth: usize) -> Type {
        let mut last = specifier;
        while let Some(name) = last.field("name").filter(|_| last.kind() != "template_type") {
            last = name;
        }
        let (spelling, name) = (specifier.words(), last.words());
        if last.kind() == "template_type" {
            return self.of_template(last, spelling, depth);
        }
        if self.generic.contains(&name) {
            return Type::of(Base::Numbers(Numbers {
                element: name,
                lanes: 1,
                spelling,
                is_plain: true,
            }));
        }
        // What a project calls `half` or `uint` is its own.
        let built_in =
            || Type::of(built_in(&name, &spelling).unwrap_or(Base::Other(spelling.clone())));
        self.known.get(&name).cloned().unwrap_or_else(built_in)
    }

    fn of_template(&self, template: Node<'_>, spelling: String, depth: usize) -> Type {
        let arguments = template.arguments();
        let first = arguments
            .first()
            .map(|own| self.declared_within(*own, own.field("declarator"), depth + 1).0);
        let numbers = first.as_ref().and_then(Type::numbers);
        let count = arguments.get(1).and_then(|own| own.text().parse::<u64>().ok());
        let as_one = |own: Numbers, count: u64| {
            Base::Numbers(Numbers {
                lanes: own.lanes.saturating_mul(count),
                spelling: spelling.clone(),
                is_plain: false,
                ..own
            })
        };
        let base = match (template.field("name").map_or("", Node::text), numbers, count) {
            ("vector", Some(own), _) if own.element != "bool" => Base::Vector(own),
            ("span", Some(own), _) => Base::Span(own),
            ("complex", Some(own), _) => as_one(own, 2),
            ("array", Some(own), Some(count)) => as_one(own, count),
            _ => Base::Other(spelling.clone()),
        };
        let is_const = matches!(base, Base::Span(_)) && first.is_some_and(|own| own.is_const);
        Type { is_const, ..Type::of(base) }
    }
}

/// The declarator within another.
pub fn inner_declarator(part: Node<'_>) -> Option<Node<'_>> {
    let has_no_field = part.kind().ends_with("reference_declarator")
        || part.kind().ends_with("parenthesized_declarator");
    if has_no_field { part.children().pop() } else { part.field("declarator") }
}

/// A type of the language, of its library or of a vendor's.
fn built_in(name: &str, spelling: &str) -> Option<Base> {
    if name == "void" {
        return Some(Base::Void);
    }
    let (element, lanes) =
        element_of(name).map(|element| (element, 1)).or_else(|| short_vector(name))?;
    // These have the size of a buffer's type, and are yet another to C++.
    let is_plain = lanes == 1 && name != "char" && name.matches("long").count() < 2;
    Some(Base::Numbers(Numbers {
        element: element.to_string(),
        lanes,
        spelling: spelling.into(),
        is_plain,
    }))
}

fn element_of(name: &str) -> Option<ElementType> {
    let words: Vec<_> = name.split(' ').collect();
    let has = |word: &str| words.contains(&word);
    if words
        .iter()
        .all(|word| ["signed", "unsigned", "char", "short", "int", "long"].contains(word))
    {
        let bits = [("char", 8), ("short", 16), ("long", 64)]
            .into_iter()
            .find(|(word, _)| has(word))
            .map_or(32, |(_, bits)| bits);
        return ElementType::named(&format!("{}{bits}", if has("unsigned") { 'u' } else { 'i' }));
    }
    Some(match name {
        "float" | "float32_t" => F32,
        "double" | "float64_t" => F64,
        "half" | "__half" | "_Float16" => F16,
        "__nv_bfloat16" | "nv_bfloat16" | "__hip_bfloat16" => Bf16,
        "__nv_fp8_e4m3" | "__hip_fp8_e4m3" => F8e4m3,
        "__nv_fp8_e5m2" | "__hip_fp8_e5m2" => F8e5m2,
        "bool" => Bool,
        "uchar" | "u_char" => U8,
        "ushort" => U16,
        "uint" => U32,
        "size_t" | "uintptr_t" | "ulong" => U64,
        "ptrdiff_t" | "ssize_t" | "intptr_t" | "off_t" => I64,
        _ => {
            return ElementType::named(
                &name.strip_suffix("_t")?.replace("uint", "u").replace("int", "i"),
            );
        }
    })
}

/// Such as CUDA's `float4`.
fn short_vector(name: &str) -> Option<(ElementType, u64)> {
    match name {
        "cuComplex" | "cuFloatComplex" | "cufftComplex" => Some((F32, 2)),
        "cuDoubleComplex" | "cufftDoubleComplex" => Some((F64, 2)),
        _ => {
            let stem = name.strip_suffix(['2', '3', '4'])?;
            Some((element_of(stem)?, name[stem.len()..].parse().ok()?))
        }
    }
}
