// The processor's ceilings. Each kernel shares its work among the OpenMP threads, and leaves in
// `out` a figure that is right only if all of the work was done. They are static, so that only the
// one that is called is compiled.
#define _GNU_SOURCE
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#ifdef _OPENMP
#include <omp.h>
#else
static int omp_get_thread_num(void) { return 0; }
#endif

// Enough independent sums to fill two pipelines, and few enough to stay in registers.
#if defined(__AVX512F__)
enum { WIDTH = 64, SUMS = 24 };
#elif defined(__AVX__)
enum { WIDTH = 32, SUMS = 12 };
#elif defined(__aarch64__)
enum { WIDTH = 16, SUMS = 24 };
#else
enum { WIDTH = 16, SUMS = 12 };
#endif

enum { SEEDS = 256, WORDS = WIDTH / 4, UNROLL = 8, STREAMS = 4 };
typedef uint32_t words __attribute__((vector_size(WIDTH)));

// Keeps a repeat from being merged with the one before.
#define FORGET() __asm__ volatile("" ::: "memory")
#define UNROLLED _Pragma("GCC unroll 24")

// A store that passes by the caches, so that its line is not read first.
static inline void stream(words *to, words value) {
#if defined(__AVX__)
  __asm__("vmovntdq %1, %0" : "=m"(*to) : "v"(value));
#elif defined(__SSE2__)
  __asm__("movntdq %1, %0" : "=m"(*to) : "x"(value));
#elif defined(__aarch64__)
  typedef uint64_t halves __attribute__((vector_size(WIDTH)));
  __asm__("stnp %d1, %d2, %0" : "=Q"(*to) : "w"(((halves)value)[0]), "w"(((halves)value)[1]));
#else
  *to = value;
#endif
}

// Where there is a thread for each processor, pins them: the scheduler may leave two on one for longer
// than the whole measurement. Fewer are left to it, since it knows which processors share a core.
static void spread(uint32_t threads) {
  static int is_done;
  cpu_set_t allowed;
  if (threads < 2 || is_done++ || sched_getaffinity(0, sizeof allowed, &allowed)) return;
  if (threads != (uint32_t)CPU_COUNT(&allowed)) return;
#pragma omp parallel num_threads(threads)
  for (int cpu = 0, place = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &allowed) && place++ == omp_get_thread_num()) {
      cpu_set_t own;
      CPU_ZERO(&own);
      CPU_SET(cpu, &own);
      sched_setaffinity(0, sizeof own, &own);
    }
}

// Memory full of ones. It is not the harness's, so that each thread is the first to touch its share,
// which then lies on its own NUMA node.
static words *allocate(size_t count, uint32_t threads) {
  const size_t huge = 2 << 20, bytes = (count * threads * WIDTH / huge + 1) * huge;
  words *memory = aligned_alloc(huge, bytes);
  if (!memory) perror("cannot allocate the memory to measure"), abort();
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
#pragma omp parallel num_threads(threads)
  for (size_t i = 0; i < count; i++) memory[omp_get_thread_num() * count + i] = (words){0} + 1;
  return memory;
}

// Each kernel gives each seed plus 1 + repeats. `before` is the repeats of the earlier calls.
#define MEMORY(name, body, result)                                                                             \
  static void name(uint64_t bytes, uint32_t threads, uint32_t repeats, const uint32_t *seeds, uint32_t *out) { \
    const size_t count = bytes / threads / WIDTH, half = count / 2;                                            \
    static words *memory;                                                                                      \
    static uint32_t before;                                                                                    \
    spread(threads);                                                                                           \
    if (!memory) memory = allocate(count, threads);                                                            \
    uint32_t total = 0;                                                                                        \
    _Pragma("omp parallel num_threads(threads) reduction(+ : total)") {                                        \
      words *own = memory + omp_get_thread_num() * count, sums[UNROLL] = {0};                                  \
      for (uint32_t repeat = 1; repeat <= repeats; repeat++) {                                                 \
        body;                                                                                                  \
        FORGET();                                                                                              \
      }                                                                                                        \
      __sync_synchronize();                                                                                    \
      UNROLLED for (int u = 0; u < UNROLL; u++) total += sums[u][WORDS - 1];                                   \
    }                                                                                                          \
    for (size_t i = 0; i < SEEDS; i++) {                                                                       \
      const words *share = memory + i % threads * count;                                                       \
      size_t at = (i + 1) * half / SEEDS - (half >= SEEDS);                                                    \
      out[i] = seeds[i] + (result);                                                                            \
    }                                                                                                          \
    before += repeats;                                                                                         \
  }

#define EACH(end) for (size_t i = 0; i < (end); i += UNROLL) UNROLLED for (size_t u = 0; u < UNROLL; u++)
// One core keeps more lines in flight when it follows several streams.
#define ACROSS(end) for (size_t i = 0; i < (end) / STREAMS; i += 2) UNROLLED for (size_t u = 0; u < UNROLL; u++)
#define SPREAD(end) (u / 2 * ((end) / STREAMS) + i + u % 2)

MEMORY(load, ACROSS(count) sums[u] += own[SPREAD(count)], total - (uint32_t)(count * threads - 1) * repeats + 1)
MEMORY(update, ACROSS(count) own[SPREAD(count)] += 1, share[(2 * at + 1) % count][0] - before)
MEMORY(copy, EACH(half) own[half + i + u] = own[i + u] + repeat, share[half + at % half][0])
MEMORY(copy_past_caches, EACH(half) stream(&own[half + i + u], own[i + u] + repeat), share[half + at % half][0])

// NEON's instruction adds a product to its target, so the other form would cost a copy each time.
#ifdef __aarch64__
#define MULTIPLY_ADD(sum, ones, lanes) __asm__("fmla %0." lanes ", %1." lanes ", %1." lanes : "+w"(sum) : "w"(ones))
#else
#define MULTIPLY_ADD(sum, ones, lanes) sum = sum * ones + ones
#endif

// Each thread does `work` multiply-adds that add one each, and `out` says how many were done.
#define ARITHMETIC(name, type, lanes)                                                              \
  static void name(uint64_t work, uint32_t threads, type one, const uint32_t *seeds, uint32_t *out) { \
    typedef type vector __attribute__((vector_size(WIDTH)));                                       \
    enum { LANES = WIDTH / sizeof(type) };                                                         \
    spread(threads);                                                                               \
    double done = 0;                                                                               \
    _Pragma("omp parallel num_threads(threads) reduction(+ : done)") {                             \
      vector sums[SUMS], kept[SUMS], ones = (vector){0} + one;                                     \
      for (int i = 0; i < SUMS * LANES; i++) done -= kept[i / LANES][i % LANES] = seeds[i % SEEDS]; \
      UNROLLED for (int s = 0; s < SUMS; s++) sums[s] = kept[s];                                   \
      for (uint64_t round = 0; round < work / (SUMS * LANES); round++)                             \
        UNROLLED for (int s = 0; s < SUMS; s++) MULTIPLY_ADD(sums[s], ones, lanes);                \
      UNROLLED for (int s = 0; s < SUMS; s++) kept[s] = sums[s];                                   \
      for (int i = 0; i < SUMS * LANES; i++) done += kept[i / LANES][i % LANES];                   \
    }                                                                                              \
    for (int i = 0; i < SEEDS; i++) out[i] = seeds[i] + (done == (double)work * threads);          \
  }

ARITHMETIC(arithmetic_f32, float, "4s")
ARITHMETIC(arithmetic_f64, double, "2d")
