//! Finds out a function's buffers, by drawing its inputs and running it once.

use kernmark_core::{Batch, Cache, Error, ErrorKind, Result, Role, Runner};
use xxhash_rust::xxh3::xxh3_64;

/// What a function does with its inputs.
pub struct Tried {
    pub is_random: bool,
    /// For each input.
    pub roles: Vec<Role>,
}

/// The first `count` buffers are the inputs. They hold what `seed` gave.
pub fn try_once(session: &mut impl Runner, count: usize, seed: u64) -> Result<Tried> {
    let first = digests(session, count)?;
    let is_random = match (0..count).try_for_each(|id| session.draw(id, !seed)) {
        Ok(()) => digests(session, count)? != first,
        // Their shapes follow the seed, so one seed must do.
        Err(error) if error.kind() == ErrorKind::Unsupported => false,
        Err(error) => return Err(error),
    };
    if !is_random {
        let drawn = (0..count).try_for_each(|id| session.draw(id, seed));
        drawn.map_err(|error| Error::invalid(error.to_string()))?;
    }
    let before = if is_random { digests(session, count)? } else { first };
    session.run(Batch::new(1, Cache::Warm))?;
    let role = |(before, after)| if before == after { Role::In } else { Role::InOut };
    let roles = before.into_iter().zip(digests(session, count)?).map(role).collect();
    Ok(Tried { is_random, roles })
}

fn digests(session: &mut impl Runner, count: usize) -> Result<Vec<u64>> {
    (0..count).map(|id| Ok(xxh3_64(session.read(id)?.bytes()))).collect()
}
