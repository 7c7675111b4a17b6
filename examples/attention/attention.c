// The two matrix products of attention. The softmax between them is the softmax example's.
#include <math.h>
#include <stddef.h>
#include <stdint.h>

// The pragma lets the sum be reordered into vectors, but only under -fopenmp-simd.
void score(uint32_t tokens, uint32_t depth, const float *q, const float *k, float *scores) {
  float scale = 1 / sqrtf((float)depth);
  for (size_t i = 0; i < tokens; i++)
    for (size_t j = 0; j < tokens; j++) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (size_t d = 0; d < depth; d++) sum += q[i * depth + d] * k[j * depth + d];
      scores[i * tokens + j] = sum * scale;
    }
}

void mix(uint32_t tokens, uint32_t depth, const float *weights, const float *v, float *out) {
  for (size_t i = 0; i < tokens; i++)
    for (size_t d = 0; d < depth; d++) {
      float sum = 0;
      for (size_t j = 0; j < tokens; j++) sum += weights[i * tokens + j] * v[j * depth + d];
      out[i * depth + d] = sum;
    }
}

// Adds whole rows of V, so that the inner loop runs along memory.
void mix_by_rows(uint32_t tokens, uint32_t depth, const float *restrict weights,
                 const float *restrict v, float *restrict out) {
  for (size_t i = 0; i < tokens; i++, out += depth) {
    for (size_t d = 0; d < depth; d++) out[d] = 0;
    for (size_t j = 0; j < tokens; j++)
      for (size_t d = 0; d < depth; d++) out[d] += weights[i * tokens + j] * v[j * depth + d];
  }
}
