#pragma once

#include <span>
#include <vector>

#include "base/hash.hpp"
#include "base/pointer_index.hpp"
#include "graph/node.hpp"

namespace plait::graph {

using Slot = int;

/// Reusing less than this would not repay the further plans and kernels that it takes.
inline constexpr std::size_t least_reused_bytes = std::size_t{64} << 10;

/// The pending graph beneath some nodes of one device, claimed for this thread and numbered so that
/// inputs come first. Ready nodes are its leaves. It keeps its memory from one use to the next.
class Snapshot {
 public:
  Snapshot() = default;
  ~Snapshot() { clear(); }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  enum class Purpose : std::uint8_t {
    evaluating,
    /// A placeholder is a leaf.
    recording,
    /// The device is not touched. A deferred node is a leaf, as is one with a successor.
    rebuilding,
  };

  /// Waits for other threads that have claimed part of the graph, and fills deferred nodes.
  void take(std::span<const NodeRef> wanted, Purpose purpose = Purpose::evaluating);
  /// Gives up one node, or all.
  void release(Slot slot);
  void clear();

  [[nodiscard]] Slot size() const { return static_cast<Slot>(entries_.size()); }
  [[nodiscard]] Node& operator[](Slot slot) const { return *entries_[slot].node; }
  /// `Kind::data` for a leaf.
  [[nodiscard]] Kind kind(Slot slot) const { return entries_[slot].kind; }
  [[nodiscard]] std::span<const Slot> inputs(Slot slot) const {
    return std::span(edges_).subspan(entries_[slot].first_edge, entries_[slot].edge_count);
  }
  /// How many inputs of other nodes it is.
  [[nodiscard]] int readers(Slot slot) const { return entries_[slot].readers; }
  /// Whether the evaluation must leave it with a value.
  [[nodiscard]] bool is_wanted(Slot slot) const { return entries_[slot].wanted; }

  /// Whether it is large, and nothing can see its value once the wanted nodes have theirs.
  [[nodiscard]] bool is_reusable(Slot slot) const { return entries_[slot].is_reusable; }
  /// Offers the memory of the leaf `old`, if it is large, to the wanted node that takes its place.
  void replace(Slot old, Slot by);
  /// The leaf that was offered to it, or -1.
  [[nodiscard]] Slot predecessor(Slot slot) const { return entries_[slot].predecessor; }
  /// -1 for a node that is not part of the snapshot.
  [[nodiscard]] Slot find(const Node& node) const;

  /// Covers all that a plan depends on, which is everything but the values of leaves and constants.
  [[nodiscard]] Digest digest();

 private:
  struct Entry {
    NodeRef node;
    Kind kind;
    std::size_t first_edge = 0;
    std::size_t edge_count = 0;
    int readers = 0;
    Slot predecessor = -1;
    bool wanted = false;
    bool is_stale = false;
    bool is_exposed = false;  // a handle reaches it without passing a wanted node
    bool is_reusable = false;
  };
  struct Visit {
    Node* node;
    std::size_t next_input;
    bool is_cut;  // it is pending, and yet a leaf
  };

  void claim(std::span<const NodeRef> wanted);
  /// Returns a node that another thread has claimed, or null on success.
  NodeRef try_take(std::span<const NodeRef> wanted);
  /// Starts on a node unless it is known. False if another thread has claimed it.
  bool enter(Node& node);
  void finish_top();
  Slot append(Node& node, Kind kind);
  void keep_what_is_recomputed();
  void find_reusable();

  std::vector<Entry> entries_;
  std::vector<Slot> edges_;
  std::vector<Visit> path_;
  PointerIndex later_slots_;  // the first few are searched directly
  Fingerprint print_;
  Purpose purpose_ = Purpose::evaluating;
};

}  // namespace plait::graph
