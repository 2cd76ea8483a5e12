#include "kernels/row_kernel.hpp"

#include <algorithm>

#include "base/layout.hpp"
#include "kernels/cpu/forms.hpp"
#include "kernels/emitter.hpp"
#include "kernels/gathered.hpp"
#include "kernels/rows.hpp"
#include "kernels/running_peak.hpp"

namespace plait::kernels {
namespace {

/// A loop loads this many runs before it uses the first.
constexpr int runs_in_flight = 4;

/// One value for each row that a thread works on.
using RowValues = std::vector<k::Value>;

class RowKernel {
 public:
  RowKernel(const Expression& expression, const RowLayout& layout, Program& program)
      : expression_(expression),
        layout_(layout),
        row_width_(layout.team.interleaved ? layout.lanes.width : 1),
        column_width_(layout.lanes.width / row_width_),
        writer_(program, "rows",
                {.group_size = {layout.team.threads(), 1, 1}, .cluster_size = layout.team.cluster},
                expression.index_dtype()),
        emitter_(writer_, expression),
        team_(program.caps(), layout.team, row_width_,
              static_cast<int>(
                  std::ranges::count(expression.terms, Term::Kind::reduce, &Term::kind))) {}

  void write() {
    const std::int64_t row_groups = place_thread();
    for (int index = 0; index < layout_.held; ++index) {
      held_.push_back(point_at(min(held_run(index), end_ - 1)));
    }
    const auto stages = reduction_stages(expression_);
    for (Point& point : held_) {
      if (!stages.empty()) start_loads(point, stages[0]);
    }
    stores_early_ = layout_.held == 0 && !stages.empty() && !is_read_twice(expression_);
    const auto both = layout_.held == 0 ? find_peak_and_sum(expression_, stages) : std::nullopt;
    if (both) reduce_together(*both);
    for (const std::vector<TermId>& stage : std::span(stages).subspan(both ? 2 : 0)) reduce(stage);
    when(row_is_real_, [&] {
      if (!stores_early_) store_points();
      when(team_.member() == 0, [&] { store_rows(); });
    });
    writer_.launch(row_groups * layout_.splits * layout_.team.cluster);
  }

 private:
  /// Finds this thread's row and share of the columns. Returns the groups that cover all rows.
  std::int64_t place_thread() {
    const std::int64_t row_runs = expression_.extent(row_group) / row_width_;
    const std::int64_t runs = expression_.extent(column_group) / column_width_;
    const std::int64_t row_groups = ceil_div(row_runs, layout_.team.teams);
    k::Value group = writer_.index(k::group_id() / layout_.team.cluster);
    begin_ = writer_.index(team_.member());
    end_ = writer_.size("runs", runs).read();
    if (layout_.splits > 1) {
      const auto [split, rest] = writer_.divisor("row_groups", row_groups).divide(group);
      const Size share =
          writer_.size("share", round_up(ceil_div(runs, layout_.splits), layout_.team.members));
      split_ = split;
      group = rest;
      begin_ = begin_ + split * share;
      end_ = min(end_, (split + 1) * share);
    }
    // Threads past the last row repeat it, so that they can take part in barriers.
    const k::Value wanted = group * layout_.team.teams + team_.number();
    const k::Value last = writer_.size("last_row", row_runs - 1).read();
    row_is_real_ = wanted <= last;
    row_ = min(wanted, last) * row_width_;
    return row_groups;
  }

  [[nodiscard]] k::Value held_run(int index) const { return begin_ + index * layout_.team.members; }

  /// Only the last held run can lie past the row's end, since no more are held than needed.
  [[nodiscard]] k::Value held_is_real(int index) const {
    return index + 1 < layout_.held ? k::cast(true, bool_) : held_run(index) < end_;
  }

  Point point_at(k::Value run) {
    Point point(emitter_, {row_, run * column_width_}, layout_.lanes);
    for (const auto& [term, values] : reduced_) point.define(term, values);
    return point;
  }

  /// Emits the loads that a stage needs, so that no branch in the arithmetic delays a later one.
  void start_loads(Point& point, const std::vector<TermId>& stage) const {
    const std::vector<Term>& terms = expression_.terms;
    std::vector<bool> needed(terms.size());
    for (const TermId term : stage) needed[terms[term].operands[0]] = true;
    for (auto id = static_cast<TermId>(terms.size()); id-- > 0;) {
      if (!needed[id] || terms[id].kind == Term::Kind::reduce) continue;
      for (const TermId operand : terms[id].operands) needed[operand] = true;
      if (terms[id].kind == Term::Kind::load) point.value(id);
    }
  }

  [[nodiscard]] const Reducer& reducer(TermId term) const {
    return *expression_.terms[term].reducer;
  }

  [[nodiscard]] k::Value identity(TermId term) const {
    const Dtype dtype = carried_dtype(expression_.terms[term].dtype);
    return k::constant(dtype, reducer(term).identity(dtype));
  }

  /// The point's contribution to each of the thread's rows.
  RowValues contribution(Point& point, TermId term) {
    const LaneValues& operand = point.value(expression_.terms[term].operands[0]);
    RowValues values(layout_.lanes.width);
    for (int lane = 0; k::Value & value : values) value = operand[lane++];
    for (int left = column_width_ / 2; left > 0; left /= 2) {
      for (int lane = 0; lane < left; ++lane) {
        values[lane] = reducer(term).combine(values[lane], values[lane + left]);
      }
    }
    values.resize(row_width_);
    return values;
  }

  RowValues total_of_held(TermId term) {
    RowValues total(row_width_);
    for (int index = 0; index < layout_.held; ++index) {
      const RowValues values = contribution(held_[index], term);
      for (int lane = 0; lane < row_width_; ++lane) {
        const k::Value value = select(held_is_real(index), values[lane], identity(term));
        total[lane] = index == 0 ? value : reducer(term).combine(total[lane], value);
      }
    }
    return total;
  }

  /// A running value for each term of a stage and each of the thread's rows.
  class Accumulators {
   public:
    Accumulators(const RowKernel& kernel, const std::vector<TermId>& stage) : kernel_(kernel) {
      for (const TermId term : stage) {
        for (int lane = 0; lane < kernel.row_width_; ++lane) {
          variables_[term].emplace_back(kernel.identity(term), "total");
        }
      }
    }

    void add(TermId term, const RowValues& values) const {
      for (std::size_t lane = 0; const k::Variable& variable : variables_.at(term)) {
        variable.assign(kernel_.reducer(term).combine(variable.read(), values[lane++]));
      }
    }

    [[nodiscard]] RowValues read(TermId term) const {
      RowValues values;
      for (const k::Variable& variable : variables_.at(term)) values.push_back(variable.read());
      return values;
    }

   private:
    const RowKernel& kernel_;
    std::map<TermId, std::vector<k::Variable>> variables_;
  };

  /// The runs of one turn of a loop. Those past the row's end repeat its last.
  std::vector<Point> points_from(k::Value run, bool from_the_end = false) {
    std::vector<Point> points;
    for (int index = 0; index < runs_in_flight; ++index) {
      const k::Value own = index == 0 ? run : min(run + index * layout_.team.members, end_ - 1);
      points.push_back(point_at(from_the_end ? end_ - 1 - own : own));
    }
    return points;
  }

  void for_each_real(std::vector<Point>& points, k::Value run,
                     FunctionRef<void(Point&)> visit) const {
    visit(points[0]);
    for (int index = 1; index < runs_in_flight; ++index) {
      when(run + index * layout_.team.members < end_, [&] { visit(points[index]); });
    }
  }

  void for_each_block(FunctionRef<void(k::Value first)> visit) const {
    for_range(begin_, end_, layout_.team.members * runs_per_block, visit);
  }

  /// Visits the turns of the block that starts at `first`, with the loads of `stage` started.
  void for_each_turn(k::Value first, const std::vector<TermId>& stage,
                     FunctionRef<void(std::vector<Point>&, k::Value run)> visit) {
    const int step = layout_.team.members;
    const auto turn = [&](k::Value run) {
      std::vector<Point> points = points_from(run);
      for (Point& point : points) start_loads(point, stage);
      visit(points, run);
    };
    for_range(first, min(first + step * runs_per_block, end_), step * runs_in_flight, turn,
              {.unroll = 1});
  }

  Accumulators totals_by_loop(const std::vector<TermId>& stage) {
    Accumulators totals(*this, stage);
    for_each_block([&](k::Value first) {
      const Accumulators block(*this, stage);
      for_each_turn(first, stage, [&](std::vector<Point>& points, k::Value run) {
        for_each_real(points, run, [&](Point& point) {
          for (const TermId term : stage) block.add(term, contribution(point, term));
          if (stores_early_) when(row_is_real_, [&] { store(point); });
        });
      });
      for (const TermId term : stage) totals.add(term, block.read(term));
    });
    return totals;
  }

  void add_turn(std::vector<Point>& points, k::Value run, PeakAndSum terms,
                const std::vector<RunningPeak>& running) {
    RowValues bases = contribution(points[0], terms.peak);
    for (Point& point : std::span(points).subspan(1)) {
      const RowValues peaks = contribution(point, terms.peak);
      for (int lane = 0; lane < row_width_; ++lane) bases[lane] = max(bases[lane], peaks[lane]);
    }
    for (int lane = 0; lane < row_width_; ++lane) bases[lane] = running[lane].raise(bases[lane]);
    for_each_real(points, run, [&](Point& point) {
      point.define(terms.peak, bases);
      const RowValues sums = contribution(point, terms.sum);
      for (int lane = 0; lane < row_width_; ++lane) running[lane].add(sums[lane]);
    });
  }

  /// Spares a row that is not held one of its passes.
  void reduce_together(PeakAndSum terms) {
    const auto start = [&] {
      std::vector<RunningPeak> running;
      running.reserve(row_width_);
      for (int lane = 0; lane < row_width_; ++lane)
        running.emplace_back(carried_dtype(expression_.terms[terms.sum].dtype));
      return running;
    };
    const std::vector<RunningPeak> totals = start();
    for_each_block([&](k::Value first) {
      const std::vector<RunningPeak> block = start();
      for_each_turn(first, {terms.peak}, [&](std::vector<Point>& points, k::Value run) {
        add_turn(points, run, terms, block);
      });
      for (int lane = 0; lane < row_width_; ++lane) totals[lane].absorb(block[lane]);
    });
    RowValues own(row_width_);
    for (int lane = 0; lane < row_width_; ++lane) own[lane] = totals[lane].peak();
    const RowValues& peaks = reduced_[terms.peak] = team_.combine(own, reducer(terms.peak));
    for (int lane = 0; lane < row_width_; ++lane) own[lane] = totals[lane].sum_below(peaks[lane]);
    reduced_[terms.sum] = team_.combine(own, sum_reducer);
  }

  void reduce(const std::vector<TermId>& stage) {
    const auto finish = [&](TermId term, RowValues own) {
      reduced_[term] = team_.combine(std::move(own), reducer(term));
      for (Point& point : held_) point.define(term, reduced_[term]);
    };
    if (layout_.held > 0) {
      for (const TermId term : stage) finish(term, total_of_held(term));
    } else {
      const Accumulators totals = totals_by_loop(stage);
      for (const TermId term : stage) finish(term, totals.read(term));
    }
  }

  /// Takes a copy, since what it computes may be out of reach afterwards.
  void store(Point point) const {
    for (const Store& each : expression_.stores) {
      if (!is_row_store(expression_, each)) point.store(each);
    }
  }

  void store_points() {
    const auto store_runs = [&](k::Value run) {
      // What was read last is the likeliest to be in a cache.
      std::vector<Point> points = points_from(run, layout_.splits == 1);
      for (Point& point : points) point.start_loads();
      for_each_real(points, run, [&](const Point& point) { store(point); });
    };
    if (layout_.held == 0) {
      for_range(begin_, end_, layout_.team.members * runs_in_flight, store_runs, {.unroll = 1});
    }
    for (int index = 0; index < layout_.held; ++index) {
      if (index + 1 < layout_.held) {
        store(held_[index]);
      } else {
        when(held_is_real(index), [&] { store(held_[index]); });
      }
    }
  }

  void store_rows() {
    Point point = point_at(writer_.index(0));
    for (const Store& store : expression_.stores) {
      if (!is_row_store(expression_, store)) continue;
      if (layout_.splits > 1) {
        const k::Value place = split_ * writer_.size("rows", expression_.extent(row_group)) + row_;
        writer_.output(store.slot, store.dtype).store_vector(place, reduced_.at(store.value));
      } else {
        point.store(store);
      }
    }
  }

  const Expression& expression_;
  const RowLayout& layout_;
  int row_width_;
  int column_width_;
  Writer writer_;
  Emitter emitter_;
  Team team_;

  k::Value row_;
  k::Value row_is_real_;
  k::Value split_;
  k::Value begin_;  // this member's first run
  k::Value end_;
  /// Whether points are stored by the loop that reduces them.
  bool stores_early_ = false;
  std::vector<Point> held_;
  std::map<TermId, RowValues> reduced_;
};

}  // namespace

void write_row_kernel(const Expression& expression, const RowLayout& layout, Program& program) {
  if (cpu::is_cpu(program.caps())) return cpu::write_row_kernel(expression, layout, program);
  if (program.caps().gathers_only) return write_gathered(expression, layout.splits, program);
  RowKernel(expression, layout, program).write();
}

}  // namespace plait::kernels
