#pragma once

#include <optional>
#include <vector>

#include "kernels/expression.hpp"
#include "plait/k/control.hpp"

namespace plait::kernels {

/// The peak of no scores. Being finite, it can be subtracted from -inf.
[[nodiscard]] k::Value lowest_peak(Dtype dtype);
/// exp(score - peak), for score <= peak. It loses relative accuracy only where it is tiny.
[[nodiscard]] k::Value weight_below(k::Value score, k::Value peak);
/// The same, for arrays.
extern const Elementwise exp_below_peak;

/// A row's maximum and its sum of `exp_below_peak`, which one pass over the row can find together.
struct PeakAndSum {
  TermId peak;
  TermId sum;
};

/// If the first two stages of reductions are these and no more.
[[nodiscard]] std::optional<PeakAndSum> find_peak_and_sum(
    const Expression& expression, const std::vector<std::vector<TermId>>& stages);

/// The greatest value so far, and a sum of exponentials relative to it.
class RunningPeak {
 public:
  explicit RunningPeak(Dtype dtype);

  /// Takes in a value, rescales the sum, and gives what the next addends must be relative to. That
  /// is never -inf, so it can be subtracted from a masked entry.
  [[nodiscard]] k::Value raise(k::Value value) const;
  void add(k::Value addend) const { sum_.assign(sum_.read() + addend); }
  void absorb(const RunningPeak& other) const { add(other.sum_below(raise(other.peak()))); }

  [[nodiscard]] k::Value peak() const { return peak_.read(); }
  [[nodiscard]] k::Value sum_below(k::Value higher_peak) const;

 private:
  k::Variable peak_;
  k::Variable sum_;
};

}  // namespace plait::kernels
