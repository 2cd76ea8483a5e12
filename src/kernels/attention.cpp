#include "kernels/attention.hpp"

#include <algorithm>
#include <limits>

#include "kernels/ampere/attention.hpp"
#include "kernels/cpu/forms.hpp"
#include "kernels/hopper/attention.hpp"

namespace plait::kernels {
namespace {

/// Broadcasts the first `count` axes to those of `like`. An axis of extent 1 has no stride.
Expression stretched(Expression expression, const std::vector<Axis>& like, std::size_t count) {
  for (std::size_t axis = 0; axis < count; ++axis) expression.axes[axis].extent = like[axis].extent;
  return in_groups(std::move(expression), {Attention::position_group, Attention::inner_group});
}

void build(Problem problem, Program& program) {
  const Attention attention(std::move(problem));
  program.multiply_adds = static_cast<std::int64_t>(attention.multiply_adds());
  Candidates candidates;
  cpu::offer_attention(attention, program, candidates);
  offer_streamed_attention(attention, program, candidates);
  offer_tiled_attention(attention, program, candidates);
  hopper::add_attention_candidates(attention, program, candidates);
  ampere::add_attention_candidates(attention, program, candidates);
  build_chosen(std::move(candidates), program);
}

}  // namespace

const Template attention_template{
    "attention",
    [](std::span<const Shape> inputs, std::span<const std::int64_t> attributes, int input) {
      // A length is read once by each thread, which is cheaper than a launch to store it.
      const bool is_length =
          AttentionSettings::of(attributes).has_lengths && input + 1 == std::ssize(inputs);
      return is_length ? Template::Reading::once : Template::Reading::repeated;
    },
    build};

std::vector<std::int64_t> AttentionSettings::attributes() const {
  return {std::bit_cast<std::int64_t>(scale), causal, has_mask, has_lengths};
}

AttentionSettings AttentionSettings::of(std::span<const std::int64_t> attributes) {
  return {std::bit_cast<double>(attributes[0]), attributes[1] != 0, attributes[2] != 0,
          attributes[3] != 0};
}

Attention::Attention(Problem problem) : accumulator(arithmetic_dtype(problem.dtype)) {
  const auto settings = AttentionSettings::of(problem.attributes);
  std::vector<Axis> axes = problem.output.axes;
  const std::size_t rank = axes.size();
  q = stretched(std::move(problem.operands[0]), axes, rank - 3);
  k = stretched(std::move(problem.operands[1]), axes, rank - 3);
  v = stretched(std::move(problem.operands[2]), axes, rank - 3);
  output = stretched(std::move(problem.output), axes, 0);
  batch = q.extent(batch_group);
  sharing_heads = batch / k.extent(batch_group);
  queries = q.extent(position_group);
  keys = k.extent(position_group);
  width = q.extent(inner_group);
  value_width = v.extent(inner_group);
  scale = settings.scale;
  causal = settings.causal;
  axes.back().extent = keys;
  if (settings.has_mask) mask = stretched(std::move(problem.operands[3]), axes, rank);
  if (settings.has_lengths) lengths = stretched(std::move(problem.operands.back()), axes, rank - 2);
}

Dtype Attention::index_dtype() const {
  return index_dtype_for({&q, &k, &v, &output, mask ? &*mask : &q}, batch * queries * value_width);
}

double Attention::multiply_adds() const {
  const auto hidden = causal ? static_cast<double>(std::min(queries, keys)) / 2 : 0;
  return static_cast<double>(batch * queries * (width + value_width)) *
         (static_cast<double>(keys) - hidden);
}

Scores::Scores(Writer& writer, const Attention& attention, k::Value batch)
    : attention_(attention),
      batch_(batch),
      key_batch_(batch),
      length_(writer.size("keys", attention.keys).read()),
      queries_(writer.size("queries", attention.queries)),
      scale_(writer.number("scale", attention.scale, attention.accumulator)) {
  if (attention.mask) mask_.emplace(writer, *attention.mask);
  if (attention.sharing_heads > 1) {
    key_batch_ = writer.divisor("sharing_heads", attention.sharing_heads).divide(batch).quotient;
  }
  if (attention.lengths) {
    length_ = clamp(writer.index(Accessor(writer, *attention.lengths).read({batch})), 0, length_);
  }
}

k::Value Scores::end(k::Value query) const {
  return attention_.causal ? length_ - queries_ + query + 1 : length_;
}

k::Value Scores::first_to_see(k::Value key) const {
  return attention_.causal ? max(key + queries_ - length_, 0) : k::cast(0, key.dtype());
}

k::Value Scores::score(k::Value dot, k::Value query, k::Value key, k::Value is_seen) {
  k::Value score = dot * scale_;
  if (mask_) {
    const k::Value entry = mask_->read({batch_, query, key});
    if (entry.dtype() == bool_) {
      is_seen = is_seen && entry;
    } else {
      score = score + cast(entry, score.dtype());
    }
  }
  return select(is_seen, score, -std::numeric_limits<double>::infinity());
}

k::Value normalizer(k::Value total) { return select(total == 0, 0, 1 / total); }

}  // namespace plait::kernels
