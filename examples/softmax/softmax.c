// Softmax along each row of a matrix.
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

void softmax_plain(uint32_t rows, uint32_t columns, const float *x, float *y) {
  for (size_t row = 0; row < rows; row++, x += columns, y += columns) {
    float most = x[0];
    for (size_t i = 1; i < columns; i++) most = fmaxf(most, x[i]);
    double sum = 0;
    for (size_t i = 0; i < columns; i++) sum += y[i] = expf(x[i] - most);
    for (size_t i = 0; i < columns; i++) y[i] = (float)(y[i] / sum);
  }
}

// e^x for x <= 0 with no call and no branch, so that a loop over it vectorises: a power of two,
// made in the exponent's bits, times six terms of the series for what is left.
static inline float exp_of_negative(float x) {
  x = x < -87.0f ? -87.0f : x;
  int32_t power = (int32_t)(x * 1.442695041f - 0.5f);
  float r = x - (float)power * 0.6931471806f;
  float series = 1 + r * (1 + r * (1.0f / 2 + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120)))));
  int32_t bits = (power + 127) << 23;
  float scale;
  memcpy(&scale, &bits, sizeof scale);
  return series * scale;
}

void softmax_vectorised(uint32_t rows, uint32_t columns, const float *x, float *y) {
  for (size_t row = 0; row < rows; row++, x += columns, y += columns) {
    float most = x[0], sum = 0;
#pragma omp simd reduction(max : most)
    for (size_t i = 0; i < columns; i++) most = x[i] > most ? x[i] : most;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < columns; i++) sum += y[i] = exp_of_negative(x[i] - most);
    float scale = 1 / sum;
    for (size_t i = 0; i < columns; i++) y[i] *= scale;
  }
}
