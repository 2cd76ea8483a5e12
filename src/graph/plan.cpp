#include "graph/plan.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "base/format.hpp"
#include "graph/arena.hpp"
#include "graph/blueprint.hpp"
#include "graph/in_place.hpp"
#include "graph/lower.hpp"
#include "graph/order.hpp"
#include "graph/standby.hpp"
#include "graph/tuner.hpp"
#include "graph/work.hpp"
#include "kernels/grid.hpp"
#include "runtime/device.hpp"

namespace plait::graph {
namespace {

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

Step::Sources sources_of(const Snapshot& graph, const Region& region, Slot output) {
  Step::Sources sources;
  std::set<Slot> waiting{output};
  while (!waiting.empty()) {
    const Slot slot = waiting.extract(*waiting.rbegin()).value();
    if (!std::ranges::binary_search(region.members, slot)) {
      sources.inputs.push_back(slot);
      continue;
    }
    const Kind kind = graph.kind(slot);
    sources.has_own_checks |= kind == Kind::launch || kind == Kind::templated ||
                              (kind == Kind::elementwise && graph[slot].recipe.function->may_fault);
    waiting.insert(graph.inputs(slot).begin(), graph.inputs(slot).end());
  }
  return sources;
}

class Planner {
 public:
  explicit Planner(const Snapshot& graph)
      : graph_(graph),
        device_(runtime::Device::of(graph[0].device)),
        last_step_(graph.size(), -1),
        is_aliased_(graph.size()) {}

  Plan run() && {
    const std::vector<Region> regions = freeing_early(graph_, partition(graph_, device_.caps()));
    for (int step = 0; step < std::ssize(regions); ++step) {
      for (const Slot member : regions[step].members) {
        last_step_[member] = step;
        for (const Slot input : graph_.inputs(member)) last_step_[input] = step;
      }
    }
    for (const Region& region : regions) steps_.push_back(make_step(region));
    for (Slot slot = 0; slot < graph_.size(); ++slot) {
      if (last_step_[slot] >= 0) steps_[last_step_[slot]].finished.push_back(slot);
    }
    share_memory();
    const bool can_be_lost = device_.caps().kind != DeviceKind::cpu;
    return {std::move(steps_), can_be_lost ? std::make_shared<const Blueprint>(graph_) : nullptr};
  }

 private:
  Step make_step(const Region& region) {
    Step step;
    for (const Region::Output& output : region.outputs) {
      step.outputs.push_back(output.slot);
      step.sources.push_back(sources_of(graph_, region, output.slot));
    }
    step.initials.resize(step.outputs.size(), -1);
    const Slot root = step.outputs[0];
    const Kind kind = graph_.kind(root);
    if (kind == Kind::reshape || kind == Kind::update ||
        (kind == Kind::templated && graph_[root].recipe.form->updates_first_input)) {
      step.initials[0] = graph_.inputs(root)[0];
    }
    if (kind == Kind::reshape) is_aliased_[root] = is_aliased_[step.initials[0]] = true;
    if (kind == Kind::launch) {
      for (const auto& result : graph_[root].recipe.invocation->results) {
        step.result_initials.push_back(result.initial < 0 ? -1
                                                          : graph_.inputs(root)[result.initial]);
      }
    }
    if (kind != Kind::reshape && kind != Kind::result) add_launches(step, region);
    step.shared_sizes.resize(step.outputs.size() + step.scratch_bytes.size());
    return step;
  }

  void add_launches(Step& step, const Region& region) {
    Windows windows(graph_, device_.caps());
    const auto build = [&](int candidate) {
      kernels::Program program(device_.caps(), graph_.size());
      program.candidate = candidate;
      lower(graph_, region, program, windows);
      return program;
    };
    kernels::Program usual = build(0);
    const int candidate = tuned_candidate(graph_, usual, build);
    kernels::Program program = candidate == 0 ? std::move(usual) : build(candidate);
    step.work = std::make_shared<const runtime::Work>(work_of(graph_, region, program));
    step.scratch_bytes = std::move(program.scratch_bytes);
    const bool is_map = region.anchor < 0 && step.initials[0] < 0 && step.scratch_bytes.empty();
    if (is_map && program.launches.size() == 1) reuse_inputs(step, program.launches[0]);
    for (kernels::Launch& launch : program.launches) {
      std::vector<BufferArgument> buffers;
      for (const Slot slot : launch.buffers) {
        buffers.push_back(windows.argument(slot));
        note_buffer(step, buffers.back());
      }
      add_launch(step, std::move(launch), std::move(buffers));
    }
  }

  void reuse_inputs(Step& step, kernels::Launch& launch) const {
    for (std::size_t index = 0; index < step.outputs.size(); ++index) {
      const Slot output = step.outputs[index];
      const auto overwrite = [&](Slot slot) {
        const bool is_spare = !is_aliased_[slot] && last_step_[slot] == std::ssize(steps_) &&
                              std::ranges::count(step.outputs, slot) == 0;
        if (!is_spare || graph_[slot].dtype != graph_[output].dtype ||
            graph_[slot].bytes() != graph_[output].bytes() ||
            !overwrite_in_place(launch, slot, output)) {
          return false;
        }
        step.initials[index] = slot;
        step.overwrites_inputs = true;
        return true;
      };
      if (const Slot old = graph_.predecessor(output); old >= 0 && overwrite(old)) continue;
      for (const Slot slot : launch.buffers) {
        if (slot >= 0 && graph_.is_reusable(slot) && overwrite(slot)) break;
      }
    }
  }

  void note_buffer(Step& step, const BufferArgument& buffer) const {
    const Slot slot = buffer.slot;
    if (slot == kernels::fault_slot) return;
    const bool is_scratch = slot >= graph_.size();
    if (!is_scratch && std::ranges::count(step.outputs, slot) == 0) add_once(step.inputs, slot);
    step.reads_initial |= slot == step.initials[0];
    const std::size_t bytes =
        is_scratch ? step.scratch_bytes[slot - graph_.size()] : graph_[slot].bytes();
    if (buffer.bytes == 0 && bytes > device_.caps().max_buffer_bytes) {
      fail<Unsupported>("{}: it needs {} in one binding, and {} allows {}",
                        graph_[step.outputs[0]].label, byte_count(bytes), device_.name(),
                        byte_count(device_.caps().max_buffer_bytes));
    }
  }

  void add_launch(Step& step, kernels::Launch launch, std::vector<BufferArgument> buffers) {
    std::vector<kernels::Dispatch> dispatches = dispatches_of(launch, device_.caps());
    const auto compile = [&](const ir::Kernel& kernel) -> const hal::Executable& {
      return device_.kernels().get(kernel);
    };
    auto standby = dispatches.size() == 1 ? Standby::make(launch, device_) : nullptr;
    PlannedLaunch planned{.buffers = std::move(buffers),
                          .scalars = {},
                          .tensor_maps = std::move(launch.tensor_maps),
                          .name = launch.kernel.name};
    if (launch.native) planned.native = launch.native(compile);
    if (!standby)
      planned.executable = launch.native ? planned.native.get() : &compile(launch.kernel);
    planned.standby = std::move(standby);
    if (!launch.fault_sites.empty()) {
      planned.fault_sites =
          std::make_shared<const std::vector<ir::FaultSite>>(std::move(launch.fault_sites));
    }
    for (kernels::Dispatch& dispatch : dispatches) {
      planned.groups = dispatch.groups;
      planned.scalars = std::move(dispatch.scalars);
      step.launches.push_back(planned);
    }
  }

  /// Gives a block of the arena to all memory that does not outlive the plan.
  void share_memory() {
    // For each slot, the last step that needs its memory, through all that take it over.
    constexpr int forever = std::numeric_limits<int>::max();
    std::vector<int> needed_until = last_step_;
    std::vector<Lifetime> lifetimes;
    std::vector<std::size_t*> sizes;
    for (auto now = static_cast<int>(steps_.size()); now-- > 0;) {
      Step& step = steps_[now];
      const auto enter = [&](std::size_t made, Lifetime life) {
        lifetimes.push_back(life);
        sizes.push_back(&step.shared_sizes[made]);
      };
      for (const Slot initial : step.result_initials) {
        if (initial >= 0) needed_until[initial] = forever;
      }
      for (std::size_t index = 0; index < step.outputs.size(); ++index) {
        const Slot slot = step.outputs[index];
        const int until = graph_.is_reusable(slot) ? needed_until[slot] : forever;
        if (const Slot initial = step.initials[index]; initial >= 0) {
          needed_until[initial] = std::max(needed_until[initial], until);
        } else if (until != forever && !step.launches.empty() && step.result_initials.empty()) {
          enter(index, {graph_[slot].bytes(), now, until});
        }
      }
      for (auto index = step.result_initials.size(); index < step.scratch_bytes.size(); ++index) {
        if (step.scratch_bytes[index] < least_reused_bytes) continue;
        enter(step.outputs.size() + index, {step.scratch_bytes[index], now, now});
      }
    }
    const Arena arena = plan_arena(lifetimes);
    for (std::size_t at = 0; at < sizes.size(); ++at)
      *sizes[at] = arena.block_bytes[arena.block_of[at]];
  }

  const Snapshot& graph_;
  runtime::Device& device_;
  std::vector<int> last_step_;    // for each slot, the last that computes or reads it
  std::vector<bool> is_aliased_;  // for each slot, whether a reshape shares its memory
  std::vector<Step> steps_;
};

}  // namespace

Plan make_plan(const Snapshot& graph) { return Planner(graph).run(); }

}  // namespace plait::graph
