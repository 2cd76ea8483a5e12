#pragma once

#include <GL/glcorearb.h>

#include <set>
#include <string>

#include "drivers/gl/egl.hpp"

namespace plait::drivers::gl {

/// The functions of one context, which only its thread may call. They have the same signatures and
/// constants in OpenGL and OpenGL ES.
struct Api {
  /// Reads the current context. Throws `BackendUnavailable` if it lacks a function.
  explicit Api(Flavour of);

  [[nodiscard]] bool has(const std::string& extension) const;
  [[nodiscard]] bool is_nvidias() const { return string(GL_VENDOR).starts_with("NVIDIA"); }
  [[nodiscard]] std::string string(GLenum name) const;
  [[nodiscard]] std::int64_t integer(GLenum name) const;
  [[nodiscard]] std::int64_t integer(GLenum name, GLuint index) const;
  /// Throws for an error of any call since the last check.
  void check(std::string_view action) const;

  Flavour flavour;
  std::set<std::string> extensions;

  PFNGLGETERRORPROC GetError;
  PFNGLGETSTRINGPROC GetString;
  PFNGLGETSTRINGIPROC GetStringi;
  PFNGLGETINTEGER64VPROC GetInteger64v;
  PFNGLGETINTEGERI_VPROC GetIntegeri_v;
  PFNGLGENBUFFERSPROC GenBuffers;
  PFNGLDELETEBUFFERSPROC DeleteBuffers;
  PFNGLBINDBUFFERPROC BindBuffer;
  PFNGLBINDBUFFERRANGEPROC BindBufferRange;
  PFNGLBUFFERDATAPROC BufferData;
  PFNGLBUFFERSUBDATAPROC BufferSubData;
  PFNGLCOPYBUFFERSUBDATAPROC CopyBufferSubData;
  PFNGLMAPBUFFERRANGEPROC MapBufferRange;
  PFNGLUNMAPBUFFERPROC UnmapBuffer;
  PFNGLCREATESHADERPROGRAMVPROC CreateShaderProgramv;
  PFNGLDELETEPROGRAMPROC DeleteProgram;
  PFNGLGETPROGRAMIVPROC GetProgramiv;
  PFNGLGETPROGRAMINFOLOGPROC GetProgramInfoLog;
  PFNGLUSEPROGRAMPROC UseProgram;
  PFNGLDISPATCHCOMPUTEPROC DispatchCompute;
  PFNGLMEMORYBARRIERPROC MemoryBarrier;
  PFNGLFENCESYNCPROC FenceSync;
  PFNGLDELETESYNCPROC DeleteSync;
  PFNGLCLIENTWAITSYNCPROC ClientWaitSync;
  PFNGLFLUSHPROC Flush;
  PFNGLFINISHPROC Finish;
  PFNGLGENQUERIESPROC GenQueries;
  PFNGLDELETEQUERIESPROC DeleteQueries;
  // Null where the context lacks them.
  PFNGLBUFFERSTORAGEPROC BufferStorage = nullptr;
  PFNGLQUERYCOUNTERPROC QueryCounter = nullptr;
  PFNGLGETQUERYOBJECTUI64VPROC GetQueryObjectui64v = nullptr;
  // Of `GL_EXT_memory_object_fd`, which <GL/glcorearb.h> leaves out.
  void (*GetUnsignedBytei_v)(GLenum name, GLuint index, GLubyte* value) = nullptr;
  void (*CreateMemoryObjects)(GLsizei count, GLuint* names) = nullptr;
  void (*DeleteMemoryObjects)(GLsizei count, const GLuint* names) = nullptr;
  void (*ImportMemoryFd)(GLuint memory, GLuint64 bytes, GLenum type, GLint descriptor) = nullptr;
  void (*BufferStorageMem)(GLenum target, GLsizeiptr bytes, GLuint memory,
                           GLuint64 offset) = nullptr;
};

}  // namespace plait::drivers::gl
