// The stand-in's device, behind both vendors' interfaces. Work is done only when it is waited for,
// so a missing wait shows. Variables named STANDIN_* steer it:
//
//   FAIL=call:status[:skip]  that call fails, after so many successes
//   LOG=file                 each call's name is added to it, and each mark
//   COUNTS=file              a line is added for each context that is opened, and each copy of 1 MiB or more
//   DEVICES, DRIVER          the number of devices, and the driver's version
//   COSTS=cold,alone,batched,flush  microseconds in place of the real times
//   LAUNCH=µs                by the device's clock each launch takes the host so long, and the device waits for it
//   BLOCKING=first|always    a launch waits for the device
//   OTHER_STREAM=µs          each batch leaves so much work on another stream
//   EVENT=µs                 each event keeps the stream for so long
//   PINNED=1                 a flush leaves the cache warm until its lines are unpinned
//   CLOCK=MHz                NVML works, and reads this out of 2000
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

// The two vendors number these alike.
enum Status { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
  INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700,
  CAPTURE_UNSUPPORTED = 900, CAPTURE_IMPLICIT = 906 };

inline std::string knob(const char *name, const char *otherwise = "") {
  const char *value = getenv((std::string("STANDIN_") + name).c_str());
  return value ? value : otherwise;
}

inline void note(const std::string &line) {
  static FILE *log = knob("LOG").empty() ? nullptr : fopen(knob("LOG").c_str(), "a");
  if (log) fprintf(log, "%s\n", line.c_str()), fflush(log);
}

inline void tally(const char *what) {
  static FILE *counts = knob("COUNTS").empty() ? nullptr : fopen(knob("COUNTS").c_str(), "a");
  if (counts) fprintf(counts, "%s\n", what), fflush(counts);
}

inline int injected(const char *call) {
  note(call);
  static char name[80];
  static int status, skip, known = sscanf(knob("FAIL").c_str(), "%79[^:]:%d:%d", name, &status, &skip);
  return known > 1 && !strcmp(name, call) && skip-- <= 0 ? status : 0;
}

inline double now_us() { return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count(); }
inline void spend(double us) { for (double end = now_us() + us; now_us() < end;) {} }

using Work = std::vector<std::function<void()>>;
struct Object { virtual ~Object() = default; };
struct Stream : Object { bool capturing = false, is_blocking = false, is_users_own = false; Work captured; };
struct Event : Object { bool recorded = false, done = false; double us; };
struct Graph : Object { Work work; };
struct Ready : Object { Work work; };
struct Function : Object { void (*run)(void **, const unsigned *); const size_t *sizes; bool is_gate; size_t most_shared; };
struct Module : Object { void *library; std::string entry; Function function; };

// What the tracing libraries have yet to hand over.
struct Traced { const char *name; std::array<unsigned, 6> shape; uint64_t start, end; };
inline std::vector<Traced> traced;
inline bool is_tracing;

struct Device {
  static constexpr size_t MEMORY = 2ul << 30, TRAP = 1ul << 30, CACHE = 1 << 20;
  bool initialised = false, warm = false, pinned = false, launched = false, opened = false;
  int sticky = OK, count = std::stoi(knob("DEVICES", "1"));
  double clock_us = 0, other_us = 0, cold = 0, alone = 0, batched = 0, flush = 0;
  bool has_costs = sscanf(knob("COSTS").c_str(), "%lf,%lf,%lf,%lf", &cold, &alone, &batched, &flush) == 4;
  std::string blocking = knob("BLOCKING");
  double event_us = std::stod(knob("EVENT", "0.001")), stray_us = std::stod(knob("OTHER_STREAM", "0"));
  double launch_us = std::stod(knob("LAUNCH", "0")), host_us = 0;
  // The flag of the last gate, and the host's time when it was last seen shut.
  volatile unsigned *gate_flag = nullptr;
  double gate_us = 0;
  std::set<Object *> alive;
  std::map<char *, size_t> memory;
  std::set<void *> host;
  // The second is for the streams that users make, which nothing but the whole device waits for.
  Work queue, apart;
  Stream default_stream;
  int blocking_captures = 0;

  Stream *or_default(Stream *stream) { return stream ? stream : (alive.insert(&default_stream), &default_stream); }
  int make(Stream **stream, unsigned flags) { return make(stream), (*stream)->is_blocking = !(flags & 1), OK; }

  template <class T> int make(T **handle) { return alive.insert(*handle = new T), OK; }
  template <class T> bool has(T *handle) { return alive.count(handle) && dynamic_cast<T *>(static_cast<Object *>(handle)); }
  template <class T> int destroy(T *handle) { return has(handle) ? alive.erase(handle), OK : INVALID_HANDLE; }

  int init() { return count == 0 ? NO_DEVICE : (initialised = true, OK); }

  int open() { return std::exchange(opened, true) ? OK : (tally("context"), OK); }

  int allocate(char **address, size_t bytes) {
    size_t used = bytes;
    for (auto [_, size] : memory) used += size;
    if (bytes == 0 || used > MEMORY) return bytes ? OUT_OF_MEMORY : INVALID_VALUE;
    *address = (char *)mmap(nullptr, bytes + 2 * TRAP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) + TRAP;
    mprotect(*address, bytes, PROT_READ | PROT_WRITE);
    return memory[*address] = bytes, OK;
  }
  int release(char *address) {
    if (!memory.count(address)) return INVALID_VALUE;
    return drain(), munmap(address - TRAP, memory[address] + 2 * TRAP), memory.erase(address), OK;
  }
  bool holds(const void *address, size_t bytes) {
    auto after = memory.upper_bound((char *)address);
    return after != memory.begin() && (--after, (char *)address + bytes <= after->first + after->second);
  }
  int allocate_host(void **address, size_t bytes) { return host.insert(*address = valloc(bytes)), OK; }
  int release_host(void *address) { return host.erase(address) ? drain(), free(address), OK : INVALID_VALUE; }

  int enqueue(Stream *stream, std::function<void()> work) {
    if (!stream && blocking_captures) return CAPTURE_IMPLICIT;
    if (!has(stream = or_default(stream))) return INVALID_HANDLE;
    if (launch_us && !stream->capturing) work = [this, work, queued_us = host_us] { clock_us = std::max({clock_us, queued_us, gate_us}), work(); };
    (stream->capturing ? stream->captured : stream->is_users_own ? apart : queue).push_back(std::move(work));
    // A real driver's queue fills up too.
    return queue.size() > 1024 ? drain() : OK;
  }
  void spend_on_launch() {
    host_us += launch_us, spend(launch_us);
    if (gate_flag && !*gate_flag) gate_us = host_us;
  }
  void timed(double cost_us, const std::function<void()> &work) {
    double start = now_us();
    work();
    if (has_costs) spend(cost_us);
    clock_us += has_costs ? cost_us : now_us() - start;
  }
  void run_kernel(const char *name, std::array<unsigned, 6> shape, double cost_us, const std::function<void()> &work) {
    double start_us = clock_us;
    timed(cost_us, work);
    if (is_tracing) traced.push_back({name, shape, 1 + uint64_t(1e3 * start_us + 0.5), 1 + uint64_t(1e3 * clock_us + 0.5)});
  }
  int drain() {
    static sigjmp_buf fault;
    struct sigaction handler = {}, before;
    handler.sa_handler = [](int) { siglongjmp(fault, 1); }, handler.sa_flags = SA_NODEFER | SA_ONSTACK;
    if (queue.empty()) return sticky;
    sigaction(SIGSEGV, &handler, &before);
    if (sigsetjmp(fault, 0)) sticky = ILLEGAL_ADDRESS;
    else for (auto &work : queue) work();
    sigaction(SIGSEGV, &before, nullptr);
    return queue.clear(), gate_flag = nullptr, host_us = std::max(host_us, clock_us), sticky;
  }
  int wait(Stream *stream) { return !has(stream = or_default(stream)) ? INVALID_HANDLE : stream->capturing ? CAPTURE_UNSUPPORTED : drain(); }
  int wait() { return drain(), queue.swap(apart), drain(), spend(other_us), other_us = 0, sticky; }

  int copy(void *to, const void *from, size_t bytes, const void *on_device, Stream *stream) {
    if (!holds(on_device, bytes)) return INVALID_VALUE;
    if (bytes >= 1 << 20) tally("large copy");
    return enqueue(stream, [=, this] { timed(1, [=] { memcpy(to, from, bytes); }); });
  }
  int fill(void *to, int value, size_t bytes, Stream *stream) {
    if (!holds(to, bytes)) return INVALID_VALUE;
    return enqueue(stream, [=, this] { timed(flush, [=] { memset(to, value, bytes); }), warm &= pinned || bytes < CACHE; });
  }
  int record(Event *event, Stream *stream) {
    if (!has(event)) return INVALID_HANDLE;
    event->recorded = true, event->done = false;
    return enqueue(stream, [=, this] { event->us = clock_us += event_us, event->done = true; });
  }
  int elapsed(float *ms, Event *start, Event *end) {
    if (!has(start) || !has(end) || !start->recorded || !end->recorded) return INVALID_HANDLE;
    return start->done && end->done ? *ms = (end->us - start->us) / 1e3, OK : NOT_READY;
  }

  int load(Module **module, const char *image);
  int function(Function **function, Module *module, const char *name, size_t most_shared) {
    if (!has(module)) return INVALID_HANDLE;
    if (module->entry != name) return NOT_FOUND;
    alive.insert(*function = &module->function);
    return module->function.most_shared = most_shared, OK;
  }
  int launch(Function *function, std::array<unsigned, 6> shape, unsigned shared, Stream *stream, void **args) {
    if (!has(function) || !has(stream = or_default(stream))) return INVALID_HANDLE;
    bool fits = 1ul * shape[3] * shape[4] * shape[5] <= 1024 && shape[5] <= 64 && shape[1] <= 65535 && shape[2] <= 65535;
    if (!fits || std::count(shape.begin(), shape.end(), 0) || shared > function->most_shared) return INVALID_VALUE;
    std::vector<unsigned long> values;
    for (int i = 0; function->sizes[i]; i++) memcpy(&values.emplace_back(), args[i], function->sizes[i]);
    if (function->is_gate) gate_flag = (unsigned *)values[0];
    else spend_on_launch();
    bool in_graph = stream->capturing, is_first = !function->is_gate && !std::exchange(launched, true);
    int status = enqueue(stream, [=, this]() mutable {
      std::vector<void *> pointers;
      for (auto &value : values) pointers.push_back(&value);
      auto work = [&] { function->run(pointers.data(), shape.data()); };
      if (function->is_gate) return work();
      run_kernel("_Z6kernelv", shape, !warm ? cold : in_graph ? batched : alone, work);
      static bool pins = !knob("PINNED").empty();
      warm = true, pinned = pins, other_us = stray_us;
    });
    bool waits = !in_graph && !function->is_gate && (blocking == "always" || (blocking == "first" && is_first));
    return status || !waits ? status : drain();
  }

  int begin_capture(Stream *stream) { return !has(stream) || stream->capturing ? INVALID_HANDLE : (blocking_captures += stream->is_blocking, stream->capturing = true, OK); }
  int end_capture(Stream *stream, Graph **graph) {
    if (!has(stream) || !std::exchange(stream->capturing, false)) return INVALID_HANDLE;
    blocking_captures -= stream->is_blocking;
    return make(graph), (*graph)->work = std::exchange(stream->captured, {}), OK;
  }
  int instantiate(Ready **ready, Graph *graph) { return has(graph) ? make(ready), (*ready)->work = graph->work, OK : INVALID_HANDLE; }
  int launch(Ready *ready, Stream *stream) {
    return has(ready) ? enqueue(stream, [=] { for (auto &work : ready->work) work(); }) : INVALID_HANDLE;
  }
};

inline Device &gpu = *new Device;

#define EXPORT extern "C" __attribute__((visibility("default")))
// A function that can be made to fail.
#define CALL(name, parameters, ...) EXPORT int name parameters { if (int status = injected(#name)) return status; return __VA_ARGS__; }
