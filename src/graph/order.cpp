#include "graph/order.hpp"

#include <algorithm>
#include <set>

#include "kernels/program.hpp"

namespace plait::graph {
namespace {

class Order {
 public:
  Order(const Snapshot& graph, const std::vector<Region>& regions)
      : graph_(graph),
        regions_(regions),
        makers_(graph.size(), -1),
        readers_(graph.size()),
        loads_(regions.size()),
        has_run_(regions.size()) {
    for (int index = 0; index < std::ssize(regions); ++index) {
      const Region& region = regions[index];
      for (const Region::Output& output : region.outputs) makers_[output.slot] = index;
      for (const Slot member : region.members) {
        for (const Slot input : graph.inputs(member)) {
          if (makers_[input] < 0 || std::ranges::binary_search(region.members, input)) continue;
          if (readers_[input].insert(index).second) loads_[index].push_back(input);
        }
      }
    }
  }

  std::vector<int> find() && {
    for (int index = 0; index < std::ssize(regions_); ++index) {
      if (has_run_[index]) continue;
      run(index);
      for (const Slot slot : loads_[index]) {
        if (const int reader = freeing_reader(slot); reader >= 0) run(reader);
      }
    }
    return std::move(order_);
  }

 private:
  void run(int index) {
    order_.push_back(index);
    has_run_[index] = true;
    for (const Slot slot : loads_[index]) readers_[slot].erase(index);
  }

  /// The one region that still reads the value, if it can run and is worth running now. Else -1.
  [[nodiscard]] int freeing_reader(Slot slot) const {
    if (readers_[slot].size() != 1 || !graph_.is_reusable(slot)) return -1;
    const int reader = *readers_[slot].begin();
    std::size_t stored = 0;
    for (const Region::Output& output : regions_[reader].outputs) {
      if (!takes_new_memory(output.slot)) return -1;
      stored += graph_[output.slot].bytes();
    }
    const auto is_made = [&](Slot load) { return has_run_[makers_[load]]; };
    return graph_[slot].bytes() > 2 * stored && std::ranges::all_of(loads_[reader], is_made)
               ? reader
               : -1;
  }

  /// What writes into an input has to wait for that input's other readers, or it must copy.
  [[nodiscard]] bool takes_new_memory(Slot slot) const {
    const Kind kind = graph_.kind(slot);
    return kind != Kind::update && kind != Kind::launch && kind != Kind::result &&
           graph_.predecessor(slot) < 0 &&
           (kind != Kind::templated || !graph_[slot].recipe.form->updates_first_input);
  }

  const Snapshot& graph_;
  const std::vector<Region>& regions_;
  std::vector<int> makers_;               // for each slot, the region that stores it
  std::vector<std::set<int>> readers_;    // for each slot, those that have yet to run
  std::vector<std::vector<Slot>> loads_;  // for each region, what it reads of the others' outputs
  std::vector<bool> has_run_;
  std::vector<int> order_;
};

}  // namespace

std::vector<Region> freeing_early(const Snapshot& graph, std::vector<Region> regions) {
  std::vector<Region> ordered;
  ordered.reserve(regions.size());
  for (const int index : Order(graph, regions).find()) ordered.push_back(std::move(regions[index]));
  return ordered;
}

}  // namespace plait::graph
