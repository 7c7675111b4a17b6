//! The kernels that have a path of their own for Arm give the right answers, on whatever this is.

use crate::support::*;

#[test]
fn the_matrix_multiply_verifies_with_ragged_edges() {
    let folder = Folder::new();
    folder.link("matmul", example("matmul"));
    let line = "run matmul/matmul.toml --backend cpu-ref --variant vectorised --axis n=7,67 --count 1 --warmup 0";
    assert_eq!(column(&folder.json(line, 0)["results"], "verification"), "passed passed");
}

#[test]
fn the_kernels_of_peak_do_all_their_work() {
    let folder = Folder::new();
    folder.link("kernels.c", example("../bench-harness/src/peak/kernels.c"));
    let mut manifest = String::from(
        "verify.reference = 'plain'\n\
         buffers.seeds = { type = 'u32', shape = [256], role = 'in' }\n\
         buffers.out = { type = 'u32', shape = [256], role = 'out' }\n",
    );
    for (name, call) in [
        ("plain", "for (int i = 0; i < 256; i++) out[i] = seeds[i] + 2"),
        ("stream", "copy_past_caches(65536, 1, 1, seeds, out)"),
        ("f32", "arithmetic_f32(3840, 1, 1, seeds, out); for (int i = 0; i < 256; i++) out[i]++"),
        ("f64", "arithmetic_f64(3840, 1, 1, seeds, out); for (int i = 0; i < 256; i++) out[i]++"),
    ] {
        manifest += &format!("variants.{name} = [{{ source.c = 'kernels.c', call = '{call}' }}]\n");
    }
    folder.write("m.toml", manifest);
    let found = folder.json("run m.toml --count 1 --warmup 0", 0);
    assert_eq!(column(&found["results"], "verification"), "reference passed passed passed");
}
