// Threads run Welford's update down a chunk of positions, for a few channels each. A row kernel
// then joins the chunks of a group: their squares about their own means, plus those of the means.
#include "kernels/moments.hpp"

#include <algorithm>

#include "base/layout.hpp"
#include "kernels/access.hpp"
#include "kernels/composer.hpp"
#include "kernels/cpu/forms.hpp"
#include "kernels/cpu/sweep.hpp"
#include "kernels/rows.hpp"

namespace plait::kernels {
namespace {

constexpr int channel_group = 2;

/// Partial results are [N, chunks, 2, channels].
struct Chunks {
  std::int64_t batch;
  std::int64_t positions;
  std::int64_t channels;
  std::int64_t length;
  Dtype dtype;

  [[nodiscard]] std::int64_t count() const { return ceil_div(positions, length); }
  [[nodiscard]] std::int64_t partials() const { return batch * count() * 2 * channels; }
};

void summarize_chunks(const Expression& x, const Chunks& chunks, Lanes lanes, Slot partials,
                      Program& program) {
  const std::int64_t runs = chunks.channels / lanes.width;
  // Shader compilers do not unroll a loop of unknown length, and so wait for each load in turn.
  const int in_flight = cpu::is_cpu(program.caps()) ? 1 : 8;
  const auto summarize = [&](Writer& writer, k::Value chunk, k::Value run) {
    const Values place = unravel(writer, chunk, {chunks.count()});
    const k::Value channel = run * lanes.width;
    const Size length = writer.size("length", chunks.length);
    const k::Value first = place[1] * length;
    Accessor input(writer, x, lanes);
    // Relative to the first element, a running mean loses nothing to a large offset.
    Values origins = input.read({place[0], first, channel}, chunks.dtype);
    const Values zeros(lanes.width, k::cast(0, chunks.dtype));
    const auto means = variables(zeros, "mean");
    const auto squares = variables(zeros, "squares");
    const auto read = [&](k::Value step) {
      return input.read({place[0], first + step, channel}, chunks.dtype);
    };
    const auto update = [&](k::Value step, const Values& values) {
      const k::Value share = fast_reciprocal(cast(step + 1, chunks.dtype));
      for (int lane = 0; lane < lanes.width; ++lane) {
        const k::Value value = values[lane] - origins[lane];
        const k::Value surprise = value - means[lane];
        means[lane].assign(fma(surprise, share, means[lane]));
        squares[lane].assign(fma(surprise, value - means[lane], squares[lane]));
      }
    };
    const k::Value steps = min(length, writer.size("positions", chunks.positions) - first);
    const k::Value batched = steps & -in_flight;
    const auto update_batch = [&](k::Value step) {
      std::vector<Values> batch(in_flight);
      for (int index = 0; index < in_flight; ++index) batch[index] = read(step + index);
      for (int index = 0; index < in_flight; ++index) update(step + index, batch[index]);
    };
    for_range(0, batched, in_flight, update_batch, {.unroll = 1});
    if (in_flight > 1)
      for_range(batched, steps, 1, [&](k::Value step) { update(step, read(step)); }, {.unroll = 1});
    for (int lane = 0; k::Value & origin : origins) origin = origin + means[lane++];
    const k::Memory target = writer.output(partials, chunks.dtype);
    const Size channels = writer.size("channels", chunks.channels);
    const k::Value at = chunk * 2 * channels + channel;
    target.store_vector(at, origins);
    target.store_vector(at + channels, read_all(squares));
  };
  const std::int64_t count = chunks.batch * chunks.count();
  const Dtype index_dtype = index_dtype_for({&x}, chunks.partials());
  if (cpu::is_cpu(program.caps())) {
    return cpu::launch_lanes(program, "moments", index_dtype, count, runs, summarize);
  }
  launch_threads(program, "moments", index_dtype, count * runs,
                 [&](Writer& writer, k::Value thread) {
                   const Values place = unravel(writer, thread, {runs});
                   summarize(writer, place[0], place[1]);
                 });
}

void join_chunks(const Chunks& chunks, std::int64_t groups, Slot partials, Slot target,
                 Program& program) {
  static constexpr Elementwise fraction{"share", [](const Elements& in) {
                                          return cast(min(in[0], in[1]), in.result) /
                                                 cast(in[2], in.result);
                                        }};
  static constexpr Elementwise weighted{"mean", [](const Elements& in) { return in[0] * in[1]; }};
  static constexpr Elementwise spread{"variance", [](const Elements& in) {
                                        const k::Value distance = in[0] - in[1];
                                        return fma(distance * distance, in[2],
                                                   in[3] / cast(in[4], in.result));
                                      }};
  const std::int64_t members = chunks.channels / groups;
  const Dtype dtype = chunks.dtype;
  Composer join(
      {{chunks.batch}, {groups}, {chunks.count(), column_group}, {members, column_group}});
  const Affine at = (join.axis(0) * chunks.count() + join.axis(2)) * (2 * chunks.channels) +
                    join.axis(1) * members + join.axis(3);
  const Dtype integer = index_dtype_for({}, chunks.positions * members);
  const TermId elements = join.position({.offset = chunks.positions * members}, integer);
  const TermId share =
      join.apply(fraction, dtype,
                 {join.position(join.axis(2) * -chunks.length + chunks.positions, integer),
                  join.position({.offset = chunks.length}, integer), elements});
  const TermId own_mean = join.load(partials, dtype, at);
  const TermId own_squares = join.load(partials, dtype, at + chunks.channels);
  const TermId mean = join.reduce(sum_reducer, join.apply(weighted, dtype, {own_mean, share}));
  const TermId variance = join.reduce(
      sum_reducer, join.apply(spread, dtype, {own_mean, mean, share, own_squares, elements}));
  const Affine row = join.axis(0) * groups + join.axis(1);
  join.store(target, mean, row);
  join.store(target, variance, row + chunks.batch * groups);
  build_rows(std::move(join).finish(), program);
}

/// For threads that share nothing: the mean first, and then the squares about it.
void build_in_two_stages(const Problem& problem, Program& program) {
  static constexpr Elementwise average{
      "mean", [](const Elements& in) { return in[0] / cast(in[1], in.result); }};
  static constexpr Elementwise spread{
      "variance", [](const Elements& in) { return (in[0] - in[1]) * (in[0] - in[1]); }};
  const Expression& x = problem.operands[0];
  const std::int64_t groups = problem.output.axes.back().extent;
  const std::int64_t batch = x.axes.front().extent;
  const std::int64_t members = x.axes.back().extent / groups;
  const auto rank = static_cast<int>(x.axes.size());
  std::vector<Axis> axes{{batch}, {groups}};
  for (int axis = 1; axis < rank; ++axis)
    axes.push_back({axis + 1 < rank ? x.axes[axis].extent : members, column_group});
  Composer rows(axes);
  std::vector<Affine> place{rows.axis(0)};
  for (int axis = 1; axis < rank; ++axis) place.push_back(rows.axis(axis + 1));
  place.back() = place.back() + rows.axis(1) * members;

  const std::int64_t elements = x.extent(0) / batch / groups;
  const TermId count = rows.position({.offset = elements}, index_dtype_for({}, elements));
  const auto mean_of = [&](TermId term) {
    return rows.apply(average, problem.dtype, {rows.reduce(sum_reducer, term), count});
  };
  const TermId value = rows.include(x, place);
  const TermId mean = mean_of(value);
  const TermId variance = mean_of(rows.apply(spread, problem.dtype, {value, mean}));
  const Affine row = rows.axis(0) * groups + rows.axis(1);
  rows.store(problem.output.stores[0].slot, mean, row);
  rows.store(problem.output.stores[0].slot, variance, row + batch * groups);
  build_rows(std::move(rows).finish(), program);
}

void build(Problem problem, Program& program) {
  if (works_alone(program.caps())) return build_in_two_stages(problem, program);
  const Expression x = in_groups(std::move(problem.operands[0]), {1, channel_group});
  const bool is_cpu = cpu::is_cpu(program.caps());
  const Lanes lanes = widest_lanes(x, channel_group, is_cpu ? 1 : 8);
  Chunks chunks{x.extent(0), x.extent(1), x.extent(channel_group), 0, problem.dtype};
  // Long chunks leave fewer partial results, as far as the device stays full. On a CPU a chunk
  // stays in the cache while each vector of channels passes over it.
  const std::int64_t runs = chunks.batch * chunks.positions * chunks.channels / lanes.width;
  const std::int64_t room = std::int64_t{2048} * program.caps().compute_units;
  chunks.length = is_cpu ? 32 : std::clamp<std::int64_t>(ceil_power_of_two(runs / room), 16, 256);
  const Slot partials = program.scratch(chunks.dtype, chunks.partials());
  summarize_chunks(x, chunks, lanes, partials, program);
  join_chunks(chunks, problem.output.axes.back().extent, partials, problem.output.stores[0].slot,
              program);
}

}  // namespace

const Template moments_template{.name = "moments",
                                .reading = always<Template::Reading::once>,
                                .build = build,
                                .fuses_epilogue = false};

}  // namespace plait::kernels
