#include <stdint.h>

void advance(uint32_t n, uint32_t rounds, const uint32_t *x, uint32_t *y) {
  for (uint32_t i = 0; i < n; i++)
    for (uint32_t r = 0; r < rounds; r++) y[i] = y[i] * 1664525u + x[i];
}
