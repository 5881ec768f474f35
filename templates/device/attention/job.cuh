#pragma once

#include "device/attention/sequences.cuh"

namespace warpkiln::device {

enum : u32 { strip_rows = AttentionTiling::strip_rows, tile_keys = AttentionTiling::tile_keys };

/// The strips that a CTA takes at once. They share a sequence and a KV head, whose strips are
/// numbered by token and then by query head.
struct Job {
  u32 tiles;  ///< Of keys: at least one, or 0 after the last job.
  u32 sequence;
  u32 kv_head;
  u32 first_strip;
  Span queries;
  Span keys;

  static WARPKILN_DEVICE u32 first_row(const AttentionKernelArgs& args, u32 strip) {
    return strip / args.group_heads * strip_rows;
  }

  /// The causal mask is anchored at the bottom right, so this may be negative.
  WARPKILN_DEVICE int keys_seen_by(const AttentionKernelArgs& args, u32 row) const {
    return int(args.is_causal ? keys.length - queries.length + row + 1 : keys.length);
  }

  /// The tiles that the strips up to this one need.
  WARPKILN_DEVICE u32 tiles_up_to(const AttentionKernelArgs& args, u32 strip) const {
    const u32 last_row = min(first_row(args, strip) + strip_rows, queries.length) - 1;
    return ceil_div(max(keys_seen_by(args, last_row), 0), tile_keys);
  }

  WARPKILN_DEVICE u32 batch_entry(const AttentionKernelArgs& args) const {
    return args.queries.starts == nullptr ? sequence : 0;
  }
};

}  // namespace warpkiln::device
