// A stage of the routed layer for a few tokens, in which each pair is a matrix-vector product.
//
// Nothing is sorted, and the work is cut so finely that all SMs stream weights. A CTA takes 16
// weight rows, and its warps the groups along them. A warp quantises the inputs that it needs.

#include "device/gemv_stages.cuh"
#include "device/mma.cuh"

using namespace warpkiln::device;

constexpr GemvShape shape{H, D, TOP_K};

using Stage = Choose<STAGE == "up", UpStage<shape, ID_TYPE, SCALE_FORMAT, INPUT, SCALE_LAYOUT>,
                     DownStage<shape, ID_TYPE, SCALE_FORMAT>>;

enum : u32 {
  warp_groups = ceil_div(Stage::groups, WARPS),
  groups_in_flight = warp_groups <= Stage::most_in_flight ? warp_groups : 2,
  round_groups = groups_in_flight * WARPS,
  /// On an SM. More would leave a thread too few registers.
  resident_warps = warp_groups <= 2 ? 24 : 16,
};

/// A lane's share of one group, from its loads to its product.
class Group {
 public:
  WARPKILN_DEVICE void load_weights(const GemvArgs& args, const Stage& stage, u32 index) {
    const GroupPlace at = stage.place(index);
    if (!at.is_real) return;
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      const u32 row = stage.first_row() + half * Stage::second_half;
      const u8* const piece = element_at<const u8>(args.weights, at.expert, row + lane_index() / 4,
                                                   at.group * group_size + lane_index() % 4 * 16);
      load_global_16_bytes(weights_[half][0], piece, CachePolicy::normal);
      load_global_16_bytes(weights_[half][1], piece + group_size / 2, CachePolicy::normal);
      scales_[half] = *block_scale(args.weight_scales, at.expert, row, at.group);
    }
  }

  WARPKILN_DEVICE void load_inputs(const Stage& stage, u32 index) {
    const GroupPlace at = stage.place(index);
    if (at.is_real) stage.load(inputs_, at);
  }

  /// It has no branch, so that the groups in flight are worked on together.
  WARPKILN_DEVICE void add_to(float (&sums)[2], const Stage& stage, u32 index) const {
    const GroupPlace at = stage.place(index);
    const auto [codes, scale] = Stage::quantize(inputs_, at.group);
    float product[2];
    multiply_by_vector(product, weights_, codes);
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      if (at.is_real)
        sums[half] = fmaf(product[half], scale * scales_[half] * at.weight, sums[half]);
    }
  }

 private:
  u32 weights_[2][2][4]{};
  float scales_[2]{};
  Stage::Inputs inputs_{};
};

extern "C" __global__ void __launch_bounds__(WARPS* warp_size, resident_warps / WARPS)
    pair_gemv(const __grid_constant__ GemvArgs args) {
  __shared__ float warp_sums[WARPS][gemv_rows];
  const Stage stage(args);
  if (stage.is_idle()) return;
  const u32 warp = warp_index();
  Group groups[groups_in_flight];
#pragma unroll
  for (u32 i = 0; i < groups_in_flight; ++i) groups[i].load_weights(args, stage, i * WARPS + warp);
  stage.wait_for_inputs();
#pragma unroll
  for (u32 i = 0; i < groups_in_flight; ++i) groups[i].load_inputs(stage, i * WARPS + warp);

  float sums[2]{};
#pragma unroll 1
  for (u32 first = 0; first < Stage::groups; first += round_groups) {
#pragma unroll
    for (u32 i = 0; i < groups_in_flight; ++i) {
      const u32 index = first + i * WARPS + warp;
      groups[i].add_to(sums, stage, index);
      if constexpr (u32{Stage::groups} > round_groups) {
        groups[i].load_weights(args, stage, index + round_groups);
        groups[i].load_inputs(stage, index + round_groups);
      }
    }
  }

  if (lane_index() % 4 == 0) {
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a CTA has WARPS warps
    warp_sums[warp][lane_index() / 4] = sums[0];
    warp_sums[warp][gemv_half_rows + lane_index() / 4] = sums[1];
  }
  __syncthreads();
  if (threadIdx.x >= gemv_half_rows) return;
  float totals[2]{};
#pragma unroll
  for (const auto& of_warp : warp_sums) {
    totals[0] += of_warp[threadIdx.x];
    totals[1] += of_warp[gemv_half_rows + threadIdx.x];
  }
  stage.store(threadIdx.x, totals[0], totals[1]);
}
