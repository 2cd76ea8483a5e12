// Each form adds in an order of its own, but in the same one however its threads are scheduled.
#include "conformance/sweeps.hpp"

namespace plait::test {
namespace {

using Arrays = std::vector<Array>;

void check_repeats(const std::vector<Shape>& shapes, Dtype dtype,
                   FunctionRef<Array(const Arrays&)> compute) {
  Arrays inputs;
  for (const Shape& shape : shapes) inputs.push_back(upload(random(shape, -1, 1, dtype), dtype));
  const int runs = caps().kind == DeviceKind::gpu ? 10 : 2;
  with_each_form([&] {
    const Tensor first = download(compute(inputs));
    for (int run = 1; run < runs; ++run) EXPECT_TRUE(equal(compute(inputs), first));
  });
}

FULL_CONFORMANCE(Repeats, Matmul) {
  const auto product = [](const Arrays& x) { return matmul(x[0], x[1], {.out_dtype = float32}); };
  for (const Dtype dtype : {float32, bfloat16}) {
    check_repeats({{136, 200}, {200, 264}}, dtype, product);
    check_repeats({{8, 2048}, {2048, 24}}, dtype, product);
  }
}

FULL_CONFORMANCE(Repeats, Convolution) {
  check_repeats({{1, 9, 9, 64}, {3, 3, 64, 32}}, bfloat16,
                [](const Arrays& x) { return nn::conv2d(x[0], x[1]); });
}

FULL_CONFORMANCE(Repeats, AttentionAndItsGradient) {
  const auto attend = [](const Array& x) { return nn::attention(x, x, x, {.causal = true}); };
  const Shape shape{1, 1, 136, 64};
  check_repeats({shape}, bfloat16, [&](const Arrays& x) { return attend(x[0]); });
  check_repeats({shape}, bfloat16, [&](const Arrays& x) {
    return grad([&](const Array& at) { return sum(attend(at)); })(x[0]);
  });
  check_repeats({{1, 2, 1, 64}, {1, 2, 1024, 64}}, bfloat16,
                [](const Arrays& x) { return nn::attention(x[0], x[1], x[1]); });
}

FULL_CONFORMANCE(Repeats, LongRows) {
  check_repeats({{2, 100'008}}, float32, [](const Arrays& x) { return nn::softmax(x[0]); });
}

}  // namespace
}  // namespace plait::test
