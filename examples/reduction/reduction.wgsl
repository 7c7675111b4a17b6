// Each group writes the sum of its share of n floats.
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> totals: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;

const SIZE = 256u;
var<workgroup> sums: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn tree(
    @builtin(local_invocation_index) own: u32,
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
) {
    var sum = 0.0;
    for (var i = group.x * SIZE + own; i < n; i += groups.x * SIZE) {
        sum += x[i];
    }
    sums[own] = sum;
    for (var half = SIZE / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if own < half {
            sums[own] += sums[own + half];
        }
    }
    if own == 0 {
        totals[group.x] = sums[0];
    }
}
