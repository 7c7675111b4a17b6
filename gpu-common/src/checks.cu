// Fills or checks a buffer. The generator repeats core/src/contents bit for bit, so a product that is
// added is always written as fma, which leaves the compiler no choice.
typedef unsigned u32;
typedef unsigned long long u64;

enum { FILL, HOLDS, MATCHES, MATCHES_WRITTEN, IS_WRITTEN };
enum { INTEGER, F16, BF16, F32, F64 };
enum { CONSTANT, INTEGERS, UNIFORM, NORMAL };

template <class To, class From> static __device__ To same_bits(From from) {
  union { From from; To to; } both;
  both.from = from;
  return both.to;
}

static __device__ u32 mix(u32 word) {
  word = (word ^ word >> 16) * 0x85ebca6bu;
  word = (word ^ word >> 13) * 0xc2b2ae35u;
  return word ^ word >> 16;
}

static __device__ float logarithm(float value) {
  int exponent = (same_bits<int>(value) - 0x3f3504f3) >> 23;
  float mantissa = same_bits<float>(same_bits<int>(value) - exponent * (1 << 23));
  float ratio = (mantissa - 1.0f) / (mantissa + 1.0f), square = ratio * ratio;
  float series = fmaf(fmaf(fmaf(square, 2.0f / 7.0f, 0.4f), square, 2.0f / 3.0f), square, 2.0f);
  return fmaf((float)exponent, 0.693147180559945f, series * ratio);
}

static __device__ float sine(float half_turns) {
  float angle = half_turns * 3.141592653589793f, square = angle * angle;
  float series = fmaf(fmaf(square, 1.0f / 362880.0f, -1.0f / 5040.0f), square, 1.0f / 120.0f);
  return fmaf(fmaf(series, square, -1.0f / 6.0f), square, 1.0f) * angle;
}

static __device__ u64 encode(u32 type, double value) {
  if (type == F64) return same_bits<u64>(value);
  u32 bits = same_bits<u32>((float)value), size = bits & 0x7fffffff;
  if (type == F32) return bits;
  if (type == BF16) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  u32 rounded = size < 113 << 23 ? same_bits<u32>(same_bits<float>(size) + 0.5f) - same_bits<u32>(0.5f)
                                 : (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  return (bits >> 16 & 0x8000) | (rounded < 0x7c00 ? rounded : 0x7c00);
}

static __device__ double decode(u32 type, u64 bits) {
  if (type == F64) return same_bits<double>(bits);
  if (type == F32) return same_bits<float>((u32)bits);
  if (type == BF16) return same_bits<float>((u32)bits << 16);
  u32 size = bits & 0x7fff;
  float value = size >= 0x7c00   ? same_bits<float>(size << 13 | 0x7f800000)
                : size >= 0x0400 ? same_bits<float>((size << 13) + (112 << 23))
                                 : size / 16777216.0f;
  return bits & 0x8000 ? -value : value;
}

// `a` and `b` are the distribution's two numbers, as bits.
static __device__ u64 draw(u32 type, u32 distribution, u64 key, u64 a, u64 b, u64 index) {
  if (distribution == CONSTANT) return a;
  u32 inner = mix((u32)index ^ (u32)key), outer_key = (u32)(key >> 32) + mix((u32)(index >> 32));
  u32 first = mix(inner + outer_key), second = mix(inner ^ ~outer_key);
  if (distribution == INTEGERS) return a + (b >> 32 ? ((u64)first << 32 | second) % b : first * b >> 32);
  double standard;
  if (distribution == UNIFORM) {
    standard = type == F64 ? fma((double)second, 1.0 / 4294967296.0, (double)first) : first + 0.5;
  } else {
    float share = (int)(first >> 1 | 1) / 2147483648.0f, half_turns = (int)second / 4294967296.0f;
    standard = sqrtf(fabsf(-2.0f * logarithm(share))) * sine(half_turns);
    if (type == F64) standard = fma((double)mix(second), 1.0 / 4294967296.0 / 16777216.0, standard);
  }
  return encode(type, fma(standard, same_bits<double>(b), same_bits<double>(a)));
}

static __device__ u64 load(const void *data, u32 size, u64 index) {
  if (size == 1) return ((const unsigned char *)data)[index];
  if (size == 2) return ((const unsigned short *)data)[index];
  return size == 4 ? ((const u32 *)data)[index] : ((const u64 *)data)[index];
}

static __device__ void store(void *data, u32 size, u64 index, u64 bits) {
  if (size == 1) ((unsigned char *)data)[index] = (unsigned char)bits;
  else if (size == 2) ((unsigned short *)data)[index] = (unsigned short)bits;
  else if (size == 4) ((u32 *)data)[index] = (u32)bits;
  else ((u64 *)data)[index] = bits;
}

static __device__ bool is_near(u32 type, u64 got_bits, u64 want_bits, double rtol, double atol, u64 poison) {
  if (got_bits == want_bits) return true;
  if (type == INTEGER || got_bits == poison) return false;
  double got = decode(type, got_bits), want = decode(type, want_bits), off = fabs(got - want);
  if (got == want || (got != got && want != want)) return true;
  return off <= atol + rtol * fabs(want) && off <= 1.7976931348623157e308;
}

// A check sets `found` if any element fails. With an answer, `a` and `b` are rtol and atol. `special` is
// the planted element's bits, or else the poison.
extern "C" __global__ void kernmark_checks(u32 *found, void *data, const void *answer, u64 count, u32 size, u32 type, u32 task,
                                           u32 distribution, u64 key, u64 a, u64 b, u64 planted, u64 special) {
  u64 step = (u64)gridDim.x * blockDim.x, mask = ~0ull >> (64 - 8 * size);
  for (u64 index = (u64)blockIdx.x * blockDim.x + threadIdx.x; index < count; index += step) {
    bool passes = true;
    if (task == FILL || task == HOLDS) {
      u64 bits = index == planted ? special : draw(type, distribution, key, a, b, index);
      if (task == FILL) store(data, size, index, bits);
      else passes = load(data, size, index) == (bits & mask);
    } else if (task == IS_WRITTEN) {
      u64 bits = load(data, size, index);
      passes = type == INTEGER ? bits != special : decode(type, bits) == decode(type, bits);
    } else {
      u64 want = load(answer, size, index);
      passes = (task == MATCHES_WRITTEN && want == special) ||
               is_near(type, load(data, size, index), want, same_bits<double>(a), same_bits<double>(b), special);
    }
    if (!passes) *found = 1;
  }
}
