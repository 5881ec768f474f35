// The routed layer's combine. A warp sums one block of the GEMM's columns for one token.
//
// With `progress` it runs beside the GEMM, on the SMs that the GEMM leaves it. It takes each block
// of columns as soon as that is complete, while L2 still has the rows, and then discards them. The
// GEMM waits for nothing in return, and lets this kernel start only after its own wait. So the
// routing can be read at once.

#include "args/gemm_args.hpp"
#include "device/pdl.cuh"
#include "device/slot_sum.cuh"
#include "device/warp.cuh"

using namespace warpkiln::device;

enum : u32 {
  column_blocks = ceil_div(H, GemmTiling::cluster_columns),
  line_lanes = 128 / (2 * combine_piece),
};
static_assert(warp_size * combine_piece == GemmTiling::cluster_columns);

struct PairRowsInFlight {
  const PairSumArgs& args;
  u32 column_block;
  u32 column;
  bool is_real;

  WARPKILN_DEVICE CachePolicy policy() const {
    return args.progress != nullptr ? CachePolicy::evict_first : CachePolicy::normal;
  }

  WARPKILN_DEVICE void wait() const {
    if (args.progress == nullptr) return wait_for_earlier_kernels();
    if (threadIdx.x == 0)
      wait_for_count(args.progress + column_block, GemmTiling::cluster_ctas * *args.real_rows);
    __syncthreads();
  }

  WARPKILN_DEVICE void load(u32 (&pairs)[4], u32 place) const {
    if (is_real)
      load_global_16_bytes(pairs, element_at<const u16>(args.y, 0, place, column), policy());
  }

  /// The lanes that have read a line take a slot each.
  template <u32 Slots>
  WARPKILN_DEVICE void release(const u32 (&places)[Slots]) const {
    if (args.progress == nullptr) return;
    const u32 own_slot = lane_index() % line_lanes;
    u32 place = no_row;
#pragma unroll
    for (u32 slot = 0; slot < Slots; ++slot) place = slot == own_slot ? places[slot] : place;
    __syncwarp();
    if (is_real && place != no_row)
      discard_line(element_at<const u16>(args.y, 0, place, column - own_slot * combine_piece));
  }
};

extern "C" __global__ void __launch_bounds__(WARPS* warp_size)
    pair_sum(const __grid_constant__ PairSumArgs args) {
  let_next_kernel_start();
  const u32 tokens = args.extent.tokens;
  u32 token = (blockIdx.x * WARPS + warp_index()) / column_blocks;
  u32 column_block = (blockIdx.x * WARPS + warp_index()) % column_blocks;
  if (args.progress != nullptr) {
    token = blockIdx.x % ceil_div(tokens, WARPS) * WARPS + warp_index();
    column_block = blockIdx.x / ceil_div(tokens, WARPS);
  }
  const u32 column = (column_block * warp_size + lane_index()) * combine_piece;
  const PairRowsInFlight rows{args, column_block, column, token < tokens && column < H};

  u32 result[4];
  sum_slots<TOP_K>(result, args, min(token, tokens - 1), rows);
  if (rows.is_real)
    store_global_16_bytes(element_at<u16>(args.out, 0, token, column), result, rows.policy());
  // The next kernel must not overtake the GEMM.
  if (blockIdx.x == gridDim.x - 1) wait_for_earlier_kernels();
}
