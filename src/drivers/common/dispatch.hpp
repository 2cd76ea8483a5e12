#pragma once

#include <string_view>

#include "codegen/shader/shader.hpp"
#include "hal/driver.hpp"

/// What the drivers of shading languages share.
namespace plait::drivers {

[[nodiscard]] codegen::ShaderOptions shader_options(const hal::Caps& caps);

/// The bytes to bind for a kernel's argument: a shader sees an array of up to 16 bytes, whose last
/// item must be whole. Throws `Unsupported` if that is more than one binding holds.
[[nodiscard]] std::size_t bound_bytes(const hal::Binding& binding, const hal::Caps& caps);

/// The most that one binding can hold when the API allows `reported`: shaders address bytes with
/// signed 32-bit numbers.
[[nodiscard]] std::size_t usable_binding_bytes(std::uint64_t reported);

/// Throws `Unsupported` for a group that is too long on one axis.
void check_group_size(const ir::Kernel& kernel, const std::array<std::int64_t, 3>& limits,
                      const hal::Caps& caps);

/// Stands in where an API does not tell the number of multiprocessors.
[[nodiscard]] int likely_compute_units(const hal::Caps& caps);

/// For `Caps::exact_exp2`, by the vendor's PCI number: NVIDIA and AMD state a bound for the
/// instruction.
[[nodiscard]] constexpr bool has_exact_exp2(std::uint32_t vendor) {
  return vendor == 0x10de || vendor == 0x1002;
}

/// Throws `DeviceLost` in a process that was forked after `generation` was read.
void refuse_after_fork(unsigned generation, std::string_view backend);

}  // namespace plait::drivers
