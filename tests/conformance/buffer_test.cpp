#include <algorithm>
#include <numeric>
#include <thread>

#include "conformance/suite.hpp"
#include "plait/buffer.hpp"

namespace plait::test {
namespace {

CONFORMANCE(Buffer, StartsAsZerosAndChangesOnlyWhatIsAsked) {
  eval(upload(std::vector<double>(7, -1), int8));  // leaves dirty memory in the pool
  Buffer<std::int8_t> buffer(7);
  EXPECT_EQ(buffer.to_vector(), std::vector<std::int8_t>(7, 0));
  buffer.fill(5);
  buffer.upload(std::vector<std::int8_t>{1, 2, 3}, 3);
  std::vector<std::int8_t> middle(5);
  buffer.download(middle, 2);
  EXPECT_EQ(middle, (std::vector<std::int8_t>{5, 1, 2, 3, 5}));
}

CONFORMANCE(Buffer, TransfersOfManyMegabytesArriveWhole) {
  std::vector<std::uint32_t> numbers(4'400'001);
  Buffer<std::uint32_t> buffer(std::ssize(numbers));
  buffer.fill(9);
  buffer.download(numbers);
  EXPECT_EQ(std::ranges::count(numbers, 9U), std::ssize(numbers));
  std::iota(numbers.begin(), numbers.end(), 0);
  buffer.upload(numbers);
  EXPECT_TRUE(buffer.to_vector() == numbers);
}

CONFORMANCE(Buffer, ArraysAreCopiedInAndOut) {
  RawBuffer buffer(4, float16);
  buffer.assign(upload({1, 2, 3}, float16) * 2, 1);
  const Array before = buffer.to_array(Shape{2, 2});
  buffer.fill(0.5);
  EXPECT_TRUE(equal(before + 1, Tensor{{2, 2}, {1, 3, 5, 7}}));
  EXPECT_TRUE(equal(buffer.to_array(), {0.5, 0.5, 0.5, 0.5}));
  EXPECT_EQ(RawBuffer(0, float32).to_array().shape(), Shape{0});
}

CONFORMANCE(Buffer, MapsWhereMemoryIsShared) {
  Buffer<float> buffer(3);
  if (!buffer.can_map()) {
    EXPECT_NE(Device().kind(), DeviceKind::cpu);
    EXPECT_TRUE(raises<Unsupported>([&] { return buffer.map(); }, {"upload and download"}));
    return;
  }
  buffer.assign(upload({1, 2, 3}) + 1);
  const std::span<float> elements = buffer.map();
  EXPECT_EQ(elements[2], 4);
  elements[0] = 9;
  EXPECT_TRUE(equal(buffer.to_array(), {9, 3, 4}));
}

CONFORMANCE(Buffer, AHeapReusesAndJoinsWhatIsFreed) {
  const Heap heap(1000);
  std::optional<Buffer<float>> first(std::in_place, 64, heap);
  std::optional<Buffer<float>> second(std::in_place, 65, heap);
  Buffer<float> third(2, heap);
  second->fill(2);
  third.fill(3);
  EXPECT_EQ(heap.used_bytes(), 1024U);
  EXPECT_TRUE(raises<OutOfMemory>([&] { return Buffer<float>(1, heap); }, {"4 B", "1 KiB"}));
  first.reset();
  second.reset();
  EXPECT_EQ(heap.largest_free_bytes(), 768U);
  EXPECT_EQ(Buffer<float>(192, heap).to_vector(), std::vector<float>(192, 0));
  EXPECT_EQ(third.to_vector(), (std::vector<float>{3, 3}));
}

#ifndef __EMSCRIPTEN__  // A page has one thread.
CONFORMANCE(Buffer, AnotherThreadSeesWhatWasWritten) {
  Buffer<int> buffer(2, Heap(256));
  buffer.fill(1);
  std::thread([&] { buffer.upload(std::vector{7}, 1); }).join();
  EXPECT_EQ(buffer.to_vector(), (std::vector{1, 7}));
}
#endif

CONFORMANCE(Buffer, MistakesAreNamedAndChangeNothing) {
  Buffer<std::uint8_t> buffer(4);
  const std::vector<std::uint8_t> three{1, 2, 3};
  EXPECT_TRUE(raises<IndexError>([&] { buffer.upload(three, 2); }, {"3 elements", "buffer of 4"}));
  EXPECT_TRUE(raises<IndexError>([&] { buffer.upload(three, -1); }));
  EXPECT_TRUE(raises<ValueError>([&] { buffer.fill(256); }, {"256", "uint8"}));
  EXPECT_TRUE(raises<TypeError>([&] { buffer.fill(0.5); }));
  EXPECT_TRUE(raises<TypeError>([&] { buffer.assign(upload({1})); }, {"float32"}));
  EXPECT_TRUE(raises<ShapeError>([&] { return buffer.to_array(Shape{5}); }));
  EXPECT_TRUE(raises<ShapeError>([] { return Buffer<float>(-1); }));
  EXPECT_TRUE(raises<OutOfMemory>([] { return Heap(SIZE_MAX); }));
  EXPECT_TRUE(
      raises<ValueError>([&] { RawBuffer(2, int16).upload(std::as_bytes(std::span(three))); }));
  EXPECT_EQ(buffer.to_vector(), std::vector<std::uint8_t>(4, 0));
}

}  // namespace
}  // namespace plait::test
