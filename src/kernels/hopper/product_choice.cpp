// Estimates each tiling's time in cycles, from the rates of one multiprocessor. They were fitted to
// the times of 119 shapes on an H100.
#include <algorithm>
#include <array>

#include "base/layout.hpp"
#include "kernels/hopper/epilogue.hpp"
#include "kernels/hopper/product.hpp"
#include "kernels/split_sums.hpp"

namespace plait::kernels::hopper {
namespace {

constexpr std::array tilings = std::to_array<Tiling>({
    {.warpgroups = 2, .blocks = 1, .columns = 256, .cluster = 2},
    {.warpgroups = 2, .blocks = 1, .columns = 256},
    {.warpgroups = 2, .blocks = 1, .columns = 192, .cluster = 2},
    {.warpgroups = 2, .blocks = 2, .columns = 128},
    {.warpgroups = 1, .blocks = 2, .columns = 128, .cluster = 2, .teams = 2},
    {.warpgroups = 1, .blocks = 2, .columns = 128, .teams = 2},
    {.warpgroups = 1, .blocks = 2, .columns = 64, .teams = 2},
    {.warpgroups = 2, .blocks = 1, .columns = 128, .cluster = 2},
    {.warpgroups = 2, .blocks = 1, .columns = 128},
    {.warpgroups = 2, .blocks = 1, .columns = 64},
    {.warpgroups = 1, .blocks = 1, .columns = 128, .cluster = 2},
    {.warpgroups = 1, .blocks = 1, .columns = 64},
});

constexpr double outputs_per_step_cycle = 32;
/// What the cache gives each multiprocessor when all ask, and the most that one can take.
constexpr double cache_bytes_per_cycle = 42;
constexpr double most_bytes_per_cycle = 46;
/// The parts of split sums are written and then read, at about two thirds of memory's speed.
constexpr int passes_over_parts = 3;
constexpr double tile_start_cycles = 600;
/// Coarse sums are held twice, and must leave registers for all else.
constexpr int most_coarse_columns = 192;
constexpr std::int64_t least_steps_per_split = 4;

double step_cycles(const Product& product, const Tiling& tiling, double share_at_work) {
  const int rows = tiling.rows();
  const double multiplying = rows * tiling.columns / outputs_per_step_cycle;
  // Shared memory moves a line each cycle: every block reads its A and all of B.
  const int blocks = rows / product_rows;
  const double sharing = blocks * (product_rows + tiling.columns) + rows + tiling.columns;
  const auto [a_cost, b_cost] = product.fetch_costs;
  const double fetched_lines = rows * a_cost + tiling.columns * b_cost / tiling.cluster;
  const double bytes_per_cycle =
      std::min(cache_bytes_per_cycle / share_at_work, most_bytes_per_cycle);
  return std::max({multiplying, sharing, fetched_lines * line_bytes / bytes_per_cycle});
}

struct Estimate {
  std::int64_t splits;
  double cycles;
};

Estimate estimate(const Product& product, const Tiling& tiling, const hal::Caps& caps) {
  const std::int64_t batch = product.output.extent(Matmul::batch_group);
  const std::int64_t m = product.output.extent(Matmul::outer_group);
  const std::int64_t n = product.output.extent(Matmul::inner_group);
  const std::int64_t tiles =
      batch * round_up(ceil_div(m, tiling.rows()), tiling.cluster) * ceil_div(n, tiling.columns);
  const double storing = tile_start_cycles + Epilogue::cycles(product.output, along_inner,
                                                              tiling.rows() * tiling.columns);
  const double traffic = memory_cycles(product.operand_bytes + 2 * batch * m * n);
  const auto with = [&](std::int64_t splits) {
    const double share_at_work =
        std::min(static_cast<double>(tiles * splits) / caps.compute_units, 1.0);
    const double multiplying = static_cast<double>(ceil_div(product.steps, splits)) *
                               step_cycles(product, tiling, share_at_work);
    const auto rounds = static_cast<double>(ceil_div(tiles * splits, caps.compute_units));
    const double later_tile = tiling.teams > 1 ? std::max(multiplying, (multiplying + storing) / 2)
                                               : multiplying + storing;
    const double busy = multiplying + storing * tiling.teams + (rounds - 1) * later_tile;
    // Where memory is the limit, less work still wins.
    return Estimate{splits, std::max(busy, traffic + busy / 8) + launch_cycles +
                                split_sums_cost(passes_over_parts * batch * m * n, splits)};
  };
  const std::int64_t splits =
      std::min(caps.compute_units / tiles, product.steps / least_steps_per_split);
  return std::ranges::min(with(1), with(std::max<std::int64_t>(splits, 1)), {}, &Estimate::cycles);
}

}  // namespace

void add_product_candidates(Product product, PrepareSources prepare, double extra_cost,
                            Program& program, Candidates& candidates) {
  const auto shared = std::make_shared<const std::pair<Product, PrepareSources>>(
      std::move(product), std::move(prepare));
  for (const Tiling& tiling : tilings) {
    if (shared->first.is_coarse && tiling.blocks * tiling.columns > most_coarse_columns) continue;
    const Estimate best = estimate(shared->first, tiling, program.caps());
    candidates.push_back(
        {best.cycles + extra_cost, [shared, tiling, splits = best.splits, &program] {
           const auto make_sources = shared->second();
           Product part = shared->first;
           build_split_sums(part.output, splits, float32, program, [&](const Expression& output) {
             part.output = output;
             write_product(part, tiling, splits, make_sources, program);
           });
         }});
  }
}

}  // namespace plait::kernels::hopper
