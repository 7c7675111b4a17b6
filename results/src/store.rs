//! Result files on disk.

use std::path::Path;

use kernmark_core::{Error, Result};
use kernmark_host::read_within;
use serde::Deserialize;

use crate::{OutputFile, Results, SCHEMA};

/// The largest result file that is read.
const MAX_RESULT_BYTES: u64 = 2 << 30;

impl Results {
    /// Reads a result file of this release or an earlier one.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read_within(path, MAX_RESULT_BYTES)?;
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| error.at(path.display()))
    }

    /// Writes a result file, which is either whole or left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        OutputFile::new(path.as_ref())?.write(|out| self.write_to(out))
    }

    /// Not generic, so that it is compiled with this crate's optimisation and not its caller's.
    #[doc(hidden)]
    pub fn write_to(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        crate::write_json(out, self)
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            schema: u64,
        }
        let refuse = |error: serde_json::Error| {
            Error::invalid(if error.is_eof() {
                format!("the file is cut short ({error}); copy it again or repeat the run")
            } else {
                format!("not a kernmark result file ({error}); make one with `kernmark run --json`")
            })
        };
        let Versioned { schema } = serde_json::from_str(text).map_err(refuse)?;
        if schema > u64::from(SCHEMA) {
            return Err(Error::invalid(format!(
                "its schema {schema} is newer than this kernmark's {SCHEMA}; upgrade kernmark"
            )));
        }
        serde_json::from_str(text).map_err(refuse)
    }
}
