#include "drivers/webgpu/context.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "base/environment.hpp"
#include "base/format.hpp"
#include "base/processor.hpp"
#include "drivers/common/dispatch.hpp"

namespace plait::drivers::webgpu {
namespace {

/// More would only make a fused kernel's bind group slow to create.
constexpr std::uint32_t most_buffers = 64;

struct Failure {
  c::ErrorType type;
  std::string message;
};

/// wgpu-native reports an error on the thread of the call that has it, before that call returns.
/// This is a plain pointer so that it still works while a thread's objects are being destroyed.
thread_local Failure* first_failure = nullptr;

std::unique_ptr<Failure> take_failure() {
  return std::unique_ptr<Failure>(std::exchange(first_failure, nullptr));
}

void note_failure(c::Device* const* /*device*/, c::ErrorType type, c::Text message, void* /*first*/,
                  void* /*second*/) {
  if (first_failure == nullptr) first_failure = new Failure{type, std::string(message.view())};
}

std::string_view name_of(c::BackendType backend) {
  switch (backend) {
    case c::BackendType::directx12: return "DirectX 12";
    case c::BackendType::metal: return "Metal";
    case c::BackendType::vulkan: return "Vulkan";
  }
  return "another API";
}

hal::Caps query_caps(const c::Api& api, c::Adapter* adapter, const c::Limits& limits) {
  c::AdapterInfo info;
  api.adapter_info(adapter, &info);
  hal::Caps caps{
      .name = std::string(info.device.view()),
      .driver = text("wgpu-native {}.{}.{} on {}, {}", api.version >> 24, api.version >> 16 & 0xff,
                     api.version >> 8 & 0xff, name_of(info.backend), info.description.view())};
  caps.architecture = info.architecture.view();
  if (info.type == c::AdapterType::cpu) caps.kind = DeviceKind::software;
  caps.exact_exp2 = has_exact_exp2(info.vendor_id);
  const bool is_integrated = info.type == c::AdapterType::integrated;
  api.free_adapter_info(info);

  caps.memory_bytes = host_memory_bytes();
  caps.max_buffer_bytes =
      usable_binding_bytes(std::min(limits.storage_binding_bytes, limits.buffer_bytes));
  caps.max_buffers = static_cast<int>(std::min(limits.storage_buffers, most_buffers));
  caps.max_group_threads =
      static_cast<int>(std::bit_floor(std::min(limits.group_threads, limits.group_size[0])));
  caps.max_groups.fill(limits.groups);
  caps.shared_bytes = limits.shared_bytes;
  caps.tile_bytes = 128;  // On an H200, tiles twice as large take over twice as long.
  caps.features = {.float16 = api.adapter_has(adapter, c::Feature::float16) != 0,
                   .ray_tracing = api.adapter_has(adapter, c::Feature::ray_queries) != 0,
                   .unified_memory = is_integrated || caps.kind == DeviceKind::software,
                   .low_power = is_integrated};
  caps.compute_units = likely_compute_units(caps);
  return caps;
}

}  // namespace

Context::Context(c::Adapter* adapter) : fork_generation_(fork_generation()) {
  api.adapter_limits(adapter, &limits);
  caps = query_caps(api, adapter, limits);
  const c::Feature timestamps = c::Feature::timestamps;
  has_timer = api.adapter_has(adapter, timestamps) != 0;

  c::DeviceDescriptor request{
      .feature_count = has_timer ? 1U : 0U, .features = &timestamps, .limits = &limits};
  request.on_error.function = note_failure;
  request.on_loss.first = &is_lost_;
  request.on_loss.function = [](c::Device* const*, std::uint32_t, c::Text, void* is_lost, void*) {
    *static_cast<std::atomic<bool>*>(is_lost) = true;
  };
  // wgpu-native answers before the request returns.
  std::string refusal;
  const auto answer = [](std::uint32_t status, c::Device* made, c::Text message, void* result,
                         void* reason) {
    if (status == c::success) static_cast<c::Owned<c::Device>*>(result)->reset(made);
    *static_cast<std::string*>(reason) = message.view();
  };
  api.request_device(adapter, &request, {.function = answer, .first = &device, .second = &refusal});
  if (!device) fail<BackendUnavailable>("{} could not be opened: {}", caps.name, refusal);
  queue.reset(api.device_queue(device.get()));
}

void Context::refuse_after_fork() const { drivers::refuse_after_fork(fork_generation_, "webgpu"); }

void Context::check(std::string_view action) const {
  const std::unique_ptr<Failure> failure = take_failure();
  if (is_lost_) fail<DeviceLost>("webgpu: {} was lost during {}", caps.name, action);
  if (!failure) return;
  if (failure->type == c::ErrorType::out_of_memory) {
    fail<OutOfMemory>("webgpu: no memory for {}", action);
  }
  fail<Unsupported>("webgpu: {} failed: {}", action, failure->message);
}

void Context::check_or_lose(std::string_view action) const {
  try {
    check(action);
  } catch (const Error& error) {
    is_lost_ = true;
    throw DeviceLost(error.what());
  }
}

c::Owned<c::Buffer> Context::make_buffer(std::size_t bytes, std::uint64_t usage) const {
  refuse_after_fork();
  const c::BufferDescriptor request{.usage = usage, .bytes = bytes};
  c::Owned<c::Buffer> buffer(api.create_buffer(device.get(), &request));
  // The request is valid but for its size, and wgpu may call a lack of memory a validation error.
  if (take_failure() && !is_lost_) fail<OutOfMemory>("webgpu: no memory for {}", byte_count(bytes));
  check("an allocation");
  return buffer;
}

Buffer::Buffer(const Context& context, std::size_t bytes)
    : handle(context.make_buffer(
          bytes, c::usage::storage | c::usage::copy_source | c::usage::copy_destination)) {}

Pipeline::Pipeline(const Context& context, const ir::Kernel& kernel)
    : shader(codegen::to_wgsl(kernel, shader_options(context.caps))) {
  context.refuse_after_fork();
  const auto& [x, y, z] = context.limits.group_size;
  check_group_size(kernel, {x, y, z}, context.caps);
  const auto check_compiled = [&] {
    if (const auto failure = take_failure()) {
      fail<CompileError>("webgpu: wgpu refused kernel {}:\n{}", quote(kernel.name),
                         failure->message);
    }
    context.check("compiling a kernel");
  };
  const c::Api& api = context.api;
  c::Device* device = context.device.get();

  const c::WgslSource source{.code = std::string_view(shader.text)};
  const c::Labelled module_request{.next = &source};
  const c::Owned<c::ShaderModule> module(api.create_module(device, &module_request));
  check_compiled();

  std::vector<c::LayoutEntry> entries;
  const auto add_entry = [&](c::BindingType type) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()), .type = type});
  };
  for (const bool is_writable : shader.writable) {
    add_entry(is_writable ? c::BindingType::storage : c::BindingType::read_only_storage);
  }
  if (shader.argument_bytes > 0) add_entry(c::BindingType::uniform);
  const c::List<c::LayoutEntry> group_request{.count = entries.size(), .items = entries.data()};
  layout.reset(api.create_group_layout(device, &group_request));
  c::BindGroupLayout* const group = layout.get();
  const c::List<c::BindGroupLayout*> layout_request{.count = 1, .items = &group};
  const c::Owned<c::PipelineLayout> groups(api.create_pipeline_layout(device, &layout_request));
  const c::PipelineDescriptor request{
      .layout = groups.get(), .module = module.get(), .entry = std::string_view(shader.entry)};
  handle.reset(api.create_pipeline(device, &request));
  check_compiled();
}

}  // namespace plait::drivers::webgpu
