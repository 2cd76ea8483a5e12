#include "kernels/rows.hpp"

#include <algorithm>
#include <utility>

#include "kernels/candidates.hpp"
#include "kernels/gathered.hpp"
#include "kernels/map.hpp"
#include "kernels/row_kernel.hpp"
#include "kernels/stream_rows.hpp"

namespace plait::kernels {
namespace {

/// Takes the stores that hold a value for each point out of the expression.
std::vector<Store> take_point_stores(Expression& expression) {
  const auto points = std::ranges::stable_partition(
      expression.stores, [&](const Store& store) { return is_row_store(expression, store); });
  std::vector taken(points.begin(), points.end());
  expression.stores.erase(points.begin(), points.end());
  return taken;
}

Expression with_stores(Expression expression, std::vector<Store> stores) {
  expression.stores = std::move(stores);
  return expression;
}

/// Adds a store for each term, to new buffers of `copies` rows' worth.
std::vector<Slot> store_to_scratch(Expression& expression, const std::vector<TermId>& terms,
                                   std::int64_t copies, Program& program) {
  std::vector<Slot> slots;
  for (const TermId term : terms) {
    const Dtype dtype = carried_dtype(expression.terms[term].dtype);
    slots.push_back(program.scratch(dtype, copies * expression.extent(row_group)));
    expression.stores.push_back({slots.back(), dtype, term, expression.flat_index(row_group)});
  }
  expression.prune();
  return slots;
}

/// The expression with its columns replaced by the splits, whose partial results `stage` reduces.
/// Only what does not depend on the old columns keeps its meaning. Terms move up by `stage.size()`.
Expression over_partials(Expression expression, const std::vector<TermId>& stage,
                         const std::vector<Slot>& partials, std::int64_t splits) {
  Expression result;
  std::vector<int> places;
  for (const Axis& axis : expression.axes) {
    places.push_back(axis.group == row_group ? static_cast<int>(result.axes.size()) : -1);
    if (axis.group == row_group) result.axes.push_back(axis);
  }
  result.axes.push_back({splits, column_group});
  expression.move_axes(result.axes, places);

  Affine at = result.flat_index(row_group);
  at.strides.back() = result.extent(row_group);
  for (std::size_t index = 0; index < stage.size(); ++index) {
    const Dtype dtype = carried_dtype(expression.terms[stage[index]].dtype);
    result.add({.kind = Term::Kind::load, .dtype = dtype, .slot = partials[index], .at = at});
  }
  const auto shift = static_cast<TermId>(stage.size());
  result.absorb(expression);
  for (TermId index = 0; index < shift; ++index)
    result.terms[stage[index] + shift].operands = {index};
  return result;
}

/// Builds the rest of an expression, once the reductions of `stage` are in `totals`.
void build_after(Expression expression, const std::vector<TermId>& stage,
                 const std::vector<Slot>& totals, Program& program) {
  for (std::size_t index = 0; index < stage.size(); ++index) {
    Term& term = expression.terms[stage[index]];
    term = {.kind = Term::Kind::load,
            .dtype = carried_dtype(term.dtype),
            .slot = totals[index],
            .at = expression.flat_index(row_group)};
  }
  build_rows(std::move(expression), program);
}

/// Several groups share each row. They leave partial results, which a second launch combines.
void build_split(Expression expression, const RowLayout& layout, Program& program) {
  const auto stages = reduction_stages(expression);
  const std::vector<TermId>& stage = stages.front();
  Expression first = with_stores(expression, {});
  if (!is_read_twice(expression) && !works_alone(program.caps()))
    first.stores = take_point_stores(expression);
  const auto partials = store_to_scratch(first, stage, layout.splits, program);
  write_row_kernel(first, layout, program);

  std::vector<Store> later =
      stages.size() == 1 ? take_point_stores(expression) : std::exchange(expression.stores, {});
  Expression second = over_partials(expression, stage, partials, layout.splits);
  if (later.empty()) return build_rows(std::move(second), program);

  std::vector<TermId> moved = stage;
  for (TermId& term : moved) term += static_cast<TermId>(stage.size());
  const auto totals = store_to_scratch(second, moved, 1, program);
  build_rows(std::move(second), program);
  build_after(with_stores(std::move(expression), std::move(later)), stage, totals, program);
}

/// Where threads share nothing, every stage but the last leaves its totals in memory.
void build_by_stages(Expression expression, Program& program) {
  const auto stages = reduction_stages(expression);
  const bool streams = program.caps().streams;
  if (const std::int64_t splits = gathered_splits(expression);
      !streams && !stages.empty() && splits > 1)
    return build_split(std::move(expression), {.team = {}, .lanes = {}, .splits = splits}, program);
  const auto write = [&](const Expression& rows) {
    streams ? write_streamed_rows(rows, program) : write_gathered(rows, 1, program);
  };
  const auto by_row = [&](const Store& store) { return is_row_store(expression, store); };
  if (!stages.empty() && (stages.size() > 1 || !std::ranges::all_of(expression.stores, by_row))) {
    Expression first = with_stores(expression, {});
    const auto totals = store_to_scratch(first, stages.front(), 1, program);
    write(first);
    return build_after(std::move(expression), stages.front(), totals, program);
  }
  Expression points = with_stores(expression, {});
  points.stores = take_point_stores(expression);
  expression.prune();
  write(expression);
  if (!points.stores.empty()) build_rows(std::move(points), program);
}

bool has_row_store(const Expression& expression) {
  return std::ranges::any_of(expression.stores,
                             [&](const Store& store) { return is_row_store(expression, store); });
}

}  // namespace

std::vector<std::vector<TermId>> reduction_stages(const Expression& expression) {
  std::vector<std::vector<TermId>> stages;
  std::vector<std::size_t> stages_needed;
  for (const Term& term : expression.terms) {
    std::size_t needed = 0;
    for (const TermId operand : term.operands) needed = std::max(needed, stages_needed[operand]);
    for (const auto& part : term.at.parts) needed = std::max(needed, stages_needed[part.term]);
    if (term.kind == Term::Kind::reduce) {
      stages.resize(std::max(stages.size(), needed + 1));
      stages[needed++].push_back(static_cast<TermId>(stages_needed.size()));
    }
    stages_needed.push_back(needed);
  }
  return stages;
}

bool is_read_twice(const Expression& expression) {
  Expression points = expression;
  points.stores = take_point_stores(points);
  points.prune();
  return reduction_stages(expression).size() > 1 || !reduction_stages(points).empty();
}

void sum_for_result(Expression& expression, TermId addend) {
  for (Term& term : expression.terms) {
    if (term.kind != Term::Kind::result) continue;
    term.kind = Term::Kind::reduce;
    term.operands = {addend};
    term.reducer = &sum_reducer;
  }
}

bool is_row_store(const Expression& expression, const Store& store) {
  const int axis = expression.last_axis(column_group);
  return axis < 0 || store.at.strides[axis] == 0;
}

void build_rows(Expression expression, Program& program) {
  expression.prune();
  const bool reduces = !reduction_stages(expression).empty();
  if (!reduces && !has_row_store(expression)) return build_map(std::move(expression), program);
  expression.collapse();
  if (works_alone(program.caps())) return build_by_stages(std::move(expression), program);
  Candidates candidates;
  for (const RowLayout& layout : row_layouts(expression, program.caps())) {
    candidates.push_back({0, [&, layout] {
                            if (layout.splits > 1) return build_split(expression, layout, program);
                            write_row_kernel(expression, layout, program);
                          }});
  }
  build_chosen(std::move(candidates), program);
}

}  // namespace plait::kernels
