#include "drivers/gl/api.hpp"

#include "base/format.hpp"

namespace plait::drivers::gl {
namespace {

template <class Function>
void load(Function& function, const std::string& name) {
  function = reinterpret_cast<Function>(find_procedure(name.c_str()));
  if (function == nullptr) fail<BackendUnavailable>("the driver lacks {}", name);
}

}  // namespace

Api::Api(Flavour of) : flavour(of) {
  load(GetError, "glGetError");
  load(GetString, "glGetString");
  load(GetStringi, "glGetStringi");
  load(GetInteger64v, "glGetInteger64v");
  load(GetIntegeri_v, "glGetIntegeri_v");
  load(GenBuffers, "glGenBuffers");
  load(DeleteBuffers, "glDeleteBuffers");
  load(BindBuffer, "glBindBuffer");
  load(BindBufferRange, "glBindBufferRange");
  load(BufferData, "glBufferData");
  load(BufferSubData, "glBufferSubData");
  load(CopyBufferSubData, "glCopyBufferSubData");
  load(MapBufferRange, "glMapBufferRange");
  load(UnmapBuffer, "glUnmapBuffer");
  load(CreateShaderProgramv, "glCreateShaderProgramv");
  load(DeleteProgram, "glDeleteProgram");
  load(GetProgramiv, "glGetProgramiv");
  load(GetProgramInfoLog, "glGetProgramInfoLog");
  load(UseProgram, "glUseProgram");
  load(DispatchCompute, "glDispatchCompute");
  load(MemoryBarrier, "glMemoryBarrier");
  load(FenceSync, "glFenceSync");
  load(DeleteSync, "glDeleteSync");
  load(ClientWaitSync, "glClientWaitSync");
  load(Flush, "glFlush");
  load(Finish, "glFinish");
  load(GenQueries, "glGenQueries");
  load(DeleteQueries, "glDeleteQueries");
  for (auto index = static_cast<GLuint>(integer(GL_NUM_EXTENSIONS)); index-- > 0;) {
    extensions.emplace(reinterpret_cast<const char*>(GetStringi(GL_EXTENSIONS, index)));
  }
  // EGL returns an address for any name, so only the extensions say what can be called.
  const bool is_desktop = flavour == Flavour::desktop;
  const std::string suffix = is_desktop ? "" : "EXT";
  if (has(is_desktop ? "GL_ARB_buffer_storage" : "GL_EXT_buffer_storage")) {
    load(BufferStorage, "glBufferStorage" + suffix);
  }
  if (is_desktop || has("GL_EXT_disjoint_timer_query")) {
    load(QueryCounter, "glQueryCounter" + suffix);
    load(GetQueryObjectui64v, "glGetQueryObjectui64v" + suffix);
  }
  if (has("GL_EXT_memory_object_fd")) {
    load(GetUnsignedBytei_v, "glGetUnsignedBytei_vEXT");
    load(CreateMemoryObjects, "glCreateMemoryObjectsEXT");
    load(DeleteMemoryObjects, "glDeleteMemoryObjectsEXT");
    load(ImportMemoryFd, "glImportMemoryFdEXT");
    load(BufferStorageMem, "glBufferStorageMemEXT");
  }
}

bool Api::has(const std::string& extension) const { return extensions.contains(extension); }

std::string Api::string(GLenum name) const {
  const GLubyte* value = GetString(name);
  return value == nullptr ? "" : reinterpret_cast<const char*>(value);
}

std::int64_t Api::integer(GLenum name) const {
  GLint64 value = 0;
  GetInteger64v(name, &value);
  return value;
}

std::int64_t Api::integer(GLenum name, GLuint index) const {
  GLint value = 0;
  GetIntegeri_v(name, index, &value);
  return value;
}

void Api::check(std::string_view action) const {
  const GLenum error = GetError();
  if (error == GL_NO_ERROR) return;
  if (error == GL_OUT_OF_MEMORY) fail<OutOfMemory>("{}: no memory for {}", flavour, action);
  if (error == GL_CONTEXT_LOST)
    fail<DeviceLost>("{}: the GPU was reset during {}", flavour, action);
  fail<DeviceLost>("{}: {} failed with error {:#x}", flavour, action, error);
}

}  // namespace plait::drivers::gl
