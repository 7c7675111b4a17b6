//! Makes the models of one run variants of each other.

use std::sync::Arc;

use kernmark_core::codes::Code;
use kernmark_core::{Buffer, Error, Result, Role, Warning};

use crate::{Case, Configuration, Kind, Workload};

/// Each bare model joins the first one before it that takes the same inputs.
pub fn join(all: Vec<Workload>) -> Result<Vec<Workload>> {
    let is_bare = |workload: &Workload| matches!(workload.kind, Kind::Model);
    let mut families: Vec<Vec<Workload>> = Vec::new();
    for mut workload in all {
        let mut models = families
            .iter_mut()
            .filter(|family| is_bare(&workload) && is_bare(&family[0]))
            .peekable();
        let has_others = models.peek().is_some();
        match models.find(|family| are_variants(&family[0], &workload)) {
            Some(family) => family.push(workload),
            None => {
                let message = "its inputs or outputs are not those of the models before it, so it is not compared with them";
                for case in workload.cases.iter_mut().filter(|_| has_others) {
                    Arc::make_mut(case).warnings.push(Warning::new(Code::NotAVariant, message));
                }
                families.push(vec![workload]);
            }
        }
    }
    families.into_iter().map(|family| merge(&family)).collect()
}

fn are_variants(first: &Workload, other: &Workload) -> bool {
    let alike = |(a, b): (&Arc<Case>, &Arc<Case>)| {
        let fits = |(own, theirs): (&Buffer, &Buffer)| {
            let converts = own.element.is_float() && theirs.element.is_float();
            // Outputs go by their indices, unless their names show another order.
            let is_named = own.name == theirs.name
                || own.role == Role::Out && b.buffers.iter().all(|b| b.name != own.name);
            is_named
                && (own.role, &own.shape) == (theirs.role, &theirs.shape)
                && (converts || own.element == theirs.element)
        };
        a.buffers.len() == b.buffers.len() && a.buffers.iter().zip(&b.buffers).all(fits)
    };
    first.cases.len() == other.cases.len() && first.cases.iter().zip(&other.cases).all(alike)
}

/// The first is the reference. Each variant is named after its file.
fn merge(family: &[Workload]) -> Result<Workload> {
    let mut merged = family[0].clone();
    if family.len() == 1 {
        return Ok(merged);
    }
    let name = |own: &Workload| match own.path.as_ref() {
        Some(path) if family.iter().filter(|other| other.name == own.name).count() > 1 => {
            path.display().to_string()
        }
        _ => own.name.clone(),
    };
    let names: Vec<_> = family.iter().map(name).collect();
    if let Some(twice) = (1..names.len()).find(|index| names[..*index].contains(&names[*index])) {
        return Err(Error::invalid(format!("{} is given twice; give it once", names[twice])));
    }
    for (index, case) in merged.cases.iter_mut().map(Arc::make_mut).enumerate() {
        let twins = family.iter().map(|workload| &workload.cases[index]);
        let configuration = |(twin, name): (&Arc<Case>, &String)| Configuration {
            variant: name.clone(),
            buffers: Some(twin.buffers.clone()),
            ..twin.configurations[0].clone()
        };
        case.model_bytes = twins.clone().map(|twin| twin.model_bytes).max().unwrap_or(1);
        case.configurations = twins.zip(&names).map(configuration).collect();
    }
    Ok(merged)
}
