// The sum of an array: by hand in two launches, and by CUB.
#include <cub/device/device_reduce.cuh>

constexpr int BLOCK = 256, BLOCKS = 1024;

template <class T> __global__ void partial_sums(int n, const T *x, T *sums) {
  __shared__ T own[BLOCK];
  T sum = 0;
  for (long i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK) sum += x[i];
  own[threadIdx.x] = sum;
  for (int half = BLOCK / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) own[threadIdx.x] += own[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = own[0];
}

template <class T> void plain_sum(int n, const T *x, T *sums, T *total) {
  partial_sums<<<BLOCKS, BLOCK>>>(n, x, sums);
  partial_sums<<<1, BLOCK>>>(BLOCKS, sums, total);
}
