//! NVRTC. It makes a cubin, since an older driver cannot load a newer compiler's PTX.

use std::ffi::{CStr, CString, c_int};
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cudarc::nvrtc::sys;
use kernmark_core::{CompiledKernel, Error, Result};
use kernmark_gpu_common::{
    Build, Compiler, HEADERS, Library, Platform, Unit, inferred, most_threads, raw_call, text_at,
};
use kernmark_host::entries;

/// Makes ptxas tell what each kernel needs.
const VERBOSE: &str = "--ptxas-options=-v";

macro_rules! nvrtc {
    ($name:ident($($arg:expr),*)) => {
        library().and_then(|library| {
            // SAFETY: cudarc's declaration gives the types. Each pointer is to a live value, of the
            // size that NVRTC has asked for, and the program has not been destroyed.
            let status = unsafe { raw_call!(library, std::convert::identity::<unsafe fn($(inferred!($arg)),*) -> _>(sys::$name), $name($($arg),*)) }?;
            // SAFETY: it is the function that names this library's statuses.
            unsafe { library.check_compiler("nvrtcGetErrorString", stringify!($name), status) }
        })
    };
}

fn library() -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
        let found = crate::libraries::find(&["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"]).map_err(|error| {
            let message = format!("no library to compile with: {error}; `pip install nvidia-cuda-nvrtc`, or set CUDA_HOME");
            Error::unavailable(message)
        })?;
        // NVRTC asks the loader for this by name, which finds it only if it is loaded or on its path.
        let builtins =
            found.folder().and_then(|folder| entries(&folder, "libnvrtc-builtins.so").pop());
        builtins.map(|path| Library::open(&path)).transpose().map(|_| found)
    });
    LIBRARY.as_ref().map_err(Error::clone)
}

/// Where the toolkit's headers are, beside its library or in the packages beside its own.
fn include_folders() -> Result<Vec<PathBuf>> {
    let root = library()?.folder().and_then(|folder| Some(folder.parent()?.to_owned()));
    let siblings = root.iter().flat_map(|root| entries(&root.join(".."), "cuda_"));
    let targets = root.iter().flat_map(|root| entries(&root.join("targets"), ""));
    let roots = root.clone().into_iter().chain(siblings).chain(targets);
    let folders = roots.flat_map(|root| [root.join("include"), root.join("include/cccl")]);
    // The C library's headers are not for NVRTC.
    Ok(folders
        .filter(|folder| {
            folder.is_dir() && !folder.join("stdio.h").exists()
                || folder.join("cuda_fp16.h").exists()
        })
        .collect())
}

pub struct Nvrtc;

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        let _ = nvrtc!(nvrtcDestroyProgram(&mut self.0));
    }
}

impl Compiler for Nvrtc {
    fn version(&self) -> Result<String> {
        let (mut major, mut minor) = (0, 0);
        nvrtc!(nvrtcVersion(&mut major, &mut minor)).map(|()| format!("NVRTC {major}.{minor}"))
    }

    fn build(&self, unit: &Unit, architecture: &str) -> Result<Build> {
        match self.build_with(unit, architecture, Some(VERBOSE)) {
            // With that flag, NVRTC's log leaves out ptxas's errors, such as too much shared memory.
            Err(error) if !error.to_string().contains("error") => {
                self.build_with(unit, architecture, None)
            }
            outcome => outcome,
        }
    }

    fn platform<'a>(&self, architecture: &'a str) -> Platform<'a> {
        Platform::Cuda(architecture)
    }

    fn read_log(&self, log: &str) -> (Vec<CompiledKernel>, String) {
        let is_message =
            |line: &&str| !line.starts_with("ptxas info") && !line.contains("bytes stack frame");
        let messages = log.lines().filter(is_message).collect::<Vec<_>>().join("\n");
        let kernels = log.split("Compiling entry function '").skip(1).map(needs);
        (kernels.collect(), messages.trim().into())
    }
}

impl Nvrtc {
    fn build_with(&self, unit: &Unit, architecture: &str, flag: Option<&str>) -> Result<Build> {
        let (names, headers): (Vec<_>, Vec<_>) =
            HEADERS.iter().map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let mut handle = null_mut();
        nvrtc!(nvrtcCreateProgram(
            &mut handle,
            unit.text.as_ptr(),
            unit.path.as_ptr(),
            HEADERS.len() as c_int,
            headers.as_ptr(),
            names.as_ptr()
        ))?;
        let program = Program(handle);
        nvrtc!(nvrtcAddNameExpression(program.0, unit.entry.as_ptr()))?;

        let names_own = |option: &CString| {
            [&b"-arch"[..], b"--gpu-architecture"]
                .iter()
                .any(|flag| option.as_bytes().starts_with(flag))
        };
        let target = (!unit.options.iter().any(names_own))
            .then(|| format!("--gpu-architecture={architecture}"));
        let includes =
            include_folders()?.into_iter().map(|folder| format!("-I{}", folder.display()));
        let ours: Vec<_> = includes
            .chain(target)
            .chain(flag.map(String::from))
            .filter_map(|option| CString::new(option).ok())
            .collect();
        let options: Vec<_> =
            unit.options.iter().chain(&ours).map(|option| option.as_ptr()).collect();
        let compiled =
            nvrtc!(nvrtcCompileProgram(program.0, options.len() as c_int, options.as_ptr()));

        let mut size = 0;
        nvrtc!(nvrtcGetProgramLogSize(program.0, &mut size))?;
        let mut log = vec![0_u8; size + 1];
        nvrtc!(nvrtcGetProgramLog(program.0, log.as_mut_ptr().cast()))?;
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let (kernels, messages) = self.read_log(&log);
        compiled.map_err(|error| Error::new(error.kind(), format!("{error}\n{messages}")))?;

        let mut lowered = null();
        nvrtc!(nvrtcGetLoweredName(program.0, unit.entry.as_ptr(), &mut lowered))?;
        // SAFETY: it is a C string of the program's, which is still alive.
        let symbol = unsafe { text_at(lowered) };
        nvrtc!(nvrtcGetCUBINSize(program.0, &mut size))?;
        let mut image = vec![0_u8; size];
        nvrtc!(nvrtcGetCUBIN(program.0, image.as_mut_ptr().cast()))?;
        Ok(Build {
            image,
            needs: kernels.into_iter().find(|kernel| kernel.name == symbol).unwrap_or_default(),
            most_threads: ptx(&program).ok().and_then(|ptx| most_threads(&ptx, &symbol)),
            symbol: CString::new(symbol).unwrap_or_default(),
            log: messages,
        })
    }
}

fn ptx(program: &Program) -> Result<String> {
    let mut size = 0;
    nvrtc!(nvrtcGetPTXSize(program.0, &mut size))?;
    let mut text = vec![0_u8; size];
    nvrtc!(nvrtcGetPTX(program.0, text.as_mut_ptr().cast()))?;
    Ok(String::from_utf8_lossy(&text).into())
}

/// What ptxas says of one kernel, from its name on. It leaves out shared memory where there is none.
fn needs(said: &str) -> CompiledKernel {
    let before =
        |words: &str| said[..said.find(words)?].split_whitespace().next_back()?.parse().ok();
    let mut needs = CompiledKernel::new(said.split('\'').next().unwrap_or_default());
    needs.registers = before(" registers");
    needs.spill_bytes = before(" bytes spill stores");
    needs.shared_bytes = before(" bytes smem").or(needs.registers.map(|_| 0));
    needs
}
