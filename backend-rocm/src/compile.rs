//! hiprtc.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cubecl_hip_sys as sys;
use kernmark_core::{CompiledKernel, Error, Result};
use kernmark_gpu_common::{
    Build, Compiler, HEADERS, Library, Platform, Unit, inferred, raw_call, text_at,
};

use crate::driver::Api;

const REMARKS: &str = "-Rpass-analysis=kernel-resource-usage";

macro_rules! hiprtc {
    ($name:ident($($arg:expr),*)) => {
        library().and_then(|library| {
            // SAFETY: cubecl-hip-sys's declaration gives the types. Each pointer is to a live value,
            // of the size that hiprtc has asked for, and the program has not been destroyed.
            let status = unsafe { raw_call!(library, std::convert::identity::<unsafe extern "C" fn($(inferred!($arg)),*) -> _>(sys::$name), $name($($arg),*)) }?;
            // SAFETY: it is the function that names this library's statuses.
            unsafe { library.check_compiler("hiprtcGetErrorString", stringify!($name), status) }
        })
    };
}

fn library() -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
        crate::libraries::find(&[
            "libhiprtc.so",
            "libhiprtc.so.7",
            "libhiprtc.so.6",
            "libhiprtc.so.5",
        ])
        .map_err(|error| {
            let message =
                format!("no library to compile with: {error}; install ROCm, or set ROCM_PATH");
            Error::unavailable(message)
        })
    });
    LIBRARY.as_ref().map_err(Error::clone)
}

/// The code generator behind hiprtc.
fn comgr() -> Result<Library> {
    crate::libraries::find(&["libamd_comgr.so", "libamd_comgr.so.3", "libamd_comgr.so.2"])
}

/// hiprtc crashes on an architecture that it does not know, so its code generator is asked first.
fn check_architecture(architecture: &str) -> Result<()> {
    let comgr = comgr()?;
    let (mut count, mut known) = (0, Vec::new());
    // SAFETY: `amd_comgr.h` declares these types, and each name is a static C string.
    unsafe {
        comgr.function::<unsafe extern "C" fn(*mut usize) -> c_int>("amd_comgr_get_isa_count")?(
            &mut count,
        );
        let name_of: unsafe extern "C" fn(usize, *mut *const c_char) -> c_int =
            comgr.function("amd_comgr_get_isa_name")?;
        for index in 0..count {
            let mut name = null();
            name_of(index, &mut name);
            known.extend(text_at(name).rsplit("--").next().map(String::from));
        }
    }
    let mut parts = architecture.split(':');
    let is_known = parts.next().is_some_and(|name| known.iter().any(|own| own == name));
    if is_known
        && parts.all(|feature| ["xnack+", "xnack-", "sramecc+", "sramecc-"].contains(&feature))
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "this hiprtc does not know the architecture `{architecture}`; it has {}",
        known.join(", ")
    )))
}

pub struct Hiprtc;

struct Program(sys::hiprtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        let _ = hiprtc!(hiprtcDestroyProgram(&mut self.0));
    }
}

impl Compiler for Hiprtc {
    /// `hiprtcVersion` says 9.0 in every release. hiprtc is released as part of HIP, so HIP's
    /// version and the code generator's stand for it.
    fn version(&self) -> Result<String> {
        library()?;
        let [major, minor, build] = Api::load(false)?.version()?;
        let (mut comgr_major, mut comgr_minor) = (0, 0);
        // SAFETY: `amd_comgr.h` declares this type, and both pointers are to live values.
        unsafe {
            let get: unsafe extern "C" fn(*mut usize, *mut usize) =
                comgr()?.function("amd_comgr_get_version")?;
            get(&mut comgr_major, &mut comgr_minor);
        }
        Ok(format!("hiprtc of HIP {major}.{minor}.{build}, comgr {comgr_major}.{comgr_minor}"))
    }

    fn build(&self, unit: &Unit, architecture: &str) -> Result<Build> {
        library()?;
        check_architecture(architecture)?;
        // hiprtc has these built in, and sources for hipcc include them.
        let all =
            HEADERS.into_iter().chain([(c"hip/hip_runtime.h", c"\n"), (c"hip/hip_fp16.h", c"\n")]);
        let (mut names, mut headers): (Vec<_>, Vec<_>) =
            all.map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let mut handle = null_mut();
        hiprtc!(hiprtcCreateProgram(
            &mut handle,
            unit.text.as_ptr(),
            c"kernel.hip".as_ptr(),
            names.len() as c_int,
            headers.as_mut_ptr(),
            names.as_mut_ptr()
        ))?;
        let program = Program(handle);
        hiprtc!(hiprtcAddNameExpression(program.0, unit.entry.as_ptr()))?;

        let include = library()?
            .folder()
            .map(|folder| folder.with_file_name("include"))
            .filter(|folder| folder.join("hip").is_dir());
        let ours = [format!("--offload-arch={architecture}"), "-O3".into(), REMARKS.into()];
        let ours = ours.into_iter().chain(include.map(|folder| format!("-I{}", folder.display())));
        let ours: Vec<_> = ours.filter_map(|option| CString::new(option).ok()).collect();
        let mut options: Vec<_> =
            ours.iter().chain(&unit.options).map(|option| option.as_ptr()).collect();
        let compiled =
            hiprtc!(hiprtcCompileProgram(program.0, options.len() as c_int, options.as_mut_ptr()));

        let mut size = 0;
        hiprtc!(hiprtcGetProgramLogSize(program.0, &mut size))?;
        let mut log = vec![0_u8; size + 1];
        if size > 0 {
            hiprtc!(hiprtcGetProgramLog(program.0, log.as_mut_ptr().cast()))?;
        }
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let (kernels, messages) = self.read_log(&log);
        compiled.map_err(|error| Error::new(error.kind(), format!("{error}\n{messages}")))?;

        let mut lowered = null();
        hiprtc!(hiprtcGetLoweredName(program.0, unit.entry.as_ptr(), &mut lowered))?;
        // SAFETY: it is a C string of the program's, which is still alive.
        let symbol = unsafe { text_at(lowered) };
        hiprtc!(hiprtcGetCodeSize(program.0, &mut size))?;
        let mut image = vec![0_u8; size];
        hiprtc!(hiprtcGetCode(program.0, image.as_mut_ptr().cast()))?;
        Ok(Build {
            most_threads: most_threads(&image, &symbol),
            image,
            needs: kernels.into_iter().find(|kernel| kernel.name == symbol).unwrap_or_default(),
            symbol: CString::new(symbol).unwrap_or_default(),
            log: messages,
        })
    }

    fn platform<'a>(&self, architecture: &'a str) -> Platform<'a> {
        Platform::Hip(architecture)
    }

    fn read_log(&self, log: &str) -> (Vec<CompiledKernel>, String) {
        (log.split("Function Name: ").skip(1).map(needs).collect(), messages(log))
    }
}

/// A kernel's `__launch_bounds__`. A code object's metadata is MessagePack with sorted keys, so the
/// bound comes just before the name.
fn most_threads(image: &[u8], symbol: &str) -> Option<u64> {
    const KEY: &[u8] = b".max_flat_workgroup_size";
    let starts = (0..image.len()).filter(|start| image[*start..].starts_with(KEY));
    starts.map(|start| &image[start + KEY.len()..]).find_map(|value| {
        let (bound, rest) = match *value {
            [0xcd, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), rest),
            [0xcc, bound, ref rest @ ..] | [bound @ ..0x80, ref rest @ ..] => (bound.into(), rest),
            _ => return None,
        };
        let name = rest.strip_prefix(b"\xa5.name")?;
        // The name follows one to three bytes of length, and the next key starts beyond ASCII.
        let is_it = |skipped: usize| {
            let after = name.get(skipped..).and_then(|name| name.strip_prefix(symbol.as_bytes()));
            after.and_then(<[u8]>::first).is_some_and(|next| !next.is_ascii())
        };
        (1..=3).any(is_it).then_some(bound.into())
    })
}

/// The log without the remarks on resources, and the lines of source that they quote.
fn messages(log: &str) -> String {
    let mut in_remark = false;
    let is_kept = |line: &&str| {
        let starts_another =
            ["warning:", "error:", "In file"].iter().any(|word| line.contains(word));
        in_remark = line.contains(REMARKS) || in_remark && !starts_another;
        !in_remark
    };
    log.lines().filter(is_kept).collect::<Vec<_>>().join("\n").trim().into()
}

/// What the remarks say of one kernel, from its name on.
fn needs(said: &str) -> CompiledKernel {
    let after =
        |words: &str| said.split_once(words)?.1.split_whitespace().next()?.parse::<u64>().ok();
    let mut needs = CompiledKernel::new(said.split_whitespace().next().unwrap_or_default());
    needs.registers = after(" VGPRs:");
    // They begin at a multiple of four, after the others.
    let padding = needs.registers.map_or(0, |count| count.next_multiple_of(4) - count);
    needs.accumulators = after(" AGPRs:").filter(|count| *count > 0).map(|count| count + padding);
    needs.shared_bytes = after("LDS Size [bytes/block]:");
    needs.spill_bytes = after("VGPRs Spill:").map(|registers| 4 * registers);
    needs
}
