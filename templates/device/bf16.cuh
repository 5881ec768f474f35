#pragma once

#include "device/types.cuh"

// A pair of bf16 values lives in one u32, the first in the low half.
namespace warpkiln::device {

WARPKILN_DEVICE float first_of(u32 pair) { return bit_cast<float>(pair << 16); }

WARPKILN_DEVICE float second_of(u32 pair) { return bit_cast<float>(pair & 0xffff0000); }

WARPKILN_DEVICE u32 to_bf16_pair(float first, float second) {
  u32 pair = 0;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
}

/// The lesser in each half. NaNs are ignored.
WARPKILN_DEVICE u32 least_of_pairs(u32 first, u32 second) {
  asm("min.bf16x2 %0, %0, %1;" : "+r"(first) : "r"(second));
  return first;
}

/// min(pair, limit). A NaN stays a NaN.
WARPKILN_DEVICE u32 clamp_above(u32 pair, u32 limit) {
  asm("min.NaN.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(limit));
  return pair;
}

/// clamp(pair, -limit, limit), for a positive limit. A NaN stays a NaN.
WARPKILN_DEVICE u32 clamp_magnitude(u32 pair, u32 limit) {
  asm("min.NaN.xorsign.abs.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(limit));
  return pair;
}

}  // namespace warpkiln::device
