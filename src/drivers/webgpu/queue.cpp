#include "drivers/webgpu/queue.hpp"

#include <cstring>
#include <thread>

#include "base/format.hpp"
#include "drivers/common/byte_copy.hpp"
#include "drivers/common/word_queue.hpp"

namespace plait::drivers::webgpu {
namespace {

/// Reads device memory through a buffer that the host can map.
class Reader {
 public:
  Reader(const Context& context, Recorder& recorder) : context_(context), recorder_(recorder) {}

  void read(std::byte* destination, const hal::Binding& source) {
    const hal::Binding words = words_around(source);
    if (words.bytes > capacity_) {
      staging_ = context_.make_buffer(words.bytes, c::usage::map_read | c::usage::copy_destination);
      capacity_ = words.bytes;
    }
    recorder_.copy_out(staging_.get(), words);
    recorder_.wait(recorder_.flush());
    const auto* mapped = static_cast<const std::byte*>(map(words.bytes));
    std::memcpy(destination, mapped + (source.offset - words.offset), source.bytes);
    context_.api.unmap(staging_.get());
  }

 private:
  const void* map(std::size_t bytes) {
    status_ = 0;
    const auto answer = [](std::uint32_t outcome, c::Text, void* result, void*) {
      *static_cast<std::atomic<std::uint32_t>*>(result) = outcome;
    };
    context_.api.map(staging_.get(), c::usage::map_read, 0, bytes,
                     {.function = answer, .first = &status_});
    while (status_ == 0) {
      context_.api.poll(context_.device.get(), 0, nullptr);
      if (status_ == 0) std::this_thread::yield();
    }
    context_.check("a download");
    if (status_ != c::success) fail<DeviceLost>("webgpu: a buffer could not be read back");
    return context_.api.mapped_range(staging_.get(), 0, bytes);
  }

  const Context& context_;
  Recorder& recorder_;
  c::Owned<c::Buffer> staging_;
  std::size_t capacity_ = 0;
  /// Of the mapping. The answer comes on whichever thread polls the device next.
  std::atomic<std::uint32_t> status_;
};

class Event final : public hal::Event {
 public:
  Event(const Context& context, Recorder& recorder, bool timed)
      : context_(context), recorder_(recorder) {
    if (timed && context.has_timer) {
      time_ = std::make_unique<Buffer>(context, sizeof(std::uint64_t));
      recorder.stamp_time(*time_);
    }
    submission_ = recorder.flush();
  }

  bool reached() override { return recorder_.reached(submission_); }
  void wait() override { recorder_.wait(submission_); }

  [[nodiscard]] double seconds_since(const hal::Event& earlier) const override {
    const std::uint64_t start = static_cast<const Event&>(earlier).ticks();
    return static_cast<double>(ticks() - start) * 1e-9 *
           context_.api.nanoseconds_per_tick(context_.queue.get());
  }

 private:
  [[nodiscard]] std::uint64_t ticks() const {
    if (!time_) fail<Unsupported>("{} has no timer", context_.caps.name);
    std::uint64_t ticks = 0;
    Reader(context_, recorder_)
        .read(reinterpret_cast<std::byte*>(&ticks), {time_.get(), 0, sizeof ticks});
    return ticks;
  }

  const Context& context_;
  Recorder& recorder_;
  std::unique_ptr<Buffer> time_;
  Recorder::Submission submission_ = 0;
};

class Queue final : public WordQueue {
 public:
  Queue(const Context& context, Recorder& recorder)
      : context_(context), recorder_(recorder), reader_(context, recorder) {}

  void download(std::byte* destination, hal::Binding source) override {
    for (std::size_t start = 0; start < source.bytes; start += transfer_piece_bytes) {
      reader_.read(destination + start, part_of(source, start));
    }
  }

  std::shared_ptr<hal::Event> record(bool timed) override {
    return std::make_shared<Event>(context_, recorder_, timed);
  }

 private:
  std::unique_ptr<hal::Buffer> allocate(std::size_t bytes) override {
    return std::make_unique<Buffer>(context_, bytes);
  }
  std::unique_ptr<hal::Executable> compile(const ir::Kernel& kernel) override {
    return std::make_unique<Pipeline>(context_, kernel);
  }
  void write_words(hal::Binding destination, const std::byte* source) override {
    recorder_.write(destination, source);
  }
  void copy_words(hal::Binding destination, hal::Binding source) override {
    recorder_.copy(destination, source);
  }
  void dispatch(const hal::Launch& launch, std::span<const hal::Binding> /*given*/) override {
    recorder_.launch(launch);
  }

  [[nodiscard]] bool must_part(const hal::Launch& launch, std::size_t written,
                               std::size_t read) const override {
    const std::vector<bool>& writable =
        static_cast<const Pipeline*>(launch.executable)->shader.writable;
    return writable[written] && !writable[read];
  }

  const Context& context_;
  Recorder& recorder_;
  Reader reader_;
};

}  // namespace

std::unique_ptr<hal::Queue> make_queue(const Context& context, Recorder& recorder) {
  return std::make_unique<Queue>(context, recorder);
}

}  // namespace plait::drivers::webgpu
