#include "drivers/cuda/cuda.hpp"

#include "base/environment.hpp"
#include "base/format.hpp"
#include "codegen/cuda.hpp"
#include "drivers/cuda/nvrtc.hpp"
#include "drivers/cuda/queue.hpp"

namespace plait::drivers::cuda {
namespace {

class OwnedBuffer final : public Buffer {
 public:
  OwnedBuffer(const Context& owner, std::size_t bytes) : context_(owner) {
    const ContextScope scope(context_);
    context = context_.handle;
    check(api().allocate(&address, bytes), "an allocation");
  }

  ~OwnedBuffer() override {
    try {
      const ContextScope scope(context_);
      api().free(address);
    } catch (const Error& error) {
      log_line(error.what());  // The memory went with its context.
    }
  }

 private:
  Context context_;
};

class Device final : public hal::Device {
 public:
  explicit Device(int index) {
    check(api().device_get(&ordinal_, index), "finding the device");
    architecture_ = 10 * attribute(DeviceAttribute::compute_capability_major) +
                    attribute(DeviceAttribute::compute_capability_minor);
    query_caps();
    context_.fork_generation = fork_generation();
    check(api().retain_primary_context(&context_.handle, ordinal_), "opening the device");
  }

  [[nodiscard]] const hal::Caps& caps() const override { return caps_; }

  std::unique_ptr<hal::Buffer> allocate(std::size_t bytes) override {
    return std::make_unique<OwnedBuffer>(context_, bytes);
  }

  std::unique_ptr<hal::Queue> make_queue() override { return cuda::make_queue(context_); }

  std::unique_ptr<hal::Buffer> borrow(void* address) override {
    auto buffer = std::make_unique<Buffer>();
    buffer->address = reinterpret_cast<DevicePointer>(address);
    buffer->context = context_.handle;
    return buffer;
  }

  std::unique_ptr<hal::Executable> compile(const ir::Kernel& kernel, BinaryCache& cache) override {
    const int target = caps_.cuda_architecture;
    const nvrtc::Job job = nvrtc::make_job(
        kernel, target, target == architecture_ ? nvrtc::Output::cubin : nvrtc::Output::ptx);
    const std::string image = cache.get(job.cache_key(), [&] { return job.run(); });

    const ContextScope scope(context_);
    auto executable = std::make_unique<Executable>();
    FunctionHandle& function = executable->function;
    ModuleHandle module = nullptr;
    check(api().load_module(&module, image.c_str()), "loading a kernel");
    check(api().module_function(&function, module, job.entry.c_str()), "finding a kernel");
    executable->starts_early = job.starts_early;
    executable->group_size = kernel.attributes.group_size;
    if (const auto bytes = shared_layout(kernel).bytes; bytes > codegen::cuda_static_shared_bytes) {
      executable->dynamic_shared_bytes = static_cast<unsigned>(bytes);
      check(api().set_function_attribute(function, FunctionAttribute::max_dynamic_shared_size_bytes,
                                         static_cast<int>(bytes)),
            "reserving shared memory");
    }
    auto& usage = executable->reported;
    api().function_attribute(&usage.registers, FunctionAttribute::registers, function);
    api().function_attribute(&usage.spilled_bytes, FunctionAttribute::local_size_bytes, function);
    return executable;
  }

 private:
  [[nodiscard]] int attribute(DeviceAttribute which) const {
    int value = 0;
    check(api().device_attribute(&value, which, ordinal_), "asking about the device");
    return value;
  }

  void query_caps() {
    std::array<char, 256> name{};
    int version = 0;
    check(api().device_name(name.data(), name.size(), ordinal_), "asking the device's name");
    check(api().device_memory(&caps_.memory_bytes, ordinal_), "asking the device's memory");
    check(api().driver_version(&version), "asking the driver's version");
    caps_.name = name.data();
    caps_.driver = text("CUDA {}.{}, NVRTC {}, sm_{}", version / 1000, version % 1000 / 10,
                        nvrtc::version(), architecture_);
    caps_.max_buffer_bytes = caps_.memory_bytes;
    caps_.max_buffers = 256;  // With the scalars, this fills the 4 KiB that arguments may take.
    caps_.max_group_threads = attribute(DeviceAttribute::max_threads_per_block);
    caps_.max_groups[0] = (std::int64_t{1} << 31) - 1;
    caps_.shared_bytes = attribute(DeviceAttribute::max_shared_memory_per_block_optin);
    caps_.subgroup_size = 32;
    caps_.compute_units = attribute(DeviceAttribute::multiprocessor_count);
    caps_.tile_bytes = 512;
    caps_.float64 = caps_.has_addresses = true;
    const CudaArchitecture known = cuda_architecture(architecture_);
    caps_.architecture = known.name;
    caps_.features = known.features;
    caps_.features.unified_memory = caps_.features.low_power =
        attribute(DeviceAttribute::integrated) != 0;
    caps_.cuda_architecture = nvrtc::nearest_architecture(architecture_);
  }

  DeviceOrdinal ordinal_ = 0;
  int architecture_ = 0;
  Context context_;
  hal::Caps caps_;
};

class Driver final : public hal::Driver {
 public:
  Driver() {
    check(api().device_count(&count_), "counting devices");
    if (count_ == 0) fail<BackendUnavailable>("the NVIDIA driver reports no device");
  }

  [[nodiscard]] int device_count() const override { return count_; }
  std::unique_ptr<hal::Device> open(int index) override { return std::make_unique<Device>(index); }

 private:
  int count_ = 0;
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver() { return std::make_unique<Driver>(); }

}  // namespace plait::drivers::cuda
