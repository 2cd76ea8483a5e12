#pragma once

#include <string_view>
#include <vector>

namespace plait::drivers::gl {

enum class Flavour : bool { desktop, embedded };

/// "opengl" or "opengles".
[[nodiscard]] std::string_view to_string(Flavour flavour);

/// An `EGLDeviceEXT`, or null for the default display of a system that cannot list its devices.
using EglDevice = void*;

/// Hardware first. Throws `BackendUnavailable` if there is no EGL or no device.
[[nodiscard]] std::vector<EglDevice> egl_devices();

[[nodiscard]] bool is_software(EglDevice device);

/// A context with compute shaders, current on the thread that makes it, and used by no other.
class EglContext {
 public:
  /// Throws `BackendUnavailable`.
  EglContext(EglDevice device, Flavour flavour);
  ~EglContext();
  EglContext(const EglContext&) = delete;
  EglContext& operator=(const EglContext&) = delete;

  /// Makes it current again after `leave`. Throws `DeviceLost`.
  void enter();
  void leave();

 private:
  void* display_;
  void* context_ = nullptr;
  bool is_current_ = true;
};

using Procedure = void (*)();
/// A function of the current context's API, or null.
[[nodiscard]] Procedure find_procedure(const char* name);

}  // namespace plait::drivers::gl
