// The passes that spell out conversions which shading languages lack or leave undefined.

#include <cmath>

#include "ir/lowering.hpp"
#include "ir/lowering/site.hpp"
#include "ir/passes.hpp"

namespace plait::ir {
namespace {

constexpr int single_fraction_bits = 23;
constexpr int single_bias = 127;
constexpr std::uint32_t single_infinity = 0x7f800000;

struct NarrowFloat {
  explicit NarrowFloat(Dtype dtype)
      : sign_position(8 * static_cast<int>(size_of(dtype)) - 1),
        fraction_bits(std::countr_zero(convert(1.0, dtype))),
        bias(static_cast<int>(convert(1.0, dtype) >> fraction_bits)),
        nan((1U << sign_position) - 1),
        ceiling(static_cast<std::uint32_t>(highest(dtype))),
        first_special(dtype == float8_e4m3 ? nan : ceiling) {}

  int sign_position;
  int fraction_bits;
  int bias;
  std::uint32_t nan;
  std::uint32_t ceiling;  // infinity, or the greatest number where there is none
  std::uint32_t first_special;

  [[nodiscard]] int dropped_bits() const { return single_fraction_bits - fraction_bits; }
  /// The spacing of subnormal numbers is two to this power.
  [[nodiscard]] int least_exponent() const { return 1 - bias - fraction_bits; }
};

Expr widened(Expr bits, const NarrowFloat& format) {
  if (format.bias == single_bias) return bits << format.dropped_bits();
  const Expr size = bits & format.nan;
  const Expr aligned = size << format.dropped_bits();
  const Expr normal = aligned + ((single_bias - format.bias) << single_fraction_bits);
  const Expr subnormal = size.cast(float32) * std::ldexp(1.0, format.least_exponent());
  const Expr finite =
      (size < (1 << format.fraction_bits)).choose(subnormal.bitcast(uint32), normal);
  const Expr sign = (bits >> format.sign_position) << 31;
  return sign | (size < format.first_special).choose(finite, aligned | single_infinity);
}

Expr narrowed(Expr x, const NarrowFloat& format) {
  const Expr bits = x.bitcast(uint32);
  const int dropped = format.dropped_bits();
  // Adding just under a half, and one more to an odd number, rounds ties to even.
  const auto nudged = [&](Expr word) {
    return word + ((word >> dropped) & 1) + ((1 << (dropped - 1)) - 1);
  };
  if (format.bias == single_bias)
    return x.apply(Op::is_nan).choose(bits.like(format.nan << dropped), nudged(bits)) >> dropped;
  const Expr size = bits & 0x7fffffff;
  const int rebias = single_bias - format.bias;
  const Expr normal =
      ((nudged(size) >> dropped) - (rebias << format.fraction_bits)).apply(Op::min, format.ceiling);
  // In a sum with this number, the last place is the spacing of the subnormals.
  const float anchor = std::ldexp(1.0F, format.least_exponent() + single_fraction_bits);
  const Expr subnormal = (size.bitcast(float32) + anchor).bitcast(uint32) - to_bits(anchor);
  const Expr code = (size < ((rebias + 1) << single_fraction_bits)).choose(subnormal, normal);
  const Expr sign = (bits >> 31) << format.sign_position;
  return (size >= single_infinity + 1).choose(size.like(format.nan), sign | code);
}

}  // namespace

Kernel without_narrow_float_casts(const Kernel& kernel, DtypeSet kept) {
  const DtypeSet leaving = dtype_set({float16, bfloat16, float8_e4m3, float8_e5m2}) & ~kept;
  if (!uses(kernel, leaving)) return kernel;
  return lower(kernel, header_of(kernel), [&](const Site& site) -> Replacement {
    if (site.instruction.op != Op::cast) return std::nullopt;
    const Expr x = site.operand(0);
    const Dtype from = x.dtype();
    const Dtype to = site.instruction.type.dtype;
    if (from == to || (dtype_set({from, to}) & leaving) == 0) return std::nullopt;
    if (to == float32) {
      const Expr bits = x.bitcast(unsigned_dtype(from)).cast(uint32);
      return widened(bits, NarrowFloat(from)).bitcast(float32);
    }
    return narrowed(x, NarrowFloat(to)).cast(unsigned_dtype(to)).bitcast(to);
  });
}

Kernel with_saturating_casts(const Kernel& kernel) {
  return lower(kernel, header_of(kernel), [](const Site& site) -> Replacement {
    const Dtype to = site.instruction.type.dtype;
    if (site.instruction.op != Op::cast || !is_integer(to)) return std::nullopt;
    const Expr x = site.operand(0);
    if (!is_floating(x.dtype())) return std::nullopt;
    const Expr too_high = x >= std::ldexp(1.0, std::bit_width(highest(to)));
    const Expr least = x.like(to_double(lowest(to), to));
    const Expr inside =
        (too_high | x.apply(Op::is_nan)).choose(x.like(0), (x < least).choose(least, x));
    return too_high.choose(site.constant(to, highest(to)), inside.cast(to));
  });
}

}  // namespace plait::ir
