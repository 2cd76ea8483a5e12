#include "kernels/ampere/matmul.hpp"

#include <algorithm>
#include <array>

#include "base/layout.hpp"
#include "kernels/ampere/operand_tiles.hpp"
#include "kernels/group_tile.hpp"
#include "kernels/hopper/epilogue.hpp"
#include "kernels/hopper/product.hpp"
#include "kernels/split_sums.hpp"

namespace plait::kernels::ampere {
namespace {

// A warp's sums for 16 rows lie in its threads just as on Hopper, so the epilogue is the same.
using hopper::Epilogue;
using hopper::warp_threads;

constexpr int warp_columns = Epilogue::chunk_columns;
constexpr int column_fragments = warp_columns / fragment_side;
constexpr int sums_per_fragment_row = fragment_side * warp_columns / warp_threads;
constexpr int stages = 4;

struct Tiling {
  int warps_down;
  int warps_across;
  int row_fragments;  // of each warp
  /// Multiply-adds that a multiprocessor of an H100 does with it in a cycle.
  double rate;

  [[nodiscard]] int warps() const { return warps_down * warps_across; }
  [[nodiscard]] int rows() const { return warps_down * row_fragments * fragment_side; }
  [[nodiscard]] int columns() const { return warps_across * warp_columns; }
  [[nodiscard]] int shared_bytes() const {
    return stages * (rows() + columns()) * stage_depth * 2 + warps() * Epilogue::bytes_per_warp;
  }
};

constexpr std::array tilings =
    std::to_array<Tiling>({{2, 2, 4, 1000}, {2, 4, 4, 950}, {4, 1, 2, 700}, {4, 1, 1, 500}});

void multiply_stage(const Tiling& tiling, const OperandTiles& a, const OperandTiles& b,
                    k::Value stage, k::Value row, k::Value column, k::Memory sums, Dtype dtype) {
  for (int depth = 0; depth < stage_depth; depth += fragment_side) {
    const k::Memory left = k::local_memory("left", uint32, std::int64_t{4} * tiling.row_fragments);
    const k::Memory right = k::local_memory("right", uint32, std::int64_t{4} * column_fragments);
    for (int i = 0; i < tiling.row_fragments; ++i) {
      a.load_fragment(address(left, 4 * i), stage, row + i * fragment_side, depth, true);
    }
    for (int j = 0; j < column_fragments; ++j) {
      b.load_fragment(address(right, 4 * j), stage, column + j * fragment_side, depth, false);
    }
    for (int i = 0; i < tiling.row_fragments; ++i) {
      for (int j = 0; j < 2 * column_fragments; ++j) {
        k::intrinsic({"mma", {static_cast<int>(dtype)}},
                     {address(sums, i * sums_per_fragment_row + 4 * j), address(left, 4 * i),
                      address(right, 2 * j)});
      }
    }
  }
}

void write_kernel(const Matmul& matmul, const Expression& output, const Tiling& tiling,
                  Program& program) {
  const int threads = tiling.warps() * warp_threads;
  Writer writer(program, "matmul_by_warps",
                {.group_size = {threads, 1, 1}, .resident_groups = 256 / threads},
                std::max(matmul.index_dtype(), output.index_dtype()));
  const GroupTile tile(writer, matmul, output, {tiling.rows(), tiling.columns(), stage_depth});
  OperandTiles a(writer, matmul.a, {tiling.rows(), stages, threads}, tile.batch, tile.row);
  OperandTiles b(writer, matmul.b, {tiling.columns(), stages, threads}, tile.batch, tile.column);
  Epilogue epilogue(writer, output, hopper::along_inner, tiling.warps());
  const k::Value warp = k::local_id() / warp_threads;
  const k::Value row = warp / tiling.warps_across * (tiling.row_fragments * fragment_side);
  const k::Value column = warp % tiling.warps_across * warp_columns;
  const int sum_count = tiling.row_fragments * sums_per_fragment_row;
  const k::Memory sums = k::local_memory("sums", float32, sum_count);
  for (int at = 0; at < sum_count; ++at) sums.store(at, 0);

  const auto fetch_around = [&](k::Value step, FunctionRef<void()> work) {
    const k::Value stage = cast(step, int32) & (stages - 1);
    const k::Value first_k = tile.k_begin + step * stage_depth;
    const auto from_a = a.start(stage, first_k, tile.k_end);
    const auto from_b = b.start(stage, first_k, tile.k_end);
    k::intrinsic({"pieces_commit"});
    work();
    a.finish(stage, from_a);
    b.finish(stage, from_b);
  };
  for_range(writer.index(stages - 1), [&](k::Value step) { fetch_around(step, [] {}); },
            {.unroll = 1});
  const auto take_step = [&](k::Value step) {
    k::intrinsic({"pieces_wait", {stages - 2}});
    k::barrier();
    fetch_around(step + (stages - 1), [&] {
      multiply_stage(tiling, a, b, cast(step, int32) & (stages - 1), row, column, sums,
                     hopper::dtype_of(matmul.a));
    });
  };
  for_range((tile.k_end - tile.k_begin + (stage_depth - 1)) / stage_depth, take_step,
            {.unroll = 1});

  for (int i = 0; i < tiling.row_fragments; ++i) {
    epilogue.store(warp, {tile.matrix, tile.row + row + i * fragment_side, tile.column + column},
                   warp_columns, [&](int at) { return sums.load(i * sums_per_fragment_row + at); });
  }
  epilogue.finish();
  k::intrinsic({"pieces_wait", {0}});
  writer.launch(tile.groups);
}

/// Computing an operand costs instructions for each run of lanes that copying does not.
double fetch_cycles(const Expression& operand, int extent) {
  if (OperandTiles::is_plain(operand)) return 0;
  const int width = std::max(widest_lanes(operand, Matmul::inner_group).width,
                             widest_lanes(operand, Matmul::outer_group).width);
  return extent * stage_depth * (0.03 + 0.25 / width);
}

}  // namespace

void add_matmul_candidates(const Matmul& matmul, Program& program, Candidates& candidates) {
  constexpr double stage_latency = 200;
  const hal::Caps& caps = program.caps();
  const Dtype dtype = hopper::dtype_of(matmul.a);
  if (caps.cuda_architecture < 80 || (dtype != float16 && dtype != bfloat16) ||
      hopper::dtype_of(matmul.b) != dtype) {
    return;
  }
  const double slowing = std::max(hopper::Operand(matmul.a, dtype).fetch_cost(),
                                  hopper::Operand(matmul.b, dtype).fetch_cost());
  for (const Tiling& tiling : tilings) {
    if (tiling.shared_bytes() > caps.shared_bytes) continue;
    const std::int64_t tiles =
        matmul.batch * ceil_div(matmul.m, tiling.rows()) * ceil_div(matmul.n, tiling.columns());
    const std::int64_t splits = splits_for(matmul, tiles, caps);
    const double step = slowing * tiling.rows() * tiling.columns() * stage_depth / tiling.rate +
                        fetch_cycles(matmul.a, tiling.rows()) +
                        fetch_cycles(matmul.b, tiling.columns());
    const auto rounds = static_cast<double>(ceil_div(tiles * splits, caps.compute_units));
    const auto steps = static_cast<double>(ceil_div(matmul.k, splits * stage_depth) + stages);
    const double storing =
        Epilogue::cycles(matmul.output, hopper::along_inner, tiling.rows() * tiling.columns());
    const double busy = steps * std::max(rounds * step, stage_latency) + rounds * storing;
    const double traffic = memory_cycles(2 * matmul.batch * (matmul.m + matmul.n) * matmul.k);
    const auto build = [&matmul, &program, &tiling, splits] {
      build_split_sums(matmul.output, splits, float32, program, [&](const Expression& output) {
        write_kernel(matmul, output, tiling, program);
      });
    };
    candidates.push_back({launch_cycles + std::max(busy, traffic + busy / 4) +
                              split_sums_cost(matmul.batch * matmul.m * matmul.n, splits),
                          build});
  }
}

}  // namespace plait::kernels::ampere
