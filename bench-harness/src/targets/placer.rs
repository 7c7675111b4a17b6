//! Finds the devices that a case's variants run on.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernmark_core::{Capabilities, Device, DeviceKind, Error, ErrorKind, Level, Result, log};
use kernmark_results::BackendDevices;
use kernmark_workload::{Case, Configuration, Point, suggestion};

use super::settings::vary;
use super::target::{Target, split_baseline};
use crate::Options;
use crate::worker::{Host, Worker};

/// Asks each backend for its devices when they are first needed, in a worker, so that the harness
/// itself never loads a driver.
pub struct Placer<'a> {
    pub host: &'a Host,
    options: &'a Options,
    pub found: BTreeMap<String, BackendDevices>,
    /// Which card is used for code that runs on only one, counted round those that are selected.
    pub card: usize,
}

impl<'a> Placer<'a> {
    pub fn new(host: &'a Host, options: &'a Options) -> Self {
        Self { host, options, found: BTreeMap::new(), card: 0 }
    }

    pub fn devices(&mut self, backend: &str) -> Result<&BackendDevices> {
        if self.host.registry.get(backend).is_none() {
            let hint = suggestion(backend, self.host.registry.iter().map(|backend| backend.name()));
            return Err(Error::invalid(format!("this build has no backend `{backend}`; {hint}")));
        }
        if !self.found.contains_key(backend) {
            let found = self.ask(backend)?;
            log!(
                &*self.host.logger,
                Level::Info,
                "{backend} has {} device(s)",
                found.devices.len()
            );
            self.found.insert(backend.into(), found);
        }
        Ok(&self.found[backend])
    }

    fn ask(&self, backend: &str) -> Result<BackendDevices> {
        self.host.progress.begin_phase(format!("looking for the devices of {backend}"));
        let mut found = BackendDevices::default();
        found.name = backend.into();
        match Worker::start(self.host).and_then(|mut worker| worker.devices(backend)) {
            Ok(devices) if devices.is_empty() => found.reason = Some("it found no device".into()),
            Ok(devices) => found.devices = devices,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => found.reason = Some(error.to_string()),
        }
        Ok(found)
    }

    /// The backends that run a configuration, each with the index of the first body that it can take.
    pub fn backends_of(&self, configuration: &Configuration) -> Vec<(&'a str, usize)> {
        let body = |languages: &[&str]| {
            configuration.bodies.iter().position(|(name, _)| languages.contains(&&**name))
        };
        let backends = self.host.registry.iter();
        backends.filter_map(|backend| Some((backend.name(), body(backend.languages())?))).collect()
    }

    /// A configuration on each device of a backend, or once with the reason that it has none.
    fn placed(&mut self, unplaced: &Target, backend: &str, body: usize) -> Result<Vec<Target>> {
        let settings = self.options.settings.get(backend).cloned().unwrap_or_default();
        let (options, text, card) = (self.options, self.options.device.as_deref(), self.card);
        let capabilities = self.host.capabilities(backend);
        let found = self.devices(backend)?;
        let devices = match capabilities.code_picks_device {
            true => {
                Vec::from_iter(only_device(unplaced.configuration(), &found.devices, text, card))
            }
            false => found.devices.iter().collect(),
        };
        let is_surveyed =
            capabilities.code_picks_device && unplaced.configuration().device.is_some();
        let placements = devices.into_iter().map(|device| match unplaced.case.skipped {
            Some(why) => Err(why.into()),
            None if is_surveyed && !is_selected(text, device) => {
                Err(format!("its inputs are on {}, which --device leaves out", device.name))
            }
            None => Ok((device.clone(), body)),
        });
        let target = |placement| Target {
            backend: backend.into(),
            capabilities,
            may_refuse: false,
            placement,
            settings: settings.clone(),
            threads: options.threads,
            concurrency: None,
            setting_axes: Point::new(),
            ..unplaced.clone()
        };
        let placed = placements.chain(found.reason.clone().map(Err)).map(target);
        let mut all: Vec<_> = placed.flat_map(|target| vary(target, options)).collect();
        all.retain(|target| capabilities.has_clients || target.concurrency <= Some(1));
        if all.is_empty() && !options.concurrency.is_empty() {
            all.push(target(Err("it takes one request at a time; add 1 to --concurrency".into())));
        }
        Ok(all)
    }

    /// The case's targets that the options select.
    pub fn targets(
        &mut self,
        workload: &str,
        case: &Arc<Case>,
        against: Option<&str>,
    ) -> Result<Vec<Target>> {
        let (options, mut targets) = (self.options, Vec::new());
        let baseline = options.baseline.as_deref().map(|baseline| split_baseline(baseline).0);
        for (index, configuration) in case.configurations.iter().enumerate() {
            if !selects(&options.variants, &configuration.variant)
                && baseline != Some(&configuration.variant)
            {
                continue;
            }
            let languages: Vec<_> =
                configuration.bodies.iter().map(|(language, _)| &**language).collect();
            let unplaced = Target {
                workload: workload.into(),
                case: Arc::clone(case),
                configuration: index,
                backend: String::new(),
                capabilities: Capabilities::default(),
                may_refuse: false,
                placement: Err(format!("no backend of this build runs {}", languages.join(" or "))),
                against: against.map(String::from),
                unmeasured_change: None,
                threads: options.threads,
                settings: BTreeMap::new(),
                concurrency: None,
                setting_axes: Point::new(),
            };
            let backends = self.backends_of(configuration);
            for &(backend, body) in
                backends.iter().filter(|(name, _)| selects(&options.backends, name))
            {
                targets.extend(self.placed(&unplaced, backend, body)?);
            }
            if backends.is_empty() && options.backends.is_empty() {
                targets.push(unplaced);
            }
        }
        let text = options.device.as_deref();
        targets.retain(|target| {
            let is_told_why = case.skipped.is_some()
                || target.capabilities.code_picks_device && target.configuration().device.is_some();
            target
                .device()
                .map_or(text.is_none() || is_told_why, |device| is_selected(text, device))
        });
        if options.backends.is_empty() {
            let_refuse(&mut targets);
        }
        if let Some(text) = text
            && targets.is_empty()
            && let Some(remedy) = self.remedy_for_device(text, case)
        {
            return Err(Error::unavailable(remedy));
        }
        Ok(targets)
    }

    /// What to install, if a backend knows the device that `--device` names but lacks it.
    fn remedy_for_device(&self, text: &str, case: &Case) -> Option<String> {
        let backends =
            case.configurations.iter().flat_map(|configuration| self.backends_of(configuration));
        let mut selected = backends.filter(|(name, _)| selects(&self.options.backends, name));
        selected.find_map(|(name, _)| self.host.registry.get(name)?.remedy(&text.to_lowercase()))
    }

    /// The target that gives the right answer for another's case, whatever the options select.
    pub fn reference(&mut self, other: &Target) -> Result<Option<Target>> {
        self.reference_but(other, "")
    }

    /// As [`Self::reference`], on any backend but one.
    pub fn reference_but(&mut self, other: &Target, refusing: &str) -> Result<Option<Target>> {
        let Some(configuration) = other.case.reference else { return Ok(None) };
        let (unplaced, mut first) = (Target { configuration, ..other.clone() }, None);
        for (backend, body) in self
            .backends_of(unplaced.configuration())
            .into_iter()
            .filter(|(name, _)| *name != refusing)
        {
            for target in self.placed(&unplaced, backend, body)?.into_iter().filter(Target::can_run)
            {
                if target.device().is_some_and(|device| device.reference) {
                    return Ok(Some(target));
                }
                first.get_or_insert(target);
            }
        }
        Ok(first)
    }
}

/// An engine that cannot run every sound model may leave one to another engine.
fn let_refuse(targets: &mut [Target]) {
    let is_general = |target: &&Target| !target.capabilities.fixes_shapes && target.can_run();
    let covered: Vec<_> = targets.iter().filter(is_general).map(|own| own.configuration).collect();
    for target in targets.iter_mut().filter(|target| target.configuration().graph.is_some()) {
        target.may_refuse =
            target.capabilities.fixes_shapes && covered.contains(&target.configuration);
    }
}

/// Code that is written for a card seldom runs without one, so a card comes first.
fn only_device<'a>(
    configuration: &'a Configuration,
    all: &'a [Device],
    text: Option<&str>,
    card: usize,
) -> Option<&'a Device> {
    let selected = || all.iter().filter(|device| is_selected(text, device));
    let card = selected().filter(|device| device.kind == DeviceKind::Gpu).cycle().nth(card);
    configuration.device.as_ref().or(card).or(selected().next()).or(all.first())
}

/// Whether an option's list lets a name through. An empty one lets all.
fn selects(list: &[String], name: &str) -> bool {
    list.is_empty() || list.iter().any(|entry| entry == name)
}

/// Whether a device is used, given the text of `--device` if there is one. Commas part several
/// texts, unless a name holds them.
pub fn is_selected(text: Option<&str>, device: &Device) -> bool {
    let Some(text) = text else { return !device.on_request };
    let (text, name) = (text.to_lowercase(), device.name.to_lowercase());
    let matches = |text: &str| match text {
        _ if device.alias.as_deref() == Some(text) => true,
        _ if text.strip_prefix('#') == Some(&device.index.to_string()) => true,
        // A kind is never taken for part of a name: software may call itself a GPU.
        "cpu" => device.kind == DeviceKind::Cpu && device.alias.is_none(),
        "gpu" => device.kind == DeviceKind::Gpu && !device.on_request,
        _ => !text.is_empty() && name.contains(text),
    };
    matches(&text) || text.split(',').map(str::trim).any(matches)
}
