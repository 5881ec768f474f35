#pragma once

#include "args/exchange_args.hpp"
#include "device/bf16.cuh"
#include "device/memory.cuh"

namespace warpkiln::device {

/// Eight bf16 values of a token's weighted sum, added in fp32 in the order of its slots.
///
/// `rows` has wait(), which comes between the first places and the first values, load(pairs, place)
/// and release(places), for a few slots that have been read.
template <u32 TopK, typename Rows>
WARPKILN_DEVICE void sum_slots(u32 (&result)[4], const CombineArgs& args, u32 token,
                               const Rows& rows) {
  constexpr u32 pairs = combine_piece / 2;
  constexpr u32 slots_in_flight = TopK < 8 ? TopK : 8;
  const auto* const places = element_at<const u32>(args.places, 0, token, 0);
  const auto* const slot_weights = element_at<const float>(args.weights, 0, token, 0);
  float sums[combine_piece]{};
#pragma unroll 1
  for (u32 first = 0; first < TopK; first += slots_in_flight) {
    u32 slot_places[slots_in_flight];
    float weights[slots_in_flight];
#pragma unroll
    for (u32 i = 0; i < slots_in_flight; ++i) {
      slot_places[i] = first + i < TopK ? places[first + i] : ~0U;
      weights[i] = first + i < TopK ? slot_weights[first + i] : 0;
    }
    if (first == 0) rows.wait();
    u32 values[slots_in_flight][pairs]{};
#pragma unroll
    for (u32 i = 0; i < slots_in_flight; ++i) {
      if (slot_places[i] < args.extent.experts * args.extent.capacity) {
        rows.load(values[i], slot_places[i]);
      } else {
        weights[i] = 0;  // Even a NaN adds nothing.
      }
    }
#pragma unroll
    for (u32 i = 0; i < slots_in_flight * combine_piece; ++i) {
      const u32 pair = values[i / combine_piece][i / 2 % pairs];
      float& sum = sums[i % combine_piece];
      sum = fmaf(weights[i / combine_piece], i % 2 == 0 ? first_of(pair) : second_of(pair), sum);
    }
    rows.release(slot_places);
  }
#pragma unroll
  for (i64 i = 0; i < pairs; ++i) result[i] = to_bf16_pair(sums[2 * i], sums[2 * i + 1]);
}

}  // namespace warpkiln::device
