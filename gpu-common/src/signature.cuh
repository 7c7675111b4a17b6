// Follows the user's source, so that the compiler holds a step's `args` to its kernel's parameters.
// Every name has a prefix, since the user's macros are in force.
namespace kernmark_check {
enum km_kind { km_pointer, km_integer, km_floating, km_other };
template <class km_T> struct km_kind_of { static constexpr km_kind km_value = km_other; };
template <class km_T> struct km_kind_of<km_T *> { static constexpr km_kind km_value = km_pointer; };
#define KERNMARK_KIND(km_T, km_K) template <> struct km_kind_of<km_T> { static constexpr km_kind km_value = km_K; };
#define KERNMARK_INTEGERS(km_T) KERNMARK_KIND(signed km_T, km_integer) KERNMARK_KIND(unsigned km_T, km_integer)
KERNMARK_KIND(float, km_floating) KERNMARK_KIND(double, km_floating)
KERNMARK_KIND(bool, km_integer) KERNMARK_KIND(char, km_integer)
KERNMARK_INTEGERS(char) KERNMARK_INTEGERS(short) KERNMARK_INTEGERS(int)
KERNMARK_INTEGERS(long) KERNMARK_INTEGERS(long long)

// Of a half, an enum or a struct, only the size is known.
template <int km_I, int km_K, int km_S, class... km_A> struct km_fits { static constexpr bool km_value = true; };
template <int km_I, int km_K, int km_S, class km_T, class... km_A> struct km_fits<km_I, km_K, km_S, km_T, km_A...> {
  static constexpr bool km_kinds = km_kind_of<km_T>::km_value == km_K || (km_kind_of<km_T>::km_value == km_other && km_K != km_pointer);
  static constexpr bool km_value = km_I == 0 ? km_kinds && sizeof(km_T) == km_S : km_fits<km_I - 1, km_K, km_S, km_A...>::km_value;
};

template <class km_T, class km_P> struct km_is { static constexpr bool km_value = false; };
template <class km_P> struct km_is<const volatile km_P *, km_P> { static constexpr bool km_value = true; };
template <int km_I, class km_P, class... km_A> struct km_points { static constexpr bool km_value = false; };
template <int km_I, class km_P, class km_T, class... km_A> struct km_points<km_I, km_P, km_T, km_A...> {
  static constexpr bool km_value = km_points<km_I - 1, km_P, km_A...>::km_value;
};
template <int km_I, class km_P, class km_T, class... km_A> struct km_points<km_I, km_P, km_T *, km_A...> {
  static constexpr bool km_value = km_I == 0 ? km_is<const volatile km_T *, km_P>::km_value : km_points<km_I - 1, km_P, km_A...>::km_value;
};

template <class km_F> struct km_kernel;
template <class... km_A> struct km_kernel<void (*)(km_A...)> {
  static constexpr int km_count = sizeof...(km_A);
  template <int km_I, int km_K, int km_S> using km_takes = km_fits<km_I, km_K, km_S, km_A...>;
  template <int km_I, class km_P> using km_points_to = km_points<km_I, km_P, km_A...>;
};
}  // namespace kernmark_check
