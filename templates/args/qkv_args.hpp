#pragma once

#include "args/attention_args.hpp"

namespace warpkiln::device {

struct QkvTiling {
  enum : unsigned {
    threads = 256,
    /// A CTA takes this many values of one head: a chunk of its tokens.
    chunk_values = 16384,
  };
};

/// They take a row's pieces of 8 values in turn.
WARPKILN_HOST_DEVICE constexpr unsigned lanes_of_row(unsigned head_dim) {
  return head_dim > 128 ? 8 : 4;
}

/// Q and K are rotated by these signs and then Sylvester's Hadamard matrix. The signs keep a row of
/// equal values from ending up in one channel, and are the same in each lane of a row.
WARPKILN_HOST_DEVICE constexpr bool is_negated_before_rotation(unsigned head_dim,
                                                               unsigned channel) {
  return (0x9e3779b97f4a7c15ULL >> (channel / 8 / lanes_of_row(head_dim) * 8 + channel % 8) & 1) !=
         0;
}

/// What is known of one channel of a head, over some tokens.
struct alignas(8) ChannelSurvey {
  unsigned extremes;  ///< The least value and minus the greatest, as a pair of bf16.
  float sum;
};

/// The largest magnitude that a head will have, after any centring.
struct alignas(8) HeadBounds {
  float plain;
  float rotated;
};

/// A sink is the key that the mean query gives the largest logit, at a scale of 1 / sqrt(d). In
/// real models the first key serves better than a narrow winner, so it has this head start.
constexpr float first_key_lead = 4;

/// Q, K or V.
struct QkvPart {
  HeadRows input;
  HeadRows codes;  ///< In V^T, token_stride is the stride of the channels.
  HeadRows scales;
  Sequences tokens;
  unsigned heads;
  unsigned first_head;  ///< Among the heads of all three.
  unsigned first_cta;
  unsigned sequence_chunks;  ///< For equal lengths.
};

/// The quantiser's launches, in order.
enum class QkvStep : unsigned {
  survey,  ///< A CTA for each chunk.
  bound,   ///< A CTA for each head of each sequence.
  pool,    ///< A CTA for each part. Only for scales per tensor.
  write,   ///< A CTA for each chunk. With sinks, those of Q need a launch after the others.
};

struct QkvArgs {
  enum : unsigned { q, k, v, part_count };

  QkvPart parts[part_count];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array
  QkvStep step;
  unsigned end_chunk;  ///< The step that writes goes backwards from here.
  unsigned sequences;
  unsigned group_heads;
  bool centers_keys;
  bool rotates;
  bool is_per_tensor;
  bool is_v_permuted;
  HeadRows score_offsets;  ///< Or null.
  SinkRows sinks;
  ChannelSurvey* surveys;  ///< [CTA, d].
  HeadBounds* bounds;      ///< [sequence, head of all three].
  float* means;            ///< [sequence, head of all three, d].
  /// [sequence, KV head]: the best key's logit in the high half, and its place in the low one.
  unsigned long long* best_keys;
  unsigned* tickets;  ///< If not null, it is set to 0 for the attention that follows.

  WARPKILN_HOST_DEVICE bool finds_sinks() const { return sinks.keys.data != nullptr; }
  WARPKILN_HOST_DEVICE unsigned all_heads() const { return parts[v].first_head + parts[v].heads; }
};

}  // namespace warpkiln::device
