#include "drivers/webgpu/recorder.hpp"

#include <algorithm>
#include <utility>

#include "base/layout.hpp"
#include "drivers/common/dispatch.hpp"

namespace plait::drivers::webgpu {
namespace {

// A submission costs as much as several launches, but the device idles until it comes, and a long
// one makes a desktop's watchdog reset the GPU.
constexpr int most_commands = 32;
constexpr std::size_t most_touched_bytes = std::size_t{64} << 20;
// The device pauses between submissions, for up to 50 µs on an H200. While it has work queued, this
// many large commands can share one.
constexpr std::size_t most_large_commands = 4;

// These bound the memory that wgpu holds for work that has not run.
constexpr std::size_t most_batches_in_flight = 64;
constexpr std::size_t most_written_in_flight = std::size_t{64} << 20;

constexpr std::int64_t uniform_alignment = 256;

std::size_t argument_capacity(const hal::Caps& caps) {
  return most_commands * round_up((caps.max_scalars + 1) * sizeof(Bits), uniform_alignment);
}

}  // namespace

Recorder::Recorder(const Context& context)
    : context_(context),
      api_(context.api),
      argument_buffer_(context.make_buffer(argument_capacity(context.caps),
                                           c::usage::uniform | c::usage::copy_destination)) {}

std::unique_lock<std::mutex> Recorder::lock() {
  context_.refuse_after_fork();
  return std::unique_lock(mutex_);
}

c::Encoder* Recorder::encoder() {
  if (pass_) api_.end_pass(std::exchange(pass_, nullptr).get());
  if (!encoder_) encoder_.reset(api_.create_encoder(context_.device.get(), nullptr));
  return encoder_.get();
}

c::Buffer* Recorder::use(const hal::Binding& binding) {
  auto& buffer = *static_cast<Buffer*>(binding.buffer);
  buffer.last_batch = batch_;
  touched_bytes_ += binding.bytes;
  return buffer.handle.get();
}

void Recorder::count_command() {
  ++commands_;
  const bool can_wait = std::cmp_less(commands_, std::min(in_flight_.size(), most_large_commands));
  const std::size_t bytes = written_bytes_ + (can_wait ? 0 : touched_bytes_);
  if (commands_ >= most_commands || bytes >= most_touched_bytes) submit();
}

// A write lands ahead of the open batch, so a batch that uses the buffer must go first.
void Recorder::write(hal::Binding destination, const std::byte* source) {
  const auto held = lock();
  const auto& buffer = *static_cast<Buffer*>(destination.buffer);
  if (buffer.last_batch == batch_) submit();
  api_.write_buffer(context_.queue.get(), buffer.handle.get(), destination.offset, source,
                    destination.bytes);
  context_.check("an upload");
  written_bytes_ += destination.bytes;
  count_command();
}

void Recorder::copy(hal::Binding destination, hal::Binding source) {
  const auto held = lock();
  api_.copy(encoder(), use(source), source.offset, use(destination), destination.offset,
            source.bytes);
  count_command();
}

void Recorder::copy_out(c::Buffer* staging, hal::Binding source) {
  const auto held = lock();
  api_.copy(encoder(), use(source), source.offset, staging, 0, source.bytes);
  count_command();
}

void Recorder::launch(const hal::Launch& launch) {
  const auto& pipeline = *static_cast<const Pipeline*>(launch.executable);
  const auto held = lock();
  entries_.clear();
  const auto bind = [&](c::Buffer* buffer, std::size_t offset, std::size_t bytes) {
    entries_.push_back({.binding = static_cast<std::uint32_t>(entries_.size()),
                        .buffer = buffer,
                        .offset = offset,
                        .bytes = bytes});
  };
  for (const hal::Binding& binding : launch.buffers) {
    bind(use(binding), binding.offset, bound_bytes(binding, context_.caps));
  }
  const std::size_t start = arguments_.size();
  const std::size_t bytes = pipeline.shader.argument_bytes;
  if (bytes > 0) bind(argument_buffer_.get(), start, bytes);
  const c::GroupDescriptor request{
      .layout = pipeline.layout.get(), .count = entries_.size(), .entries = entries_.data()};
  const c::Owned<c::BindGroup> group(api_.create_group(context_.device.get(), &request));
  context_.check("a launch");

  arguments_.resize(start + round_up(static_cast<std::int64_t>(bytes), uniform_alignment));
  pipeline.shader.scalars.write(launch.scalars, arguments_.data() + start);
  if (!pass_) pass_.reset(api_.begin_pass(encoder(), nullptr));
  api_.set_pipeline(pass_.get(), pipeline.handle.get());
  api_.set_group(pass_.get(), 0, group.get(), 0, nullptr);
  const auto& [x, y, z] = launch.groups;
  api_.dispatch(pass_.get(), x, y, z);
  count_command();
}

void Recorder::stamp_time(Buffer& destination) {
  const auto held = lock();
  const c::QuerySetDescriptor query_request;
  const c::Owned<c::QuerySet> query(api_.create_query_set(context_.device.get(), &query_request));
  const auto resolved =
      context_.make_buffer(sizeof(std::uint64_t), c::usage::query_resolve | c::usage::copy_source);
  const c::TimestampWrites writes{.set = query.get()};
  const c::PassDescriptor request{.timestamps = &writes};
  pass_.reset(api_.begin_pass(encoder(), &request));
  api_.resolve(encoder(), query.get(), 0, 1, resolved.get(), 0);
  api_.copy(encoder(), resolved.get(), 0, use({&destination}), 0, sizeof(std::uint64_t));
  count_command();
}

void Recorder::submit() {
  if (commands_ == 0) return;
  c::Queue* queue = context_.queue.get();
  const c::Owned<c::Commands> commands(api_.finish(encoder(), nullptr));
  encoder_.reset();
  if (!arguments_.empty()) {
    api_.write_buffer(queue, argument_buffer_.get(), 0, arguments_.data(), arguments_.size());
  }
  arguments_.clear();
  ++batch_;
  commands_ = 0;
  touched_bytes_ = 0;
  // wgpu-native aborts when it is given a batch with an error.
  context_.check_or_lose("a batch of commands");

  c::Commands* const batch = commands.get();
  last_submitted_ = api_.submit(queue, 1, &batch);
  const auto on_done = [](std::uint32_t /*status*/, void* recorder, void* submission) {
    static_cast<Recorder*>(recorder)->note_reached(reinterpret_cast<std::uintptr_t>(submission));
  };
  api_.on_work_done(queue, {.function = on_done,
                            .first = this,
                            .second = reinterpret_cast<void*>(std::uintptr_t{last_submitted_})});

  written_in_flight_ += written_bytes_;
  in_flight_.push_back({last_submitted_, std::exchange(written_bytes_, 0)});
  for (; !in_flight_.empty(); in_flight_.pop_front()) {
    const InFlight& oldest = in_flight_.front();
    if (in_flight_.size() > most_batches_in_flight || written_in_flight_ > most_written_in_flight) {
      wait(oldest.submission);
    }
    if (last_reached_ < oldest.submission) break;
    written_in_flight_ -= oldest.written_bytes;
  }
}

Recorder::Submission Recorder::flush() {
  const auto held = lock();
  submit();
  return last_submitted_;
}

void Recorder::note_reached(Submission submission) {
  Submission known = last_reached_;
  while (known < submission && !last_reached_.compare_exchange_weak(known, submission)) {
  }
}

bool Recorder::reached(Submission submission) {
  context_.refuse_after_fork();
  if (last_reached_ < submission) api_.poll(context_.device.get(), 0, nullptr);
  context_.check("a kernel or a copy");
  return last_reached_ >= submission;
}

void Recorder::wait(Submission submission) {
  context_.refuse_after_fork();
  if (last_reached_ < submission) api_.poll(context_.device.get(), 1, &submission);
  context_.check("a kernel or a copy");
  note_reached(submission);
}

}  // namespace plait::drivers::webgpu
