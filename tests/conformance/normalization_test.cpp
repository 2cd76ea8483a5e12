#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/suite.hpp"

namespace plait::test {
namespace {

using Row = std::vector<double>;

/// Applies `transform` to each line of `x` along `axis`.
Tensor by_lines(Tensor x, int axis, const std::function<void(Row&)>& transform) {
  const std::int64_t length = x.shape[axis];
  std::int64_t stride = 1;
  for (int inner = axis + 1; inner < x.shape.rank(); ++inner) stride *= x.shape[inner];
  for (std::int64_t line = 0; line < x.shape.elements() / length; ++line) {
    double* first = &x.values[line / stride * stride * length + line % stride];
    Row row(length);
    for (std::int64_t at = 0; at < length; ++at) row[at] = first[at * stride];
    transform(row);
    for (std::int64_t at = 0; at < length; ++at) first[at * stride] = row[at];
  }
  return x;
}

void softmax_row(Row& row) {
  const double peak = *std::ranges::max_element(row);
  double total = 0;
  for (double& value : row) total += value = std::exp(value - peak);
  for (double& value : row) value /= total;
}

void normalize_row(Row& row, bool centers) {
  const auto count = static_cast<double>(row.size());
  double mean = 0;
  double power = 0;
  for (const double value : row) mean += centers ? value / count : 0;
  for (const double value : row) power += (value - mean) * (value - mean) / count;
  for (double& value : row) value = (value - mean) / std::sqrt(power + 1e-5);
}

// Rows that a part of a subgroup, a subgroup, a group and several groups each hold.
const std::vector<Shape> shapes{{37, 1}, {37, 5}, {9, 96}, {5, 769}, {3, 4096}, {2, 40004}};

CONFORMANCE(Softmax, RowsOfEveryLength) {
  for (const Shape& shape : shapes) {
    const Tensor x = random(shape, -8, 8);
    const Tensor expected = by_lines(x, 1, softmax_row);
    EXPECT_TRUE(accurate(nn::softmax(upload(x)), expected, expected));
  }
}

CONFORMANCE(Softmax, InnerAxesAndItsLogarithm) {
  for (const Shape& shape : std::vector<Shape>{{3, 7, 12}, {2, 700, 5}}) {
    const Tensor x = random(shape, -8, 8);
    Tensor expected = by_lines(x, 1, softmax_row);
    EXPECT_TRUE(accurate(nn::softmax(upload(x), {.axis = 1}), expected, expected));
    for (double& value : expected.values) value = std::log(value);
    EXPECT_TRUE(accurate(nn::log_softmax(upload(x), {.axis = 1}), expected, expected));
  }
}

CONFORMANCE(Softmax, MaskedEntriesGetNothing) {
  Row scores(4096, -std::numeric_limits<double>::infinity());
  Row expected(4096, 0);
  scores[4094] = scores[4095] = 0;
  expected[4094] = expected[4095] = 0.5;
  EXPECT_TRUE(close(nn::softmax(upload(scores)), {{4096}, expected}, 0, 2e-7));
}

// Where a row is too long to hold, its peak and its sum come from one pass.
CONFORMANCE(Softmax, PeaksThatRiseFallOrAreMaskedInLongRows) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<std::function<double(double)>> rows{
      [](double at) { return 12 * at; },
      [](double at) { return 900 - 12 * at; },
      [](double at) { return at < 0.9 ? -infinity : -700 + at; },
      [](double at) { return at > 0.01 ? -infinity : at; },
      [](double at) { return at < 0.5 ? -3e38 : 3e38; },
      [](double /*at*/) { return -infinity; },
      [](double at) { return at == 0.5 ? infinity : at; },
      [](double at) { return at == 0.5 ? std::nan("") : at; }};
  for (const auto& [shape, axis] :
       {std::pair{Shape{8, 6000}, 1}, {Shape{400, 8}, 0}, {Shape{8, 36000}, 1}}) {
    const Tensor x = tabulate(shape, [&, &shape = shape, axis = axis](const Position& at) {
      const double place = static_cast<double>(at[axis]) / static_cast<double>(shape[axis]);
      return double{static_cast<float>(rows[at[1 - axis]](place))};
    });
    const Tensor expected = by_lines(x, axis, softmax_row);
    EXPECT_TRUE(close(nn::softmax(upload(x), {.axis = axis}), expected, 0, 4e-6))
        << to_string(shape);
  }
}

CONFORMANCE(Norm, LayerAndRmsWithParameters) {
  for (const Shape& shape : shapes) {
    const Tensor x = random(shape, -2, 4);
    const Tensor weight = random({shape[1]}, 0.5, 2);
    const Tensor bias = random({shape[1]});
    const Tensor layer = by_lines(x, 1, [](Row& row) { normalize_row(row, true); });
    const Tensor rms = by_lines(x, 1, [](Row& row) { normalize_row(row, false); });
    const Tensor shifted = tabulate(
        shape, [&](const Position& at) { return layer.at(at) * weight.at(at) + bias.at(at); });
    const Tensor scaled =
        tabulate(shape, [&](const Position& at) { return rms.at(at) * weight.at(at); });
    EXPECT_TRUE(
        accurate(nn::layer_norm(upload(x), {upload(weight), upload(bias)}), shifted, shifted));
    EXPECT_TRUE(accurate(nn::rms_norm(upload(x), {upload(weight)}), scaled, scaled));
  }
}

CONFORMANCE(Norm, NarrowFloatsKeepTheirDtype) {
  for (const Dtype dtype : {float16, bfloat16}) {
    const Tensor x = random({6, 520}, -200, 400, dtype);
    const Tensor expected = by_lines(x, 1, [](Row& row) { normalize_row(row, true); });
    const Array result = nn::layer_norm(upload(x, dtype));
    EXPECT_EQ(result.dtype(), dtype);
    EXPECT_TRUE(accurate(result, expected, expected));
  }
}

CONFORMANCE(Norm, ALargeMeanCostsNoAccuracy) {
  EXPECT_TRUE(close(nn::layer_norm(upload({10000, 10001, 10002, 10003})),
                    {{4}, {-1.341635, -0.447212, 0.447212, 1.341635}}, 1e-6, 0));
}

}  // namespace
}  // namespace plait::test
