#pragma once

#include "args/gemm_args.hpp"

// The kernels that read topk_ids: moe_align and pair_gemv.
namespace warpkiln::device {

struct PairIds {
  const void* ids;
  long long stride;  ///< From token to token, in elements.
  unsigned pairs;
  const int* expert_map;    ///< May be null.
  unsigned global_experts;  ///< The same as `experts` without a map.
  unsigned experts;
};

/// What a launch of moe_align does. Few pairs need only `count_and_place`.
enum class AlignStep : unsigned { count_and_place, count, place };

struct AlignArgs {
  PairIds ids;
  AlignStep step;
  unsigned warp_pairs;   ///< Each warp of the grid takes that many in turn.
  unsigned* cta_counts;  ///< [CTAs, experts], from `count` to `place`.
  unsigned* sorted;
  /// For OUTPUT=tables.
  unsigned* block_experts;
  unsigned* num_padded;
  unsigned sorted_length;
  unsigned table_blocks;
  /// For OUTPUT=layer: RowEnds, and each pair's position or -1.
  unsigned* row_ends;
  unsigned* places;
  unsigned* counters;  ///< Set to 0, for the kernels that follow.
  unsigned counter_count;
};

/// The rows of counts that a CTA of moe_align keeps besides one for each warp.
constexpr int align_extra_rows = 2;

struct GemvArgs {
  PairIds ids;
  StridedRows x;
  StridedRows x_scales;
  StridedRows weights;
  BlockScales weight_scales;
  float limit;
  float* activations;  ///< [pairs, D].
  StridedRows topk_weights;
  StridedRows out;
};

/// The weight rows of a CTA of pair_gemv.
constexpr int gemv_rows = 16;

}  // namespace warpkiln::device
