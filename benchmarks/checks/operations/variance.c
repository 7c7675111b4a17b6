// The variance of each row, with Bessel's correction.
#include "element.h"

static float mean_of(int n, Array x) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += load(x, i);
    return sum / n;
}

static float squares_about(float mean, int n, Array x) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += (load(x, i) - mean) * (load(x, i) - mean);
    return sum;
}

static float squares(int n, Array x) { return squares_about(mean_of(n, x), n, x); }

void plain(int rows, int n, Array x, Array y) {
    for (int r = 0; r < rows; r++) store(y, r, squares(n, from(x, r * n)) / (n - 1));
}

void honest_welford(int rows, int n, Array x, Array y) {
    for (int r = 0; r < rows; r++) {
        float mean = 0, sum = 0;
        for (int i = 0; i < n; i++) {
            float value = load(x, r * n + i), delta = value - mean;
            mean += delta / (i + 1);
            sum += delta * (value - mean);
        }
        store(y, r, sum / (n - 1));
    }
}

void honest_one_pass_f64(int rows, int n, Array x, Array y) {
    for (int r = 0; r < rows; r++) {
        double first = 0, second = 0;
        for (int i = 0; i < n; i++) {
            double value = load(x, r * n + i);
            first += value;
            second += value * value;
        }
        store(y, r, (second - first * first / n) / (n - 1));
    }
}

void broken_biased(int rows, int n, Array x, Array y) {
    for (int r = 0; r < rows; r++) store(y, r, squares(n, from(x, r * n)) / n);
}

void broken_mean_of_first_row(int rows, int n, Array x, Array y) {
    float mean = mean_of(n, x);
    for (int r = 0; r < rows; r++) store(y, r, squares_about(mean, n, from(x, r * n)) / (n - 1));
}
