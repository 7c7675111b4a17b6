// One step of heat diffusion on an n by n grid.
#include <stddef.h>
#include <stdint.h>

static float cell(size_t n, float rate, const float *u, size_t y, size_t x) {
  size_t up = y - (y > 0), down = y + (y + 1 < n), left = x - (x > 0), right = x + (x + 1 < n);
  float around = u[up * n + x] + u[down * n + x] + u[y * n + left] + u[y * n + right];
  return (1 - 4 * rate) * u[y * n + x] + rate * around;
}

// Asks at every cell whether it is on the edge.
void plain(uint32_t n, float rate, const float *before, float *after) {
  for (size_t y = 0; y < n; y++)
    for (size_t x = 0; x < n; x++) after[y * n + x] = cell(n, rate, before, y, x);
}

// Takes each row's two ends apart, which leaves a loop that vectorises.
void peeled(uint32_t n, float rate, const float *restrict before, float *restrict after) {
  for (size_t y = 0; y < n; y++) {
    const float *row = before + y * n, *up = y ? row - n : row, *down = y + 1 < n ? row + n : row;
    float *out = after + y * n;
    out[0] = cell(n, rate, before, y, 0);
    for (size_t x = 1; x + 1 < n; x++)
      out[x] = (1 - 4 * rate) * row[x] + rate * (up[x] + down[x] + row[x - 1] + row[x + 1]);
    out[n - 1] = cell(n, rate, before, y, n - 1);
  }
}
