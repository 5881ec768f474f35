#pragma once

#include "device/bf16.cuh"
#include "device/math.cuh"

namespace warpkiln::device {

/// silu(min(gate, limit)) * clamp(up, -limit, limit) on bf16 pairs, in fp32 after the clamps.
WARPKILN_DEVICE void swiglu(u32 gate, u32 up, u32 limit, float& first, float& second) {
  gate = clamp_above(gate, limit);
  up = clamp_magnitude(up, limit);
  first = silu(first_of(gate)) * first_of(up);
  second = silu(second_of(gate)) * second_of(up);
}

}  // namespace warpkiln::device
