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
        program.settings.clone_from(&self.settings);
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
