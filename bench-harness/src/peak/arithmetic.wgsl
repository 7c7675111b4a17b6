// Eight multiply-adds a round, each of which adds one. `Real` is declared before this text.
struct Scalars { rounds: u32, one: f32 }

@group(0) @binding(0) var<storage, read> seeds: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@group(0) @binding(2) var<uniform> s: Scalars;

fn four_times(sums: vec4<Real>, one: vec4<Real>) -> vec4<Real> {
    return fma(fma(fma(fma(sums, one, one), one, one), one, one), one, one);
}

fn sixteen_times(sums: vec4<Real>, one: vec4<Real>) -> vec4<Real> {
    return four_times(four_times(four_times(four_times(sums, one), one), one), one);
}

@compute @workgroup_size(256)
fn arithmetic(@builtin(local_invocation_index) own: u32, @builtin(workgroup_id) group: vec3<u32>) {
    let one = vec4(Real(s.one));
    let start = vec4<Real>(vec4(seeds[own]) + vec4(0, 1, 2, 3));
    var low = start;
    var high = start + 4 * one;
    for (var round = 0u; round < s.rounds; round += 32) {
        low = sixteen_times(sixteen_times(low, one), one);
        high = sixteen_times(sixteen_times(high, one), one);
    }
    let is_right = dot(low + high - 2 * start - 4 * one, one) == Real(8 * s.rounds);
    if group.x == 0 || !is_right {
        out[own] = seeds[own] + u32(is_right);
    }
}
