#pragma once

#include <atomic>

#include "codegen/shader/shader.hpp"
#include "drivers/gl/context.hpp"
#include "drivers/gl/large_pages.hpp"
#include "hal/driver.hpp"

namespace plait::drivers::gl {

class Buffer final : public hal::Buffer {
 public:
  Buffer(Context& context, LargePages& pages, std::size_t bytes);
  ~Buffer() override;

  [[nodiscard]] GLuint name() const { return name_; }

 private:
  Context& context_;
  GLuint name_ = 0;
  GLuint memory_ = 0;  // if it is imported
};

class Program final : public hal::Executable {
 public:
  /// Throws `CompileError` with the driver's log.
  Program(Context& context, codegen::Shader source, std::string_view kernel_name);
  ~Program() override;

  [[nodiscard]] GLuint name() const { return name_; }

  codegen::Shader shader;
  mutable std::atomic<bool> has_run{false};

 private:
  Context& context_;
  GLuint name_ = 0;
};

/// Every queue of a device feeds its one context, which orders them all.
[[nodiscard]] std::unique_ptr<hal::Queue> make_queue(Context& context, const hal::Caps& caps);

}  // namespace plait::drivers::gl
