// A C interface to TensorRT, whose own is C++ and changes its layout between versions. kernmark
// compiles this against the user's headers, and loads it after the library.
#include <NvInfer.h>
#include <NvOnnxParser.h>
#include <dlfcn.h>

#include <memory>
#include <string>

using namespace nvinfer1;

#define EXPORT extern "C" __attribute__((visibility("default")))
#if !defined(TRT_MAJOR_RTX) && NV_TENSORRT_MAJOR < 10
#error "kernmark needs TensorRT 10 or later, or TensorRT-RTX"
#endif

using Receive = void (*)(void *context, void const *bytes, size_t size);

struct Shape {
  char const *name;
  int64_t rank, extents[Dims::MAX_DIMS];

  Dims dims() const {
    Dims made{};
    for (made.nbDims = 0; made.nbDims < rank; made.nbDims++) made.d[made.nbDims] = extents[made.nbDims];
    return made;
  }
};

// `precision.rs` decides these.
struct Types {
  bool strongly_typed, tf32, f16, bf16, i8;
};

// TensorRT keeps the first logger that it is given, so there is only ever this one.
static struct : ILogger {
  void (*forward)(int32_t, char const *);
  void log(Severity severity, char const *message) noexcept override { forward(int32_t(severity), message); }
  bool fail(std::string const &message) { return log(Severity::kERROR, message.c_str()), false; }
} logger;

struct Engine : IProfiler {
  std::unique_ptr<IRuntime> runtime;
  std::unique_ptr<ICudaEngine> engine;
  std::unique_ptr<IExecutionContext> context;
  void (*report)(void *, char const *, float) = nullptr;
  void *reported_to = nullptr;

  void reportLayerTime(char const *name, float ms) noexcept override { report(reported_to, name, ms); }
};

// Returns the headers' version, as `getInferLibVersion` gives the library's.
EXPORT int32_t kernmark_start(void (*forward)(int32_t, char const *)) {
  logger.forward = forward;
  return NV_TENSORRT_VERSION;
}

// Loads a library by its bare name, which this shim's run path finds in TensorRT's folder.
EXPORT bool kernmark_load_by_name(char const *name) {
  // The loader takes the run path from the return address, so this must not be a tail call.
  return dlopen(name, RTLD_LAZY | RTLD_LOCAL) != nullptr;
}

static void set_types(IBuilderConfig &config, Types const &types) {
  if (!types.tf32) config.clearFlag(BuilderFlag::kTF32);
#if NV_TENSORRT_MAJOR == 10
  if (types.f16) config.setFlag(BuilderFlag::kFP16);
  if (types.bf16) config.setFlag(BuilderFlag::kBF16);
  if (types.i8) config.setFlag(BuilderFlag::kINT8);
#endif
}

EXPORT bool kernmark_build(char const *model, Shape const *inputs, size_t count, Types const *types, Receive receive, void *context) {
  uint32_t flags = types->strongly_typed ? 1u << uint32_t(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED) : 0;
  std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  std::unique_ptr<INetworkDefinition> network(builder ? builder->createNetworkV2(flags) : nullptr);
  std::unique_ptr<IBuilderConfig> config(network ? builder->createBuilderConfig() : nullptr);
  std::unique_ptr<nvonnxparser::IParser> parser(config ? nvonnxparser::createParser(*network, logger) : nullptr);
  if (!parser) return false;
  set_types(*config, *types);
  if (!parser->parseFromFile(model, int(ILogger::Severity::kWARNING))) {
    if (parser->getNbErrors() == 0) return false;
    auto error = parser->getError(0);
    return logger.fail(std::string("it rejects the operator ") + error->nodeOperator() + " (node `" + error->nodeName() + "`): " + error->desc());
  }
  for (int32_t place = 0; place < network->getNbInputs(); place++)
    for (size_t i = 0; i < count; i++)
      if (std::string(inputs[i].name) == network->getInput(place)->getName()) network->getInput(place)->setDimensions(inputs[i].dims());
  config->setProfilingVerbosity(ProfilingVerbosity::kDETAILED);
  std::unique_ptr<IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
  if (plan) receive(context, plan->data(), plan->size());
  return bool(plan);
}

EXPORT Engine *kernmark_load(void const *plan, size_t size) {
  auto made = std::make_unique<Engine>();
  made->runtime.reset(createInferRuntime(logger));
  if (made->runtime) made->engine.reset(made->runtime->deserializeCudaEngine(plan, size));
  if (made->engine) made->context.reset(made->engine->createExecutionContext());
  if (!made->context) return nullptr;
  // The detail that names the layers' sources would also slow each enqueue.
  made->context->setNvtxVerbosity(ProfilingVerbosity::kNONE);
  return made.release();
}

EXPORT void kernmark_destroy(Engine *engine) { delete engine; }

EXPORT char const *kernmark_tensor_name(Engine *engine, int32_t index) {
  return index < engine->engine->getNbIOTensors() ? engine->engine->getIOTensorName(index) : nullptr;
}

// Sets an input's shape, or gets an output's. Returns the data type, or -1.
EXPORT int32_t kernmark_tensor(Engine *engine, Shape *shape) {
  ICudaEngine &plan = *engine->engine;
  if (plan.getTensorLocation(shape->name) != TensorLocation::kDEVICE || plan.getTensorFormat(shape->name) != TensorFormat::kLINEAR)
    return logger.fail("it is a shape or has a packed layout, which kernmark cannot feed"), -1;
  if (plan.getTensorIOMode(shape->name) == TensorIOMode::kINPUT && !engine->context->setInputShape(shape->name, shape->dims())) return -1;
  Dims dims = engine->context->getTensorShape(shape->name);
  for (shape->rank = 0; shape->rank < dims.nbDims; shape->rank++) shape->extents[shape->rank] = dims.d[shape->rank];
  return dims.nbDims < 0 ? -1 : int32_t(plan.getTensorDataType(shape->name));
}

EXPORT bool kernmark_bind(Engine *engine, char const *name, void *address) { return engine->context->setTensorAddress(name, address); }

EXPORT bool kernmark_enqueue(Engine *engine, cudaStream_t stream) { return engine->context->enqueueV3(stream); }

EXPORT int64_t kernmark_memory(Engine *engine) {
#if NV_TENSORRT_MAJOR == 10 && NV_TENSORRT_MINOR == 0
  return engine->engine->getDeviceMemorySize();
#else
  return engine->engine->getDeviceMemorySizeV2();
#endif
}

// From here on, each enqueue waits and reports its layers.
EXPORT void kernmark_profile(Engine *engine, void (*report)(void *, char const *, float), void *context) {
  engine->report = report, engine->reported_to = context;
  engine->context->setProfiler(engine);
}

EXPORT void kernmark_inspect(Engine *engine, Receive receive, void *context) {
  std::unique_ptr<IEngineInspector> inspector(engine->engine->createEngineInspector());
  char const *json = inspector ? inspector->getEngineInformation(LayerInformationFormat::kJSON) : nullptr;
  if (json) receive(context, json, std::string(json).size());
}
