#include "kernels/hopper/tiled_array.hpp"

#include <algorithm>

#include "base/layout.hpp"
#include "kernels/map.hpp"

namespace plait::kernels::hopper {
namespace {

constexpr std::int64_t stride_unit_bytes = 16;
constexpr std::size_t most_stack_axes = 3;

std::int64_t stride_unit(Dtype dtype) {
  return stride_unit_bytes / static_cast<std::int64_t>(size_of(dtype));
}

/// A group's axes from the innermost outwards, merged where this index allows.
std::vector<TiledArray::Side> sides(const Expression& expression, const Affine& at, int group) {
  std::vector<TiledArray::Side> found;
  for (std::size_t axis = expression.axes.size(); axis-- > 0;) {
    const auto [extent, own_group] = expression.axes[axis];
    if (own_group != group || extent == 1) continue;
    if (!found.empty() && at.strides[axis] == found.back().extent * found.back().stride) {
      found.back().extent *= extent;
    } else {
      found.push_back({extent, at.strides[axis]});
    }
  }
  return found;
}

std::vector<k::Value> with_coordinates(std::vector<k::Value> operands, const k::Operand& along_line,
                                       const k::Operand& line, const TileCopier::Matrix& matrix) {
  operands.insert(operands.end(), {cast(along_line, int32), cast(line, int32)});
  operands.insert(operands.end(), matrix.begin(), matrix.end());
  return operands;
}

}  // namespace

std::optional<TiledArray> as_tiled(const Expression& expression, MatrixGroups groups, Slot slot,
                                   Dtype dtype, const Affine& at) {
  const std::int64_t unit = stride_unit(dtype);
  const auto line = sides(expression, at, groups.line);
  const auto lines = sides(expression, at, groups.lines);
  const TiledArray array{slot,
                         dtype,
                         at.offset,
                         groups.line,
                         expression.extent(groups.line),
                         lines.empty() ? TiledArray::Side{1, unit} : lines[0],
                         sides(expression, at, groups.stack)};
  const auto fits = [&](TiledArray::Side side) {
    return side.stride >= 0 && side.stride % unit == 0;
  };
  const bool is_tiled = at.parts.empty() && at.offset % unit == 0 && line.size() == 1 &&
                        line[0].stride == 1 && lines.size() <= 1 && array.lines.stride > 0 &&
                        fits(array.lines) && array.stack.size() <= most_stack_axes &&
                        std::ranges::all_of(array.stack, fits);
  return is_tiled ? std::optional(array) : std::nullopt;
}

std::optional<TiledArray> as_tiled(const Expression& operand, MatrixGroups groups, Dtype dtype) {
  const Term& term = operand.terms[operand.value];
  if (term.kind != Term::Kind::load || term.dtype != dtype) return std::nullopt;
  return as_tiled(operand, groups, term.slot, dtype, term.at);
}

TiledArray copy_as_tiled(Expression operand, MatrixGroups groups, Dtype dtype, Program& program) {
  // Whole lines of the cache are fetched fastest, but would mostly pad a short row.
  const std::int64_t whole = line_bytes / static_cast<std::int64_t>(size_of(dtype));
  const std::int64_t length = operand.extent(groups.line);
  const std::int64_t pitch = round_up(length, length > whole ? whole : stride_unit(dtype));
  const TiledArray::Side lines{operand.extent(groups.lines), pitch};
  const TiledArray::Side stack{operand.extent(groups.stack), lines.extent * pitch};
  const TiledArray array{program.scratch(dtype, stack.extent * stack.stride),
                         dtype,
                         0,
                         groups.line,
                         length,
                         lines,
                         {stack}};
  Affine at = operand.flat_index(groups.line);
  at.add(operand.flat_index(groups.lines), lines.stride);
  at.add(operand.flat_index(groups.stack), stack.stride);
  operand.stores = {{array.slot, dtype, operand.value, at}};
  build_map(std::move(operand), program);
  return array;
}

int declare_map(Writer& writer, Slot slot, ir::Access access, hal::TensorMap map) {
  const int number = writer.tensor_map(slot, access, std::move(map));
  when(k::local_id() == 0, [&] { k::intrinsic({"tma_prefetch", {number}}); });
  return number;
}

TileCopier::TileCopier(Writer& writer, const TiledArray& array, int lines, ir::Access access) {
  hal::TensorMap map{.offset = array.offset,
                     .dtype = array.dtype,
                     .sizes = {array.line_extent, array.lines.extent},
                     .strides = {1, array.lines.stride},
                     .tile = {line_bytes / static_cast<int>(size_of(array.dtype)), lines},
                     .swizzle_bytes = line_bytes};
  for (const TiledArray::Side& side : array.stack) {
    is_mapped_.push_back(side.stride != 0);
    if (&side != &array.stack.back()) divisors_.push_back(writer.divisor("stack", side.extent));
    if (side.stride == 0) continue;
    map.sizes.push_back(side.extent);
    map.strides.push_back(side.stride);
    map.tile.push_back(1);
  }
  map_ = declare_map(writer, array.slot, access, std::move(map));
}

TileCopier::Matrix TileCopier::matrix(k::Value index) const {
  Matrix coordinates;
  for (std::size_t axis = 0; axis < is_mapped_.size(); ++axis) {
    const Divisor::Result parts =
        axis < divisors_.size() ? divisors_[axis].divide(index) : Divisor::Result{index, index};
    if (is_mapped_[axis]) coordinates.push_back(cast(parts.remainder, int32));
    index = parts.quotient;
  }
  return coordinates;
}

void TileCopier::load(k::Value tile, k::Value barrier, const Matrix& matrix, k::Operand line,
                      k::Operand along_line, int receivers) const {
  k::intrinsic({"tma_load", {map_, 2 + std::ssize(matrix), receivers}},
               with_coordinates({tile, barrier}, along_line, line, matrix));
}

void TileCopier::store(k::Value tile, const Matrix& matrix, k::Operand line,
                       k::Operand along_line) const {
  k::intrinsic({"tma_store", {map_, 2 + std::ssize(matrix)}},
               with_coordinates({tile}, along_line, line, matrix));
}

}  // namespace plait::kernels::hopper
