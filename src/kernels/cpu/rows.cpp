#include "kernels/rows.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "base/layout.hpp"
#include "kernels/cpu/forms.hpp"
#include "kernels/cpu/sweep.hpp"
#include "kernels/emitter.hpp"
#include "kernels/row_kernel.hpp"

namespace plait::kernels::cpu {
namespace {

/// Split off the columns, or off the rows where the team is interleaved.
constexpr int lane_group = 2;

/// These bound rounding error: the most turns of one lane's sum, and of a sum of such blocks.
constexpr std::int64_t most_turns = 512;
constexpr std::int64_t turns_per_block = 64;
constexpr std::int64_t most_blocks = 128;
/// Rows are split until there are this many groups, unless that leaves each too few elements.
constexpr std::int64_t wanted_groups = 32;
constexpr std::int64_t least_split_elements = 1 << 15;

constexpr std::int64_t least_columns_for_lanes = 24;
constexpr int folded_lanes = 16;
/// Of a row whose costly values are kept for its later passes.
constexpr std::int64_t most_kept_columns = 16384;
constexpr int least_kept_cost = 6;

Expression with_lanes(Expression expression, bool interleaved) {
  split_off_lanes(expression, interleaved ? row_group : column_group, lane_group);
  return expression;
}

/// For each pass, the costly terms that it computes and a later pass needs again.
std::vector<std::set<TermId>> terms_to_keep(const Expression& expression,
                                            const std::vector<std::vector<TermId>>& passes,
                                            std::int64_t room) {
  const std::vector<Term>& terms = expression.terms;
  const int axis = expression.last_axis(lane_group);
  std::vector<int> cost(terms.size(), -1);  // -1 where all columns share the value
  for (TermId id = 0; id < std::ssize(terms) && axis >= 0; ++id) {
    const Term& term = terms[id];
    if (term.kind == Term::Kind::reduce) continue;
    if (term.has_affine() && (term.at.strides[axis] != 0 || !term.at.parts.empty())) cost[id] = 0;
    for (const TermId operand : term.operands) cost[id] = std::max(cost[id], cost[operand]);
    if (cost[id] >= 0 && term.kind == Term::Kind::apply) cost[id] += term.function->cost;
  }
  std::vector<std::set<TermId>> kept(passes.size());
  std::vector<int> first_pass(terms.size(), -1);
  for (int pass = 0; pass < std::ssize(passes); ++pass) {
    std::set<TermId> needed(passes[pass].begin(), passes[pass].end());
    while (!needed.empty()) {
      const TermId id = needed.extract(*needed.rbegin()).value();
      const Term& term = terms[id];
      if (first_pass[id] >= 0 && cost[id] >= least_kept_cost && term.kind == Term::Kind::apply) {
        const auto bytes =
            most_kept_columns * static_cast<std::int64_t>(size_of(carried_dtype(term.dtype)));
        if (bytes <= room && kept[first_pass[id]].insert(id).second) room -= bytes;
        if (kept[first_pass[id]].contains(id)) continue;
      }
      if (first_pass[id] < 0) first_pass[id] = pass;
      if (term.kind != Term::Kind::reduce)
        needed.insert(term.operands.begin(), term.operands.end());
    }
  }
  return kept;
}

k::Value tree(const Reducer& reducer, std::vector<k::Value> values) {
  for (std::size_t half = values.size() / 2; half > 0; half /= 2) {
    for (std::size_t at = 0; at < half; ++at)
      values[at] = reducer.combine(values[at], values[at + half]);
  }
  return values[0];
}

/// A group takes one row with its lanes along the columns or, interleaved, a row in each lane. It
/// passes over the columns once for each stage, and once more to store.
class RowKernel {
 public:
  RowKernel(const Expression& expression, const RowLayout& layout, Program& program)
      : original_(expression),
        expression_(with_lanes(expression, layout.team.interleaved)),
        interleaved_(layout.team.interleaved),
        threads_(layout.team.threads()),
        splits_(layout.splits),
        tiles_(ceil_div(expression_.extent(lane_group), threads_)),
        turns_(expression_.extent(column_group) * (interleaved_ ? 1 : tiles_)),
        // Lanes that stride through short rows are better off with their sums in registers.
        in_step_(!interleaved_ || contiguous_elements(expression_, lane_group) > 0),
        program_(program),
        writer_(program, "rows", {.group_size = {threads_, 1, 1}}, expression.index_dtype()),
        emitter_(writer_, expression_) {}

  void write() {
    place_group();
    const auto stages = reduction_stages(expression_);
    plan_keeping(stages);
    for (; pass_ < stages.size(); ++pass_) reduce(stages[pass_]);
    if (!point_stores_.empty()) {
      sweep(begin_, end_, [&](Point& point) {
        for (const Store* store : point_stores_) point.store(*store);
      });
    }
    if (point_stores_.size() < expression_.stores.size()) store_rows();
    writer_.launch(interleaved_ ? tiles_ : expression_.extent(row_group));
    hal::Groups& groups = program_.launches.back().groups;
    groups[1] = interleaved_ ? expression_.extent(row_group) : 1;
    groups[2] = splits_;
  }

 private:
  using Totals = std::map<TermId, k::Variable>;

  void place_group() {
    lane_ = writer_.index(k::local_id());
    lane_count_ = writer_.size("lanes", expression_.extent(lane_group)).read();
    row_ = writer_.index(k::group_id(interleaved_ ? 1 : 0));
    if (interleaved_) lane_ = writer_.index(k::group_id(0)) * threads_ + lane_;
    begin_ = writer_.index(0);
    end_ = writer_.size("turns", turns_).read();
    if (splits_ > 1) {
      const Size share = writer_.size("share", ceil_div(turns_, splits_));
      begin_ = writer_.index(k::group_id(2)) * share;
      end_ = min(end_, begin_ + share);
    }
    if (!interleaved_ && expression_.extent(column_group) > 1)
      tiles_per_run_ = writer_.divisor("tiles", tiles_);
    for (const Store& store : original_.stores) {
      if (!is_row_store(original_, store)) point_stores_.push_back(&store);
    }
  }

  void plan_keeping(std::vector<std::vector<TermId>> passes) {
    for (std::vector<TermId>& pass : passes) {
      for (TermId& term : pass) term = expression_.terms[term].operands[0];
    }
    passes.emplace_back();
    for (const Store* store : point_stores_) passes.back().push_back(store->value);
    const bool fits = !interleaved_ && turns_ * threads_ <= most_kept_columns;
    to_keep_ = terms_to_keep(expression_, passes, fits ? program_.caps().shared_bytes / 2 : 0);
    // Only the first pass would wait for memory. A costly pass hides the fetching of the next row;
    // cheap ones each take a share, so that memory is never idle.
    const std::size_t last_pass = passes.size() - (point_stores_.empty() ? 2 : 1);
    if (!fits || passes.size() < 2 || last_pass == 0) return;
    const bool are_cheap = to_keep_[1].empty();
    if (are_cheap && !tiles_per_run_) sharing_passes_ = static_cast<int>(last_pass) + 1;
    prefetching_pass_ = are_cheap ? last_pass : 1;
  }

  Point point_at(k::Value column, k::Value lane) {
    Point point(emitter_, {row_, column, lane});
    for (const auto& [term, value] : reduced_) point.define(term, {{value}});
    return point;
  }

  void prefetch_next_row(k::Value turn, k::Value column, k::Value lane) {
    if (sharing_passes_ > 0) {
      const k::Value done = end_ * static_cast<int>(pass_) + turn;
      lane = k::apply(ir::Op::div, {done, sharing_passes_}) * threads_ + lane_;
    } else if (pass_ != prefetching_pass_) {
      return;
    }
    const int axis = expression_.last_axis(row_group);
    Point next(emitter_, {row_ + 1, column, lane});
    for (const Term& term : expression_.terms) {
      if (axis >= 0 && term.has_affine() && term.at.strides[axis] != 0)
        prefetch(writer_, next, term);
    }
  }

  void take_turn(k::Value turn, FunctionRef<void(Point&)> visit) {
    k::Value column = turn;
    k::Value lane = lane_;
    if (tiles_per_run_) {
      const auto [run, tile] = tiles_per_run_->divide(turn);
      column = run;
      lane = tile * threads_ + lane_;
    } else if (!interleaved_) {
      lane = turn * threads_ + lane_;
    }
    when(lane < lane_count_, [&] {
      Point point = point_at(column, lane);
      const k::Value place = turn * threads_ + lane_;
      for (const auto& [term, row] : kept_) point.define(term, {{row.load(place)}});
      visit(point);
      prefetch_next_row(turn, column, lane);
      for (const TermId term : to_keep_[pass_]) {
        const k::Value value = point.value(term)[0];
        kept_[term] = k::shared_memory("kept", value.dtype(), most_kept_columns);
        kept_[term].store(place, value);
      }
    });
  }

  void sweep(k::Value begin, k::Value end, FunctionRef<void(Point&)> visit) {
    const auto turn = [&](k::Value number) { take_turn(number, visit); };
    in_step_ ? for_range_in_step(begin, end, turn) : for_range(begin, end, 1, turn);
  }

  [[nodiscard]] const Reducer& reducer(TermId term) const {
    return *expression_.terms[term].reducer;
  }

  [[nodiscard]] Totals new_totals(const std::vector<TermId>& stage) const {
    Totals totals;
    for (const TermId term : stage) {
      const Dtype dtype = carried_dtype(expression_.terms[term].dtype);
      totals.try_emplace(term, k::constant(dtype, reducer(term).identity(dtype)), "total");
    }
    return totals;
  }

  Totals totals_of(const std::vector<TermId>& stage, k::Value begin, k::Value end) {
    Totals totals = new_totals(stage);
    sweep(begin, end, [&](Point& point) {
      for (const auto& [term, total] : totals) {
        const k::Value value = point.value(expression_.terms[term].operands[0])[0];
        total.assign(reducer(term).combine(total.read(), value));
      }
    });
    return totals;
  }

  void reduce(const std::vector<TermId>& stage) {
    if (!interleaved_) return combine_lanes(totals_of(stage, begin_, end_));
    const Totals totals = new_totals(stage);
    for_range(begin_, end_, turns_per_block, [&](k::Value first) {
      for (const auto& [term, part] : totals_of(stage, first, min(first + turns_per_block, end_))) {
        totals.at(term).assign(reducer(term).combine(totals.at(term).read(), part.read()));
      }
    });
    for (const auto& [term, total] : totals) reduced_[term] = total.read();
  }

  /// Folds the lanes into a few, which the whole group then reads, so that the result is a scalar.
  void combine_lanes(const Totals& totals) {
    const k::Value lane = k::local_id();
    std::map<TermId, k::Memory> partials;
    const auto fold = [&](TermId term, k::Operand first, int count, int step) {
      std::vector<k::Value> values(count);
      for (int at = 0; at < count; ++at)
        values[at] = partials[term].load(k::cast(first, int32) + at * step);
      return tree(reducer(term), std::move(values));
    };
    for (const auto& [term, total] : totals) {
      partials[term] = k::shared_memory("partial", total.dtype(), threads_);
      partials[term].store(lane, total.read());
    }
    k::barrier();
    when(lane < folded_lanes, [&] {
      for (const auto& [term, partial] : partials) {
        partial.store(lane, fold(term, lane, threads_ / folded_lanes, folded_lanes));
      }
    });
    k::barrier();
    for (const auto& [term, partial] : partials) reduced_[term] = fold(term, 0, folded_lanes, 1);
  }

  void store_rows() {
    const k::Value zero = writer_.index(0);
    when(interleaved_ ? lane_ < lane_count_ : lane_ < 1, [&] {
      Point point = point_at(zero, interleaved_ ? lane_ : zero);
      for (const Store& store : original_.stores) {
        if (!is_row_store(original_, store)) continue;
        if (splits_ > 1) {
          const k::Value first =
              writer_.index(k::group_id(2)) * writer_.size("rows", original_.extent(row_group));
          writer_.output(store.slot, store.dtype)
              .store(first + point.evaluate(store.at), reduced_.at(store.value));
        } else {
          point.store(store);
        }
      }
    });
  }

  const Expression& original_;
  Expression expression_;
  bool interleaved_;
  int threads_;
  std::int64_t splits_;
  std::int64_t tiles_;
  std::int64_t turns_;
  bool in_step_;
  Program& program_;
  Writer writer_;
  Emitter emitter_;

  k::Value row_;
  k::Value lane_;
  k::Value lane_count_;
  k::Value begin_;
  k::Value end_;
  std::optional<Divisor> tiles_per_run_;
  std::vector<const Store*> point_stores_;
  std::size_t pass_ = 0;
  std::optional<std::size_t> prefetching_pass_;
  int sharing_passes_ = 0;
  std::vector<std::set<TermId>> to_keep_;
  std::map<TermId, k::Memory> kept_;
  std::map<TermId, k::Value> reduced_;
};

}  // namespace

RowLayout row_layout(const Expression& expression) {
  const std::int64_t rows = expression.extent(row_group);
  const std::int64_t columns = expression.extent(column_group);
  const bool rows_are_adjacent =
      contiguous_elements(expression, row_group) > contiguous_elements(expression, column_group);
  const bool interleaved = (rows_are_adjacent && rows >= least_lane_extent) ||
                           (columns < least_columns_for_lanes && rows > columns);
  const Expression split = with_lanes(expression, interleaved);
  const std::int64_t lanes = split.extent(lane_group);
  const int threads = interleaved && lanes >= 2048         ? 1024
                      : lanes >= (interleaved ? 128 : 512) ? 256
                                                           : 64;
  const std::int64_t tiles = ceil_div(lanes, threads);
  const std::int64_t turns = split.extent(column_group) * (interleaved ? 1 : tiles);
  const std::int64_t groups = split.extent(row_group) * (interleaved ? tiles : 1);

  RowLayout layout{.team = {.interleaved = interleaved}, .lanes = {}};
  (interleaved ? layout.team.teams : layout.team.members) = threads;
  const std::size_t stages = reduction_stages(expression).size();
  if (stages == 0) return layout;
  layout.splits = ceil_div(turns, interleaved ? turns_per_block * most_blocks : most_turns);
  if (stages == 1) {
    const std::int64_t affordable = rows * columns / groups / least_split_elements;
    layout.splits = std::max(layout.splits, std::min(wanted_groups / groups, affordable));
  }
  return layout;
}

void write_row_kernel(const Expression& expression, const RowLayout& layout, Program& program) {
  RowKernel(expression, layout, program).write();
}

}  // namespace plait::kernels::cpu
