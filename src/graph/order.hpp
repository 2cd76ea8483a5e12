#pragma once

#include "graph/partition.hpp"

namespace plait::graph {

/// Keeps the order of the regions, except that one runs as soon as it is the last to read a value
/// far larger than what it stores. The value is then freed before the regions between need memory.
[[nodiscard]] std::vector<Region> freeing_early(const Snapshot& graph, std::vector<Region> regions);

}  // namespace plait::graph
