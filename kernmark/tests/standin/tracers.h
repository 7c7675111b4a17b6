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

static const size_t ROCTRACER_BYTES = 64;
static void (*take)(char *, char *, void *);
CALL(roctracer_open_pool, (char *properties), memcpy(&take, properties + 32, sizeof take), OK)
CALL(roctracer_enable_op_activity, (int domain, int operation), domain == 2 && operation == 0 && take ? is_tracing = true, OK : INVALID_VALUE)
EXPORT int roctracer_next_record(char *record, char **next) { return *next = record + ROCTRACER_BYTES, OK; }
EXPORT int roctracer_flush_activity() {
  for (auto &kernel : std::exchange(traced, {})) {
    alignas(8) char record[ROCTRACER_BYTES] = {};
    put(record, 0, 2), put(record, 4, 0x11f0), put(record, 24, kernel.start), put(record, 32, kernel.end), put(record, 56, kernel.name);
    take(record, record + ROCTRACER_BYTES, nullptr);
  }
  return OK;
}
