// The buffers come in the order of `args`, and then the scalars.
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;

@compute @workgroup_size(256)
fn neighbours(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = id.x;
    if i < n {
        y[i] = select(0.0, x[max(i, 1) - 1], i > 0) + x[i] + select(0.0, x[min(i + 1, n - 1)], i + 1 < n);
    }
}
