#include <algorithm>
#include <array>

#include "base/layout.hpp"
#include "kernels/emitter.hpp"
#include "kernels/group_tile.hpp"
#include "kernels/split_sums.hpp"

namespace plait::kernels {
namespace {

/// A thread's outputs are blocks of 4 by 4, so that it reads its operands from shared memory as
/// vectors. Its blocks lie a whole span of threads apart, which keeps those reads free of
/// conflicts.
constexpr int block = 4;

struct Side {
  int threads;
  int blocks;  // for each thread

  [[nodiscard]] int span() const { return threads * block; }
  [[nodiscard]] int tile() const { return span() * blocks; }
  [[nodiscard]] int outputs() const { return blocks * block; }
};

struct Tiling {
  Side m;
  Side n;
  int depth;  // of K in one stage
  /// The share of a GPU's peak that it reaches on a large product.
  double efficiency;

  [[nodiscard]] int threads() const { return m.threads * n.threads; }
  [[nodiscard]] int sums() const { return m.outputs() * n.outputs(); }
};

constexpr std::array tilings = std::to_array<Tiling>({
    {{16, 2}, {16, 4}, 16, 0.73},
    {{8, 4}, {16, 2}, 16, 0.72},
    {{16, 2}, {16, 2}, 16, 0.71},
    {{16, 2}, {16, 2}, 8, 0.65},
    {{8, 2}, {16, 1}, 16, 0.63},
    {{8, 2}, {16, 1}, 8, 0.6},
    {{8, 1}, {8, 1}, 16, 0.43},
    {{8, 1}, {8, 1}, 8, 0.4},
});

bool fits(const Tiling& tiling, Dtype accumulator, const hal::Caps& caps) {
  const auto size = static_cast<int>(size_of(accumulator));
  const int shared_bytes =
      2 * tiling.depth * (tiling.m.tile() + tiling.n.tile() + 2 * block) * size;
  // Only CUDA can be told to give one group all registers; elsewhere the largest tile is slower.
  constexpr int largest_shader_tile = 128 * 128;
  if (caps.cuda_architecture == 0 && tiling.threads() * tiling.sums() > largest_shader_tile)
    return false;
  return tiling.threads() <= caps.max_group_threads && shared_bytes <= caps.shared_bytes &&
         tiling.sums() * size <= caps.tile_bytes;
}

double cycles(const Tiling& tiling, std::int64_t tiles, std::int64_t depth, const hal::Caps& caps) {
  constexpr double products_per_cycle = 128;
  constexpr double stage_latency = 500;
  const auto stages = static_cast<double>(ceil_div(depth, tiling.depth) + 2);
  const auto stage_products = static_cast<double>(ceil_div(tiles, caps.compute_units) *
                                                  tiling.threads() * tiling.sums() * tiling.depth);
  return launch_cycles +
         stages * std::max(stage_products / products_per_cycle / tiling.efficiency, stage_latency);
}

/// Moves one operand's tiles from its expression into shared memory, as [stage][k][outer].
class TileLoader {
 public:
  TileLoader(Writer& writer, const Expression& operand, const Tiling& tiling, Side side,
             Dtype dtype, k::Value batch, k::Value first_outer)
      : emitter_(writer, operand),
        tiling_(tiling),
        side_(side),
        pitch_(side.tile() + block),
        shared_(k::shared_memory("tile", dtype, std::int64_t{2} * tiling.depth * pitch_)),
        batch_(batch),
        first_outer_(first_outer),
        outer_count_(writer.size("outer_count", operand.extent(Matmul::outer_group))) {
    along_k_ = contiguous_elements(operand, Matmul::inner_group) >=
               contiguous_elements(operand, Matmul::outer_group);
    const int per_thread = side.tile() * tiling.depth / tiling.threads();
    lines_ = along_k_ ? block : 1;
    lanes_ = widest_lanes(operand, along_k_ ? Matmul::inner_group : Matmul::outer_group,
                          std::min(block, per_thread / lines_));
    runs_ = per_thread / lanes_.width;
  }

  /// Reads this thread's share of the tile that starts at `first_k`, with zeros past `k_count`.
  std::vector<k::Value> fetch(k::Value first_k, k::Value k_count) {
    std::vector<k::Value> fetched;
    for (int run = 0; run < runs_; ++run) {
      const auto [outer, depth] = place(run);
      const k::Value at_k = first_k + depth;
      // Rows past the edge repeat the last one; their results are never stored.
      Point point(
          emitter_,
          {batch_, min(first_outer_ + outer, outer_count_.read() - (along_k_ ? 1 : lanes_.width)),
           min(at_k, k_count - (along_k_ ? lanes_.width : 1))},
          lanes_);
      const LaneValues& values = point.value(emitter_.expression().value);
      for (int lane = 0; lane < lanes_.width; ++lane) {
        fetched.push_back(select(at_k < k_count, cast(values[lane], shared_.dtype()), 0));
      }
    }
    return fetched;
  }

  void commit(std::span<const k::Value> fetched, k::Value stage) const {
    const int width = lanes_.width;
    for (int run = 0; run < runs_; run += lines_) {
      const auto [outer, depth] = place(run);
      const k::Value at = (stage * tiling_.depth + depth) * pitch_ + outer;
      const auto values = fetched.subspan(static_cast<std::size_t>(run) * width);
      if (!along_k_) {
        shared_.store_vector(at, values.first(width));
        continue;
      }
      for (int lane = 0; lane < width; ++lane) {
        std::vector<k::Value> turned(lines_);
        for (int line = 0; line < lines_; ++line) turned[line] = values[line * width + lane];
        shared_.store_vector(at + lane * pitch_, turned);
      }
    }
  }

  /// The operands of the thread at `position` along this side.
  [[nodiscard]] std::vector<k::Value> read(k::Value stage, int depth, k::Value position) const {
    const k::Value first = stage * (tiling_.depth * pitch_) + position * block;
    std::vector<k::Value> values;
    for (int index = 0; index < side_.blocks; ++index) {
      const auto loaded =
          shared_.load_vector(first + (depth * pitch_ + index * side_.span()), block);
      values.insert(values.end(), loaded.begin(), loaded.end());
    }
    return values;
  }

 private:
  /// Where in the tile a run of this thread starts: along the outer side, and along K.
  [[nodiscard]] std::pair<k::Value, k::Value> place(int run) const {
    const int runs_in_line = (along_k_ ? tiling_.depth : side_.tile()) / lanes_.width;
    const k::Value number = k::local_id() + run / lines_ * tiling_.threads();
    const k::Value line = number / runs_in_line * lines_ + run % lines_;
    const k::Value within = number % runs_in_line * lanes_.width;
    return along_k_ ? std::pair{line, within} : std::pair{within, line};
  }

  Emitter emitter_;
  Tiling tiling_;
  Side side_;
  int pitch_;  // padded so that the transposing stores hit different banks
  k::Memory shared_;
  k::Value batch_;
  k::Value first_outer_;
  Size outer_count_;
  bool along_k_;
  /// Adjacent lines that a thread takes together. Turned in registers they make whole vectors, and
  /// a shader can read as vectors only what is always written so.
  int lines_;
  Lanes lanes_;
  int runs_;
};

struct Corner {
  k::Value batch;
  k::Value row;
  k::Value column;
};

void store_outputs(Writer& writer, const Expression& output, const Tiling& tiling, Corner corner,
                   const std::vector<k::Variable>& sums) {
  Emitter emitter(writer, output);
  const Lanes lanes = widest_lanes(output, Matmul::inner_group, block);
  const Size rows = writer.size("rows", output.extent(Matmul::outer_group));
  const Size columns = writer.size("columns", output.extent(Matmul::inner_group));
  const int across = tiling.n.outputs();
  for (int i = 0; i < tiling.m.outputs(); ++i) {
    const k::Value row = corner.row + (i / block * tiling.m.span() + i % block);
    for (int j = 0; j < across; j += lanes.width) {
      const k::Value column = corner.column + (j / block * tiling.n.span() + j % block);
      when(row < rows && column < columns, [&] {
        std::vector<k::Value> values(lanes.width);
        for (int at = i * across + j; k::Value & value : values) value = sums[at++].read();
        Point point(emitter, {corner.batch, row, column}, lanes);
        point.define_result(values);
        point.store_all();
      });
    }
  }
}

/// `output` has a batch for each split of each of the operands' batches.
void write_kernel(const Matmul& matmul, const Expression& output, const Tiling& tiling,
                  Program& program) {
  const int sum_words =
      tiling.threads() * tiling.sums() * static_cast<int>(size_of(matmul.accumulator)) / 4;
  Writer writer(
      program, "matmul",
      {.group_size = {tiling.threads(), 1, 1}, .resident_groups = sum_words > 16384 ? 1 : 2},
      std::max(matmul.index_dtype(), output.index_dtype()));
  const GroupTile tile(writer, matmul, output, {tiling.m.tile(), tiling.n.tile(), tiling.depth});
  TileLoader a(writer, matmul.a, tiling, tiling.m, matmul.accumulator, tile.batch, tile.row);
  TileLoader b(writer, matmul.b, tiling, tiling.n, matmul.accumulator, tile.batch, tile.column);

  // Each run of 32 threads covers 4 by 8 positions, which needs the fewest reads of shared memory.
  const k::Value thread = k::local_id();
  const int runs_across = tiling.n.threads / 8;
  const k::Value along_m = thread / 32 / runs_across * 4 + thread % 32 / 8;
  const k::Value along_n = thread / 32 % runs_across * 8 + thread % 8;

  std::vector<k::Variable> sums;
  sums.reserve(tiling.sums());
  for (int index = 0; index < tiling.sums(); ++index) {
    sums.emplace_back(k::cast(0, matmul.accumulator), "sum");
  }
  a.commit(a.fetch(tile.k_begin, tile.k_end), k::cast(0, int32));
  b.commit(b.fetch(tile.k_begin, tile.k_end), k::cast(0, int32));
  const k::Variable stage(0, "stage");
  const auto multiply_stage = [&](k::Value first_k) {
    k::barrier();
    const k::Value current = stage.read();
    const auto next_a = a.fetch(first_k + tiling.depth, tile.k_end);
    const auto next_b = b.fetch(first_k + tiling.depth, tile.k_end);
    std::vector<k::Value> running;
    running.reserve(sums.size());
    for (const k::Variable& sum : sums) running.push_back(sum.read());
    for (int depth = 0; depth < tiling.depth; ++depth) {
      const auto from_a = a.read(current, depth, along_m);
      const auto from_b = b.read(current, depth, along_n);
      for (std::size_t at = 0; at < running.size(); ++at) {
        running[at] = fma(from_a[at / from_b.size()], from_b[at % from_b.size()], running[at]);
      }
    }
    for (std::size_t at = 0; at < running.size(); ++at) sums[at].assign(running[at]);
    a.commit(next_a, current ^ 1);
    b.commit(next_b, current ^ 1);
    stage.assign(current ^ 1);
  };
  for_range(tile.k_begin, tile.k_end, tiling.depth, multiply_stage, {.unroll = 1});
  store_outputs(writer, output, tiling,
                {tile.matrix, tile.row + along_m * block, tile.column + along_n * block}, sums);
  writer.launch(tile.groups);
}

}  // namespace

void add_tiled_matmuls(const Matmul& matmul, Program& program, Candidates& candidates) {
  const hal::Caps& caps = program.caps();
  for (const Tiling& tiling : tilings) {
    if (!fits(tiling, matmul.accumulator, caps)) continue;
    const std::int64_t tiles =
        matmul.batch * ceil_div(matmul.m, tiling.m.tile()) * ceil_div(matmul.n, tiling.n.tile());
    const std::int64_t splits = splits_for(matmul, tiles, caps);
    const auto build = [&matmul, &program, &tiling, splits] {
      build_split_sums(
          matmul.output, splits, matmul.accumulator, program,
          [&](const Expression& output) { write_kernel(matmul, output, tiling, program); });
    };
    candidates.push_back({cycles(tiling, tiles * splits, ceil_div(matmul.k, splits), caps) +
                              split_sums_cost(matmul.batch * matmul.m * matmul.n, splits),
                          build});
  }
}

}  // namespace plait::kernels
