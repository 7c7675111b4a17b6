// Each invocation copies four vectors from the first half of `memory`, which starts as ones, to the second.
@group(0) @binding(0) var<storage, read_write> memory: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read> seeds: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
@group(0) @binding(3) var<uniform> half: u32;

@compute @workgroup_size(256)
fn copy(@builtin(local_invocation_index) own: u32, @builtin(workgroup_id) group: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let first = group.x * 1024 + own;
    for (var i = first; i < first + 1024; i += 256) {
        memory[half + i] = memory[i] + vec4(0, 0, 0, 1);
    }
    if group.x == groups.x - 1 {
        out[own] = seeds[own] + memory[half + first + 768].w;
    }
}
