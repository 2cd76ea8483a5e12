#include <algorithm>
#include <array>

#include "base/layout.hpp"
#include "kernels/cpu/forms.hpp"
#include "kernels/row_kernel.hpp"
#include "kernels/rows.hpp"

namespace plait::kernels {
namespace {

/// Bounds both the rounding error of a member's total and the length of any loop.
constexpr std::int64_t most_runs_per_member = std::int64_t{128} * runs_per_block;
/// A split is worth a second launch only if it leaves each member this much.
constexpr std::int64_t least_runs_per_split_member = 16;
constexpr int threads_per_compute_unit = 2048;
constexpr int largest_cluster = 8;

/// What sets one layout apart from another.
struct Preference {
  /// Elements that a thread holds, or works on at the least.
  int elements;
  /// The size of group from which a long row would rather spread over a cluster.
  int threads;
  /// How many times split rows fill the device.
  int waves;
};
constexpr std::array preferences = std::to_array<Preference>({
    {32, 512, 4},
    {16, 512, 1},
    {64, 256, 2},
    {32, 256, 8},
    {64, 512, 16},
});
constexpr int most_held_elements = 32;

int power_of_two_within(std::int64_t wanted, int limit) {
  return static_cast<int>(std::min<std::int64_t>(ceil_power_of_two(wanted), limit));
}

bool can_cluster(const Expression& expression, const hal::Caps& caps) {
  return caps.cuda_architecture >= 90 &&
         std::ranges::all_of(expression.terms, [](const Term& term) {
           return term.kind != Term::Kind::reduce || size_of(carried_dtype(term.dtype)) == 4;
         });
}

RowLayout along_columns(const Expression& expression, const hal::Caps& caps, int threads,
                        Preference preference) {
  RowLayout layout{.team = {}, .lanes = widest_lanes(expression, column_group)};
  const int width = layout.lanes.width;
  const std::int64_t runs = expression.extent(column_group) / width;
  const int wanted_runs = preference.elements / std::max(width, 4);
  // A short row still spreads over enough threads to read whole cache lines.
  const std::int64_t members =
      std::max(ceil_div(runs, wanted_runs), std::min<std::int64_t>(runs, 8));
  const int most_groups = can_cluster(expression, caps) ? largest_cluster : 1;
  const bool is_reread = is_read_twice(expression);
  const bool fits = is_reread && runs * width <= std::int64_t{most_groups} *
                                                     caps.max_group_threads * most_held_elements;
  const int cluster = fits ? most_groups : 1;
  TeamShape& team = layout.team;
  // With the largest groups the fewest rows are under way, so more of each stays in a cache.
  team.members =
      power_of_two_within(members, is_reread ? cluster * caps.max_group_threads : threads);
  team.cluster = std::clamp(team.members / preference.threads, 1, cluster);
  team.teams = std::max(1, threads / 2 / team.members);
  const std::int64_t per_member = ceil_div(runs, team.members);
  if (fits || per_member <= wanted_runs) layout.held = static_cast<int>(per_member);
  return layout;
}

RowLayout across_rows(const Expression& expression, const hal::Caps& caps, int threads) {
  RowLayout layout{.team = {.interleaved = true},
                   .lanes = widest_lanes(expression, row_group, caps.shared_bytes > 32768 ? 8 : 2)};
  const std::int64_t row_runs = expression.extent(row_group) / layout.lanes.width;
  const std::int64_t columns = expression.extent(column_group);
  const int widest_team = threads / power_of_two_within(row_runs, 32);
  layout.team.members = power_of_two_within(ceil_div(columns, 16), widest_team);
  layout.team.teams = threads / layout.team.members;
  const std::int64_t per_member = ceil_div(columns, layout.team.members);
  if (per_member * layout.lanes.width <= most_held_elements)
    layout.held = static_cast<int>(per_member);
  return layout;
}

RowLayout layout_for(const Expression& expression, const hal::Caps& caps, Preference preference) {
  const int threads = std::min(256, caps.max_group_threads);
  const bool interleaved =
      contiguous_elements(expression, row_group) > contiguous_elements(expression, column_group);
  RowLayout layout = interleaved ? across_rows(expression, caps, threads)
                                 : along_columns(expression, caps, threads, preference);
  if (layout.held > 0 || reduction_stages(expression).empty()) return layout;

  const int width = layout.lanes.width;
  const std::int64_t teams = expression.extent(row_group) / (interleaved ? width : 1);
  const std::int64_t runs = expression.extent(column_group) / (interleaved ? 1 : width);
  const std::int64_t per_member = ceil_div(runs, layout.team.members);
  const std::int64_t busy = round_up(teams, layout.team.teams) * layout.team.members;
  const std::int64_t room = std::int64_t{caps.compute_units} * threads_per_compute_unit;
  const std::int64_t to_fill = busy * 2 > room ? 1 : room * preference.waves / busy;
  layout.splits = std::max(ceil_div(per_member, most_runs_per_member),
                           std::min(to_fill, per_member / least_runs_per_split_member));
  return layout;
}

}  // namespace

std::vector<RowLayout> row_layouts(const Expression& expression, const hal::Caps& caps) {
  if (cpu::is_cpu(caps)) return {cpu::row_layout(expression)};
  std::vector<RowLayout> layouts;
  for (const Preference& preference : preferences) {
    const RowLayout layout = layout_for(expression, caps, preference);
    if (std::ranges::find(layouts, layout) == layouts.end()) layouts.push_back(layout);
  }
  return layouts;
}

}  // namespace plait::kernels
