#include "drivers/gl/gl.hpp"

#include <algorithm>
#include <bit>

#include "base/environment.hpp"
#include "base/format.hpp"
#include "base/processor.hpp"
#include "drivers/common/at_exit.hpp"
#include "drivers/common/dispatch.hpp"
#include "drivers/common/self_test.hpp"
#include "drivers/gl/queue.hpp"

namespace plait::drivers::gl {
namespace {

// Of extensions that <GL/glcorearb.h> may predate or leave out.
constexpr GLenum dedicated_kibibytes_nvx = 0x9047;
constexpr GLenum multiprocessor_count_nv = 0x933b;
constexpr GLenum subgroup_size_khr = 0x9532;
constexpr GLenum subgroup_features_khr = 0x9534;
constexpr std::int64_t subgroup_shuffle_bit_khr = 0x10;

bool renders_in_software(std::string_view renderer) {
  return std::ranges::any_of(
      std::array{"llvmpipe", "softpipe", "SwiftShader", "Basic Render"},
      [&](std::string_view name) { return renderer.find(name) != std::string_view::npos; });
}

int subgroup_size(const Api& gl) {
  const bool shuffles = gl.has("GL_KHR_shader_subgroup") &&
                        (gl.integer(subgroup_features_khr) & subgroup_shuffle_bit_khr) != 0;
  // The extension does not promise that subgroups are full runs of adjacent threads; warps are.
  return shuffles && gl.is_nvidias() ? static_cast<int>(gl.integer(subgroup_size_khr)) : 1;
}

hal::Caps query_caps(const Api& gl) {
  hal::Caps caps{.name = gl.string(GL_RENDERER), .driver = gl.string(GL_VERSION)};
  const bool is_desktop = gl.flavour == Flavour::desktop;
  if (is_desktop) caps.driver.insert(0, "OpenGL ");
  if (renders_in_software(caps.name)) caps.kind = DeviceKind::software;
  caps.memory_bytes = gl.has("GL_NVX_gpu_memory_info")
                          ? static_cast<std::size_t>(gl.integer(dedicated_kibibytes_nvx)) << 10
                          : 0;
  if (caps.memory_bytes == 0) caps.memory_bytes = host_memory_bytes();
  caps.max_buffer_bytes = usable_binding_bytes(gl.integer(GL_MAX_SHADER_STORAGE_BLOCK_SIZE));
  caps.max_buffers = static_cast<int>(std::min(gl.integer(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
                                               gl.integer(GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS)));
  caps.max_group_threads = static_cast<int>(std::bit_floor(
      static_cast<std::uint64_t>(std::min(gl.integer(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
                                          gl.integer(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 0)))));
  for (GLuint axis = 0; axis < 3; ++axis) {
    caps.max_groups.at(axis) = gl.integer(GL_MAX_COMPUTE_WORK_GROUP_COUNT, axis);
  }
  caps.shared_bytes = gl.integer(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE);
  caps.subgroup_size = subgroup_size(gl);
  caps.exact_exp2 = gl.is_nvidias();
  caps.float64 =
      is_desktop && gl.integer(GL_MINOR_VERSION) >= 5 && gl.has("GL_ARB_gpu_shader_int64");
  caps.features = {.float16 = gl.has("GL_NV_gpu_shader5") || gl.has("GL_AMD_gpu_shader_half_float"),
                   .mesh_shaders = gl.has("GL_NV_mesh_shader") || gl.has("GL_EXT_mesh_shader"),
                   .unified_memory = caps.kind == DeviceKind::software};
  caps.compute_units = gl.has("GL_NV_shader_thread_group")
                           ? static_cast<int>(gl.integer(multiprocessor_count_nv))
                           : likely_compute_units(caps);
  gl.check("asking about the device");
  return caps;
}

class Device final : public hal::Device {
 public:
  Device(EglDevice device, Flavour flavour)
      : context_(device, flavour),
        is_embedded_(flavour == Flavour::embedded),
        at_exit_([this] { context_.prepare_to_exit(); }) {
    context_.call([&](const Api& gl) {
      caps_ = query_caps(gl);
      reorders_products_ = gl.is_nvidias();
      for (GLuint axis = 0; axis < 3; ++axis) {
        max_group_size_.at(axis) = gl.integer(GL_MAX_COMPUTE_WORK_GROUP_SIZE, axis);
      }
    });
  }

  [[nodiscard]] const hal::Caps& caps() const override { return caps_; }

  std::unique_ptr<hal::Buffer> allocate(std::size_t bytes) override {
    // A driver may accept any size, and only fail when the buffer is first used.
    if (bytes > caps_.memory_bytes) fail<OutOfMemory>("the device has less memory than that");
    return std::make_unique<Buffer>(context_, pages_, bytes);
  }

  std::unique_ptr<hal::Queue> make_queue() override { return gl::make_queue(context_, caps_); }

  // GL drivers keep their own cache of compiled shaders on disk.
  std::unique_ptr<hal::Executable> compile(const ir::Kernel& kernel,
                                           BinaryCache& /*cache*/) override {
    check_group_size(kernel, max_group_size_, caps_);
    codegen::ShaderOptions options = shader_options(caps_);
    options.embedded = is_embedded_;
    options.reorders_products = reorders_products_;
    return std::make_unique<Program>(context_, codegen::to_glsl(kernel, options), kernel.name);
  }

 private:
  Context context_;
  LargePages pages_;
  bool is_embedded_;
  bool reorders_products_ = false;
  hal::Caps caps_;
  std::array<std::int64_t, 3> max_group_size_{};
  AtExit at_exit_;
};

class Driver final : public hal::Driver {
 public:
  explicit Driver(Flavour flavour) : flavour_(flavour) {}

  [[nodiscard]] int device_count() const override { return static_cast<int>(devices_.size()); }
  [[nodiscard]] bool is_software(int index) const override {
    return gl::is_software(devices_[index]);
  }

  std::unique_ptr<hal::Device> open(int index) override {
    refuse_after_fork(egl_generation(), to_string(flavour_));
    auto device = std::make_unique<Device>(devices_[index], flavour_);
    self_test(*device);
    return device;
  }

 private:
  /// Both flavours share one EGL.
  static unsigned egl_generation() {
    static const unsigned generation = fork_generation();
    return generation;
  }

  static std::vector<EglDevice> list_devices(Flavour flavour) {
    refuse_after_fork(egl_generation(), to_string(flavour));
    return egl_devices();
  }

  Flavour flavour_;
  std::vector<EglDevice> devices_ = list_devices(flavour_);
};

}  // namespace

std::unique_ptr<hal::Driver> make_desktop_driver() {
  return std::make_unique<Driver>(Flavour::desktop);
}

std::unique_ptr<hal::Driver> make_embedded_driver() {
  return std::make_unique<Driver>(Flavour::embedded);
}

}  // namespace plait::drivers::gl
