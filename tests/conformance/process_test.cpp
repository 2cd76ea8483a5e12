#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "conformance/suite.hpp"

namespace plait::test {
namespace {

bool computes() { return bool(equal(sum(upload(std::vector<double>(300'000, 1)) * 2), {600'000})); }

CONFORMANCE(Process, AForkedChildComputesOnTheCpuAndNeverHangs) {
  const auto computes_on_cpu = [] {
    const DeviceScope scope("cpu");
    return computes();
  };
  std::jthread([&] { EXPECT_TRUE(computes_on_cpu()); }).join();
  const Array inherited = upload({1, 2}) + 1;
  eval(inherited);
  const bool needs_no_driver = Device().backend() == "cpu" || Device().backend() == "simulated";
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    if (!computes_on_cpu()) _exit(1);
    try {
      _exit(equal(inherited + 1, {3, 4}) ? 0 : 2);
    } catch (const Error&) {
      _exit(needs_no_driver ? 3 : 0);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(equal(inherited + 1, {3, 4}));
}

/// Its destructor runs after `main`, and still evaluates.
struct LateReader {
  Array value;
  ~LateReader() {
    if ((value + 1)(0).item<float>() != 7) std::_Exit(1);
  }
};

CONFORMANCE(Process, ExitsWithWorkQueuedAndArraysInGlobals) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [] {
    static const Array global = upload(std::vector<double>(20'000, 3));
    static const LateReader reader{global * 2};
    static const Array queued = exp(global);
    eval(queued);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): what a program's own threads meet too
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
}

CONFORMANCE(Process, ExitsWhileALargeArrayLives) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [] {
    // OpenGL takes memory of this size from another library.
    static const Array large = upload(std::vector<double>(std::size_t{1} << 22, 3));
    eval(large);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace plait::test
