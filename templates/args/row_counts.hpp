#pragma once

#include "args/host_device.hpp"

namespace warpkiln::device {

/// Which rows are real: expert e owns rows [0, counts[e]). A plain matrix has no counts and 0
/// experts, and all of its `capacity` rows are real.
struct RowCounts {
  const int* counts;
  int experts;
  int capacity;
};

/// One matrix of `capacity` rows, with running ends in place of counts. An expert starts at the end
/// of the one before, rounded up to `alignment`.
struct RowEnds : RowCounts {
  unsigned alignment;
};

constexpr int window_experts = 64;

/// The scanned counts of consecutive experts, as RowSchedule keeps them in shared memory.
struct alignas(8) ExpertWindow {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): NVRTC has no std::array
  unsigned ends[window_experts];  ///< Where each expert's real rows end, from the window's start.
  unsigned positions;             ///< The window's rows, with padding.
  unsigned most_rows;             ///< Of any of its experts.
};

WARPKILN_HOST_DEVICE constexpr unsigned window_count(unsigned experts) {
  return (experts + window_experts - 1) / window_experts;
}

}  // namespace warpkiln::device
