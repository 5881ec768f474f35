#pragma once

#include <cstdint>

#include "runtime/tuning/timer.hpp"

namespace warpkiln::tools {

/// What no kernel can beat on this card.
struct CardLimits {
  double bytes_per_microsecond;
  double launch_microseconds;
  double flops_per_microsecond;  ///< In FP8. 0 on a GPU that has no GEMM.

  static CardLimits measure(const Runtime& runtime, const Timer& timer);

  double floor_microseconds(std::int64_t bytes, std::int64_t flops) const;
};

}  // namespace warpkiln::tools
