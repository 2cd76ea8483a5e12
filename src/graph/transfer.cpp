#include "graph/transfer.hpp"

#include "base/environment.hpp"
#include "base/interrupt.hpp"
#include "graph/build.hpp"
#include "graph/evaluate.hpp"
#include "graph/origin.hpp"
#include "graph/recording.hpp"
#include "graph/rescue.hpp"
#include "runtime/event.hpp"
#include "runtime/fallback.hpp"

namespace plait::graph {
namespace {

using StorageRef = Ref<runtime::Storage>;

NodeRef upload_once(const std::byte* data, Dtype dtype, const Shape& shape, const Device& device) {
  NodeRef node = make_source({}, dtype, shape, device);
  if (node->is_ready()) return node;
  runtime::Device& place = runtime::Device::of(node->device);
  place.attempt([&] {
    auto storage = StorageRef::make(place, node->bytes());
    place.stream().upload(*storage, data);
    node->publish(std::move(storage));
  });
  return node;
}

NodeRef upload_anywhere(const std::byte* data, Dtype dtype, const Shape& shape, Device device) {
  for (bool is_pinned = false;;) {
    device = runtime::usable(device);
    try {
      NodeRef node = upload_once(data, dtype, shape, device);
      node->is_pinned |= is_pinned;
      return node;
    } catch (const Error& error) {
      const std::optional<Device> next = runtime::fall_back(device, error);
      if (!next) throw;
      is_pinned |= runtime::cause_of(error) != Fallback::Cause::device_lost;
      device = *next;
    }
  }
}

void keep_copy(Node& node, const std::byte* data) {
  if (!keeps_origins(node.device) || !node.storage || node.origin.get() != nullptr) return;
  if (Ref<Origin> copy = copy_as_origin(data, node.bytes())) node.origin.offer(std::move(copy));
}

/// Null where the two devices cannot reach each other, or `target` is in trouble.
NodeRef copy_between_peers(const Node& node, const Device& target) {
  runtime::Device& from = runtime::Device::of(node.device);
  runtime::Device& to = runtime::Device::of(target);
  const bool must_pass_host = keeps_origins(target) && node.origin.get() == nullptr;
  if (node.device.backend() != target.backend() || must_pass_host) return {};
  from.stream().will_read(*node.storage);
  from.stream().record()->wait();
  try {
    NodeRef copy = make_source({}, node.dtype, node.shape, target);
    if (!is_same_opening(copy->device, target)) return {};
    auto storage = StorageRef::make(to, node.bytes());
    runtime::Stream& stream = to.stream();
    stream.will_write(*storage);
    bool has_copied = false;
    stream.with_queue([&](hal::Queue& queue) {
      has_copied = queue.copy_from_peer(storage->binding(), node.storage->binding());
    });
    if (!has_copied) return {};
    stream.record()->wait();
    copy->publish(std::move(storage));
    return copy;
  } catch (const Error&) {
    return {};  // The way through the host meets the same trouble, and knows whose it is.
  }
}

/// A download in flight. If it fails, an ordinary one takes its place.
class Arrival final : public EventState {
 public:
  Arrival(NodeRef node, std::byte* destination, std::shared_ptr<hal::Event> end)
      : EventState(runtime::Device::of(node->device), std::move(end)),
        node_(std::move(node)),
        destination_(destination) {}

  ~Arrival() override {
    try {
      const InterruptScope uninterrupted(nullptr);
      Arrival::wait();
    } catch (const std::exception& error) {
      log_line(error.what());
    }
  }

  bool ready() override {
    try {
      if (!EventState::ready()) return false;
    } catch (const Error& error) {
      log_line(error.what());
    }
    wait();
    return true;
  }

  void wait() override {
    const std::lock_guard lock(mutex_);
    if (!node_) return;
    try {
      EventState::wait();
      device.attempt([&] { node_->doubt.raise(); });
    } catch (const Error& error) {
      if (!runtime::cause_of(error)) throw;
      device.drain();
      download(node_, destination_);
    }
    node_ = {};
  }

 private:
  std::mutex mutex_;
  NodeRef node_;  // null once it has arrived
  std::byte* destination_;
};

}  // namespace

NodeRef upload(const std::byte* data, Dtype dtype, const Shape& shape, Device device) {
  NodeRef node = upload_anywhere(data, dtype, shape, device);
  keep_copy(*node, data);
  return node;
}

void with_value(const NodeRef& given, FunctionRef<void(Node&)> use) {
  for (NodeRef node(&current(*given));; node = NodeRef(&current(*node))) {
    evaluate(node);
    if (node->successor.get() != nullptr) continue;
    try {
      return runtime::Device::of(node->device).attempt([&] { use(*node); });
    } catch (const Error& error) {
      if (!rescue({&node, 1}, error)) throw;
    }
  }
}

void download(const NodeRef& node, std::byte* destination) {
  with_value(node, [&](const Node& value) {
    value.doubt.raise();
    if (value.storage)
      runtime::Device::of(value.device).stream().download(destination, *value.storage);
  });
}

void read(const NodeRef& node, std::byte* destination) {
  if (RecordingScope::is_active()) refuse_read_while_recording();
  download(node, destination);
}

Event start_read(const NodeRef& node, std::byte* destination) {
  if (RecordingScope::is_active()) refuse_read_while_recording();
  std::shared_ptr<Arrival> arrival;
  with_value(node, [&](Node& value) {
    runtime::Stream& stream = runtime::Device::of(value.device).stream();
    stream.will_read(*value.storage);
    stream.with_queue([&](hal::Queue& queue) {
      queue.start_download(destination, value.storage->binding());
      arrival = std::make_shared<Arrival>(NodeRef(&value), destination, queue.record(false));
    });
  });
  return EventAccess::wrap(std::move(arrival));
}

Export::Export(const Node& node, const Device& target) : node_(node), target_(target) {
  node.doubt.raise();
  if (!node.storage) return;
  peer_copy_ = copy_between_peers(node, target);
  if (peer_copy_) return;
  if (node.device.kind() == DeviceKind::cpu) {
    const hal::Binding binding = node.storage->binding();
    data_ = binding.buffer->host_pointer() + binding.offset;
    return;
  }
  staged_.reset(new std::byte[node.bytes()]);
  runtime::Device::of(node.device).stream().download(staged_.get(), *node.storage);
  data_ = staged_.get();
}

NodeRef Export::deliver() && {
  NodeRef copy = peer_copy_ ? std::move(peer_copy_)
                            : upload_anywhere(data_, node_.dtype, node_.shape, target_);
  if (Origin* origin = node_.origin.get(); origin != nullptr && keeps_origins(copy->device)) {
    copy->origin.offer(Ref<Origin>(origin));
  } else if (keeps_origins(copy->device) && node_.device.kind() == DeviceKind::cpu &&
             node_.device.is_automatic() && node_.storage && !node_.storage->is_external()) {
    // Sharing the memory keeps a device that comes and goes from piling up copies.
    auto shared = Ref<Origin>::make();
    shared->on_host = node_.storage;
    shared->host = node_.device;
    shared->held_bytes = node_.bytes();
    copy->origin.offer(std::move(shared));
  } else if (data_ != nullptr) {
    keep_copy(*copy, data_);
  }
  return copy;
}

NodeRef moved_to(const NodeRef& node, Device device) {
  device = runtime::usable(device);
  NodeRef value(&current(*node));
  std::optional<Export> leaving;
  if (!is_same_opening(value->device, device)) {
    with_value(value, [&](Node& ready) {
      value = NodeRef(&ready);
      if (!is_same_opening(ready.device, device)) leaving.emplace(ready, device);
    });
  }
  if (leaving) return std::move(*leaving).deliver();
  if (value->device.is_automatic() == device.is_automatic()) return value;
  return make_source({.kind = Kind::reshape, .inputs = {value}}, value->dtype, value->shape,
                     device);
}

NodeRef brought_to(const NodeRef& node, const Device& device) {
  NodeRef moved;
  try {
    moved = moved_to(node, device);
  } catch (const ValueError&) {
    RecordingScope::note_refused_move();
    throw;
  }
  const bool rises = moved->device.is_automatic() && moved->is_ready() && !moved->is_pinned &&
                     draws_work_from(*moved, current(*node));
  if (rises) succeed(current(*node), moved);
  return moved;
}

}  // namespace plait::graph
