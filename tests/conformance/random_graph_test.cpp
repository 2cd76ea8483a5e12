#include "base/environment.hpp"
#include "conformance/suite.hpp"
#include "support/random_program.hpp"

namespace plait::test {
namespace {

// PLAIT_RANDOM_GRAPHS sets how many there are.
unsigned program_count() {
  return std::stoul(environment("PLAIT_RANDOM_GRAPHS").value_or(is_full_run() ? "400" : "16"));
}

CONFORMANCE(RandomGraph, FusedAgreesWithPlainLoops) { check_random_programs(program_count()); }
CONFORMANCE(RandomGraph, UnfusedAgreesWithPlainLoops) {
  const WithoutFusion unfused;
  check_random_programs(program_count() / 4);
}

CONFORMANCE(RandomGraph, FusingFloatFunctionsChangesNoBit) {
  const Array x = upload(random({9, 44}, -4, 4));
  const Array row = upload(random({44}, 0.1, 2));
  const auto chain = [&] {
    return nn::silu(x * row + 0.3) / row - tanh(exp(x) * x) * sqrt(row) + log(row * row + x * x);
  };
  const Tensor fused = download(chain());
  const WithoutFusion scope;
  const Array unfused = chain();
  EXPECT_EQ(launches({unfused}), 15);
  EXPECT_TRUE(equal(unfused, fused));
}

CONFORMANCE(RandomGraph, FusedProductsAndSumsKeepTheirGrouping) {
  const Array x = upload(random({9, 44}, -4, 4));
  const Array y = upload(random({9, 44}, 0.1, 2));
  const auto chains = [&] {
    return std::vector{x * x * y, -(x * y) * x, x * 0.3 * 1.7, x * sqrt(y),   x * rsqrt(y) * y,
                       x / y * x, x + y + x,    x + 0.3 + 1.7, x * y + x * x, (x + y) - y};
  };
  std::vector<Tensor> fused;
  for (const Array& chain : chains()) fused.push_back(download(chain));
  const WithoutFusion scope;
  for (std::size_t index = 0; const Array& chain : chains()) {
    EXPECT_TRUE(equal(chain, fused[index])) << index;
    ++index;
  }
}

}  // namespace
}  // namespace plait::test
