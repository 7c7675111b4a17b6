// The narrow floats that C++ lacks. They compute as float, and round to the nearest when stored.
namespace kernmark {
template <class Bits, int MANTISSA, int LEAST_EXPONENT, int GREATEST, bool HAS_INFINITY> struct narrow {
  static constexpr unsigned SIGN = 1u << (8 * sizeof(Bits) - 1);
  Bits bits;

  narrow() = default;
  narrow(float value) {
    unsigned wide;
    __builtin_memcpy(&wide, &value, 4);
    unsigned size = wide & 0x7fffffff, rounded;
    if (size > 0x7f800000) {
      rounded = SIGN - 1;
    } else if (LEAST_EXPONENT > -126 && size < unsigned(127 + LEAST_EXPONENT) << 23) {
      rounded = unsigned(__builtin_rintf(__builtin_ldexpf(__builtin_fabsf(value), MANTISSA - LEAST_EXPONENT)));
    } else {
      size -= unsigned(126 + LEAST_EXPONENT) << 23;
      rounded = (size + (1u << (22 - MANTISSA)) - 1 + (size >> (23 - MANTISSA) & 1)) >> (23 - MANTISSA);
      if (rounded > GREATEST) rounded = GREATEST + 1;
    }
    bits = Bits(rounded | (wide >> 31 ? SIGN : 0));
  }

  operator float() const {
    unsigned size = bits & (SIGN - 1), wide = (size << (23 - MANTISSA)) + (unsigned(126 + LEAST_EXPONENT) << 23);
    float value;
    __builtin_memcpy(&value, &wide, 4);
    if (LEAST_EXPONENT > -126) {
      if (size < 1u << MANTISSA) value = __builtin_ldexpf(float(size), LEAST_EXPONENT - MANTISSA);
      if (size > GREATEST) value = HAS_INFINITY && size == GREATEST + 1 ? __builtin_inff() : __builtin_nanf("");
    }
    return bits & SIGN ? -value : value;
  }

  narrow &operator+=(float other) { return *this = *this + other; }
  narrow &operator-=(float other) { return *this = *this - other; }
  narrow &operator*=(float other) { return *this = *this * other; }
  narrow &operator/=(float other) { return *this = *this / other; }
};
using bf16 = narrow<unsigned short, 7, -126, 0x7f7f, true>;
using f8e4m3 = narrow<unsigned char, 3, -6, 0x7e, false>;
using f8e5m2 = narrow<unsigned char, 2, -14, 0x7b, true>;
}  // namespace kernmark
