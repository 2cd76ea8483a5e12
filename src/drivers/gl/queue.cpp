#include "drivers/gl/queue.hpp"

#include <cstring>

#include "base/format.hpp"
#include "drivers/common/byte_copy.hpp"
#include "drivers/common/dispatch.hpp"

namespace plait::drivers::gl {
namespace {

/// An upload up to this size is copied and posted, which is cheaper than waiting for the context.
constexpr std::size_t posted_upload_bytes = std::size_t{16} << 10;
/// A wait holds the context, so it is cut into turns between which other threads get their own.
constexpr GLuint64 wait_turn_nanoseconds = 2'000'000;

struct Range {
  GLuint buffer;
  GLintptr offset;
  GLsizeiptr bytes;
};

Range range_of(const hal::Binding& binding) {
  return {static_cast<const Buffer*>(binding.buffer)->name(), static_cast<GLintptr>(binding.offset),
          static_cast<GLsizeiptr>(binding.bytes)};
}

void copy_range(const Api& gl, Range destination, Range source) {
  gl.BindBuffer(GL_COPY_READ_BUFFER, source.buffer);
  gl.BindBuffer(GL_COPY_WRITE_BUFFER, destination.buffer);
  gl.CopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, source.offset, destination.offset,
                       source.bytes);
}

class Event final : public hal::Event {
 public:
  Event(Context& context, bool timed) : context_(context) {
    context_.post([objects = objects_, timed](const Api& gl) {
      if (timed && gl.QueryCounter != nullptr) {
        gl.GenQueries(1, &objects->timer);
        gl.QueryCounter(objects->timer, GL_TIMESTAMP);
      }
      objects->fence = gl.FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
      gl.Flush();
      gl.check("a kernel or a copy");
    });
  }

  ~Event() override {
    context_.discard([objects = objects_](const Api& gl) {
      gl.DeleteSync(objects->fence);
      gl.DeleteQueries(1, &objects->timer);
    });
  }

  bool reached() override { return is_reached_within(0); }
  void wait() override {
    while (!is_reached_within(wait_turn_nanoseconds)) {
    }
  }

  [[nodiscard]] double seconds_since(const hal::Event& earlier) const override {
    const GLuint64 start = static_cast<const Event&>(earlier).nanoseconds();
    return static_cast<double>(nanoseconds() - start) * 1e-9;
  }

 private:
  /// Only the context's thread touches these.
  struct Objects {
    GLsync fence = nullptr;
    GLuint timer = 0;
  };

  bool is_reached_within(GLuint64 nanoseconds) {
    if (is_reached_) return true;
    context_.call([&](const Api& gl) {
      const GLenum status = gl.ClientWaitSync(objects_->fence, 0, nanoseconds);
      gl.check("a kernel or a copy");
      if (status != GL_TIMEOUT_EXPIRED) is_reached_ = true;
    });
    return is_reached_;
  }

  [[nodiscard]] GLuint64 nanoseconds() const {
    GLuint64 time = 0;
    context_.call([&](const Api& gl) {
      if (objects_->timer == 0) fail<Unsupported>("{}: the driver has no timer", gl.flavour);
      gl.GetQueryObjectui64v(objects_->timer, GL_QUERY_RESULT, &time);
    });
    return time;
  }

  Context& context_;
  std::shared_ptr<Objects> objects_ = std::make_shared<Objects>();
  std::atomic<bool> is_reached_{false};
};

/// The host reaches arrays only through staging buffers, since a driver moves a buffer that the
/// host touches out of the GPU's own memory.
class Queue final : public hal::Queue {
 public:
  Queue(Context& context, const hal::Caps& caps) : context_(context), caps_(caps) {
    context_.call([&](const Api& gl) {
      for (GLuint* name : {&upload_staging_, &download_staging_, &arguments_})
        gl.GenBuffers(1, name);
      gl.BindBuffer(GL_UNIFORM_BUFFER, arguments_);
      gl.BufferData(GL_UNIFORM_BUFFER, (caps.max_scalars + 2) * GLsizeiptr{sizeof(Bits)}, nullptr,
                    GL_DYNAMIC_DRAW);
      gl.check("making a queue");
    });
  }

  ~Queue() override {
    context_.discard([names = std::array{upload_staging_, download_staging_, arguments_}](
                         const Api& gl) { gl.DeleteBuffers(names.size(), names.data()); });
  }

  void upload(hal::Binding destination, const std::byte* source) override {
    latest_.reset();
    const auto send = [staging = upload_staging_](const Api& gl, Range to, const std::byte* from) {
      gl.BindBuffer(GL_COPY_READ_BUFFER, staging);
      gl.BufferData(GL_COPY_READ_BUFFER, to.bytes, from, GL_STREAM_DRAW);
      copy_range(gl, to, {staging, 0, to.bytes});
    };
    const Range whole = range_of(destination);
    if (destination.bytes <= posted_upload_bytes) {
      return context_.post([send, whole, bytes = std::vector(source, source + destination.bytes)](
                               const Api& gl) { send(gl, whole, bytes.data()); });
    }
    for (std::size_t start = 0; start < destination.bytes; start += transfer_piece_bytes) {
      context_.call([&](const Api& gl) {
        send(gl, range_of(part_of(destination, start)), source + start);
        gl.Flush();
        gl.check("an upload");
      });
    }
  }

  void download(std::byte* destination, hal::Binding source) override {
    latest_.reset();
    for (std::size_t start = 0; start < source.bytes; start += transfer_piece_bytes) {
      context_.call([&](const Api& gl) {
        const Range piece = range_of(part_of(source, start));
        if (piece.bytes > download_capacity_) {
          gl.BindBuffer(GL_COPY_WRITE_BUFFER, download_staging_);
          gl.BufferData(GL_COPY_WRITE_BUFFER, piece.bytes, nullptr, GL_STREAM_READ);
          gl.check("a download");
          download_capacity_ = piece.bytes;
        }
        copy_range(gl, {download_staging_, 0, piece.bytes}, piece);
        const void* mapped =
            gl.MapBufferRange(GL_COPY_WRITE_BUFFER, 0, piece.bytes, GL_MAP_READ_BIT);
        if (mapped != nullptr) std::memcpy(destination + start, mapped, piece.bytes);
        const bool is_intact = mapped != nullptr && gl.UnmapBuffer(GL_COPY_WRITE_BUFFER) == GL_TRUE;
        gl.check("a download");
        if (!is_intact) fail<DeviceLost>("{}: the driver lost a buffer's contents", gl.flavour);
      });
    }
  }

  void copy(hal::Binding destination, hal::Binding source) override {
    latest_.reset();
    context_.post([to = range_of(destination), from = range_of(source)](const Api& gl) {
      copy_range(gl, to, from);
    });
  }

  void launch(const hal::Launch& launch) override {
    latest_.reset();
    const auto& program = *static_cast<const Program*>(launch.executable);
    std::vector<Range> ranges;
    ranges.reserve(launch.buffers.size());
    for (const hal::Binding& binding : launch.buffers) {
      ranges.push_back(range_of({binding.buffer, binding.offset, bound_bytes(binding, caps_)}));
    }
    std::vector<std::byte> scalars(program.shader.argument_bytes);
    program.shader.scalars.write(launch.scalars, scalars.data());

    auto dispatch = [name = program.name(), groups = launch.groups, arguments = arguments_,
                     ranges = std::move(ranges), scalars = std::move(scalars)](const Api& gl) {
      gl.UseProgram(name);
      for (GLuint binding = 0; const auto& [buffer, offset, bytes] : ranges) {
        gl.BindBufferRange(GL_SHADER_STORAGE_BUFFER, binding++, buffer, offset, bytes);
      }
      if (!scalars.empty()) {
        gl.BindBufferRange(GL_UNIFORM_BUFFER, 0, arguments, 0, std::ssize(scalars));
        gl.BufferSubData(GL_UNIFORM_BUFFER, 0, std::ssize(scalars), scalars.data());
      }
      gl.DispatchCompute(groups[0], groups[1], groups[2]);
      gl.MemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT | GL_BUFFER_UPDATE_BARRIER_BIT);
      // A buffer that stayed bound would outlive its deletion.
      for (GLuint binding = 0; binding < ranges.size(); ++binding) {
        gl.BindBufferRange(GL_SHADER_STORAGE_BUFFER, binding, 0, 0, 0);
      }
      gl.check("a launch");
    };
    // Drivers finish compiling at the first dispatch, which may fail, and must not outlast `exit`.
    if (program.has_run.exchange(true)) return context_.post(std::move(dispatch));
    context_.call(dispatch);
  }

  std::shared_ptr<hal::Event> record(bool timed) override {
    // A new fence takes a while to be signalled even when nothing comes before it.
    if (timed || !latest_) latest_ = std::make_shared<Event>(context_, timed);
    return latest_;
  }

  void wait_for(hal::Event& /*event*/) override {}

 private:
  Context& context_;
  const hal::Caps& caps_;
  GLuint upload_staging_ = 0;
  GLuint download_staging_ = 0;
  GLsizeiptr download_capacity_ = 0;
  GLuint arguments_ = 0;
  std::shared_ptr<hal::Event> latest_;  // null once work has followed it
};

}  // namespace

Buffer::Buffer(Context& context, LargePages& pages, std::size_t bytes) : context_(context) {
  context_.call([&](const Api& gl) {
    gl.check("earlier work");
    gl.GenBuffers(1, &name_);
    gl.BindBuffer(GL_COPY_WRITE_BUFFER, name_);
    memory_ = pages.back(gl, bytes);
    if (memory_ != 0) return;
    const auto size = static_cast<GLsizeiptr>(bytes);
    if (gl.BufferStorage != nullptr) {
      gl.BufferStorage(GL_COPY_WRITE_BUFFER, size, nullptr, 0);
    } else {
      gl.BufferData(GL_COPY_WRITE_BUFFER, size, nullptr, GL_STATIC_COPY);
    }
    // Drivers differ in the error that they give for a size beyond any buffer's.
    if (gl.GetError() == GL_NO_ERROR) return;
    gl.DeleteBuffers(1, &name_);
    gl.check("an allocation");
    fail<OutOfMemory>("{}: no memory for {}", gl.flavour, byte_count(bytes));
  });
}

Buffer::~Buffer() {
  context_.discard([name = name_, memory = memory_](const Api& gl) {
    gl.DeleteBuffers(1, &name);
    if (memory == 0) return;
    gl.Finish();  // Queued work may still use the memory.
    gl.DeleteMemoryObjects(1, &memory);
  });
}

Program::Program(Context& context, codegen::Shader source, std::string_view kernel_name)
    : shader(std::move(source)), context_(context) {
  context_.call([&](const Api& gl) {
    const char* code = shader.text.c_str();
    name_ = gl.CreateShaderProgramv(GL_COMPUTE_SHADER, 1, &code);
    gl.check("compiling a kernel");
    GLint is_linked = GL_FALSE;
    gl.GetProgramiv(name_, GL_LINK_STATUS, &is_linked);
    if (is_linked == GL_TRUE) return;
    std::string log(4096, '\0');
    GLsizei length = 0;
    gl.GetProgramInfoLog(name_, static_cast<GLsizei>(log.size()), &length, log.data());
    gl.DeleteProgram(name_);
    fail<CompileError>("{}: the driver refused kernel {}:\n{}", gl.flavour, quote(kernel_name),
                       log.substr(0, length));
  });
}

Program::~Program() {
  context_.discard([name = name_](const Api& gl) { gl.DeleteProgram(name); });
}

std::unique_ptr<hal::Queue> make_queue(Context& context, const hal::Caps& caps) {
  return std::make_unique<Queue>(context, caps);
}

}  // namespace plait::drivers::gl
