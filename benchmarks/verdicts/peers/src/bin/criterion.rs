//! Times the variant that `VARIANT` names, or else an empty closure. Every variant has one name, as
//! a function has before and after a change.

use criterion::{Criterion, criterion_group, criterion_main};

fn kernel(criterion: &mut Criterion) {
    let name = std::env::var("VARIANT").unwrap_or_default();
    match peers::VARIANTS.into_iter().find(|variant| variant.0 == name).map(peers::iteration) {
        Some(mut iteration) => criterion.bench_function("kernel", |b| b.iter(&mut iteration)),
        None => criterion.bench_function("kernel", |b| b.iter(|| ())),
    };
}

criterion_group!(benches, kernel);
criterion_main!(benches);
