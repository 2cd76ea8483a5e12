#pragma once

#include "kernels/emitter.hpp"
#include "kernels/hopper/tiled_array.hpp"

namespace plait::kernels::hopper {

/// Applies a template's output expression to sums in registers, and stores the results. Each warp
/// works alone, through its own piece of shared memory, on 16 rows by 64 columns at a time.
class Epilogue {
 public:
  static constexpr int chunk_columns = 64;
  static constexpr int bytes_per_warp = warp_rows * chunk_columns * sizeof(float);

  /// `output` is collapsed into these groups, with columns as `line`, and outlives this object.
  Epilogue(Writer& writer, const Expression& output, MatrixGroups groups, int warps);

  /// Where a warp's rows begin.
  struct Corner {
    k::Value matrix;
    k::Value row;
    k::Value column;
  };
  /// Has the L2 cache fetch what `store` will read, so that the products hide its latency.
  void prefetch(Corner corner, int columns);
  /// `sum` gives an element of a `Sums` of that many columns.
  void store(k::Value warp, Corner corner, int columns, FunctionRef<k::Value(int)> sum);
  /// Each warp calls this before it ends.
  void finish() const;

  /// Roughly, for a multiprocessor to store so many elements.
  [[nodiscard]] static double cycles(const Expression& output, MatrixGroups groups, int elements);

 private:
  struct Run {
    k::Value row;  // in the chunk
    k::Value column;
    Point point;
  };
  Point point_at(Corner corner, k::Value row, k::Value column);
  Run run_at(Corner corner, k::Value row, k::Value column);
  std::vector<Run> prepare(Corner corner);
  Run run_across(Corner corner, k::Operand step);

  void store_by_engine(k::Value warp, Corner corner, int chunk, std::vector<Run>& runs,
                       FunctionRef<k::Value(int)> sum);
  void store_by_threads(k::Value warp, Corner corner, std::vector<Run>& runs,
                        FunctionRef<k::Value(int)> sum);

  Emitter emitter_;
  MatrixGroups groups_;
  std::optional<TileCopier> copier_;
  Lanes lanes_;
  Size rows_;
  Size columns_;
  k::Memory staging_;
};

}  // namespace plait::kernels::hopper
