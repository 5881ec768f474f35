// out[token] = the sum over its slots of weight x the row of y that dispatch gave the slot.

#include "device/pdl.cuh"
#include "device/slot_sum.cuh"
#include "device/warp.cuh"

using namespace warpkiln::device;

struct MaskedRows {
  const CombineArgs& args;
  u32 column;

  WARPKILN_DEVICE void wait() const {}

  WARPKILN_DEVICE void load(u32 (&pairs)[4], u32 place) const {
    const u32 capacity = args.extent.capacity;
    load_global_16_bytes(pairs,
                         element_at<const u16>(args.y, place / capacity, place % capacity, column));
  }

  template <u32 Slots>
  WARPKILN_DEVICE void release(const u32 (& /*places*/)[Slots]) const {}
};

extern "C" __global__ void __launch_bounds__(WARPS* warp_size)
    combine(const __grid_constant__ CombineArgs args) {
  constexpr u32 pieces = H / combine_piece;
  const u32 item = blockIdx.x * blockDim.x + threadIdx.x;
  const u32 token = item / pieces;
  const u32 column = item % pieces * combine_piece;
  wait_for_earlier_kernels();
  let_next_kernel_start();
  if (token >= args.extent.tokens) return;

  u32 result[4];
  sum_slots<TOP_K>(result, args, token, MaskedRows{args, column});
  store_global_16_bytes(element_at<u16>(args.out, 0, token, column), result);
}
