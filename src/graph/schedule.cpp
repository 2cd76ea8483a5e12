#include "graph/schedule.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "graph/arena.hpp"
#include "graph/evaluate.hpp"
#include "graph/standby.hpp"
#include "runtime/counters.hpp"
#include "runtime/device.hpp"

namespace plait::graph {

using StorageRef = Ref<runtime::Storage>;

/// Walks a plan as an evaluation would, with cells in place of storage.
class Scheduler {
 public:
  Scheduler(Schedule& schedule, const Snapshot& graph, std::span<const Slot> results)
      : schedule_(schedule), graph_(graph), results_(results), cell_of_(graph.size(), -1) {}

  void run(std::span<const Schedule::Parameter> parameters) {
    for (Slot slot = 0; slot < graph_.size(); ++slot) {
      if (graph_.kind(slot) == Kind::data) add_leaf(slot, parameters);
    }
    schedule_.batches_.emplace_back();
    for (const Step& step : schedule_.plan_->steps) {
      add_step(step);
      ++now_;
    }
    for (const Slot slot : results_) {
      schedule_.results_.push_back(cell_of_[slot]);
      usage_[cell_of_[slot]].is_result = true;
    }
    give_memory();
  }

 private:
  struct Usage {
    Lifetime life;
    int holders = 0;  // nodes that have their value here and are still needed
    int parameter = -1;
    bool may_be_overwritten = true;
    bool is_result = false;
  };

  int add_cell(std::size_t bytes) {
    schedule_.cells_.push_back({bytes});
    usage_.push_back({{bytes, now_, now_}});
    return static_cast<int>(usage_.size()) - 1;
  }

  void hold(Slot slot, int cell) {
    cell_of_[slot] = cell;
    ++usage_[cell].holders;
  }

  void add_leaf(Slot slot, std::span<const Schedule::Parameter> parameters) {
    const Node& node = graph_[slot];
    hold(slot, add_cell(node.bytes()));
    const auto parameter = std::ranges::find(parameters, slot, &Schedule::Parameter::slot);
    if (parameter != parameters.end()) {
      usage_.back().parameter = static_cast<int>(parameter - parameters.begin());
      usage_.back().may_be_overwritten = parameter->may_be_overwritten;
      return;
    }
    if (!node.is_ready()) {
      fail<ValueError>("capture: the function uses an array that another recording left behind");
    }
    usage_.back().may_be_overwritten = false;
    schedule_.cells_.back().storage = node.storage;
    schedule_.doubt_.add(node.doubt);
  }

  [[nodiscard]] bool is_expendable(const Step& step, Slot slot) const {
    const Usage& usage = usage_[cell_of_[slot]];
    return usage.may_be_overwritten && usage.holders == 1 &&
           std::ranges::count(step.finished, slot) == 1 &&
           std::ranges::count(step.inputs, slot) + std::ranges::count(results_, slot) == 0 &&
           std::ranges::count(step.result_initials, slot) <= 1;
  }

  /// A cell for the step to write, which holds the value of `initial` unless that is -1.
  int starting_as(const Step& step, Slot initial, std::size_t bytes) {
    const int old = initial < 0 ? -1 : cell_of_[initial];
    if (old >= 0) usage_[old].life.last = now_;
    const int cell = old >= 0 && is_expendable(step, initial) ? old : add_cell(bytes);
    schedule_.cells_[cell].is_written = true;
    if (old >= 0 && cell != old) {
      if (!schedule_.batches_.back().commands.empty()) schedule_.batches_.emplace_back();
      schedule_.batches_.back().copies.emplace_back(cell, old);
    }
    return cell;
  }

  void add_step(const Step& step) {
    for (std::size_t index = 0; const Slot output : step.outputs) {
      const Node& node = graph_[output];
      const Slot initial = step.initials[index++];
      if (graph_.kind(output) == Kind::result) {
        hold(output, scratch_of_launch_.at(graph_.inputs(output)[0])[node.recipe.attributes[0]]);
      } else if (graph_.kind(output) != Kind::launch) {
        hold(output, initial >= 0 && step.launches.empty()
                         ? cell_of_[initial]
                         : starting_as(step, initial, node.bytes()));
      }
    }
    std::vector<int> scratch;
    for (const std::size_t bytes : step.scratch_bytes) {
      const bool is_result = scratch.size() < step.result_initials.size();
      scratch.push_back(
          starting_as(step, is_result ? step.result_initials[scratch.size()] : -1, bytes));
    }
    for (const PlannedLaunch& launch : step.launches) add_launch(step, launch, scratch);
    if (!step.result_initials.empty()) scratch_of_launch_[step.outputs[0]] = std::move(scratch);
    for (const Slot slot : step.finished) {
      const bool is_dropped = cell_of_[slot] >= 0 && std::ranges::count(results_, slot) == 0;
      if (is_dropped) --usage_[cell_of_[slot]].holders;
    }
  }

  void add_launch(const Step& step, const PlannedLaunch& launch, std::span<const int> scratch) {
    Schedule::Command command{
        &step, &launch, launch.standby ? &launch.standby->compiled() : launch.executable, {}, {}};
    for (const BufferArgument& buffer : launch.buffers) {
      const Slot slot = buffer.slot;
      const int cell = slot == kernels::fault_slot ? -1
                       : slot < graph_.size()      ? cell_of_[slot]
                                                   : scratch[slot - graph_.size()];
      if (cell >= 0) usage_[cell].life.last = now_;
      command.cells.push_back(cell);
    }
    for (const auto& scalar : launch.scalars) command.scalars.push_back(value_of(scalar, graph_));
    if (launch.fault_sites) {
      if (schedule_.batches_.back().fault_sites.size() == runtime::launches_per_round) {
        schedule_.batches_.emplace_back();
      }
      schedule_.batches_.back().fault_sites.push_back(launch.fault_sites);
    }
    schedule_.batches_.back().commands.push_back(std::move(command));
  }

  void give_memory() {
    std::vector<Lifetime> lifetimes;
    std::vector<Schedule::Cell*> temporaries;
    for (std::size_t index = 0; Schedule::Cell & cell : schedule_.cells_) {
      const Usage& usage = usage_[index++];
      if (cell.storage) continue;
      if (usage.parameter >= 0 || usage.is_result) {
        cell.variable = static_cast<int>(schedule_.variables_.size());
        schedule_.variables_.push_back({cell.bytes, usage.parameter, cell.is_written});
      } else {
        lifetimes.push_back(usage.life);
        temporaries.push_back(&cell);
      }
    }
    runtime::Device& device = runtime::Device::of(graph_[0].device);
    const Arena arena = plan_arena(
        lifetimes, device.caps().has_addresses ? Sharing::side_by_side : Sharing::in_turn);
    std::vector<StorageRef> blocks;
    blocks.reserve(arena.block_bytes.size());
    for (const std::size_t bytes : arena.block_bytes) {
      blocks.push_back(StorageRef::make(device, bytes));
    }
    for (std::size_t index = 0; index < temporaries.size(); ++index) {
      temporaries[index]->storage = blocks[arena.block_of[index]];
      temporaries[index]->offset = arena.offset_of[index];
    }
  }

  Schedule& schedule_;
  const Snapshot& graph_;
  std::span<const Slot> results_;
  std::vector<int> cell_of_;  // for each slot
  std::vector<Usage> usage_;  // for each cell
  std::map<Slot, std::vector<int>> scratch_of_launch_;
  int now_ = 0;
};

Schedule::Schedule(Snapshot& graph, std::span<const Parameter> parameters,
                   std::span<const Slot> results)
    : plan_(plan_for(graph)) {
  Scheduler(*this, graph, results).run(parameters);
}

runtime::Doubt Schedule::run(runtime::Stream& stream, std::span<const StorageRef> variables) {
  bound_.clear();
  for (const Cell& cell : cells_) {
    const runtime::Storage& storage = cell.storage ? *cell.storage : *variables[cell.variable];
    cell.is_written ? stream.will_write(storage) : stream.will_read(storage);
    bound_.push_back({storage.binding().buffer, cell.offset, cell.bytes});
  }
  runtime::Doubt doubt = doubt_;
  try {
    for (Batch& batch : batches_) {
      for (const std::pair<int, int>& copy : batch.copies) {
        stream.with_queue(
            [&](hal::Queue& queue) { queue.copy(bound_[copy.first], bound_[copy.second]); });
        runtime::counters.bytes_copied_on_write += std::int64_t(cells_[copy.first].bytes);
      }
      doubt.add(stream.faults().watch(
          batch.fault_sites,
          [&](std::span<const hal::Binding> records) { submit(batch, stream, records); }));
    }
  } catch (const KernelError&) {
    doubt.add(stream.faults().failed(std::current_exception()));
  }
  return doubt;
}

void Schedule::submit(Batch& batch, runtime::Stream& stream,
                      std::span<const hal::Binding> fault_records) {
  batch.launches.clear();
  auto record = fault_records.begin();
  for (Command& command : batch.commands) {
    const PlannedLaunch& planned = *command.launch;
    command.bindings.clear();
    for (std::size_t index = 0; const int cell : command.cells) {
      command.bindings.push_back(
          planned.buffers[index++].within(cell < 0 ? *record : bound_[cell]));
    }
    if (planned.fault_sites) ++record;
    batch.launches.push_back({command.executable, planned.groups, command.bindings, command.scalars,
                              planned.tensor_maps});
    LaunchLog::note(planned.name, command.step->work->description);
  }
  if (batch.launches.empty()) return;
  if (!runtime::Timeline::is_recording()) return stream.replay(batch.launches, batch.recording);
  for (std::size_t index = 0; index < batch.launches.size();) {
    const Step* step = batch.commands[index].step;
    runtime::Stopwatch stopwatch(stream, step->work);
    for (; index < batch.launches.size() && batch.commands[index].step == step; ++index)
      stream.launch(batch.launches[index]);
    stopwatch.stop();
  }
}

StorageRef Schedule::result(std::size_t index, std::span<const StorageRef> variables) const {
  const Cell& cell = cells_[results_[index]];
  return cell.storage ? cell.storage : variables[cell.variable];
}

}  // namespace plait::graph
