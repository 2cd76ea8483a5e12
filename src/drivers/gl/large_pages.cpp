#include "drivers/gl/large_pages.hpp"

#include <unistd.h>

#include <array>

#include "base/environment.hpp"
#include "base/format.hpp"
#include "base/layout.hpp"
#include "base/shared_library.hpp"

namespace plait::drivers::gl {
namespace {

constexpr std::int64_t page_bytes = std::int64_t{2} << 20;
/// Below this, rounding up to whole pages and starting CUDA cost more than they gain.
constexpr std::size_t least_bytes = std::size_t{16} << 20;

constexpr GLenum device_uuid_ext = 0x9597;
constexpr GLenum opaque_descriptor_ext = 0x9586;
constexpr int posix_descriptor = 1;

using Uuid = std::array<GLubyte, 16>;

/// `CUmemAllocationProp`, for plain memory on one device.
struct Request {
  int type = 1;
  int handle_types = posix_descriptor;
  int location_type = 1;
  int ordinal = 0;
  void* windows_attributes = nullptr;
  std::uint64_t flags = 0;
};

/// None of these needs a CUDA context.
struct Cuda {
  Cuda() {
    const auto library = SharedLibrary::open("CUDA", "the NVIDIA driver", {"libcuda.so.1"});
    library.bind(start, "cuInit");
    library.bind(uuid_of, "cuDeviceGetUuid_v2");
    library.bind(create, "cuMemCreate");
    library.bind(share, "cuMemExportToShareableHandle");
    library.bind(release, "cuMemRelease");
    if (start(0) != 0) fail<BackendUnavailable>("CUDA does not start");
  }

  int (*start)(unsigned flags) = nullptr;
  int (*uuid_of)(Uuid*, int ordinal) = nullptr;
  int (*create)(std::uint64_t* handle, std::size_t, const Request*, std::uint64_t flags) = nullptr;
  int (*share)(int* descriptor, std::uint64_t handle, int type, std::uint64_t flags) = nullptr;
  int (*release)(std::uint64_t handle) = nullptr;
};

const Cuda& cuda() {
  static const Cuda functions;
  return functions;
}

int find_ordinal(const Api& gl) {
  if (!gl.is_nvidias() || gl.ImportMemoryFd == nullptr) return -1;
  Uuid own{};
  gl.GetUnsignedBytei_v(device_uuid_ext, 0, own.data());
  try {
    Uuid other{};
    for (int ordinal = 0; cuda().uuid_of(&other, ordinal) == 0; ++ordinal) {
      if (other == own) return ordinal;
    }
  } catch (const BackendUnavailable& error) {
    log_line(text("{}: large arrays will be slower: {}", gl.flavour, error.what()));
  }
  return -1;
}

}  // namespace

GLuint LargePages::back(const Api& gl, std::size_t bytes) {
  if (bytes < least_bytes) return 0;
  if (!ordinal_) ordinal_ = find_ordinal(gl);
  const Request request{.ordinal = *ordinal_};
  const std::size_t whole = round_up(static_cast<std::int64_t>(bytes), page_bytes);
  std::uint64_t handle = 0;
  if (request.ordinal < 0 || cuda().create(&handle, whole, &request, 0) != 0) return 0;
  int descriptor = -1;
  const bool is_shared = cuda().share(&descriptor, handle, posix_descriptor, 0) == 0;
  cuda().release(handle);  // The descriptor keeps the memory.
  if (!is_shared) return 0;

  GLuint memory = 0;
  gl.CreateMemoryObjects(1, &memory);
  gl.ImportMemoryFd(memory, whole, opaque_descriptor_ext, descriptor);
  if (gl.GetError() == GL_NO_ERROR) {
    gl.BufferStorageMem(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), memory, 0);
    if (gl.GetError() == GL_NO_ERROR) return memory;
  } else {
    close(descriptor);  // Only an import that succeeds takes it over.
  }
  gl.DeleteMemoryObjects(1, &memory);
  ordinal_ = -1;
  return 0;
}

}  // namespace plait::drivers::gl
