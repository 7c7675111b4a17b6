//! The command line that runs a program under a vendor's profiler. Internal to kernmark's own
//! crates.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kernmark_core::{Error, Result};
use kernmark_host::{Toolkit, find_program};

struct Vendor {
    program: &'static str,
    toolkit: Toolkit<'static>,
    /// The variable that names the toolkit's root.
    variable: &'static str,
    /// A file that exists while the vendor's driver is loaded.
    driver: &'static str,
    install: &'static str,
}

const VENDORS: [Vendor; 2] = [
    Vendor {
        program: "rocprofv3",
        toolkit: Toolkit::ROCM,
        variable: "ROCM_PATH",
        driver: "/dev/kfd",
        install: "for AMD, install rocprofv3 (the rocprofiler-sdk package of ROCm 6.2 or later)",
    },
    Vendor {
        program: "nsys",
        toolkit: Toolkit::CUDA,
        variable: "CUDA_PATH",
        driver: "/dev/nvidiactl",
        install: "for NVIDIA, install nsys (Nsight Systems, which comes with the CUDA Toolkit)",
    },
];

/// An installed profiler.
pub struct Recorder {
    /// `rocprofv3` or `nsys`.
    pub name: &'static str,
    path: PathBuf,
}

impl Recorder {
    /// Finds the profiler of this name, or else the one that suits this machine.
    pub fn find(name: Option<&str>) -> Result<Self> {
        let wanted =
            || VENDORS.iter().filter(|vendor| name.is_none_or(|name| name == vendor.program));
        let installed = |vendor: &'static Vendor| {
            Some((vendor, vendor.toolkit.find_profiler(vendor.program, vendor.variable)?))
        };
        let mut found: Vec<_> = wanted().filter_map(installed).collect();
        if found.len() > 1 {
            found.retain(|(vendor, _)| Path::new(vendor.driver).exists());
            if found.len() != 1 {
                let message = "both rocprofv3 and nsys are installed; choose one with --profiler";
                return Err(Error::invalid(message));
            }
        }
        let (vendor, path) = found.pop().ok_or_else(|| {
            let advice: Vec<_> = wanted().map(|vendor| vendor.install).collect();
            Error::unavailable(format!("no profiler was found on PATH: {}", advice.join("; ")))
        })?;
        Ok(Self { name: vendor.program, path })
    }

    /// The command that runs a program, with its arguments, and leaves its trace in the folder.
    pub fn command(&self, folder: &Path, program: &[OsString]) -> Result<Command> {
        let name = program.first().ok_or_else(|| Error::invalid("name a command after `--`"))?;
        if name.as_encoded_bytes().starts_with(b"-") || find_program(name).is_none() {
            let message =
                "is no program on PATH or executable file; for one in this folder, put ./ first";
            return Err(Error::invalid(format!("`{}` {message}", name.display())));
        }
        if folder.as_os_str().as_encoded_bytes().contains(&b'%') {
            let message = "profilers expand % in a path; choose an output folder without it";
            return Err(Error::invalid(message).at(folder.display()));
        }
        let mut command = Command::new(&self.path);
        if self.name == "nsys" {
            let mut output = OsString::from("--output=");
            output.push(folder.join("trace"));
            // Without `node`, a CUDA graph is one record and its kernels are lost.
            command.args(["profile", "--trace=cuda,nvtx", "--cuda-graph-trace=node"]);
            command.args(["--sample=none", "--cpuctxsw=none", "--export=sqlite"]).arg(output);
        } else {
            // The default output is a database from ROCm 7 and CSV before it, and both are read.
            // With `--hsa-trace`, a kernel would carry the id of an HSA call and not its launch's.
            command.args([
                "--hip-trace",
                "--marker-trace",
                "--kernel-trace",
                "--memory-copy-trace",
            ]);
            command.args(Some("--memory-allocation-trace").filter(|flag| self.knows(flag)));
            command.arg("-d").arg(folder).arg("--");
        }
        command.args(program);
        Ok(command)
    }

    /// An older version refuses to run with a flag that it does not know.
    fn knows(&self, flag: &str) -> bool {
        let help = Command::new(&self.path).arg("--help").stdin(Stdio::null()).output();
        help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains(flag))
    }
}
