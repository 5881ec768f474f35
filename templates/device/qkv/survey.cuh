#pragma once

#include "device/bf16.cuh"
#include "device/qkv/chunks.cuh"

// Finds each channel's range and mean, and from them what bounds each head. The order of the sums
// depends only on the sequence's own length.
namespace warpkiln::device {

enum : u32 { pair_of_infinities = 0x7f807f80, pair_signs = 0x80008000 };

WARPKILN_DEVICE ChannelSurvey merged(const ChannelSurvey& first, const ChannelSurvey& second) {
  return {least_of_pairs(first.extremes, second.extremes), first.sum + second.sum};
}

/// Over `count` surveys that lie `stride` apart.
template <u32 Unroll>
WARPKILN_DEVICE ChannelSurvey merged(const ChannelSurvey* surveys, u32 count, u64 stride) {
  ChannelSurvey all{pair_of_infinities, 0};
  for (u32 first = 0; first < count; first += Unroll) {
    ChannelSurvey loaded[Unroll];
#pragma unroll
    for (u32 i = 0; i < Unroll; ++i)
      loaded[i] =
          first + i < count ? surveys[(first + i) * stride] : ChannelSurvey{pair_of_infinities, 0};
#pragma unroll
    for (u32 i = 0; i < Unroll; ++i) all = merged(all, loaded[i]);
  }
  return all;
}

template <u32 HeadDim>
WARPKILN_DEVICE void survey_chunk(const QkvArgs& args, ChannelSurvey* shared) {
  constexpr u32 row_pieces = HeadDim / piece_values;
  constexpr u32 teams = qkv_threads / row_pieces;
  const Chunk<HeadDim> chunk(args, blockIdx.x);
  if (chunk.tokens == 0) return;
  const u32 team = threadIdx.x / row_pieces;
  const u32 piece = threadIdx.x % row_pieces;
  u32 pairs[thread_pieces][4];
#pragma unroll
  for (u32 i = 0; i < thread_pieces; ++i) chunk.load(pairs[i], args, i * teams + team, piece);
#pragma unroll
  for (u32 word = 0; word < 4; ++word) {
    u32 least = pair_of_infinities;
    u32 negated = pair_of_infinities;
    float sums[2]{};
#pragma unroll
    for (u32 i = 0; i < thread_pieces; ++i) {
      least = least_of_pairs(least, pairs[i][word]);
      negated = least_of_pairs(negated, pairs[i][word] ^ pair_signs);
      if (i * teams + team >= chunk.tokens) continue;
      sums[0] += first_of(pairs[i][word]);
      sums[1] += second_of(pairs[i][word]);
    }
    shared[2 * word * qkv_threads + threadIdx.x] = {__byte_perm(least, negated, 0x5410), sums[0]};
    shared[(2 * word + 1) * qkv_threads + threadIdx.x] = {__byte_perm(least, negated, 0x7632),
                                                          sums[1]};
  }
  __syncthreads();
  if (threadIdx.x >= HeadDim) return;
  args.surveys[u64{blockIdx.x} * HeadDim + (piece * piece_values + team)] =
      merged<teams>(&shared[team * qkv_threads + piece], teams, row_pieces);
}

WARPKILN_DEVICE HeadBounds widest(const HeadBounds& first, const HeadBounds& second) {
  return {fmaxf(first.plain, second.plain), fmaxf(first.rotated, second.rotated)};
}

WARPKILN_DEVICE HeadBounds widest_in_warp(const HeadBounds& own) {
  return {max_over_lanes<warp_size>(own.plain), max_over_lanes<warp_size>(own.rotated)};
}

WARPKILN_DEVICE HeadBounds widest_in_cta(const HeadBounds& own) {
  __shared__ HeadBounds of_warps[qkv_warps];
  const HeadBounds of_warp = widest_in_warp(own);
  if (lane_index() == 0) of_warps[threadIdx.x / warp_size] = of_warp;
  __syncthreads();
  return widest_in_warp(of_warps[lane_index() % qkv_warps]);
}

template <u32 HeadDim>
WARPKILN_DEVICE void bound_head(const QkvArgs& args, ChannelSurvey* shared) {
  constexpr u32 teams = qkv_threads / HeadDim;
  const u32 sequence = blockIdx.x / args.all_heads();
  const u32 number = blockIdx.x % args.all_heads();
  const u32 part_index = u32{number >= args.parts[QkvArgs::k].first_head} +
                         u32{number >= args.parts[QkvArgs::v].first_head};
  const QkvPart& part = args.parts[part_index];
  const u32 head = number - part.first_head;
  const u32 tokens = span_of(part.tokens, sequence).length;
  const u32 chunks = ceil_div(tokens, Chunk<HeadDim>::capacity);
  const u32 team = threadIdx.x / HeadDim;
  const u32 channel = threadIdx.x % HeadDim;
  const u64 first_cta =
      part.first_cta + u64{Chunk<HeadDim>::first_of(part, sequence) + team} * part.heads + head;
  shared[threadIdx.x] =
      merged<16>(&args.surveys[first_cta * HeadDim + channel], (chunks + teams - 1 - team) / teams,
                 u64{teams} * part.heads * HeadDim);
  __syncthreads();

  const ChannelSurvey survey = merged<teams>(&shared[channel], teams, HeadDim);
  const bool is_centred = part_index == QkvArgs::k && args.centers_keys;
  const float mean = survey.sum / float(max(tokens, 1U));
  const float centre = is_centred ? mean : 0;
  const float least = first_of(survey.extremes) - centre;
  const float greatest = -second_of(survey.extremes) - centre;
  const float magnitude = team == 0 ? fmaxf(fmaxf(-least, greatest), 0) : 0;
  // FP8 is a floating format, so a bound that is ten times too high costs no precision.
  const float rotated = sum_over_cta<qkv_warps>(magnitude) * rsqrtf(HeadDim);
  const HeadBounds bounds = widest_in_cta({magnitude, rotated});
  if (threadIdx.x == 0) args.bounds[blockIdx.x] = bounds;
  if (team == 0) args.means[u64{blockIdx.x} * HeadDim + channel] = mean;
  if (part_index == QkvArgs::k && threadIdx.x == 0)
    args.best_keys[sequence * part.heads + head] = 0;
}

/// Gives the part's first head the bounds of all.
WARPKILN_DEVICE void pool_bounds(const QkvArgs& args) {
  const QkvPart& part = args.parts[blockIdx.x];
  HeadBounds* bounds = args.bounds + part.first_head;
  HeadBounds own{};
  for (u32 i = threadIdx.x; i < args.sequences * part.heads; i += qkv_threads) {
    own = widest(own, bounds[i / part.heads * args.all_heads() + i % part.heads]);
  }
  own = widest_in_cta(own);
  if (threadIdx.x == 0) *bounds = own;
}

/// Over the heads of a part that share a scale with that KV head. A whole warp calls this.
WARPKILN_DEVICE HeadBounds bounds_of(const QkvArgs& args, u32 part, u32 sequence, u32 kv_head) {
  const HeadBounds* first = args.bounds + args.parts[part].first_head;
  if (args.is_per_tensor) return *first;
  first += u64{sequence} * args.all_heads();
  if (part != QkvArgs::q) return first[kv_head];
  HeadBounds own{};
  for (u32 i = lane_index(); i < args.group_heads; i += warp_size)
    own = widest(own, first[kv_head * args.group_heads + i]);
  return widest_in_warp(own);
}

}  // namespace warpkiln::device
