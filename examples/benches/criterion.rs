//! Compares the stencil example on every backend, `cpu-ref` and `wgpu` among them, under criterion.
//! `MANIFEST` names another workload.
#![allow(clippy::unwrap_used)]

use criterion::{Criterion, criterion_group, criterion_main};
use kernmark::Workload;

fn stencil(c: &mut Criterion) {
    let manifest = std::env::var_os("MANIFEST").unwrap_or("stencil/stencil.toml".into());
    kernmark::criterion::group(c, &Workload::file(manifest)).unwrap();
}

criterion_group!(benches, stencil);
criterion_main!(benches);
