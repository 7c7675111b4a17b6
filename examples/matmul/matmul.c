// C = A B for row-major n by n matrices, of any n.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

// Walks down a column of B for each element, so nearly every load misses the cache.
void naive(uint32_t n, const float *a, const float *b, float *c) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++) {
      float sum = 0;
      for (size_t k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

enum { TILE = 64 };

// Reads B along its rows, one tile at a time, so that the tile stays in the cache.
void tiled(uint32_t n, const float *restrict a, const float *restrict b, float *restrict c) {
  memset(c, 0, sizeof *c * n * n);
  for (size_t k0 = 0; k0 < n; k0 += TILE)
    for (size_t j0 = 0; j0 < n; j0 += TILE)
      for (size_t i = 0; i < n; i++)
        for (size_t k = k0; k < least(k0 + TILE, n); k++)
          for (size_t j = j0; j < least(j0 + TILE, n); j++)
            c[i * n + j] += a[i * n + k] * b[k * n + j];
}

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

// Twelve vectors of sums, two of B and one of A fit in sixteen registers.
enum { ROWS = 6, COLUMNS = 2 * LANES, DEPTH = 256 };
typedef float vector __attribute__((vector_size(4 * LANES)));

// The product of ROWS rows of A and a panel of B, kept in registers until the end.
static void block(size_t depth, const float *const rows[ROWS], const vector panel[][2],
                  vector out[ROWS][2]) {
  vector sums[ROWS][2] = {0};
  for (size_t k = 0; k < depth; k++)
    for (int r = 0; r < ROWS; r++) {
      sums[r][0] += rows[r][k] * panel[k][0];
      sums[r][1] += rows[r][k] * panel[k][1];
    }
  memcpy(out, sums, sizeof sums);
}

// Copies B into dense panels and multiplies by blocks. With -fopenmp, threads share the panels.
void vectorised(uint32_t n, const float *a, const float *b, float *c) {
#pragma omp parallel for schedule(static)
  for (size_t j = 0; j < n; j += COLUMNS)
    for (size_t k0 = 0; k0 < n; k0 += DEPTH) {
      size_t width = least(COLUMNS, n - j), depth = least(DEPTH, n - k0);
      vector panel[DEPTH][2];
      for (size_t k = 0; k < depth; k++)
        for (size_t x = 0; x < COLUMNS; x++)
          panel[k][x / LANES][x % LANES] = x < width ? b[(k0 + k) * n + j + x] : 0;

      for (size_t i = 0; i < n; i += ROWS) {
        // Past the last row, that row is multiplied again and the result dropped.
        const float *rows[ROWS];
        for (size_t r = 0; r < ROWS; r++) rows[r] = a + least(i + r, n - 1) * n + k0;
        union { vector vectors[ROWS][2]; float floats[ROWS][COLUMNS]; } sums;
        block(depth, rows, panel, sums.vectors);
        for (size_t r = 0; r < least(ROWS, n - i); r++) {
          float *row = c + (i + r) * n + j;
          for (size_t x = 0; x < width; x++) row[x] = (k0 ? row[x] : 0) + sums.floats[r][x];
        }
      }
    }
}
