#include "drivers/cuda/call.hpp"

#include <bit>

#include "drivers/cuda/queue.hpp"

namespace plait::drivers::cuda {
namespace {

EncodedTensorMap encode(const hal::TensorMap& map, DevicePointer buffer) {
  constexpr std::size_t most_axes = 5;
  const std::size_t size = size_of(map.dtype);
  std::array<std::uint64_t, most_axes> sizes{};
  std::array<std::uint64_t, most_axes> strides{};
  std::array<std::uint32_t, most_axes> tile{};
  std::array<std::uint32_t, most_axes> steps{1, 1, 1, 1, 1};
  std::array<int, most_axes> lower{};
  std::array<int, most_axes> upper{};
  for (std::size_t axis = 0; axis < map.sizes.size(); ++axis) {
    sizes.at(axis) = map.sizes[axis];
    strides.at(axis) = map.strides[axis] * size;
    if (axis < map.tile.size()) tile.at(axis) = map.tile[axis];
  }
  for (std::size_t axis = 0; axis < map.windows.size(); ++axis) {
    lower.at(axis) = map.windows[axis].first;
    upper.at(axis) = map.windows[axis].beyond;
    steps.at(axis + 1) = map.windows[axis].step;
  }
  // Copies move bits, so the unsigned type of each size serves for all. The codes run 0, 1, 2 for
  // 1, 2 and 4 bytes, and 0 to 3 for no swizzle and 32, 64 and 128 bytes.
  const int data_type = size == 8 ? 4 : std::countr_zero(size);
  const int swizzle = std::bit_width(static_cast<unsigned>(map.swizzle_bytes / 32));
  // The cache is asked for 256 bytes at a time (code 3). Where lines straddle its 32-byte sectors,
  // that makes a product up to a third slower than 64 at a time (code 1).
  const int promotion = strides[1] % 32 == 0 ? 3 : 1;
  EncodedTensorMap encoded{};
  const auto rank = static_cast<std::uint32_t>(map.sizes.size());
  const DevicePointer first = buffer + map.offset * size;
  check(map.windows.empty()
            ? api().encode_tiled(&encoded, data_type, rank, first, sizes.data(), &strides[1],
                                 tile.data(), steps.data(), 0, swizzle, promotion, 0)
            : api().encode_windows(&encoded, data_type, rank, first, sizes.data(), &strides[1],
                                   lower.data(), upper.data(), tile[0], tile[1], steps.data(), 0,
                                   swizzle, promotion, 0),
        "describing a tensor");
  return encoded;
}

}  // namespace

DevicePointer address_of(const hal::Binding& binding) {
  return static_cast<const Buffer*>(binding.buffer)->address + binding.offset;
}

bool starts_early(const hal::Launch& launch) {
  return static_cast<const Executable*>(launch.executable)->starts_early;
}

KernelCall CallBuilder::build(const hal::Launch& launch) {
  words_.clear();
  maps_.clear();
  arguments_.clear();
  for (const hal::Binding& binding : launch.buffers) words_.push_back(address_of(binding));
  words_.insert(words_.end(), launch.scalars.begin(), launch.scalars.end());
  for (const hal::TensorMap& map : launch.tensor_maps)
    maps_.push_back(encode(map, words_[map.buffer]));
  for (Bits& word : words_) arguments_.push_back(&word);
  for (EncodedTensorMap& map : maps_) arguments_.push_back(&map);

  const auto& kernel = *static_cast<const Executable*>(launch.executable);
  KernelCall call{.function = kernel.function, .arguments = arguments_.data()};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    call.grid.groups.at(axis) = static_cast<unsigned>(launch.groups.at(axis));
    call.grid.group_size.at(axis) = kernel.group_size.at(axis);
  }
  call.grid.shared_bytes = kernel.dynamic_shared_bytes;
  return call;
}

}  // namespace plait::drivers::cuda
