#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/callback.hpp"
#include "base/element.hpp"
#include "plait/k/value.hpp"

namespace plait::kernels {

/// Names a buffer or a scalar that is supplied when a plan runs.
using Slot = int;
using TermId = int;

/// The dtype in which a fused kernel carries values of `dtype`: narrow floats stay `float32`.
[[nodiscard]] constexpr Dtype carried_dtype(Dtype dtype) {
  return is_narrow_float(dtype) ? float32 : dtype;
}

/// One element of each input, in its carried dtype.
struct Elements {
  std::span<const k::Value> values;
  Dtype input;   // the dtype of the first input
  Dtype result;  // the dtype of the array being made

  k::Value operator[](std::size_t index) const { return values[index]; }
};

/// A function of single elements. Plans know it by its address, so it lives as long as the process.
struct Elementwise {
  std::string_view name;
  Callback<k::Value(const Elements&)> body;
  /// Roughly in additions. At 0 it is as free as a view, and is recomputed wherever it is read.
  int cost = 1;
  /// Whether `body` calls `k::report_fault`.
  bool may_fault = false;
};

/// An associative and commutative way to combine values. It lives as long as the process.
struct Reducer {
  std::string_view name;
  Callback<k::Value(k::Value, k::Value)> combine;
  Callback<Bits(Dtype)> identity;
  /// For a user's: `combine` as a function of arrays, from which its gradient is derived.
  const Elementwise* elementwise = nullptr;
};
extern const Reducer sum_reducer;

/// An integer that is linear in an expression's axes and in some of its terms.
struct Affine {
  struct Part {
    TermId term;
    std::int64_t stride;

    friend auto operator<=>(const Part&, const Part&) = default;
  };

  std::int64_t offset = 0;
  std::vector<std::int64_t> strides{};  // one for each axis
  std::vector<Part> parts{};

  /// Adds `factor` times `other`.
  void add(const Affine& other, std::int64_t factor);

  friend auto operator<=>(const Affine&, const Affine&) = default;
};

/// A value at each point of an expression's domain. Its operands are earlier terms.
struct Term {
  enum class Kind : std::uint8_t {
    load,        // buffer `slot` at `at`
    scalar,      // the scalar `slot`
    position,    // `at` itself, as `dtype`
    quotient,    // `at / divisor`, where `at` is not negative
    remainder,   // `at % divisor`
    coordinate,  // `operands[0]`, clamped to [0, extent)
    apply,       // `function` of `operands`
    reduce,      // `operands[0]`, combined by `reducer` over all columns of the row
    result,      // what the template around this expression computed here
  };

  Kind kind;
  Dtype dtype = int32;  // unused by the three kinds that are indices
  Slot slot = -1;
  Affine at{};
  std::int64_t divisor = 1;
  std::int64_t extent = 0;  // an index lies in [0, extent)
  std::vector<TermId> operands{};
  const Elementwise* function = nullptr;
  const Reducer* reducer = nullptr;

  [[nodiscard]] bool has_affine() const { return !at.strides.empty() || !at.parts.empty(); }
};

struct Store {
  Slot slot;
  Dtype dtype;
  TermId value;
  Affine at;
};

struct Axis {
  std::int64_t extent;
  int group = 0;
};

/// A fused computation with every view folded into index arithmetic. A template sorts the axes into
/// groups, such as rows and columns, and then asks for values by one flat index for each group.
struct Expression {
  std::vector<Axis> axes;
  std::vector<Term> terms;
  std::vector<Store> stores;
  /// The value of a template's operand; -1 for an expression that stores.
  TermId value = -1;

  TermId add(Term term);

  /// Drops axes of extent 1 and merges neighbours within a group that every index treats as one.
  void collapse();
  /// Marks `term` and every term that it is computed from.
  [[nodiscard]] std::vector<bool> sources_of(TermId term) const;
  /// Drops the terms that neither `value` nor a store needs.
  void prune();
  /// Moves axis `i` to `places[i]` among `new_axes`, or drops it for -1.
  void move_axes(std::vector<Axis> new_axes, std::span<const int> places);
  /// Appends the terms and stores of an expression over the same axes, and returns its `value`.
  TermId absorb(const Expression& other);

  /// The number of points in a group.
  [[nodiscard]] std::int64_t extent(int group) const;
  /// The group's innermost axis, or -1 if it has none.
  [[nodiscard]] int last_axis(int group) const;
  /// The row-major position within a group, or within the whole domain for -1.
  [[nodiscard]] Affine flat_index(int group = -1) const;

  struct Range {
    std::int64_t least;
    std::int64_t greatest;
  };
  [[nodiscard]] Range range(const Affine& affine) const;
  /// `int32` unless an index needs more.
  [[nodiscard]] Dtype index_dtype() const;
};

}  // namespace plait::kernels
