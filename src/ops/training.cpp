#include "plait/nn/training.hpp"

#include "kernels/running_peak.hpp"
#include "ops/apply.hpp"
#include "ops/lookup.hpp"
#include "plait/elementwise.hpp"
#include "plait/gradient.hpp"
#include "plait/random.hpp"
#include "plait/reduction.hpp"

namespace plait::nn {

Array dropout(const Array& x, double p, const ArrayLike& seed, const DropoutOptions& options) {
  const ops::Operation operation("dropout");
  if (!(p >= 0 && p <= 1)) ops::refuse<ValueError>("p is {}, but must be from 0 to 1", p);
  const Dtype dtype = ops::floating_dtype(x.dtype());
  const Array draws = random::uniform(x.shape(), seed, {.device = ops::device_of({seed, x})});
  if (!options.training || p == 0) return astype(x, dtype);
  return astype(where(draws < p, 0, ops::widened(x) * (p == 1 ? 0 : 1 / (1 - p))), dtype);
}

Array cross_entropy(const Array& logits, const Array& labels) {
  const ops::Operation operation("cross_entropy");
  if (logits.ndim() == 0 || ops::sizes_between(logits.shape(), 0, -1) != labels.shape()) {
    ops::refuse<ShapeError>("logits of shape {} do not have one row for each label of shape {}",
                            logits.shape(), labels.shape());
  }
  const int axis = labels.ndim();
  const Array positions = ops::checked_positions(labels, {logits.shape(), axis, 1, false});
  const Array wide = ops::widened(logits);
  const Array chosen =
      ops::gathered(wide, axis, ops::reshaped(positions, ops::joined(labels.shape(), {1})));
  // Both parts are relative to the peak, so that a small loss among large logits does not cancel.
  const Array peak = stop_gradient(logits.size() == 0 ? chosen : max(wide, {axis, true}));
  const auto weights = [peak](const Array& x) {
    return ops::apply(kernels::exp_below_peak, ops::Takes::floating, {x, peak});
  };
  const Array total = sum(weights(wide), {.axis = axis, .keepdims = true});
  const Array losses = ops::with_rule(
      log(total) + (peak - chosen), {logits}, [=](const ops::Backward& pass, std::size_t) {
        const Array is_label = ops::reshaped(positions, total.shape()) ==
                               ops::ramp(pass.x().shape(), axis, total.device());
        const Array scaled = weights(ops::widened(pass.x())) * (pass.g() / total);
        return where(is_label, scaled - pass.g(), scaled);
      });
  return astype(mean(losses), ops::floating_dtype(logits.dtype()));
}

}  // namespace plait::nn
