// Softmax along each row of a matrix, with one block for each row.

// The largest value of some elements, and the sum of their exponentials relative to it.
struct Part {
  float most, sum;
};

static __device__ Part join(Part a, Part b) {
  float most = fmaxf(a.most, b.most);
  return {most, a.sum * expf(a.most - most) + b.sum * expf(b.most - most)};
}

extern "C" __global__ void softmax(unsigned columns, const float *x, float *y) {
  constexpr unsigned SIZE = 64;
  __shared__ Part parts[SIZE];
  size_t start = size_t(blockIdx.x) * columns, own = threadIdx.x;
  Part part = {x[start], 0};
  for (size_t i = own; i < columns; i += SIZE) part = join(part, {x[start + i], 1});
  parts[own] = part;
  for (unsigned half = SIZE / 2; half > 0; half /= 2) {
    __syncthreads();
    if (own < half) parts[own] = join(parts[own], parts[own + half]);
  }
  __syncthreads();
  for (size_t i = own; i < columns; i += SIZE) y[start + i] = expf(x[start + i] - parts[0].most) / parts[0].sum;
}
