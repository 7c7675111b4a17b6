//! Rates that no device reaches, for where its own ceilings have not been measured.

use kernmark_core::codes::Code;
use kernmark_core::text::quantity;
use kernmark_core::{DeviceKind, Warning};
use kernmark_host::cores;
use kernmark_results::TargetResult;

/// Bytes and operations a second: about twice what a first-level cache and a matrix unit give.
const OF_A_CORE: [f64; 2] = [2e12, 30e12];
const OF_A_CARD: [f64; 2] = [200e12, 100e15];

pub fn warning(row: &TargetResult, kind: DeviceKind) -> Option<Warning> {
    let threads = row.threads.map_or(cores(), |threads| threads.min(cores())) as f64;
    let limits =
        if kind == DeviceKind::Cpu { OF_A_CORE.map(|own| own * threads) } else { OF_A_CARD };
    let throughput = row.throughput.as_ref()?;
    let rates = [(throughput.bytes_per_second, "B/s"), (throughput.flops_per_second, "FLOP/s")];
    let too_high = |((rate, unit), limit): ((Option<f64>, &str), f64)| {
        Some(quantity(rate.filter(|rate| *rate > limit)?, unit))
    };
    let rate = rates.into_iter().zip(limits).find_map(too_high)?;
    let message =
        format!("{rate} is beyond any {kind}, so [work] counts more than it does; check it");
    Some(Warning::new(Code::AboveCeiling, message))
}
