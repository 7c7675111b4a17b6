// A square, row-major matrix multiply by hand, and the headers of the vendors' own.
// nvcc and hipcc both take it.
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif
#ifdef WITH_CUBLAS
#include <cublas_v2.h>
#endif
#ifdef WITH_HIPBLAS
#include <hipblas/hipblas.h>
#endif

template <int TILE> __global__ void tiled_kernel(int n, const float *a, const float *b, float *c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    right[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

template <int TILE> void tiled(int n, const float *a, const float *b, float *c) {
  int tiles = (n + TILE - 1) / TILE;
  tiled_kernel<TILE><<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(n, a, b, c);
}
