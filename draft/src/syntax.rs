//! The parser's tree, with the text that it is of.

use kernmark_core::{Error, Result};
use tree_sitter::{Parser, Tree};

/// CUDA's grammar holds C++'s, and enough of C's.
pub fn parse(text: &str) -> Result<Tree> {
    let mut parser = Parser::new();
    let tree = parser
        .set_language(&tree_sitter_cuda::LANGUAGE.into())
        .ok()
        .and_then(|()| parser.parse(text, None));
    tree.ok_or_else(|| Error::unavailable("the parser does not start"))
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    own: tree_sitter::Node<'a>,
    code: &'a str,
}

impl<'a> Node<'a> {
    pub fn root(tree: &'a Tree, code: &'a str) -> Self {
        Self { own: tree.root_node(), code }
    }

    fn with(self, own: tree_sitter::Node<'a>) -> Self {
        Self { own, ..self }
    }

    /// The grammar's name for it.
    pub fn kind(self) -> &'a str {
        self.own.kind()
    }

    pub fn text(self) -> &'a str {
        self.code.get(self.own.byte_range()).unwrap_or_default()
    }

    /// On one line, with single spaces.
    pub fn words(self) -> String {
        self.text().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Its text up to one of its parts.
    pub fn text_before(self, part: Self) -> &'a str {
        self.code.get(self.start()..part.start()).unwrap_or_default()
    }

    pub fn start(self) -> usize {
        self.own.start_byte()
    }

    pub fn is(self, other: Self) -> bool {
        self.own == other.own
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.own.child_by_field_name(name).map(|own| self.with(own))
    }

    pub fn fields(self, name: &str) -> Vec<Self> {
        self.own
            .children_by_field_name(name, &mut self.own.walk())
            .map(|own| self.with(own))
            .collect()
    }

    /// Without punctuation and keywords.
    pub fn children(self) -> Vec<Self> {
        self.own.named_children(&mut self.own.walk()).map(|own| self.with(own)).collect()
    }

    pub fn parent(self) -> Option<Self> {
        self.own.parent().map(|own| self.with(own))
    }

    /// Itself and all within it, in the order of the text.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        let mut left = vec![self];
        std::iter::from_fn(move || {
            let next = left.pop()?;
            left.extend(next.children().into_iter().rev());
            Some(next)
        })
    }

    /// The expression within brackets and casts.
    pub fn bare(mut self) -> Self {
        loop {
            let inner = match self.kind() {
                "parenthesized_expression" => self.children().pop(),
                "cast_expression" => self.field("value"),
                "call_expression" if self.callee().is_some_and(|name| name.ends_with("_cast")) => {
                    self.arguments().pop()
                }
                _ => None,
            };
            match inner {
                Some(inner) => self = inner,
                None => return self,
            }
        }
    }

    /// For a call, the function's name without its namespace or its template's arguments.
    pub fn callee(self) -> Option<&'a str> {
        let name = self.field("function")?.text().split('<').next()?;
        name.rsplit("::").next().map(str::trim)
    }

    /// For a call, its arguments.
    pub fn arguments(self) -> Vec<Self> {
        self.field("arguments").map(Self::children).unwrap_or_default()
    }
}
