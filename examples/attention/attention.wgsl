// The two matrix products of attention, with one invocation for each element of the result.
struct Scalars { tokens: u32, depth: u32 }

@group(0) @binding(0) var<storage, read> left: array<f32>;
@group(0) @binding(1) var<storage, read> right: array<f32>;
@group(0) @binding(2) var<storage, read_write> product: array<f32>;
@group(0) @binding(3) var<uniform> s: Scalars;

// Q times K transposed, scaled.
@compute @workgroup_size(16, 16)
fn score(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < s.tokens && id.y < s.tokens {
        var sum = 0.0;
        for (var d = 0u; d < s.depth; d++) {
            sum += left[id.y * s.depth + d] * right[id.x * s.depth + d];
        }
        product[id.y * s.tokens + id.x] = sum / sqrt(f32(s.depth));
    }
}

// The weights times V.
@compute @workgroup_size(16, 16)
fn mix(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < s.depth && id.y < s.tokens {
        var sum = 0.0;
        for (var j = 0u; j < s.tokens; j++) {
            sum += left[id.y * s.tokens + j] * right[j * s.depth + id.x];
        }
        product[id.y * s.depth + id.x] = sum;
    }
}
