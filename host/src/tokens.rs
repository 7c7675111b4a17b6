//! Cuts C, C++, CUDA and HIP into tokens, for a step's statements, which are no whole file to parse.

use kernmark_core::call::{Binding, Call};

/// A word, a number, a quoted text or a sign. `::`, `->`, `<<<` and `>>>` are one sign each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    /// As it is written.
    pub text: &'a str,
    /// Its offset in the code.
    pub start: usize,
}

impl Token<'_> {
    /// The offset after it.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is a name or a keyword.
    pub fn is_word(&self) -> bool {
        is_identifier(self.text)
    }
}

/// Whether a name can stand in an expression, and in C and WGSL.
pub fn is_identifier(name: &str) -> bool {
    name.chars().all(is_in_word) && name.starts_with(|c: char| !c.is_ascii_digit())
}

/// Whether a character can be part of a name.
pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The tokens of some code, without its comments and its preprocessor's lines.
pub fn tokens(code: &str) -> Vec<Token<'_>> {
    let mut all = Vec::new();
    let mut rest = code.trim_start();
    while !rest.is_empty() {
        let length = match ignored_length(rest) {
            Some(length) => length,
            None => {
                let text = &rest[..token_length(rest)];
                all.push(Token { text, start: code.len() - rest.len() });
                text.len()
            }
        };
        rest = rest[length..].trim_start();
    }
    all
}

/// The length of the comment or directive that the code starts with.
fn ignored_length(code: &str) -> Option<usize> {
    if let Some(inside) = code.strip_prefix("/*") {
        return Some(inside.find("*/").map_or(code.len(), |end| end + 4));
    }
    if !code.starts_with("//") && !code.starts_with('#') {
        return None;
    }
    let is_continued = |end: usize| code[..end].trim_end_matches('\r').ends_with('\\');
    let mut line_ends = code.match_indices('\n').map(|(end, _)| end);
    Some(line_ends.find(|end| !is_continued(*end)).unwrap_or(code.len()))
}

fn token_length(code: &str) -> usize {
    let length_of = |belongs: fn(char) -> bool| code.find(|c| !belongs(c)).unwrap_or(code.len());
    let first = code.chars().next().unwrap_or(' ');
    if let Some(length) = raw_text_length(code) {
        length
    } else if first == '"' || first == '\'' {
        quoted_length(code, first)
    } else if first.is_ascii_digit() {
        length_of(|c| is_in_word(c) || c == '.' || c == '\'')
    } else if is_in_word(first) {
        length_of(is_in_word)
    } else {
        let sign = ["<<<", ">>>", "::", "->"].into_iter().find(|sign| code.starts_with(sign));
        sign.map_or(first.len_utf8(), str::len)
    }
}

fn raw_text_length(code: &str) -> Option<usize> {
    let (delimiter, _) = code.strip_prefix("R\"")?.split_once('(')?;
    let ending = format!("){delimiter}\"");
    Some(code.find(&ending).map_or(code.len(), |end| end + ending.len()))
}

/// A quote that is never closed ends with its line.
fn quoted_length(code: &str, quote: char) -> usize {
    let mut characters = code.char_indices().skip(1);
    while let Some((offset, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == quote || character == '\n' {
            return offset + 1;
        }
    }
    code.len()
}

/// A word in some code, with what stands on each side.
#[derive(Clone, Copy, Debug)]
pub struct Mention<'a> {
    /// The token before, or nothing.
    pub before: &'a str,
    /// The word.
    pub word: Token<'a>,
    /// The token after, or nothing.
    pub after: &'a str,
}

impl Mention<'_> {
    /// Whether it is neither a member nor a part of a qualified name, and so may be a variable.
    pub fn is_alone(&self) -> bool {
        !self.is_member() && self.before != "::" && self.after != "::"
    }

    /// Whether it follows `.` or `->`.
    pub fn is_member(&self) -> bool {
        matches!(self.before, "." | "->")
    }

    /// Whether it means what its name is bound to, and not a function or a member of that name.
    pub fn means(&self, binding: Binding) -> bool {
        let is_called = matches!(self.after, "(" | "<<<");
        self.is_alone()
            && match binding {
                Binding::Type(_) => true,
                Binding::Buffer(_) => !is_called && self.after != "<",
                Binding::Variable(_) | Binding::Constant(_) => !is_called,
            }
    }
}

/// Each word of some code.
pub fn mentions(code: &str) -> Vec<Mention<'_>> {
    let all = tokens(code);
    let text_at = |index: usize| all.get(index).map_or("", |token| token.text);
    let words = all.iter().enumerate().filter(|(_, token)| token.is_word());
    words
        .map(|(index, word)| Mention {
            before: text_at(index.wrapping_sub(1)),
            word: *word,
            after: text_at(index + 1),
        })
        .collect()
}

/// Whether some code names the buffer of this name.
pub fn names_buffer(code: &str, name: &str) -> bool {
    mentions(code).iter().any(|own| own.word.text == name && own.means(Binding::Buffer(0)))
}

/// Whether a call names `stream`, and no buffer or axis is called so.
pub fn takes_the_stream(call: &Call) -> bool {
    let mut all = call.snippets().flat_map(|code| mentions(&code.text));
    all.any(|mention| mention.word.text == "stream" && mention.is_alone())
        && call.names.iter().all(|(name, _)| name != "stream")
}

/// The code with other text in place of some words.
pub fn replace_words(code: &str, replacement: impl Fn(&Mention<'_>) -> Option<String>) -> String {
    let (mut replaced, mut copied) = (String::new(), 0);
    for mention in mentions(code) {
        if let Some(text) = replacement(&mention) {
            replaced += &code[copied..mention.word.start];
            replaced += &text;
            copied = mention.word.end();
        }
    }
    replaced + &code[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_directives_and_quotes_hide_their_words() {
        let code =
            "#define A \\\r\n b\nf<<<1'000, 2.5f>>>(p->x, \"y\\\"\", R\"-(z)\")-\"); /* c */ // d";
        let texts: Vec<_> = tokens(code).iter().map(|token| token.text).collect();
        let expected = r#"f <<< 1'000 , 2.5f >>> ( p -> x , "y\"" , R"-(z)")-" ) ;"#;
        assert_eq!(texts.join(" "), expected);
    }

    #[test]
    fn only_whole_words_that_stand_alone_are_replaced() {
        let upper = |mention: &Mention<'_>| {
            (mention.is_alone() && mention.word.text == "n").then(|| "N".into())
        };
        assert_eq!(replace_words("n::f(n, nn, p.n, 'n', n)", upper), "n::f(N, nn, p.n, 'n', N)");
    }

    #[test]
    fn every_short_text_is_cut_into_tokens_that_lie_in_it_in_order() {
        let pieces = ["é", "\"", "'", "\\", "/*", "*/", "R\"", "(", "\n", "#", "1", "<<<"];
        for number in 0..pieces.len().pow(4) {
            let piece = |digit| pieces[number / pieces.len().pow(digit) % pieces.len()];
            let code: String = (0..4).map(piece).collect();
            let mut end = 0;
            for token in tokens(&code) {
                assert!(token.start >= end && !token.text.is_empty(), "{code}");
                assert_eq!(&code[token.start..token.end()], token.text);
                end = token.end();
            }
        }
    }
}
