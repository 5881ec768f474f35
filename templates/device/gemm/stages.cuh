#pragma once

#include "args/gemm_args.hpp"
#include "device/barrier.cuh"
#include "device/wgmma.cuh"

// What the parts of the grouped GEMM share.
namespace warpkiln::device {

enum : u32 {
  consumer_warpgroups = 2,
  consumer_warps = consumer_warpgroups * warpgroup_warps,
  warp_rows = u32{GemmTiling::strip_rows} / warpgroup_warps,
  round_rows = consumer_warps * warp_rows,  ///< A strip for each warpgroup.
};

struct GemmShape {
  u32 n;
  u32 k;
  u32 block_rows;

  /// As many as fit.
  __host__ __device__ constexpr u32 stages() const {
    return 200 * 1024 / ((GemmTiling::cta_columns + block_rows) * group_size);
  }
  __host__ __device__ constexpr u32 steps() const { return k / group_size; }
  __host__ __device__ constexpr u32 column_blocks() const {
    return ceil_div(n, GemmTiling::cluster_columns);
  }
};

/// What a cluster computes in one pass over K.
struct GemmTile {
  u32 expert;
  u32 slab;  ///< Of the tokens and the output: the expert, or 0 for flat rows.
  u32 first_row;
  u32 rows;  ///< 0 past the last tile.
  u32 column_block;
  u32 shares_weights;  ///< Whether the expert has other tiles in these columns.
};

/// The ring in shared memory. A stage holds one step: 128 values of K.
template <GemmShape Shape>
struct alignas(1024) GemmStages {
  u8 weights[Shape.stages()][2][GemmTiling::weight_box_rows * group_size];
  u8 tokens[Shape.stages()][Shape.block_rows][group_size];
  u32 token_scales[Shape.stages()][Shape.block_rows];  ///< Words, as they lie in the tensor.
  float weight_scales[Shape.stages()][2];
  Ring<Shape.stages()> ring;
};

}  // namespace warpkiln::device
