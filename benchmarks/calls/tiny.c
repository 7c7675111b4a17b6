__attribute__((noinline)) void twice(const float *x, float *y) { *y = 2 * *x; }
