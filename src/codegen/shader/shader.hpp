#pragma once

#include <string>
#include <vector>

#include "codegen/scalar_block.hpp"
#include "ir/kernel.hpp"

/// The shading languages. Each function throws `Unsupported` for what its language cannot emulate.
namespace plait::codegen {

/// The source of a compute shader, with what a driver needs to launch it. Buffer number `n` has
/// binding `n`, and is bound in a multiple of 16 bytes.
struct Shader {
  std::string text;
  std::string entry;
  /// The layout of the shader's struct of arguments.
  ScalarBlock scalars;
  /// That struct's size, a multiple of 16, or 0 if it has none. What `scalars` leaves out is zero.
  std::size_t argument_bytes = 0;
  /// For each buffer, whether it is declared writable.
  std::vector<bool> writable;
};

/// What a shader may count on. The defaults are what every API with compute shaders guarantees.
struct ShaderOptions {
  /// For GLSL: version 3.10 of GLSL ES in place of 4.30.
  bool embedded = false;
  /// For GLSL: whether the compiler regroups products even where they are `precise`.
  bool reorders_products = false;
  int subgroup_size = 1;
  std::int64_t shared_bytes = 16384;
  /// For a GPU that divides by multiplying with a reciprocal. See `ir::with_refined_division`.
  bool refines_division = false;
  /// Whether the built-in can be `fast_exp2`. See `hal::Caps::exact_exp2`.
  bool exact_exp2 = false;
  /// For WGSL, whose compilers may reorder sums: forbids that in users' kernels too, which makes
  /// their source harder to read. The library's kernels and math functions always forbid it.
  bool pins_arithmetic = false;
};

/// The arguments are a uniform block with binding 0. `float64` needs version 4.50 and
/// `GL_ARB_gpu_shader_int64`, and subgroups need `GL_KHR_shader_subgroup`.
[[nodiscard]] Shader to_glsl(const ir::Kernel& kernel, const ShaderOptions& options);

/// Everything is in group 0, and the arguments are a uniform buffer after the others. There are
/// no subgroups.
[[nodiscard]] Shader to_wgsl(const ir::Kernel& kernel, const ShaderOptions& options);

inline constexpr int apple_subgroup_size = 32;

/// Metal Shading Language 2.3, to be compiled without fast math. The arguments are a constant
/// buffer after the others.
[[nodiscard]] Shader to_msl(const ir::Kernel& kernel, const ShaderOptions& options);

}  // namespace plait::codegen
