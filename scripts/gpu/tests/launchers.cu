#include <chrono>

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define VENDOR(name) hip##name
#else
#define VENDOR(name) cuda##name
#endif

__global__ void twice_kernel(int n, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}

extern "C" void twice(int n, const float *x, float *y, VENDOR(Stream_t) stream, int block) {
  twice_kernel<<<(n + block - 1) / block, block, 0, stream>>>(n, x, y);
}

// Keeps the host busy, as a library's launcher does.
static void spend(int microseconds) {
  auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < end) {}
}
