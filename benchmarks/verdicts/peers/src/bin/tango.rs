//! Every variant as `NAME/kernel`, so that stripping two names pairs them.

use tango_bench::{IntoBenchmarks, benchmark_fn, tango_benchmarks};

fn kernels() -> impl IntoBenchmarks {
    peers::VARIANTS.map(|variant| {
        benchmark_fn(format!("{}/kernel", variant.0), move |b| b.iter(peers::iteration(variant)))
    })
}

tango_benchmarks!(kernels());
