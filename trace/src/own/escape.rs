//! Keeps the text in an export from acting on a terminal that shows it.

use std::borrow::Cow;

use kernmark_core::text::printable;

/// Whether a terminal would only draw the text.
pub(crate) fn is_printable(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || printable(text) == text
}

/// The same JSON, which must be on one line, with every control character as an escape.
///
/// JSON asks that only of those below a space, which leaves out the one-character form of `ESC [`
/// and the marks that reverse text.
pub(crate) fn printable_json(json: &str) -> Cow<'_, str> {
    if is_printable(json) {
        return json.into();
    }
    let mut escaped = String::new();
    for character in json.chars() {
        if is_printable(character.encode_utf8(&mut [0; 4])) {
            escaped.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            escaped += &format!("\\u{unit:04x}");
        }
    }
    escaped.into()
}
