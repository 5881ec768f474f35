#pragma once

#include "device/types.cuh"

namespace warpkiln::device {

constexpr float log2_e = 1.4426950408889634F;

WARPKILN_DEVICE float infinity() { return bit_cast<float>(0x7f800000); }

WARPKILN_DEVICE float not_a_number() { return bit_cast<float>(0x7fffffff); }

/// fmaxf, but a NaN wins.
WARPKILN_DEVICE float max_or_nan(float first, float second) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(first) : "f"(second));
  return first;
}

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

/// Four integers from 0 to 255, the first in the low byte. Rounds to even, and clips.
WARPKILN_DEVICE u32 to_bytes(float first, float second, float third, float fourth) {
  u32 bytes = 0;
  asm("{ .reg .s32 a, b, c, d; .reg .b32 high;\n"
      "  cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2;\n"
      "  cvt.rni.s32.f32 c, %3; cvt.rni.s32.f32 d, %4;\n"
      "  cvt.pack.sat.u8.s32.b32 high, d, c, 0; cvt.pack.sat.u8.s32.b32 %0, b, a, high; }"
      : "=r"(bytes)
      : "f"(first), "f"(second), "f"(third), "f"(fourth));
  return bytes;
}

WARPKILN_DEVICE float silu(float value) {
  return value * fast_reciprocal(1.0F + fast_exp2(value * -log2_e));
}

}  // namespace warpkiln::device
