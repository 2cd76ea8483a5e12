// The matmul on cooperative matrices, under the simulated device's checks for races and bounds.
#include <cmath>

#include "drivers/simulated/simulated.hpp"
#include "graph/evaluate.hpp"
#include "graph/plan.hpp"
#include "kernels/candidates.hpp"
#include "runtime/registry.hpp"
#include "support/tensor.hpp"

namespace plait::test {
namespace {

Device with_matrix_units(int size, int subgroup_size) {
  const hal::Caps model{
      .name = {},
      .driver = {},
      .max_buffers = 8,
      .max_group_threads = 1024,
      .shared_bytes = 49152,
      .subgroup_size = subgroup_size,
      .matrix_products = {{float16, size, size, size}, {bfloat16, size, 8, size}}};
  return runtime::adopt_device("simulated", drivers::simulated::make_device({}, &model))
      .handle(false);
}

/// Checks `relu(a @ b + bias)` with each candidate, and gives how many of them used matrices. Small
/// integers make every sum exact.
int check_candidates(const Shape& sizes, Dtype dtype, bool transposed, std::size_t copies = 0) {
  const std::int64_t depth = sizes[2];
  const Tensor a = random({sizes[0], sizes[1], depth}, -3, 3, int32);
  const Tensor b = random({depth, sizes[3]}, -3, 3, int32);
  const Tensor bias = random({sizes[3]}, -9, 9, int32);
  const Tensor expected = tabulate({sizes[0], sizes[1], sizes[3]}, [&](const Position& at) {
    double sum = bias.values[at[2]];
    for (std::int64_t step = 0; step < depth; ++step) {
      sum +=
          a.values[(at[0] * sizes[1] + at[1]) * depth + step] * b.values[step * sizes[3] + at[2]];
    }
    return std::max(sum, 0.0);
  });
  const auto operand = [&](const Tensor& tensor) {
    const Array swapped = matrix_transpose(upload(tensor, dtype));
    eval(swapped);
    return transposed ? matrix_transpose(swapped) : upload(tensor, dtype);
  };
  int cooperative = 0;
  for (int rank = 0, count = 1; rank < count; ++rank) {
    const Array result =
        nn::relu(matmul(operand(a), operand(b), {.out_dtype = float32}) + upload(bias));
    kernels::force_candidate(rank);
    graph::forget_plans();
    const graph::LaunchLog log;
    EXPECT_TRUE(equal(result, expected)) << "candidate " << rank;
    if (log.lines.size() == 1 + copies && log.lines.back().starts_with("matmul_cooperative"))
      ++cooperative;
    count = kernels::most_candidates_offered();
    kernels::force_candidate(0);
  }
  graph::forget_plans();
  return cooperative;
}

TEST(CooperativeMatmul, EveryArrangementHandlesRaggedEdgesInOneKernel) {
  const DeviceScope scope(with_matrix_units(8, 4));
  EXPECT_EQ(check_candidates({1, 72, 40, 24}, float16, false), 7);
  EXPECT_EQ(check_candidates({2, 13, 35, 19}, float16, true), 7);
}

TEST(CooperativeMatmul, FragmentsNeedNotBeSquare) {
  const DeviceScope scope(with_matrix_units(16, 8));
  EXPECT_GE(check_candidates({1, 24, 24, 16}, bfloat16, true), 5);
}

TEST(CooperativeMatmul, AnOperandWithMisalignedLinesIsCopiedIfManyTilesReadIt) {
  const DeviceScope scope(with_matrix_units(8, 4));
  EXPECT_EQ(check_candidates({1, 1030, 16, 24}, float16, false, 1), 7);
  EXPECT_EQ(check_candidates({1, 1030, 8, 16}, float16, true, 1), 7);
}

TEST(CooperativeMatmul, LeavesWiderFloatsAlone) {
  const DeviceScope scope(with_matrix_units(8, 4));
  EXPECT_EQ(check_candidates({1, 8, 8, 8}, float32, false), 0);
}

}  // namespace
}  // namespace plait::test
