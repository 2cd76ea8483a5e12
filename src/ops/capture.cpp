#include "plait/capture.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/hash.hpp"
#include "graph/evaluate.hpp"
#include "graph/recording.hpp"
#include "graph/rescue.hpp"
#include "graph/transfer.hpp"
#include "ops/common.hpp"
#include "ops/gradient/tape.hpp"
#include "runtime/device.hpp"
#include "runtime/fallback.hpp"

namespace plait {
namespace {

using graph::NodeRef;

struct Recorded {
  /// Its outputs are the results, then the new value of each argument in `assigned`. Null if
  /// fallback takes part of the work to another device, so that the function has to be called.
  std::unique_ptr<graph::Recording> recording;
  std::vector<std::size_t> assigned;
  std::string structure;
};

Device place_of(std::span<const NodeRef> values) {
  const graph::Node* leader = nullptr;
  for (const NodeRef& value : values) {
    if (leader == nullptr || graph::draws_work_from(*value, *leader)) leader = value.get();
  }
  return leader != nullptr ? leader->device : Device();
}

/// The arguments' nodes, evaluated, with the automatic ones brought to one device.
std::vector<NodeRef> ready_values(std::span<Array* const> arguments) {
  const ops::Operation operation("capture");
  std::vector<NodeRef> values;
  values.reserve(arguments.size());
  for (const Array* argument : arguments) values.push_back(ops::node_of(*argument));
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    graph::evaluate(values);
    for (NodeRef& value : values) {
      if (value->successor.get() != nullptr) value = NodeRef(&graph::current(*value));
    }
    const Device device = place_of(values);
    for (NodeRef& value : values) {
      if (!value->device.is_automatic() || graph::is_same_opening(value->device, device)) continue;
      value = graph::brought_to(value, device);
      has_moved = true;
    }
  }
  return values;
}

Digest signature_of(std::span<const NodeRef> arguments, std::string_view key) {
  Fingerprint print;
  const auto add_device = [&](const Device& device) {
    print << reinterpret_cast<std::uintptr_t>(&runtime::Device::of(device))
          << device.is_automatic();
  };
  print << key;
  // Where the function's new arrays go matters only if no argument draws them to its own device.
  if (arguments.empty()) add_device(Device());
  for (const NodeRef& argument : arguments) {
    const graph::Node& node = *argument;
    add_device(node.device);
    print << node.dtype << node.shape.rank();
    for (const std::int64_t size : node.shape) print << size;
  }
  return print.digest();
}

Recorded record(std::span<const NodeRef> arguments, Recordings::Function function) {
  std::vector<graph::Recording::Parameter> parameters;
  std::vector<Array> stand_ins;
  for (const NodeRef& argument : arguments) {
    runtime::Device::of(argument->device).check_not_lost();
    parameters.push_back({graph::make_source({.kind = graph::Kind::placeholder}, argument->dtype,
                                             argument->shape, argument->device)});
    stand_ins.push_back(ArrayAccess::wrap(parameters.back().placeholder));
  }
  Recorded recorded;
  std::vector<NodeRef> outputs;
  {
    graph::RecordingScope scope;
    try {
      Recordings::Results results = function(stand_ins);
      recorded.structure = std::move(results.structure);
      for (const Array& result : results.arrays) outputs.push_back(ops::node_of(result));
    } catch (...) {  // A binding may have wrapped the refusal in an exception of its own.
      if (!scope.has_refused_move()) throw;
    }
    if (scope.has_refused_move()) return {};
  }
  const ops::Operation operation("capture");
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    NodeRef value = ops::node_of(stand_ins[index]);
    if (value.get() == parameters[index].placeholder.get()) continue;
    parameters[index].replacement = value;
    recorded.assigned.push_back(index);
    outputs.push_back(std::move(value));
  }
  runtime::Device::of(outputs.empty() ? place_of(arguments) : outputs.front()->device).attempt([&] {
    recorded.recording = std::make_unique<graph::Recording>(parameters, outputs);
  });
  return recorded;
}

/// A replay is opaque to a gradient, and the function may close over any array of this thread's.
bool needs_tracing(std::span<Array* const> arguments) {
  return ops::Tape::any_is_open() &&
         (ops::Tape::is_open_here() || std::ranges::any_of(arguments, [](const Array* each) {
            return ops::Tape::traces(*each);
          }));
}

/// Inside another recording or a gradient, the function simply becomes part of that.
Recordings::Results call_inline(std::span<Array* const> arguments, Recordings::Function function) {
  std::vector<Array> values;
  values.reserve(arguments.size());
  for (const Array* argument : arguments) values.push_back(*argument);
  const std::vector<Array> given = values;
  Recordings::Results results = function(values);
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (&ArrayAccess::node(values[index]) == &ArrayAccess::node(given[index])) continue;
    *arguments[index] = values[index];
  }
  return results;
}

}  // namespace

struct Recordings::State {
  std::mutex mutex;
  std::map<Digest, Recorded> known;

  /// The function may run for long or take locks of its own, so two threads may both record it.
  const Recorded& find_or_record(std::span<const NodeRef> arguments, std::string_view key,
                                 Function function) {
    const Digest signature = signature_of(arguments, key);
    std::unique_lock lock(mutex);
    if (const auto found = known.find(signature); found != known.end()) return found->second;
    lock.unlock();
    Recorded recorded = record(arguments, function);
    lock.lock();
    return known.try_emplace(signature, std::move(recorded)).first->second;
  }
};

Recordings::Recordings() : state_(std::make_shared<State>()) {}

std::size_t Recordings::size() const {
  const std::lock_guard lock(state_->mutex);
  return state_->known.size();
}

Recordings::Results Recordings::call(std::span<Array* const> arguments, std::string_view key,
                                     Function function) const {
  if (graph::RecordingScope::is_active() || needs_tracing(arguments))
    return call_inline(arguments, function);
  std::vector<Array> moved;  // in place of the arguments, once those have had to leave their device
  std::vector<Array*> moved_handles;
  const Recorded* found = nullptr;
  std::vector<NodeRef> outputs;
  for (std::span<Array* const> given = arguments; found == nullptr; given = moved_handles) {
    std::vector<NodeRef> values = ready_values(given);
    const Device device = place_of(values);
    try {
      const Recorded& recorded = state_->find_or_record(values, key, function);
      if (!recorded.recording) break;
      const ops::Operation operation("capture");
      outputs =
          runtime::Device::of(device).attempt([&] { return recorded.recording->replay(values); });
      found = &recorded;
    } catch (const Error& error) {
      const std::optional<Device> next = runtime::fall_back(device, error);
      if (!next || (values.empty() && !runtime::Device::of(device).is_lost())) throw;
      moved.clear();
      for (NodeRef& twin : graph::twins_on(*next, values, error))
        moved.push_back(ArrayAccess::wrap(std::move(twin)));
      moved_handles.clear();
      for (Array& each : moved) moved_handles.push_back(&each);
    }
  }
  if (found == nullptr) return call_inline(arguments, function);
  const Recorded& recorded = *found;
  const std::size_t count = outputs.size() - recorded.assigned.size();
  Results results{{}, recorded.structure};
  results.arrays.reserve(count);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    Array output = ArrayAccess::wrap(std::move(outputs[index]));
    if (index < count) {
      results.arrays.push_back(std::move(output));
    } else {
      *arguments[recorded.assigned[index - count]] = std::move(output);
    }
  }
  return results;
}

}  // namespace plait
