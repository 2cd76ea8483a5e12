#include <pthread.h>

#include <random>

#include "drivers/simulated/simulated.hpp"
#include "graph/arena.hpp"
#include "runtime/device.hpp"
#include "runtime/registry.hpp"
#include "support/random_program.hpp"
#include "support/tensor.hpp"

namespace plait::test {
namespace {

TEST(Arena, NoTwoLivingValuesShareABlock) {
  std::mt19937 engine(1);
  std::vector<graph::Lifetime> lives;
  lives.reserve(200);
  for (int step = 0; step < 200; ++step)
    lives.push_back({1 + engine() % 1000, step / 2, step / 2 + int(engine() % 4)});
  const graph::Arena arena = graph::plan_arena(lives);
  EXPECT_LE(arena.block_bytes.size(), 12U);
  for (std::size_t a = 0; a < lives.size(); ++a) {
    EXPECT_GE(arena.block_bytes[arena.block_of[a]], lives[a].bytes);
    for (std::size_t b = 0; b < a; ++b) {
      const bool overlap = lives[a].first <= lives[b].last && lives[b].first <= lives[a].last;
      EXPECT_FALSE(overlap && arena.block_of[a] == arena.block_of[b]);
    }
  }
}

TEST(Arena, SmallValuesLieSideBySideWhereALargeOneWas) {
  std::mt19937 engine(1);
  std::vector<graph::Lifetime> lives{{std::size_t{1} << 16, 0, 0}};
  for (int step = 2; step < 200; ++step)
    lives.push_back({1 + engine() % 3000, step / 2, step / 2 + int(engine() % 4)});
  const graph::Arena arena = graph::plan_arena(lives, graph::Sharing::side_by_side);
  ASSERT_EQ(arena.block_bytes.size(), 1U);
  const auto end_of = [&](std::size_t at) { return arena.offset_of[at] + lives[at].bytes; };
  for (std::size_t a = 0; a < lives.size(); ++a) {
    EXPECT_LE(end_of(a), arena.block_bytes[0]);
    EXPECT_EQ(arena.offset_of[a] % 256, 0U);
    for (std::size_t b = 0; b < a; ++b) {
      const bool overlap = lives[a].first <= lives[b].last && lives[b].first <= lives[a].last;
      EXPECT_FALSE(overlap && arena.offset_of[a] < end_of(b) && arena.offset_of[b] < end_of(a));
    }
  }
}

/// Each step stores an array, and each is smaller than the last.
Array shrunk(Array x) {
  for (int step = 0; step < 5; ++step) x = x(range(8192, {})) + 1;
  return sum(x);
}

TEST(Arena, IntermediatesOfManySizesTakeTurnsInTwoBlocks) {
  const Device device = simulate();
  const DeviceScope scope(device);
  const WithoutFusion unfused;
  const Array x = upload(std::vector<double>(65536, 1));
  const Array total = shrunk(x);
  EXPECT_TRUE(equal(total, {6.0 * 24576}));
  EXPECT_LE(runtime::Device::of(device).pool().stats().idle_bytes, 2 * x.nbytes());
}

TEST(Arena, ARecordingHoldsTwoBlocksUntilItIsDropped) {
  const DeviceScope scope("simulated");
  const WithoutFusion unfused;
  const Array x = upload(std::vector<double>(65536, 1));
  const std::int64_t before = stats().bytes_in_use;
  {
    const auto step = capture(shrunk);
    for (int turn = 0; turn < 2; ++turn) EXPECT_TRUE(equal(step(x), {6.0 * 24576}));
    EXPECT_LE(stats().bytes_in_use - before, 2 * x.nbytes());
  }
  EXPECT_EQ(stats().bytes_in_use, before);
}

TEST(Lifetime, TheLastReaderOfALargeValueRunsBeforeAnotherIsMade) {
  const DeviceScope scope("simulated");
  const WithoutFusion unfused;
  const Array x = upload(std::vector<double>(65536, 1));
  const auto results_of = [&](const Array& large) { return std::pair(x * sum(large), max(large)); };
  const auto [scaled, peak] = results_of(x + 1);
  const std::int64_t before = stats().bytes_in_use;
  reset_peak_bytes();
  eval(scaled, peak);
  EXPECT_LT(stats().peak_bytes - before, 3 * x.nbytes() / 2);
  EXPECT_TRUE(equal(peak, {2}));
  EXPECT_TRUE(equal(scaled(7), {131072}));
}

TEST(Lifetime, ASmallSliceDoesNotKeepItsParent) {
  const DeviceScope scope("simulated");
  const std::int64_t before = stats().bytes_in_use;
  const Array part = upload(random({10'000}))(range(0, 2));
  eval(part);
  EXPECT_EQ(stats().bytes_in_use - before, 8);
}

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t small_stack_bytes = 1 << 20;  // The sanitizer pads every local variable.
#else
constexpr std::size_t small_stack_bytes = 256 << 10;
#endif

void on_small_stack(void (*work)()) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, small_stack_bytes);
  const auto start = [](void* function) -> void* {
    (*static_cast<void (**)()>(function))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, static_cast<void*>(&work)), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Lifetime, AMillionStepsRunOnASmallStack) {
  on_small_stack([] {
    const DeviceScope scope("cpu");
    Array x = upload({0, 1});
    for (int step = 0; step < 1'000'000; ++step) x = x + 1;
    EXPECT_TRUE(equal(x, {1'000'000, 1'000'001}));
    for (int step = 0; step < 2001; ++step) x = flip(x);
    EXPECT_TRUE(equal(x, {1'000'001, 1'000'000}));
  });
}

TEST(Lifetime, ALongChainIsDroppedUnevaluatedOnASmallStack) {
  on_small_stack([] {
    const DeviceScope scope("simulated");
    const std::int64_t launched = stats().kernels_launched;
    // Only a recording lets a chain grow without being flushed.
    capture([](Array x) {
      for (int step = 0; step < 100'000; ++step) x = x + 1;
    })(upload({1}));
    EXPECT_EQ(stats().kernels_launched, launched);
  });
}

/// A device that binds at most `bytes` of an array at once.
Device cramped(std::size_t bytes) {
  const hal::Caps limits{.name = {}, .driver = {}, .max_buffer_bytes = bytes, .max_buffers = 64};
  return runtime::adopt_device("simulated", drivers::simulated::make_device({}, &limits))
      .handle(false);
}

/// Whether `compute` gives the same on a cramped device as on a roomy one.
testing::AssertionResult splits(const Tensor& x, Array (*compute)(const Array&)) {
  static const Device narrow = cramped(4096);
  const DeviceScope scope("simulated");
  const Array whole = upload(x);
  return equal(compute(whole.to_device(narrow)), download(compute(whole)));
}

TEST(Windows, MapsAndReductionsAreCut) {
  const Tensor x = random({70, 90}, -9, 9, int32);
  EXPECT_TRUE(splits(x, [](const Array& a) { return a * 2; }));
  EXPECT_TRUE(splits(x, [](const Array& a) { return astype(a, int8) + astype(flip(a), int8); }));
  EXPECT_TRUE(splits(x, [](const Array& a) { return matrix_transpose(a) + 1; }));
  EXPECT_TRUE(splits(x, [](const Array& a) { return a - max(a, {1, true}); }));
  EXPECT_TRUE(splits(x, [](const Array& a) { return sum(a, {0}); }));
  EXPECT_TRUE(splits(x, [](const Array& a) { return a - sum(a); }));
  EXPECT_TRUE(splits(x, [](const Array& a) {
    Array changed = a;
    changed.set({range(3, {}, 2), 5}, 0);
    return changed;
  }));
}

TEST(Windows, MatmulsAreCutAlongRowsColumnsAndBatches) {
  const Tensor x = random({200, 16}, -9, 9, int32);
  EXPECT_TRUE(
      splits(x, [](const Array& a) { return matmul(a, matrix_transpose(a(range(0, 9)))) + 1; }));
  EXPECT_TRUE(splits(x, [](const Array& a) { return matmul(a(0), matrix_transpose(a)); }));
  EXPECT_TRUE(splits(x, [](const Array& a) { return matmul(matrix_transpose(a), a); }));
  EXPECT_TRUE(splits(
      x, [](const Array& a) { return matmul(reshape(a, {25, 8, 16}), reshape(a, {25, 16, 8})); }));
}

TEST(Windows, AGatherChoosesAmongWindows) {
  EXPECT_TRUE(splits(random({300, 13}), [](const Array& table) {
    return nn::embedding(table, asarray({299, 0, 78, 79, 157, 236}, {.device = table.device()}));
  }));
}

TEST(Windows, RandomProgramsAgreeWithPlainLoops) {
  const DeviceScope scope(cramped(32768));
  check_random_programs(60);
}

TEST(Windows, WhatCannotBeCutIsRefused) {
  const DeviceScope scope(cramped(4096));
  const Array x = upload(random({1, 40, 40, 2}));
  EXPECT_TRUE(raises<Unsupported>([&] { nn::max_pool2d(x, 2, {.stride = 1}).wait(); },
                                  {"max_pool2d", "4 KiB"}));
  EXPECT_TRUE(equal(x(0, 0, 0) - x(0, 0, 0), {0, 0}));
}

}  // namespace
}  // namespace plait::test
