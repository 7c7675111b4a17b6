struct Scalars { n: u32, rounds: u32 }

@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<uniform> s: Scalars;

@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3<u32>) {
    for (var r = 0u; id.x < s.n && r < s.rounds; r++) {
        y[id.x] = y[id.x] * 1664525u + x[id.x];
    }
}
