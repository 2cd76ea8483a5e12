#include "kernels/split_sums.hpp"

#include <algorithm>
#include <numeric>

#include "base/layout.hpp"
#include "kernels/rows.hpp"

namespace plait::kernels {

void build_split_sums(Expression output, std::int64_t splits, Dtype accumulator, Program& program,
                      FunctionRef<void(const Expression&)> build_parts) {
  if (splits == 1) return build_parts(output);
  Expression parts;
  parts.axes = {{splits * output.extent(Matmul::batch_group), Matmul::batch_group},
                {output.extent(Matmul::outer_group), Matmul::outer_group},
                {output.extent(Matmul::inner_group), Matmul::inner_group}};
  const std::int64_t elements = parts.axes[0].extent * parts.axes[1].extent * parts.axes[2].extent;
  const Slot partial = program.scratch(accumulator, elements);
  const TermId sum = parts.add({.kind = Term::Kind::result, .dtype = accumulator});
  parts.stores.push_back({partial, accumulator, sum, parts.flat_index()});
  parts.collapse();
  build_parts(parts);

  Expression total;
  for (const Axis& axis : output.axes) total.axes.push_back({axis.extent, row_group});
  total.axes.push_back({splits, column_group});
  Affine at = total.flat_index(row_group);
  at.strides.back() = elements / splits;
  const TermId part =
      total.add({.kind = Term::Kind::load, .dtype = accumulator, .slot = partial, .at = at});
  std::vector<int> places(output.axes.size());
  std::iota(places.begin(), places.end(), 0);
  output.move_axes(total.axes, places);
  total.absorb(output);
  sum_for_result(total, part);
  build_rows(std::move(total), program);
}

std::int64_t splits_for(const Matmul& matmul, std::int64_t tiles, const hal::Caps& caps) {
  constexpr std::int64_t small_tile = 64;
  // With less, writing and reading the parts would move more than the operands do.
  const std::int64_t least_depth =
      std::max<std::int64_t>(2 * matmul.m * matmul.n / (matmul.m + matmul.n), 128);
  const auto small_tiles =
      matmul.batch * ceil_div(matmul.m, small_tile) * ceil_div(matmul.n, small_tile);
  if (small_tiles * 2 > caps.compute_units) return 1;
  return std::max<std::int64_t>(
      std::min(std::int64_t{2} * caps.compute_units / tiles, matmul.k / least_depth), 1);
}

double split_sums_cost(std::int64_t outputs, std::int64_t splits) {
  if (splits == 1) return 0;
  return launch_cycles + memory_cycles(outputs * splits * std::int64_t{sizeof(float)});
}

}  // namespace plait::kernels
