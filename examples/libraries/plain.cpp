// The references.
#include <algorithm>
#include <numeric>

void gemm(int n, const float *a, const float *b, float *c) {
  std::fill(c, c + n * n, 0.0f);
  for (int row = 0; row < n; row++)
    for (int k = 0; k < n; k++)
      for (int column = 0; column < n; column++) c[row * n + column] += a[row * n + k] * b[k * n + column];
}

template <class T> T sum(int n, const T *x) { return T(std::accumulate(x, x + n, 0.0)); }
