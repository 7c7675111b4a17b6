// The two matrix products of attention, with one thread for each element of the result.

// Q times K transposed, scaled.
extern "C" __global__ void score(unsigned tokens, unsigned depth, const float *q, const float *k, float *scores) {
  size_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= tokens || y >= tokens) return;
  float sum = 0;
  for (size_t d = 0; d < depth; d++) sum += q[y * depth + d] * k[x * depth + d];
  scores[y * tokens + x] = sum / sqrtf(depth);
}

// The weights times V.
extern "C" __global__ void mix(unsigned tokens, unsigned depth, const float *weights, const float *v, float *out) {
  size_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= depth || y >= tokens) return;
  float sum = 0;
  for (size_t j = 0; j < tokens; j++) sum += weights[y * tokens + j] * v[j * depth + x];
  out[y * depth + x] = sum;
}
