#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "plait/capabilities.hpp"
#include "plait/device.hpp"
#include "plait/dtype.hpp"

namespace plait::hal {

/// A product of cooperative matrices: (rows, depth) by (depth, columns), summed in `float32`.
struct MatrixProduct {
  Dtype dtype = float16;
  int rows = 0;
  int columns = 0;
  int depth = 0;
};

/// What a device can do. Kernels are chosen by this alone, never by a back end's name. The defaults
/// are what every API with compute shaders guarantees.
struct Caps {
  std::string name;    // as the vendor gives it
  std::string driver;  // its version, for people
  DeviceKind kind = DeviceKind::gpu;

  std::size_t memory_bytes = 0;
  std::size_t max_buffer_bytes = std::size_t{128} << 20;  // in one binding
  int max_buffers = 4;                                    // in one kernel
  int max_scalars = 256;                                  // in one kernel
  int max_group_threads = 128;
  std::array<std::int64_t, 3> max_groups{65535, 65535, 65535};
  std::int64_t shared_bytes = 16384;  // in one group
  /// How much of its results a thread can keep in registers before the API's compiler slows it.
  int tile_bytes = 256;

  int subgroup_size = 1;
  int compute_units = 1;  // multiprocessors, or the host threads in use
  bool float64 = false;
  /// The APIs let the error of `exp2` grow with its argument, but some hardware does better.
  bool exact_exp2 = false;
  /// Whether kernels take plain addresses, so that two arguments may be parts of one buffer.
  bool has_addresses = false;
  /// Whether `Buffer::host_pointer` works and kernels have finished when `launch` returns.
  bool runs_on_host = false;
  /// The compute capability times ten where CUDA's intrinsics can be used, else 0.
  int cuda_architecture = 0;
  /// What the IR's `matrix_multiply_add` can do here.
  std::vector<MatrixProduct> matrix_products{};
  /// Whether a kernel becomes a pipeline that threads pass through in order; see ir/stream.hpp.
  bool streams = false;
  /// Whether kernels run as fragment shaders, so that threads share nothing and each writes only at
  /// its own position; see codegen/fragment/fragment.hpp.
  bool gathers_only = false;

  std::string architecture{};  // for people, such as "Hopper"
  Features features{};
};

}  // namespace plait::hal
