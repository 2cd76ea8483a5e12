#include "base/pointer_index.hpp"

#include <gtest/gtest.h>

namespace plait {
namespace {

TEST(PointerIndex, FindsWhatWasAddedSinceItWasCleared) {
  const std::vector<char> objects(10'000);
  PointerIndex index;
  for (const int count : {0, 1, 32, 33, 5'000, 3, 64, 1'000}) {
    for (int i = 0; i < count; ++i) index.add(&objects[i], i + count);
    for (int i = 0; i < std::ssize(objects); ++i) {
      ASSERT_EQ(index.find(&objects[i]), i < count ? i + count : -1) << i << " of " << count;
    }
    index.clear();
  }
}

}  // namespace
}  // namespace plait
