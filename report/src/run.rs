//! A run in a terminal: where it ran, then each case with its answer, then what concerns them all.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use indexmap::{IndexMap, IndexSet};
use kernmark_core::Warning;
use kernmark_results::{Alignment, Results, Status, TargetResult};

use crate::cases::Cases;
use crate::names::{Namer, backend, label, some_of, title};
use crate::screen::{Screen, Width, shown};
use crate::sentence::{Standing, overall};
use crate::warnings::noise::Noise;
use crate::warnings::{Detail, Told};
use crate::{aligned, explain, models, notes, profile, serving, suite, sweep, targets, warnings};

/// Of one case. A sweep may have a reason for each of thousands of configurations.
const MOST_REASONS: usize = 20;

/// Of the targets that failed for one reason.
const MOST_NAMED: usize = 8;

/// A run's tables. Each profile shows at most `top_layers` of its layers, and with all of them its calls.
pub fn results(results: &Results, top_layers: usize, width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        let run = Run::new(results, top_layers);
        devices(screen, results)?;
        skipped(screen, results)?;
        for rows in run.cases.each() {
            screen.blank_line()?;
            run.case(screen, rows)?;
        }
        run.ending(screen)
    })
}

struct Run<'a> {
    cases: Cases<'a>,
    top_layers: usize,
    /// By the id of their first target.
    alignments: HashMap<&'a String, &'a Alignment>,
    /// The codes of the warnings that several cases have, which stand once after all of them.
    common_codes: HashSet<&'a str>,
    noise: Noise<'a>,
    has_one_case: bool,
}

impl<'a> Run<'a> {
    fn new(results: &'a Results, top_layers: usize) -> Self {
        let cases = Cases::new(results);
        let (mut seen, mut common_codes) = (HashSet::new(), HashSet::new());
        for rows in cases.each() {
            let all = rows.iter().flat_map(|row| &row.warnings);
            let codes: HashSet<_> = all.map(|warning| &*warning.code).collect();
            common_codes.extend(codes.into_iter().filter(|code| !seen.insert(*code)));
        }
        let alignments = results.aligned.iter().filter_map(|own| Some((own.targets.first()?, own)));
        Self {
            has_one_case: cases.each().count() == 1,
            cases,
            top_layers,
            alignments: alignments.collect(),
            common_codes,
            noise: Noise::of(results),
        }
    }

    /// The chosen warnings of these rows. Those about noise are left to [`Self::noise`].
    fn warnings(
        &self,
        screen: &Screen<'_>,
        rows: &[TargetResult],
        is_chosen: impl Fn(&Warning) -> bool,
    ) -> Vec<Told> {
        let all = rows.iter().flat_map(|row| row.warnings.iter().map(move |own| (row, own)));
        let shown =
            all.filter(|(_, own)| is_chosen(own) && (screen.is_wide() || !self.noise.covers(own)));
        let namer = Namer::new(rows);
        warnings::digest(shown, |rows| namer.names(rows), Detail::of(screen))
    }

    fn noise(&self, screen: &Screen<'_>) -> Option<Told> {
        let text = self.noise.statement().filter(|_| !screen.is_wide())?;
        Some(Told { about: String::new(), text: text + "; --wide has the details" })
    }

    fn case(&self, screen: &mut Screen<'_>, rows: &'a [TargetResult]) -> fmt::Result {
        screen.line(&title(&rows[0]))?;
        failures(screen, rows)?;
        let timed = rows.iter().filter(|row| row.status == Status::Ok && !row.screened);
        screen.table(&targets::table(timed, &self.cases))?;
        if let count @ 1.. = rows.iter().filter(|row| row.screened).count() {
            screen.note(
                "screened",
                &format!("{count} more configurations; --json or --csv has each"),
            )?;
        }
        models::write(screen, rows)?;
        self.insides(screen, rows)?;

        let mut told = self.warnings(screen, rows, |own| !self.common_codes.contains(&*own.code));
        if self.has_one_case {
            told.extend(self.noise(screen));
        }
        told.iter().try_for_each(|warning| warning.write(screen))?;
        screen.sentence(&Standing::new(&self.cases, rows).sentence())
    }

    /// What `--profile` and `--explain` found.
    fn insides(&self, screen: &mut Screen<'_>, rows: &[TargetResult]) -> fmt::Result {
        rows.iter().try_for_each(|row| profile::write(screen, row, self.top_layers))?;
        for alignment in rows.iter().filter_map(|row| self.alignments.get(&row.id)) {
            aligned::write(screen, alignment, rows, self.top_layers)?;
        }
        rows.iter().try_for_each(|row| explain::write(screen, row))?;
        if rows.iter().any(|row| row.profile.is_some() || row.explanation.is_some()) {
            screen.blank_line()?;
        }
        let mut unseen: IndexMap<_, Vec<_>> = IndexMap::new();
        for row in rows {
            for note in row.explanation.iter().flat_map(|found| &found.notes) {
                unseen.entry(note).or_default().push(label(row));
            }
        }
        unseen.iter().try_for_each(|(note, labels)| match labels.len() == count_ok(rows) {
            true => screen.note("note", note),
            false => screen.note(&format!("note, {}", some_of(labels)), note),
        })
    }

    fn ending(&self, screen: &mut Screen<'_>) -> fmt::Result {
        let results = self.cases.results;
        screen.section("best configurations", &sweep::table(&self.cases))?;
        screen.section("serving, the most samples a second first", &serving::table(results))?;
        suite::write(screen, results)?;
        screen.section("over all cases, as geometric means", &overall::table(&self.cases))?;

        let of_sweep = results.sweep.warnings.iter().map(warnings::with_remedy);
        let of_whole = sweep::gaps(results).into_iter().chain(of_sweep);
        let mut told: Vec<_> = of_whole.map(|text| Told { about: String::new(), text }).collect();
        told.extend(
            self.warnings(screen, &results.results, |own| self.common_codes.contains(&*own.code)),
        );
        if !self.has_one_case {
            told.extend(self.noise(screen));
        }
        let sentences = self.last_words();
        if !told.is_empty() || !sentences.is_empty() {
            screen.blank_line()?;
        }
        told.iter().try_for_each(|warning| warning.write(screen))?;
        sentences.iter().try_for_each(|sentence| screen.sentence(sentence))
    }

    fn last_words(&self) -> Vec<String> {
        let results = self.cases.results;
        let mut all = Vec::new();
        if let Some(count) = results.environment.count.filter(|_| count_ok(&results.results) > 0) {
            all.push(format!(
                "A count of {count} runs in one process, with no interval or verdict."
            ));
        }
        if results.results.is_empty() && results.sweep.shards.is_some() && !results.interrupted {
            all.push(
                "This shard has no case to run, since the plan has fewer cases than shards.".into(),
            );
        }
        if results.interrupted {
            all.push("Interrupted: only targets that had finished are shown.".into());
        }
        all.extend(suite::headlines(results));
        all.extend(serving::choice(results));
        all.extend(overall::sentences(&self.cases));
        all.extend(results.gate.as_ref().map(|gate| format!("gate: {}", notes::gate(gate))));
        all
    }
}

fn count_ok(rows: &[TargetResult]) -> usize {
    rows.iter().filter(|row| row.status == Status::Ok).count()
}

fn devices(screen: &mut Screen<'_>, results: &Results) -> fmt::Result {
    let timed = results.results.iter().filter(|row| row.time.is_some());
    let devices = timed.map(|row| (backend(row), &row.device, row.host_time.is_some()));
    for (backend, device, has_clock) in devices.collect::<BTreeSet<_>>() {
        let clock = if has_clock { "its own" } else { "the host's" };
        screen.line(&format!("{backend}: {device}, by {clock} clock"))?;
    }
    Ok(())
}

/// A line for each backend that has no device, and a note for what others cannot run.
fn skipped(screen: &mut Screen<'_>, results: &Results) -> fmt::Result {
    let mut reasons: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for row in results.results.iter().filter(|row| row.status == Status::Skipped) {
        let is_absent = row.device.is_empty() && !row.backend.is_empty();
        let name = if is_absent { row.backend.clone() } else { label(row) };
        let reason = row.reason.as_deref().unwrap_or_default();
        reasons.entry((reason, is_absent)).or_default().insert(name);
    }
    for ((reason, is_absent), names) in reasons.into_iter().take(MOST_REASONS) {
        let names = some_of(&Vec::from_iter(names));
        let whole = format!("{names}: skipped, {reason}");
        if is_absent && !screen.fits(&whole) {
            let cause = reason.split([';', ':', '(']).next().unwrap_or_default().trim_end();
            screen.line(&format!("{names}: skipped, {cause}; see `kernmark devices`"))?;
        } else {
            screen.sentence(&whole)?;
        }
    }
    Ok(())
}

fn failures(screen: &mut Screen<'_>, rows: &[TargetResult]) -> fmt::Result {
    let mut reasons: IndexMap<_, Vec<_>> = IndexMap::new();
    for row in rows.iter().filter(|row| row.status.is_failure()) {
        let reason = row.reason.as_deref().unwrap_or_default();
        reasons.entry((row.status.to_string(), reason)).or_default().push(label(row));
    }
    for ((status, reason), labels) in reasons.iter().take(MOST_REASONS) {
        let names = if labels.len() <= MOST_NAMED { labels.join(", ") } else { some_of(labels) };
        screen.note(&format!("{}, {names}", status.to_uppercase()), reason)?;
    }
    match reasons.len().saturating_sub(MOST_REASONS) {
        0 => Ok(()),
        more => screen.indented(&format!("and {more} more reasons; --json or --csv has each")),
    }
}
