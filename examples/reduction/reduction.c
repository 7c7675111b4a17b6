// The sum of n floats.
#include <stddef.h>
#include <stdint.h>

// Each addition waits for the one before.
void plain(uint32_t n, const float *x, float *total) {
  double sum = 0;
  for (size_t i = 0; i < n; i++) sum += x[i];
  *total = (float)sum;
}

#ifdef LANES
// Independent sums, which the compiler may keep in vectors without reordering any addition.
void unrolled(uint32_t n, const float *x, float *total) {
  float sums[LANES] = {0};
  size_t whole = n - n % LANES;
  for (size_t i = 0; i < whole; i += LANES)
    for (size_t lane = 0; lane < LANES; lane++) sums[lane] += x[i + lane];
  double sum = 0;
  for (size_t i = whole; i < n; i++) sum += x[i];
  for (size_t lane = 0; lane < LANES; lane++) sum += sums[lane];
  *total = (float)sum;
}
#endif
