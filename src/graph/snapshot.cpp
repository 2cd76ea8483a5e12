#include "graph/snapshot.hpp"

#include <algorithm>

#include "graph/origin.hpp"
#include "graph/recording.hpp"
#include "runtime/device.hpp"

namespace plait::graph {
namespace {

using State = Node::State;

constexpr Slot directly_searched = 8;

void unclaim(Node& node) {
  node.state.store(State::pending, std::memory_order_release);
  node.state.notify_all();
}

void fill(Node& node) {
  runtime::Device& device = runtime::Device::of(node.device);
  auto storage = Ref<runtime::Storage>::make(device, node.bytes());
  node.recipe.fill([&](const std::byte* data) { device.stream().upload(*storage, data); });
  if (keeps_origins(node.device)) {
    auto origin = Ref<Origin>::make();
    origin->fill = std::move(node.recipe.fill);
    node.origin.offer(std::move(origin));
  }
  node.publish(std::move(storage));
}

void add_to(Fingerprint& print, const Invocation& invocation) {
  print << static_cast<const void*>(invocation.routine) << invocation.inputs << invocation.scalars
        << invocation.results.size();
  for (const auto& [dtype, shape, initial] : invocation.results) {
    print << dtype << initial << shape.rank();
    for (const std::int64_t size : shape) print << size;
  }
}

}  // namespace

void Snapshot::take(std::span<const NodeRef> wanted, Purpose purpose) {
  purpose_ = purpose;
  claim(wanted);
  std::vector<NodeRef> ordered;
  for (const Entry& entry : entries_) {
    if (entry.edge_count > 0 && entry.node->milestone != 0) ordered.push_back(entry.node);
  }
  if (!ordered.empty()) {
    std::ranges::stable_sort(ordered, {}, [](const NodeRef& node) { return node->milestone; });
    ordered.insert(ordered.end(), wanted.begin(), wanted.end());
    clear();
    claim(ordered);
    ordered.clear();  // They would count as handles.
  }
  keep_what_is_recomputed();
  find_reusable();
}

void Snapshot::claim(std::span<const NodeRef> wanted) {
  while (const NodeRef contested = try_take(wanted)) {
    // Waiting while holding claims could deadlock with a thread that waits for one of them.
    clear();
    contested->state.wait(State::claimed);
  }
}

NodeRef Snapshot::try_take(std::span<const NodeRef> wanted) {
  for (const NodeRef& root : wanted) {
    if (!enter(*root)) return root;
    while (!path_.empty()) {
      const std::vector<NodeRef>& inputs = path_.back().node->recipe.inputs;
      if (path_.back().next_input == inputs.size() || path_.back().is_cut) {
        finish_top();
      } else if (const NodeRef& input = inputs[path_.back().next_input++]; !enter(*input)) {
        return input;
      }
    }
    entries_[find(*root)].wanted = true;
  }
  return {};
}

bool Snapshot::enter(Node& node) {
  if (find(node) >= 0) return true;
  State state = node.state.load(std::memory_order_acquire);
  if (state == State::pending && node.state.compare_exchange_strong(state, State::claimed)) {
    const bool is_cut = purpose_ == Purpose::rebuilding &&
                        (node.recipe.kind == Kind::deferred || node.successor.get() != nullptr);
    path_.push_back({&node, 0, is_cut});
    return true;
  }
  if (state == State::ready && node.is_spoilt && purpose_ != Purpose::rebuilding &&
      keeps_origins(node.device))
    node.recipe.fill({});
  if (state == State::ready) append(node, Kind::data);
  return state == State::ready;
}

void Snapshot::finish_top() {
  Node& node = *path_.back().node;
  const bool is_cut = path_.back().is_cut;
  if (node.recipe.kind == Kind::deferred && !is_cut) fill(node);
  const bool is_placeholder = node.recipe.kind == Kind::placeholder;
  if (is_placeholder && purpose_ != Purpose::recording) refuse_read_while_recording();
  const bool is_leaf = is_cut || is_placeholder || node.is_ready();
  Entry& entry = entries_[append(node, is_leaf ? Kind::data : node.recipe.kind)];
  path_.pop_back();
  if (is_leaf) return;
  entry.first_edge = edges_.size();
  entry.edge_count = node.recipe.inputs.size();
  for (const NodeRef& input : node.recipe.inputs) {
    edges_.push_back(find(*input));
    ++entries_[edges_.back()].readers;
  }
}

Slot Snapshot::find(const Node& node) const {
  for (Slot slot = std::min(size(), directly_searched); slot-- > 0;) {
    if (entries_[slot].node.get() == &node) return slot;
  }
  return later_slots_.find(&node);
}

Slot Snapshot::append(Node& node, Kind kind) {
  const Slot slot = size();
  if (slot >= directly_searched) later_slots_.add(&node, slot);
  entries_.push_back({NodeRef(&node), kind});
  return slot;
}

// A handle alone is no reason to store a value, since C++ keeps every temporary of a statement
// alive. But work that comes up a second time is stored at the first node that a handle can still
// reach, so that nothing is computed more than twice.
void Snapshot::keep_what_is_recomputed() {
  for (Slot slot = 0; slot < size(); ++slot) {
    Entry& entry = entries_[slot];
    if (entry.edge_count == 0) continue;
    const bool computes = entry.kind != Kind::view && entry.kind != Kind::reshape;
    entry.is_stale =
        (computes && entry.node->was_fused) || std::ranges::any_of(inputs(slot), [&](Slot input) {
          return entries_[input].is_stale && !entries_[input].wanted;
        });
    const bool is_reachable = entry.node->owners() > entry.readers + 1;
    entry.wanted = entry.wanted || (entry.is_stale && is_reachable && entry.kind != Kind::view);
  }
}

void Snapshot::find_reusable() {
  for (Slot slot = size(); slot-- > 0;) {
    Entry& entry = entries_[slot];
    const Node& node = *entry.node;
    if (entry.wanted) continue;
    entry.is_exposed = entry.is_exposed || node.owners() > entry.readers + 1;
    if (entry.is_exposed) {
      for (const Slot input : inputs(slot)) entries_[input].is_exposed = true;
    } else if (node.bytes() >= least_reused_bytes) {
      entry.is_reusable =
          !node.storage || (node.storage->owners() == 1 && !node.storage->is_external());
    }
  }
}

void Snapshot::replace(Slot old, Slot by) {
  if (is_wanted(old) || (*this)[old].bytes() < least_reused_bytes) return;
  while (kind(by) == Kind::reshape) by = inputs(by)[0];
  entries_[by].predecessor = old;
}

void Snapshot::release(Slot slot) {
  const NodeRef node = std::move(entries_[slot].node);
  if (!node || node->is_ready()) return;
  node->was_fused = true;
  unclaim(*node);
}

void Snapshot::clear() {
  for (; !path_.empty(); path_.pop_back()) {
    if (!path_.back().node->is_ready()) unclaim(*path_.back().node);
  }
  for (const Entry& entry : entries_) {
    if (entry.node && !entry.node->is_ready()) unclaim(*entry.node);
  }
  entries_.clear();
  edges_.clear();
  later_slots_.clear();
}

Digest Snapshot::digest() {
  print_.clear();
  print_ << static_cast<const void*>(&runtime::Device::of(entries_.back().node->device));
  for (Slot slot = 0; slot < size(); ++slot) {
    const Entry& entry = entries_[slot];
    const Node& node = *entry.node;
    print_ << std::array{static_cast<std::uint8_t>(entry.kind),
                         static_cast<std::uint8_t>(node.dtype),
                         static_cast<std::uint8_t>(node.shape.rank()),
                         static_cast<std::uint8_t>(2 * entry.is_reusable + entry.wanted)};
    for (const std::int64_t size : node.shape) print_ << size;
    if (entry.edge_count == 0 && entry.kind != Kind::launch) continue;
    const Recipe& recipe = node.recipe;
    print_ << std::array<const void*, 4>{node.label, recipe.function, recipe.reducer, recipe.form}
           << std::array{entry.edge_count, recipe.attributes.size()};
    print_ << entry.predecessor;
    for (const Slot input : inputs(slot)) print_ << input;
    for (const std::int64_t attribute : recipe.attributes) print_ << attribute;
    if (entry.kind == Kind::launch) add_to(print_, *recipe.invocation);
  }
  return print_.digest();
}

}  // namespace plait::graph
