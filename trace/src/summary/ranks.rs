//! Joins the summaries of one run's ranks, and of the cycles that a profiler's schedule records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result, Warning};

use super::devices::{DeviceUse, IdleCause};
use super::figures::Summary;
use super::groups;
use super::launches::Transfers;
use super::steps::{Parts, StepTime};
use crate::tally::Times;

/// The others wait for a rank if it communicates for less time than they do, by this share of the trace.
const CLEARLY_LESS: f64 = 0.05;

/// What tells whether two files are of one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Recording {
    pub rank: Option<u64>,
    pub world_size: Option<u64>,
    pub process: Option<u64>,
    /// Its first start and last end, where its clock is the time of day.
    pub extent: Option<[u64; 2]>,
}

pub(super) struct File {
    pub path: PathBuf,
    pub summary: Summary,
    pub recording: Recording,
}

/// As in `rank-3.json` or `report_rank3.sqlite`.
fn rank_in_name(path: &Path) -> Option<u64> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let rest = name.split_once("rank")?.1.trim_start_matches(['-', '_', '.']);
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

pub(super) fn join(mut files: Vec<File>) -> Result<Summary> {
    for file in &mut files {
        let rank = file.recording.rank.or_else(|| rank_in_name(&file.path));
        file.recording.rank = rank;
        file.summary.devices.iter_mut().for_each(|device| device.rank = rank);
        file.summary.steps.iter_mut().for_each(|step| step.rank = rank);
    }
    files.sort_by_key(|file| (file.recording.rank, file.recording.extent));
    check_one_run(&files)?;
    let missing = missing_ranks(&files);
    let step = parts_in_steps(&files);
    let whole = whole_time(&files);

    let mut summaries = files.into_iter().map(|file| file.summary);
    let mut all = summaries.next().ok_or_else(|| Error::invalid("nothing was read"))?;
    summaries.for_each(|more| all.absorb(more));
    all.groups = groups::merged(all.groups);
    all.step = StepTime::of(&all.steps, step).or(whole.clone());
    all.whole = whole;
    all.waited_for_rank = waited_for(&all.devices);
    all.warnings.extend(missing);
    Ok(all)
}

/// Ranks run at one time, and a rank's cycles one after another in one process.
fn check_one_run(files: &[File]) -> Result<()> {
    let overlap = |a: &File, b: &File| {
        let ([a_start, a_end], [b_start, b_end]) = a.recording.extent.zip(b.recording.extent)?;
        Some(a_start < b_end && b_start < a_end)
    };
    let first = &files[0];
    for pair in files.windows(2) {
        let (earlier, later) = (&pair[0], &pair[1]);
        let (a, b) = (&earlier.recording, &later.recording);
        let of_rank = |rank| files.iter().filter(move |own| own.recording.rank == rank);
        let is_apart_from_the_first = || {
            of_rank(b.rank).all(|own| {
                of_rank(first.recording.rank).all(|other| overlap(own, other) == Some(false))
            })
        };
        let why = if a.world_size.zip(b.world_size).is_some_and(|(a, b)| a != b) {
            "their runs have different numbers of ranks"
        } else if a.rank.is_none() != b.rank.is_none() {
            "only one tells its rank"
        } else if a.rank == b.rank && (a.process != b.process || a.process.is_none()) {
            if a.rank.is_some() {
                "they are of one rank in two processes"
            } else {
                "neither tells a rank"
            }
        } else if a.rank == b.rank && overlap(earlier, later) != Some(false) {
            "they are of one process at one time, so one may be a copy"
        } else if a.rank != b.rank && is_apart_from_the_first() {
            "their ranks never ran at the same time"
        } else {
            continue;
        };
        let [a, b] = [earlier, later].map(|file| file.path.display());
        return Err(Error::invalid(format!(
            "{a} and {b} are separate traces, since {why}; name the files of one run"
        )));
    }
    Ok(())
}

fn missing_ranks(files: &[File]) -> Option<Warning> {
    let ranks: BTreeSet<_> = files.iter().filter_map(|file| file.recording.rank).collect();
    let size = files
        .iter()
        .find_map(|file| file.recording.world_size)
        .or(ranks.last().map(|last| last.saturating_add(1)))?;
    let message =
        format!("only {} of {size} ranks are here, so the slowest may be missing", ranks.len());
    (!ranks.is_empty() && (ranks.len() as u64) < size)
        .then(|| Warning::new(Code::SomeRanks, message))
}

fn parts_in_steps(files: &[File]) -> Option<Parts> {
    let steps = files.iter().filter_map(|file| file.summary.step.as_ref());
    let parts = steps.filter_map(|step| Some(step.parts?.times(step.count as f64)));
    parts.reduce(|all, own| all.plus(1.0, own))
}

/// That of an average rank, over all its cycles.
fn whole_time(files: &[File]) -> Option<StepTime> {
    let share =
        1.0 / files.iter().map(|file| file.recording.rank).collect::<BTreeSet<_>>().len() as f64;
    let all = files.iter().filter_map(|file| file.summary.whole.as_ref());
    let total_ns = all.clone().map(|own| own.mean_ns).reduce(|a, b| a + b)?;
    let parts = all.filter_map(|own| own.parts).reduce(|all, own| all.plus(1.0, own));
    Some(StepTime::whole(share * total_ns, parts.map(|all| all.times(share))))
}

/// The last to reach a collective spends the least time in it.
fn waited_for(devices: &[DeviceUse]) -> Option<u64> {
    let mut ranked: Vec<_> =
        devices.iter().filter(|own| own.rank.is_some() && own.compute_ns > 0).collect();
    ranked.sort_by_key(|own| own.communication_ns);
    let (least, usual) = (ranked.first()?, ranked[ranked.len() / 2]);
    let lead_ns = (usual.communication_ns - least.communication_ns) as f64;
    least.rank.filter(|_| lead_ns > CLEARLY_LESS * (usual.busy_ns as f64 + usual.idle_ns as f64))
}

impl Summary {
    /// Its groups may then repeat.
    fn absorb(&mut self, more: Self) {
        self.groups.extend(more.groups);
        self.steps.extend(more.steps);
        for way in more.transfers {
            match self.transfers.iter_mut().find(|own| own.direction == way.direction) {
                Some(own) => own.absorb(&way),
                None => self.transfers.push(way),
            }
        }
        for used in more.devices {
            match self
                .devices
                .iter_mut()
                .find(|own| (own.rank, &own.device) == (used.rank, &used.device))
            {
                Some(own) => own.absorb(used),
                None => self.devices.push(used),
            }
        }
        let launches = &mut self.launches;
        launches.calls += more.launches.calls;
        launches.dispatches += more.launches.dispatches;
        launches.missing += more.launches.missing;
        launches.delay = launches.delay.into_iter().chain(more.launches.delay).reduce(Times::with);
        // Each rank would say much the same.
        for warning in more.warnings {
            if self.warnings.iter().all(|known| known.code != warning.code)
                || warning.is(Code::Truncated)
            {
                self.warnings.push(warning);
            }
        }
    }
}

impl Transfers {
    fn absorb(&mut self, more: &Self) {
        let both = [&*self, more].map(|own| own.bytes.zip(own.bytes_per_second));
        let (bytes, seconds) =
            both.into_iter().flatten().fold((0.0, 0.0), |(bytes, seconds), (own, rate)| {
                (bytes + own as f64, seconds + if rate > 0.0 { own as f64 / rate } else { 0.0 })
            });
        self.bytes_per_second = (seconds > 0.0).then(|| bytes / seconds);
        self.bytes = self.bytes.into_iter().chain(more.bytes).reduce(u64::saturating_add);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.count += more.count;
        self.sized += more.sized;
    }
}

impl DeviceUse {
    fn absorb(&mut self, more: Self) {
        for (own, more) in [
            (&mut self.busy_ns, more.busy_ns),
            (&mut self.idle_ns, more.idle_ns),
            (&mut self.compute_ns, more.compute_ns),
            (&mut self.communication_ns, more.communication_ns),
            (&mut self.overlap_ns, more.overlap_ns),
        ] {
            *own = own.saturating_add(more);
        }
        let mut causes = BTreeMap::new();
        for own in self.idle_causes.drain(..).chain(more.idle_causes) {
            let sum = causes
                .entry((own.cause, own.name.clone()))
                .or_insert(IdleCause { idle_ns: 0, ..own.clone() });
            sum.idle_ns = sum.idle_ns.saturating_add(own.idle_ns);
        }
        self.idle_causes = causes.into_values().collect();
        self.idle_causes.sort_by_key(|own| std::cmp::Reverse(own.idle_ns));
    }
}
