// CUPTI and roctracer. Each record is written at the offsets that the vendor's header gives.

template <class T> static void put(char *record, size_t offset, T value) { memcpy(record + offset, &value, sizeof value); }

static const size_t CUPTI_BYTES = 216;
static void (*request)(char **, size_t *, size_t *), (*complete)(void *, unsigned, char *, size_t, size_t);
CALL(cuptiActivityRegisterCallbacks, (decltype(request) first, decltype(complete) second), request = first, complete = second, OK)
CALL(cuptiActivityEnable, (int kind), kind == 10 && request ? is_tracing = true, OK : INVALID_VALUE)
EXPORT int cuptiActivityGetNextRecord(char *buffer, size_t bytes, char **record) {
  return (*record = *record ? *record + CUPTI_BYTES : buffer) < buffer + bytes ? OK : 12;
}
EXPORT int cuptiActivityFlushAll(unsigned) {
  char *buffer;
  size_t size, most, used = 0;
  request(&buffer, &size, &most);
  for (auto &kernel : std::exchange(traced, {})) {
    char *record = buffer + std::exchange(used, used + CUPTI_BYTES);
    put(record, 0, 10), put(record, 16, kernel.start), put(record, 24, kernel.end), put(record, 52, kernel.shape), put(record, 104, kernel.name);
  }
  return complete(nullptr, 0, buffer, size, used), OK;
}

// A call writes its own record, and a thread of HIP's writes a kernel's. With STANDIN_LATE=flushes that
// thread takes so long over each of the first three kernels that wait for it.
static const size_t ROCTRACER_BYTES = 64;
static const int HIP_OPERATIONS = 2, HIP_CALLS = 3, LATE_FLUSHES = std::stoi(knob("LATE", "0"));
static const std::vector<std::string> LAUNCHES = {"hipLaunchKernel", "hipModuleLaunchKernel", "hipGraphLaunch"};
struct Activity { int domain; uint64_t correlation, due_flush; Traced kernel; };
static std::vector<Activity> activities;
static std::set<std::string> traced_calls;
static uint64_t flushes, correlations;
static void (*take)(char *, char *, void *);

// Follows each launch, with its status. A kernel has its launch's number only if that call is traced.
static int trace_launch(const char *call, Stream *stream, int status) {
  if (!take || !is_tracing) return status;
  uint64_t correlation = traced_calls.count(call) ? ++correlations : 0;
  if (correlation) activities.push_back({HIP_CALLS, correlation});
  if (status || gpu.or_default(stream)->capturing) return status;
  return gpu.enqueue(stream, [=] {
    // The device keeps no record of the gate.
    if (traced.empty()) traced.push_back({"kernmark_gate", {}, 1, 1});
    for (auto &kernel : std::exchange(traced, {})) {
      long waiting = std::ranges::count(activities, HIP_OPERATIONS, &Activity::domain);
      activities.push_back({HIP_OPERATIONS, correlation, flushes + LATE_FLUSHES * std::min(waiting + 1, 3l), kernel});
    }
  });
}

CALL(roctracer_open_pool, (char *properties), memcpy(&take, properties + 32, sizeof take), OK)
EXPORT int roctracer_op_code(int domain, const char *name, unsigned *call) {
  *call = std::ranges::find(LAUNCHES, name) - LAUNCHES.begin();
  return domain == HIP_CALLS && *call < LAUNCHES.size() ? OK : INVALID_VALUE;
}
static int enable(int domain, int operation) {
  if (domain == HIP_CALLS) return traced_calls.insert(LAUNCHES.at(operation)), OK;
  return domain == HIP_OPERATIONS && operation == 0 ? is_tracing = true, OK : INVALID_VALUE;
}
CALL(roctracer_enable_op_activity, (int domain, int operation), take ? enable(domain, operation) : INVALID_VALUE)
EXPORT int roctracer_next_record(char *record, char **next) { return *next = record + ROCTRACER_BYTES, OK; }
EXPORT int roctracer_flush_activity() {
  for (auto &activity : std::exchange(activities, {})) {
    auto &[domain, correlation, due_flush, kernel] = activity;
    if (due_flush > flushes) { activities.push_back(activity); continue; }
    alignas(8) char record[ROCTRACER_BYTES] = {};
    put(record, 0, domain), put(record, 16, correlation);
    if (domain == HIP_OPERATIONS) put(record, 4, 0x11f0), put(record, 24, kernel.start), put(record, 32, kernel.end), put(record, 56, kernel.name);
    take(record, record + ROCTRACER_BYTES, nullptr);
  }
  return flushes++, OK;
}
