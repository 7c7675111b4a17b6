// C = A B for row-major n by n matrices, of any n, with one work-item for each element.
kernel void naive(uint n, global const float *a, global const float *b, global float *c) {
  size_t j = get_global_id(0), i = get_global_id(1);
  if (i >= n || j >= n) return;
  float sum = 0;
  for (size_t k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
  c[i * n + j] = sum;
}

#define TILE 16

// A group loads each tile once, into local memory.
kernel void tiled(uint n, global const float *a, global const float *b, global float *c) {
  local float left[TILE][TILE], right[TILE][TILE];
  size_t x = get_local_id(0), y = get_local_id(1), j = get_global_id(0), i = get_global_id(1);
  float sum = 0;
  for (size_t k0 = 0; k0 < n; k0 += TILE) {
    left[y][x] = i < n && k0 + x < n ? a[i * n + k0 + x] : 0;
    right[y][x] = j < n && k0 + y < n ? b[(k0 + y) * n + j] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (i < n && j < n) c[i * n + j] = sum;
}
