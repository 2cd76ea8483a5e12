#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "graph/schedule.hpp"

namespace plait::graph {

class Run;

/// While one lives, this thread's graph is being recorded: nothing is flushed, and reads throw.
class RecordingScope {
 public:
  RecordingScope();
  ~RecordingScope();
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;

  [[nodiscard]] static bool is_active();

  /// Fallback cannot move a value that depends on a placeholder, and tells the scope that it tried.
  static void note_refused_move();
  [[nodiscard]] bool has_refused_move() const { return has_refused_move_; }

 private:
  bool has_refused_move_ = false;
};

/// Throws the `ValueError` for a value that is asked for while it depends on a placeholder.
[[noreturn]] void refuse_read_while_recording();

/// The launches that compute some nodes from placeholders, ready to run on any arguments.
class Recording {
 public:
  struct Parameter {
    NodeRef placeholder;
    /// The output, if any, for which the caller drops the argument. A replay may overwrite it.
    NodeRef replacement{};
  };

  /// Work that needs no placeholder, and whose result a plan would store, is done now, once.
  /// Throws `Unsupported` for outputs on several devices.
  Recording(std::span<const Parameter> parameters, std::span<const NodeRef> outputs);

  /// Submits the launches and gives the outputs. `arguments` are ready, and each has the caller's
  /// handle as another owner. The outputs all share the doubts of every argument and launch.
  [[nodiscard]] std::vector<NodeRef> replay(std::span<const NodeRef> arguments);

 private:
  struct Output {
    Dtype dtype;
    Shape shape;
    Device device;
  };

  /// A leaf of the recorded graph: an argument, or else an array that the function closed over.
  struct Leaf {
    int parameter;
    NodeRef fixed;
  };

  [[nodiscard]] std::vector<Ref<runtime::Storage>> bind(std::span<const NodeRef> arguments) const;
  [[nodiscard]] Ref<Run> remember(std::span<const NodeRef> arguments) const;

  std::vector<Output> outputs_;
  runtime::Device* device_ = nullptr;  // null if every output is empty
  std::mutex replaying_;               // for `schedule_`, whose temporary memory is reused
  Schedule schedule_;
  // What the outputs' origins are made of.
  std::vector<Leaf> leaves_;
  std::vector<Bits> constants_;
  std::vector<Slot> results_;
};

}  // namespace plait::graph
