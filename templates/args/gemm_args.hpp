#pragma once

#include "args/quant_args.hpp"
#include "args/tensor_map.hpp"

namespace warpkiln::device {

/// How the grouped GEMM cuts up its work. The host makes tensor maps and grids from these figures.
struct GemmTiling {
  enum : unsigned {
    cluster_ctas = 2,
    half_columns = 128,
    cluster_columns = 2 * half_columns,
    /// The rows of one wgmma. A tile has up to BLOCK_SIZE_M / 64 of them.
    strip_rows = 64,
    token_box_rows = strip_rows / cluster_ctas,
    /// For the few rows of decoding, where a box of unused rows would add 1% to the traffic.
    small_box_rows = 8,
    /// A side of a half of the columns: with the activation, the gate's or the up projection's.
    weight_box_rows = half_columns / 2,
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

/// In place of an expert, or of a row.
enum : unsigned { no_expert = ~0U, no_row = ~0U };

/// expert_ids and num_padded of the sorted layout.
struct BlockTable {
  const int* ids;
  const int* num_padded;
  int capacity;  ///< The rows that both tables have room for.
  unsigned block_rows;
  unsigned experts;
};

/// The pair of each row, where the tokens are gathered.
struct PairRows {
  const int* pairs;
  unsigned count;  ///< Other pairs than [0, count) are padding.
  unsigned top_k;
  const unsigned char* tokens;
  unsigned token_stride;
  unsigned weight_columns;
  StridedRows weights;  ///< The routing weights, or null.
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
  BlockTable table;  ///< In the sorted layout, in place of `rows`.
  PairRows pairs;
  /// Counters that start at 0, for the routed layer. The clusters draw tiles from `tickets`.
  unsigned* tickets;
  /// If not null, the blocks of columns are finished in turn, and each CTA adds the rows that it
  /// has stored to the block's counter.
  unsigned* progress;
};

}  // namespace warpkiln::device
