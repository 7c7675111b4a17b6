void plain(unsigned n, const float *x, float *y) {
  for (unsigned i = 0; i < n; i++) y[i] = 2 * x[i];
}
