// C = A B for row-major n by n matrices, with one invocation for each element of C.
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

const TILE = 16u;

@compute @workgroup_size(TILE, TILE)
fn naive(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= n || id.y >= n {
        return;
    }
    var sum = 0.0;
    for (var k = 0u; k < n; k++) {
        sum += a[id.y * n + k] * b[k * n + id.x];
    }
    c[id.y * n + id.x] = sum;
}

var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

// A group loads each tile once into its shared memory, and all its invocations read it there.
@compute @workgroup_size(TILE, TILE)
fn tiled(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) own: vec3<u32>) {
    var sum = 0.0;
    for (var start = 0u; start < n; start += TILE) {
        a_tile[own.y][own.x] = select(0.0, a[id.y * n + start + own.x], id.y < n && start + own.x < n);
        b_tile[own.y][own.x] = select(0.0, b[(start + own.y) * n + id.x], start + own.y < n && id.x < n);
        workgroupBarrier();
        for (var k = 0u; k < TILE; k++) {
            sum += a_tile[own.y][k] * b_tile[k][own.x];
        }
        workgroupBarrier();
    }
    if id.x < n && id.y < n {
        c[id.y * n + id.x] = sum;
    }
}
