//! Puts each case's variants on devices, and decides what is compared with what.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernmark_core::{Device, Error, ErrorKind, Level, Program, Result, log};

use crate::worker::{Host, Worker};
use crate::workload::{Case, Form, Point, describe_point, suggestion};
use crate::{BackendDevices, Options};

/// The most targets that are alive and timed together.
const GROUP_SIZE: usize = 8;

/// A variant of a case, at one point of its own axes, on one device of one backend.
#[derive(Clone)]
pub struct Target {
    pub workload: String,
    pub case: Arc<Case>,
    /// Its place in the case's forms.
    pub form: usize,
    pub backend: String,
    /// Its device and the place in the form's bodies of a language for it, or why it has none.
    pub place: Result<(Device, usize), String>,
    pub against: Option<String>,
    pub threads: Option<usize>,
}

impl Target {
    pub fn form(&self) -> &Form {
        &self.case.forms[self.form]
    }

    pub fn axes(&self) -> Point {
        self.case.axes.clone().into_iter().chain(self.form().axes.clone()).collect()
    }

    pub fn device(&self) -> Option<&Device> {
        self.place.as_ref().ok().map(|(device, _)| device)
    }

    /// Such as `matmul[n=512]/tiled[tile=32]@wgpu`. A device goes by its number, so that runs on
    /// two machines can be set side by side.
    pub fn id(&self) -> String {
        let at = |point: &Point| match describe_point(point) {
            text if text.is_empty() => text,
            text => format!("[{text}]"),
        };
        let (form, side) = (self.form(), if self.against.is_some() { "against:" } else { "" });
        let (case, own) = (at(&self.case.axes), at(&form.axes));
        let mut id = format!("{side}{}{case}/{}{own}", self.workload, form.variant);
        if !self.backend.is_empty() {
            id += &format!("@{}", self.backend);
        }
        if let Some(device) = self.device().filter(|device| device.index > 0) {
            id += &format!("#{}", device.index);
        }
        id
    }

    /// Its device and its program, or why it is skipped.
    pub fn program(&self) -> Result<(&Device, Program), String> {
        let (device, body) = self.place.as_ref().map_err(String::clone)?;
        let mut program =
            Program::new(self.case.buffers.clone(), self.form().bodies[*body].1.clone());
        program.threads = self.threads;
        device.objection(&program).map_or(Ok((device, program)), Err)
    }

    pub fn can_run(&self) -> bool {
        self.program().is_ok()
    }

    /// Whether both are one variant on one device, if perhaps of two versions of a workload.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let (form, others) = (self.form(), other.form());
        (&form.variant, &form.axes, &self.backend, self.device())
            == (&others.variant, &others.axes, &other.backend, other.device())
    }
}

/// The targets of one case, with those of its old version.
#[derive(Default)]
pub struct Contest {
    pub targets: Vec<Target>,
    /// A baseline and a candidate, by their places in `targets`.
    pub pairs: Vec<(usize, usize)>,
}

impl Contest {
    /// Every target that can run against one baseline.
    pub fn with_baseline(targets: Vec<Target>, options: &Options) -> Self {
        let runnable: Vec<_> =
            (0..targets.len()).filter(|&place| targets[place].can_run()).collect();
        let first = |wanted: &dyn Fn(&Target) -> bool| {
            runnable.iter().copied().find(|&p| wanted(&targets[p]))
        };
        // Of several workloads, only some may have the variant.
        let is_here = |baseline: &&str| targets.iter().any(|target| is_named(baseline, target));
        let baseline = match options.baseline.as_deref().filter(is_here) {
            Some(baseline) => first(&|target| is_named(baseline, target)),
            None => {
                first(&|target| target.case.reference == Some(target.form)).or(first(&|_| true))
            }
        };
        let pair = |&candidate: &usize| Some((baseline.filter(|b| *b != candidate)?, candidate));
        Self { pairs: runnable.iter().filter_map(pair).collect(), targets }
    }

    /// Each new target against its old twin. An old one with no twin has nothing to tell.
    pub fn against(new: Vec<Target>, old: &[Target]) -> Self {
        let mut contest = Self::default();
        for target in new {
            let twin =
                old.iter().find(|old| old.is_twin_of(&target) && old.can_run() && target.can_run());
            if let Some(twin) = twin {
                contest.pairs.push((contest.targets.len(), contest.targets.len() + 1));
                contest.targets.push(twin.clone());
            }
            contest.targets.push(target);
        }
        contest
    }

    /// The targets that are timed together. A baseline is in every group that has a candidate of it.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut alone: Vec<_> = self.targets.iter().map(Target::can_run).collect();
        for &(baseline, candidate) in &self.pairs {
            (alone[baseline], alone[candidate]) = (false, false);
        }
        let singles = (0..alone.len()).filter(|&place| alone[place]).map(|place| vec![place]);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for members in self.pairs.iter().map(|&(a, b)| vec![a, b]).chain(singles) {
            let joined = |group: &Vec<usize>| {
                let added = members.iter().filter(|member| !group.contains(member));
                group.iter().chain(added).copied().collect::<Vec<_>>()
            };
            match groups.last_mut() {
                Some(last) if joined(last).len() <= GROUP_SIZE => *last = joined(last),
                _ => groups.push(members),
            }
        }
        groups
    }
}

/// The variant and the backend of `VARIANT[@BACKEND]`.
pub fn split_baseline(baseline: &str) -> (&str, Option<&str>) {
    baseline
        .rsplit_once('@')
        .map_or((baseline, None), |(variant, backend)| (variant, Some(backend)))
}

pub fn is_named(baseline: &str, target: &Target) -> bool {
    let (variant, backend) = split_baseline(baseline);
    target.form().variant == variant && backend.is_none_or(|backend| target.backend == backend)
}

/// Asks each backend for its devices when they are first needed, in a worker, so that the harness
/// itself never loads a driver.
pub struct Planner<'a> {
    host: &'a Host,
    options: &'a Options,
    pub found: BTreeMap<String, BackendDevices>,
}

impl<'a> Planner<'a> {
    pub fn new(host: &'a Host, options: &'a Options) -> Self {
        Self { host, options, found: BTreeMap::new() }
    }

    pub fn devices(&mut self, backend: &str) -> Result<&BackendDevices> {
        if self.host.registry.get(backend).is_none() {
            let hint = suggestion(backend, self.host.registry.iter().map(|backend| backend.name()));
            return Err(Error::invalid(format!("this build has no backend `{backend}`; {hint}")));
        }
        if !self.found.contains_key(backend) {
            let (devices, reason) = match Worker::start(self.host)
                .and_then(|mut w| w.devices(backend))
            {
                Ok(devices) if devices.is_empty() => (devices, Some("it found no device".into())),
                Ok(devices) => (devices, None),
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => (Vec::new(), Some(error.to_string())),
            };
            log!(&*self.host.logger, Level::Info, "{backend} has {} device(s)", devices.len());
            self.found
                .insert(backend.into(), BackendDevices { name: backend.into(), reason, devices });
        }
        Ok(&self.found[backend])
    }

    /// The backends that run a form, each with the place of the first body that it can take.
    fn backends_of(&self, form: &Form) -> Vec<(&'a str, usize)> {
        let body = |languages: &[&str]| {
            form.bodies.iter().position(|(name, _)| languages.contains(&&**name))
        };
        let backends = self.host.registry.iter();
        backends.filter_map(|backend| Some((backend.name(), body(backend.languages())?))).collect()
    }

    /// A form on each device of a backend, or once with the reason that it has none.
    fn placed(&mut self, unplaced: &Target, backend: &str, body: usize) -> Result<Vec<Target>> {
        let found = self.devices(backend)?;
        let places = found.devices.iter().map(|device| Ok((device.clone(), body)));
        let target = |place| Target { backend: backend.into(), place, ..unplaced.clone() };
        Ok(places.chain(found.reason.clone().map(Err)).map(target).collect())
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
        let selects =
            |list: &[String], name: &str| list.is_empty() || list.iter().any(|entry| entry == name);
        for (place, form) in case.forms.iter().enumerate() {
            if !selects(&options.variants, &form.variant) && baseline != Some(&form.variant) {
                continue;
            }
            let languages: Vec<_> = form.bodies.iter().map(|(language, _)| &**language).collect();
            let unplaced = Target {
                workload: workload.into(),
                case: Arc::clone(case),
                form: place,
                backend: String::new(),
                place: Err(format!("no backend of this build runs {}", languages.join(" or "))),
                against: against.map(String::from),
                threads: options.threads,
            };
            let backends = self.backends_of(form);
            for &(backend, body) in
                backends.iter().filter(|(name, _)| selects(&options.backends, name))
            {
                targets.extend(self.placed(&unplaced, backend, body)?);
            }
            if backends.is_empty() && options.backends.is_empty() {
                targets.push(unplaced);
            }
        }
        if let Some(text) = options.device.as_deref().map(str::to_lowercase) {
            // A kind is never taken for part of a name: software may call itself a GPU.
            let matches = |device: &Device| match &*text {
                "cpu" | "gpu" => device.kind.to_string() == text,
                _ => device.name.to_lowercase().contains(&text),
            };
            targets.retain(|target| target.device().is_some_and(matches));
        }
        Ok(targets)
    }

    /// The target that gives the right answer for another's case, whatever the options select.
    pub fn reference(&mut self, other: &Target) -> Result<Option<Target>> {
        let Some(form) = other.case.reference else { return Ok(None) };
        let (unplaced, mut first) = (Target { form, ..other.clone() }, None);
        for (backend, body) in self.backends_of(unplaced.form()) {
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
