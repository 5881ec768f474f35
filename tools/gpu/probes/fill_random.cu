// Fills memory with bell-shaped bf16 values in (-8, 8). Timing on zeros would flatter the power
// draw.

#include "device/bf16.cuh"

using namespace warpkiln::device;

WARPKILN_DEVICE float bell_shaped(u32 bits) {
  const u32 sum = (bits & 0xff) + (bits >> 8 & 0xff) + (bits >> 16 & 0xff) + (bits >> 24);
  return (static_cast<float>(sum) - 510.0F) / 64.0F;
}

extern "C" __global__ void fill_random(u32* pairs, i64 count) {
  const i64 index = i64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= count) return;
  unsigned long long bits = (index + 1) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
  bits ^= bits >> 27;
  pairs[index] = to_bf16_pair(bell_shaped(bits), bell_shaped(bits >> 32));
}
