// C = A B for row-major n by n matrices, of any n, for CUDA and HIP alike.

extern "C" __global__ void naive(unsigned n, const float *a, const float *b, float *c) {
  size_t column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || column >= n) return;
  float sum = 0;
  for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

static __device__ float at(const float *matrix, size_t n, size_t row, size_t column) {
  return row < n && column < n ? matrix[row * n + column] : 0;
}

// A block loads each tile once into its shared memory, and all its threads read it there.
extern "C" __global__ void tiled(unsigned n, const float *a, const float *b, float *c) {
  constexpr int TILE = 16;
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  unsigned x = threadIdx.x, y = threadIdx.y;
  size_t column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (size_t start = 0; start < n; start += TILE) {
    a_tile[y][x] = at(a, n, row, start + x);
    b_tile[y][x] = at(b, n, start + y, column);
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

// For `tensor`, 128 threads work out 32 by 32 elements. `Sums` holds a thread's part of them.
constexpr int SIDE = 32, THREADS = 128;
typedef float Tile[SIDE][SIDE];

#if __CUDA_ARCH__ >= 800
#include <mma.h>
using namespace nvcuda;

// Each warp has 16 by 16. Tensor cores keep ten bits of each factor, so a factor is split in two.
// Three products of the parts are nearly as exact as one in f32.
struct Sums {
  wmma::fragment<wmma::accumulator, 16, 16, 8, float> sums;
  unsigned row = threadIdx.x / 64 * 16, column = threadIdx.x / 32 % 2 * 16;

  __device__ Sums() { wmma::fill_fragment(sums, 0.0f); }

  template <class Fragment> static __device__ void split(const float *from, Fragment &high, Fragment &low) {
    wmma::load_matrix_sync(high, from, SIDE);
    for (int i = 0; i < high.num_elements; i++) {
      float whole = high.x[i];
      high.x[i] = wmma::__float_to_tf32(whole);
      low.x[i] = wmma::__float_to_tf32(whole - high.x[i]);
    }
  }

  __device__ void add(const Tile a, const Tile b) {
    wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major> a_high, a_low;
    wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32, wmma::row_major> b_high, b_low;
    // Tensor cores round their sums towards zero, so long sums are kept outside them.
    decltype(sums) part;
    wmma::fill_fragment(part, 0.0f);
    for (int k = 0; k < SIDE; k += 8) {
      split(&a[row][k], a_high, a_low);
      split(&b[k][column], b_high, b_low);
      wmma::mma_sync(part, a_low, b_high, part);
      wmma::mma_sync(part, a_high, b_low, part);
      wmma::mma_sync(part, a_high, b_high, part);
    }
    for (int i = 0; i < part.num_elements; i++) sums.x[i] += part.x[i];
  }

  __device__ void store(Tile c) { wmma::store_matrix_sync(&c[row][column], sums, SIDE, wmma::mem_row_major); }
};

#elif defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
// Each wave of 64 has 16 by 32, on the matrix cores, which take f32 as it is.
struct Sums {
  typedef float Four __attribute__((vector_size(16)));
  Four sums[2] = {};
  unsigned row = threadIdx.x / 64 * 16, lane = threadIdx.x % 16, quarter = threadIdx.x % 64 / 16;

  __device__ void add(const Tile a, const Tile b) {
    for (int k = quarter; k < SIDE; k += 4)
      for (int half = 0; half < 2; half++)
        sums[half] = __builtin_amdgcn_mfma_f32_16x16x4f32(a[row + lane][k], b[k][16 * half + lane], sums[half], 0, 0, 0);
  }

  __device__ void store(Tile c) {
    for (int half = 0; half < 2; half++)
      for (int i = 0; i < 4; i++) c[row + 4 * quarter + i][16 * half + lane] = sums[half][i];
  }
};

#else
// This card has no such cores for f32.
struct Sums {
  float sums[8] = {};
  unsigned row = threadIdx.x / SIDE * 8, column = threadIdx.x % SIDE;

  __device__ void add(const Tile a, const Tile b) {
    for (int k = 0; k < SIDE; k++)
      for (int i = 0; i < 8; i++) sums[i] += a[row + i][k] * b[k][column];
  }

  __device__ void store(Tile c) {
    for (int i = 0; i < 8; i++) c[row + i][column] = sums[i];
  }
};
#endif

extern "C" __global__ void tensor(unsigned n, const float *a, const float *b, float *c) {
  __shared__ __attribute__((aligned(32))) Tile a_tile, b_tile;
  size_t top = blockIdx.y * SIDE, left = blockIdx.x * SIDE, x = threadIdx.x % SIDE;
  Sums sums;
  for (size_t start = 0; start < n; start += SIDE) {
    for (int y = threadIdx.x / SIDE; y < SIDE; y += THREADS / SIDE) {
      a_tile[y][x] = at(a, n, top + y, start + x);
      b_tile[y][x] = at(b, n, start + y, left + x);
    }
    __syncthreads();
    sums.add(a_tile, b_tile);
    __syncthreads();
  }
  sums.store(a_tile);
  __syncthreads();
  for (int y = threadIdx.x / SIDE; y < SIDE; y += THREADS / SIDE)
    if (top + y < n && left + x < n) c[(top + y) * n + left + x] = a_tile[y][x];
}
