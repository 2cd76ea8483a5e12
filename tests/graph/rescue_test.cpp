#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "support/faulty_device.hpp"
#include "support/tensor.hpp"

namespace plait::test {
namespace {

using Cause = Fallback::Cause;
constexpr std::int64_t mebibyte = 1 << 20;

/// Too large for its bytes to be kept, unless the policy is `keep_all`.
Array large_upload() { return asarray(std::vector<float>(mebibyte, 7)); }

TEST(Rescue, ALossMovesWorkToTheNextDeviceAndIsToldOnce) {
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"});
  const std::int64_t counted = stats().fallbacks;
  const Array x = upload({1, 2, 3});
  const Array stored = x * 2;
  stored.wait();
  const Array pending = stored + x;
  lose(gpu);
  EXPECT_TRUE(equal(pending, {3, 6, 9}));
  EXPECT_TRUE(equal(stored, {2, 4, 6}));
  EXPECT_EQ(pending.device(), Device("cpu"));
  EXPECT_EQ(default_device(), Device("cpu"));
  ASSERT_EQ(order.fallbacks.size(), 1U);
  EXPECT_EQ(order.fallbacks[0].from, gpu);
  EXPECT_EQ(order.fallbacks[0].cause, Cause::device_lost);
  EXPECT_EQ(stats().fallbacks, counted + 1);
  EXPECT_TRUE(health(gpu).is_lost);
  EXPECT_EQ(health(gpu).losses, 1);
}

TEST(Rescue, WhatLivedOnlyOnTheDeviceRaisesAtEveryRead) {
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"});
  const Array gone = large_upload();
  const Array derived = gone(range(0, 2)) + 1;
  const Array sound = upload({1, 2}) + 1;
  eval(derived, sound);
  lose(gpu);
  for (int read = 0; read < 2; ++read) {
    EXPECT_TRUE(raises<DataLost>([&] { gone.wait(); }, {"(1048576,)", "no copy on the host"}));
    EXPECT_TRUE(raises<DataLost>([&] { return download(derived + sound); }));
  }
  EXPECT_TRUE(equal(sound, {2, 3}));
}

TEST(Rescue, KeepAllLosesNothingOfALongLoop) {
  for (const FallbackPolicy policy : {FallbackPolicy::recompute, FallbackPolicy::keep_all}) {
    const Device gpu = simulate();
    const AutomaticOrder order({gpu, "cpu"}, policy);
    Array x = large_upload()(range(0, 2));
    for (int step = 0; step < 700; ++step) eval(x = x + 1);
    lose(gpu);
    EXPECT_TRUE(policy == FallbackPolicy::keep_all ? equal(x, {707, 707})
                                                   : raises<DataLost>([&] { x.wait(); }));
  }
}

TEST(Rescue, AFileIsReadAgainUnlessItWasRewritten) {
  const auto path =
      std::filesystem::temp_directory_path() / ("plait-" + std::to_string(getpid()) + ".npy");
  save(path, full({mebibyte}, 3, {.device = "cpu"}));
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"});
  const Array first = load(path);
  const Array second = load(path);
  eval(first, second);
  lose(gpu);
  EXPECT_TRUE(equal(first(-1), {3}));
  std::ofstream(path, std::ios::app) << "more";
  EXPECT_TRUE(raises<DataLost>([&] { second.wait(); }, {"rewritten"}));
  std::filesystem::remove(path);
}

TEST(Rescue, ANamedDeviceNeverBecomesAnother) {
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"});
  const Array x = asarray({1.F}, {.device = gpu});
  lose(gpu);
  EXPECT_TRUE(raises<DeviceLost>([&] { x.wait(); }, {to_string(gpu), "declared it lost"}));
  EXPECT_TRUE(raises<DeviceLost>([&] { return asarray({1.F}, {.device = gpu}); }));
  EXPECT_TRUE(raises<DeviceLost>([&] { synchronize(gpu); }));
  EXPECT_NO_THROW(synchronize());
  ASSERT_TRUE(restore(gpu));
  EXPECT_TRUE(equal(asarray({1.F}, {.device = gpu}) + 1, {2}));
  EXPECT_TRUE(raises<DeviceLost>([&] { return download(x + 1); }));
  EXPECT_TRUE(order.fallbacks.empty());
  EXPECT_TRUE(raises<ValueError>([] { lose("cpu"); }, {"cpu:0"}));
}

TEST(Rescue, ADeviceIsUsedAgainOnceItPassesItsSelfTest) {
  const auto plan = std::make_shared<FaultPlan>();
  const Device gpu = faulty_device(plan);
  const AutomaticOrder order({gpu, "cpu"});
  const Array weights = upload({1, 2});
  plan->failing_call = plan->calls;
  EXPECT_TRUE(equal(weights * 2, {2, 4}));
  EXPECT_FALSE(restore(gpu));
  for (int use = 0; use < 200; ++use) EXPECT_EQ(default_device(), Device("cpu"));
  EXPECT_LT(plan->openings, 12) << "attempts back off";

  plan->is_deranged = false;
  while (default_device() != gpu) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_EQ(health(gpu).recoveries, 1);
  const Array result = upload({10, 20}) + weights;
  EXPECT_TRUE(equal(result, {11, 22}));
  EXPECT_EQ(result.device(), gpu);
  EXPECT_EQ(weights.device(), gpu) << "it moves back once, and not for each use";
}

TEST(Rescue, ADeviceThatComesAndGoesPilesUpNoHostCopies) {
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"});
  const Array weights = upload(random({1000}));
  const auto held_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      lose(gpu);
      (weights + zeros({1})).wait();
      EXPECT_TRUE(restore(gpu));
      (weights + zeros({1})).wait();
    }
    return memory_stats("cpu").used_bytes;
  };
  const std::size_t early = held_after(2);
  EXPECT_EQ(held_after(5), early);
}

TEST(Rescue, WorkThatDoesNotFitMovesDownAndStaysThere) {
  const Device small = simulate({.memory = 64 << 10});
  const AutomaticOrder order({small, "cpu"});
  const Array x = upload({1, 2});
  const Array wide = broadcast_to(x, {16384, 2}) + 1;
  wide.wait();
  EXPECT_EQ(wide.device(), Device("cpu"));
  EXPECT_TRUE(equal((wide * x)(-1), {2, 6}));
  EXPECT_EQ(x.device(), small);
  ASSERT_EQ(order.fallbacks.size(), 1U);
  EXPECT_EQ(order.fallbacks[0].cause, Cause::out_of_memory);
  EXPECT_EQ(large_upload().device(), Device("cpu"));
  EXPECT_EQ(health(small).errors, 2);
  EXPECT_FALSE(health(small).is_lost);
}

TEST(Rescue, WhatADeviceLacksGoesToOneThatHasIt) {
  const AutomaticOrder order({simulate({.limits = "webgpu"}), "cpu"});
  const Array x = upload({1, 2});
  EXPECT_TRUE(equal(astype(x, float64) * 0.1 + x, {1.1, 2.2}));
  const Kernel wide("@group(512) kernel wide(y: inout f32[]) { y[gid] += 1.0; }");
  Array y = x;
  wide({.grid = 2}, y);
  EXPECT_TRUE(equal(y, {2, 3}));
  ASSERT_EQ(order.fallbacks.size(), 2U);
  EXPECT_EQ(order.fallbacks[1].cause, Cause::unsupported);
}

TEST(Rescue, ACapturedFunctionFollowsAnArrayThatDidNotFit) {
  const Device small = simulate({.memory = 64 << 10});
  const AutomaticOrder order({small, "cpu"});
  const Array weights = large_upload();
  const auto step = capture([&](Array& x) {
    x = x + 1;
    return x * weights(range(0, 2));
  });
  Array x = upload({1, 2});
  EXPECT_TRUE(equal(step(x), {14, 21}));
  EXPECT_TRUE(equal(step(x), {21, 28}));
  EXPECT_EQ(x.device(), small);
}

TEST(Rescue, ACapturedFunctionFollowsADtypeThatItsDeviceLacks) {
  const AutomaticOrder order({simulate({.limits = "webgpu"}), "cpu"});
  const auto tenth = capture([](const Array& x) { return astype(x, float64) * 0.1; });
  EXPECT_TRUE(equal(tenth(upload({1, 2})), {0.1, 0.2}));
  const auto reads = capture([](const Array& x) { return x * sum(x).item<float>(); });
  EXPECT_TRUE(raises<ValueError>([&] { return reads(upload({1, 2})); }, {"needs the value"}));
}

TEST(Rescue, AKernelsOwnErrorFollowsItsResult) {
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"});
  const Array wrong = take(upload({1, 2}), upload({5}, int32));
  eval(wrong);
  lose(gpu);
  EXPECT_TRUE(raises<IndexError>([&] { wrong.wait(); }, {"5"}));
}

TEST(Rescue, AnUncheckedKernelIsNotRunAgain) {
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"});
  const Kernel risky("@unchecked kernel risky(y: inout f32[]) { y[gid] += 1.0; }");
  Array y = upload({1, 2});
  risky({.grid = 2}, y);
  eval(y);
  lose(gpu);
  EXPECT_TRUE(raises<DataLost>([&] { y.wait(); }, {"'risky'"}));
}

TEST(Rescue, ThreadsKeepAnsweringWhileADeviceComesAndGoes) {
  const Device gpu = simulate();
  const AutomaticOrder order({gpu, "cpu"}, FallbackPolicy::keep_all);
  const Array shared = upload({1, 2, 3}) * 2;
  std::atomic<int> rounds{0};
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int round = 0; round < 150; ++round, ++rounds)
        EXPECT_EQ(sum(shared + asarray({float(round)})).item<float>(), 12 + 3 * round);
    });
  }
  for (int next = 0; next < 600; next += 40) {
    while (rounds < next) std::this_thread::yield();
    next % 80 == 0 ? lose(gpu) : static_cast<void>(restore(gpu));
  }
}

}  // namespace
}  // namespace plait::test
