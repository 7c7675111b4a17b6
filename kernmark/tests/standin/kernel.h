// Comes before a CUDA or HIP source, so that g++ compiles it and a CPU runs it.
#include <ucontext.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <ctime>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __HIPCC_RTC__ 1

struct uint3 { unsigned x, y, z; };
struct float4 { float x, y, z, w; };
static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static uint3 threadIdx, blockIdx, blockDim, gridDim;
static void __threadfence_system() {}
template <class T> T atomicAdd(T *to, T value) { return (*to += value) - value; }
static unsigned long long wall_clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

namespace standin {
alignas(64) static char dynamic_shared[228 << 10];

// With a barrier in the source, each thread of a block is a fiber that runs from one to the next.
struct Fiber { ucontext_t context; bool done; alignas(16) char stack[32 << 10]; };
static Fiber *fibers, *current;
static ucontext_t scheduler;
static void (*body)(void **);
static void **arguments;

static void run(void (*kernel)(void **), void **args, const unsigned *shape, bool has_barriers) {
  gridDim = {shape[0], shape[1], shape[2]}, blockDim = {shape[3], shape[4], shape[5]};
  unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  if (has_barriers && !fibers) fibers = (Fiber *)calloc(1024, sizeof(Fiber));
  body = kernel, arguments = args;
  for (unsigned long block = 0; block < 1ul * gridDim.x * gridDim.y * gridDim.z; block++) {
    blockIdx = {unsigned(block % gridDim.x), unsigned(block / gridDim.x % gridDim.y), unsigned(block / gridDim.x / gridDim.y)};
    for (unsigned i = 0; has_barriers && i < threads; i++) {
      Fiber &fiber = fibers[i];
      getcontext(&fiber.context);
      fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
      fiber.context.uc_link = &scheduler, fiber.done = false;
      makecontext(&fiber.context, [] { body(arguments), current->done = true; }, 0);
    }
    for (bool going = true; going;) {
      going = false;
      for (unsigned i = 0; i < threads; i++) {
        threadIdx = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
        if (!has_barriers) kernel(args);
        else if (!(current = fibers + i)->done) swapcontext(&scheduler, &current->context), going = true;
      }
    }
  }
}

template <unsigned long... I> struct places {};
template <class... A, unsigned long... I> void call(void (*kernel)(A...), void **args, places<I...>) { kernel(*(A *)args[I]...); }
template <class... A> void call(void (*kernel)(A...), void **args) { call(kernel, args, places<__integer_pack(sizeof...(A))...>()); }
template <class... A> const unsigned long *sizes(void (*)(A...)) {
  static const unsigned long all[] = {sizeof(A)..., 0};
  return all;
}
}  // namespace standin

static void __syncthreads() { swapcontext(&standin::current->context, &standin::scheduler); }
