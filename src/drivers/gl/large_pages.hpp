#pragma once

#include <optional>

#include "drivers/gl/api.hpp"

namespace plait::drivers::gl {

/// Memory for large buffers on NVIDIA's GPUs, taken from the driver's CUDA library and imported.
/// What its GL library allocates is slow to address: on an H200 a copy reaches half of the card's
/// rate there, and scattered reads an eighth or less. Only the context's thread may use this.
class LargePages {
 public:
  /// Gives storage to the buffer that is bound to `GL_COPY_WRITE_BUFFER`, and returns its memory
  /// object. Returns 0, having changed nothing, where the buffer should have ordinary storage.
  [[nodiscard]] GLuint back(const Api& gl, std::size_t bytes);

 private:
  /// CUDA's number for the context's GPU, or -1 if it cannot serve. Asked at the first need.
  std::optional<int> ordinal_;
};

}  // namespace plait::drivers::gl
