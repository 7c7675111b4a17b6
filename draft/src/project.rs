//! The files around a source: its headers, the sources that it needs, and its compilation database.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use kernmark_host::entries;
use kernmark_host::sources::is_header;
use kernmark_workload::{Database, git};

use crate::language::Language;

const DATABASE: &str = "compile_commands.json";

/// Outside git, a project reaches up as far as folders have one of these, within so many levels.
const MARKS: [&str; 7] =
    ["CMakeLists.txt", "Makefile", "meson.build", "configure", "README", "LICENSE", DATABASE];
const MOST_LEVELS: usize = 5;

const MOST_FILES: usize = 200_000;

pub struct Project {
    /// That of the source, and so of the manifest.
    pub folder: PathBuf,
    top: PathBuf,
    files: OnceCell<Vec<PathBuf>>,
}

impl Project {
    /// `source` is a path without links.
    pub fn around(source: &Path) -> Self {
        let folder = source.parent().unwrap_or(source).to_owned();
        let is_marked = |own: &&Path| {
            own.join("build").join(DATABASE).exists()
                || MARKS.iter().any(|mark| !entries(own, mark).is_empty())
        };
        let by_marks = || {
            folder.ancestors().take(MOST_LEVELS).filter(is_marked).last().unwrap_or(&folder).into()
        };
        let top = git(&folder, &["rev-parse", "--show-toplevel"], None)
            .map_or_else(|_| by_marks(), PathBuf::from);
        Self { folder, top, files: OnceCell::new() }
    }

    /// The nearest database: in a folder above the source, or in a build folder of one of those.
    pub fn database(&self) -> Option<(PathBuf, Database)> {
        let above = self.folder.ancestors().take_while(|own| own.starts_with(&self.top));
        let with_builds = |own: &Path| {
            let builds = ["build", "cmake-build", "out"].map(|start| entries(own, start)).concat();
            let deeper: Vec<_> = builds.iter().flat_map(|build| entries(build, "")).collect();
            [vec![own.to_owned()], builds, deeper].concat()
        };
        let mut files = above.flat_map(with_builds).map(|folder| folder.join(DATABASE));
        files.find_map(|file| Database::read(&file).ok().map(|database| (file, database)))
    }

    /// The folder in which `#include` finds a header of this name.
    pub fn folder_with(&self, header: &Path) -> Option<PathBuf> {
        let file = self.nearest(&self.folder, |file| file.ends_with(header))?;
        file.ancestors().nth(header.components().count()).map(Path::to_owned)
    }

    /// The source that is named like a header.
    pub fn source_of(&self, header: &Path) -> Option<PathBuf> {
        let is_it = |file: &Path| {
            file.file_stem() == header.file_stem()
                && Language::by_name(file).is_some()
                && !is_header(file)
        };
        self.nearest(header, is_it).cloned()
    }

    fn nearest(&self, to: &Path, is_wanted: impl Fn(&Path) -> bool) -> Option<&PathBuf> {
        let shared =
            |file: &PathBuf| file.iter().zip(to).take_while(|(own, other)| own == other).count();
        let wanted = self.files().iter().filter(|file| is_wanted(file));
        wanted.min_by_key(|file| (std::cmp::Reverse(shared(file)), file.iter().count()))
    }

    fn files(&self) -> &[PathBuf] {
        self.files.get_or_init(|| {
            let is_shown = |own: &walkdir::DirEntry| {
                own.depth() == 0 || !own.file_name().as_encoded_bytes().starts_with(b".")
            };
            let all = walkdir::WalkDir::new(&self.top)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_shown);
            all.flatten()
                .take(MOST_FILES)
                .filter(|own| !own.file_type().is_dir())
                .map(|own| own.into_path())
                .collect()
        })
    }

    /// A path as the manifest names it.
    pub fn relative(&self, path: &Path) -> String {
        let shared = path.iter().zip(&self.folder).take_while(|(own, other)| own == other).count();
        let up = self.folder.iter().skip(shared).map(|_| "..".as_ref());
        let relative: PathBuf = up.chain(path.iter().skip(shared)).collect();
        if relative.as_os_str().is_empty() { ".".into() } else { relative.to_string_lossy().into() }
    }
}
