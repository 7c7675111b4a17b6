// A stand-in, for tests only, for libcuda, NVRTC, NVML, NVTX, HIP, hiprtc, comgr, HSA, ROCTx and the tracers.
// One library is linked under all their names. device.h says how to steer it.
#include "device.h"
#include "compiler.h"
#include "tracers.h"

static const std::map<int, std::pair<const char *, const char *>> NAMES = {
    {0, {"CUDA_SUCCESS", "hipSuccess"}}, {1, {"CUDA_ERROR_INVALID_VALUE", "hipErrorInvalidValue"}},
    {2, {"CUDA_ERROR_OUT_OF_MEMORY", "hipErrorOutOfMemory"}}, {35, {"CUDA_ERROR_INSUFFICIENT_DRIVER", "hipErrorInsufficientDriver"}},
    {100, {"CUDA_ERROR_NO_DEVICE", "hipErrorNoDevice"}}, {200, {"CUDA_ERROR_INVALID_IMAGE", "hipErrorInvalidImage"}},
    {500, {"CUDA_ERROR_NOT_FOUND", "hipErrorNotFound"}}, {700, {"CUDA_ERROR_ILLEGAL_ADDRESS", "hipErrorIllegalAddress"}},
    {719, {"CUDA_ERROR_LAUNCH_FAILED", "hipErrorLaunchFailure"}}, {999, {"CUDA_ERROR_UNKNOWN", "hipErrorUnknown"}}};

static int known(int device) { return !gpu.initialised ? NOT_INITIALIZED : device < 0 || device >= gpu.count ? INVALID_DEVICE : OK; }
static int print(char *to, int size, const char *format, int device) { return known(device) ?: (snprintf(to, size, format, device), OK); }
static int look_up(int *value, const std::map<int, int> &all, int key) { return all.count(key) ? *value = all.at(key), OK : INVALID_VALUE; }

// CUDA. A context is current on one thread, and a fault on the device fails every later call in it.
static thread_local void *context;
static int retained;
#define CU(name, parameters, ...) CALL(name, parameters, !context || !retained ? INVALID_CONTEXT : gpu.sticky ?: (__VA_ARGS__))

EXPORT int cuGetErrorName(int status, const char **name) { return NAMES.count(status) ? *name = NAMES.at(status).first, OK : INVALID_VALUE; }
EXPORT int cuGetErrorString(int, const char **text) { return *text = "as the stand-in says", OK; }
CALL(cuDriverGetVersion, (int *version), *version = std::stoi(knob("DRIVER", "12060")), OK)
CALL(cuInit, (unsigned flags), flags ? INVALID_VALUE : gpu.init())
CALL(cuDeviceGetCount, (int *count), known(0) ?: (*count = gpu.count, OK))
CALL(cuDeviceGet, (int *device, int index), known(index) ?: (*device = index, OK))
CALL(cuDeviceGetName, (char *name, int size, int device), print(name, size, "Stand-in %d", device))
CALL(cuDeviceGetPCIBusId, (char *id, int size, int device), print(id, size, "0000:C%d:00.0", device))
CALL(cuDeviceTotalMem_v2, (size_t *bytes, int device), known(device) ?: (*bytes = gpu.MEMORY, OK))
CALL(cuDeviceGetAttribute, (int *value, int key, int device),
     known(device) ?: look_up(value, {{16, 2}, {38, gpu.CACHE}, {75, 9}, {76, 0}, {97, 227 << 10}, {108, 1 << 19}}, key))
CALL(cuDevicePrimaryCtxRetain, (void **made, int device), known(device) ?: (retained++, *made = &retained, gpu.open()))
CALL(cuCtxSetCurrent, (void *given), given == &retained ? context = given, OK : INVALID_CONTEXT)
CU(cuCtxSynchronize, (), gpu.wait())
CU(cuCtxResetPersistingL2Cache, (), gpu.pinned = false)
CU(cuMemAlloc_v2, (char **address, size_t bytes), gpu.allocate(address, bytes))
CU(cuMemFree_v2, (char *address), gpu.release(address))
CU(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags), flags & 2 ? gpu.allocate_host(address, bytes) : INVALID_VALUE)
CU(cuMemHostGetDevicePointer_v2, (void **device, void *host), gpu.host.count(host) ? *device = host, OK : INVALID_VALUE)
CU(cuMemFreeHost, (void *address), gpu.release_host(address))
CU(cuMemcpyHtoDAsync_v2, (void *to, void *from, size_t bytes, Stream *stream), gpu.copy(to, from, bytes, to, stream))
CU(cuMemcpyDtoHAsync_v2, (void *to, void *from, size_t bytes, Stream *stream), gpu.copy(to, from, bytes, from, stream))
CU(cuMemsetD8Async, (void *to, unsigned char value, size_t bytes, Stream *stream), gpu.fill(to, value, bytes, stream))
CU(cuStreamCreate, (Stream **stream, unsigned flags), gpu.make(stream, flags))
CU(cuStreamDestroy_v2, (Stream *stream), gpu.destroy(stream))
CU(cuStreamSynchronize, (Stream *stream), gpu.wait(stream))
CU(cuEventCreate, (Event **event), gpu.make(event))
CU(cuEventDestroy_v2, (Event *event), gpu.destroy(event))
CU(cuEventRecord, (Event *event, Stream *stream), gpu.record(event, stream))
CU(cuEventElapsedTime, (float *ms, Event *start, Event *end), gpu.elapsed(ms, start, end))
CU(cuModuleLoadData, (Module **module, const char *image), gpu.load(module, image))
CU(cuModuleUnload, (Module *module), gpu.destroy(module))
CU(cuModuleGetFunction, (Function **function, Module *module, const char *name), gpu.function(function, module, name, 48 << 10))
CU(cuFuncSetAttribute, (Function *function, int key, int value), key == 8 && value <= 227 << 10 ? function->most_shared = value, OK : INVALID_VALUE)
CU(cuFuncGetParamInfo, (Function *function, size_t index, size_t *, size_t *size), (*size = function->sizes[index]) ? OK : INVALID_VALUE)
CU(cuLaunchKernel, (Function *f, unsigned x, unsigned y, unsigned z, unsigned w, unsigned h, unsigned d, unsigned shared, Stream *stream, void **args),
   gpu.launch(f, {x, y, z, w, h, d}, shared, stream, args))
CU(cuStreamBeginCapture_v2, (Stream *stream), gpu.begin_capture(stream))
CU(cuStreamEndCapture, (Stream *stream, Graph **graph), gpu.end_capture(stream, graph))
CU(cuGraphInstantiateWithFlags, (Ready **ready, Graph *graph), gpu.instantiate(ready, graph))
CU(cuGraphUpload, (Ready *ready, Stream *stream), gpu.has(ready) && gpu.has(stream) ? OK : INVALID_HANDLE)
CU(cuGraphLaunch, (Ready *ready, Stream *stream), gpu.launch(ready, stream))
CU(cuGraphDestroy, (Graph *graph), gpu.destroy(graph))
CU(cuGraphExecDestroy, (Ready *ready), gpu.destroy(ready))

// For runtime/runtime.h.
EXPORT int standin_launch(const char *name, const unsigned *shape, Stream *stream, std::function<void()> kernel) {
  if (1ul * shape[3] * shape[4] * shape[5] > 1024) return 9;
  std::array<unsigned, 6> kept;
  std::copy(shape, shape + 6, kept.begin());
  gpu.spend_on_launch();
  return gpu.enqueue(stream, [=] { gpu.run_kernel(name, kept, gpu.alone, [&] { kernel(), spend(1); }); });
}
EXPORT int standin_make_stream(Stream **stream, unsigned flags) { return gpu.make(stream, flags), (*stream)->is_users_own = flags & 1, OK; }
EXPORT int standin_wait() { return gpu.wait(); }

// For the stand-in of TensorRT.
EXPORT int standin_enqueue(Stream *stream, std::function<void()> work) { return gpu.enqueue(stream, [=] { gpu.timed(gpu.alone, work); }); }

EXPORT void nvtxMarkA(const char *text) { note(std::string("mark ") + text); }
EXPORT int nvmlInit_v2() { return knob("CLOCK").empty() ? 9 : OK; }
EXPORT int nvmlShutdown() { return OK; }
EXPORT int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **card) { return *card = &gpu, strcmp(id, "0000:C0:00.0") ? 6 : OK; }
EXPORT int nvmlDeviceGetClockInfo(void *, int clock, unsigned *mhz) { return clock == 1 ? *mhz = std::stoi(knob("CLOCK")), OK : 3; }
EXPORT int nvmlDeviceGetMaxClockInfo(void *, int, unsigned *mhz) { return *mhz = 2000, OK; }
EXPORT int nvmlDeviceGetPowerUsage(void *, unsigned *milliwatts) { return *milliwatts = 300000, OK; }

// HIP has no contexts to keep, and no way to ask for more shared memory.
// These steer it alone:
//
//   ABORT=text     a bad access prints this and aborts, as in ROCm 6, in place of giving a status
//   BOUND=items    each kernel's __launch_bounds__
//   RETIRING=µs    a wait for the device takes so long even when it is idle, as before ROCm 6.4
#define HIP(name, parameters, ...) CALL(name, parameters, leave(!gpu.initialised ? NOT_INITIALIZED : gpu.sticky ?: or_abort((__VA_ARGS__))))

static const int LAUNCH_FAILURE = 719, LAUNCH_BOUND = std::stoi(knob("BOUND", "1024"));
static const unsigned DISABLE_SYSTEM_FENCE = 0x20000000;
static const double RETIRING_US = std::stod(knob("RETIRING", "0"));

// As before ROCm 7, a call that succeeds overwrites the last error too.
static thread_local int last_error;
static int leave(int status) { return last_error = status; }
EXPORT int hipGetLastError() { return std::exchange(last_error, OK); }

static int or_abort(int status) {
  if (status != ILLEGAL_ADDRESS || knob("ABORT").empty()) return status;
  fprintf(stderr, "%s\n", knob("ABORT").c_str());
  abort();
}

// An event with a system fence empties the cache.
struct FencedEvent : Event {};
static int record(Event *event, Stream *stream) {
  if (gpu.has(event) && dynamic_cast<FencedEvent *>(event)) gpu.enqueue(stream, [] { gpu.warm = false; });
  return gpu.record(event, stream);
}

EXPORT const char *hipGetErrorName(int status) { return NAMES.count(status) ? NAMES.at(status).second : "hipErrorUnknown"; }
EXPORT const char *hipGetErrorString(int) { return "as the stand-in says"; }
CALL(hipInit, (unsigned flags), flags ? INVALID_VALUE : gpu.init())
HIP(hipRuntimeGetVersion, (int *version), *version = std::stoi(knob("DRIVER", "60342134")), OK)
HIP(hipGetDeviceCount, (int *count), *count = gpu.count, OK)
HIP(hipSetDevice, (int device), known(device) ?: gpu.open())
HIP(hipDeviceGetName, (char *name, int size, int device), print(name, size, "Stand-in %d", device))
HIP(hipDeviceGetPCIBusId, (char *id, int size, int device), print(id, size, "0000:c%d:00.0", device))
HIP(hipDeviceGetAttribute, (int *value, int key, int device), known(device) ?: look_up(value, {{19, 1 << 16}, {10017, 1000000}}, key))
HIP(hipDeviceSynchronize, (), spend(RETIRING_US), gpu.wait())
HIP(hipMalloc, (char **address, size_t bytes), gpu.allocate(address, bytes))
HIP(hipFree, (char *address), gpu.release(address))
HIP(hipHostMalloc, (void **address, size_t bytes, unsigned flags), flags == 0x40000002 ? gpu.allocate_host(address, bytes) : INVALID_VALUE)
HIP(hipHostGetDevicePointer, (void **device, void *host), gpu.host.count(host) ? *device = host, OK : INVALID_VALUE)
HIP(hipHostFree, (void *address), gpu.release_host(address))
HIP(hipMemcpyAsync, (void *to, void *from, size_t bytes, int kind, Stream *stream), gpu.copy(to, from, bytes, kind == 1 ? to : from, stream))
HIP(hipMemsetAsync, (void *to, int value, size_t bytes, Stream *stream), gpu.fill(to, value, bytes, stream))
HIP(hipStreamCreateWithFlags, (Stream **stream, unsigned flags), gpu.make(stream, flags))
HIP(hipStreamDestroy, (Stream *stream), gpu.destroy(stream))
HIP(hipStreamSynchronize, (Stream *stream), gpu.wait(stream))
HIP(hipEventCreate, (FencedEvent **event), gpu.make(event))
HIP(hipEventCreateWithFlags, (Event **event, unsigned flags), flags & DISABLE_SYSTEM_FENCE ? gpu.make(event) : gpu.make((FencedEvent **)event))
HIP(hipEventDestroy, (Event *event), gpu.destroy(event))
HIP(hipEventRecord, (Event *event, Stream *stream), record(event, stream))
HIP(hipEventElapsedTime, (float *ms, Event *start, Event *end), gpu.elapsed(ms, start, end))
HIP(hipModuleLoadData, (Module **module, const char *image), gpu.load(module, image))
HIP(hipModuleUnload, (Module *module), gpu.destroy(module))
HIP(hipModuleGetFunction, (Function **function, Module *module, const char *name), gpu.function(function, module, name, 64 << 10))
HIP(hipModuleLaunchKernel, (Function *f, unsigned x, unsigned y, unsigned z, unsigned w, unsigned h, unsigned d, unsigned shared, Stream *stream, void **args),
    trace_launch(__func__, stream, w * h * d > LAUNCH_BOUND && w * h * d <= 1024 ? LAUNCH_FAILURE : gpu.launch(f, {x, y, z, w, h, d}, shared, stream, args)))
// From runtime/runtime.h, `function` is the kernel's name, and the one argument is its work.
struct Extents { unsigned x, y, z; };
HIP(hipLaunchKernel, (const char *function, Extents grid, Extents block, std::function<void()> **args, size_t, Stream *stream),
    trace_launch(__func__, stream, standin_launch(function, std::array{grid.x, grid.y, grid.z, block.x, block.y, block.z}.data(), stream, *args[0])))
HIP(hipFuncGetAttribute, (int *value, int key, Function *function), gpu.has(function) ? look_up(value, {{0, LAUNCH_BOUND}}, key) : INVALID_HANDLE)
HIP(hipStreamBeginCapture, (Stream *stream), gpu.begin_capture(stream))
HIP(hipStreamEndCapture, (Stream *stream, Graph **graph), gpu.end_capture(stream, graph))
HIP(hipGraphInstantiateWithFlags, (Ready **ready, Graph *graph), gpu.instantiate(ready, graph))
HIP(hipGraphLaunch, (Ready *ready, Stream *stream), trace_launch(__func__, stream, gpu.launch(ready, stream)))
HIP(hipGraphDestroy, (Graph *graph), gpu.destroy(graph))
HIP(hipGraphExecDestroy, (Ready *ready), gpu.destroy(ready))

EXPORT void roctxMarkA(const char *text) { nvtxMarkA(text); }
EXPORT void amd_comgr_get_version(size_t *major, size_t *minor) { *major = 2, *minor = 8; }
EXPORT int amd_comgr_get_isa_count(size_t *count) { return *count = 1, OK; }
EXPORT int amd_comgr_get_isa_name(size_t, const char **name) { return *name = "amdgcn-amd-amdhsa--gfx942", OK; }

// HSA lists the processor first, and here the cards in the other order than HIP.
using Visit = int (*)(long, void *);
CALL(hsa_init, (), gpu.count ? OK : 0x1008)
CALL(hsa_shut_down, (), OK)
EXPORT int hsa_status_string(int, const char **text) { return *text = "HSA_STATUS_ERROR: as the stand-in says", OK; }
CALL(hsa_iterate_agents, (Visit visit, void *data), ({ for (long agent = gpu.count; agent >= 0; agent--) visit(agent, data); }), OK)
CALL(hsa_isa_get_info_alt, (long, int, char *name), strcpy(name, "amdgcn-amd-amdhsa--gfx942:xnack-"), OK)
CALL(hsa_agent_get_info, (long agent, int key, int *value), key == 0 ? strcpy((char *)value, "gfx942"), OK : key == 18 ? value[2] = gpu.CACHE, OK
     : look_up(value, {{6, 64}, {12, 128}, {13, 64}, {14, 131072}, {17, agent < gpu.count}, {19, 7}, {0xA002, 100 + agent}, {0xA006, (0xc0 + agent) << 8}, {0xA00F, 0}, {0xA111, 8}}, key))
CALL(hsa_amd_agent_iterate_memory_pools, (long, Visit visit, void *data), visit(0, data) ?: visit(3, data))
CALL(hsa_amd_memory_pool_get_info, (long pool, int key, size_t *value), *value = key == 0 ? pool : pool ? 65536 : gpu.MEMORY, OK)
