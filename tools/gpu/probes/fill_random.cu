// Fills memory with bell-shaped values: bf16 in (-8, 8), bf16 from N(0, 1), or FP8 that spans its
// range as quantised values do. Timing on zeros would flatter the power draw.

#include "device/bf16.cuh"
#include "device/fp8.cuh"

using namespace warpkiln::device;

WARPKILN_DEVICE float bell_shaped(u32 bits) {
  const u32 sum = (bits & 0xff) + (bits >> 8 & 0xff) + (bits >> 16 & 0xff) + (bits >> 24);
  return (static_cast<float>(sum) - 510.0F) / 64.0F;
}

WARPKILN_DEVICE u64 mixed(u64 number) {
  u64 bits = number * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
  return bits ^ bits >> 27;
}

/// `mask` can clear the signs.
extern "C" __global__ void fill_random(u32* words, i64 count, u64 seed, u32 mask) {
  const i64 index = i64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const u64 bits = mixed((seed << 40) + index + 1);
  const float first = bell_shaped(bits);
  const float second = bell_shaped(bits >> 32);
  if constexpr (TYPE == "fp8") {
    const u64 more = mixed(bits);
    constexpr float gain = 48;
    words[index] = mask & to_fp8x4(gain * first, gain * second, gain * bell_shaped(more),
                                   gain * bell_shaped(more >> 32));
  } else if constexpr (TYPE == "normal") {
    const auto uniform = [&](u32 shift) {
      return (float(bits >> shift & 0xffffff) + 0.5F) * 0x1p-24F;
    };
    const float radius = sqrtf(-2 * logf(uniform(40)));
    words[index] = to_bf16_pair(radius * cospif(2 * uniform(16)), radius * sinpif(2 * uniform(16)));
  } else {
    words[index] = mask & to_bf16_pair(first, second);
  }
}
