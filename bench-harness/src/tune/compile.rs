//! Compiles the configurations before they are screened.

use std::collections::HashMap;

use kernmark_core::{Error, ErrorKind, Result};

use crate::compile::{Compilation, compile_all};
use crate::targets::Target;
use crate::worker::Host;

/// The compilers' refusals of the targets with these indices.
pub fn refusals(
    host: &Host,
    targets: &[Target],
    indices: &[usize],
) -> Result<HashMap<usize, Error>> {
    let with_index = |index: &usize| Some((*index, Compilation::of(&targets[*index])?));
    let (indices, compilations): (Vec<_>, Vec<_>) = indices.iter().filter_map(with_index).unzip();
    let mut refusals = HashMap::new();
    for (index, outcome) in indices.into_iter().zip(compile_all(host, &compilations)?) {
        // Screening meets any other error again, and tells of it.
        if let Err(error) = outcome
            && matches!(error.kind(), ErrorKind::Compile | ErrorKind::Timeout)
        {
            refusals.insert(index, error);
        }
    }
    Ok(refusals)
}
