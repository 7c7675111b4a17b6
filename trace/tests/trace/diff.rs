//! Comparing traces.

use kernmark_trace::{Diff, Trend};

use crate::*;

#[test]
fn what_grew_shrank_came_and_went_is_listed_from_the_largest_change() {
    let trace = |kernels: [(&str, u64); 4]| {
        summarise(chrome(kernels.map(|(name, us)| event("kernel", name, 0, us, 0))))
    };
    let before = trace([("a", 10), ("b", 10), ("sum<float>(int)", 3), ("same", 1)]);
    let after = trace([("a", 15), ("b", 4), ("sum<double>(int)", 2), ("same", 1)]);
    let diff = Diff::between(&before, &after);
    let rows: Vec<_> =
        diff.changes.iter().map(|c| (c.name.as_str(), c.trend, c.change_ns, c.ratio)).collect();
    let expected = [
        ("b", Trend::Shrank, -6000, Some(0.4)),
        ("a", Trend::Grew, 5000, Some(1.5)),
        ("sum<float>", Trend::Went, -3000, None),
        ("sum<double>", Trend::Came, 2000, None),
        ("same", Trend::Same, 0, Some(1.0)),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_shorter_run_of_slower_calls_shows_in_the_ratio_of_means() {
    let trace = |count, us| summarise(chrome((0..count).map(|_| event("kernel", "k", 0, us, 0))));
    let change = Diff::between(&trace(6, 1), &trace(1, 6)).changes.remove(0);
    assert_eq!(
        (change.trend, change.ratio, change.mean_ratio),
        (Trend::Grew, Some(6.0), Some(6.0))
    );
    assert_eq!(Diff::between(&trace(6, 0), &trace(1, 6)).changes[0].mean_ratio, None);
}

#[test]
fn kernels_calls_and_copies_pair_across_vendors() {
    let nvidia = summarise(database(&NSYS.replace("1000, 2)", "1000, 1)")));
    let diff = Diff::between(
        &summarise(database(&ROCPD.replace("'scan'", "'_Z4axpyIfLi2EEvPT_i.kd'"))),
        &nvidia,
    );
    let paired =
        diff.changes.iter().filter(|change| change.before.is_some() && change.after.is_some());
    let paired: Vec<_> = paired.map(|change| (change.kind, change.change_ns)).collect();
    assert_eq!(
        paired,
        [(SpanKind::Api, 280), (SpanKind::Transfer, 372), (SpanKind::Dispatch, 6900)]
    );
    assert_eq!(codes(&diff.warnings), ["kind-not-recorded"]);
    assert!(diff.warnings[0].message.contains("second trace has no allocation"));
}
