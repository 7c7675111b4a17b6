//! Builds and times one target at several commits.
//!
//! The commits' versions become the variants of one case, so the usual loop verifies and interleaves them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernmark_core::{Error, ErrorKind, Program, Result};
use kernmark_host::sources;
use kernmark_results::history::Fault;
use kernmark_results::judge::{Pairing, compare_rows};
use kernmark_results::{Status, TargetResult};
use kernmark_workload::past::Commit;
use kernmark_workload::{Case, Configuration, Workload};

use super::checkouts::{Checkouts, libraries};
use super::kept::Kept;
use super::search::{Code, Measurer, Pair, Round, Timings};
use crate::compile::{Compilation, compile_all};
use crate::plan::GROUP_SIZE;
use crate::run::{FinishedRun, Sweeping};
use crate::targets::Target;
use crate::worker::Host;
use crate::{Harness, Options};

/// Each commit's timed budget in a first round of looking. A confirmation gets more, and each further
/// round twice that of the one before.
const SURVEY_TIME: Duration = Duration::from_millis(80);
const CONFIRM_FACTOR: u32 = 3;

/// The variant that gives the right answers. No hash is called so.
const REFERENCE: &str = "reference";

/// What all targets of a search share.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// It shows and logs nothing of single runs.
    pub harness: &'a Harness,
    pub host: &'a Host,
    pub options: &'a Options,
    pub commits: &'a [Commit],
}

pub struct Bench<'a, 'v> {
    around: Surroundings<'a>,
    checkouts: &'a mut Checkouts<'v>,
    target: &'a Target,
    /// The case at the newest commit whose reference works. It gives the inputs and the right answers.
    anchor: Case,
    pub kept: Kept,
    pub faults: BTreeMap<usize, Fault>,
    pub measured: usize,
    pub recalled: usize,
    /// The files that the target read at that commit, where they are in the work tree.
    pub read: Vec<PathBuf>,
}

/// The newest commit at which a target's reference works.
pub struct Anchor {
    pub commit: usize,
    /// The files that the target read there, from the top of the tree. `None` where `build`
    /// may have read any.
    pub read: Option<BTreeSet<PathBuf>>,
}

/// The last of so many commits, and then ever fewer of those before it.
pub fn backwards(commits: usize) -> impl Iterator<Item = usize> {
    let distances = std::iter::successors(Some(0), |distance| Some(1.max(2 * distance)));
    distances
        .take_while(move |distance| distance + 1 < commits)
        .map(move |distance| commits - 1 - distance)
        .chain([0])
}

impl<'a, 'v> Bench<'a, 'v> {
    pub fn new(
        around: Surroundings<'a>,
        checkouts: &'a mut Checkouts<'v>,
        target: &'a Target,
    ) -> Self {
        let (anchor, kept, faults) = (Case::clone(&target.case), Kept::default(), BTreeMap::new());
        Self {
            around,
            checkouts,
            target,
            anchor,
            kept,
            faults,
            measured: 0,
            recalled: 0,
            read: Vec::new(),
        }
    }

    /// Comes first. It takes up what an earlier search has measured under the same conditions.
    pub fn find_anchor(&mut self, is_fresh: bool) -> Result<Option<Anchor>> {
        for commit in backwards(self.around.commits.len()) {
            let Some(case) = self.case_at(commit)? else { continue };
            self.anchor = case;
            let finished = self.run(&[commit], None)?;
            let rows = &finished.results.results;
            self.note_faults(&[commit], rows);
            let own = self.row_of(commit, rows).filter(|own| own.status != Status::Skipped);
            if own.is_some() && rows.iter().all(|row| row.variant != REFERENCE) {
                self.kept = Kept::open(&self.conditions(&finished), is_fresh);
                let (workload, [work_tree, tree]) = self.checkouts.workload(commit)?;
                let read = finished
                    .read
                    .iter()
                    .cloned()
                    .chain(workload.files())
                    .chain(workload.path.clone());
                let moved = |file: PathBuf| {
                    file.strip_prefix(tree).map_or(file.clone(), |inside| work_tree.join(inside))
                };
                self.read = read.map(|file| moved(file.canonicalize().unwrap_or(file))).collect();
                let inside = self
                    .read
                    .iter()
                    .filter_map(|file| Some(file.strip_prefix(work_tree).ok()?.to_owned()));
                let read = (!self.anchor.policy.has_own_libraries).then(|| inside.collect());
                return Ok(Some(Anchor { commit, read }));
            }
            let reference = rows.iter().find(|row| row.variant == REFERENCE);
            if let Some(row) = reference.filter(|_| !self.faults.contains_key(&commit)) {
                let reason = format!(
                    "its reference has failed: {}",
                    row.reason.as_deref().unwrap_or_default()
                );
                self.note_fault(commit, row.status, &reason);
            }
        }
        Ok(None)
    }

    fn conditions(&self, finished: &FinishedRun) -> String {
        let (environment, rows) = (&finished.results.environment, &finished.results.results);
        let machine = (
            &environment.host,
            &environment.cpu,
            environment.cores,
            sources::VARIABLES.map(std::env::var_os),
        );
        let builds: Vec<_> =
            rows.iter().map(|row| (&row.device, &row.build, &row.inputs)).collect();
        // Those that only choose targets, or judge what was measured, are no conditions.
        let mut options = self.options_of_a_run();
        options.margin = 0.0;
        let todays = &self.checkouts.past.todays_part;
        self.in_users_terms(&format!("{:?}", (self.target.id(), todays, machine, builds, options)))
    }

    /// `None` where the commit's workload cannot be read or its `build` fails.
    fn case_at(&mut self, commit: usize) -> Result<Option<Case>> {
        match self.checkouts.case(commit, &self.target.case) {
            Ok(case) => Ok(Some(case)),
            Err(error) if error.kind() == ErrorKind::Invalid => {
                self.note_fault(commit, Status::Failed, &error.to_string());
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn note_fault(&mut self, commit: usize, status: Status, reason: &str) {
        let fault = Fault { id: self.target.id(), status, reason: self.in_users_terms(reason) };
        self.faults.insert(commit, fault);
    }

    fn in_users_terms(&self, text: &str) -> String {
        self.checkouts.without_folders(text)
    }

    fn hash(&self, commit: usize) -> &'a String {
        &self.around.commits[commit].hash
    }

    fn row_of<'r>(&self, commit: usize, rows: &'r [TargetResult]) -> Option<&'r TargetResult> {
        rows.iter().find(|row| row.variant == *self.hash(commit))
    }

    fn note_faults(&mut self, commits: &[usize], rows: &[TargetResult]) {
        for &commit in commits {
            if let Some(row) = self.row_of(commit, rows).filter(|row| row.status != Status::Ok) {
                self.note_fault(commit, row.status, row.reason.as_deref().unwrap_or_default());
            }
        }
    }

    fn options_of_a_run(&self) -> Options {
        let mut options = self.around.options.clone();
        options.variants.clear();
        options.axes.clear();
        options.text_axes.clear();
        options.inputs.clear();
        options.passes.clear();
        options.compiled = false;
        options.exhaustive = false;
        options.backends = vec![self.target.backend.clone()];
        if let Some(device) =
            self.target.device().filter(|_| !self.target.capabilities.code_picks_device)
        {
            options.device = Some(format!("#{}", device.index));
        }
        options
    }

    /// Verifies the target at some commits, and times it for so long if a time is given.
    fn run(&mut self, commits: &[usize], time: Option<Duration>) -> Result<FinishedRun> {
        let as_variant = |case: &Case, index: usize, name: &str| Configuration {
            variant: name.into(),
            axes: Default::default(),
            ..case.configurations[index].clone()
        };
        // With no reference, each commit must give the answer of the newest.
        let reference = self.anchor.reference.unwrap_or(self.target.configuration);
        let mut configurations = vec![as_variant(&self.anchor, reference, REFERENCE)];
        let mut options = self.options_of_a_run();
        for &commit in commits {
            let (own, hash) = (self.case_at(commit)?, self.hash(commit));
            configurations.extend(own.map(|own| as_variant(&own, self.target.configuration, hash)));
        }
        options.variants = configurations[1..].iter().map(|own| own.variant.clone()).collect();
        options.verify_only = time.is_none();
        options.time = time;
        let case = Case { configurations, reference: Some(0), ..self.anchor.clone() };

        let workload = Workload::of_case(&self.target.workload, case);
        let finished =
            self.around.harness.run_sweep(&[workload], &options, &Sweeping::default())?;
        self.around.host.check_stop()?;
        finished.failure.clone().map_or(Ok(finished), Err)
    }

    /// `pairs` have at most a group's commits among them.
    fn time_group(&mut self, pairs: &[Pair], round: Round) -> Result<()> {
        let commits = Vec::from_iter(BTreeSet::from_iter(pairs.concat()));
        let (Round::Survey(number) | Round::Confirm(number)) = round;
        let factor = if let Round::Confirm(_) = round { CONFIRM_FACTOR } else { 1 };
        let time = self.around.options.time.unwrap_or(SURVEY_TIME).saturating_mul(factor << number);
        let purpose = if let Round::Confirm(_) = round { "confirming" } else { "timing" };
        self.around.host.progress.begin_phase(format!("{purpose} {} commits", commits.len()));
        self.around.host.progress.tick();
        let rows = self.run(&commits, Some(time))?.results.results;
        if let Some(row) = rows.iter().find(|row| row.variant == REFERENCE) {
            let reason = self.in_users_terms(row.reason.as_deref().unwrap_or_default());
            return Err(Error::unavailable(format!(
                "the reference has failed, although it worked before: {reason}"
            )));
        }
        self.note_faults(&commits, &rows);
        for &commit in &commits {
            if let Some(time) = self.row_of(commit, &rows).and_then(|row| row.time.as_ref()) {
                self.kept.measured.times_ns.insert(self.hash(commit).clone(), time.median_ns);
            }
        }
        for &pair in pairs {
            let [Some(old), Some(new)] = pair.map(|commit| self.row_of(commit, &rows)) else {
                continue;
            };
            let comparison =
                compare_rows(old, new, Pairing::Interleaved, self.around.options.margin);
            if let Some(ratio) = comparison.and_then(|own| own.log_ratio()) {
                self.kept.measured.ratios.insert(self.key(pair, round), ratio);
                self.measured += 1;
            }
        }
        self.kept.save();
        Ok(())
    }

    fn key(&self, pair: Pair, round: Round) -> ([String; 2], Round) {
        (pair.map(|commit| self.hash(commit).clone()), round)
    }

    /// What is compiled for the target in a commit's case. An interpreter compiles nothing ahead.
    fn compilation(&self, case: Case) -> Option<Compilation> {
        let target = Target { case: case.into(), ..self.target.clone() };
        Compilation::of(&target).filter(|_| !target.capabilities.has_own_process)
    }
}

/// The folder above the commit's tree, since a build may write beside that.
fn around_tree(program: &Program) -> &Path {
    program.trees.as_ref().and_then(|[_, tree]| tree.parent()).unwrap_or(Path::new(""))
}

impl Measurer for Bench<'_, '_> {
    fn build(&mut self, commits: &[usize]) -> Result<Vec<Code>> {
        let (mut compiled, mut compilations) = (Vec::new(), Vec::new());
        for &commit in commits {
            if self.kept.measured.digests.contains_key(self.hash(commit)) {
                continue;
            }
            self.around.host.progress.begin_phase(format!("building {:.10}", self.hash(commit)));
            if let Some(compilation) = self.case_at(commit)?.and_then(|case| self.compilation(case))
            {
                compiled.push(commit);
                compilations.push(compilation);
            }
        }
        let outcomes = compile_all(self.around.host, &compilations)?;
        for ((commit, compilation), outcome) in
            compiled.into_iter().zip(&compilations).zip(outcomes)
        {
            match outcome.map(|own| own.code_digest) {
                Ok(Some(digest)) => {
                    let whole = digest + &libraries(around_tree(&compilation.program));
                    self.kept.measured.digests.insert(self.hash(commit).clone(), whole);
                }
                Err(error) if error.kind() == ErrorKind::Compile => {
                    self.note_fault(commit, Status::Failed, &error.to_string());
                }
                // Running it will tell.
                _ => {}
            }
        }
        self.kept.save();
        let code = |commit: &usize| match self.kept.measured.digests.get(self.hash(*commit)) {
            _ if self.faults.contains_key(commit) => Code::Faulty,
            Some(digest) => Code::Known(digest.clone()),
            None => Code::Unknown,
        };
        Ok(commits.iter().map(code).collect())
    }

    fn time(&mut self, pairs: &[Pair], round: Round) -> Result<Timings> {
        let is_due = |pair: &Pair| !self.kept.measured.ratios.contains_key(&self.key(*pair, round));
        let mut due: Vec<_> = pairs.iter().copied().filter(is_due).collect();
        self.recalled += pairs.len() - due.len();
        while !due.is_empty() {
            let fits =
                |count: &usize| BTreeSet::from_iter(due[..*count].concat()).len() <= GROUP_SIZE;
            let count = (1..=due.len()).take_while(fits).last().unwrap_or(1);
            self.time_group(&Vec::from_iter(due.drain(..count)), round)?;
        }

        let mut timings = Timings::default();
        for &pair in pairs {
            let faulty: Vec<_> =
                pair.into_iter().filter(|own| self.faults.contains_key(own)).collect();
            match self.kept.measured.ratios.get(&self.key(pair, round)) {
                _ if !faulty.is_empty() => timings.faulty.extend(faulty),
                Some(ratio) => timings.ratios.push((pair, *ratio)),
                None => {
                    let [old, new] = pair.map(|commit| self.hash(commit));
                    return Err(Error::unavailable(format!(
                        "{old:.10} and {new:.10} could not be timed together"
                    )));
                }
            }
        }
        Ok(timings)
    }
}
