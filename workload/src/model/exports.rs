//! Models beside the Python file that they were exported from. Its reference and its inputs serve them too.

use std::sync::Arc;

use kernmark_core::script::{COMPILED, Origin};
use kernmark_core::{Buffer, Error, Result, Role};
use kernmark_model::{Input, Model};

use super::cases::rule;
use super::dimensions::{Dimensions, describe};
use crate::{Case, Configuration, Kind, Options, Workload};

/// Gives each bare model to the run's one Python file or, of several, to that of its own name.
pub fn join(all: Vec<Workload>) -> Vec<Workload> {
    let is_a_source =
        |own: &Workload| matches!(&own.kind, Kind::Functions(file) if file.origin == Origin::File);
    let sources: Vec<_> = (0..all.len()).filter(|index| is_a_source(&all[*index])).collect();
    let source_of = |own: &Workload| {
        let is_it = |source: &&usize| sources.len() == 1 || all[**source].name == own.name;
        sources.iter().find(is_it).copied().filter(|_| matches!(own.kind, Kind::Model))
    };
    let mut joined: Vec<_> =
        all.iter().map(|own| source_of(own).is_none().then(|| own.clone())).collect();
    for model in &all {
        if let Some(source) = source_of(model).and_then(|index| joined[index].as_mut()) {
            source.exports.push(model.clone());
        }
    }
    joined.into_iter().flatten().collect()
}

/// Whether `torch.compile` is timed unasked: beside an export, unless the file has its own.
pub fn wants_compiled(source: &Workload, variants: &[&str]) -> bool {
    let path = source.path.as_ref().filter(|_| !source.exports.is_empty());
    let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let imports_torch = text.contains("import torch") || text.contains("from torch");
    imports_torch && !text.contains("torch.compile(") && !variants.contains(&COMPILED)
}

/// Makes each export a variant of a case whose buffers are not yet known.
pub fn add(case: &mut Case, exports: &[Workload], options: &Options) -> Result<()> {
    if exports.is_empty() {
        return Ok(());
    }
    if case.reference.is_none() {
        return Err(Error::invalid("mark the module that was exported with @kernmark.reference"));
    }
    if options.no_verify {
        return Err(Error::invalid(
            "an export takes the reference's inputs; leave out --no-verify",
        ));
    }
    if options.passes.iter().any(|own| own != "forward") {
        return Err(Error::invalid("an export has only a forward pass; leave out --passes"));
    }
    for export in exports {
        let Some(model) = export.cases.first() else { continue };
        let is_taken = |name: &String| case.configurations.iter().any(|own| own.variant == *name);
        let path = export.path.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
        let variant = [export.name.clone(), path.clone()].into_iter().find(|name| !is_taken(name));
        let variant = variant
            .ok_or_else(|| Error::invalid(format!("{path} is given twice; give it once")))?;
        let of_model = model.configurations[0].clone();
        case.configurations.push(Configuration { variant, has_no_new_values: true, ..of_model });
        case.model_bytes = case.model_bytes.max(model.model_bytes);
    }
    case.policy.loads_slowly = true;
    case.policy.reports_accuracy = true;
    Ok(())
}

impl Case {
    /// After its survey, gives each export the case's buffers under the graph's names.
    pub fn fit_exports(&mut self) -> Result<()> {
        for index in 0..self.configurations.len() {
            let Some(model) = self.configurations[index].graph.as_ref().map(Arc::clone) else {
                continue;
            };
            let files = self.configurations[index].bodies.iter().flat_map(|(_, body)| body.files());
            let file =
                files.filter_map(|path| path.file_name()).next().unwrap_or_default().to_owned();
            let buffers = self.buffers_for(&model).map_err(|error| error.at(file.display()))?;
            for (id, output) in buffers.iter().enumerate().filter(|(_, own)| own.is_output()) {
                let (of_model, own) = (
                    rule(&model, &output.name, self.buffers[id].element),
                    self.rules.entry(id).or_default(),
                );
                own.usual_rtol = own.usual_rtol.or(of_model.usual_rtol);
                own.least_atol = own.least_atol.max(of_model.least_atol);
            }
            self.configurations[index].buffers = Some(buffers);
        }
        Ok(())
    }

    fn buffers_for(&self, model: &Model) -> Result<Vec<Buffer>> {
        if self.policy.own_check.is_some() {
            return Err(Error::invalid(
                "@kernmark.check cannot judge an export; take it out, and set --rtol and --atol",
            ));
        }
        if let Some(changed) = self.buffers.iter().find(|buffer| buffer.role == Role::InOut) {
            return Err(Error::invalid(format!(
                "the reference changes its input `{}`, which no export does; let it work on a copy",
                changed.name
            )));
        }
        let (given, returned): (Vec<_>, Vec<_>) =
            self.buffers.iter().partition(|own| own.is_input());
        Ok([fit_inputs(model, &given)?, fit_outputs(model, &returned)?].concat())
    }
}

/// For each of the reference's arrays, the index of the graph's: by name where all have one, or else by place.
fn pair(own: &[&Buffer], names: &[&str]) -> Vec<usize> {
    let by_name = |buffer: &&Buffer| {
        let mut words = buffer.name.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
        let last = words.find(|word| !word.is_empty())?;
        names.iter().position(|name| *name == buffer.name || *name == last)
    };
    let named: Option<indexmap::IndexSet<_>> = own.iter().map(by_name).collect();
    match named.filter(|indices| indices.len() == own.len()) {
        Some(indices) => indices.into_iter().collect(),
        None => (0..own.len()).collect(),
    }
}

fn fit_inputs(model: &Model, given: &[&Buffer]) -> Result<Vec<Buffer>> {
    let mismatch = || {
        let of_file = |own: &&Buffer| format!("`{}`, {} {:?}", own.name, own.element, own.shape);
        let of_graph = |own: &Input| format!("`{}`, {} {}", own.name, own.element, describe(own));
        Error::invalid(format!(
            "the module's inputs do not match the graph's: `inputs` gives {}, and the graph takes {}; \
             export it with these inputs",
            Vec::from_iter(given.iter().map(of_file)).join(" and "),
            Vec::from_iter(model.inputs.iter().map(of_graph)).join(" and "),
        ))
    };
    if given.len() != model.inputs.len() {
        return Err(mismatch());
    }
    let names: Vec<_> = model.inputs.iter().map(|input| &*input.name).collect();
    let (mut buffers, mut dimensions) = (Vec::new(), Dimensions::default());
    for (own, index) in given.iter().zip(pair(given, &names)) {
        let input = &model.inputs[index];
        let takes_its_type =
            own.element == input.element || own.element.is_float() && input.element.is_float();
        if !takes_its_type || dimensions.add(input, Some(&own.shape)).is_err() {
            return Err(mismatch());
        }
        buffers.push(Buffer::new(&input.name, input.element, own.shape.clone(), Role::In)?);
    }
    Ok(buffers)
}

fn fit_outputs(model: &Model, returned: &[&Buffer]) -> Result<Vec<Buffer>> {
    let names: Vec<_> = model.outputs.iter().map(|(name, _)| &**name).collect();
    if returned.len() != names.len() {
        return Err(Error::invalid(format!(
            "the module's outputs do not match the graph's: the reference gives `{}`, and the graph `{}`; \
             return just those, from a module in eval mode",
            Vec::from_iter(returned.iter().map(|own| &*own.name)).join("`, `"),
            names.join("`, `")
        )));
    }
    let buffer =
        |index: usize| Buffer::new(names[index], model.outputs[index].1, Vec::new(), Role::Out);
    pair(returned, &names).into_iter().map(buffer).collect()
}
