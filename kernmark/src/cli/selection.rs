//! The options that say which workloads run, and where.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kernmark_bench_harness::{Harness, Options};
use kernmark_core::axis::AxisValue;
use kernmark_core::{Error, Result};
use kernmark_workload::{Tolerance, Workload as Expanded};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::values::{self, Bound, Named};
use crate::Workload;

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Devices {
    /// The backends to use [default: all that can run the case]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    backend: Vec<String>,
    /// Part of a device's name, its kind (cpu, gpu) or an ONNX Runtime provider (cuda)
    #[arg(long, value_name = "TEXT")]
    device: Option<String>,
    /// Threads for a model or an OpenMP kernel; several are an axis of a run [default: all cores]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    threads: Vec<usize>,
}

impl Devices {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.backends.clone_from(&self.backend);
        options.device.clone_from(&self.device);
        match self.threads[..] {
            [only] => options.threads = Some(only),
            _ => options.thread_counts.clone_from(&self.threads),
        }
        options
    }
}

#[derive(clap::Args)]
pub struct Selection {
    /// Manifests (.toml), models (.onnx), Python files (.py) and folders of problems
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    devices: Devices,
    /// The variants to use; the reference still runs to verify them
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Selection")]
    variant: Vec<String>,
    /// Values in place of an axis's own
    #[arg(long, value_name = "NAME=1,2", value_parser = values::axes, help_heading = "Selection")]
    axis: Vec<Named<Vec<AxisValue>>>,

    /// The interpreter [default: the wheel's own, else the active environment's, else python3]
    #[arg(long, value_name = "PATH", help_heading = "Python")]
    python: Option<PathBuf>,
    /// Files or folders of candidates, for problems in KernelBench's format
    #[arg(long, value_name = "PATH", num_args = 1.., help_heading = "Python")]
    candidate: Vec<PathBuf>,
    /// The passes to check and time, as the axis `pass`
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = ["forward", "backward", "both"], help_heading = "Python")]
    passes: Vec<String>,
    /// Add torch.compile of the reference, as the variant `compiled`
    #[arg(long, help_heading = "Python")]
    compiled: bool,
    /// Let candidates use all your files and the network
    #[arg(long, help_heading = "Python")]
    no_confine: bool,

    /// Values for a model's open dimension
    #[arg(long, value_name = "NAME=1,8", value_parser = values::axes, help_heading = "Models")]
    dim: Vec<Named<Vec<AxisValue>>>,
    /// Whole shapes of a model's inputs; a name that comes again makes a further case
    #[arg(long, value_name = "NAME:1x3x224x224", value_parser = values::shapes, help_heading = "Models")]
    shapes: Vec<Named<Vec<usize>>>,
    /// Have a decoder make so many tokens through its cache; several are an axis
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = "Models")]
    generate: Vec<usize>,
    /// The tokens of its prompt; several are an axis [default: 128, or what fits]
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = "Models")]
    prompt: Vec<usize>,
    /// An input's contents; or all of a model's as FILE.npz, or a folder of such sets or of ONNX's test data
    #[arg(long, value_name = "NAME=FILE.npy", help_heading = "Models")]
    input: Vec<PathBuf>,
    /// What an output must be, for the inputs of --input
    #[arg(long, value_name = "NAME=FILE.npy", value_parser = values::input, help_heading = "Models")]
    expected: Vec<Named<PathBuf>>,
    /// The relative tolerance of each element; with NAME=, of one output or type [default: measured]
    #[arg(long, value_name = "[NAME=]X", value_parser = values::tolerance, help_heading = "Accuracy")]
    rtol: Vec<Bound>,
    /// The absolute tolerance of each element; with NAME=, of one output or type [default: measured]
    #[arg(long, value_name = "[NAME=]X", value_parser = values::tolerance, help_heading = "Accuracy")]
    atol: Vec<Bound>,
    /// The share of an output's elements that may be outside the tolerance
    #[arg(long, value_name = "[NAME=]1%", value_parser = values::mismatch, help_heading = "Accuracy")]
    mismatch: Vec<Bound>,
    #[command(flatten)]
    engines: super::engines::Args,
}

impl Selection {
    pub fn options(&self) -> Result<Options> {
        let mut options = self.devices.options();
        options.variants.clone_from(&self.variant);
        for (name, values) in
            by_name(self.axis.iter().chain(&self.dim), ", with commas for several values")?
        {
            for value in values {
                match value {
                    AxisValue::Integer(value) => {
                        options.axes.entry(name.clone()).or_default().push(value)
                    }
                    AxisValue::Word(word) => {
                        options.text_axes.entry(name.clone()).or_default().push(word)
                    }
                }
            }
        }
        super::shapes::apply(&self.shapes, &mut options)?;
        options.generate.clone_from(&self.generate);
        options.prompt.clone_from(&self.prompt);
        self.add_inputs(&mut options)?;
        options.expected = by_name(&self.expected, "")?;
        options.rtol = take_bounds("--rtol", &self.rtol, &mut options, |own| &mut own.rtol)?;
        options.atol = take_bounds("--atol", &self.atol, &mut options, |own| &mut own.atol)?;
        options.mismatch =
            take_bounds("--mismatch", &self.mismatch, &mut options, |own| &mut own.mismatch)?;
        options.passes.clone_from(&self.passes);
        options.compiled = self.compiled;
        options.no_confine = self.no_confine;
        options.python.clone_from(&self.python);
        options.candidates.clone_from(&self.candidate);
        self.engines.apply(&mut options)?;
        Ok(options)
    }

    /// A path may hold `=`, so one that exists is taken as a path.
    fn add_inputs(&self, options: &mut Options) -> Result<()> {
        let mut named = Vec::new();
        for given in &self.input {
            match values::input(&given.to_string_lossy()) {
                Ok(one) if !given.exists() => named.push(one),
                _ if options.input_sets.is_none() => options.input_sets = Some(given.clone()),
                _ => {
                    return Err(Error::invalid(
                        "--input takes one .npz file; for several, name their folder",
                    ));
                }
            }
        }
        options.inputs = by_name(&named, ", or name a folder of .npz files for several sets")?;
        Ok(())
    }

    /// The files' workloads or, with no path, the program's own.
    pub fn workloads(&self, own: &[Workload], options: &Options) -> Result<Vec<Expanded>> {
        let files: Vec<_> = self.paths.iter().map(Workload::file).collect();
        match if files.is_empty() { own } else { &files } {
            [] => Err(Error::invalid(
                "name a manifest (.toml), a model (.onnx) or a Python file (.py); `kernmark init DIR` writes one",
            )),
            all => Workload::expand_all(all, options),
        }
    }
}

/// Adds the bounds that have a name to the options, and returns the one that has none.
fn take_bounds(
    flag: &str,
    given: &[Bound],
    options: &mut Options,
    part: fn(&mut Tolerance) -> &mut Option<f64>,
) -> Result<Option<f64>> {
    let mut for_all = None;
    for (name, value) in given {
        let slot = match name {
            Some(name) => part(options.tolerances.entry(name.clone()).or_default()),
            None => &mut for_all,
        };
        if slot.replace(*value).is_some() {
            return Err(Error::invalid(format!(
                "{flag} is set twice for the same outputs; set it once"
            )));
        }
    }
    Ok(for_all)
}

fn by_name<'a, T: Clone + 'a>(
    given: impl IntoIterator<Item = &'a Named<T>>,
    advice: &str,
) -> Result<BTreeMap<String, T>> {
    let mut all = BTreeMap::new();
    for (name, value) in given.into_iter().flat_map(|named| &named.0) {
        if all.insert(name.clone(), value.clone()).is_some() {
            return Err(Error::invalid(format!("`{name}` is set twice; set it once{advice}")));
        }
    }
    Ok(all)
}

/// From now on, Ctrl-C, SIGTERM and SIGHUP stop the harness instead of the process.
pub fn catch_signals(harness: &Harness) -> Result<()> {
    let hang_up = (!is_under_nohup()).then_some(SIGHUP);
    [SIGINT, SIGTERM].into_iter().chain(hang_up).try_for_each(|signal| {
        let caught = signal_hook::flag::register(signal, harness.stop_flag());
        caught
            .map(drop)
            .map_err(|error| Error::unavailable(format!("cannot catch Ctrl-C: {error}")))
    })
}

/// Whether SIGHUP is ignored. Where `/proc` does not tell, it is left as it is.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_none_or(|ignored| ignored >> (SIGHUP - 1) & 1 == 1)
}
