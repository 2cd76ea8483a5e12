#include "drivers/gl/egl.hpp"

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/shared_library.hpp"
#include "codegen/dialect.hpp"

namespace plait::drivers::gl {
namespace {

struct Egl {
  PFNEGLGETPROCADDRESSPROC find;
  PFNEGLGETERRORPROC error;
  PFNEGLQUERYSTRINGPROC query_string;
  PFNEGLGETDISPLAYPROC default_display;
  PFNEGLINITIALIZEPROC initialize;
  PFNEGLBINDAPIPROC bind_api;
  PFNEGLCHOOSECONFIGPROC choose_config;
  PFNEGLCREATECONTEXTPROC create_context;
  PFNEGLDESTROYCONTEXTPROC destroy_context;
  PFNEGLMAKECURRENTPROC make_current;
  PFNEGLRELEASETHREADPROC release_thread;

  template <class Function>
  Function extension(const char* name) const {
    return reinterpret_cast<Function>(find(name));
  }
};

const Egl& egl() {
  static const Egl functions = [] {
    const auto library =
        SharedLibrary::open("EGL", "EGL", {"libEGL.so.1", "libEGL.so", "libEGL.dll"});
    Egl found{};
    library.bind(found.find, "eglGetProcAddress");
    library.bind(found.error, "eglGetError");
    library.bind(found.query_string, "eglQueryString");
    library.bind(found.default_display, "eglGetDisplay");
    library.bind(found.initialize, "eglInitialize");
    library.bind(found.bind_api, "eglBindAPI");
    library.bind(found.choose_config, "eglChooseConfig");
    library.bind(found.create_context, "eglCreateContext");
    library.bind(found.destroy_context, "eglDestroyContext");
    library.bind(found.make_current, "eglMakeCurrent");
    library.bind(found.release_thread, "eglReleaseThread");
    return found;
  }();
  return functions;
}

bool lists(const char* extensions, std::string_view name) {
  return extensions != nullptr && codegen::is_listed(name, extensions);
}

[[noreturn]] void refuse(std::string_view what) {
  fail<BackendUnavailable>("{} (EGL error {:#x})", what, egl().error());
}

EGLDisplay display_of(EglDevice device) {
  if (device == nullptr) return egl().default_display(EGL_DEFAULT_DISPLAY);
  return egl().extension<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT")(
      EGL_PLATFORM_DEVICE_EXT, device, nullptr);
}

EGLContext create_context(EGLDisplay display, Flavour flavour) {
  const bool is_desktop = flavour == Flavour::desktop;
  const std::array<EGLint, 5> wanted{EGL_SURFACE_TYPE, 0, EGL_RENDERABLE_TYPE,
                                     is_desktop ? EGL_OPENGL_BIT : EGL_OPENGL_ES3_BIT, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint configs = 0;
  if (egl().bind_api(is_desktop ? EGL_OPENGL_API : EGL_OPENGL_ES_API) == EGL_FALSE ||
      egl().choose_config(display, wanted.data(), &config, 1, &configs) == EGL_FALSE ||
      configs == 0) {
    return EGL_NO_CONTEXT;
  }
  // A driver may give exactly the version that is asked for, and `float64` needs 4.5. A context
  // that is told of a reset can raise `DeviceLost`, where another would return garbage.
  for (const EGLint minor : is_desktop ? std::vector{5, 3} : std::vector{1}) {
    for (const bool notices_reset : {true, false}) {
      std::vector<EGLint> attributes{EGL_CONTEXT_MAJOR_VERSION, is_desktop ? 4 : 3,
                                     EGL_CONTEXT_MINOR_VERSION, minor};
      if (notices_reset) {
        attributes.push_back(is_desktop ? EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY
                                        : EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT);
        attributes.push_back(EGL_LOSE_CONTEXT_ON_RESET);
      }
      attributes.push_back(EGL_NONE);
      EGLContext context = egl().create_context(display, config, EGL_NO_CONTEXT, attributes.data());
      if (context != EGL_NO_CONTEXT) return context;
    }
  }
  return EGL_NO_CONTEXT;
}

}  // namespace

std::string_view to_string(Flavour flavour) {
  return flavour == Flavour::desktop ? "opengl" : "opengles";
}

std::vector<EglDevice> egl_devices() {
  const char* extensions = egl().query_string(EGL_NO_DISPLAY, EGL_EXTENSIONS);
  if (!lists(extensions, "EGL_EXT_platform_device")) return {nullptr};
  const auto list = egl().extension<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT");
  if (list == nullptr) return {nullptr};
  EGLint count = 0;
  list(0, nullptr, &count);
  std::vector<EglDevice> devices(count);
  if (count == 0 || list(count, devices.data(), &count) == EGL_FALSE) {
    refuse("no EGL driver reports a device");
  }
  devices.resize(count);
  std::ranges::stable_sort(devices, {}, is_software);
  return devices;
}

bool is_software(EglDevice device) {
  const auto describe = egl().extension<PFNEGLQUERYDEVICESTRINGEXTPROC>("eglQueryDeviceStringEXT");
  return device != nullptr && describe != nullptr &&
         lists(describe(device, EGL_EXTENSIONS), "EGL_MESA_device_software");
}

// The display is never terminated, since EGL gives the application the same one.
EglContext::EglContext(EglDevice device, Flavour flavour) : display_(display_of(device)) {
  if (display_ == EGL_NO_DISPLAY || egl().initialize(display_, nullptr, nullptr) == EGL_FALSE) {
    refuse("EGL could not open the device");
  }
  context_ = create_context(display_, flavour);
  if (context_ == EGL_NO_CONTEXT) {
    refuse(flavour == Flavour::desktop ? "the driver lacks OpenGL 4.3"
                                       : "the driver lacks OpenGL ES 3.1");
  }
  if (egl().make_current(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_) == EGL_FALSE) {
    const EGLint error = egl().error();
    egl().destroy_context(display_, context_);
    fail<BackendUnavailable>("the driver cannot work without a window (EGL error {:#x})", error);
  }
}

EglContext::~EglContext() {
  leave();
  egl().destroy_context(display_, context_);
  egl().release_thread();
}

void EglContext::enter() {
  if (is_current_) return;
  is_current_ = egl().make_current(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_) == EGL_TRUE;
  if (!is_current_) fail<DeviceLost>("EGL has shut down (EGL error {:#x})", egl().error());
}

void EglContext::leave() {
  egl().make_current(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  is_current_ = false;
}

Procedure find_procedure(const char* name) { return egl().find(name); }

}  // namespace plait::drivers::gl
