// The sum of each column of a square matrix, three ways.

void by_columns(unsigned n, const float *restrict x, float *restrict sums) {
  for (unsigned column = 0; column < n; column++) {
    float sum = 0;
    for (unsigned row = 0; row < n; row++)
      sum += x[row * n + column];
    sums[column] = sum;
  }
}

// It forgets that `sums` starts with whatever was there.
void hasty(unsigned n, const float *restrict x, float *restrict sums) {
  for (unsigned row = 0; row < n; row++, x += n)
    for (unsigned column = 0; column < n; column++)
      sums[column] += x[column];
}

void by_rows(unsigned n, const float *restrict x, float *restrict sums) {
  for (unsigned column = 0; column < n; column++)
    sums[column] = 0;
  for (unsigned row = 0; row < n; row++, x += n)
    for (unsigned column = 0; column < n; column++)
      sums[column] += x[column];
}
