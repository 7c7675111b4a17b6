//! Finds the best of many configurations: all are screened, and the leaders measured afresh.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernmark_core::{Error, ErrorKind, Level, Result, log};

use super::contest::Runs;
use super::standard::Standard;
use crate::judge::{Pairing, compare_rows};
use crate::measure::{Record, Screener, Seat};
use crate::plan::{Contest, GROUP_SIZE, Target, is_named};
use crate::worker::{Host, Worker};
use crate::{Best, Status, TargetResult, Verdict};

/// As many as fit in one group with their baseline.
const LEADERS: usize = GROUP_SIZE - 1;

/// So many are screened a second time, since one glance can fall on a slow moment.
const SHORTLIST: usize = 3 * LEADERS;

/// Screening cannot tell apart times that are this near.
const CLOSE: f64 = 1.05;

/// So many are compiled before they are screened, which bounds what a kill can lose.
const COMPILED_AT_ONCE: usize = 256;

/// Screened rows by their targets' places.
pub type Screened = BTreeMap<usize, TargetResult>;

/// The places of each device's configurations.
fn families(contest: &Contest) -> impl Iterator<Item = Vec<usize>> {
    let mut all: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (place, target) in contest.targets.iter().enumerate().filter(|(_, target)| target.can_run())
    {
        target.family().into_iter().for_each(|family| all.entry(family).or_default().push(place));
    }
    all.into_values()
}

fn rough_ns(row: &TargetResult) -> Option<f64> {
    row.time.as_ref().map(|time| time.min_ns)
}

fn fastest(family: &[usize], screened: &Screened, count: usize) -> Vec<usize> {
    let mut timed: Vec<_> =
        family.iter().filter_map(|place| Some((*place, rough_ns(screened.get(place)?)?))).collect();
    timed.sort_by(|a, b| a.1.total_cmp(&b.1));
    timed.into_iter().take(count).map(|(place, _)| place).collect()
}

pub fn leaders(contest: &Contest, screened: &Screened) -> Vec<usize> {
    families(contest).flat_map(|family| fastest(&family, screened, LEADERS)).collect()
}

impl Runs<'_, '_> {
    /// Screens each device's configurations, where they are too many for one group.
    pub(super) fn screen(
        &mut self,
        contest: &Contest,
        standard: &Standard,
        screened: &mut Screened,
        progress: &dyn Fn(f64),
    ) -> Result<()> {
        let (host, options, targets) = (self.host, self.options, &contest.targets);
        if options.exhaustive || options.count.is_some() || options.against.is_some() {
            return Ok(());
        }
        let named = options
            .baseline
            .as_ref()
            .and_then(|name| targets.iter().position(|target| is_named(name, target)));
        for mut family in families(contest).filter(|family| family.len() > LEADERS) {
            family
                .retain(|place| !standard.is_reference(&targets[*place]) && Some(*place) != named);
            log!(&*host.logger, Level::Info, "screening {} configurations", family.len());
            screened.extend(
                family.iter().filter_map(|place| {
                    Some((*place, self.journal.screened(&targets[*place].id())?))
                }),
            );
            let mut screener = Screener::default();
            let mut screen = |target: &'_ usize, refusal: Option<Error>| {
                let target = &targets[*target];
                let seat = || {
                    Seat::new(host, options, (target, false), &standard.verifier, Record::default())
                };
                let record = match refusal {
                    Some(error) => Record { failure: Some(error.into()), ..Record::default() },
                    None => screener.screen(&seat)?,
                };
                Ok::<_, Error>(rough(standard.row(target, options, record)))
            };
            let left: Vec<_> =
                family.iter().copied().filter(|place| !screened.contains_key(place)).collect();
            for some in left.chunks(COMPILED_AT_ONCE) {
                let mut refusals =
                    compile(host, some.iter().map(|place| (*place, &targets[*place])).collect())?;
                for place in some {
                    progress(screened.len() as f64 / targets.len() as f64);
                    let row = screen(place, refusals.remove(place))?;
                    self.journal.add_screened(screened.entry(*place).or_insert(row))?;
                }
            }
            for place in fastest(&family, screened, SHORTLIST) {
                let again = screen(&place, None)?;
                // `None` is the least, so a failure stands too.
                if rough_ns(&again) < screened.get(&place).and_then(rough_ns) {
                    screened.insert(place, again);
                }
            }
        }
        Ok(())
    }
}

/// Takes from a row what a glance in a used worker cannot tell.
fn rough(mut row: TargetResult) -> TargetResult {
    (row.screened, row.peak_memory_bytes, row.compile_ns, row.warmup.steady) =
        (true, None, None, false);
    row.warnings.retain(|warning| !["two-modes", "not-steady"].contains(&&*warning.code));
    let clock = row.time.as_ref().map(|time| time.clock);
    clock
        .into_iter()
        .for_each(|clock| row.samples.iter_mut().for_each(|process| process.thin(clock)));
    row
}

/// Compiles on all cores, while nothing is being timed, and returns the compilers' refusals.
fn compile(host: &Host, targets: Vec<(usize, &Target)>) -> Result<HashMap<usize, Error>> {
    let (next, refusals) = (AtomicUsize::new(0), Mutex::new(HashMap::new()));
    let work = || {
        let mut worker = None;
        while let Some((place, target)) = targets.get(next.fetch_add(1, Ordering::Relaxed)) {
            let Ok((device, program)) = target.program() else { continue };
            let mut own = worker.take().map_or_else(|| Worker::start(host), Ok)?;
            let architecture = device.facts.get("architecture").map_or("", |name| name);
            match own
                .compile(&target.backend, architecture, program)
                .map_err(|error| (error.kind(), error))
            {
                Ok(_) => worker = Some(own),
                Err((ErrorKind::Unsupported, _)) => break,
                Err((ErrorKind::Interrupted, error)) => return Err(error),
                Err((ErrorKind::Compile | ErrorKind::Timeout, error)) => {
                    drop(refusals.lock().map(|mut all| all.insert(*place, error)))
                }
                // Screening meets it again, and tells of it.
                Err(_) => {}
            }
        }
        Ok(())
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(targets.len());
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..cores)
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok())
            .collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect::<Result<()>>()
    })?;
    Ok(refusals.into_inner().unwrap_or_default())
}

/// The best of each device's configurations, by the rows that were measured in full.
pub fn best(
    contest: &Contest,
    rows: &[TargetResult],
    screened: &Screened,
    margin: f64,
) -> Vec<Best> {
    let rows: HashMap<_, _> = rows.iter().map(|row| (&*row.id, row)).collect();
    let compare = |a, b| {
        compare_rows(a, b, Pairing::Interleaved, margin)
            .or_else(|| compare_rows(a, b, Pairing::Apart, margin))
    };
    let best = |family: Vec<usize>| {
        let full = |place: &usize| rows.get(&*contest.targets[*place].id()).copied();
        let timed: Vec<_> = family
            .iter()
            .filter_map(|place| Some((*place, full(place).filter(|row| row.status == Status::Ok)?)))
            .collect();
        let first = timed.first()?.1;
        let ratios =
            timed.iter().filter_map(|&(place, row)| Some((compare(first, row)?.ratio, place, row)));
        let (_, place, fastest) = ratios.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let others = timed.iter().filter(|(own, _)| *own != place);
        let mut comparisons: Vec<_> = others.filter_map(|(_, row)| compare(fastest, row)).collect();
        comparisons.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        let bound_ns = screened.get(&place).and_then(rough_ns).map(|ns| ns * CLOSE);
        let left_out = family
            .iter()
            .filter(|place| full(place).is_none())
            .filter_map(|place| screened.get(place));
        let has_failed = |place: &&usize| {
            full(place).or(screened.get(place)).is_some_and(|row| row.status.is_failure())
        };
        Some(Best {
            case: fastest.case(),
            backend: fastest.backend.clone(),
            device: fastest.device.clone(),
            id: fastest.id.clone(),
            ties: comparisons
                .iter()
                .filter(|c| c.verdict != Verdict::Slower)
                .map(|c| c.candidate.clone())
                .collect(),
            close: left_out
                .filter(|row| row.time.is_some() && rough_ns(row) <= bound_ns)
                .map(|row| row.id.clone())
                .collect(),
            comparisons,
            configurations: family.len(),
            failed: family.iter().filter(has_failed).count(),
        })
    };
    families(contest).filter(|family| family.len() > 1).filter_map(best).collect()
}
