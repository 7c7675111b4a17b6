// Arrays of float, of _Float16 or of the bits of bf16, so that one function serves all three.
#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float from_bf16(uint16_t bits) {
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

// To the nearest, and ties to even.
static inline uint16_t to_bf16(float value) {
    if (isnan(value)) return 0x7fc0;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

typedef struct {
    void *data;
    enum { F32, F16, BF16 } type;
} Array;

#define ARRAY(p) ((Array){(void *)(p), _Generic(*(p), float: F32, _Float16: F16, uint16_t: BF16)})

static inline Array from(Array x, int i) {
    return (Array){(char *)x.data + i * (x.type == F32 ? 4 : 2), x.type};
}

static inline float load(Array x, int i) {
    if (x.type == F32) return ((float *)x.data)[i];
    if (x.type == F16) return ((_Float16 *)x.data)[i];
    return from_bf16(((uint16_t *)x.data)[i]);
}

static inline void store(Array x, int i, float value) {
    if (x.type == F32) ((float *)x.data)[i] = value;
    else if (x.type == F16) ((_Float16 *)x.data)[i] = value;
    else ((uint16_t *)x.data)[i] = to_bf16(value);
}
