//! The flags that a manifest's sources get from its `compile_commands`.

use std::path::{Path, PathBuf};

use kernmark_core::Result;
use kernmark_host::sources::is_header;

use super::Document;
use super::schema::Manifest;
use crate::database::{Database, resolved};

pub struct Project<'a> {
    document: &'a Document,
    database: Database,
    path: PathBuf,
    /// Whether it is the work tree's, since a commit's tree has none of its own.
    is_borrowed: bool,
}

impl<'a> Project<'a> {
    pub fn read(document: &'a Document, manifest: &Manifest) -> Result<Option<Self>> {
        let Some(written) = &manifest.compile_commands else { return Ok(None) };
        let own = resolved(&document.file(&written.value));
        let borrowed = document.in_work_tree(&own).filter(|_| !own.exists());
        let path = borrowed.clone().unwrap_or(own);
        let database = Database::read(&path).map_err(|error| {
            let hint = "CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON";
            document.error(written.location.clone(), format!("{error}; {hint}"))
        })?;
        Ok(Some(Self { document, database, path, is_borrowed: borrowed.is_some() }))
    }

    /// With `may_be_absent`, a source that the database lacks gets a neighbour's, as a header does.
    pub fn flags_of(&self, source: &Path, may_be_absent: bool) -> Result<Vec<String>, String> {
        let source = resolved(source);
        let as_listed = self.document.in_work_tree(&source).filter(|_| !self.database.has(&source));
        let as_listed = as_listed.unwrap_or(source);
        if !self.database.has(&as_listed)
            && !may_be_absent
            && !self.is_borrowed
            && !is_header(&as_listed)
        {
            return Err(format!(
                "{} is not in {}; add it to the project's build and configure that again, or give \
                 `flags` in place of `compile_commands`",
                as_listed.display(),
                self.path.display()
            ));
        }
        self.database.flags(&as_listed, |path| self.moved(path)).map_err(|error| error.to_string())
    }

    /// Into the commit's tree. Only what was generated beside the database is taken as it is now.
    fn moved(&self, path: PathBuf) -> PathBuf {
        let Some([work_tree, tree]) = &self.document.trees else { return path };
        let inside = path.strip_prefix(work_tree).ok().filter(|_| !path.starts_with(tree));
        let Some(twin) = inside.map(|inside| tree.join(inside)) else { return path };
        let build_folder = self.path.with_file_name("");
        let is_generated = build_folder != *work_tree && path.starts_with(build_folder);
        if is_generated && !twin.exists() { path } else { twin }
    }
}
