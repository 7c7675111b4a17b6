// Softmax along each row of a matrix, with one group for each row.
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> columns: u32;

const SIZE = 64u;

// The largest value of some elements, and the sum of their exponentials relative to it.
struct Part { most: f32, sum: f32 }
var<workgroup> parts: array<Part, SIZE>;

fn join(a: Part, b: Part) -> Part {
    let most = max(a.most, b.most);
    return Part(most, a.sum * exp(a.most - most) + b.sum * exp(b.most - most));
}

@compute @workgroup_size(SIZE)
fn softmax(@builtin(local_invocation_index) own: u32, @builtin(workgroup_id) row: vec3<u32>) {
    let start = row.x * columns;
    var part = Part(x[start], 0.0);
    for (var i = own; i < columns; i += SIZE) {
        part = join(part, Part(x[start + i], 1.0));
    }
    parts[own] = part;
    for (var half = SIZE / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if own < half {
            parts[own] = join(parts[own], parts[own + half]);
        }
    }
    let whole = workgroupUniformLoad(&parts[0]);
    for (var i = own; i < columns; i += SIZE) {
        y[start + i] = exp(x[start + i] - whole.most) / whole.sum;
    }
}
