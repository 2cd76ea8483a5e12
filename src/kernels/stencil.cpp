#include "kernels/stencil.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>

#include "base/layout.hpp"
#include "kernels/access.hpp"
#include "kernels/candidates.hpp"
#include "kernels/cpu/forms.hpp"
#include "kernels/reducers.hpp"
#include "kernels/rows.hpp"

namespace plait::kernels {
namespace {

using Kind = Stencil::Kind;

/// Bounds the unrolled arithmetic of a tile, and so the time to compile it.
constexpr std::int64_t most_unrolled = 2048;

/// The outputs of one thread, for each of its lanes of channels.
struct Tile {
  int rows;
  int columns;
  int lanes;

  [[nodiscard]] int outputs() const { return rows * columns * lanes; }
};

/// The distinct inputs that `outputs` adjacent windows read, counted from the first one's start.
std::set<std::int64_t> footprint(const WindowAxis& axis, int outputs) {
  std::set<std::int64_t> offsets;
  for (int output = 0; output < outputs; ++output) {
    for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
      offsets.insert(output * axis.stride + tap * axis.dilation);
    }
  }
  return offsets;
}

/// The inputs of a tile along one axis.
class Footprint {
 public:
  struct Input {
    k::Value at;  // held inside the image
    k::Value is_inside;
    std::vector<std::pair<int, int>> uses;  // output and tap
  };

  Footprint(Writer& writer, const WindowAxis& axis, int outputs, k::Value first_output) {
    const k::Value start = first_output * axis.stride - writer.size("before", axis.before);
    const Size last = writer.size("last", axis.input - 1);
    for (int output = 0; output < outputs; ++output) {
      for (int tap = 0; tap < axis.taps; ++tap) {
        const std::int64_t offset = output * axis.stride + tap * axis.dilation;
        Input& input = inputs_[offset];
        const k::Value wanted = start + offset;
        input.at = clamp(wanted, 0, last);
        input.is_inside = axis.reads_padding() ? input.at == wanted : k::cast(true, bool_);
        input.uses.emplace_back(output, tap);
      }
    }
  }

  [[nodiscard]] auto begin() const { return inputs_.begin(); }
  [[nodiscard]] auto end() const { return inputs_.end(); }

 private:
  std::map<std::int64_t, Input> inputs_;
};

/// Loads each input of a tile once, and adds it to every window that holds it.
void write_tile(Writer& writer, const Stencil& stencil, Tile tile, const Values& corner) {
  const Lanes lanes{Stencil::channel_group, tile.lanes};
  const k::Value image = corner[Stencil::batch_group];
  const k::Value channel = corner[Stencil::channel_group] * tile.lanes;
  const k::Value first_row = corner[Stencil::row_group] * tile.rows;
  const k::Value first_column = corner[Stencil::column_group] * tile.columns;
  const Footprint rows(writer, stencil.rows, tile.rows, first_row);
  const Footprint columns(writer, stencil.columns, tile.columns, first_column);
  Accessor input(writer, stencil.input, lanes);
  std::optional<Accessor> filter;
  if (stencil.filter) filter.emplace(writer, *stencil.filter, lanes);

  std::map<std::pair<int, int>, Values> weights;
  std::map<std::pair<int, int>, Values> results;
  const auto add = [&](Values& result, Values values, std::pair<int, int> tap) {
    if (filter && !weights.contains(tap)) {
      weights[tap] = filter->read(
          {image, writer.index(tap.first), writer.index(tap.second), channel}, stencil.accumulator);
    }
    for (int lane = 0; k::Value & value : values) {
      if (filter) {
        const k::Value weight = weights[tap][lane];
        value = result.empty() ? value * weight : fma(value, weight, result[lane]);
      } else if (!result.empty()) {
        value = stencil.kind == Kind::max ? max(result[lane], value) : result[lane] + value;
      }
      ++lane;
    }
    result = std::move(values);
  };
  // Column by column, so that few weights are alive at once in a tall tile.
  for (const auto& [x, column] : columns) {
    for (const auto& [y, row] : rows) {
      Values values = input.read({image, row.at, column.at, channel}, stencil.accumulator);
      if (stencil.kind != Kind::max) {
        for (k::Value& value : values) value = select(row.is_inside && column.is_inside, value, 0);
      }
      for (const auto& [output_column, tap_column] : column.uses) {
        for (const auto& [output_row, tap_row] : row.uses) {
          add(results[{output_row, output_column}], values, {tap_row, tap_column});
        }
      }
    }
  }

  Accessor output(writer, stencil.output, lanes);
  const Size row_count = writer.size("rows", stencil.rows.output);
  const Size column_count = writer.size("columns", stencil.columns.output);
  for (const auto& result : results) {
    const k::Value row = first_row + result.first.first;
    const k::Value column = first_column + result.first.second;
    when(row < row_count && column < column_count,
         [&] { output.write({image, row, column, channel}, result.second); });
  }
}

/// How many loads a thread can make in the time that memory takes to deliver its share of the
/// input. Narrow floats must be widened too.
double hidden_loads(const Stencil& stencil, Tile tile) {
  const double share = static_cast<double>(tile.rows * stencil.rows.stride) *
                       static_cast<double>(tile.columns * stencil.columns.stride);
  const bool is_narrow = is_narrow_float(stencil.input.terms[stencil.input.value].dtype);
  return share * (is_narrow ? 2 : 2.5);
}

void offer_tile(const Stencil& stencil, Tile tile, Program& program, Candidates& candidates) {
  const std::int64_t taps = stencil.rows.taps * stencil.columns.taps;
  if (taps * tile.outputs() > most_unrolled) return;
  const std::int64_t down = ceil_div(stencil.rows.output, tile.rows);
  const std::int64_t across = ceil_div(stencil.columns.output, tile.columns);
  const std::int64_t runs = stencil.channels / tile.lanes;
  const std::int64_t threads = stencil.batch * down * across * runs;
  const std::size_t inputs =
      footprint(stencil.rows, tile.rows).size() * footprint(stencil.columns, tile.columns).size();
  const double loads = std::max(static_cast<double>(inputs + (stencil.filter ? taps : 0)),
                                hidden_loads(stencil, tile));
  // A large tile loads less, but leaves fewer threads to hide the latency of memory.
  const double crowding = tile.outputs() > 32 ? 2 : 1;
  const std::int64_t occupied = std::max(threads, std::int64_t{512} * program.caps().compute_units);
  const auto build = [=, &stencil, &program] {
    const std::int64_t reach =
        std::max(stencil.rows.stride * down * tile.rows + stencil.rows.span(),
                 stencil.columns.stride * across * tile.columns + stencil.columns.span());
    const Dtype index_dtype =
        index_dtype_for({&stencil.input, &stencil.output}, std::max(threads, reach));
    launch_threads(program, "stencil", index_dtype, threads, [&](Writer& writer, k::Value thread) {
      write_tile(writer, stencil, tile, unravel(writer, thread, {down, across, runs}));
    });
  };
  candidates.push_back({crowding * loads * static_cast<double>(occupied), build});
}

/// The form for windows of any size: each output is a row, and its taps are the columns.
void build_as_reduction(const Stencil& stencil, Program& program) {
  Composer sum({{stencil.batch},
                {stencil.rows.output},
                {stencil.columns.output},
                {stencil.channels},
                {stencil.rows.taps, kernels::column_group},
                {stencil.columns.taps, kernels::column_group}});
  const std::array in_input{
      sum.axis(0), sum.clamp(stencil.rows.source(sum.axis(1), sum.axis(4)), stencil.rows.input),
      sum.clamp(stencil.columns.source(sum.axis(2), sum.axis(5)), stencil.columns.input),
      sum.axis(3)};
  TermId value = sum.include(stencil.input, in_input);
  if (stencil.kind != Kind::max) value = sum.zero_outside(value);
  if (stencil.filter) {
    const TermId weight =
        sum.include(*stencil.filter, std::array{sum.axis(4), sum.axis(5), sum.axis(3)});
    value = sum.apply(widening_product, stencil.accumulator, {value, weight});
  }
  sum.include(stencil.output, std::array{sum.axis(0), sum.axis(1), sum.axis(2), sum.axis(3)});
  sum.define_result(stencil.kind == Kind::max ? max_reducer : sum_reducer, value);
  build_rows(std::move(sum).finish(), program);
}

void build(Problem problem, Program& program) {
  const Stencil stencil(std::move(problem));
  if (works_alone(program.caps())) return build_as_reduction(stencil, program);
  const int lanes = cpu::is_cpu(program.caps())
                        ? 1
                        : std::max(widest_lanes(stencil.input, Stencil::channel_group).width,
                                   widest_lanes(stencil.output, Stencil::channel_group).width);
  Candidates candidates;
  cpu::offer_stencil(stencil, program, candidates);
  // Tall tiles, since neighbours along a row already share their inputs through the cache.
  for (const auto& [rows, columns] : {std::pair{1, 1}, {1, 2}, {2, 2}, {4, 1}, {4, 2}, {1, 4}}) {
    if (rows > stencil.rows.output || (columns == 4 && stencil.rows.output > 1)) continue;
    offer_tile(stencil, {rows, columns, lanes}, program, candidates);
  }
  candidates.push_back(
      {std::numeric_limits<double>::max(), [&] { build_as_reduction(stencil, program); }});
  build_chosen(std::move(candidates), program);
}

Template::Reading reading(std::span<const Shape> inputs, std::span<const std::int64_t> attributes,
                          int /*input*/) {
  const auto overlaps = [](const WindowAxis& axis) { return axis.span() > axis.stride; };
  return inputs.size() > 1 || std::ranges::any_of(window_axes(attributes), overlaps)
             ? Template::Reading::repeated
             : Template::Reading::once;
}

Expression with_groups(Expression expression) {
  for (int group = Stencil::channel_group + 1 - std::ssize(expression.axes);
       Axis & axis : expression.axes) {
    axis.group = group++;
  }
  return expression;
}

}  // namespace

const Template stencil_template{"stencil", reading, build};

Stencil::Stencil(Problem problem)
    : kind(static_cast<Kind>(problem.attributes[0])),
      output(with_groups(std::move(problem.output))),
      rows(window_axes(problem.attributes)[0]),
      columns(window_axes(problem.attributes)[1]),
      batch(output.extent(batch_group)),
      channels(output.extent(channel_group)),
      accumulator(arithmetic_dtype(problem.dtype)) {
  const Expression& x = problem.operands[0];
  Composer repeated({{batch}, {rows.input}, {columns.input}, {channels}});
  const Affine channel = repeated.divide(repeated.axis(3), channels / x.axes[3].extent).quotient;
  const TermId value = repeated.include(
      x, std::array{repeated.axis(0), repeated.axis(1), repeated.axis(2), channel});
  input = with_groups(std::move(repeated).finish(value));
  if (kind == Kind::weighted_sum) filter = with_groups(std::move(problem.operands[1]));
}

}  // namespace plait::kernels
