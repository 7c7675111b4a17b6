//! Writes a target's outputs as `.npy` files.

use std::fmt::Write as _;
use std::path::Path;

use kernmark_core::text::bracketed;
use kernmark_core::{Error, Result};
use kernmark_results::OutputFile;
use kernmark_workload::npy;

use super::{Checker, Verifier, sets};
use crate::Options;
use crate::record::Attempt;
use crate::targets::Target;
use crate::worker::{Host, Worker};

/// A file's name has at most 255, with the digest and the ending that follow these.
const MOST_NAME_BYTES: usize = 200;

/// Into `FOLDER/CASE/TARGET`, and below that a folder for each set of inputs where there are several.
pub fn save_outputs(
    host: &Host,
    options: &Options,
    verifier: &Verifier,
    target: &Target,
    root: &Path,
) -> Attempt {
    let side = if target.against.is_some() { "against:" } else { "" };
    let case = format!("{side}{}{}", target.workload, bracketed(&target.case.axes));
    let folder = root.join(file_name(&case)).join(file_name(&target.name()));
    if target.case.input_sets.is_empty() {
        let (mut worker, mut checker) =
            (Worker::start(host)?, Checker::new(host, verifier, target));
        checker.prepare(&mut worker, None)?;
        return save(&checker, &mut worker, &folder);
    }
    for group in sets::by_shape(&target.case) {
        let mut worker = Worker::start(host)?;
        for (index, set) in group.into_iter().enumerate() {
            let _scope = host.shared.scope()?;
            let (target, verifier) = sets::on_set(host, options, target, set)?;
            let mut checker = Checker::new(host, &verifier, &target);
            if index == 0 {
                checker.prepare(&mut worker, None)?;
            }
            save(&checker, &mut worker, &folder.join(file_name(&set.name)))?;
        }
    }
    Ok(())
}

fn save(checker: &Checker<'_>, worker: &mut Worker<'_>, folder: &Path) -> Attempt {
    make_folder(folder)?;
    for (name, tensor) in checker.outputs(worker)? {
        let bytes = npy::encode(tensor)?;
        OutputFile::new(&folder.join(file_name(name) + ".npy"))?
            .write(|out| out.write_all(&bytes))?;
    }
    Ok(())
}

pub fn make_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|error| {
        Error::invalid(format!("cannot make the folder {}: {error}", folder.display()))
    })
}

/// A name that stays within its folder, and that no other name becomes.
fn file_name(name: &str) -> String {
    let mut safe = String::new();
    for (index, c) in name.chars().enumerate() {
        if "/%".contains(c) || c.is_ascii_control() || index == 0 && c == '.' {
            let _ = write!(safe, "%{:02X}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    if safe.len() > MOST_NAME_BYTES {
        safe.truncate(safe.floor_char_boundary(MOST_NAME_BYTES));
        let _ = write!(safe, "%{:016x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
    }
    safe
}
