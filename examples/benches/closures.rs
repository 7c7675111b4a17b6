//! Closures under kernmark's own `main`, which gives each one processes of its own and a verdict:
//!
//! ```sh
//! cargo bench -p kernmark-examples --bench closures -- --axis n=1000000
//! ```

use kernmark::ElementType::F32;
use kernmark::{Buffer, Step, Workload};

fn in_order(x: &[f32], total: &mut [f32]) {
    total[0] = x.iter().sum();
}

fn in_lanes(x: &[f32], total: &mut [f32]) {
    let (whole, rest) = x.as_chunks::<16>();
    let lanes =
        whole.iter().fold([0.0; 16], |sums, next| std::array::from_fn(|i| sums[i] + next[i]));
    total[0] = lanes.iter().chain(rest).sum();
}

fn main() -> std::process::ExitCode {
    let sum = Workload::new("sum")
        .axis("n", [4096])
        .bytes("4 * n")
        .buffer("x", Buffer::input(F32, ["n"]).uniform(0, 1))
        .buffer("total", Buffer::output(F32, [1]))
        .reference("in_order")
        .variant("in_order", [Step::closure(["x", "total"], in_order).threads(1)])
        .variant("in_lanes", [Step::closure(["x", "total"], in_lanes).threads(1)]);
    kernmark::main_with(&[sum])
}
