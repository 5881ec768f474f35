#pragma once

#include "args/quant_args.hpp"
#include "args/tensor_map.hpp"

namespace warpkiln::device {

/// How the grouped GEMM cuts up its work. The host makes tensor maps and grids from these figures.
struct GemmTiling {
  enum : unsigned {
    /// CTAs that take the same rows and different columns. Each loads half the rows for both.
    cluster_ctas = 2,
    cta_columns = 128,
    cluster_columns = cluster_ctas * cta_columns,
    /// The rows of one wgmma. A tile has up to BLOCK_SIZE_M / 64 of them.
    strip_rows = 64,
    token_box_rows = strip_rows / cluster_ctas,
    /// For the few rows of decoding, where a box of unused rows would add 1% to the traffic.
    small_box_rows = 8,
    /// Half of a CTA's columns: with the activation, the gate's or the up projection's.
    weight_box_rows = cta_columns / 2,
    /// Weight rows are shuffled within a run, so that each lane gets consecutive columns.
    weight_run_rows = 32,
    threads = 384,
    shared_bytes = 227 * 1024,
    max_resident_clusters = 96,
    max_experts = 4096,
  };
};

/// One for each 128 x 128 block. Strides are in elements.
struct BlockScales {
  const float* data;
  long long expert_stride;
  long long row_stride;
  long long column_stride;
};

struct GemmArgs {
  TensorMap tokens;
  TensorMap few_tokens;  ///< With boxes of small_box_rows.
  TensorMap weights;
  RowEnds rows;  ///< In the masked layout, only its RowCounts.
  unsigned weight_runs_per_expert;
  StridedRows token_scales;
  BlockScales weight_scales;
  StridedRows out;
  StridedRows out_scales;  ///< Column-major. Only for the activation, as is the limit.
  float limit;
};

}  // namespace warpkiln::device
