// A stand-in, for tests only, for the parts of CUDA's and HIP's runtimes that launchers use.
#include <functional>

#include "../kernel.h"

struct Stream;
struct dim3 { unsigned x, y, z; dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {} };
extern "C" int standin_launch(const char *, const unsigned *, Stream *, std::function<void()>);
extern "C" int standin_make_stream(Stream **, unsigned), standin_wait();
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, Stream *);

namespace standin {
static int last_error;
struct Shape { dim3 grid, block; size_t shared = 0; Stream *stream = nullptr; };

// `compiler` turns each `kernel<<<shape>>>` into a call of this, which the arguments follow.
template <class Kernel> auto launch(const char *name, Kernel kernel, Shape shape) {
  return [=](auto... arguments) {
    unsigned all[] = {shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y, shape.block.z};
    std::function<void()> work = [=] {
      std::function<void()> thread = [&] { kernel(arguments...); };
      run([](void **thread) { (*(std::function<void()> *)thread)(); }, (void **)&thread, all, false);
    };
#ifdef STANDIN_HIP
    void *args[] = {&work};
    hipLaunchKernel(name, shape.grid, shape.block, args, shape.shared, shape.stream);
#else
    if (int status = standin_launch(name, all, shape.stream, work)) last_error = status;
#endif
  };
}
inline Shape shape(dim3 grid, dim3 block, size_t shared = 0, Stream *stream = nullptr) { return {grid, block, shared, stream}; }
}  // namespace standin

#define RUNTIME(vendor) \
  typedef Stream *vendor##Stream_t; \
  typedef int vendor##Error_t; \
  enum { vendor##Success = 0, vendor##StreamNonBlocking = 1, vendor##ErrorNotReady = 600 }; \
  static const char *vendor##GetErrorName(int status) { return status == 9 ? #vendor "ErrorInvalidConfiguration" : #vendor "ErrorUnknown"; } \
  static const char *vendor##GetErrorString(int) { return "as the stand-in says"; } \
  static int vendor##StreamCreateWithFlags(Stream **stream, unsigned flags) { return standin_make_stream(stream, flags); }
RUNTIME(cuda)
RUNTIME(hip)

static int cudaGetLastError() { int status = standin::last_error; return standin::last_error = 0, status; }
static int cudaDeviceSynchronize() { return standin_wait(); }

// HIP's runtime is its driver, which keeps the last error.
typedef struct Event *hipEvent_t;
extern "C" int hipGetLastError(), hipDeviceSynchronize();
