#include "kernels/hopper/matmul.hpp"

#include <limits>

#include "base/layout.hpp"
#include "kernels/hopper/product.hpp"

namespace plait::kernels::hopper {

void add_matmul_candidates(const Matmul& matmul, Program& program, Candidates& candidates) {
  Dtype left = dtype_of(matmul.a);
  Dtype right = dtype_of(matmul.b);
  constexpr std::int64_t largest_coordinate = std::numeric_limits<std::int32_t>::max() / 2;
  const bool is_tf32 = matmul.allows_tf32 && left == float32 && right == float32;
  if (!is_hopper(program.caps()) || matmul.accumulator != float32 ||
      !(is_tf32 || (is_narrow_float(left) && is_narrow_float(right))) ||
      std::max({matmul.batch, matmul.m, matmul.n, matmul.k}) > largest_coordinate) {
    return;
  }
  // Either 16-bit dtype holds every 8-bit float, and the coarse sums suit only a coarse result.
  const bool is_coarse = size_of(left) == 1 && size_of(right) == 1 && matmul.dtype == bfloat16;
  if (!is_coarse) {
    if (size_of(left) == 1) left = size_of(right) == 1 ? float16 : right;
    if (size_of(right) == 1) right = left;
    if (left != right) return;
  }
  const Operand a(matmul.a, left);
  const Operand b(matmul.b, right);
  const auto prepare = [a, b, &program] {
    return [a = a.array(program), b = b.array(program)](Writer& writer, const Tiling& tiling) {
      return Sources{std::make_unique<ArraySource>(writer, a, tiling.rows(), 1),
                     std::make_unique<ArraySource>(writer, b, tiling.columns, tiling.cluster)};
    };
  };
  const auto steps = ceil_div(matmul.k * static_cast<std::int64_t>(size_of(left)), line_bytes);
  add_product_candidates({matmul.output,
                          steps,
                          a.bytes() + b.bytes(),
                          "matmul",
                          is_coarse,
                          {a.fetch_cost(), b.fetch_cost()}},
                         prepare, a.copy_cost() + b.copy_cost(), program, candidates);
}

}  // namespace plait::kernels::hopper
