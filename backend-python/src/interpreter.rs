//! Finds the user's interpreter, and the devices that it can reach.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kernmark_core::{Context, Device, DeviceKind, Error, Result};
use kernmark_host::{entries, environments};
use serde::Deserialize;

/// Any Python can read this far.
pub const VERSION_CHECK: &str = r#"import sys
if sys.version_info < (3, 10):
    sys.exit("it is Python %s, which is too old; 3.10 or later is needed" % sys.version.split()[0])
"#;

/// The one that the user named, else the wheel's own, else the active environment's, else `python3`.
pub fn find(cx: &Context) -> PathBuf {
    let in_environment =
        |root: PathBuf| Some(root.join("bin/python3")).filter(|path| path.exists());
    let named = cx.scripting().python.clone();
    let named = named.map(|path| if path.is_dir() { path.join("bin/python3") } else { path });
    named
        .or_else(|| wheel_s_environment().and_then(in_environment))
        .or_else(|| environments().find_map(in_environment))
        .unwrap_or("python3".into())
}

/// The environment that this program was installed into by pip, if it was.
fn wheel_s_environment() -> Option<PathBuf> {
    let root = std::env::current_exe().ok()?.parent()?.parent()?.to_owned();
    let has_package = |python: &PathBuf| python.join("site-packages/kernmark").is_dir();
    entries(&root.join("lib"), "python3").iter().any(has_package).then_some(root)
}

pub fn refusal(python: &Path, why: impl std::fmt::Display) -> Error {
    let why = why.to_string();
    Error::unavailable(format!(
        "cannot use the interpreter {}: {}; --python names another",
        python.display(),
        why.trim()
    ))
}

/// The processor, and then each card.
pub fn devices(cx: &Context) -> Result<Vec<Device>> {
    #[derive(Deserialize)]
    struct Told {
        interpreter: String,
        processor: String,
        cards: Vec<String>,
    }
    let python = find(cx);
    let code = format!("{VERSION_CHECK}exec(sys.argv[1])");
    let mut command = Command::new(&python);
    command.args(["-I", "-c", &code, include_str!("../python/kernmark/_devices.py")]);
    let output = command.stdin(Stdio::null()).output().map_err(|error| refusal(&python, error))?;
    let last = output.stdout.trim_ascii().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let told: Told =
        serde_json::from_slice(last).map_err(|_| match output.stderr.trim_ascii() {
            [] => refusal(&python, "it does not answer as Python does"),
            said => refusal(&python, String::from_utf8_lossy(said)),
        })?;

    let mut all = vec![Device::new(0, told.processor, DeviceKind::Cpu)];
    for (number, name) in told.cards.into_iter().enumerate() {
        let mut card = Device::new(number + 1, name, DeviceKind::Gpu);
        // torch calls AMD's cards so too.
        card.alias = Some(if number == 0 { "cuda".into() } else { format!("cuda:{number}") });
        all.push(card);
    }
    all.iter_mut().for_each(|device| device.driver = Some(told.interpreter.clone()));
    Ok(all)
}
