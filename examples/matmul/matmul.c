// C = A B for row-major n by n matrices, of any n.
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_max_threads() 1
#endif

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

// The sums, a row of B and an element of A must fit in the registers: 32 with AVX-512 or NEON, else 16.
// DEPTH by WIDTH floats of B fill half of the second-level cache.
#if defined(__AVX512F__)
enum { LANES = 16, VECTORS = 4, WIDTH = 256 };
#elif defined(__AVX__)
enum { LANES = 8, VECTORS = 2, WIDTH = 128 };
#elif defined(__aarch64__)
enum { LANES = 4, VECTORS = 4, WIDTH = 128 };
#else
enum { LANES = 4, VECTORS = 2, WIDTH = 128 };
#endif

enum { ROWS = 6, COLUMNS = VECTORS * LANES, DEPTH = 2 * WIDTH };
typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
#define UNROLLED _Pragma("GCC unroll 8")

// Adds the product of ROWS rows of A and a panel of B to a block of C, or starts that block. The
// sums stay in registers until the end.
static inline void block(size_t depth, const float *const rows[ROWS], const vector *panel, float *c,
                         size_t stride, int adds) {
  vector sums[ROWS][VECTORS];
  UNROLLED for (int r = 0; r < ROWS; r++)
    UNROLLED for (int v = 0; v < VECTORS; v++) {
      sums[r][v] = (vector){0};
      __builtin_prefetch(c + r * stride + v * LANES, 1, 2);
    }
  _Pragma("GCC unroll 4") for (size_t k = 0; k < depth; k++) {
    UNROLLED for (int v = 0; v < VECTORS; v++) __builtin_prefetch(panel + (k + 8) * VECTORS + v);
    UNROLLED for (int r = 0; r < ROWS; r++)
      UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] += rows[r][k] * panel[k * VECTORS + v];
  }
  UNROLLED for (int r = 0; r < ROWS; r++)
    UNROLLED for (int v = 0; v < VECTORS; v++) {
      vector *to = (vector *)(c + r * stride) + v;
      if (adds) sums[r][v] += *to;
      *to = sums[r][v];
    }
}

// Copies a part of B into dense panels that stay in the cache, and takes each few rows of A across
// all of them. With -fopenmp, threads share the columns.
void vectorised(uint32_t n, const float *a, const float *b, float *c) {
  size_t share = least(WIDTH, ((n - 1) / omp_get_max_threads() / COLUMNS + 1) * COLUMNS);
#pragma omp parallel for schedule(static)
  for (size_t j0 = 0; j0 < n; j0 += share)
    for (size_t k0 = 0; k0 < n; k0 += DEPTH) {
      size_t width = least(share, n - j0), depth = least(DEPTH, n - k0);
      _Alignas(64) float panels[WIDTH / COLUMNS][DEPTH][COLUMNS];
      for (size_t k = 0; k < depth; k++)
        for (size_t j = 0; j < width; j += COLUMNS) {
          float *to = panels[j / COLUMNS][k];
          const float *from = b + (k0 + k) * n + j0 + j;
          if (j + COLUMNS <= width) memcpy(to, from, sizeof **panels);
          else memcpy(memset(to, 0, sizeof **panels), from, sizeof *to * (width - j));
        }

      for (size_t i = 0; i < n; i += ROWS) {
        // Past the last row, that row is multiplied again and the result dropped.
        const float *rows[ROWS];
        for (size_t r = 0; r < ROWS; r++) rows[r] = a + least(i + r, n - 1) * n + k0;
        for (size_t j = 0; j < width; j += COLUMNS) {
          const vector *panel = (const vector *)panels[j / COLUMNS];
          float *corner = c + i * n + j0 + j, edge[ROWS][COLUMNS];
          if (i + ROWS <= n && j + COLUMNS <= width) {
            block(depth, rows, panel, corner, n, k0 > 0);
            continue;
          }
          block(depth, rows, panel, *edge, COLUMNS, 0);
          for (size_t r = 0; r < least(ROWS, n - i); r++)
            for (size_t x = 0; x < least(COLUMNS, width - j); x++)
              corner[r * n + x] = (k0 ? corner[r * n + x] : 0) + edge[r][x];
        }
      }
    }
}
