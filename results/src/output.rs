//! Writes output whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use kernmark_core::text::printable;
use kernmark_core::{Error, Result};
use serde::Serialize;
use tempfile::NamedTempFile;

/// A place for a command's output, checked before the work so that none is done in vain.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    /// A device or a pipe, which cannot be replaced by renaming.
    is_stream: bool,
}

impl OutputFile {
    /// Checks that the path can be written. It is not touched yet.
    pub fn new(path: &Path) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::invalid(format!("cannot write {}: {why}", path.display()))
        };
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(refuse(&"it is a folder; name a file"));
        }
        let is_stream = path.metadata().is_ok_and(|file| !file.is_file());
        // Through a link, so that the link stays one.
        let resolved = path.canonicalize().ok().filter(|_| !is_stream);
        let output = Self { path: resolved.unwrap_or_else(|| path.to_owned()), is_stream };
        if !is_stream {
            output.temporary().map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => refuse(&"its folder does not exist"),
                kind => refuse(&kind),
            })?;
        }
        Ok(output)
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        let kept = self.path.metadata().map(|file| file.permissions());
        let permissions = kept.unwrap_or_else(|_| Permissions::from_mode(0o666));
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(".kernmark-")
            .permissions(permissions)
            .tempfile_in(self.path.with_file_name("."))
    }

    /// Its path, unless it is a device or a pipe.
    pub fn regular_path(&self) -> Option<&Path> {
        (!self.is_stream).then_some(&self.path)
    }

    /// Writes beside the file and then renames, so that a reader or a crash never sees a part.
    pub fn write(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            contents(&mut writer).and_then(|()| writer.flush())
        };
        let written = if self.is_stream {
            File::options().write(true).open(&self.path).and_then(|file| fill(&file))
        } else {
            self.temporary().and_then(|file| {
                fill(file.as_file())?;
                file.as_file().sync_all()?;
                file.persist(&self.path).map(drop).map_err(io::Error::from)
            })
        };
        written.map_err(|error| {
            let message = format!("cannot write {}: {error}", self.path.display());
            Error::unavailable(message)
        })
    }

    /// As [`OutputFile::write`], for a JSON document.
    pub fn write_json(&self, document: &impl Serialize) -> Result<()> {
        self.write(|out| write_json(out, document))
    }
}

/// A document and a line's end.
pub fn write_json(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    // A buffer of a known type, so that the many small writes are inlined.
    let mut out = BufWriter::with_capacity(1 << 16, out);
    document.serialize(&mut serde_json::Serializer::with_formatter(&mut out, Inert))?;
    writeln!(out).and_then(|()| out.flush())
}

/// Compact JSON that is safe to show in a terminal. JSON itself escapes only the first 32 characters.
struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|character| {
            let alone = character.to_string();
            match printable(&alone) == alone {
                true => out.write_all(alone.as_bytes()),
                false => write!(out, "\\u{:04x}", u32::from(character)),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_steer_a_terminal_are_escaped_and_read_back_the_same() {
        let (name, mut out) = ("µ\u{9b}2J\u{202e}\u{7f}\u{1b}😀", Vec::new());
        write_json(&mut out, &name).unwrap();
        assert_eq!(str::from_utf8(&out).unwrap(), "\"µ\\u009b2J\\u202e\\u007f\\u001b😀\"\n");
        assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), name);
    }
}
