#pragma once

#include "args/quant_args.hpp"

// dispatch, combine and pair_sum. A place is expert x capacity + row, or -1 for a slot that has no
// row.
namespace warpkiln::device {

struct ExchangeExtent {
  unsigned tokens;
  unsigned experts;
  unsigned capacity;
};

struct DispatchArgs {
  ExchangeExtent extent;
  long long first_expert;
  StridedRows x;
  StridedRows ids;
  StridedRows q;
  StridedRows scales;
  StridedRows places;
  int* counts;
};

/// What a dispatching CTA keeps in shared memory for each expert.
struct ExpertTally {
  unsigned rows;     ///< Taken by the tokens before the current batch.
  unsigned pickers;  ///< A bit for each token of the batch.
};

struct CombineArgs {
  ExchangeExtent extent;
  StridedRows y;
  StridedRows weights;
  StridedRows places;
  StridedRows out;
};

/// The rows are flat: one expert, of `capacity` rows.
struct PairSumArgs : CombineArgs {
  /// If not null, the GEMM that writes the rows counts them here, and may still be running.
  const unsigned* progress;
  const unsigned* real_rows;
};

/// The values that a thread of combine sums at once.
constexpr int combine_piece = 8;

}  // namespace warpkiln::device
