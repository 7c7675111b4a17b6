//! What the names in a step's `call`, `setup` and `entry` stand for.

use std::collections::BTreeSet;

use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::call::{Binding, Call, Pack, Snippet};
use kernmark_core::script::PYTHON;
use kernmark_core::{ElementType, Result, Role};
use kernmark_host::tokens::{Mention, Token, mentions, names_buffer, replace_words, tokens};

use super::schema::{Manifest, StepTable};
use super::{Document, Located};
use crate::axes::Axis;
use crate::suggestion;

/// The axes that a step names outside its numbers.
pub fn axes_named<'a>(step: &StepTable, axes: &'a [Axis]) -> BTreeSet<&'a str> {
    let mentions_in = |code: &Located<String>, name: &str, value: &AxisValue| {
        let is_it = |mention: &Mention<'_>| mention.word.text == name && means(mention, value);
        mentions(&code.value).iter().any(is_it)
    };
    let mut named = BTreeSet::new();
    for (name, value) in axes.iter().flat_map(|axis| axis.names.iter().zip(&axis.rows[0])) {
        let is_in_call = step.code().any(|code| mentions_in(code, name, value));
        let is_in_call = is_in_call || is_in_python(step, name);
        let is_a_type = step.scalar_types().any(|own| own == name);
        let is_word = matches!(value, AxisValue::Word(_));
        let is_in_entry = step.entry.iter().any(|entry| mentions_in(entry, name, value));
        if is_in_call || is_word && (is_a_type || is_in_entry) {
            named.insert(&**name);
        }
    }
    named
}

/// Whether a Python step's code has a name. C's tokens would take `n // 2` for a comment.
fn is_in_python(step: &StepTable, name: &str) -> bool {
    let has_it = |code: &Located<String>| {
        let lines = code.value.lines().filter_map(|line| line.split('#').next());
        let words = lines
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.'));
        words.into_iter().any(|word| word.split('.').next() == Some(name))
    };
    step.source.value.contains_key(PYTHON) && step.code().any(has_it)
}

/// A Python step's `call` as it is written, with the axes that it names. All buffers are in scope.
pub fn in_python(
    document: &Document,
    written: &StepTable,
    point: &Point,
    step: &mut kernmark_core::Step,
) {
    let snippet = |code: &Located<String>| {
        let (origin, line) = document.start_of_text(&code.location);
        Snippet { text: code.value.clone(), origin, line }
    };
    let Some(statement) = written.call.as_ref().map(snippet) else { return };
    let mut names = Vec::new();
    for (name, value) in point.iter().filter(|(name, _)| is_in_python(written, name)) {
        match (value, value.element()) {
            (AxisValue::Integer(value), _) => names.push((name.clone(), Binding::Variable(*value))),
            (_, Some(element)) => names.push((name.clone(), Binding::Type(element))),
            (word, None) => step.word_defines.push((name.clone(), word.to_string())),
        }
    }
    step.entry = statement.text.split_whitespace().collect::<Vec<_>>().join(" ");
    let setup = written.setup.as_ref().map(snippet);
    step.call = Some(Call { statement, setup, pack: None, names });
}

/// Whether a mention of an axis's name means the axis.
fn means(mention: &Mention<'_>, value: &AxisValue) -> bool {
    match (value, value.element()) {
        (AxisValue::Integer(value), _) => mention.means(Binding::Variable(*value)),
        (_, Some(element)) => mention.means(Binding::Type(element)),
        (_, None) => !mention.is_member(),
    }
}

/// The code with each axis of words replaced by its word, but for those that are types.
pub fn with_words(code: &str, point: &Point) -> String {
    replace_words(code, |mention| {
        let value = point.get(mention.word.text)?;
        let is_plain_word = matches!(value, AxisValue::Word(_)) && value.element().is_none();
        (is_plain_word && means(mention, value)).then(|| value.to_string())
    })
}

/// The axes that stand for types in some code.
pub fn types_in(code: &str, point: &Point) -> Vec<(String, ElementType)> {
    let all = mentions(code);
    let is_named = |name: &str| all.iter().any(|own| own.word.text == name && own.is_alone());
    let named = point.iter().filter(|(name, _)| is_named(name));
    named.filter_map(|(name, value)| Some((name.clone(), value.element()?))).collect()
}

/// A step's `call` at one point of the axes.
pub fn call(
    document: &Document,
    manifest: &Manifest,
    written: &StepTable,
    statement: &Located<String>,
    point: &Point,
) -> Result<Call> {
    let mut call = Call {
        statement: snippet(document, statement, point)?,
        setup: written.setup.as_ref().map(|setup| snippet(document, setup, point)).transpose()?,
        pack: pack(document, manifest, written, point)?,
        names: Vec::new(),
    };
    let mut bindings = Vec::new();
    for (id, name) in manifest.buffers.keys().enumerate() {
        bindings.push((name, Binding::Buffer(id)));
    }
    for (name, value) in point {
        let is_constant = call.snippets().any(|code| is_needed_to_compile(name, &code.text));
        bindings.extend(match value {
            AxisValue::Integer(value) if is_constant => Some((name, Binding::Constant(*value))),
            AxisValue::Integer(value) => Some((name, Binding::Variable(*value))),
            AxisValue::Word(_) => value.element().map(|element| (name, Binding::Type(element))),
        });
    }

    let all: Vec<_> = call.snippets().flat_map(|code| mentions(&code.text)).collect();
    let mut names: Vec<(String, Binding)> = Vec::new();
    for (name, binding) in bindings {
        if !all.iter().any(|mention| mention.word.text == name && mention.means(binding)) {
            continue;
        }
        if names.iter().any(|(other, _)| other == name) {
            let message = format!("`{name}` is both a buffer and an axis; rename one");
            return Err(document.error(statement.location.clone(), message));
        }
        names.push((name.clone(), binding));
    }
    call.names = names;
    Ok(call)
}

fn pack(
    document: &Document,
    manifest: &Manifest,
    step: &StepTable,
    point: &Point,
) -> Result<Option<Pack>> {
    let Some(written) = &step.pack else { return Ok(None) };
    let with_role = |role: Role| {
        let all = manifest.buffers.iter().enumerate();
        all.filter(move |(_, (_, own))| own.value.role == role).map(|(id, (name, _))| (id, &**name))
    };
    let mut reads = Vec::new();
    for Located { value: name, location } in &written.reads {
        let refuse =
            |why: String| document.error(location.clone(), format!("`pack` reads `{name}`, {why}"));
        let Some((id, _)) = with_role(Role::In).find(|(_, own)| own == name) else {
            let hint = suggestion(name, with_role(Role::In).map(|(_, own)| own));
            return Err(refuse(format!("which is no `in` buffer; {hint}")));
        };
        if step.overwrites.iter().any(|own| own.value == *name) {
            return Err(refuse(
                "which must then keep its values; take it out of `overwrites`".into(),
            ));
        }
        reads.push(id);
    }
    let statement = snippet(document, &written.call, point)?;
    let scratch = with_role(Role::Scratch).filter(|(_, name)| names_buffer(&statement.text, name));
    let scratch = scratch.map(|(id, _)| id).collect();
    Ok(Some(Pack { statement, reads, scratch }))
}

fn snippet(document: &Document, code: &Located<String>, point: &Point) -> Result<Snippet> {
    if let Some(fault) = unbalanced(&tokens(&code.value)) {
        return Err(document.error(code.location.clone(), fault));
    }
    let (origin, line) = document.start_of_text(&code.location);
    Ok(Snippet { text: with_words(&code.value, point), origin, line })
}

/// A compiler would blame the code around a snippet for this.
fn unbalanced(code: &[Token<'_>]) -> Option<String> {
    let mut expected = Vec::new();
    for token in code {
        match token.text {
            "(" => expected.push(")"),
            "[" => expected.push("]"),
            "{" => expected.push("}"),
            ")" | "]" | "}" if expected.pop() != Some(token.text) => {
                return Some(format!("this code has a `{}` that closes nothing", token.text));
            }
            _ => {}
        }
    }
    expected.pop().map(|closing| format!("this code lacks a `{closing}`"))
}

/// Whether a name stands among a template's arguments, or in a `constexpr` statement. The compiler
/// tells of any other need, such as one inside a macro.
fn is_needed_to_compile(name: &str, code: &str) -> bool {
    let all = tokens(code);
    all.split(|token| token.text == ";").any(|statement| {
        let has_name = |part: &[Token<'_>]| part.iter().any(|token| token.text == name);
        let mut templates = (1..statement.len())
            .filter(|index| statement[*index].text == "<" && statement[index - 1].is_word())
            .filter_map(|index| template_arguments(&statement[index + 1..]));
        let is_constexpr = statement.first().is_some_and(|token| token.text == "constexpr");
        is_constexpr && has_name(statement) || templates.any(has_name)
    })
}

/// What stands between a `<` and its `>`. A comparison has none.
fn template_arguments<'a>(rest: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    let (mut angles, mut brackets) = (1, 0);
    for (index, token) in rest.iter().enumerate() {
        match token.text {
            "(" | "[" | "{" => brackets += 1,
            ")" | "]" | "}" => brackets -= 1,
            "<" if brackets == 0 => angles += 1,
            ">" if brackets == 0 => angles -= 1,
            ">>>" if brackets == 0 && angles >= 3 => angles -= 3,
            "?" | "<<<" | ">>>" if brackets == 0 => return None,
            _ => {}
        }
        if brackets < 0 {
            return None;
        }
        if angles == 0 {
            return Some(&rest[..index]);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_templates_and_constexpr_need_an_axis_to_compile() {
        for code in ["f<n>(x)", "k<t, (n > 2)><<<1, 2>>>(x)", "a<b<c<n>>>()", "constexpr int m = n"]
        {
            assert!(is_needed_to_compile("n", code), "{code}");
        }
        for code in [
            "f<t>(n, x)",
            "k<<<n / 2, n>>>(n)",
            "k<<<a < n ? a : n, 2>>>(x)",
            "for (int i = 0; i < n; i++) y[i] = x[i] > 0",
            "if (a < n) f(b > 2)",
            "f(static_cast<int>(n))",
        ] {
            assert!(!is_needed_to_compile("n", code), "{code}");
        }
    }
}
