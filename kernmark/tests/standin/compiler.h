// NVRTC and hiprtc over g++. An image is text: "//standin ENTRY", a line of options, and the source.
// The driver compiles it when it loads it, so a file of that form also serves as ready PTX.
#include <fstream>
#include <regex>
#include <sstream>

struct Program { std::string source, entry, image, log; };

inline std::string quoted(const std::string &word) { return "'" + std::regex_replace(word, std::regex("'"), "'\\''") + "'"; }

// The path of the image's library, or nothing. Libraries are kept by content in STANDIN_CACHE.
inline std::string build(const std::string &image, std::string &log) {
  std::istringstream lines(image);
  std::string entry, options, source;
  getline(lines, entry), getline(lines, options), getline(lines, source, '\0');
  if (entry.rfind("//standin ", 0) != 0) return "";
  entry = entry.substr(10);
  // The checks of the arguments and the paths differ from test to test, but change no code.
  std::string code = source.substr(0, source.find("#line 1 \"kernmark\""));
  bool is_gate = entry == "kernmark_gate";
  std::string path = std::string(STANDIN_CACHE "/") + std::to_string(std::hash<std::string>()(is_gate ? code.substr(code.find('\n')) : image));
  if (access((path + ".so").c_str(), R_OK) == 0) return path + ".so";

  std::string draft = path + "." + std::to_string(getpid());
  const char *barriers = code.find("__syncthreads") != code.npos ? "true" : "false";
  source = std::regex_replace(source, std::regex(R"(extern __shared__ (\w+) (\w+)\[\])"), "$1 *$2 = ($1 *)standin::dynamic_shared");
  std::ofstream(draft + ".cpp") << source << "\nextern \"C\" void standin_run(void **args, const unsigned *shape) {"
      << "standin::run([](void **args) { standin::call(&" << entry << ", args); }, args, shape, " << barriers << "); }\n"
      << "extern \"C\" const unsigned long *standin_sizes() { return standin::sizes(&" << entry << "); }\n";
  std::string command = "c++ -std=c++17 -O1 -w -shared -fPIC -Wl,-Bsymbolic -I" + quoted(STANDIN_SOURCE) + " -include kernel.h " + options + " " +
      quoted(draft + ".cpp") + " -o " + quoted(draft) + " 2>" + quoted(draft + ".log");
  bool built = system(command.c_str()) == 0 && rename(draft.c_str(), (path + ".so").c_str()) == 0;
  getline(std::ifstream(draft + ".log"), log, '\0');
  unlink((draft + ".cpp").c_str()), unlink((draft + ".log").c_str());
  return built ? path + ".so" : "";
}

inline int Device::load(Module **module, const char *image) {
  std::string log, path = build(image, log);
  void *library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_NOW);
  if (!library) return INVALID_IMAGE;
  make(module);
  Module &made = **module;
  made.entry = std::string(image + 10, strchr(image, '\n'));
  made.function.run = (decltype(made.function.run))dlsym(library, "standin_run");
  made.function.sizes = ((const size_t *(*)())dlsym(library, "standin_sizes"))();
  made.function.is_gate = made.entry == "kernmark_gate";
  return OK;
}

inline int compile(Program *program, int count, const char **options) {
  program->image = "//standin " + program->entry + "\n";
  for (std::string option : std::vector<const char *>(options, options + count)) {
    if (option == "--gpu-architecture=sm_90") option = "-D__CUDA_ARCH__=900";
    if (option.rfind("-D", 0) == 0 || option.rfind("-I", 0) == 0) program->image += quoted(option) + " ";
  }
  program->image += "\n" + program->source;
  return build(program->image, program->log).empty() ? 6 : OK;
}

#define COMPILER(rtc, Code, FAILURE) \
  EXPORT const char *rtc##GetErrorString(int) { return FAILURE; } \
  CALL(rtc##Version, (int *major, int *minor), *major = *minor = 0) \
  CALL(rtc##CreateProgram, (Program **program, const char *source), *program = new Program{source}, OK) \
  CALL(rtc##DestroyProgram, (Program **program), delete *program, OK) \
  CALL(rtc##AddNameExpression, (Program *program, const char *entry), program->entry = entry, OK) \
  CALL(rtc##CompileProgram, (Program *program, int count, const char **options), compile(program, count, options)) \
  CALL(rtc##GetLoweredName, (Program *program, const char *, const char **name), *name = program->entry.c_str(), OK) \
  CALL(rtc##GetProgramLogSize, (Program *program, size_t *size), *size = program->log.size() + 1, OK) \
  CALL(rtc##GetProgramLog, (Program *program, char *log), strcpy(log, program->log.c_str()), OK) \
  CALL(rtc##Get##Code##Size, (Program *program, size_t *size), *size = program->image.size(), OK) \
  CALL(rtc##Get##Code, (Program *program, char *image), program->image.copy(image, program->image.npos), OK)

COMPILER(nvrtc, CUBIN, "NVRTC_ERROR_COMPILATION")
COMPILER(hiprtc, Code, "HIPRTC_ERROR_COMPILATION")
