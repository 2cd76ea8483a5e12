#pragma once

#include "kernels/program.hpp"

namespace plait::kernels {

/// The two groups of axes in an expression that reduces.
inline constexpr int row_group = 0;
inline constexpr int column_group = 1;

/// Computes the stores of an expression whose `reduce` terms all combine the columns of a row. One
/// reduction may feed another, as in softmax, and a store may hold a value a row or one a point.
void build_rows(Expression expression, Program& program);

/// The `reduce` terms in the order that they can be computed; those in one stage are independent.
[[nodiscard]] std::vector<std::vector<TermId>> reduction_stages(const Expression& expression);

/// Whether anything at a point has to wait for a reduction over the whole row.
[[nodiscard]] bool is_read_twice(const Expression& expression);

/// Makes each `result` term of a template's output the sum of `addend` over the row.
void sum_for_result(Expression& expression, TermId addend);

/// Whether the store holds one value for each row.
[[nodiscard]] bool is_row_store(const Expression& expression, const Store& store);

/// Whether a device's threads share no memory, so that whatever sums must be built as rows.
[[nodiscard]] inline bool works_alone(const hal::Caps& caps) {
  return caps.streams || caps.gathers_only;
}

}  // namespace plait::kernels
