#define I (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void plain(unsigned n, const float *x, float *y) {
  if (I < n) y[I] = 2 * x[I];
}

// Its last block writes into the guard zone.
extern "C" __global__ void past(unsigned n, const float *x, float *y) { y[I] = I < n ? 2 * x[I] : 0; }

extern "C" __global__ void wild(unsigned n, const float *x, float *y) { y[(size_t(n) << 20) + I] = x[0]; }
