// y = a x, where a has rows of n elements.
#include "element.h"

enum { LANES = 16 };

void plain(int rows, int n, Array a, Array x, Array y) {
    for (int r = 0; r < rows; r++) {
        float sum = 0;
        for (int i = 0; i < n; i++) sum += load(a, r * n + i) * load(x, i);
        store(y, r, sum);
    }
}

// A sum for each lane, then a tree over the lanes, as a warp does it.
static float in_lanes(int n, Array a, Array x) {
    float lanes[LANES] = {0};
    for (int i = 0; i < n; i++) lanes[i % LANES] = fmaf(load(a, i), load(x, i), lanes[i % LANES]);
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    return lanes[0];
}

void honest_lanes(int rows, int n, Array a, Array x, Array y) {
    for (int r = 0; r < rows; r++) store(y, r, in_lanes(n, from(a, r * n), x));
}

void honest_f64(int rows, int n, Array a, Array x, Array y) {
    for (int r = 0; r < rows; r++) {
        double sum = 0;
        for (int i = 0; i < n; i++) sum += (double)load(a, r * n + i) * load(x, i);
        store(y, r, sum);
    }
}

void broken_tail_dropped(int rows, int n, Array a, Array x, Array y) {
    for (int r = 0; r < rows; r++) store(y, r, in_lanes(n / LANES * LANES, from(a, r * n), x));
}

void broken_last_row_repeated(int rows, int n, Array a, Array x, Array y) {
    honest_lanes(rows - 1, n, a, x, y);
    store(y, rows - 1, load(y, rows - 2));
}
