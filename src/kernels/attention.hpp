#pragma once

#include <optional>

#include "kernels/access.hpp"
#include "kernels/candidates.hpp"
#include "kernels/running_peak.hpp"

namespace plait::kernels {

/// Inputs: q [batch..., heads, queries, width], k [batch..., key heads, keys, width], v like k with
/// its own width, then if present a mask [batch..., heads, queries, keys] and key lengths
/// [batch..., 1, 1, 1]. Leading axes of size 1, and any such axes of the last two inputs,
/// broadcast.
extern const Template attention_template;

struct AttentionSettings {
  double scale = 1;
  bool causal = false;
  bool has_mask = false;
  bool has_lengths = false;

  [[nodiscard]] std::vector<std::int64_t> attributes() const;
  static AttentionSettings of(std::span<const std::int64_t> attributes);
};

/// An attention with each expression collapsed into three groups. Query `i` sees the keys before
/// `length`, and if causal only those up to `i + length - queries`. Its score for one is
/// `scale * dot`, plus a float mask, or -inf where a bool mask is false. With no score above -inf
/// it gives zeros.
struct Attention {
  /// All leading axes and the heads. In k and v, the position is that of q over `sharing_heads`.
  static constexpr int batch_group = 0;
  /// Queries in q, the mask and the output; keys in k and v.
  static constexpr int position_group = 1;
  /// The width; keys in the mask.
  static constexpr int inner_group = 2;

  explicit Attention(Problem problem);

  Expression q;
  Expression k;
  Expression v;
  Expression output;
  std::optional<Expression> mask;
  /// Over q's batch group alone. It is clamped to [0, keys]; without it the length is `keys`.
  std::optional<Expression> lengths;
  std::int64_t batch;
  std::int64_t sharing_heads;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t width;
  std::int64_t value_width;
  double scale;
  bool causal;
  Dtype accumulator;

  [[nodiscard]] Dtype index_dtype() const;
  [[nodiscard]] double multiply_adds() const;
};

/// What every traced form shares: which keys a query sees, and how a product becomes a score.
class Scores {
 public:
  Scores(Writer& writer, const Attention& attention, k::Value batch);

  /// The batch of k and v.
  [[nodiscard]] k::Value key_batch() const { return key_batch_; }
  [[nodiscard]] k::Value length() const { return length_; }
  /// The first key that the query does not see. It may be negative.
  [[nodiscard]] k::Value end(k::Value query) const;
  /// The first query that sees a key before the length.
  [[nodiscard]] k::Value first_to_see(k::Value key) const;
  /// `query` and `key` are inside the arrays.
  [[nodiscard]] k::Value score(k::Value dot, k::Value query, k::Value key, k::Value is_seen);

 private:
  const Attention& attention_;
  std::optional<Accessor> mask_;
  k::Value batch_;
  k::Value key_batch_;
  k::Value length_;
  Size queries_;
  Size scale_;
};

/// What turns weighted sums into the output: 1 / total, or 0 for no weight.
[[nodiscard]] k::Value normalizer(k::Value total);

/// Without matrix units, on the GPU whose cycles candidates count.
inline constexpr double multiply_adds_per_cycle = 12000;

/// For all loops of one thread together, below the limit of software drivers.
inline constexpr std::int64_t most_iterations = 40000;

/// Forms that stream keys past one query.
void offer_streamed_attention(const Attention& attention, Program& program, Candidates& candidates);
/// Forms that multiply tiles in shared memory.
void offer_tiled_attention(const Attention& attention, Program& program, Candidates& candidates);

}  // namespace plait::kernels
