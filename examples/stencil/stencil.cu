// One step of heat diffusion on an n by n grid, with one thread for each cell.
extern "C" __global__ void plain(unsigned n, float rate, const float *before, float *after) {
  size_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  const float *cell = before + y * n + x;
  float around = *(cell - (y > 0 ? n : 0)) + *(cell + (y + 1 < n ? n : 0)) + *(cell - (x > 0)) + *(cell + (x + 1 < n));
  after[y * n + x] = (1 - 4 * rate) * *cell + rate * around;
}
