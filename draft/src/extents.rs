//! Guesses how many elements of each buffer a function reaches, from its subscripts and its loops.

use std::collections::HashMap;

use crate::parameters::{Parameter, Takes};
use crate::syntax::Node;

/// An expression is followed so deep, and through so many variables.
const MOST_DEPTH: usize = 24;
const MOST_VARIABLES: usize = 4;

/// Of one buffer's uses, and of one variable's limits.
const MOST_LOOKED_AT: usize = 64;
const MOST_LIMITS: usize = 4;

/// A number times some of the function's integers, which an expression stays below.
#[derive(Clone, Debug, PartialEq)]
pub struct Product {
    pub factor: u64,
    pub names: Vec<String>,
}

impl Product {
    fn number(factor: u64) -> Self {
        Self { factor, names: Vec::new() }
    }

    pub fn size(&self) -> (usize, u64) {
        (self.names.len(), self.factor)
    }

    fn times(mut self, other: Self) -> Self {
        self.names.extend(other.names);
        Self { factor: self.factor.saturating_mul(other.factor), ..self }
    }

    /// In `row * width + column`, the lesser term fits within the greater.
    fn plus(self, other: Self) -> Self {
        let is_alike = self.names.len() == other.names.len();
        let sum = self.factor.saturating_add(other.factor);
        let greater = greatest([self, other]).unwrap_or(Self::number(0));
        Self { factor: if is_alike { sum } else { greater.factor }, ..greater }
    }
}

/// Of equals, the first.
fn greatest(all: impl IntoIterator<Item = Product>) -> Option<Product> {
    all.into_iter().reduce(|best, own| if own.size() > best.size() { own } else { best })
}

/// How far one buffer is reached.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    pub greatest: Option<Product>,
    /// Whether it is also used in a way that tells nothing.
    pub is_partly_unknown: bool,
}

/// By the buffers' names.
pub type Extents = HashMap<String, Extent>;

/// A function that another calls.
pub struct Known<'a> {
    pub parameters: &'a [Parameter],
    pub extents: &'a Extents,
}

pub fn of<'a>(
    parameters: &[Parameter],
    body: Node<'_>,
    known: &dyn Fn(&str) -> Option<Known<'a>>,
) -> Extents {
    let mut reader = Reader { parameters, limits: HashMap::new() };
    let mut uses: HashMap<_, Vec<_>> = parameters
        .iter()
        .filter(|own| own.buffer().is_some())
        .map(|own| (&*own.name, Vec::new()))
        .collect();
    if uses.is_empty() {
        return Extents::new();
    }
    for node in body.descendants() {
        if let Some((name, limit)) = limit_in(node) {
            reader.limits.entry(name).or_default().push(limit);
        }
        uses.get_mut(node.text())
            .filter(|_| node.kind() == "identifier")
            .into_iter()
            .for_each(|own| own.push(node));
    }
    let extent = |(name, mentions): (&str, Vec<Node<'_>>)| {
        let reaches: Vec<_> =
            mentions.into_iter().take(MOST_LOOKED_AT).map(|own| reader.reach(own, known)).collect();
        let is_partly_unknown = reaches.contains(&None);
        (
            name.to_owned(),
            Extent { greatest: greatest(reaches.into_iter().flatten()), is_partly_unknown },
        )
    };
    uses.into_iter().map(extent).collect()
}

/// The variable that a comparison or an initialiser is about, and what it says that it comes up to.
fn limit_in(node: Node<'_>) -> Option<(&str, Node<'_>)> {
    let (mut variable, limit) = match (node.kind(), node.field("operator").map(Node::text)) {
        ("init_declarator", _) => (node.field("declarator")?, node.field("value")?),
        ("assignment_expression", Some("="))
        | ("binary_expression", Some("<" | "<=" | ">" | ">=" | "!=")) => {
            (node.field("left")?.bare(), node.field("right")?)
        }
        _ => return None,
    };
    // As in `i + 8 <= n`.
    if variable.field("operator").is_some_and(|operator| operator.text() == "+") {
        variable = variable.field("left")?;
    }
    (variable.kind() == "identifier").then(|| (variable.text(), limit))
}

struct Reader<'a> {
    parameters: &'a [Parameter],
    limits: HashMap<&'a str, Vec<Node<'a>>>,
}

impl Reader<'_> {
    /// How far one mention of a buffer reaches into it.
    fn reach<'k>(
        &self,
        mention: Node<'_>,
        known: &dyn Fn(&str) -> Option<Known<'k>>,
    ) -> Option<Product> {
        let mut whole = mention;
        while let Some(cast) = whole.parent().filter(|own| own.bare().is(mention)) {
            whole = cast;
        }
        let user = whole.parent()?;
        let is_first = |field| user.field(field).is_some_and(|own| own.is(whole));
        // A pointer to another type counts in other units.
        let is_cast = whole.descendants().any(|own| own.kind() == "type_descriptor");
        let around = std::iter::successors(user.parent(), |own| own.parent())
            .find(|own| own.kind() != "parenthesized_expression");
        let is_address_taken = around
            .is_some_and(|own| own.kind() == "pointer_expression" && own.text().starts_with('&'));
        match (user.kind(), user.field("operator").map(Node::text)) {
            _ if is_cast && user.kind() != "argument_list" => None,
            // As in `f(&x[i])`, which may go on from there.
            ("subscript_expression", _) if is_address_taken => None,
            ("subscript_expression", _) if is_first("argument") => {
                let index = user.field("indices")?.children().pop()?;
                let bound = self.bound(index, 0, 0)?;
                // A bare number is the last index, and a loop's limit is one past that.
                Some(if index.kind() == "number_literal" {
                    bound.plus(Product::number(1))
                } else {
                    bound
                })
            }
            ("pointer_expression", Some("*")) | ("field_expression", Some("->")) => {
                Some(Product::number(1))
            }
            ("binary_expression", Some("+")) if is_first("left") => {
                let sums = std::iter::successors(Some(user), |own| {
                    own.parent()
                        .filter(|sum| sum.field("operator").is_some_and(|own| own.text() == "+"))
                });
                let offset = greatest(sums.filter_map(|sum| self.bound(sum.field("right")?, 0, 0)));
                offset.filter(|own| !own.names.is_empty())
            }
            ("binary_expression", Some("==" | "!=" | "&&" | "||"))
            | ("unary_expression" | "condition_clause", _) => Some(Product::number(0)),
            ("argument_list", _) => self.reach_of_a_call(user.parent()?, whole, known),
            _ => None,
        }
    }

    fn reach_of_a_call<'k>(
        &self,
        call: Node<'_>,
        argument: Node<'_>,
        known: &dyn Fn(&str) -> Option<Known<'k>>,
    ) -> Option<Product> {
        let (callee, arguments) = (known(call.callee()?)?, call.arguments());
        let place = arguments.iter().position(|own| own.is(argument))?;
        let extent = callee
            .extents
            .get(&callee.parameters.get(place)?.name)
            .filter(|own| !own.is_partly_unknown)?;
        let Product { factor, names } = extent.greatest.as_ref()?;
        names.iter().try_fold(Product::number(*factor), |product, name| {
            let given =
                arguments.get(callee.parameters.iter().position(|own| own.name == *name)?)?;
            Some(product.times(self.bound(*given, 0, 0)?))
        })
    }

    fn bound(&self, expression: Node<'_>, depth: usize, variables: usize) -> Option<Product> {
        let node = Some(expression.bare()).filter(|_| depth < MOST_DEPTH)?;
        let part = |field| self.bound(node.field(field)?, depth + 1, variables);
        match (node.kind(), node.field("operator").map(Node::text)) {
            ("number_literal", _) => {
                node.text().trim_end_matches(['u', 'U', 'l', 'L']).parse().ok().map(Product::number)
            }
            ("identifier", _) => self.bound_of_a_name(node, depth, variables),
            ("binary_expression", Some("+")) => Some(part("left")?.plus(part("right")?)),
            ("binary_expression", Some("*")) => Some(part("left")?.times(part("right")?)),
            ("binary_expression", Some("-" | "/" | ">>")) => part("left"),
            ("binary_expression", Some("%")) => part("right"),
            ("conditional_expression", _) => greatest([part("consequence")?, part("alternative")?]),
            _ => None,
        }
    }

    /// The loop around it knows best, since a name such as `i` serves many.
    fn bound_of_a_name(&self, name: Node<'_>, depth: usize, variables: usize) -> Option<Product> {
        if let Some(own) = self.parameters.iter().find(|own| own.name == name.text()) {
            let product = own
                .setting()
                .map_or(Product { factor: 1, names: vec![own.name.clone()] }, |value| {
                    Product::number(value.into())
                });
            return (own.takes == Takes::Integer && !own.has_default).then_some(product);
        }
        let of_loop = |statement: Node<'_>| {
            let head =
                ["initializer", "condition"].into_iter().filter_map(|field| statement.field(field));
            let limits = head
                .flat_map(Node::descendants)
                .filter_map(limit_in)
                .filter(|(own, _)| *own == name.text());
            let bounds: Vec<_> = limits
                .take(MOST_LIMITS)
                .map(|(_, limit)| self.bound(limit, depth + 1, variables + 1))
                .collect();
            (!bounds.is_empty()).then_some(bounds)
        };
        if variables >= MOST_VARIABLES {
            return None;
        }
        let mut loops = std::iter::successors(name.parent(), |own| own.parent())
            .filter(|own| own.kind() == "for_statement");
        let anywhere = || {
            let limits = self.limits.get(name.text()).into_iter().flatten().take(MOST_LIMITS);
            limits.map(|limit| self.bound(*limit, depth + 1, variables + 1)).collect()
        };
        let bounds = loops.find_map(of_loop).unwrap_or_else(anywhere);
        let is_whole = !bounds.contains(&None);
        // A small number alone is only where it starts.
        greatest(bounds.into_iter().flatten())
            .filter(|own| !own.names.is_empty() || is_whole && own.factor > 1)
    }
}
