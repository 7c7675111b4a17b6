//! One file, loaded on one provider.

use std::path::Path;

use kernmark_core::codes::Code;
use kernmark_core::{
    Batch, Cache, Context, Details, Device, DeviceKind, Error, ErrorKind, Program, Result, Span,
    Threading, Warning,
};
use ort::session::Session;
use tempfile::TempDir;

use crate::error::failure;
use crate::profile::Profile;
use crate::{keys, library, placement, provider};

pub struct Loaded {
    pub session: Session,
    /// Whether the session records its first runs, to see where its nodes are.
    is_probing: bool,
    _profiles: TempDir,
}

impl Loaded {
    pub fn new(
        path: &Path,
        device: &Device,
        program: &Program,
        cx: &Context,
        recording: bool,
    ) -> Result<Self> {
        let library = library::load(cx)?;
        let profiles = tempfile::tempdir_in(cx.scratch())
            .map_err(|error| failure(ErrorKind::Unavailable, "have a folder", error))?;
        let is_probing = !recording && !device.reference;
        let builder = || -> ort::Result<_> {
            let threads = provider::threads(program);
            let builder = Session::builder(&library.environment)?.with_intra_threads(threads)?;
            Ok(if recording || is_probing {
                builder.with_profiling(profiles.path().join("ort"))?
            } else {
                builder
            })
        };
        let builder = builder().map_err(|error| failure(ErrorKind::Unavailable, "start", error))?;
        let session = provider::configure(builder, device, program, cx)?.commit_from_file(path);
        let session =
            session.map_err(|error| failure(ErrorKind::Compile, "load the model", error))?;
        Ok(Self { session, is_probing, _profiles: profiles })
    }

    /// Ends the recording.
    pub fn profile(&mut self) -> Result<Profile> {
        let file = self
            .session
            .end_profiling()
            .map_err(|error| failure(ErrorKind::Unavailable, "write its profile", error))?;
        Profile::read(file.as_ref())
    }

    pub fn spans(&mut self, device: &Device) -> Result<Vec<Span>> {
        self.profile()?.spans(device)
    }

    /// The first time after a run, the warnings about nodes that other providers took.
    pub fn fallbacks(&mut self, device: &Device) -> Result<Vec<Warning>> {
        if !std::mem::take(&mut self.is_probing) {
            return Ok(Vec::new());
        }
        placement::check(&self.profile()?, device)
    }
}

/// What a row says of a program's sessions.
pub fn details(device: &Device, program: &Program, cx: &Context) -> Result<Details> {
    let library = library::load(cx)?;
    let mut details = Details::default();
    details.facts.insert("engine".into(), format!("ONNX Runtime {}", library.version));
    details
        .facts
        .extend(program.settings.iter().map(|(key, value)| (format!("ort.{key}"), value.clone())));
    details.warnings.extend(keys::unknown(&program.settings, &library.path));
    let precision = provider::precision(device, program);
    details.precision = precision.map(|(_, element)| element);
    // What was asked for may not be what the provider does.
    details.facts.remove("ort.precision");
    let name = precision.map_or("the model's own", |(name, _)| name);
    details.facts.insert("precision".into(), name.into());
    if device.name.ends_with("[software]") {
        details.warnings.push(Warning::new(
            Code::SoftwareDevice,
            "this adapter runs on the CPU, so its times say nothing of a real GPU",
        ));
    }
    Ok(details)
}

pub fn threading(device: &Device, program: &Program) -> Threading {
    if device.reference {
        Threading::Threads(provider::threads(program))
    } else {
        Threading::Unknown
    }
}

pub fn refuse_a_cold_card(device: &Device, batch: Batch) -> Result<()> {
    if batch.cache == Cache::Cold && device.kind == DeviceKind::Gpu {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "ONNX Runtime cannot flush a card's caches; leave out --cache cold",
        ));
    }
    Ok(())
}
