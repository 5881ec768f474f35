#pragma once

#include "device/attention/stages.cuh"
#include "device/fp8.cuh"

// The online softmax of a thread's two rows, one tile of keys at a time. Logits are in base 2.
namespace warpkiln::device {

/// A thread's share of P for one tile.
struct Weights {
  Factors steps[u32{tile_keys} / step_values];
};

/// Of a thread's values in row h, the j-th.
__host__ __device__ constexpr u32 place_of(u32 h, u32 j) { return j / 2 * 4 + 2 * h + j % 2; }

enum : u32 { row_values = Fragment::size / 2 };

/// Leaves keys[h] columns in the thread's row h, but not `sink`. Both count from its own first one.
WARPKILN_DEVICE void mask_scores(Fragment& scores, const int (&keys)[2], u32 sink) {
  const u32 sink_bit = sink < tile_keys && sink % 8 < 2 ? 1U << (sink / 8 * 2 + sink % 8) : 0;
#pragma unroll
  for (u32 h = 0; h < 2; ++h) {
    const u32 columns = max(keys[h], 0);
    const u32 shown = columns / 8 * 2 + min(columns % 8, 2U);
    const u32 hidden = __funnelshift_lc(0, ~0U, shown) | sink_bit;
#pragma unroll
    for (u32 j = 0; j < row_values; ++j) {
      asm("{ .reg .pred hides; setp.ne.u32 hides, %1, 0; selp.f32 %0, 0fff800000, %0, hides; }"
          : "+f"(scores.values[place_of(h, j)])
          : "r"(hidden & 1U << j));
    }
  }
}

/// In each row, the largest of the four scores that its lanes choose by their bits as `Bits`.
template <typename Bits, bool TakesMax>
WARPKILN_DEVICE void choose_scores(const Fragment& scores, float (&chosen)[2]) {
#pragma unroll
  for (u32 h = 0; h < 2; ++h) {
    const auto bits = [&](u32 j) { return bit_cast<Bits>(scores.values[place_of(h, j)]); };
    const auto choose = [](Bits a, Bits b) { return TakesMax ? max(a, b) : min(a, b); };
    Bits chains[2] = {bits(0), bits(1)};
#pragma unroll
    for (u32 j = 2; j < row_values; j += 2) {
      Bits& chain = chains[j / 2 % 2];
      chain = choose(choose(chain, bits(j)), bits(j + 1));
    }
    auto own = bit_cast<float>(choose(chains[0], chains[1]));
    own = max_or_nan(own, __shfl_xor_sync(all_lanes, own, 1));
    chosen[h] = max_or_nan(own, __shfl_xor_sync(all_lanes, own, 2));
  }
}

/// The largest score of each row, or NaN if it has one.
///
/// Hopper has a maximum of three integers, but of only two floats. Floats that are not negative are
/// in the order of their bits, and negative ones in the reverse order.
WARPKILN_DEVICE void find_largest(const Fragment& scores, float (&largest)[2]) {
  choose_scores<int, true>(scores, largest);
  const bool are_right =
      __all_sync(all_lanes, (bit_cast<int>(largest[0]) | bit_cast<int>(largest[1])) >= 0);
  if (are_right) return;
  float if_negative[2];
  choose_scores<u32, false>(scores, if_negative);
#pragma unroll
  for (u32 h = 0; h < 2; ++h) largest[h] = max_or_nan(largest[h], if_negative[h]);
}

/// P is 2^(logit - unit). Each tile has a unit of its own, which puts its largest weight at the top
/// of FP8's range, so that a strong key elsewhere cannot push the tile out of it. The sums so far
/// are kept in the latest unit.
struct Units {
  static constexpr float log2_top_weight = 8.8073549F;
  /// A tile further below the highest one has a unit this far below, lest the sums overflow.
  static constexpr float range = 40;
  static constexpr float none = -3e38F;

  float latest[2] = {none, none};
  float highest[2] = {none, none};

  /// Moves to a tile's unit, and gives the factor that takes the earlier sums there.
  WARPKILN_DEVICE void move_to_tile(const Fragment& scores, float scale, float (&rescale)[2]) {
    float largest[2];
    find_largest(scores, largest);
#pragma unroll
    for (u32 h = 0; h < 2; ++h) {
      // Rounded up, so that no weight passes the top, however large the logits are.
      const float own = __fmaf_ru(largest[h], scale, -log2_top_weight);
      highest[h] = fmaxf(highest[h], own);
      const float unit = max_or_nan(own, highest[h] - range);
      rescale[h] = fast_exp2(latest[h] - unit);
      latest[h] = unit;
    }
  }
};

/// Of 16 keys, lane l of four has 2 l, 2 l + 1, 2 l + 8 and 2 l + 9, and needs 4 l to 4 l + 3.
WARPKILN_DEVICE u32 in_key_order(u32 codes, int lane) {
  const u32 first = __shfl_sync(all_lanes, codes, lane % 2 * 2, 4);
  const u32 second = __shfl_sync(all_lanes, codes, lane % 2 * 2 + 1, 4);
  return __byte_perm(first, second, lane < 2 ? 0x5410 : 0x7632);
}

/// exp2 would take an SM as long as the products do at d = 128, so every other run of 16 keys does
/// without: the FP8 code of 2^x is 8 x plus a constant, to within half a code. Such a weight is off
/// by 3.2% (root mean square), where rounding the exact power costs 2.7%.
template <bool IsVPermuted>
WARPKILN_DEVICE Weights weights_of(const Fragment& scores, float scale, const Units& units) {
  // The code of 1 is 56. This is less by the mean of 8 log2(1 + f) - 8 f over the eighths f.
  constexpr float code_offset = 55.55F;
  const int lane = IsVPermuted ? 0 : int(fresh_lane_index() % 4);
  Weights weights;
#pragma unroll
  for (u32 word = 0; word < Fragment::size / 4; ++word) {
    const u32 run = word / 2;
    const u32 h = word % 2;
    const auto score = [&](u32 i) { return scores.values[place_of(h, 4 * run + i)]; };
    const auto code = [&](u32 i) {
      return fmaf(score(i), 8 * scale, __fmaf_rd(units.latest[h], -8, code_offset));
    };
    const auto weight = [&](u32 i) { return fast_exp2(fmaf(score(i), scale, -units.latest[h])); };
    const u32 codes = run % 2 == 0 ? to_bytes(code(0), code(1), code(2), code(3))
                                   : to_fp8x4(weight(0), weight(1), weight(2), weight(3));
    weights.steps[word / 4].words[word % 4] = IsVPermuted ? codes : in_key_order(codes, lane);
  }
  return weights;
}

}  // namespace warpkiln::device
