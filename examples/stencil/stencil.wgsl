// One step of heat diffusion on an n by n grid, with one invocation for each cell.
struct Scalars { n: u32, rate: f32 }

@group(0) @binding(0) var<storage, read> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;
@group(0) @binding(2) var<uniform> s: Scalars;

fn at(place: vec2<i32>) -> f32 {
    let inside = vec2<u32>(clamp(place, vec2(0), vec2(i32(s.n) - 1)));
    return before[inside.y * s.n + inside.x];
}

@compute @workgroup_size(16, 16)
fn plain(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < s.n && id.y < s.n {
        let p = vec2<i32>(id.xy);
        let around = at(p - vec2(0, 1)) + at(p + vec2(0, 1)) + at(p - vec2(1, 0)) + at(p + vec2(1, 0));
        after[id.y * s.n + id.x] = (1 - 4 * s.rate) * at(p) + s.rate * around;
    }
}
