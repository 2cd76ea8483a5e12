#include "drivers/common/dispatch.hpp"

#include <algorithm>
#include <thread>

#include "base/environment.hpp"
#include "base/format.hpp"
#include "base/layout.hpp"

namespace plait::drivers {

// Software devices divide exactly, and their `fma` rounds twice, which would spoil the refinement.
codegen::ShaderOptions shader_options(const hal::Caps& caps) {
  return {.subgroup_size = caps.subgroup_size,
          .shared_bytes = caps.shared_bytes,
          .refines_division = caps.kind != DeviceKind::software,
          .exact_exp2 = caps.exact_exp2,
          .pins_arithmetic = true};
}

std::size_t bound_bytes(const hal::Binding& binding, const hal::Caps& caps) {
  if (binding.bytes > caps.max_buffer_bytes) {
    fail<Unsupported>("this kernel needs {} in one buffer, and {} allows {}",
                      byte_count(binding.bytes), caps.name, byte_count(caps.max_buffer_bytes));
  }
  return round_up(std::max<std::int64_t>(static_cast<std::int64_t>(binding.bytes), 1),
                  ir::max_vector_bytes);
}

std::size_t usable_binding_bytes(std::uint64_t reported) {
  return std::min<std::uint64_t>(reported, highest(int32)) / 256 * 256;
}

void check_group_size(const ir::Kernel& kernel, const std::array<std::int64_t, 3>& limits,
                      const hal::Caps& caps) {
  for (std::size_t axis = 0; axis < limits.size(); ++axis) {
    const int threads = kernel.attributes.group_size.at(axis);
    if (threads <= limits.at(axis)) continue;
    fail<Unsupported>("kernel {} needs groups of {} threads along {}, and {} allows {}",
                      quote(kernel.name), threads, "xyz"[axis], caps.name, limits.at(axis));
  }
}

// Too high a guess splits a reduction a little finer than it need be; too low a one idles the GPU.
int likely_compute_units(const hal::Caps& caps) {
  if (caps.kind == DeviceKind::software) {
    return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
  }
  return caps.features.unified_memory ? 16 : 96;
}

void refuse_after_fork(unsigned generation, std::string_view backend) {
  if (generation == fork_generation()) return;
  fail<DeviceLost>("{}: a process cannot use the GPU that was opened before it was forked",
                   backend);
}

}  // namespace plait::drivers
