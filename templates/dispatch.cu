// Quantises each token once, and copies it into the masked rows of the experts that it picks.
//
// Rows are in token order. A CTA takes a range of tokens and counts the picks before that range
// itself, so CTAs need no workspace and never wait for each other.

#include "args/exchange_args.hpp"
#include "device/bf16.cuh"
#include "device/fp8.cuh"
#include "device/memory.cuh"
#include "device/pdl.cuh"
#include "device/scale_layout.cuh"
#include "device/warp.cuh"

using namespace warpkiln::device;

enum : u32 {
  nowhere = ~0U,
  groups = H / group_size,
  lane_values = 16,
  lanes_per_group = group_size / lane_values,
  lanes_per_token = H / lane_values,
  threads = WARPS * warp_size,
};

/// The local experts of one token's slots.
struct Picks {
  u32 experts[TOP_K];

  WARPKILN_DEVICE Picks(const DispatchArgs& args, u32 token, bool is_real) {
    using Id = Choose<ID_TYPE == "int64", i64, int>;
    const Id* const ids = element_at<const Id>(args.ids, 0, token, 0);
#pragma unroll
    for (u32 slot = 0; slot < TOP_K; ++slot) {
      const u64 local = static_cast<u64>(is_real ? ids[slot] : -1) - args.first_expert;
      experts[slot] = local < args.extent.experts ? static_cast<u32>(local) : nowhere;
    }
  }

  /// A token that picks an expert twice gets one row, so no expert has more rows than tokens.
  WARPKILN_DEVICE bool takes_row(u32 slot) const {
    bool is_first = experts[slot] != nowhere;
#pragma unroll
    for (u32 before = 0; before < slot; ++before) is_first &= experts[before] != experts[slot];
    return is_first;
  }

  WARPKILN_DEVICE void count(ExpertTally* tallies) const {
#pragma unroll
    for (u32 slot = 0; slot < TOP_K; ++slot) {
      if (takes_row(slot)) atomicAdd(&tallies[experts[slot]].rows, 1U);
    }
  }
};

/// The rows that one token is copied to.
struct Destinations {
  struct alignas(8) {
    u32 expert;
    u32 row;
  } rows[TOP_K];
  u32 count;
};

/// Gives rows to a batch of tokens, one for each lane of a warp.
WARPKILN_DEVICE void place_batch(const DispatchArgs& args, const Picks& picks, u32 token,
                                 bool is_real, ExpertTally* tallies, Destinations& destinations) {
  const u32 own_bit = 1U << lane_index();
#pragma unroll
  for (const u32 expert : picks.experts) {
    if (expert != nowhere) atomicOr(&tallies[expert].pickers, own_bit);
  }
  __syncwarp();
  u32 count = 0;
#pragma unroll
  for (u32 slot = 0; slot < TOP_K; ++slot) {
    const u32 expert = picks.experts[slot];
    u32 place = nowhere;
    if (expert != nowhere) {
      const u32 row = tallies[expert].rows + __popc(tallies[expert].pickers & (own_bit - 1));
      place = expert * args.extent.capacity + row;
      if (picks.takes_row(slot)) destinations.rows[count++] = {expert, row};
    }
    if (is_real) *element_at<u32>(args.places, 0, token, slot) = place;
  }
  destinations.count = count;
  __syncwarp();
  picks.count(tallies);
#pragma unroll
  for (const u32 expert : picks.experts) {
    if (expert != nowhere) atomicAnd(&tallies[expert].pickers, ~own_bit);
  }
}

/// One lane's share of a group. `item` numbers those of a batch.
struct Piece {
  u32 pairs[2][4];

  WARPKILN_DEVICE void load(const DispatchArgs& args, u32 first_token, u32 item) {
    const u16* const x = element_at<const u16>(args.x, 0, first_token + item / lanes_per_token,
                                               item % lanes_per_token * lane_values);
    load_global_16_bytes(pairs[0], x);
    load_global_16_bytes(pairs[1], x + lane_values / 2);
  }

  /// Returns the group's scale.
  WARPKILN_DEVICE float quantize(u32 (&codes)[4]) const {
    float values[lane_values];
    float absmax = 0;
#pragma unroll
    for (u32 i = 0; i < lane_values; ++i) {
      const u32 pair = pairs[i / 8][i / 2 % 4];
      values[i] = i % 2 == 0 ? first_of(pair) : second_of(pair);
      absmax = fmaxf(absmax, fabsf(values[i]));
    }
    const float scale = group_scale<SCALE_FORMAT>(max_over_lanes<lanes_per_group>(absmax));
    to_codes<SCALE_FORMAT == "fp32">(values, scale, codes);
    return scale;
  }
};

/// `piece` holds the thread's first item.
WARPKILN_DEVICE void copy_batch(const DispatchArgs& args, u32 first_token, u32 items, Piece& piece,
                                const Destinations* batch) {
  for (u32 item = threadIdx.x; item - lane_index() < items; item += threads) {
    u32 codes[4];
    const float scale = piece.quantize(codes);
    const u32 next = item + threads;
    if (next < items && batch[next / lanes_per_token].count > 0)
      piece.load(args, first_token, next);
    if (item >= items) continue;
    const Destinations& destinations = batch[item / lanes_per_token];
    const u32 column = item % lanes_per_token * lane_values;
#pragma unroll 1
    for (u32 i = 0; i < destinations.count; ++i) {
      const auto [expert, row] = destinations.rows[i];
      store_global_16_bytes(element_at<u8>(args.q, expert, row, column), codes);
      if (column % group_size == 0) {
        store_scale<SCALE_LAYOUT, groups>(args.scales, expert, row, column / group_size, scale);
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(threads)
    dispatch(const __grid_constant__ DispatchArgs args) {
  extern __shared__ ExpertTally tallies[];
  __shared__ Destinations batch[warp_size];
  const auto [tokens, experts, capacity] = args.extent;
  const u32 share = ceil_div(tokens, gridDim.x);
  const u32 begin = min(blockIdx.x * share, tokens);
  const u32 end = min(begin + share, tokens);
  for (u32 expert = threadIdx.x; expert < experts; expert += threads) tallies[expert] = {};
  __syncthreads();
  wait_for_earlier_kernels();
  let_next_kernel_start();

  for (u32 first = begin; first < end; first += warp_size) {
    // The first values and the batch's ids are on their way while the earlier ids are counted.
    const u32 items = min(end - first, u32{warp_size}) * lanes_per_token;
    Piece piece{};
    if (threadIdx.x < items) piece.load(args, first, threadIdx.x);
    const bool is_placer = warp_index() == WARPS - 1;
    const u32 token = first + lane_index();
    const Picks picks(args, token, is_placer && token < end);
    if (first == begin) {
#pragma unroll 2
      for (u32 earlier = threadIdx.x; earlier < begin; earlier += threads) {
        Picks(args, earlier, true).count(tallies);
      }
    }
    __syncthreads();
    if (is_placer) place_batch(args, picks, token, token < end, tallies, batch[lane_index()]);
    __syncthreads();
    copy_batch(args, first, items, piece, batch);
  }

  if (blockIdx.x != (tokens == 0 ? 0 : (tokens - 1) / share)) return;
  for (u32 expert = threadIdx.x; expert < experts; expert += threads) {
    args.counts[expert] = static_cast<int>(tallies[expert].rows);
  }
}
