//! Stops each target whose comparisons need no more generations.

use kernmark_results::judge::{Looks, Pairing, Standing, compare_rows};
use kernmark_results::{StopRule, TargetResult};

use super::state::TargetState;

/// The generations of a target that is compared with nothing.
pub const USUAL_GENERATIONS: usize = 8;

/// What a group is timed to find out.
pub struct Questions {
    /// A baseline and a candidate, by their ids.
    pub pairs: Vec<[String; 2]>,
    /// Whether it must also tell the fastest target from each other one.
    pub seeks_the_fastest: bool,
    /// The comparisons that the run's gate will correct for, or 1.
    pub gated: usize,
}

impl Questions {
    /// Whether two of these targets are compared, and can still be timed.
    pub fn has_any(&self, states: &[TargetState<'_>]) -> bool {
        let is_alive =
            |id: &String| states.iter().any(|own| own.is_alive() && own.target.id() == *id);
        self.pairs.iter().any(|pair| pair.iter().all(is_alive))
    }

    /// Each baseline and candidate, by their indices among some rows.
    fn with_baselines(&self, rows: &[TargetResult]) -> Vec<[usize; 2]> {
        let index = |id: &String| rows.iter().position(|row| row.id == *id);
        self.pairs.iter().filter_map(|[old, new]| Some([index(old)?, index(new)?])).collect()
    }

    /// Those, and the fastest candidate with each other one.
    fn among(&self, rows: &[TargetResult], margin: f64) -> Vec<[usize; 2]> {
        let mut pairs = self.with_baselines(rows);
        let ratio = |&[old, new]: &[usize; 2]| {
            Some((compare_rows(&rows[old], &rows[new], Pairing::Interleaved, margin)?.ratio, new))
        };
        let fastest = pairs.iter().filter_map(ratio).min_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, fastest)) =
            fastest.filter(|(ratio, _)| self.seeks_the_fastest && *ratio < 1.0)
        {
            let others = pairs.iter().map(|[_, other]| *other).filter(|other| *other != fastest);
            pairs.extend(Vec::from_iter(others.map(|other| [fastest, other])));
        }
        pairs
    }
}

/// `running` have just had the generation of a look. Each that may stop gets its rule.
pub fn look(running: &mut [TargetState<'_>], questions: &Questions, looks: &Looks) {
    let rows: Vec<_> = running
        .iter()
        .map(|own| own.record.row_so_far(own.target, own.conditions.renews))
        .collect();
    let mut standings = vec![None; rows.len()];
    for pair @ [old, new] in questions.among(&rows, looks.margin) {
        if rows[old].time.is_some() && rows[new].time.is_some() {
            let standing = Some(looks.standing(&rows[old], &rows[new]));
            pair.iter().for_each(|own| standings[*own] = standings[*own].max(standing));
        }
    }
    // A candidate that goes on for another's sake keeps its baseline, so that its ratio gains from that.
    for [old, new] in questions.with_baselines(&rows) {
        standings[old] = standings[old].max(standings[new].filter(|own| *own == Standing::Open));
    }
    for (state, standing) in running.iter_mut().zip(standings) {
        let generations = state.record.times.generations.len();
        state.record.times.stopped_by = match standing {
            Some(Standing::Decided) => Some(StopRule::Decided),
            _ if generations >= looks.cap() => Some(StopRule::Cap),
            Some(Standing::Futile) => Some(StopRule::Futile),
            Some(Standing::Open) => None,
            None => (generations >= USUAL_GENERATIONS).then_some(StopRule::Planned),
        };
    }
}
