#include <cmath>

#include "conformance/sweeps.hpp"

namespace plait::test {
namespace {

Array integers(const Shape& shape, const std::vector<double>& values) {
  return upload(Tensor{shape, values}, int32);
}

/// Each element is its own position, one decimal digit an axis.
Tensor digits(const Shape& shape) {
  return tabulate(shape, [](const Position& at) {
    double number = 0;
    for (const std::int64_t digit : at) number = 10 * number + digit;
    return number;
  });
}

CONFORMANCE(Gather, TakeWithEachIndexAndElementDtype) {
  const Tensor x = random({3, 5, 8}, 0, 100, int8);
  const Tensor indices{{2, 2}, {4, 0, 2, 2}};
  const Tensor expected = tabulate({3, 2, 2, 8}, [&](const Position& at) {
    return x.at({at[0], static_cast<std::int64_t>(indices.at({at[1], at[2]})), at[3]});
  });
  for (const Dtype dtype : real_dtypes_here()) {
    const Array positions = upload(indices, is_integer(dtype) ? dtype : int32);
    EXPECT_TRUE(equal(take(upload(x, dtype), positions, {1}), expected));
  }
  EXPECT_TRUE(equal(take(upload_strided(x), upload_strided(indices, int32), {-2}), expected));
  EXPECT_TRUE(equal(take(upload({5, 6, 7}), upload({-1, -3}, int64)), {7, 5}));
  EXPECT_TRUE(equal(take(zeros({0, 2}), zeros({0}, {int32}), {0}), Tensor{{0, 2}, {}}));
  EXPECT_TRUE(equal(nn::embedding(upload(digits({4, 2})), integers({1, 2}, {3, 1})),
                    Tensor{{1, 2, 2}, {30, 31, 10, 11}}));
}

CONFORMANCE(Gather, AlongAnAxisWithBroadcasting) {
  const Array x = upload(digits({2, 3}));
  EXPECT_TRUE(equal(take_along_axis(x, integers({2, 2}, {2, 0, -2, 1})), {2, 0, 11, 11}));
  EXPECT_TRUE(equal(take_along_axis(x, integers({1, 2}, {2, 0})), {2, 0, 12, 10}));
  EXPECT_TRUE(equal(take_along_axis(x(range(1, 2)), integers({2, 1}, {2, 0})), {12, 10}));
  EXPECT_TRUE(equal(take_along_axis(x, integers({1, 3}, {1, 0, 1}), {0}), {10, 1, 12}));
}

CONFORMANCE(Gather, AnIndexOutOfRangeSpoilsOnlyItsResult) {
  const Array x = upload(digits({3, 2}));
  std::vector<double> late(1301);
  late.back() = 3;
  const Array bad = take(x, upload(late, int32), {0}) + 1;
  const Array good = take(x, upload({2}, int32), {0});
  eval(bad, good);
  for (int read = 0; read < 2; ++read) {
    EXPECT_TRUE(raises<IndexError>([&] { bad.wait(); }, {"take: 3 ", "axis 0", "(3, 2)"}));
  }
  EXPECT_TRUE(equal(good, {20, 21}));
  const auto fails = [&](const Array& result, const std::string& message) {
    EXPECT_TRUE(raises<IndexError>([&] { result.wait(); }, {message}));
  };
  fails(x(upload({-4}, int8)), "index: -4 ");
  fails(x(upload({0x1p32}, int64)), "4294967296");
  fails(x(upload({0x1p63}, uint64)), "9223372036854775808");
  fails(x(upload({0x1p32 - 1}, uint32)), "4294967295");
  fails(nn::embedding(x, upload({-1}, int32)), "embedding: -1 ");
  fails(x(SliceAt{integers({}, {2}), 2}), "a slice of 2 from 2");
  fails(scatter_add(x, integers({2, 1}, {0, 7}), 1), "scatter_add: 7 ");
  fails(scatter_add(astype(x, int32), integers({2, 1}, {0, 7}), 1), "scatter_add: 7 ");
  fails(nn::cross_entropy(x, upload({0, 2, 1}, int32)), "cross_entropy: 2 ");
}

CONFORMANCE(Gather, AnIndexIsCheckedWhereEveryChoiceIsTheSame) {
  const auto fails = [](const Array& result) {
    return raises<IndexError>([&] { result.wait(); }, {"3 is out of range"});
  };
  const Array good = upload({0, 2}, int32);
  const Array bad = upload({0, 3}, int32);
  for (const Array& x : {ones({3, 2}), broadcast_to(upload({1, 1}), {3, 2})}) {
    EXPECT_TRUE(equal(take(x, good, {0}), Tensor{{2, 2}, {1, 1, 1, 1}}));
    EXPECT_TRUE(fails(take(x, bad, {0})));
    EXPECT_TRUE(fails(sum(x(bad) * 2)));
    EXPECT_TRUE(fails(matmul(x(bad), upload({1, 1}))));
    EXPECT_TRUE(fails(x(take(upload({0, 1, 2}, int32), bad))));
    EXPECT_TRUE(fails(x(SliceAt{integers({}, {3}), 1})));
  }
}

CONFORMANCE(Gather, SubscriptsPlaceTheirAxesAsNumPyDoes) {
  const Array x = upload(digits({2, 3, 4}));
  const Array two = integers({2}, {1, 0});
  EXPECT_TRUE(equal(x(whole, two, two + 2), Tensor{{2, 2}, {13, 2, 113, 102}}));
  EXPECT_TRUE(equal(x(two, range(1, 3), two), Tensor{{2, 2}, {111, 121, 10, 20}}));
  EXPECT_TRUE(equal(x(1, whole, two), Tensor{{2, 3}, {101, 111, 121, 100, 110, 120}}));
  EXPECT_TRUE(equal(x(two, integers({2, 1}, {2, 0}), two), Tensor{{2, 2}, {121, 20, 101, 0}}));
  EXPECT_TRUE(equal(x(newaxis, ellipsis, integers({}, {-1}))(0, 1), {103, 113, 123}));
  EXPECT_TRUE(equal(x(1, SliceAt{integers({}, {1}), 2}, SliceAt{integers({}, {3}), 1}),
                    Tensor{{2, 1}, {113, 123}}));
  EXPECT_TRUE(equal(x(x > 121), {122, 123}));
  EXPECT_TRUE(equal(x(x(ellipsis, 0) == 110, range(0, 2)), Tensor{{1, 2}, {110, 111}}));
  EXPECT_TRUE(equal(x(x < 0), Tensor{{0}, {}}));
}

CONFORMANCE(Gather, AssignmentKeepsTheLastOfRepeatedPositions) {
  Array x = upload(digits({3, 2}));
  const Array before = x;
  x.set({integers({4}, {2, 0, -1, 0})}, upload(digits({4, 2})) + 50);
  EXPECT_TRUE(equal(x, {80, 81, 10, 11, 70, 71}));
  x.set({integers({3}, {1, 1, 0}), integers({3}, {0, 0, 1})}, upload({1, 2, 3}));
  EXPECT_TRUE(equal(x, {80, 3, 2, 11, 70, 71}));
  x.set({x > 70}, 0);
  x.set({x == 0}, upload({8, 9}));
  EXPECT_TRUE(equal(x, {8, 3, 2, 11, 70, 9}));
  EXPECT_TRUE(equal(before, digits({3, 2})));
}

CONFORMANCE(Gather, ACacheIsUpdatedInPlaceAtAnOffsetOnTheDevice) {
  Array cache = upload(Tensor{{2, 4, 2}, std::vector<double>(16)});
  const std::int64_t copied = stats().bytes_copied_on_write;
  cache.set({whole, SliceAt{integers({}, {0}), 2}}, upload({1, 2}));
  eval(cache);
  cache.set({whole, integers({}, {3})}, upload(digits({2, 2})));
  eval(cache);
  EXPECT_TRUE(equal(cache, {1, 2, 1, 2, 0, 0, 0, 1, 1, 2, 1, 2, 0, 0, 10, 11}));
  EXPECT_EQ(stats().bytes_copied_on_write, copied);
}

/// Along axis 1 of three.
Tensor scattered(Tensor x, const Tensor& indices, const Tensor& updates) {
  tabulate(updates.shape, [&](const Position& at) {
    const auto target = static_cast<std::int64_t>(indices.at(at) + x.shape[1]) % x.shape[1];
    return x.values[(at[0] * x.shape[1] + target) * x.shape[2] + at[2]] += updates.at(at);
  });
  return x;
}

void check_scatter(const Shape& shape, const Shape& index_shape, Dtype dtype) {
  const Tensor x = random(shape, 0, 9, dtype);
  const Tensor indices = random(index_shape, -2, static_cast<double>(shape[1]) - 1, int32);
  const Tensor updates = random({shape[0], index_shape[1], shape[2]}, 0, 9, dtype);
  const Tensor expected = scattered(x, indices, updates);
  const Array result =
      scatter_add(upload(x, dtype), upload(indices, int32), upload_strided(updates, dtype), {1});
  EXPECT_EQ(result.dtype(), dtype);
  EXPECT_TRUE(accurate(result, expected, expected));
}

CONFORMANCE(Scatter, AddsUpdatesThatMeet) {
  check_scatter({2, 7, 3}, {2, 11, 3}, float32);
  check_scatter({2, 7, 3}, {2, 1, 3}, float32);
  check_scatter({1, 5, 4}, {1, 300, 1}, float32);
  check_scatter({2, 5, 67}, {2, 70, 1}, float32);
  check_scatter({1, 4, 1}, {1, 5000, 1}, float32);
  check_scatter({2, 7, 3}, {1, 40, 3}, int32);
  for (const Dtype dtype : real_dtypes_here()) check_scatter({1, 6, 2}, {1, 9, 1}, dtype);
  EXPECT_TRUE(equal(scatter_add(upload({1, 2}), zeros({0}, {int32}), 1), {1, 2}));
  const Array with_nan = upload({std::nan(""), 1, 2});
  EXPECT_TRUE(
      equal(scatter_add(zeros({3}), upload({0, 2, 2}, int32), with_nan), {std::nan(""), 0, 3}));
}

CONFORMANCE(Scatter, Bincount) {
  const Array x = upload({3, 0, 3, 1, 3}, uint8);
  EXPECT_TRUE(equal(bincount(x), {1, 1, 0, 3}));
  EXPECT_TRUE(equal(bincount(x, {upload({1, 2, 3, 4, 0.5}), 6}), {2, 4, 0, 4.5, 0, 0}));
  EXPECT_TRUE(equal(bincount(zeros({0}, {int32}), {.minlength = 2}), {0, 0}));
  EXPECT_TRUE(
      raises<ValueError>([] { return bincount(upload({2, -1}, int32)); }, {"bincount", "-1"}));
}

CONFORMANCE(Gather, NonzeroAndItsCount) {
  const Array x = reshape(upload({0, std::nan(""), -0.0, 2, 0, -1}), {2, 3});
  const std::vector<Array> found = nonzero(x);
  ASSERT_EQ(found.size(), 2);
  EXPECT_TRUE(equal(found[0], {0, 1, 1}));
  EXPECT_TRUE(equal(found[1], {1, 0, 2}));
  EXPECT_EQ(found[0].dtype(), int32);
  EXPECT_TRUE(equal(nonzero(zeros({2, 0}))[1], Tensor{{0}, {}}));
  EXPECT_TRUE(equal(count_nonzero(x, {1}), {1, 2}));
}

}  // namespace
}  // namespace plait::test
