//! Vendors' shared libraries, wherever users install them.

use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use kernmark_core::{Error, ErrorKind, Result};
use kernmark_host::Toolkit;
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LAZY};

/// A library that stays loaded for the life of the process.
#[derive(Debug)]
pub struct Library {
    handle: std::mem::ManuallyDrop<unix::Library>,
    /// Its file, which is a bare name where the system's loader found it.
    pub path: PathBuf,
}

impl Library {
    /// As [`Self::search`], where having none is an error.
    pub fn find(names: &[&str], toolkit: Toolkit<'_>) -> Result<Self> {
        Self::search(names, toolkit)?.ok_or_else(|| {
            let places: String =
                toolkit.variables.iter().map(|variable| format!("in {variable}, ")).collect();
            Error::unavailable(format!(
                "{} is not {places}on the loader's path or in the Python environment",
                names[0]
            ))
        })
    }

    /// Loads the first of `names` from the toolkit's named roots, the loader's path, and then its
    /// other roots. It fails if none loads although one is there.
    pub fn search(names: &[&str], toolkit: Toolkit<'_>) -> Result<Option<Self>> {
        let inside =
            |root: PathBuf| ["lib64", "lib", "compat", "cuda-compat", ""].map(|sub| root.join(sub));
        let named = toolkit.named_roots().flat_map(inside);
        // Such as tensorrt_libs and _rocm_sdk_core.
        let others = toolkit.other_roots(&["tensorrt", "_rocm"]);
        let mut refusal = None;
        for folder in named.chain([PathBuf::new()]).chain(others.flat_map(inside)) {
            for path in names.iter().map(|name| folder.join(name)) {
                let is_bare = folder.as_os_str().is_empty();
                match (is_bare || path.exists()).then(|| Self::open(&path)) {
                    Some(Ok(library)) => return Ok(Some(library)),
                    Some(Err(error)) if !is_bare => refusal = refusal.or(Some(error)),
                    _ => {}
                }
            }
        }
        refusal.map_or(Ok(None), Err)
    }

    /// Loads one file, whose symbols later libraries can use.
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: this runs the constructors of a library that the user installed or named.
        match unsafe { unix::Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) } {
            Ok(handle) => {
                Ok(Self { handle: std::mem::ManuallyDrop::new(handle), path: path.into() })
            }
            Err(error) => {
                let cause =
                    std::error::Error::source(&error).map_or(error.to_string(), |e| e.to_string());
                Err(Error::unavailable(format!("{} does not load: {cause}", path.display())))
            }
        }
    }

    /// The address of a function. A library that lacks it is too old.
    pub fn address(&self, name: &str) -> Result<*mut c_void> {
        // SAFETY: only the address is taken, and the library is never closed.
        let symbol = unsafe { self.handle.get::<*mut c_void>(name) };
        symbol.map(unix::Symbol::into_raw).map_err(|_| {
            let message = format!("{} has no {name}; upgrade it", self.path.display());
            Error::new(ErrorKind::Unsupported, message)
        })
    }

    /// A function, as a pointer of type `F`.
    ///
    /// # Safety
    ///
    /// `F` must be that function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the caller vouches for the type, which has a pointer's size.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// The status of a call to NVRTC or hiprtc, as an error that names both.
    ///
    /// # Safety
    ///
    /// The function `namer` must take any `int`, and give a static C string.
    pub unsafe fn check_compiler(&self, namer: &str, call: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        type Namer = unsafe extern "C" fn(c_int) -> *const c_char;
        // SAFETY: the caller vouches for its type and its result.
        let name = unsafe { crate::text_at(self.function::<Namer>(namer)?(status)) };
        Err(Error::new(ErrorKind::Compile, format!("{call} failed with {name}")))
    }

    /// The folder that it is in, also where the system's loader found it.
    pub fn folder(&self) -> Option<PathBuf> {
        let path = if self.path.parent() == Some(Path::new("")) {
            let name = self.path.to_str()?;
            let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
            let mut files =
                maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
            files
                .find(|file| {
                    file.file_name().is_some_and(|own| own.to_string_lossy().starts_with(name))
                })?
                .to_owned()
        } else {
            self.path.clone()
        };
        path.parent().map(Path::to_owned)
    }
}
