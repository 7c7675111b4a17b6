//! Finds programs and vendors' toolkits, as users install them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::files::{entries, folder_in};
use crate::python::{environments, site_packages};

/// The program that a shell would start under this name.
pub fn find_program(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    which::which(name).ok()
}

/// Where a vendor's programs and libraries may be. A root is the folder above `bin` and `lib`.
#[derive(Clone, Copy, Debug)]
pub struct Toolkit<'a> {
    /// The variables by which a user names its root.
    pub variables: &'a [&'a str],
    /// The roots that its installers choose.
    pub usual: &'a [&'a str],
}

impl Toolkit<'_> {
    /// NVIDIA's.
    pub const CUDA: Self =
        Self { variables: &["CUDA_HOME", "CUDA_PATH"], usual: &["/usr/local/cuda", "/opt/cuda"] };

    /// AMD's.
    pub const ROCM: Self = Self { variables: &["ROCM_PATH", "HIP_PATH"], usual: &["/opt/rocm"] };

    /// For what belongs to no vendor, such as `cc`.
    pub const NONE: Self = Self { variables: &[], usual: &[] };

    /// The roots that the user named. They come before the system's own search.
    pub fn named_roots(self) -> impl Iterator<Item = PathBuf> {
        self.variables.iter().filter_map(|variable| folder_in(variable))
    }

    /// The roots that come after the system's own search: the active conda or Python environment,
    /// NVIDIA's packages from PyPI, those whose names start as one of `packages`, and the usual ones.
    ///
    /// Finding the packages may start Python, so it is put off until the search gets there.
    pub fn other_roots(self, packages: &[&str]) -> impl Iterator<Item = PathBuf> {
        let in_site = move |site: PathBuf| {
            let mut roots = entries(&site.join("nvidia"), "");
            roots.extend(packages.iter().flat_map(|start| entries(&site, start)));
            roots
        };
        let from_pip = std::iter::once_with(site_packages).flatten().flat_map(in_site);
        environments().chain(from_pip).chain(self.usual.iter().map(PathBuf::from))
    }

    /// Looks in the named roots, on `PATH`, and then in the other roots.
    pub fn find_compiler(self, name: &str) -> Option<PathBuf> {
        let inside = |root: PathBuf| program_in(&root, name);
        let named = self.named_roots().find_map(inside);
        named.or_else(|| find_program(name)).or_else(|| self.other_roots(&[]).find_map(inside))
    }

    /// Looks on `PATH`, and then in the root that `variable` names, or without it in the usual ones.
    ///
    /// A profiler is often installed apart from the toolkit, and newer, so `PATH` comes first.
    pub fn find_profiler(self, name: &str, variable: &str) -> Option<PathBuf> {
        find_program(name).or_else(|| match folder_in(variable) {
            Some(root) => program_in(&root, name),
            None => self.usual.iter().find_map(|root| program_in(root.as_ref(), name)),
        })
    }
}

fn program_in(root: &Path, name: &str) -> Option<PathBuf> {
    find_program(root.join("bin").join(name))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_file_that_cannot_be_run_does_not_hide_a_later_program() {
        let folder = tempfile::tempdir().unwrap();
        let roots = [("first", 0o644), ("second", 0o755)].map(|(name, mode)| {
            let root = folder.path().join(name);
            let file = root.join("bin/kernmark-test-tool");
            std::fs::create_dir_all(root.join("bin")).unwrap();
            std::fs::write(&file, "").unwrap();
            std::fs::set_permissions(file, PermissionsExt::from_mode(mode)).unwrap();
            root.display().to_string()
        });
        let toolkit = Toolkit { variables: &[], usual: &[&roots[0], &roots[1]] };
        let expected = Some(Path::new(&roots[1]).join("bin/kernmark-test-tool"));
        assert_eq!(toolkit.find_compiler("kernmark-test-tool"), expected);
        assert_eq!(toolkit.find_profiler("kernmark-test-tool", "KERNMARK_TEST_UNSET"), expected);
    }
}
