#pragma once

#include "device/types.cuh"

namespace warpkiln::device {

WARPKILN_DEVICE float fast_exp2(float value) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

WARPKILN_DEVICE float fast_reciprocal(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

/// value / divisor from a close reciprocal and one Newton step, which removes the reciprocal's
/// error. An infinite operand gives NaN.
WARPKILN_DEVICE float refined_quotient(float value, float divisor, float reciprocal) {
  const float estimate = value * reciprocal;
  // Subtracting the excess, rather than adding the remainder, keeps the sign of a zero.
  const float excess = fmaf(estimate, divisor, -value);
  return fmaf(-excess, reciprocal, estimate);
}

WARPKILN_DEVICE float silu(float value) {
  constexpr float log2_e = 1.4426950408889634F;
  return value * fast_reciprocal(1.0F + fast_exp2(value * -log2_e));
}

}  // namespace warpkiln::device
