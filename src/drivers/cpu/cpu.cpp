#include "drivers/cpu/cpu.hpp"

#include <charconv>

#include "base/environment.hpp"
#include "base/format.hpp"
#include "base/processor.hpp"
#include "codegen/host_lowering.hpp"
#include "drivers/common/host_queue.hpp"
#include "drivers/cpu/kernel.hpp"

namespace plait::drivers::cpu {
namespace {

constexpr int most_threads = 4096;

int default_threads() {
  const auto setting = environment("PLAIT_THREADS");
  if (!setting) return available_processors();
  int threads = 0;
  const char* end = setting->data() + setting->size();
  if (std::from_chars(setting->data(), end, threads).ptr != end || threads < 1 ||
      threads > most_threads) {
    fail<ValueError>("PLAIT_THREADS is a number from 1 to {}, not {}", most_threads,
                     quote(*setting));
  }
  return threads;
}

Isa default_isa() {
  const auto setting = environment("PLAIT_ISA");
  try {
    return setting ? parse_isa(*setting) : best_isa();
  } catch (const Error& error) {
    fail<ValueError>("PLAIT_ISA: {}", error.what());
  }
}

Compilation default_compilation() {
  const std::string setting = environment("PLAIT_COMPILE").value_or("hot");
  if (setting == "never") return Compilation::never;
  if (setting == "hot") return Compilation::hot;
  if (setting == "always") return Compilation::always;
  fail<ValueError>("PLAIT_COMPILE is never, hot or always, not {}", quote(setting));
}

hal::Caps caps_for(Isa isa, int threads) {
  constexpr std::int64_t most_groups = (std::int64_t{1} << 31) - 1;
  hal::Caps caps{.name = processor_name(), .driver = "built in", .kind = DeviceKind::cpu};
  caps.memory_bytes = caps.max_buffer_bytes = host_memory_bytes();
  caps.max_buffers = 256;
  caps.max_scalars = 1024;
  caps.max_group_threads = codegen::host_max_group_threads;
  caps.max_groups = {most_groups, most_groups, most_groups};
  caps.shared_bytes = std::int64_t{256} << 10;
  caps.subgroup_size = codegen::host_subgroup_size;
  caps.compute_units = threads;
  caps.float64 = true;
  caps.has_addresses = caps.runs_on_host = true;
  caps.architecture = to_string(isa);
  caps.features.unified_memory = true;
  return caps;
}

class Buffer final : public hal::HostBuffer {
 public:
  explicit Buffer(std::size_t bytes) : memory_(bytes) {}

  [[nodiscard]] std::byte* host_pointer() const override { return memory_.data(); }

 private:
  AlignedBytes memory_;
};

class Queue final : public HostQueue {
 public:
  explicit Queue(const hal::Host& host) : host_(host) {}

  void launch(const hal::Launch& launch) override {
    const auto& executable = *static_cast<const hal::HostExecutable*>(launch.executable);
    for (std::size_t number = 0; number < launch.buffers.size(); ++number) {
      if (executable.writes(number)) will_write(launch.buffers[number]);
    }
    executable.launch(launch, host_);
  }

  void upload(hal::Binding destination, const std::byte* source) override {
    will_write(destination);
    HostQueue::upload(destination, source);
  }

  void copy(hal::Binding destination, hal::Binding source) override {
    will_write(destination);
    HostQueue::copy(destination, source);
  }

 private:
  /// For the buffers of a host device, this only drops what was derived from the content.
  static void will_write(const hal::Binding& binding) { binding.buffer->forget_contents(); }

  hal::Host host_;
};

class Device final : public hal::Device {
 public:
  explicit Device(const CpuOptions& options)
      : pool_(options.threads > 0 ? options.threads : default_threads()),
        host_{pool_, options.isa.empty() ? default_isa() : parse_isa(options.isa),
              options.parallel_operations, options.parallel_multiply_adds},
        compilation_(options.compilation == Compilation::ambient ? default_compilation()
                                                                 : options.compilation),
        caps_(caps_for(host_.isa, pool_.threads())) {
    if (compilation_ == Compilation::always) require_llvm();
  }

  [[nodiscard]] const hal::Caps& caps() const override { return caps_; }

  std::unique_ptr<hal::Buffer> allocate(std::size_t bytes) override {
    // The system may grant more than it has, and end the process when the pages are touched.
    if (bytes > caps_.memory_bytes)
      fail<OutOfMemory>("the host has less than {}", byte_count(bytes));
    return std::make_unique<Buffer>(bytes);
  }

  std::unique_ptr<hal::Queue> make_queue() override { return std::make_unique<Queue>(host_); }

  std::unique_ptr<hal::Executable> compile(const ir::Kernel& kernel, BinaryCache& cache) override {
    return std::make_unique<Kernel>(kernel, host_.isa, compilation_, cache);
  }

 private:
  ThreadPool pool_;
  hal::Host host_;
  Compilation compilation_;
  hal::Caps caps_;
};

class Driver final : public hal::Driver {
 public:
  [[nodiscard]] int device_count() const override { return 1; }
  std::unique_ptr<hal::Device> open(int /*index*/) override { return make_device({}); }
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver() { return std::make_unique<Driver>(); }

std::unique_ptr<hal::Device> make_device(const CpuOptions& options) {
  if (options.threads < 0 || options.threads > most_threads) {
    fail<ValueError>("cpu_device: threads is a number from 0 to {}, not {}", most_threads,
                     options.threads);
  }
  const std::int64_t threshold =
      std::min(options.parallel_operations, options.parallel_multiply_adds);
  if (threshold < 0) fail<ValueError>("cpu_device: a threshold cannot be {}", threshold);
  return std::make_unique<Device>(options);
}

}  // namespace plait::drivers::cpu
