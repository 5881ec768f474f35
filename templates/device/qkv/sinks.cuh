#pragma once

#include "device/qkv/chunks.cuh"

// Finds the key of each sequence and KV head that takes the most attention. FP8's rounding of its
// large logit would shift every row's weights, so attention takes that key from bf16.
namespace warpkiln::device {

template <u32 HeadDim>
class SinkSearch {
 public:
  WARPKILN_DEVICE SinkSearch(const QkvArgs& args, const Chunk<HeadDim>& chunk)
      : args_(args),
        chunk_(chunk),
        best_(args.best_keys[chunk.sequence * args.parts[QkvArgs::k].heads + chunk.kv_head(args)]) {
  }

  /// One channel of the mean query, scaled so that its product with a key is a logit.
  WARPKILN_DEVICE float mean_query(u32 channel) const {
    const u64 first_head =
        u64{chunk_.sequence} * args_.all_heads() + chunk_.head * args_.group_heads;
    float sum = 0;
#pragma unroll 4
    for (u32 i = 0; i < args_.group_heads; ++i)
      sum += args_.means[(first_head + i) * HeadDim + channel];
    return sum * rsqrtf(HeadDim) / float(args_.group_heads);
  }

  /// By a whole warp of K's chunk. Of equal keys the first wins, whichever CTA comes first.
  WARPKILN_DEVICE void offer(u32 token, float logit) const {
    const u32 key = chunk_.offset + token;
    const u32 bits = bit_cast<u32>(key == 0 ? logit + first_key_lead : logit);
    const u32 rank = token >= chunk_.tokens ? 0 : bits ^ (int(bits) < 0 ? ~0U : 1U << 31);
    const u32 top = __reduce_max_sync(all_lanes, rank);
    const u32 first = __reduce_min_sync(all_lanes, rank == top ? key : ~0U);
    if (lane_index() == 0 && top > 0) atomicMax(&best_, u64{top} << 32 | ~first);
  }

  /// For Q's chunk, once all keys are offered. -1 if there is none.
  WARPKILN_DEVICE int sink() const { return int(~u32(best_)); }

  /// Of the sink's row in K or V.
  WARPKILN_DEVICE u16 bf16_of(u32 part, u32 channel) const {
    if (sink() < 0) return 0;
    const u32 token = span_of(args_.parts[part].tokens, chunk_.sequence).first + sink();
    return row_at<u16>(args_.parts[part].input, chunk_.sequence, token,
                       chunk_.kv_head(args_))[channel];
  }

  /// By the whole CTA of Q's chunk.
  WARPKILN_DEVICE void store() const {
    if (chunk_.offset != 0 || chunk_.head % args_.group_heads != 0 || threadIdx.x >= HeadDim)
      return;
    const u32 kv_head = chunk_.kv_head(args_);
    row_at<u16>(args_.sinks.values, chunk_.sequence, 0, kv_head)[threadIdx.x] =
        bf16_of(QkvArgs::v, threadIdx.x);
    if (threadIdx.x == 0) *row_at<int>(args_.sinks.keys, chunk_.sequence, 0, kv_head) = sink();
  }

 private:
  const QkvArgs& args_;
  const Chunk<HeadDim>& chunk_;
  u64& best_;
};

}  // namespace warpkiln::device
