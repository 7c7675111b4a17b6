// Follows the user's source, so that the compiler holds a step's `args` to its kernel's parameters.
namespace kernmark_check {
enum kind { pointer, integer, floating, other };
template <class T> struct kind_of { static constexpr kind value = other; };
template <class T> struct kind_of<T *> { static constexpr kind value = pointer; };
#define KERNMARK_KIND(T, K) template <> struct kind_of<T> { static constexpr kind value = K; };
#define KERNMARK_INTEGERS(T) KERNMARK_KIND(signed T, integer) KERNMARK_KIND(unsigned T, integer)
KERNMARK_KIND(float, floating) KERNMARK_KIND(double, floating)
KERNMARK_KIND(bool, integer) KERNMARK_KIND(char, integer)
KERNMARK_INTEGERS(char) KERNMARK_INTEGERS(short) KERNMARK_INTEGERS(int)
KERNMARK_INTEGERS(long) KERNMARK_INTEGERS(long long)

// Of a half, an enum or a struct, only the size is known.
template <int I, int K, int S, class... A> struct fits { static constexpr bool value = true; };
template <int I, int K, int S, class T, class... A> struct fits<I, K, S, T, A...> {
  static constexpr bool kinds = kind_of<T>::value == K || (kind_of<T>::value == other && K != pointer);
  static constexpr bool value = I == 0 ? kinds && sizeof(T) == S : fits<I - 1, K, S, A...>::value;
};

template <class F> struct kernel;
template <class... A> struct kernel<void (*)(A...)> {
  static constexpr int count = sizeof...(A);
  template <int I, int K, int S> using takes = fits<I, K, S, A...>;
};
}  // namespace kernmark_check
