#include "kernels/running_peak.hpp"

#include <limits>
#include <numbers>

#include "kernels/reducers.hpp"
#include "plait/k/math.hpp"

namespace plait::kernels {

k::Value lowest_peak(Dtype dtype) {
  return dtype == float64 ? k::cast(std::numeric_limits<double>::lowest(), dtype)
                          : k::cast(std::numeric_limits<float>::lowest(), dtype);
}

k::Value weight_below(k::Value score, k::Value peak) {
  return fast_exp2((score - peak) * std::numbers::log2e);
}

const Elementwise exp_below_peak{"exp",
                                 [](const Elements& in) { return weight_below(in[0], in[1]); }, 5};

std::optional<PeakAndSum> find_peak_and_sum(const Expression& expression,
                                            const std::vector<std::vector<TermId>>& stages) {
  if (stages.size() < 2 || stages[0].size() != 1 || stages[1].size() != 1) return std::nullopt;
  const PeakAndSum found{stages[0][0], stages[1][0]};
  const Term& peak = expression.terms[found.peak];
  const Term& sum = expression.terms[found.sum];
  const Term& addend = expression.terms[sum.operands[0]];
  const bool matches = peak.reducer == &max_reducer && sum.reducer == &sum_reducer &&
                       addend.function == &exp_below_peak &&
                       addend.operands == std::vector{peak.operands[0], found.peak};
  return matches ? std::optional(found) : std::nullopt;
}

RunningPeak::RunningPeak(Dtype dtype)
    : peak_(k::cast(-std::numeric_limits<double>::infinity(), dtype), "peak"),
      sum_(k::cast(0, dtype), "sum") {}

k::Value RunningPeak::raise(k::Value value) const {
  const k::Value higher = k::max(peak(), value);
  const k::Value base = k::max(higher, lowest_peak(higher.dtype()));
  sum_.assign(sum_below(base));
  peak_.assign(higher);
  return base;
}

k::Value RunningPeak::sum_below(k::Value higher_peak) const {
  return sum_.read() * weight_below(peak(), higher_peak);
}

}  // namespace plait::kernels
