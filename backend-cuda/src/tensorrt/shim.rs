//! Finds TensorRT and its headers, and builds and loads the shim between them.

use std::ffi::{CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use kernmark_core::{Error, Result};
use kernmark_gpu_common::{Handle, Library};
use kernmark_host::{Toolkit, entries, environments, folder_in};

use super::cache;
use super::precision::Types;

pub const SOURCE: &str = include_str!("shim.cpp");

/// All that TensorRT's headers use of CUDA's, for where those are not installed.
const CUDA_TYPES: &str =
    "typedef struct CUstream_st *cudaStream_t;\ntypedef struct CUevent_st *cudaEvent_t;\n";

/// Each library with its parser and, where it has them, its standard plugins.
const FLAVOURS: [[&str; 3]; 4] = [
    ["libnvinfer.so.12", "libnvonnxparser.so.12", "libnvinfer_plugin.so.12"],
    ["libnvinfer.so.11", "libnvonnxparser.so.11", "libnvinfer_plugin.so.11"],
    ["libnvinfer.so.10", "libnvonnxparser.so.10", "libnvinfer_plugin.so.10"],
    ["libtensorrt_rtx.so.1", "libtensorrt_onnxparser_rtx.so.1", ""],
];

/// The shim's `Shape`.
#[repr(C)]
pub struct Shape {
    pub name: *const c_char,
    pub rank: i64,
    pub extents: [i64; 8],
}

pub type Receive = unsafe extern "C" fn(*mut c_void, *const u8, usize);
pub type Report = unsafe extern "C" fn(*mut c_void, *const c_char, f32);

/// The functions of `shim.cpp`.
pub struct Shim {
    /// Such as `TensorRT-RTX 1.7.1`.
    pub version: String,
    pub major: i32,
    /// The library's folder, unless the system's loader found it.
    folder: Option<PathBuf>,
    load_by_name: unsafe extern "C" fn(*const c_char) -> bool,
    pub build: unsafe extern "C" fn(
        *const c_char,
        *const Shape,
        usize,
        *const Types,
        Receive,
        *mut c_void,
    ) -> bool,
    pub load: unsafe extern "C" fn(*const u8, usize) -> Handle,
    pub destroy: unsafe extern "C" fn(Handle),
    pub tensor_name: unsafe extern "C" fn(Handle, i32) -> *const c_char,
    pub tensor: unsafe extern "C" fn(Handle, *mut Shape) -> i32,
    pub bind: unsafe extern "C" fn(Handle, *const c_char, Handle) -> bool,
    pub enqueue: unsafe extern "C" fn(Handle, Handle) -> bool,
    pub memory: unsafe extern "C" fn(Handle) -> i64,
    pub profile: unsafe extern "C" fn(Handle, Report, *mut c_void),
    pub inspect: unsafe extern "C" fn(Handle, Receive, *mut c_void),
}

impl Shim {
    /// Loads the libraries that the builder will ask the loader for by name, which fails where
    /// their folder is not on its path.
    ///
    /// Loading one by its path would not help, as its `SONAME` is not its file's name. The loader
    /// does remember each name that it has been asked for, so the shim asks for these first.
    pub fn load_builder_resources(&self) {
        let Some(folder) = &self.folder else { return };
        for path in entries(folder, "libnvinfer_builder_resource") {
            let name = path.file_name().unwrap_or_default();
            let name = CString::new(name.as_bytes()).unwrap_or_default();
            // Most are for other cards. The builder reports the failure of one that it needs.
            // SAFETY: the name outlives the call, and the library is part of the user's TensorRT.
            unsafe { (self.load_by_name)(name.as_ptr()) };
        }
    }
}

/// A [`Receive`] whose context is a vector of bytes.
pub unsafe extern "C" fn into_vector(vector: *mut c_void, bytes: *const u8, size: usize) {
    // SAFETY: callers pass a vector that nothing else uses meanwhile, and the shim so many bytes.
    unsafe { (*vector.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes, size)) }
}

pub fn get() -> Result<&'static Shim> {
    static SHIM: LazyLock<Result<Shim>> = LazyLock::new(load);
    SHIM.as_ref().map_err(Error::clone)
}

fn find() -> Result<Library> {
    let names = FLAVOURS.map(|names| names[0]);
    let found = Library::search(&names, Toolkit { variables: &["TENSORRT_ROOT"], usual: &[] })
        .map_err(|error| Error::unavailable(format!("no library that works: {error}")))?;
    found.ok_or_else(|| {
        Error::unavailable(format!(
            "no library: none of {} is in TENSORRT_ROOT, on the loader's path or in the Python \
             environment; install TensorRT 10 or later or TensorRT-RTX, or set TENSORRT_ROOT",
            names.join(", ")
        ))
    })
}

fn load() -> Result<Shim> {
    let library = find()?;
    let [_, parser, plugins] =
        FLAVOURS.into_iter().find(|names| library.path.ends_with(names[0])).unwrap_or_default();
    Library::open(&library.path.with_file_name(parser))?;
    let headers = headers(&library)?;
    // The path is a bare name where the loader found it, and an empty folder has no absolute form.
    let folder = library.path.parent().and_then(|folder| std::path::absolute(folder).ok());
    let shim = Library::open(&compiled(&headers, folder.as_deref())?)?;

    // SAFETY: these are the types in `shim.cpp`, and TensorRT's own of `getInferLibVersion`.
    unsafe {
        let theirs = library.function::<unsafe extern "C" fn() -> i32>("getInferLibVersion")?();
        let ours = shim
            .function::<unsafe extern "C" fn(unsafe extern "C" fn(i32, *const c_char)) -> i32>(
                "kernmark_start",
            )?(super::log::forward);
        let [version, declared] =
            [theirs, ours].map(|n| format!("{}.{}.{}", n / 10000, n / 100 % 100, n % 100));
        if ours / 100 != theirs / 100 {
            return Err(Error::unavailable(format!(
                "the headers in {} are of version {declared}, and {} is {version}; set TENSORRT_INCLUDE to that version's",
                headers.display(),
                library.path.display()
            )));
        }
        if let Some(plugins) = (!plugins.is_empty())
            .then(|| Library::open(&library.path.with_file_name(plugins)).ok())
            .flatten()
        {
            // SAFETY: `NvInferPlugin.h` declares it so, and the logger may be null.
            plugins.function::<unsafe extern "C" fn(Handle, *const c_char) -> bool>(
                "initLibNvInferPlugins",
            )?(std::ptr::null_mut(), c"".as_ptr());
        }
        Ok(Shim {
            version: format!(
                "TensorRT{} {version}",
                if parser.contains("rtx") { "-RTX" } else { "" }
            ),
            major: theirs / 10000,
            folder,
            load_by_name: shim.function("kernmark_load_by_name")?,
            build: shim.function("kernmark_build")?,
            load: shim.function("kernmark_load")?,
            destroy: shim.function("kernmark_destroy")?,
            tensor_name: shim.function("kernmark_tensor_name")?,
            tensor: shim.function("kernmark_tensor")?,
            bind: shim.function("kernmark_bind")?,
            enqueue: shim.function("kernmark_enqueue")?,
            memory: shim.function("kernmark_memory")?,
            profile: shim.function("kernmark_profile")?,
            inspect: shim.function("kernmark_inspect")?,
        })
    }
}

fn headers(library: &Library) -> Result<PathBuf> {
    let roots = folder_in("TENSORRT_ROOT")
        .into_iter()
        .chain(library.folder().map(|lib| lib.with_file_name("")))
        .chain(environments());
    let system = [
        "/usr/include/x86_64-linux-gnu",
        "/usr/include/aarch64-linux-gnu",
        "/usr/include",
        "/usr/local/include",
    ];
    let mut folders = folder_in("TENSORRT_INCLUDE")
        .into_iter()
        .chain(roots.map(|root| root.join("include")))
        .chain(system.map(PathBuf::from));
    folders.find(|folder| folder.join("NvInfer.h").is_file()).ok_or_else(|| {
        Error::unavailable(format!(
            "no headers for {}, and pip installs none; set TENSORRT_INCLUDE to the folder that holds its NvInfer.h",
            library.path.display()
        ))
    })
}

/// The shim for these headers, with the library's folder as its run path. It is built once.
fn compiled(headers: &Path, run_path: Option<&Path>) -> Result<PathBuf> {
    let run_path_bytes = run_path.map(|path| path.as_os_str().as_bytes()).unwrap_or_default();
    let version = std::fs::read(headers.join("NvInferVersion.h")).unwrap_or_default();
    let key = xxhash_rust::xxh3::xxh3_128(
        &[SOURCE.as_bytes(), &version, run_path_bytes, std::env::consts::ARCH.as_bytes()].concat(),
    );
    let store = cache::store()?;
    let entry = store.entry(key, "so");
    if entry.read().is_some() {
        return Ok(entry.path().into());
    }
    let folder = store.folder();
    let build = || {
        std::fs::create_dir_all(folder)?;
        let work = tempfile::tempdir_in(folder)?;
        let [source, output, cuda] =
            ["shim.cpp", "shim.so", "cuda_runtime_api.h"].map(|name| work.path().join(name));
        std::fs::write(&source, SOURCE).and_then(|()| std::fs::write(cuda, CUDA_TYPES))?;
        let mut command = Command::new(
            std::env::var_os("CXX").filter(|name| !name.is_empty()).unwrap_or("c++".into()),
        );
        command
            .args(["-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-I"])
            .arg(work.path());
        if let Some(run_path) = run_path {
            // `-Wl,` would split a path at its commas.
            command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(run_path);
        }
        let done = command
            .arg("-I")
            .arg(headers)
            .arg(source)
            .arg("-ldl")
            .arg("-o")
            .arg(&output)
            .stdin(Stdio::null())
            .output()?;
        match done.status.success() {
            true => entry.write(&std::fs::read(output)?).map(|()| entry.path().into()),
            false => Err(std::io::Error::other(String::from_utf8_lossy(&done.stderr))),
        }
    };
    build().map_err(|error| {
        let (headers, folder) = (headers.display(), folder.display());
        Error::unavailable(format!("cannot build the shim for {headers} in {folder}, which needs a C++ compiler (CXX): {error}"))
    })
}
