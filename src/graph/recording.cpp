#include "graph/recording.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "graph/blueprint.hpp"
#include "graph/build.hpp"
#include "graph/evaluate.hpp"
#include "graph/origin.hpp"
#include "graph/partition.hpp"
#include "graph/rescue.hpp"
#include "runtime/counters.hpp"
#include "runtime/device.hpp"

namespace plait::graph {
namespace {

using StorageRef = Ref<runtime::Storage>;

thread_local RecordingScope* open_scope = nullptr;

/// Adds the elementwise work on fixed arrays that varying work reads, such as a batch norm's scale.
/// What is larger than its sources, such as unpacked weights, is better recomputed than read.
void add_folded_work(const Snapshot& graph, const std::vector<bool>& varies,
                     std::vector<NodeRef>& fixed) {
  std::vector<std::size_t> source_bytes(graph.size());
  for (Slot slot = 0; slot < graph.size(); ++slot) {
    if (graph.kind(slot) == Kind::data) source_bytes[slot] = graph[slot].bytes();
    for (const Slot input : graph.inputs(slot)) {
      source_bytes[slot] = std::max(source_bytes[slot], source_bytes[input]);
    }
  }
  std::vector<bool> is_read = varies;
  for (Slot slot = graph.size(); slot-- > 0;) {
    if (!is_read[slot]) continue;
    if (!varies[slot] && graph.kind(slot) == Kind::elementwise &&
        graph[slot].bytes() <= source_bytes[slot]) {
      fixed.emplace_back(&graph[slot]);
    } else {
      for (const Slot input : graph.inputs(slot)) is_read[input] = true;
    }
  }
}

void evaluate_what_is_fixed(std::span<const NodeRef> roots, const hal::Caps& caps) {
  std::vector<NodeRef> fixed;
  Snapshot graph;
  graph.take(roots, Snapshot::Purpose::recording);
  std::vector<bool> varies(graph.size());
  for (Slot slot = 0; slot < graph.size(); ++slot) {
    varies[slot] =
        graph[slot].recipe.kind == Kind::placeholder ||
        std::ranges::any_of(graph.inputs(slot), [&](Slot input) { return varies[input]; });
  }
  add_folded_work(graph, varies, fixed);
  for (const Region& region : partition(graph, caps)) {
    for (const Region::Output& output : region.outputs) {
      // A constant is filled in faster than a stored one is copied.
      const Kind kind = graph.kind(output.slot);
      if (varies[output.slot] || kind == Kind::launch || kind == Kind::constant) continue;
      fixed.emplace_back(&graph[output.slot]);
    }
  }
  graph.clear();
  evaluate(fixed);
}

}  // namespace

RecordingScope::RecordingScope() { open_scope = this; }
RecordingScope::~RecordingScope() { open_scope = nullptr; }
bool RecordingScope::is_active() { return open_scope != nullptr; }

void RecordingScope::note_refused_move() {
  if (is_active()) open_scope->has_refused_move_ = true;
}

void refuse_read_while_recording() {
  if (!RecordingScope::is_active()) {
    fail<ValueError>(
        "capture: the array was made while a function was recorded and has no value; return it "
        "from the function");
  }
  fail<ValueError>(
      "capture: {} needs the value of an array, and none is known while a function is recorded",
      OperationScope::current() == std::string_view("array") ? "reading"
                                                             : OperationScope::current());
}

Recording::Recording(std::span<const Parameter> parameters, std::span<const NodeRef> outputs) {
  std::vector<NodeRef> roots;
  for (const NodeRef& output : outputs) {
    outputs_.push_back({output->dtype, output->shape, output->device});
    if (output->bytes() == 0) continue;
    roots.push_back(output);
    if (is_same_opening(output->device, roots.front()->device)) continue;
    fail<Unsupported>("capture: the function gives arrays on {} and {}; capture each device's part",
                      roots.front()->device, output->device);
  }
  if (roots.empty()) return;
  device_ = &runtime::Device::of(roots.front()->device);
  evaluate_what_is_fixed(roots, device_->caps());

  Snapshot graph;
  graph.take(roots, Snapshot::Purpose::recording);
  std::vector<Schedule::Parameter> places;
  places.reserve(parameters.size());
  for (const auto& [node, replacement] : parameters) {
    places.push_back({graph.find(*node), replacement.get() != nullptr});
    const Slot heir = replacement ? graph.find(*replacement) : -1;
    if (places.back().slot >= 0 && heir >= 0) graph.replace(places.back().slot, heir);
  }
  for (const NodeRef& root : roots) results_.push_back(graph.find(*root));
  schedule_ = Schedule(graph, places, results_);

  if (!schedule_.blueprint() || !roots.front()->device.is_automatic()) return;
  constants_ = schedule_.blueprint()->constants_of(graph);
  for (const Slot slot : schedule_.blueprint()->leaves()) {
    const auto place = std::ranges::find(places, slot, &Schedule::Parameter::slot);
    leaves_.push_back(place != places.end() ? Leaf{static_cast<int>(place - places.begin()), {}}
                                            : Leaf{-1, NodeRef(&graph[slot])});
  }
}

Ref<Run> Recording::remember(std::span<const NodeRef> arguments) const {
  std::vector<Node*> leaves;
  leaves.reserve(leaves_.size());
  for (const auto& [parameter, fixed] : leaves_)
    leaves.push_back(fixed ? fixed.get() : arguments[parameter].get());
  return start_run(schedule_.blueprint(), constants_, leaves);
}

std::vector<StorageRef> Recording::bind(std::span<const NodeRef> arguments) const {
  runtime::Stream& stream = device_->stream();
  std::vector<StorageRef> storages;
  storages.reserve(schedule_.variables().size());
  for (const auto& [bytes, parameter, is_written] : schedule_.variables()) {
    if (parameter < 0) {
      storages.push_back(StorageRef::make(*device_, bytes));
      continue;
    }
    constexpr int handle_and_argument = 2;
    const Node& argument = *arguments[parameter];
    const bool is_expendable = argument.owners() == handle_and_argument &&
                               argument.storage->owners() == 1 && !argument.storage->is_external();
    if (!is_written || is_expendable) {
      storages.push_back(argument.storage);
      continue;
    }
    storages.push_back(StorageRef::make(*device_, bytes));
    stream.copy(*storages.back(), *argument.storage);
    runtime::counters.bytes_copied_on_write += static_cast<std::int64_t>(bytes);
  }
  return storages;
}

std::vector<NodeRef> Recording::replay(std::span<const NodeRef> arguments) {
  // All that can run out of memory comes before the first launch, which may overwrite an argument.
  std::vector<NodeRef> nodes;
  nodes.reserve(outputs_.size());
  for (const auto& [dtype, shape, device] : outputs_) {
    nodes.push_back(make_source({}, dtype, shape, device));
  }
  if (device_ == nullptr) return nodes;
  device_->check_not_lost();
  const auto is_kept = [](const NodeRef& node) { return keeps_origins(node->device); };
  const Ref<Run> run = std::ranges::all_of(nodes, is_kept) ? remember(arguments) : Ref<Run>();
  const std::vector<StorageRef> variables = bind(arguments);

  const std::lock_guard lock(replaying_);
  runtime::Doubt doubt;
  try {
    doubt = schedule_.run(device_->stream(), variables);
  } catch (const Error& error) {
    for (std::size_t index = 0;
         const auto& [bytes, parameter, is_written] : schedule_.variables()) {
      const runtime::Storage* storage = variables[index++].get();
      if (is_written && parameter >= 0 && arguments[parameter]->storage.get() == storage)
        mark_spoilt(*arguments[parameter], error);
    }
    throw;
  }
  bool is_pinned = false;
  for (const NodeRef& argument : arguments) {
    doubt.add(argument->doubt);
    is_pinned |= argument->is_pinned;
  }
  for (std::size_t index = 0; const NodeRef& node : nodes) {
    if (node->is_ready()) continue;
    node->doubt = doubt;
    node->is_pinned = is_pinned;
    if (run) node->origin.offer(origin_in(run, results_[index]));
    node->publish(schedule_.result(index++, variables));
  }
  return nodes;
}

}  // namespace plait::graph
