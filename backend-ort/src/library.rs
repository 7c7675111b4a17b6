//! Finds and starts the library, once in a process.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use kernmark_core::{Context, Error, ErrorKind, Level, Logger, Result, log};
use kernmark_host::{entries, environments, folder_in, site_packages};
use ort::environment::Environment;
use ort::logging::LogLevel;

use crate::error::failure;

/// The library has one log for a process, so it goes to the context that used it last.
static LOGGER: Mutex<Option<Arc<dyn Logger>>> = Mutex::new(None);

pub struct Library {
    pub environment: Environment,
    pub path: PathBuf,
    pub version: String,
}

pub fn load(cx: &Context) -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(start);
    *LOGGER.lock().unwrap_or_else(PoisonError::into_inner) = Some(cx.shared_logger());
    let library = LIBRARY.as_ref().map_err(Error::clone)?;
    library.environment.set_log_level(if cx.logger().enabled(Level::Verbose) {
        LogLevel::Info
    } else {
        LogLevel::Warning
    });
    Ok(library)
}

fn find() -> Result<PathBuf> {
    let inside = |folder: PathBuf| entries(&folder, "libonnxruntime.so").pop();
    let found = match folder_in("ORT_DYLIB_PATH") {
        Some(named) if named.is_dir() => inside(named.clone()).or(Some(named)),
        Some(named) => Some(named),
        None => {
            let packages = site_packages().into_iter().map(|site| site.join("onnxruntime/capi"));
            let system = [
                "/usr/local/lib",
                "/usr/lib",
                "/usr/lib/x86_64-linux-gnu",
                "/usr/lib/aarch64-linux-gnu",
            ]
            .map(PathBuf::from);
            packages
                .chain(environments().map(|root| root.join("lib")))
                .chain(system)
                .find_map(inside)
        }
    };
    let absolute = found.and_then(|path| std::path::absolute(path).ok());
    absolute.ok_or_else(|| Error::unavailable("no library: `pip install onnxruntime` in the active environment, or set ORT_DYLIB_PATH"))
}

fn start() -> Result<Library> {
    let path = find()?;
    let refuse = |why: String| {
        Error::unavailable(format!(
            "no library that works: {why}; set ORT_DYLIB_PATH to a libonnxruntime of 1.22 or later"
        ))
    };
    if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none() {
        // SAFETY: a worker has one thread here. In a caller's own process, Rust's accesses to the
        // environment take a lock; a caller whose C threads read it sets this variable beforehand.
        unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    }
    let builder = ort::init_from(&path).map_err(|error| refuse(error.to_string()))?;
    let version = version(&path).map_err(|error| refuse(error.to_string()))?;
    if !is_new_enough(&version) {
        return Err(refuse(format!("{} is version {version}", path.display())));
    }
    let forward = |level: LogLevel, _: &str, _: &str, _: &str, message: &str| {
        // Its errors come back from the calls, and its warnings would repeat in every worker.
        let level = if matches!(level, LogLevel::Verbose | LogLevel::Info) {
            Level::Verbose
        } else {
            Level::Info
        };
        if let Some(logger) = &*LOGGER.lock().unwrap_or_else(PoisonError::into_inner) {
            log!(&**logger, level, "ONNX Runtime: {message}");
        }
    };
    let builder =
        builder.with_name("kernmark").with_telemetry(false).with_logger(Arc::new(forward));
    let environment =
        builder.build().map_err(|error| failure(ErrorKind::Unavailable, "start", error))?;
    Ok(Library { environment, path, version })
}

/// Whether a version, such as `1.22.0`, is one that has been tested or a later one.
pub fn is_new_enough(version: &str) -> bool {
    let numbers = version.split('.').map_while(|part| part.parse::<u32>().ok());
    numbers.ge([1, 22])
}

fn version(path: &PathBuf) -> Result<String, libloading::Error> {
    // SAFETY: the library is loaded already. Its one entry point has this type, and gives a static
    // table whose `GetVersionString` gives a static C string.
    unsafe {
        let library = libloading::Library::new(path)?;
        let base = library
            .get::<unsafe extern "system" fn() -> *const ort::sys::OrtApiBase>("OrtGetApiBase")?(
        );
        Ok(CStr::from_ptr(((*base).GetVersionString)()).to_string_lossy().into())
    }
}
