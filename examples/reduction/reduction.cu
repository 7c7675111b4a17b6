// Each block writes the sum of its share of n floats.
extern "C" __global__ void tree(unsigned n, const float *x, float *totals) {
  constexpr unsigned SIZE = 256;
  __shared__ float sums[SIZE];
  unsigned own = threadIdx.x;
  float sum = 0;
  for (size_t i = blockIdx.x * SIZE + own; i < n; i += gridDim.x * SIZE) sum += x[i];
  sums[own] = sum;
  for (unsigned half = SIZE / 2; half > 0; half /= 2) {
    __syncthreads();
    if (own < half) sums[own] += sums[own + half];
  }
  if (own == 0) totals[blockIdx.x] = sums[0];
}
