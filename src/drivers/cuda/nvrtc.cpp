#include "drivers/cuda/nvrtc.hpp"

#include <atomic>
#include <cstdlib>
#include <memory>

#include "base/environment.hpp"
#include "base/format.hpp"
#include "base/os.hpp"
#include "base/shared_library.hpp"
#include "codegen/cuda.hpp"
#include "drivers/cuda/libraries.hpp"
#include "ir/foreign.hpp"

namespace plait::drivers::cuda::nvrtc {
namespace {

using Program = struct OpaqueProgram*;

struct Api {
  int (*version)(int* major, int* minor);
  int (*architecture_count)(int* count);
  int (*architectures)(int* list);
  int (*create)(Program*, const char* source, const char* name, int headers,
                const char* const* header_sources, const char* const* header_names);
  int (*destroy)(Program*);
  int (*compile)(Program, int option_count, const char* const* options);

  struct Text {
    int (*size)(Program, std::size_t*);
    int (*get)(Program, char*);

    std::string of(Program program) const {
      std::size_t bytes = 0;
      size(program, &bytes);
      std::string content(bytes, '\0');
      if (bytes > 0) get(program, content.data());
      return content;
    }
  } log, cubin, ptx;
};

/// Newest first, but never newer than the driver, which could not load what that one makes.
std::vector<std::string> candidate_paths(int newest_major) {
  std::vector<std::string> files;
  for (int major = newest_major; major >= 12; --major) files.push_back(text(nvrtc_file, major));
  return toolkit_paths(files);
}

/// The driver's CUDA version if it is already loaded; without one, any NVRTC will do.
int newest_usable_major() {
  int version = 14000;
  if (void* driver = os::loaded_library(driver_file)) {
    const auto ask = reinterpret_cast<int (*)(int*)>(os::find_symbol(driver, "cuDriverGetVersion"));
    if (ask != nullptr) ask(&version);
  }
  return version / 1000;
}

Api bind(const SharedLibrary& library) {
  Api api{};
  library.bind(api.version, "nvrtcVersion");
  library.bind(api.architecture_count, "nvrtcGetNumSupportedArchs");
  library.bind(api.architectures, "nvrtcGetSupportedArchs");
  library.bind(api.create, "nvrtcCreateProgram");
  library.bind(api.destroy, "nvrtcDestroyProgram");
  library.bind(api.compile, "nvrtcCompileProgram");
  library.bind(api.log.size, "nvrtcGetProgramLogSize");
  library.bind(api.log.get, "nvrtcGetProgramLog");
  library.bind(api.cubin.size, "nvrtcGetCUBINSize");
  library.bind(api.cubin.get, "nvrtcGetCUBIN");
  library.bind(api.ptx.size, "nvrtcGetPTXSize");
  library.bind(api.ptx.get, "nvrtcGetPTX");
  // NVRTC opens its built-ins by bare name, which fails outside the loader's path.
  if (const auto slash = library.path().rfind('/'); slash != std::string::npos) {
    int major = 0;
    int minor = 0;
    api.version(&major, &minor);
    const std::string path =
        library.path().substr(0, slash + 1) + text(builtins_file, major, minor);
    if (std::string reason; os::open_library(path, reason) == nullptr) log_line(reason);
  }
  return api;
}

/// Compiling gives NVRTC globals, which `exit` destroys before older ones of the program's. Their
/// destructors may still evaluate arrays, and then get a new instance of it.
std::atomic<bool> is_torn_down = false;

const Api& api() {
  static const auto* const library = new SharedLibrary(SharedLibrary::open(
      "NVRTC", "NVRTC, from the CUDA toolkit or `pip install nvidia-cuda-nvrtc`,",
      candidate_paths(newest_usable_major())));
  static const Api first = bind(*library);
  static std::atomic<const Api*> current = &first;
  if (is_torn_down) {
    current = new Api(bind(library->fresh_copy("nvrtcVersion")));
    is_torn_down = false;
  }
  return *current;
}

}  // namespace

std::string version() {
  int major = 0;
  int minor = 0;
  api().version(&major, &minor);
  return text("{}.{}", major, minor);
}

int nearest_architecture(int architecture) {
  int count = 0;
  api().architecture_count(&count);
  std::vector<int> known(count);
  api().architectures(known.data());
  int nearest = 0;
  for (const int candidate : known) {
    if (candidate <= architecture) nearest = std::max(nearest, candidate);
  }
  if (nearest == 0) {
    fail<BackendUnavailable>("NVRTC {} cannot compile for this GPU (sm_{}); NVRTC 12 reaches sm_50",
                             version(), architecture);
  }
  return nearest;
}

Job make_job(const ir::Kernel& kernel, int architecture, Output output) {
  // The wait at its start is dear for tiny threads, and groups that wait take places that a grid
  // of few groups needs. The library shapes its own kernels for that; a user's may be anything.
  const bool is_users = kernel.attributes.may_contract || ir::foreign_code(kernel, Target::cuda);
  const bool starts_early = architecture >= 90 && output == Output::cubin && !is_users;
  auto [source, entry] =
      codegen::to_cuda(kernel, architecture,
                       starts_early ? codegen::CudaStart::early : codegen::CudaStart::in_order);
  // Hopper's own instructions exist only in the variant that no later GPU runs.
  const bool exact = architecture == 90 && !kernel.intrinsics.empty();
  return {std::move(source),
          std::move(entry),
          {text("--gpu-architecture={}_{}{}", output == Output::cubin ? "sm" : "compute",
                architecture, exact ? "a" : ""),
           "--std=c++17", text("--fmad={}", kernel.attributes.may_contract)},
          output,
          starts_early};
}

std::string Job::cache_key() const {
  return text("nvrtc {} {}\n{}", version(), join(options, " "), source);
}

std::string Job::run() const {
  Program created = nullptr;
  if (api().create(&created, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0) {
    fail<CompileError>("NVRTC could not take the source of {}", entry);
  }
  const auto destroy = [](Program program) { api().destroy(&program); };
  const std::unique_ptr<OpaqueProgram, decltype(destroy)> program(created, destroy);
  std::vector<const char*> arguments;
  arguments.reserve(options.size());
  for (const std::string& option : options) arguments.push_back(option.c_str());
  const int status = api().compile(created, static_cast<int>(arguments.size()), arguments.data());
  // Handlers run newest first, so this one comes before any that the compile has added.
  std::atexit([] { is_torn_down = true; });
  if (status != 0) {
    fail<CompileError>("NVRTC refused {}: {}", entry, api().log.of(created).c_str());
  }
  if (output == Output::cubin) return api().cubin.of(created);
  std::string ptx = api().ptx.of(created);
  if (ptx.ends_with('\0')) ptx.pop_back();
  return ptx;
}

}  // namespace plait::drivers::cuda::nvrtc
