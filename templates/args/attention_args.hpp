#pragma once

#include "args/host_device.hpp"
#include "args/tensor_map.hpp"

namespace warpkiln::device {

/// How attention cuts up its work. The host makes tensor maps and grids from these figures.
struct AttentionTiling {
  enum : unsigned {
    /// The queries of one warpgroup, all of one head.
    strip_rows = 64,
    tile_keys = 128,
    /// Of every box that TMA loads. Narrower heads are filled with zeros.
    box_bytes = 128,
    /// In V^T, a sequence starts on a multiple of this, and the keys are permuted within as many.
    key_run = 16,
    shared_bytes = 227 * 1024,
  };
};

/// The tokens of a batch, as queries or as keys.
struct Sequences {
  /// Where each packed sequence starts, and where the last ends. Null for equal lengths.
  const int* starts;
  unsigned tokens;  ///< Of each sequence, or of all the packed ones.
};

/// Where packed sequence `index` starts in V^T, if it starts at `token` in K. This leaves room for
/// the padding of each earlier one, and needs no sum over them.
WARPKILN_HOST_DEVICE constexpr long long first_key_column(long long token, long long index) {
  return (token / AttentionTiling::key_run + index) * AttentionTiling::key_run;
}

/// A tensor by sequence, token and head. Strides are in elements, and 0 where it has no such axis.
struct HeadRows {
  void* data;
  long long sequence_stride;
  long long token_stride;
  long long head_stride;

  bool operator==(const HeadRows&) const = default;
};

/// One key of each sequence and KV head that is not taken from FP8. All are null, or none.
struct SinkRows {
  HeadRows keys;    ///< Its place in the sequence.
  HeadRows scores;  ///< Its product with each query.
  HeadRows values;  ///< Its row of V, in bf16.
};

struct AttentionKernelArgs {
  TensorMap q;  ///< [d, token, head, sequence], as is `k`.
  TensorMap k;
  TensorMap v;  ///< [key, d, head, sequence].
  Sequences queries;
  Sequences keys;
  unsigned sequences;
  unsigned kv_heads;
  unsigned group_heads;  ///< The query heads of a KV head.
  unsigned job_strips;   ///< Fewer than a CTA has room for, where SMs would be idle.
  bool is_causal;
  float softmax_scale;
  HeadRows q_scales;  ///< By KV head, as are the next two.
  HeadRows k_scales;
  HeadRows v_scales;
  HeadRows out;
  HeadRows lse;            ///< Or null, as may be the next.
  HeadRows score_offsets;  ///< What centring K took off each row's scores.
  SinkRows sinks;
  /// A counter that starts at 0, from which the CTAs draw their jobs. If null, they are dealt.
  unsigned* tickets;
  /// For a launch of one CTA ahead of the real one, which is quicker than a memset.
  bool only_zeroes_tickets;
};

}  // namespace warpkiln::device
