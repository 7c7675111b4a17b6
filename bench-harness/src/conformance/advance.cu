extern "C" __global__ void advance(unsigned n, unsigned rounds, const unsigned *x, unsigned *y) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned value = y[i], step = x[i];
  for (unsigned r = 0; r < rounds; r++) value = value * 1664525u + step;
  y[i] = value;
}
