//! A decoder's time by the token.

use kernmark_results::{TokenTimes, stats};

use crate::targets::Target;
use crate::worker::Usage;

/// From the steps that its processes have timed, if it has any.
pub fn generation(target: &Target, usage: &[Usage]) -> Option<TokenTimes> {
    let all: Vec<_> = usage.iter().flat_map(|own| &own.details.steps_ns).collect();
    let mut times = times_of(&all, target.case.work.samples.unwrap_or(1.0))?;
    let files = target.configuration().bodies.iter().flat_map(|(_, body)| body.files());
    times.files = files.filter_map(|path| Some(path.file_name()?.display().to_string())).collect();
    Some(times)
}

/// `all` has each step's nanoseconds, for each of several generations.
fn times_of(all: &[&Vec<u64>], batch: f64) -> Option<TokenTimes> {
    let steps = all.iter().map(|own| own.len()).min().filter(|steps| *steps > 0)?;
    let median_of =
        |of: &dyn Fn(&[u64]) -> f64| stats::median(&Vec::from_iter(all.iter().map(|own| of(own))));
    let mut times = TokenTimes::default();
    times.steps_ns = (0..steps).map(|step| median_of(&|own| own[step] as f64)).collect();
    times.first_token_ns = times.steps_ns[0];
    // The mean within a generation, so that a cost which only some steps pay is not lost.
    let mean_of_later = |own: &[u64]| own[1..steps].iter().sum::<u64>() as f64 / (steps - 1) as f64;
    times.token_ns = (steps > 1).then(|| median_of(&mean_of_later));
    times.tokens_per_second = times.token_ns.filter(|ns| *ns > 0.0).map(|ns| batch * 1e9 / ns);
    Some(times)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_of_some_steps_counts_and_one_slow_generation_does_not() {
        let all = [vec![900, 100, 400], vec![1000, 400, 100], vec![9000, 9000, 9000]];
        let times = times_of(&Vec::from_iter(&all), 4.0).unwrap();
        assert_eq!((times.first_token_ns, times.token_ns), (1000.0, Some(250.0)));
        assert_eq!(times.tokens_per_second, Some(16e6));
        assert_eq!(times_of(&[&vec![7]], 1.0).unwrap().tokens_per_second, None);
    }
}
