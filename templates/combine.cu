// out[token] = the sum over its slots of weight x the row of y that dispatch gave the slot.

#include "args/exchange_args.hpp"
#include "device/bf16.cuh"
#include "device/memory.cuh"
#include "device/pdl.cuh"
#include "device/warp.cuh"

using namespace warpkiln::device;

extern "C" __global__ void __launch_bounds__(WARPS* warp_size)
    combine(const __grid_constant__ CombineArgs args) {
  constexpr u32 pieces = H / combine_piece;
  constexpr u32 pairs = combine_piece / 2;
  constexpr u32 slots_in_flight = TOP_K < 8 ? TOP_K : 8;
  const auto [tokens, experts, capacity] = args.extent;
  const u32 item = blockIdx.x * blockDim.x + threadIdx.x;
  const u32 token = item / pieces;
  const u32 column = item % pieces * combine_piece;
  wait_for_earlier_kernels();
  let_next_kernel_start();
  if (token >= tokens) return;

  const auto* const places = element_at<const u32>(args.places, 0, token, 0);
  const auto* const slot_weights = element_at<const float>(args.weights, 0, token, 0);
  float sums[combine_piece]{};
#pragma unroll 1
  for (u32 first = 0; first < TOP_K; first += slots_in_flight) {
    u32 slot_places[slots_in_flight];
    float weights[slots_in_flight];
#pragma unroll
    for (u32 i = 0; i < slots_in_flight; ++i) {
      slot_places[i] = first + i < TOP_K ? places[first + i] : ~0U;
      weights[i] = first + i < TOP_K ? slot_weights[first + i] : 0;
    }
    u32 rows[slots_in_flight][pairs]{};
#pragma unroll
    for (u32 i = 0; i < slots_in_flight; ++i) {
      const u32 place = slot_places[i];
      if (place < experts * capacity) {
        load_global_16_bytes(
            rows[i], element_at<const u16>(args.y, place / capacity, place % capacity, column));
      } else {
        weights[i] = 0;  // Even a NaN adds nothing.
      }
    }
#pragma unroll
    for (u32 i = 0; i < slots_in_flight * combine_piece; ++i) {
      const u32 pair = rows[i / combine_piece][i / 2 % pairs];
      float& sum = sums[i % combine_piece];
      sum = fmaf(weights[i / combine_piece], i % 2 == 0 ? first_of(pair) : second_of(pair), sum);
    }
  }
  u32 result[pairs];
#pragma unroll
  for (i64 i = 0; i < pairs; ++i) result[i] = to_bf16_pair(sums[2 * i], sums[2 * i + 1]);
  store_global_16_bytes(element_at<u16>(args.out, 0, token, column), result);
}
