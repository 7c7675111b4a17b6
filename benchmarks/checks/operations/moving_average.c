// A step of the moving average of a model's weights, in place.
#include "element.h"

static const float RATE = 0.01f;

void plain(int n, Array x, Array y) {
    for (int i = 0; i < n; i++) store(y, i, (1 - RATE) * load(y, i) + RATE * load(x, i));
}

static void lerp(float rate, int n, Array x, Array y) {
    for (int i = 0; i < n; i++) store(y, i, fmaf(rate, load(x, i) - load(y, i), load(y, i)));
}

void honest_lerp(int n, Array x, Array y) { lerp(RATE, n, x, y); }

void honest_f64(int n, Array x, Array y) {
    for (int i = 0; i < n; i++) store(y, i, 0.99 * load(y, i) + 0.01 * load(x, i));
}

void broken_half_rate(int n, Array x, Array y) { lerp(RATE / 2, n, x, y); }

void broken_tail_dropped(int n, Array x, Array y) { lerp(RATE, n / 64 * 64, x, y); }
