// One step of heat diffusion on an n by n grid, with one work-item for each cell.
kernel void plain(uint n, float rate, global const float *before, global float *after) {
  size_t x = get_global_id(0), y = get_global_id(1);
  if (x >= n || y >= n) return;
  size_t at = y * n + x;
  float around = before[at - (y > 0 ? n : 0)] + before[at + (y + 1 < n ? n : 0)] + before[at - (x > 0)] + before[at + (x + 1 < n)];
  after[at] = (1 - 4 * rate) * before[at] + rate * around;
}
