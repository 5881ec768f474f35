#pragma once

#include "args/row_counts.hpp"

namespace warpkiln::device {

/// Values that share one scale.
constexpr int group_size = 128;

/// A stack of matrices, one an expert. Strides are in elements.
struct StridedRows {
  void* data;
  long long expert_stride;
  long long stride;  ///< Of the matrix's dimension that is not contiguous.
};

struct QuantArgs {
  RowCounts rows;
  StridedRows input;
  StridedRows q;
  StridedRows scales;
  float limit;  ///< Infinity for none.
  /// For a plain matrix. The kernel before lets this one start only after its own wait, and shares
  /// no memory with it, so this one waits only at its end.
  bool is_beside_previous;
};

}  // namespace warpkiln::device
