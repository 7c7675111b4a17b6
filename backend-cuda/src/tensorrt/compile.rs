//! Builds an engine from a model, or finds it built.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernmark_core::{Buffer, Context, Device, Error, ErrorKind, Level, Program, Result, Role, log};
use kernmark_gpu_common::Library;
use kernmark_host::tf32;
use kernmark_model::Model;
use xxhash_rust::xxh3::Xxh3;

use super::cache;
use super::log::LOG;
use super::precision;
use super::shim::{self, Shape, Shim, into_vector};

/// Loads the library and the program's plugins.
pub fn start(program: &Program, cx: &Context) -> Result<&'static Shim> {
    LOG.attach(cx);
    let shim = shim::get()?;
    // A plugin registers itself when it is loaded.
    plugins(program)
        .iter()
        .try_for_each(|path| Library::open(path).map(drop))
        .map_err(|error| Error::invalid(error.to_string()))?;
    Ok(shim)
}

fn plugins(program: &Program) -> Vec<PathBuf> {
    program.settings.get("plugins").into_iter().flat_map(std::env::split_paths).collect()
}

pub fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::invalid("a name holds a zero byte; rename it"))
}

/// A buffer's shape under a name, which must outlive it.
pub fn shape(buffer: &Buffer, name: &CStr) -> Result<Shape> {
    let mut extents = [0; 8];
    let own = extents.get_mut(..buffer.shape.len());
    let own = own.ok_or_else(|| {
        Error::new(
            ErrorKind::Unsupported,
            format!("`{}` has over TensorRT's 8 dimensions", buffer.name),
        )
    })?;
    own.iter_mut().zip(&buffer.shape).for_each(|(to, from)| *to = *from as i64);
    Ok(Shape { name: name.as_ptr(), rank: buffer.shape.len() as i64, extents })
}

pub fn build(shim: &Shim, program: &Program) -> Result<Vec<u8>> {
    let inputs: Vec<_> = program.buffers.iter().filter(|buffer| buffer.role == Role::In).collect();
    let names =
        inputs.iter().map(|input| c_string(input.name.as_bytes())).collect::<Result<Vec<_>>>()?;
    let shapes = inputs
        .iter()
        .zip(&names)
        .map(|(input, name)| shape(input, name))
        .collect::<Result<Vec<_>>>()?;
    let model = program.body.model()?;
    let path = c_string(model.as_os_str().as_bytes())?;
    let of_model = Model::read(model)?.precision;
    let types = precision::types(precision::in_force(program)?, of_model, shim.major)?;
    shim.load_builder_resources();
    let mut plan = Vec::new();
    // SAFETY: the path, the types, the shapes and their names outlive the call, and the context is
    // a vector.
    let is_built = unsafe {
        (shim.build)(
            path.as_ptr(),
            shapes.as_ptr(),
            shapes.len(),
            &types,
            into_vector,
            (&raw mut plan).cast(),
        )
    };
    if is_built { Ok(plan) } else { Err(LOG.failure(ErrorKind::Compile, "build the model")) }
}

/// The user's engine, the cached one or a new one, and which of these it is.
pub fn plan(
    shim: &Shim,
    device: &Device,
    program: &Program,
    cx: &Context,
) -> Result<(Vec<u8>, String)> {
    let unreadable =
        |path: &Path, error| Error::invalid(format!("cannot read {}: {error}", path.display()));
    if let Some(path) = program.settings.get("engine") {
        return Ok((
            std::fs::read(path).map_err(|error| unreadable(path.as_ref(), error))?,
            path.clone(),
        ));
    }
    let (model, mut key) = (program.body.model()?, Xxh3::new());
    // Another release of kernmark may tell the builder other things.
    key.update(shim::SOURCE.as_bytes());
    key.update(
        format!(
            "{:?}",
            (&shim.version, &device.name, &device.driver, &program.buffers, &program.settings)
        )
        .as_bytes(),
    );
    key.update(format!("{:?}", tf32::override_value()).as_bytes());
    for path in
        [vec![model.to_owned()], Model::read(model)?.weight_files, plugins(program)].concat()
    {
        key.update(&std::fs::read(&path).map_err(|error| unreadable(&path, error))?);
    }
    let entry = cache::store()?.entry(key.digest128(), "engine");
    let name = entry.path().display().to_string();
    if let Some(plan) = entry.read() {
        log!(cx.logger(), Level::Info, "the engine is cached in {name}");
        return Ok((plan, name));
    }
    let plan = build(shim, program)?;
    if let Err(error) = entry.write(&plan) {
        log!(
            cx.logger(),
            Level::Warning,
            "cannot cache the engine in {name}, so each worker builds its own: {error}"
        );
    }
    Ok((plan, name))
}
