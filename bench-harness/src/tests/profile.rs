use std::sync::Arc;

use kernmark_results::TargetResult;

use super::fake::{Fake, MS, is_near, median_ns, warns};

fn profiled(layers: impl Fn(usize) -> Vec<f64> + Send + Sync + 'static) -> TargetResult {
    let mut fake = Fake::new(|process| if process.profiled { 2.3 * MS } else { 0.8 * MS });
    fake.layers = Arc::new(move |process| layers(process.batches));
    fake.options.profile = true;
    fake.row()
}

#[test]
fn instruments_never_touch_the_time_and_a_gap_is_shown_not_rescaled() {
    for (share, has_gap) in [(0.8, true), (1.0, false), (1.3, true)] {
        let row = profiled(move |_| vec![0.6 * MS * share, 0.2 * MS * share]);
        let totals = row.profile.as_ref().unwrap();
        assert!(
            is_near(median_ns(&row), 0.8 * MS, 0.001) && is_near(totals.plain_ns, 0.8 * MS, 0.001)
        );
        assert!(is_near(totals.layers_ns, 0.8 * MS * share, 0.001));
        assert_eq!(warns(&row, "profile-gap"), has_gap);
    }
}

#[test]
fn layer_means_leave_out_the_warm_up_and_a_repeated_kernel_has_two_rows() {
    let row = profiled(|iteration| if iteration < 3 { vec![9e6; 3] } else { vec![1e5, 2e5, 5e5] });
    let layers: Vec<_> =
        row.layers.iter().map(|layer| (&*layer.name, layer.mean_ns.round())).collect();
    assert_eq!(layers, [("layer 0", 1e5), ("layer 1", 2e5), ("layer 0", 5e5)]);
}

#[test]
fn a_profile_that_stops_halfway_is_marked_and_averaged_over_whole_iterations() {
    let row = profiled(|iteration| vec![4e5; [2, 1, 0][iteration.saturating_sub(60).min(2)]]);
    assert!(warns(&row, "incomplete-profile"));
    assert!(is_near(row.profile.unwrap().layers_ns, 0.8 * MS, 0.001));
}
