#include <algorithm>

#include "kernels/hopper/product.hpp"
#include "kernels/lanes.hpp"

namespace plait::kernels::hopper {

Operand::Operand(Expression expression, Dtype dtype)
    : expression_(std::move(expression)),
      dtype_(dtype),
      array_(as_tiled(expression_, along_inner, dtype)) {
  // Only 16-bit operands can be transposed on their way out of shared memory.
  if (!array_ && size_of(dtype) == 2) array_ = as_tiled(expression_, along_outer, dtype);
}

std::int64_t Operand::bytes() const {
  auto bytes = static_cast<std::int64_t>(size_of(dtype_));
  for (const Axis& axis : expression_.axes) bytes *= axis.extent;
  return bytes;
}

double Operand::copy_cost() const {
  return array_ ? 0 : launch_cycles + memory_cycles(3 * bytes());
}

double Operand::fetch_cost() const {
  constexpr int sector_bytes = 32;
  constexpr double straddling = 1.75;  // measured on an H200
  const auto size = static_cast<std::int64_t>(size_of(dtype_));
  return array_ && array_->lines.stride * size % sector_bytes != 0 ? straddling : 1;
}

TiledArray Operand::array(Program& program) const {
  if (array_) return *array_;
  const bool transposed =
      size_of(dtype_) == 2 && contiguous_elements(expression_, Matmul::outer_group) >
                                  contiguous_elements(expression_, Matmul::inner_group);
  return copy_as_tiled(expression_, transposed ? along_outer : along_inner, dtype_, program);
}

ArraySource::ArraySource(Writer& writer, const TiledArray& array, int extent, int cluster)
    : dtype_(array.dtype),
      along_k_(array.line_group == Matmul::inner_group),
      depth_(line_bytes / static_cast<int>(size_of(array.dtype))),
      extent_(extent),
      cluster_(cluster),
      share_((along_k_ ? extent : depth_) / cluster),
      // Filling with zeros is slower than copying, and rows past the edge may hold anything.
      copied_(along_k_ && cluster == 1
                  ? static_cast<int>(std::min<std::int64_t>(share_, array.lines.extent))
                  : share_),
      bytes_(writer.number("tile_bytes", (extent - share_ + copied_) * line_bytes, int32)),
      copier_(writer, array, copied_, ir::Access::read) {}

SharedTile ArraySource::layout() const {
  return {.offset = {}, .dtype = dtype_, .slab_bytes = along_k_ ? 0 : depth_ * line_bytes};
}

void ArraySource::aim(k::Value batch, k::Value first) {
  matrix_ = copier_.matrix(batch);
  first_ = first;
}

void ArraySource::fetch(k::Value step, k::Value tile, k::Value barrier) {
  const k::Value line = k::group_id() % cluster_ * share_;
  const k::Value share = tile + line * line_bytes;
  if (along_k_)
    return copier_.load(share, barrier, matrix_, first_ + line, step * depth_, cluster_);
  for (int slab = 0; slab < extent_; slab += depth_) {
    copier_.load(share + slab * line_bytes, barrier, matrix_, step * depth_ + line, first_ + slab,
                 cluster_);
  }
}

}  // namespace plait::kernels::hopper
