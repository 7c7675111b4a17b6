//! One thing to time.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernmark_core::{Device, Program, Result};

use crate::workload::{Case, Form, Point, describe_point};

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
    /// What the user set for its backend.
    pub settings: BTreeMap<String, String>,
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
        let side = if self.against.is_some() { "against:" } else { "" };
        format!("{side}{}{}/{}", self.workload, bracketed(&self.case.axes), self.name())
    }

    /// The part of its id that tells it from the others of its case.
    pub fn name(&self) -> String {
        let mut name = format!("{}{}", self.form().variant, bracketed(&self.form().axes));
        if !self.backend.is_empty() {
            name += &format!("@{}", self.backend);
        }
        if let Some(device) = self.device().filter(|device| device.index > 0) {
            name += &format!("#{}", device.alias.clone().unwrap_or(device.index.to_string()));
        }
        name
    }

    /// Its device and its program, or why it is skipped.
    pub fn program(&self) -> Result<(&Device, Program), String> {
        let (device, body) = self.place.as_ref().map_err(String::clone)?;
        let mut program = Program::new(
            self.case.buffers_of(self.form()).to_vec(),
            self.form().bodies[*body].1.clone(),
        );
        program.threads = self.threads;
        program.settings.clone_from(&self.settings);
        device.objection(&program).map_or(Ok((device, program)), Err)
    }

    pub fn can_run(&self) -> bool {
        self.program().is_ok()
    }

    /// Where it runs, if it is a configuration: a target whose variant has axes of its own.
    pub fn family(&self) -> Option<(&str, usize)> {
        let device =
            self.device().filter(|_| !self.form().axes.is_empty() && self.against.is_none());
        device.map(|device| (&*self.backend, device.index))
    }

    /// Whether both are one variant on one device, if perhaps of two versions of a workload.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let (form, others) = (self.form(), other.form());
        (&form.variant, &form.axes, &self.backend, self.device())
            == (&others.variant, &others.axes, &other.backend, other.device())
    }
}

/// Such as `[n=512]`, or nothing.
pub fn bracketed(point: &Point) -> String {
    if point.is_empty() { String::new() } else { format!("[{}]", describe_point(point)) }
}
