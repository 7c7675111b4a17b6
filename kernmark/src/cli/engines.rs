//! The options that go to backends and engines.

use std::path::{Path, PathBuf};

use kernmark_bench_harness::Options;
use kernmark_core::text::PRECISIONS;
use kernmark_core::{Error, Result};

#[derive(clap::Args)]
#[group(id = "engines")]
pub struct Args {
    /// What TensorRT and ONNX Runtime's providers may compute in, or a problem's floats [default: their own choice]
    #[arg(long, value_name = "f32|tf32|f16|bf16|i8", value_parser = precision, help_heading = "Engines")]
    precision: Option<String>,
    /// A TensorRT engine that was built from the model, to run in place of a new one
    #[arg(long, value_name = "FILE", help_heading = "Engines")]
    engine: Option<PathBuf>,
    /// A library of TensorRT plugins
    #[arg(long, value_name = "FILE", help_heading = "Engines")]
    plugin: Vec<PathBuf>,
    /// One of a backend's own settings, such as ort.cuda.device_id=1
    #[arg(long, value_name = "BACKEND.KEY=VALUE", value_parser = setting, help_heading = "Engines")]
    set: Vec<[String; 3]>,
    /// The same with several values, as an axis, such as ort.optimization=basic,all
    #[arg(long, value_name = "BACKEND.KEY=A,B", value_parser = setting, help_heading = "Engines")]
    sweep: Vec<[String; 3]>,
}

impl Args {
    pub fn apply(&self, options: &mut Options) -> Result<()> {
        if let Some(precision) = &self.precision {
            share(options, "--precision", "precision", precision)?;
        }
        if let Some(engine) = &self.engine {
            share(options, "--engine", "engine", &located(engine)?)?;
        }
        if !self.plugin.is_empty() {
            let paths = self.plugin.iter().map(|path| located(path)).collect::<Result<Vec<_>>>()?;
            let list = std::env::join_paths(paths)
                .map_err(|error| Error::invalid(format!("--plugin: {error}; rename the file")))?;
            share(options, "--plugin", "plugins", &list.to_string_lossy())?;
        }
        self.set.iter().try_for_each(|[backend, key, value]| set(options, backend, key, value))?;
        self.sweep
            .iter()
            .try_for_each(|[backend, key, values]| sweep(options, backend, key, values))
    }
}

fn sweep(options: &mut Options, backend: &str, key: &str, values: &str) -> Result<()> {
    let values: Vec<String> = values.split(',').map(|value| value.trim().into()).collect();
    if values.iter().any(String::is_empty) {
        return Err(Error::invalid(format!("--sweep gives `{backend}.{key}` an empty value")));
    }
    let is_set = options.settings.get(backend).is_some_and(|own| own.contains_key(key));
    match options.swept_settings.entry(backend.into()).or_default().insert(key.into(), values) {
        None if !is_set => Ok(()),
        _ => Err(Error::invalid(format!("`{backend}.{key}` is set twice; set it once"))),
    }
}

/// Gives a flag's value to those backends of this run that have such a setting.
fn share(options: &mut Options, flag: &str, key: &str, value: &str) -> Result<()> {
    let (registry, asked) = (crate::backends::registry()?, options.backends.clone());
    let takers = registry.iter().filter(|backend| backend.settings().contains(&key));
    let takers: Vec<_> = takers.map(|backend| backend.name()).collect();
    let is_used = |name: &&&str| asked.is_empty() || asked.iter().any(|own| own == *name);
    if takers.is_empty() {
        return Err(Error::invalid(format!("no backend of this build takes {flag}")));
    }
    if !takers.iter().any(|name| is_used(&name)) {
        let takers = takers.join("` or `");
        return Err(Error::invalid(format!(
            "{flag} is for the backend `{takers}`, which this run leaves out; add it to --backend"
        )));
    }
    takers.iter().filter(is_used).try_for_each(|backend| set(options, backend, key, value))
}

fn set(options: &mut Options, backend: &str, key: &str, value: &str) -> Result<()> {
    match options.settings.entry(backend.into()).or_default().insert(key.into(), value.into()) {
        Some(_) => Err(Error::invalid(format!("`{backend}.{key}` is set twice; set it once"))),
        None => Ok(()),
    }
}

/// The absolute path of a file, which a library loader would otherwise look for elsewhere.
fn located(path: &Path) -> Result<String> {
    let absolute = std::fs::File::open(path).and_then(|_| std::path::absolute(path));
    let absolute = absolute
        .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
    let text = absolute.to_str().filter(|_| absolute.is_file()).map(String::from);
    text.ok_or_else(|| {
        Error::invalid(format!("{} must be a file with a name in UTF-8", path.display()))
    })
}

/// Takes trtexec's spellings too.
fn precision(text: &str) -> Result<String, String> {
    let name = text.to_lowercase().replace("fp", "f").replace("int", "i");
    let is_known = PRECISIONS.contains(&&*name);
    is_known.then_some(name).ok_or_else(|| format!("give one of {}", PRECISIONS.join(", ")))
}

fn setting(text: &str) -> Result<[String; 3], String> {
    let parts = || {
        let (name, value) = text.split_once('=')?;
        let (backend, key) = name.trim().split_once('.').filter(|(_, key)| !key.is_empty())?;
        Some([backend, key, value].map(String::from))
    };
    parts().ok_or_else(|| "write BACKEND.KEY=VALUE, such as ort.optimization=basic".into())
}
