// Tensor cores for the stand-in. Each thread holds a whole fragment, which a kernel cannot tell.
namespace nvcuda::wmma {
struct matrix_a; struct matrix_b; struct accumulator; struct row_major;
namespace precision { struct tf32; }
enum layout { mem_row_major };

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  static constexpr int rows = __is_same(Use, matrix_b) ? K : M, columns = __is_same(Use, matrix_a) ? K : N;
  static constexpr int num_elements = rows * columns;
  float x[num_elements];
};

static float __float_to_tf32(float value) {
  return __builtin_bit_cast(float, (__builtin_bit_cast(unsigned, value) + 0x1000) & ~0x1fffu);
}
template <class F> void fill_fragment(F &f, float value) { for (float &x : f.x) x = value; }
template <class F> void load_matrix_sync(F &f, const float *from, int stride) {
  for (int i = 0; i < F::num_elements; i++) f.x[i] = from[i / F::columns * stride + i % F::columns];
}
template <class F> void store_matrix_sync(float *to, const F &f, int stride, layout) {
  for (int i = 0; i < F::num_elements; i++) to[i / F::columns * stride + i % F::columns] = f.x[i];
}
template <class D, class A, class B> void mma_sync(D &d, const A &a, const B &b, const D &c) {
  d = c;
  for (int i = 0; i < D::num_elements; i++)
    for (int k = 0; k < A::columns; k++)
      d.x[i] += __float_to_tf32(a.x[i / D::columns * A::columns + k]) * __float_to_tf32(b.x[k * B::columns + i % D::columns]);
}
}  // namespace nvcuda::wmma
