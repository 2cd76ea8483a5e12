#include "drivers/simulated/simulated.hpp"

#include <algorithm>
#include <atomic>

#include "base/format.hpp"
#include "drivers/common/host_queue.hpp"
#include "drivers/simulated/buffer.hpp"
#include "drivers/simulated/interpreter.hpp"
#include "ir/matrix.hpp"
#include "lang/emulate_matrices.hpp"
#include "lang/expand_math.hpp"

namespace plait::drivers::simulated {
namespace {

constexpr int most_group_threads = 1024;  // the bits of `Touch::thread`

hal::Caps caps_for(const SimulateOptions& options, const hal::Caps* model) {
  hal::Caps caps{.name = "Simulated GPU",
                 .driver = "built in",
                 .kind = DeviceKind::software,
                 .memory_bytes = options.memory,
                 .compute_units = 4};
  if (model != nullptr) {
    caps.max_buffer_bytes = model->max_buffer_bytes;
    caps.max_buffers = model->max_buffers;
    caps.max_scalars = model->max_scalars;
    caps.max_group_threads = std::min(model->max_group_threads, most_group_threads);
    caps.max_groups = model->max_groups;
    caps.shared_bytes = model->shared_bytes;
    caps.tile_bytes = model->tile_bytes;
    caps.subgroup_size = model->subgroup_size;
    caps.float64 = model->float64;
    caps.matrix_products = model->matrix_products;
  } else if (options.limits.empty() || options.limits == "cuda") {
    caps.max_buffer_bytes = options.memory;
    caps.max_buffers = 256;
    caps.max_group_threads = most_group_threads;
    caps.max_groups[0] = (std::int64_t{1} << 31) - 1;
    caps.shared_bytes = 49152;
    caps.tile_bytes = 512;
    caps.subgroup_size = 32;
    caps.float64 = true;
  } else if (options.limits == "webgpu") {
    caps.max_buffers = 8;
    caps.max_group_threads = 256;
  } else if (options.limits != "vulkan" && options.limits != "opengles") {
    fail<ValueError>(
        "simulate: no limits are named {}; there are cuda, vulkan, webgpu and opengles, and those "
        "of a device such as vulkan:0",
        quote(options.limits));
  }
  if (const int width = options.subgroup_size; width != 0) {
    if (width < 0 || width > 128 || !std::has_single_bit(static_cast<unsigned>(width))) {
      fail<ValueError>("simulate: subgroup_size is a power of two up to 128, not {}", width);
    }
    caps.subgroup_size = width;
  }
  return caps;
}

class Queue final : public HostQueue {
 public:
  void upload(hal::Binding destination, const std::byte* source) override {
    HostQueue::upload(destination, source);
    if (bool* flags = Buffer::written_flags(destination))
      std::fill_n(flags, destination.bytes, true);
  }

  void copy(hal::Binding destination, hal::Binding source) override {
    upload({destination.buffer, destination.offset, source.bytes}, host_pointer(source));
    const bool* from = Buffer::written_flags(source);
    bool* to = Buffer::written_flags(destination);
    if (from != nullptr && to != nullptr) std::copy_n(from, source.bytes, to);
  }

  void launch(const hal::Launch& launch) override {
    interpret(*static_cast<const Program*>(launch.executable), launch);
  }
};

class Device final : public hal::Device {
 public:
  explicit Device(hal::Caps caps) : caps_(std::move(caps)) {}

  [[nodiscard]] const hal::Caps& caps() const override { return caps_; }

  std::unique_ptr<hal::Buffer> allocate(std::size_t bytes) override {
    if (allocated_ + bytes > caps_.memory_bytes) fail<OutOfMemory>("the device is full");
    return std::make_unique<Buffer>(bytes, allocated_);
  }

  std::unique_ptr<hal::Queue> make_queue() override { return std::make_unique<Queue>(); }

  std::unique_ptr<hal::Executable> compile(const ir::Kernel& kernel,
                                           BinaryCache& /*cache*/) override {
    ir::Kernel plain = lang::expand_math(kernel);
    if (has_matrices(plain)) plain = lang::emulate_matrices(plain, caps_.subgroup_size);
    return std::make_unique<Program>(std::move(plain), caps_);
  }

 private:
  hal::Caps caps_;
  std::atomic<std::size_t> allocated_{0};
};

class Driver final : public hal::Driver {
 public:
  [[nodiscard]] int device_count() const override { return 1; }
  std::unique_ptr<hal::Device> open(int /*index*/) override { return make_device({}); }
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver() { return std::make_unique<Driver>(); }

std::unique_ptr<hal::Device> make_device(const SimulateOptions& options, const hal::Caps* model) {
  return std::make_unique<Device>(caps_for(options, model));
}

}  // namespace plait::drivers::simulated
