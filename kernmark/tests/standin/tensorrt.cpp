// A stand-in, for tests only, for TensorRT and its parser, on the real headers. Whatever the model,
// its engine works out y = x + x for 250 floats, on the stand-in driver's stream. STANDIN_ENQUEUE=µs
// slows each enqueue. STANDIN_RESOURCE=name is a library that the builder asks the loader for.
#include <NvInfer.h>
#include <NvOnnxParser.h>
#include <dlfcn.h>

#include <chrono>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <string>

using namespace nvinfer1;
using namespace nvinfer1::apiv;
using Text = char const *;

// An object of an interface with a hundred virtual functions, of which a few are given and the rest
// abort. In the Itanium ABI a pointer to a virtual function holds its offset in the table.
template <class V> struct Partly {
  void **table = new void *[512];
  Partly() { std::fill_n(table, 512, (void *)abort), table[0] = table[1] = (void *)+[] {}; }
  template <class M, class F> Partly &on(M method, F function) {
    size_t offset;
    memcpy(&offset, &method, sizeof offset);
    return table[offset / sizeof(void *)] = (void *)+function, *this;
  }
  V *get() { return (V *)new Partly(*this); }
};

// The public class, which only passes each call on.
template <class I, class V> I *wrap(Partly<V> &partly) {
  struct Made : I { Made(V *inner) { this->mImpl = inner; } };
  return new Made(partly.get());
}

static ILogger *logger;
struct Context { IProfiler *profiler; std::map<std::string, void *> bound; };
static std::map<void *, Context> contexts;
// An engine runs only under the NVIDIA_TF32_OVERRIDE that it was built with.
static const std::string VERSION = "stand-in plan " + std::to_string(NV_TENSORRT_VERSION);
static const std::string PLAN = VERSION + " " + (getenv("NVIDIA_TF32_OVERRIDE") ?: "-1");

static bool enqueue(void *self, cudaStream_t stream) {
  auto &[profiler, bound] = contexts[self];
  auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(atoi(getenv("STANDIN_ENQUEUE") ?: "0"));
  while (std::chrono::steady_clock::now() < end) {}
  if (bound.size() != 2) return false;
  static auto queue = (int (*)(cudaStream_t, std::function<void()>))dlsym(RTLD_DEFAULT, "standin_enqueue");
  if (profiler) profiler->reportLayerTime("reformat", 0.01f), profiler->reportLayerTime("fused_0", 0.07f);
  return queue(stream, [x = (float *)bound["x"], y = (float *)bound["y"]] { for (int i = 0; i < 250; i++) y[i] = x[i] + x[i]; }) == 0;
}

static IExecutionContext *context(void *) {
  return wrap<IExecutionContext>(Partly<VExecutionContext>()
      .on(&VExecutionContext::setNvtxVerbosity, [](void *) { return true; })
      .on(&VExecutionContext::setInputShape, [](void *, Text, Dims const &dims) { return dims.nbDims == 1 && dims.d[0] == 250; })
      .on(&VExecutionContext::getTensorShape, [](void *) { return Dims{1, {250}}; })
      .on(&VExecutionContext::setTensorAddress, [](void *self, Text name, void *address) { return contexts[self].bound[name] = address, true; })
      .on(&VExecutionContext::setProfiler, [](void *self, IProfiler *given) { contexts[self].profiler = given; })
      .on(&VExecutionContext::enqueueV3, enqueue));
}

static ICudaEngine *engine(void *, Text plan, size_t size) {
  if (!std::string(plan, size).starts_with(VERSION)) return logger->log(ILogger::Severity::kERROR, "Version tag does not match"), nullptr;
  if (std::string(plan, size) != PLAN) return logger->log(ILogger::Severity::kERROR, "Inconsistent setting of NVIDIA_TF32_OVERRIDE"), nullptr;
  return wrap<ICudaEngine>(Partly<VCudaEngine>()
      .on(&VCudaEngine::createExecutionContext, context)
      .on(&VCudaEngine::getNbIOTensors, [](void *) { return 2; })
      .on(&VCudaEngine::getIOTensorName, [](void *, int index) { return index ? "y" : "x"; })
      .on(&VCudaEngine::getTensorIOMode, [](void *, Text name) { return *name == 'x' ? TensorIOMode::kINPUT : TensorIOMode::kOUTPUT; })
      .on(&VCudaEngine::getTensorLocation, [](void *) { return TensorLocation::kDEVICE; })
      .on(&VCudaEngine::getTensorFormat, [](void *) { return TensorFormat::kLINEAR; })
      .on(&VCudaEngine::getTensorDataType, [](void *) { return DataType::kFLOAT; })
      .on(&VCudaEngine::getDeviceMemorySizeV2, [](void *) { return int64_t(1000000); })
      .on(&VCudaEngine::createEngineInspector, [](void *) {
        return wrap<IEngineInspector>(Partly<VEngineInspector>().on(&VEngineInspector::getEngineInformation, [](void *) {
          return R"({"Layers": [{"Name": "reformat", "LayerType": "Reformat"}, {"Name": "fused_0", "LayerType": "kgen", "Metadata": "[ONNX Layer: double]"}]})";
        }));
      }));
}

// Without the flag, version 10 would choose the types itself.
static INetworkDefinition *network(void *, NetworkDefinitionCreationFlags flags) {
  if (flags != 1u << uint32_t(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED))
    return logger->log(ILogger::Severity::kERROR, "the network is weakly typed"), nullptr;
  return wrap<INetworkDefinition>(Partly<VNetworkDefinition>().on(&VNetworkDefinition::getNbInputs, [](void *) { return 0; }));
}

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }

EXPORT void *createInferRuntime_INTERNAL(void *given, int32_t) noexcept {
  logger = (ILogger *)given;
  return wrap<IRuntime>(Partly<VRuntime>().on(&VRuntime::deserializeCudaEngine, engine));
}

EXPORT void *createNvOnnxParser_INTERNAL(void *, void *, int) noexcept {
  using nvonnxparser::IParser;
  Partly<IParser> parser;
  // Its destructor is not first in its table.
  std::fill_n(parser.table, 512, (void *)+[] { return 0; });
  return parser.on(&IParser::parseFromFile, [](void *, Text path) {
    std::ifstream file(path);
    return std::string(std::istreambuf_iterator<char>(file), {}).find("Add") != std::string::npos;
  }).get();
}

EXPORT void *createInferBuilder_INTERNAL(void *given, int32_t) noexcept {
  logger = (ILogger *)given;
  if (Text resource = getenv("STANDIN_RESOURCE"); resource && !dlopen(resource, RTLD_LAZY))
    return logger->log(ILogger::Severity::kERROR, (std::string("Unable to load library: ") + resource).c_str()), nullptr;
  return wrap<IBuilder>(Partly<VBuilder>()
      .on(&VBuilder::createNetworkV2, network)
      .on(&VBuilder::createBuilderConfig, [](void *) {
        return wrap<IBuilderConfig>(Partly<VBuilderConfig>().on(&VBuilderConfig::clearFlag, [] {}).on(&VBuilderConfig::setProfilingVerbosity, [] {}));
      })
      .on(&VBuilder::buildSerializedNetwork, [](void *) {
        logger->log(ILogger::Severity::kINFO, "building the stand-in's engine");
        return wrap<IHostMemory>(Partly<VHostMemory>().on(&VHostMemory::data, [] { return PLAN.data(); }).on(&VHostMemory::size, [] { return PLAN.size(); }));
      }));
}
