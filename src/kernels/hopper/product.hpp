#pragma once

#include "kernels/candidates.hpp"
#include "kernels/hopper/tiled_array.hpp"
#include "kernels/matmul.hpp"

/// The kernel behind matmul and convolution: resident groups take tile after tile, while one thread
/// keeps a pipeline of operands full.
namespace plait::kernels::hopper {

inline constexpr MatrixGroups along_inner{Matmul::batch_group, Matmul::outer_group,
                                          Matmul::inner_group};
inline constexpr MatrixGroups along_outer{Matmul::batch_group, Matmul::inner_group,
                                          Matmul::outer_group};

struct Tiling {
  int warpgroups;  // that share a tile
  int blocks;      // of 64 rows, for each of them
  int columns;
  /// Groups that take tiles above one another, and each fetch a share of B for all.
  int cluster = 1;
  /// With 2, warpgroups take alternate tiles, and one stores while the other multiplies.
  int teams = 1;

  [[nodiscard]] int rows() const { return warpgroups * blocks * product_rows; }
  [[nodiscard]] int consumers() const { return warpgroups * teams; }
};

/// An operand with a `Matmul`'s groups, as the matrix units take it. One that does not lie so in
/// memory is copied first, which costs little beside the product.
class Operand {
 public:
  Operand(Expression expression, Dtype dtype);

  [[nodiscard]] std::int64_t bytes() const;
  [[nodiscard]] double copy_cost() const;
  /// Of fetching a tile's line, beside one that starts on a sector of the cache.
  [[nodiscard]] double fetch_cost() const;
  /// May add a launch.
  [[nodiscard]] TiledArray array(Program& program) const;

 private:
  Expression expression_;
  Dtype dtype_;
  std::optional<TiledArray> array_;
};

/// Fetches one operand's tiles, a line's worth of K at each step.
class TileSource {
 public:
  virtual ~TileSource() = default;

  /// How a tile lies, but for its offset.
  [[nodiscard]] virtual SharedTile layout() const = 0;
  /// How much of a tile is written at each step.
  [[nodiscard]] virtual k::Value bytes() const = 0;
  /// Turns to the tile that starts at this row of A or column of B.
  virtual void aim(k::Value batch, k::Value first) = 0;
  virtual void fetch(k::Value step, k::Value tile, k::Value barrier) = 0;
};

/// Tiles of an array whose groups are those of a `Matmul`'s operand.
class ArraySource : public TileSource {
 public:
  ArraySource(Writer& writer, const TiledArray& array, int extent, int cluster);

  [[nodiscard]] SharedTile layout() const override;
  [[nodiscard]] k::Value bytes() const override { return bytes_.read(); }
  void aim(k::Value batch, k::Value first) override;
  void fetch(k::Value step, k::Value tile, k::Value barrier) override;

 private:
  Dtype dtype_;
  bool along_k_;
  int depth_;
  int extent_;
  int cluster_;
  int share_;  // the lines that one copy has room for
  int copied_;
  Size bytes_;
  TileCopier copier_;
  TileCopier::Matrix matrix_;
  k::Value first_;
};

struct Product {
  /// Has a `Matmul`'s groups.
  Expression output;
  /// Lines' worth of K. Steps past the last must read zeros.
  std::int64_t steps;
  /// Of the operands, for the estimate and for the kernel's name.
  std::int64_t operand_bytes;
  std::string_view name;
  /// Whether the operands are 8-bit floats, whose products the matrix units add up too coarsely.
  bool is_coarse = false;
  /// Of A and of B; see `Operand::fetch_cost`.
  std::pair<double, double> fetch_costs{1, 1};
};

using Sources = std::pair<std::unique_ptr<TileSource>, std::unique_ptr<TileSource>>;
/// Called once for the chosen candidate. It may add launches, and returns what declares A and B.
using PrepareSources = std::function<std::function<Sources(Writer&, const Tiling&)>()>;

void add_product_candidates(Product product, PrepareSources prepare, double extra_cost,
                            Program& program, Candidates& candidates);

/// `product.output` has a batch for each split of each of the operands' batches.
void write_product(const Product& product, const Tiling& tiling, std::int64_t splits,
                   FunctionRef<Sources(Writer&, const Tiling&)> make_sources, Program& program);

}  // namespace plait::kernels::hopper
