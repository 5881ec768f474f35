#pragma once

#include "device/identifier.cuh"
#include "device/math.cuh"
#include "device/warp.cuh"

namespace warpkiln::device {

/// Four e4m3 codes, the first in the low byte. Rounds to even, clips at 448 and keeps NaNs.
WARPKILN_DEVICE u32 to_fp8x4(float first, float second, float third, float fourth) {
  u32 codes = 0;
  asm("{ .reg .b16 low, high;\n"
      "  cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
      "  cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n"
      "  mov.b32 %0, {low, high}; }"
      : "=r"(codes)
      : "f"(first), "f"(second), "f"(third), "f"(fourth));
  return codes;
}

/// The codes of values / scale, four to a word. `Refine` is for quotients that often lie exactly
/// between two codes, where a bare reciprocal would round the wrong way.
template <bool Refine, u32 Words>
WARPKILN_DEVICE void to_codes(const float (&values)[4 * Words], float scale, u32 (&codes)[Words]) {
  const float reciprocal = fast_reciprocal(scale);
  const auto quotient = [&](u32 i) {
    return Refine ? refined_quotient(values[i], scale, reciprocal) : values[i] * reciprocal;
  };
#pragma unroll
  for (u32 i = 0; i < 4 * Words; i += 4) {
    codes[i / 4] = to_fp8x4(quotient(i), quotient(i + 1), quotient(i + 2), quotient(i + 3));
  }
}

/// The scale that brings `absmax` into FP8's range. It is positive even for a group of zeros.
template <Identifier Format>
WARPKILN_DEVICE float group_scale(float absmax) {
  absmax = fmaxf(absmax, 1e-10F);
  if constexpr (Format == "ue8m0") {
    // 448 is 1.75 x 2^8, and the addition carries into the exponent just when the significand
    // is above 1.75.
    const u32 exponent = (bit_cast<u32>(absmax) + 0x1fffff) & 0x7f800000;
    return bit_cast<float>(exponent - (8U << 23));
  } else {
    static_assert(Format == "fp32");
    constexpr float fp8_max = 448.0F;
    return refined_quotient(absmax, fp8_max, 1.0F / fp8_max);
  }
}

struct QuantizedGroup {
  u32 codes;
  float scale;
};

/// Quantises one group, of which each lane of the warp has four values.
template <Identifier Format, bool OftenTies>
WARPKILN_DEVICE QuantizedGroup quantize_in_warp(const float (&values)[4]) {
  float absmax = 0;
#pragma unroll
  for (const float value : values) absmax = fmaxf(absmax, fabsf(value));
  // Floats that are not negative are in the order of their bits.
  const float scale =
      group_scale<Format>(bit_cast<float>(__reduce_max_sync(all_lanes, bit_cast<u32>(absmax))));
  u32 codes[1];
  to_codes<OftenTies && Format == "fp32">(values, scale, codes);
  return {codes[0], scale};
}

}  // namespace warpkiln::device
