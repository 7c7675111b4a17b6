//! Finds the keys of `--set` that the library would ignore. It has no call that lists those it knows,
//! but each stands in its file as text.

use std::collections::BTreeMap;
use std::path::Path;

use kernmark_core::Warning;
use kernmark_core::codes::Code;

/// How a key of `--set ort.` begins, and how the library's own name for it does. The other providers
/// refuse an option that they do not know.
const AREAS: [(&str, &str); 5] = [
    ("session.", "session."),
    ("optimization.", "optimization."),
    ("mlas.", "mlas."),
    ("ep.", "ep."),
    ("webgpu.", "ep.webgpuexecutionprovider."),
];

pub fn unknown(settings: &BTreeMap<String, String>, library: &Path) -> Option<Warning> {
    let is_an_entry = |key: &&String| AREAS.iter().any(|(area, _)| key.starts_with(area));
    let mut keys = settings.keys().filter(is_an_entry).peekable();
    keys.peek()?;
    // SAFETY: the file is only read, and this process has it mapped already, as its code.
    let file = unsafe { memmap2::Mmap::map(&std::fs::File::open(library).ok()?) }.ok()?;
    let known = known_keys(&file);

    let mut faults = Vec::new();
    for key in keys.filter(|key| !known.contains(key)) {
        let nearest = known.iter().min_by_key(|own| strsim::levenshtein(key, own))?;
        faults.push(format!("`{key}` (the nearest known key is `{nearest}`)"));
    }
    let message = format!(
        "this ONNX Runtime does not know {}, and ignores it; correct --set",
        faults.join(" or ")
    );
    (!faults.is_empty()).then(|| Warning::new(Code::UnknownSetting, message))
}

fn known_keys(file: &[u8]) -> Vec<String> {
    let is_of_a_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    let mut known = Vec::new();
    for (area, own_area) in AREAS {
        for start in memchr::memmem::find_iter(file, own_area) {
            let rest = &file[start + own_area.len()..];
            let length = rest.iter().take_while(|byte| is_of_a_key(byte)).count();
            if length > 0 && rest.get(length) == Some(&0) {
                known.push(format!("{area}{}", String::from_utf8_lossy(&rest[..length])));
            }
        }
    }
    known
}
