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

  /// Two channels of the mean query, scaled so that its product with a key is a logit.
  WARPKILN_DEVICE float2 mean_query(u32 pair) const {
    const u64 first_head =
        u64{chunk_.sequence} * args_.all_heads() + u64{chunk_.head} * args_.group_heads;
    float2 sum{};
#pragma unroll 4
    for (u32 i = 0; i < args_.group_heads; ++i) {
      const float2 mean =
          reinterpret_cast<const float2*>(&args_.means[(first_head + i) * HeadDim])[pair];
      sum = {sum.x + mean.x, sum.y + mean.y};
    }
    const float factor = rsqrtf(HeadDim) / float(args_.group_heads);
    return {sum.x * factor, sum.y * factor};
  }

  /// By one warp of K's chunk. Of equal keys the first wins, whichever CTA comes first.
  WARPKILN_DEVICE void offer(const float* logits) const {
    u64 own = 0;
    for (u32 token = lane_index(); token < chunk_.tokens; token += warp_size) {
      const u32 key = chunk_.offset + token;
      const u32 bits = bit_cast<u32>(logits[token] + (key == 0 ? first_key_lead : 0));
      const u32 rank = bits ^ (int(bits) < 0 ? ~0U : 1U << 31);
      own = max(own, u64{rank} << 32 | ~key);
    }
    // Not by redux, whose result CUDA 12.4 loses on its way into 64 bits.
#pragma unroll
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
      own = max(own, __shfl_xor_sync(all_lanes, own, distance));
    if (lane_index() == 0) atomicMax(&best_, own);
  }

  /// For Q's chunk, once all keys are offered. -1 if there is none.
  WARPKILN_DEVICE int sink() const { return int(~u32(best_)); }

  /// Two channels of the sink's row in K or V. The first key's are loaded while the sink is looked
  /// up.
  WARPKILN_DEVICE u32 bf16_pair_of(u32 part, u32 pair) const {
    const Span keys = span_of(args_.parts[part].tokens, chunk_.sequence);
    if (keys.length == 0) return 0;
    const HeadRows& input = args_.parts[part].input;
    const auto load = [&](u32 key) {
      const u16* row = row_at<u16>(input, chunk_.sequence, keys.first + key, chunk_.kv_head(args_));
      return u32(load_global<Coherence::settled>(reinterpret_cast<const int*>(row) + pair));
    };
    const int key = sink();
    const u32 of_first = load(0);
    return key <= 0 ? of_first : load(key);
  }

  /// By the whole CTA of Q's chunk.
  WARPKILN_DEVICE void store() const {
    if (chunk_.offset != 0 || chunk_.head % args_.group_heads != 0 || threadIdx.x >= HeadDim / 2)
      return;
    const u32 kv_head = chunk_.kv_head(args_);
    reinterpret_cast<u32*>(
        row_at<u16>(args_.sinks.values, chunk_.sequence, 0, kv_head))[threadIdx.x] =
        bf16_pair_of(QkvArgs::v, threadIdx.x);
    if (threadIdx.x == 0) *row_at<int>(args_.sinks.keys, chunk_.sequence, 0, kv_head) = sink();
  }

 private:
  const QkvArgs& args_;
  const Chunk<HeadDim>& chunk_;
  u64& best_;
};

}  // namespace warpkiln::device
