#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "conformance/suite.hpp"

namespace plait::test {
namespace {

using Values = std::vector<double>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Tensor reduced(const Tensor& x, const std::vector<int>& axes,
               const std::function<double(const Values&)>& combine) {
  const auto is_kept = [&](int axis) { return std::ranges::count(axes, axis) == 0; };
  Shape shape;
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    if (is_kept(axis)) shape.push_back(x.shape[axis]);
  }
  std::vector<Values> rows(shape.elements());
  tabulate(x.shape, [&](const Position& at) {
    std::int64_t row = 0;
    for (int axis = 0; axis < x.shape.rank(); ++axis)
      row = is_kept(axis) ? row * x.shape[axis] + at[axis] : row;
    return rows[row].emplace_back(x.at(at));
  });
  Tensor result{shape, {}};
  for (const Values& row : rows) result.values.push_back(combine(row));
  return result;
}

double total(const Values& row) { return std::accumulate(row.begin(), row.end(), 0.0); }
double total_size(const Values& row) {
  return std::accumulate(row.begin(), row.end(), 0.0,
                         [](double sum, double x) { return sum + std::abs(x); });
}
double average(const Values& row) { return total(row) / double(row.size()); }
double squared_deviations(const Values& row) {
  const double centre = average(row);
  return std::accumulate(row.begin(), row.end(), 0.0,
                         [&](double sum, double x) { return sum + (x - centre) * (x - centre); });
}

void check_sum(const Shape& shape, const std::vector<int>& axes, Dtype dtype = float32) {
  const Tensor x = random(shape, 0, is_floating(dtype) ? 1 : 100, dtype);
  EXPECT_TRUE(accurate(sum(upload(x, dtype), {axes}), reduced(x, axes, total),
                       reduced(x, axes, total_size)))
      << to_string(shape);
}

CONFORMANCE(Reduce, SumsOverEverySetOfAxes) {
  for (const std::vector<int>& axes :
       std::vector<std::vector<int>>{{}, {0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}, {0, 1, 2}}) {
    check_sum({5, 6, 7}, axes);
  }
}

CONFORMANCE(Reduce, SumsOfLongAndShortRowsAndColumns) {
  for (const Shape& shape :
       {Shape{1, 70001}, Shape{3, 4096}, Shape{300, 33}, Shape{9001, 2}, Shape{520, 64}}) {
    check_sum(shape, {0});
    check_sum(shape, {1});
  }
}

CONFORMANCE(Reduce, ArraysThatAreStoredBesideTheirSums) {
  for (const auto& [shape, axis] :
       {std::pair{Shape{9001, 8}, 0}, {Shape{2, 40004}, 1}, {Shape{70, 300}, 1}}) {
    const Tensor x = random(shape, 0, 1);
    const Tensor sums = reduced(x, {axis}, total);
    const Array input = upload(x);
    const Array negated = -input;
    const Array negated_sums = sum(negated, {axis});
    const auto count = launches({negated, negated_sums});
    // One pass stores and adds, and another may add up its parts.
    EXPECT_TRUE(count <= 2 || caps().gathers_only) << count;
    EXPECT_TRUE(equal(negated, tabulate(shape, [&](const Position& at) { return -x.at(at); })));
    EXPECT_TRUE(accurate(-negated_sums, sums, sums));

    const Array kept = sum(input, {.axis = axis, .keepdims = true}) * 2;
    const Array shares = input / kept;
    eval(kept, shares);
    EXPECT_TRUE(accurate(squeeze(kept, axis) / 2, sums, sums));
    EXPECT_TRUE(close(shares * kept, x, 0, 1e-6));
  }
}

FULL_CONFORMANCE(Reduce, LongSumsStayAccurate) {
  check_sum({6'000'001}, {0});
  check_sum({1'000'003, 4}, {0});
  check_sum({1100, 2052}, {0});
}

CONFORMANCE(Reduce, SumsOfEachKindOfDtype) {
  for (const Dtype dtype : {bool_, int8, uint16, int32, int64, float16, bfloat16})
    check_sum({3, 500}, {1}, dtype);
  if (caps().float64) check_sum({3, 500}, {1}, float64);
  EXPECT_EQ(sum(upload({1}, uint8)).dtype(), uint32);
  EXPECT_TRUE(equal(sum(upload({0x1p31 - 1, 1}, int32), {.dtype = int64}), {0x1p31}));
  EXPECT_TRUE(equal(sum(upload(Tensor{{5000, 2}, Values(10000, 1)}, float16), {0}), {5000, 5000}));
}

CONFORMANCE(Reduce, EachOperationAlongEachAxis) {
  const Tensor x = random({9, 70}, 0.7, 1.3);
  const Array given = upload(x);
  for (const int axis : {0, 1}) {
    const auto want = [&](double (*combine)(const Values&)) { return reduced(x, {axis}, combine); };
    const auto near = [&](const Array& result, double (*combine)(const Values&)) {
      return accurate(result, want(combine), want(combine));
    };
    EXPECT_TRUE(
        equal(max(given, {axis}), want([](const Values& row) { return std::ranges::max(row); })));
    EXPECT_TRUE(
        equal(min(given, {axis}), want([](const Values& row) { return std::ranges::min(row); })));
    EXPECT_TRUE(equal(argmax(given, {axis}), want([](const Values& row) {
                        return double(std::ranges::max_element(row) - row.begin());
                      })));
    EXPECT_TRUE(equal(argmin(given, {axis}), want([](const Values& row) {
                        return double(std::ranges::min_element(row) - row.begin());
                      })));
    EXPECT_TRUE(equal(any(given > 1.29, {axis}), want([](const Values& row) -> double {
                        return std::ranges::max(row) > 1.29F;
                      })));
    EXPECT_TRUE(equal(all(given > 0.71, {axis}), want([](const Values& row) -> double {
                        return std::ranges::min(row) > 0.71F;
                      })));
    EXPECT_TRUE(near(prod(given, {axis}), [](const Values& row) {
      return std::accumulate(row.begin(), row.end(), 1.0, std::multiplies{});
    }));
    EXPECT_TRUE(near(mean(given, {axis}), average));
    EXPECT_TRUE(near(var(given, {axis, 1}), [](const Values& row) {
      return squared_deviations(row) / double(row.size() - 1);
    }));
    EXPECT_TRUE(near(plait::std(given, {axis}), [](const Values& row) {
      return std::sqrt(squared_deviations(row) / double(row.size()));
    }));
    EXPECT_TRUE(near(logsumexp(given, {axis}), [](const Values& row) {
      return std::log(std::accumulate(row.begin(), row.end(), 0.0,
                                      [](double sum, double at) { return sum + std::exp(at); }));
    }));
  }
}

CONFORMANCE(Reduce, NanPassesAndTheFirstExtremeWins) {
  for (const std::size_t padding : {0, 1027, 70000}) {
    Values values(padding, 1);
    values.insert(values.end(), {2, nan, 7, nan});
    const Array x = upload(values);
    EXPECT_TRUE(equal(max(x), {nan}));
    EXPECT_TRUE(equal(min(x), {nan}));
    EXPECT_TRUE(equal(argmax(x), {double(padding + 1)}));
    EXPECT_EQ(argmax(x).dtype(), int32);
  }
  EXPECT_TRUE(equal(argmin(upload({3, -5, 9, -5}, int8)), {1}));
  EXPECT_TRUE(equal(argmax(upload({0, 1, 1}, bool_)), {1}));
  EXPECT_TRUE(equal(max(upload({-inf, -inf})), {-inf}));
  EXPECT_TRUE(equal(min(upload({0x1p63, 0x1p64 - 2048}, uint64)), {0x1p63}));
}

CONFORMANCE(Reduce, LargeValuesCostNoAccuracy) {
  EXPECT_TRUE(equal(var(upload({10000, 10001, 10002, 10003})), {1.25}));
  const Tensor rows{{3, 2}, {1000, 1000, -inf, -inf, inf, 0}};
  EXPECT_TRUE(close(logsumexp(upload(rows), {1}), {{3}, {1000 + std::log(2), -inf, inf}}, 0, 1e-7));
  EXPECT_TRUE(equal(mean(upload(Values(3000, 60000), float16)), {60000}));
}

CONFORMANCE(Reduce, NothingGivesTheIdentity) {
  const Array none = upload(Tensor{{0, 2}, {}});
  EXPECT_TRUE(equal(sum(none, {0}), {0, 0}));
  EXPECT_TRUE(equal(prod(none, {0}), {1, 1}));
  EXPECT_TRUE(equal(all(none), {1}));
  EXPECT_TRUE(equal(any(none), {0}));
  EXPECT_TRUE(equal(mean(none), {nan}));
  EXPECT_TRUE(equal(var(none), {nan}));
  EXPECT_TRUE(equal(logsumexp(none), {-inf}));
  EXPECT_EQ(max(none, {1}).shape(), Shape{0});
  EXPECT_TRUE(raises<ShapeError>([&] { return max(none); }, {"max", "(0, 2)"}));
  EXPECT_TRUE(raises<ShapeError>([&] { return argmin(none, {0}); }, {"argmin", "(0, 2)"}));
}

CONFORMANCE(Reduce, KeepsAxesWhenAskedAndTakesZeroOfThem) {
  const Array x = upload(random({2, 3, 4}));
  EXPECT_EQ(sum(x, {.axis = {0, -1}, .keepdims = true}).shape(), (Shape{1, 3, 1}));
  EXPECT_EQ(argmax(x, {.keepdims = true}).shape(), (Shape{1, 1, 1}));
  const Array scalar = upload(Tensor{{}, {5}});
  EXPECT_TRUE(equal(mean(scalar), Tensor{{}, {5}}));
  EXPECT_TRUE(equal(argmax(scalar), Tensor{{}, {0}}));
}

CONFORMANCE(Reduce, GivesTheSameBitsEachTime) {
  const Tensor x = random({50'000});
  const Tensor first = download(sum(upload(x)));
  for (int run = 0; run < 3; ++run) EXPECT_TRUE(equal(sum(upload(x)), first));
}

}  // namespace
}  // namespace plait::test
