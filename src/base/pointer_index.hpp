#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace plait {

/// Maps addresses to positions. Unlike `std::unordered_map`, it allocates nothing for an entry.
class PointerIndex {
 public:
  /// -1 if it is absent.
  [[nodiscard]] int find(const void* key) const {
    return count_ == 0 ? -1 : cells_[cell_for(key)].position;
  }

  /// `key` is absent, and not null.
  void add(const void* key, int position) {
    if (++count_ * 2 > cells_.size()) grow();
    cells_[cell_for(key)] = {key, position};
  }

  void clear() {
    if (count_ == 0) return;
    // The next use is likely as large as this one, and must not pay to clear an earlier giant.
    cells_.assign(std::max(least_cells, std::bit_ceil(count_ * 2)), {});
    count_ = 0;
  }

 private:
  struct Cell {
    const void* key = nullptr;
    int position = -1;
  };
  static constexpr std::size_t least_cells = 64;

  /// The one that holds `key`, or else the empty one where it belongs.
  [[nodiscard]] std::size_t cell_for(const void* key) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(key) * golden_ratio;
    auto at = static_cast<std::size_t>(mixed >> (64 - std::countr_zero(cells_.size())));
    while (cells_[at].key != nullptr && cells_[at].key != key) at = (at + 1) & (cells_.size() - 1);
    return at;
  }

  void grow() {
    const std::size_t larger = std::max(least_cells, cells_.size() * 2);
    for (const Cell& cell : std::exchange(cells_, std::vector<Cell>(larger))) {
      if (cell.key != nullptr) cells_[cell_for(cell.key)] = cell;
    }
  }

  std::vector<Cell> cells_;
  std::size_t count_ = 0;
};

}  // namespace plait
