#include "plait/nn/normalization.hpp"

#include "kernels/moments.hpp"
#include "kernels/running_peak.hpp"
#include "ops/apply.hpp"
#include "ops/lookup.hpp"
#include "plait/elementwise.hpp"
#include "plait/gradient.hpp"
#include "plait/reduction.hpp"

namespace plait::nn {
namespace {

using ops::Operation;

Array exp_below(const Array& x, const ArrayLike& peak) {
  return ops::apply(kernels::exp_below_peak, ops::Takes::floating, {x, peak});
}

Array peak_of(const Array& wide, int axis) {
  return wide.shape(axis) == 0 ? wide : max(stop_gradient(wide), {axis, true});
}

/// Scales and shifts normalised rows, and rounds to the dtype in which the arguments combine.
Array finish(const Array& x, Array normalized, const std::optional<Array>& weight,
             const std::optional<Array>& bias) {
  Dtype dtype = ops::floating_dtype(x.dtype());
  for (const auto* parameter : {&weight, &bias}) {
    if (!parameter->has_value()) continue;
    const Array& values = **parameter;
    if (values.shape() != Shape{x.shape()[-1]}) {
      ops::refuse<ShapeError>("{} has shape {}, but rows of shape {} need ({},)",
                              parameter == &weight ? "weight" : "bias", values.shape(), x.shape(),
                              x.shape()[-1]);
    }
    dtype = result_type(dtype, values.dtype());
  }
  if (weight && bias) return astype(fma(normalized, *weight, *bias), dtype);
  if (weight) normalized = normalized * *weight;
  return astype(bias ? normalized + *bias : normalized, dtype);
}

Array inverse_deviation(const Array& variance, double eps) {
  if (!(eps >= 0)) ops::refuse<ValueError>("eps must not be negative, but is {}", eps);
  return rsqrt(variance + eps);
}

Array inverse_rms(const Array& rows, double eps) {
  return inverse_deviation(mean(square(rows), {-1, true}), eps);
}

/// `(x - center) * scale`, whose statistics are those of `x` over `axes`. Every gradient works it
/// out again, so that only `x` and the statistics are kept.
struct Normalized {
  Array x;
  std::optional<Array> center;
  Array scale;
  Axes axes;

  [[nodiscard]] Array again() const {
    const Array wide = ops::widened(x);
    return (center ? wide - *center : wide) * scale;
  }

  /// `finish`, for the `value` of this and an `input` that has the elements of `x`.
  [[nodiscard]] Array finished(const Array& input, const Array& value,
                               const LayerNormOptions& options) const {
    const Array result =
        finish(input, ops::reshaped(value, input.shape()), options.weight, options.bias);
    std::vector inputs{input};
    if (options.weight) inputs.push_back(*options.weight);
    if (options.bias) inputs.push_back(*options.bias);
    const auto rule = [*this, has_weight = options.weight.has_value()](const ops::Backward& pass,
                                                                       std::size_t which) {
      const Array g = ops::widened(pass.g());
      if (which == 0) {
        const Array weighted = has_weight ? g * pass.x(1) : g;
        return ops::reshaped(gradient(ops::reshaped(weighted, x.shape())), g.shape());
      }
      return which == 1 && has_weight ? g * ops::reshaped(again(), g.shape()) : g;
    };
    return ops::with_joint_rule(result, std::move(inputs), ops::for_each_wanted(rule));
  }

  [[nodiscard]] Array gradient(const Array& g) const {
    const Array value = again();
    const Array across = g - value * mean(g * value, {axes, true});
    return (center ? across - mean(g, {axes, true}) : across) * scale;
  }
};

/// The means and then the variances of each group; see `kernels::moments_template`.
Array moments_of(const Array& x, std::int64_t groups) {
  const Array moments =
      ops::make({.kind = graph::Kind::templated, .form = &kernels::moments_template}, {x},
                arithmetic_dtype(ops::floating_dtype(x.dtype())), {2, x.shape()[0], groups});
  return ops::with_rule(moments, {x}, [groups](const ops::Backward& pass, std::size_t) {
    const Shape& shape = pass.x().shape();
    const Array wide =
        ops::widened(ops::reshaped(pass.x(), {shape[0], shape[1], groups, shape[2] / groups}));
    const auto spread = [&](const Array& each) {
      return ops::reshaped(each, {shape[0], 1, groups, 1});
    };
    const Array sums = spread(pass.g()(0)) + 2 * spread(pass.g()(1)) * (wide - spread(pass.y()(0)));
    return ops::reshaped(sums / (shape[1] * shape[2] / groups), shape);
  });
}

/// Normalises `x` as [batch, positions, groups, channels] over its positions and channels.
BatchNormResult normalized_groups(const Array& x, std::int64_t batch, std::int64_t groups,
                                  const LayerNormOptions& options) {
  // Beyond this, reading `x` once less is worth two more launches.
  constexpr std::int64_t many_elements = 1 << 17;
  const std::int64_t channels = x.shape()[-1];
  const std::int64_t positions = x.size() == 0 ? 0 : x.size() / (batch * channels);
  const Array grouped =
      ops::reshaped(x, {batch, positions, groups, groups == 0 ? 1 : channels / groups});
  const Array wide = ops::widened(grouped);
  BatchNormResult result;
  Array centered;
  if (x.size() < many_elements || positions < 16) {
    result.mean = mean(wide, {{1, 3}, true});
    centered = wide - result.mean;
    result.var = mean(square(centered), {{1, 3}, true});
  } else {
    const Array moments = moments_of(ops::reshaped(x, {batch, positions, channels}), groups);
    result.mean = ops::reshaped(moments(0), {batch, 1, groups, 1});
    result.var = ops::reshaped(moments(1), {batch, 1, groups, 1});
    centered = wide - result.mean;
  }
  const Array scale = inverse_deviation(result.var, options.eps);
  result.output =
      Normalized{grouped, result.mean, scale, {1, 3}}.finished(x, centered * scale, options);
  return result;
}

void require_channels(const Array& x) {
  if (x.ndim() < 2) ops::refuse<ShapeError>("shape {} lacks a batch axis or channels", x.shape());
}

}  // namespace

Array softmax(const Array& x, const SoftmaxOptions& options) {
  const Operation operation("softmax");
  const Array wide = ops::widened(x);
  const Array weights = exp_below(wide, peak_of(wide, options.axis));
  const Array result =
      astype(weights * reciprocal(sum(weights, {.axis = options.axis, .keepdims = true})),
             ops::floating_dtype(x.dtype()));
  return ops::with_rule(result, {x}, [axis = options.axis](const ops::Backward& pass, std::size_t) {
    const Array y = ops::widened(pass.y());
    return y * (pass.g() - sum(y * pass.g(), {.axis = axis, .keepdims = true}));
  });
}

Array log_softmax(const Array& x, const SoftmaxOptions& options) {
  const Operation operation("log_softmax");
  const Array wide = ops::widened(x);
  const Array peak = peak_of(wide, options.axis);
  const Array total = sum(exp_below(wide, peak), {.axis = options.axis, .keepdims = true});
  const Array result = astype(wide - peak - log(total), ops::floating_dtype(x.dtype()));
  return ops::with_rule(result, {x}, [axis = options.axis](const ops::Backward& pass, std::size_t) {
    const Array g = ops::widened(pass.g());
    return g - exp_below(ops::widened(pass.y()), 0) * sum(g, {.axis = axis, .keepdims = true});
  });
}

Array layer_norm(const Array& x, const LayerNormOptions& options) {
  const Operation operation("layer_norm");
  const Array wide = ops::widened(x);
  const Array center = mean(wide, {-1, true});
  const Array centered = wide - center;
  const Array scale = inverse_rms(centered, options.eps);
  return Normalized{x, center, scale, -1}.finished(x, centered * scale, options);
}

Array rms_norm(const Array& x, const RmsNormOptions& options) {
  const Operation operation("rms_norm");
  const Array wide = ops::widened(x);
  const Array scale = inverse_rms(wide, options.eps);
  return Normalized{x, {}, scale, -1}.finished(x, wide * scale, {.weight = options.weight});
}

Array group_norm(const Array& x, std::int64_t groups, const GroupNormOptions& options) {
  const Operation operation("group_norm");
  require_channels(x);
  if (groups < 1) ops::refuse<ValueError>("groups is {} for shape {}", groups, x.shape());
  if (x.shape()[-1] % groups != 0) {
    ops::refuse<ShapeError>("{} groups do not divide the channels of shape {}", groups, x.shape());
  }
  return normalized_groups(x, x.shape()[0], groups, options).output;
}

Array batch_norm(const Array& x, const Array& mean, const Array& var,
                 const BatchNormOptions& options) {
  const Operation operation("batch_norm");
  require_channels(x);
  const Shape channels{x.shape()[-1]};
  if (mean.shape() != channels || var.shape() != channels) {
    ops::refuse<ShapeError>("mean and var have shapes {} and {}, but shape {} needs {}",
                            mean.shape(), var.shape(), x.shape(), channels);
  }
  const Array normalized =
      (ops::widened(x) - mean) * inverse_deviation(ops::widened(var), options.eps);
  return finish(astype(x, ops::common_dtype({x, mean, var})), normalized, options.weight,
                options.bias);
}

BatchNormResult batch_norm_train(const Array& x, const BatchNormOptions& options) {
  const Operation operation("batch_norm_train");
  require_channels(x);
  const Shape channels{x.shape()[-1]};
  const BatchNormResult result = normalized_groups(x, 1, channels[0], options);
  return {result.output, ops::reshaped(result.mean, channels), ops::reshaped(result.var, channels)};
}

}  // namespace plait::nn
