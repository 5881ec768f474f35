#pragma once

#include "args/row_counts.hpp"
#include "device/memory.cuh"

// Where each expert's rows are. Whatever the GPU's arrays hold, the rows lie inside the tensor once
// a count is clamped to [0, capacity].
namespace warpkiln::device {

struct RowOrigin {
  u32 slab;
  u32 row;
};

template <Coherence Mode>
WARPKILN_DEVICE int count_of(const RowCounts& rows, u32 expert) {
  return load_global<Mode>(rows.counts + expert);
}

template <Coherence Mode>
WARPKILN_DEVICE RowOrigin origin_of(const RowCounts& /*rows*/, u32 expert) {
  return {expert, 0};
}

template <Coherence Mode>
WARPKILN_DEVICE int end_of(const RowEnds& rows, u32 expert) {
  return min(max(load_global<Mode>(rows.counts + expert), 0), rows.capacity);
}

template <Coherence Mode>
WARPKILN_DEVICE RowOrigin origin_of(const RowEnds& rows, u32 expert) {
  return {0, expert == 0 ? 0 : round_up(end_of<Mode>(rows, expert - 1), rows.alignment)};
}

template <Coherence Mode>
WARPKILN_DEVICE int count_of(const RowEnds& rows, u32 expert) {
  return end_of<Mode>(rows, expert) - static_cast<int>(origin_of<Mode>(rows, expert).row);
}

}  // namespace warpkiln::device
