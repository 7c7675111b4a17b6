//! Where pip and conda install.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::files::{entries, folder_in};

/// The roots of the active Python and conda environments.
pub fn environments() -> impl Iterator<Item = PathBuf> {
    ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder_in)
}

/// The folders that pip installs into: the active environments', else those of `python3`.
pub fn site_packages() -> Vec<PathBuf> {
    let pythons = environments().flat_map(|root| entries(&root.join("lib"), "python3"));
    static DEFAULT: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let code =
            "import site; print(site.getusersitepackages(), *site.getsitepackages(), sep='\\n')";
        let said = Command::new("python3").args(["-I", "-c", code]).stdin(Stdio::null()).output();
        let said = said.map(|said| said.stdout).unwrap_or_default();
        String::from_utf8_lossy(&said).lines().map(PathBuf::from).collect()
    });
    match environments().next() {
        Some(_) => pythons.map(|python| python.join("site-packages")).collect(),
        None => DEFAULT.clone(),
    }
}
