// GELU in its tanh form.
#include "element.h"

static float inner(float x) { return 0.7978845608f * (x + 0.044715f * x * x * x); }

void plain(int n, Array x, Array y) {
    for (int i = 0; i < n; i++) store(y, i, 0.5f * load(x, i) * (1 + tanhf(inner(load(x, i)))));
}

void honest_by_exp2(int n, Array x, Array y) {
    for (int i = 0; i < n; i++)
        store(y, i, load(x, i) / (1 + exp2f(-2.8853900818f * inner(load(x, i)))));
}

void honest_f64(int n, Array x, Array y) {
    for (int i = 0; i < n; i++) {
        double v = load(x, i);
        store(y, i, 0.5 * v * (1 + tanh(0.7978845608028654 * (v + 0.044715 * v * v * v))));
    }
}

void broken_no_cubic_term(int n, Array x, Array y) {
    for (int i = 0; i < n; i++)
        store(y, i, 0.5f * load(x, i) * (1 + tanhf(0.7978845608f * load(x, i))));
}

void broken_saturates_early(int n, Array x, Array y) {
    plain(n, x, y);
    for (int i = 0; i < n; i++)
        if (fabsf(load(x, i)) > 3) store(y, i, fmaxf(load(x, i), 0));
}
