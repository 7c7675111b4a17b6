#include <stdint.h>

static float one(uint32_t n, const float *x, uint32_t i) {
  return (i > 0 ? x[i - 1] : 0) + x[i] + (i + 1 < n ? x[i + 1] : 0);
}

void plain(uint32_t n, const float *x, float *y) {
  for (uint32_t i = 0; i < n; i++) y[i] = one(n, x, i);
}

// With the ends taken out, the loop has no branch and can use vectors.
void peeled(uint32_t n, const float *restrict x, float *restrict y) {
  y[0] = one(n, x, 0);
  for (uint64_t i = 1; i + 1 < n; i++) y[i] = x[i - 1] + x[i] + x[i + 1];
  y[n - 1] = one(n, x, n - 1);
}
